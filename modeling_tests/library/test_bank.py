"""Learning replies from logs, and suggesting them from a bank."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpdesk_logs import ANSWERS, BANK, UNUSUAL, chat, logs
from tiny import ITEMS, SAMPLES, approx, read_lines, save_encoder, write_lines
from transformers import AutoModel

import dialogue_hf as dhf
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_hf.data.banks import fills_template, read_bank
from dialogue_hf.inference.loading import load
from dialogue_hf.rankers import bank as banks
from dialogue_hf.training.reply_logs import Texts, divide, recurring_replies
from dialogue_hf.training.reply_scores import fit_threshold
from hub_cards.repositories import model_repository
from irrgn_hf import IRRGNForMultipleChoice


def texts_of(answer):
    return [entry["text"] for entry in answer["suggestions"]]


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach the encoder."""
    seen, real = [], banks.text_vectors
    monkeypatch.setattr(banks, "text_vectors", lambda pipe, texts: seen.extend(texts) or real(pipe, texts))
    return seen


def test_a_model_learns_the_replies_and_knows_when_the_bank_has_none(suggester):
    bank = dhf.ReplyBank(model=suggester)
    for question, reply in ANSWERS.items():
        answer = bank.suggest(chat("help", ANSWERS["help"], question))
        assert (texts_of(answer)[0], answer["suggestions"][0]["index"]) == (reply, BANK.index(reply))
        assert answer["confident"]
    unusual = bank.suggest(chat("help", ANSWERS["help"], UNUSUAL), top_k=99)
    assert not unusual["confident"]
    assert len(unusual["suggestions"]) == len(BANK)
    assert sum(entry["score"] for entry in unusual["suggestions"]) < 0.5
    assert isinstance(AutoModel.from_pretrained(suggester), IRRGNForMultipleChoice)


def test_the_bank_and_the_pipeline_agree(suggester):
    messages = chat("my key", "no key", "where is it")
    ranking = dhf.load(suggester)({"messages": messages, "candidates": BANK})
    scores = {
        entry["text"]: entry["score"] for entry in dhf.ReplyBank(BANK, suggester).suggest(messages, 5)["suggestions"]
    }
    shares = {text: score / sum(scores.values()) for text, score in scores.items()}
    assert shares == approx({entry["text"]: entry["score"] for entry in ranking})


def test_the_command_reports_beside_the_baselines_and_publishes_no_text(cli, encoder, tmp_path):
    source, model = write_lines(tmp_path / "logs.jsonl", logs()), tmp_path / "model"
    said = cli("train", "replies", source, "--output", model, "--encoder", encoder, "--epochs", "6").out
    for words in ("R@1", "R@3", "MRR", "cosine similarity", "the most frequent replies", "Use this model", "confident"):
        assert words in said
    assert set(BANK) <= set(read_bank(model / "bank.json"))
    files = model_repository(str(model), "me/model").files
    assert not [name for name in files if "bank" in name and not name.endswith(".py")]
    assert BANK[0] not in (model / "README.md").read_text() + (model / "all_results.json").read_text()
    cli("train", "replies", source, "--output", model, "--encoder", encoder, "--epochs", "0.1")  # into our own output


def test_records_with_candidates_train_on_those(nli_encoder, tmp_path):
    results = dhf.train("replies", SAMPLES / "replies" / "train.jsonl", tmp_path, encoder=nli_encoder, epochs=1)
    assert set(results["targets"]["each record's candidates"]["measures"]["mrr"]) == {"model", "untrained", "chance"}
    assert dhf.load(tmp_path).model.config.layout == "shared"
    with pytest.raises(ValueError, match="too slow for a bank"):
        dhf.ReplyBank(BANK, tmp_path)


