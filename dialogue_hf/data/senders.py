"""Which side a message's sender is on, and how messages become turns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from dialogue_common.common_messages import SIDES, sender_key

from .conventions import CONVENTIONS
from .options import TicketOptions
from .steps import Step

IGNORE = "ignore"
_IN_BRACKETS = re.compile(r"(.*?)\s*[(\[（](.*)[)\]）]")


def is_bot(name: str) -> bool:
    return bool(re.fullmatch(CONVENTIONS["bots"], sender_key(name[:100])))


def is_system(name: str) -> bool:
    return bool(re.fullmatch(CONVENTIONS["system_senders"], sender_key(name[:100])))


def name_parts(name: str) -> set[str]:
    return set(re.findall(r"\w+", sender_key(name[:200])))


class Senders:
    def __init__(self, options: TicketOptions) -> None:
        self.flagged: dict[str, str] = {}
        for side in ("customer", "helpdesk", IGNORE):
            for name in getattr(options, f"{side}_senders") or ():
                if self.flagged.setdefault(sender_key(name).lstrip("~ "), side) != side:
                    raise ValueError(f"Two flags name the sender {name!r}. Keep it in one.")
        if options.other_senders not in (None, "customer", "helpdesk", IGNORE):
            raise ValueError(f"`other_senders=` is {options.other_senders!r}. Use customer, helpdesk or ignore.")
        self.sides, self.others, self.merge = SIDES | self.flagged, options.other_senders, options.merge
        self.keep, self.messages_path = options.keep or [], options.messages_path
        self.known = cache(self._known)
        # Each name of the staff that no sender has had so far, with the senders who share a word with it.
        self.unmatched: dict[str, set[str]] = {key: set() for key, side in self.flagged.items() if side == "helpdesk"}
        self._staff_parts = {key: name_parts(key) for key in self.unmatched}

    def _known(self, name: str, flags_only: bool = False) -> str | None:
        """Return the side that a flag or the name itself gives. `Agent (Maria)` is known by either part."""
        key = sender_key(name)
        parts = [key, *(match.groups() if len(key) < 200 and (match := _IN_BRACKETS.fullmatch(key)) else ())]
        self._match(name, parts)
        tables = [self.flagged] if flags_only else [self.flagged, SIDES]
        return next((table[part] for table in tables for part in parts if part in table), None)

    def _match(self, name: str, keys: list[str]) -> None:
        for key in keys:
            self.unmatched.pop(key, None)
        if self.unmatched and self.flagged.keys().isdisjoint(keys):
            words = name_parts(name)
            for key, alike in self.unmatched.items():
                if len(alike) < 3 and words & self._staff_parts[key]:
                    alike.add(name)

    def side(self, name: str, default: str | None = None) -> str | None:
        """Return `customer`, `helpdesk`, `ignore`, or `None` for a sender that no flag accounts for."""
        return self.known(name) or default or (self.other_side(name) if name.strip() else None)

    def other_side(self, *names: str) -> str | None:
        """Return the side of a sender whom no flag names. A bot or the system is never taken for a customer."""
        if self.others == "customer" and any(map(is_bot, names)):
            return "helpdesk"
        return IGNORE if self.others == "customer" and any(map(is_system, names)) else self.others

    def unmatched_staff(self) -> str | None:
        """Return a message about the staff's names that no sender has had, if there are any."""
        names = [
            f"{key!r:.60}"
            + (f" (did you mean {' or '.join(f'{name!r:.60}' for name in sorted(alike))}?)" * bool(alike))
            for key, alike in sorted(self.unmatched.items(), key=lambda entry: not entry[1])
        ]
        more = f" and {len(names) - 10} more" * (len(names) > 10)
        remedy = "Write each name of the staff whole, as the chat has it."
        return f"no sender is called {', '.join(names[:10])}{more}. {remedy}" if names else None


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
    steps: list[Step] | None = None  # its tool calls and results

    def __reduce__(self) -> tuple[Any, ...]:  # several times as fast as a dataclass's own way
        return Message, (self.sender, self.side, self.text, self.row, self.turn, self.left_out, self.cells, self.steps)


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
    if any(message.steps for message in messages):
        _place_steps(messages, turns)
    return turns


def _place_steps(messages: list[Message], turns: list[dict[str, Any]]) -> None:
    """Give steps to the helpdesk's reply that they lead to or, without one, to the turn that they come `after`."""
    waiting: list[Step] = []
    last = 0

    def place(turn: int, steps: list[Any]) -> None:
        if steps:
            turns[turn].setdefault("steps", []).extend(steps)

    for message in messages:
        own = message.steps or []
        if message.turn is None:
            waiting += own
        elif message.side == "helpdesk":
            place(last := message.turn, waiting + own)
            waiting = []
        else:  # Anthropic's results come in the user's message, before any text of it
            place(last, [{**step, "after": True} for step in waiting + own if "after" not in step])
            place(last := message.turn, [step for step in own if "after" in step])
            waiting = []
    place(last, [{**step, "after": True} for step in waiting])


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
