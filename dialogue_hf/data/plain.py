"""Any source as plain records, in the shapes that the pipelines and this package's other functions take."""

from typing import Any

from dialogue_bert_hf.dialogues import read_dialogue
from irrgn_hf.items import Item, read_grades, read_item

from . import replies, tickets
from .options import LabelledTicketOptions
from .records import Source


def record_of(item: Item) -> dict[str, Any]:
    """Return a record that `read_item` reads as this item."""
    turns = zip(item.senders, item.turns, strict=True)
    dialogue = [{"role": name, "content": text} if name else text for name, text in turns]
    given = {"context": item.context, "system": item.instructions}
    return {"dialogue": dialogue, "candidates": item.candidates} | {key: value for key, value in given.items() if value}


def _reply(data: Any) -> dict[str, Any]:
    item = read_item(data)
    plain = record_of(item)
    if (grades := read_grades(data, len(item.candidates))) is None:
        return plain
    right = [index for index, grade in enumerate(grades) if grade]
    if not set(grades) <= {0, 1} or len(right) == len(grades) == 2:  # [0, 1] could be read either way
        return {**plain, "grades": grades}
    return {**plain, "label": right[0] if len(right) == 1 else right}


def read_replies(source: Source, encoding: str = "utf-8-sig") -> list[dict[str, Any]]:
    """Return `{"id", "dialogue", "candidates"}` for each record, with its context and its labels, if it has any."""
    return [{"id": record.id, **record.read(_reply)} for record in replies.read_replies(source, encoding)]


def plain_turns(ticket: tickets.Ticket) -> list[dict[str, Any]]:
    """Return the ticket's turns, each with the `name` under which the source has its sender."""
    names = {message.turn: message.sender for message in reversed(ticket.messages)}
    return [{**turn, "name": names[index]} for index, turn in enumerate(ticket.data["turns"])]


def read_tickets(source: Source, **options: Any) -> list[dict[str, Any]]:
    """Return `{"id", "turns", "date"}` for each ticket, with any other `"fields"` and `"annotations"`.

    `options` are the flags of `dialogue-hf analyze` about an export, such as `helpdesk_senders=["Maria"]`.
    """
    records = []
    for ticket in tickets.read_tickets(source, LabelledTicketOptions(**options)):
        ticket.read(read_dialogue)
        extras = {"fields": ticket.fields, "annotations": ticket.data.get("annotations")}
        present = {name: value for name, value in extras.items() if value is not None and len(value)}
        records.append({"id": ticket.id, "turns": plain_turns(ticket), "date": ticket.date, **present})
    return records
