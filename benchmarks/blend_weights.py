"""Fit the untrained default's weights, on MuTual's training items and on replies from training logs."""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

import dialogue_hf as dhf
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.rankers.blend import WEIGHTS, blend
from dialogue_hf.training.mixing import add_wrong_replies, labelled_source, log_source
from irrgn_hf.items import read_grades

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


def fit(signals: dict[str, Tensor], right: Tensor, sizes: Tensor) -> dict[str, dict[str, float]]:
    """Minimise the cross-entropy. A record's right reply weighs as much as its wrong ones together."""
    weights = {part: {name: torch.tensor(0.1, requires_grad=True) for name in each} for part, each in WEIGHTS.items()}
    flat = [weight for part in weights.values() for weight in part.values()]
    optimizer = torch.optim.LBFGS(flat, max_iter=500, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = binary_cross_entropy_with_logits(blend(signals, weights), right, 1 + right * (sizes - 2))
        value.backward()
        return value

    optimizer.step(loss)
    return {part: {name: round(weight.item(), 2) for name, weight in each.items()} for part, each in weights.items()}


def report(rows: dict[str, list[tuple[dict[str, Tensor], Tensor]]]) -> None:
    signals, grades = zip(*(row for each in rows.values() for row in each), strict=True)
    sizes = torch.cat([torch.full_like(each, len(each)) for each in grades])
    print(
        weights := fit(
            {name: torch.cat([each[name] for each in signals]) for name in signals[0]}, torch.cat(grades), sizes
        )
    )
    for name, each in rows.items():
        print(name, "R@1", np.mean([right[blend(found, weights).argmax()] for found, right in each]))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of mutual, mutual_plus and sgd")
    sources, pipe = examples(parser.parse_args(argv).data), dhf.load(device="cpu")

    def row(record: Any) -> tuple[dict[str, Tensor], Tensor]:
        grades = read_grades(record)
        return pipe.signals([pipe.preprocess(record)])[0], torch.tensor(grades)

    report({name: list(map(row, records)) for name, records in sources.items()})


if __name__ == "__main__":
    main()
