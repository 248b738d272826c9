"""What the four `evaluate` modules have in common."""

from typing import Any

import datasets
import evaluate
import numpy as np


class MeanDistance:
    """Averages `distance` over pairs. It is no `Metric` itself, or `evaluate` would load it in place of a subclass."""

    distance: Any
    paper: str  # `evaluate` copies only the files that a metric itself imports

    def _info(self) -> evaluate.MetricInfo:
        distribution = datasets.List(datasets.Value("float64"))
        return evaluate.MetricInfo(
            description=self.distance.__doc__,
            citation=self.paper,
            inputs_description="predictions, references: lists of distributions, as probabilities or counts.",
            features=datasets.Features(predictions=distribution, references=distribution),
        )

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        pairs = zip(predictions, references, strict=True)
        return {self.distance.__name__: float(np.mean([self.distance(*pair) for pair in pairs]))}
