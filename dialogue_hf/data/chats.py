"""Tickets from records that each hold a whole dialogue: DialEval's shape, a list of chat messages, or a transcript."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dialogue_bert_hf.dialogues import turn_list
from dialogue_common.common_messages import MESSAGE_LISTS, read_message
from dialogue_common.common_processing import is_list, lower_keys

from ..notices import logger
from .bodies import own_text
from .changes import log_changes
from .conventions import CONVENTIONS, is_time_column, message_kind, plain_fields, side_in, word
from .frames import cell_text
from .options import LabelledTicketOptions, TicketOptions
from .records import Record, RecordFields
from .senders import IGNORE, Message, Senders, make_turns, one_sided, turn_labels, unknown_senders
from .ticket import Ticket
from .ticket_labels import are_codes, rating_value
from .times import as_date, in_order, read_time, rises
from .transcripts import transcript_messages

_OWN_KEYS = {*MESSAGE_LISTS, "id", "annotations", "fields", "transcript"}


def read_chats(name: str, records: Iterable[Record], options: TicketOptions) -> Iterator[Ticket]:
    for flag in ("id_column", "sender_column", "text_column", "time_column"):
        if getattr(options, flag):
            raise ValueError(f"`{flag}=` is for a CSV export, and {name} is not one. Leave it out.")
    senders, changes, speakers = Senders(options), Counter[str](), set[tuple[str, str]]()
    labelled = isinstance(options, LabelledTicketOptions)
    tickets: Iterable[Ticket] = (as_ticket(record, senders, labelled, changes) for record in records)
    for ticket in _without_codes(list(tickets), name) if labelled else tickets:
        ticket.source = name
        changes.update(message.left_out or "ignored" for message in ticket.messages if message.side == IGNORE)
        speakers.update((message.sender, message.side) for message in ticket.messages)
        yield ticket
    log_changes(name, changes)
    if (found := one_sided(speakers)) and not senders.flagged:
        logger.warning(f"In {name}, {found[1]}")


def _without_codes(tickets: list[Ticket], name: str) -> list[Ticket]:
    """Turn a product's codes in the records' `rating` into points on a scale."""
    rated = [ticket for ticket in tickets if ticket.rating_places]
    if are_codes({value for ticket in rated for value in ticket.rating_places}, f"{name}: 'rating'"):
        for ticket in rated:
            ticket.rating_places = {CONVENTIONS["rating_codes"][code]: at for code, at in ticket.rating_places.items()}
            ticket.data["annotations"] = [{"quality": {"rating": value}} for value in ticket.rating_places]
    return tickets


def _message(turn: Any, what: str, senders: Senders, changes: Counter[str]) -> tuple[Message, Any]:
    """Return a message and its time. It may have a helpdesk's fields, such as `private` or an HTML `body`."""
    message = read_message(turn, what, senders.flagged)
    cells = plain_fields(turn) if len(turn) > 2 or "body" in turn else {}
    left_out = message.left_out or message_kind(cells, bool(message.text), senders.keep)
    marked = next(filter(None, (side_in(name, cell) for name, cell in cells.items())), None)
    side = IGNORE if left_out else senders.known(message.sender, True) or marked or senders.side(message.sender)
    if side is None:
        raise ValueError(f"{what} has the {unknown_senders([message.sender])}")
    text = own_text(message.text, senders.keep, changes) if "body" in cells and not left_out else message.text
    time = next((read_time(cell) for name, cell in cells.items() if is_time_column(name)), None)
    return Message(cells.get("name") or message.sender, side, text, left_out=left_out), time


def _chat_messages(
    given: Any, fields: dict[str, Any], senders: Senders, changes: Counter[str]
) -> tuple[list[Message], Any]:
    """Return the messages, and the time of the first."""
    pasted = next((fields[key] for key in (*MESSAGE_LISTS, "transcript") if key in fields), None)
    if isinstance(pasted, str):
        return transcript_messages(pasted, senders), None
    read = [_message(turn, f"turn {number}", senders, changes) for number, turn in enumerate(turn_list(given), 1)]
    # Annotations follow the messages as they are written.
    sortable = read and as_date(read[0][1]) and "order" not in senders.keep and "annotations" not in fields
    times = [time for _, time in read]
    if sortable and (order := in_order(times, steps := rises(times), steps == {False})) and order != sorted(order):
        read = [read[index] for index in order]
        changes["order"] += 1
    return [message for message, _ in read], read[0][1] if read else None


def as_ticket(record: Record, senders: Senders, with_labels: bool, changes: Counter[str] | None = None) -> Ticket:
    """Apply the sender flags to a JSON dialogue."""
    ticket = Ticket(record.where, record.position, record.data, record.fault)
    if ticket.fault:
        return ticket
    given: Any = {"messages": record.data} if is_list(record.data) else record.data
    given = {"transcript": given} if isinstance(given, str) and ":" in given else given
    try:
        fields = lower_keys(given, "a dialogue")
        ticket.messages, start = _chat_messages(given, fields, senders, Counter() if changes is None else changes)
        data = RecordFields(id=record.own_id, turns=make_turns(ticket.messages, senders.merge), annotations=None)
        others = {str(key): value for key, value in given.items() if str(key).strip().lower() not in _OWN_KEYS}
        others |= fields["fields"] if isinstance(fields.get("fields"), Mapping) else {}
        ticket.fields = {key: cell_text(v) for key, v in others.items() if not (is_list(v) or isinstance(v, Mapping))}
        times = [read_time(text) for key, text in ticket.fields.items() if is_time_column(word(key))]
        ticket.date = next(filter(None, map(as_date, [*times, start])), None)
        if with_labels:
            data["annotations"] = _annotations(fields, ticket, len(data["turns"]))
        ticket.data = data
    except ValueError as error:
        ticket.fault = str(error)
    return ticket


def _annotations(fields: dict[str, Any], ticket: Ticket, turns: int) -> Any:
    annotations = fields.get("annotations")
    if annotations is None and isinstance(fields.get("rating"), str | int | float):
        rating = rating_value(cell_text(fields["rating"]), "its rating")
        ticket.rating_places = {} if rating is None else {rating: ticket.where}
        return [{"quality": {"rating": rating}}]
    if annotations is not None and is_list(annotations) and turns < len(ticket.messages):
        return [_for_turns(annotation, ticket.messages) for annotation in annotations]
    return annotations


def _for_turns(annotation: Any, messages: list[Message]) -> Mapping[str, Any]:
    fields = lower_keys(annotation, "an annotation")
    if is_list(fields.get("nugget")) and len(fields["nugget"]) == len(messages):
        fields["nugget"] = turn_labels(messages, fields["nugget"], "an annotation")
    return fields
