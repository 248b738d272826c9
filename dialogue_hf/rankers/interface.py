"""What a ranker takes and returns."""

from collections.abc import Sequence
from typing import NotRequired, Protocol, TypedDict, runtime_checkable

from irrgn_hf.items import Item


class CandidateScores(TypedDict):
    """A ranker's answer for one item. Each list has an entry for each candidate, in the item's order."""

    logits: list[float]  # higher is better
    fits: NotRequired[list[float]]  # the probability that a candidate fits, whatever the others are
    truncated: NotRequired[list[bool]]
    tokens: NotRequired[int]  # how many the model read


@runtime_checkable
class Ranker(Protocol):
    def score(self, items: Sequence[Item]) -> list[CandidateScores]:
        """Return the scores of each item's candidates, in order."""
