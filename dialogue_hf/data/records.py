"""Records from users' files: JSON Lines, a JSON array, Parquet, a MuTual folder, standard input, or memory."""

import gzip
import io
import json
import math
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeVar

import pandas
import pyarrow
import pyarrow.parquet

from dialogue_common.common_processing import as_records, is_row
from irrgn_hf.mutual import item_files

from .file_formats import reader_of

MAX_RECORD_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 2**30  # a JSON array is read whole
# Keeps every byte, so that any line end is found and a line that is not UTF-8 spoils only its own record.
RAW = "latin-1"
BOM = b"\xef\xbb\xbf"

T = TypeVar("T")
R = TypeVar("R", bound="Record")
# A path, a list of paths, or records in memory: a list or other iterable, a DataFrame, a Dataset, or one record.
Source = Any


class RecordError(ValueError):
    """One record is bad, and the others can still be read."""


class RecordFields(dict[str, Any]):
    """A record's fields. The model packages' readers keep their results in `parsed`, and so parse it only once."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.parsed: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "parsed": {}}  # its keys are functions, which cannot be pickled


@dataclass
class Record:
    """A record and its place. One that could not be parsed has a `fault`, which `read` raises."""

    where: str
    position: int
    data: Any = None
    fault: str | None = None

    def __post_init__(self) -> None:
        if type(self.data) is dict:
            self.data = RecordFields(self.data)

    @property
    def own_id(self) -> Any:
        fields = self.data.items() if isinstance(self.data, Mapping) else ()
        found: Any = next((value for key, value in fields if str(key).strip().lower() == "id"), None)
        found = found.item() if getattr(found, "ndim", None) == 0 else found  # NumPy's numbers are no JSON
        return None if isinstance(found, str) and not found else found

    @property
    def id(self) -> Any:
        """The record's own id or, without one, its position from 0."""
        return self.position if self.own_id is None else self.own_id

    def error(self, cause: object) -> RecordError:
        name = "" if self.own_id is None else f" (id {self.own_id!r:.80})"
        return RecordError(f"{self.where}{name}: {cause}")

    def read(self, parse: Callable[[Any], T]) -> T:
        """Return `parse(data)`, with the record's place in any error."""
        if self.fault:
            raise self.error(self.fault)
        try:
            _check_id(self.id)
            return parse(self.data)
        except ValueError as cause:
            raise self.error(cause) from None


def _check_id(value: Any) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, str | int | float)
        or value in (math.inf, -math.inf)
        or value != value
    ):
        raise ValueError("the id must be a string or a number. Change it, or leave it out.")
    str(value).encode()


