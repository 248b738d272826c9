"""What helpdesks, models, mail programs and chat apps really write."""
# ruff: noqa: E501

import json
import time

import pytest
from tiny import FIXTURES

import dialogue_hf as dhf
from dialogue_hf.data.redaction import redact

NATIVE = FIXTURES / "cases" / "native"
CASES = json.loads((NATIVE / "expected.json").read_text())
CHAT = [("customer", "hi"), ("helpdesk", "yes")]
USER, REPLY = {"role": "user", "content": "hi"}, {"role": "assistant", "content": "yes"}


def turns(source, **options):
    (ticket,) = dhf.read_tickets(source, **options)
    return [(turn["sender"], " ".join(" ".join(turn["utterances"]).split())) for turn in ticket["turns"]]


def message(text):
    return turns([{"id": 1, "sender": "user", "text": text}])[0][1]


def pasted(text, **options):
    return turns([{"transcript": text}], **options)


@pytest.mark.parametrize("name", CASES)
def test_each_native_file(name):
    case = CASES[name]
    found = turns(NATIVE / name, **case.get("options", {}))
    if "turns" in case:
        assert found == list(map(tuple, case["turns"]))
    text = " ".join(words for _, words in found)
    assert [phrase in text for phrase in case.get("keeps", []) + case.get("drops", [])] == [
        key == "keeps" for key in ("keeps", "drops") for _ in case.get(key, [])
    ]


FRESHDESK = {
    "id": 7,
    "requester_id": 1,
    "description": "<div>hi</div>",
    "description_text": "hi",
    "conversations": [
        {"body": "<p>secret</p>", "incoming": False, "private": True, "user_id": 2},
        {"body": "<p>yes</p>", "body_text": "yes", "incoming": False, "private": False, "user_id": 2},
    ],
}
CHATWOOT = [
    {"content": "hi", "message_type": 0, "private": False, "sender": {"name": "Kim", "type": "contact"}},
    {"content": "Assigned to Ola", "message_type": 2, "private": False},
    {"content": "yes", "message_type": 1, "private": False, "sender": {"name": "Ola", "type": "user"}},
]
COMMENTS = [{"author_id": 1, "plain_body": "hi", "public": True}, {"author_id": 2, "body": "yes", "public": True}]
PARTS = [{"role": "user", "parts": [{"type": "text", "content": "hi"}]}]


@pytest.mark.parametrize(
    "record",
    [
        FRESHDESK,
        {"tickets": [FRESHDESK], "next_page": None},
        {"id": 7, "messages": CHATWOOT},
        {"meta": {}, "payload": CHATWOOT},
        {"data": {"meta": {}, "payload": [{"id": 7, "messages": CHATWOOT}]}},
        {"messages": [{"content": text, "sender": {"type": kind}} for text, kind in (("hi", "contact"), ("yes", "user"))]},
        {"ticket": {"id": 7, "requester_id": 1, "description": "hi"}, "comments": COMMENTS},
        {"id": 7, "requester": {"id": 1, "name": "Kim"}, "comments": COMMENTS},
        {"comments": COMMENTS, "users": [{"id": 1, "role": "end-user"}, {"id": 2, "role": "agent"}]},
        {"sender_id": "k", "events": [
            {"event": "action", "name": "action_listen", "timestamp": 1772442000.1},
            {"event": "user", "text": "hi", "timestamp": 1772442000.2},
            {"event": "slot", "name": "city", "value": "Oslo", "timestamp": 1772442000.3},
            {"event": "bot", "text": None, "data": {"image": "a.png"}, "timestamp": 1772442000.4},
            {"event": "bot", "text": "yes", "timestamp": 1772442000.5},
        ]},
        {"Transcript": [
            {"Content": "hi", "ParticipantRole": "CUSTOMER", "Type": "MESSAGE"},
            {"Content": "yes", "ParticipantRole": "SYSTEM", "Type": "MESSAGE"},
        ]},
        {"_embedded": {"threads": [
            {"type": "message", "state": "draft", "body": "no", "createdBy": {"type": "user"}, "createdAt": "2026-03-02T11:00Z"},
            {"type": "message", "body": "yes", "createdBy": {"type": "user"}, "createdAt": "2026-03-02T10:00Z"},
            {"type": "customer", "body": "hi", "createdBy": {"type": "customer"}, "createdAt": "2026-03-02T09:00Z"},
        ]}},
        {"messages": [
            {"body_text": "yes", "from_agent": True, "sender": {"id": 2}, "created_datetime": "2026-03-02T10:00"},
            {"body_text": "hi", "from_agent": False, "sender": {"id": 1}, "created_datetime": "2026-03-02T09:00"},
        ]},
        {"prompt": "hi", "completion": "yes"},
        {"prompt": [USER], "completion": [REPLY]},
        {"input": "hi", "output": [{"type": "reasoning", "summary": []}, {"type": "message", **REPLY}]},
        {"input": [USER], "output": [{"role": "assistant", "content": [{"type": "refusal", "refusal": "yes"}]}]},
        {"request": {"messages": [USER]}, "response": {"choices": [{"message": REPLY}]}},
        {"contents": PARTS, "candidates": [{"content": {"role": "model", "parts": [{"text": "x", "thought": True}, {"text": "yes"}]}}]},
        {"attributes": {"gen_ai.input.messages": json.dumps(PARTS), "gen_ai.output.messages": json.dumps([REPLY])}},
        {"messages": [{"type": "human", "content": "hi"}, {"type": "ai", "content": "yes", "tool_calls": []}]},
        {"messages": [{"type": kind, "data": {"content": text}} for kind, text in (("human", "hi"), ("ai", "yes"))]},
        {"messages": [("human", "hi"), {"lc": 1, "id": ["langchain", "AIMessage"], "kwargs": {"content": "yes"}}]},
    ],
)  # fmt: skip
def test_each_products_json(record):
    assert turns([record]) == CHAT


