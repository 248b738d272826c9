"""The model that distillation starts from, and a teacher's scores as its labels."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from scipy.special import logit

from dialogue_bert_hf import DialogueBertForChecks, DialogueBertProcessor
from dialogue_bert_hf.checks import FLOOR, Check
from dialogue_bert_hf.dialogues import SENDERS
from dialogue_bert_hf.modeling_dialogue_bert import SupportHead
from hub_cards.checkpoints import load_tokenizer, read_config, reading_weights

from ..judges.interface import CheckResult

BARE_ENCODER = {"encoding_level": "sentence", "turn_pooling": "mean", "num_turn_layers": 0, "encoder_dropout": 0.0}
TURN_TOKENS = 256


def student_on_encoder(checks: Sequence[Check], encoder: str) -> tuple[Any, DialogueBertProcessor]:
    """Return a new model of these checks on a sentence encoder, and its processor."""
    length = min(TURN_TOKENS, read_config(encoder).get("max_position_embeddings", 512) - 2)
    fields = {"taught": list(map(dataclasses.asdict, checks)), "max_length": length, **BARE_ENCODER}
    with reading_weights(encoder):
        model = DialogueBertForChecks.from_encoder_pretrained(encoder, **fields)
    return model, DialogueBertProcessor(load_tokenizer(encoder), model.config)


def give_checks(support: Any, checks: Sequence[Check]) -> None:
    """Make a support model predict these checks. Those that it has keep their weights, and new ones start at zero."""
    known = {check.name: place for place, check in enumerate(support.config.predicted_checks)}
    weights, support.config.taught = support.head.state_dict(), list(map(dataclasses.asdict, checks))
    rows = [known.get(check.name, len(known)) for check in checks]
    for layer, runs in (("dense", len(SENDERS)), ("ending", 1)):
        for name in (f"{layer}.weight", f"{layer}.bias"):
            by_check = weights[name].unflatten(0, (runs, len(known)))
            weights[name] = torch.cat([by_check, torch.zeros_like(by_check[:, :1])], dim=1)[:, rows].flatten(0, 1)
    support.head = SupportHead(support.config)
    support.head.load_state_dict(weights, assign=True)


def _log_odds(score: float | None) -> float:
    return math.nan if score is None else min(max(float(logit(score)), FLOOR), -FLOOR)


def labels_of(checks: Sequence[Check], results: Mapping[str, CheckResult], texts: Sequence[str]) -> list[list[float]]:
    """Return (1 + turns, checks) log-odds, with NaN for what the teacher did not score.

    Without scores for the turns, the cited turn of a check that was found gets the dialogue's.
    """
    columns = []
    for check in checks:
        result = results[check.name]
        scores = list(result.get("turn_scores") or [None] * len(texts))
        if not check.is_about_the_end:
            if (turn := result.get("turn")) is not None and scores[turn] is None and result["score"] >= 0.5:
                scores[turn] = result["score"]
            scores = [score if text.strip() else 0.0 for score, text in zip(scores, texts, strict=True)]
        columns.append(list(map(_log_odds, [result["score"], *scores])))
    return [list(row) for row in zip(*columns, strict=True)]
