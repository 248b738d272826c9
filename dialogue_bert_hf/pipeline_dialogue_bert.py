"""The `nugget-detection`, `dialogue-quality` and `dialogue-checks` pipelines."""

import warnings
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from dialogue_common.common_pipeline import DialoguePipeline

from .checks import Finding, summary_of
from .dialogues import SENDERS
from .judging import RECENT_TURNS
from .processing_dialogue_bert import DialogueBertProcessor


def nugget_distributions(config: Any, logits: Tensor, senders: Sequence[str]) -> list[dict[str, float]]:
    """Read one dialogue's logits, (turns, labels), as each turn's probabilities over its role's labels."""
    by_role = {role: logits[:, config.role_columns(role)].double().softmax(-1).tolist() for role in SENDERS}
    labels = config.role_labels
    return [dict(zip(labels[sender], by_role[sender][turn], strict=True)) for turn, sender in enumerate(senders)]


def quality_distributions(config: Any, logits: Tensor) -> dict[str, dict[int, float]]:
    """Read one dialogue's logits, (criteria, points), as each criterion's probabilities over its scale."""
    return {
        criterion: dict(zip(scale, row[: len(scale)].double().softmax(-1).tolist(), strict=True))
        for (criterion, scale), row in zip(config.criterion_scales.items(), logits, strict=True)
    }


def _top(probabilities: dict[Any, float], count: int | None) -> dict[Any, float]:
    return dict(sorted(probabilities.items(), key=lambda entry: -entry[1])[:count]) if count else probabilities


class NuggetDetectionPipeline(DialoguePipeline):
    """Labels each turn of `{"turns": [...]}`.

    A result lists `{"sender", "label", "probabilities", "truncated"}` for every turn. A turn of a role
    that has no labels gets the label `None` and no probabilities.
    """

    model_task = "nugget-detection"
    processor_class = DialogueBertProcessor

    def postprocess(self, model_outputs: Any, top_k: int | None = None, **_: Any) -> list[dict[str, Any]]:
        features = model_outputs["features"]
        senders = [SENDERS[role] for role in features["roles"]]
        turns = nugget_distributions(self.model.config, model_outputs["logits"], senders)
        return [
            {
                "sender": sender,
                "label": max(p, key=p.__getitem__, default=None),
                "probabilities": _top(p, top_k),
                "truncated": cut,
            }
            for sender, p, cut in zip(senders, turns, features["truncated"], strict=True)
        ]


class DialogueQualityPipeline(DialoguePipeline):
    """Rates `{"turns": [...]}`. A result gives `{"expected", "probabilities"}` for each criterion."""

    model_task = "dialogue-quality"
    processor_class = DialogueBertProcessor

    def postprocess(self, model_outputs: Any, top_k: int | None = None, **_: Any) -> dict[str, Any]:
        if any(model_outputs["features"]["truncated"]):
            warnings.warn("A turn is longer than the encoder's limit, so only its start was rated.", stacklevel=2)
        return {
            criterion: {
                "expected": sum(rating * p for rating, p in probabilities.items()),
                "probabilities": {str(rating): p for rating, p in _top(probabilities, top_k).items()},
            }
            for criterion, probabilities in quality_distributions(self.model.config, model_outputs["logits"]).items()
        }


class DialogueChecksPipeline(DialoguePipeline):
    """Judges `{"turns": [...]}`. A result is `{"risk", "checks": {name: {"score", "turn"}}}`, as the checks' own is."""

    model_task = "dialogue-checks"
    processor_class = DialogueBertProcessor

    def postprocess(self, model_outputs: Any, **_: Any) -> dict[str, Any]:
        features, checks, findings = model_outputs["features"], self.model.config.taught_checks, []
        if any(features["truncated"]):
            warnings.warn("A turn is longer than the encoder's limit, so only its start was judged.", stacklevel=2)
        spoken = [(turn, SENDERS[role]) for turn, role in enumerate(features["roles"]) if features["spoken"][turn]]
        for check, (whole, *turns) in zip(checks, model_outputs["logits"].T.tolist(), strict=True):
            support: dict[int, float] = {}
            for side in check.sides:
                own = [turn for turn, sender in reversed(spoken) if sender == side]
                if check.is_about_the_end:
                    support |= {turn: turns[turn] * 0.5**age for age, turn in enumerate(own[:RECENT_TURNS])}
                else:
                    support |= {turn: turns[turn] for turn in own}
            findings.append(Finding(whole, max(sorted(support), key=support.__getitem__)) if support else Finding())
        return summary_of(checks, findings)
