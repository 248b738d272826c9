"""The pipelines, processors and metrics, called as users of pandas, datasets and `Trainer` call them."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from tiny import DIALOGUES, ITEMS, KINDS, RECORDS, approx, make_model, make_pipeline
from transformers import AutoTokenizer, Trainer, TrainingArguments, pipeline
from transformers.pipelines.pt_utils import KeyDataset

from dialogue_bert_hf.scoring import ComputeMetrics
from irrgn_hf import IRRGNProcessor
from irrgn_hf.metrics import compute_metrics

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_frames_arrays_and_key_datasets_give_a_lists_results(kind, tmp_path):
    pipe, records = make_pipeline(kind), RECORDS[kind]
    expected = approx(pipe(records))
    pd.DataFrame(records).to_parquet(tmp_path / "a.parquet")
    frame = pd.read_parquet(tmp_path / "a.parquet")  # its lists come back as arrays
    for found in (pipe(frame), pipe(np.array(records)), pipe(pd.Series(records)), frame.apply(pipe, axis=1).tolist()):
        assert found == expected
    keyed = KeyDataset(datasets.Dataset.from_dict({"record": records}), "record")
    assert list(pipe(keyed, num_workers=2)) == expected


def test_top_k_and_max_length_work_in_the_pipeline_and_in_a_call(checkpoints):
    record = {"dialogue": ["my hat is lost"] * 9, "candidates": ["a", "no", "yes"]}
    whole, short = make_pipeline("irrgn"), make_pipeline("irrgn", max_length=16)
    built = pipeline(model=checkpoints["irrgn"], trust_remote_code=True, top_k=1, max_length=16)
    assert built(record) == whole(record, top_k=1, max_length=16) == approx(short(record)[:1])
    assert (len(built(record, top_k=None)), len(whole(record)), whole(record)[0]["truncated"]) == (3, 3, False)
    (turn, *_), rated = make_pipeline("nugget")(DIALOGUES[0], top_k=1), make_pipeline("quality")(DIALOGUES[0], top_k=2)
    assert (list(turn["probabilities"]), len(rated["A"]["probabilities"])) == ([turn["label"]], 2)
    with pytest.raises(TypeError, match="no option 'topk'"):
        whole(record, topk=1)
    with pytest.raises(TypeError, match="no option 'topk'"):
        pipeline(model=checkpoints["irrgn"], trust_remote_code=True, topk=1)


def test_the_ranking_pipeline_of_an_nli_classifier_names_load(nli_encoder):
    with pytest.raises(ValueError, match=r"dhf\.load"):
        pipeline("response-selection", model=nli_encoder)


def trainer_for(kind, folder, **arguments):
    model, processor = make_model(kind)
    data = datasets.Dataset.from_list(RECORDS[kind]).map(processor, batched=True, batch_size=3)
    metrics = compute_metrics if kind == "irrgn" else ComputeMetrics(model.config)
    arguments = TrainingArguments(folder, disable_tqdm=True, per_device_eval_batch_size=3, **arguments)
    return Trainer(model, arguments, processor.collate, data, data, compute_metrics=metrics)


@every_kind
def test_a_mapped_dataset_evaluates_alike_with_and_without_joined_batches(kind, tmp_path):
    joined, apart = (trainer_for(kind, tmp_path, eval_do_concat_batches=each).evaluate() for each in (True, False))
    name = {"irrgn": "eval_mrr", "nugget": "eval_jsd", "quality": "eval_nmd"}[kind]
    assert apart[name] == approx(joined[name])
    model, processor = make_model(kind)
    assert joined["eval_loss"] == approx(model(**processor(RECORDS[kind])).loss.item())


def test_the_best_checkpoint_by_a_distance_is_the_nearest(tmp_path):
    each_epoch = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True}
    trainer = trainer_for("nugget", tmp_path, metric_for_best_model="jsd", learning_rate=3e-3, **each_epoch)
    with pytest.warns(UserWarning, match="jsd is a distance"):
        trainer.train()
    scores = [entry["eval_jsd"] for entry in trainer.state.log_history if "eval_jsd" in entry]
    assert trainer.evaluate()["eval_jsd"] == approx(min(scores)) != max(scores)


def test_soft_labels_give_the_mix_of_the_hard_labels_losses():
    model, processor = make_model("irrgn")
    batch = dict(processor(ITEMS[0]))
    first, last = (model(**{**batch, "labels": torch.tensor([index])}).loss for index in (0, 2))
    soft = model(**{**batch, "labels": torch.tensor([[0.25, 0, 0.75]])}).loss
    torch.testing.assert_close(soft, 0.25 * first + 0.75 * last)


def test_a_users_own_token_stays_whole_and_a_typed_separator_stays_text(encoder):
    tokenizer, config = AutoTokenizer.from_pretrained(encoder), make_model("irrgn")[0].config
    tokenizer.add_tokens(["[URL]"])
    (row,) = IRRGNProcessor(tokenizer, config).tokenize(["[URL] [SEP]"])
    assert (row[0], tokenizer.sep_token_id in row) == (len(tokenizer) - 1, False)
    tokenizer.add_tokens(["[MAIL]"], special_tokens=True)
    with pytest.warns(UserWarning, match=r"add_tokens\(\['\[MAIL\]'\]\)"):
        IRRGNProcessor(tokenizer, config)


@pytest.mark.parametrize("kind", ["irrgn", "nugget"])
def test_a_huge_turn_is_cut_before_it_is_tokenized(kind, monkeypatch):
    processor, sizes = make_model(kind)[1], []
    small, huge = (
        {"messages": [{"role": "user", "content": "red hat " * n}], "candidates": ["a"]} for n in (99, 600_000)
    )
    expected, tokenize = processor.encode(small), processor._plain._token_ids
    monkeypatch.setattr(processor._plain, "_token_ids", lambda texts: sizes.extend(map(len, texts)) or tokenize(texts))
    assert (processor.encode(huge) | {"turns": None}, max(sizes) < 20_000) == (expected | {"turns": None}, True)
