"""Checks, and `analyze` as a nightly job."""

import csv
import datetime
import io
import json
import math
import os

import pytest
import torch
from tiny import DIALOGUES, SAMPLES, approx, make_pipeline, read_lines, write_lines
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import dialogue_hf as dhf
from dialogue_bert_hf.checks import FLOOR
from dialogue_hf.data.redaction import redact
from dialogue_hf.judges.check_files import NLI_MODELS, read_checks
from dialogue_hf.judges.classifiers import Classifier
from dialogue_hf.judges.combined import CombinedJudge

pytestmark = pytest.mark.usefixtures("built_in_checks")
EXPORT = SAMPLES / "support_export.csv"
BUILT_IN = ["unresolved", "upset", "had_to_repeat", "asked_for_a_person", "threatens_to_leave"]


def chat(*texts):
    return {"turns": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]}


def stock_log_odds(folder, label, *texts):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    p = model(**tokenizer(*texts, return_tensors="pt")).logits[0].softmax(0)[label]
    return torch.logit(p).item()


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def test_a_check_is_the_stock_classifiers_answer_for_the_strongest_turn_of_its_side(tiny_checks):
    nli, sentiment = str(tiny_checks.with_name("nli")), str(tiny_checks.with_name("sentiment"))
    texts = ["my hat is lost", "where", "the red car", "no", "thanks"]
    checks = {
        "mine": {"sentence": "The customer is lost.", "about": "customer", "risk": 1},
        "tone": {"model": sentiment, "label": "negative", "about": "agent", "risk": 0.5},
    }
    (line,) = dhf.analyze([chat(*texts)], checks=checks)
    mine = {turn: stock_log_odds(nli, 2, texts[turn], checks["mine"]["sentence"]) for turn in (0, 2, 4)}
    tone = {turn: stock_log_odds(sentiment, 0, texts[turn]) for turn in (1, 3)}
    for name, odds in (("mine", mine), ("tone", tone)):
        assert line["checks"][name] == approx({"score": sigmoid(max(odds.values())), "turn": max(odds, key=odds.get)})
    assert line["risk"] == approx(1 - (1 - sigmoid(max(mine.values()))) * (1 - 0.5 * sigmoid(max(tone.values())) ** 2))


def test_recent_turns_count_more_and_a_screen_spares_the_second_classifier(tiny_checks):
    signal = {"model": str(tiny_checks.with_name("sentiment")), "label": "NEGATIVE", "about": "customer"}
    first, last = (stock_log_odds(signal["model"], 0, text) for text in ("help", "thanks"))
    checks = {
        "recent": {**signal, "recent": True, "bias": 1},
        "screened": {"signals": [signal, {**signal, "weight": 0.1, "only_above": 99}]},
    }
    (line,) = dhf.analyze([chat("help", "yes", "thanks")], checks=checks)
    assert line["checks"]["recent"]["score"] == approx(sigmoid(1 + (first + 2 * last) / 3))
    assert line["checks"]["screened"]["score"] == approx(sigmoid(max(first, last) + 0.1 * FLOOR))


@pytest.mark.parametrize("about", ["dialogue", "customer"])
def test_a_long_chat_is_judged_whole_and_the_turn_is_named(about, monkeypatch):
    def finds_the_key(self, signal, texts):
        assert max(map(len, texts), default=0) < self.limit
        assert self.text.tokenizer.sep_token_id not in {token for text in texts for token in text}
        return [5.0 if self.text.tokenize(["key"])[0][0] in text else -5.0 for text in texts]

    monkeypatch.setattr(Classifier, "log_odds", finds_the_key)
    texts = ["red hat [SEP] " * 9] * 60
    texts[4] = "red " * 700 + "key " + "hat " * 700
    found, absent = dhf.analyze([chat(*texts), chat(*texts[6:])], checks={"x": {"sentence": "It is.", "about": about}})
    assert found["checks"]["x"] == approx({"score": sigmoid(5), "turn": 4})
    assert absent["checks"]["x"]["score"] == approx(sigmoid(-5))


