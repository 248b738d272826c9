"""A run's file: a leaderboard, the output of `rank`, or a DialEval submission."""

import csv
import math
from collections.abc import Iterable, Iterator
from typing import Any

from dialogue_common.common_processing import lower_keys
from irrgn_hf.items import option_index, option_letter
from irrgn_hf.mutual import leaderboard_id

from .records import RAW, Record, Source, is_path, numbered_lines, open_text, read_records, source_name, unique
from .tables import opening


def for_leaderboard(records: Iterable[Record]) -> Iterator[Record]:
    """Mark as faulty each record whose id a leaderboard cannot hold."""
    for record in unique(records):
        try:
            leaderboard_id(record.id)
        except ValueError as error:
            record.fault = record.fault or str(error)
        yield record


def _read_leaderboard(path: str) -> Iterator[Record]:
    position = 0
    with open_text(path, RAW) as text:
        for number, raw in numbered_lines(text):
            where = f"{source_name(path)}, line {number}"
            try:
                line = raw.decode("utf-8-sig").strip()
                separator = next((mark for mark in "\t,;|" if mark in line), " ")
                cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator)) if cell.strip()]
            except (UnicodeDecodeError, csv.Error):
                raise ValueError(f"{where}: it is not a line of UTF-8 text. Save the file as UTF-8.") from None
            order = [option_index(cell) for cell in cells[1:]]
            is_entry = 0 in order and all(index is not None and index < max(26, len(order)) for index in order)
            if cells and (position or is_entry):  # what stands above the first entry is a title
                yield Record(where, position, {"id": cells[0], "order": order})
                position += 1


def read_run(path: Source) -> list[Record]:
    is_leaderboard = is_path(path) and opening(path) not in (b"{", b"[")
    records = list(unique(_read_leaderboard(path) if is_leaderboard else read_records(path)))
    if not records:
        raise ValueError(
            f"{source_name(path)} holds no predictions. Give a DialEval submission, or lines such as: dev_1 B A C D"
        )
    return records


def is_ranking(record: Any) -> bool:
    return not {"order", "ranking"}.isdisjoint(lower_keys(record, "a run's entry"))


def option_scores(record: Any, count: int) -> list[float]:
    """Return a score for each of `count` options. The output of `rank` keeps its logits, and so its ties."""
    fields = lower_keys(record, "a run's entry")
    try:
        if "order" in fields:
            pairs = [(index, -float(place)) for place, index in enumerate(fields["order"])]
        else:
            pairs = [(entry["index"], float(entry["logit"])) for entry in fields["ranking"]]
        scores = dict(pairs)
        if len(pairs) == count and not any(map(math.isnan, scores.values())):
            return [scores[index] for index in range(count)]
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError(
        f"it must rank each of its {count} options once, A to {option_letter(count - 1)}. Correct it, or rank without "
        "a threshold."
    )


def option_fits(record: Any) -> list[float] | None:
    """Return the `fit` of each option of an entry that `option_scores` takes, if it has them all."""
    ranking = lower_keys(record, "a run's entry").get("ranking", ())
    fits = [entry.get("fit") for entry in sorted(ranking, key=lambda entry: entry["index"])]
    return fits if fits and all(isinstance(fit, int | float) and math.isfinite(fit) for fit in fits) else None
