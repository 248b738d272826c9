"""Response-selection records from any file, with a CSV row read as a dialogue and its candidates."""

import ast
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irrgn_hf.items import ANSWER_KEYS, CANDIDATE_KEYS, DIALOGUE_KEYS
from irrgn_hf.mutual import natural_key

from .records import Record, read_records
from .tables import is_table, open_table

_ONE_CANDIDATE = re.compile(r"(?:candidate|option|reply|response)(?:_?[0-9]+|_[a-z])")
_REMEDY = "Name the columns 'dialogue' and 'candidates', or 'dialogue', 'candidate_1', 'candidate_2' and so on."


def _is_header(header: list[str]) -> bool:
    has_candidates = any(name in CANDIDATE_KEYS or _ONE_CANDIDATE.fullmatch(name) for name in header)
    return has_candidates and any(name in DIALOGUE_KEYS for name in header)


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


def _read_table(path: str | Path, encoding: str) -> Iterator[Record]:
    with open_table(path, encoding, _is_header, _REMEDY) as table:
        names = {"id": ["id"], "dialogue": DIALOGUE_KEYS, "candidates": CANDIDATE_KEYS, "label": ANSWER_KEYS}
        columns = {key: index for key, each in names.items() if (index := table.column(each)) is not None}
        numbered = sorted(filter(_ONE_CANDIDATE.fullmatch, table.header), key=lambda n: natural_key(n.replace("_", "")))
        singles = [table.required_column(name) for name in numbered]
        if bare := {re.sub(r"_?[0-9]+$|_[a-z]$", "", name) for name in numbered} & set(table.header):
            raise ValueError(f"{table.name} has a column {min(bare)!r} beside numbered ones. Number it, or rename it.")
        if singles and "candidates" in columns:
            raise ValueError(f"{table.name} has both a column of all candidates and {numbered[0]!r}. Keep one kind.")
        for position, row in enumerate(table.rows):
            data: dict[str, Any] = {key: row.cells[index] for key, index in columns.items()}
            record = Record(f"{table.name}, line {row.line}", position, data, row.fault)
            try:
                data["dialogue"] = _list_or_text(data["dialogue"], "dialogue")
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


def read_replies(path: str | Path, encoding: str = "utf-8-sig") -> Iterator[Record]:
    return _read_table(path, encoding) if is_table(path) else read_records(path)
