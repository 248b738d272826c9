"""Where a helpdesk's or a model's own JSON keeps its tickets and their messages, by the paths in `conventions.yaml`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from dialogue_common.common_messages import MESSAGE_LISTS, TEXT_KEYS, is_tool_part, unwrapped
from dialogue_common.common_processing import MAX_TURNS, as_list, is_list

from .conventions import CONVENTIONS, is_time_column, word
from .records import Record
from .steps import parsed

PATHS: dict[str, Any] = CONVENTIONS["json"]
SEARCH_DEPTH = 4
_TEXT_FIELDS = {*TEXT_KEYS, *PATHS["texts"], "refusal"}


def keyed(value: Mapping[Any, Any]) -> dict[str, Any]:
    """Return an object's fields under names that are spelt as columns are, without the null ones."""
    return {word(str(key)): entry for key, entry in value.items() if entry is not None}


def at_path(value: Any, path: str) -> Any:
    """Return what lies at a path such as `thread.items`, or `None`. A name may itself hold dots, or be a place."""
    if not path:
        return value
    names = path.split(".")
    if is_list(value):
        if names[0].isdigit():
            return at_path(value[int(names[0])], ".".join(names[1:])) if int(names[0]) < len(value) else None
        found = [each for entry in value if isinstance(entry, Mapping) and (each := at_path(entry, path)) is not None]
        return [one for each in found for one in (each if is_list(each) else [each])] or None
    fields = keyed(value) if isinstance(value, Mapping) else {}
    for count in range(len(names), 0, -1):
        if (name := word("_".join(names[:count]))) in fields:
            return at_path(fields[name], ".".join(names[count:]))
    return None


def _lookup(fields: dict[str, Any], path: str) -> Any:
    """`at_path` in a record's keyed fields, where a list may be stored as JSON text, as OpenTelemetry's are."""
    if word(path) not in fields and word(path.partition(".")[0]) not in fields and "gen_ai" not in path:
        return None
    found = at_path(fields, path)
    return parsed(found) if isinstance(found, str) and re.match(r'\s*\[\s*\{\s*"', found) else found


def _is_message(value: Any) -> bool:
    has_text = isinstance(value, Mapping) and any(word(str(key)) in _TEXT_FIELDS for key in unwrapped(value))
    return has_text or is_tool_part(value) or (isinstance(value, Mapping) and "tool_calls" in value)


def _is_messages(value: Any) -> bool:
    return is_list(value) and any(map(_is_message, value))


def likely_path(value: Any, depth: int = SEARCH_DEPTH) -> str | None:
    """Return the path of the longest list of objects that have a text."""

    def lists(value: Any, path: str, depth: int) -> Iterator[tuple[tuple[bool, int], str]]:
        if is_list(value) and len(value) and isinstance(value[0], Mapping):
            yield (_is_messages(value), len(value)), path
        elif isinstance(value, Mapping) and depth:
            for key, inner in value.items():
                yield from lists(inner, f"{path}.{key}".removeprefix("."), depth - 1)

    return max(lists(value, "", depth), default=(None, None))[1]


@dataclass
class Nested:
    """A record's fields, with those of its wrappers, and its messages as they are written."""

    fields: dict[str, Any]  # keyed
    titles: dict[str, str]  # how the record spells each
    messages: Any = None  # a list, or a pasted chat
    opening: Mapping[str, Any] | None = None  # the first message, which `messages` may or may not repeat
    used: set[str] = field(default_factory=set)  # the fields that hold messages

    @property
    def lists_its_opening(self) -> bool:
        return not self.used.isdisjoint(PATHS["opening_is_listed"])

    def take(self, paths: Iterable[str], accept: Any) -> Any:
        for path in paths:
            if (found := _lookup(self.fields, path)) is not None and accept(found):
                self.used |= {word(path), word(path.partition(".")[0])}
                return found
        return None

    def values(self, paths: Iterable[str]) -> list[Any]:
        found = (_lookup(self.fields, path) for path in paths)
        return [one for each in found if each is not None for one in (each if is_list(each) else [each])]


def _unwrap(record: Mapping[Any, Any]) -> Nested:
    nested = Nested(keyed(record), {word(str(key)): str(key) for key in record})
    for name in PATHS["wrappers"]:  # a later one may lie within an earlier one
        if isinstance(inner := nested.fields.get(name), Mapping) and "role" not in inner:
            del nested.fields[name]
            nested.fields = keyed(inner) | nested.fields
            nested.titles = {word(str(key)): str(key) for key in inner} | nested.titles
    return nested


