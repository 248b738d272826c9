"""Which of the models given to the demo or the server does which job."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..data.records import Source
from ..inference.bank import ReplyBank, own_bank
from ..inference.loading import Model, is_sentence_encoder, load_for, load_suggester, model_name


@dataclass
class Lineup:
    ranker: Any
    ranker_name: str | None
    suggester: Any
    bank: ReplyBank | None
    analysts: list[Any]


def line_up(models: Sequence[Model], bank: Source, device: Any, precision: str | None = None, **options: Any) -> Lineup:
    """A model for a bank also ranks, unless another does. `options` are `ReplyBank`'s."""
    pipes: dict[str, Any] = {}
    names: dict[Any, str] = {}
    for model in models:
        is_encoder = isinstance(model, str | os.PathLike) and is_sentence_encoder(os.fspath(model))
        if is_encoder and bank is not None:
            pipe = load_suggester(model, device, precision)
        else:
            pipe = load_for(None, model, device, precision=precision)
        job = "suggestion" if getattr(pipe.model.config, "layout", None) == "separate" else pipe.model_task
        if pipes.setdefault(job, pipe) is not pipe:
            raise ValueError(f"{model_name(model)} is a second {job} model. Give one for each task.")
        names[pipe] = model_name(model)
    suggester = pipes.pop("suggestion", None)
    ranker = pipes.pop("response-selection", suggester)
    has_bank = bank is not None or own_bank(suggester)
    replies = ReplyBank(bank, suggester, device=device, precision=precision, **options) if has_bank else None
    return Lineup(ranker, names.get(ranker), suggester, replies, list(pipes.values()))
