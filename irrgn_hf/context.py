"""The text of a record that is no turn: its `context`, and its system messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dialogue_common.common_messages import MESSAGE_LISTS, TEXT_KEYS, sender_name
from dialogue_common.common_processing import INSTRUCTION_ROLES, as_text, is_list, lower_keys

PASSAGE_KEYS = (*TEXT_KEYS, "page_content")  # the last is LangChain's


@dataclass
class Background:
    context: str
    instructions: list[str]
    is_whole: bool  # false if some of it was not text


def is_instruction(turn: Any) -> bool:
    return isinstance(turn, Mapping) and sender_name(lower_keys(turn, "a message")).lower() in INSTRUCTION_ROLES


def _texts(value: Any, depth: int = 4) -> list[str | None]:
    """Return the texts of a string, a message, a passage, or a list of those. `None` stands for anything else."""
    if isinstance(value, str):
        return [as_text(value, "the context")]
    if depth and is_list(value):
        return [text for part in value if part is not None for text in _texts(part, depth - 1)]
    if depth and isinstance(value, Mapping):
        fields = lower_keys(value, "a passage")
        return next((_texts(fields[key], depth - 1) for key in PASSAGE_KEYS if key in fields), [None])
    return [None]


def read_background(fields: Mapping[str, Any]) -> Background:
    """Return a record's `context`, and its distinct instructions: its system messages and any `system` field."""
    chats = [fields[key] for key in (*MESSAGE_LISTS, "prompt", "chosen") if is_list(fields.get(key))]
    system = _texts([fields.get("system"), *(turn for chat in chats for turn in chat if is_instruction(turn))])
    passages = _texts(fields.get("context", ""))
    return Background(
        " ".join(filter(None, passages)), list(dict.fromkeys(filter(None, system))), None not in passages + system
    )
