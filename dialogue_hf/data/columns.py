"""Which column of an export holds what."""

import re
from dataclasses import dataclass
from typing import Self

from .conventions import CONVENTIONS, is_time_column, private_when, tells_kind
from .options import TicketOptions
from .tables import Table, column_key

REMEDY = "Name its columns with `id_column=`, `sender_column=` and `text_column=`."
COLUMN_NAMES = {key: tuple(CONVENTIONS[f"{key}_columns"]) for key in ("id", "sender", "text")}
_TEXTS = [*CONVENTIONS["text_columns"], *CONVENTIONS["more_text_columns"]]


def holds_prose(title: str) -> bool:
    """Whether a column of this name holds what someone wrote."""
    name = column_key(title)
    return (
        name in (*_TEXTS, *CONVENTIONS["transcript_columns"]) or name.split("_")[-1] in CONVENTIONS["free_text_columns"]
    )


def _present(header: list[str], flagged: str | None, *usual: str) -> list[str]:
    return [name for name in ([column_key(flagged)] if flagged else usual) if name in header]


def _names(header: list[str], options: TicketOptions) -> tuple[list[str], list[str], list[str], list[str]]:
    """Return the header's likely columns for the id, the sender, the side and the text."""
    senders = _present(header, options.sender_column, *COLUMN_NAMES["sender"])
    sides = [name for name in CONVENTIONS["side_columns"] if name in header]
    texts = _present(header, options.text_column, *_TEXTS)
    beside = [name for name, other in CONVENTIONS["id_beside"].items() if other in header]
    ids = _present(header, options.id_column, *beside, *COLUMN_NAMES["id"])
    if not (options.sender_column or (texts and (senders or sides))):  # no row for each message, so perhaps transcripts
        texts = _present(header, options.text_column, *CONVENTIONS["transcript_columns"], *_TEXTS)[:1]
        return [name for name in ids if name not in texts], [], [], texts
    return ids, senders, sides, texts


def is_export_header(header: list[str], options: TicketOptions) -> bool:
    ids, senders, sides, texts = _names(header, options)
    if options.sender_column or senders or sides:
        return bool(ids and texts and (senders or not options.sender_column))
    named = bool(texts) and (bool(options.text_column) or texts[0] in CONVENTIONS["transcript_columns"])
    return bool(texts) and (bool(ids) or (named and not options.id_column and len(header) > 1))


@dataclass
class ExportColumns:
    id: int | None
    senders: list[int]  # a name, a role, or both
    sides: list[int]  # such as `direction` or `is_agent`
    texts: list[int]  # the one that is read, then its other forms
    kinds: dict[str, int]  # those that tell notes and events from messages
    times: list[list[int]]  # those that could be a message's time: each one column, or a date and a time of day
    others: list[int]

    @property
    def is_transcript(self) -> bool:
        return not (self.senders or self.sides)

    @classmethod
    def find(cls, table: Table, options: TicketOptions) -> Self:
        """Return the export's columns.

        Two likely ones for a role are an error, as a wrong guess would pass unnoticed.
        """
        header, at = table.header, table.required_column
        ids, senders, sides, texts = _names(header, options)
        if len(rivals := [name for name in texts if name in COLUMN_NAMES["text"]]) > 1:
            raise ValueError(f"{table.name} has both {rivals[0]!r} and {rivals[1]!r}. Choose one with `text_column=`.")
        rivals = [name for name in header if re.search("ticket|conversation|dialog|thread", name) and name not in texts]
        if ids == ["id"] and not options.id_column and rivals and (senders or sides):  # `id` may number the messages
            raise ValueError(
                f"{table.name} has both 'id' and {rivals[0]!r}. Name the ticket's column with `id_column=`."
            )
        times = [[index] for index, name in enumerate(header) if is_time_column(name)]
        times = [[at("date"), at("time")], *times] if {"date", "time"} <= set(header) else times
        kinds = {name: header.index(name) for name in header if tells_kind(name)}
        described = {
            *ids[:1],
            *senders,
            *texts,
            *_TEXTS,
            *filter(private_when, header),
            "part_type",
            "message_type",
            "",
        }
        return cls(
            at(ids[0]) if ids else None,
            [at(name) for name in senders[:1]] + [header.index(name) for name in senders[1:]],
            list(map(at, sides)),
            [at(texts[0]), *(index for index, name in enumerate(header) if name in _TEXTS and name != texts[0])],
            kinds,
            [[at(options.time_column)]] if options.time_column else times,
            [index for index, name in enumerate(header) if name not in described],
        )
