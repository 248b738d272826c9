"""Which side a message's sender is on, and how messages become turns."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from dialogue_bert_hf.transcripts import COMMON_SENDERS

from .options import TicketOptions

IGNORE = "ignore"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Senders:
    def __init__(self, options: TicketOptions) -> None:
        flagged: dict[str, str] = {}
        for side in ("customer", "helpdesk", IGNORE):
            for name in getattr(options, f"{side}_senders") or ():
                if flagged.setdefault(_folded(name), side) != side:
                    raise ValueError(f"Two flags name the sender {name!r}. Keep it in one.")
        if options.other_senders not in (None, "customer", "helpdesk", IGNORE):
            raise ValueError(f"--other-senders is {options.other_senders!r}. Use customer, helpdesk or ignore.")
        self.sides, self.others, self.merge = COMMON_SENDERS | flagged, options.other_senders, options.merge

    def side(self, name: str, default: str | None = None) -> str | None:
        """Return `customer`, `helpdesk`, `ignore`, or `None` for a sender that no flag accounts for."""
        name = _folded(name)
        return self.sides.get(name, default or (self.others if name else None))


def unknown_senders(names: list[str]) -> str:
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return (
        f"unknown sender {', '.join(f'{name!r:.60}' for name in names[:10])}{more}. Assign each with "
        "--helpdesk-senders or --customer-senders, leave it out with --ignore-senders, or use --other-senders."
    )


@dataclass
class Message:
    """A message of the input. `turn` counts from 0, and stays `None` for one that is left out."""

    sender: str
    side: str
    text: str
    row: int | None = None  # among the data rows of a CSV export
    turn: int | None = None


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
                    "Keep one, or leave out --merge."
                )
            by_turn[message.turn] = label if earlier is None else earlier
    return list(by_turn.values())
