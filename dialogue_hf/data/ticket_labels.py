"""The label and rating columns that a team adds to its export."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from dialogue_bert_hf.dialogues import read_dialogue, read_rating

from ..notices import logger
from .conventions import CONVENTIONS, word
from .options import LabelledTicketOptions
from .records import Record, id_key
from .senders import Message, turn_labels
from .tables import Row, Table

_LABEL = re.compile(r"(?:label|nugget)s?(?:_(.+)|([0-9]+))?")
_RATING = re.compile(r"(?:rating|quality)(?:_(.+)|([0-9]+))?")


def _by_suffix(pattern: re.Pattern[str], header: list[str]) -> dict[str, str]:
    return {name: match[1] or match[2] or "" for name in header if (match := pattern.fullmatch(name))}


def rating_value(cell: str, what: str) -> int | None:
    """Read a whole number, or a word such as `good`. `offered` and a blank are no rating."""
    if word(cell) in CONVENTIONS["rating_words"] or not cell:
        return CONVENTIONS["rating_words"].get(word(cell))
    return read_rating(cell, what)


def rating_points(
    ratings: set[int], source: str, column: str, header: Collection[str], options: LabelledTicketOptions
) -> dict[int, int]:
    """Return each of a column's ratings as a point on a scale whose highest is the best, or ask which end that is."""
    best, what, has_three = options.best_rating, f"{source}: {column!r}", bool(ratings) and ratings <= {1, 2, 3}
    if best not in (None, "highest", "lowest"):
        raise ValueError(f"`best_rating=` is {best!r}. Use highest or lowest.")
    if ratings <= set(CONVENTIONS["rating_codes"]) and ratings - {100}:
        logger.info(f"{what} holds Freshdesk's codes, which are read as -3 to 3.")
        return dict(CONVENTIONS["rating_codes"])
    if has_three and best is None:
        is_guessed = column in CONVENTIONS["rating_columns"] and not options.rating_columns
        if column in CONVENTIONS["lowest_is_best"]:
            logger.info(f"{what} holds Freshdesk's classic ratings, in which 1 is happy. They are turned around.")
            best = "lowest"
        elif ratings != {1} and (is_guessed or any(name in header for name in CONVENTIONS["lowest_may_be_best"])):
            raise ValueError(
                f"{what} runs from 1 to 3, and in some helpdesks 1 is happy. Give `best_rating='lowest'` if so, and "
                "`best_rating='highest'` if not."
            )
    ends = 4 if has_three else min(ratings, default=0) + max(ratings, default=0)
    return {rating: ends - rating if best == "lowest" else rating for rating in ratings}


def _ratings_in(rows: Sequence[Row], index: int) -> set[int] | None:
    """Return a column's distinct ratings, or `None` if it holds anything else."""
    with suppress(ValueError):
        return {value for cell in {row.cells[index] for row in rows} if (value := rating_value(cell, "")) is not None}
    return None


