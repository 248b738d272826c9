"""Checks in plain words, judged by stock classifiers that were not trained on them."""

from collections.abc import Callable, Sequence

import torch
from scipy.special import expit

from dialogue_bert_hf.checks import Check, Finding, risk_of
from hub_cards.checkpoints import read_config, reading_weights

from ..data.ticket import Ticket
from .classifiers import CheckScorer
from .interface import CheckResult, JudgeInfo, Judgement


def _result(finding: Finding, turns: int) -> CheckResult:
    by_turn = [float(expit(finding.turns[turn])) if turn in finding.turns else None for turn in range(turns)]
    return {"score": finding.score, "turn": finding.turn, "turn_scores": by_turn}


class ZeroShotJudge:
    """Its classifiers are loaded at the first ticket, or by `load`. `prepare` is then applied to each of them."""

    def __init__(
        self,
        checks: Sequence[Check],
        device: torch.device,
        language: str | None = None,
        prepare: Callable[[torch.nn.Module], None] = lambda _: None,
    ) -> None:
        self.scorer, self.prepare = CheckScorer(device), prepare
        models = list(dict.fromkeys(signal.model for check in checks for signal in check.signals))
        self.info = JudgeInfo(models, list(checks), language, batch_size=16)

    def load(self) -> None:
        """Load every classifier, so that a wrong name or label stops a run at its start."""
        for signal in (signal for check in self.info.checks for signal in check.signals):
            if signal.model not in self.scorer.classifiers:
                read_config(signal.model)  # for its plain message about a model that cannot be found
                with reading_weights(signal.model):
                    self.prepare(self.scorer.classifier(signal.model).model)
            self.scorer.classifier(signal.model).column(signal)

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        self.load()
        checks, dialogues = self.info.checks, [ticket.dialogue for ticket in tickets]
        return [
            {
                "risk": risk_of(checks, findings),
                "checks": {c.name: _result(f, len(dialogue.texts)) for c, f in zip(checks, findings, strict=True)},
            }
            for dialogue, findings in zip(dialogues, self.scorer(checks, dialogues), strict=True)
        ]
