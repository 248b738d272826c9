"""CSV files as spreadsheets and helpdesks save them: any usual separator, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

from dialogue_common.common_messages import SIDES, sender_key

from ..terminal import printable
from .file_formats import reader_of
from .records import BOM, MAX_RECORD_BYTES, open_input, open_text, source_name

SEPARATORS = ",;\t|"
HEADER_LINES = 100  # the header must be among the first so many lines
MAX_HEADER_CHARACTERS = 2**20
CONVENTIONS_TEXT = Path(__file__).with_name("conventions.yaml").read_text(encoding="utf-8")
# Each name of several words in that table, as a database that ignores case writes it.
_RUN_TOGETHER = {name.replace("_", ""): name for name in re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", CONVENTIONS_TEXT)}


class EmptyTable(ValueError):
    """The file has not even a header."""


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]  # as many as the header has
    fault: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:  # several times as fast as a dataclass's own way
        return Row, (self.line, self.cells, self.fault)


@dataclass
class Table:
    name: str
    header: list[str]  # as `column_key` spells them
    rows: Iterator[Row]
    titles: list[str] = field(default_factory=list)  # as the file spells them
    unit: str = "line"

    def file_of(self, row: Row) -> str:
        return self.name

    def place(self, row: Row) -> str:
        return f"{self.name}, {self.unit} {row.line}"

    def column(self, names: Iterable[str]) -> int | None:
        """Return the position of the first of these names that the header has."""
        for name in map(column_key, names):
            if self.header.count(name) > 1:
                raise ValueError(f"{self.name} has two columns named {name!r}. Rename one.")
            if name in self.header:
                return self.header.index(name)
        return None

    def required_column(self, name: str) -> int:
        found = self.column([name])
        if found is None:
            raise ValueError(
                f"{self.name} has no column {name!r}. Name one of: {printable(', '.join(self.header)):.1000}."
            )
        return found


def column_key(name: str) -> str:
    """Spell `Ticket ID`, `ticket-id`, `ticketId` and `TICKETID` as `ticket_id`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    key = re.sub(r"[\s_.?()-]+", "_", words.casefold()).strip("_")
    return _RUN_TOGETHER.get(key, key)


def is_table(path: str | Path) -> bool:
    """Whether this is CSV or a workbook: by its ending or, without a telling one, by not opening as JSON does."""
    if Path(path).is_dir():
        return False
    reader = reader_of(path)
    return reader in ("csv", "workbook") if reader else opening(path) not in (b"{", b"[", b"")


def opening(path: str | Path) -> bytes:
    return head(path)[:1]


def head(path: str | Path) -> bytes:
    """Return the start of a file's content, without consuming standard input."""
    if str(path) != "-" and Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"{path} is not a plain file. To read a pipe, send it to standard input and name it as -.")
    with open_input(path) as stream:
        buffered: Any = stream
        return bytes(buffered.peek(4096).removeprefix(BOM).lstrip())


def text_lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    try:
        while line := text.readline(MAX_RECORD_BYTES + 1):
            if len(line) > MAX_RECORD_BYTES:
                raise ValueError(f"{name} has a line over the limit of {MAX_RECORD_BYTES >> 20} MiB. Shorten it.")
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{name} is not {text.encoding.removesuffix('-sig').upper()} text. Save it as CSV (UTF-8), or name its "
            "encoding, as in `encoding='utf-16'`, cp1252 or gbk."
        ) from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a row of several lines is really several rows: each line has a whole row's cells."""
    lines = [line.split(separator) for line in separator.join(cells).splitlines() if line.strip()]
    if len(lines) < 2 or len(cells) < 2 or any(len(line) < len(cells) for line in lines):
        return False
    # A message may quote rows of its own, but those do not name a sender where this row does.
    senders = [index for index, cell in enumerate(lines[0][: len(cells)]) if sender_key(cell[:50]) in SIDES]
    return separator == "\t" or any(all(sender_key(line[index][:50]) in SIDES for line in lines) for index in senders)


