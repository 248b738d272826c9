"""The shapes in which `analyze` writes its results."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TextIO

from pyarrow.parquet import ParquetWriter

from dialogue_bert_hf.submissions import Prediction

from ..data.disk_sort import DiskSort, batched
from ..inference.arrow_lines import ANALYSIS_SCHEMA, as_table
from .listings import json_line
from .report import render_report
from .sheets import MessageSheet, Results, TicketSheet, as_cell, write_text, write_workbook  # noqa: F401

ROWS_IN_A_GROUP = 2000


def write_jsonl(stream: TextIO, results: Results, configs: list[Any], details: bool = False) -> None:
    stream.writelines(json_line(item.to_line(details)) for item, _ in results)


def write_dialeval(stream: TextIO, results: Results, configs: list[Any]) -> None:
    stream.write("[")
    for index, (item, _) in enumerate(results):
        prediction = Prediction()
        if item.nuggets is not None:
            prediction.nugget = [turn["probabilities"] for turn in item.nuggets]
        if item.quality is not None:
            prediction.quality = {name: rated["probabilities"] for name, rated in item.quality.items()}
        stream.write((",\n" if index else "\n") + json.dumps(prediction.to_json(item.id), ensure_ascii=False))
    stream.write("\n]\n")


def write_html(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    stream.writelines(render_report((item for item, _ in results), run=run))


def write_csv(stream: TextIO, results: Results, configs: list[Any], run: Any = None, separator: str = ",") -> None:
    write_text(stream, MessageSheet(results, configs, run), separator)


def write_tickets(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    write_text(stream, TicketSheet(results, configs, run))


def write_xlsx(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    waiting = DiskSort(enumerate(results))
    sheets = {"Tickets": TicketSheet(waiting, configs, run), "Messages": MessageSheet(waiting, configs, run)}
    write_workbook(stream.buffer, sheets)


def write_parquet(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    with ParquetWriter(stream.buffer, ANALYSIS_SCHEMA) as writer:
        for batch in batched(results, ROWS_IN_A_GROUP):
            writer.write_table(as_table((item.to_line(details=True) for item, _ in batch), ANALYSIS_SCHEMA))


WRITERS: dict[str, Callable[..., None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "tsv": partial(write_csv, separator="\t"),
    "tickets": write_tickets,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
    "dialeval": write_dialeval,
    "html": write_html,
}
BINARY_FORMATS = ("xlsx", "parquet")


def writer_for(kind: str, run: Mapping[str, Any], details: bool) -> Callable[[TextIO, Results, list[Any]], None]:
    options: dict[str, Any] = {"jsonl": {"details": details}, "dialeval": {}}.get(kind, {"run": run})
    return partial(WRITERS[kind], **options)
