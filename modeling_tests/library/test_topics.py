"""Grouping tickets by their problem."""

import json

import pytest
import torch
from llm_server import completion
from tiny import read_lines, write_lines

import dialogue_hf as dhf
from dialogue_hf.inference import topics
from dialogue_hf.inference.topic_names import problem_text

PROBLEMS = ["my parcel is lost", "my parcel is lost", "my password expired", "the invoice is wrong"]
WORDS = ["parcel", "password", "invoice", "weather"]


def chat(number, problem):
    texts = ["Hello!", "How can I help?", f"{problem} {number}"]
    return {
        "id": number,
        "messages": [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)],
    }


CHATS = [chat(number, PROBLEMS[number % 4]) for number in range(24)]


@pytest.fixture(autouse=True)
def keyword_encoder(tiny_blend, monkeypatch):
    """A random encoder knows no topic, so a text's vector is that of its keyword."""

    def vectors(_, texts):
        rows = [[float(word in text) for word in WORDS] + [0.0] * 12 for text in texts]
        return torch.nn.functional.normalize(torch.tensor(rows))

    monkeypatch.setattr(topics, "text_vectors", vectors)


def test_the_problem_is_the_customers_first_words_without_greetings():
    turns = [
        "Thank you for contacting us. Can I have your name?",
        "Hi there!",
        "Hi, my key broke.",
        "Yes.",
        "a",
        "b",
        "c",
    ]
    assert problem_text([("helpdesk", "x"), *(("customer", text) for text in turns)]) == "Hi, my key broke. a b"


@pytest.mark.parametrize(
    "text", ["Thanks for reaching out, my refund is late", "您好 我的订单没有发货", "邮箱a@b.com收不到"]
)
def test_a_problem_beside_a_pleasantry_stays(text):
    assert problem_text([("customer", text)]) == text


def test_topics_are_found_named_saved_and_used_again(cli, tmp_path):
    given, saved = write_lines(tmp_path / "in.jsonl", CHATS), tmp_path / "topics.json"
    lines = read_lines(cli("analyze", given, "--model", "exact", "--topics", "--save-topics", saved).out)
    assert [line["topic"]["name"] for line in lines[:4]] == [
        *["lost, parcel"] * 2,
        "password expired",
        "invoice, wrong",
    ]
    later = dhf.analyze([chat(0, "a new password"), chat(1, "the weather"), chat(2, "")], "exact", topics=saved)
    assert [line["topic"] for line in later] == [lines[2]["topic"], None, None]
    assert later[0]["run"]["topics"] == lines[0]["run"]["topics"]
    assert len({line["topic"]["id"] for line in dhf.analyze(CHATS, "exact", topics=2) if line["topic"]}) == 2
    assert dhf.analyze(CHATS[:1], "exact", topics=True)[0]["topic"]["id"] == 0
    assert "input of this run" in cli("analyze", given, "--topics", "--save-topics", given, status=1).err


def test_a_users_own_list_and_a_file_that_is_none(tmp_path):
    (tmp_path / "own.txt").write_text("\ufeffDelivery: a parcel\r\n\r\npassword\r\n")
    found = [line["topic"] for line in dhf.analyze(CHATS[1:4], "exact", topics=tmp_path / "own.txt")]
    assert found == [{"id": 0, "name": "Delivery"}, {"id": 1, "name": "password"}, None]
    with pytest.raises(ValueError, match="holds no saved topics"):
        dhf.analyze(CHATS, "exact", topics=write_lines(tmp_path / "in.jsonl", CHATS))


def test_a_language_model_names_them(llm):
    def script(body):
        asked = body["messages"][1]["content"]
        if "Name the problem" in body["messages"][0]["content"]:
            return completion(json.dumps({"name": "Lost parcels"}) if "parcel" in asked else "no JSON")
        return None

    llm.script = script
    names = [line["topic"]["name"] for line in dhf.analyze(CHATS, llm="big", topics=3)[1:3]]
    assert names == ["Lost parcels", "password expired"]
