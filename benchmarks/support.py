"""How well the checks and `train ratings|labels` agree with people, beside the simplest baselines.

    python -m benchmarks.support --only maia

It reads data/maia, data/uss/MWOZ.txt and data/sgd. The classifiers' answers are kept in runs/support, so only the first
run is slow; `--only speed` times the command without them.
"""

import argparse
import json
import pickle
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

import dialogue_hf as dhf
from dialogue_bert_hf.checks import Check, Signal, risk_of
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_bert_hf.judging import Judge
from dialogue_hf.data.options import LabelledTicketOptions
from dialogue_hf.evaluation.agreement import auc, measure_systems
from dialogue_hf.inference.checks import NLI_MODELS, read_checks
from dialogue_hf.inference.loading import SENTENCE_ENCODERS
from dialogue_hf.output import open_output, replacing
from dialogue_hf.training import few_labels
from dialogue_hf.training.verdicts import result_lines, verdict
from hub_cards.model_card import with_interval

from .corpora import read_maia, read_uss, read_wmt

KEPT, TAUGHT = Path("runs/support"), Path("runs/taught")
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
FAILED_UP_TO = 2  # MAIA's task success, from 1 to 5
RATINGS, DRAWS = 30, 10
Records = list[dict[str, Any]]


@contextmanager
def remembering(name: str) -> Iterator[Judge]:
    judge, path = Judge(), KEPT / f"{name}.answers"
    if path.exists():
        judge.answers = pickle.loads(path.read_bytes())
    try:
        yield judge
    finally:
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(judge.answers))


def show(title: str, scores: dict[str, Any]) -> None:
    print(title)
    for name, score in scores.items():
        lead = f"   lead over it: {with_interval(score['lead'])}" if "lead" in score else ""
        print(f"  {name:28}{score['value']:.3f}   {with_interval(score)}{lead}", flush=True)


def targets(task: str, records: Records, judge: Judge) -> tuple[Any, dict[str, Any]]:
    """The model and what it has to learn, as `train` makes them."""
    tickets = few_labels.labelled_tickets(task, records, LabelledTicketOptions(), None)
    model, processor = few_labels.new_model(task, tickets, read_checks("default"), SENTENCE_ENCODERS["en"], None)
    processor.judge = judge
    return model, dict(few_labels.targets_of(model, processor, tickets))


def without_labels(records: Records, judge: Judge, language: str) -> None:
    dialogues, checks = [read_dialogue(record) for record in records], read_checks("default", language)
    findings, upset = judge(checks, dialogues), [check.name for check in checks].index("upset")
    failed = np.array([max(dialogue.ratings("rating")) <= FAILED_UP_TO for dialogue in dialogues])
    risks = np.array([risk_of(checks, found) for found in findings])
    chats = {"risk": risks, "number of turns": np.array([len(dialogue.texts) for dialogue in dialogues])}
    turns = [(n, t) for n, d in enumerate(dialogues) for t in findings[n][upset].turns]
    by_turn = {
        "upset": np.array([findings[n][upset].turns[t] for n, t in turns]),
        "length of the turn": np.array([len(dialogues[n].texts[t]) for n, t in turns]),
    }
    if language == "en":
        negative = (Signal(SENTIMENT, "customer", label="NEGATIVE"),)
        solved = (Signal(NLI_MODELS["en"], "ending", "The customer's problem was solved.", weight=-1),)
        plain = judge([Check("", "", negative), Check("", "", negative, recent=True), Check("", "", solved)], dialogues)
        chats["sentiment of the last turns"] = np.array([found[1].logit for found in plain])
        chats["NLI on the ending"] = np.array([found[2].logit for found in plain])
        by_turn["sentiment alone"] = np.array([plain[n][0].turns[t] for n, t in turns])
    show(f"AUC for {failed.sum()} failed chats of {len(failed)}", measure_systems(auc, failed, chats))
    print(f"  {(risks >= 0.5).sum()} need a look, of which {failed[risks >= 0.5].sum()} failed")
    truth, numbers = np.array(["upset" in dialogues[n].nuggets[t] for n, t in turns]), np.array(turns)[:, 0]
    show(f"AUC for {truth.sum()} upset turns of {len(truth)}", measure_systems(auc, truth, by_turn, numbers))


