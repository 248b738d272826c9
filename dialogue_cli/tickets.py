"""Helpdesk dialogues from any file: DialEval JSON, chat messages, or a CSV export with a row for each message."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from dialogue_bert_hf.common_processing import INSTRUCTION_ROLES, lower_keys
from dialogue_bert_hf.dialogues import turn_list, turn_text

from .options import LabelledTicketOptions, TicketOptions
from .records import Record, id_key, read_records
from .senders import IGNORE, Message, Senders, make_turns, turn_labels, unknown_senders
from .tables import Row, Table, column_key, is_table, open_table
from .ticket_labels import LabelColumns

# In order of preference: an export with both `ticket_id` and `id` numbers its messages in the second.
COLUMN_NAMES = {
    "id": ("ticket_id", "conversation_id", "dialogue_id", "chat_id", "thread_id", "case_id", "session_id", "ticket",
           "ticket_number", "conversation", "id"),
    "sender": ("sender", "role", "sender_type", "author_type", "speaker", "author", "from"),
    "text": ("text", "message", "body", "content", "utterance", "comment"),
}  # fmt: skip


@dataclass
class Ticket(Record):
    """A record whose `data` is a DialEval dialogue, with the messages that its turns were made of."""

    messages: list[Message] = field(default_factory=list)


def read_tickets(path: str | Path, options: TicketOptions) -> Iterator[Ticket]:
    """Yield dialogues in the order of their first messages. Only `LabelledTicketOptions` keep the labels."""
    senders = Senders(options)
    if is_table(path):
        yield from _read_export(path, options, senders)
        return
    for name in ("id_column", "sender_column", "text_column", "time_column"):
        if getattr(options, name):
            raise ValueError(f"--{name.replace('_', '-')} is for a CSV export, and {path} is not one. Leave it out.")
    for record in read_records(path):
        yield as_ticket(record, senders, isinstance(options, LabelledTicketOptions))


def as_ticket(record: Record, senders: Senders, with_labels: bool) -> Ticket:
    """Apply the sender flags to a JSON dialogue."""
    ticket = Ticket(record.where, record.position, record.data, record.fault)
    if ticket.fault:
        return ticket
    given = {"messages": record.data} if isinstance(record.data, list) else record.data
    try:
        for number, turn in enumerate(turn_list(given), 1):
            fields = lower_keys(turn, f"turn {number}")
            name = str(fields.get("sender", fields.get("role", "")))
            side = senders.side(name, IGNORE if name.strip().lower() in INSTRUCTION_ROLES else None)
            if not name.strip():
                raise ValueError(f"turn {number} has no sender. Give it 'sender' or 'role'.")
            if side is None:
                raise ValueError(f"turn {number} has the {unknown_senders([name])}")
            text = "" if side == IGNORE else turn_text(turn, f"turn {number}")
            ticket.messages.append(Message(name, side, text))
        data = {"id": record.own_id, "turns": make_turns(ticket.messages, senders.merge)}
        annotations = lower_keys(given, "a dialogue").get("annotations") if with_labels else None
        if isinstance(annotations, list) and len(data["turns"]) < len(ticket.messages):
            annotations = [_for_turns(annotation, ticket.messages) for annotation in annotations]
        ticket.data = {**data, "annotations": annotations}
    except ValueError as error:
        ticket.fault = str(error)
    return ticket


def _for_turns(annotation: Any, messages: list[Message]) -> Mapping[str, Any]:
    fields = lower_keys(annotation, "an annotation")
    if isinstance(fields.get("nugget"), list) and len(fields["nugget"]) == len(messages):
        fields["nugget"] = turn_labels(messages, fields["nugget"], "an annotation")
    return fields


def _read_export(path: str | Path, options: TicketOptions, senders: Senders) -> Iterator[Ticket]:
    wanted = {
        key: [column_key(name)] if (name := getattr(options, f"{key}_column")) else list(common)
        for key, common in COLUMN_NAMES.items()
    }

    def is_header(header: list[str]) -> bool:
        return all(set(names) & set(header) for names in wanted.values())

    remedy = "Name its columns with --id-column, --sender-column and --text-column."
    with open_table(path, options.encoding, is_header, remedy) as table:
        id_at, sender_at, text_at = (_only_column(table, key, names) for key, names in wanted.items())
        time_at = table.required_column(options.time_column) if options.time_column else None
        labels = LabelColumns.find(table, options) if isinstance(options, LabelledTicketOptions) else None
        groups: dict[object, list[tuple[Row, Message]]] = {}
        unknown: dict[str, None] = {}
        for number, row in enumerate(table.rows, 1):
            sender, ticket_id = row.cells[sender_at], row.cells[id_at]
            side = senders.side(sender)
            if not (ticket_id and sender):
                row.fault = row.fault or f"its {'sender' if ticket_id else 'id'} is blank. Fill it in on every row."
            elif side is None and not row.fault:
                unknown[sender] = None
            message = Message(sender, side or "", row.cells[text_at], number)
            groups.setdefault(id_key(ticket_id) or number, []).append((row, message))

    for position, group in enumerate(groups.values()):
        ticket = Ticket(f"{table.name}, line {group[0][0].line}", position, {"id": group[0][0].cells[id_at]})
        try:
            for row, message in group:
                if row.fault or not message.side:
                    ticket.where = f"{table.name}, line {row.line}"
                    raise ValueError(row.fault or unknown_senders(list({message.sender: None, **unknown})))
            if time_at is not None:
                group = _in_time_order(group, time_at, options.time_format)
            ticket.messages = [message for _, message in group]
            ticket.data["turns"] = make_turns(ticket.messages, senders.merge)
            if labels:
                ticket.data["annotations"] = labels.annotations([row for row, _ in group], ticket.messages)
        except ValueError as error:
            ticket.fault = str(error)
        yield ticket


def _only_column(table: Table, key: str, names: list[str]) -> int:
    """A wrong guess would pass unnoticed, so two likely columns need the flag."""
    present = [name for name in names if name in table.header]
    if key == "text" and len(present) > 1:
        raise ValueError(f"{table.name} has both {present[0]!r} and {present[1]!r}. Choose one with --text-column.")
    rivals = [name for name in table.header if re.search("ticket|conversation|dialog|thread", name)]
    if present == ["id"] and len(names) > 1 and rivals:  # `id` may then number the messages
        raise ValueError(f"{table.name} has both 'id' and {rivals[0]!r}. Name the ticket's column with --id-column.")
    return table.required_column(present[0])


def _in_time_order(group: list[tuple[Row, Message]], column: int, layout: str | None) -> list[tuple[Row, Message]]:
    def time(entry: tuple[Row, Message]) -> Any:
        text = entry[0].cells[column]
        try:
            if layout:
                return datetime.strptime(text, layout)
            if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
                return Decimal(text)
            return datetime.fromisoformat(re.sub(r" ?UTC$", "Z", text))
        except (ValueError, re.error):  # the second is strptime's answer to a directive given twice
            raise ValueError(
                f"the time {text!r:.60} on line {entry[0].line} cannot be read. Use ISO 8601, or give its layout, "
                "as in --time-format '%d/%m/%Y %H:%M'."
            ) from None

    try:
        return sorted(group, key=time)
    except TypeError:
        raise ValueError("its times mix numbers, dates, and dates with a time zone. Write them all alike.") from None
