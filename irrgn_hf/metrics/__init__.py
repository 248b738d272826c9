"""Ranking metrics, for `evaluate` and for `Trainer`."""

from pathlib import Path
from typing import Any

import numpy as np

from .ranking import item_scores

# `evaluate.load(METRIC_PATHS["mrr"])` works offline.
METRIC_PATHS = {name: str(Path(__file__).with_name(f"{name}.py")) for name in ("recall_at_k", "mrr")}


def compute_metrics(prediction: Any) -> dict[str, float]:
    """`Trainer`'s `compute_metrics`: `recall_at_1`, `recall_at_2` and `mrr`."""
    # Trainer pads batches of fewer options with -100, which a real logit could fall below.
    logits = np.where(prediction.predictions == -100, -np.inf, prediction.predictions)
    return {name: float(values.mean()) for name, values in item_scores(logits, prediction.label_ids).items()}
