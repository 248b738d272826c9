"""Two sets of `analyze`'s lines compared: a new version of an agent against the old, or one group against another."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from irrgn_hf.mutual import natural_key

from ..data.conventions import word
from ..data.records import Source, id_key, source_name
from ..inference.ledger import TOPIC, Column, Ledger, different_judges, groups_of
from ..inference.results import FOUND, Analysis
from ..inference.saved_results import read_results
from ..judges.built_in import RISK_CHECK
from .differences import BETTER, OTHERS_LEVEL, RISK_LEVEL, WORSE, difference, give_verdicts

MOST_LISTED, MOST_GROUPS = 10, 20
# Values that name the older version, the surest first.
BASELINES = ("old", "before", "baseline", "previous", "control", "base", "stable", "prod", "production", "main")


def _field(item: Analysis, name: str) -> str:
    """Return a ticket's id, or its value in a column. `version` also finds `metadata.version`."""
    if word(name) == "id":
        return id_key(item.id)
    groups = {word(title): value for title, value in groups_of(item).items()}
    nested = (value for title, value in item.fields.items() if word(title.rpartition(".")[2]) == word(name))
    return id_key(groups.get(word(name), next(nested, "")))


class Side:
    """One set of chats. With `pair_by`, each belongs to a scenario, which the sides number alike."""

    def __init__(self, name: str, pair_by: str | None, scenarios: dict[str, int]) -> None:
        self.name, self.pair_by, self.ledger, self.scenarios = name, pair_by, Ledger(), Column()
        self.ids: list[Any] = []
        self.titles: dict[str, None] = {}
        self.scenarios.places = scenarios

    def add(self, item: Analysis) -> None:
        if self.pair_by:
            self.scenarios.add(self.ledger.total, _field(item, self.pair_by))
        self.ledger.add(item)
        self.ids.append(item.id)
        self.titles |= dict.fromkeys(item.fields) if len(self.titles) < 100 else {}

    def units(self, values: np.ndarray) -> np.ndarray:
        """Return the chats' values or, as runs of one scenario are not independent, each scenario's mean."""
        if not self.pair_by:
            return values
        codes, size, known = self.scenarios.codes(len(values)), len(self.scenarios.places), ~np.isnan(values)
        counts = np.bincount(codes[known], minlength=size)
        return np.where(counts, np.bincount(codes[known], values[known], size) / counts.clip(1), np.nan)[1:]

    def topic_risks(self, topic: str) -> np.ndarray:
        column = self.ledger.columns[TOPIC]
        return np.where(column.codes(self.ledger.total) == column.places.get(topic), self.ledger.values("risk"), np.nan)


def _no_field(name: str, option: str, sides: Iterable[Side]) -> ValueError:
    titles = ", ".join(dict.fromkeys(title for side in sides for title in side.titles))
    return ValueError(
        f"`{option}=` is {name!r}, which the lines do not have. Their fields are: id, {titles:.500}".rstrip(", ") + "."
    )


def _check_alike(sides: list[Side]) -> None:
    for side in sides:
        if not side.ledger.has_risk:
            raise ValueError(f"{side.name} has no line with a risk. Give what `analyze` wrote with its default model.")
    if judges := different_judges({judge for side in sides for judge in side.ledger.judges}):
        raise ValueError(
            f"These lines are from different judges ({judges}), whose scores cannot be compared. "
            "Analyze all chats with the same model, and without `llm_limit=`."
        )
    for name, about in sides[0].ledger.checks.items():
        if any(side.ledger.checks.get(name, about) != about for side in sides):
            raise ValueError(f"The check {name!r} is not the same in these runs. Analyze all with the same checks.")


def _most_worse(before: Side, after: Side) -> list[dict[str, Any]]:
    """Return the riskiest chat of each scenario whose risk rose most or, without pairs, the riskiest chats."""
    risks = np.nan_to_num(after.ledger.values("risk"), nan=-1)
    if not after.pair_by:
        places = heapq.nlargest(MOST_LISTED, range(len(risks)), key=risks.__getitem__)
        return [{"id": after.ids[at], "risk": float(risks[at])} for at in places if risks[at] >= FOUND]
    old, new = (side.units(side.ledger.values("risk")) for side in (before, after))
    names, codes, rises = list(after.scenarios.places)[1:], after.scenarios.codes(len(risks)), np.nan_to_num(new - old)
    return [
        {
            "id": after.ids[at],
            "risk": float(risks[at]),
            "scenario": names[each],
            "before": old[each],
            "after": new[each],
        }
        for each in np.argsort(-rises, kind="stable")[:MOST_LISTED]
        if rises[each] > 1e-4
        for at in [int(np.argmax(np.where(codes == each + 1, risks, -2)))]
    ]


def _notes(before: Side, after: Side, has_topics: bool) -> list[str]:
    notes = [
        f"{side.ledger.errors:,} chat(s) of {side.name} were not judged."
        for side in (before, after)
        if side.ledger.errors
    ]
    if lone := sorted(before.ledger.checks.keys() ^ after.ledger.checks.keys()):
        notes.append(f"Only one side was given these checks: {', '.join(lone)}.")
    if not has_topics and (before.ledger.topic_stamps or after.ledger.topic_stamps):
        notes.append("Topics are left out, since the runs do not share theirs. Give both one `topics=FILE`.")
    if before.pair_by:
        old, new = (~np.isnan(side.units(side.ledger.values("risk"))) for side in (before, after))
        if not (old & new).any():
            raise ValueError(f"No {before.pair_by} is in both {before.name} and {after.name}. Leave out `pair_by=`.")
        if unpaired := int((old != new).sum()):
            notes.append(f"{unpaired:,} scenario(s) are on one side only, and are left out.")
        if blank := sum(int((side.scenarios.codes(side.ledger.total) == 0).sum()) for side in (before, after)):
            notes.append(f"{blank:,} chat(s) have no {before.pair_by}, and are left out.")
    return notes


