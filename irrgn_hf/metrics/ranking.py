"""R@k and MRR. A tie with the right answer earns the expected value over random tie-breaking."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def possible_ranks(scores: Any, answer: int) -> np.ndarray:
    """Return the ranks, from 1, that the right answer may take when ties are broken at random."""
    scores = np.asarray(scores, dtype=np.float64)
    if not 0 <= answer < len(scores):
        raise ValueError(f"The answer {answer} names none of the {len(scores)} scores. Use an index from 0.")
    if np.isnan(scores).any():
        raise ValueError("A score is NaN, so the candidates have no order. Check that training did not diverge.")
    return np.arange((scores > scores[answer]).sum(), (scores >= scores[answer]).sum()) + 1


def recall_at_k(scores: Any, answer: int, k: int) -> float:
    if k < 1:
        raise ValueError(f"k is {k}. Use 1 or more.")
    return float((possible_ranks(scores, answer) <= k).mean())


def reciprocal_rank(scores: Any, answer: int) -> float:
    return float((1 / possible_ranks(scores, answer)).mean())


def item_scores(
    predictions: Iterable[Any], answers: Iterable[int], ks: Sequence[int] = (1, 2)
) -> dict[str, np.ndarray]:
    """Return `recall_at_<k>` and `mrr` for each item."""
    items = list(zip(predictions, answers, strict=True))
    scores = {f"recall_at_{k}": np.array([recall_at_k(*item, k) for item in items]) for k in ks}
    return {**scores, "mrr": np.array([reciprocal_rank(*item) for item in items])}
