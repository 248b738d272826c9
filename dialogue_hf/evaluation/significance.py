"""Bootstrap intervals, and the randomised Tukey HSD test, which for two runs is the paired randomisation test."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

CELLS_PER_BATCH = 2_000_000


def interval(scores: np.ndarray, resamples: int, seed: int) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval of the mean."""
    if len(scores) < 2:
        raise ValueError("An interval needs two or more labelled items. Give a larger gold.")
    batch = max(1, CELLS_PER_BATCH // len(scores))
    result = stats.bootstrap((scores,), np.mean, n_resamples=resamples, batch=batch, method="percentile", rng=seed)
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


def _range_of_means(*runs: np.ndarray, axis: int) -> np.ndarray:
    return np.ptp([run.mean(axis=axis) for run in runs], axis=0)


def tukey_hsd(runs: Sequence[np.ndarray], resamples: int, seed: int) -> dict[tuple[int, int], float]:
    """Return a p-value for each pair of runs, which holds for all pairs together.

    Each trial shuffles every item's scores among the runs. A pair's p-value is the share of trials
    in which the best and the worst run differ by at least as much as that pair does.
    """
    batch = max(1, CELLS_PER_BATCH // (len(runs) * len(runs[0])))
    null = stats.permutation_test(
        runs, _range_of_means, permutation_type="samples", vectorized=True, n_resamples=resamples, batch=batch, rng=seed
    ).null_distribution
    # Unless scipy went through every arrangement, the observed one counts as one more trial.
    observed = int(math.factorial(len(runs)) ** len(runs[0]) > resamples)
    return {
        (i, j): float(
            ((null >= abs(runs[i].mean() - runs[j].mean()) - 1e-12).sum() + observed) / (len(null) + observed)
        )
        for i, j in itertools.combinations(range(len(runs)), 2)
    }
