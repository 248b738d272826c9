"""`train checks`: a small model learns the checks from unlabelled logs, and then stands in for them."""

import math
import random

import pytest
import torch
from stranger import as_stranger
from tiny import approx, read_lines, write_lines

import dialogue_hf as dhf
from dialogue_bert_hf.checks import Check, Finding
from dialogue_hf.judges.check_files import read_checks
from dialogue_hf.judges.classifiers import Classifier
from dialogue_hf.training import distillation_task, students, teacher_labels
from dialogue_hf.training.verdicts import distillation_verdict

WORDS = ["hat", "car", "key", "red", "blue", "here", "thanks", "phone"]
SENDERS = ("customer", "helpdesk")


def chat(*texts):
    return {"turns": [{"sender": SENDERS[n % 2], "utterances": [text]} for n, text in enumerate(texts)]}


def logs(count, seed=0):
    draw = random.Random(seed)

    def text():
        return " ".join(draw.sample(WORDS, 2) + [word for word in ("broken", "lost") if draw.random() < 0.25])

    return [{"id": n, **chat(*(text() for _ in range(draw.randint(2, 5))))} for n in range(count)]


def by_keyword(self, signal, texts):
    """A teacher that a tiny model can learn: a sentence is entailed where the text has its last word."""
    (word,) = self.tokens(signal.sentence.split()[-1])
    return [4.0 if word in text else -4.0 for text in texts]


@pytest.fixture(scope="module")
def checks(nli_encoder):
    return {
        "broken": {"sentence": "i broken", "model": nli_encoder, "risk": 0.6},
        "lost": {"sentence": "agent lost", "model": nli_encoder, "recent": True, "risk": 1},
    }


@pytest.fixture(scope="module")
def taught(tmp_path_factory, encoder, checks):
    folder = tmp_path_factory.mktemp("taught")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Classifier, "log_odds", by_keyword)
        patch.setattr(distillation_task, "BARE_ENCODER_RATES", (5e-3, 5e-3))
        results = dhf.train("checks", logs(140), folder, checks=checks, encoder=encoder, epochs=20)
        return folder, results, dhf.analyze(logs(30, seed=1), checks=checks)


def test_a_distilled_model_gives_the_checks_lines_for_chats_that_it_has_not_seen(taught, monkeypatch):
    folder, results, expected = taught
    monkeypatch.setattr(Classifier, "__init__", None)  # no classifier may be loaded
    lines = dhf.analyze(logs(30, seed=1), folder)
    assert results["verdict"]["use"]
    for line, teacher in zip(lines, expected, strict=True):
        assert list(line) == list(teacher)
        assert line["run"]["checks"] == teacher["run"]["checks"]
        if teacher["checks"]["broken"]["score"] > 0.5:
            turn = line["turns"][line["checks"]["broken"]["turn"]]
            assert (turn["sender"], "broken" in turn["utterances"][0]) == ("customer", True)
    assert sum(abs(a["risk"] - b["risk"]) for a, b in zip(lines, expected, strict=True)) < 0.1 * len(lines)
    assert 5 < sum(line["risk"] > 0.5 for line in lines) < 25


@pytest.mark.slow
def test_its_card_says_whose_labels_it_learned_and_it_runs_without_the_package(taught, tmp_path):
    folder, _, _ = taught
    assert "**Its training data is model-labelled**" in (folder / "README.md").read_text()
    assert not (folder / teacher_labels.JOURNAL).exists()
    record = chat("red broken", "lost key")
    code = f"answer = pipeline(model={str(folder)!r}, trust_remote_code=True)({record!r})"
    assert as_stranger("from transformers import pipeline\n" + code, tmp_path) == approx(dhf.load(folder)(record))


def test_a_side_that_never_speaks_supports_no_check(taught):
    found = dhf.load(taught[0])(chat(" ", "broken"))["checks"]["broken"]
    assert found == {"score": round(Finding().score, 6), "turn": None}


def test_another_check_joins_the_taught_ones_in_the_risk_and_the_report(taught, checks, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Classifier, "log_odds", by_keyword)
    record, extra = chat("red hat", "blue key"), {"red": {**checks["broken"], "sentence": "i red"}}
    (alone,), (both,) = (dhf.analyze(record, taught[0], each) for each in (None, extra))
    assert list(both["checks"]) == ["broken", "lost", "red"]
    assert both["checks"]["lost"] == alone["checks"]["lost"]
    assert alone["risk"] < 0.2 < 0.5 < both["risk"]
    path = write_lines(tmp_path / "logs.jsonl", logs(5))
    also = ["--also", tmp_path / "out.html", "--also", tmp_path / "out.tickets.csv"]
    assert len(read_lines(cli("analyze", path, "--model", taught[0], *also).out)) == 5
    assert "check_broken_turn" in (tmp_path / "out.tickets.csv").read_text()
    assert "no place for checks" in cli("analyze", path, "--model", taught[0], "-o", tmp_path / "a.json", status=1).err


