import csv
import gzip
import io
import json
import re

import openpyxl
import pytest
from dialogue_examples import run_dialeval
from tiny import SAMPLES, approx, make_pipeline, read_lines, write_lines

from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_hf.data.options import LabelledTicketOptions, TicketOptions
from dialogue_hf.data.tickets import read_tickets
from dialogue_hf.reports.writing import write_analysis

EXPORT = (
    'ticket_id,sender,text\n7,user,"my phone, 手机\nis broken"\n8,agent,yes\n7,client,help\n7,support,\n8,user,thanks\n'
)
TICKETS = {
    "7": [("customer", "my phone, 手机\nis broken"), ("customer", "help"), ("helpdesk", "")],
    "8": [("helpdesk", "yes"), ("customer", "thanks")],
}


@pytest.fixture
def analyze(cli, checkpoints):
    models = ["--model", checkpoints["nugget"], "--model", checkpoints["quality"]]
    return lambda *arguments, **options: cli("analyze", *arguments, *models, **options)


@pytest.fixture
def export(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "export.csv").write_bytes(text.encode(encoding))
        return tmp_path / "export.csv"

    return write


def turns_of(path, **options):
    dialogues = {t.id: t.read(read_dialogue) for t in read_tickets(path, TicketOptions(**options))}
    return {key: list(zip(d.senders, d.texts, strict=True)) for key, d in dialogues.items()}


@pytest.mark.parametrize(
    "text",
    [
        EXPORT,
        "\ufeff" + EXPORT.replace("\n", "\r\n"),
        EXPORT.replace("\n", "\r"),
        re.sub(r"(?<!text)(?<!机)\n", ",\n", EXPORT),
        "sep=;\nTickets of March;;\n\n" + EXPORT.replace(",", ";").replace("phone;", "phone,") + ";;\n\n",
        EXPORT.replace(",", "\t").replace("phone\t", "phone,"),
        EXPORT.replace("ticket_id,sender,text", "Ticket ID, Author ,MESSAGE").replace("user", " Ｕser"),
        EXPORT.replace("8,user", "ticket_id,sender,text\n8,user"),
    ],
)
def test_an_export_as_people_save_it_gives_the_clean_files_turns(text, export):
    assert turns_of(export(text)) == TICKETS


def test_another_encoding_is_named_or_refused(export):
    assert turns_of(export(EXPORT, "gbk"), encoding="gbk") == TICKETS
    assert turns_of(export("\ufeff" + EXPORT.replace("ticket_id", '"ticket_id"')), encoding="utf-8") == TICKETS
    for encoding in ("gbk", "utf-16"):
        with pytest.raises(ValueError, match="`encoding="):
            turns_of(export(EXPORT, encoding))


def test_flags_name_the_columns_and_the_senders(export):
    path = export("id,Nr,Who,Said\n1,a,Ann,help\n2,a,bot,hi\n3,a,Bo,yes\n4,a,Cy,no\n")
    columns = {"id_column": "nr", "sender_column": "WHO", "text_column": "said"}
    with pytest.raises(ValueError, match=r"opens with: id, nr, who, said. Name its columns with `id_column=`"):
        turns_of(path)
    with pytest.raises(ValueError, match=r"line 2 .*unknown sender 'Ann', 'bot', 'Cy'. Assign each"):
        turns_of(path, **columns, helpdesk_senders=["bo"])
    found = turns_of(path, **columns, helpdesk_senders=["bo"], ignore_senders=["Bot"], other_senders="customer")
    assert found == {"a": [("customer", "help"), ("helpdesk", "yes"), ("customer", "no")]}


@pytest.mark.parametrize(
    ("late", "early", "layout"),
    [
        ("10", "9", None),
        ("2026-01-02T09:00Z", "2026-01-02 10:00+02:00", None),
        ("01/02/2026", "02/01/2026", "%d/%m/%Y"),
    ],
)
def test_a_time_column_orders_the_turns(late, early, layout, export):
    path = export(f"id,sender,text,at\n1,agent,late,{late}\n1,user,early,{early}\n")
    assert [text for _, text in turns_of(path)["1"]] == ["late", "early"]
    assert [text for _, text in turns_of(path, time_column="at", time_format=layout)["1"]] == ["early", "late"]
    if layout:
        with pytest.raises(ValueError, match=r"'01/02/2026' on line 2.*`time_format="):
            turns_of(path, time_column="at")


