"""Rankers on DailyDialog++, a company's chats, MuTual, and items whose right reply depends on a policy.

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
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import dialogue_hf as dhf
from dialogue_hf.data.options import TicketOptions
from dialogue_hf.evaluation.significance import interval
from dialogue_hf.inference.loading import SENTENCE_ENCODERS
from dialogue_hf.inference.ranking import FITS
from dialogue_hf.training.mixing import add_wrong_replies, log_source
from hub_cards import BLEND
from irrgn_hf.metrics.ranking import recall_at_k

from .chat_baselines import Scores, cosine, next_sentence
from .corpora import read_ddpp, read_wmt

Records = list[dict[str, Any]]
BINS, SUPPORT_REPLIES, OFFERED = 10, 200, 4
STOCK_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"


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


def labelled(path: Path) -> Records:
    return [
        {
            **record,
            "kinds": ["relevant" if at == record["label"] else "wrong" for at in range(len(record["candidates"]))],
        }
        for record in dhf.read_replies(path)
    ]


def fit_logits(records: Records, name: str, precision: str | None) -> Scores:
    return dhf.load(name, precision=precision).fit_logits(records)


def none_fits(good: list[np.ndarray], bad: list[np.ndarray]) -> dict[str, float]:
    """How often no reply reaches the threshold: of four from other chats, and of three with a relevant one."""
    rightly = [wrong[:OFFERED].max() < logit(FITS) for wrong in bad]
    wrongly = [
        max(one, *wrong[: OFFERED - 1]) < logit(FITS) for right, wrong in zip(good, bad, strict=True) for one in right
    ]
    return {"none_fits_rightly": float(np.mean(rightly)), "none_fits_wrongly": float(np.mean(wrongly))}


def measures(records: Records, scores: Scores) -> dict[str, Any]:
    """R@1 sets each relevant reply against one kind's five wrong ones. AUC and ECE pool all contexts."""
    rows = [(np.array(record["kinds"]), np.array(row)) for record, row in zip(records, scores, strict=True)]
    good = [row[kinds == "relevant"] for kinds, row in rows]
    found: dict[str, Any] = {}
    for kind in [kind for kind in ("random", "adversarial", "wrong", "echo", "empty") if kind in records[0]["kinds"]]:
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
        } | (none_fits(good, bad) if kind == "random" else {})
    return found


SETS: dict[str, Callable[[Path], Records]] = {
    "policy": lambda data: labelled(data / "policy.jsonl"),
    "ddpp": ddpp,
    "wmt": wmt,
    "mutual": lambda data: labelled(data / "mutual" / "dev"),
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds ddpp, wmt, mutual and policy.jsonl")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/chat"))
    systems = ["cosine", "next_sentence", STOCK_RERANKER, BLEND, "replies", "runs/chat_cpu"]
    parser.add_argument("--only", nargs="+", default=systems, help="cosine, next_sentence, or what `load` takes")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--precision")
    args = parser.parse_args(argv)
    baselines: dict[str, Callable[[Records], Scores]] = {
        "cosine": partial(cosine, name=SENTENCE_ENCODERS["en"]),
        "next_sentence": partial(next_sentence, name="google-bert/bert-base-uncased"),
    }
    args.output_dir.mkdir(parents=True, exist_ok=True)
    for name in args.sets:
        records = SETS[name](args.data)
        for system in args.only:
            score = baselines.get(system) or partial(fit_logits, name=system, precision=args.precision)
            if not (path := args.output_dir / f"{name}_{Path(system).name}_{args.precision or 'fp32'}.json").exists():
                path.write_text(json.dumps(score(records)))
            print(name, system, json.dumps(measures(records, json.loads(path.read_text()))), flush=True)


if __name__ == "__main__":
    main()
