"""Options that the library, the command and the training scripts all take. This module imports nothing heavy."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

# HfArgumentParser strips the `None` from a field's type, in place.
STRING_LISTS = (list[str], list[str] | None)
KEEPABLE = ("notes", "events", "order", "html", "quotes")


def flag(text: str, default: Any = None, kw_only: bool = False) -> Any:
    return field(default=default, metadata={"help": text}, kw_only=kw_only)


def add_flags(parser: Any, options: Any) -> None:
    """Give an argparse parser or group a flag for each field of a class of options."""
    for item in dataclasses.fields(options):
        shapes: list[tuple[Any, dict[str, Any]]] = [
            ((bool, bool | None), {"action": "store_true"}),
            (STRING_LISTS, {"metavar": "NAME", "nargs": "+", "action": "extend"}),
            ((int | None,), {"metavar": "N", "type": int}),
            ((float | None,), {"metavar": "P", "type": float}),
        ]
        metavar = {"llm_url": "URL", "policy": "FILE", "messages_path": "PATH", "best_rating": "END"}.get(
            item.name, "NAME"
        )
        shape = next((shape for kinds, shape in shapes if item.type in kinds), {"metavar": metavar})
        parser.add_argument(f"--{item.name.replace('_', '-')}", default=item.default, **item.metadata, **shape)


@dataclass
class RankOptions:
    """Options of a ranker's pipeline. `None` keeps the model's own."""

    threshold: float | None = flag("Keep only the replies whose fit is at least this. None may be left.")
    system_as_context: bool | None = flag("Read system messages as context. Otherwise they are left out.")
    max_context_length: int | None = flag("The tokens that a record's context keeps, however long the dialogue.")

    def __post_init__(self) -> None:  # before a model is loaded, which a server may do only at its first request
        if isinstance(self.threshold, int | float) and not 0 <= self.threshold <= 1:
            raise ValueError(f"`threshold=` is {self.threshold}. Use a probability from 0 to 1, such as 0.5.")
        if isinstance(self.max_context_length, int) and self.max_context_length < 1:
            raise ValueError(f"`max_context_length=` is {self.max_context_length}. Use 1 or more.")


@dataclass
class LLMOptions:
    """A language model as judge. Without `llm`, no ticket leaves the machine."""

    llm: str | None = flag("Send the tickets to this model, at an OpenAI-compatible server.")
    llm_url: str | None = flag("That server, such as http://localhost:8080/v1. Default: OPENAI_BASE_URL, or OpenAI.")
    llm_limit: int | None = flag("Send only so many: for analyze the riskiest, for train varied ones (default 500).")
    llm_concurrency: int | None = flag("The most requests at once. Default: 4.")
    policy: str | None = flag("A text file of your rules. It adds the check broke_policy.")

    def __post_init__(self) -> None:
        if self.llm is None and (given := [name for name, value in vars(self).items() if value is not None]):
            raise ValueError(f"`{given[0]}=` is for a language model. Name one with `llm=`.")
        for name in ("llm_limit", "llm_concurrency"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"`{name}=` is {value}. Use 1 or more.")


@dataclass
class OutcomeOptions:
    """Which tickets failed, for scoring `analyze`'s lines. By default, those rated below the scale's middle."""

    outcome_column: str | None = flag("The column that says how each ticket ended. Default: its rating.")
    failed_values: list[str] | None = flag("The values of that column, or the ratings, that mean failure.")
    threshold: float | None = flag("The risk from which a ticket counts as found. Default: 0.5.")

    def __post_init__(self) -> None:
        if not isinstance(self.failed_values, list | tuple | None):
            self.failed_values = [self.failed_values]
        if not 0 <= (self.threshold or 0) <= 1:
            raise ValueError(f"`threshold=` is {self.threshold}. Use a probability from 0 to 1, such as 0.5.")


@dataclass
class TicketOptions:
    """How to read a helpdesk's export."""

    id_column: str | None = flag("The CSV column that names a message's ticket.")
    sender_column: str | None = flag("The CSV column that says who wrote a message.")
    text_column: str | None = flag("The CSV column that holds a message's text.")
    time_column: str | None = flag("Order a ticket's messages by this CSV column. Default: an evident one.")
    time_format: str | None = flag("The times' strptime format, unless they are ISO 8601 or plain numbers.")
    helpdesk_senders: list[str] | None = flag("Senders who are the helpdesk, besides agent, support and the like.")
    customer_senders: list[str] | None = flag("Senders who are the customer, besides user, client and the like.")
    ignore_senders: list[str] | None = flag("Senders whose messages are left out, such as a bot or internal notes.")
    other_senders: str | None = flag("What all other senders are: customer, helpdesk or ignore. Default: an error.")
    merge: bool = flag("Join one sender's consecutive messages into one turn, as DCH-2 does.", False)
    encoding: str = flag("The CSV file's encoding, such as utf-16, cp1252 or gbk. Default: UTF-8.", "utf-8-sig")
    keep: list[str] | None = flag(f"What to leave as the export has it: {', '.join(KEEPABLE)}.", kw_only=True)
    messages_path: str | None = flag("Where a JSON record keeps its messages, such as thread.items.", kw_only=True)

    def __post_init__(self) -> None:
        for item in dataclasses.fields(self):  # a name alone would be read as a list of its letters
            if item.type in STRING_LISTS and isinstance(value := getattr(self, item.name), str):
                setattr(self, item.name, [value])
        if unknown := set(self.keep or ()) - set(KEEPABLE):
            raise ValueError(f"`keep=` has {min(unknown)!r}. Use any of: {', '.join(KEEPABLE)}.")

    @classmethod
    def from_args(cls, args: Any) -> Self:
        return cls(
            **{item.name: getattr(args, item.name) for item in dataclasses.fields(cls) if hasattr(args, item.name)}
        )


@dataclass
class LabelledTicketOptions(TicketOptions):
    """How to read an export to which a team has added its labels."""

    label_columns: list[str] | None = flag("CSV columns of turn labels, one per annotator. Default: label, label_2...")
    rating_columns: list[str] | None = flag("CSV columns of ratings, as COLUMN or CRITERION=COLUMN. Default: rating...")
    best_rating: str | None = flag("Which end of the ratings' scale is good: highest or lowest.", kw_only=True)
