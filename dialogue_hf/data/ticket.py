"""A support conversation, whatever file it came from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dialogue_bert_hf.dialogues import Dialogue, read_dialogue

from .records import Record
from .senders import Message
from .steps import Step


class Turn(NamedTuple):
    sender: str  # `customer` or `helpdesk`
    text: str


def read_turns(data: Any) -> Dialogue:
    """Return a ticket's dialogue, without reading its annotations."""
    return read_dialogue(data, with_annotations=False)


@dataclass
class Ticket(Record):
    """One support conversation. A judge reads its `id`, `turns`, `steps`, `fields` and `date`.

    Its `data` is a DialEval dialogue, and `messages` are what the turns were made of.
    """

    messages: list[Message] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)  # the export's other columns
    date: str | None = None  # of its first message
    source: str = ""
    titles: list[str] = field(default_factory=list)  # of its messages' `cells`; blank for those of the text
    rating_places: dict[int, str] = field(default_factory=dict)  # where each of its ratings stands

    @property
    def dialogue(self) -> Dialogue:
        return self.read(read_turns)

    @property
    def turns(self) -> list[Turn]:
        return list(map(Turn, self.dialogue.senders, self.dialogue.texts))

    @property
    def steps(self) -> dict[int, list[Step]]:
        """The tool calls and results of each turn that has any, by its place."""
        return {place: turn["steps"] for place, turn in enumerate(self.data.get("turns", ())) if "steps" in turn}
