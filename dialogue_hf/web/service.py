"""The server's models, and how each reads one request and answers a batch. Nothing here knows HTTP."""

import datetime
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from dialogue_bert_hf.dialogues import Dialogue, read_dialogue
from hub_cards import BLEND
from irrgn_hf.processing_irrgn import LEFT_OUT

from ..data.changes import tell_changes
from ..data.contexts import context_of, read_context
from ..data.exports import Ticket
from ..data.options import TicketOptions
from ..data.records import Source
from ..data.replies import read_replies
from ..data.tickets import read_tickets
from ..inference.analysis import Analyzer, split_options
from ..inference.bank import check_top_k
from ..inference.batch import Runner
from ..inference.checks import CheckSpec
from ..inference.loading import Model
from ..inference.ranking import take_pipeline_options, telling
from .lineup import line_up


class Unavailable(Exception):
    """A route has no model. The request itself may be good."""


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
        self.ranking_options = take_pipeline_options(reading)
        self.options = TicketOptions(**split_options(reading, TicketOptions)[0])
        self.runner = Runner([], device, precision=precision)
        self.lineup = line_up(models, bank, self.runner.device, precision, vectors=vectors, **reading)
        self.analyzer = Analyzer(self.runner, self.lineup.analysts, checks, language)
        if self.lineup.ranker:
            self.ranker = telling(self.lineup.ranker, **self.ranking_options)
        if self.lineup.analysts:
            self.analyzer.load_checks()

    @cached_property
    def ranker(self) -> Any:
        try:
            return telling(self.runner.load_for("rank", BLEND), **self.ranking_options)
        except (ValueError, OSError) as error:
            raise Unavailable(str(error)) from None

    def read_ranking(self, data: Any) -> tuple[Any, Any]:
        (record,) = read_replies([data])
        self.ranker.processor.said.discard(LEFT_OUT)  # each request has notices of its own
        return record.id, record.read(lambda data: self.ranker.processor.encode(data, False))

    def rank(self, items: list[tuple[Any, Any]]) -> list[dict[str, Any]]:
        rankings = self.ranker.run_features([features for _, features in items], None, None)
        return [{"id": name, "ranking": ranking} for (name, _), ranking in zip(items, rankings, strict=True)]

    def read_context(self, data: Any, top_k: int) -> tuple[Any, Dialogue, int]:
        if self.lineup.bank is None:
            raise Unavailable("There is no bank. Start the server with --bank, or with a model from `train replies`.")
        check_top_k(top_k)
        ticket, changes = read_context(data, self.options)
        tell_changes("the list", changes)
        return ticket.id, ticket.read(context_of), top_k

    def suggest(self, items: list[tuple[Any, Dialogue, int]]) -> list[dict[str, Any]]:
        assert self.lineup.bank is not None
        answers = self.lineup.bank.suggest_for([dialogue for _, dialogue, _ in items], max(k for *_, k in items))
        return [
            {"id": name, **answer, "suggestions": answer["suggestions"][:top_k]}
            for (name, _, top_k), answer in zip(items, answers, strict=True)
        ]

    def read_ticket(self, data: Any) -> Ticket:
        (ticket,) = read_tickets([data], self.options)
        ticket.read(lambda data: read_dialogue(data, with_annotations=False))
        try:
            self.analyzer.load_checks()
        except (ValueError, OSError) as error:
            raise Unavailable(str(error)) from None
        return ticket

    def analyze(self, tickets: list[Ticket]) -> list[dict[str, Any]]:
        self.analyzer.run["date"] = datetime.date.today().isoformat()
        return [analysis.to_line() for analysis, _ in self.analyzer.analyses(tickets)]
