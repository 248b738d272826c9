"""A callable from a batch of records to a batch of results, for Ray, Spark and `datasets`."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from typing import Any, ClassVar

import pandas as pd
import pyarrow as pa

from ..data.options import TicketOptions
from ..data.records import Record, RecordError
from ..data.replies import read_replies
from ..data.ticket import read_turns
from ..data.tickets import read_tickets
from ..notices import capturing_notices
from .analysis import prepare
from .arrow_lines import ANALYSIS_SCHEMA, RANKING_SCHEMA, Line, as_arrow, as_table
from .loading import Model
from .ranking import Reranker, ranked_records, take_rank_options
from .runner import Runner


@lru_cache(2)
def _loaded(build: Callable[..., Any], pickled_options: bytes) -> Any:
    """Load a model once in each process, though an engine may unpickle the callable for each task."""
    return build(**pickle.loads(pickled_options))


class BatchCallable:
    """Takes an Arrow table or record batch, a DataFrame or a dict of columns, and returns the same kind in `schema`.

    Given an iterator of batches, as Spark does, it returns an iterator. Pickling keeps only the options.
    """

    schema: ClassVar[pa.Schema]

    def __init__(self, skip_bad: bool = False, **options: Any) -> None:
        self.skip_bad, self.options = skip_bad, options

    @staticmethod
    def build(**options: Any) -> Any:
        raise NotImplementedError

    def read(self, rows: list[dict[str, Any]]) -> Iterator[Record]:
        raise NotImplementedError

    def check(self, data: Any) -> Any:
        raise NotImplementedError

    def lines(self, records: list[Any]) -> Iterator[Line]:
        raise NotImplementedError

    @property
    def worker(self) -> Any:
        if "_worker" not in vars(self):
            self._worker = _loaded(self.build, pickle.dumps(self.options))
        return self._worker

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_worker"}

    def results(self, records: Sequence[Record]) -> list[Line]:
        """Return a line for each record, in order. With `skip_bad`, a bad one's has its `error`."""
        faults: dict[int, Line] = {}
        for place, record in enumerate(records):
            try:
                record.read(self.check)
            except RecordError as error:
                if not self.skip_bad:
                    raise
                faults[place] = {
                    "id": record.id if isinstance(record.id, int | float) else str(record.id),
                    "error": str(error),
                }
        good = [record for place, record in enumerate(records) if place not in faults]
        found = iter(list(self.lines(good)) if good else ())
        return [faults.get(place) or next(found) for place in range(len(records))]

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, Iterator):
            return map(self, batch)
        rows = as_arrow(batch).to_pylist()
        with capturing_notices(silently=True):  # they would repeat for each batch
            lines = self.results(records := list(self.read(rows)) if rows else [])
        # A record's place in a batch would be no id for it.
        table = as_table(
            (line | {"id": None} if each.own_id is None else line for each, line in zip(records, lines, strict=True)),
            self.schema,
        )
        if isinstance(batch, pa.RecordBatch):
            return pa.record_batch([column.combine_chunks() for column in table.columns], schema=self.schema)
        if isinstance(batch, pd.DataFrame):
            return pd.DataFrame(table.to_pydict())
        return table.to_pydict() if isinstance(batch, Mapping) else table


class BatchAnalyzer(BatchCallable):
    """`analyze` for a batch that holds whole tickets: a row for each, or all the rows of each one's messages.

    The arguments are `analyze`'s. Topics must be given, since each batch would find its own.
    """

    schema = ANALYSIS_SCHEMA

    def __init__(self, models: Sequence[Model] = (), checks: Any = None, **options: Any) -> None:
        if isinstance(topics := options.get("topics"), int) and topics:
            raise ValueError(
                "Each batch would find its own topics. Analyze a sample on one machine with `save_topics=FILE`, and "
                "then give `topics=FILE`."
            )
        if options.get("llm_limit"):
            raise ValueError("`llm_limit=` would hold for each batch, and not for the run. Leave it out.")
        names = {item.name for item in fields(TicketOptions)}
        self.reading = TicketOptions(**{name: options.pop(name) for name in names & options.keys()})
        super().__init__(models=models, checks=checks, **options)

    @staticmethod
    def build(**options: Any) -> Any:
        analyzer, _ = prepare([], **options)
        analyzer.runner.shows_progress = False
        return analyzer

    def read(self, rows: list[dict[str, Any]]) -> Iterator[Record]:
        return read_tickets(rows, self.reading)

    def check(self, data: Any) -> Any:
        return read_turns(data)

    def lines(self, records: list[Any]) -> Iterator[Line]:
        return (analysis.to_line(details=True) for analysis, _ in self.worker.analyses(records))


class BatchRanker(BatchCallable):
    """`rank` for a batch with a record in each row. The arguments are `rank`'s."""

    schema = RANKING_SCHEMA

    def __init__(self, model: Model = None, **options: Any) -> None:
        super().__init__(model=model, **options)

    @staticmethod
    def build(**options: Any) -> Any:
        own, model, layout = take_rank_options(options), options.pop("model"), options.pop("layout", None)
        runner = Runner([], **options)
        runner.shows_progress = False
        return runner, Reranker(runner, model, own, layout)

    def read(self, rows: list[dict[str, Any]]) -> Iterator[Record]:
        return read_replies(rows)

    def check(self, data: Any) -> Any:
        return self.worker[1].read(data)

    def lines(self, records: list[Any]) -> Iterator[Any]:
        runner, reranker = self.worker
        return ranked_records(runner, reranker, records)
