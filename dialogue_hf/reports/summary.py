"""What the report says of all tickets together: rates, the trend, warnings, and which tickets to rate first."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from ..inference.results import FOUND, Analysis, span_of
from ..notices import respell

MAX_BARS = 21
MAX_TO_RATE = 200
FEWEST_TO_WARN = 10


def trusts_quality(item: Analysis) -> bool:
    return bool(item.quality) and item.run.get("verdicts", {}).get("quality", {}).get("use", item.risk is None)


def severity(item: Analysis) -> float:
    """Return what orders the report, from 0 to 1: the risk, or the ratings if they have proved better or are alone."""
    return 1 - item.standing if trusts_quality(item) or (item.risk is None and item.quality) else item.risk or 0.0


def needs_a_look(item: Analysis) -> bool:
    return (item.risk or 0) >= FOUND or (trusts_quality(item) and item.standing < FOUND)


def check_results(item: Analysis) -> list[dict[str, Any] | None]:
    """Return the ticket's result for each of its run's checks, or `None` for one that it was not given."""
    return [(item.checks or {}).get(name) for name in item.run.get("checks") or item.checks or ()]


def _check_scores(item: Analysis) -> list[float]:
    return [found["score"] if found else 0.0 for found in check_results(item)]


def tallies(analyses: Sequence[Analysis]) -> list[tuple[int, int]]:
    """Count the tickets that need a look, and then those with each check, each out of those that were judged for it."""
    flags = (
        [
            None if item.error else needs_a_look(item),
            *(found and found["score"] >= FOUND for found in check_results(item)),
        ]
        for item in analyses
    )
    return [(column.count(True), len(column) - column.count(None)) for column in zip(*flags, strict=True)]


def rate(count: int, total: int) -> dict[str, float]:
    """Return a share with Wilson's 95% interval."""
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return {"count": count, "total": total, "share": count / total, "low": float(low), "high": float(high)}


def period_of(date: str, unit: str) -> str:
    day = datetime.date.fromisoformat(date)
    return (day - datetime.timedelta(days=day.weekday())).isoformat() if unit == "week" else day.isoformat()


def trend(analyses: Sequence[Analysis]) -> dict[str, Any] | None:
    """Set the latest week against the one before it or, within one week, the latest day."""
    for unit in ("week", "day"):
        periods = defaultdict(list)
        for item in analyses:
            if item.date and not item.error:
                periods[period_of(item.date, unit)].append(item)
        if len(periods) > 1:
            names = sorted(periods)[-2:]
            before, latest = (tallies(periods[name]) for name in names)
            return {"unit": unit, "names": names, "rows": list(map(_change, before, latest))}
    return None


def _change(*counts: tuple[int, int]) -> dict[str, Any] | None:
    """Return the difference of two shares with Newcombe's 95% interval, unless either is of no tickets."""
    if not all(total for _, total in counts):
        return None
    before, latest = (rate(*each) for each in counts)
    gap = latest["share"] - before["share"]
    low = gap - np.hypot(latest["share"] - latest["low"], before["high"] - before["share"])
    high = gap + np.hypot(latest["high"] - latest["share"], before["share"] - before["low"])
    return {"before": before, "latest": latest, "gap": gap, "low": low, "high": high}


def warnings_about(analyses: Sequence[Analysis]) -> list[str]:
    """Return the reasons not to trust these results."""
    if not analyses:
        return []
    run, found = analyses[0].run, []
    found += [verdict["text"] for verdict in run.get("verdicts", {}).values() if not verdict["use"]]
    if errors := [item.error for item in analyses if item.error]:
        found.append(
            f"{len(errors):,} of {len(analyses):,} tickets were not judged, and count in no finding. {errors[0]}"
        )
        analyses = [item for item in analyses if not item.error]
    languages = Counter(item.language for item in analyses if item.language)
    expected = (run.get("language") or "").replace("_", "-").split("-")[0].lower()
    others = Counter({code: count for code, count in languages.items() if code != expected})
    if expected and (expected == "en" or not run.get("checks")) and others.total() > 0.25 * languages.total():
        code = others.most_common(1)[0][0]
        remedy = (
            respell(f"Run again with `language={code!r}`.") if run.get("checks") else "Train a model on that language."
        )
        found.append(
            f"{others.total()} of {len(analyses)} tickets do not seem to be in the models' language, '{expected}', but "
            f"mostly in '{code}', so their scores mean little. {remedy}"
        )
    scores = {"risk": [item.risk for item in analyses], "rating": [i.standing if i.quality else None for i in analyses]}
    lengths = [len(item.turns) for item in analyses]
    for name, values in scores.items():
        if len(values) < FEWEST_TO_WARN or None in values:
            continue
        if np.ptp(np.quantile(np.array(values), [0.05, 0.95])) < 0.1:
            found.append(f"The {name} is nearly the same for all tickets, so its order says little about them.")
        if len(set(values)) > 1 < len(set(lengths)) and abs(rho := stats.spearmanr(values, lengths).statistic) > 0.8:
            found.append(
                f"The {name} mostly follows the number of turns (rank correlation {rho:.2f}), not what is said."
            )
    return found


def histogram(ratings: list[dict[str, Any]]) -> dict[str, Any]:
    """Count the expected scores, to the nearest half point on a short scale."""
    low, high = span_of(ratings[0])
    expected = [rated["expected"] for rated in ratings]
    centres = np.linspace(low, high, min(2 * (high - low) + 1, MAX_BARS))
    counts = np.bincount(np.digitize(expected, (centres[1:] + centres[:-1]) / 2), minlength=len(centres))
    bars = [
        {"at": at, "count": count, "height": count / counts.max()} for at, count in zip(centres, counts, strict=True)
    ]
    return {"low": low, "high": high, "mean": np.mean(expected), "bars": bars}


def rating_order(analyses: Sequence[Analysis]) -> list[int]:
    """Return the tickets to rate first: those that the scores leave in doubt, and each unlike those before it."""
    if not analyses:
        return []
    points = np.array([[severity(item), *_check_scores(item)] for item in analyses])
    doubt = 0.25 + points[:, 0] * (1 - points[:, 0])
    distance, order = np.full(len(points), float(points.shape[1])), []
    for _ in range(min(len(points), MAX_TO_RATE)):
        order.append(best := int(np.argmax(doubt * (distance + 1e-6))))
        distance = np.minimum(distance, np.linalg.norm(points - points[best], axis=1))
        distance[best] = -1
    return order
