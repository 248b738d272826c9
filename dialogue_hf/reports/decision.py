"""One record of a file, drawn as a picture of the ranker's decision."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from ..data.records import Record, Source, id_key, paths_of, source_name
from ..data.replies import read_replies
from ..inference.explanation import explain
from ..inference.ranking import Reranker
from ..inference.runner import Runner
from ..output import check_not_an_input, model_files, replacing
from .drawing import draw_decision, save_figure


def _find(source: Source, wanted: Any, encoding: str) -> Record:
    unreadable = None
    for record in read_replies(source, encoding):
        if wanted is None or (record.data is not None and id_key(record.id) == id_key(wanted)):
            return record
        unreadable = unreadable or (record.error(record.fault) if record.fault else None)
    what = "records" if wanted is None else f"record with the id {wanted!r}"
    remedy = (
        f"It may be one that cannot be read, such as {unreadable}" if unreadable else "Check the file and `record_id=`."
    )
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
    reranker = Reranker(Runner(source, **options), model)
    figure = draw_decision(record.read(partial(explain, reranker)))
    if path:
        check_not_an_input(path, [*paths_of(source), *model_files([model])])
        with replacing(path) as draft:
            save_figure(figure, draft, kind)
    else:
        save_figure(figure, sys.stdout, kind)
