"""DialEval's four distances between distributions. Each normalises its inputs, lies in [0, 1], and is 0 at best."""

from typing import Any

import numpy as np
from scipy.special import rel_entr


def _normalise(prediction: Any, reference: Any, ordered: bool = False) -> tuple[np.ndarray, np.ndarray]:
    p, g = np.asarray(prediction, dtype=np.float64), np.asarray(reference, dtype=np.float64)
    if p.ndim != 1 or p.shape != g.shape:
        raise ValueError(f"A prediction has {p.size} bins and its reference {g.size}. Give both the same flat list.")
    if ordered and len(p) < 2:
        raise ValueError("A scale needs two or more bins.")
    for values in (p, g):
        if not (np.isfinite(values).all() and (values >= 0).all() and values.any()):
            raise ValueError(f"{values.tolist()} is no distribution. Give finite numbers from 0 up, not all 0.")
    return p / p.sum(), g / g.sum()


def jsd(prediction: Any, reference: Any) -> float:
    """Jensen-Shannon divergence in base 2."""
    p, g = _normalise(prediction, reference)
    # Doubling both arguments, in place of halving their sum, keeps the least float from rounding to 0.
    return float(np.clip((rel_entr(2 * p, p + g) + rel_entr(2 * g, p + g)).sum() / (4 * np.log(2)), 0, 1))


def rnss(prediction: Any, reference: Any) -> float:
    """Root normalised sum of squares: √(Σ(p − g)² / 2)."""
    p, g = _normalise(prediction, reference)
    return float(np.sqrt(((p - g) ** 2).sum() / 2))


def nmd(prediction: Any, reference: Any) -> float:
    """Normalised match distance over L ordered bins: Σ|cum p − cum g| / (L − 1)."""
    p, g = _normalise(prediction, reference, ordered=True)
    return float(np.abs(np.cumsum(p - g)[:-1]).mean())


def rsnod(prediction: Any, reference: Any) -> float:
    """Root symmetric normalised order-aware divergence: √((OD(p, g) + OD(g, p)) / 2 / (L − 1)).

    OD(p, g) is the mean, over the bins i with pᵢ > 0, of Σⱼ |i − j| (pⱼ − gⱼ)².
    """
    p, g = _normalise(prediction, reference, ordered=True)
    bins = np.arange(len(p))
    weighted = np.abs(bins[:, None] - bins) @ (p - g) ** 2
    return float(np.sqrt((weighted[p > 0].mean() + weighted[g > 0].mean()) / 2 / (len(p) - 1)))