def with_thirty_ratings(records: Records, judge: Judge) -> None:
    """Fit on thirty chats drawn at random, and score the others."""
    ((_, whole),) = targets("ratings", records, judge)[1].values()
    found = []
    for seed in range(DRAWS):
        known, rest = np.split(np.random.default_rng(seed).permutation(len(records)), [RATINGS])
        rows = np.arange(RATINGS)
        target = type(whole)(
            whole.inputs[known], whole.check_count, whole.votes[known], rows, whole.lengths[known], whole.points
        )
        head = target.choose(rows, 0)
        weights, biases = target.logit_layer(head, target.held_out(head, rows, 0))
        expected = special.softmax(whole.inputs[rest] @ weights.T + biases, axis=1) @ whole.points
        failed = whole.ratings[rest] <= FAILED_UP_TO
        found.append((auc(failed, -expected), auc(failed, whole.inputs[rest, 0])))
        print(f"  draw {seed}: {found[-1][0]:.3f} against {found[-1][1]:.3f}, as {head.name}")
    print("Mean AUC with {} ratings {:.3f}, and with none {:.3f}".format(RATINGS, *np.mean(found, axis=0)))


def maia(data: Path, limit: int | None) -> None:
    records = read_maia(data / "maia")[:limit]
    with remembering("maia") as judge:
        without_labels(records, judge, "en")
        with_thirty_ratings(records, judge)


def maia_untranslated(data: Path, limit: int | None) -> None:
    with remembering("maia_untranslated") as judge:
        without_labels(read_maia(data / "maia", english=False)[:limit], judge, "de")


def cross_validated(name: str, tasks: Sequence[str], data: Path, limit: int | None) -> None:
    sgd = (record for split in ("train", "dev") for record in json.loads((data / "sgd" / f"{split}.json").read_bytes()))
    records = (read_uss(data / "uss" / "MWOZ.txt") if name == "uss" else list(sgd))[:limit]
    with remembering(name) as judge:
        for task in tasks:
            model, found = targets(task, records, judge)
            scores = {key: few_labels.fit_target(model, rows, target, 0) for key, (rows, target) in found.items()}
            print(*result_lines({"task": task, "targets": scores, "verdict": verdict(task, scores)}), sep="\n")
            for key, each in scores.items():
                for measure, systems in each["measures"].items():
                    show(f"{key}: {measure}", systems)


def maia_int8(data: Path, limit: int | None) -> None:
    _risk_auc("the checks in int8", read_maia(data / "maia")[:limit], precision="int8")


def taught(data: Path, limit: int | None) -> None:
    """Teach on one company's logs, and test on two other companies' chats."""
    if not (TAUGHT / "config.json").exists():
        print(*result_lines(dhf.train("checks", read_wmt(data / "wmt" / "train"), TAUGHT, max_tickets=limit)), sep="\n")
    for precision in ("fp32", "int8"):
        _risk_auc(f"taught, in {precision}", read_maia(data / "maia"), models=TAUGHT, precision=precision)


def _risk_auc(name: str, records: Records, **options: Any) -> None:
    failed = np.array([max(read_dialogue(record).ratings("rating")) <= FAILED_UP_TO for record in records])
    risks = np.array([line["risk"] for line in dhf.analyze(records, **options)])
    show(f"AUC for {failed.sum()} failed chats of {len(failed)}", measure_systems(auc, failed, {name: risks}))


def speed(data: Path, limit: int | None) -> None:
    records, path = read_maia(data / "maia")[: limit or 100], KEPT / "maia.jsonl"
    with open_output(path) as stream:
        stream.writelines(json.dumps(record) + "\n" for record in records)
    start = time.perf_counter()
    outputs: list[Any] = ["--output", KEPT / "maia.html", "--also", KEPT / "maia.results.jsonl"]
    subprocess.run([sys.executable, "-m", "dialogue_cli", "analyze", path, *outputs], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{len(records)} chats to a report: {time.perf_counter() - start:.0f} s, {peak:.1f} GiB")


PARTS: dict[str, Callable[[Path, int | None], None]] = {
    "maia": maia,
    "maia_untranslated": maia_untranslated,
    "maia_int8": maia_int8,
    "taught": taught,
    "uss": partial(cross_validated, "uss", ["ratings", "labels"]),
    "sgd": partial(cross_validated, "sgd", ["ratings"]),
    "speed": speed,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--limit", type=int, help="Take only the first so many chats of each corpus.")
    args = parser.parse_args(argv)
    for name in args.only:
        print(f"\n# {name}")
        PARTS[name](args.data, args.limit)


if __name__ == "__main__":
    main()