def _cells(lines: Iterator[str], separator: str, offset: int, name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the line on which it starts."""
    # Strict, because an unclosed quote would otherwise swallow the following rows without a word.
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line = offset + 1
    try:
        for cells in reader:
            if offset + reader.line_num > line and _swallows_rows(cells, separator):
                raise ValueError(
                    f"{name}, line {line}: a stray quote joins it to the rows up to line {offset + reader.line_num}. "
                    "Remove the quote, or save the file with every text in quotes and each quote in it doubled."
                )
            if any(cell.strip() for cell in cells):
                yield line, [cell.replace("\r\n", "\n").replace("\r", "\n").strip() for cell in cells]
            line = offset + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            limit = f"the limit of {csv.field_size_limit() >> 20} MiB"
            raise ValueError(f"{name}, line {line}: a cell that starts there is over {limit}. Shorten it.") from None
        raise ValueError(
            f"{name}, line {line}: the row is not valid CSV ({error}). Close its quotes, and double any quote in them."
        ) from None


def _is_data(cells: list[str], header: list[str]) -> bool:
    """Whether a row is data, and not the repeated header of a file that was joined on."""
    return cells[0][:1].isdigit() != header[0][:1].isdigit() or any(
        column_key(cell[:1000]) != name[:1000] for cell, name in zip(cells, header, strict=True)
    )


def _rows(found: Iterator[tuple[int, list[str]]], separator: str, header: list[str]) -> Iterator[Row]:
    # Blank cells past the header are harmless if all rows have them. In only some, a separator has split a text.
    first = list(islice(found, 20))
    width = max(len(header), min((len(cells) for _, cells in first), default=0))
    for line, cells in chain(first, found):
        fault = None
        if len(cells) > width or any(cells[len(header) :]):
            fault = f"it has {len(cells)} cells under {len(header)} columns. Quote text that holds {separator!r}."
        cells = (cells + [""] * len(header))[: len(header)]
        if _is_data(cells, header):
            yield Row(line, cells, fault)


def _find_header(
    top: list[str], is_header: Callable[[list[str]], bool], name: str, remedy: str
) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and titles."""
    widest: list[str] = []
    for (number, line), separator in product(enumerate(top, 1), SEPARATORS):
        cells = next(csv.reader([line[:MAX_HEADER_CHARACTERS]], delimiter=separator, skipinitialspace=True), [])
        header = [column_key(cell) for cell in cells]
        if len(line) > MAX_HEADER_CHARACTERS and (number == 1 or is_header(header)):
            raise ValueError(
                f"{name}, line {number}: the header is over the limit of {MAX_HEADER_CHARACTERS:,} characters. "
                "Export fewer columns."
            )
        if is_header(header):
            return number, separator, [cell.strip() for cell in cells]
        widest = max(widest, header, key=len) if number <= 5 else widest
    if not "".join(top).strip():
        raise EmptyTable(f"{name} is empty. Check the path.")
    if any("\0" in line for line in top):
        raise ValueError(f"{name} is not UTF-8 text. Save it as CSV (UTF-8), or try `encoding='utf-16'`.")
    raise no_header(name, widest, remedy)


def no_header(name: str, found: list[str], remedy: str) -> ValueError:
    opens = printable(", ".join(found)[:300])
    return ValueError(f"{name} has no header with the needed columns; it opens with: {opens}. {remedy}")


@contextmanager
def open_table(path: str | Path, encoding: str, is_header: Callable[[list[str]], bool], remedy: str) -> Iterator[Table]:
    """Open a table at the first line that, under some separator, `is_header` accepts. Its rows stream."""
    name = source_name(path)
    csv.field_size_limit(MAX_RECORD_BYTES)
    with open_text(path, encoding, newline="") as text:
        lines = text_lines(text, name)
        top = list(islice(lines, HEADER_LINES))
        number, separator, titles = _find_header(top, is_header, name, remedy)
        header, cells = list(map(column_key, titles)), _cells(chain(top[number:], lines), separator, number, name)
        yield Table(name, header, _rows(cells, separator, header), titles)
