"""Whether a mean score differs between two sets of chats: worse, better, or too few to tell."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from scipy import stats

from .significance import CELLS_PER_BATCH

# The chance of any false finding: for the risk, and for all other measures together. Half of each is of "worse".
RISK_LEVEL, OTHERS_LEVEL = 0.05, 0.01
FEWEST = 10  # chats or scenarios on each side, for any test
MOST_TO_PERMUTE = 2000  # past that, the t-test agrees and is instant
NARROW = 0.1  # an interval within this of zero rules out a large change
WORSE, BETTER, SAME, TOO_FEW = "worse", "better", "no clear difference", "too few to tell"


class Difference(TypedDict):
    kind: str  # risk, check or topic
    name: str
    before: float | None
    after: float | None
    counts: list[int]  # of chats or, in a paired comparison, of scenarios
    difference: float | None
    interval: list[float] | None  # 95%, for this measure alone
    p: float | None
    verdict: str


def _mean_gap(before: np.ndarray, after: np.ndarray, axis: int) -> np.ndarray:
    return after.mean(axis) - before.mean(axis)


def _test(before: np.ndarray, after: np.ndarray, paired: bool, resamples: int, seed: int) -> tuple[list[float], float]:
    """Return Student's or Welch's interval of the difference, and a permutation test's p-value."""
    gap = float(after.mean() - before.mean())
    if np.ptp(after - before) < 1e-9 if paired else max(np.ptp(before), np.ptp(after)) < 1e-9:
        bound = 0.0 if paired and abs(gap) < 1e-9 and np.ptp(before) else 3 / min(len(before), len(after))
        interval, p = [gap - bound, gap + bound], float(abs(gap) < 1e-9)  # with no spread, the rule of three
    else:
        test = stats.ttest_rel(after, before) if paired else stats.ttest_ind(after, before, equal_var=False)
        interval, p = list(map(float, test.confidence_interval())), float(test.pvalue)
    if p < 1 and (size := len(before) + len(after)) <= MOST_TO_PERMUTE:
        options: dict[str, Any] = {"n_resamples": resamples, "batch": CELLS_PER_BATCH // size, "rng": seed}
        kind = "samples" if paired else "independent"
        permuted = float(stats.permutation_test((before, after), _mean_gap, permutation_type=kind, **options).pvalue)
        # Where no permutation comes near, the number of them would otherwise limit how sure a finding can be.
        p = min(p, permuted) if permuted <= 2 / (resamples + 1) else permuted
    return np.clip(interval, -1, 1).tolist(), p


def difference(
    kind: str, name: str, before: np.ndarray, after: np.ndarray, paired: bool, resamples: int, seed: int
) -> Difference:
    """Return the difference of the means, which has no verdict until `give_verdicts`. NaN is unknown."""
    is_known = [~np.isnan(before + after)] * 2 if paired else [~np.isnan(before), ~np.isnan(after)]
    before, after = before[is_known[0]], after[is_known[1]]
    one, other = (float(side.mean()) if len(side) else None for side in (before, after))
    tested = _test(before, after, paired, resamples, seed) if min(len(before), len(after)) >= FEWEST else (None, None)
    return {
        "kind": kind,
        "name": name,
        "before": one,
        "after": other,
        "counts": [len(before), len(after)],
        "difference": None if one is None or other is None else other - one,
        "interval": tested[0],
        "p": tested[1],
        "verdict": TOO_FEW,
    }


def give_verdicts(rows: Sequence[Any], level: float, words: Sequence[tuple[str, str]]) -> None:
    """Judge measures together, by Benjamini and Hochberg's method. `words` are each one's for a rise and a fall."""
    tested = [(row, each) for row, each in zip(rows, words, strict=True) if row["p"] is not None]
    adjusted = stats.false_discovery_control([row["p"] for row, _ in tested]) if tested else []
    for (row, (rise, fall)), p in zip(tested, adjusted, strict=True):
        if p <= level:
            row["verdict"] = rise if row["difference"] > 0 else fall
        elif max(map(abs, row["interval"])) <= NARROW:
            row["verdict"] = SAME
