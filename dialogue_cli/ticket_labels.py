"""The label and rating columns that a team adds to its export."""

import re
from dataclasses import dataclass
from typing import Any, Self

from dialogue_bert_hf.dialogues import read_rating

from .options import LabelledTicketOptions
from .records import id_key
from .senders import Message, turn_labels
from .tables import Row, Table

_LABEL = re.compile(r"(?:label|nugget)s?(?:_(.+)|([0-9]+))?")
_RATING = re.compile(r"(?:rating|quality)(?:_(.+)|([0-9]+))?")


def _by_suffix(pattern: re.Pattern[str], header: list[str]) -> dict[str, str]:
    return {name: match[1] or match[2] or "" for name in header if (match := pattern.fullmatch(name))}


@dataclass
class LabelColumns:
    header: list[str]
    labels: list[int]  # one for each annotator
    ratings: list[tuple[str, int]]  # a criterion, and one annotator's column for it

    @classmethod
    def find(cls, table: Table, options: LabelledTicketOptions) -> Self:
        if "annotator" in table.header and not (options.label_columns or options.rating_columns):
            raise ValueError(
                f"{table.name} has an 'annotator' column, so its messages may repeat. Keep one row for each message "
                "and a column for each annotator (label_1, label_2), or confirm that with --label-columns."
            )
        labels, ratings = _by_suffix(_LABEL, table.header), _by_suffix(_RATING, table.header)
        words = [name for name, end in labels.items() if end and not end.isdigit()]
        if words and len(words) < len(labels) and not options.label_columns:
            raise ValueError(f"{table.name}: {words[0]} may be an annotator or a note. Choose with --label-columns.")
        if options.rating_columns:
            named = [(entry.partition("=")[0], entry.split("=", 1)[-1]) for entry in options.rating_columns]
        else:
            unclear = [
                name for name, end in ratings.items() if end and not end.isdigit() and end not in labels.values()
            ]
            if unclear and len(ratings) > 1:
                raise ValueError(
                    f"{table.name}: the columns {', '.join(ratings)} could be annotators or criteria. For criteria, "
                    f"give --rating-columns {' '.join(ratings)}. For annotators, write rating=COLUMN for each."
                )
            named = [("rating", name) for name in ratings]
        return cls(
            table.header,
            [table.required_column(name) for name in options.label_columns or labels],
            [(criterion, table.required_column(name)) for criterion, name in named],
        )

    def annotations(self, rows: list[Row], messages: list[Message]) -> list[dict[str, Any]]:
        """Return one ticket's annotations. A rating may stand on any of its rows, or on all."""
        # A label that is a number is read as an id is: pandas writes 1.0 in a column that has blanks.
        found: list[dict[str, Any]] = [
            {"nugget": turn_labels(messages, [id_key(row.cells[index]) for row in rows], self.header[index])}
            for index in self.labels
        ]
        for criterion, index in self.ratings:
            name = self.header[index]
            given = {read_rating(r.cells[index], f"{name} on line {r.line}"): r.line for r in rows if r.cells[index]}
            if len(given) > 1:
                places = " and ".join(f"{value} on line {line}" for value, line in list(given.items())[:2])
                raise ValueError(f"{name} is {places}. A rating is for the whole ticket: keep one.")
            found.append({"quality": {criterion: next(iter(given), None)}})
        return found