def test_a_native_ticket_keeps_its_id_names_date_and_rating():
    (connect,), (intercom,) = (dhf.read_tickets(NATIVE / f"{name}.jsonl") for name in ("amazon_connect", "intercom"))
    assert (connect["id"], connect["date"], intercom["date"]) == ("c-502", "2026-03-02", "2026-03-02")
    assert [turn["name"] for turn in intercom["turns"]] == ["Kim", "Ola"] * 2
    (rated,) = dhf.read_tickets([{"requester_id": 1, "comments": COMMENTS, "satisfaction_rating": {"score": "bad"}}])
    assert (rated["date"], rated["annotations"]) == (None, [{"quality": {"rating": 0}}])


def test_a_path_finds_the_messages_of_any_other_product():
    record = {
        "id": 7,
        "subject": "x",
        "thread": {"items": [{"from": "user", "text": "hi"}, {"from": "operator", "text": "yes"}]},
    }
    with pytest.raises(ValueError, match=r"id 7.*no turns.*`messages_path='thread.items'`"):
        turns([record])
    assert turns([record], messages_path="thread.items") == CHAT
    with pytest.raises(ValueError, match=r"no turns.*export the tickets with their messages"):
        turns([{"id": 7, "requester_id": 1, "description": "hi"}])


@pytest.mark.parametrize(
    "text",
    [
        "id,sender,text,created_datetime\n1,agent,yes,2026-03-02T10:00\n1,user,hi,2026-03-02T09:00\n",
        "ContactId,Id,ParticipantRole,Content,AbsoluteTime\n1,b,AGENT,yes,2026-03-02T10:00Z\n1,a,CUSTOMER,hi,2026-03-02T09:00Z\n",
        "id,direction,text,is_draft\n1,inbound,hi,false\n1,outbound-reply,no,true\n1,outbound-reply,yes,false\n",
        "TICKETID,SENDER,TEXT,ISPUBLISHED\n1,user,hi,1\n1,agent,no,0\n1,agent,yes,1\n",
        "id,sender,text,state\n1,user,hi,published\n1,agent,no,draft\n1,agent,yes,published\n",
        "id,sender,text,type,is_draft\n1,user,hi,email,false\n1,agent,no,note,false\n1,agent,yes,email,false\n",
    ],
)
def test_more_products_columns(text, tmp_path):
    (tmp_path / "in.csv").write_text(text)
    assert turns(tmp_path / "in.csv") == CHAT


def test_a_scale_whose_direction_is_unknown_is_asked_about():
    def ratings(column, **options):
        rows = [{"id": n, "sender": "user", "text": "a", column: n} for n in (1, 3)]
        return [ticket["annotations"][0]["quality"]["rating"] for ticket in dhf.read_tickets(rows, **options)]

    assert ratings("ratings.default_question") == ratings("csat", best_rating="lowest") == [3, 1]
    assert ratings("rating") == ratings("csat", best_rating="highest") == [1, 3]
    with pytest.raises(ValueError, match="`best_rating='lowest'`"):
        ratings("csat")


