"""Tables that are not text: a workbook, or records with a field for each column."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any

from dialogue_common.common_processing import is_list

from .disk_sort import DiskSort, batched
from .file_formats import reader_of
from .records import MAX_DOCUMENT_BYTES, Record, check_exists
from .tables import HEADER_LINES, Row, Table, column_key, no_header, open_table


def cell_text(value: Any) -> str:
    """Spell a value as a CSV export would."""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\r", "\n").strip()
    if is_list(value):
        return json.dumps(list(value), ensure_ascii=False, default=str)
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return ""
    if isinstance(value, float):  # past 15 digits it has been rounded, and must not pass for a whole id
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value).upper()
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def flat_cells(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Return a nested record as cells, so that `{"author": {"type": "admin"}}` has the column `author.type`."""
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{key}", cell_text(inner)) for key, inner in value.items())
        else:
            yield str(name), cell_text(value)


def table_of_records(name: str, records: Iterable[Record]) -> Table:
    """Return records as a table. Any record may add a column, so the rows wait on disk until all are read."""
    titles: dict[str, Any] = {}
    units: dict[str, None] = {}

    def flat(record: Record) -> tuple[int, dict[str, str], str | None]:
        cells = dict(flat_cells(record.data)) if isinstance(record.data, Mapping) else {}
        titles.update(cells)
        units["line" if ", line " in record.where else "row"] = None
        line = int(record.where.rpartition(" ")[2]) if record.where[-1].isdigit() else record.position + 1
        fault = None if isinstance(record.data, Mapping) else "it is no object with named fields."
        return line, cells, record.fault or fault

    batches = DiskSort(enumerate(batched(map(flat, records), 256)))
    rows = (
        Row(line, [cells.get(title, "") for title in titles], fault)
        for batch in batches
        for line, cells, fault in batch
        if any(cells.values()) or not cells
    )
    return Table(name, list(map(column_key, titles)), rows, list(titles), next(iter(units), "row"))


@contextmanager
def _reading_workbook(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise ValueError(f"{path} cannot be read as a workbook ({error}). Save it again, or as CSV (UTF-8).") from None


@contextmanager
def open_workbook(path: str | Path, is_header: Callable[[list[str]], bool], remedy: str) -> Iterator[Table]:
    """Open the one sheet of an .xlsx file that has the needed header. Its rows stream."""
    import openpyxl  # it takes a while to import, and few runs need it

    def body(rows: Iterator[tuple[int, list[str]]], titles: list[str]) -> Iterator[Row]:
        with _reading_workbook(path):
            for number, cells in rows:
                if (cells := (cells + [""] * len(titles))[: len(titles)]) != titles:
                    yield Row(number, cells)

    check_exists(path)
    with _reading_workbook(path), zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_DOCUMENT_BYTES:
            raise ValueError(f"it unpacks to over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    with closing(book):
        tables, widest = {}, list[str]()
        with _reading_workbook(path):
            for sheet in book.worksheets:
                for index, (_, titles) in enumerate(islice(rows := _sheet_rows(sheet), HEADER_LINES)):
                    if is_header(header := list(map(column_key, titles))):
                        tables[sheet.title] = Table(str(path), header, body(rows, titles), titles, "row")
                        break
                    widest = max(widest, header, key=len) if index < 5 else widest
        if len(tables) > 1:
            raise ValueError(
                f"{path} has several sheets that could be meant: {', '.join(tables)}. Save one on its own."
            )
        if not tables:
            raise no_header(str(path), widest, remedy)
        yield tables.popitem()[1]


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs state a size of one cell, and the rest would be lost
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [cell_text(unescape(value) if isinstance(value, str) else value) for value in values]
        if any(cells):
            yield number, cells


def open_any_table(
    path: str | Path, encoding: str, is_header: Callable[[list[str]], bool], remedy: str
) -> AbstractContextManager[Table]:
    """Open a workbook, or else a CSV file, at the row that `is_header` accepts."""
    if reader_of(path) == "workbook":
        return open_workbook(path, is_header, remedy)
    return open_table(path, encoding, is_header, remedy)
