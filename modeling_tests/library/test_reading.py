"""Conversations as helpdesks, chat tools and people hand them over."""

import csv
import gzip
import io
import json
import time
import tracemalloc
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import FIXTURES, write_lines

import dialogue_hf as dhf
from dialogue_hf.data import tables
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.data.tickets import read_tickets
from dialogue_hf.data.transcripts import read_transcript
from irrgn_hf.items import split_dialogue

CASES = json.loads((FIXTURES / "cases" / "expected.json").read_text())
CHAT = [("customer", "hi"), ("helpdesk", "yes")]


def turns(record):
    return [(turn["sender"], "\n".join(turn["utterances"])) for turn in record["turns"]]


@pytest.fixture
def read(tmp_path):
    def call(text, name="in.csv", **options):
        (tmp_path / name).write_text(text)
        return dhf.read_tickets(tmp_path / name, **options)

    return call


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_file_gives_the_clean_files_result_or_names_the_cause(name, cli, checkpoints):
    case, folder = CASES[name], FIXTURES / "cases"
    model = ["--model", checkpoints["irrgn" if case["command"] == "rank" else "nugget"]]
    if "refused_with" in case:
        assert case["refused_with"] in cli(case["command"], folder / name, *model, status=1).err
    else:
        assert (
            cli(case["command"], folder / name, *model).out
            == cli(case["command"], folder / case["same_as"], *model).out
        )


@pytest.mark.parametrize(
    "text",
    [
        "ticket_id,author_role,plain_body,Public\n1,end-user,hi,TRUE\n1,agent,secret,FALSE\n1,agent,yes,\n",
        "ticket_id,incoming,private,body_text\n1,true,false,hi\n1,false,true,secret\n1,false,false,yes\n",
        "conversation_id,sender_type,content\n1,Contact,hi\n1,User,yes\n",
        "conversation_id,message_type,private,content\n1,0,f,hi\n1,2,f,Assigned\n1,1,t,secret\n1,1,f,yes\n",
        "conversation_id,author.type,part_type,body\n1,lead,comment,hi\n1,admin,note_and_reopen,secret\n"
        "1,bot,close,yes\n1,admin,snoozed,\n",
        "id,sender,direction,text\n1,Ann,Inbound,hi\n1,User,Outbound,yes\n",
        "id,sender,role,text\n1,Ann,customer,hi\n1,Bo,agent,yes\n",
        "id,is_agent,text\n1,no,hi\n1,yes,yes\n",
        "id,sender,text,created_at\n1,agent,yes,1772442060\n1,user,hi,1772442000\n",
        "id,sender,text,Timestamp\n1,agent,yes,3/2/26 1:05 PM\n1,user,hi,3/2/26 9:05 AM\n",
        "id,sender,text,date,time\n1,agent,yes,14.03.2026,00:01\n1,user,hi,13.03.2026,23:59\n",
        "id,sender,text,time\n1,user,hi,23:59\n1,agent,yes,00:01\n",
        'id,sender,text\n1,user,"<p>hi</p><style>p {}</style>"\n1,agent,"yes<div class=""gmail_quote"">On x</div>"\n',
        'id,sender,text\n1,user,hi\n1,agent,"yes\n\nOn Mon, 2 Mar, Ann\n<a@example.com> wrote:\n> hi"\n',
        'id,sender,text\n1,user,hi\n1,agent,"yes\n-----Original Message-----\nFrom: Ann\nhi"\n',
        'id,agent,Chat Transcript\n1,Bo,"(10:32:05 AM) Visitor 7: hi\n(10:33:00 AM) Agent (Bo): yes"\n',
    ],
)
def test_each_products_conventions(text, read):
    assert list(map(turns, read(text))) == [CHAT]


