"""What the support model gains from a language model's labels on one company's chats, and what it loses on others.

    python -m benchmarks.distillation

It runs `train checks --labels` on the first chats of data/wmt_labels.jsonl. The tests are its last 140, and data/maia.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge

import dialogue_hf as dhf
from dialogue_hf.evaluation.agreement import auc, measure_systems

from . import support_data
from .corpora import read_labelled_wmt
from .support import chat_texts, show, tf_idf

TEST_CHATS = 140


def labels_line(record: dict[str, Any]) -> dict[str, Any]:
    checks = {name: {"score": record["labels"][key] / 100} for name, key in support_data.WMT_CHECKS.items()}
    return {"id": record["id"], "checks": checks}


def risks(records: Sequence[dict[str, Any]], model: str, precision: str | None) -> np.ndarray:
    return np.array([line["risk"] for line in dhf.analyze(records, model, precision=precision)])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--labels", type=int, nargs="+", default=[100, 300, 500], help="how many to learn from")
    parser.add_argument("--precision")
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args(argv)
    wmt, maia = support_data.wmt(args.data), support_data.maia(args.data)
    lines = list(map(labels_line, read_labelled_wmt(args.data)))
    if max(args.labels) > len(lines) - TEST_CHATS:
        parser.error(f"--labels may be at most {len(lines) - TEST_CHATS}, since the others are the test.")
    tests = {
        "wmt": (wmt.records[-TEST_CHATS:], wmt.checks["unresolved"][-TEST_CHATS:]),
        "maia": (maia.records, maia.checks["unresolved"]),
    }
    untouched = {name: risks(records, "support", args.precision) for name, (records, _) in tests.items()}
    for count in args.labels:
        known, targets = wmt.records[:count], [line["checks"]["unresolved"]["score"] for line in lines[:count]]
        baseline = tf_idf(Ridge()).fit(chat_texts(known), targets)
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            results = dhf.train("checks", known, folder, labels=lines[:count], precision=args.precision)
            print(f"\n# {count} labels, {time.perf_counter() - start:.0f} s\n{results['verdict']['text']}")
            for name, (records, truth) in tests.items():
                systems = {"distilled": risks(records, folder, args.precision), "untouched": untouched[name]}
                systems["TF-IDF"] = baseline.predict(chat_texts(records))
                show(f"AUC on {name}, {truth.sum()} of {len(truth)}", measure_systems(auc, truth, systems))


if __name__ == "__main__":
    main()
