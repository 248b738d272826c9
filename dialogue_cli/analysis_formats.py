"""The four shapes in which `analyze` writes its results. All but the report, and CSV from CSV, stream."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

from dialogue_bert_hf.report import Analysis, render_report
from dialogue_bert_hf.submissions import Prediction

from .senders import Message

Results = Iterable[tuple[Analysis, list[Message]]]


def write_jsonl(stream: TextIO, results: Results, configs: list[Any]) -> None:
    for item, _ in results:
        fields = {"id": item.id, "nuggets": item.nuggets, "quality": item.quality, "truncated": item.truncated}
        stream.write(json.dumps({k: v for k, v in fields.items() if v is not None}, ensure_ascii=False) + "\n")


def write_dialeval(stream: TextIO, results: Results, configs: list[Any]) -> None:
    for index, (item, _) in enumerate(results):
        prediction = Prediction()
        if item.nuggets is not None:
            prediction.nugget = [turn["probabilities"] for turn in item.nuggets]
        if item.quality is not None:
            prediction.quality = {name: rated["probabilities"] for name, rated in item.quality.items()}
        stream.write((",\n" if index else "[\n") + json.dumps(prediction.to_json(item.id), ensure_ascii=False))
    stream.write("\n]\n")


def write_html(stream: TextIO, results: Results, configs: list[Any]) -> None:
    stream.writelines(render_report([item for item, _ in results]))


def as_cell(value: Any) -> Any:
    """Keep a spreadsheet from reading text as a formula."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if risky else value


def _message_rows(item: Analysis, messages: list[Message]) -> Iterator[tuple[int | None, dict[str, Any]]]:
    rated = {}
    for name, result in (item.quality or {}).items():
        rated[f"quality_{name}"] = result["expected"]
        rated.update({f"p({name}={point})": p for point, p in result["probabilities"].items()})
    for message in messages:
        row = {"id": item.id, "sender": message.sender, "text": message.text, **rated}
        if message.turn is not None:
            row.update(turn=message.turn + 1, sender=message.side, truncated=item.truncated)
            if item.nuggets is not None:
                turn = item.nuggets[message.turn]
                row.update(label=turn["label"], truncated=turn["truncated"])
                row.update({f"p({label})": p for label, p in turn["probabilities"].items()})
        elif message.row is None:  # only an export has rows to line up with
            continue
        yield message.row, row


def write_csv(stream: TextIO, results: Results, configs: list[Any]) -> None:
    """Write a row for each message. An export's rows keep their order, also those that were left out."""
    nuggets, quality = [], []
    for config in configs:
        for labels in getattr(config, "role_labels", {}).values():
            nuggets += ["label", *(f"p({label})" for label in labels)]
        for name, scale in getattr(config, "criterion_scales", {}).items():
            quality += [f"quality_{name}", *(f"p({name}={point})" for point in scale)]
    columns = list(dict.fromkeys(["id", "turn", "sender", "text", *nuggets, *quality, "truncated"]))
    writer = csv.writer(stream)
    exported = {}
    for index, (item, messages) in enumerate(results):
        if not index:
            writer.writerow(columns)
        for number, row in _message_rows(item, messages):
            cells = [as_cell(row.get(name)) for name in columns]
            if number is None:
                writer.writerow(cells)
            else:
                exported[number] = cells
    writer.writerows(exported[number] for number in sorted(exported))


WRITERS: dict[str, Callable[[TextIO, Results, list[Any]], None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "dialeval": write_dialeval,
    "html": write_html,
}
