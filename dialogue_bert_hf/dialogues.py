"""A helpdesk dialogue and its annotations, read from DialEval's shape or from chat messages."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from dialogue_common.common_messages import MAX_UTTERANCES, MESSAGE_LISTS, SIDES, read_message, sender_key, turn_text  # noqa: F401
from dialogue_common.common_processing import MAX_TURNS, as_list, as_text, check_size, is_list, is_row, lower_keys, once

SENDERS = ("customer", "helpdesk")
CHAT_ROLES = SIDES
DCH2_LABELS = {"customer": ("CNUG0", "CNUG", "CNUG*", "CNaN"), "helpdesk": ("HNUG", "HNUG*", "HNaN")}
DCH2_CRITERIA = ("A", "S", "E")
DCH2_SCALE = (2, 1, 0, -1, -2)
MAX_CLASSES = 1001  # labels of a role, criteria, or points on a scale
MAX_ANNOTATORS = 10_000


@dataclass
class Dialogue:
    senders: list[str]
    texts: list[str]
    annotated: bool = False
    nuggets: list[Counter[str]] = field(default_factory=list)  # for each turn, the annotators' votes
    quality: dict[str, Counter[int]] = field(default_factory=dict)  # likewise for each criterion

    def ratings(self, criterion: str) -> Counter[int]:
        return self.quality.get(spelling_in(criterion, self.quality) or "", Counter())


def spelling_in(name: str, known: Iterable[str]) -> str | None:
    """Return the entry of `known` that is `name` in any letter case."""
    folded = name.casefold()
    return next((entry for entry in known if entry.casefold() == folded), None)


def label_votes(votes: Mapping[str, float], labels: list[str], what: str, remedy: str) -> list[float]:
    """Return the votes for each of `labels`. A vote for any other label is an error."""
    totals = dict.fromkeys(labels, 0.0)
    for name, count in votes.items():
        label = name if name in totals else spelling_in(name, labels)
        if label is None:
            raise ValueError(f"{what} has the label {name!r}, which is not among {labels[:20]}. {remedy}")
        totals[label] += count
    return list(totals.values())


def rating_votes(votes: Mapping[int, float], scale: list[int], criterion: str, remedy: str) -> list[float]:
    """Return the votes for each point of `scale`. A vote off the scale is an error."""
    for rating in votes:
        if not scale[-1] <= rating <= scale[0]:
            raise ValueError(f"the {criterion} score {rating} is off the scale {scale[-1]} to {scale[0]}. {remedy}")
    return [float(votes.get(rating, 0)) for rating in scale]


def read_rating(value: Any, what: str) -> int:
    """Read a whole number, also when typed as `"2"`, `"+2"`, `2.0` or with a typographic minus."""
    with suppress(ValueError):
        number = float(re.sub(r",0{1,2}$", "", str(value).strip()).replace("−", "-"))
        if number.is_integer():
            return int(number)
    raise ValueError(f"{what} is {value!r:.40}, which is no point on a scale. Write a whole number.")


def _fields(record: Any) -> dict[str, Any]:
    """Return a record's fields. A bare list of messages becomes its `turns`."""
    return {"turns": record} if is_list(record) and not is_row(record) else lower_keys(record, "a dialogue")


def turn_list(record: Any) -> list[Any]:
    """Return a record's `turns`, or its messages under another name, as they are written."""
    fields = _fields(record)
    if "turns" in fields and "messages" in fields:
        raise ValueError("it has both 'turns' and 'messages'. Keep one.")
    return as_list(next((fields[name] for name in MESSAGE_LISTS if name in fields), []), "'turns'", MAX_TURNS)


def _read_turn(turn: Any, what: str) -> tuple[str, str] | None:
    # DialEval's own shape, in which the file readers hand over every turn, needs none of the general reader's search.
    if type(turn) is dict and len(turn) == 2 and turn.get("sender") in SENDERS and type(turn.get("utterances")) is list:
        parts = as_list(turn["utterances"], f"{what}'s text", MAX_UTTERANCES)
        return turn["sender"], " ".join([as_text(part, f"an utterance of {what}") for part in parts])
    message = read_message(turn, what)
    if message.left_out:
        return None
    side = SIDES.get(message.sender) or SIDES.get(sender_key(message.sender))
    if side is None:
        raise ValueError(
            f"{what} has the unknown sender {message.sender!r:.60}. Set 'sender' to customer or helpdesk, "
            "or 'role' to user or assistant."
        )
    return side, message.text


def _blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _count_nuggets(dialogue: Dialogue, labels: Any, what: str, is_turn: list[bool]) -> None:
    labels = as_list(labels, f"the nugget list of {what}", MAX_TURNS)
    if len(labels) == len(is_turn):  # it has entries for the system messages too
        labels = [label for label, keep in zip(labels, is_turn, strict=True) if keep]
    if len(labels) != len(dialogue.senders):
        raise ValueError(
            f"{what} has {len(labels)} nugget labels for {len(dialogue.senders)} turns. "
            "Give one for each turn, and null for a turn without one."
        )
    for number, (votes, label) in enumerate(zip(dialogue.nuggets, labels, strict=True), 1):
        if not _blank(label):
            votes[as_text(str(label) if type(label) is int else label, f"label {number} of {what}").strip()] += 1


def _count_ratings(dialogue: Dialogue, ratings: Any, what: str) -> None:
    if not isinstance(ratings, Mapping):
        raise ValueError(f"the quality of {what} must name its criteria, as in " + '{"S": 2}.')
    for key, value in ratings.items():
        if not _blank(value):
            name = spelling_in(str(key).strip(), dialogue.quality) or str(key).strip()
            dialogue.quality.setdefault(name, Counter())[read_rating(value, f"the {name} score of {what}")] += 1


@once
def _read_turns(record: Any) -> tuple[Dialogue, list[bool]]:
    """Return the dialogue without its annotations, and which of the record's messages are turns."""
    read = [_read_turn(turn, f"turn {number}") for number, turn in enumerate(turn_list(record), 1)]
    turns = [turn for turn in read if turn is not None]
    if not turns:
        raise ValueError('it has no turns. Write {"turns": [{"sender": "customer", "utterances": ["..."]}, ...]}.')
    dialogue = Dialogue([sender for sender, _ in turns], [text for _, text in turns])
    check_size(dialogue.texts)
    return dialogue, [turn is not None for turn in read]


@once
def _read_annotations(record: Any) -> Dialogue:
    bare, is_turn = _read_turns(record)
    dialogue = replace(bare, nuggets=[Counter() for _ in bare.senders], quality={})
    annotations = as_list(_fields(record).get("annotations", []), "'annotations'", MAX_ANNOTATORS)
    for number, annotation in enumerate(annotations, 1):
        dialogue.annotated, what = True, f"annotation {number}"
        fields = lower_keys(annotation, what)
        if "nugget" in fields:
            _count_nuggets(dialogue, fields["nugget"], what, is_turn)
        _count_ratings(dialogue, fields.get("quality", {}), what)
    return dialogue


def read_dialogue(record: Any, with_annotations: bool = True) -> Dialogue:
    """Check a record and return its turns, without system messages and tool traffic. The error says what to change."""
    return _read_annotations(record) if with_annotations else _read_turns(record)[0]
