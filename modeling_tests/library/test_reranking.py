"""The blend, and a ranker in other people's code."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from tiny import read_lines, write_lines

import dialogue_hf as dhf
from dialogue_hf.rankers.blend import EchoDetector

QUESTION = "Hello there. Is the shop open on Sunday?"
RECORD = {"dialogue": ["hi", QUESTION], "candidates": ["yes it is", QUESTION.upper(), " ", "i like tea"]}


def test_the_blend_puts_an_echo_and_an_empty_reply_last(tiny_blend):
    ranking = dhf.load("nli+cosine")(RECORD)
    assert {entry["index"] for entry in ranking[2:]} == {1, 2}
    assert max(entry["fit"] for entry in ranking[2:]) < 1e-6
    assert dhf.load("nli+cosine")({**RECORD, "candidates": [QUESTION]}, threshold=0.01) == []
    assert dhf.rank([RECORD], "nli+cosine")[0]["ranking"] == ranking


def test_the_blend_adds_similarity_to_the_classifier_which_stays_by_name(tiny_blend, nli_encoder):
    blend, alone = dhf.load("nli+cosine"), dhf.load(nli_encoder)
    (signals,) = blend.signals([blend.preprocess(RECORD)])
    assert signals["nli"].tolist() == pytest.approx(alone.fit_logits([RECORD])[0])
    assert signals["last_turn"][1] == pytest.approx(1, abs=1e-5)
    (together,) = blend.fit_logits([RECORD])
    apart = blend.fit_logits([{**RECORD, "candidates": [text]} for text in RECORD["candidates"]])
    assert together == pytest.approx([logit for (logit,) in apart], abs=1e-4)


@pytest.mark.slow
def test_the_blend_is_whole_after_saving_and_exporting(tiny_blend, tmp_path):
    expected = dhf.load("nli+cosine").fit_logits([RECORD])[0]
    dhf.load("nli+cosine").save_pretrained(tmp_path / "saved")
    dhf.export("nli+cosine", tmp_path / "onnx")
    for folder in ("saved", "onnx"):
        assert dhf.load(tmp_path / folder).fit_logits([RECORD])[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("reply", "is_out"),
    [
        ("is the shop open on sunday", True),
        ("Is the shop open on Sunday? Hello!", True),
        ("Can I help you with anything?", True),
        ("...", True),
        ("The shop is open on Sunday.", False),
        ("Sunday.", False),
        ("Yes.", False),
        ("👍", False),
    ],
)
def test_what_counts_as_an_echo_or_empty(reply, is_out):
    assert EchoDetector(["Yes.", "Can I help you with anything?", QUESTION]).rules_out(reply) is is_out


@given(st.text())
def test_any_turn_said_again_is_an_echo(turn):
    assert EchoDetector(["hi", turn]).rules_out(turn)


def test_predict_and_rank_give_what_a_cross_encoder_gives(nli_encoder, tmp_path):
    from sentence_transformers import CrossEncoder
    from sentence_transformers.cross_encoder.evaluation import CrossEncoderRerankingEvaluator

    from irrgn_hf.nli import margin_weights

    nli_encoder = str(shutil.copytree(nli_encoder, tmp_path / "nli"))
    settings = Path(nli_encoder, "tokenizer_config.json")  # the tests' one tokenizer may name a processor by now
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"processor_class": None}))
    ours, theirs = dhf.load(nli_encoder), CrossEncoder(nli_encoder, device="cpu", activation_fn=torch.nn.Sigmoid())
    last, weights = theirs.model.classifier, torch.tensor([margin_weights(theirs.config)])
    last.weight.data, last.bias.data = (weights @ part for part in last.parameters())
    theirs.model.config.num_labels = 1
    replies = ["yes it is", "no", "i like tea"]
    pairs = [(query, reply) for reply in replies for query in ("is it open", "hello")]
    assert ours.predict(pairs).dtype == np.float32
    assert ours.predict(pairs) == pytest.approx(theirs.predict(pairs), abs=1e-5)
    assert ours.predict(pairs[0]) == pytest.approx(theirs.predict(pairs[0]), abs=1e-5)
    assert ours.predict([]).shape == (0,)
    for mine, other in zip(*(model.rank("hello", replies, 2, True) for model in (ours, theirs)), strict=True):
        assert mine == {**other, "score": pytest.approx(other["score"], abs=1e-5)}
    samples = [{"query": "is it open", "positive": [reply], "negative": ["hello", "what"]} for reply in replies]
    evaluator = CrossEncoderRerankingEvaluator(samples, write_csv=False)
    assert evaluator(ours) == pytest.approx(evaluator(theirs))


def test_predict_takes_chat_messages_and_still_ranks_records(nli_encoder):
    pipe = dhf.load(nli_encoder)
    prompt, completion = [{"role": "user", "content": "hello"}], [{"role": "assistant", "content": "no"}]
    assert pipe.predict([(prompt, completion)]) == pipe.predict([("hello", "no")])
    assert pipe.predict([({"dialogue": "hello", "context": "tea"}, "no")]) != pipe.predict([("hello", "no")])
    assert pipe.predict(RECORD) == pipe(RECORD) == pipe.predict([RECORD, RECORD])[1]


def test_the_command_takes_a_threshold_and_context_from_a_table(cli, nli_encoder, tmp_path):
    (table := tmp_path / "in.csv").write_text(
        "Dialogue;System;Context;Candidate 1;Candidate 2\n" + "hi;be kind;tea;yes;no\n" * 2
    )
    record = {"dialogue": "hi", "candidates": ["yes", "no"]}
    for flags, context in {(): "tea", ("--system-as-context",): "be kind tea"}.items():
        result = cli("rank", table, "--model", nli_encoder, *flags)
        (expected,) = dhf.load(nli_encoder)({**record, "context": context}, top_k=1)
        assert read_lines(result.out)[0]["ranking"][0]["fit"] == pytest.approx(expected["fit"], abs=1e-6)
        assert result.err.count("Left out system messages") == (not flags)
    result = cli("rank", table, "--model", nli_encoder, "--threshold", 1)
    assert [line["ranking"] for line in read_lines(result.out)] == [[], []]
    assert "In 2 of 2 records, no candidate" in result.err
    assert "every candidate" in cli("rank", table, "--threshold", 1, "--format", "leaderboard", status=1).err


def test_score_takes_several_none_and_graded_answers(cli, tmp_path):
    labels = [{"answers": ["A", "C"]}, {"label": []}, {"grades": [1, 2, 0]}]
    gold = [{"id": n, "dialogue": "hi", "candidates": ["a", "b", "c"], **label} for n, label in enumerate(labels)]
    fits = [[0.9, 0.5, 0.2], [0.6, 0.1, 0.05], [0.8, 0.7, 0.3]]
    run = [
        {"id": n, "ranking": [{"index": i, "logit": fit, "fit": fit} for i, fit in enumerate(row)]}
        for n, row in enumerate(fits)
    ]
    paths = write_lines(tmp_path / "run.jsonl", run), write_lines(tmp_path / "gold.jsonl", gold)
    result, second = cli("score", *paths, "--json"), 1 / np.log2(3)
    assert json.loads(result.out) == pytest.approx({
        "recall_at_1": 0.5, "recall_at_2": 1, "mrr": 0.75, "map": (5 / 6 + 1) / 2,
        "ndcg": (1.5 / (1 + second) + (1 + 2 * second) / (2 + second)) / 2,
        "auc": roc_auc_score([1, 0, 1, 0, 0, 0, 1, 1, 0], np.ravel(fits)),
    })  # fmt: skip
    assert "1 of 3 records have no right reply" in result.err
    assert list(dhf.compare(gold, run, resamples=10)["measures"]) == [
        "recall_at_1",
        "recall_at_2",
        "mrr",
        "map",
        "ndcg",
    ]
    assert dhf.score(run, dhf.read_replies(gold)) == json.loads(result.out)


def test_predict_takes_the_options_about_context_and_refuses_others(nli_encoder):
    pipe, chat = dhf.load(nli_encoder), [{"role": "system", "content": "tea"}, {"role": "user", "content": "hello"}]
    expected = pipe.predict([({"dialogue": "hello", "context": "tea"}, "no")], show_progress_bar=False)
    assert pipe.predict([(chat, "no")], system_as_context=True) == expected
    with pytest.raises(TypeError, match="no option 'threshold'"):
        pipe.rank("hello", ["no"], threshold=0.5)


def test_predict_takes_the_older_options_of_a_cross_encoder(nli_encoder):
    pipe, pairs = dhf.load(nli_encoder), [("hello", "no"), ("hello", "yes")]
    logits = pipe.predict(pairs, activation_fct=torch.nn.Identity(), num_workers=0)
    assert torch.tensor(logits).sigmoid().numpy() == pytest.approx(pipe.predict(pairs))
    assert pipe.rank("hello", ["no"], activation_fct=torch.nn.Identity(), num_workers=2)[0]["score"] == pytest.approx(
        logits[0], abs=1e-5
    )


def test_a_completion_is_scored_by_its_last_reply_and_never_by_a_tool(nli_encoder):
    pipe, call = dhf.load(nli_encoder), {"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}
    result, said = {"role": "tool", "content": "a red car"}, {"role": "assistant", "content": "no"}
    scores = pipe.predict([("hello", each) for each in ([call, result, said], [said, call, result], [call, result])])
    assert scores == pytest.approx(pipe.predict([("hello", "no"), ("hello", "no"), ("hello", "")]), abs=1e-6)
