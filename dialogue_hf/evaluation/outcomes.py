"""`analyze`'s lines, held against what the user knows of each ticket: an outcome column, or ratings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dialogue_bert_hf.dialogues import read_dialogue

from ..data.options import LabelledTicketOptions, OutcomeOptions, TicketOptions
from ..data.records import Record, Source, id_key, source_name, unique
from ..data.tables import column_key
from ..data.ticket import Ticket
from ..data.ticket_labels import check_for_stray_ratings
from ..data.tickets import read_tickets
from ..inference.results import FOUND, Analysis
from ..notices import logger
from .agreement import auc, measure_systems

FEWEST_OF_EACH = 10  # tickets that failed, and that did not


def is_analysis(line: Any) -> bool:
    """Whether this is a line of `analyze` with a risk, ratings or an error. A submission has no `truncated`."""
    return isinstance(line, Mapping) and (
        "risk" in line or ("truncated" in line and bool({"quality", "error"} & line.keys()))
    )


def _column_values(tickets: Sequence[Ticket], column: str, name: str) -> dict[str, str]:
    titles = {column_key(title): title for ticket in tickets for title in ticket.fields}
    if column_key(column) not in titles:
        remedy = f"Name one of: {', '.join(titles.values()):.500}" if titles else "Give the export that has it"
        raise ValueError(f"{name} has no column {column!r} for its tickets. {remedy}.")
    cells = {
        id_key(t.id): v for t in tickets for title, v in t.fields.items() if column_key(title) == column_key(column)
    }
    return {key: id_key(cell).casefold() for key, cell in cells.items() if cell.strip()}


def _mean_ratings(tickets: Sequence[Ticket], name: str) -> dict[str, float]:
    qualities = {id_key(ticket.id): ticket.read(read_dialogue).quality for ticket in tickets}
    criteria = {criterion.casefold(): criterion for quality in qualities.values() for criterion in quality}
    if len(criteria) != 1:
        found = (
            f"rates {', '.join(criteria.values())}. Choose one with `rating_columns=`"
            if criteria
            else "has no ratings. Add some"
        )
        raise ValueError(f"{name} {found}, or name the column that says how each ticket ended with `outcome_column=`.")
    return {key: float(np.mean(list(votes.elements()))) for key, each in qualities.items() for votes in each.values()}


def _failures(
    tickets: Sequence[Ticket], options: OutcomeOptions, scale: Sequence[int] | None, name: str
) -> tuple[dict[str, bool], str]:
    """Return whether each ticket with a known outcome failed, and the rule in words."""
    if options.outcome_column:
        values = _column_values(tickets, options.outcome_column, name)
    else:
        ratings = _mean_ratings(tickets, name)
        if not scale:
            check_for_stray_ratings(tickets)
        if not options.failed_values:
            middle = np.mean(scale or (min(ratings.values()), max(ratings.values())))
            return {key: bool(rating < middle) for key, rating in ratings.items()}, f"a rating below {middle:g}"
        values = {key: f"{rating:g}" for key, rating in ratings.items()}
    failing, counts = [id_key(value).casefold() for value in options.failed_values or ()], Counter(values.values())
    unknown = [value for value in failing if value not in counts]
    if unknown or not failing:
        seen = ", ".join(f"{value!r:.40} ({count:,})" for value, count in counts.most_common(12))
        lack = f"No ticket has {unknown[0]!r}. " if unknown else ""
        raise ValueError(f"{name} has the outcomes {seen}. {lack}Say which of them are failures with `failed_values=`.")
    rule = f"{options.outcome_column or 'a rating'} of {' or '.join(failing)}"
    return {key: value in failing for key, value in values.items()}, rule


def _share(part: np.ndarray, whole: np.ndarray) -> float | None:
    return float((part & whole).sum() / whole.sum()) if whole.any() else None


def score_outcomes(
    run: Sequence[Record], gold: Source, options: OutcomeOptions, scale: Sequence[int] | None = None, **reading: Any
) -> dict[str, Any]:
    """Return the AUC for failed tickets, beside their length's, and the precision and recall at the threshold."""
    name, analyses = source_name(gold), {id_key(record.id): record.read(Analysis.from_line) for record in run}
    if options.outcome_column and (reading.get("rating_columns") or reading.get("label_columns")):
        raise ValueError("Give `outcome_column=`, or the columns of ratings and labels, but not both.")
    options_type = TicketOptions if options.outcome_column else LabelledTicketOptions
    known = {key: value for key, value in reading.items() if value is not None or hasattr(options_type, key)}
    tickets = list(unique(read_tickets(gold, options_type(**known))))
    turns = {id_key(ticket.id): len(ticket.turns) for ticket in tickets}
    failures, rule = _failures(tickets, options, scale, name)
    keys = [key for key in failures if key in analyses and not analyses[key].error]
    left_out = {
        "have no outcome": len(analyses.keys() - failures.keys()),
        "have an outcome, but no line": len(failures.keys() - analyses.keys()),
        "could not be judged": len(failures.keys() & analyses.keys()) - len(keys),
    }
    for why, count in left_out.items():
        if count:
            logger.info(f"Left out {count:,} tickets that {why}.")
    failed, lines = np.array([failures[key] for key in keys], bool), [analyses[key] for key in keys]
    if failed.all() or not failed.any():
        raise ValueError(
            f"Of the {len(keys):,} tickets that are in both files, {failed.sum():,} have {rule}, and scoring needs "
            "some that failed and some that did not. Check that the ids are the same."
        )
    if (fewer := min(failed.sum(), (~failed).sum())) < FEWEST_OF_EACH:
        logger.warning(
            f"Only {fewer} tickets have the rarer outcome, too few to trust these figures or their intervals."
        )
    systems = {"risk": np.array([line.risk for line in lines])} if all(line.risk is not None for line in lines) else {}
    if all(line.quality for line in lines):
        systems["predicted rating"] = 1 - np.array([line.standing for line in lines])
    if not systems:
        raise ValueError("Some lines have no risk and no ratings, so they order nothing. Give the lines of one run.")
    threshold = FOUND if options.threshold is None else options.threshold
    flagged = next(iter(systems.values())) >= threshold
    return {
        "tickets": len(keys),
        "failed": int(failed.sum()),
        "rule": rule,
        "auc": measure_systems(auc, failed, systems | {"length": np.array([turns[key] for key in keys])}),
        "threshold": threshold,
        "flagged": int(flagged.sum()),
        "precision": _share(failed, flagged),
        "recall": _share(flagged, failed),
    }
