"""The label-first TSV of the Ubuntu and Douban benchmarks: a label, the turns, then one candidate, on each line."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, groupby
from pathlib import Path

from .records import Record, RecordFields, open_text, source_name
from .tables import head, text_lines

_LABEL = re.compile(r'"?([01])(?:\.0+)?(?:[Ee]\+0+)?"? *\t')


def is_label_first(path: str | Path) -> bool:
    """Whether such lines start at the top, or below a title that is no header."""
    for line in head(path).decode("latin-1").splitlines()[:10]:
        if _LABEL.match(line) or re.search(r"\t|[,;|]\S", line.strip()):
            return bool(_LABEL.match(line))
    return False


def _rows(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str | None, list[str], str]]:
    """Yield each line's number, label, turns and candidate. A quote is text, unless the label is quoted too."""
    turns: list[str] = []
    for number, line in lines:
        _, *cells = map(str.strip, next(csv.reader([line], delimiter="\t")) if line[0] == '"' else line.split("\t"))
        while cells and not cells[-1] and cells[:-1] != turns:  # padding, and no empty candidate for the same turns
            cells.pop()
        turns, label = cells[:-1], _LABEL.match(line)
        yield number, label[1] if label and turns else None, turns, "".join(cells[-1:])


def read_label_first(path: str | Path, encoding: str) -> Iterator[Record]:
    """Yield a record for each run of lines with the same turns, with a `label` if one is right, else `grades`."""
    name = source_name(path)
    with open_text(path, encoding) as text:
        lines = ((number, line) for number, line in enumerate(text_lines(text, name), 1) if line.strip())
        every = _rows(dropwhile(lambda entry: not _LABEL.match(entry[1]), lines))
        for position, (turns, group) in enumerate(groupby(every, key=lambda row: row[2])):
            numbers, labels, _, candidates = zip(*group, strict=True)
            right = [index for index, label in enumerate(labels) if label == "1"]
            answer = {"label": right[0]} if len(right) == 1 else {"grades": [int(label == "1") for label in labels]}
            data = RecordFields(dialogue=turns, candidates=list(candidates), **answer)
            record = Record(f"{name}, line {numbers[labels.index(None) if None in labels else 0]}", position, data)
            if None in labels:
                record.fault = "it is not a label of 0 or 1, the turns and a candidate, with tabs between. Correct it."
            yield record