def test_each_change_is_logged_with_the_option_that_turns_it_off(read, capsys):
    text = (
        "id,sender,text,public,type,created_at\n1,agent,<p>b</p><blockquote>a</blockquote>,1,,2\n1,user,a,1,,1\n"
        "1,agent,note,0,,3\n1,agent,moved,1,activity,4\n2,agent,note,0,,1\n"
    )
    assert [[words for _, words in turns(ticket)] for ticket in read(text)] == [["a", "b"]]
    told = capsys.readouterr().err
    for what, flag in [("2 private notes", "notes"), ("1 event row", "events"), ("1 ticket in time order", "order")]:
        assert f"{what} (`keep='{flag}'` turns" in told
    assert all(words in told for words in ("`keep='html'`", "`keep='quotes'`", "1 ticket with no message"))
    kept = read(text, keep=["notes", "events", "order", "html", "quotes"])
    assert [words for _, words in turns(kept[0])] == ["<p>b</p><blockquote>a</blockquote>", "a", "note", "moved"]
    assert not capsys.readouterr().err


def test_equal_times_in_a_newest_first_file_are_reversed_too(read):
    rows = ["1,user,c,10", "1,agent,b,9", "1,user,a,9", "2,agent,b,5", "2,user,a,5"]
    found = read("\n".join(["id,sender,text,created_at", *rows]))
    assert ["".join(words for _, words in turns(ticket)) for ticket in found] == ["abc", "ab"]


@pytest.mark.parametrize(
    "text",
    ["a < b > c", "Is <b> bold?", "<b>urgent</b>", "Use <p> and </p> here", "Type <br> for a break", "<3", "a\n> b"],
)
def test_a_plain_message_stays_as_typed(text):
    assert turns(dhf.read_tickets([{"id": 1, "sender": "user", "text": text}])[0]) == [("customer", text)]


def test_html_keeps_its_words_apart_and_answers_between_quotes_stay():
    bodies = ["<div>a<br>b &amp; <i>c</i>d</div><ul><li>e</li></ul>", "On Monday Ann wrote:\n> a?\nYes\n> b?\nNo"]
    (ticket,) = dhf.read_tickets([{"id": 1, "sender": "user", "text": body} for body in bodies])
    assert [words for _, words in turns(ticket)] == ["a\nb & cd\ne", "Yes\nNo"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,sender,text,public\n1,user,a,perhaps\n", "line 2 .*may be a private note"),
        ("id;sender;text\n1,20457E+17;user;a\n", "line 2: the id 1,20457E.17 was rounded"),
        ("id,sender,text\n1,agent,a\n1,admin,b\n", "customer never speaks.*`customer_senders=`"),
        ("id,sender,text,date\n1,user,a,01/02/2026\n1,agent,b,02/01/2026\n", "day or the month first.*`time_format="),
        ('id\tsender\ttext\n1\tuser\t"a\n2\tagent\tb\n3\tuser\t5"\n', "line 2: a stray quote .* up to line 4"),
        ('id,sender,text\n1,user,"a\n2,agent,5"\n', "line 2: a stray quote"),
        ("\x1b]0;x\x07,b\n1,2\n", r"opens with: \\x1b\]0;x\\x07, b"),
        ("id,sender,text," + "a," * 2**19 + "\n", "the header is over the limit"),
        (
            'id,sender,text\n1,user,"' + "a\n" * 2**20 + '"\n',
            "line 2: a cell that starts there is over the limit of 1 MiB",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_or_too_large_names_its_cause(text, message, read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_RECORD_BYTES", 2**21 - 1)
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("Satisfaction Score", ["Good", "bad", "offered", "Unoffered"], [1, 0, None, None]),
        ("rating", ["-103", "100", "102", ""], [-3, 0, 2, None]),
        ("rating", ["100", "0", "50", "100"], [100, 0, 50, 100]),
    ],
)
def test_ratings_as_products_give_them(column, cells, expected, read):
    found = read(f"id,sender,text,{column}\n" + "".join(f"{n},user,a,{cell}\n" for n, cell in enumerate(cells)))
    assert [ticket["annotations"][0]["quality"]["rating"] for ticket in found] == expected


def test_every_container_gives_the_same_tickets_and_their_other_columns(tmp_path):
    frame = pd.DataFrame(
        {"Ticket ID": [7, 7], "sender": ["user", "agent"], "text": ["hi", "yes"], "Agent": [None, "Bo"]}
    )
    frame["created_at"] = [datetime(2026, 3, 2, 9), datetime(2026, 3, 2, 10)]
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv.gz", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True, date_format="iso")
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Messages")
    for row in [["March"], [], list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    for source in [frame, frame.to_dict("records"), *tmp_path.iterdir(), dhf.read_tickets(frame)]:
        (ticket,) = dhf.read_tickets(source)
        assert (ticket["id"], turns(ticket), ticket["fields"]["Agent"], ticket["date"]) == (
            "7",
            CHAT,
            "Bo",
            "2026-03-02",
        )
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"id,sender,text\n" + b"1,user,a\n" * 999)[:-9])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        dhf.read_tickets(tmp_path / "a.csv.gz")


