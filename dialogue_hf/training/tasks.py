"""`dhf.train`: which way of training a task and its data take."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..data.options import TicketOptions
from ..data.records import Source, paths_of, source_name
from ..data.replies import has_candidates
from ..data.tickets import read_tickets
from ..inference.analysis import split_options
from ..inference.loading import choose_device
from ..inference.precision import check_precision, fastest
from . import few_labels, teaching
from .candidates import MIXED_RECIPE, RECIPE, train_reranker
from .folder import check_folder
from .mixing import labelled_source, log_source
from .replies import ReplyOptions, train_on_logs

TASKS = ("replies", *few_labels.MODELS, "checks")
# Options that only some tasks have.
OWN_OPTIONS = {
    ("replies",): ("bank", "accuracy", "config", "recipe", "wrong_replies"),
    ("replies", "checks"): ("epochs",),
    ("checks",): ("max_tickets",),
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
            raise ValueError(f"--{given[0].replace('_', '-')} is only for {' and '.join(tasks)}. Leave it out.")
    device, name, folder = choose_device(options.pop("device", None)), source_name(source), Path(output_dir)
    check_precision(options.get("precision"), device)
    if task == "checks":
        return teaching.teach(source, folder, device=device, **options)
    if task != "replies":
        return few_labels.train(task, source, output_dir, device=device, **options)
    recipe, kinds = options.pop("recipe", None), options.pop("wrong_replies", None)
    own, reading = split_options(options, ReplyOptions, TicketOptions)
    chosen, tickets = ReplyOptions(**own), TicketOptions(**reading)
    source = list(source) if isinstance(source, Iterator) else source  # it is read twice
    parts = [(part, has_candidates(part, tickets.encoding)) for part in paths_of(source) or [source]]
    if not (recipe or kinds or any(is_labelled for _, is_labelled in parts)):
        logs = list(read_tickets(source, tickets))
        check_folder(folder, discards_checkpoints=True)
        return train_on_logs(logs, name, folder, chosen, device, tickets.encoding)
    if unused := sorted(own.keys() & {"bank", "accuracy"}):
        raise ValueError(f"A reranker's records have their own candidates, so --{unused[0]} has no use. Leave it out.")
    precision = fastest(device) if chosen.precision == "auto" else chosen.precision
    if precision == "int8":
        raise ValueError(f"Training on the candidates of {name} changes the encoder, which int8 cannot. Use auto.")
    flags = {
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
    recipe = recipe or (RECIPE if all(is_labelled for _, is_labelled in parts) else MIXED_RECIPE)
    return train_reranker(sources, name, folder, flags | dict(chosen.config), str(recipe))