def test_every_input_shape_gives_the_pipelines_results(analyze, export, tmp_path):
    official = [
        {"id": key, "turns": [{"sender": sender, "utterances": [text]} for sender, text in turns]}
        for key, turns in TICKETS.items()
    ]
    roles = {"customer": "user", "helpdesk": "assistant"}
    chats = [
        {
            "id": key,
            "messages": [{"role": "system", "content": "x"}, *({"role": roles[s], "content": t} for s, t in turns)],
        }
        for key, turns in TICKETS.items()
    ]
    nuggets, quality = make_pipeline("nugget"), make_pipeline("quality")
    expected = [{"id": d["id"], "nuggets": nuggets(d), "quality": quality(d), "truncated": False} for d in official]
    (tmp_path / "in.json").write_text(json.dumps(official))
    for path in (export(EXPORT), tmp_path / "in.json", write_lines(tmp_path / "in.jsonl", chats)):
        assert read_lines(analyze(path).out) == approx(expected)
    bare = write_lines(tmp_path / "bare.jsonl", [chat["messages"] for chat in chats])
    assert read_lines(analyze(bare).out) == approx([{**line, "id": index} for index, line in enumerate(expected)])


def test_csv_results_line_up_with_the_exports_rows_and_stay_text(analyze, export):
    path = export(EXPORT + "=1+1,note,@SUM(A1)\n=1+1,user,=cmd()\n")
    rows = list(
        csv.DictReader(io.StringIO(analyze(path, "--format", "csv", "--merge", "--ignore-senders", "note").out))
    )
    assert [(row["id"], row["turn"], row["text"][:6]) for row in rows] == [
        ("7", "1", "my pho"), ("8", "1", "yes"), ("7", "1", "help"), ("7", "2", ""), ("8", "2", "thanks"),
        ("'=1+1", "", "'@SUM("), ("'=1+1", "1", "'=cmd("),
    ]  # fmt: skip
    merged = {
        "turns": [{"role": "user", "content": "my phone, 手机\nis broken help"}, {"role": "assistant", "content": ""}]
    }
    assert float(rows[2]["p(CNUG)"]) == approx(make_pipeline("nugget")(merged)[0]["probabilities"]["CNUG"])
    assert float(rows[0]["quality_S"]) == approx(make_pipeline("quality")(merged)["S"]["expected"])
    assert rows[5]["label"] == rows[0]["p(HNUG)"] == ""


def test_a_bad_row_takes_its_whole_ticket_with_it(analyze, export):
    path = export(EXPORT + "8,user,yes, no\n,user,lost\n")
    assert "line 8 (id '8'): it has 4 cells" in analyze(path, status=1).err
    result = analyze(path, "--skip-bad")
    assert [line["id"] for line in read_lines(result.out)] == ["7"]
    assert "line 9: its id is blank" in result.err


def test_a_model_that_cannot_analyze_is_refused(cli, encoder, checkpoints, export):
    assert "run_dialeval --task nugget" in cli("analyze", export(EXPORT), "--model", encoder, status=1).err
    assert "same task" in cli("analyze", export(EXPORT), *["--model", checkpoints["nugget"]] * 2, status=1).err


def test_label_and_rating_columns_become_annotators_votes(export):
    path = export(
        "id,sender,text,Label Ann,label_bo,rating_ann,rating_bo\n1,user,a,ask,ask,,4\n1,agent,b,,fix,5E+00,４\n"
    )
    (dialogue,) = (ticket.read(read_dialogue) for ticket in read_tickets(path, LabelledTicketOptions()))
    assert (dialogue.nuggets, dialogue.quality) == ([{"ask": 2}, {"fix": 1}], {"rating": {5: 1, 4: 1}})
    options = LabelledTicketOptions(rating_columns=["speed=rating_ann", "rating_bo"])
    assert next(read_tickets(path, options)).read(read_dialogue).quality == {"speed": {5: 1}, "rating_bo": {4: 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rating\n1,user,a,4\n1,agent,b,5", "rating is 4 on line 2 and 5 on line 3"),
        ("rating\n1,user,a,fine", "rating on line 2 is 'fine'"),
        ("rating_speed,rating_tone\n1,user,a,4,5", "could be annotators or criteria"),
        ("annotator,label\n1,user,a,ann,ask", "one row for each message"),
        ("label\n1,user,a,ask\n1,user,b,thank", "both 'ask' and 'thank'"),
        ("label,label_notes\n1,user,a,ask,unsure", "an annotator or a note"),
        ("Ticket No\n1,user,a,7", "with `id_column=`"),
        ("file\n1,user,a,\n1,user,well, no,", "line 3 .*5 cells under 4 columns"),
        ("body\n1,user,a,b", "Choose one with `text_column=`"),
    ],
)
def test_ambiguous_columns_name_the_cause(text, message, export):
    with pytest.raises(ValueError, match=message):
        next(read_tickets(export("id,sender,text," + text), LabelledTicketOptions(merge=True))).read(read_dialogue)


