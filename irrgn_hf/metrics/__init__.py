"""Ranking metrics, for `evaluate` and for `Trainer`."""

from pathlib import Path
from typing import Any

import numpy as np

from .ranking import graded_item_scores, item_scores

# `evaluate.load(METRIC_PATHS["mrr"])` works offline.
METRIC_PATHS = {name: str(Path(__file__).with_name(f"{name}.py")) for name in ("recall_at_k", "mrr")}


def compute_metrics(prediction: Any) -> dict[str, float]:
    """`Trainer`'s `compute_metrics`: `recall_at_1`, `recall_at_2` and `mrr`. Grades add `map` and `ndcg`."""
    # With eval_do_concat_batches=False, Trainer gives a list of batches.
    rows, labels = (
        [row for batch in part for row in batch] if isinstance(part, list) else part
        for part in (prediction.predictions, prediction.label_ids)
    )
    # Trainer pads batches of fewer options with -100, which a real logit could fall below.
    logits = [np.where(row == -100, -np.inf, row) for row in rows]
    if np.ndim(labels[0]):
        grades = [np.maximum(label, 0) for label in labels]
        scores = graded_item_scores(logits, grades)
    else:
        scores = item_scores(logits, map(int, labels))
    return {name: float(values.mean()) for name, values in scores.items()}
