"""What `analyze` finds in one ticket, and the line of JSON that stands for it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NotRequired, Self, TypedDict

import numpy as np

from ..judges.interface import CheckResult, Nugget, Rating

FOUND = 0.5  # from this score on a check counts as found, and from this risk on a ticket needs a look
COMPACT = ("id", "nuggets", "quality", "truncated")


class Topic(TypedDict):
    id: int
    name: str


class AnalysisLine(TypedDict):
    """What `analyze` returns for one ticket."""

    id: str | int | float
    truncated: bool
    error: NotRequired[str]
    judge: NotRequired[str]
    risk: NotRequired[float]
    checks: NotRequired[dict[str, CheckResult]]
    nuggets: NotRequired[list[Nugget]]
    quality: NotRequired[dict[str, Rating]]
    topic: NotRequired[Topic | None]
    date: NotRequired[str]
    language: NotRequired[str]
    fields: NotRequired[dict[str, str]]
    turns: NotRequired[list[dict[str, Any]]]
    source: NotRequired[str]
    run: NotRequired[dict[str, Any]]


def span_of(rated: dict[str, Any]) -> tuple[int, int]:
    points = [int(point) for point in rated["probabilities"]]
    return min(points), max(points)


@dataclass
class Analysis:
    """A dialogue's turns, in DialEval's shape, with what the judges found."""

    id: Any
    turns: list[dict[str, Any]]
    nuggets: list[dict[str, Any]] | None = None
    quality: dict[str, Any] | None = None
    truncated: bool = False
    risk: float | None = None
    checks: dict[str, dict[str, Any]] | None = None
    date: str | None = None
    language: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    source: str | None = None
    run: dict[str, Any] = field(default_factory=dict)  # its date, models and checks: the same for all its tickets
    titles: list[str] = field(default_factory=list)  # the export's columns
    error: str | None = None  # why it could not be judged
    judge: str | None = None  # which one scored it, in a run with a language model
    topic: Topic | None = None

    @property
    def standing(self) -> float:
        """The mean of the expected scores, each as a share of its scale: 0 is the worst, and 1 the best."""
        shares = [np.interp(rated["expected"], span_of(rated), (0, 1)) for rated in (self.quality or {}).values()]
        return float(np.mean(shares)) if shares else 0.0

    def to_line(self, details: bool = False) -> Any:
        """Return an `AnalysisLine`. Without checks or `details`, it holds only the results, and no text."""
        names = [
            "id",
            "judge",
            "error",
            "risk",
            "checks",
            *COMPACT[1:],
            "date",
            "language",
            "fields",
            "turns",
            "source",
            "run",
        ]
        chosen = names if details or self.error or self.checks is not None else COMPACT
        line = Line({name: getattr(self, name) for name in chosen if getattr(self, name) is not None})
        if "topics" in self.run or self.topic:
            line["topic"] = self.topic
        line.left_out = {name: getattr(self, name) for name in names if name not in chosen}
        return line

    @classmethod
    def from_line(cls, line: Mapping[str, Any]) -> Self:
        if (
            not isinstance(line, Mapping)
            or "id" not in line
            or line.keys().isdisjoint(("checks", "nuggets", "quality", "error"))
        ):
            raise ValueError(f"{line!r:.80} is no result of analyze. Give what `analyze` returned or wrote.")
        results = line.get("checks") or {}
        scores = (
            [each.get("score") if isinstance(each, Mapping) else None for each in results.values()]
            if isinstance(results, Mapping)
            else [None]
        )
        if not all(isinstance(score, Real) and 0 <= float(score) <= 1 for score in (line.get("risk") or 0, *scores)):
            raise ValueError("its risk, and each check's score, must be a number from 0 to 1. Correct it.")
        given = {**getattr(line, "left_out", {}), **line}
        given.setdefault("turns", [{"sender": turn["sender"], "utterances": []} for turn in line.get("nuggets", ())])
        return cls(**{item.name: given[item.name] for item in dataclasses.fields(cls) if item.name in given})


class Line(dict[str, Any]):
    """A plain result, which remembers for `write_report` what a compact line leaves out."""

    left_out: dict[str, Any]
