"""What a judge takes and returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, Protocol, TypedDict, runtime_checkable

from dialogue_bert_hf.checks import Check

from ..data.ticket import Ticket


class CheckResult(TypedDict):
    score: float  # from 0 to 1
    turn: NotRequired[int | None]  # the one that supports it most, from 0
    reason: NotRequired[str]  # one sentence
    turn_scores: NotRequired[list[float | None]]  # extra labels for distillation, which no output holds


class Nugget(TypedDict):
    sender: str
    label: str | None
    probabilities: dict[str, float]
    truncated: bool


class Rating(TypedDict):
    expected: float
    probabilities: dict[str, float]  # of each point on the scale


class Judgement(TypedDict, total=False):
    """What a judge finds in one ticket: any of these."""

    risk: float
    checks: dict[str, CheckResult]
    nuggets: list[Nugget]  # one for each turn
    quality: dict[str, Rating]
    truncated: bool
    error: str  # why the ticket could not be judged, in place of all the others


@runtime_checkable
class Judge(Protocol):
    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        """Return a judgement for each ticket, in order, and the same checks in each."""


@dataclass
class JudgeInfo:
    """What reports and resuming know of a judge. One of ours has this as its `info`."""

    models: list[str]
    checks: list[Check] = field(default_factory=list)  # where given, their weights make the risk
    language: str | None = None
    verdicts: dict[str, Any] = field(default_factory=dict)  # of training, by the kind of result
    config: Any = None  # a model's, which has its labels and scales
    batch_size: int = 64
    is_remote: bool = False  # it sends tickets away, and keeps its own answers for resuming
    fingerprint: str | None = None  # of its weights, which tells two models of one name apart


def info_of(judge: object) -> JudgeInfo:
    info = getattr(judge, "info", None)
    return info if isinstance(info, JudgeInfo) else JudgeInfo([type(judge).__name__])
