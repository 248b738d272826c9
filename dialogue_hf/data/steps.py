"""An agent's tool calls and their results, from a message in any of the shapes that `read_message` knows."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NotRequired, TypedDict

from dialogue_common.common_messages import TOOL_ROLES, content_of, is_tool_part
from dialogue_common.common_processing import is_list

from .conventions import word

CALLS = ("call", "tool_use", "executable_code")  # the endings of a part's type or key
RESULTS = ("result", "output", "response", "observation")
ARGUMENT_KEYS = ("arguments", "args", "input", "action", "code", "content", "value")
RESULT_KEYS = ("output", "response", "result", "content", "value", "text")
ID_KEYS = ("tool_call_id", "tool_use_id", "call_id", "id")
_ERROR_TEXT = re.compile(
    r"\W{0,3}(\w*(error|exception)\b\s*(:|$|(\d+|while|executing|calling|in)\b)|traceback \()", re.I
)


class Step(TypedDict):
    type: Literal["call", "result"]
    name: str  # the tool's
    text: str  # a call's arguments, or a result
    error: NotRequired[bool]
    after: NotRequired[bool]  # it came after its turn's text, and not before


def _keyed(part: Mapping[Any, Any]) -> dict[str, Any]:
    return {word(str(key)): value for key, value in part.items() if value is not None}


def _text(value: Any) -> str:
    if is_list(value) and all(isinstance(part, Mapping) and isinstance(part.get("text"), str) for part in value):
        value = " ".join(part["text"] for part in value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text.encode(errors="replace").decode()


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _says_error(fields: Mapping[str, Any]) -> bool:
    failed = str(fields.get("status")).lower() in ("error", "failed", "failure")
    flagged = any(fields.get(key) not in (None, False, "", [], {}) for key in ("is_error", "error", "errors"))
    return failed or flagged or fields.get("success") is False or fields.get("ok") is False


class StepReader:
    """Reads one chat's messages in order, since a result may name its tool only by the call's id."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.last_name = ""

    def steps(self, fields: Mapping[str, Any], sender: str) -> list[Step]:
        given: Any = fields.get("steps")
        if is_list(given):  # as `read_tickets` and `analyze` write them
            return [_checked(step) for step in given if isinstance(step, Mapping) and "text" in step]
        content = content_of(fields)
        parts = [part for part in content if is_tool_part(part)] if is_list(content) else []
        found = [step for part in parts for step in self._of_part(_keyed(part))]
        calls: Any = fields.get("tool_calls", [fields.get("function_call")] * bool(sender))
        found += [self._call(_keyed(call)) for call in (calls if is_list(calls) else ()) if isinstance(call, Mapping)]
        if (role := sender.lower()) in TOOL_ROLES and not found:
            return [(self._call if role.endswith("call") else self._result)(_keyed(fields))]
        return found or ([] if sender else list(self._of_part(_keyed(fields))))

    def _of_part(self, part: dict[str, Any]) -> Iterator[Step]:
        """Yield nothing for thinking, and both steps for an item that holds a call with its result."""
        inner = next((key for key in part if key.endswith((*CALLS, *RESULTS)) and isinstance(part[key], Mapping)), "")
        kind, fields = (str(part["type"]), part) if "type" in part else (inner, _keyed(part.get(inner, {})))
        if kind.endswith(CALLS):
            yield self._call({"name": kind.removesuffix("_call"), **fields})
        if kind.endswith(RESULTS) or (kind.endswith(CALLS) and not {"output", "error"}.isdisjoint(fields)):
            yield self._result(fields)

    def _call(self, fields: dict[str, Any]) -> Step:
        fields |= _keyed(fields["function"]) if isinstance(fields.get("function"), Mapping) else {}
        arguments = _text(next((fields[key] for key in ARGUMENT_KEYS if key in fields), ""))
        if "name" not in fields and isinstance(inner := parsed(arguments), dict) and "name" in inner:  # ShareGPT's
            return self._call(_keyed(inner) | {"name": str(inner["name"])})
        self.last_name = _text(fields.get("name", ""))
        self.names |= {str(fields[key]): self.last_name for key in ID_KEYS if key in fields}
        return {"type": "call", "name": self.last_name, "text": arguments}

    def _result(self, fields: dict[str, Any]) -> Step:
        called = next((self.names[name] for key in ID_KEYS if (name := str(fields.get(key))) in self.names), None)
        text = _text(next((fields[key] for key in (*RESULT_KEYS, "error") if key in fields), ""))
        step: Step = {"type": "result", "name": _text(fields.get("name") or called or self.last_name), "text": text}
        inner = parsed(text) if text.lstrip().startswith("{") else None
        # Within a result, a `status` of `failed` may as well describe the order that was looked up.
        inner = {key: v for key, v in _keyed(inner).items() if v != "failed"} if isinstance(inner, dict) else None
        if _says_error(fields) or (_says_error(inner) if inner is not None else _ERROR_TEXT.match(text)):
            step["error"] = True
        return step


def _checked(given: Mapping[str, Any]) -> Step:
    kind: Any = "call" if given.get("type") == "call" else "result"
    flags: Any = {key: True for key in ("error", "after") if given.get(key)}
    return {"type": kind, "name": _text(given.get("name") or ""), "text": _text(given["text"]), **flags}
