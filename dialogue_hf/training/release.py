"""What makes a run's folder a whole repository: the model, its results, its card, and the upload if asked for."""

import json
import platform
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import ModelCardData
from huggingface_hub.utils import validate_repo_id
from transformers import Trainer

from hub_cards.corpora import Corpus, joined, recognise
from hub_cards.metadata import doubts
from hub_cards.model_card import RunFacts, endpoint_files, render_card
from hub_cards.publishing import check_card, connect, full_name, publish
from hub_cards.repositories import model_repository

from ..inference.loading import load
from ..notices import logger
from ..output import open_output, write_json
from .arguments import Settings
from .folder import check_folder, new_model_in
from .lora import merge_lora
from .splits import Split

HYPERPARAMETERS = (
    "learning_rate", "lr_scheduler_type", "warmup_steps", "optim", "adam_beta1", "adam_beta2", "weight_decay",
    "max_grad_norm", "per_device_train_batch_size", "gradient_accumulation_steps", "world_size", "bf16", "fp16", "seed",
)  # fmt: skip


def hardware(device: torch.device) -> str:
    if device.type == "cpu":
        return f"{torch.get_num_threads()} CPU thread(s) ({platform.machine()})"
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def _describe_data(
    script: Any, splits: dict[str, Split], texts_of: Callable[[Any], Sequence[str]]
) -> dict[str, Corpus]:
    """Describe each split as the public corpus that it opens like, unless the flags say otherwise."""
    hub_data = None if Path(script.dataset_name or ".").exists() else script.dataset_name
    stated = {key: value for key in ("name", "terms") if (value := getattr(script, f"data_{key}"))}
    described = {}
    for name, split in splits.items():
        found = [recognise(first.read(texts_of)) for first in (split.first, split.mixed_with, *split.further) if first]
        described[name] = replace(joined(corpus or Corpus(hub_data or "unnamed data") for corpus in found), **stated)
    return described


def write_companions(folder: Path, results: dict[str, Any], card: str) -> None:
    """Write what goes beside a saved model: its results, its card, and what an endpoint needs."""
    write_json(folder / "all_results.json", dict(sorted(results.items())))
    for name, text in {"README.md": card, **endpoint_files()}.items():
        with open_output(folder / name) as stream:
            stream.write(text)


class Release:
    """Make this before `Trainer`: it checks `--push_to_hub` early, and takes the upload over from `Trainer`."""

    def __init__(self, settings: Settings, splits: dict[str, Split], texts_of: Callable[[Any], Sequence[str]]) -> None:
        self.settings, self.repo_id = settings, None
        script, training = settings.script, settings.training
        self.data = _describe_data(script, splits, texts_of)
        self.folder = folder = Path(training.output_dir)
        if "train" in splits:
            check_folder(folder, not (training.resume_from_checkpoint or script.overwrite_output_dir))
        self.trains, self.has_model = "train" in splits, (folder / "config.json").exists()
        if not self.trains and self.has_model and folder.resolve() != Path(script.model_name_or_path or "").resolve():
            raise ValueError(f"{folder} holds another model, whose results would be lost. Give another --output_dir.")
        if training.push_to_hub and not self.trains:
            raise ValueError("This run trains nothing to upload. Use `dialogue-hf publish` for a finished model.")
        if training.push_to_hub:  # Trainer would upload the whole folder, under a card of its own
            training.push_to_hub = False
            name = training.hub_model_id or Path(training.output_dir).resolve().name
            validate_repo_id(name)
            self.repo_id = full_name(api := connect(training.hub_token), name)
            check_card(api, f"---\n{ModelCardData(license=script.license, language=script.language)}\n---\n")
        elif self.trains:
            for doubt in doubts(script.license, script.language):
                logger.warning(doubt.removeprefix("Warning: "))

    def finish(
        self, trainer: Trainer, results: dict[str, Any], extras: Callable[[Path], None] = lambda _: None
    ) -> None:
        """Save the model, or only the results of a run that trained nothing. `extras` writes files beside it."""
        folder, is_writer = self.folder, trainer.is_world_process_zero()
        if self.trains:
            merge_lora(trainer.model.encoder)
            with new_model_in(folder, is_writer) as staging:
                trainer.save_model(str(staging))
                if is_writer:
                    write_companions(staging, results, self._card(trainer, results, staging))
                    extras(staging)
        elif is_writer:
            record = folder / "all_results.json"  # it keeps the training figures of the model that was evaluated
            earlier = json.loads(record.read_text(encoding="utf-8")) if self.has_model and record.exists() else {}
            write_json(record, dict(sorted({**earlier, **results}.items())))
        if is_writer:
            trainer.log_metrics("final", {key: value for key, value in results.items() if not isinstance(value, dict)})
            if self.repo_id:
                self._push(self.repo_id)

    def _card(self, trainer: Trainer, results: dict[str, Any], saved: Path) -> str:
        script, training = self.settings.script, self.settings.training
        hyperparameters = {name: getattr(training, name) for name in HYPERPARAMETERS}
        hyperparameters.update(epochs=trainer.state.epoch, steps=trainer.state.global_step)
        precision = trainer.accelerator.mixed_precision  # a launcher may have set it
        hyperparameters.update(bf16=precision == "bf16", fp16=precision == "fp16", lora_rank=script.lora_rank)
        hyperparameters.update(head_learning_rate=script.head_learning_rate, trainable_layers=script.trainable_layers)
        used = {name: getattr(value, "value", value) for name, value in hyperparameters.items() if value is not None}
        facts = RunFacts(
            results=results,
            hyperparameters=used if trainer.state.global_step else {},
            training_data=self.data.get("train"),
            evaluation_data=self.data.get("dev"),
            evaluation_split="held-out" if script.validation_split else "dev",
            hardware=hardware(training.device),
            language=script.language or next(iter(self.data.values())).language,
            license=script.license,
        )
        # The examples come from the saved files, as a user's answers will. The model in memory may be sharded.
        return render_card(load(saved, device="cpu"), str(self.folder), facts)

    def _push(self, repo_id: str) -> None:
        training = self.settings.training
        try:
            repository = model_repository(training.output_dir, repo_id)
            api, private = connect(training.hub_token), bool(training.hub_private_repo)
            logger.info(f"Published {publish(api, repository, private, training.hub_revision)}")
        except OSError as error:
            words = [
                "dialogue-hf",
                "publish",
                training.output_dir,
                repo_id,
                *["--private"] * bool(training.hub_private_repo),
            ]
            raise OSError(f"{error} The model is saved. To upload it, run: {shlex.join(words)}") from None
