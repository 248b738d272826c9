"""How well a model suggests replies on chats that it has not seen, and when it may be confident."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy import optimize, special
from torch import Tensor

from irrgn_hf.metrics.ranking import item_scores
from irrgn_hf.retrieval import recent_mean

from ..evaluation.agreement import mean_tables
from ..rankers.bank import probabilities
from .reply_logs import Example, Texts

AMONG, EXAMPLES_AT_ONCE = 100, 64
FEWEST_IN_BANK, FEWEST_ANSWERS = 30, 10
CAUTION = 1.28  # standard errors: nine times in ten, new chats do no worse than the threshold promises


@torch.no_grad()
def _outputs(model: Any, texts: Texts, examples: Sequence[Example], options: Tensor) -> Iterator[tuple[Any, Any, Any]]:
    """Yield batches of examples with their inputs and the model's output."""
    options = options.to(model.device)
    for start in range(0, len(examples), EXAMPLES_AT_ONCE):
        some = examples[start : start + EXAMPLES_AT_ONCE]
        yield some, (inputs := texts.inputs(some, options)), model(**inputs)


def _bank(texts: Texts) -> Tensor:
    return texts.vectors[: len(texts.bank)]


def fit_none(model: Any, texts: Texts, examples: Sequence[Example]) -> None:
    """Shift the logit of "none of these" until it is right on average. Training may have seen only part of the bank."""
    outputs = _outputs(model, texts, examples, _bank(texts))
    odds = torch.cat([output.logits.logsumexp(1) - output.none_logits for *_, output in outputs]).cpu().numpy()
    share = (sum(each.reply < len(texts.bank) for each in examples) + 0.5) / (len(examples) + 1)
    shift = optimize.brentq(lambda shift: special.expit(odds - shift).mean() - share, -1e3, 1e3)
    model.head.dialogue.none.bias.data += shift


def best_suggestions(model: Any, texts: Texts, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Return the first suggestion's score for each example, and whether it is the reply that was sent."""
    best = [probabilities(output).max(1) for *_, output in _outputs(model, texts, examples, _bank(texts))]
    scores, rows = (torch.cat(part).cpu().numpy() for part in zip(*best, strict=True))
    return scores, rows == np.array([each.reply for each in examples])


def fit_threshold(scores: np.ndarray, right: np.ndarray, accuracy: float) -> float | None:
    """Return the lowest score from which suggestions are safely right this often, or `None` if there is none."""
    order = np.argsort(-scores, kind="stable")
    scores, counts = scores[order], np.arange(1, len(scores) + 1)
    margin = CAUTION * np.sqrt(accuracy * (1 - accuracy) / counts)
    good = (right[order].cumsum() / counts >= accuracy + margin) & (counts >= FEWEST_ANSWERS)
    good &= np.r_[scores[1:] < scores[:-1], True]  # a threshold cannot part equal scores
    return float(scores[good][-1]) if good.any() else None


def confidence(model: Any, texts: Texts, examples: Sequence[Example]) -> dict[str, Any]:
    """Return how often the model is confident and is then right, over all turns, in the bank or not."""
    scores, right = best_suggestions(model, texts, examples)
    threshold = model.config.confidence_threshold
    answers = scores >= (np.inf if threshold is None else threshold)
    return {
        "threshold": threshold,
        "turns": len(examples),
        "in_bank": float(np.mean([each.reply < len(texts.bank) for each in examples])),
        "answered": float(answers.mean()),
        "right": float(right[answers].mean()) if answers.any() else None,
    }


def _table(model: Any, texts: Texts, counts: np.ndarray, tasks: list[tuple[list[Example], Any]]) -> dict[str, Any]:
    """Score the model and the baselines. A task is some examples, and the rows of their options in order."""
    found: dict[str, list[dict[str, np.ndarray]]] = {"model": [], "cosine": [], "frequent": []}
    for examples, rows in tasks:
        for some, inputs, output in _outputs(model, texts, examples, texts.vectors[rows]):
            cosines = recent_mean(inputs["cached_vectors"], inputs["utterance_mask"]) @ inputs["bank_vectors"].T
            systems = (output.logits.cpu().numpy(), cosines.cpu().numpy(), [counts[rows]] * len(some))
            for scores, system in zip(found.values(), systems, strict=True):
                scores.append(item_scores(system, np.searchsorted(rows, [each.reply for each in some]), (1, 3)))
    joined = {name: {k: np.concatenate([p[k] for p in parts]) for k in parts[0]} for name, parts in found.items()}
    return mean_tables(joined, np.array([each.chat for examples, _ in tasks for each in examples]))


def bank_table(model: Any, texts: Texts, counts: np.ndarray, test: list[Example]) -> dict[str, Any]:
    """Return the scores for choosing from the whole bank, on the turns whose reply is there."""
    size = len(texts.bank)
    return _table(model, texts, counts, [([each for each in test if each.reply < size], np.arange(size))])


def measure_replies(model: Any, texts: Texts, counts: np.ndarray, test: list[Example]) -> dict[str, Any]:
    """Return a table for the bank, if enough turns have their reply there, and one that needs no bank."""
    tables, size = {}, len(texts.bank)
    if sum(each.reply < size for each in test) >= FEWEST_IN_BANK:
        tables[f"the bank's {size:,} replies"] = bank_table(model, texts, counts, test)
    # The wrong replies are drawn as often as they were sent, so that being common is of little help.
    sent, draw, tasks = [each.reply for each in test], random.Random(0), []
    among = min(AMONG, len(set(sent)))
    for each in test:
        rows = {each.reply}
        while len(rows) < among:
            rows.add(draw.choice(sent))
        tasks.append(([each], np.array(sorted(rows))))
    return tables | {f"{among} replies that were sent": _table(model, texts, counts, tasks)}
