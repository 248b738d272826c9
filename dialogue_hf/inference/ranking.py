"""Ranking with any `Ranker`: reading, batching, sorting and the threshold."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields, replace
from typing import Any, TypedDict

from dialogue_common.common_pipeline import BATCH_SIZE, windows
from irrgn_hf.items import Item, read_item
from irrgn_hf.pipeline_irrgn import NO_FIT, RankedCandidate, sorted_candidates

from ..data.disk_sort import batched
from ..data.options import RankOptions
from ..data.records import Record, Source
from ..data.replies import read_replies
from ..notices import logger
from ..pretrained.adapters import REPLIES
from ..rankers.interface import CandidateScores, Ranker
from ..rankers.irrgn import PipelineRanker
from .loading import Model, is_trained, model_name
from .runner import Runner

FITS = 0.5  # the `fit` from which the demo takes a reply to fit
CHARACTERS_PER_TOKEN = 4  # roughly, to size a window before any text is tokenized


class Ranking(TypedDict):
    id: str | int | float
    ranking: list[RankedCandidate]


def take_rank_options(options: dict[str, Any]) -> RankOptions:
    """Remove the fields of `RankOptions` from these keywords, and return them."""
    return RankOptions(*(options.pop(item.name, None) for item in fields(RankOptions)))


def _size(item: Item) -> int:
    return sum(map(len, (*item.turns, *item.candidates, item.context))) // CHARACTERS_PER_TOKEN


class Reranker:
    """A ranker, with all that is the same for every ranker."""

    def __init__(
        self, runner: Runner, model: Model = None, options: RankOptions | None = None, layout: str | None = None
    ) -> None:
        self.name, self.options = model_name(model or REPLIES), options or RankOptions()
        loaded, self.threshold, self.top_k = runner.load(model, "rank", layout), self.options.threshold, None
        self.ranker: Ranker = loaded
        if not isinstance(loaded, Ranker):
            given = {name: value for name, value in asdict(self.options).items() if value is not None}
            self.ranker = PipelineRanker(loaded.with_options(**given), runner.batch_size, runner.batch_tokens)
            self.threshold, self.top_k = self.ranker.threshold, self.ranker.top_k
        elif self.options.max_context_length:
            raise ValueError(f"{self.name} has no tokenizer of ours to count with. Leave out `max_context_length=`.")

    def read(self, record: Any, logged: set[str] | None = None) -> Item:
        """Check a record and return its item. A warning is logged unless it is in `logged`, to which it is added."""
        item, logged = replace(read_item(record), record=record), set() if logged is None else logged
        if isinstance(self.ranker, PipelineRanker):
            for warning in self.ranker.warnings_for(item):
                if warning not in logged:
                    logged.add(warning)
                    logger.info(warning)
        elif self.options.system_as_context:
            item = replace(item, context=" ".join([*item.instructions, item.context]).strip(), instructions=[])
        return item

    def score(self, items: Sequence[Item]) -> list[CandidateScores]:
        """Return the ranker's scores, checked against the items."""
        answers = list(self.ranker.score(items))
        if len(answers) != len(items):
            raise ValueError(f"{self.name} gave {len(answers)} answers for {len(items)} items.")
        for item, scores in zip(items, answers, strict=True):
            logits = scores.get("logits", ()) if isinstance(scores, dict) else ()
            counts = {len(logits), len(scores.get("fits", logits))} if len(logits) else {0}
            if counts != {len(item.candidates)} or not all(map(math.isfinite, logits)):
                raise ValueError(
                    f"{self.name} gave {scores!r:.200} for {len(item.candidates)} candidates. It must give "
                    '{"logits": [a finite number for each]}, and as many of any "fits".'
                )
        return answers

    def ranked(self, item: Item, scores: CandidateScores, whole: bool = False) -> list[RankedCandidate]:
        """Return the candidates best first: those that the threshold and `top_k` keep or, with `whole`, all."""
        threshold, top_k = (None, None) if whole else (self.threshold, self.top_k)
        if threshold is not None and "fits" not in scores:
            raise ValueError(NO_FIT)
        count, logits = len(item.candidates), list(map(float, scores["logits"]))
        fits: list[float | None] = [*map(float, scores["fits"])] if "fits" in scores else [None] * count
        truncated = scores.get("truncated", [False] * count)
        return sorted_candidates(item.candidates, logits, fits, truncated, threshold)[:top_k]


def rankings(
    runner: Runner, records: Iterable[Record], model: Model, layout: str | None, options: RankOptions
) -> Iterator[Ranking]:
    """As `rank`, a record at a time."""
    reranker = Reranker(runner, model, options, layout)
    if isinstance(model, str | os.PathLike | None) and not is_trained(reranker.name):
        logger.info(f"Ranking with {reranker.name}, untrained for this task. The default `model=` is trained.")
    yield from ranked_records(runner, reranker, records)


def ranked_records(runner: Runner, reranker: Reranker, records: Iterable[Record]) -> Iterator[Ranking]:
    logged: set[str] = set()
    done = cut = rejected = 0
    usable = runner.usable(records, lambda data: reranker.read(data, logged))
    with runner.progress("records") as progress:
        for window in windows(usable, lambda entry: _size(entry[1])):
            items = [item for _, item in window]
            longest_first = sorted(range(len(items)), key=lambda index: -_size(items[index]))
            answers = runner.share(
                items, batched(longest_first, runner.batch_size or BATCH_SIZE), reranker.score, progress
            )
            for (record, item), scores in zip(window, answers, strict=True):
                ranking = reranker.ranked(item, scores)
                done, cut, rejected = done + 1, cut + any(scores.get("truncated", ())), rejected + (not ranking)
                yield {"id": record.id, "ranking": ranking}
    if cut:
        logger.info(f"{cut} of {done} records were cut to fit the model's length limit.")
    if rejected:
        logger.info(f"In {rejected:,} of {done:,} records, no candidate reaches the threshold.")


def rank(
    source: Source, model: Model = None, *, layout: str | None = None, encoding: str = "utf-8-sig", **options: Any
) -> list[Ranking]:
    """Return `{"id", "ranking"}` for each record, in order. Without a model, `replies` ranks.

    `options` are `threshold`, `system_as_context`, `max_context_length`, `device`, `precision`, `batch_size`,
    `batch_tokens` and `skip_bad`.
    """
    own = take_rank_options(options)
    return list(rankings(Runner(source, **options), read_replies(source, encoding), model, layout, own))
