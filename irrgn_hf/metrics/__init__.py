"""Ranking metrics, for `evaluate` and for `Trainer`."""

from pathlib import Path
from typing import Any

import numpy as np

from .ranking import item_scores

# `evaluate.load(METRIC_PATHS["mrr"])` works offline.
METRIC_PATHS = {name: str(Path(__file__).with_name(f"{name}.py")) for name in ("recall_at_k", "mrr")}


def compute_metrics(prediction: Any) -> dict[str, float]:
    """`Trainer`'s `compute_metrics`: `recall_at_1`, `recall_at_2` and `mrr`."""
    # With eval_do_concat_batches=False, Trainer gives a list of batches.
    rows, labels = (
        [row for batch in part for row in batch] if isinstance(part, list) else part
        for part in (prediction.predictions, prediction.label_ids)
    )
    # Trainer pads batches of fewer options with -100, which a real logit could fall below.
    logits = [np.where(row == -100, -np.inf, row) for row in rows]
    answers = [int(np.argmax(label) if np.ndim(label) else label) for label in labels]  # of soft labels, the largest
    return {name: float(values.mean()) for name, values in item_scores(logits, answers).items()}
