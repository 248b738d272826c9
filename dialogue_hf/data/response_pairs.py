"""The label-first TSV of the Ubuntu and Douban benchmarks: a label, the turns, then one candidate, on each line."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from .records import Checked, Record, open_text, source_name
from .tables import head, text_lines

_FIRST_LINE = re.compile(rb"[01]\t[^\t\r\n]*(\t|\Z)")


def is_label_first(path: str | Path) -> bool:
    return bool(_FIRST_LINE.match(head(path)))


def read_label_first(path: str | Path, encoding: str) -> Iterator[Record]:
    """Neighbouring lines with the same turns are one record. Unless just one of them is right, its label is a list."""
    name = source_name(path)
    with open_text(path, encoding) as text:
        numbered = enumerate(text_lines(text, name), 1)
        lines = ((number, line.rstrip("\n").split("\t")) for number, line in numbered if line.strip())
        for position, (turns, group) in enumerate(groupby(lines, key=lambda entry: entry[1][1:-1])):
            rows = list(group)
            right = [index for index, (_, cells) in enumerate(rows) if cells[0].strip() == "1"]
            data = Checked(dialogue=turns, candidates=[cells[-1] for _, cells in rows])
            data["label"] = right[0] if len(right) == 1 else right
            bad = next((number for number, cells in rows if cells[0].strip() not in ("0", "1") or not turns), None)
            fault = "it is not a label of 0 or 1, the turns and a candidate, with tabs between them. Correct it."
            yield Record(f"{name}, line {bad or rows[0][0]}", position, data, fault if bad else None)
