"""A helpdesk's export as tickets: a row for each message, or a whole transcript in one cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from dialogue_common.common_messages import SIDES

from ..notices import logger
from .bodies import own_text
from .changes import log_changes
from .columns import ExportColumns
from .conventions import CONVENTIONS, kind_of, side_in, word
from .disk_sort import DiskSort
from .options import LabelledTicketOptions, TicketOptions
from .ordering import TicketRows, TimeOrder
from .records import RecordFields, id_key
from .senders import IGNORE, Message, Senders, make_turns, one_sided, unknown_senders
from .tables import Row, Table
from .ticket import Ticket
from .ticket_labels import LabelColumns
from .transcripts import transcript_messages

MAX_ROWS = 100_000_000
BATCH_ROWS = 2000  # so many are in memory at once, or one ticket's if that is longer
CACHED_SENDERS = 10_000
# From twelve digits on, a spreadsheet shows a number in this form, and saves what it shows.
_ROUNDED = re.compile(r"[0-9](?:[.,][0-9]+)?[Ee]\+(?:1[1-9]|[2-9][0-9])")
Numbered = tuple[int, int, list[str], str | None]  # a row's number from 1, then `Row`'s fields: quick to put on disk


class ExportReader:
    """A ticket's rows may lie anywhere, and senders and times are judged on the whole file. So rows wait on disk."""

    def __init__(self, table: Table, options: TicketOptions) -> None:
        self.table, self.options, self.senders = table, options, Senders(options)
        self.columns = ExportColumns.find(table, options)
        self.titles = ["" if index in self.columns.texts else title for index, title in enumerate(table.titles)]
        self.changes: Counter[str] = Counter()
        self.unknown: dict[str, None] = {}
        self.speakers: defaultdict[str, set[str]] = defaultdict(set)  # by side
        self.row_count = 0
        self.staff: set[tuple[int, str]] = set()  # senders, by column, who would be customers in another product
        self.varying: set[int] = set()  # the columns that differ within some ticket
        # An export has few senders and kinds of row, so each is worked out once.
        self.side_of = lru_cache(CACHED_SENDERS)(self._side_of)
        self.name_in = lru_cache(CACHED_SENDERS)(self._name_in)
        self.kind_in = lru_cache(CACHED_SENDERS)(self._kind_in)

    def tickets(self) -> Iterator[Ticket]:
        runs = DiskSort((key, list(run)) for key, run in groupby(self._checked_rows(), self._ticket_key))
        is_row_a_ticket = self._find_varying_columns(runs) == self.row_count
        labels = None
        if isinstance(self.options, LabelledTicketOptions):
            labels = LabelColumns.find(self.table, self.options, [Row(*row[1:]) for run in runs for row in run])
        times = self.columns.times
        chosen = next((each for each in times if self.varying & set(each)), times[0] if times else [])
        order = TimeOrder(self.table, chosen, self.options)
        batches = DiskSort(enumerate(self._surveyed(runs, order)))
        del runs
        if unmatched := self.senders.unmatched_staff():
            logger.warning(f"In {self.table.name}, {unmatched}")
        self._check_both_sides_speak()
        if is_row_a_ticket and not self.columns.is_transcript and len(self.speakers) > 1:
            logger.warning(
                f"No two rows of {self.table.name} share an id. If it numbers the messages, give `id_column=`."
            )
        order.decide()
        position = 0
        for batch in batches:
            order.sort(batch)
            for group in batch:
                if ticket := self._ticket(group, position, labels):
                    yield ticket
                    position += 1
        order.tell_unsorted()
        self.changes["order"] = order.changed
        log_changes(self.table.name, self.changes)

    def _ticket_key(self, row: Numbered) -> int | bytes:
        key = "" if self.columns.id is None else id_key(row[2][self.columns.id])
        return key.encode(errors="surrogatepass") or row[0]

    def _checked_rows(self) -> Iterator[Numbered]:
        table, at = self.table, self.columns.id
        besides = [
            (index, name, beside)
            for index in self.columns.senders
            for name, beside in CONVENTIONS["staff_beside"].get(table.header[index], {}).items()
        ]
        for row in table.rows:
            self.row_count += 1
            if self.row_count > MAX_ROWS:
                raise ValueError(f"{table.name} has over the limit of {MAX_ROWS:,} rows. Split it by date.")
            if at is not None and _ROUNDED.fullmatch(row.cells[at]):
                raise ValueError(
                    f"{table.place(row)}: the id {row.cells[at]} was rounded by a spreadsheet, so different tickets "
                    "may share it. Export the file again, and do not save it from Excel unless that column is text."
                )
            for index, name, beside in besides:
                if (index, name) not in self.staff and word(row.cells[index]) == beside:
                    self.staff.add((index, name))
            yield self.row_count, row.line, row.cells, row.fault

    def _find_varying_columns(self, runs: DiskSort[list[Numbered]]) -> int:
        """Note the columns that differ within a ticket, and so describe messages. Return the number of tickets."""
        columns, count = self.columns, 0
        doubtful = {*columns.sides, *columns.kinds.values(), *(index for each in columns.times for index in each)}
        for group in runs.groups():
            count += 1
            first, *others = (row[2] for run in group for row in run)
            self.varying.update([i for i in doubtful - self.varying if any(row[i] != first[i] for row in others)])
        for name in CONVENTIONS["vague_columns"] if count < self.row_count or columns.id is None else ():
            if columns.kinds.get(name) not in self.varying:
                columns.kinds.pop(name, None)
        return count

    def _surveyed(self, runs: DiskSort[list[Numbered]], order: TimeOrder) -> Iterator[list[TicketRows]]:
        """Yield batches of tickets with their messages, once `order` has seen them."""
        batch: list[TicketRows] = []
        size = 0
        for group in runs.groups():
            rows = [(entry[0], Row(*entry[1:])) for run in group for entry in run]
            batch.append(TicketRows([(row, self._messages(row, number)) for number, row in rows]))
            if (size := size + len(rows)) >= BATCH_ROWS:
                order.survey(batch)
                yield batch
                batch, size = [], 0
        order.survey(batch)
        yield batch

    def _side_of(self, names: tuple[str, ...], marks: tuple[str, ...]) -> str | None:
        """Return a row's side: by an option, else a column of roles, else one such as `direction`, else the name."""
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
        others = senders.other_side(*names) if any(names) else None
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
            if len(self.speakers[message.side]) < CACHED_SENDERS:
                self.speakers[message.side].add(message.sender)
            self.changes[message.left_out or "ignored"] += message.side == IGNORE
        return messages

    def _check_both_sides_speak(self) -> None:
        """Refuse an export in which one side has several names and the other none, and warn if just one side speaks."""
        speakers = [(name, side) for side, names in self.speakers.items() for name in names]
        if not self.unknown and (found := one_sided(speakers)):
            names, cause = found
            if all(self.senders.known(name, True) for name in names) or self.changes["ignored"]:
                return
            if len(names) > 1 and not self.columns.sides:
                raise ValueError(f"In {self.table.name}, {cause}")
            logger.warning(f"In {self.table.name}, {cause}")

    def _ticket(self, group: TicketRows, position: int, labels: LabelColumns | None) -> Ticket | None:
        table, columns = self.table, self.columns
        first = min((row for row, _ in group.rows), key=lambda row: row.line)
        data = RecordFields(id=None if columns.id is None else first.cells[columns.id])
        ticket = Ticket(
            table.place(first), position, data, date=group.date, source=table.file_of(first), titles=self.titles
        )
        ticket.messages = [message for _, messages in group.rows for message in messages]
        try:
            for row, messages in group.rows:
                if row.fault or not messages[0].side:
                    ticket.where = table.place(row)
                    raise ValueError(row.fault or unknown_senders(list({messages[0].sender: None, **self.unknown})))
            if group.fault:
                raise ValueError(group.fault)
            shown = [row.cells for row, messages in group.rows if not all(each.left_out for each in messages)]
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
