"""Runs scored against their gold, item by item, for `score` and `compare`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_bert_hf.scoring import Scorer
from dialogue_bert_hf.submissions import read_prediction
from irrgn_hf.items import read_grades
from irrgn_hf.metrics.ranking import graded_item_scores
from irrgn_hf.mutual import has_safe_answer, recall_by_kind

from ..data.options import LabelledTicketOptions
from ..data.records import Record, Source, id_key, source_name, unique
from ..data.replies import read_replies
from ..data.submitted import is_ranking, option_fits, option_scores, read_run
from ..data.ticket_labels import check_for_stray_ratings
from ..data.tickets import read_tickets
from ..notices import logger
from .agreement import auc

# For each measure, its value on each item that the gold labels for it.
Scores = dict[str, np.ndarray]


def _some(ids: Iterable[str]) -> str:
    ids = list(ids)
    return ", ".join(ids[:5]) + (f" and {len(ids) - 5} more" if len(ids) > 5 else "")


def _in_gold_order(run: list[Record], gold: list[Record], name: str) -> list[Record]:
    for record in run:
        record.read(is_ranking)  # an unreadable entry is reported as such, not as a missing id
    by_id = {id_key(record.id): record for record in run}
    wanted = dict.fromkeys(id_key(record.id) for record in gold)
    missing, surplus = [key for key in wanted if key not in by_id], [key for key in by_id if key not in wanted]
    faults = [f"{len(ids)} {kind} ({_some(ids)})" for kind, ids in (("missing", missing), ("surplus", surplus)) if ids]
    if faults:
        raise ValueError(f"{name} does not have the gold's ids: {' and '.join(faults)}. Predict each gold item once.")
    return [by_id[key] for key in wanted]


def _grades(record: Any) -> list[float]:
    if (grades := read_grades(record)) is None:
        raise ValueError("it has no answer to score against. Give a labelled gold; MuTual's test labels are private.")
    return grades


def _pooled_auc(entries: list[Record], grades: list[list[float]]) -> Scores:
    """Return the AUC of `fit` over all records' candidates as one value, or nothing if the run has no `fit`."""
    fits: list[Any] = [entry.read(option_fits) for entry in entries]
    right = np.concatenate(grades) > 0
    return {} if None in fits or right.all() else {"auc": np.array([auc(right, np.concatenate(fits))])}


def _score_rankings(runs: list[tuple[str, list[Record]]], source: Source, encoding: str) -> list[Scores]:
    gold = list(unique(read_replies(source, encoding)))
    grades = [record.read(_grades) for record in gold]
    safe = [record.read(has_safe_answer) for record, each in zip(gold, grades, strict=True) if any(each)]
    if not safe:
        raise ValueError(f"No record of {source_name(source)} has a right reply, so no order is better. Add some.")
    if len(safe) < len(gold):
        logger.info(
            f"{len(gold) - len(safe):,} of {len(gold):,} records have no right reply, and count only in the AUC."
        )
    results = []
    for name, run in runs:
        entries = _in_gold_order(run, gold, name)
        scores = [
            entry.read(partial(option_scores, count=len(each))) for entry, each in zip(entries, grades, strict=True)
        ]
        measures = graded_item_scores(scores, grades)
        results.append(measures | _pooled_auc(entries, grades) | recall_by_kind(measures["recall_at_1"], safe))
    return results


def _score_submissions(
    runs: list[tuple[str, list[Record]]], source: Source, options: LabelledTicketOptions, **scoring: Any
) -> list[Scores]:
    predicted = [{id_key(record.id): record.read(read_prediction) for record in run} for _, run in runs]
    tickets: list[Record] = list(unique(read_tickets(source, options)))
    gold = [ticket.read(read_dialogue) for ticket in tickets]
    if not scoring["scale"]:
        check_for_stray_ratings(tickets)
    ordered = [_in_gold_order(run, tickets, name) for name, run in runs]
    predictions = [[by_id[id_key(ticket.id)] for ticket in tickets] for by_id in predicted]
    scorer = Scorer.for_runs(gold, predictions, **scoring)
    if not (scorer.labels or scorer.scales):
        raise ValueError(
            f"{source_name(source)} has labels for no task that every run predicts. Check the files and their order."
        )
    measures = [name for name in scorer.measures if name not in ("nmd", "rsnod")]  # officially, each criterion alone
    results = []
    for run, each in zip(ordered, predictions, strict=True):
        items = []
        for record, dialogue, prediction in zip(run, gold, each, strict=True):
            try:
                items.append(scorer.score_dialogue(dialogue, prediction))
            except ValueError as cause:
                raise record.error(cause) from None
        results.append({name: np.array([item[name] for item in items if name in item]) for name in measures})
    return results


def item_scores_of(
    sources: Sequence[Source], gold: Source, alpha: float = 0.5, scale: Sequence[int] | None = None, **reading: Any
) -> list[Scores]:
    """Score each run against the gold. All runs get the same measures over the same items."""
    return scores_of_runs(
        [(source_name(source), read_run(source)) for source in sources], gold, alpha, scale, **reading
    )


def scores_of_runs(
    runs: list[tuple[str, list[Record]]],
    gold: Source,
    alpha: float = 0.5,
    scale: Sequence[int] | None = None,
    **reading: Any,
) -> list[Scores]:
    """As `item_scores_of`, for runs that are already read, each with its name."""
    options = LabelledTicketOptions(**reading)
    kinds = {run[0].read(is_ranking) for _, run in runs}
    if len(kinds) > 1:
        raise ValueError("Some runs are rankings and some are DialEval submissions. Give runs of one kind.")
    if kinds.pop():
        return _score_rankings(runs, gold, options.encoding)
    return _score_submissions(runs, gold, options, alpha=alpha, scale=scale)


def direction(scores: Mapping[str, Any]) -> str:
    return "higher is better" if "mrr" in scores else "lower is better"
