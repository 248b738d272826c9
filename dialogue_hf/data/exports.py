"""A helpdesk's export as tickets: a row for each message, or a whole transcript in one cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ..output import tell
from .bodies import own_text
from .changes import tell_changes
from .columns import ExportColumns
from .conventions import CONVENTIONS, kind_of, side_in, word
from .options import LabelledTicketOptions, TicketOptions
from .records import Checked, Record, id_key
from .senders import IGNORE, Message, Senders, make_turns, one_sided, unknown_senders
from .tables import Row, Table
from .ticket_labels import LabelColumns
from .times import as_date, read_time, readings, time_order
from .transcripts import transcript_messages

MAX_ROWS = 5_000_000  # an export is read whole, since a ticket's rows may lie anywhere in it
# From twelve digits on, a spreadsheet shows a number in this form, and saves what it shows.
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?[Ee]\+(?:1[1-9]|[2-9][0-9])")


@dataclass
class Ticket(Record):
    """A record whose `data` is a DialEval dialogue, with the messages that its turns were made of."""

    messages: list[Message] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)  # the export's other columns
    date: str | None = None  # of its first message
    source: str = ""
    titles: list[str] = field(default_factory=list)  # of its messages' `cells`; blank for those of the text
    rating_places: dict[int, str] = field(default_factory=dict)  # where each of its ratings stands


@dataclass
class _Group:
    """One ticket's rows, each with its messages."""

    rows: list[tuple[Row, list[Message]]] = field(default_factory=list)
    date: str | None = None
    fault: str | None = None


