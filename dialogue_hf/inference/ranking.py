"""Ranking the candidates of many records."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from hub_cards import BLEND

from ..data.options import RankOptions
from ..data.records import Record, Source
from ..data.replies import read_replies
from ..output import tell
from .batch import Runner
from .loading import Model, is_trained


def rank(
    source: Source, model: Model = None, *, layout: str | None = None, encoding: str = "utf-8-sig", **options: Any
) -> list[dict[str, Any]]:
    """Return `{"id", "ranking"}` for each record, in order. Without a model, the untrained default ranks.

    `options` are `threshold`, `system_as_context`, `max_context_length`, `device`, `precision`, `batch_size`,
    `batch_tokens` and `skip_bad`.
    """
    own = take_pipeline_options(options)
    return list(rankings(Runner(source, **options), read_replies(source, encoding), model, layout, **own))


def take_pipeline_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that are the pipeline's, and return those that are given."""
    given = RankOptions(*(options.pop(item.name, None) for item in fields(RankOptions)))
    return {name: value for name, value in vars(given).items() if value is not None}


def telling(pipe: Any, **options: Any) -> Any:
    """Return the pipeline with these options. What it has to say is printed, as a command's messages are."""
    pipe = pipe.with_options(**options)
    pipe.processor.notify = tell
    return pipe


def rankings(
    runner: Runner, records: Iterable[Record], model: Model, layout: str | None, **options: Any
) -> Iterator[dict[str, Any]]:
    """As `rank`, a record at a time."""
    model = model or BLEND
    pipe = telling(runner.load_for("rank", model, layout), **options)
    if isinstance(model, str | os.PathLike) and not is_trained(str(model)):
        tell(
            f"Ranking with {model}, untrained for this task. "
            "For better results, train with `dialogue-hf train replies --recipe chat_cpu` and give --model."
        )
    done = rejected = 0
    for record, (ranking,), _ in runner.results(records, [pipe]):
        done, rejected = done + 1, rejected + (not ranking)
        yield {"id": record.id, "ranking": ranking}
    if rejected:
        tell(f"In {rejected:,} of {done:,} records, no candidate reaches the threshold.")
