"""Released signatures that the library has no use for. `dialogue_moved` puts them in their old modules."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TextIO

import dialogue_hf
from dialogue_common.common_pipeline import windows
from dialogue_hf.evaluation.run_scores import Scores, item_scores_of
from dialogue_hf.inference.loading import PLAIN_HEAD
from dialogue_hf.inference.runner import Runner
from dialogue_hf.judges.classifiers import CACHED_ANSWERS, CheckScorer
from dialogue_hf.notices import logger

from .parser import BATCH_OPTIONS, SCORING_OPTIONS, given

Judge, NLI_ALONE, REMEMBERED = CheckScorer, PLAIN_HEAD, CACHED_ANSWERS


def tell(message: str) -> None:
    logger.info(message)


def load_pipeline(name: str, device: Any, command: Any = None, layout: str | None = None, **options: Any) -> Any:
    return dialogue_hf.load(name, device=device, layout=layout, task=command, **options)


def load_export(folder: str, device: Any, command: Any = None, layout: str | None = None, **options: Any) -> Any:
    return load_pipeline(folder, device, command, layout, **options)


class Job(Runner):
    tell = staticmethod(tell)

    def __init__(self, args: Namespace) -> None:
        super().__init__(args.file, **given(args, BATCH_OPTIONS))
        self.args = args

    def output(self) -> AbstractContextManager[TextIO]:
        return self.open_output(self.args.output)

    def load(self, name: str, layout: str | None = None) -> Any:  # type: ignore[override]
        return super().load(name, self.args.command, layout)

    def results(self, records: Iterable[Any], pipelines: Sequence[Any]) -> Iterator[tuple[Any, list[Any], bool]]:
        """Yield each record with each pipeline's result, and whether any of its text was cut."""
        encoded = self.usable(records, lambda data: [pipe.processor.encode(data, False) for pipe in pipelines])
        for window in windows(encoded, lambda entry: entry[1][0]["length"]):
            answers = []
            for index, pipe in enumerate(pipelines):
                own = [features[index] for _, features in window]
                answers.append(
                    self.share(own, pipe.batches(own, self.batch_size, self.batch_tokens), pipe.run_batch, None)
                )
            for (record, features), *results in zip(window, *answers, strict=True):
                yield record, results, any(any(item["truncated"]) for item in features)


def score_runs(args: Namespace, paths: list[str]) -> list[Scores]:
    return item_scores_of(paths, args.gold, **given(args, SCORING_OPTIONS))


def export(name: str, folder: str, int8: bool = False, layout: str | None = None) -> None:
    dialogue_hf.export(name, folder, int8, layout)