@pytest.mark.parametrize(
    ("body", "own"),
    [
        ("Non.\n\nDe\u00a0: Ola <o@example.com>\nEnvoyé\u00a0: lundi\nÀ\u00a0: Kim\nObjet\u00a0: RE\n\nOui.", "Non."),
        ("<p>Nein.</p><hr><div><b>Von:</b> Ola<br><b>Gesendet:</b> Mo<br><b>An:</b> Kim<br><b>Betreff:</b> AW</div>Ja", "Nein."),
        ("Here.\n-----Original Message-----\n> a?\nYes\n> b?\nNo", "Here. Yes No"),
        ('<div>Hi</div><div class="gmail_quote"><div>It broke.</div></div>', "Hi It broke."),
        ("<p>So.</p><blockquote type=cite><div>Begin forwarded message:</div><p>Lost.</p></blockquote>", "So. Begin forwarded message: Lost."),
        ("No.\nOn Monday Ola wrote:\n> ---------- Forwarded message ---------\n> Lost.", "No."),
        ("See below.\nFrom: A\nSent: B\nTo: C\nSubject: D\nLost.", "See below. From: A Sent: B To: C Subject: D Lost."),
        ("a &lt; b &amp;&amp; c, <@U1>", "a < b && c, <@U1>"),
        ("Is <b> written &lt;b&gt;?", "Is <b> written &lt;b&gt;?"),
    ],
)  # fmt: skip
def test_mail_loses_its_history_and_nothing_of_the_senders(body, own):
    assert message(body) == own


@pytest.mark.parametrize("opening", ["", "<!-- <a b=' -->", "<style><a b='</style>"])
def test_a_tag_with_very_many_attributes_takes_no_time(opening):
    start = time.process_time()
    body = f"<div>{opening}<p {' '.join(f'a{n}' for n in range(200_000))}>hi</p></div>"
    try:
        message(body)
    except ValueError as error:
        assert "over 1,000 attributes" in str(error)
    assert time.process_time() - start < 3


def test_a_long_mail_reads_as_a_short_one_does():
    body = '<div title="a>b">1 < 2 &amp; so<!-- <p> --></div><blockquote TYPE=cite>old</blockquote><p>end</p>'
    assert message(body + f'<img src="{"x" * 20_000}">') == message(body) == "1 < 2 & so end"


@pytest.mark.parametrize(
    "text",
    [
        "Chat transcript\nDate: 2 March 2026\n-----\nCustomer: hi\nBot: yes",
        "Visitor: Kim Lee\nAgent: Ola\n\n[09:00] Kim Lee: hi\n[09:01] Ola: yes",
        "Chat started on Monday 2 March\n(09:00:01) *** Kim joined the chat ***\n(09:00:02) Kim: hi\n(09:01:00) Ola: yes",
        "3/2/26, 09:00 - Messages and calls are end-to-end encrypted. Tap to learn more.\n3/2/26, 09:00 - Kim: hi\n"
        "3/2/26, 09:01 - Ola changed the group's icon\n3/2/26, 09:01 - Ola: yes",
        "[2/3/26, 9:00:00\u202fAM] Ola: \u200eMessages and calls are end-to-end encrypted.\n"
        "[2/3/26, 9:00:01\u202fAM] \u202a+44 7700 900123\u202c: hi\n[2/3/26, 9:00:02\u202fAM] ~\u202fOla: yes",
        "[09:00] Kim: hi\n[09:00] System: You are number 2 in the queue.\n[09:01] Help Bot: yes",
        "Kim — Today at 9:00 AM\nhi\n\nOla — Today at 9:01 AM\nyes",
        "[9:00 AM] Kim\nhi\n[9:01 AM] Ola\nyes",
        "Kim\n9:00 AM\nhi\nOla\n9:01 AM\nyes",
        "( 58s ) Kim: hi\n( 1m 5s ) Ola: yes",
    ],
)
def test_more_ways_to_paste_a_chat(text):
    assert pasted(text, helpdesk_senders="Ola", other_senders="customer") == CHAT


def test_a_line_without_the_chats_time_stays_in_its_message():
    text = "Kim 9:00 AM\nhi\nAgent: Ola said so\nMonday 10:30\nOla 9:01 AM\nyes"
    assert pasted(text, helpdesk_senders="Ola", other_senders="customer") == [
        ("customer", "hi Agent: Ola said so Monday 10:30"),
        CHAT[1],
    ]


def test_a_name_of_the_staff_that_matches_nobody_is_reported(capsys):
    pasted("Kim: hi\nMaria Lopez: yes\nOla: yes", helpdesk_senders=["Maria", "Ola"], other_senders="customer")
    assert "no sender is called 'maria' (did you mean 'Maria Lopez'?)" in capsys.readouterr().err


@pytest.mark.parametrize("gap", ["\u00a0", "\u202f", "\t", "/", " - ", "\u2013", "  "])
def test_a_card_is_masked_however_it_is_grouped(gap):
    assert redact(f"Card {gap.join(['4242'] * 4)}.") == "Card [card]."


