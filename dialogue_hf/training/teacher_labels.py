"""The tickets that distillation learns from, and their teacher's scores."""

import json
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from dialogue_bert_hf.checks import Check
from dialogue_bert_hf.modeling_dialogue_bert import pool_turns

from ..data.disk_sort import batched
from ..data.options import LLMOptions
from ..data.records import Source, source_name, unique
from ..data.ticket import Ticket
from ..inference.analysis import Analyzer, Judged
from ..inference.loading import Model
from ..inference.runner import Runner
from ..judges.built_in import CHECKS, RISK_CHECK
from ..judges.check_files import CheckSpec, without_default
from ..judges.interface import CheckResult, info_of
from ..judges.saved_labels import SavedLabels
from ..notices import logger
from ..output import open_output
from .folder import LABELS_FILE

FEWEST_TICKETS, LLM_LIMIT = 40, 500
JOURNAL = ".judged"  # in the output folder, until the labels or the model are saved

Scores = dict[str, CheckResult]  # one ticket's, by check


def sample(tickets: Iterable[Ticket], count: int, name: str) -> list[Ticket]:
    """Return `count` different tickets at random. Their text seeds the draw, whatever the order of the file."""
    kept: dict[float, Ticket] = {}
    total = 0
    for ticket in tickets:
        total += 1
        kept.setdefault(random.Random(repr(ticket.dialogue.texts)).random(), ticket)
        if len(kept) > 2 * count:
            kept = {draw: kept[draw] for draw in sorted(kept)[:count]}
    if len(kept) < FEWEST_TICKETS:
        raise ValueError(
            f"{name} has {len(kept)} different tickets, and distillation needs {FEWEST_TICKETS} or more; hundreds are "
            "better. For so few, run the teacher itself with `analyze`."
        )
    if total > min(count, len(kept)):
        logger.info(f"Taking {min(count, len(kept)):,} different tickets of {total:,}. `max_tickets=` sets the most.")
    return [kept[draw] for draw in sorted(kept)[:count]]


@torch.no_grad()
def varied(tickets: Sequence[Ticket], count: int, support: Any) -> list[Ticket]:
    """Return `count` tickets, in order: the most central of each k-means cluster of the support model's vectors."""
    if len(tickets) <= count:
        return list(tickets)
    from sklearn.cluster import KMeans  # it takes a second to import

    model, vectors = support.model, []
    for some in tqdm(list(batched(tickets, 16)), "Choosing tickets", delay=2):
        batch = support.processor.collate([support.preprocess(ticket.data) for ticket in some])
        batch = {name: tensor.to(model.device) for name, tensor in batch.items()}
        states = model.head.transformer(model.node_vectors(**batch), batch["roles"] >= 0, batch["roles"])
        vectors.append(pool_turns(states, batch["roles"], model.config.dialogue_pooling).cpu().numpy())
    clusters = KMeans(count, random_state=0)
    distances, chosen = clusters.fit_transform(np.concatenate(vectors)), set()
    for to_centre in distances.T:
        chosen.add(next(place for place in to_centre.argsort().tolist() if place not in chosen))
    return [tickets[place] for place in sorted(chosen)]


