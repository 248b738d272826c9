"""Putting each ticket's rows in the order of their times, where the export makes that order evident."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ..output import tell
from .options import TicketOptions
from .senders import Message
from .tables import Row, Table
from .times import as_date, read_time, readings, time_order

_GIVE_LAYOUT = "Give their layout, as in --time-format '%d/%m/%Y %H:%M'."


@dataclass
class TicketRows:
    """One ticket's rows, each with its messages."""

    rows: list[tuple[Row, list[Message]]] = field(default_factory=list)
    date: str | None = None
    fault: str | None = None


def put_in_time_order(tickets: list[TicketRows], table: Table, columns: list[int], options: TicketOptions) -> int:
    """Sort and date the tickets by these columns, and return how many changed their order."""
    cells = [" ".join(filter(None, (row.cells[i] for i in columns))) for each in tickets for row, _ in each.rows]
    stated, reorder = bool(options.time_column or options.time_format), "order" not in (options.keep or ())
    if not (columns and cells and (stated or any(cells))):
        return 0
    what = f"{table.name}: the times in {table.titles[columns[0]]!r}"
    ways = [[read_time(cell, options.time_format) for cell in cells]] if stated else readings(cells)
    if not ways:
        tell(f"{what} cannot be read, so the file's order is kept. {_GIVE_LAYOUT}")
        return 0
    by_ticket = [[[next(way) for _ in ticket.rows] for ticket in tickets] for way in map(iter, ways)]
    orders, *others = map(time_order, by_ticket)
    if reorder and any(other != orders for other in others):
        raise ValueError(f"{what} could have the day or the month first. {_GIVE_LAYOUT}")
    if others:
        tell(f"{what} could have the day or the month first, so no week is known. {_GIVE_LAYOUT}")
    if not stated and table.header[columns[0]].endswith(("time", "timestamp")) and not _settle_order(by_ticket[0]):
        if reorder and any(order and order != sorted(order) for order in orders):
            tell(f"{what} have no day, so the file's order is kept. To sort by them, give --time-column.")
        return 0
    changed = unsorted = 0
    for ticket, times, order in zip(tickets, by_ticket[0], orders, strict=True):
        first = times[order[0]] if order else next((time for time in times if time is not None), None)
        ticket.date = None if others else as_date(first)
        if order is None and stated:
            ticket.fault = _fault(ticket, times, table, columns[-1])
        elif order is None:
            unsorted += sum(time is not None for time in times) > 1
        elif reorder and order != sorted(order):
            ticket.rows, changed = [ticket.rows[index] for index in order], changed + 1
    if unsorted and reorder:
        tell(f"{what} are blank or unlike in some rows, so {unsorted:,} ticket(s) keep the file's order.")
    return changed


def _settle_order(tickets: list[list[Any]]) -> bool:
    """Times with no day may cross noon or midnight, or be durations. Those must all fall, and more than by chance."""
    known = [[time for time in times if time is not None] for times in tickets]
    if any(as_date(times[0]) for times in known if times):
        return True
    steps = [a > b for times in known for a, b in pairwise(times) if a != b]
    return len(steps) >= 4 and all(steps)


def _fault(ticket: TicketRows, times: list[Any], table: Table, column: int) -> str:
    if None not in times:
        return "its times mix numbers, dates, and dates with a time zone. Write them all alike."
    row = ticket.rows[times.index(None)][0]
    return (
        f"the time {row.cells[column]!r:.60} on {table.unit} {row.line} cannot be read. Use ISO 8601, or give its "
        "layout, as in --time-format '%d/%m/%Y %H:%M'."
    )