@pytest.mark.parametrize(
    "text",
    [
        "Customer: hi\nAgent (Maria): yes",
        "Sean O'Brien: hi\nMaria: yes",
        "sean@example.com: hi\nMaria <maria@example.com>: yes",
        "[10:32] Customer: hi\n[10:33] Agent: yes",
        "(10:32:05 AM) Sean: hi\n(10:33:05 AM) Maria: yes",
        "3/2/26, 10:32 - Sean: hi\n3/2/26, 10:33 - Maria: yes",
        "Sean [10:32]: hi\nMaria [10:33]: yes",
        "  **User:** hi\n\n  Agent Maria: yes",
    ],
)
def test_a_pasted_chat_reads_alike_for_analysis_and_ranking(text):
    options = TicketOptions(helpdesk_senders=["Maria", "Maria <maria@example.com>"], other_senders="customer")
    assert turns(read_transcript(text, options)) == CHAT
    (record,) = dhf.read_replies({"dialogue": text, "candidates": ["a"]})
    assert [turn["content"] for turn in record["dialogue"]] == ["hi", "yes"]


@pytest.mark.parametrize(
    "line",
    [
        "Order number: 5521",
        "It was due at 10:30",
        "  User: jsmith",
        "User ID: 7",
        "I have a question: why?",
        "10:30 is fine",
    ],
)
def test_a_continuation_line_starts_no_turn(line):
    assert turns(read_transcript(f"Customer: hi\n{line}\nAgent: yes")) == [("customer", f"hi\n{line.strip()}"), CHAT[1]]


@pytest.mark.parametrize("name", ["Sean O'Brien", "sean@example.com", "José de la Cruz", "Maria (billing)"])
def test_an_unknown_sender_is_never_taken_for_text(name):
    with pytest.raises(ValueError, match=r"Line 2 has the unknown sender .*`helpdesk_senders=`"):
        read_transcript(f"Customer: hi\n{name}: yes")


def test_lines_of_a_man_and_a_woman():
    assert split_dialogue("M: Size m: fine?\nW: Yes,\nit is.\nM: Good.") == [
        "M: Size m: fine?",
        "W: Yes,\nit is.",
        "M: Good.",
    ]
    assert split_dialogue("W: Hi. M: Hello.") == ["W: Hi.", "M: Hello."]


