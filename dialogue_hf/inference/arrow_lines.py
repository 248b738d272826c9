"""The lines of `analyze` and `rank` as Arrow tables, and back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

Line = dict[str, Any]


def _entries(**fields: Any) -> Any:
    return pa.list_(pa.struct(fields))


_TEXT, _NUMBER, _WHOLE, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()
_ID = {"id": _TEXT, "id_is_number": _FLAG}
_PROBABILITIES = _entries(name=_TEXT, value=_NUMBER)
_STEPS = _entries(type=_TEXT, name=_TEXT, text=_TEXT, error=_FLAG, after=_FLAG)
# What a line keeps by name is a list of entries with a `name`, since not every engine reads Arrow's maps.
ANALYSIS_SCHEMA = pa.schema({
    **_ID,
    "judge": _TEXT,
    "error": _TEXT,
    "risk": _NUMBER,
    "checks": _entries(name=_TEXT, score=_NUMBER, turn=_WHOLE, reason=_TEXT),
    "nuggets": _entries(sender=_TEXT, label=_TEXT, probabilities=_PROBABILITIES, truncated=_FLAG),
    "quality": _entries(name=_TEXT, expected=_NUMBER, probabilities=_PROBABILITIES),
    "truncated": _FLAG,
    "date": _TEXT,
    "language": _TEXT,
    "fields": _entries(name=_TEXT, value=_TEXT),
    "turns": _entries(sender=_TEXT, utterances=pa.list_(_TEXT), steps=_STEPS, name=_TEXT),
    "source": _TEXT,
    "run": _TEXT,  # as JSON
    "topic": pa.struct({"id": _WHOLE, "name": _TEXT}),
})  # fmt: skip
RANKING_SCHEMA = pa.schema({
    **_ID,
    "error": _TEXT,
    "ranking": _entries(index=_WHOLE, text=_TEXT, score=_NUMBER, fit=_NUMBER, logit=_NUMBER, truncated=_FLAG),
})  # fmt: skip
_BY_NAME = ("checks", "quality", "fields", "probabilities")
_NULL_IN_A_LINE = ("id", "turn", "label", "fit")


def _listed(value: Any, key: str = "") -> Any:
    if isinstance(value, Mapping) and key in _BY_NAME:
        return [
            {"name": name, **(_listed(each) if isinstance(each, Mapping) else {"value": each})}
            for name, each in value.items()
        ]
    if isinstance(value, Mapping):
        return {name: _listed(each, name) for name, each in value.items()}
    return list(map(_listed, value)) if isinstance(value, list) else value


def _named(value: Any, key: str = "") -> Any:
    if isinstance(value, list) and key in _BY_NAME:
        return {each.pop("name"): each["value"] if "value" in each else _named(each) for each in value}
    if isinstance(value, dict):
        return {name: _named(each, name) for name, each in value.items() if each is not None or name in _NULL_IN_A_LINE}
    return list(map(_named, value)) if isinstance(value, list) and key != "utterances" else value


def as_table(lines: Iterable[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    def row(line: Mapping[str, Any]) -> Line:
        own = {
            "id": None if line["id"] is None else str(line["id"]),
            "id_is_number": isinstance(line["id"], int | float),
        }
        rest = _listed({name: value for name, value in line.items() if name != "run"})
        return rest | own | ({"run": json.dumps(line["run"], ensure_ascii=False)} if "run" in line else {})

    return pa.Table.from_pylist(list(map(row, lines)), schema)


def as_line(row: Mapping[str, Any]) -> Line:
    """Return the line that `as_table` made this row of."""
    line: Line = _named(dict(row))
    if line.pop("id_is_number", False):
        line["id"] = json.loads(line["id"])
    if isinstance(line.get("run"), str):
        line["run"] = json.loads(line["run"])
        line |= {"topic": line.get("topic")} if "topics" in line["run"] else {}
    return line


def as_lines(table: Any) -> Iterator[Line]:
    return map(as_line, table.to_pylist())


def as_arrow(batch: Any) -> Any:
    if isinstance(batch, pd.DataFrame):
        return pa.Table.from_pandas(batch, preserve_index=False)
    return pa.table({name: list(batch[name]) for name in batch}) if isinstance(batch, Mapping) else batch
