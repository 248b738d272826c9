"""Which side a message's sender is on, and how messages become turns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from dialogue_common.common_messages import SIDES, sender_key

from .options import TicketOptions

IGNORE = "ignore"
_IN_BRACKETS = re.compile(r"(.*?)\s*[(\[（](.*)[)\]）]")


class Senders:
    def __init__(self, options: TicketOptions) -> None:
        self.flagged: dict[str, str] = {}
        for side in ("customer", "helpdesk", IGNORE):
            for name in getattr(options, f"{side}_senders") or ():
                if self.flagged.setdefault(sender_key(name), side) != side:
                    raise ValueError(f"Two flags name the sender {name!r}. Keep it in one.")
        if options.other_senders not in (None, "customer", "helpdesk", IGNORE):
            raise ValueError(f"`other_senders=` is {options.other_senders!r}. Use customer, helpdesk or ignore.")
        self.sides, self.others, self.merge = SIDES | self.flagged, options.other_senders, options.merge
        self.keep = options.keep or []
        self.known = cache(self._known)

    def _known(self, name: str, flags_only: bool = False) -> str | None:
        """Return the side that a flag or the name itself gives. `Agent (Maria)` is known by either part."""
        key = sender_key(name)
        parts = [key, *(match.groups() if len(key) < 200 and (match := _IN_BRACKETS.fullmatch(key)) else ())]
        tables = [self.flagged] if flags_only else [self.flagged, SIDES]
        return next((table[part] for table in tables for part in parts if part in table), None)

    def side(self, name: str, default: str | None = None) -> str | None:
        """Return `customer`, `helpdesk`, `ignore`, or `None` for a sender that no flag accounts for."""
        return self.known(name) or default or (self.others if name.strip() else None)


def unknown_senders(names: list[str]) -> str:
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return (
        f"unknown sender {', '.join(f'{name!r:.60}' for name in names[:10])}{more}. Assign each with "
        "`helpdesk_senders=` or `customer_senders=`, leave it out with `ignore_senders=`, or use `other_senders=`."
    )


def one_sided(sides: Iterable[tuple[str, str]]) -> tuple[list[str], str] | None:
    """If only one side speaks among these (sender, side) pairs, return its senders and a message about it."""
    speaking = {(sender_key(name), side): name for name, side in sides if side in ("customer", "helpdesk")}
    if len(found := {side for _, side in speaking}) != 1:
        return None
    side, names = found.pop(), sorted(speaking.values())
    other = "helpdesk" if side == "customer" else "customer"
    return names, (
        f"the {other} never speaks: {', '.join(f'{name!r:.60}' for name in names[:10])} all count as the {side}. "
        f"Name the {other} with `{other}_senders=`, or confirm it with `{side}_senders=`."
    )


@dataclass(slots=True)
class Message:
    """A message of the input. `turn` counts from 0, and stays `None` for one that is left out."""

    sender: str
    side: str
    text: str
    row: int | None = None  # among the data rows of an export
    turn: int | None = None
    left_out: str | None = None  # why it is no turn, if not for its sender: a key of `changes.CHANGES`
    cells: list[str] | None = None  # its row, as the export has it

    def __reduce__(self) -> tuple[Any, ...]:  # several times as fast as a dataclass's own way
        return Message, (self.sender, self.side, self.text, self.row, self.turn, self.left_out, self.cells)


def make_turns(messages: list[Message], merge: bool) -> list[dict[str, Any]]:
    """Return DialEval turns, and note in each message the turn that it went to."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message.side != IGNORE:
            if not (merge and turns and turns[-1]["sender"] == message.side):
                turns.append({"sender": message.side, "utterances": []})
            turns[-1]["utterances"].append(message.text)
            message.turn = len(turns) - 1
    if messages and not turns:
        raise ValueError("all its messages are left out, so it has no turns. Remove it, or assign its senders.")
    return turns


def turn_labels(messages: list[Message], labels: list[Any], what: str) -> list[Any]:
    """Turn one annotator's label for each message into one for each turn."""
    by_turn: dict[int, Any] = {}
    for message, label in zip(messages, labels, strict=True):
        if message.turn is not None:
            earlier = by_turn.get(message.turn)
            label = None if label == "" else label
            if None not in (earlier, label) and str(earlier).casefold() != str(label).casefold():
                raise ValueError(
                    f"{what} gives the merged turn {message.turn + 1} both {earlier!r} and {label!r}. "
                    "Keep one, or leave out `merge=`."
                )
            by_turn[message.turn] = label if earlier is None else earlier
    return list(by_turn.values())