USER, REPLY = {"role": "user", "content": "hi"}, {"role": "assistant", "content": "yes"}
TOOLS = [
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "x"}, {"type": "tool_use", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "x"}]},
    {"role": "assistant", "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": {"found": True}},
    {"type": "function_call_output", "output": "x"},
    {"role": "developer", "content": "x"},
]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [USER, *TOOLS, REPLY]},
        {
            "conversations": [
                {"from": "human", "value": "hi"},
                {"from": "observation", "value": "x"},
                {"from": "gpt", "value": "yes"},
            ]
        },
        {"turns": [{"sender": "client", "utterances": ["hi"]}, {"sender": "Agent", "utterances": ["yes"]}]},
        {"dialogue": "Customer: hi\nAgent: yes"},
    ],
)
def test_ranking_and_analysis_read_the_same_chat_logs(record):
    assert list(map(turns, dhf.read_tickets([record]))) == [CHAT]
    (read,) = dhf.read_replies([{**record, "candidates": ["a"]}])
    assert [turn["content"] for turn in read["dialogue"]] == ["hi", "yes"]
    assert list(map(turns, dhf.read_tickets([read]))) == [CHAT]  # so ranking has kept the roles


@pytest.mark.parametrize(
    "pair",
    [
        {"prompt": "hi", "chosen": "yes", "rejected": "no"},
        {"chosen": [USER, REPLY], "rejected": [USER, {**REPLY, "content": "no"}]},
        {
            "prompt": "hi",
            "chosen": [USER, REPLY],
            "rejected": [USER, {**REPLY, "content": "no"}],
            "messages": [USER, REPLY],
        },
        {"chosen": "\n\nHuman: hi\n\nAssistant: yes", "rejected": "\n\nHuman: hi\n\nAssistant: no"},
        {"question": "hi", "system": "x", "chosen": "yes", "rejected": "no"},
        {"chosen": "hi yes", "rejected": "hi no"},
    ],
)
def test_preference_pairs(pair):
    (record,) = dhf.read_replies([pair])
    dialogue = [turn if isinstance(turn, str) else turn["content"] for turn in record["dialogue"]]
    assert (dialogue, record["candidates"], record["label"]) == (["hi"], ["yes", "no"], 0)


@pytest.mark.parametrize(
    "text",
    [
        '0\t"a\tb\tno\n1\t"a\tb\tyes\n1\tc\tx\n1\tc\ty\n',
        'Test set\n\n0.0\t"a\tb\tno\n1.0\t"a\tb\tyes\n1.0\tc\tx\t\n1.0\tc\ty\t\n',
        '"0"\t"""a"\t"b"\t"no"\n"1"\t"""a"\t"b"\t"yes"\n"1"\t"c"\t"x"\n"1"\t"c"\t"y"\n',
    ],
)
def test_the_label_first_tsv_of_ubuntu_and_douban(text, tmp_path):
    (tmp_path / "test.txt").write_text(text)
    assert dhf.read_replies(tmp_path / "test.txt") == [
        {"id": 0, "dialogue": ['"a', "b"], "candidates": ["no", "yes"], "label": 1},
        {"id": 1, "dialogue": ["c"], "candidates": ["x", "y"], "grades": [1, 1]},
    ]


WORDS = st.text(st.sampled_from("ab ,;\"'\n<>:é你"), max_size=12).map(lambda text: f"x{text}x")
NAMES = {"customer": ["Customer", "client", "end-user"], "helpdesk": ["agent", "ADMIN", "Support (Bo)"]}


@given(
    st.lists(st.tuples(st.integers(1, 4), st.sampled_from(list(NAMES)), st.integers(0, 2), WORDS, st.booleans())),
    st.sampled_from(",;\t|"),
    st.randoms(),
)
def test_no_message_is_lost_or_given_to_the_wrong_side(tmp_path_factory, messages, separator, draw):
    messages = [(1, "customer", 0, "a", True), (1, "helpdesk", 0, "b", True), *messages]
    rows = [[n, NAMES[side][name], text, public, sent] for sent, (n, side, name, text, public) in enumerate(messages)]
    draw.shuffle(rows)
    stream, expected = io.StringIO(), {}
    csv.writer(stream, delimiter=separator).writerows([["ticket_id", "sender", "text", "public", "created_at"], *rows])
    (path := tmp_path_factory.getbasetemp() / "property.csv").write_text(stream.getvalue(), newline="")
    for number, side, _, text, public in messages:
        if public:
            expected.setdefault(str(number), []).append((side, text))
    assert {ticket["id"]: turns(ticket) for ticket in dhf.read_tickets(path)} == expected


