"""A run's official scores, and several runs' intervals and significance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from ..data.records import Source, is_path
from .run_scores import Scores, item_scores_of
from .significance import interval, tukey_hsd


def score(run: Source, gold: Source, **options: Any) -> dict[str, Any]:
    """Return a run's scores: R@1, R@2 and MRR for rankings, and DialEval's for a submission.

    `options` are `alpha`, `scale`, and those of `read_tickets` for the gold.
    """
    (scores,) = item_scores_of([run], gold, **options)
    return official_means(scores)


def official_means(scores: Scores) -> dict[str, Any]:
    """Return the means, and for DialEval nest them as its own scorer does."""
    means = {key: float(values.mean()) for key, values in scores.items()}
    if "mrr" in means:
        return means
    nested: dict[str, Any] = {}
    for key, value in means.items():
        metric, _, criterion = key.partition("_")
        if metric in ("nmd", "rsnod"):
            nested.setdefault("quality", {}).setdefault(metric, {})[criterion] = value
        else:
            nested.setdefault("nugget", {})[metric] = value
    return nested


def compare(gold: Source, *runs: Source, resamples: int = 10_000, seed: int = 0, **options: Any) -> dict[str, Any]:
    """Return each run's mean and 95% interval on each measure, and a p-value for each pair. `options` are `score`'s."""
    if not runs or resamples < 1:
        raise ValueError("Give one or more runs after the gold, and 1 or more resamples.")
    names = [str(run) if is_path(run) else f"run {number}" for number, run in enumerate(runs, 1)]
    scores = item_scores_of(runs, gold, **options)
    measures = {
        key: _compare(names, [each[key] for each in scores], resamples, seed)
        for key in tqdm(scores[0], unit=" measures", delay=2)
    }
    test = {1: "none", 2: "paired randomisation"}.get(len(runs), "randomised Tukey HSD")
    return {"test": test, "resamples": resamples, "measures": measures}


def _compare(names: list[str], runs: Sequence[np.ndarray], resamples: int, seed: int) -> dict[str, Any]:
    means = [float(scores.mean()) for scores in runs]
    intervals = [list(interval(scores, resamples, seed)) for scores in runs]
    tests = tukey_hsd(runs, resamples, seed) if len(runs) > 1 else {}
    return {
        "items": len(runs[0]),
        "runs": [{"run": n, "mean": m, "interval": i} for n, m, i in zip(names, means, intervals, strict=True)],
        "pairs": [
            {"runs": [names[i], names[j]], "difference": means[i] - means[j], "p": p} for (i, j), p in tests.items()
        ],
    }
