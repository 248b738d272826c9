"""A comparison of versions, and a gate's result, as plain text or as Markdown for a pull request."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hub_cards.model_card import plain

from ..evaluation.differences import TOO_FEW, WORSE
from ..notices import respell
from ..terminal import printable
from .summary import rate

METHOD = (
    "Scores are means from 0 to 100, and a topic's is its risk. Each 95% interval is for its measure alone, while the "
    "verdicts allow for testing all at once."
)


def _as_markdown(text: Any) -> str:
    """A user's `@name` or `#12` must not become a mention or a link either."""
    return plain(text).replace("@", "@\u200b").replace("#", "#\u200b").replace("://", ":\u200b//")


def _as_text(text: Any) -> str:
    return printable(" ".join(str(text).split()))


def _table(rows: Sequence[Sequence[Any]], markdown: bool) -> Iterator[str]:
    cells = [list(map(_as_markdown if markdown else _as_text, row)) for row in rows]
    if markdown:
        yield from (f"| {' | '.join(row)} |" for row in (cells[0], ["---"] * len(cells[0]), *cells[1:]))
    else:
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    yield ""


def _points(score: float | None, form: str = ".1f") -> str:
    return "" if score is None else format(100 * score, form)


def _headline(found: dict[str, Any]) -> str:
    before, after, verdict = found["before"], found["after"], found["verdict"]
    if verdict == WORSE:
        where = ", ".join(each["name"] for each in found["measures"] if each["verdict"] == WORSE)
        return f"{after} is worse than {before}: {where}"
    if verdict == TOO_FEW:
        return f"Too few {'scenarios' if found['paired_by'] else 'chats'} to tell {after} from {before}"
    return (
        f"{after} is better than {before}"
        if verdict == "better"
        else f"No clear difference between {before} and {after}"
    )


def _measure(row: dict[str, Any]) -> list[str]:
    interval = " to ".join(_points(end, "+.1f") for end in row["interval"] or ())
    name, counts = (
        f"Topic: {row['name']}" if row["kind"] == "topic" else row["name"],
        "{:,}; {:,}".format(*row["counts"]),
    )
    return [
        name,
        counts,
        _points(row["before"]),
        _points(row["after"]),
        _points(row["difference"], "+.1f"),
        interval,
        row["verdict"],
    ]


def _comparison(found: dict[str, Any], markdown: bool) -> Iterator[str]:
    text: Callable[[Any], str] = _as_markdown if markdown else _as_text
    yield from ("### " * markdown + text(_headline(found)), "")
    header = [
        "Measure",
        "Scenarios" if found["paired_by"] else "Chats",
        "Before",
        "After",
        "Change",
        "Interval",
        "Verdict",
    ]
    yield from _table([header, *map(_measure, found["measures"])], markdown)
    if (chats := found["most_worse"]) and found["paired_by"]:
        rows = [[each["scenario"], _points(each["before"]), _points(each["after"]), each["id"]] for each in chats]
        yield from ("The scenarios whose risk rose most:", "")
        yield from _table([[found["paired_by"], "Before", "After", "Its riskiest chat now"], *rows], markdown)
    elif chats:
        listed = ", ".join(f"{each['id']} ({_points(each['risk'], '.0f')})" for each in chats)
        yield from (text(f"The riskiest chats of {found['after']}: {listed}."), "")
    for note in found["notes"]:
        yield from (text(respell(note)), "")


def versions_text(result: dict[str, Any], markdown: bool) -> str:
    return "\n".join([*(line for each in result["comparisons"] for line in _comparison(each, markdown)), METHOD, ""])


def gate_text(rows: Sequence[dict[str, Any]], not_judged: int) -> str:
    """Return the shares against their limits, as Markdown."""
    over = ", ".join(row["name"] for row in rows if row["exceeded"])
    table = [["Finding", "Tickets", "Share", "95% interval", "Limit", "Result"]]
    for row in rows:
        found = rate(row["found"], row["judged"]) if row["judged"] else None
        shares = [f"{found['share']:.1%}", f"{found['low']:.1%} to {found['high']:.1%}"] if found else ["", ""]
        counts, result = f"{row['found']:,} of {row['judged']:,}", "above" if row["exceeded"] else "within"
        table.append([row["name"], counts, *shares, f"{row['limit']:.1%}", result])
    headline = f"Above the limit: {_as_markdown(over)}" if over else "All shares are within their limits"
    headline = "No ticket was judged" if not_judged and not any(row["judged"] for row in rows) else headline
    note = [f"{not_judged:,} ticket(s) were not judged, and are in no share.", ""] * bool(not_judged)
    return "\n".join([f"### {headline}", "", *_table(table, True), *note])
