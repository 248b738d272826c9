"""The server's models, and how each reads one request and answers a batch. Nothing here knows HTTP."""

import datetime
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from dialogue_bert_hf.dialogues import Dialogue
from irrgn_hf.items import Item

from ..data.changes import log_changes
from ..data.contexts import context_of, read_context
from ..data.options import TicketOptions
from ..data.records import Source
from ..data.replies import read_replies
from ..data.ticket import Ticket, read_turns
from ..data.tickets import read_tickets
from ..inference.analysis import Analyzer, split_options
from ..inference.loading import Model
from ..inference.ranking import Ranking, Reranker, take_rank_options
from ..inference.results import AnalysisLine
from ..inference.runner import Runner
from ..judges.check_files import CheckSpec, read_checks
from ..judges.zero_shot import ZeroShotJudge
from ..rankers.bank import check_top_k
from .served_models import load_served_models

T = TypeVar("T")


class Unavailable(Exception):
    """A route has no model. The request itself may be good."""


def _or_unavailable(load: Callable[[], T]) -> T:
    try:
        return load()
    except (ValueError, OSError) as error:
        raise Unavailable(str(error)) from None


class Service:
    """
    Args:
        models: At most one of each kind. A route without one loads its default at its first request.
        bank: The replies for `/suggest`, in place of the model's own.
        vectors: As for `ReplyBank`.
        reading: The options of `read_tickets` that say who is staff, and `rank`'s about context and the threshold.
    """

    def __init__(
        self,
        models: Sequence[Model] = (),
        bank: Source = None,
        *,
        vectors: str | Path | None = None,
        checks: CheckSpec = None,
        language: str | None = None,
        device: Any = None,
        precision: str | None = None,
        **reading: Any,
    ) -> None:
        self.rank_options, self.checks, self.language = take_rank_options(reading), checks, language
        self.options = TicketOptions(**split_options(reading, TicketOptions)[0])
        self.runner = Runner([], device, precision=precision)
        self.models = load_served_models(self.runner, models, bank, vectors=vectors, **reading)
        read_checks(checks or [], language)  # a bad file stops the server at its start
        if self.models.ranker is not None:
            self.reranker = self._load_reranker()
        if self.models.judges:
            self.analyzer = self._load_analyzer()

    def _load_reranker(self) -> Reranker:
        return Reranker(self.runner, self.models.ranker, self.rank_options)

    def _load_analyzer(self) -> Analyzer:
        analyzer = Analyzer(self.runner, self.models.judges, self.checks, self.language)
        for judge in analyzer.judge.judges:
            if isinstance(judge, ZeroShotJudge):
                judge.load()
        return analyzer

    @cached_property
    def reranker(self) -> Reranker:
        return _or_unavailable(self._load_reranker)

    @cached_property
    def analyzer(self) -> Analyzer:
        return _or_unavailable(self._load_analyzer)

    def read_ranking(self, data: Any, whole: bool = False) -> tuple[Any, Item, bool]:
        """With `whole`, the answer keeps the candidates below the threshold."""
        (record,) = read_replies([data])
        return record.id, record.read(self.reranker.read), whole

    def rank(self, requests: list[tuple[Any, Item, bool]]) -> list[tuple[Ranking, int]]:
        """Return each request's line, and the tokens that it took."""
        answers = self.reranker.score([item for _, item, _ in requests])
        return [
            ({"id": name, "ranking": self.reranker.ranked(item, scores, whole)}, scores.get("tokens", 0))
            for (name, item, whole), scores in zip(requests, answers, strict=True)
        ]

    def read_context(self, data: Any, top_k: int) -> tuple[Any, Dialogue, int]:
        if self.models.bank is None:
            raise Unavailable("There is no bank. Start the server with `bank=`, or with a model from `train replies`.")
        check_top_k(top_k)
        ticket, changes = read_context(data, self.options)
        log_changes("the list", changes)
        return ticket.id, ticket.read(context_of), top_k

    def suggest(self, items: list[tuple[Any, Dialogue, int]]) -> list[dict[str, Any]]:
        assert self.models.bank is not None
        answers = self.models.bank.suggest_for([dialogue for _, dialogue, _ in items], max(k for *_, k in items))
        return [
            {"id": name, **answer, "suggestions": answer["suggestions"][:top_k]}
            for (name, _, top_k), answer in zip(items, answers, strict=True)
        ]

    def read_ticket(self, data: Any) -> Ticket:
        (ticket,) = read_tickets([data], self.options)
        ticket.read(read_turns)
        _ = self.analyzer  # loaded now, so that a missing model is no fault of the batch
        return ticket

    def analyze(self, tickets: list[Ticket]) -> list[AnalysisLine]:
        self.analyzer.run["date"] = datetime.date.today().isoformat()
        return [analysis.to_line() for analysis, _ in self.analyzer.analyses(tickets)]