def test_a_pasted_log_is_redacted_quickly():
    lines = [
        f"2026-03-02 09:{n % 60:02}:11.{n} INFO req={7919 * n + 10**8} ip=10.2.{n % 250}.41 took {n}ms"
        for n in range(1400)
    ]
    start = time.process_time()
    assert redact("\n".join([*lines, "call (415) 555-2671"])).endswith("call [phone]")
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    "record",
    [
        {"customer_id": 3, "articles": [{"sender": "Customer", "sender_id": 2, "body": "hi"}, {"sender": "Agent", "sender_id": 1, "body": "yes"}]},
        {"events": [{"event": "user", "text": "hi"}, {"event": "slot", "value": True}, {"event": "bot", "text": "yes"}]},
        {"messages": [USER, {"sender": "agent", "text": "no", "visibility": "agents"}, REPLY]},
        {"messages": [USER, REPLY], "response": REPLY},
        {"messages": [USER], "response": "yes"},
        {"body": {"messages": [USER]}, "response": {"body": {"choices": [{"message": REPLY}]}}},
        {"customer_id": 7, "description": "A test case", "source": {"body": "An article"}, "messages": [USER, REPLY]},
        {"messages": [{**USER, "event": "message"}, {"type": "ai", "name": "user", "content": "yes"}]},
        {"contents": [{"parts": [{"text": "hi"}]}, {"role": "model", "parts": [{"text": "yes"}]}]},
        {"tickets": [{"comments": COMMENTS}], "users": [{"id": 1, "role": "end-user"}, {"id": 2, "role": "admin"}]},
    ],
)  # fmt: skip
def test_fields_that_could_mislead(record):
    assert turns([record]) == CHAT


def test_an_opening_that_the_agent_repeats_stays_and_a_collaborator_is_asked_about():
    assert turns([FRESHDESK | {"description_text": "yes"}]) == [("customer", "yes"), CHAT[1]]
    with pytest.raises(ValueError, match="unknown sender '2'"):
        turns([{"requester_id": 1, "collaborator_ids": [2], "comments": COMMENTS}])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/5/24, 10:01 - 🌸Kim: hi\n2/4/24, 09:00 - charged twice\n1/5/24, 10:02 - Ola: yes", "hi 2/4/24, 09:00 - charged twice"),
        ("Customer: Refund\n[10:01] Ola: yes\n[10:02] Ola: yes", "Refund"),
        ("Customer: hi\nSystem: Windows 11\nSystem: You are next in the queue.\nit broke\nOla: yes", "hi System: Windows 11 it broke"),
        ("Chat Started: Monday, May 01, 2024, 10:00:00\nChat Origin: Web\n( 1s ) Kim: hi\n( 9s ) Ola: yes", "hi"),
        ("Kim: which of these\nMon 10:00\nRoom One 11:00\nRoom Two 12:00\nRoom Six 13:00\nOla: yes", "which of these Mon 10:00 Room One 11:00 Room Two 12:00 Room Six 13:00"),
        ("[10:01, 01/05/2024] Kim: hi\n[10:02, 01/05/2024] Ola: yes", "hi"),
        ("1/5/24, 10:01 a. m. - Kim: hi\n1/5/24, 10:02 a. m. - Ola: yes", "hi"),
    ],
)  # fmt: skip
def test_a_pasted_chat_loses_nothing_that_was_said(text, expected):
    assert pasted(text, helpdesk_senders="Ola", other_senders="customer")[:2] == [("customer", expected), CHAT[1]]


@pytest.mark.parametrize(
    ("body", "is_kept"),
    [
        ("Why?\n-----Original Message-----\nFrom: A\nSent: B\nTo: C\nSubject: FW: D\n\nBelow", True),
        ("My booking:\nFrom: London\nDate: 3 May\nTo: Paris\nSubject: seats\nBelow", True),
        ('<div>Hello,</div><blockquote style="border:none"><div>Below</div></blockquote>', True),
        ('<div>You said</div><blockquote class="gmail_quote">Below</blockquote><div>So?</div>', True),
        ("See the steps below.\nFrom: A\nSent: B\nTo: C\nSubject: RE: D\n\nBelow", False),
        ("Thanks\n\n> On May 1, 2024, Ola <o@example.com> wrote:\n> \n> Below", False),
    ],
)
def test_what_stands_below_a_message(body, is_kept):
    assert ("Below" in message(body)) is is_kept


@pytest.mark.parametrize("number", ["+9198765 43210", "+49 1511234 5678", "0176123 45678", "+49 30 1234567 89"])
def test_a_phone_number_is_masked_however_it_is_grouped(number):
    assert redact(f"call {number}") == "call [phone]"