def _compared(before: Side, after: Side, comparisons: int, resamples: int, seed: int) -> dict[str, Any]:
    def row(kind: str, name: str, values: Any) -> Any:
        old, new = (side.units(values(side)) for side in (before, after))
        return difference(kind, name, old, new, bool(before.pair_by), resamples, seed)

    ledgers = before.ledger, after.ledger
    has_topics = len(ledgers[0].topic_stamps) == 1 and ledgers[0].topic_stamps == ledgers[1].topic_stamps
    topics = {name for each in ledgers for name in each.columns[TOPIC].places if name} if has_topics else set()
    checks = {name: ledger.is_bad_news(name) for ledger in ledgers for name in ledger.checks}
    if all(
        np.allclose(each.values(RISK_CHECK, "check"), each.values("risk"), atol=1e-5, equal_nan=True)
        for each in ledgers
    ):
        checks.pop(RISK_CHECK, None)  # it is the risk
    notes, risk = _notes(before, after, has_topics), row("risk", "risk", lambda side: side.ledger.values("risk"))
    others = [row("check", name, lambda side, name=name: side.ledger.values(name, "check")) for name in checks]
    others += [row("topic", name, lambda side, name=name: side.topic_risks(name)) for name in sorted(topics)]
    words = [(WORSE, BETTER) if is_bad else ("higher", "lower") for is_bad in (*checks.values(), *[True] * len(topics))]
    give_verdicts([risk], RISK_LEVEL / comparisons, [(WORSE, BETTER)])
    give_verdicts(others, OTHERS_LEVEL / comparisons, words)
    return {
        "before": before.name,
        "after": after.name,
        "chats": [side.ledger.total - side.ledger.errors for side in (before, after)],
        "paired_by": before.pair_by,
        "verdict": WORSE if any(each["verdict"] == WORSE for each in others) else risk["verdict"],
        "measures": [risk, *others],
        "most_worse": _most_worse(before, after),
        "notes": notes,
    }


def _split(source: Source, by: str, baseline: str | None, is_gate: bool, new_side: Any) -> tuple[list[Side], int]:
    """Return a side for each value of the field, the baseline first, and the number of chats that have none."""
    sides: dict[str, Side] = {}
    for item in read_results(source):
        if (value := _field(item, by)) not in sides:
            sides[value] = new_side(value)
        sides[value].add(item)
        if len(sides) > MOST_GROUPS + 1:
            raise ValueError(f"{by!r} has over {MOST_GROUPS} values. The report's table of rates shows so many.")
    if (blank := sides.pop("", None)) and not sides:
        raise _no_field(by, "by", [blank])
    if len(sides) < 2 or (baseline is not None and id_key(baseline) not in sides):
        need = "two or more" if len(sides) < 2 else f"one to be `baseline={baseline!r}`"
        raise ValueError(
            f"The values of {by!r} in {source_name(source)} are {list(sides)}, and a comparison needs {need}."
        )
    ranks = {name: (*BASELINES, word(name)).index(word(name)) for name in sides}
    order = sorted(sides, key=lambda name: (name != id_key(baseline), ranks[name], natural_key(name)))
    is_numbered = len({re.sub(r"[0-9.]+|^[a-z]$", "", word(name)) for name in sides}) == 1 and max(map(len, sides)) < 30
    if is_gate and baseline is None and not (is_numbered or word(order[0]) in BASELINES):
        raise ValueError(f"Which of {order} is the older version? Name it with `baseline=`.")
    return [sides[name] for name in order], blank.ledger.total if blank else 0


def compare_versions(
    sources: list[Source],
    by: str | None = None,
    pair_by: str | None = None,
    baseline: str | None = None,
    resamples: int = 10_000,
    seed: int = 0,
    fail_if_worse: bool = False,
) -> dict[str, Any]:
    """Return `{"worse", "not_judged", "comparisons"}`, where each later set of lines is compared with the first."""
    if (len(sources) > 1) == bool(by) or (baseline is not None and not by):
        raise ValueError("Give two sets of lines, the older first, or one with `by=FIELD` and any `baseline=`.")
    scenarios, blank = {"": 0}, 0
    if by:
        sides, blank = _split(
            sources[0], by, baseline, fail_if_worse, lambda value: Side(f"{by} {value}", pair_by, scenarios)
        )
    else:
        names = list(map(source_name, sources))
        names = [f"{name} ({n})" if Counter(names)[name] > 1 else name for n, name in enumerate(names, 1)]
        sides = [Side(name, pair_by, scenarios) for name in names]
        for side, source in zip(sides, sources, strict=True):
            for item in read_results(source):
                side.add(item)
    _check_alike(sides)
    if pair_by and len(scenarios) == 1:
        raise _no_field(pair_by, "pair_by", sides)
    comparisons = [_compared(sides[0], side, len(sides) - 1, resamples, seed) for side in sides[1:]]
    comparisons[0]["notes"] += [f"{blank:,} chat(s) have no {by}, and are left out."] * bool(blank)
    return {
        "worse": any(each["verdict"] == WORSE for each in comparisons),
        "not_judged": sum(side.ledger.errors for side in sides),
        "comparisons": comparisons,
    }
