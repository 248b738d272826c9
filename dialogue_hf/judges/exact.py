"""Checks of an agent's run that need no model."""

import json
from collections.abc import Sequence
from typing import Any

from dialogue_bert_hf.checks import Check

from ..data.steps import parsed
from ..data.ticket import Ticket
from .interface import CheckResult, JudgeInfo, Judgement

EXACT = "exact"
EXACT_CHECKS = [
    Check(name, meaning, (), risk=0.0)
    for name, meaning in {
        "tool_error": "A tool returned an error.",
        "repeated_call": "The agent called a tool again with the same arguments.",
        "no_reply": "The run ended with no reply to the last tool result, or to the customer's last question.",
    }.items()
]


def exact_results(*turns: int | None) -> dict[str, Any]:
    """Return the checks' results, from the turn in which each is found."""
    pairs = zip(EXACT_CHECKS, turns, strict=True)
    return {check.name: {"score": float(turn is not None), "turn": turn} for check, turn in pairs}


def _first_repeat(ticket: Ticket) -> int | None:
    seen = set()
    for turn, steps in ticket.steps.items():
        for step in (step for step in steps if step["type"] == "call"):
            if (call := (step["name"], json.dumps(parsed(step["text"]), sort_keys=True))) in seen:
                return turn
            seen.add(call)
    return None


def unanswered_question(turns: Sequence[tuple[str, str]]) -> int | None:
    """Return the last turn if it is the customer's and a reply was due. None is after a goodbye."""
    asks = bool(turns) and turns[-1][0] == "customer" and turns[-1][1].rstrip().endswith(("?", "？"))
    return len(turns) - 1 if asks or {sender for sender, _ in turns} == {"customer"} else None


def _unanswered(ticket: Ticket) -> int | None:
    sender, text = ticket.turns[last := len(ticket.turns) - 1]
    ends_on_a_step = any(step.get("after") for step in ticket.steps.get(last, ()))
    return last if ends_on_a_step or (sender == "helpdesk" and not text.strip()) else unanswered_question(ticket.turns)


def exact_checks(ticket: Ticket) -> dict[str, CheckResult]:
    error = next((turn for turn, steps in ticket.steps.items() if any(step.get("error") for step in steps)), None)
    return exact_results(error, _first_repeat(ticket), _unanswered(ticket))


class ExactJudge:
    """Gives the exact checks to every ticket. Without it, only a run that has tool calls gets them."""

    info = JudgeInfo([EXACT], EXACT_CHECKS)

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        return [{"checks": exact_checks(ticket)} for ticket in tickets]
