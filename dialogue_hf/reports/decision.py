"""One record of a file, drawn as a picture of the ranker's decision."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from hub_cards import BLEND

from ..data.records import Record, Source, id_key, paths_of, source_name
from ..data.replies import read_replies
from ..inference.explanation import explain
from ..inference.loading import choose_device, load_for
from ..inference.ranking import telling
from ..output import check_not_an_input, model_files, replacing
from .drawing import draw_decision, save_figure


def _find(source: Source, wanted: Any, encoding: str) -> Record:
    unreadable = None
    for record in read_replies(source, encoding):
        if wanted is None or (record.data is not None and id_key(record.id) == id_key(wanted)):
            return record
        unreadable = unreadable or (record.error(record.fault) if record.fault else None)
    what = "records" if wanted is None else f"record with the id {wanted!r}"
    remedy = f"It may be one that cannot be read, such as {unreadable}" if unreadable else "Check the file and --id."
    raise ValueError(f"{source_name(source)} holds no {what}. {remedy}")


def write_decision(
    source: Source, model: str | None, path: str | None, record_id: Any, encoding: str, **options: Any
) -> None:
    """Draw the record with this id, or the first. Without a path, SVG goes to standard output."""
    path = None if path == "-" else path
    kind = Path(path).suffix.lower()[1:] if path else "svg"
    if kind not in ("png", "svg", "pdf"):
        raise ValueError(f"{path} names no picture format. End it in .png, .svg or .pdf.")
    record = _find(source, record_id, encoding)
    pipe = telling(load_for("rank", model or BLEND, choose_device(options.pop("device", None)), **options))
    figure = draw_decision(record.read(partial(explain, pipe)))
    if path:
        check_not_an_input(path, [*paths_of(source), *model_files([model] if model else [])])
        with replacing(path) as draft:
            save_figure(figure, draft, kind)
    else:
        save_figure(figure, sys.stdout, kind)
