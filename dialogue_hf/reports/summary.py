"""What the report says of all tickets together: rates, topics, the trend, warnings, and which tickets to rate first."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import stats

from ..inference.ledger import MAX_GROUPS, TOPIC, Ledger, different_judges, week_of
from ..inference.results import Analysis
from ..notices import respell

MAX_BARS = 21
MAX_TO_RATE = 200
FEWEST_TO_WARN, MOST_TO_WARN = 10, 100_000  # tickets that a warning about the scores rests on


def as_ledger(analyses: Ledger | Iterable[Analysis]) -> Ledger:
    return analyses if isinstance(analyses, Ledger) else Ledger(analyses)


def tallies(findings: np.ndarray) -> list[tuple[int, int]]:
    """Count the tickets with each finding, out of those that were judged for it."""
    return [(int((row == 1).sum()), int((~np.isnan(row)).sum())) for row in findings]


def groupings(ledger: Ledger) -> list[dict[str, Any]]:
    """Return the columns worth grouping by, with the agent first, and the `tallies` of each of their values."""
    findings, found = ledger.findings(), []
    for name, column in ledger.columns.items():
        codes = column.codes(ledger.total)
        sizes = np.bincount(codes)
        if name == TOPIC or 1 < np.count_nonzero(sizes) <= min(MAX_GROUPS, max(8, 0.8 * ledger.total)):
            counts = [[np.bincount(codes, part) for part in (row == 1, ~np.isnan(row))] for row in findings]
            table = np.array(counts, dtype=int).transpose(2, 0, 1).tolist()
            groups = [
                [value, table[code]] for value, code in column.places.items() if code < len(sizes) and sizes[code]
            ]
            found.append({"name": name, "groups": groups})
    return sorted(found, key=lambda each: not any(word in each["name"].lower() for word in ("agent", "assignee")))


def rate(count: int, total: int, level: float = 0.95) -> dict[str, float]:
    """Return a share with Wilson's interval."""
    low, high = stats.binomtest(count, total).proportion_ci(level, method="wilson")
    return {"count": count, "total": total, "share": count / total, "low": float(low), "high": float(high)}


def _latest_periods(ledger: Ledger) -> tuple[str, list[str], list[np.ndarray]] | None:
    """Return the last two weeks or, within one week, days: their unit, their names, and which tickets lie in each."""
    codes, is_judged = ledger.days.codes(ledger.total), ~np.isnan(ledger.values("look"))
    days, used = list(ledger.days.places), np.unique(codes[is_judged])
    for unit, periods in (("week", [day and week_of(day) for day in days]), ("day", days)):
        if len(names := sorted({periods[code] for code in used} - {""})[-2:]) == 2:
            return unit, names, [(np.array(periods) == name)[codes] & is_judged for name in names]
    return None


def trend(analyses: Ledger | Iterable[Analysis]) -> dict[str, Any] | None:
    """Set the latest week against the one before it or, within one week, the latest day."""
    if (periods := _latest_periods(ledger := as_ledger(analyses))) is None:
        return None
    before, latest = (tallies(ledger.findings()[:, members]) for members in periods[2])
    return {"unit": periods[0], "names": periods[1], "rows": list(map(_change, before, latest))}


def _change(*counts: tuple[int, int], level: float = 0.95) -> dict[str, Any] | None:
    """Return the difference of two shares with Newcombe's interval, unless either is of no tickets."""
    if not all(total for _, total in counts):
        return None
    before, latest = (rate(*each, level) for each in counts)
    gap = latest["share"] - before["share"]
    low = gap - np.hypot(latest["share"] - latest["low"], before["high"] - before["share"])
    high = gap + np.hypot(latest["high"] - latest["share"], before["share"] - before["low"])
    return {"before": before, "latest": latest, "gap": gap, "low": low, "high": high}


