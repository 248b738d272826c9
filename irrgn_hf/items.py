"""A response-selection record, read from the shapes that users and MuTual write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dialogue_common.common_messages import MESSAGE_LISTS, SIDES, read_message, sender_key
from dialogue_common.common_processing import MAX_TURNS, as_list, as_text, check_size, lower_keys, once

from .context import read_background
from .labels import grades_of, option_index, option_letter, single_answer  # noqa: F401
from .preferences import split_pair

MAX_CANDIDATES = 10_000
DIALOGUE_KEYS = ("dialogue", "article", "messages")
CANDIDATE_KEYS = ("candidates", "options")
PROMPT_KEYS = ("instruction", "question", "query", "input")  # what some sets of preference pairs have for a prompt
ANSWER_KEYS = ("label", "answers", "answer")

# `m :`, `F:`, `W:`, the corpus's stray `m ; f :`, and a tag glued to the full stop before it. `8 p.m : go` is no tag.
_TAG = r"[mfw] ?(?:; ?[mfw] ?)?:"
SPEAKER_TAG = re.compile(rf"(?:(?<!\S)|(?<=\w\w[.?!])){_TAG}", re.IGNORECASE)
_SPACE_BEFORE = re.compile(r" (?=(?:[,.?!:;%)]|\.\.\.|n't|'(?:s|re|ve|ll|d|m))(?:\s|$))")
_SPACE_AFTER = re.compile(r"(?<=\() |(?<=\$) (?=[0-9])")


@dataclass
class Item:
    """A dialogue and its candidate replies."""

    turns: list[str]
    candidates: list[str]
    senders: list[str | None] = field(default_factory=list)  # of each turn, where the record names one
    left_out: list[str] = field(default_factory=list)  # for each message that is no turn, why
    context: str = ""  # text that is no turn, such as a policy or a retrieved passage
    instructions: list[str] = field(default_factory=list)  # the system messages
    has_other_context: bool = False  # which is not text, and is left out
    record: Any = field(
        default=None, repr=False, compare=False
    )  # all its fields, when the library hands it to a ranker

    @property
    def sides(self) -> list[str]:
        """Each turn's `customer` or `helpdesk`. Where the senders do not tell, the customer has spoken last."""
        senders = self.senders or [None] * len(self.turns)
        asks = [
            name == senders[-1] if name else (len(senders) - number) % 2 == 1 for number, name in enumerate(senders)
        ]
        return [
            SIDES.get(sender_key(name or ""), "customer" if asking else "helpdesk")
            for name, asking in zip(senders, asks, strict=True)
        ]


def restore_spacing(text: str) -> str:
    """Undo Treebank-style tokenisation, which the encoder never saw. Ordinary text stays as it is."""
    return _SPACE_AFTER.sub("", _SPACE_BEFORE.sub("", text))


def untagged(text: str) -> str:
    return text[tag.end() :].strip() if (tag := SPEAKER_TAG.match(text)) else text


def split_dialogue(text: str) -> list[str]:
    """Split a string at its line ends or, if it opens with one of MuTual's speaker tags, at those."""
    text = text.strip()
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not SPEAKER_TAG.match(text):
        return lines
    if any(map(SPEAKER_TAG.match, lines[1:])):  # typed with a tag before each turn, so one inside a line is text
        turns: list[list[str]] = []
        for line in lines:
            if SPEAKER_TAG.match(line):
                turns.append([])
            turns[-1].append(line)
        return ["\n".join(turn) for turn in turns]
    starts = [match.start() for match in SPEAKER_TAG.finditer(text)]
    return [text[start:stop].strip() for start, stop in zip(starts, [*starts[1:], len(text)], strict=True)]


def pick(fields: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    """Return the value of whichever of these synonyms the record has, or `None`."""
    present = [name for name in names if name in fields]
    if len(present) > 1:
        raise ValueError(f"it has both '{present[0]}' and '{present[1]}'. Keep one.")
    return fields[present[0]] if present else None


def _read_turns(dialogue: Any) -> Item:
    if isinstance(dialogue, str):
        check_size([dialogue])
        dialogue = split_dialogue(as_text(dialogue, "'dialogue'"))
    item = Item([], [])
    for number, turn in enumerate(as_list(dialogue, "'dialogue'", MAX_TURNS), 1):
        message = read_message(turn, f"turn {number}") if isinstance(turn, Mapping) else None
        if message and message.left_out:
            item.left_out.append(message.left_out)
        else:
            item.turns.append(message.text if message else as_text(turn, f"turn {number}"))
            item.senders.append(message.sender if message else None)
    return item


def dialogue_field(fields: Mapping[str, Any]) -> str | None:
    """Return the name of the field that holds the dialogue."""
    pick(fields, DIALOGUE_KEYS)
    return next((name for name in (*DIALOGUE_KEYS, *MESSAGE_LISTS, "prompt") if name in fields), None)


def is_preference(fields: Mapping[str, Any]) -> bool:
    return "chosen" in fields and "rejected" in fields and fields.keys().isdisjoint(CANDIDATE_KEYS)


@once
def read_item(record: Any) -> Item:
    """Check a record and return its text. The error says what to change."""
    fields = lower_keys(record, "a record")
    dialogue, candidates = fields.get(dialogue_field(fields) or ""), pick(fields, CANDIDATE_KEYS)
    if is_preference(fields):  # beside a prompt, `messages` is a copy of the chosen chat
        asked = "\n".join(text for key in PROMPT_KEYS if isinstance(text := fields.get(key), str) and text.strip())
        dialogue, candidates = split_pair(fields.get("prompt", asked or dialogue), fields["chosen"], fields["rejected"])
    if dialogue is None or candidates is None:
        missing = "dialogue" if dialogue is None else "candidates"
        raise ValueError(f"it has no '{missing}'. Write " + '{"dialogue": ["...", ...], "candidates": ["...", ...]}.')
    item = _read_turns(dialogue)
    if not any(turn.strip() for turn in item.turns):
        raise ValueError("the dialogue is empty. Give at least one turn with text, besides system messages.")
    options = as_list(candidates, "'candidates'", MAX_CANDIDATES)
    if not options:
        raise ValueError("the candidate list is empty. Give at least one candidate.")
    item.candidates = [as_text(option, f"candidate {number}") for number, option in enumerate(options, 1)]
    background = read_background(fields)
    item.context, item.instructions, item.has_other_context = (
        background.context,
        background.instructions,
        not background.is_whole,
    )
    check_size([*item.turns, *item.candidates, item.context, *item.instructions])
    return item


def read_grades(record: Any, count: int | None = None) -> list[float] | None:
    """Return a grade for each of the `count` candidates, where 0 is wrong, or `None` for an unlabelled record."""
    count = len(read_item(record).candidates) if count is None else count
    fields = lower_keys(record, "a record")
    return grades_of(0 if is_preference(fields) else pick(fields, ANSWER_KEYS), fields, count)


def read_answer(record: Any, count: int) -> int | None:
    """Return the index of the one right candidate, or `None` for an unlabelled record."""
    if (grades := read_grades(record, count)) is None:
        return None
    if (answer := single_answer(grades)) is None:
        raise ValueError(f"it lists {sum(map(bool, grades))} right answers, and this takes one. Give its index.")
    return answer
