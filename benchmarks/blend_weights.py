"""Fit the untrained default's weights, on MuTual's training items and on replies from training logs."""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

import dialogue_hf as dhf
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.inference.blend import WEIGHTS
from dialogue_hf.training.mixing import add_wrong_replies, labelled_source, log_source
from irrgn_hf.items import read_grades, read_item

SIZES = {"mutual": 300, "mutual_plus/train": 200, "sgd/train.json": 100}
KINDS = ["other", "other", "other", "similar", "similar"]


def examples(data: Path) -> dict[str, list[Any]]:
    draw = random.Random(0)
    found = {"mutual": draw.sample(labelled_source(data / "mutual" / "train").records, SIZES["mutual"])}
    for name in list(SIZES)[1:]:
        pool = log_source(data / name, TicketOptions()).records
        found[name] = draw.sample(pool, SIZES[name])
        add_wrong_replies(found[name], pool, KINDS, len(KINDS) + 1, draw)
    return {name: [record.data for record in records] for name, records in found.items()}


def signals_of(pipe: Any, record: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return (candidates, signals) and the grades."""
    (signals,) = pipe.signals([pipe.preprocess(record)])
    grades = read_grades(record, len(read_item(record).candidates))
    return np.stack([signals[name].numpy() for name in WEIGHTS], axis=1), np.array(grades)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of mutual, mutual_plus and sgd")
    pipe, sources = dhf.load(device="cpu"), examples(parser.parse_args(argv).data)
    rows = {name: [signals_of(pipe, record) for record in records] for name, records in sources.items()}
    values, right = (
        np.concatenate(part) for part in zip(*(row for each in rows.values() for row in each), strict=True)
    )
    line = LogisticRegression(C=100, class_weight="balanced").fit(values, right)
    print(dict(zip(WEIGHTS, line.coef_[0].round(2).tolist(), strict=True)), line.intercept_[0].round(2))
    for name, each in rows.items():
        print(name, "R@1", np.mean([grades[line.decision_function(signals).argmax()] for signals, grades in each]))


if __name__ == "__main__":
    main()
