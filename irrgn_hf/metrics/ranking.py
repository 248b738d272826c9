"""R@k, MRR, MAP and nDCG. A tie earns the expected value over random tie-breaking."""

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


def _tied_groups(scores: Any, grades: Any) -> tuple[np.ndarray, ...]:
    """Return, best first, each distinct score's candidates, right ones, best ones, and summed grades."""
    scores, grades = np.asarray(scores, dtype=np.float64), np.asarray(grades, dtype=np.float64)
    if np.isnan(scores).any():
        raise ValueError("A score is NaN, so the candidates have no order. Check that training did not diverge.")
    _, groups, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    return sizes, *(np.bincount(groups, values) for values in (grades > 0, grades == grades.max(), grades))


def graded_scores(scores: Any, grades: Any, ks: Sequence[int] = (1, 2)) -> dict[str, float]:
    """Score one item that has a right candidate or more. R@k and MRR look for the first of the top grade."""
    sizes, right, best, gains = _tied_groups(scores, grades)
    ranks = np.arange(1, sizes.sum() + 1)
    size, hits, before, earlier = (
        np.repeat(values, sizes) for values in (sizes, right, np.cumsum(sizes) - sizes, np.cumsum(right) - right)
    )
    ahead = ranks - 1 - before  # places of the same score
    missed = np.cumprod(
        np.clip(1 - np.repeat(best, sizes) / (size - ahead), 0, 1)
    )  # that no best one has come by each rank
    first = -np.diff(missed, prepend=1)
    precision = (earlier + 1 + ahead * (hits - 1) / np.maximum(size - 1, 1)) / ranks
    discounts = 1 / np.log2(ranks + 1)
    return {
        **{f"recall_at_{k}": float(first[:k].sum()) for k in ks},
        "mrr": float(first @ (1 / ranks)),
        "map": float(hits / size @ precision / right.sum()),
        "ndcg": float(np.repeat(gains / sizes, sizes) @ discounts / (np.sort(grades)[::-1] @ discounts)),
    }


def graded_item_scores(
    predictions: Iterable[Any], grades: Iterable[Any], ks: Sequence[int] = (1, 2)
) -> dict[str, np.ndarray]:
    """Return `graded_scores` for each item that has a right candidate. For the others, all orders are alike."""
    items = [graded_scores(*item, ks) for item in zip(predictions, grades, strict=True) if np.max(item[1]) > 0]
    return {name: np.array([item[name] for item in items]) for name in (items[0] if items else ())}
