"""A file of `analyze`'s lines as a judge, so that labels can be read, corrected and trained on again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from dialogue_bert_hf.checks import Check
from dialogue_common.common_processing import lower_keys

from ..data.records import Source, id_key, read_records, source_name, unique
from ..data.ticket import Ticket
from ..notices import logger
from .built_in import CHECKS, POLICY_CHECK
from .interface import CheckResult, JudgeInfo, Judgement


def _results(line: Any) -> dict[str, CheckResult] | None:
    """Return a line's checks, or `None` where the run's language model failed or was not asked."""
    fields = lower_keys(line, "a line")
    checks = fields.get("checks")
    models = run.get("models") if isinstance(run := fields.get("run"), dict) else None
    if ("error" in fields and not checks) or (models and fields.get("judge", models[-1]) != models[-1]):
        return None
    if "id" not in fields or not isinstance(checks, dict) or not checks:
        raise ValueError('it needs an id and checks, as in {"id": 7, "checks": {"unresolved": {"score": 0.9}}}.')
    results: dict[str, CheckResult] = {}
    for name, given in checks.items():
        result = lower_keys(given, f"the check {name!r}")
        if not isinstance(score := result.get("score"), int | float) or not 0 <= score <= 1:
            raise ValueError(f"the score of {name!r} is {score!r:.40}. Write a number from 0 to 1, without quotes.")
        results[name] = {"score": float(score), "turn": result.get("turn")}
    return results


def _described(name: str, line: Any) -> Check:
    """Return a built-in check, or another with the meaning and the weight that its run gave it."""
    run = line.get("run")
    about = run.get("checks", {}).get(name, {}) if isinstance(run, dict) else {}
    known = next((check for check in (*CHECKS, POLICY_CHECK) if check.name == name), Check(name, "", (), risk=0.0))
    return replace(known, **{key: about[key] for key in ("meaning", "risk") if key in about})


class SavedLabels:
    """Judges the tickets whose ids the file has. All of its lines must have the same checks."""

    def __init__(self, source: Source) -> None:
        self.name, self.labels, checks, failed = source_name(source), dict[str, Any](), None, 0
        for record in unique(read_records(source)):
            if (results := record.read(_results)) is None:
                failed += 1
                continue
            checks = checks or [_described(name, record.data) for name in results]
            if differing := results.keys() ^ {check.name for check in checks}:
                raise record.error(
                    f"either it or the first line lacks the check {min(differing)!r}. Give all the same."
                )
            self.labels[id_key(record.id)] = results
        if not checks:
            raise ValueError(f"{self.name} holds no labels. Give the lines that `analyze` or `train checks` wrote.")
        if failed:
            logger.info(f"{self.name}: left out {failed:,} lines that have an error, or only the local model's scores.")
        self.info = JudgeInfo(["a file of labels"], checks)

    def labelled(self, tickets: Iterable[Ticket], name: str) -> Iterator[Ticket]:
        """Yield the tickets that have labels. Every label must find its ticket, and only one."""
        missing = dict.fromkeys(self.labels)
        for ticket in unique(ticket for ticket in tickets if ticket.fault or id_key(ticket.id) in self.labels):
            ticket.read(len)
            del missing[id_key(ticket.id)]
            yield ticket
        if missing:
            raise ValueError(
                f"{self.name} labels {len(missing):,} ids that {name} lacks, such as {next(iter(missing))!r:.80}. Give "
                "the tickets that were labelled, or remove those lines."
            )

    def judge(self, tickets: Sequence[Ticket]) -> list[Judgement]:
        return [{"checks": self.labels[id_key(ticket.id)]} for ticket in tickets]
