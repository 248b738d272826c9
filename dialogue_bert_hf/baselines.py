"""Predictions that need no model: DialEval's uniform and popularity baselines, and the training prior."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .dialogues import Dialogue, label_votes, rating_votes
from .scoring import Scorer
from .submissions import Prediction

# ("nugget", a sender) or ("quality", a criterion)
Target = tuple[str, str]


def _predict(scorer: Scorer, dialogue: Dialogue, rule: Callable[[Target, np.ndarray], np.ndarray]) -> Prediction:
    """Make a prediction from `rule(target, the gold's votes)`, which returns weights."""

    def distribution(target: Target, classes: list[Any], votes: list[float]) -> dict[Any, float]:
        weights = rule(target, np.array(votes)) if classes else np.ones(0)
        return dict(zip(classes, (weights / weights.sum()).tolist(), strict=True))

    prediction = Prediction([] if scorer.labels else None, {} if scorer.scales else None)
    if prediction.nugget is not None:
        for number, (sender, turn) in enumerate(zip(dialogue.senders, dialogue.nuggets, strict=True), 1):
            votes = label_votes(turn, scorer.labels[sender], f"turn {number}", f"List it in `{sender}_labels=`.")
            prediction.nugget.append(distribution(("nugget", sender), scorer.labels[sender], votes))
    if prediction.quality is not None:
        for name, scale in scorer.scales.items():
            votes = rating_votes(dialogue.ratings(name), scale, name, "Correct it, or give `scale=(LOW, HIGH)`.")
            prediction.quality[name] = distribution(("quality", name), scale, votes)
    return prediction


def uniform(scorer: Scorer, dialogues: Iterable[Dialogue]) -> list[Prediction]:
    return [_predict(scorer, dialogue, lambda _, votes: np.ones_like(votes)) for dialogue in dialogues]


def popularity(scorer: Scorer, dialogues: Iterable[Dialogue]) -> list[Prediction]:
    """All mass on the gold's most common label (the first, in a tie). It reads the gold, so it is an oracle."""
    return [_predict(scorer, d, lambda _, votes: 1.0 * (np.arange(len(votes)) == votes.argmax())) for d in dialogues]


def prior(scorer: Scorer, dialogues: Iterable[Dialogue], training: Sequence[Dialogue]) -> list[Prediction]:
    """The mean distribution of the training turns of each role, or of the training dialogues for each criterion."""
    totals: dict[Target, Any] = {}

    def add(target: Target, votes: np.ndarray) -> np.ndarray:
        if votes.any():
            totals[target] = totals.get(target, 0) + votes / votes.sum()
        return np.ones_like(votes)

    for dialogue in training:
        _predict(scorer, dialogue, add)
    return [_predict(scorer, d, lambda target, votes: totals.get(target, np.ones_like(votes))) for d in dialogues]
