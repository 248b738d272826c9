"""The chats on which judges are measured, all with their truth in one shape."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dialogue_bert_hf.dialogues import read_dialogue

from .corpora import read_labelled_wmt, read_maia

FAILED_UP_TO = 2  # MAIA's task success, from 1 to 5
WMT_CHECKS = {
    "unresolved": "fail",
    "upset": "upset",
    "had_to_repeat": "repeat",
    "asked_for_a_person": "person",
    "threatens_to_leave": "leave",
}


@dataclass
class TestSet:
    records: list[dict[str, Any]]
    checks: dict[str, np.ndarray]  # whether each holds for each chat
    ratings: dict[str, np.ndarray] = field(default_factory=dict)
    nuggets: list[str] = field(default_factory=list)  # of all turns in a row

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(record["turns"]) for record in self.records])


def maia(data: Path, english: bool = True) -> TestSet:
    records = read_maia(data / "maia", english)
    success = np.array([max(read_dialogue(record).ratings("rating")) for record in records])
    return TestSet(records, {"unresolved": success <= FAILED_UP_TO}, {"A": success})


def wmt(data: Path) -> TestSet:
    records = read_labelled_wmt(data)
    labels = [record.pop("labels") for record in records]
    checks = {name: np.array([each[key] >= 50 for each in labels]) for name, key in WMT_CHECKS.items()}
    ratings = {name: np.array([each[name] for each in labels]) for name in "ASE"}
    return TestSet(records, checks, ratings, [label for each in labels for label in each["nuggets"]])


def written(folder: str) -> TestSet:
    from corpus.chat_files import CHECKS, HERE, read_chats  # only a checkout has the corpus

    chats = read_chats(HERE / folder)
    checks = {name: np.array([chat.checks[name] >= 0.5 for chat in chats]) for name in CHECKS}
    ratings = {name: np.array([chat.ratings[name] for chat in chats]) for name in "ASE"}
    return TestSet([chat.record for chat in chats], checks, ratings, [t.nugget for chat in chats for t in chat.turns])
