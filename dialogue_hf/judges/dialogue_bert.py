"""A Dialogue-BERT pipeline as a judge."""

import hashlib
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import yaml

from dialogue_common.common_pipeline import DialoguePipeline

from ..data.ticket import Ticket
from .interface import JudgeInfo, Judgement
from .turn_vectors import TurnVectors, reads_turns_alone

RESULT_KEYS = {"nugget-detection": "nuggets", "dialogue-quality": "quality", "dialogue-checks": "checks"}


def _card_language(folder: str) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return str(yaml.safe_load(Path(folder, "README.md").read_text(encoding="utf-8").split("---")[1])["language"])
    return None


def _fingerprint(model: Any) -> str | None:
    """Hash the head, which any training changes. An ONNX export shows none."""
    if not isinstance(head := getattr(model, "head", None), torch.nn.Module):
        return None
    weights = torch.cat([weight.detach().flatten().float().cpu() for weight in head.parameters()])
    return hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:12]


def _remove_temperature(judgement: Any, temperature: float) -> None:
    """Undo a fitted temperature in place. It suits DialEval's distances, but overstates the model's certainty."""
    for entry in (*judgement.get("nuggets", ()), *judgement.get("quality", {}).values()):
        weights = {name: p**temperature for name, p in entry["probabilities"].items()}
        entry["probabilities"] = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        if "expected" in entry:
            entry["expected"] = sum(int(point) * p for point, p in entry["probabilities"].items())


class DialogueBertJudge:
    """With `keep_temperature`, its distributions are those for a DialEval submission."""

    def __init__(
        self,
        pipe: DialoguePipeline,
        name: str,
        batch_size: int | None = None,
        batch_tokens: int | None = None,
        keep_temperature: bool = False,
    ) -> None:
        config, self.result_key = pipe.model.config, RESULT_KEYS[pipe.task]
        self.pipe, self.batch_limits = pipe, (batch_size, batch_tokens)
        self.turns = TurnVectors(pipe) if reads_turns_alone(pipe) else None
        self.temperature = 1.0 if keep_temperature else config.temperature
        verdicts = {self.result_key: config.verdict} if config.verdict else {}
        checks = getattr(config, "predicted_checks", [])
        self.info = JudgeInfo(
            [name], checks, _card_language(name), verdicts, config, fingerprint=_fingerprint(pipe.model)
        )

    def _results(self, tickets: Sequence[Ticket]) -> list[tuple[Any, bool]]:
        """Return the pipeline's result for each ticket, and whether any of its text was cut."""
        if self.turns:
            return self.turns.results([ticket.dialogue for ticket in tickets])
        processor = self.pipe.processor
        if processor.checks:  # a format 2 head reads their scores, which are faster to get in one batch
            processor.judge(processor.checks, [ticket.dialogue for ticket in tickets])
        features = [processor.encode(ticket.data, with_labels=False) for ticket in tickets]
        results = self.pipe.run_features(features, *self.batch_limits)
        return [(result, any(item["truncated"])) for result, item in zip(results, features, strict=True)]

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A turn is longer")  # `truncated` reports it
            results = self._results(tickets)
        judgements: list[Any] = [
            (result if self.result_key == "checks" else {self.result_key: result}) | {"truncated": is_cut}
            for result, is_cut in results
        ]
        for judgement in judgements if self.temperature != 1 else ():
            _remove_temperature(judgement, self.temperature)
        return judgements
