"""The promises that all three models keep. They run on CUDA where there is one."""

import json
from pathlib import Path

import pytest
import torch
from tiny import KINDS, RECORDS, approx, fit, make_model, make_pipeline, save_encoder
from transformers import AutoModel, AutoProcessor, Trainer, TrainingArguments, pipeline

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LAYOUTS = [("irrgn", {"layout": layout}) for layout in ("joint", "pairs", "shared")]
TASKS = [("nugget", {"max_length": 12}), ("quality", {"max_length": 12})]
IRRGN_FAMILIES = ("bert", "roberta", "albert", "electra", "deberta-v2", "deberta-conv")
TURN_FAMILIES = ("bert", "roberta", "xlm-roberta", "deberta-v2", "xlnet")


def cases(variants, families):
    return [
        pytest.param(kind, family, config, id=f"{kind}-{family}-{next(iter(config.values()))}")
        for kind, config in variants
        for family in families
    ]


every_encoder = pytest.mark.parametrize(
    ("kind", "family", "config"), cases(LAYOUTS, IRRGN_FAMILIES) + cases(TASKS, TURN_FAMILIES)
)
every_model = pytest.mark.parametrize(("kind", "family", "config"), cases(LAYOUTS + TASKS, ["bert", "deberta-v2"]))
every_kind = pytest.mark.parametrize("kind", KINDS)


def setup(kind, family="bert", config=None):
    model, processor = make_model(kind, family, **(config or {}))
    return model.to(DEVICE), processor, processor(RECORDS[kind]).to(DEVICE)


def make_trainer(model, processor, kind, folder, **arguments):
    data = [processor.encode(record) for record in RECORDS[kind]]
    arguments = TrainingArguments(
        folder, save_strategy="no", disable_tqdm=True, dataloader_pin_memory=False, **arguments
    )
    return Trainer(model, arguments, processor.collate, data, data, processing_class=processor)


@every_encoder
def test_save_and_reload_give_the_same_logits(kind, family, config, tmp_path):
    model, processor, batch = setup(kind, family, config)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path).to(DEVICE)
    assert type(loaded) is KINDS[kind]
    again = AutoProcessor.from_pretrained(tmp_path)(RECORDS[kind]).to(DEVICE)
    torch.testing.assert_close(loaded(**again).logits, model(**batch).logits)


@every_encoder
def test_batch_composition_never_changes_a_score(kind, family, config):
    model, processor, batch = setup(kind, family, config)
    together = model(**batch).logits
    for row, record in zip(together, RECORDS[kind], strict=True):
        alone = model(**processor(record).to(DEVICE)).logits[0]
        torch.testing.assert_close(row[: len(alone)], alone, atol=1e-4, rtol=1e-4)


@every_encoder
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_half_precision_gives_no_nan(kind, family, config, dtype):
    model, _, batch = setup(kind, family, {**config, "label_smoothing": 0.1})
    with torch.autocast(DEVICE, dtype=dtype):
        mixed = model.train()(**batch)
    mixed.loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)
    for output in (mixed, model.eval().to(dtype)(**batch)):
        assert output.logits.isfinite().all()
        assert 0 < output.loss < 10


@every_model
def test_a_tiny_model_overfits_a_small_set(kind, family, config):
    model, _, batch = setup(kind, family, config)
    assert model(**batch).loss > 0.5
    fit(model, batch, steps=90)
    assert model(**batch).loss < 0.1


