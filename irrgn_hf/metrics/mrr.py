"""MRR as an `evaluate` module."""

from typing import Any

import datasets
import evaluate

from .citation import CITATION
from .ranking import item_scores


class MRR(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="The mean of 1 / rank of the right answer.",
            citation=CITATION,
            inputs_description="predictions: a score for each candidate. references: the right index.",
            features=datasets.Features(
                predictions=datasets.List(datasets.Value("float64")), references=datasets.Value("int64")
            ),
        )

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        return {"mrr": float(item_scores(predictions, references, ks=())["mrr"].mean())}
