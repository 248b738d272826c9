"""Topics, agent runs and the gate, on real chats. Each part keeps `analyze`'s lines in --output-dir."""

import argparse
import json
import random
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

import dialogue_hf as dhf
from dialogue_hf.inference.topic_names import problem_text
from dialogue_hf.judges.exact import EXACT

from .corpora import read_labelled_wmt, read_star

TRIALS, SET_SIZE, RESAMPLES = 200, 150, 2000


def kept_lines(args: argparse.Namespace, name: str, records: Sequence[Any], **options: Any) -> list[Any]:
    if not (path := args.output_dir / f"{name}.json").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(dhf.analyze(records, **options)))
    return json.loads(path.read_text())


def topics(args: argparse.Namespace) -> None:
    """NMI against the task of STAR's single-task chats. Tickets without a topic count as one more."""
    scenarios = {
        chat["DialogueID"]: chat["Scenario"]
        for chat in (json.loads(path.read_bytes()) for path in (args.data / "star" / "dialogues").glob("*.json"))
    }
    train, dev, _ = read_star(args.data / "star")
    records = [each for each in (train if args.train else dev) if not scenarios[each["id"]]["MultiTask"]]
    records = random.Random(0).sample(records, min(len(records), 600))
    tasks = [scenarios[each["id"]]["WizardCapabilities"][0]["Task"].replace("_", " ") for each in records]
    found, listed = (
        [line["topic"]["name"] if line["topic"] else "" for line in dhf.analyze(records, EXACT, topics=spec)]
        for spec in (True, sorted(set(tasks)))
    )
    texts = [problem_text((turn["sender"], " ".join(turn["utterances"])) for turn in each["turns"]) for each in records]
    words = KMeans(len(set(tasks)), n_init=10, random_state=0).fit_predict(TfidfVectorizer().fit_transform(texts))
    print(
        f"{len(records)} chats of {len(set(tasks))} tasks: {len(set(found) - {''})} topics, {found.count('')} with none"
    )
    for name, labels in {
        "found": found,
        "the tasks' names as a list": listed,
        "TF-IDF, given the count": words,
    }.items():
        print(f"NMI, {name}: {normalized_mutual_info_score(tasks, labels):.3f}")
    print(f"With that list, {np.mean(np.array(listed) == tasks):.2f} get their own task, and {listed.count('')} none")
    lines = dhf.analyze([{"turns": each["turns"]} for each in read_labelled_wmt(args.data)], EXACT, topics=True)
    print("wmt:", Counter(line["topic"] and line["topic"]["name"] for line in lines).most_common())


def agent_runs(args: argparse.Namespace) -> None:
    """Each signal's AUC for tau's failed runs, with an interval over its scenarios."""
    runs = list(map(json.loads, (args.data / "tau" / "runs.jsonl").read_bytes().splitlines()))
    lines, failed = kept_lines(args, "tau", runs), np.array([run["reward"] < 1 for run in runs])
    signals = {name: [line["checks"].get(name, {"score": 0})["score"] for line in lines] for name in lines[0]["checks"]}
    signals["messages"] = [len(run["messages"]) for run in runs]
    tasks = np.array([run["task_id"] for run in runs])
    print(f"{failed.sum()} of {len(runs)} runs failed")
    for name, values in signals.items():

        def auc(chosen: np.ndarray, scores: np.ndarray = np.array(values)) -> float:  # noqa: B008
            rows = np.concatenate([np.flatnonzero(tasks == task) for task in chosen])
            return float(roc_auc_score(failed[rows], scores[rows]))

        low, high = stats.bootstrap(
            [np.unique(tasks)], auc, n_resamples=500, method="percentile", rng=0
        ).confidence_interval
        flagged = np.array(values) >= 0.5
        found = f"{(flagged & failed).sum()} of the {flagged.sum()} found failed"
        print(f"{name}: {auc(np.unique(tasks)):.2f} ({low:.2f} to {high:.2f}); {found}")


def gate(args: argparse.Namespace) -> None:
    """How often `--fail-if-worse` fires between random halves of wmt, and between sets with more and fewer failures."""
    records = read_labelled_wmt(args.data)
    lines = kept_lines(args, "wmt", [{"id": each["id"], "turns": each["turns"]} for each in records], topics=True)
    failed, draw = np.array([each["labels"]["fail"] >= 50 for each in records]), np.random.default_rng(0)

    def halves() -> list[np.ndarray]:
        return np.array_split(draw.permutation(len(lines)), 2)

    def unlike_sets() -> list[np.ndarray]:
        bad, good = (draw.permutation(np.flatnonzero(failed == each)) for each in (True, False))
        fewer, more = round(0.3 * SET_SIZE), round(0.5 * SET_SIZE)
        return [np.r_[bad[:fewer], good[: SET_SIZE - fewer]], np.r_[bad[-more:], good[more - SET_SIZE :]]]

    for name, split in {"Random halves": halves, "30% against 50% failed": unlike_sets}.items():
        sides = ([[lines[at] for at in side] for side in split()] for _ in range(TRIALS))
        fired = sum(dhf.compare(old, new, resamples=RESAMPLES)["worse"] for old, new in sides)
        print(f"{name}: it fires in {fired} of {TRIALS} trials", flush=True)


PARTS: dict[str, Callable[[argparse.Namespace], None]] = {"topics": topics, "agent_runs": agent_runs, "gate": gate}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--output-dir", type=Path, default=Path("runs/decisions"))
    parser.add_argument("--train", action="store_true", help="take STAR's training chats, on which settings are chosen")
    args = parser.parse_args(argv)
    for name in args.only:
        print(f"\n# {name}")
        PARTS[name](args)


if __name__ == "__main__":
    main()