@pytest.mark.parametrize(
    ("task", "source", "options", "message"),
    [
        ("replies", logs(5), {}, "needs 10 or more"),
        ("replies", logs(20), {"bank": [" "]}, "holds no replies"),
        ("replies", logs(20), {"accuracy": 85}, "between 0 and 1"),
        ("replies", logs(20), {"checks": "default"}, "only for ratings and labels"),
        ("ratings", logs(20), {"bank": BANK}, "only for replies"),
        ("replies", ITEMS, {"bank": BANK}, "have their own candidates"),
    ],
)
def test_training_names_what_is_wrong(task, source, options, message, encoder, tmp_path):
    with pytest.raises(ValueError, match=message):
        dhf.train(task, source, tmp_path / "model", encoder=encoder, **options)
    assert not list(tmp_path.glob("model/*"))


def test_whole_chats_are_held_out_and_a_copy_is_never_on_both_sides():
    chats = [read_dialogue(record) for record in logs(100) * 2]
    parts = [{tuple(each.texts) for each in part} for part in divide(chats, "logs")]
    assert sum(map(len, parts)) == len(set().union(*parts)) == len({tuple(each.texts) for each in chats})
    assert min(map(len, parts)) >= 9


def test_a_private_note_is_never_learned(encoder, tmp_path):
    rows = [
        {"ticket_id": number, "sender": sender, "body": text, "public": text != "secret"}
        for number in range(12)
        for sender, text in (("customer", f"help {number}"), ("agent", "secret"), ("agent", "yes"))
    ]
    dhf.train("replies", pd.DataFrame(rows), tmp_path, encoder=encoder, epochs=1)
    assert read_bank(tmp_path / "bank.json") == ["yes"]


def test_a_copy_of_the_right_reply_is_never_a_wrong_one(encoder):
    sent = ["No key", "no  key", "Hello Maria, it is fixed", "a car"]
    chats = [read_dialogue({"messages": chat("help", reply)}) for reply in sent]
    texts = Texts(load(encoder, task="suggest"), ["no key", "Hello {{name}}, it is fixed"], chats)
    batch = texts.collate(texts.examples(chats, 16))
    assert batch["labels"].tolist() == [0, 0, 1, 2]
    assert batch["bank_mask"][0].tolist() == [True, True, False]
    assert recurring_replies(chats)[0] == "No key"
    assert not fills_template("anything", "{reply}")


def test_the_threshold_keeps_its_promise_on_new_turns():
    draw = np.random.default_rng(0)
    scores = draw.random((2, 5000))
    right = draw.random((2, 5000)) < scores
    threshold = fit_threshold(scores[0], right[0], 0.85)
    assert 0.85 <= right[1][scores[1] >= threshold].mean() < 0.9
    assert fit_threshold(scores[0], draw.random(5000) < 0.5, 0.85) is None


def test_replies_come_and_go_without_retraining(suggester, encoded):
    bank = dhf.ReplyBank(BANK[1:], suggester)
    assert BANK[0] not in texts_of(bank.suggest("i lost my hat"))
    encoded.clear()
    bank.add(BANK[0])
    assert bank.suggest("i lost my hat")["suggestions"][0]["index"] == len(BANK) - 1
    assert encoded == [BANK[0]]  # the turn is remembered too
    with pytest.raises(ValueError, match="nothing was removed"):
        bank.remove([BANK[0], "never there"])
    bank.remove([0, BANK[2]])
    assert bank.suggest("help") == approx(dhf.ReplyBank([*BANK[3:], BANK[0]], suggester).suggest("help"))
    bank.remove(bank.replies)
    assert bank.suggest("help") == {"id": 0, "suggestions": [], "confident": False}


def test_a_repeated_reply_is_suggested_once(encoder):
    answer = dhf.ReplyBank(["no key", "No key", "a car"], encoder).suggest("no key")
    assert [entry["index"] for entry in answer["suggestions"]] == [0, 2]
    assert not answer["confident"]


