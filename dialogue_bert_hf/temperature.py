"""A temperature, fitted after training so that held-out dialogues get their best official score."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from .dialogues import Dialogue
from .scoring import Scorer
from .submissions import Prediction

K = TypeVar("K")
# From 1/8 to 4. The nearest to 1 come first, and so win a tie.
TEMPERATURES = [round(2 ** (step / 4), 3) for step in sorted(range(-12, 9), key=abs)]


def _temper(distribution: dict[K, float], temperature: float) -> dict[K, float]:
    weights = np.array(list(distribution.values())) ** (1 / temperature)
    return dict(zip(distribution, (weights / weights.sum()).tolist(), strict=True))


def temper(run: Sequence[Prediction], temperature: float) -> list[Prediction]:
    """Return what the run would be with its logits divided by `temperature`."""
    return [
        Prediction(
            entry.nugget and [_temper(turn, temperature) for turn in entry.nugget],
            entry.quality and {name: _temper(points, temperature) for name, points in entry.quality.items()},
        )
        for entry in run
    ]


def fit_temperature(scorer: Scorer, gold: Sequence[Dialogue], run: Sequence[Prediction]) -> float:
    """Return the temperature that gives the run its lowest JSD or, for quality, NMD."""
    return min(TEMPERATURES, key=lambda value: scorer.score(gold, temper(run, value))[scorer.measures[0]])
