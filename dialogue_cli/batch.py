"""Runs pipelines over a file's records: in order, in bounded memory, and on several processes if launched so."""

import atexit
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TextIO, TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm import tqdm

from hub_cards.checkpoints import is_export
from hub_cards.loading import choose_device, load_pipeline
from irrgn_hf.common_pipeline import windows

from .onnx_runtime import load_export
from .output import open_output
from .records import Record, RecordError, check_exists, source_name

R = TypeVar("R", bound=Record)


class Job:
    """One run of `rank` or `analyze`. Under torchrun, every process reads the file and takes its share of batches."""

    def __init__(self, args: Namespace) -> None:
        check_exists(args.file)  # before a model is downloaded for it
        self.args, self.device = args, choose_device(args.device)
        self.rank, self.processes = 0, int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
        if self.processes > 1:
            if args.file == "-":
                raise ValueError("Several processes cannot share standard input. Give a file.")
            state = PartialState(cpu=self.device.type == "cpu")
            self.rank, self.device = state.process_index, state.device
            atexit.register(state.destroy_process_group)

    def tell(self, message: str) -> None:
        if not self.rank:
            tqdm.write(message, file=sys.stderr)

    def output(self) -> AbstractContextManager[TextIO]:
        """The first process writes the results."""
        return open_output(os.devnull if self.rank else self.args.output, inputs=[self.args.file])

    def load(self, name: str, layout: str | None = None) -> Any:
        """Return the pipeline of a checkpoint, an ONNX export or, for `rank`, an NLI classifier."""
        if is_export(name):
            return load_export(name, self.device, self.args.command, layout)
        return load_pipeline(name, self.device, self.args.command, layout)

    def results(self, records: Iterable[R], pipelines: Sequence[Any]) -> Iterator[tuple[R, list[Any], bool]]:
        """Yield each record with each pipeline's result, and whether any of its text was cut."""
        done = cut = 0
        interval = 0.2 if sys.stderr.isatty() else 15
        with tqdm(unit=" records", delay=2, mininterval=interval, disable=bool(self.rank)) as progress:
            for window in windows(self._encoded(records, pipelines), lambda entry: entry[1][0]["length"]):
                answers = [
                    self._run(pipe, [features[index] for _, features in window], progress if not index else None)
                    for index, pipe in enumerate(pipelines)
                ]
                for (record, features), *results in zip(window, *answers, strict=True):
                    truncated = any(any(item["truncated"]) for item in features)
                    done, cut = done + 1, cut + truncated
                    yield record, results, truncated
        if not done:
            raise ValueError(f"{source_name(self.args.file)} holds no usable records, so nothing was written.")
        if cut:
            self.tell(f"{cut} of {done} records were cut to fit the model's length limit.")

    def _encoded(self, records: Iterable[R], pipelines: Sequence[Any]) -> Iterator[tuple[R, list[Any]]]:
        skipped = 0
        for record in records:
            try:
                yield record, [record.read(partial(pipe.processor.encode, with_labels=False)) for pipe in pipelines]
            except RecordError as error:
                if not self.args.skip_bad:
                    raise RecordError(f"{error} (--skip-bad goes on past such records.)") from None
                skipped += 1
                self.tell(f"Skipped {error}")
        if skipped:
            self.tell(f"Skipped {skipped} bad record{'s' * (skipped > 1)}, as listed above.")

    def _run(self, pipe: Any, features: list[Any], progress: Any) -> list[Any]:
        # The batches are the same for any number of processes, so the output is too.
        batches = pipe.batches(features, self.args.batch_size, self.args.batch_tokens)
        results: list[tuple[int, Any]] = []
        for number, batch in enumerate(batches):
            if number % self.processes == self.rank:
                results += zip(batch, pipe.run_batch([features[index] for index in batch]), strict=True)
            if progress is not None:
                progress.update(len(batch))
        by_index = dict(gather_object(results) if self.processes > 1 else results)
        return [by_index[index] for index in range(len(features))]
