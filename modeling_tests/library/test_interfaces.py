"""A user's own ranker or judge works wherever ours do."""

import csv
import io

import pytest
from fastapi.testclient import TestClient
from tiny import DIALOGUES, ITEMS, approx, read_lines, write_lines

import dialogue_hf as dhf
from dialogue_hf.inference.explanation import explain
from dialogue_hf.web.server import Server
from dialogue_hf.web.service import Service

SOURCE = """
class SharedWords:
    def score(self, items):
        words = [set(" ".join([item.context, *item.turns]).split()) for item in items]
        shared = [[len(own & set(reply.split())) for reply in item.candidates] for item, own in zip(items, words)]
        return [{"logits": counts, "fits": [min(1, count / 2) for count in counts]} for counts in shared]


class LastWord:
    def judge(self, tickets):
        waits = [ticket.turns[-1].sender == "customer" for ticket in tickets]
        return [{"risk": 0.5 * wait, "checks": {"waits": {"score": float(wait)}}} for wait in waits]
"""
exec(SOURCE, OWN := {})
RECORD = {"dialogue": ["a red hat", "my car"], "candidates": ["no", "red hat", "car"]}


@pytest.fixture
def own_file(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return tmp_path / "mine.py"


class Answers:
    def __init__(self, answers):
        self.answers = answers


class GivenScores(Answers):
    def score(self, items):
        return self.answers


class GivenJudgements(Answers):
    def judge(self, tickets):
        return self.answers


def test_a_ranker_gets_sorting_the_threshold_and_context():
    ranker = OWN["SharedWords"]()
    assert isinstance(ranker, dhf.Ranker)
    (line,) = dhf.rank(RECORD, ranker, threshold=0.5)
    assert [(entry["text"], entry["fit"], entry["logit"]) for entry in line["ranking"]] == [
        ("red hat", 1, 2),
        ("car", 0.5, 1),
    ]
    assert line["ranking"][0]["score"] == approx(0.66524)
    instructed = {**RECORD, "system": "no"}
    assert [
        len(dhf.rank(instructed, ranker, threshold=0.5, system_as_context=on)[0]["ranking"]) for on in (False, True)
    ] == [2, 3]
    assert {turn: effect.change for turn, effect in explain(ranker, RECORD).effects.items()} == {0: 2, 1: -1}


def test_a_judge_joins_the_support_model_and_every_output(tiny_support, own_file, cli, tmp_path):
    path, model = write_lines(tmp_path / "in.jsonl", DIALOGUES), f"{own_file}:LastWord"
    ours, both = dhf.analyze(path), dhf.analyze(path, [OWN["LastWord"]()], checks="default")
    assert list(both[0]["checks"]) == [*ours[0]["checks"], "waits"]
    assert both[0]["risk"] == approx(1 - 0.5 * (1 - ours[0]["risk"]))
    told = cli("analyze", path, "--model", model, "--format", "tickets", "--also", tmp_path / "out.html")
    assert [(row["risk"], row["found"], row["check_waits"]) for row in csv.DictReader(io.StringIO(told.out))] == [
        ("0.5", "waits", "1.0")
    ] * 4
    assert "4 of 4 tickets need a look" in (tmp_path / "out.html").read_text()


def test_the_command_and_the_server_take_a_class_in_a_file(own_file, cli, tmp_path):
    ranker, judge = f"{own_file}:SharedWords", f"{own_file}:LastWord"
    expected = dhf.rank(ITEMS, OWN["SharedWords"]())
    assert read_lines(cli("rank", write_lines(tmp_path / "in.jsonl", ITEMS), "--model", ranker).out) == expected
    with TestClient(Server(Service([ranker, judge])).app) as client:
        assert client.post("/rank", json=ITEMS[0]).json() == expected[0]
        assert client.post("/analyze", json=DIALOGUES[0]).json()["checks"] == {"waits": {"score": 1, "turn": None}}
    assert "has no class Other" in cli("rank", tmp_path / "in.jsonl", "--model", f"{own_file}:Other", status=1).err
    assert "is a judging model" in cli("rank", tmp_path / "in.jsonl", "--model", judge, status=1).err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GivenScores([]), "0 answers for 1 items"),
        (GivenScores([{"logits": [1, 2]}]), "for 3 candidates"),
        (GivenScores([[1, 2, 3]]), "It must give"),
        (GivenScores([{"logits": [1, 2, float("nan")]}]), "finite"),
        (GivenJudgements([]), "0 judgements for 1 tickets"),
        (GivenJudgements([{"risc": 1}]), "any of the keys"),
        (GivenJudgements([{"risk": 70}]), "risk must be from 0 to 1"),
        (GivenJudgements([{"checks": {"a": 0.5}}]), "each check must be"),
        (GivenJudgements([{"checks": {"a": {"score": 1, "turn": 3}}}]), "turn must be from 0 to 2"),
    ],
)
def test_a_wrong_answer_is_refused_with_the_right_shape(model, message):
    with pytest.raises(ValueError, match=message):
        dhf.rank(RECORD, model) if isinstance(model, GivenScores) else dhf.analyze(DIALOGUES[0], model)
