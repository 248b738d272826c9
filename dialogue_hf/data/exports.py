"""A helpdesk's export as tickets: a row for each message, or a whole transcript in one cell."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from dialogue_bert_hf.common_messages import SIDES

from ..output import tell
from .bodies import own_text
from .changes import tell_changes
from .columns import ExportColumns
from .conventions import CONVENTIONS, kind_of, side_in, word
from .options import LabelledTicketOptions, TicketOptions
from .ordering import TicketRows, put_in_time_order
from .records import Checked, Record, id_key
from .senders import IGNORE, Message, Senders, make_turns, one_sided, unknown_senders
from .tables import Row, Table
from .ticket_labels import LabelColumns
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


class ExportReader:
    def __init__(self, table: Table, options: TicketOptions) -> None:
        self.table, self.options, self.senders = table, options, Senders(options)
        self.columns = ExportColumns.find(table, options)
        self.titles = ["" if index in self.columns.texts else title for index, title in enumerate(table.titles)]
        self.changes: Counter[str] = Counter()
        self.unknown: dict[str, None] = {}
        self.speakers: set[tuple[str, str]] = set()
        self.staff: set[tuple[int, str]] = set()  # senders, by column, who would be customers in another product
        self.varying: set[int] = set()  # the columns that differ within some ticket
        # An export has few senders and kinds of row, so each is worked out once.
        self.side_of, self.name_in, self.kind_in = cache(self._side_of), cache(self._name_in), cache(self._kind_in)

    def tickets(self) -> Iterator[Ticket]:
        rows = self._all_rows()
        options = self.options
        labels = LabelColumns.find(self.table, options, rows) if isinstance(options, LabelledTicketOptions) else None
        groups: dict[object, TicketRows] = {}
        for number, row in enumerate(rows, 1):
            key = number if self.columns.id is None else id_key(row.cells[self.columns.id]) or number
            groups.setdefault(key, TicketRows()).rows.append((row, self._messages(row, number)))
        self._check_both_sides_speak()
        if len(groups) == len(rows) and not self.columns.is_transcript and len({s for _, s in self.speakers}) > 1:
            tell(
                f"Warning: no two rows of {self.table.name} share an id. If it numbers the messages, give --id-column."
            )
        times = self.columns.times
        chosen = next((each for each in times if self.varying & set(each)), times[0] if times else [])
        self.changes["order"] = put_in_time_order(list(groups.values()), self.table, chosen, self.options)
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
        self._find_varying_columns(rows)
        return rows

    def _find_varying_columns(self, rows: list[Row]) -> None:
        """A column such as `type` or `created_at` says something of a message only if it differs within a ticket."""
        columns, firsts = self.columns, dict[str, list[str]]()
        doubtful = {*columns.sides, *columns.kinds.values(), *(index for each in columns.times for index in each)}
        for row in rows if columns.id is not None else ():
            first = firsts.setdefault(row.cells[columns.id or 0], row.cells)
            self.varying.update([index for index in doubtful if row.cells[index] != first[index]])
        for name in CONVENTIONS["vague_columns"] if len(firsts) < len(rows) else ():
            if columns.kinds.get(name) not in self.varying:
                columns.kinds.pop(name, None)

    def _side_of(self, names: tuple[str, ...], marks: tuple[str, ...]) -> str | None:
        """A flag decides, then a column of roles, then one such as `direction`, then a name that is a side."""
        header, columns, senders = self.table.header, self.columns, self.senders
        flagged = [senders.known(name, True) for name in names]
        roles: list[str | None] = []
        named: list[str | None] = []
        for index, name in zip(columns.senders, names, strict=True):
            column, is_user = header[index], word(name) == "user"  # the one name that products use for either side
            side = CONVENTIONS["column_senders"].get(column, {}).get(word(name)) or senders.known(name)
            is_role = column in CONVENTIONS["role_columns"] and not is_user
            (roles if is_role else named).append("helpdesk" if is_user and (index, "user") in self.staff else side)
        marked = {index: side_in(header[index], mark) for index, mark in zip(columns.sides, marks, strict=True)}
        sure = [
            side for i, side in marked.items() if i in self.varying or header[i] not in CONVENTIONS["vague_columns"]
        ]
        others = senders.others if any(names) else None
        return next(filter(None, [*flagged, *roles, *sure, *named, *marked.values(), others]), None)

    def _kind_in(self, cells: tuple[str, ...], has_text: bool) -> str | None:
        return kind_of(dict(zip(self.columns.kinds, cells, strict=True)), has_text, self.senders.keep)

    def _name_in(self, names: tuple[str, ...]) -> str:
        """Return a person's name where the row has one, and else its role."""
        roles = [self.table.header[index] in CONVENTIONS["role_columns"] for index in self.columns.senders]
        given = [(is_role or word(name) in SIDES, name) for is_role, name in zip(roles, names, strict=True) if name]
        return min(given, key=lambda entry: entry[0], default=(False, ""))[1]

    def _messages(self, row: Row, number: int) -> list[Message]:
        """Return a row's messages. Anything wrong with it becomes the row's fault."""
        columns, cells, keep = self.columns, row.cells, self.senders.keep
        names, text = tuple([cells[index] for index in columns.senders]), cells[columns.texts[0]]
        marks = tuple([cells[index] for index in columns.sides])
        sender = self.name_in(names)
        messages = [Message(sender, IGNORE, text, number, cells=cells)]
        if row.fault:
            return messages
        try:
            if columns.id is not None and not cells[columns.id]:
                raise ValueError("its id is blank. Fill it in on every row.")
            if kind := self.kind_in(tuple([cells[index] for index in columns.kinds.values()]), bool(text)):
                self.changes[kind] += 1
                messages[0].left_out = kind
                return messages
            if columns.is_transcript:
                messages = transcript_messages(own_text(text, [*keep, "quotes"], self.changes), self.senders)
                for message in messages:
                    message.row, message.cells = number, cells
            elif side := self.side_of(names, marks):
                messages = [Message(sender or side, side, own_text(text, keep, self.changes), number, cells=cells)]
            elif sender := sender or " ".join(marks).strip():
                self.unknown[sender], messages[0].sender, messages[0].side = None, sender, ""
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
            if len(names) > 1 and not self.columns.sides:
                raise ValueError(f"In {self.table.name}, {cause}")
            tell(f"Warning: in {self.table.name}, {cause}")

    def _ticket(self, group: TicketRows, position: int, labels: LabelColumns | None) -> Ticket | None:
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
                data["annotations"] = labels.annotations(rows, ticket.messages)
                ticket.rating_places = labels.places(rows)
        except ValueError as error:
            ticket.fault = str(error)
        return ticket
