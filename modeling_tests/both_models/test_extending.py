"""Subclasses, and the encoders beyond BERT's kin."""

import importlib
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from stranger import as_stranger
from tiny import ITEMS, KINDS, SAMPLES, approx, make_model, make_pipeline, make_tokenizer
from transformers import AutoConfig, AutoModel, Trainer, TrainingArguments

import dialogue_hf as dhf
from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice, IRRGNProcessor


def test_the_manuals_subclass_trains_and_reloads_whole(encoder, tmp_path):
    mine, saved = importlib.import_module("margin_model"), tmp_path / "saved"
    model = mine.MarginModel.from_encoder_pretrained(encoder)
    processor = mine.MarginProcessor(make_tokenizer("bert"), model.config)
    records = [{**item, "worst": (item["label"] + 1) % len(item["candidates"])} for item in ITEMS]
    batch = processor(records)
    assert model(**batch).loss > model(**{**batch, "worst": None}).loss
    arguments = TrainingArguments(saved, max_steps=2, save_strategy="no", remove_unused_columns=False, use_cpu=True)
    trainer = Trainer(model, arguments, processor.collate, list(map(processor.encode, records)), None, processor)
    trainer.train()
    trainer.save_model()
    expected = model.pipeline_class(model=model, processor=processor, device="cpu")(ITEMS)
    assert type(AutoModel.from_pretrained(saved)) is mine.MarginModel
    assert [line["ranking"] for line in dhf.rank(ITEMS, saved)] == approx(expected)

    alone = f"""from transformers import AutoModelForMultipleChoice, pipeline
pipeline(model="saved", trust_remote_code=True).save_pretrained("again")
model = AutoModelForMultipleChoice.from_pretrained("again", trust_remote_code=True)
answer = [type(model).__name__, pipeline(model="again", trust_remote_code=True)({ITEMS})]"""
    assert as_stranger(alone, tmp_path) == approx(["MarginModel", expected])
    installed = f"""from transformers import AutoModel
from dialogue_cli.main import main
status = main(["rank", "{SAMPLES}/replies/dev.jsonl", "--model", "saved"])
answer = [status, type(AutoModel.from_pretrained("saved", trust_remote_code=True)).__name__]"""
    assert as_stranger(installed, tmp_path, hidden=[]) == [1, "MarginModel"]


@pytest.mark.parametrize("kind", KINDS)
def test_unused_weights_are_refused(kind, checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints[kind], tmp_path / "model")
    weights = load_file(folder / "model.safetensors") | {"head.extra.weight": torch.ones(2)}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ValueError, match=r"no place for, such as head\.extra"):
        dhf.load(folder)


def test_a_subclass_without_weights_of_its_own_still_opens(checkpoints, tmp_path):
    config = shutil.copytree(checkpoints["irrgn"], tmp_path / "model") / "config.json"
    config.write_text(config.read_text().replace('"IRRGNForMultipleChoice"', '"WithMyLoss"'))
    with pytest.warns(UserWarning, match="is a WithMyLoss"):
        assert dhf.load(config.parent)(ITEMS) == approx(make_pipeline("irrgn")(ITEMS))


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_modernberts_window_sees_an_option_among_others_as_it_does_alone(attention):
    tokenizer = make_tokenizer("bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0)
    encoder = AutoConfig.for_model(
        "modernbert", vocab_size=len(tokenizer), local_attention=8, initializer_range=0.5, **sizes, **tokens
    )
    torch.manual_seed(0)
    model = IRRGNForMultipleChoice(IRRGNConfig(encoder_config=encoder, attn_implementation=attention)).eval()
    assert model.config.layout == "shared"
    processor = IRRGNProcessor(tokenizer, model.config)

    def vectors(candidates):
        inputs = processor({"dialogue": ITEMS[0]["dialogue"], "candidates": candidates})
        return inputs, model.node_vectors(**inputs)[0, -len(candidates) :]

    together = vectors(ITEMS[0]["candidates"])[1]
    for option, vector in zip(ITEMS[0]["candidates"], together, strict=True):
        torch.testing.assert_close(vectors([option])[1][0], vector, atol=1e-4, rtol=0)
    ids = torch.arange(5, 25)[None]  # one block is the stock encoder, window and all
    rows = {"input_ids": ids, "attention_mask": ids > 0, "position_ids": ids - 5, "block_ids": ids * 0}
    torch.testing.assert_close(model.encode_rows(rows), model.encoder(ids).last_hidden_state, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "qwen2"])
@pytest.mark.parametrize("kind", ["irrgn", "nugget"])
def test_a_causal_encoder_is_refused_by_name(kind, family, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    AutoModel.from_config(AutoConfig.for_model(family, vocab_size=50, intermediate_size=8, **sizes)).save_pretrained(
        tmp_path
    )
    with pytest.raises(ValueError, match=f"causal '{family}' model"):
        KINDS[kind].from_encoder_pretrained(tmp_path)


@pytest.mark.parametrize("family", ["xlnet", "albert"])
def test_activation_checkpointing_names_an_encoder_that_has_none(family):
    with pytest.raises(ValueError, match=f"no activation checkpointing for a '{family}'"):
        make_model("irrgn", family)[0].activation_checkpointing_enable()
