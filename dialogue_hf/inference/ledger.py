"""A few numbers for each of any number of analysed tickets, for reports and comparisons."""

import datetime
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import chain
from math import nan
from typing import Any

import numpy as np

from dialogue_common.common_messages import SIDES, sender_key

from ..data.conventions import is_time_column, word
from ..judges.built_in import CHECKS, POLICY_CHECK
from ..judges.exact import EXACT_CHECKS, exact_results, unanswered_question
from .results import FOUND, Analysis, span_of

MAX_GROUPS = 500  # a column with more values is no grouping
TOPIC = "Topic"
EXACT_NAMES = [check.name for check in EXACT_CHECKS]
BAD_NEWS = [check.name for check in (*CHECKS, POLICY_CHECK, *EXACT_CHECKS)]  # also those that leave the risk alone
_TIME_STAMP = re.compile(r"(.{4,30}[ T])?[0-9]{1,2}:[0-5][0-9](?![0-9A-Ya-y]).{0,25}")


def trusts_quality(item: Analysis) -> bool:
    return bool(item.quality) and item.run.get("verdicts", {}).get("quality", {}).get("use", item.risk is None)


def severity(item: Analysis) -> float:
    """Return what orders the report, from 0 to 1: the risk, or the ratings if they have proved better or are alone."""
    return 1 - item.standing if trusts_quality(item) or (item.risk is None and item.quality) else item.risk or 0.0


def needs_a_look(item: Analysis) -> bool:
    return (item.risk or 0) >= FOUND or (trusts_quality(item) and item.standing < FOUND)


@lru_cache(4096)
def week_of(date: str) -> str:
    day = datetime.date.fromisoformat(date)
    return (day - datetime.timedelta(days=day.weekday())).isoformat()


def groups_of(item: Analysis) -> dict[str, str]:
    """Return the ticket's columns, its topic, and its week and agent where the export has no such column."""
    names = (turn.get("name", "") for turn in item.turns if turn["sender"] == "helpdesk")
    derived = {
        "Agent": next((name for name in names if name and sender_key(name) not in SIDES), ""),
        "Week of": week_of(item.date) if item.date else "",
        "Day": item.date or "",
        "File": item.source or "",
    }
    taken = set(map(word, item.fields))
    fields = item.fields | {name: value for name, value in derived.items() if word(name) not in taken}
    if item.topic or "topics" in item.run:
        fields |= {f"export {TOPIC}": fields[TOPIC]} if TOPIC in fields else {}
        fields[TOPIC] = item.topic["name"] if item.topic else ""
    return fields


def _is_time_stamp(name: str, value: str) -> bool:
    is_epoch = len(value) > 9 and value[:10].isdigit() and (is_time_column(word(name)) or word(name).endswith("_at"))
    return name != TOPIC and (is_epoch or bool(_TIME_STAMP.fullmatch(value[:100])))


def with_exact_checks(item: Analysis) -> dict[str, dict[str, Any]]:
    """Return the ticket's checks. One that called no tool was not given the exact ones, and its turns settle them."""
    if item.error or EXACT_NAMES[0] in (item.checks or ()):
        return item.checks or {}
    turns = [(turn["sender"], " ".join(turn["utterances"])) for turn in item.turns]
    return exact_results(None, None, unanswered_question(turns)) | (item.checks or {})


def different_judges(judges: Collection[tuple[str, str | None]]) -> str:
    """Name the judges if they are not all one: by their fingerprints where all have one, and else by their names."""
    by_fingerprint = all(fingerprint for _, fingerprint in judges)
    if len({judge[by_fingerprint] for judge in judges}) < 2:
        return ""
    names = sorted({name for name, _ in judges})
    return " and ".join(names) if len(names) > 1 else f"two models that are both called {names[0]}"


