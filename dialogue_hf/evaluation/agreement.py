"""Whether predictions tell tickets apart: rank correlation, AUC and F1, with intervals over tickets."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats

RESAMPLES = 1000
# Maps the truth and a system's predictions to a figure, or to NaN where these rows cannot give one.
Measure = Callable[[np.ndarray, np.ndarray], float]


def rank_correlation(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return Spearman's correlation, which is 0 for a prediction that never varies."""
    if not np.ptp(truth):
        return np.nan
    return float(np.corrcoef(stats.rankdata([truth, predicted], axis=1))[0, 1]) if np.ptp(predicted) else 0.0


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """Return the probability that a positive row has a higher score than a negative one. A tie counts half."""
    count, others = int(positive.sum()), int((~positive).sum())
    if not (count and others):
        return np.nan
    return float((stats.rankdata(scores)[positive].sum() - count * (count + 1) / 2) / (count * others))


def mean_auc(classes: np.ndarray, probabilities: np.ndarray) -> float:
    return float(np.mean([auc(classes == each, probabilities[:, each]) for each in np.unique(classes)]))


def accuracy(classes: np.ndarray, probabilities: np.ndarray) -> float:
    return float((probabilities.argmax(1) == classes).mean())


def macro_f1(classes: np.ndarray, probabilities: np.ndarray) -> float:
    chosen, width = probabilities.argmax(1), probabilities.shape[1]
    right, true, predicted = (
        np.bincount(each, minlength=width) for each in (classes[chosen == classes], classes, chosen)
    )
    return float((2 * right[true > 0] / (true + predicted)[true > 0]).mean())


def _with_interval(value: float, resampled: np.ndarray) -> dict[str, Any]:
    valid = resampled[~np.isnan(resampled)]
    return {"value": value, "interval": np.quantile(valid if len(valid) else [value], [0.025, 0.975]).tolist()}


def measure_systems(
    measure: Measure, truth: np.ndarray, systems: Mapping[str, np.ndarray], tickets: np.ndarray | None = None
) -> dict[str, dict[str, Any]]:
    """Return each system's `value` and 95% bootstrap `interval`, and after the first its `lead` over that system.

    Rows with one number in `tickets` are drawn together, and all systems get the same draws.
    """
    numbers = np.arange(len(truth)) if tickets is None else np.unique(tickets, return_inverse=True)[1]
    draw, count, rows = np.random.default_rng(0), numbers.max() + 1, np.arange(len(truth))
    resampled = []
    for _ in range(RESAMPLES):
        chosen = rows.repeat(np.bincount(draw.integers(count, size=count), minlength=count)[numbers])
        resampled.append([measure(truth[chosen], predicted[chosen]) for predicted in systems.values()])
    values, columns = [measure(truth, predicted) for predicted in systems.values()], np.array(resampled).T
    return {
        name: _with_interval(values[place], columns[place])
        | ({"lead": _with_interval(values[0] - values[place], columns[0] - columns[place])} if place else {})
        for place, name in enumerate(systems)
    }


def mean_tables(scores: Mapping[str, Mapping[str, np.ndarray]], chats: np.ndarray) -> dict[str, Any]:
    """`measure_systems` for the mean of each measure, from each system's score on each item."""
    by_measure = {key: {name: each[key] for name, each in scores.items()} for key in next(iter(scores.values()))}
    return {
        "examples": len(chats),
        "measures": {
            key: measure_systems(lambda _, values: float(values.mean()), chats, systems, chats)
            for key, systems in by_measure.items()
        },
    }
