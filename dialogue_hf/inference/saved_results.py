"""`analyze`'s results read again, from lines in memory, files, or a run's folder."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.records import Record, Source, paths_of, read_records
from ..data.storage import is_url, list_files, local_file
from .arrow_lines import as_arrow, as_line
from .results import Analysis


def result_files(source: Source) -> list[str]:
    def is_stream(path: str) -> bool:
        return path == "-" or (
            not is_url(path) and Path(path).exists() and not (Path(path).is_dir() or Path(path).is_file())
        )

    return [file for path in paths_of(source) for file in ([path] if is_stream(path) else list_files(path))]


def _analysis(line: Any) -> Analysis:
    return Analysis.from_line(as_line(line) if isinstance(line, Mapping) and "id_is_number" in line else line)


def read_results(source: Source) -> Iterator[Analysis]:
    if not paths_of(source):
        is_table = hasattr(source, "columns") or isinstance(source, Mapping)
        yield from map(_analysis, as_arrow(source).to_pylist() if is_table else source)
    for name in result_files(source):
        with local_file(name) as path:
            records: Iterator[Record] = read_records(path)
            for record in records:
                named = record if path == name else replace(record, where=record.where.replace(path, name))
                yield named.read(_analysis)
