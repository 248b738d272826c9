"""Dialogues that wait for a reply: any that `analyze` reads, or one written as for `rank`, without senders."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from dialogue_bert_hf.dialogues import Dialogue, read_dialogue
from dialogue_common.common_messages import MESSAGE_LISTS
from dialogue_common.common_processing import is_list
from irrgn_hf.items import Item, split_dialogue

from .chats import as_ticket, count_left_out
from .options import TicketOptions
from .records import Record, Source, read_records
from .senders import Senders
from .ticket import Ticket
from .tickets import read_tickets
from .transcripts import transcript_chat


def _with_senders(data: Any) -> Any:
    """Give turns that are bare text a sender each: the customer has spoken last, and the sides take turns."""
    record = dict(data) if isinstance(data, Mapping) else {"dialogue": data}
    key = next((key for key in record if str(key).strip().lower() in MESSAGE_LISTS), None)
    turns: Any = record.get(key)
    if isinstance(turns, str) and not transcript_chat(turns):
        turns = split_dialogue(turns)
    if not (is_list(turns) and all(isinstance(turn, str) for turn in turns)):
        return data
    sides = Item(list(turns), []).sides
    return record | {key: [{"sender": side, "utterances": [text]} for side, text in zip(sides, turns, strict=True)]}


def _records(source: Source) -> Iterator[Record]:
    for record in read_records(source):
        with suppress(ValueError):  # the reader of tickets meets the same fault, and names its place
            record.data = record.data if record.fault else _with_senders(record.data)
        yield record


def read_contexts(source: Source, options: TicketOptions) -> Iterator[Ticket]:
    return read_tickets(source, options, read=_records)


def context_of(ticket_data: Any) -> Dialogue:
    dialogue = read_dialogue(ticket_data, with_annotations=False)
    if not any(text.strip() for text in dialogue.texts):
        raise ValueError("the dialogue is empty. Give at least one turn with text.")
    return dialogue


def read_context(dialogue: Any, options: TicketOptions) -> tuple[Ticket, Counter[str]]:
    """Read one record, list of messages or of strings, or string. Return it with what was left out or changed."""
    changes = Counter[str]()
    ticket = as_ticket(Record("the dialogue", 0, _with_senders(dialogue)), Senders(options), False, changes)
    count_left_out(ticket.messages, changes)
    return ticket, changes
