"""The one reader of chat messages.

It reads OpenAI's messages and Responses items, Anthropic's and Bedrock's content blocks, Gemini's and OpenTelemetry's
`parts`, LangChain's messages, ShareGPT's `from` and `value`, and DialEval's turns.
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
MESSAGE_LISTS = ("turns", "messages", "dialogue", "article", "conversations", "conversation", "contents")
SENDER_KEYS = ("sender", "role", "from", "speaker", "author")
TEXT_KEYS = ("utterances", "content", "text", "value", "body", "message", "parts")
TOOL_ROLES = ("tool", "function", "function_call", "function_response", "observation", "tool_call", "tool_response")
# The endings of the `type` of a block or an item that only a model and its tools see.
TOOL_TYPES = (
    "tool_use", "tool_result", "_call", "_call_output", "_call_response", "thinking", "reasoning", "_list_tools",
    "_approval_request", "_approval_response", "item_reference", "compaction",
)  # fmt: skip
# The keys, without underscores and in lower case, of such a block where it has no type.
TOOL_KEYS = {
    "functioncall", "functionresponse", "executablecode", "codeexecutionresult", "thought", "tooluse", "toolresult",
    "reasoningcontent",
}  # fmt: skip
LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function")


@dataclass
class ChatMessage:
    sender: str
    text: str = ""
    left_out: str | None = None  # why it is no turn: it is one of the `instructions`, or `tool traffic`


def sender_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def unwrapped(turn: Any) -> Any:
    """Return the message that LangChain's `messages_to_dict` or `dumps` has wrapped, and any other as it is."""
    if not isinstance(turn, Mapping) or not isinstance(inner := turn.get("data", turn.get("kwargs")), Mapping):
        return turn
    kind = str(turn["id"][-1]) if turn.get("lc") and is_list(turn.get("id")) else str(turn.get("type"))
    kind = kind.lower().removesuffix("chunk").removesuffix("message")
    return {**inner, "type": kind} if kind in LANGCHAIN_TYPES else turn


def sender_name(fields: Mapping[str, Any]) -> str:
    """Return who sent a message whose fields have lower-case names, or "" if it does not say."""
    sender = next((fields[key] for key in SENDER_KEYS if key in fields), None)
    if isinstance(sender, Mapping):
        inner = lower_keys(sender, "a sender")
        sender = next((inner[key] for key in ("role", "type", "name", "email", "id") if key in inner), None)
    if sender is None and isinstance(fields.get("type"), str) and fields["type"] in LANGCHAIN_TYPES:
        sender = fields["type"]
    return "" if sender is None else str(sender).strip()


def is_tool_part(part: Any) -> bool:
    if not isinstance(part, Mapping):
        return False
    keys = (str(key).replace("_", "").lower() for key, value in part.items() if value)
    return str(part.get("type")).endswith(TOOL_TYPES) or ("role" not in part and not TOOL_KEYS.isdisjoint(keys))


def _has_text_field(turn: Mapping[str, Any]) -> bool:
    return any(str(key).strip().lower() in (*TEXT_KEYS, "refusal") for key in turn)


def content_of(fields: Mapping[str, Any]) -> Any:
    """Return a message's text or its list of parts. ChatGPT's export and Gemini nest those one level deeper."""
    content = next((fields[key] for key in TEXT_KEYS if key in fields), None)
    return content.get("parts", [content]) if isinstance(content, Mapping) else content


def _as_text_part(part: Any) -> Any:
    if isinstance(part, Mapping) and part.get("text") is None and part.get("type") in ("text", "refusal"):
        return {"text": part.get("content", part.get("refusal"))}
    return {"text": part} if isinstance(part, str) else part


def _text(fields: Mapping[str, Any], what: str) -> str:
    if "utterances" in fields:
        given = fields["utterances"]
        parts = [given] if isinstance(given, str) else as_list(given, f"{what}'s text", MAX_UTTERANCES)
        return " ".join(as_text(part, f"an utterance of {what}") for part in parts)
    if is_list(content := content_of(fields)):
        content = [_as_text_part(part) for part in content if not is_tool_part(part)]
    return message_text(content, what) or message_text(fields.get("refusal"), what)


def turn_text(turn: Any, what: str) -> str:
    fields = lower_keys(turn := unwrapped(turn), what)
    if not _has_text_field(turn):
        raise ValueError(f"{what} has no 'utterances' or 'content'. For a turn without text, give an empty list.")
    return _text(fields, what)


def read_message(turn: Any, what: str, speakers: Container[str] = ()) -> ChatMessage:
    """Read one message. `speakers` are senders, as `sender_key` spells them, who take part whatever their name."""
    fields = lower_keys(turn := unwrapped(turn), what)
    name = sender_name(fields)
    if name.lower() in (*INSTRUCTION_ROLES, *TOOL_ROLES) and name.lower() not in speakers:
        return ChatMessage(name, left_out="instructions" if name.lower() in INSTRUCTION_ROLES else "tool traffic")
    if not name and is_tool_part(fields):
        return ChatMessage(name, left_out="tool traffic")
    content, calls = content_of(fields), fields.get("tool_calls", fields.get("function_call", ()))
    uses_tools = (is_list(calls) and len(calls)) or isinstance(calls, Mapping)
    uses_tools = uses_tools or (is_list(content) and any(map(is_tool_part, content)))
    if not name or not (uses_tools or _has_text_field(turn)):
        lack = "'utterances' or 'content'" if name else "sender"
        raise ValueError(f"{what} has no {lack}. As a chat message, {what} needs 'role' and 'content'.")
    text = _text(fields, what)
    return ChatMessage(name, text, "tool traffic" if uses_tools and not text.strip() else None)


def is_tool_traffic(turn: Any) -> bool:
    is_message = isinstance(turn, Mapping) and (
        sender_name(lower_keys(unwrapped(turn), "a reply")) or is_tool_part(turn)
    )
    return bool(is_message) and read_message(turn, "a reply").left_out == "tool traffic"