def test_reading_time_grows_in_proportion_to_the_file(tmp_path):
    seconds = []
    for count in (5_000, 50_000):
        rows = (f"{n // 10},{('user', 'agent')[n % 2]},<p>Message {n}</p>,{1772442000 - n}\n" for n in range(count))
        (tmp_path / "in.csv").write_text("id,sender,text,created_at\n" + "".join(rows))
        start = time.process_time()
        assert len(dhf.read_tickets(tmp_path / "in.csv")) == count // 10
        seconds.append(time.process_time() - start)
    assert seconds[1] < 30 * seconds[0]


def test_a_broken_json_line_names_its_column_once(tmp_path):
    path = write_lines(tmp_path / "in.jsonl", [])
    path.write_text('{"dialogue": "a\n')
    with pytest.raises(ValueError, match=r"\(Invalid control character at column 16\)"):
        dhf.read_replies(path)


def message(text):
    return turns(dhf.read_tickets([{"id": 1, "sender": "user", "text": text}])[0])[0][1]


def test_only_real_history_is_cut():
    own = "Hi,\nOn Monday you promised a refund.\nI am cancelling."
    assert message(f"{own}\n\nOn Mon, 4 Mar 2024, Support <s@example.com> wrote:\n> We will refund.") == own
    assert message("Change it.\nFrom: London\nDate: 3 March\nTo: Paris\nPlease").endswith("Please")
    assert message("<p>I get:</p><blockquote>code 51</blockquote>") == "I get:\ncode 51"
    assert message("<p>This</p><blockquote>code 51</blockquote><p>Why?</p>") == "This\ncode 51\nWhy?"
    assert message("<p>No.</p><p>On 4 Mar, Bo wrote:</p><blockquote>a<blockquote>b</blockquote></blockquote>") == "No."


@pytest.mark.parametrize(
    "line",
    [
        "Customer Support: yes",
        "Tom Price: yes",
        "Lopez, Maria: yes",
        "[Agent]: yes",
        "Agent 10:33 AM: yes",
        "[Mar 4, 10:33] Agent: yes",
    ],
)
def test_more_ways_to_name_the_helpdesk(line):
    assert turns(read_transcript(f"Customer: hi\n{line}", TicketOptions(other_senders="helpdesk"))) == CHAT


def test_details_that_are_also_roles_stay_in_their_message():
    text = "User: it broke\nModel: 12\nContact: 555\nTool: drill\nSystem: old\nAgent: yes"
    assert [side for side, _ in turns(read_transcript(text))] == ["customer", "helpdesk"]
    assert dhf.read_replies({"dialogue": text, "candidates": ["a"]})[0]["dialogue"][0]["content"].endswith("old")


@pytest.mark.parametrize(
    "text",
    [
        "id,sender,text,Public?\n1,user,hi,yes\n1,agent,secret,no\n1,agent,yes,yes\n",
        "id,sender,text,Private Note\n1,user,hi,\n1,agent,secret,true\n1,agent,yes,false\n",
        "id,sender,text,comment_type\n1,user,hi,\n1,agent,x,Internal comment\n1,agent,x,PrivateNote\n1,agent,yes,\n",
        "id,sender,text,type\n1,user,hi,Internal\n1,agent,yes,Internal\n",
        "id,author,author_role,text\n1,Ai,end-user,hi\n1,Lead,agent,yes\n",
        "id,sender,direction,text\n1,Tom (Admin),inbound,hi\n1,Maria (Lead),outbound,yes\n",
        "id,sender,direction,text\n1,customer,inbound,hi\n1,agent,inbound,yes\n",
        "id,message_type,text\n1,0.0,hi\n1,2.0,Assigned\n1,1.0,yes\n",
        "id,sender,text,time\n1,user,hi,12:59\n1,agent,yes,1:02\n",
        "id,sender,text,time\n1,user,hi,30\n1,agent,yes,12\n",
        "id,sender,text,Created at (UTC),comment_time\n1,agent,yes,2026-03-01,2026-03-02 10:00\n"
        "1,user,hi,2026-03-01,2026-03-02 09:00\n",
    ],
)
def test_columns_that_could_mislead(text, read):
    assert list(map(turns, read(text))) == [CHAT]


