"""The messages of one JSON ticket: which side sent each, whether the customer saw it, its own words, and its time."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from dialogue_common.common_messages import (
    LANGCHAIN_TYPES,
    SIDES,
    TEXT_KEYS,
    is_tool_part,
    read_message,
    sender_name,
    unwrapped,
)
from dialogue_common.common_processing import is_list, lower_keys

from .bodies import own_text
from .conventions import is_time_column, message_kind, plain_fields, word
from .json_senders import SideFinder
from .nesting import PATHS, Nested, keyed
from .senders import IGNORE, Message, Senders, unknown_senders
from .steps import StepReader
from .times import as_date, in_order, read_time, rises

Timed = tuple[Message, Any]
_NESTED = ("sender", "author", "from", "user", "created_by", "speaker", "metadata")
_PLAIN_KEYS = {"role", "content", "sender", "utterances"}


def _cells(turn: Mapping[str, Any]) -> dict[str, str]:
    """Return a message's short values, with those of a sender that is an object as `author_type` and so on."""
    cells = plain_fields(turn)
    for name, person in keyed(turn).items():
        if name in _NESTED and isinstance(person, Mapping):
            cells |= {f"{name}_{key}": value for key, value in plain_fields(person).items()}
    return cells


class MessageReader:
    def __init__(self, nested: Nested, senders: Senders, changes: Counter[str]) -> None:
        self.nested, self.senders, self.changes, self.tools = nested, senders, changes, StepReader()
        self.turns = [_as_mapping(turn) for turn in nested.messages]
        self.cells = [_cells(turn) if isinstance(turn, Mapping) and not _is_plain(turn) else {} for turn in self.turns]
        self.sides = SideFinder(nested, self.cells, senders)

    def _kind(self, cells: dict[str, str], stated: str, has_text: bool) -> str | None:
        """Return `notes` or `events` for an entry that is no message."""
        for key, spoken in PATHS["spoken_events"].items():
            if key in cells and not stated and not (has_text and word(cells[key]) in spoken):
                return "events"
        return message_kind(cells, has_text or "role" in cells, self.senders.keep)

    def _message(self, turn: Any, cells: dict[str, str], what: str) -> Timed:
        fields = lower_keys(turn, what)
        stated, time, text_key = sender_name(fields) or "user" * (fields.keys() == {"parts"}), _time(cells), None
        steps = self.tools.steps(fields, stated)
        name, side = self.sides.sender_of(stated, cells) if cells else (stated, self.sides.side_by_name(stated))
        if (cells or fields.keys() == {"parts"}) and not is_tool_part(fields):
            turn, text_key = _as_chat_message(turn, stated or side or name)
            has_text = bool(steps or "refusal" in fields or _is_filled(turn.get(text_key or "")))
            if kind := self._kind(cells, stated, has_text):
                text = turn.get("content")
                return Message(name, IGNORE, text if isinstance(text, str) else "", left_out=kind), time
        message = read_message(turn, what, self.senders.flagged)
        if left_out := message.left_out:
            return Message(name, IGNORE, message.text, left_out=left_out, steps=steps), time
        if (side := side or self.senders.side(name)) is None:
            raise ValueError(f"{what} has the {unknown_senders([name])}")
        # A model's log holds neither HTML nor quoted mail, and may well be about them.
        is_a_models_log = stated in LANGCHAIN_TYPES or not cells.keys().isdisjoint(("role", "value"))
        is_mail = "body" in cells or (text_key == "content" and len(fields) > 2 and not is_a_models_log)
        text = own_text(message.text, self.senders.keep, self.changes) if is_mail else message.text
        if side == "helpdesk" and "steps" not in fields:  # a message's own calls follow its text
            steps = [{**step, "after": True} for step in steps]
        return Message(name, side, text, steps=steps), time

    def _in_time_order(self, read: list[Timed]) -> list[Timed]:
        times = [time for _, time in read]
        keeps_order = "order" in self.senders.keep or "annotations" in self.nested.fields  # which follow the messages
        if keeps_order or not (read and as_date(times[0])):
            return read
        order = in_order(times, steps := rises(times), steps == {False}) or list(range(len(read)))
        self.changes["order"] += order != sorted(order)
        return [read[index] for index in order]

    def read(self) -> list[Timed]:
        """Return the messages with their times, after the ticket's opening message unless they repeat it."""
        entries = enumerate(zip(self.turns, self.cells, strict=True), 1)
        read = self._in_time_order([self._message(turn, cells, f"turn {number}") for number, (turn, cells) in entries])
        if (opening := self.nested.opening) is not None:
            first = self._message(opening, _cells(opening), "the opening message")
            if not (read and (self.nested.lists_its_opening or _is_same_message(first, read[0]))):
                read.insert(0, first)
        return read


def _is_plain(turn: Mapping[str, Any]) -> bool:
    return turn.keys() <= _PLAIN_KEYS and not isinstance(turn.get("sender"), Mapping)


def _is_filled(text: Any) -> bool:
    return bool(len(text) if is_list(text) else text)


def _as_chat_message(turn: Mapping[str, Any], sender: str) -> tuple[dict[str, Any], str | None]:
    """Return a message with its sender and its text where `read_message` looks for them, and the text's key."""
    fields, present = keyed(turn), {word(str(key)) for key in turn}
    message = {"sender": sender} | {
        key: fields[key] for key in ("refusal", "tool_calls", "function_call") if key in fields
    }
    if not (keys := [key for key in (*TEXT_KEYS, *PATHS["texts"]) if key in present]):
        return message, None
    found = next((key for key in keys if _is_filled(fields.get(key))), keys[0])
    key = "utterances" if found == "utterances" else "content"
    return message | {key: fields.get(found)}, key


def _as_mapping(turn: Any) -> Any:
    """LangChain also writes a message as a pair of its role and its text."""
    is_pair = isinstance(turn, list | tuple) and len(turn) == 2 and str(turn[0]).lower() in (*SIDES, "system")
    return {"role": turn[0], "content": turn[1]} if is_pair else unwrapped(turn)


def _time(cells: Mapping[str, str]) -> Any:
    return next((read_time(cell) for name, cell in cells.items() if is_time_column(name)), None)


def _is_same_message(opening: Timed, listed: Timed) -> bool:
    """Whether a ticket's opening is also its first message, of which it may keep only the start, or no markup."""
    one, other = ("".join(filter(str.isalnum, each.text[:2000].casefold()))[:500] for each, _ in (opening, listed))
    is_at_once = opening[1] is not None and opening[1] == listed[1]
    return opening[0].side == listed[0].side and (one == other or (is_at_once and other.startswith(one)))
