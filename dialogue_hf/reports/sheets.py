"""`analyze`'s results as tables for a spreadsheet: a row for each message, or for each ticket."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, BinaryIO, TextIO

from ..data.disk_sort import DiskSort
from ..data.exports import MAX_ROWS
from ..data.senders import Message
from ..inference.ledger import needs_a_look
from ..inference.results import FOUND, Analysis
from ..notices import logger

Results = Iterable[tuple[Analysis, list[Message]]]
Row = dict[str, Any]
Entry = tuple[int | None, Row, Iterable[tuple[str, str]]]  # a row's place in the export, our cells, and the export's
LAST = 2**62  # the place of a row that has none in an export
SHEET_ROWS, CELL_CHARACTERS = 2**20, 32_767  # Excel's limits
RUN_COLUMNS = ["source", "models", "analysed_on"]
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def as_cell(value: Any) -> Any:
    """Keep a spreadsheet from reading text as a formula. A negative number is none."""
    if not isinstance(value, str) or re.fullmatch(r"-[0-9]+(\.[0-9]+)?", value):
        return value
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")) else value


def _ticket_cells(item: Analysis) -> Row:
    row: Row = {"id": item.id, "risk": item.risk, "truncated": item.truncated, "source": item.source}
    row |= {"models": " ".join(item.run.get("models", ())), "analysed_on": item.run.get("date")}
    row |= {"judge": item.judge, "error": item.error, "topic": item.topic and item.topic["name"]}
    for name, found in (item.checks or {}).items():
        turn = None if found["turn"] is None else found["turn"] + 1
        row |= {
            f"check_{name}": found["score"],
            f"check_{name}_turn": turn,
            f"check_{name}_reason": found.get("reason"),
        }
    for name, result in (item.quality or {}).items():
        row[f"quality_{name}"] = result["expected"]
        row.update({f"p({name}={point})": p for point, p in result["probabilities"].items()})
    return row


class Sheet:
    """Our columns, then the export's. Rows wait on disk until all columns are known, and then come in order."""

    def __init__(self, results: Results, configs: list[Any], run: Mapping[str, Any] | None) -> None:
        self.configs, self.checks = configs, dict.fromkeys((run or {}).get("checks", ()))
        self.scales = {name: scale for each in configs for name, scale in getattr(each, "criterion_scales", {}).items()}
        self.present: set[str] = set()
        self.theirs: dict[str, None] = {}
        self.waiting = DiskSort(self._entries(results))

    def entries(self, item: Analysis, messages: list[Message]) -> Iterator[Entry]:
        raise NotImplementedError

    def own_columns(self) -> list[str]:
        raise NotImplementedError

    def _entries(self, results: Results) -> Iterator[tuple[int, tuple[Row, list[tuple[str, str]]]]]:
        for item, messages in results:
            self.checks |= dict.fromkeys(item.checks or ())
            self.scales |= {name: rated["probabilities"] for name, rated in (item.quality or {}).items()}
            self.present.update(
                name for name in ("risk", "judge", "error", "nuggets") if getattr(item, name) is not None
            )
            self.present.update(["topic"] * ("topics" in item.run))
            self.present.update("reason" for found in (item.checks or {}).values() if "reason" in found)
            for place, ours, given in self.entries(item, messages):
                theirs = [(title, cell) for title, cell in given if title]
                self.theirs |= dict.fromkeys(_distinct([title for title, _ in theirs]))
                yield LAST if place is None else place, (ours, theirs)

    def score_columns(self) -> tuple[list[str], list[str]]:
        """Return the columns of the ratings, and those of the risk and the checks."""
        scales, present = self.scales, self.present
        quality = [c for name in scales for c in (f"quality_{name}", *(f"p({name}={point})" for point in scales[name]))]
        parts = ("", "_turn", *["_reason"] * bool(present & {"judge", "reason"}))
        checks = [f"check_{name}{part}" for name in self.checks for part in parts]
        checks += ["judge", "error"] * bool(present & {"judge", "error"})
        return quality, ["risk"] * bool(checks or "risk" in present) + checks + ["topic"] * ("topic" in present)

    def __iter__(self) -> Iterator[list[Any]]:
        """Yield the header, and then each row."""
        own = list(dict.fromkeys(self.own_columns()))
        yield _distinct([*own, *self.theirs])
        for ours, theirs in self.waiting:
            cells = dict(zip(_distinct([title for title, _ in theirs]), (cell for _, cell in theirs), strict=True))
            yield [*map(ours.get, own), *map(cells.get, self.theirs)]