def _spoken(value: Any, role: str) -> list[Any]:
    if isinstance(value, str):
        return [{"role": role, "content": value}]
    return list(value) if is_list(value) else [value]


def _opening(nested: Nested) -> Mapping[str, Any] | None:
    fields = nested.fields
    about = {name: value for name, value in fields.items() if is_time_column(name)}
    if message := nested.take(
        PATHS["opening_messages"], lambda found: _is_message(found) and keyed(found).get("body") and "author" in found
    ):
        return about | {key: value for key, value in message.items() if key != "type"}
    is_ticket = nested.values(PATHS["customer_ids"])  # elsewhere, a description is no message
    if is_ticket and (text := nested.take(PATHS["opening_texts"], lambda found: isinstance(found, str) and found)):
        nested.used.update(PATHS["opening_texts"])
        is_outgoing = any(str(fields.get(name)) == value for name, value in PATHS["opened_by_helpdesk"].items())
        return about | {"sender": "helpdesk" if is_outgoing else "customer", "body": text}
    return None


def _exchange(nested: Nested) -> list[Any] | None:
    """Return a request to a model as messages, with its answer if that is a text."""
    for question, answer in PATHS["exchanges"].items():
        asked = _lookup(nested.fields, question)
        if _is_messages(asked) or (isinstance(asked, str) and answer in nested.fields):
            nested.used.add(question)
            text = nested.take([answer], lambda found: isinstance(found, str))
            return _spoken(asked, "user") + ([] if text is None else _spoken(text, "assistant"))
    return None


def _in_a_known_place(nested: Nested) -> Any:
    places = [
        (MESSAGE_LISTS, lambda found: is_list(found) or isinstance(found, str)),
        (PATHS["messages"], _is_messages),
        (PATHS["messages"], lambda found: is_list(found) and not len(found) and _opening(nested)),  # no reply yet
        (["transcript"], lambda found: isinstance(found, str)),
    ]
    found = next((each for place in places if (each := nested.take(*place)) is not None), None)
    return _exchange(nested) if found is None else found


def find_messages(record: Mapping[Any, Any], path: str | None = None) -> Nested:
    """Return the record with its messages, which are `None` if it has none in a known place or at `path`."""
    nested = _unwrap(record)
    nested.messages = nested.take([path], lambda _: True) if path else _in_a_known_place(nested)
    if path and nested.messages is None:  # it may lead through a wrapper
        nested.messages = at_path(record, path)
    if is_list(nested.messages):
        listed = as_list(nested.messages, "'turns'", MAX_TURNS)
        last = keyed(listed[-1]) if listed and isinstance(listed[-1], Mapping) else {}
        is_due = last.get("role") in ("user", "tool")  # else a text under such a name is no reply
        answer = nested.take(
            PATHS["answers"],
            lambda found: _is_message(found) or _is_messages(found) or (is_due and isinstance(found, str)),
        )
        added = [] if answer is None else _spoken(answer, "assistant")
        nested.messages = listed + (added if added != listed[-len(added) :] else [])
        nested.opening = None if "role" in last else _opening(nested)
    return nested


def _is_page(found: Any) -> bool:
    first = found[0] if is_list(found) and len(found) else None
    return (
        isinstance(first, Mapping) and not _is_message(first) and bool(likely_path(first) or _opening(_unwrap(first)))
    )


def tickets_of_pages(records: Iterable[Record], path: str | None) -> Iterator[Record]:
    """Yield each record or, for a page of an API such as `{"tickets": [...]}`, each ticket in it."""

    for record in records:
        page = Nested(keyed(record.data) if isinstance(record.data, Mapping) else {}, {})
        if (tickets := page.take(PATHS["pages"], _is_page)) is None or (path and at_path(record.data, path)):
            yield record
            continue
        people = {str(each.get("id")): each for each in page.values(PATHS["people"]) if isinstance(each, Mapping)}
        for number, data in enumerate(tickets, 1):
            if people and isinstance(data, dict):  # a page lists them once, for all its tickets
                ids = {str(each) for path in PATHS["messages"] for each in at_path(data, f"{path}.author_id") or ()}
                data = {"users": [people[each] for each in ids & people.keys()]} | data
            yield Record(f"{record.where}, ticket {number}", number, data)
