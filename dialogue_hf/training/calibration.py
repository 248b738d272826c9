"""Making `fit` a probability: Platt scaling on chats that training did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from transformers import Trainer

from ..data.disk_sort import batched
from ..data.records import Record
from ..notices import logger
from .mixing import chat_key
from .splits import Split, hold_out

SHARE, MOST_RECORDS = 0.1, 200  # two numbers need no more
LEAST_SCALE = 1e-3


def hold_out_for_calibration(splits: dict[str, Split]) -> None:
    train = splits["train"]
    if len({record.read(chat_key) for record in train.records}) < 2:
        logger.info("There is only one training dialogue, so none is held out, and `fit` is not calibrated.")
        return
    share = min(SHARE, MOST_RECORDS / len(train.records))
    splits["train"], splits["calibration"] = hold_out(train, share, chat_key)


def platt(logits: np.ndarray, fits: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the scale and the shift. As in Platt's paper, the targets are smoothed by the number of examples."""
    from sklearn.linear_model import LogisticRegression  # it takes a second to import

    right, wrong = weights @ fits, weights @ (1 - fits)
    targets = fits * (right + 1) / (right + 2) + (1 - fits) / (wrong + 2)
    rows, classes = np.tile(logits, 2)[:, None], np.repeat([1, 0], len(logits))  # a soft target is two weighted rows
    line = LogisticRegression(C=np.inf, tol=1e-8).fit(rows, classes, np.r_[weights * targets, weights * (1 - targets)])
    if line.coef_[0, 0] < LEAST_SCALE:  # calibration must keep the order
        return LEAST_SCALE, float(logit(np.average(targets, weights=weights)))
    return float(line.coef_[0, 0]), float(line.intercept_[0])


def candidate_weights(data: Any, count: int) -> np.ndarray:
    """Return each candidate's weight.

    A record's synthetic replies share a weight of 1, as their number is arbitrary.
    """
    is_synthetic = np.array(getattr(data, "is_synthetic", [False] * count))
    return np.where(is_synthetic, 1 / max(1, is_synthetic.sum()), 1.0)


@torch.no_grad()
def calibrate(trainer: Trainer, dataset: Any, records: Sequence[Record]) -> dict[str, float]:
    """Set the `fit_scale` and `fit_shift` that `prepare_fit` cleared. With sharded weights, every process must."""
    model, config = trainer.model.eval(), trainer.model.config
    logits, fits = [], []
    for items in batched(dataset, trainer.args.per_device_eval_batch_size):
        batch = {name: value.to(trainer.args.device) for name, value in trainer.data_collator(items).items()}
        logits.append(model(**batch, output_fit=True).fit_logits[batch["option_mask"].bool()].double().cpu().numpy())
        fits += [np.clip(item["labels"], 0, 1) for item in items]
    weights = [candidate_weights(record.data, len(each)) for record, each in zip(records, fits, strict=True)]
    config.fit_scale, config.fit_shift = platt(*map(np.concatenate, (logits, fits, weights)))
    return {"calibration_samples": len(records)}
