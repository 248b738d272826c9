"""The one way to train: a `Task` supplies data, model and metrics, and `run` takes it through the stock `Trainer`."""

import io
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from ..notices import logger
from .arguments import ScriptArguments, Settings
from .models import optimizer_for
from .release import Release
from .run import train

Results = dict[str, Any]


class Task:
    """A subclass's constructor reads and checks the data, makes the model, and sets these attributes."""

    settings: Settings
    release: Release  # made before the model, since it checks the output folder
    model: Any
    processor: Any
    train_data: Any = None
    eval_data: Any = None  # chooses the best checkpoint
    collate: Callable[[Any], dict[str, torch.Tensor]] | None = None  # `None` is the processor's
    compute_metrics: Callable[[Any], dict[str, float]] | None = None

    def fit(self, trainer: Trainer) -> Results:
        """Train, and then fit whatever else needs the trained model."""
        return {} if self.train_data is None else train(trainer)

    def evaluate(self, trainer: Trainer) -> Results:
        """Return the figures for `all_results.json` and the card."""
        return {}

    def save_extras(self, folder: Path) -> None:
        """Write any further files that belong beside the model."""


def run(task: Task) -> Results:
    """Fit and evaluate the task's model, and save it with its results and its card."""
    trainer = Trainer(
        model=task.model,
        args=task.settings.training,
        train_dataset=task.train_data,
        eval_dataset=task.eval_data,
        data_collator=task.collate or task.processor.collate,
        processing_class=task.processor,
        compute_metrics=task.compute_metrics,
        optimizer_cls_and_kwargs=optimizer_for(task.model, task.settings),
    )
    results = task.fit(trainer)
    results |= task.evaluate(trainer)
    task.release.finish(trainer, results, task.save_extras)
    return results


def run_quietly(task: Task, use: str) -> Results:
    """`run` for `dhf.train`: it prints nothing, and leaves no checkpoints. `use` names the command for the model."""
    with tempfile.TemporaryDirectory() as checkpoints, redirect_stdout(io.StringIO()):
        task.settings.training.output_dir = checkpoints
        results = run(task)
    logger.info(f"Saved the model in {task.release.folder}. Give that folder to {use}.")
    return results


class _OneDevice(TrainingArguments):
    n_gpu = property(lambda self: min(1, TrainingArguments.n_gpu.fget(self)))  # `DataParallel` would split a bank


def fixed_settings(folder: Path, device: torch.device, script: ScriptArguments, **training: Any) -> Settings:
    """Return the settings of a task that has no recipe. The keywords are `TrainingArguments`."""
    defaults = {"warmup_steps": 0.05, "save_strategy": "no", "remove_unused_columns": False, "disable_tqdm": False}
    hardware = {"use_cpu": device.type == "cpu", "dataloader_pin_memory": False}
    return Settings(script, _OneDevice(str(folder), **defaults | hardware | training), {}, {})
