"""Ranking the candidates of many records."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from hub_cards import DEFAULT_RANKER

from ..data.records import Record, Source
from ..data.replies import read_replies
from ..output import tell
from .batch import Runner
from .loading import Model, is_trained


def rank(
    source: Source, model: Model = None, *, layout: str | None = None, encoding: str = "utf-8-sig", **options: Any
) -> list[dict[str, Any]]:
    """Return `{"id", "ranking"}` for each record, in order. Without a model, the default NLI classifier ranks.

    `options` are `device`, `precision`, `batch_size`, `batch_tokens` and `skip_bad`.
    """
    return list(rankings(Runner(source, **options), read_replies(source, encoding), model, layout))


def rankings(runner: Runner, records: Iterable[Record], model: Model, layout: str | None) -> Iterator[dict[str, Any]]:
    """As `rank`, a record at a time."""
    model = model or DEFAULT_RANKER
    pipe = runner.load_for("rank", model, layout)
    if isinstance(model, str | os.PathLike) and not is_trained(str(model)):
        tell(
            f"Ranking with the NLI classifier {model}, untrained for this task. "
            "For better results, train with `python -m dialogue_examples.run_mutual` and give --model."
        )
    for record, (ranking,), _ in runner.results(records, [pipe]):
        yield {"id": record.id, "ranking": ranking}
