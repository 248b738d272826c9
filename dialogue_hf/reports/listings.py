"""Rankings, scores and comparisons as lines of text."""

import json
from collections.abc import Iterator
from typing import Any

from hub_cards.model_card import measure_name
from irrgn_hf.mutual import leaderboard_line

from ..evaluation.run_scores import Scores, direction


def json_line(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False) + "\n"


def as_leaderboard(result: dict[str, Any]) -> str:
    entries = sorted(result["ranking"], key=lambda entry: entry["index"])
    return leaderboard_line(result["id"], [entry["logit"] for entry in entries])


def score_lines(scores: Scores) -> Iterator[str]:
    width = max(len(measure_name(key)) for key in scores)
    for key, values in scores.items():
        yield f"{measure_name(key):{width}}  {values.mean():.4f}  ({len(values)} items, {direction(scores)})\n"


def comparison_lines(comparison: dict[str, Any]) -> Iterator[str]:
    for key, result in comparison["measures"].items():
        yield f"{measure_name(key)} ({result['items']} items, {direction(comparison['measures'])})\n"
        for entry in result["runs"]:
            low, high = entry["interval"]
            yield f"   {entry['mean']:.4f}  95% interval {low:.4f} to {high:.4f}  {entry['run']}\n"
        for pair in result["pairs"]:
            yield f"  {pair['difference']:+.4f}  p = {pair['p']:.4f}  {' minus '.join(pair['runs'])}\n"
    yield f"Test: {comparison['test']}. Resamples: {comparison['resamples']:,}.\n"