def test_an_agents_name_is_kept_beside_the_role_and_a_message_may_quote_rows(read):
    (ticket,) = read(
        'id,author_type,author_name,body\n1,user,,"These fail:\n12,Jo,Li,x\n13,Al,Wu,y"\n1,admin,Maria,yes\n'
    )
    assert [turn["name"] for turn in ticket["turns"]] == ["user", "Maria"]


def test_a_helpdesks_json_has_notes_sides_html_times_and_codes_too():
    messages = [
        {"sender": "user", "message_type": "outgoing", "body": "<p>yes</p>", "createdAt": "2026-03-02T10:00"},
        {"sender": "user", "isPrivate": True, "body": "secret", "createdAt": "2026-03-02T09:30"},
        {"sender": "contact", "body": "hi", "createdAt": "2026-03-02T09:00"},
    ]
    (ticket,) = dhf.read_tickets([{"messages": messages, "rating": -103}])
    assert (turns(ticket), ticket["date"], ticket["annotations"]) == (CHAT, "2026-03-02", [{"quality": {"rating": -3}}])
    assert "secret" not in str(dhf.read_replies([{"messages": messages, "candidates": ["a"]}]))


def test_a_messages_own_id_is_no_tickets(tmp_path):
    messages = [{"id": "m1", **USER}, {"id": "m2", **REPLY}]
    (tmp_path / "in.json").write_text(json.dumps([USER, REPLY], indent=1))
    for source in (messages, pd.DataFrame(messages).assign(ticket_id=7).set_index("ticket_id"), tmp_path / "in.json"):
        assert list(map(turns, dhf.read_tickets(source))) == [CHAT]
    (tmp_path / "in.tsv").write_text("id\tdialogue\tA\tB\n0\thi\ta\tb\n")
    with pytest.raises(ValueError, match="no header"):
        dhf.read_replies(tmp_path / "in.tsv")


def long_export(path, tickets, times=lambda ticket, turn: f"2025-03-01T10:0{turn}:00"):
    """Each ticket's second row lies at the far end of the file, and was sent first."""
    rows = [(n, turn) for turn in (1, 0) for n in range(tickets)]
    lines = [f"{n},{times(n, turn)},{('customer', 'agent')[turn]},{'word ' * 40}{turn}\n" for n, turn in rows]
    path.write_text("ticket_id,created_at,sender,text\n" + "".join(lines))
    return path


def test_an_export_is_read_in_the_same_memory_whatever_its_length(tmp_path, monkeypatch):
    monkeypatch.setattr("dialogue_hf.data.exports.BATCH_ROWS", 50)
    peaks = []
    for count in (200, 200, 2000):
        path = long_export(tmp_path / "long.csv", count)
        tracemalloc.start()
        for number, ticket in enumerate(read_tickets(path, TicketOptions())):
            assert (ticket.id, [message.text[-1] for message in ticket.messages]) == (str(number), ["0", "1"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert number == count - 1
    assert peaks[2] < 1.5 * peaks[1]


def test_one_late_row_settles_whether_the_day_comes_first_for_all(tmp_path, monkeypatch):
    monkeypatch.setattr("dialogue_hf.data.exports.BATCH_ROWS", 4)
    path = long_export(tmp_path / "long.csv", 30, lambda n, turn: f"03/{25 if n == 29 else 4:02}/2025 10:0{turn}")
    assert [ticket["date"] for ticket in dhf.read_tickets(path)] == ["2025-03-04"] * 29 + ["2025-03-25"]
