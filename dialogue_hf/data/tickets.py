"""Helpdesk dialogues from any source: DialEval JSON, chat logs, or a helpdesk's export."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from dialogue_common.common_messages import MESSAGE_LISTS
from dialogue_common.common_processing import MAX_TURNS, is_list

from ..notices import logger
from .chats import as_ticket, read_chats  # noqa: F401
from .columns import COLUMN_NAMES, REMEDY, is_export_header
from .conventions import CONVENTIONS
from .exports import ExportReader
from .frames import open_any_table, table_of_records
from .nesting import find_messages, likely_path, tickets_of_pages
from .options import TicketOptions
from .records import Record, Source, id_key, is_path, paths_of, read_records, source_name
from .tables import EmptyTable, Table, column_key, is_table, no_header
from .ticket import Ticket

T = TypeVar("T")
Reader = Callable[[Source], Iterator[Record]]


def read_tickets(
    path: Source, options: TicketOptions, allow_empty: bool = False, read: Reader = read_records
) -> Iterator[Ticket]:
    """Yield dialogues in the order of their first messages. Only `LabelledTicketOptions` keep the labels.

    `path` is a file, a list of files, or records in memory. `read` yields the records of one that is no table.
    """

    def read_table(table: Table) -> Iterator[Ticket]:
        return ExportReader(table, options).tickets()

    tickets = chain.from_iterable(
        read_source(each, options, read_table, allow_empty, read) for each in paths_of(path) or [path]
    )
    sources: dict[str, str] = {}
    repeated = 0
    for position, ticket in enumerate(tickets):
        ticket.position = position
        if len(paths_of(path)) > 1 and ticket.own_id is not None:
            repeated += sources.setdefault(id_key(ticket.id), ticket.source) != ticket.source
        yield ticket
    if repeated:
        logger.warning(f"{repeated:,} id(s) are in several files. Each file's rows count as a ticket of their own.")


def read_source(
    source: Source,
    options: TicketOptions,
    read_table: Callable[[Table], Iterator[T]],
    allow_empty: bool = False,
    read: Reader = read_records,
) -> Iterator[T | Ticket]:
    """Yield one source's tickets or, if it is a table, what `read_table` makes of it."""
    name, is_header = source_name(source), partial(is_export_header, options=options)
    if is_path(source) and is_table(source):
        if options.messages_path:
            raise ValueError(f"`messages_path=` is for JSON, and {name} is a table. Leave it out.")
        try:
            with open_any_table(source, options.encoding, is_header, REMEDY) as table:
                yield from read_table(table)
        except EmptyTable:
            if not allow_empty:
                raise
    elif (first := next(records := tickets_of_pages(read(source), options.messages_path), None)) and _is_table_row(
        first.data, options
    ):
        rows = [first, *islice(records, MAX_TURNS)]  # enough for one chat, or to refuse it as too long
        table = table_of_records(name, chain(rows, records))
        if _is_one_chat(table.header, rows):
            yield from read_chats(name, iter([Record(name, 0, [row.data for row in rows])]), options)
        elif is_header(table.header):
            yield from read_table(table)
        else:
            raise no_header(name, table.header, REMEDY)
    elif first:
        yield from read_chats(name, chain([first], records), options)


def _is_table_row(data: Any, options: TicketOptions) -> bool:
    """Whether a record is one row of an export, and not a dialogue with its list of messages."""
    if not isinstance(data, Mapping):
        return False
    fields = {column_key(str(key)): value for key, value in data.items()}
    if options.messages_path or any(is_list(fields.get(key)) for key in MESSAGE_LISTS):
        return False
    is_message = not fields.keys().isdisjoint((*COLUMN_NAMES["sender"], *CONVENTIONS["side_columns"]))
    with suppress(ValueError):  # too many messages, which the reader of chats reports
        if is_list(find_messages(data).messages):
            return False
    if not (is_message or options.text_column or "transcript" in fields) and likely_path(data):
        return False
    texts = (*COLUMN_NAMES["text"], *CONVENTIONS["more_text_columns"])
    return bool(options.text_column) or is_export_header(list(fields), options) or any(key in fields for key in texts)


def _is_one_chat(header: list[str], rows: list[Record]) -> bool:
    """Whether these are chat messages that name no ticket. Their own `id`, if they have one, never repeats."""
    is_chat = {"role", "content"} <= set(header) and set(header) & set(COLUMN_NAMES["id"]) <= {"id"}
    return is_chat and not any(row.fault for row in rows) and len({str(row.id) for row in rows}) == len(rows)