class ExportReader:
    def __init__(self, table: Table, options: TicketOptions) -> None:
        self.table, self.options, self.senders = table, options, Senders(options)
        self.columns = ExportColumns.find(table, options)
        self.titles = ["" if index in self.columns.texts else title for index, title in enumerate(table.titles)]
        self.changes: Counter[str] = Counter()
        self.unknown: dict[str, None] = {}
        self.speakers: set[tuple[str, str]] = set()
        self.staff: set[tuple[int, str]] = set()  # senders, by column, who would be customers in another product
        self.side_of = cache(self._side_of)

    def tickets(self) -> Iterator[Ticket]:
        rows = self._all_rows()
        labelled = isinstance(self.options, LabelledTicketOptions)
        labels = LabelColumns.find(self.table, self.options, rows) if labelled else None  # type: ignore[arg-type]
        groups: dict[object, _Group] = {}
        for number, row in enumerate(rows, 1):
            key = number if self.columns.id is None else id_key(row.cells[self.columns.id]) or number
            groups.setdefault(key, _Group()).rows.append((row, self._messages(row, number)))
        self._check_both_sides_speak()
        self._put_in_time_order(list(groups.values()))
        position = 0
        for group in groups.values():
            if ticket := self._ticket(group, position, labels):
                yield ticket
                position += 1
        tell_changes(self.table.name, self.changes)

    def _all_rows(self) -> list[Row]:
        rows, table, at = [], self.table, self.columns.id
        for row in table.rows:
            rows.append(row)
            if len(rows) > MAX_ROWS:
                raise ValueError(f"{table.name} has over the limit of {MAX_ROWS:,} rows. Split it by date.")
            if at is not None and _ROUNDED.fullmatch(row.cells[at]):
                raise ValueError(
                    f"{table.place(row)}: the id {row.cells[at]} was rounded by a spreadsheet, so different tickets "
                    "may share it. Export the file again, and do not save it from Excel unless that column is text."
                )
        for index in self.columns.senders:
            for name, beside in CONVENTIONS["staff_beside"].get(table.header[index], {}).items():
                if any(word(row.cells[index]) == beside for row in rows):
                    self.staff.add((index, name))
        return rows

    def _side_of(self, names: tuple[str, ...], marks: tuple[str, ...]) -> str | None:
        """A flag decides, then a sender whose name is a side, then a column such as `direction`."""
        header, columns, senders = self.table.header, self.columns, self.senders
        if flagged := next(filter(None, (senders.known(name, True) for name in names)), None):
            return flagged
        marked = next(filter(None, map(side_in, (header[index] for index in columns.sides), marks)), None)
        for index, name in zip(columns.senders, names, strict=True):
            if word(name) == "user":  # the one name that products use for either side
                return marked or ("helpdesk" if (index, "user") in self.staff else "customer")
            if side := CONVENTIONS["column_senders"].get(header[index], {}).get(word(name)) or senders.known(name):
                return side
        return marked or (senders.others if any(names) else None)

    def _messages(self, row: Row, number: int) -> list[Message]:
        """Return a row's messages. Anything wrong with it becomes the row's fault."""
        columns, cells, keep = self.columns, row.cells, self.senders.keep
        names, text = tuple(cells[index] for index in columns.senders), cells[columns.texts[0]]
        marks = tuple(cells[index] for index in columns.sides)
        sender = next(filter(None, names + marks), "")
        messages = [Message(sender, IGNORE, text, number, cells=cells)]
        if row.fault:
            return messages
        try:
            if columns.id is not None and not cells[columns.id]:
                raise ValueError("its id is blank. Fill it in on every row.")
            if columns.kinds and (kind := kind_of({k: cells[i] for k, i in columns.kinds.items()}, bool(text), keep)):
                self.changes[kind] += 1
                messages[0].left_out = kind
                return messages
            if columns.is_transcript:
                messages = transcript_messages(own_text(text, [*keep, "quotes"], self.changes), self.senders)
                for message in messages:
                    message.row, message.cells = number, cells
            elif side := self.side_of(names, marks):
                messages[0].side, messages[0].text = side, own_text(text, keep, self.changes)
            elif sender:
                self.unknown[sender], messages[0].side = None, ""
            else:
                raise ValueError("its sender is blank. Fill it in on every row.")
        except ValueError as error:
            row.fault = str(error)
            return messages
        for message in messages:
            self.speakers.add((message.sender, message.side))
            self.changes["ignored"] += message.side == IGNORE
        return messages

    def _check_both_sides_speak(self) -> None:
        """Two names for one side, and none for the other, are a sender taken for the wrong side."""
        if not self.unknown and (found := one_sided(self.speakers)):
            names, cause = found
            if all(self.senders.known(name, True) for name in names) or self.changes["ignored"]:
                return
            if len(names) > 1:
                raise ValueError(f"In {self.table.name}, {cause}")
            tell(f"Warning: in {self.table.name}, {cause}")

    def _put_in_time_order(self, groups: list[_Group]) -> None:
        options, columns, name = self.options, self.columns, self.table.name
        if not columns.times or not groups:
            return
        cells = [" ".join(filter(None, (row.cells[i] for i in columns.times))) for g in groups for row, _ in g.rows]
        title, stated = self.table.titles[columns.times[0]], bool(options.time_column or options.time_format)
        if not any(cells) and not stated:
            return
        ways = [[read_time(cell, options.time_format) for cell in cells]] if stated else readings(cells)
        if not ways:
            tell(f"{name}: the times in {title!r} cannot be read, so the file's order is kept. Give --time-format.")
            return
        by_ticket = [[[next(each) for _ in group.rows] for group in groups] for each in map(iter, ways)]
        orders = [time_order(times) for times in by_ticket]
        reorder = "order" not in self.senders.keep
        if len(ways) > 1:
            remedy = "Give their layout, as in --time-format '%d/%m/%Y %H:%M'."
            if reorder and any(other != orders[0] for other in orders):
                raise ValueError(f"{name}: the dates in {title!r} could have the day or the month first. {remedy}")
            tell(f"{name}: the dates in {title!r} could have the day or the month first, so no week is known. {remedy}")
        unsorted = 0
        for group, times, order in zip(groups, by_ticket[0], orders[0], strict=True):
            first = times[order[0]] if order else next((time for time in times if time is not None), None)
            group.date = as_date(first) if len(ways) == 1 else None
            if order is None and stated:
                group.fault = self._time_fault(group, times)
            elif order is None:
                unsorted += sum(time is not None for time in times) > 1
            elif reorder and order != sorted(order) and not _crosses_midnight(times):
                group.rows = [group.rows[index] for index in order]
                self.changes["order"] += 1
        if unsorted and reorder:
            tell(f"{name}: {unsorted:,} ticket(s) keep the file's order: some of their times are blank or unlike.")

    def _time_fault(self, group: _Group, times: list[object]) -> str:
        if None not in times:
            return "its times mix numbers, dates, and dates with a time zone. Write them all alike."
        row = group.rows[times.index(None)][0]
        return (
            f"the time {row.cells[self.columns.times[-1]]!r:.60} on {self.table.unit} {row.line} cannot be read. Use "
            "ISO 8601, or give its layout, as in --time-format '%d/%m/%Y %H:%M'."
        )

    def _ticket(self, group: _Group, position: int, labels: LabelColumns | None) -> Ticket | None:
        table, columns = self.table, self.columns
        first = min((row for row, _ in group.rows), key=lambda row: row.line)
        data = Checked(id=None if columns.id is None else first.cells[columns.id])
        ticket = Ticket(table.place(first), position, data, date=group.date, source=table.name, titles=self.titles)
        ticket.messages = [message for _, messages in group.rows for message in messages]
        try:
            for row, messages in group.rows:
                if row.fault or not messages[0].side:
                    ticket.where = table.place(row)
                    raise ValueError(row.fault or unknown_senders(list({messages[0].sender: None, **self.unknown})))
            if group.fault:
                raise ValueError(group.fault)
            shown = [row.cells for row, messages in group.rows if not messages[0].left_out]
            if not shown:
                self.changes["silent"] += 1
                return None
            data["turns"] = make_turns(ticket.messages, self.senders.merge)
            for index in columns.others:
                ticket.fields[table.titles[index]] = next((cells[index] for cells in shown if cells[index]), "")
            if labels:
                rows = [row for row, messages in group.rows for _ in messages]
                data["annotations"], ticket.rating_places = (
                    labels.annotations(rows, ticket.messages),
                    labels.places(rows),
                )
        except ValueError as error:
            ticket.fault = str(error)
        return ticket


def _crosses_midnight(times: list[Any]) -> bool:
    """Times of day alone, far apart, may be those of two days."""
    return getattr(times[0], "year", None) == 1900 and (max(times) - min(times)).total_seconds() > 12 * 3600