def id_key(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are one id."""
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def unique(records: Iterable[R]) -> Iterator[R]:
    """Pass records on, marking as faulty each one whose id came before."""
    seen: dict[str, str] = {}
    for record in records:
        first = record.where if record.fault else seen.setdefault(id_key(record.id), record.where)
        if first != record.where:
            record.fault = f"duplicate id: {first} has it too. Give each record its own id."
        yield record


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def paths_of(source: Source) -> list[str]:
    """Return the files that a source names, which are none for records in memory."""
    given = source if isinstance(source, list | tuple) else [source]
    return [str(path) for path in given] if all(map(is_path, given)) else []


def source_name(path: Source) -> str:
    names = ["standard input" if name == "-" else name for name in paths_of(path)]
    return ", ".join(names) or f"the {type(path).__name__}"


def check_exists(path: str | Path) -> None:
    if str(path) != "-" and not Path(path).exists():
        raise FileNotFoundError(f"{path} does not exist. Check the path.")


@contextmanager
def open_input(path: str | Path) -> Iterator[BinaryIO]:
    if str(path) == "-":
        yield sys.stdin.buffer
        return
    check_exists(path)
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}). Download or compress it again.") from None


def read_records(path: Source) -> Iterator[Record]:
    """Yield the records of a file, a folder or data in memory, in order. JSON Lines and Parquet stream."""
    if not is_path(path):
        yield from _read_memory(path)
    elif Path(path).is_dir():
        yield from _read_folder(Path(path))
    elif reader_of(path) == "parquet":
        with open_input(path) as stream:
            yield from _read_parquet(stream, str(path))
    else:
        with open_text(path, RAW) as text:
            yield from _read_json(text, source_name(path))


def _read_memory(source: Source) -> Iterator[Record]:
    if hasattr(source, "num_rows") and isinstance(source, Mapping):
        raise ValueError(f"The data has the splits {', '.join(source)}. Give one of them.")
    if not (hasattr(source, "__iter__") or hasattr(source, "__len__")):
        raise TypeError(
            f"A source is a path, a list of records, a DataFrame or a Dataset, not {type(source).__name__}."
        )
    if isinstance(source, pandas.DataFrame) and all(name and name not in source for name in source.index.names):
        source = source.reset_index()  # a named index is a column too
    for position, data in enumerate([source] if is_row(source) else as_records(source)):
        if is_row(data):  # pandas fills gaps with values of its own
            data = {key: None if pandas.isna(value) is True else value for key, value in data.items()}
        yield Record(f"{source_name(source)}, row {position + 1}", position, data)


def _read_folder(folder: Path) -> Iterator[Record]:
    files = item_files(folder)
    if not files:
        inside = sorted(path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
        remedy = f"Name one of the folders in it: {', '.join(inside[:5])}" if inside else "Name a split of MuTual"
        raise ValueError(f"{folder} holds no .txt or .json items. {remedy}.")
    for position, file in enumerate(files):
        with file.open("rb") as stream:
            yield parse_record(stream.read(MAX_RECORD_BYTES + 1), str(file), position)


def _read_parquet(stream: BinaryIO, name: str) -> Iterator[Record]:
    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(batch_size=256)
        for position, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            yield Record(f"{name}, row {position + 1}", position, row)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{name} is not a whole Parquet file ({error}). Export it again.") from None


def parse_record(raw: bytes, where: str, position: int, first_line: int = 0) -> Record:
    """Parse one JSON value. `first_line` is given for a whole document: the line on which it starts."""
    limit = MAX_DOCUMENT_BYTES if first_line else MAX_RECORD_BYTES
    if len(raw) > limit:
        remedy = "Use JSON Lines, or split it" if first_line else "Put each record on its own line, or shorten this one"
        return Record(where, position, fault=f"it is over the limit of {limit >> 20} MiB. {remedy}.")
    try:
        return Record(where, position, json.loads(raw.decode("utf-8-sig")))
    except UnicodeDecodeError:
        fault = "it is not UTF-8 text. Save the file as UTF-8."
    except json.JSONDecodeError as error:
        where += f", line {first_line + error.lineno - 1}" if first_line else ""
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        fault = f"it is not valid JSON ({cause}). Write one JSON object for each record."
    except (RecursionError, ValueError):
        fault = "it is nested about 1,000 deep, or holds a number of over 4,300 digits. Remove that field."
    return Record(where, position, fault=fault)


@contextmanager
def open_text(path: str | Path, encoding: str, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
    with open_input(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding=encoding, newline=newline)
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding. Use a name such as utf-8, utf-16 or gbk.") from None
        try:
            yield text
        finally:
            text.detach()  # or it would close standard input


def numbered_lines(text: TextIO) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not blank, from a file opened as `RAW`. The rest of an oversized line is passed over."""
    read = partial(text.readline, MAX_RECORD_BYTES + 1)
    for number, line in enumerate(iter(read, ""), 1):
        if (raw := line.encode(RAW)).removeprefix(BOM).strip():
            yield number, raw
        while len(line) > MAX_RECORD_BYTES and not line.endswith("\n"):
            line = read()


def _read_json(text: TextIO, name: str) -> Iterator[Record]:
    """Read JSON Lines or, if the first line opens an array or an indented object, one JSON document."""
    lines = numbered_lines(text)
    first = next(lines, None)
    if first is None:
        return
    opening = first[1].removeprefix(BOM).strip()
    # A line that is only a list of messages. The rows of an export would also name their ticket.
    bare_chat = re.match(
        rb'\[\s*{\s*"(role|content|from)"(?![^{}]*"(ticket|conversation|dialogue|chat|thread|case|session)_?[iI]d")',
        opening,
    )
    if bare_chat or not (opening.startswith(b"[") or opening == b"{"):
        for position, (number, line) in enumerate(chain([first], lines)):
            yield parse_record(line, f"{name}, line {number}", position)
        return
    raw = first[1] + "".join(islice(iter(partial(text.read, 2**20), ""), MAX_DOCUMENT_BYTES >> 20)).encode(RAW)
    document = parse_record(raw, name, 0, first_line=first[0])
    if document.fault:
        raise ValueError(f"{document.where}: {document.fault}")
    for position, data in enumerate(document.data if isinstance(document.data, list) else [document.data]):
        yield Record(f"{name}, record {position + 1}", position, data)
