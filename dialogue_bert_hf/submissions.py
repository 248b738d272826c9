"""DialEval's submission shape: `{"id", "nugget": [{label: p} for each turn], "quality": {criterion: {score: p}}}`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from dialogue_common.common_processing import MAX_TURNS, as_list, lower_keys

from .dialogues import read_rating
from .pipeline_dialogue_bert import nugget_distributions, quality_distributions


@dataclass
class Prediction:
    """One dialogue's entry in a submission. A task that the run did not attempt is `None`."""

    nugget: list[dict[str, float]] | None = None
    quality: dict[str, dict[int, float]] | None = None

    def to_json(self, dialogue_id: Any) -> dict[str, Any]:
        """Return a submission's entry.

        Probabilities keep their full precision, since rounding one to 0 changes RSNOD.
        """
        entry: dict[str, Any] = {"id": dialogue_id}
        if self.nugget is not None:
            entry["nugget"] = self.nugget
        if self.quality is not None:
            entry["quality"] = {name: {str(k): p for k, p in points.items()} for name, points in self.quality.items()}
        return entry


def from_logits(config: Any, logits: Any, senders: Sequence[str]) -> Prediction:
    """Read one dialogue's row of `Trainer.predict`."""
    if config.pipeline_task == "nugget-detection":
        return Prediction(nugget=nugget_distributions(config, torch.as_tensor(logits), senders))
    return Prediction(quality=quality_distributions(config, torch.as_tensor(logits)))


def _distribution(value: Any, what: str) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{what} must give a probability for each class, as in " + '{"CNUG": 0.7, "CNaN": 0.3}.')
    probabilities = {}
    for key, given in value.items():
        try:
            probability = float(given)
        except (TypeError, ValueError, OverflowError):
            probability = math.nan
        if not 0 <= probability < math.inf:
            raise ValueError(f"{what} gives {key!r} the probability {given!r:.40}. Write a number from 0 up.")
        probabilities[str(key).strip()] = probability
    return probabilities


def read_prediction(record: Any) -> Prediction:
    fields = lower_keys(record, "a submission's entry")
    if "truncated" in fields:
        raise ValueError("it is the JSON Lines output of analyze. Run analyze with `format='dialeval'`.")
    prediction = Prediction()
    if "nugget" in fields:
        turns = enumerate(as_list(fields["nugget"], "'nugget'", MAX_TURNS), 1)
        prediction.nugget = [_distribution(turn or {}, f"turn {number}") for number, turn in turns]
    if "quality" in fields:
        if not isinstance(fields["quality"], Mapping):
            raise ValueError("'quality' must name its criteria, as in " + '{"S": {"1": 0.8, "0": 0.2}}.')
        prediction.quality = {
            str(name).strip(): {read_rating(k, f"a {name} score"): p for k, p in _distribution(points, name).items()}
            for name, points in fields["quality"].items()
        }
    if prediction.nugget is None and prediction.quality is None:
        raise ValueError("it has neither 'nugget' nor 'quality'. Give a submission, such as predictions.json.")
    return prediction
