"""How well a judge finds failed chats, nuggets and ratings, beside the simplest baselines.

    python -m benchmarks.support --only wmt maia --model support

It reads data/maia, data/wmt, data/wmt_labels.jsonl and corpus/.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.pipeline import make_pipeline

import dialogue_hf as dhf
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_hf.evaluation.agreement import auc, measure_systems, rank_correlation
from dialogue_hf.judges.check_files import read_checks
from dialogue_hf.output import open_output
from hub_cards.model_card import with_interval

from . import support_data
from .support_data import TestSet

RATINGS, DRAWS, BINS = 30, 10, 5


def show(title: str, scores: dict[str, Any]) -> None:
    print(
        f"{title}: " + "; ".join(f"{name} {with_interval(s)} [{s['value']:.3f}]" for name, s in scores.items()),
        flush=True,
    )


def chat_texts(records: Sequence[Any]) -> list[str]:
    return [" ".join(read_dialogue(record).texts) for record in records]


def _turns(chats: TestSet, side: str) -> tuple[list[str], np.ndarray]:
    """Return one side's texts, and which of all the turns they are."""
    dialogues = [read_dialogue(record) for record in chats.records]
    own = np.array([sender == side for dialogue in dialogues for sender in dialogue.senders])
    return [text for text, keep in zip((t for d in dialogues for t in d.texts), own, strict=True) if keep], own


def tf_idf(model: Any) -> Any:
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2), model)


@cache
def _training() -> TestSet:
    return support_data.written("chats")


def tf_idf_scores(chats: TestSet, targets: np.ndarray) -> np.ndarray:
    """Fit ridge regression to the corpus's whole chats, and score these."""
    return tf_idf(Ridge()).fit(chat_texts(_training().records), targets).predict(chat_texts(chats.records))


def tf_idf_nuggets(chats: TestSet) -> np.ndarray:
    """Fit logistic regression to each side's turns in the corpus, and label these."""
    labels = np.empty(len(chats.nuggets), object)
    for side in ("customer", "helpdesk"):
        (known, rows), (asked, places) = _turns(_training(), side), _turns(chats, side)
        model = tf_idf(LogisticRegression(C=10, max_iter=1000, class_weight="balanced"))
        labels[places] = model.fit(known, np.array(_training().nuggets)[rows]).predict(asked)
    return labels


def measure(chats: TestSet, args: argparse.Namespace, **options: Any) -> list[Any]:
    lines: list[Any] = dhf.analyze(chats.records, args.model, precision=args.precision, **options)
    for name, truth in chats.checks.items():
        scores = np.array([line["risk"] if name == "unresolved" else line["checks"][name]["score"] for line in lines])
        systems = {"ours": scores, "TF-IDF": tf_idf_scores(chats, _training().checks[name]), "turns": chats.lengths}
        show(f"AUC of {name}, {truth.sum()} of {len(truth)}", measure_systems(auc, truth, systems))
        precision, recall, *_ = precision_recall_fscore_support(truth, scores >= 0.5, average="binary", zero_division=0)
        print(f"  from 0.5: {(scores >= 0.5).sum()} chats, precision {precision:.2f}, recall {recall:.2f}")
        if name == "unresolved":
            observed, predicted = calibration_curve(truth, scores, n_bins=BINS)
            counts = np.histogram(scores, BINS, (0, 1))[0]
            rows = zip(predicted, observed, counts[counts > 0], strict=True)
            print("  mean risk, share failed (chats):", "; ".join("{:.2f}, {:.2f} ({})".format(*row) for row in rows))
    for name, truth in chats.ratings.items() if "quality" in lines[0] else ():
        expected = np.array([line["quality"][name]["expected"] for line in lines])
        systems = {"ours": expected, "TF-IDF": tf_idf_scores(chats, _training().ratings[name]), "turns": -chats.lengths}
        show(f"Rank correlation of {name}", measure_systems(rank_correlation, truth, systems))
    if chats.nuggets and "nuggets" in lines[0]:
        found = {"ours": [turn["label"] for line in lines for turn in line["nuggets"]], "TF-IDF": tf_idf_nuggets(chats)}
        for name, labels in found.items():
            each = f1_score(chats.nuggets, labels, average=None)
            print(
                f"Nugget macro-F1, {name}: {each.mean():.3f}",
                dict(zip(sorted(set(chats.nuggets)), each.round(2).tolist(), strict=True)),
            )
    return lines


def upset_turns(chats: TestSet, args: argparse.Namespace) -> None:
    """Score each customer turn by the model's own log-odds for it."""
    pipe, rows = dhf.load(args.model, precision=args.precision), []
    column = [check.name for check in pipe.model.config.predicted_checks].index("upset")
    for number, record in enumerate(chats.records):
        dialogue, (output,) = read_dialogue(record), pipe.model_outputs([pipe.preprocess(record)])
        for votes, text, logit in zip(
            dialogue.nuggets, dialogue.texts, output["logits"][1:, column].tolist(), strict=True
        ):
            rows += [("upset" in votes, logit, len(text), number)] * bool(votes)
    truth, logits, lengths, numbers = map(np.array, zip(*rows, strict=True))
    show(
        f"AUC of {truth.sum()} upset turns of {len(truth)}",
        measure_systems(auc, truth, {"ours": logits, "length": lengths}, numbers),
    )


