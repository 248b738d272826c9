"""Rankings, scores and comparisons as lines of text."""

import json
from collections.abc import Iterator
from typing import Any

from hub_cards.model_card import measure_name, plain, with_interval
from irrgn_hf.mutual import leaderboard_line

from ..evaluation.run_scores import Scores, direction

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "\n": " "}
)


def json_line(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False) + "\n"


def as_leaderboard(result: dict[str, Any]) -> str:
    entries = sorted(result["ranking"], key=lambda entry: entry["index"])
    return leaderboard_line(result["id"], [entry["logit"] for entry in entries])


def score_lines(scores: Scores) -> Iterator[str]:
    width = max(len(measure_name(key)) for key in scores)
    for key, values in scores.items():
        basis = "all candidates" if key == "auc" else f"{len(values)} items"
        yield f"{measure_name(key):{width}}  {values.mean():.4f}  ({basis}, {direction(scores)})\n"


def outcome_lines(scores: dict[str, Any]) -> Iterator[str]:
    yield "{failed:,} of {tickets:,} tickets failed: they have {rule}.\n".format(**scores)
    for system, score in scores["auc"].items():
        yield f"  AUC of the {system:18}{with_interval(score)}\n"
    precision, recall = ("none" if scores[key] is None else f"{scores[key]:.2f}" for key in ("precision", "recall"))
    yield "{flagged:,} score {threshold:g} or more: precision {}, recall {}.\n".format(precision, recall, **scores)


def comparison_lines(comparison: dict[str, Any]) -> Iterator[str]:
    for key, result in comparison["measures"].items():
        yield f"{measure_name(key)} ({result['items']} items, {direction(comparison['measures'])})\n"
        for entry in result["runs"]:
            low, high = entry["interval"]
            seeds = " (± {spread:.4f} over {seeds} seeds)".format(**entry) if "seeds" in entry else ""
            yield f"   {entry['mean']:.4f}  95% interval {low:.4f} to {high:.4f}  {entry['run']}{seeds}\n"
        for pair in result["pairs"]:
            yield f"  {pair['difference']:+.4f}  p = {pair['p']:.4f}  {' minus '.join(pair['runs'])}\n"
    yield f"Test: {comparison['test']}. Resamples: {comparison['resamples']:,}.\n"


def _comparison_rows(comparison: dict[str, Any]) -> list[list[str]]:
    """A column for each measure, and a row for each system and then for each pair."""
    columns = [["System"]]
    for key, result in comparison["measures"].items():
        columns[0][1:] = [entry["run"] for entry in result["runs"]] + [
            " minus ".join(p["runs"]) for p in result["pairs"]
        ]
        cells = [
            f"{entry['mean']:.3f}{' ± {spread:.3f}'.format(**entry) if 'spread' in entry else ''} "
            + "({:.3f} to {:.3f})".format(*entry["interval"])
            for entry in result["runs"]
        ]
        tests = ["{difference:+.3f} (p = {p:.4f})".format(**pair) for pair in result["pairs"]]
        columns.append([measure_name(key), *cells, *tests])
    return [list(row) for row in zip(*columns, strict=True)]


def comparison_text(comparison: dict[str, Any], kind: str) -> str:
    """Return a comparison as `text`, `json`, `markdown` or `latex`."""
    if kind in ("text", "json"):
        return json_line(comparison, indent=2) if kind == "json" else "".join(comparison_lines(comparison))
    header, *rows = _comparison_rows(comparison)
    note = (
        f"Brackets hold 95% intervals over items, and ± the standard deviation over seeds; "
        f"{direction(comparison['measures'])}. Test: {comparison['test']}."
    )
    if kind == "markdown":
        lines = [f"| {' | '.join(map(plain, row))} |" for row in (header, ["---"] * len(header), *rows)]
        return "\n".join([*lines, "", note, ""])
    first, *rest = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (header, *rows))
    opening = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    return "\n".join([f"% {note}", opening, r"\hline", first, r"\hline", *rest, r"\hline", r"\end{tabular}", ""])
