"""Several judges as one."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from dialogue_bert_hf.checks import Finding, risk_of

from ..data.ticket import Ticket
from .interface import Judge, JudgeInfo, Judgement, info_of


def _is_probability(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


def _fault(judgement: Any, turns: int) -> str | None:
    """Return what is wrong with a judge's answer, if anything is."""
    if not isinstance(judgement, dict) or not judgement.keys() <= Judgement.__annotations__.keys():
        return f"it must be a dict with any of the keys {', '.join(Judgement.__annotations__)}"
    results = judgement.get("checks", {}).values()
    if not all(isinstance(result, dict) and _is_probability(result.get("score")) for result in results):
        return 'each check must be {"score": a number from 0 to 1}'
    if any(result.get("turn") not in (None, *range(turns)) for result in results):
        return f"a check's turn must be from 0 to {turns - 1}"
    if not _is_probability(judgement.get("risk", 0)):
        return "the risk must be from 0 to 1"
    return None if len(judgement.get("nuggets", range(turns))) == turns else "it must have a nugget for each turn"


class CombinedJudge:
    """A later judge's nuggets, ratings and checks replace an earlier one's. Their risks combine as a noisy-or."""

    def __init__(self, judges: Sequence[Judge]) -> None:
        self.judges, self.infos = list(judges), [info_of(judge) for judge in judges]
        self.info = JudgeInfo(
            models=list(dict.fromkeys(name for info in self.infos for name in info.models)),
            checks=list({check.name: check for info in self.infos for check in info.checks}.values()),
            language=next(filter(None, (info.language for info in reversed(self.infos))), None),
            verdicts={kind: verdict for info in self.infos for kind, verdict in info.verdicts.items()},
            is_remote=any(info.is_remote for info in self.infos),
            batch_size=min(info.batch_size for info in self.infos),
        )

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        answers = [self._validated(judge, info, tickets) for judge, info in zip(self.judges, self.infos, strict=True)]
        return [self._merged(parts) for parts in zip(*answers, strict=True)]

    @staticmethod
    def _validated(judge: Judge, info: JudgeInfo, tickets: Sequence[Ticket]) -> list[Judgement]:
        judgements = list(judge.judge(tickets))
        if len(judgements) != len(tickets):
            raise ValueError(f"{info.models[0]} gave {len(judgements)} judgements for {len(tickets)} tickets.")
        for ticket, judgement in zip(tickets, judgements, strict=True):
            if fault := _fault(judgement, len(ticket.dialogue.texts)):
                raise ticket.error(f"{info.models[0]} gave {judgement!r:.200}, but {fault}.")
        return judgements

    def _merged(self, parts: Sequence[Any]) -> Judgement:
        if errors := [part["error"] for part in parts if "error" in part]:
            return {"error": " ".join(map(str, errors)), "truncated": False}
        merged: Any = {key: value for part in parts for key, value in part.items()}
        merged["truncated"] = any(part.get("truncated") for part in parts)
        if "risk" in merged or "checks" in merged:
            results: dict[str, Any] = {
                name: {"turn": None, **each} for part in parts for name, each in part.get("checks", {}).items()
            }
            weighted = risk_of(self.info.checks, [Finding.from_summary(results[c.name]) for c in self.info.checks])
            stated = [part.get("risk", 0) for part, info in zip(parts, self.infos, strict=True) if not info.checks]
            merged["risk"] = round(1 - math.prod(1 - float(risk) for risk in (weighted, *stated)), 6)
            merged["checks"] = {
                name: {**each, "score": round(float(each["score"]), 6)} for name, each in results.items()
            }
        return merged
