"""Reading the corpus's text files. README.md describes their format."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
NUGGETS = {"T": "CNUG0", "R": "CNUG", "G": "CNUG*", "N": "CNaN", "r": "HNUG", "g": "HNUG*", "n": "HNaN"}
MARKS = {"u": "upset", "r": "had_to_repeat", "p": "asked_for_a_person", "l": "threatens_to_leave"}
CHECKS = ("unresolved", *MARKS.values())
_HEADER = re.compile(r"###((?: (?:100|[0-9]{1,2})){5})((?: -?[012]){3})(?: ([a-z]{2}))?")
_TURN = re.compile(r"([TRGN](?:\+[urpl]+)?|[rgn]) (\S.*)")


@dataclass(frozen=True)
class Turn:
    nugget: str
    text: str
    marks: frozenset[str] = frozenset()  # the checks that it shows

    @property
    def sender(self) -> str:
        return "customer" if self.nugget.startswith("C") else "helpdesk"


@dataclass
class Chat:
    id: str
    checks: dict[str, float]  # from 0 to 1
    ratings: dict[str, int]
    turns: list[Turn]
    language: str = "en"

    @property
    def is_ordinary(self) -> bool:
        """Whether it is from the files whose outcomes, tones and endings go together as in real logs."""
        return self.id.startswith(("ordinary", "seed"))

    @property
    def record(self) -> dict[str, Any]:
        """The chat in DialEval's shape, with its labels as one annotation."""
        turns = [{"sender": turn.sender, "utterances": [turn.text]} for turn in self.turns]
        annotation = {"nugget": [turn.nugget for turn in self.turns], "quality": self.ratings}
        return {"id": self.id, "turns": turns, "annotations": [annotation]}


def read_chats(folder: Path = HERE / "chats") -> list[Chat]:
    chats: list[Chat] = []
    for path in sorted(folder.glob("*.txt")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            if header := _HEADER.fullmatch(line):
                checks = {name: int(value) / 100 for name, value in zip(CHECKS, header[1].split(), strict=True)}
                ratings = dict(zip("ASE", map(int, header[2].split()), strict=True))
                chats.append(Chat(f"{path.stem}:{number}", checks, ratings, [], header[3] or "en"))
            elif (turn := _TURN.fullmatch(line)) and chats and chats[-1].id.startswith(f"{path.stem}:"):
                marks = frozenset(MARKS[letter] for letter in turn[1][2:])
                chats[-1].turns.append(Turn(NUGGETS[turn[1][0]], turn[2], marks))
            elif line.strip():
                raise ValueError(f"{path}, line {number} is neither a header nor a turn. See README.md for both.")
    return chats


def read_remarks(path: Path = HERE / "remarks.txt") -> dict[str, list[Turn]]:
    """Return the single remarks by language, each as a customer's turn."""
    remarks: dict[str, list[Turn]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not (found := re.fullmatch(r"(-|[urpl]+) (?:\[([a-z]{2})\] )?(\S.*)", line)):
            raise ValueError(f"{path}, line {number} is no remark. Write its marks or a dash, and then its text.")
        marks = frozenset(MARKS[letter] for letter in found[1].strip("-"))
        remarks.setdefault(found[2] or "en", []).append(Turn("CNaN", found[3], marks))
    return remarks
