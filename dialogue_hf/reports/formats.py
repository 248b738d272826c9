"""The shapes in which `analyze` writes its results."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any, TextIO

from dialogue_bert_hf.submissions import Prediction

from ..data.disk_sort import DiskSort
from ..data.exports import MAX_ROWS
from ..data.senders import Message
from ..inference.results import FOUND, Analysis
from .listings import json_line
from .report import render_report
from .summary import needs_a_look

Results = Iterable[tuple[Analysis, list[Message]]]
Row = dict[str, Any]
LAST = 2**62  # the place of a row that has none in an export


def write_jsonl(stream: TextIO, results: Results, configs: list[Any], details: bool = False) -> None:
    stream.writelines(json_line(item.to_line(details)) for item, _ in results)


def write_dialeval(stream: TextIO, results: Results, configs: list[Any]) -> None:
    stream.write("[")
    for index, (item, _) in enumerate(results):
        prediction = Prediction()
        if item.nuggets is not None:
            prediction.nugget = [turn["probabilities"] for turn in item.nuggets]
        if item.quality is not None:
            prediction.quality = {name: rated["probabilities"] for name, rated in item.quality.items()}
        stream.write((",\n" if index else "\n") + json.dumps(prediction.to_json(item.id), ensure_ascii=False))
    stream.write("\n]\n")


def write_html(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    stream.writelines(render_report([item for item, _ in results], run=run))


def as_cell(value: Any) -> Any:
    """Keep a spreadsheet from reading text as a formula."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if risky else value


def _exported(cell: str) -> Any:
    """Return an export's cell, escaped against formulas unless it is a negative number."""
    return cell if cell[:1] == "-" and cell[1:].replace(".", "", 1).isdigit() else as_cell(cell)


def _write_table(stream: TextIO, own: list[str], rows: Iterable[tuple[Any, Row, Iterable[tuple[str, str]]]]) -> None:
    """Write our columns, then the export's. One of those that has the name of one of ours gets `export_` before it.

    Rows are put in the order of their places. They wait on disk until all columns are known.
    """
    columns = dict.fromkeys(own)

    def cells(ours: Row, theirs: Iterable[tuple[str, str]]) -> Row:
        row = {name: as_cell(ours.get(name)) for name in own}
        for title, cell in chain([("error", ours["error"])] * bool(ours["error"] and "error" not in own), theirs):
            while title in row:
                title = f"export_{title}"
            row[title], columns[title] = _exported(cell), None
        return row

    waiting = DiskSort((LAST if place is None else place, cells(ours, theirs)) for place, ours, theirs in rows)
    writer = csv.DictWriter(stream, list(columns))
    writer.writerow({name: as_cell(name) for name in columns})
    writer.writerows(waiting)


def _ticket_cells(item: Analysis) -> Row:
    row: Row = {"id": item.id, "risk": item.risk, "truncated": item.truncated, "source": item.source}
    row.update(
        models=" ".join(item.run.get("models", ())),
        analysed_on=item.run.get("date"),
        judge=item.judge,
        error=item.error,
    )
    for name, found in (item.checks or {}).items():
        row[f"check_{name}"], row[f"check_{name}_turn"] = (
            found["score"],
            None if found["turn"] is None else found["turn"] + 1,
        )
        row[f"check_{name}_reason"] = found.get("reason")
    for name, result in (item.quality or {}).items():
        row[f"quality_{name}"] = result["expected"]
        row.update({f"p({name}={point})": p for point, p in result["probabilities"].items()})
    return row


def _peek(results: Results) -> tuple[Analysis, Results]:
    """Return the first analysis that has no error, or else any, and all the results."""
    seen, remaining = [], iter(results)
    for result in remaining:
        seen.append(result)
        if not result[0].error:
            break
    return seen[-1][0] if seen else Analysis(None, []), chain(seen, remaining)


def _score_columns(first: Analysis, configs: list[Any], run: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """Return the columns of the ratings, and those of the checks and the run."""
    scales = {name: scale for config in configs for name, scale in getattr(config, "criterion_scales", {}).items()}
    if first.quality:
        scales = {name: rating["probabilities"] for name, rating in first.quality.items()}
    quality = [c for name in scales for c in (f"quality_{name}", *(f"p({name}={point})" for point in scales[name]))]
    has_reasons = bool(first.judge) or any("reason" in found for found in (first.checks or {}).values())
    checks = [
        f"check_{name}{part}" for name in run.get("checks", ()) for part in ("", "_turn", *["_reason"] * has_reasons)
    ]
    checks += ["judge", "error"] * bool(first.judge or first.error)
    return quality, ["risk"] * bool(checks or first.risk is not None) + checks + ["source", "models", "analysed_on"]


def _message_rows(results: Results) -> Iterator[tuple[Any, Row, Iterable[tuple[str, str]]]]:
    sources: dict[Any, int] = {}
    for item, messages in results:
        shared = _ticket_cells(item)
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
            theirs = [(title, cell) for title, cell in cells if title]
            yield message.row and sources.setdefault(item.source, len(sources)) * MAX_ROWS + message.row, row, theirs


def write_csv(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    """Write a row for each message. An export's rows keep their order, also those that were left out."""
    first, results = _peek(results)
    by_role: Row = next((config.role_labels for config in reversed(configs) if hasattr(config, "role_labels")), {})
    labels = [label for each in by_role.values() for label in each]
    nuggets = ["label"] * bool(labels or first.nuggets) + [f"p({label})" for label in labels]
    quality, rest = _score_columns(first, configs, run or {})
    own = dict.fromkeys(["id", "turn", "sender", "text", *nuggets, *quality, "truncated", "sender_name", *rest])
    _write_table(stream, list(own), _message_rows(results))


def write_tickets(stream: TextIO, results: Results, configs: list[Any], run: Any = None) -> None:
    """Write a row for each ticket, with the export's other columns."""

    def row(item: Analysis) -> Row:
        found = [name for name, each in (item.checks or {}).items() if each["score"] >= FOUND]
        about = {
            "needs_a_look": None if item.error else needs_a_look(item),
            "found": " ".join(found),
            "turns": len(item.turns),
        }
        return {**_ticket_cells(item), **about, "first_message_on": item.date}

    first, results = _peek(results)
    quality, rest = _score_columns(first, configs, run or {})
    own = ["id", "needs_a_look", "found", *quality, *rest[:-3], "turns", "first_message_on", *rest[-3:]]
    _write_table(stream, own, ((None, row(item), item.fields.items()) for item, _ in results))


WRITERS: dict[str, Callable[..., None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "tickets": write_tickets,
    "dialeval": write_dialeval,
    "html": write_html,
}


def writer_for(kind: str, run: Mapping[str, Any], details: bool) -> Callable[[TextIO, Results, list[Any]], None]:
    options: dict[str, Any] = {"jsonl": {"details": details}, "dialeval": {}}.get(kind, {"run": run})
    return partial(WRITERS[kind], **options)
