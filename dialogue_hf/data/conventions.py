"""What the columns of an export mean, by the table in `conventions.yaml`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import yaml

from .tables import CONVENTIONS_TEXT, column_key

CONVENTIONS: dict[str, Any] = yaml.safe_load(CONVENTIONS_TEXT)
BOOLEANS = {word: value for value, words in CONVENTIONS["booleans"].items() for word in words}
KINDS = {word: kind for kind, words in CONVENTIONS["kinds"].items() for word in words}
_TIME_COLUMN = re.compile(CONVENTIONS["time_column"])


@lru_cache(4096)
def word(value: str) -> str:
    """Spell a value as a column's name is spelt, and 2.0 as 2."""
    return column_key(value.removesuffix(".0")) or value.strip()


def is_time_column(name: str) -> bool:
    return bool(_TIME_COLUMN.fullmatch(name))


@lru_cache(4096)
def private_when(column: str) -> str | None:
    """Return the answer, `true` or `false`, under which a column such as `is_public` marks a private note."""
    return next(
        (answer for end, answer in CONVENTIONS["private_when"].items() if f"_{column}".endswith(f"_{end}")), None
    )


def tells_kind(column: str) -> bool:
    is_listed = column in CONVENTIONS["kind_columns"] or column in CONVENTIONS["unsent_when"]
    return is_listed or private_when(column) is not None


def settles_privacy(column: str) -> bool:
    return column.rpartition("_")[2] in CONVENTIONS["settle_privacy"]


def _is_note(value: str) -> bool:
    return any(part in CONVENTIONS["note_words"] for part in value.split("_"))


def kind_of(cells: Mapping[str, str], has_text: bool, keep: list[str]) -> str | None:
    """Return `notes` or `events` for a row that is no message, from its cells in the columns that tell its kind."""
    found, values = set(), {column: word(cell[:100]) for column, cell in cells.items() if cell}
    # In Zammad, `note` is also the type of a public message.
    is_settled = any(settles_privacy(column) and value in BOOLEANS for column, value in values.items())
    for column, value in values.items():
        if column in CONVENTIONS["unsent_when"]:
            found.add("notes" if value in CONVENTIONS["unsent_when"][column] else "messages")
        elif (answer := private_when(column)) is None:
            if not value or (is_settled and value == "note"):
                continue
            kind = "notes" if _is_note(value) else CONVENTIONS["column_kinds"].get(column, KINDS).get(value)
            found.add(kind or KINDS.get(value) or ("messages" if has_text else "events"))
        elif BOOLEANS.get(value) == answer or value in CONVENTIONS["note_words"]:
            found.add("notes")
        elif value not in (*BOOLEANS, "public", "") and "notes" not in keep and settles_privacy(column):
            raise ValueError(
                f"its {column!r} is {cells[column]!r:.40}, so it may be a private note. Write true or false there, or "
                "read every row with `keep='notes'`."
            )
    return next((kind for kind in ("notes", "events") if kind in found and kind not in keep), None)


def plain_fields(message: Mapping[Any, Any]) -> dict[str, str]:
    """Return a JSON message's short values as cells, under names that are spelt as columns are."""
    plain = ((key, value) for key, value in message.items() if isinstance(value, str | int | float))
    return {word(str(key)): str(value)[:100].strip() for key, value in plain}


def message_kind(cells: Mapping[str, str], has_text: bool, keep: list[str]) -> str | None:
    return kind_of({name: cell for name, cell in cells.items() if tells_kind(name)}, has_text, keep)


def side_in(column: str, cell: str) -> str | None:
    """Return the side that a cell of a column such as `direction` or `is_agent` gives."""
    sides, value = CONVENTIONS["side_columns"].get(column, {}), word(cell)
    return sides.get(value.partition("_")[0]) or ("true" in sides and sides.get(BOOLEANS.get(value))) or None