@pytest.mark.slow
def test_an_export_of_it_gives_the_same_results(taught, tmp_path):
    change = dhf.export(taught[0], tmp_path / "onnx", measure_on=logs(6))
    assert (change["answers"], change["changed"]) == (12, 0)
    assert change["largest_move"] < 1e-4


def test_a_killed_run_asks_the_checks_nothing_twice(checks, encoder, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(Classifier, "log_odds", by_keyword)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(distillation_task.DistillationTask, "fit", lambda *_: 1 / 0)
        dhf.train("checks", logs(50), tmp_path, checks=checks, encoder=encoder)
    monkeypatch.setattr(Classifier, "__init__", None)
    results = dhf.train("checks", logs(50), tmp_path, checks=checks, encoder=encoder, epochs=0.1)
    assert not results["verdict"]["use"]
    assert "too few examples to be relied on for: broken, lost." in results["verdict"]["text"]


def test_the_command_distills_the_zero_shot_checks_and_refuses_too_few_tickets(built_in_checks, encoder, cli, tmp_path):
    path, flags = write_lines(tmp_path / "logs.jsonl", logs(90)), ["-o", tmp_path / "model", "--encoder", encoder]
    told = cli("train", "checks", path, *flags, "--checks", "zero-shot", "--max-tickets", 40, "--epochs", 1)
    assert "the risk: agreement with the teacher on 6 tickets." in told.out
    assert dhf.load(tmp_path / "model").model.config.predicted_checks == read_checks("zero-shot")
    write_lines(path, logs(10) * 5)
    assert "has 10 different tickets" in cli("train", "checks", path, *flags, status=1).err


def test_padding_and_unjudged_turns_add_nothing_to_the_loss(checks, encoder):
    model, processor = students.student_on_encoder(read_checks(checks), encoder)
    torch.nn.init.normal_(model.head.dense.weight)
    short = processor.encode(chat("red")) | {"labels": [[1.0, -2.0], [1.0, math.nan]]}
    long = processor.encode(chat("a", "b", "c")) | {"labels": [[0.0, 3.0], *[[math.nan, 2.0]] * 3]}
    losses = [model(**processor.collate(some)).loss for some in ([short], [long], [short, long])]
    assert losses[2].item() == pytest.approx((losses[0] + losses[1]).item() / 2, abs=1e-5)
    losses[2].backward()
    assert model.head.dense.weight.grad.isfinite().all()


class Keywords:
    def judge(self, tickets):
        found = [[n for n, turn in enumerate(ticket.turns) if "broken" in turn.text] for ticket in tickets]
        return [
            {"checks": {"broken": {"score": 0.95 if turns else 0.05, "turn": min(turns, default=None)}}}
            for turns in found
        ]


def test_the_support_model_learns_a_users_own_judge_and_keeps_what_it_knew(tiny_support, tmp_path, monkeypatch):
    monkeypatch.setattr(distillation_task, "SUPPORT_RATES", (3e-3, 3e-3))
    results = dhf.train("checks", logs(140), tmp_path, teacher=Keywords(), epochs=10)
    assert list(results["targets"]) == ["broken"]
    before, after, truth = (dhf.analyze(logs(30, seed=1), model) for model in ("support", tmp_path, Keywords()))
    assert list(after[0]["checks"]) == [*before[0]["checks"], "broken"]
    assert [line["checks"]["broken"]["score"] > 0.5 for line in after] == [
        line["checks"]["broken"]["score"] > 0.5 for line in truth
    ]
    for old, new in zip(before, after, strict=True):
        assert new["risk"] == pytest.approx(old["risk"], abs=0.1)
        assert new["quality"]["A"]["expected"] == pytest.approx(old["quality"]["A"]["expected"], abs=0.3)


def test_new_checks_leave_the_support_models_own_scores_as_they_were(tiny_support):
    pipe, record = dhf.load("support"), chat("red hat", "blue key", "thanks")
    before, checks = pipe(record), pipe.model.config.predicted_checks
    students.give_checks(pipe.model, [Check("new", "", (), risk=0), *checks[::-1]])
    after = pipe.model.eval() and pipe(record)
    assert after["checks"].pop("new")["score"] == 0.5
    assert after == approx(before)


@pytest.mark.parametrize(("value", "use"), [(0.77, True), (0.70, False), (0.60, False)])
def test_a_lead_of_one_standard_error_over_the_untouched_model_is_enough_to_switch(value, use):
    untouched = {"value": 0.67, "lead": {"interval": [value - 0.67 - 0.12, value - 0.67 + 0.12]}}
    table = {"examples": 75, "measures": {"rank_correlation": {"model": {"value": value}, "untouched": untouched}}}
    assert distillation_verdict({"the risk": table}, [])["use"] is use
