"""Reading the corpus's ranking items and conversations. README.md describes their format."""

import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .chat_files import HERE

_LINE = re.compile(r"[<>] (?P<turn>\S.*)|[a-g]\) (?P<reply>\S.*)|\[(?P<right>[a-g ]*)\] ?(?P<context>.*)")
_RANGE = re.compile(r"\{([0-9]+)-([0-9]+)\}")
_SLOT = re.compile(r"\{(?:[0-9]+-[0-9]+|n|(?P<side>more|less)(?:(?P<operator>[*/])(?P<unit>[0-9]+))?)\}")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
WORDS = dict(enumerate(_NUMBER_WORDS.split())) | {15: "fifteen", 20: "twenty", 30: "thirty", 40: "forty", 50: "fifty"}
SPELLED_SHARE = 0.5


@dataclass
class Case:
    """A chat and its candidates, with the grades that they get under each context. No context is the empty one."""

    chat: str
    turns: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    grades: dict[str, list[float]] = field(default_factory=dict)

    def with_numbers(self, draw: random.Random) -> "Case":
        """Return the case with a number drawn for its range, and its limits on the side of it that they name."""
        if not (bounds := _RANGE.search(" ".join(self.turns))):
            return self
        number = draw.randint(*map(int, bounds.groups()))

        def value(slot: re.Match[str]) -> str:
            unit = int(slot["unit"] or 1) ** (-1 if slot["operator"] == "/" else 1)
            chosen = _limit(number * unit, slot["side"], draw) if slot["side"] else number
            return WORDS[chosen] if chosen in WORDS and draw.random() < SPELLED_SHARE else str(chosen)

        turns, replies, contexts = (
            [re.sub(r"(?<=[$£€])[a-z]+", _digits, _SLOT.sub(value, text)) for text in texts]
            for texts in (self.turns, self.replies, self.grades)
        )
        return Case(self.chat, turns, replies, dict(zip(contexts, self.grades.values(), strict=True)))


def _digits(word: re.Match[str]) -> str:
    return next((str(number) for number, spelled in WORDS.items() if spelled == word[0]), word[0])


def _limit(amount: float, side: str, draw: random.Random) -> int:
    """Return a round number that is clearly `more` or `less` than the amount."""
    limit = amount * draw.uniform(1.1, 2.5) ** (1 if side == "more" else -1)
    step = 1 if limit < 20 else 5 if limit < 100 else 10 ** (len(str(int(limit))) - 2)
    return step * (math.ceil if side == "more" else math.floor)(limit / step)


def _blocks(folder: Path) -> Iterator[tuple[str, str, list[re.Match[str]]]]:
    """Yield each block's id, its place for a message, and its parsed lines."""
    for path in sorted(folder.glob("*.txt")):
        for number, block in enumerate(path.read_text(encoding="utf-8").strip().split("\n\n"), 1):
            where, lines = f"{path}, item {number}", []
            for line in block.strip().splitlines():
                if not (found := _LINE.fullmatch(line)):
                    raise ValueError(f"{where}: {line!r:.60} is no turn, reply or context.")
                lines.append(found)
            yield f"{path.stem}:{number}", where, lines


def read_cases(folder: Path = HERE / "items") -> list[Case]:
    cases = []
    for name, where, lines in _blocks(folder):
        cases.append(case := Case(name))
        for line in lines:
            if line["right"] is None:
                (case.turns if line["turn"] else case.replies).append(line["turn"] or line["reply"])
            else:
                letters = "abcdefg"[: len(case.replies)]
                case.grades[line["context"]] = [float(letter in line["right"]) for letter in letters]
        if not (case.turns and case.replies and case.grades):
            raise ValueError(f"{where} lacks turns, replies or their grades. See README.md.")
    return cases


def read_talks(folder: Path = HERE / "talks") -> dict[str, list[str]]:
    """Return each conversation's turns, by its id."""
    talks = {}
    for name, where, lines in _blocks(folder):
        if not all(line["turn"] for line in lines):
            raise ValueError(f"{where} has a line that is no turn. See README.md.")
        talks[name] = [line["turn"] for line in lines]
    return talks
