"""Nuggets and quality as one self-contained HTML page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

MAX_BARS = 21


@dataclass
class Analysis:
    """A dialogue's turns, in DialEval's shape, with the result of either pipeline or both."""

    id: Any
    turns: list[dict[str, Any]]
    nuggets: list[dict[str, Any]] | None = None
    quality: dict[str, Any] | None = None
    truncated: bool = False

    @property
    def standing(self) -> float:
        """The mean of the expected scores, each as a share of its scale: 0 is the worst, and 1 the best."""
        shares = [np.interp(rated["expected"], _span(rated), (0, 1)) for rated in (self.quality or {}).values()]
        return float(np.mean(shares)) if shares else 0.0


def _span(rated: dict[str, Any]) -> tuple[int, int]:
    points = [int(point) for point in rated["probabilities"]]
    return min(points), max(points)


def _histogram(ratings: list[dict[str, Any]]) -> dict[str, Any]:
    """Count the expected scores, to the nearest half point on a short scale."""
    low, high = _span(ratings[0])
    expected = [rated["expected"] for rated in ratings]
    centres = np.linspace(low, high, min(2 * (high - low) + 1, MAX_BARS))
    counts = np.bincount(np.digitize(expected, (centres[1:] + centres[:-1]) / 2), minlength=len(centres))
    bars = [
        {"at": at, "count": count, "height": count / counts.max()} for at, count in zip(centres, counts, strict=True)
    ]
    return {"low": low, "high": high, "mean": np.mean(expected), "bars": bars}


def render_report(analyses: Sequence[Analysis], overview: bool = True) -> Iterator[str]:
    """Yield the page in pieces: an overview of the scores and labels, then the dialogues, worst first."""
    quality = [item.quality for item in analyses if item.quality]
    turns = [turn for item in analyses for turn in item.nuggets or ()]
    labels = dict.fromkeys(label for turn in turns for label in turn["probabilities"])
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).generate(
        analyses=sorted(analyses, key=lambda item: item.standing),
        histograms={name: _histogram([rated[name] for rated in quality]) for name in (quality[0] if quality else ())},
        # Steps of the golden angle keep any number of hues apart.
        hues={label: round(index * 137.5 + 20) % 360 for index, label in enumerate(labels)},
        overview=overview,
        counts=Counter(turn["label"] for turn in turns),
    )
