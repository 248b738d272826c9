"""What the columns of an export mean, by the table in `conventions.yaml`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

CONVENTIONS: dict[str, Any] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
BOOLEANS = {word: value for value, words in CONVENTIONS["booleans"].items() for word in words}
KINDS = {word: kind for kind, words in CONVENTIONS["kinds"].items() for word in words}
# The columns that `kind_of` reads.
KIND_COLUMNS = [*CONVENTIONS["private_when"], *CONVENTIONS["kind_columns"]]


def word(value: Any) -> str:
    return "_".join(str(value).casefold().split())


def kind_of(cells: Mapping[str, Any], has_text: bool, keep: list[str]) -> str | None:
    """Return `notes` or `events` for a row that is no message, from its cells under `KIND_COLUMNS`."""
    found = set()
    for column, cell in cells.items():
        if not (value := word(cell)):
            continue
        if column not in CONVENTIONS["private_when"]:
            kind = CONVENTIONS["column_kinds"].get(column, {}).get(value) or KINDS.get(value)
            found.add(kind or ("messages" if has_text else "events"))
        elif BOOLEANS.get(value) == CONVENTIONS["private_when"][column] or KINDS.get(value) == "notes":
            found.add("notes")
        elif value not in BOOLEANS and value != "public" and "notes" not in keep:
            raise ValueError(
                f"its {column!r} is {cell!r:.40}, so it may be a private note. Write true or false there, or read "
                "every row with --keep notes."
            )
    return next((kind for kind in ("notes", "events") if kind in found and kind not in keep), None)


def side_in(column: str, cell: str) -> str | None:
    """Return the side that a cell of a column such as `direction` or `is_agent` gives."""
    sides, value = CONVENTIONS["side_columns"].get(column, {}), word(cell)
    return sides.get(value) or ("true" in sides and sides.get(BOOLEANS.get(value))) or None
