"""Response-selection records from any source, with a table's row read as a dialogue and its candidates."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from dialogue_common.common_messages import MESSAGE_LISTS
from dialogue_common.common_processing import is_list
from irrgn_hf.items import ANSWER_KEYS, CANDIDATE_KEYS, DIALOGUE_KEYS, PROMPT_KEYS, read_item
from irrgn_hf.labels import GRADE_KEYS
from irrgn_hf.mutual import natural_key

from .changes import log_changes
from .conventions import message_kind, plain_fields
from .file_formats import reader_of
from .frames import open_any_table, table_of_records
from .records import Record, RecordFields, Source, is_path, paths_of, read_records, source_name
from .response_pairs import is_label_first, read_label_first
from .tables import Table, column_key, is_table
from .transcripts import transcript_chat

_ONE_CANDIDATE = re.compile(r"(?:candidate|option|reply|response)(?:_?[0-9]+|_[a-z])")
_DIALOGUE_COLUMNS = (*DIALOGUE_KEYS, "prompt", "transcript", "conversation", "conversations")
_PAIR = ("chosen", "rejected")
_REMEDY = "Name the columns 'dialogue' and 'candidates', or 'dialogue', 'candidate_1', 'candidate_2' and so on."


def _is_header(header: list[str]) -> bool:
    has_candidates = any(name in CANDIDATE_KEYS or _ONE_CANDIDATE.fullmatch(name) for name in header)
    return set(_PAIR) <= set(header) or (has_candidates and any(name in _DIALOGUE_COLUMNS for name in header))


def _list_or_text(cell: str, what: str) -> Any:
    """Read a list as JSON or pandas writes it. Any other cell is text."""
    if not re.match(r"""\[\s*(["'{]|\]$)""", cell):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        try:
            # NumPy prints no commas, and Python would read its list as one joined string.
            if not re.search(r"""["']\s+["']""", cell):
                return ast.literal_eval(cell)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            pass
    raise ValueError(f"the {what} cell starts as a list but is not one. Write it as JSON: " + '["first", "second"].')


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(part, str) for part in value)


def _read_table(table: Table) -> Iterator[Record]:
    names = {"id": ["id"], "dialogue": _DIALOGUE_COLUMNS, "candidates": CANDIDATE_KEYS, "label": ANSWER_KEYS}
    names |= {name: [name] for name in ("context", "system", *GRADE_KEYS)}
    numbered = sorted(filter(_ONE_CANDIDATE.fullmatch, table.header), key=lambda n: natural_key(n.replace("_", "")))
    if is_pair := not numbered and table.column(CANDIDATE_KEYS) is None:
        names |= {name: [name] for name in (*_PAIR, *PROMPT_KEYS)}
    columns = {key: index for key, each in names.items() if (index := table.column(each)) is not None}
    singles = [table.required_column(name) for name in numbered]
    if bare := {re.sub(r"_?[0-9]+$|_[a-z]$", "", name) for name in numbered} & set(table.header):
        raise ValueError(f"{table.name} has a column {min(bare)!r} beside numbered ones. Number it, or rename it.")
    if singles and "candidates" in columns:
        raise ValueError(f"{table.name} has both a column of all candidates and {numbered[0]!r}. Keep one kind.")
    for position, row in enumerate(table.rows):
        data = RecordFields({key: row.cells[index] for key, index in columns.items()})
        record = Record(table.place(row), position, data, row.fault)
        try:
            data.update({key: _list_or_text(data[key], key) for key in ("dialogue", *_PAIR) if key in data})
            with suppress(KeyError, ValueError):  # a passage may open like a list
                data["context"] = (
                    passages if _is_texts(passages := _list_or_text(data["context"], "")) else data["context"]
                )
            if not is_pair:
                data["candidates"] = _candidates([row.cells[index] for index in singles], data.get("candidates"))
        except ValueError as error:
            record.fault = record.fault or str(error)
        yield record


def _candidates(cells: list[str], together: str | None) -> Any:
    if together is None:
        while cells and not cells[-1]:  # a row with fewer candidates than the table has columns
            cells.pop()
        return cells
    value = _list_or_text(together, "candidates")
    return (
        [line.strip() for line in value.split("\n") if line.strip()] if value is together and "\n" in value else value
    )


def _read_one(source: Source, encoding: str) -> Iterator[Record]:
    if is_path(source) and is_table(source):
        if reader_of(source) != "workbook" and is_label_first(source):
            yield from read_label_first(source, encoding)
            return
        with open_any_table(source, encoding, _is_header, _REMEDY) as table:
            yield from _read_table(table)
    elif first := next(records := read_records(source), None):
        header = [column_key(str(key)) for key in first.data] if isinstance(first.data, dict) else []
        if _is_header(header) and any(map(_ONE_CANDIDATE.fullmatch, header)) and set(header).isdisjoint(CANDIDATE_KEYS):
            yield from _read_table(table_of_records(source_name(source), chain([first], records)))
        else:
            yield from chain([first], records)


def _as_messages(data: RecordFields, changes: Counter[str]) -> None:
    """Read a dialogue as analysis does: one string of `Agent: text` lines as messages, and without private notes."""
    for key, value in data.items():
        if str(key).strip().lower() not in MESSAGE_LISTS:
            continue
        if isinstance(value, str):
            data[key] = transcript_chat(value) or value
        elif is_list(value):
            kinds = [
                isinstance(turn, dict) and len(turn) > 2 and message_kind(plain_fields(turn), True, [])
                for turn in value
            ]
            data[key] = [turn for turn, kind in zip(value, kinds, strict=True) if not kind]
            changes.update(kind for kind in kinds if isinstance(kind, str))


def read_replies(path: Source, encoding: str = "utf-8-sig") -> Iterator[Record]:
    """Yield the records of a file, a list of files, or data in memory. They keep their system messages."""
    changes: Counter[str] = Counter()
    records = chain.from_iterable(_read_one(source, encoding) for source in paths_of(path) or [path])
    for position, record in enumerate(records):
        record.position = position
        if isinstance(record.data, RecordFields):
            try:
                _as_messages(record.data, changes)
                changes.update(kind for kind in read_item(record.data).left_out if kind != "instructions")
            except ValueError as error:
                record.fault = record.fault or str(error)
        yield record
    log_changes(source_name(path), changes, with_options=False)


def has_candidates(source: Source, encoding: str) -> bool:
    """Whether the first record is one to rank. Standard input cannot be looked at first, and counts as logs."""
    first = next(iter(paths_of(source)), source)
    with suppress(ValueError, StopIteration):  # such as a table with other columns
        if not (is_path(first) and first == "-"):
            data = next(_read_one(first, encoding)).data
            keys = {column_key(str(key)) for key in data} if isinstance(data, dict) else set()
            return set(_PAIR) <= keys or not keys.isdisjoint(CANDIDATE_KEYS)
    return False
