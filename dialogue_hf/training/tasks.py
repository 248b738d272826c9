"""`dhf.train`: choosing the `Task` for a name and its data."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from ..data.options import LLMOptions, TicketOptions
from ..data.records import Source, paths_of, source_name
from ..data.replies import has_candidates
from ..data.tickets import read_tickets
from ..inference.analysis import split_options
from ..inference.loading import choose_device
from ..inference.precision import check_precision, fastest
from .bank_task import BankTask, ReplyOptions
from .distillation_task import DistillationTask
from .few_labels_task import FewLabelsTask
from .mixing import LOG_RECIPE, labelled_source, log_source
from .reranker_task import HeldOutRerankerTask
from .runner import Task, run_quietly
from .splits import whole_split

TASKS = ("replies", "ratings", "labels", "checks")
RECORDS_RECIPE = "mutual_small"
# Options that only some tasks have.
OWN_OPTIONS = {
    ("replies",): ("bank", "accuracy", "config", "recipe", "wrong_replies"),
    ("replies", "checks"): ("epochs",),
    ("checks",): ("max_tickets", "teacher", "labels", "redact", *(item.name for item in fields(LLMOptions))),
    ("ratings", "labels", "checks"): ("checks",),
    ("ratings", "labels"): ("scale", "label_columns", "rating_columns"),
}


def train(task: str, source: Source, output_dir: str | Path, **options: Any) -> dict[str, Any]:
    """Save a model that has learned `"replies"`, `"ratings"`, `"labels"` or `"checks"`; return its held-out scores.

    `options` are the flags of `dialogue-hf train`, with underscores. One that is `None` counts as not given.
    """
    if task not in TASKS:
        raise ValueError(f"The task is {task!r}. Use one of: {', '.join(TASKS)}.")
    options = {name: value for name, value in options.items() if value is not None}
    for tasks, names in OWN_OPTIONS.items():
        if task not in tasks and (given := [name for name in names if name in options]):
            raise ValueError(f"`{given[0]}=` is only for {' and '.join(tasks)}. Leave it out.")
    device, folder = choose_device(options.pop("device", None)), Path(output_dir)
    check_precision(options.get("precision"), device)
    if task == "checks":
        return run_quietly(DistillationTask(source, folder, device, **options), "analyze")
    if task != "replies":
        return run_quietly(FewLabelsTask(task, source, folder, device, **options), "analyze")
    chosen = _reply_task(source, folder, device, options)
    return run_quietly(chosen, "suggest or serve" if isinstance(chosen, BankTask) else "rank or serve")


def _reply_task(source: Source, folder: Path, device: torch.device, options: dict[str, Any]) -> Task:
    """Return a bank's task for raw logs alone, and a reranker's for candidates, a recipe or wrong replies."""
    name = source_name(source)
    recipe, kinds = options.pop("recipe", None), options.pop("wrong_replies", None)
    own, reading = split_options(options, ReplyOptions, TicketOptions)
    chosen, tickets = ReplyOptions(**own), TicketOptions(**reading)
    source = list(source) if isinstance(source, Iterator) else source  # it is read twice
    parts = [(part, has_candidates(part, tickets.encoding)) for part in paths_of(source) or [source]]
    if not (recipe or kinds or any(is_labelled for _, is_labelled in parts)):
        logs = list(read_tickets(source, tickets))
        return BankTask(whole_split(name, logs), folder, chosen, device, tickets.encoding)
    if unused := sorted(own.keys() & {"bank", "accuracy"}):
        raise ValueError(f"A reranker's records have their own candidates, so `{unused[0]}=` has no use. Leave it out.")
    precision = fastest(device) if chosen.precision == "auto" else chosen.precision
    if precision == "int8":
        raise ValueError(f"Training on the candidates of {name} changes the encoder, which int8 cannot. Use auto.")
    flags = {
        "output_dir": folder,
        "bf16": precision == "bf16" or None,
        "fp16": precision == "fp16" or None,
        "model_name_or_path": chosen.encoder,
        "num_train_epochs": own.get("epochs"),
        "language": chosen.language,
        "seed": chosen.seed,
        "use_cpu": device.type == "cpu",
        "wrong_replies": [kinds] if isinstance(kinds, str) else kinds,
    }
    sources = [
        labelled_source(part, tickets.encoding) if is_labelled else log_source(part, tickets)
        for part, is_labelled in parts
    ]
    recipe = recipe or (RECORDS_RECIPE if all(is_labelled for _, is_labelled in parts) else LOG_RECIPE)
    return HeldOutRerankerTask(sources, name, str(recipe), flags | dict(chosen.config))
