"""Which format a file's name stands for."""

from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    reader: str | None  # `None` leaves the choice to the file's content
    writer: str = "jsonl"  # of `analyze`'s results


FORMATS = {
    ".tickets.csv": Format("csv", "tickets"),
    ".csv": Format("csv", "csv"),
    ".tsv": Format("csv", "tsv"),
    ".json": Format("json", "dialeval"),
    ".jsonl": Format("json"),
    ".ndjson": Format("json"),
    ".parquet": Format("parquet", "parquet"),
    ".xlsx": Format("workbook", "xlsx"),
    ".xls": Format("other spreadsheet"),
    ".ods": Format("other spreadsheet"),
    ".html": Format(None, "html"),
    ".htm": Format(None, "html"),
}
READ_SUFFIXES = tuple(suffix for suffix, kind in FORMATS.items() if kind.reader not in (None, "other spreadsheet"))


def _format_of(name: str) -> Format:
    return next((kind for suffix, kind in FORMATS.items() if name.endswith(suffix)), Format(None))


def reader_of(path: str | Path) -> str | None:
    """Return `csv` for both `a.CSV` and `a.csv.gz`, and so on."""
    reader = _format_of(str(path).lower().removesuffix(".gz")).reader
    if reader == "other spreadsheet":
        raise ValueError(f"{path} is a spreadsheet of a kind that is not read here. Save it as CSV (UTF-8).")
    return reader


def writer_of(path: str | Path | None) -> str:
    return _format_of(str(path).lower().removesuffix(".gz")).writer
