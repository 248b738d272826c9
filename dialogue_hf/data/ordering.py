"""Putting each ticket's rows in the order of their times, where the export makes that order evident."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

from ..notices import logger
from .options import TicketOptions
from .senders import Message
from .tables import Row, Table
from .times import Reading, as_date, in_order, read_each, readings, rises

_GIVE_LAYOUT = "Give their layout, as in `time_format='%d/%m/%Y %H:%M'`."


@dataclass
class TicketRows:
    """One ticket's rows, each with its messages."""

    rows: list[tuple[Row, list[Message]]] = field(default_factory=list)
    date: str | None = None
    fault: str | None = None


@dataclass
class Way:
    """One reading of the times, and what it has shown of the file so far."""

    read: Reading
    times: int = 0  # a hash of all of them, as `orders` is of the tickets' orders
    orders: int = 0
    seen: Counter[str] = field(default_factory=Counter)

    def note(self, tickets: list[list[Any]]) -> None:
        for times in tickets:
            steps, known = rises(times), [time for time in times if time is not None]
            order = in_order(times, steps, backwards=False)
            self.times, self.orders = hash((self.times, *times)), hash((self.orders, *(order or ())))
            self.seen["rising"] += steps == {True}
            self.seen["falling"] += steps == {False}
            self.seen["shuffled"] += False in (steps or ())
            self.seen["dated"] = self.seen["dated"] or bool(known and as_date(known[0]))
            if not self.seen["dated"]:
                self.seen.update("down" if a > b else "up" for a, b in pairwise(known) if a != b)

    @property
    def settles_order(self) -> bool:
        """Times with no day may cross noon or midnight, or be durations. Those must all fall, and not by chance."""
        return bool(self.seen["dated"]) or (self.seen["down"] >= 4 and not self.seen["up"])


class TimeOrder:
    """Sorts and dates tickets by these columns. It must first `survey` them all, in batches, and then `decide`."""

    def __init__(self, table: Table, columns: list[int], options: TicketOptions) -> None:
        self.table, self.columns = table, columns
        self.stated, self.reorder = (
            bool(options.time_column or options.time_format),
            "order" not in (options.keep or ()),
        )
        self.ways = [Way(partial(read_each, layout=options.time_format))] if self.stated and columns else None
        self.changed = self.unsorted = 0

    def _log(self, text: str) -> None:
        logger.info(self._about(text))

    def _about(self, text: str) -> str:
        return f"{self.table.name}: the times in {self.table.titles[self.columns[0]]!r} {text}"

    def _cells(self, tickets: Sequence[TicketRows]) -> list[str]:
        return [" ".join(filter(None, [row.cells[i] for i in self.columns])) for t in tickets for row, _ in t.rows]

    def survey(self, tickets: Sequence[TicketRows]) -> None:
        cells = self._cells(tickets)
        if self.ways is None and any(cells):
            self.ways = [Way(read) for read in readings(next(filter(None, cells)))]
        for way in list(self.ways or ()):
            if (times := way.read(cells)) is not None:
                way.note(_by_ticket(times, tickets))
            elif self.ways:
                self.ways = [other for other in self.ways if other is not way]

    def decide(self) -> None:
        """Keep the ways that differ, and none if the file's order stays."""
        if self.ways is None:
            return
        self.ways = list({way.times: way for way in self.ways}.values())
        if not self.ways:
            self._log(f"cannot be read, so the file's order is kept. {_GIVE_LAYOUT}")
            return
        first, *others = self.ways
        if self.reorder and any(other.orders != first.orders for other in others):
            raise ValueError(self._about(f"could have the day or the month first. {_GIVE_LAYOUT}"))
        if others:
            self._log(f"could have the day or the month first, so no week is known. {_GIVE_LAYOUT}")
        is_clock = self.table.header[self.columns[0]].endswith(("time", "timestamp"))
        if is_clock and not (self.stated or first.settles_order):
            if self.reorder and first.seen["shuffled"]:
                self._log("have no day, so the file's order is kept. To sort by them, give `time_column=`.")
            self.ways = []

    def sort(self, tickets: Sequence[TicketRows]) -> None:
        if not self.ways:
            return
        way, *others = self.ways
        for ticket, times in zip(tickets, _by_ticket(way.read(self._cells(tickets)) or [], tickets), strict=True):
            order = in_order(times, rises(times), way.seen["falling"] > way.seen["rising"])
            first = times[order[0]] if order else next((time for time in times if time is not None), None)
            ticket.date = None if others else as_date(first)
            if order is None and self.stated:
                ticket.fault = _fault(ticket, times, self.table, self.columns[-1])
            elif order is None:
                self.unsorted += sum(time is not None for time in times) > 1
            elif self.reorder and order != sorted(order):
                ticket.rows, self.changed = [ticket.rows[index] for index in order], self.changed + 1

    def tell_unsorted(self) -> None:
        if self.unsorted and self.reorder:
            self._log(f"are blank or unlike in some rows, so {self.unsorted:,} ticket(s) keep the file's order.")


def _by_ticket(times: list[Any], tickets: Sequence[TicketRows]) -> list[list[Any]]:
    remaining = iter(times)
    return [[next(remaining) for _ in ticket.rows] for ticket in tickets]


def _fault(ticket: TicketRows, times: list[Any], table: Table, column: int) -> str:
    if None not in times:
        return "its times mix numbers, dates, and dates with a time zone. Write them all alike."
    row = ticket.rows[times.index(None)][0]
    return (
        f"the time {row.cells[column]!r:.60} on {table.unit} {row.line} cannot be read. Use ISO 8601, or give its "
        "layout, as in `time_format='%d/%m/%Y %H:%M'`."
    )
