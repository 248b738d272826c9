"""The one reader of chat messages.

It reads OpenAI's messages, Anthropic's content blocks, ShareGPT's `from` and `value`, and DialEval's turns.
"""

import unicodedata
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from .common_processing import INSTRUCTION_ROLES, as_list, as_text, is_list, lower_keys, message_text

MAX_UTTERANCES = 100_000
SIDES = {
    **dict.fromkeys(("customer", "user", "client", "end-user", "end user", "end_user", "requester"), "customer"),
    **dict.fromkeys(("visitor", "human", "contact", "lead", "incoming", "inbound", "客户", "顾客", "用户"), "customer"),
    **dict.fromkeys(("helpdesk", "help desk", "agent", "support", "assistant", "operator", "staff"), "helpdesk"),
    **dict.fromkeys(("admin", "gpt", "chatgpt", "ai", "model", "outgoing", "outbound", "客服"), "helpdesk"),
    **dict.fromkeys(("customer support", "customer service", "customer care", "support team"), "helpdesk"),
}
# Where a record keeps its messages, and a message its sender and its text. The first that is present counts.
MESSAGE_LISTS = ("turns", "messages", "dialogue", "article", "conversations", "conversation")
SENDER_KEYS = ("sender", "role", "from", "speaker", "author")
TEXT_KEYS = ("utterances", "content", "text", "value", "body", "message")
TOOL_ROLES = ("tool", "function", "function_call", "function_response", "observation", "tool_call", "tool_response")
# The endings of the `type` of a block or an item that only a model and its tools see.
TOOL_TYPES = ("tool_use", "tool_result", "_call", "_call_output", "thinking", "reasoning")


@dataclass
class ChatMessage:
    sender: str
    text: str = ""
    left_out: str | None = None  # why it is no turn: it is one of the `instructions`, or `tool traffic`


def sender_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def sender_name(fields: Mapping[str, Any]) -> str:
    """Return who sent a message whose fields have lower-case names, or "" if it does not say."""
    return next((str(fields[key]).strip() for key in SENDER_KEYS if key in fields), "")


def _is_tool_part(part: Any) -> bool:
    return isinstance(part, Mapping) and str(part.get("type")).endswith(TOOL_TYPES)


def _has_text_field(turn: Mapping[str, Any]) -> bool:
    return any(str(key).strip().lower() in TEXT_KEYS for key in turn)


def _text(fields: Mapping[str, Any], what: str) -> str:
    if "utterances" in fields:
        given = fields["utterances"]
        parts = [given] if isinstance(given, str) else as_list(given, f"{what}'s text", MAX_UTTERANCES)
        return " ".join(as_text(part, f"an utterance of {what}") for part in parts)
    content: Any = next((fields[key] for key in TEXT_KEYS if key in fields), None)
    return message_text([part for part in content if not _is_tool_part(part)] if is_list(content) else content, what)


def turn_text(turn: Any, what: str) -> str:
    fields = lower_keys(turn, what)
    if not _has_text_field(turn):
        raise ValueError(f"{what} has no 'utterances' or 'content'. For a turn without text, give an empty list.")
    return _text(fields, what)


def read_message(turn: Any, what: str, speakers: Container[str] = ()) -> ChatMessage:
    """Read one message. `speakers` are senders, as `sender_key` spells them, who take part whatever their name."""
    fields = lower_keys(turn, what)
    name = sender_name(fields)
    if name.lower() in (*INSTRUCTION_ROLES, *TOOL_ROLES) and name.lower() not in speakers:
        return ChatMessage(name, left_out="instructions" if name.lower() in INSTRUCTION_ROLES else "tool traffic")
    if not name and _is_tool_part(fields):
        return ChatMessage(name, left_out="tool traffic")
    content, calls = fields.get("content", ()), fields.get("tool_calls", fields.get("function_call", ()))
    uses_tools = (is_list(calls) and len(calls)) or isinstance(calls, Mapping)
    uses_tools = uses_tools or (is_list(content) and any(map(_is_tool_part, content)))
    if not name or not (uses_tools or _has_text_field(turn)):
        lack = "'utterances' or 'content'" if name else "sender"
        raise ValueError(f"{what} has no {lack}. As a chat message, {what} needs 'role' and 'content'.")
    text = _text(fields, what)
    return ChatMessage(name, text, "tool traffic" if uses_tools and not text.strip() else None)


def is_tool_traffic(turn: Any) -> bool:
    is_message = isinstance(turn, Mapping) and (sender_name(lower_keys(turn, "a reply")) or _is_tool_part(turn))
    return bool(is_message) and read_message(turn, "a reply").left_out == "tool traffic"