def _distinct(titles: list[str]) -> list[str]:
    """Put `export_` before each title that came before."""
    taken: dict[str, None] = {}
    for title in titles:
        while title in taken:
            title = f"export_{title}"
        taken[title] = None
    return list(taken)


class MessageSheet(Sheet):
    """An export's rows keep their order, also those that were left out."""

    def __init__(self, *args: Any) -> None:
        self.sources: dict[Any, int] = {}
        super().__init__(*args)

    def entries(self, item: Analysis, messages: list[Message]) -> Iterator[Entry]:
        shared, first_row = _ticket_cells(item), self.sources.setdefault(item.source, len(self.sources)) * MAX_ROWS
        for message in messages:
            row = {**shared, "sender": message.sender, "sender_name": message.sender, "text": message.text}
            if message.turn is not None:
                row.update(turn=message.turn + 1, sender=message.side)
                if item.nuggets is not None:
                    turn = item.nuggets[message.turn]
                    row.update(label=turn["label"], truncated=turn["truncated"])
                    row.update({f"p({label})": p for label, p in turn["probabilities"].items()})
            elif message.row is None:  # only an export has rows to line up with
                continue
            else:
                row["truncated"] = None
            cells = zip(item.titles, message.cells, strict=False) if message.cells else item.fields.items()
            yield message.row and first_row + message.row, row, cells

    def own_columns(self) -> list[str]:
        by_role: Row = next((each.role_labels for each in reversed(self.configs) if hasattr(each, "role_labels")), {})
        labels = [f"p({label})" for each in by_role.values() for label in each]
        nuggets, (quality, checks) = (
            ["label"] * bool(labels or "nuggets" in self.present) + labels,
            self.score_columns(),
        )
        return ["id", "turn", "sender", "text", *nuggets, *quality, "truncated", "sender_name", *checks, *RUN_COLUMNS]


class TicketSheet(Sheet):
    def entries(self, item: Analysis, messages: list[Message]) -> Iterator[Entry]:
        found = " ".join(name for name, each in (item.checks or {}).items() if each["score"] >= FOUND)
        about = {"needs_a_look": None if item.error else needs_a_look(item), "found": found, "turns": len(item.turns)}
        yield None, {**_ticket_cells(item), **about, "first_message_on": item.date}, item.fields.items()

    def own_columns(self) -> list[str]:
        quality, checks = self.score_columns()
        return ["id", "needs_a_look", "found", *quality, *checks, "turns", "first_message_on", *RUN_COLUMNS]


def write_text(stream: TextIO, sheet: Sheet, separator: str = ",") -> None:
    csv.writer(stream, delimiter=separator).writerows(map(as_cell, row) for row in sheet)


def write_workbook(stream: BinaryIO, sheets: Mapping[str, Sheet]) -> None:
    """Text is stored as text, and so is never a formula. What a sheet cannot hold goes on in another."""
    from openpyxl import Workbook  # it takes a while to import, and few runs need it
    from openpyxl.cell import WriteOnlyCell

    book, cut = Workbook(write_only=True), 0

    def typed(page: Any, value: Any) -> Any:
        if not isinstance(value, str):
            return str(value) if isinstance(value, int) and abs(value) >= 10**15 else value  # Excel keeps 15 digits
        cell = WriteOnlyCell(page, _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", value)[:CELL_CHARACTERS])
        cell.data_type = "s"
        return cell

    for title, sheet in sheets.items():
        header = next(rows := iter(sheet))
        for number, row in enumerate(chain([None], rows)):
            if not number or (number > 1 and number % (SHEET_ROWS - 1) == 1):
                page = book.create_sheet(title)
                page.freeze_panes = "B2"
                page.append([typed(page, name) for name in header])
            if row:
                cut += sum(isinstance(value, str) and len(value) > CELL_CHARACTERS for value in row)
                page.append([typed(page, value) for value in row])
    book.save(stream)
    if cut:
        logger.warning(
            f"{cut:,} text(s) are cut to the {CELL_CHARACTERS:,} characters of a cell. CSV holds them whole."
        )