def test_stored_vectors_serve_only_their_own_model_and_text(encoder, encoded, tmp_path):
    def encodes(replies, model):
        encoded.clear()
        stored = dhf.ReplyBank(replies, model, vectors=tmp_path / "kept.safetensors")
        new = list(encoded)
        assert stored.suggest("help") == approx(dhf.ReplyBank(replies, model).suggest("help"))
        return new

    assert encodes(BANK, encoder) == BANK
    assert encodes(BANK[::-1], encoder) == []
    assert encodes([*BANK[1:], "a blue hat"], encoder) == ["a blue hat"]
    other = shutil.copytree(encoder, tmp_path / "other")
    assert encodes(BANK[1:], other) == []
    assert encodes(BANK[1:], save_encoder(other, "bert", initializer_range=0.3)) == BANK[1:]
    (tmp_path / "mine.txt").write_text("my notes")
    with pytest.raises(ValueError, match="no whole file of a bank's vectors"):
        dhf.ReplyBank(BANK, encoder, vectors=tmp_path / "mine.txt")


def test_a_trained_models_own_bank_is_not_encoded_again(suggester, encoded):
    assert dhf.ReplyBank(model=suggester).replies == BANK
    assert encoded == []


def test_the_turn_that_decides_has_the_largest_effect(suggester):
    bank, messages = dhf.ReplyBank(model=suggester), chat("help", ANSWERS["help"], "my key")
    turns = bank.turns_that_mattered(messages)
    assert max(turns, key=lambda turn: turn["effect"])["text"] == "my key"
    with_it, without = (
        {entry["text"]: entry["score"] for entry in bank.suggest(each, 5)["suggestions"]}["no key"]
        for each in (messages, messages[1:])
    )
    assert turns[0]["effect"] == approx(with_it - without)


@pytest.mark.parametrize(
    "dialogue",
    [
        ["my key", "no key", "help"],
        "my key\nno key\nhelp",
        "Customer: my key\nAgent: no key\nCustomer: help",
        {"dialogue": ["my key", "no key", "help"]},
        {"turns": chat("my key", "no key", "help")},
    ],
)
def test_a_dialogue_in_any_shape(dialogue, suggester):
    bank = dhf.ReplyBank(model=suggester)
    assert bank.suggest(dialogue) == approx(bank.suggest(chat("my key", "no key", "help")))


REPLIES = ["Hello, and welcome.", 'It is "fixed"; 谢', "42"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bank.txt", "\ufeff" + "\r\n\r\n".join(REPLIES)),
        ("bank.CSV", 'Our macros\n\nTitle;Reply\na;Hello, and welcome.\n;\nb;"It is ""fixed""; 谢"\nc;42\n'),
        ("bank.json", json.dumps(REPLIES)),
        ("bank.json", json.dumps({"replies": REPLIES}, indent=2)),
        ("bank.json", json.dumps(dict(zip("abc", REPLIES, strict=True)))),
        ("bank.jsonl", "".join(json.dumps({"id": 1, "Text": text}) + "\n" for text in REPLIES)),
    ],
)
def test_a_bank_as_people_save_it(name, content, tmp_path):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert read_bank(tmp_path / name) == REPLIES


def test_a_bank_in_a_workbook_or_a_frame(tmp_path):
    frame = pd.DataFrame({"name": list("abcd"), "response": [*REPLIES, None]})
    frame.to_excel(tmp_path / "bank.xlsx")
    assert read_bank(tmp_path / "bank.xlsx") == read_bank(frame) == read_bank(frame["response"]) == REPLIES


def test_suggest_writes_a_line_for_each_dialogue(cli, suggester, tmp_path):
    records = [{"id": "a", "messages": chat("help")}, {"id": "bad", "messages": []}, {"dialogue": ["my key"]}]
    source = write_lines(tmp_path / "chats.jsonl", records)
    assert "line 2 (id 'bad')" in cli("suggest", source, "--model", suggester, status=1).err
    lines = read_lines(cli("suggest", source, "--model", suggester, "--top-k", "2", "--skip-bad").out)
    bank = dhf.ReplyBank(model=suggester)
    assert lines == approx([bank.suggest(records[0], 2), {**bank.suggest(records[2], 2), "id": 2}])
    assert "--bank" in cli("suggest", source, status=1).err
    assert "an input" in cli("suggest", source, "--model", suggester, "-o", suggester / "bank.json", status=1).err
