"""Helpdesk dialogues from any source: DialEval JSON, chat logs, or a helpdesk's export."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from dialogue_bert_hf.common_messages import MESSAGE_LISTS, read_message
from dialogue_bert_hf.common_processing import is_list, lower_keys
from dialogue_bert_hf.dialogues import turn_list

from ..output import tell
from .changes import tell_changes
from .columns import COLUMN_NAMES, REMEDY, is_export_header
from .conventions import CONVENTIONS, KIND_COLUMNS, kind_of
from .exports import ExportReader, Ticket
from .frames import cell_text, read_workbook, table_of_records
from .options import LabelledTicketOptions, TicketOptions
from .records import Checked, Record, Source, is_path, paths_of, read_records, source_name, suffix_of
from .senders import IGNORE, Message, Senders, make_turns, one_sided, turn_labels, unknown_senders
from .tables import EmptyTable, column_key, is_table, no_header, open_table
from .ticket_labels import rating_value
from .times import as_date, read_time
from .transcripts import transcript_messages

_OWN_KEYS = {*MESSAGE_LISTS, "id", "annotations", "fields", "transcript"}


def read_tickets(path: Source, options: TicketOptions, allow_empty: bool = False) -> Iterator[Ticket]:
    """Yield dialogues in the order of their first messages. Only `LabelledTicketOptions` keep the labels.

    `path` is a file, a list of files, or records in memory.
    """
    tickets = chain.from_iterable(_read_one(source, options, allow_empty) for source in paths_of(path) or [path])
    for position, ticket in enumerate(tickets):
        ticket.position = position
        yield ticket


def _read_one(source: Source, options: TicketOptions, allow_empty: bool) -> Iterator[Ticket]:
    name, is_header = source_name(source), partial(is_export_header, options=options)
    if is_path(source) and suffix_of(source) == ".xlsx":
        yield from ExportReader(read_workbook(source, is_header, REMEDY), options).tickets()
    elif is_path(source) and is_table(source):
        try:
            with open_table(source, options.encoding, is_header, REMEDY) as table:
                yield from ExportReader(table, options).tickets()
        except EmptyTable:
            if not allow_empty:
                raise
    elif (first := next(records := read_records(source), None)) and _is_table_row(first.data, options):
        table = table_of_records(name, chain([first], records))
        if not is_header(table.header):
            raise no_header(name, table.header, REMEDY)
        yield from ExportReader(table, options).tickets()
    elif first:
        yield from _read_chats(name, chain([first], records), options)


def _is_table_row(data: Any, options: TicketOptions) -> bool:
    """Whether a record is one row of an export, and not a dialogue with its list of messages."""
    if not isinstance(data, Mapping):
        return False
    fields = {column_key(str(key)): value for key, value in data.items()}
    if any(is_list(fields.get(key)) for key in MESSAGE_LISTS):
        return False
    texts = (*COLUMN_NAMES["text"], *CONVENTIONS["more_text_columns"])
    return bool(options.text_column) or is_export_header(list(fields), options) or any(key in fields for key in texts)


def _read_chats(name: str, records: Iterator[Record], options: TicketOptions) -> Iterator[Ticket]:
    for flag in ("id_column", "sender_column", "text_column", "time_column"):
        if getattr(options, flag):
            raise ValueError(f"--{flag.replace('_', '-')} is for a CSV export, and {name} is not one. Leave it out.")
    senders, changes, speakers = Senders(options), Counter[str](), set[tuple[str, str]]()
    for record in records:
        ticket = as_ticket(record, senders, isinstance(options, LabelledTicketOptions))
        ticket.source = name
        changes.update(message.left_out or "ignored" for message in ticket.messages if message.side == IGNORE)
        speakers.update((message.sender, message.side) for message in ticket.messages)
        yield ticket
    tell_changes(name, changes)
    if (found := one_sided(speakers)) and not senders.flagged:
        tell(f"Warning: in {name}, {found[1]}")


def _chat_messages(given: Any, fields: dict[str, Any], senders: Senders) -> Iterator[Message]:
    pasted = next((fields[key] for key in (*MESSAGE_LISTS, "transcript") if key in fields), None)
    if isinstance(pasted, str):
        yield from transcript_messages(pasted, senders)
        return
    for number, turn in enumerate(turn_list(given), 1):
        message = read_message(turn, f"turn {number}", senders.flagged)
        marks = {key: turn[key] for key in KIND_COLUMNS if turn.get(key) is not None}
        left_out = message.left_out or (kind_of(marks, bool(message.text), senders.keep) if marks else None)
        side = IGNORE if left_out else senders.side(message.sender)
        if side is None:
            raise ValueError(f"turn {number} has the {unknown_senders([message.sender])}")
        name = turn.get("name") if isinstance(turn.get("name"), str) else None
        yield Message(name or message.sender, side, message.text, left_out=left_out)


def as_ticket(record: Record, senders: Senders, with_labels: bool) -> Ticket:
    """Apply the sender flags to a JSON dialogue."""
    ticket = Ticket(record.where, record.position, record.data, record.fault)
    if ticket.fault:
        return ticket
    given: Any = {"messages": record.data} if is_list(record.data) else record.data
    given = {"transcript": given} if isinstance(given, str) and ":" in given else given
    try:
        fields = lower_keys(given, "a dialogue")
        ticket.messages = list(_chat_messages(given, fields, senders))
        data = Checked(id=record.own_id, turns=make_turns(ticket.messages, senders.merge), annotations=None)
        others = {str(key): value for key, value in given.items() if str(key).strip().lower() not in _OWN_KEYS}
        others |= fields["fields"] if isinstance(fields.get("fields"), Mapping) else {}
        ticket.fields = {key: cell_text(v) for key, v in others.items() if not (is_list(v) or isinstance(v, Mapping))}
        times = [text for key, text in ticket.fields.items() if column_key(key) in CONVENTIONS["time_columns"]]
        ticket.date = next(filter(None, (as_date(read_time(text)) for text in times)), None)
        if with_labels:
            data["annotations"] = _annotations(fields, ticket.messages, len(data["turns"]))
        ticket.data = data
    except ValueError as error:
        ticket.fault = str(error)
    return ticket


def _annotations(fields: dict[str, Any], messages: list[Message], turns: int) -> Any:
    annotations = fields.get("annotations")
    if annotations is None and isinstance(fields.get("rating"), str | int | float) and cell_text(fields["rating"]):
        return [{"quality": {"rating": rating_value(cell_text(fields["rating"]), "its rating")}}]
    if annotations is not None and is_list(annotations) and turns < len(messages):
        return [_for_turns(annotation, messages) for annotation in annotations]
    return annotations


def _for_turns(annotation: Any, messages: list[Message]) -> Mapping[str, Any]:
    fields = lower_keys(annotation, "an annotation")
    if is_list(fields.get("nugget")) and len(fields["nugget"]) == len(messages):
        fields["nugget"] = turn_labels(messages, fields["nugget"], "an annotation")
    return fields
