"""Tickets from records that each hold a whole dialogue: a helpdesk's JSON, a chat log, or a transcript."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from dialogue_common.common_processing import is_list, lower_keys

from ..notices import logger
from .changes import log_changes
from .conventions import CONVENTIONS, is_time_column, word
from .frames import cell_text
from .json_messages import MessageReader
from .nesting import PATHS, Nested, find_messages, likely_path
from .options import LabelledTicketOptions, TicketOptions
from .records import Record, RecordFields
from .senders import IGNORE, Message, Senders, make_turns, one_sided, turn_labels
from .ticket import Ticket
from .ticket_labels import rating_points, rating_value
from .times import as_date, read_time
from .transcripts import transcript_messages

MOST_SPEAKERS = 10_000
RATING_FIELDS = ("rating", *CONVENTIONS["rating_columns"])
_OWN_KEYS = {"id", "annotations", "fields"}


def read_chats(name: str, records: Iterable[Record], options: TicketOptions) -> Iterator[Ticket]:
    for flag in ("id_column", "sender_column", "text_column", "time_column"):
        if getattr(options, flag):
            raise ValueError(f"`{flag}=` is for a CSV export, and {name} is not one. Leave it out.")
    senders, changes, speakers = Senders(options), Counter[str](), set[tuple[str, str]]()
    labelled = isinstance(options, LabelledTicketOptions)
    tickets: Iterable[Ticket] = (as_ticket(record, senders, labelled, changes) for record in records)
    for ticket in _on_a_rising_scale(list(tickets), name, options) if labelled else tickets:
        ticket.source = name
        count_left_out(ticket.messages, changes)
        speakers.update((message.sender, message.side) for message in ticket.messages if len(speakers) < MOST_SPEAKERS)
        yield ticket
    log_changes(name, changes)
    if unmatched := senders.unmatched_staff():
        logger.warning(f"In {name}, {unmatched}")
    if (found := one_sided(speakers)) and not senders.flagged:
        logger.warning(f"In {name}, {found[1]}")


def count_left_out(messages: Iterable[Message], changes: Counter[str]) -> None:
    changes.update(each.left_out or "ignored" for each in messages if each.side == IGNORE and not each.steps)


def _on_a_rising_scale(tickets: list[Ticket], name: str, options: Any) -> list[Ticket]:
    """Turn a product's codes in the records' ratings into points, of which the highest is the best."""
    rated = [ticket for ticket in tickets if ticket.rating_places]
    header = {word(title) for ticket in rated for title in ticket.fields}
    column = next((each for each in RATING_FIELDS if each in header), "rating")
    points = rating_points({value for ticket in rated for value in ticket.rating_places}, name, column, header, options)
    for ticket in rated:
        ticket.rating_places = {points[code]: at for code, at in ticket.rating_places.items()}
        ticket.data["annotations"] = [{"quality": {"rating": value}} for value in ticket.rating_places]
    return tickets


def _no_messages(given: Mapping[str, Any], path: str | None) -> ValueError:
    if likely := likely_path(given):
        return ValueError(
            f"it has no turns{f' at {path!r}' * bool(path)}. If they are there, give `messages_path={likely!r}`."
        )
    return ValueError(
        'it has no turns. Write {"turns": [{"sender": "customer", "utterances": ["..."]}, ...]}, export the tickets '
        "with their messages, or name the field that holds those with `messages_path=`."
    )


def _other_fields(nested: Nested) -> dict[str, str]:
    """Return a record's plain values, and those of its objects as `metadata.version` and so on."""
    others = {nested.titles[key]: value for key, value in nested.fields.items() if key not in _OWN_KEYS | nested.used}
    others |= nested.fields["fields"] if isinstance(nested.fields.get("fields"), Mapping) else {}
    for title, value in list(others.items()):
        others |= {f"{title}.{key}": inner for key, inner in value.items()} if isinstance(value, Mapping) else {}
    return {str(title): cell_text(v) for title, v in others.items() if not (is_list(v) or isinstance(v, Mapping))}


def as_ticket(record: Record, senders: Senders, with_labels: bool, changes: Counter[str] | None = None) -> Ticket:
    """Apply the sender flags to a JSON dialogue."""
    ticket = Ticket(record.where, record.position, record.data, record.fault)
    if ticket.fault:
        return ticket
    given: Any = {"messages": record.data} if is_list(record.data) else record.data
    given = {"transcript": given} if isinstance(given, str) and ":" in given else given
    try:
        fields, start = lower_keys(given, "a dialogue"), None
        if "turns" in fields and "messages" in fields:
            raise ValueError("it has both 'turns' and 'messages'. Keep one.")
        nested = find_messages(given, senders.messages_path)
        own_id = next(iter(nested.values(PATHS["ids"])), None) if record.own_id is None else record.own_id
        ticket.data = RecordFields(id=own_id)
        if isinstance(nested.messages, str):
            ticket.messages = transcript_messages(nested.messages, senders)
        elif is_list(nested.messages) and (
            read := MessageReader(nested, senders, Counter() if changes is None else changes).read()
        ):
            ticket.messages, start = [message for message, _ in read], read[0][1]
        else:
            raise _no_messages(given, senders.messages_path)
        ticket.data.update(turns=make_turns(ticket.messages, senders.merge), annotations=None)
        ticket.fields = _other_fields(nested)
        times = [read_time(text) for key, text in ticket.fields.items() if is_time_column(word(key))]
        ticket.date = next(filter(None, map(as_date, [*times, start])), None)
        if with_labels:
            ticket.data["annotations"] = _annotations(fields, ticket, len(ticket.data["turns"]))
    except ValueError as error:
        ticket.fault = str(error)
    return ticket


def _annotations(fields: dict[str, Any], ticket: Ticket, turns: int) -> Any:
    annotations, cells = fields.get("annotations"), {word(title): cell for title, cell in ticket.fields.items()}
    for name in RATING_FIELDS if annotations is None else ():
        with suppress(*[ValueError] * (name != "rating")):  # another field may hold anything
            if cells.get(name) and (name != "rating" or "rating" in fields):
                rating = rating_value(cells[name], "its rating")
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
