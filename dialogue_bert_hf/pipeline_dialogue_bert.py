"""The `nugget-detection`, `dialogue-quality` and `dialogue-checks` pipelines."""

import warnings
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from dialogue_common.common_pipeline import DialoguePipeline
from dialogue_common.common_processing import Features

from .checks import RECENT_TURNS, Check, Finding, summary_of
from .dialogues import SENDERS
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


def _nuggets(config: Any, logits: Tensor, features: Features, top_k: int | None) -> list[dict[str, Any]]:
    senders = [SENDERS[role] for role in features["roles"]]
    return [
        {
            "sender": sender,
            "label": max(p, key=p.__getitem__, default=None),
            "probabilities": _top(p, top_k),
            "truncated": cut,
        }
        for sender, p, cut in zip(
            senders, nugget_distributions(config, logits, senders), features["truncated"], strict=True
        )
    ]


def _ratings(config: Any, logits: Tensor, top_k: int | None) -> dict[str, Any]:
    return {
        criterion: {
            "expected": sum(rating * p for rating, p in probabilities.items()),
            "probabilities": {str(rating): p for rating, p in _top(probabilities, top_k).items()},
        }
        for criterion, probabilities in quality_distributions(config, logits).items()
    }


def _finding(check: Check, logits: list[float], features: Features) -> Finding:
    """Read one check's log-odds, the dialogue's and then each turn's. A turn without text supports nothing."""
    whole, *turns = logits
    support: dict[int, float] = {}
    for side in check.sides:
        own = [
            turn for turn, role in enumerate(features["roles"]) if SENDERS[role] == side and features["spoken"][turn]
        ]
        if check.is_about_the_end:
            support |= {turn: turns[turn] * 0.5**age for age, turn in enumerate(own[::-1][:RECENT_TURNS])}
        else:
            support |= {turn: turns[turn] for turn in own}
    return Finding(whole, max(sorted(support), key=support.__getitem__)) if support else Finding()


class NuggetDetectionPipeline(DialoguePipeline):
    """Labels each turn of `{"turns": [...]}`.

    A result lists `{"sender", "label", "probabilities", "truncated"}` for every turn. A turn of a role
    that has no labels gets the label `None` and no probabilities.
    """

    model_task = "nugget-detection"
    processor_class = DialogueBertProcessor

    def postprocess(self, model_outputs: Any, top_k: int | None = None, **_: Any) -> list[dict[str, Any]]:
        return _nuggets(self.model.config, model_outputs["logits"], model_outputs["features"], top_k)


class DialogueQualityPipeline(DialoguePipeline):
    """Rates `{"turns": [...]}`. A result gives `{"expected", "probabilities"}` for each criterion."""

    model_task = "dialogue-quality"
    processor_class = DialogueBertProcessor

    def postprocess(self, model_outputs: Any, top_k: int | None = None, **_: Any) -> dict[str, Any]:
        if any(model_outputs["features"]["truncated"]):
            warnings.warn("A turn is longer than the encoder's limit, so only its start was rated.", stacklevel=2)
        return _ratings(self.model.config, model_outputs["logits"], top_k)


class DialogueChecksPipeline(DialoguePipeline):
    """Judges `{"turns": [...]}`. A result is `{"risk", "checks": {name: {"score", "turn"}}}`.

    That of a `DialogueBertForSupport` also has `"nuggets"` and `"quality"`, as the other two pipelines give them.
    """

    model_task = "dialogue-checks"
    processor_class = DialogueBertProcessor

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return {name: values for name, values in self.model(**input_tensors).items() if name.endswith("logits")}

    def postprocess(self, model_outputs: Any, top_k: int | None = None, **_: Any) -> dict[str, Any]:
        config, features = self.model.config, model_outputs["features"]
        if any(features["truncated"]):
            warnings.warn("A turn is longer than the encoder's limit, so only its start was judged.", stacklevel=2)
        checks, columns = config.predicted_checks, model_outputs["logits"].T.tolist()
        result = summary_of(checks, [_finding(*each, features) for each in zip(checks, columns, strict=True)])
        if "nugget_logits" in model_outputs:
            result["nuggets"] = _nuggets(config, model_outputs["nugget_logits"], features, top_k)
            result["quality"] = _ratings(config, model_outputs["quality_logits"], top_k)
        return result
