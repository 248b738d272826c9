"""The results of `analyze` as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..inference.ledger import TOPIC, Ledger
from ..inference.results import FOUND, Analysis
from .shown_tickets import ShownTickets, as_page_json
from .summary import (
    MAX_BARS,  # noqa: F401  (a released name of this module)
    groupings,
    histogram,
    rating_order,
    tallies,
    topic_rows,
    trend,
    warnings_about,
)

HERE = Path(__file__).parent
SCRIPTS = ("report_ratings.js", "report_search.js", "report_rates.js", "report.js")
MOST_SOURCES = 5  # that the page names


def title_of(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _page_data(ledger: Ledger, tickets: list[dict[str, Any]]) -> dict[str, Any]:
    for ticket in tickets:
        ticket["checks"] = [ticket["checks"].get(name) for name in ledger.checks]
    points = [[each["severity"], *(found[0] if found else 0.0 for found in each["checks"])] for each in tickets]
    own_scale = ledger.spans.get("rating", (0, 99))
    return {
        "found": FOUND,
        "total": ledger.total,
        "has_risk": ledger.has_risk or bool(ledger.errors),
        "checks": [
            {"title": title_of(name), "meaning": about.get("meaning", ""), "bad": ledger.is_bad_news(name)}
            for name, about in ledger.checks.items()
        ],
        "criteria": [{"name": name, "low": low, "high": high} for name, (low, high) in ledger.spans.items()],
        "labels": ledger.labels.most_common(),
        "tallies": tallies(ledger.findings()),
        "groupings": groupings(ledger),
        "topic": TOPIC,
        "scale": own_scale if own_scale[1] - own_scale[0] <= 10 else (1, 5),  # on which the reader rates
        "to_rate": rating_order(np.array(points)),
        "tickets": tickets,
    }


def render_report(analyses: Iterable[Analysis], overview: bool = True, run: Any = None) -> Iterator[str]:
    """Yield the page in pieces. Without `overview`, it holds only the conversations, open.

    `run` describes the run where no ticket can, and may add its `sources` and the reader's `notices`.
    """
    ledger, shown = Ledger(), ShownTickets()
    for item in analyses:
        ledger.add(item)
        shown.add(item)
    run, (tickets, typical) = {**ledger.run, **(run or {})}, shown.finish()
    ledger.checks = ledger.checks or dict(run.get("checks", {}))
    data, script = _page_data(ledger, tickets), "".join((HERE / name).read_text(encoding="utf-8") for name in SCRIPTS)
    weights = {name: about["risk"] for name, about in ledger.checks.items() if about.get("risk")}
    sources, is_scored = run.get("sources") or list(ledger.sources), bool(data["has_risk"] or ledger.spans)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"percent": lambda share: f"{100 * share:.0f}%", "count": lambda number: f"{number:,.0f}"}
    return environment.from_string((HERE / "report.html").read_text(encoding="utf-8")).generate(
        data=data,
        data_json=as_page_json(data),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=(HERE / "report.css").read_text(encoding="utf-8"),
        overview=overview,
        run=run,
        sources=sources[:MOST_SOURCES] + ["…"] * (len(sources) > MOST_SOURCES),
        total=ledger.total,
        risk_is_outcome=weights == {"unresolved": 1},
        is_scored=is_scored,
        topics=[row | {"typical": typical.get(row["name"], [])} for row in topic_rows(ledger)],
        trend=trend(ledger) if is_scored else None,
        warnings=warnings_about(ledger) + run.get("warnings", []),
        histograms={name: histogram(ledger.values(name, "quality"), *span) for name, span in ledger.spans.items()},
    )
