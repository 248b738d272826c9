"""The results of `analyze` as one HTML page that needs no other file and no network."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from dialogue_common.common_messages import SIDES, sender_key

from ..data.tables import column_key
from ..inference.results import FOUND, Analysis, span_of
from ..judges.built_in import CHECKS, POLICY_CHECK
from .summary import (
    MAX_BARS,  # noqa: F401  (a released name of this module)
    check_results,
    histogram,
    needs_a_look,
    period_of,
    rating_order,
    severity,
    tallies,
    trend,
    warnings_about,
)

HERE = Path(__file__).parent
MAX_GROUPS = 500  # a column with more values is no grouping
LEAST_NUGGET = 0.25  # the lowest probability at which a turn is shown as the problem or the solution
BAD_NEWS = [check.name for check in (*CHECKS, POLICY_CHECK)]  # also those that leave the risk alone


def title_of(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _groups(item: Analysis) -> dict[str, str]:
    """The ticket's columns, and its week and agent where the export has no such column."""
    names = (turn.get("name", "") for turn in item.turns if turn["sender"] == "helpdesk")
    derived = {
        "Agent": next((name for name in names if name and sender_key(name) not in SIDES), ""),
        "Week of": period_of(item.date, "week") if item.date else "",
        "Day": item.date or "",
        "File": item.source or "",
    }
    taken = set(map(column_key, item.fields))
    return {**item.fields, **{name: value for name, value in derived.items() if column_key(name) not in taken}}


def _groupings(groups: list[dict[str, str]]) -> list[str]:
    """Return the columns worth grouping by, with the agent first."""
    useful = []
    for name in dict.fromkeys(name for each in groups for name in each):
        values = {each.get(name, "") for each in groups}
        if 1 < len(values) <= min(MAX_GROUPS, max(8, 0.8 * len(groups))):
            useful.append(name)
    return sorted(useful, key=lambda name: not any(word in name.lower() for word in ("agent", "assignee")))


def _turn(turn: dict[str, Any], nugget: dict[str, Any] | None) -> dict[str, Any]:
    shown = {"side": turn["sender"], "name": turn.get("name", ""), "text": "\n".join(turn["utterances"])}
    if nugget and nugget["label"] is not None:
        likeliest = sorted(nugget["probabilities"].items(), key=lambda entry: -entry[1])[:3]
        shown["labels"] = [[label, round(p, 4)] for place, (label, p) in enumerate(likeliest) if not place or p >= 0.1]
    return shown


def _likeliest_turn(item: Analysis, label: str) -> int | None:
    probabilities = [nugget["probabilities"].get(label, 0.0) for nugget in item.nuggets or ()]
    return probabilities.index(max(probabilities)) if max(probabilities, default=0) >= LEAST_NUGGET else None


def milestones(item: Analysis) -> dict[str, int | None] | None:
    """Return the turns where the problem was stated and solved, if the nuggets are DialEval's.

    A final refusal is a goal nugget too, so a ticket at risk counts as not solved.
    """
    if not any(
        "CNUG0" in nugget["probabilities"] or "HNUG*" in nugget["probabilities"] for nugget in item.nuggets or ()
    ):
        return None
    goals = [turn for label in ("HNUG*", "CNUG*") if (turn := _likeliest_turn(item, label)) is not None]
    return {
        "stated": _likeliest_turn(item, "CNUG0"),
        "solved": goals[0] if goals and (item.risk or 0) < FOUND else None,
    }


def _ticket(item: Analysis, groups: dict[str, str]) -> dict[str, Any]:
    nuggets = item.nuggets or [None] * len(item.turns)  # type: ignore[list-item]
    return {
        "id": str(item.id),
        "date": item.date,
        "severity": round(severity(item), 6),
        "look": needs_a_look(item),
        "risk": item.risk,
        "checks": [found and [found["score"], found["turn"], found.get("reason")] for found in check_results(item)],
        "error": item.error,
        "judge": item.judge,
        "quality": [rated["expected"] for rated in (item.quality or {}).values()],
        "groups": groups,
        "turns": list(map(_turn, item.turns, nuggets)),
        "milestones": milestones(item),
        "truncated": item.truncated,
    }


def _page_data(analyses: Sequence[Analysis], run: dict[str, Any]) -> dict[str, Any]:
    groups = list(map(_groups, analyses))
    first = next((item for item in analyses if not item.error), analyses[0] if analyses else Analysis(None, []))
    spans = {name: span_of(rated) for name, rated in (first.quality or {}).items()}
    described = {name: run.get("checks", {}).get(name, {}) for name in first.run.get("checks") or first.checks or ()}
    own_scale = spans.get("rating", (0, 99))
    return {
        "found": FOUND,
        "has_risk": first.risk is not None or bool(first.error),
        "checks": [
            {
                "title": title_of(name),
                "meaning": about.get("meaning", ""),
                "bad": about.get("risk", 1) > 0 or name in BAD_NEWS,
            }
            for name, about in described.items()
        ],
        "criteria": [{"name": name, "low": low, "high": high} for name, (low, high) in spans.items()],
        "labels": Counter(
            turn["label"] for item in analyses for turn in item.nuggets or () if turn["label"]
        ).most_common(),
        "groupings": _groupings(groups),
        "scale": own_scale if own_scale[1] - own_scale[0] <= 10 else (1, 5),  # on which the reader rates
        "to_rate": rating_order(analyses),
        "tickets": list(map(_ticket, analyses, groups)),
    }


def render_report(analyses: Sequence[Analysis], overview: bool = True, run: Any = None) -> Iterator[str]:
    """Yield the page in pieces. Without `overview`, it holds only the conversations, open.

    `run` describes the run where no ticket can, and may add its `sources` and the reader's `notices`.
    """
    analyses = sorted(analyses, key=lambda item: (bool(item.error), -severity(item)))
    analyses = [replace(item, run=analyses[0].run) if item.error else item for item in analyses]  # for the same checks
    run = {**(analyses[0].run if analyses else {}), **(run or {})}
    data, script = _page_data(analyses, run), (HERE / "report.js").read_text(encoding="utf-8")
    quality = [item.quality for item in analyses if item.quality]
    weights = {name: about["risk"] for name, about in run.get("checks", {}).items() if about.get("risk")}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["percent"] = lambda share: f"{100 * share:.0f}%"
    return environment.from_string((HERE / "report.html").read_text(encoding="utf-8")).generate(
        data=data,
        # With no `<` in it, users' text cannot end the element that holds it.
        data_json=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=(HERE / "report.css").read_text(encoding="utf-8"),
        overview=overview,
        run=run,
        sources=run.get("sources") or list(dict.fromkeys(item.source for item in analyses if item.source)),
        total=len(analyses),
        risk_is_outcome=weights == {"unresolved": 1},
        tallies=tallies(analyses),
        is_scored=bool(data["has_risk"] or quality),
        trend=trend(analyses) if data["has_risk"] or quality else None,
        warnings=warnings_about(analyses),
        histograms={name: histogram([rated[name] for rated in quality]) for name in (quality[0] if quality else ())},
    )
