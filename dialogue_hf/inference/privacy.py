"""Taking customers' words out of a ticket, before it is shown or sent."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..data.columns import holds_prose
from ..data.redaction import redact
from ..data.tables import column_key
from ..data.ticket import Ticket

MAX_PLAIN_WORDS, MAX_PLAIN_BYTES = 4, 40  # a longer value is taken for someone's own words


def _without_prose(title: str, cell: str) -> str:
    return (
        ""
        if holds_prose(title) or len(cell.split()) > MAX_PLAIN_WORDS or len(cell.encode()) > MAX_PLAIN_BYTES
        else cell
    )


def _unescaped(text: str) -> str:
    """Spell out a tool's JSON, in which a number after `\\n` would pass for part of a word."""
    return re.sub(r"\\+(?:[nrt]|u00a0|u202f)", " ", text).replace("\\u0040", "@").replace("\\/", "/")


def screened(ticket: Ticket, redacted: bool, with_text: bool) -> Ticket:
    """Return a copy of the ticket for output. Ids stay, because results are joined by them."""
    if with_text and not redacted:
        return ticket
    mask: Callable[[str], str] = redact if redacted else str

    def text(words: str) -> str:
        return mask(words) if with_text else ""

    def cell(title: str, value: str) -> str:
        if not title:  # the message's text, which is written from the message
            return ""
        is_key = value == ticket.id or (column_key(title).endswith("_id") and value.isdigit())
        return value if is_key else mask(value if with_text else _without_prose(title, value))

    messages = []
    for message in ticket.messages:
        cells = message.cells and list(map(cell, ticket.titles, message.cells))
        messages.append(replace(message, sender=mask(message.sender), text=text(message.text), cells=cells, steps=None))
    turns = [{**turn, "utterances": list(map(text, turn["utterances"]))} for turn in ticket.data["turns"]]
    for turn in (turn for turn in turns if "steps" in turn):
        turn["steps"] = [{**step, "text": text(_unescaped(step["text"]))} for step in turn["steps"]]
    fields = {title: cell(title, value) for title, value in ticket.fields.items()}
    return replace(ticket, data={"id": ticket.own_id, "turns": turns}, messages=messages, fields=fields)


def screened_check(result: Mapping[str, Any], redacted: bool, with_text: bool) -> dict[str, Any]:
    """Return a check's result for output. Its reason may quote the ticket, and so is treated like the ticket's text."""
    reason = {"reason": (redact if redacted else str)(result["reason"])} if with_text and "reason" in result else {}
    return {"score": result["score"], "turn": result["turn"], **reason}
