"""A bank of canned replies, from a text file with one on each line, a table, JSON, or memory."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas

from dialogue_common.common_processing import as_text, is_list, single_spaced

from .file_formats import reader_of
from .frames import open_any_table
from .records import Record, Source, is_path, open_text, read_records, source_name
from .tables import Table, column_key, text_lines

MAX_REPLIES, MAX_REPLY_CHARACTERS = 1_000_000, 100_000
TEXT_COLUMNS = (
    "reply", "replies", "response", "responses", "canned_response", "answer", "text", "content", "body", "message",
)  # fmt: skip
REMEDY = "Name the replies' column 'reply' or 'text', or save them as a .txt file with one on each line."
_SLOT = re.compile(r"\{\{[^{}]{1,80}\}\}|\{[\w.:]{1,80}\}")


def reply_key(text: str) -> str:
    """Return a reply's text without case and spacing, by which its copies are found."""
    return single_spaced(text).casefold().replace("’", "'")


def fills_template(text: str, template: str) -> bool:
    """Whether `text` is `template` with its slots, such as `{name}` or `{{ticket.id}}`, filled in."""
    first, *rest = _SLOT.split(reply_key(template))
    text, at = reply_key(text), len(first)
    if not rest or not text.startswith(first) or not text.endswith(rest[-1]):
        return False
    for part in rest[:-1]:
        if (found := text.find(part, at + 1)) < 0:
            return False
        at = found + len(part)
    return at < len(text) - len(rest[-1]) and any(map(str.isalpha, first + "".join(rest)))


def _is_header(header: list[str]) -> bool:
    return not set(TEXT_COLUMNS).isdisjoint(header)


def _text_column(names: list[str]) -> str:
    found = [name for name in TEXT_COLUMNS if name in names]
    if len(found) != 1:
        raise ValueError(
            f"it has both {found[0]!r} and {found[1]!r}. Keep one." if found else f"it has no reply. {REMEDY}"
        )
    return found[0]


def _cells(table: Table) -> Iterator[Record]:
    column = table.required_column(Record(table.name, 0, table.header).read(_text_column))
    return (Record(table.place(row), 0, row.cells[column], row.fault) for row in table.rows)


def _entries(source: Source, encoding: str) -> Iterator[Record]:
    reader = reader_of(source) if is_path(source) else "json"
    if reader in ("csv", "workbook"):
        with open_any_table(source, encoding, _is_header, REMEDY) as table:
            yield from _cells(table)
    elif reader:
        records = list(read_records(source))
        whole = records[0].data if len(records) == 1 else None
        if isinstance(whole, Mapping):  # {"replies": [...]}, or a name for each reply
            inner = [value for value in whole.values() if is_list(value)]
            is_row = not inner and _is_header([column_key(str(key)) for key in whole])
            whole = inner[0] if len(inner) == 1 else None if is_row else list(whole.values())
        if whole is not None and is_list(whole):
            records = [Record(f"{source_name(source)}, reply {n}", 0, entry) for n, entry in enumerate(whole, 1)]
        yield from records
    else:
        with open_text(source, encoding) as text:
            for number, line in enumerate(text_lines(text, source_name(source)), 1):
                yield Record(f"{source_name(source)}, line {number}", 0, line)


def _reply(entry: Any) -> str:
    if isinstance(entry, Mapping):
        fields = {column_key(str(key)): value for key, value in entry.items()}
        entry = fields[_text_column(list(fields))]
    text = as_text("" if pandas.isna(entry) is True else entry, "a reply").strip()
    if len(text) > MAX_REPLY_CHARACTERS or "\0" in text:
        raise ValueError(f"it is no plain text of up to {MAX_REPLY_CHARACTERS:,} characters. Save the bank as UTF-8.")
    return text


def read_bank(source: Source, encoding: str = "utf-8-sig") -> list[str]:
    """Return the replies that are not blank, in order. A string is a path, and a list holds replies."""
    replies = []
    for record in _entries(source, encoding):
        if text := record.read(_reply):
            replies.append(text)
        if len(replies) > MAX_REPLIES:
            raise ValueError(f"{source_name(source)} has over the limit of {MAX_REPLIES:,} replies. Split it.")
    return replies
