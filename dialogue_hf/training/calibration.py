"""Making `fit` a probability: Platt scaling on chats that training did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from transformers import Trainer

from ..data.records import Record
from ..output import tell
from .mixing import chat_key
from .splits import Split, hold_out

SHARE, MOST_RECORDS = 0.1, 200  # two numbers need no more


def hold_out_for_calibration(splits: dict[str, Split]) -> None:
    train = splits["train"]
    if len({record.read(chat_key) for record in train.records}) < 2:
        tell("There is only one training dialogue, so none is held out, and `fit` is not calibrated.")
        return
    share = min(SHARE, MOST_RECORDS / len(train.records))
    splits["train"], splits["calibration"] = hold_out(train, share, chat_key)


def platt(logits: np.ndarray, fits: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the scale and the shift. The targets are drawn in from 0 and 1, so that few examples claim little."""
    right, wrong = weights @ fits, weights @ (1 - fits)
    targets = fits * (right + 1) / (right + 2) + (1 - fits) / (wrong + 2)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = line[0] * logits + line[1]
        slope = weights * (expit(odds) - targets)
        return weights @ ((1 - targets) * odds - log_expit(odds)), np.array([slope @ logits, slope.sum()])

    scale, shift = minimize(loss, [1.0, 0.0], jac=True, bounds=[(1e-3, None), (None, None)]).x  # the order stays
    return float(scale), float(shift)


def candidate_weights(data: Any, count: int) -> np.ndarray:
    """A record's made replies count as one together: how many there are says nothing of how often a reply is wrong."""
    is_made = np.array(getattr(data, "is_made", [False] * count))
    return np.where(is_made, 1 / max(1, is_made.sum()), 1.0)


@torch.no_grad()
def calibrate(trainer: Trainer, dataset: Any, records: Sequence[Record]) -> dict[str, float]:
    """Set the model's `fit_scale` and `fit_shift`. Every process does the same, as sharded weights need."""
    model, config = trainer.model.eval(), trainer.model.config
    config.fit_scale, config.fit_shift = None, 0.0
    logits, fits, weights = [], [], []
    for item, record in zip(dataset, records, strict=True):
        batch = {name: value.to(trainer.args.device) for name, value in trainer.data_collator([item]).items()}
        logits.append(model(**batch, output_fit=True).fit_logits[0].double().cpu().numpy())
        fits.append(np.clip(item["labels"], 0, 1))
        weights.append(candidate_weights(record.data, len(fits[-1])))
    config.fit_scale, config.fit_shift = platt(*map(np.concatenate, (logits, fits, weights)))
    return {"calibration_samples": len(records)}
