"""Sorting the models that the demo or the server was given by their task."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..data.records import Source
from ..inference.loading import Model, is_sentence_encoder, model_name, suggests, task_of
from ..inference.runner import Runner
from ..inference.suggestions import ReplyBank, own_bank
from ..judges.check_files import is_zero_shot


@dataclass
class ServedModels:
    ranker: Model
    ranker_name: str | None
    suggester: Model
    bank: ReplyBank | None
    judges: list[Model]


def load_served_models(runner: Runner, models: Sequence[Model], bank: Source, **options: Any) -> ServedModels:
    """Load and sort the models. One for a bank also ranks, unless another does. `options` are `ReplyBank`'s."""
    by_kind: dict[Any, Any] = {}
    names = {}
    for model in models:
        is_encoder = bank is not None and isinstance(model, str | os.PathLike) and is_sentence_encoder(str(model))
        # The zero-shot judge stays a name, since its classifiers depend on the language.
        loaded = model if is_zero_shot(model) else runner.load(model, "suggest" if is_encoder else None)
        kind = "suggestion" if suggests(loaded) else getattr(loaded, "model_task", id(loaded))
        kind = "response-selection" if task_of(loaded) == "rank" and kind != "suggestion" else kind
        if by_kind.setdefault(kind, loaded) is not loaded:
            raise ValueError(f"{model_name(model)} is a second {kind} model. Give one for each task.")
        names[id(loaded)] = model_name(model)
    suggester = by_kind.pop("suggestion", None)
    ranker, replies = by_kind.pop("response-selection", suggester), None
    if bank is not None or own_bank(suggester):
        replies = ReplyBank(bank, suggester, device=runner.device, precision=runner.precision, **options)
    return ServedModels(ranker, names.get(id(ranker)), suggester, replies, list(by_kind.values()))
