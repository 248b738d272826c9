"""The steps of a run on Ray Data. Importing this needs the `ray` extra."""

import json
import logging
import os
import pickle
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import ray
import torch
from ray.data import ActorPoolStrategy, DataContext, Datasink
from ray.data.context import ShuffleStrategy

from ..data.disk_sort import batched
from ..data.partitions import ENTRIES_AT_ONCE, PartitionReader
from ..notices import capturing_notices, logger
from .arrow_lines import as_lines, as_table
from .batches import BatchCallable

RECORDS_AT_ONCE, RECORDS_AT_ONCE_ON_A_GPU = 128, 1024
LINES_IN_A_FILE = 20_000
_MARK = "Bad input: "
_ENTRY = pa.schema({"partition": pa.int64(), "payload": pa.large_binary()})


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join the cluster at this address, or start one for `local`. A program's own connection is kept."""
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    local: Any = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, **local)
    except (ConnectionError, ValueError) as error:
        raise ConnectionError(f"No Ray cluster answers at {address} ({error}). Check `ray=`.") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _marking_bad_input() -> Iterator[None]:
    """Ray hands a worker's error on as the text of a traceback, in which `run` finds this mark."""
    try:
        yield
    except (ValueError, FileNotFoundError, PermissionError) as error:  # Ray may try other failures again
        raise ValueError(f"{_MARK}{json.dumps(str(error))}") from None


class Worker:
    """An actor, which loads the model once."""

    def __init__(self, work: BatchCallable) -> None:
        torch.set_num_threads(1)
        self.work = work

    def __call__(self, batch: pa.Table) -> pa.Table:
        records = list(map(pickle.loads, batch["payload"].to_pylist()))
        with capturing_notices(silently=True), _marking_bad_input():
            lines = self.work.results(records)
        is_skipped = pa.array([line.keys() == {"id", "error"} for line in lines], pa.bool_())
        return as_table(lines, self.work.schema).append_column("is_skipped", is_skipped)


class FolderSink(Datasink[Counter[str]]):
    """A file is named for its task, so one that is tried again replaces its own."""

    def __init__(self, system: Any, folder: str, kind: str) -> None:
        self.system, self.folder, self.kind, self.counts = system, folder, kind, Counter[str]()

    @property
    def min_rows_per_write(self) -> int:
        return LINES_IN_A_FILE

    def write(self, blocks: Iterable[Any], ctx: Any) -> Counter[str]:
        if not (tables := [block for block in blocks if len(block)]):
            return Counter()
        whole = pa.concat_tables(tables)
        lines, skipped = (
            whole.filter(mask).drop_columns("is_skipped")
            for mask in (pc.invert(whole["is_skipped"]), whole["is_skipped"])
        )
        with self.system.open_output_stream(f"{self.folder}/part-{ctx.task_idx:06}.{self.kind}") as stream:
            if self.kind == "parquet":
                pq.write_table(lines, stream)
            for batch in lines.to_batches(ENTRIES_AT_ONCE) if self.kind == "jsonl" else ():
                stream.write("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in as_lines(batch)).encode())
        if len(skipped):
            with self.system.open_output_stream(f"{self.folder}/_skipped-{ctx.task_idx:06}.txt") as stream:
                stream.write("".join(f"{error}\n" for error in skipped["error"].to_pylist()).encode())
        return Counter(written=len(lines), skipped=len(skipped), not_judged=len(lines) - lines["error"].null_count)

    def on_write_complete(self, write_result: Any) -> None:
        self.counts = sum(write_result.write_returns, Counter())


def _records(reader: PartitionReader) -> Any:
    """Return a data set of pickled records. It is whole before any model loads, so that the actors get every core."""

    def read(batch: dict[str, Any]) -> Iterator[pa.Table]:
        with _marking_bad_input():
            for file in batch["id"]:
                yield from (pa.table(entries, schema=_ENTRY) for entries in reader.entries(int(file)))

    def gather(rows: pa.Table) -> Iterator[pa.Table]:
        with _marking_bad_input():
            for some in batched(reader.tickets(rows["payload"].to_pylist()), ENTRIES_AT_ONCE):
                yield pa.table({"partition": [-1] * len(some), "payload": list(map(pickle.dumps, some))}, schema=_ENTRY)

    def part(is_whole: bool) -> Any:
        test = pc.less if is_whole else pc.greater_equal
        return entries.map_batches(
            lambda table: table.filter(test(table["partition"], 0)), batch_format="pyarrow"
        ).materialize()

    count = len(reader.files)
    entries = ray.data.range(count, override_num_blocks=count).map_batches(read, batch_size=None).materialize()
    whole, rows = part(True), part(False)
    if not rows.count():
        return whole
    tickets = rows.groupby("partition").map_groups(gather, batch_format="pyarrow")
    return (tickets.union(whole) if whole.count() else tickets).materialize()


def run(reader: PartitionReader, work: BatchCallable, sink: FolderSink) -> Counter[str]:
    """Return how many lines were `written`, `skipped` and `not_judged`."""
    try:
        return _run(reader, work, sink)
    except Exception as error:
        if found := re.search(f'{_MARK}(".*")', str(error)):
            raise ValueError(f"{json.loads(found[1])} The output's folder is marked as unfinished.") from None
        raise


def _run(reader: PartitionReader, work: BatchCallable, sink: FolderSink) -> Counter[str]:
    context = DataContext.get_current()
    context.shuffle_strategy = ShuffleStrategy.SORT_SHUFFLE_PULL_BASED  # the one that survives a lost worker
    context.enable_progress_bars = sys.stderr.isatty()
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    records, resources = _records(reader), ray.cluster_resources()
    if not records.count():
        return Counter()
    gpus = int(resources.get("GPU", 0)) * (work.options.get("device") != "cpu")
    size = RECORDS_AT_ONCE_ON_A_GPU if gpus else RECORDS_AT_ONCE
    actors = max(1, min(gpus or int(resources.get("CPU", 1)), -(-records.count() // size)))
    logger.info(f"{records.count():,} records go to {actors} actor(s), each with one {'GPU' if gpus else 'core'}.")
    results = (
        records.repartition(target_num_rows_per_block=size)
        .materialize()
        .map_batches(
            Worker,
            fn_constructor_args=[work],
            batch_size=None,
            batch_format="pyarrow",
            # With no queue at an actor, the first to start cannot take the others' batches.
            compute=ActorPoolStrategy(
                min_size=1, max_size=actors, initial_size=actors, max_tasks_in_flight_per_actor=1
            ),
            num_cpus=1,
            num_gpus=int(bool(gpus)),
        )
    )
    results.write_datasink(sink, ray_remote_args={"num_cpus": 0})
    return sink.counts