def topic_rows(ledger: Ledger) -> list[dict[str, Any]]:
    """Return the topics by their expected failures, the sum of their risks, and then the tickets with none."""
    if TOPIC not in ledger.columns:
        return []
    codes, periods = ledger.columns[TOPIC].codes(ledger.total), _latest_periods(ledger)
    failures, rows = np.nan_to_num(ledger.values("risk" if ledger.has_risk else "look")), []
    for name, code in ledger.columns[TOPIC].places.items():
        if count := int((members := codes == code).sum()):
            counts = [(int((members & each).sum()), int(each.sum())) for each in periods[2]] if periods else []
            change = counts and _change(*counts, level=1 - 0.05 / len(ledger.columns[TOPIC].places))  # Bonferroni
            rows.append({"name": name, "count": count, "failures": failures[members].sum(), "change": change})
    return sorted(rows, key=lambda row: (not row["name"], -row["failures"]))


def warnings_about(analyses: Ledger | Iterable[Analysis]) -> list[str]:
    """Return the reasons not to trust these results."""
    ledger = as_ledger(analyses)
    run, judged = ledger.run, ledger.total - ledger.errors
    found = [verdict["text"] for verdict in run.get("verdicts", {}).values() if not verdict["use"]]
    if ledger.errors:
        counts = f"{ledger.errors:,} of {ledger.total:,} tickets"
        found.append(f"{counts} were not judged, and count in no finding. {ledger.first_error}")
    if len(ledger.run.get("models", ())) < 2 and (judges := different_judges(ledger.judges)):
        found.append(f"These tickets are from different judges ({judges}), so a change may be the judge's.")
    if len(ledger.topic_stamps) > 1:
        found.append(respell("These runs found their own topics, which do not match. Give all one `topics=FILE`."))
    expected = (run.get("language") or "").replace("_", "-").split("-")[0].lower()
    others = Counter({code: count for code, count in ledger.languages.items() if code != expected})
    if expected and (expected == "en" or not run.get("checks")) and others.total() > 0.25 * ledger.languages.total():
        code = others.most_common(1)[0][0]
        remedy = (
            respell(f"Run again with `language={code!r}`.") if run.get("checks") else "Train a model on that language."
        )
        found.append(
            f"{others.total()} of {judged} tickets do not seem to be in the models' language, '{expected}', but "
            f"mostly in '{code}', so their scores mean little. {remedy}"
        )
    standings = [np.interp(ledger.values(name, "quality"), span, (0, 1)) for name, span in ledger.spans.items()]
    scores = {"risk": ledger.values("risk")} | ({"rating": np.mean(standings, axis=0)} if standings else {})
    for name, values in scores.items():
        values, lengths = values[~np.isnan(values)], ledger.values("turns")[~np.isnan(values)]
        if len(values) < max(FEWEST_TO_WARN, judged):
            continue
        values, lengths = (each[:: len(each) // MOST_TO_WARN + 1] for each in (values, lengths))
        if np.ptp(np.quantile(values, [0.05, 0.95])) < 0.1:
            found.append(f"The {name} is nearly the same for all tickets, so its order says little about them.")
        if np.ptp(values) and np.ptp(lengths) and abs(rho := stats.spearmanr(values, lengths).statistic) > 0.8:
            found.append(
                f"The {name} mostly follows the number of turns (rank correlation {rho:.2f}), not what is said."
            )
    return found


def histogram(expected: np.ndarray, low: int, high: int) -> dict[str, Any]:
    """Count the expected scores, to the nearest half point on a short scale."""
    expected, centres = expected[~np.isnan(expected)], np.linspace(low, high, min(2 * (high - low) + 1, MAX_BARS))
    counts = np.bincount(np.digitize(expected, (centres[1:] + centres[:-1]) / 2), minlength=len(centres))
    bars = [
        {"at": at, "count": count, "height": count / counts.max()} for at, count in zip(centres, counts, strict=True)
    ]
    return {"low": low, "high": high, "mean": np.mean(expected), "bars": bars}


def rating_order(points: np.ndarray) -> list[int]:
    """Return the tickets to rate first: those that the scores leave in doubt, and each unlike those before it.

    A ticket's point is its severity, and then its checks' scores.
    """
    if not len(points):
        return []
    doubt = 0.25 + points[:, 0] * (1 - points[:, 0])
    distance, order = np.full(len(points), float(points.shape[1])), []
    for _ in range(min(len(points), MAX_TO_RATE)):
        order.append(best := int(np.argmax(doubt * (distance + 1e-6))))
        distance = np.minimum(distance, np.linalg.norm(points - points[best], axis=1))
        distance[best] = -1
    return order
