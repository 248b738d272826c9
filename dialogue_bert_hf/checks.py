"""What a check is, as a config stores it, and how its findings make a risk. Nothing here runs a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from .dialogues import SENDERS, Dialogue

ABOUT = (*SENDERS, "dialogue", "ending")
RECENT_TURNS = 4  # of each side, in a check that is `recent`
FLOOR = -10.0  # the log-odds of a check that has no text to judge


@dataclass(frozen=True)
class Signal:
    """One question to one classifier: whether a text entails `sentence`, or has `label`.

    It is `about` each turn of the `customer` or the `helpdesk`, each window of the `dialogue`, or its `ending`.
    With `only_above`, it is asked only of turns to which the signals before it give more than that, and the others
    count as a plain no. So a large classifier reads only what a small one suspects.
    """

    model: str
    about: str
    sentence: str | None = None
    label: str | None = None
    weight: float = 1.0
    only_above: float | None = None


@dataclass(frozen=True)
class Check:
    """Its log-odds are `bias` plus the weighted log-odds of its signals.

    Of the turns, the strongest counts or, with `recent`, the last few, each half as much as the next.
    `risk` is the most that it can add to the dialogue's risk. A check that a model learned from labels has no
    signals, and may name the `side` whose turns show it.
    """

    name: str
    meaning: str
    signals: tuple[Signal, ...]
    bias: float = 0.0
    recent: bool = False
    risk: float = 1.0
    side: str | None = None

    @property
    def sides(self) -> list[str]:
        """Whose turns can support it."""
        named = {self.side, *(signal.about for signal in self.signals)}
        return [side for side in SENDERS if side in named] or list(SENDERS)

    @property
    def is_about_the_end(self) -> bool:
        return self.recent or {signal.about for signal in self.signals} == {"ending"}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "signals": tuple(Signal(**signal) for signal in fields["signals"])})


@dataclass
class Finding:
    logit: float = FLOOR
    turn: int | None = None  # the one that supports it most, from 0
    turns: dict[int, float] = field(default_factory=dict)  # the log-odds of each turn that was judged alone

    @property
    def score(self) -> float:
        return 0.5 * (1 + math.tanh(self.logit / 2))

    @classmethod
    def from_summary(cls, found: Mapping[str, Any]) -> Self:
        score = min(max(found["score"], 1e-9), 1 - 1e-9)
        return cls(math.log(score / (1 - score)), found["turn"])


def risk_of(checks: Sequence[Check], findings: Sequence[Finding]) -> float:
    """Return the noisy-or of the checks' scores, each weighted by its `risk`.

    A score is raised to the power 1 / `risk`, so that a minor check counts only when it is nearly certain.
    """
    pairs = zip(checks, findings, strict=True)
    return 1 - math.prod(1 - check.risk * finding.score ** (1 / check.risk) for check, finding in pairs if check.risk)


def feature_count(checks: Sequence[Any], of_turns: bool) -> int:
    return len(checks) + (3 if of_turns else 2)


def dialogue_features(checks: Sequence[Check], findings: Sequence[Finding], dialogue: Dialogue) -> list[float]:
    """Return a format 2 quality head's inputs: the log-odds of the risk and of each check, and the log length."""
    risk = min(max(risk_of(checks, findings), 1e-6), 1 - 1e-6)
    return [math.log(risk / (1 - risk)), *(finding.logit for finding in findings), math.log(len(dialogue.texts))]


def turn_features(findings: Sequence[Finding], dialogue: Dialogue) -> list[list[float]]:
    """Return a format 2 nugget head's inputs for each turn: each check's log-odds, and the turn's position."""
    count = len(dialogue.texts)
    return [
        [*(finding.turns.get(turn, 0.0) for finding in findings), 1 / (turn + 1), 1 / (count - turn), turn / count]
        for turn in range(count)
    ]


def summary_of(checks: Sequence[Check], findings: Sequence[Finding]) -> dict[str, Any]:
    """Return a result's `risk` and `checks`."""
    pairs = zip(checks, findings, strict=True)
    by_name = {check.name: {"score": round(finding.score, 6), "turn": finding.turn} for check, finding in pairs}
    return {"risk": round(risk_of(checks, findings), 6), "checks": by_name}
