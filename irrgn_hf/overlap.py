"""Options compared token by token: what each shares with the others, and what it alone says."""

import math
from collections import Counter
from collections.abc import Sequence, Set
from itertools import pairwise
from typing import Any

import numpy as np

OVERLAP_SIZE = 8


def _measures(options: Sequence[Set[Any]]) -> list[list[float]]:
    """Return for each option how common its parts are, how many are unique, the common ones it lacks, and its size."""
    counts, others = Counter(part for option in options for part in option), max(1, len(options) - 1)
    common = {part for part, count in counts.items() if 2 * count >= len(options)}
    return [
        [
            4 * sum(counts[part] - 1 for part in option) / others / max(1, len(option)),
            math.log1p(sum(counts[part] == 1 for part in option)),
            math.log1p(len(common) - len(common & option)),
            2 * math.log1p(len(option)),
        ]
        for option in options
    ]


def overlaps(options: Sequence[Sequence[int]]) -> list[list[float]]:
    """Return (options, `OVERLAP_SIZE`): `_measures` of tokens and of their pairs, less the mean over the options."""
    table = np.hstack([_measures([set(o) for o in options]), _measures([set(pairwise(o)) for o in options])])
    return (table - table.mean(axis=0)).tolist()