class Column:
    """Each ticket's value, as its place among the column's values. The first of those is the blank."""

    def __init__(self) -> None:
        self.places, self._codes = {"": 0}, array("i")

    def add(self, ticket: int, value: str) -> None:
        self._codes.extend([0] * (ticket - len(self._codes)) + [self.places.setdefault(value, len(self.places))])

    def codes(self, total: int) -> np.ndarray:
        return np.pad(np.array(self._codes, dtype=int), (0, total - len(self._codes)))


class Ledger:
    def __init__(self, analyses: Iterable[Analysis] = ()) -> None:
        self.total, self.errors, self.first_error = 0, 0, ""
        self.run: dict[str, Any] = {}
        self.checks: dict[str, dict[str, Any]] = {}  # what the runs say of each
        self.spans: dict[str, tuple[int, int]] = {}  # of each criterion
        self.languages, self.labels, self.judges = Counter[str](), Counter[str](), set[tuple[str, str | None]]()
        self.topic_stamps: set[str] = set()
        self.sources: dict[str, None] = {}
        self.days, self.columns = Column(), defaultdict[str, Column](Column)
        self._ungrouped: set[str] = set()
        self._numbers: dict[tuple[str, str], array[float]] = defaultdict(lambda: array("d"))
        for item in analyses:
            self.add(item)

    def add(self, item: Analysis) -> None:
        ticket, self.total, self.run = self.total, self.total + 1, self.run or item.run
        if item.source and len(self.sources) <= MAX_GROUPS:
            self.sources[item.source] = None
        self._add_groups(ticket, item)
        if item.error:
            self.errors, self.first_error = self.errors + 1, self.first_error or item.error
            return
        for name in (*item.run.get("checks", ()), *(item.checks or ())):
            self.checks.setdefault(name, item.run.get("checks", {}).get(name, {}))
        self.spans = self.spans or {name: span_of(rated) for name, rated in (item.quality or {}).items()}
        self.languages.update([item.language] if item.language else [])
        self.labels.update(turn["label"] for turn in item.nuggets or () if turn["label"])
        names = ", ".join(item.run.get("models", ()))
        self.judges.add((item.judge, None) if item.judge else (names, item.run.get("fingerprint")))
        self.topic_stamps.update([item.run["topics"]] if "topics" in item.run else [])
        own = {"risk": item.risk, "look": needs_a_look(item), "severity": severity(item), "turns": len(item.turns)}
        numbers = {("own", name): value for name, value in own.items()}
        numbers |= {("check", name): found["score"] for name, found in with_exact_checks(item).items()}
        numbers |= {("quality", name): rated["expected"] for name, rated in (item.quality or {}).items()}
        for key, value in numbers.items():
            column = self._numbers[key]
            column.extend([nan] * (ticket - len(column)) + [nan if value is None else value])

    def _add_groups(self, ticket: int, item: Analysis) -> None:
        self.days.add(ticket, item.date or "")
        for name, value in groups_of(item).items():
            if name not in self._ungrouped:
                column = self.columns[name]
                is_stamp = value not in column.places and _is_time_stamp(name, value)
                column.add(ticket, value)
                if is_stamp or len(column.places) > MAX_GROUPS + 1:
                    self._ungrouped.add(name)
                    del self.columns[name]

    def values(self, name: str, kind: str = "own") -> np.ndarray:
        """Return each ticket's `risk`, `look`, `severity` or `turns`, or a `check` or a `quality`. NaN is unknown."""
        known = np.array(self._numbers.get((kind, name), ()))
        return np.pad(known, (0, self.total - len(known)), constant_values=nan)

    def is_bad_news(self, check: str) -> bool:
        return self.checks[check].get("risk", 1) > 0 or check in BAD_NEWS

    @property
    def has_risk(self) -> bool:
        return not np.isnan(self.values("risk")).all()

    def findings(self) -> np.ndarray:
        """Return (1 + checks, tickets): whether each needs a look, and then has each check. NaN is unknown."""
        rows = chain([self.values("look")], (self.values(name, "check") for name in self.checks))
        return np.array([np.where(np.isnan(row), nan, row >= FOUND).astype(np.float16) for row in rows])
