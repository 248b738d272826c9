"""One run over a source: its device, its bad records, its progress, and its share of the work under a launcher."""

import atexit
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TextIO, TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from ..data.records import Record, RecordError, check_exists, paths_of, source_name
from ..notices import logger
from ..output import model_files, open_output
from .loading import Model, Task, choose_device, load
from .precision import check_precision

R = TypeVar("R", bound=Record)
T = TypeVar("T")


@dataclass
class Runner:
    """One run over a source. Under torchrun, every process reads the source and takes its share of the batches."""

    source: Any
    device: Any = None
    batch_size: int | None = None
    batch_tokens: int | None = None
    skip_bad: bool = False
    allow_empty: bool = False
    precision: str | None = None

    def __post_init__(self) -> None:
        for path in paths_of(self.source):
            check_exists(path)  # before a model is downloaded for it
        self.device, self.shows_progress = choose_device(self.device), True
        check_precision(self.precision, self.device)
        self.rank, self.processes = 0, int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
        if self.processes > 1:
            if "-" in paths_of(self.source):
                raise ValueError("Several processes cannot share standard input. Give a file.")
            state = PartialState(cpu=self.device.type == "cpu")
            self.rank, self.device = state.process_index, state.device
            atexit.register(state.destroy_process_group)

    def open_output(
        self, path: Any, models: Sequence[Model] = (), others: Iterable[str] = (), binary: bool = False
    ) -> AbstractContextManager[TextIO]:
        """Open the output in the first process, and a null file in the others. Refuse a path that is an input."""
        inputs: list[Any] = [*paths_of(self.source), *model_files(models), *others]
        return open_output(os.devnull if self.rank else path, inputs, binary)

    def load(self, model: Model, task: Task | None = None, layout: str | None = None) -> Any:
        return load(model, device=self.device, layout=layout, precision=self.precision, task=task)

    def progress(self, unit: str, total: int | None = None, done: int = 0) -> Any:
        interval = 0.2 if sys.stderr.isatty() else 15
        return tqdm(
            unit=f" {unit}",
            total=total,
            initial=done,
            delay=2,
            mininterval=interval,
            disable=bool(self.rank) or not self.shows_progress,
        )

    def usable(self, records: Iterable[R], read: Callable[[Any], T]) -> Iterator[tuple[R, T]]:
        """Yield each record with what `read` makes of it. A bad one stops the run, or is skipped and listed."""
        done = skipped = 0
        for record in records:
            try:
                value = record.read(read)
            except RecordError as error:
                if not self.skip_bad:
                    raise RecordError(f"{error} (`skip_bad=True` goes on past such records.)") from None
                skipped += 1
                logger.info(f"Skipped {error}")
            else:
                done += 1
                yield record, value
        if skipped:
            logger.info(f"Skipped {skipped} bad record{'s' * (skipped > 1)}, as listed above.")
        if not done and (skipped or not self.allow_empty):
            raise ValueError(f"{source_name(self.source)} holds no usable records, so nothing was written.")

    def share(
        self, items: Sequence[T], batches: Iterable[list[int]], work: Callable[[list[T]], list[Any]], progress: Any
    ) -> list[Any]:
        """Divide batches of positions among the processes. They are the same for any number, so the output is too."""
        results: list[tuple[int, Any]] = []
        for number, batch in enumerate(batches):
            if batch and number % self.processes == self.rank:
                results += zip(batch, work([items[index] for index in batch]), strict=True)
            if progress is not None:
                progress.update(len(batch))
        by_index = dict(gather_object(results) if self.processes > 1 else results)
        return [by_index[index] for index in range(len(items))]
