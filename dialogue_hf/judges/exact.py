"""Checks of an agent's run that need no model."""

import json
from collections.abc import Sequence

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


def _found(turn: int | None) -> CheckResult:
    return {"score": float(turn is not None), "turn": turn}


def _first_repeat(ticket: Ticket) -> int | None:
    seen = set()
    for turn, steps in ticket.steps.items():
        for step in (step for step in steps if step["type"] == "call"):
            if (call := (step["name"], json.dumps(parsed(step["text"]), sort_keys=True))) in seen:
                return turn
            seen.add(call)
    return None


def _unanswered(ticket: Ticket) -> int | None:
    """Return the last turn if a reply was due after it. None is after a customer's goodbye."""
    turns = ticket.turns
    sender, text = turns[last := len(turns) - 1]
    if any(step.get("after") for step in ticket.steps.get(last, ())):
        return last
    if sender == "helpdesk":
        return None if text.strip() else last
    return last if text.rstrip().endswith(("?", "？")) or all(turn.sender == "customer" for turn in turns) else None


def exact_checks(ticket: Ticket) -> dict[str, CheckResult]:
    error = next((turn for turn, steps in ticket.steps.items() if any(step.get("error") for step in steps)), None)
    turns = (error, _first_repeat(ticket), _unanswered(ticket))
    return {check.name: _found(turn) for check, turn in zip(EXACT_CHECKS, turns, strict=True)}


class ExactJudge:
    """Gives the exact checks to every ticket. Without it, only a run that has tool calls gets them."""

    info = JudgeInfo([EXACT], EXACT_CHECKS)

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        return [{"checks": exact_checks(ticket)} for ticket in tickets]