def maia(args: argparse.Namespace) -> None:
    measure(chats := support_data.maia(args.data), args)
    if args.model != "zero-shot":
        upset_turns(chats, args)


def thirty_ratings(args: argparse.Namespace) -> None:
    """Run `train ratings` on thirty chats drawn at random, and score the others."""
    for name, chats in {"maia": support_data.maia(args.data), "wmt": support_data.wmt(args.data)}.items():
        found = []
        for seed in range(args.draws):
            known, rest = np.split(np.random.default_rng(seed).permutation(len(chats.records))[:180], [RATINGS])
            rated = [{"turns": chats.records[n]["turns"], "rating": int(chats.ratings["A"][n])} for n in known]
            with tempfile.TemporaryDirectory() as folder:
                dhf.train("ratings", rated, folder)
                lines: list[Any] = dhf.analyze([chats.records[n] for n in rest], folder, precision=args.precision)
            scores = np.array([(-line["quality"]["rating"]["expected"], line["risk"]) for line in lines]).T
            truth = chats.checks["unresolved"][rest], -chats.ratings["A"][rest]
            found.append(
                [each(own, row) for each, own in zip((auc, rank_correlation), truth, strict=True) for row in scores]
            )
        print(
            name, "AUC with ratings {:.3f}, without {:.3f}; rank correlation {:.3f}, {:.3f}".format(*np.mean(found, 0))
        )


def own_checks(args: argparse.Namespace) -> None:
    """Compare what a plain sentence is `about`: its subject's turns, or the whole dialogue."""
    cases = [json.loads(line) for line in Path("corpus/own_checks.jsonl").read_bytes().splitlines()]
    truth, found = np.array([case["holds"] for case in cases]), dict[str, list[float]]()
    judge = dhf.load("zero-shot", precision=args.precision)
    for case in cases:
        subject = "helpdesk" if case["sentence"].startswith("The agent") else "customer"
        checks = read_checks({about: {"sentence": case["sentence"], "about": about} for about in (subject, "dialogue")})
        judge.info.checks = checks
        judge.load()
        turns = [{"sender": sender, "utterances": [text]} for sender, text in case["turns"]]
        (findings,) = judge.scorer(checks, [read_dialogue({"turns": turns})])
        for name, finding in zip(("subject", "dialogue"), findings, strict=True):
            found.setdefault(name, []).append(finding.score)
    for side in ("The agent", "The customer", ""):
        rows = np.array([case["sentence"].startswith(side) for case in cases])
        for name, scores in found.items():
            own = np.array(scores)[rows]
            precision, recall, *_ = precision_recall_fscore_support(truth[rows], own >= 0.5, average="binary")
            figures = f"AUC {auc(truth[rows], own):.2f}, precision {precision:.2f}, recall {recall:.2f}"
            print(f"{side or 'All':13} {name:9} {figures}")


def speed(args: argparse.Namespace) -> None:
    """Time the command from start to exit, and the judging alone."""
    records = support_data.maia(args.data).records[: args.limit]
    with tempfile.TemporaryDirectory() as folder:
        with open_output(path := Path(folder, "maia.jsonl")) as stream:
            stream.writelines(json.dumps(record) + "\n" for record in records)
        flags = [
            "--model",
            args.model,
            "--output",
            Path(folder, "maia.html"),
            *["--precision", args.precision] * bool(args.precision),
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "dialogue_cli", "analyze", path, *flags], check=True)
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"{len(records)} chats to a report: {seconds:.1f} s, {peak:.2f} GB")
    if args.model != "zero-shot":  # which is so slow that starting hardly counts
        dhf.analyze(records[:2], model := dhf.load(args.model, precision=args.precision))
        start = time.perf_counter()
        dhf.analyze(records, model)
        print(f"With the model loaded: {len(records) / (time.perf_counter() - start):.1f} chats a second")


PARTS: dict[str, Callable[[argparse.Namespace], object]] = {
    "wmt": lambda args: measure(support_data.wmt(args.data), args),
    "held_out": lambda args: measure(support_data.written("held_out"), args),
    "maia": maia,
    "maia_untranslated": lambda args: measure(support_data.maia(args.data, english=False), args, language="de"),
    "thirty_ratings": thirty_ratings,
    "own_checks": own_checks,
    "speed": speed,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--model", default="support", help="support, zero-shot, or a checkpoint")
    parser.add_argument("--precision")
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--draws", type=int, default=DRAWS, help="for thirty_ratings")
    parser.add_argument("--limit", type=int, help="for speed: take only the first so many chats")
    args = parser.parse_args(argv)
    for name in args.only:
        print(f"\n# {name}")
        PARTS[name](args)


if __name__ == "__main__":
    main()
