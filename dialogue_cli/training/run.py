"""The steps around the stock `Trainer` that both scripts take."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from tqdm import tqdm
from transformers import Trainer, TrainingArguments

from ..output import tell
from .splits import Split

# Checkpoints older than this file are an earlier run's, in the same folder.
START_MARK = ".run_started"


def encode_splits(splits: dict[str, Split], processor: Any, remedy: str) -> dict[str, datasets.Dataset]:
    """Encode every record. Train and dev must be labelled; `remedy` says how. Test is scored if it all is."""
    encoded = {}
    for name, split in splits.items():
        features = []
        for record in tqdm(split.records, desc=f"Encoding {name}", delay=2):
            features.append(record.read(partial(processor.encode, with_labels=True)))
            if name != "test" and "labels" not in features[-1]:
                raise record.error(f"it is unlabelled, and {name} records need labels. {remedy}")
        if cut := sum(any(item["truncated"]) for item in features):
            tell(f"{cut} of {len(features)} {name} records are cut to fit the model's length limits.")
        columns = [key for key in ("input_ids", "length", *processor.padding) if all(key in item for item in features)]
        encoded[name] = datasets.Dataset.from_dict({key: [item[key] for item in features] for key in columns})
    return encoded


def last_whole_checkpoint(folder: str) -> str | None:
    """Return the latest run's last checkpoint. `Trainer` writes its state last, so an unfinished one has none."""
    start = Path(folder, START_MARK)
    since, steps = start.stat().st_mtime_ns if start.exists() else 0, {}
    for path in Path(folder).glob("checkpoint-*/trainer_state.json"):
        if path.stat().st_mtime_ns >= since:
            with suppress(ValueError):
                steps[json.loads(path.read_text(encoding="utf-8"))["global_step"]] = str(path.parent)
    return steps[max(steps)] if steps else None


def checkpoint_to_resume(training: TrainingArguments) -> str | None:
    given = training.resume_from_checkpoint
    return last_whole_checkpoint(training.output_dir) if str(given).lower() in ("last", "true") else given


def train(trainer: Trainer) -> dict[str, Any]:
    """Train, from `--resume_from_checkpoint` if given, and return the metrics."""
    checkpoint, folder = checkpoint_to_resume(trainer.args), trainer.args.output_dir
    if trainer.args.resume_from_checkpoint:
        tell(f"Resuming from {checkpoint}." if checkpoint else f"{folder} has no checkpoint yet, so training starts.")
    if not checkpoint and any(Path(folder).glob("checkpoint-*")):
        Path(folder, START_MARK).touch()
    metrics = trainer.train(resume_from_checkpoint=checkpoint).metrics
    return {**metrics, "train_samples": len(trainer.train_dataset)}


def predict(trainer: Trainer, dataset: datasets.Dataset, prefix: str) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the logits in the dataset's order, and the metrics if it is labelled."""
    strategy = trainer.args.train_sampling_strategy
    trainer.args.train_sampling_strategy = "sequential"  # length grouping would shuffle the output
    order = np.argsort(dataset["length"], kind="stable")[::-1]
    output = trainer.predict(dataset.select(order), metric_key_prefix=prefix)
    trainer.args.train_sampling_strategy = strategy
    return output.predictions[np.argsort(order)], {**output.metrics, f"{prefix}_samples": len(dataset)}


def prediction_files(splits: dict[str, Split], folder: str, suffix: str) -> dict[str, list[Path]]:
    """`predictions` is for test where the run has it, else for dev. Dev always has `eval_predictions`."""
    names = {"dev": ["eval_predictions"], "variant": ["variant_predictions"], "test": []}
    names["test" if "test" in splits else "dev"].append("predictions")
    return {split: [Path(folder, name + suffix) for name in names[split]] for split in names if split in splits}


def exit_on_error(main: Callable[[], object]) -> None:
    """Run a script, ending on bad input with its message and no traceback."""
    try:
        main()
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
