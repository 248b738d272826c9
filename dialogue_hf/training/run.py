"""Steps around the stock `Trainer` that the tasks share: encoding, resuming and predicting."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
from tqdm import tqdm
from transformers import Trainer, TrainingArguments

from hub_cards.checkpoints import reading_weights
from irrgn_hf.processing_irrgn import with_alike_labels

from ..notices import as_script_flag, logger, naming_options
from ..terminal import printable
from .folder import START_MARK, last_whole_checkpoint
from .splits import Split

DATA_MARK = ".training_data"  # a hash of what the folder's latest run trains on


def encode_splits(splits: dict[str, Split], processor: Any, remedy: str) -> dict[str, datasets.Dataset]:
    """Encode every record. Train and dev must be labelled; `remedy` says how. Test is scored if it all is."""
    encoded, processor.notify = {}, logger.info
    for name, split in splits.items():
        features = []
        for record in tqdm(split.records, desc=f"Encoding {name}", delay=2):
            features.append(record.read(partial(processor.encode, with_labels=True)))
            if name != "test" and "labels" not in features[-1]:
                raise record.error(f"it is unlabelled, and {name} records need labels. {remedy}")
        if cut := sum(any(item["truncated"]) for item in features):
            logger.info(f"{cut} of {len(features)} {name} records are cut to fit the model's length limits.")
        features = list(with_alike_labels(features))
        columns = [key for key in ("input_ids", "length", *processor.padding) if all(key in item for item in features)]
        encoded[name] = datasets.Dataset.from_dict({key: [item[key] for item in features] for key in columns})
    return encoded


def checkpoint_to_resume(training: TrainingArguments) -> str | None:
    given = training.resume_from_checkpoint
    return last_whole_checkpoint(training.output_dir) if str(given).lower() in ("last", "true") else given


def _fingerprint(dataset: Any) -> str:
    digest = hashlib.sha256()
    for item in dataset:
        parts = [item.get("input_ids"), item.get("labels")] if isinstance(item, Mapping) else item
        digest.update(json.dumps(parts, default=str).encode())
    return digest.hexdigest()


def _suit_fsdp(trainer: Trainer) -> None:
    plugin = getattr(trainer.accelerator.state, "fsdp_plugin", None)
    if plugin and hasattr(trainer.model.encoder, "peft_config"):
        raise ValueError("LoRA's adapters cannot be merged into sharded weights. Use DDP, or leave out --lora_rank.")
    if plugin and plugin.activation_checkpointing:
        logger.info(
            "Trainer checkpoints the activations in place of FSDP, whose way gives wrong gradients with dropout."
        )
        plugin.activation_checkpointing, trainer.args.activation_checkpointing = False, True


def train(trainer: Trainer) -> dict[str, Any]:
    """Train, from `--resume_from_checkpoint` if given, and return the metrics."""
    checkpoint, folder = checkpoint_to_resume(trainer.args), trainer.args.output_dir
    if trainer.args.resume_from_checkpoint:
        logger.info(
            f"Resuming from {checkpoint}." if checkpoint else f"{folder} has no checkpoint yet, so training starts."
        )
    _suit_fsdp(trainer)
    data = _fingerprint(trainer.train_dataset)
    if checkpoint:
        mark = Path(checkpoint).parent / DATA_MARK
        if mark.exists() and mark.read_text(encoding="utf-8") != data:
            raise ValueError(
                f"{checkpoint} was trained on other data, or under other length limits. Resume with that run's data "
                "and flags, or give the checkpoint as --model_name_or_path to train it further on these."
            )
    if trainer.is_world_process_zero():
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, DATA_MARK).write_text(data, encoding="utf-8")
        if not checkpoint:
            Path(folder, START_MARK).touch()
    with reading_weights(checkpoint or folder):
        metrics = trainer.train(resume_from_checkpoint=checkpoint).metrics
    return {**metrics, "train_samples": len(trainer.train_dataset)}


@contextmanager
def _keeping_precision(trainer: Trainer) -> Iterator[None]:
    """Restore the exact weights after the block, in which `--bf16_full_eval` has `Trainer` round them."""
    rounds = trainer.args.bf16_full_eval or trainer.args.fp16_full_eval
    exact = {name: weight.to("cpu", copy=True) for name, weight in trainer.model.state_dict().items() if rounds}
    yield
    if rounds:
        trainer.model.float().load_state_dict(exact)


def predict(trainer: Trainer, dataset: datasets.Dataset, prefix: str) -> tuple[np.ndarray, dict[str, Any]]:
    """Return the logits in the dataset's order, and the metrics if it is labelled."""
    strategy = trainer.args.train_sampling_strategy
    trainer.args.train_sampling_strategy = "sequential"  # length grouping would shuffle the output
    order = np.argsort(dataset["length"], kind="stable")[::-1]
    with _keeping_precision(trainer):
        output = trainer.predict(dataset.select(order), metric_key_prefix=prefix)
    trainer.args.train_sampling_strategy = strategy
    return output.predictions[np.argsort(order)], {**output.metrics, f"{prefix}_samples": len(dataset)}


def prediction_files(splits: dict[str, Split], folder: str, suffix: str) -> dict[str, list[Path]]:
    """Return each split's files: `predictions` for test if there is one, else for dev, and `eval_predictions`."""
    names = {"dev": ["eval_predictions"], "variant": ["variant_predictions"], "test": []}
    names["test" if "test" in splits else "dev"].append("predictions")
    return {split: [Path(folder, name + suffix) for name in names[split]] for split in names if split in splits}


def exit_on_error(main: Callable[[], object]) -> None:
    """Run a script, ending on bad input or Ctrl-C with a message and no traceback."""
    try:
        with naming_options(as_script_flag):
            main()
    except (ValueError, OSError) as error:
        sys.exit(f"error: {printable(error)}")
    except KeyboardInterrupt:
        logger.info("Interrupted. If a checkpoint was saved, --resume_from_checkpoint last goes on from it.")
        sys.exit(130)
