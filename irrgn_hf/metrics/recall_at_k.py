"""R@k as an `evaluate` module."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from .citation import CITATION
from .ranking import item_scores


class RecallAtK(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="The share of items whose right answer is among the k best scores.",
            citation=CITATION,
            inputs_description="predictions: a score for each candidate. references: the right index. k: one or more.",
            features=datasets.Features(
                predictions=datasets.List(datasets.Value("float64")), references=datasets.Value("int64")
            ),
        )

    def _compute(self, predictions: Any, references: Any, k: int | Sequence[int] = (1, 2)) -> dict[str, float]:
        scores = item_scores(predictions, references, [k] if isinstance(k, int) else k)
        return {name: float(values.mean()) for name, values in scores.items() if name != "mrr"}
