"""Train IRRGN's head with each part left out or resized, on one frozen encoder, and compare the results.

    python -m benchmarks.ablation --data_dir data/mutual

Flags that are not listed here are those of run_mutual.py, and override the recipe mutual_frozen in every run.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Trainer

from dialogue_hf.evaluation.significance import interval, tukey_hsd
from dialogue_hf.inference.loading import PLAIN_HEAD
from dialogue_hf.notices import logger
from dialogue_hf.output import open_output, write_json
from dialogue_hf.training.arguments import Settings, parse_settings
from dialogue_hf.training.models import is_checkpoint, load_model, optimizer_for
from dialogue_hf.training.mutual import MuTualArguments, read_reply_splits
from dialogue_hf.training.run import encode_splits, exit_on_error, predict
from dialogue_hf.training.splits import sample_training
from dialogue_hf.training.vector_cache import use_vector_cache
from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice
from irrgn_hf.metrics.ranking import item_scores

from .edge_types import study

EXAMPLES = Path(__file__).parent.parent / "examples"
RESAMPLES = 10_000
FULL = {
    "comparator_before": True,
    "comparator_after": True,
    "relational_reasoner": True,
    "scorer": True,
    "num_edge_types": 8,
    "num_graph_layers": 2,
    "centre_edge_inputs": True,
}
NO_ODC = {"comparator_before": False, "comparator_after": False}
# Each variant's row title, and its config fields beside those of the full model.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "full": ("Full model", {}),
    "no_after": ("w/o ODC (After)", {"comparator_after": False}),
    "no_before": ("w/o ODC (Before)", {"comparator_before": False}),
    "no_odc": ("w/o ODC", NO_ODC),
    "no_urr": ("w/o URR", {"relational_reasoner": False}),
    "no_all": ("w/o ALL", {**NO_ODC, "relational_reasoner": False}),
    "plain": ("Plain head", PLAIN_HEAD),
    "types_1": ("T = 1", {"num_edge_types": 1}),
    "uncentred": ("Edge inputs as in the paper", {"centre_edge_inputs": False}),
    "layers_1": ("1 R-GCN layer", {"num_graph_layers": 1}),
    "layers_3": ("3 R-GCN layers", {"num_graph_layers": 3}),
}
STUDIED = ("full", "uncentred")  # the variants whose edge types are described
# For each variant and measure, the scores as (seeds, items).
Scores = dict[str, dict[str, np.ndarray]]


def settings_for(flags: list[str], **fields: Any) -> Settings:
    words = [word for name, value in fields.items() for word in (f"--{name}", str(value))]
    # A variant is scored once, after its last step, so dev chooses nothing.
    words += ["--cache_vectors", "--do_train", "--do_eval", "--eval_strategy", "no", "--save_strategy", "no"]
    recipe = EXAMPLES / "recipes" / "mutual_frozen.yaml"
    return parse_settings(recipe, ["--output_dir", "runs/ablation", *flags, *words], MuTualArguments, IRRGNConfig, "")


def summarise(scores: Scores) -> dict[str, Any]:
    """Average each item over the seeds, and set each variant against the first, item by item."""
    recall = [measures["recall_at_1"].mean(axis=0) for measures in scores.values()]
    tests = tukey_hsd(recall, RESAMPLES, 0) if len(recall) > 1 else {}
    summary = {}
    for row, (name, measures) in enumerate(scores.items()):
        summary[name] = {
            **{measure: float(values.mean()) for measure, values in measures.items()},
            "interval": interval(recall[row], RESAMPLES, 0),
            "seeds": measures["recall_at_1"].mean(axis=1).tolist(),
        }
        if row:
            gap = recall[row] - recall[0]
            summary[name].update(gap=float(gap.mean()), gap_interval=interval(gap, RESAMPLES, 0), p=tests[0, row])
    return summary


def table(summary: dict[str, Any]) -> Iterator[str]:
    yield "| Variant | R@1 | Each seed | Against the first row | p | R@2 | MRR |"
    yield "|---|---|---|---|---|---|---|"
    for name, row in summary.items():
        cells = [
            VARIANTS[name][0],
            "{:.3f} ({:.3f}–{:.3f})".format(row["recall_at_1"], *row["interval"]),
            ", ".join(f"{value:.3f}" for value in row["seeds"]),
            "{:+.3f} ({:+.3f} to {:+.3f})".format(row["gap"], *row["gap_interval"]) if "gap" in row else "",
            f"{row['p']:.2f}" if "p" in row else "",
            f"{row['recall_at_2']:.3f}",
            f"{row['mrr']:.3f}",
        ]
        yield f"| {' | '.join(cells)} |"


def main(argv: Sequence[str] | None = None) -> dict[str, Any]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS), help="Default: all.")
    parser.add_argument("--seeds", "--seed", nargs="+", type=int, default=[1, 2, 3], help="Default: 1 2 3.")
    args, flags = parser.parse_known_args(argv)
    settings = settings_for(flags)
    if taken := sorted(settings.config_flags.keys() & FULL.keys()):
        raise ValueError(f"--{taken[0]} is what the variants change. Leave it out, and choose with --variants.")
    if settings.script.plain_head:
        raise ValueError("The plain head is one of the variants. Use --variants plain in place of --plain_head.")
    if is_checkpoint(settings):
        raise ValueError("Each variant needs a new head. Give --model_name_or_path an encoder, not a trained model.")

    splits = read_reply_splits(settings, EXAMPLES / "samples" / "replies")
    if "dev" not in splits or len(splits["dev"].records) < 2:
        raise ValueError("The variants need two or more dev items. Give --validation_file or --validation_split.")
    splits = {name: splits[name] for name in ("train", "dev")}
    sample_training(splits, settings)
    model, processor = load_model(settings, IRRGNForMultipleChoice)
    variants = [name for name in dict.fromkeys(args.variants) if name != "plain" or model.config.nli_head]
    if not variants:
        raise ValueError("This encoder has no NLI head. Choose other --variants.")
    data = encode_splits(splits, processor, "Give it 'answers' (a letter) or 'label' (an index).")
    data, collate = use_vector_cache(settings, model, processor, data)
    dev = data["dev"]

    scores: Scores = {}
    studies: dict[str, list[Any]] = {}
    for name in variants:
        runs = []
        for seed in dict.fromkeys(args.seeds):
            run = settings_for(flags, **{**FULL, **VARIANTS[name][1]}, seed=seed)
            model, _ = load_model(run, IRRGNForMultipleChoice)
            trainer = Trainer(
                model=model,
                args=run.training,
                train_dataset=data["train"],
                data_collator=collate,
                optimizer_cls_and_kwargs=optimizer_for(model, run),
            )
            trainer.train()
            logits, _ = predict(trainer, dev, "eval")
            rows = [row[: len(options)] for row, options in zip(logits, dev["option_mask"], strict=True)]
            runs.append(item_scores(rows, dev["labels"]))
            logger.info(f"{VARIANTS[name][0]}, seed {seed}: R@1 {runs[-1]['recall_at_1'].mean():.3f}")
            if name in STUDIED:
                found = study(model.eval(), splits["dev"].records, lambda index: collate([dev[index]]))
                studies.setdefault(name, []).append(found)
        scores[name] = {measure: np.array([each[measure] for each in runs]) for measure in runs[0]}

    summary, folder = summarise(scores), Path(settings.training.output_dir)
    results = {"train_samples": len(data["train"]), "eval_samples": len(dev), "variants": summary, "studies": studies}
    write_json(folder / "ablation.json", results)
    for target in (folder / "ablation.md", None):
        with open_output(target) as stream:
            print(*table(summary), sep="\n", file=stream)
    return results


if __name__ == "__main__":
    exit_on_error(main)