@pytest.mark.parametrize("models", [[], ["zero-shot"]])
def test_the_built_in_checks_run_and_no_ticket_depends_on_another(models, cli):
    lines = read_lines(cli("analyze", EXPORT, *(f"--model={model}" for model in models)).out)
    assert lines == approx(dhf.analyze(EXPORT, models))
    assert (len(lines), list(lines[0]["checks"]), lines[0]["fields"]["agent"]) == (40, BUILT_IN, "Priya")
    assert (lines[0]["source"], lines[0]["run"]["date"]) == (str(EXPORT), datetime.date.today().isoformat())
    assert dhf.analyze(dhf.read_tickets(EXPORT)[17], models)[0]["risk"] == approx(lines[17]["risk"])
    assert dhf.analyze([chat("")], models)[0]["checks"]["upset"] == approx({"score": sigmoid(FLOOR), "turn": None})


def test_an_own_check_counts_toward_the_risk_only_when_it_says_so():
    sentence, record = "The customer has a faulty product.", chat("my phone is broken", "it is fixed", "thanks")
    plain, neutral, counted = (
        dhf.analyze(record, checks=["default", own])[0]
        for own in ({}, {"faulty": sentence}, {"faulty": {"sentence": sentence, "risk": 1}})
    )
    assert neutral["risk"] == plain["risk"] == plain["checks"]["unresolved"]["score"]
    assert counted["risk"] == approx(1 - (1 - plain["risk"]) * (1 - neutral["checks"]["faulty"]["score"]))


def test_which_checks_each_flag_runs(cli, checkpoints, tmp_path):
    path, model = write_lines(tmp_path / "in.jsonl", DIALOGUES[:1]), ["--model", checkpoints["nugget"]]
    (tmp_path / "mine.yaml").write_text("\ufeffrude: The agent is rude.")

    def names(*flags):
        return list(json.loads(cli("analyze", path, *flags).out).get("checks", ()))

    assert names("--check", "a=It is a=b.") == [*BUILT_IN, "a"]
    assert (names("--checks", tmp_path / "mine.yaml"), names(*model)) == (["rude"], [])
    assert names(*model, "--checks", "default") == BUILT_IN
    cli("checks", "--output", tmp_path / "copy.yaml")
    assert read_checks(tmp_path / "copy.yaml") == read_checks("zero-shot")


def test_another_language_has_the_same_checks_on_the_multilingual_model():
    checks = read_checks(["zero-shot", "mine=Der Kunde lacht."], "de")
    assert [check.name for check in checks] == [*BUILT_IN, "mine"]
    assert {signal.model for check in checks for signal in check.signals} == {NLI_MODELS["any"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: {sentense: x}", r"'a' in .*mine\.yaml: it has the field 'sentense'"),
        ("a: {label: x}", "either a `sentence`, or"),
        ("a: {sentence: x, about: both}", "about 'both'"),
        ("a: {sentence: x, risk: high}", "`risk` must be a number"),
        ("a: x\na: y", "two checks of one name"),
        ("- a", "holds no checks"),
        ("a: " + "hat " * 200, "Shorten it"),
    ],
)
def test_a_bad_check_names_its_cause(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        dhf.analyze(DIALOGUES, checks=tmp_path / "mine.yaml")


def test_a_killed_run_resumes_and_does_each_ticket_once(cli, tmp_path, monkeypatch):
    work, done = CombinedJudge.judge, []

    def counted(self, tickets):
        if len(done) == 16 and "killed" not in done:
            raise KeyboardInterrupt
        done.extend(ticket.id for ticket in tickets)
        return work(self, tickets)

    monkeypatch.setattr(CombinedJudge, "judge", counted)
    analyze = ["analyze", EXPORT, "--model", "zero-shot", "--output", tmp_path / "out.jsonl"]
    cli(*analyze, status=130)
    (journal,) = tmp_path.iterdir()
    assert "kettle" not in journal.read_text()
    journal.write_text(journal.read_text() + '\n{"cut')
    done.append("killed")
    assert "Resuming: 16 tickets" in cli(*analyze).err
    assert (len(done), len(set(done)), os.listdir(tmp_path)) == (41, 41, ["out.jsonl"])
    assert read_lines((tmp_path / "out.jsonl").read_text()) == approx(dhf.analyze(EXPORT, "zero-shot"))


def test_results_join_back_to_several_exports(cli, tmp_path):
    head = "Ticket ID,sender,text,public,Team,risk\n"
    (tmp_path / "a.csv").write_text(head + "1,Ann,help,true,=A,-5\n1,Bo,secret,false,,\n1,Bo,yes,true,,\n")
    (tmp_path / "b.csv").write_text(head + "1,Cy,no,true,B,\n1,Bo,yes,true,B,\n")
    files, flags = [tmp_path / "a.csv", tmp_path / "b.csv"], ["--helpdesk-senders", "Bo", "--other-senders", "customer"]
    more = ["--also", tmp_path / "day.tickets.csv", "--also", tmp_path / "day.html"]
    rows = list(csv.DictReader(io.StringIO(cli("analyze", *files, *flags, "--format", "csv", *more).out)))
    found = [(row["Ticket ID"], row["export_sender"], row["turn"], row["Team"], row["export_risk"]) for row in rows]
    assert found[:4] == [
        ("1", "Ann", "1", "'=A", "-5"),
        ("1", "Bo", "", "", ""),
        ("1", "Bo", "2", "", ""),
        ("1", "Cy", "1", "B", ""),
    ]
    tickets = list(csv.DictReader(io.StringIO((tmp_path / "day.tickets.csv").read_text())))
    assert [(row["source"], row["Team"], row["risk"]) for row in tickets] == [
        (str(files[0]), "'=A", rows[0]["risk"]), (str(files[1]), "B", rows[3]["risk"])
    ]  # fmt: skip
    assert tickets[0]["analysed_on"] == datetime.date.today().isoformat()
    assert tickets[0]["models"] == "support"
    assert "secret" not in (tmp_path / "day.html").read_text()


@pytest.mark.parametrize("text", ["", "ticket_id,sender,text\n"])
def test_a_quiet_night_is_no_error_with_the_flag(text, cli, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    cli("analyze", tmp_path / "in.csv", status=1)
    told = cli("analyze", tmp_path / "in.csv", "--allow-empty", "--format", "tickets", "--also", tmp_path / "a.html")
    assert (told.out.count("\n"), "No tickets to report" in (tmp_path / "a.html").read_text()) == (1, True)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to a.b+c@example.co.uk.", "Write to [email]."),
        ("Ring +44 20 7946 0958 or (212) 555-0142", "Ring [phone] or [phone]"),
        ("Card 4111 1111 1111 1111 12/29, or 378282246310005", "Card [card] 12/29, or [card]"),
        ("order 1234 4111 1111 1111 1111 on 04.03.2026", "order 1234 [card] on 04.03.2026"),
        ("Order 48213 of 2026-03-02 09:00", "Order 48213 of 2026-03-02 09:00"),
    ],
)
def test_redaction(text, masked):
    assert redact(text) == masked


