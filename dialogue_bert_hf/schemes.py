"""Label sets, criteria and scales, read from annotated dialogues."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from .dialogues import DCH2_CRITERIA, DCH2_LABELS, MAX_CLASSES, SENDERS, Dialogue


def ordered_names(names: Iterable[str], official: Sequence[str]) -> list[str]:
    """Return distinct names, each in its commonest letter case. DCH-2's come in its own spelling and order."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        spellings.setdefault(name.casefold(), name)
    if spellings.keys() <= {name.casefold() for name in official}:
        return [name for name in official if name.casefold() in spellings]
    return sorted(spellings.values())


def infer_labels(dialogues: Iterable[Dialogue]) -> dict[str, list[str]]:
    """Return each role's labels, which are none for a role that is never labelled."""
    names: dict[str, list[str]] = {sender: [] for sender in SENDERS}
    for dialogue in dialogues:
        for sender, votes in zip(dialogue.senders, dialogue.nuggets, strict=True):
            names[sender] += votes
    return {sender: ordered_names(names[sender], DCH2_LABELS[sender]) for sender in SENDERS}


def make_scale(low: int, high: int, criterion: str) -> list[int]:
    if not 1 < high - low + 1 <= MAX_CLASSES:
        raise ValueError(
            f"The {criterion} scores run from {low} to {high}, but a scale has 2 to {MAX_CLASSES:,} points. "
            "Correct the scores, or give the scale as `scale=(LOW, HIGH)`."
        )
    return list(range(high, low - 1, -1))


def infer_criteria(ratings: Iterable[Mapping[str, object]]) -> list[str]:
    return ordered_names((name for rating in ratings for name in rating), DCH2_CRITERIA)


def rating_span(ratings: Iterable[Mapping[str, Iterable[int]]], criterion: str) -> tuple[int, int]:
    """Return the lowest and the highest score of a criterion."""
    folded = criterion.casefold()
    points = {p for rating in ratings for name, votes in rating.items() if name.casefold() == folded for p in votes}
    if not points:
        raise ValueError(f"No dialogue has a score for {criterion}. Check the name, or add the scores.")
    return min(points), max(points)