@dataclass
class LabelColumns:
    header: list[str]
    labels: list[int]  # one for each annotator
    ratings: list[tuple[str, int]]  # a criterion, and one annotator's column for it
    points: dict[int, dict[int, int]] = field(default_factory=dict)  # for each of those columns, its `rating_points`
    name: str = ""
    unit: str = "line"

    @classmethod
    def find(cls, table: Table, options: LabelledTicketOptions, rows: Sequence[Row] = ()) -> Self:
        if "annotator" in table.header and not (options.label_columns or options.rating_columns):
            raise ValueError(
                f"{table.name} has an 'annotator' column, so its messages may repeat. Keep one row for each message "
                "and a column for each annotator (label_1, label_2), or confirm that with `label_columns=`."
            )
        labels, ratings = _by_suffix(_LABEL, table.header), _by_suffix(_RATING, table.header)
        words = [name for name, end in labels.items() if end and not end.isdigit()]
        if words and len(words) < len(labels) and not options.label_columns:
            raise ValueError(f"{table.name}: {words[0]} may be an annotator or a note. Choose with `label_columns=`.")
        if options.rating_columns:
            named = [(entry.partition("=")[0], entry.split("=", 1)[-1]) for entry in options.rating_columns]
        else:
            unclear = [
                name for name, end in ratings.items() if end and not end.isdigit() and end not in labels.values()
            ]
            if unclear and len(ratings) > 1:
                raise ValueError(
                    f"{table.name}: the columns {', '.join(ratings)} could be annotators or criteria. For criteria, "
                    f"give `rating_columns={list(ratings)}`. For annotators, write rating=COLUMN for each."
                )
            named = [("rating", name) for name in ratings]
            usual = [name for name in CONVENTIONS["rating_columns"] if name in table.header]
            named = named or [("rating", name) for name in usual if _ratings_in(rows, table.header.index(name))][:1]
        rated = [(criterion, table.required_column(name)) for criterion, name in named]
        points = {
            at: rating_points(_ratings_in(rows, at) or set(), table.name, table.header[at], table.header, options)
            for _, at in rated
        }
        labelled = [table.required_column(name) for name in options.label_columns or labels]
        return cls(table.header, labelled, rated, points, table.name, table.unit)

    def _given(self, rows: list[Row], index: int) -> dict[int, int]:
        """Return the ratings that these rows have in a column, each with its line."""
        given: dict[int, int] = {}
        for row in rows:
            value = rating_value(row.cells[index], f"{self.header[index]} on {self.unit} {row.line}")
            if value is not None:
                given.setdefault(self.points.get(index, {}).get(value, value), row.line)
        return given

    def places(self, rows: list[Row]) -> dict[int, str]:
        found = [entry for _, index in self.ratings for entry in self._given(rows, index).items()]
        return {value: f"{self.name}, {self.unit} {line}" for value, line in found}

    def annotations(self, rows: list[Row], messages: list[Message]) -> list[dict[str, Any]]:
        """Return one ticket's annotations. A rating may stand on any of its rows, or on all."""
        # A label that is a number is read as an id is: pandas writes 1.0 in a column that has blanks.
        found: list[dict[str, Any]] = [
            {"nugget": turn_labels(messages, [id_key(row.cells[index]) for row in rows], self.header[index])}
            for index in self.labels
        ]
        for criterion, index in self.ratings:
            name, given = self.header[index], self._given(rows, index)
            if len(given) > 1:
                places = " and ".join(f"{value} on {self.unit} {line}" for value, line in list(given.items())[:2])
                raise ValueError(f"{name} is {places}. A rating is for the whole ticket: keep one.")
            found.append({"quality": {criterion: next(iter(given), None)}})
        return found


def check_for_stray_ratings(records: Sequence[Record]) -> None:
    """Refuse a rare rating that lies far from all others, such as 55 among 1 to 5: it would widen the scale."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for record in records:
        for criterion, votes in record.read(read_dialogue).quality.items():
            counts[criterion.casefold()].update(votes)
    for criterion, votes in counts.items():
        points = sorted(votes)
        if len(points) < 3:
            continue
        gap, split = max((high - low, place) for place, (low, high) in enumerate(pairwise(points), 1))
        stray, usual = sorted((points[:split], points[split:]), key=lambda part: sum(votes[p] for p in part))
        is_rare = sum(votes[point] for point in stray) <= max(1, votes.total() // 10)
        if is_rare and len(usual) > 1 and gap > max(4, usual[-1] - usual[0]):
            record = next(r for r in records if stray[0] in r.read(read_dialogue).ratings(criterion))
            raise ValueError(
                f"{getattr(record, 'rating_places', {}).get(stray[0], record.where)}: the rating {stray[0]} lies far "
                f"from the others, which run from {usual[0]} to {usual[-1]}. Correct it, or give `scale=(LOW, HIGH)`."
            )


def check_for_mixed_scales(tickets: Sequence[Any]) -> None:
    """Refuse files whose ratings lie on different scales, such as good and bad in one and 1 to 5 in another."""
    given: dict[str, set[int]] = defaultdict(set)
    for ticket in tickets:
        given[ticket.source].update(ticket.rating_places)
    spans = {source: (min(ratings), max(ratings)) for source, ratings in given.items() if ratings}
    if any(max(ends) - min(ends) > 2 for ends in zip(*spans.values(), strict=True)):
        found = ", ".join(f"{low} to {high} in {source}" for source, (low, high) in spans.items())
        raise ValueError(
            f"The ratings run from {found}. Train on one scale or, if it is one, give `scale=(LOW, HIGH)`."
        )