@every_model
def test_accumulation_gives_the_gradient_of_one_large_batch(kind, family, config, tmp_path):
    steps = []
    for size in (4, 1):
        model, processor, _ = setup(kind, family, config)
        before = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
        options = {"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "max_steps": 1}
        options.update(per_device_train_batch_size=size, gradient_accumulation_steps=4 // size)
        make_trainer(model, processor, kind, tmp_path, **options).train()
        steps.append(torch.nn.utils.parameters_to_vector(model.parameters()).detach() - before)
    assert steps[0].norm() > 0.1
    torch.testing.assert_close(*steps, atol=1e-4, rtol=1e-3)


@every_kind
def test_eval_loss_is_reported_across_batches_of_different_shapes(kind, tmp_path):
    model, processor, batch = setup(kind)
    trainer = make_trainer(model, processor, kind, tmp_path, per_device_eval_batch_size=2)
    assert trainer.predict(trainer.eval_dataset).predictions.shape == model(**batch).logits.shape
    assert trainer.evaluate()["eval_loss"] == pytest.approx(model(**batch).loss.item(), abs=1e-4)


@every_model
def test_activation_checkpointing_keeps_the_gradient(kind, family, config):
    gradients = []
    for checkpointing in (False, True):
        model, _, batch = setup(kind, family, config)
        if checkpointing:
            model.activation_checkpointing_enable()
        assert model.encoder.is_activation_checkpointing == checkpointing
        model.train()(**batch).loss.backward()
        gradients.append([weight.grad for weight in model.parameters()])
    torch.testing.assert_close(*gradients)


@every_kind
def test_eager_and_fused_attention_agree(kind):
    (eager, _, batch), (fused, _, _) = (setup(kind, config={"attn_implementation": name}) for name in ("eager", "sdpa"))
    assert [model.encoder.config._attn_implementation for model in (eager, fused)] == ["eager", "sdpa"]
    torch.testing.assert_close(eager(**batch).logits, fused(**batch).logits, atol=1e-4, rtol=1e-4)


@every_kind
def test_from_encoder_pretrained_takes_the_encoders_weights_in_float32(kind, tmp_path):
    source = AutoModel.from_pretrained(save_encoder(tmp_path, "bert")).half()
    source.save_pretrained(tmp_path)
    model = KINDS[kind].from_encoder_pretrained(tmp_path, head_dropout=0.3)
    assert model.config.head_dropout == 0.3
    for name, weight in model.encoder.state_dict().items():
        torch.testing.assert_close(weight, source.state_dict()[name].float())


@every_kind
def test_loading_the_wrong_thing_names_the_remedy(kind, encoder, checkpoints):
    with pytest.raises(ValueError, match=rf"'bert' model.*{KINDS[kind].__name__}\.from_encoder_pretrained"):
        KINDS[kind].from_pretrained(encoder)
    with pytest.raises(ValueError, match=r"AutoModel\.from_pretrained"):
        KINDS[kind].from_encoder_pretrained(checkpoints[kind])
    with pytest.raises(ValueError, match="the task that made it"):
        KINDS[kind].from_pretrained(checkpoints["quality" if kind == "nugget" else "nugget"])
    with pytest.raises(ValueError, match="no field 'lay_out'"):
        KINDS[kind].from_encoder_pretrained(encoder, lay_out="joint")


@every_kind
def test_a_newer_format_is_refused(kind, checkpoints, tmp_path):
    fields = json.loads(Path(checkpoints[kind], "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps({**fields, "format_version": fields["format_version"] + 1}))
    with pytest.raises(ValueError, match="Upgrade dialogue-hf"):
        AutoModel.from_pretrained(tmp_path)


@every_kind
def test_resized_embeddings_reload(kind, tmp_path):
    model, _, batch = setup(kind)
    model.resize_token_embeddings(400, mean_resizing=False)
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path).to(DEVICE)
    assert loaded.get_input_embeddings().num_embeddings == 400
    torch.testing.assert_close(loaded(**batch).logits, model(**batch).logits)


@pytest.mark.parametrize("family", ["bert", "roberta", "albert", "xlm-roberta", "deberta-v2", "xlnet"])
def test_a_typed_special_token_is_text(family):
    _, processor = make_model("nugget", family)
    tokenizer = processor.tokenizer
    typed = [token for token in tokenizer.all_special_tokens if token != tokenizer.unk_token]
    for token, row in zip(typed, processor.tokenize([f"a {token} b{token}" for token in typed]), strict=True):
        assert set(row).isdisjoint(tokenizer.convert_tokens_to_ids(typed))
        assert tokenizer.decode(row).replace(" ", "").lower() == f"a{token}b{token}".lower()


@pytest.mark.parametrize("kind", ["irrgn", "nugget"])
def test_the_kind_of_white_space_changes_no_input(kind):
    processor = make_model(kind, "roberta")[1]
    plain, odd = (
        processor.encode({"messages": [{"role": "user", "content": text}], "candidates": ["a"]})
        for text in ("my red hat", " my\u00a0red\r\n\that ")
    )
    assert odd == plain


@every_kind
def test_a_pipeline_keeps_the_order_and_shape_of_its_input(kind, checkpoints):
    pipe = pipeline(KINDS[kind].config_class.pipeline_task, model=checkpoints[kind], trust_remote_code=True)
    records = RECORDS[kind]
    alone = [make_pipeline(kind)(record) for record in records]
    assert pipe(records) == approx(alone)
    assert pipe(records, batch_size=3, batch_tokens=60) == approx(alone)
    assert list(pipe(record for record in records)) == approx(alone)
    assert pipe([]) == []


def test_a_pipeline_refuses_another_tasks_model():
    model, processor = make_model("quality")
    with pytest.raises(ValueError, match="nugget-detection pipeline cannot run"):
        KINDS["nugget"].pipeline_class(model=model, processor=processor)
