"""Relevance: each ranker's `fit` on DailyDialog++, and on a company's chats that no ranker was trained on.

A system's scores are kept in --output_dir, so that one can be added without running the others again.
"""

import argparse
import json
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import dialogue_hf as dhf
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.evaluation.significance import interval
from dialogue_hf.inference.loading import SENTENCE_ENCODERS
from dialogue_hf.training.mixing import add_wrong_replies, log_source
from hub_cards import BLEND, DEFAULT_RANKER
from irrgn_hf.metrics.ranking import recall_at_k

from .chat_baselines import Scores, cosine, next_sentence
from .corpora import read_ddpp, read_wmt

Records = list[dict[str, Any]]
BINS, SUPPORT_REPLIES = 10, 200


def ddpp(data: Path) -> Records:
    records = read_ddpp(data / "ddpp" / "dev.json")
    for record in records:
        record["candidates"] += [record["dialogue"][-1], ""]
        record["kinds"] += ["echo", "empty"]
    return records


def wmt(data: Path) -> Records:
    """The reply that was sent, and five that were sent in other chats."""
    pool, draw = log_source(read_wmt(data / "wmt" / "valid"), TicketOptions()).records, random.Random(0)
    chosen = draw.sample(pool, SUPPORT_REPLIES)
    add_wrong_replies(chosen, pool, ["other"] * 5, 6, draw)
    return [{**r.data, "kinds": ["relevant" if grade else "random" for grade in r.data["grades"]]} for r in chosen]


def fit_logits(records: Records, name: str) -> Scores:
    return dhf.load(name, device="cpu").fit_logits(records)


def measures(records: Records, scores: Scores) -> dict[str, Any]:
    """R@1 sets each relevant reply against one kind's five wrong ones. AUC and ECE pool all contexts."""
    rows = [(np.array(record["kinds"]), np.array(row)) for record, row in zip(records, scores, strict=True)]
    good = [row[kinds == "relevant"] for kinds, row in rows]
    found: dict[str, Any] = {}
    for kind in [kind for kind in ("random", "adversarial", "echo", "empty") if kind in records[0]["kinds"]]:
        bad = [row[kinds == kind] for kinds, row in rows]
        wins = np.array(
            [
                np.mean([recall_at_k([one, *wrong], 0, 1) for one in right])
                for right, wrong in zip(good, bad, strict=True)
            ]
        )
        if kind in ("echo", "empty"):
            found[kind] = {"beats_a_given_relevant": 1 - wins.mean(), "beats_any_of_the_five": (wins < 1).mean()}
            continue
        pooled = np.concatenate([*good, *bad])
        is_good, fits = np.arange(len(pooled)) < sum(map(len, good)), expit(pooled)
        gaps = np.bincount(np.minimum(fits * BINS, BINS - 1).astype(int), fits - is_good)
        found[kind] = {
            "recall_at_1": wins.mean(),
            "interval": interval(wins, 2000, 0),
            "auc": roc_auc_score(is_good, pooled),
            "ece": np.abs(gaps).sum() / len(pooled),
            "relevant_kept_at_half": (fits[is_good] >= 0.5).mean(),
            "wrong_kept_at_half": (fits[~is_good] >= 0.5).mean(),
        }
    return found


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds ddpp and wmt")
    parser.add_argument("--model", default="runs/chat_cpu", help="the trained ranker")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/chat"))
    parser.add_argument("--only", nargs="+", help="some of: cosine, next_sentence, nli, default, trained")
    parser.add_argument("--sets", nargs="+", choices=["ddpp", "wmt"], default=["ddpp", "wmt"])
    args = parser.parse_args(argv)
    systems: dict[str, Callable[[Records], Scores]] = {
        "cosine": partial(cosine, name=SENTENCE_ENCODERS["en"]),
        "next_sentence": partial(next_sentence, name="google-bert/bert-base-uncased"),
        "nli": partial(fit_logits, name=DEFAULT_RANKER),
        "default": partial(fit_logits, name=BLEND),
        "trained": partial(fit_logits, name=args.model),
    }
    args.output_dir.mkdir(parents=True, exist_ok=True)
    for name in args.sets:
        records = {"ddpp": ddpp, "wmt": wmt}[name](args.data)
        for system in args.only or systems:
            if not (path := args.output_dir / f"{name}_{system}.json").exists():
                path.write_text(json.dumps(systems[system](records)))
            print(name, system, json.dumps(measures(records, json.loads(path.read_text()))), flush=True)


if __name__ == "__main__":
    main()