def test_a_team_goes_from_its_labelled_export_to_scores(cli, encoder, tmp_path):
    labelled, models, results = SAMPLES / "tickets_labelled.csv", [], {}
    for task in ("nugget", "quality"):
        flags = ["--task", task, "--train_file", labelled, "--validation_file", labelled, "--num_train_epochs", 1]
        flags += ["--model_name_or_path", encoder, "--output_dir", tmp_path / task, "--disable_tqdm", True]
        results |= run_dialeval.main(list(map(str, flags)))
        models += ["--model", tmp_path / task]
    cli("analyze", labelled, *models, "--output", tmp_path / "run.json")
    scores = json.loads(cli("score", tmp_path / "run.json", labelled, "--json").out)
    assert scores["nugget"] == approx({"jsd": results["eval_jsd"], "rnss": results["eval_rnss"]}, 1e-6)
    assert scores["quality"]["nmd"] == approx({"rating": results["eval_nmd"]}, 1e-6)


def test_labels_that_are_numbers(export, tmp_path):
    (ticket,) = read_tickets(export("id,sender,text,label_1,label_2\n1,user,a,0,0.0"), LabelledTicketOptions())
    assert ticket.read(read_dialogue).nuggets == [{"0": 2}]
    record = {"messages": [{"role": "user", "content": "a"}] * 2, "annotations": [{"nugget": [0, None]}]}
    (ticket,) = read_tickets(write_lines(tmp_path / "a.jsonl", [record]), LabelledTicketOptions(merge=True))
    assert ticket.read(read_dialogue).nuggets == [{"0": 1}]


def test_a_flag_can_make_system_the_helpdesk(tmp_path):
    turns = [{"sender": sender, "utterances": ["a"]} for sender in ("USER", "SYSTEM")]
    path = write_lines(tmp_path / "a.jsonl", [{"turns": turns}])
    assert turns_of(path, other_senders="helpdesk") == {0: [("customer", "a")]}
    assert turns_of(path, helpdesk_senders=["system"]) == {0: [("customer", "a"), ("helpdesk", "a")]}


def test_a_workbook_holds_tickets_and_messages_as_text_and_numbers(analyze, export, tmp_path):
    path = export(EXPORT + "=1+1,user,=cmd()\x07\n")
    analyze(path, "--output", tmp_path / "out.xlsx", "--also", tmp_path / "out.tsv.gz")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [row[0] for row in book["Tickets"].values] == ["id", "7", "8", "=1+1"]
    assert [(cell.value, cell.data_type) for cell in book["Messages"][7][:4]] == [
        ("=1+1", "s"), (1, "n"), ("customer", "s"), ("=cmd()_x0007_", "s"),
    ]  # fmt: skip
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).startswith(b"id\tturn\t")
    assert "another ending" in analyze(path, "--output", tmp_path / "out.ods", status=1).err


def test_no_text_has_a_name_on_disk_until_the_run_is_whole(export, tmp_path):
    path, seen = export(EXPORT), []

    class Looks:
        def judge(self, tickets):
            seen.extend(each.name for each in (tmp_path / "out").iterdir())
            return [{"risk": 0.5} for _ in tickets]

    (tmp_path / "out").mkdir()
    (tmp_path / "out" / ".a.jsonl.0123abcd.partial").write_text("left by an earlier release")
    write_analysis(path, [(tmp_path / "out" / "a.jsonl", None)], models=[Looks()])
    assert (seen, [each.name for each in (tmp_path / "out").iterdir()]) == ([".a.jsonl.0123abcd.partial"], ["a.jsonl"])
