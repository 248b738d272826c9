"""How far a quicker form of a model strays from the original, on a user's own records."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.options import TicketOptions
from ..data.records import Source, source_name
from ..data.replies import read_replies
from ..data.tickets import read_tickets

ANSWERS = {
    "response-selection": "first choices",
    "nugget-detection": "turn labels",
    "dialogue-quality": "likeliest ratings",
    "dialogue-checks": "findings",
}


def encoded_for(pipe: Any, source: Source) -> list[Any]:
    is_ranker = pipe.task == "response-selection"
    records = read_replies(source) if is_ranker else read_tickets(source, TicketOptions())
    features = [record.read(lambda data: pipe.processor.encode(data, with_labels=is_ranker)) for record in records]
    if not features:
        raise ValueError(f"{source_name(source)} holds no records to measure on. Give another file.")
    return features


def _distributions(task: str, result: Any) -> list[list[float]]:
    if task == "response-selection":
        return [[entry["score"] for entry in sorted(result, key=lambda entry: entry["index"])]]
    if task == "dialogue-checks":
        return [[found["score"], 1 - found["score"]] for found in result["checks"].values()]
    entries = result if task == "nugget-detection" else result.values()
    return [list(entry["probabilities"].values()) for entry in entries if entry["probabilities"]]


def _has_answer(item: Any) -> bool:
    return "labels" in item and (isinstance(item["labels"], int) or any(item["labels"]))


def _is_best(choice: int, label: Any) -> bool:
    return bool(choice == label if isinstance(label, int) else label[choice] == max(label))


def drift(original: Any, other: Any, features: Sequence[Any]) -> dict[str, Any]:
    """Return how many answers change, how far a score moves, R@1 where records have answers, and all that as `text`."""
    inputs = [{name: item[name] for name in item.keys() - set(original.processor.loss_inputs)} for item in features]
    before, after = (
        [row for result in pipe.run_features(inputs, None, None) for row in _distributions(pipe.task, result)]
        for pipe in (original, other)
    )
    pairs = list(zip(before, after, strict=True))
    moves = [float(np.abs(np.subtract(*pair)).max()) for pair in pairs] or [0.0]
    changed = sum(int(np.argmax(first) != np.argmax(second)) for first, second in pairs)
    found = {"answers": len(pairs), "changed": changed, "mean_move": np.mean(moves).item(), "largest_move": max(moves)}
    text = (
        f"{changed:,} of {len(pairs):,} {ANSWERS[original.task]} change. "
        f"A score moves by {np.mean(moves):.3f} on average, and by {max(moves):.3f} at most."
    )
    if labelled := [(place, item["labels"]) for place, item in enumerate(features) if _has_answer(item)]:
        recalls = [
            np.mean([_is_best(int(np.argmax(rows[n])), label) for n, label in labelled]).item()
            for rows in (before, after)
        ]
        found |= {"recall_at_1_before": recalls[0], "recall_at_1_after": recalls[1]}
        text += f" On {len(labelled):,} labelled records, R@1 goes from {recalls[0]:.3f} to {recalls[1]:.3f}."
    return {**found, "text": text}
