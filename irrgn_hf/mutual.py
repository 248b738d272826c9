"""MuTual's folder layout and leaderboard file, and MuTual-plus's two kinds of item."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from .items import SPEAKER_TAG, option_letter, read_grades, read_item
from .safe_replies import find_safe


def natural_key(name: str) -> list[int | str]:
    """A sort key that puts `test_2` before `test_10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def item_files(folder: Path) -> list[Path]:
    """Return the files of one split, one item each, in natural order. Hidden files, such as `._x.txt`, are no items."""
    files = [p for p in folder.iterdir() if p.suffix.lower() in (".txt", ".json") and not p.name.startswith(".")]
    return sorted(files, key=lambda path: natural_key(path.name))


def bare_text(turns: Sequence[str]) -> str:
    """Return the turns' text without case, spacing and punctuation, in which copies of a corpus differ."""
    return re.sub(r"\W+", "", "".join(turns).lower())


def dialogue_key(record: Any) -> str:
    """What the items cut from one dialogue have in common: their opening.

    MuTual's items may be one turn long. Other logs often all open with one greeting, so two turns count there.
    """
    turns = read_item(record).turns
    return bare_text(turns[: 1 if SPEAKER_TAG.match(turns[0]) else 2])


def item_texts(record: Any) -> list[str]:
    item = read_item(record)
    return item.turns + item.candidates


def has_safe_answer(record: Any, pattern: str | None = None) -> bool:
    candidates = read_item(record).candidates
    right = list(compress(candidates, read_grades(record, len(candidates)) or ()))
    return bool(right) and all(find_safe(right, pattern))


def recall_by_kind(recall: np.ndarray, safe_answers: Sequence[bool]) -> dict[str, np.ndarray]:
    """Part the items' R@1 by whether the right answer is a safe reply, where each kind has two or more items."""
    safe = np.array(safe_answers, dtype=bool)
    kinds = {"safe_recall_at_1": recall[safe], "other_recall_at_1": recall[~safe]}
    return kinds if min(map(len, kinds.values())) >= 2 else {}


def leaderboard_id(item_id: object) -> str:
    name = str(item_id).strip()
    if not name or re.search(r"[\t\r\n]", name):
        raise ValueError("a leaderboard line cannot hold an id that is blank or has a tab or line break. Rename it.")
    return name


def leaderboard_line(item_id: object, scores: Sequence[float]) -> str:
    """Return the id and the options' letters, best first, with tabs between them."""
    order = sorted(range(len(scores)), key=lambda index: -scores[index])
    return "\t".join([leaderboard_id(item_id), *map(option_letter, order)]) + "\n"
