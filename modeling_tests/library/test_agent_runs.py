"""Tool calls as steps of a turn, and the checks that need no model."""

import json

import pytest

import dialogue_hf as dhf

USER, REPLY = {"role": "user", "content": "hi"}, {"role": "assistant", "content": "yes"}
STEPS = [
    {"type": "call", "name": "find", "text": '{"id": 1}'},
    {"type": "result", "name": "find", "text": "gone", "error": True},
]


def call(arguments='{"id": 1}'):
    return {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "find", "arguments": arguments}}]}


def answer(text="ok", **fields):
    return {"role": "tool", "tool_call_id": "a", "content": text, **fields}


@pytest.mark.parametrize(
    "traffic",
    [
        [call(), answer("gone", status="error")],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {"id": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "content": "gone", "is_error": True}]},
        ],
        [{"type": "mcp_call", "name": "find", "arguments": '{"id": 1}', "output": None, "error": "gone"}],
        [
            {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"id": 1}}}]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "response": "gone", "status": "failed"}]},
        ],
        [
            {"type": "ai", "content": "", "tool_calls": [{"name": "find", "args": {"id": 1}, "id": "a"}]},
            {"type": "tool", "content": "gone", "tool_call_id": "a", "status": "error"},
        ],
    ],
)  # fmt: skip
def test_each_shape_of_tool_traffic_becomes_the_steps_of_the_reply(traffic):
    (ticket,) = dhf.read_tickets([{"messages": [USER, *traffic, REPLY]}])
    assert [turn.get("steps") for turn in ticket["turns"]] == [None, STEPS]
    assert dhf.read_tickets([ticket])[0]["turns"] == ticket["turns"]


@pytest.mark.parametrize(
    ("messages", "found"),
    [
        ([call(), answer(), REPLY, {**USER, "content": "Thanks."}], {}),
        ([call(), answer('{"status": "failed", "error": null}'), REPLY], {}),
        ([call(), answer("Error codes are listed below."), REPLY], {}),
        ([call(), answer("Error: no such order"), REPLY], {"tool_error": 1}),
        ([call(), answer('{"error": {"code": 404}}'), REPLY], {"tool_error": 1}),
        ([call(), answer(), REPLY, USER, call('{ "id":1 }'), answer(), REPLY], {"repeated_call": 3}),
        ([call(), answer(), call('{"id": 2}'), answer()], {"no_reply": 0}),
        ([{**call(), "content": "One moment."}, answer()], {"no_reply": 1}),
        ([call(), answer(), REPLY, {**USER, "content": "And then?"}], {"no_reply": 2}),
    ],
)
def test_the_exact_checks(messages, found):
    (line,) = dhf.analyze([{"messages": [USER, *messages]}], "exact")
    assert {name: each["turn"] for name, each in line["checks"].items() if each["score"]} == found


def test_a_run_with_tools_gets_them_unasked_and_its_steps_are_redacted_for_all(tiny_support, llm):
    chats = [
        {"messages": [USER, call(), answer(json.dumps({"to": "kim@example.com\n4242424242424242"})), REPLY]},
        [USER],
    ]
    run, plain = dhf.analyze(chats, redact=True)
    assert [name for name in run["checks"] if name not in plain["checks"]] == [
        "tool_error",
        "repeated_call",
        "no_reply",
    ]
    assert run["turns"][1]["steps"][1]["text"] == '{"to": "[email] [card]"}'
    assert "example.com" not in json.dumps(dhf.analyze(chats, text=False))
    dhf.analyze(chats[:1], llm="big", redact=True)
    assert json.loads(llm.bodies[0]["messages"][1]["content"])[1]["tool_steps_before"] == [
        {"tool": "find", "arguments": '{"id": 1}'},
        {"tool": "find", "result": '{"to": "[email] [card]"}'},
    ]