@dataclass
class Teacher:
    """Where the labels come from: a judge, zero-shot checks, a language model, a file, or nowhere."""

    runner: Runner
    folder: Path
    model: Model
    checks: CheckSpec
    language: str | None
    llm: LLMOptions
    labels: Source
    redact: bool

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.model, self.llm.llm, self.labels)) > 1:
            raise ValueError("Give only one of `teacher=`, `llm=` and `labels=`.")
        if (self.llm.llm_limit or LLM_LIMIT) < FEWEST_TICKETS:
            raise ValueError(f"Distillation needs {FEWEST_TICKETS} or more tickets. Raise `llm_limit=`.")
        self.saved = None if self.labels is None else SavedLabels(self.labels)
        self.labels_file, self.journal = self.folder / LABELS_FILE, self.folder / JOURNAL
        models, self.analyzer = [each for each in (self.model, self.saved) if each is not None], None
        self.is_remote, self.failures = self.llm.llm is not None or info_of(self.model).is_remote, 0
        if self.is_remote and self.labels_file.exists():
            raise ValueError(
                f"{self.labels_file} holds labels, which may be paid for or corrected. To train on them, give "
                f"`labels={str(self.labels_file)!r}` in place of `llm=`. For new ones, move it."
            )
        if self.llm.llm is not None:
            asking: dict[str, Any] = {"llm": replace(self.llm, llm_limit=None), "llm_cache": self.journal}
            self.analyzer = Analyzer(self.runner, [], self.checks, self.language, self.redact, **asking)
        elif models or without_default(self.checks):
            self.analyzer = Analyzer(self.runner, models, without_default(self.checks), self.language, self.redact)

    def choose(self, tickets: Iterable[Ticket], most: int) -> list[Ticket]:
        """Return a sample of the tickets, or those that the file labels."""
        name = source_name(self.runner.source)
        if self.saved:
            return sample(
                self.saved.labelled(tickets, name),
                max(most, len(self.saved.labels)),
                f"{name}, where {self.saved.name} labels it,",
            )
        chosen = sample(tickets, max(most, self.llm.llm_limit or 0), name)
        for ticket in unique(chosen if self.is_remote else ()):  # saved labels find their tickets by id
            ticket.read(len)
        return chosen

    def ask(self, tickets: list[Ticket], support: Any) -> tuple[list[Ticket], dict[str, Check], list[Scores]]:
        """Return the tickets that the teacher scored, its checks, and its scores. A killed run resumes."""
        if self.analyzer is None:
            return tickets, {}, [{} for _ in tickets]
        if self.llm.llm is not None:
            limit = self.llm.llm_limit or LLM_LIMIT
            tickets = varied(tickets, limit, support) if support else tickets[:limit]
        answered = list(self.analyzer.judgements(tickets, None if self.saved else self.journal))
        judged = [(ticket, judgement) for ticket, judgement in answered if "error" not in judgement]
        if errors := [judgement["error"] for _, judgement in answered if "error" in judgement]:
            message = f"{len(errors):,} of {len(answered):,} tickets could not be judged. {errors[0]}"
            if len(judged) < FEWEST_TICKETS:
                raise ValueError(
                    f"{message} Distillation needs {FEWEST_TICKETS} or more. Run it again, or use another model."
                )
            self.failures = len(errors)
            logger.warning(message + f" To retry only those, move {LABELS_FILE} and run again." * bool(self.llm.llm))
        if self.is_remote:
            self._save(self.analyzer, answered)
        return [ticket for ticket, _ in judged], *self._checks_and_scores(self.analyzer, judged)

    def _save(self, analyzer: Analyzer, judged: Sequence[Judged]) -> None:
        with open_output(self.labels_file) as stream:
            lines = (analyzer.analysis(*each)[0].to_line() for each in judged)
            stream.writelines(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        logger.info(f"Saved the labels in {self.labels_file}. You can correct them, and train again with `labels=`.")

    @staticmethod
    def _checks_and_scores(analyzer: Analyzer, judged: Sequence[Judged]) -> tuple[dict[str, Check], list[Scores]]:
        """Return the teacher's checks and scores. The `risk` of a judge without `RISK_CHECK` becomes that check."""
        declared = {check.name: check for check in analyzer.judge.info.checks}
        scores = [dict(judgement.get("checks", {})) for _, judgement in judged]
        if not declared and RISK_CHECK not in scores[0] and any(judgement.get("risk") for _, judgement in judged):
            for each, (_, judgement) in zip(scores, judged, strict=True):
                each[RISK_CHECK] = {"score": judgement["risk"]}
        if not scores[0] or any(each.keys() != scores[0].keys() for each in scores):
            raise ValueError("A teacher must give a risk or checks, and the same checks for every ticket.")
        built_in = {check.name: check for check in CHECKS}
        return {name: (built_in | declared).get(name, Check(name, "", (), risk=0.0)) for name in scores[0]}, scores
