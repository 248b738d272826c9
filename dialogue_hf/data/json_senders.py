"""Who sent each message of one JSON ticket, and on which side."""

from collections.abc import Mapping

from dialogue_common.common_messages import LANGCHAIN_TYPES, SIDES, sender_key

from .conventions import CONVENTIONS, side_in, word
from .nesting import PATHS, Nested, keyed
from .records import id_key
from .senders import Senders, is_bot


def _author(cells: Mapping[str, str]) -> str:
    return next((id_key(cells[key]) for key in PATHS["author_ids"] if key in cells), "")


class SideFinder:
    """`messages` are each one's short values, by their columns' names."""

    def __init__(self, nested: Nested, messages: list[dict[str, str]], senders: Senders) -> None:
        self.senders, authors = senders, set(map(_author, filter(None, messages))) - {""}
        # Senders who would be the customer in another product.
        self.staff = {
            (column, name)
            for column, table in CONVENTIONS["staff_beside"].items()
            for name, beside in table.items()
            if any(word(cells.get(column, "")) == beside for cells in messages if cells)
        }
        listed = (
            [keyed(each) for each in nested.values(PATHS["people"]) if isinstance(each, Mapping)] if authors else []
        )
        self.people = {id_key(person.get("id")): person for person in listed}
        self.by_id = self._sides_by_id(nested, authors) if authors else {}

    def _sides_by_id(self, nested: Nested, authors: set[str]) -> dict[str, str]:
        customers, copied, others, staff = (
            set(map(id_key, nested.values(PATHS[f"{kind}_ids"]))) for kind in ("customer", "copied", "other", "staff")
        )
        # Without this, the ticket's ids and its messages' may be of different kinds.
        are_comparable = customers and (nested.lists_its_opening or customers & authors)
        unclear = set() if "email_cc_ids" in nested.fields else others - staff
        roles = {key: str(person.get("role", person.get("type"))).lower() for key, person in self.people.items()}
        return (
            dict.fromkeys(authors - unclear if are_comparable else (), "helpdesk")
            | {key: SIDES[role] for key, role in roles.items() if role in SIDES}
            | dict.fromkeys(customers | copied, "customer")
        )

    def _side_by_product(self, column: str, role: str) -> str | None:
        is_staff = (column, word(role)) in self.staff
        return "helpdesk" if is_staff else CONVENTIONS["column_senders"].get(column, {}).get(word(role))

    def side_by_name(self, name: str) -> str | None:
        return self.senders.known(name) or ("helpdesk" if is_bot(name) else None)

    def sender_of(self, stated: str, cells: dict[str, str]) -> tuple[str, str | None]:
        """Return the name, and the side by an option, a field such as `incoming`, a role, an id, or the name."""
        author, roles = _author(cells), {key: cells[key] for key in PATHS["roles"] if cells.get(key)}
        names = [cells[key] for key in PATHS["names"] if cells.get(key)]
        names = list(filter(None, [*names, str(self.people.get(author, {}).get("name", "")), stated, *roles.values()]))
        is_a_models_log = stated in (cells.get("role"), *LANGCHAIN_TYPES) and sender_key(stated) in SIDES
        sides = [
            *(self.senders.known(name, True) for name in ([stated] if is_a_models_log else [*names, author])),
            *(side_in(name, cell) for name, cell in cells.items()),
            *(self._side_by_product(column, role) for column, role in roles.items()),
            *map(self.side_by_name, [stated, *roles.values()]),
            self.by_id.get(author),
            *map(self.side_by_name, names[:1]),
        ]
        return next(iter(names), author), next(filter(None, sides), None)
