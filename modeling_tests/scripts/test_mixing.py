"""Training a reranker on several sources, with made wrong replies and a calibrated `fit`."""

import json
import random
from collections import Counter

import numpy as np
import pytest
from dialogue_examples import run_mutual
from helpdesk_logs import logs
from scipy.special import expit
from tiny import SAMPLES, write_lines

import dialogue_hf as dhf
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.training.calibration import platt
from dialogue_hf.training.mixing import add_wrong_replies, even_sample, labelled_source, log_source, scale_grades
from dialogue_hf.training.wrong_replies import Exchange, WrongReplies
from irrgn_hf.items import read_grades, read_item

LABELLED = SAMPLES / "replies" / "train.jsonl"
OURS = Exchange("ours", ["Good morning", "My parcel never came"], ["Let me look for it"])
OTHERS = [
    Exchange("ours", ["Thanks"], ["A reply from the same chat"]),
    Exchange("twin", ["My parcel never came today"], ["A reply to the same question"]),
    Exchange("copy", ["Where is the key"], ["let me look for it!"]),
    *(Exchange(f"near {n}", [f"q{n}"], [f"parcel {n}{n}"]) for n in range(8)),
    *(Exchange(f"far {n}", [f"r{n}"], [f"weather {n}{n}"]) for n in range(40)),
]


def test_each_kind_of_wrong_reply_is_what_it_says():
    maker = WrongReplies([OURS, *OTHERS], random.Random(0))
    made = {
        kind: {text for _ in range(200) for text in maker.make(OURS, [kind], 1)}
        for kind in ("other", "similar", "echo", "earlier", "empty")
    }
    assert (made["echo"], made["earlier"], made["empty"]) == ({OURS.turns[1]}, {OURS.turns[0]}, {""})
    assert {text.split()[0] for text in made["similar"]} == {"parcel"}
    assert {text.split()[0] for text in made["other"]} == {"parcel", "weather"}
    assert maker.make(OURS, ["echo", "echo"], 5) == [OURS.turns[1]]
    assert len(set(maker.make(OURS, ["other"], 5))) == 5


def test_made_replies_keep_the_grades_the_context_and_the_speaker_tags_alike():
    given = [
        {"article": f"m : q{n} ? f : r{n}", "options": [f"m : a{n}", f"m : b{n}"], "grades": [2, 0], "context": "c"}
        for n in range(20)
    ]
    records = labelled_source(given).records
    add_wrong_replies(records, records, ["other", "echo"], 4, random.Random(0))
    tags = set()
    for n, record in enumerate(records):
        graded = dict(zip(record.data["candidates"], record.data["grades"], strict=True))
        assert {text.removeprefix("m : "): grade for text, grade in graded.items() if grade} == {f"a{n}": 2}
        assert (len(graded), record.data["context"]) == (4, "c")
        tags.add(frozenset(text.startswith("m : ") for text in graded))
    assert tags == {frozenset([True]), frozenset([False])}
    with pytest.raises(ValueError, match="Use any of: other"):
        add_wrong_replies(records, records, ["random"], 4, random.Random(0))


def test_only_the_helpdesks_turns_are_right_replies_and_sources_share_a_sample_evenly():
    turns = [("user", "hi"), ("assistant", "hello"), ("user", "bye"), ("assistant", "take care")]
    small = log_source([{"messages": [{"role": role, "content": text} for role, text in turns]}], TicketOptions())
    assert [record.data["candidates"] for record in small.records] == [["hello"], ["take care"]]
    large = log_source(LABELLED, TicketOptions())
    sample = even_sample(large.records + small.records, 6, random.Random(0))
    assert Counter(record.source for record in sample) == {small.source: 2, large.source: 4}


def test_platt_scaling_finds_the_line_that_made_the_labels():
    draw = np.random.default_rng(0)
    logits = draw.normal(0, 4, 20_000)
    right = (draw.random(len(logits)) < expit(0.5 * logits - 1)).astype(float)
    assert platt(logits, right, np.ones(len(logits))) == pytest.approx((0.5, -1), abs=0.05)
    assert 0 < platt(np.array([-1.0, 1]), np.array([0.0, 1]), np.ones(2))[0] < 1


def test_chat_cpu_learns_from_logs_alone_to_reject_an_empty_reply(nli_encoder, tmp_path):
    flags = f"--model_name_or_path {nli_encoder} --output_dir {tmp_path}/m --validation_split 0.2 --max_steps 30"
    flags += (
        f" --logs {write_lines(tmp_path / 'logs.jsonl', logs())} {LABELLED} --learning_rate 3e-3 --wrong_replies empty"
    )
    results = run_mutual.main(["chat_cpu", *flags.split()])
    assert results["calibration_samples"] > 0
    assert results["eval_recall_at_1"] > 0.6
    chats = [record.data for record in log_source(logs(), TicketOptions()).records]
    rankings = dhf.load(tmp_path / "m")([{**c, "candidates": ["", *c["candidates"]]} for c in chats], threshold=0.5)
    kept = Counter(entry["index"] for ranking in rankings for entry in ranking)
    assert kept[1] > 2 * kept[0]


@pytest.mark.slow
def test_the_command_mixes_graded_records_with_logs(cli, encoder, tmp_path):
    labels = [{"grades": [3, 0, 1]}, {"label": []}, {"label": [0, 2]}, {"label": 1}] * 10
    graded = [{"dialogue": [f"q{n}"], "candidates": ["a", "b", "c"], **label} for n, label in enumerate(labels)]
    files = write_lines(tmp_path / "graded.jsonl", graded), write_lines(tmp_path / "logs.jsonl", logs())
    result = cli("train", "replies", *files, "-o", tmp_path / "m", "--encoder", encoder, "--epochs", 0.2)
    assert "labelled records of" in result.err
    assert "replies in the logs of" in result.err
    config = json.loads((tmp_path / "m" / "config.json").read_text())
    assert config["fit_weight"] == 1
    assert (config["fit_scale"], config["fit_shift"]) not in ((None, 0), (1, 0))  # calibration has moved them
    dhf.export(tmp_path / "m", tmp_path / "onnx")
    expected, found = (dhf.load(tmp_path / name).fit_logits(graded[:1])[0] for name in ("m", "onnx"))
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_graded_source_leaves_plain_answers_a_perfect_fit(tmp_path):
    record = {"dialogue": "hi", "candidates": ["a", "b"]}
    files = {
        "stars": [{"Grades": [4, 1]}, {"label": 1}],
        "marks": [{"grades": [0, 2]}],
        "shares": [{"grades": [0.5, 0]}],
    }
    paths = [write_lines(tmp_path / f"{name}.jsonl", [record | row for row in rows]) for name, rows in files.items()]
    scale_grades(records := [record for path in paths for record in labelled_source(path).records])
    assert [read_grades(record.data, 2) for record in records] == [[1, 0.25], [0, 1], [0, 1], [0.5, 0]]


def test_a_log_keeps_its_context_and_its_system_message():
    turns = [("system", "be kind"), ("user", "hi"), ("assistant", "hello")]
    chat = {"messages": [{"role": role, "content": text} for role, text in turns], "context": "no refunds"}
    records = log_source([chat], TicketOptions()).records
    add_wrong_replies(records, records, ["echo"], 2, random.Random(0))
    item = read_item(records[0].data)
    assert (item.turns, item.context, item.instructions) == (["hi"], "no refunds", ["be kind"])
