"""Which of a record's candidates are right: one, several, none, or each to a degree."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dialogue_common.common_processing import is_list

# Fields that hold a number for each candidate. `labels` is sentence-transformers' name, and yields to an answer.
GRADE_KEYS = ("grades", "labels")
_SEPARATORS = re.compile(r"""[\s,;|"']+""")


def option_letter(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    return (option_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def option_index(name: str) -> int | None:
    """The inverse of `option_letter`, in either letter case. `None` if `name` is not made of letters."""
    if not re.fullmatch("[A-Za-z]{1,3}", name):
        return None
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(name.upper()))) - 1


def _entries(value: Any) -> list[Any]:
    """Return the entries of a list, or of a cell such as `A, C`, `[0, 2]` or `none`."""
    if is_list(value):
        return list(value)
    text = str(value).strip()
    if text.lower() == "none":
        return []
    return [part for part in _SEPARATORS.split(text.strip("[]")) if part] if isinstance(value, str) else [value]


def _index(answer: Any, count: int) -> int:
    name = str(answer).strip()
    index = int(float(name)) if re.fullmatch(r"[0-9]{1,9}(\.0+)?([Ee]\+0+)?", name) else option_index(name)
    if index is None or index >= count or isinstance(answer, bool):
        raise ValueError(
            f"the answer {answer!r} names none of its {count} options. "
            f"Use a letter from A to {option_letter(count - 1)} or an index from 0 to {count - 1}."
        )
    return index


def _grades(value: Any, count: int) -> list[float]:
    if isinstance(value, str) and re.search(r"[;|]", value):  # beside another separator, a comma is a decimal one
        value = value.replace(",", ".")
    entries = _entries(value)
    if len(entries) != count:
        raise ValueError(f"it has {len(entries)} grades for {count} candidates. Give one for each, in their order.")
    try:
        grades = [float(entry) for entry in entries]
    except (TypeError, ValueError, OverflowError):
        grades = [math.nan]
    if not all(0 <= grade < math.inf for grade in grades):
        raise ValueError(f"its grades are {entries!r:.80}. Use 0 for a wrong reply, and more for a better one.")
    return grades


def _is_given(value: Any) -> bool:
    return is_list(value) or (value is not None and bool(str(value).strip()))


def given_grades(answer: Any, fields: Mapping[str, Any], count: int) -> list[float] | None:
    """Return the grades that a record spells out. `labels` may as well be its tags, and is then passed over."""
    if _is_given(fields.get("grades")):
        return _grades(fields["grades"], count)
    with suppress(ValueError):
        if not _is_given(answer) and _is_given(fields.get("labels")):
            return _grades(fields["labels"], count)
    return None


def grades_of(answer: Any, fields: Mapping[str, Any], count: int) -> list[float] | None:
    """Return each candidate's grade from a record's fields and its answer: an index, a letter, or a list of them."""
    if (grades := given_grades(answer, fields, count)) is not None:
        return grades
    if not _is_given(answer):
        return None
    entries = _entries(answer)
    if len(entries) == count > 1 and {str(entry) for entry in entries} <= {"0", "1", "0.0", "1.0"}:
        raise ValueError(
            f"the answers {entries!r:.80} look like a mark for each candidate. Call that field 'grades', or name the "
            "right candidates by their letters."
        )
    right = {_index(entry, count) for entry in entries}
    return [float(index in right) for index in range(count)]


def single_answer(grades: list[float]) -> int | None:
    """Return the index of the right candidate, if the grades say no more than that."""
    return grades.index(1) if sum(grades) == 1 == max(grades) else None