@pytest.mark.parametrize("kind", ["jsonl", "csv", "tickets", "html"])
def test_no_output_holds_what_was_masked_or_left_out(kind, cli, tmp_path):
    row = "1,ann@example.com,{},my kettle,incoming\n"
    (tmp_path / "in.csv").write_text(
        "ticket_id,sender,Said,Ticket subject,direction\n" + row.format("<p>leaks +442079460958</p>")
    )
    analyze = ["analyze", tmp_path / "in.csv", "--format", kind, "--text-column", "said"]
    masked, bare = cli(*analyze, "--redact").out, cli(*analyze, "--no-text").out
    assert ("ann@" in masked, "7946" in masked, "kettle" in masked) == (False, False, True)
    assert ("leaks" in bare, "kettle" in bare) == (False, False)


@pytest.mark.parametrize(("kind", "key"), [("nugget", "nuggets"), ("quality", "quality")])
def test_only_a_submission_has_the_temperature(kind, key, cli, tmp_path):
    make_pipeline(kind, temperature=0.25).save_pretrained(tmp_path / "model")
    analyze = ["analyze", write_lines(tmp_path / "in.jsonl", DIALOGUES[:1]), "--model", tmp_path / "model"]
    assert json.loads(cli(*analyze).out)[key] == approx(make_pipeline(kind)(DIALOGUES[0]))
    (entry,), sharp = json.loads(cli(*analyze, "--format", "dialeval").out), make_pipeline(kind, temperature=0.25)
    first = 0 if kind == "nugget" else "A"
    assert entry[kind][first] == approx(sharp(DIALOGUES[0])[first]["probabilities"])


@pytest.mark.parametrize(
    ("given", "about"),
    [
        ("The agent promised a refund.", "dialogue"),
        ("I want a refund.", "customer"),
        ({"sentence": "The agent is rude.", "recent": True}, "helpdesk"),
        ({"signals": [{"sentence": "The customer is lost."}]}, "customer"),
    ],
)
def test_a_plain_sentence_is_about_the_whole_dialogue_and_adds_no_risk(given, about):
    (check,) = read_checks({"mine": given})
    assert (check.signals[0].about, check.risk) == (about, 0)
