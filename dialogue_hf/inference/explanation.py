"""One decision of a ranker, with what led to it."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from dialogue_common.common_processing import Features
from irrgn_hf.items import Item, restore_spacing
from irrgn_hf.pipeline_irrgn import RankedCandidate

from ..data.plain import record_of
from ..data.records import RecordFields
from ..rankers.irrgn import PipelineRanker
from .loading import Model
from .ranking import Reranker
from .runner import Runner

MAX_CANDIDATES = 1000
MAX_TURNS = 12  # that are left out in turn, each at the cost of one more ranking


@dataclass
class TurnEffect:
    change: float  # what the turn adds to the chosen reply's lead
    winner: int  # the best candidate without it
    points: float = 0.0  # what it adds to the chosen reply's score


@dataclass
class Explanation:
    turns: list[str]  # those that the model saw
    dropped_turns: int
    ranking: list[RankedCandidate]  # the pipeline's result
    edges: np.ndarray | None  # (turns, turns + options, types)
    attention: dict[str, np.ndarray]  # `before` and `after`, each (options, options): the mean over heads
    effects: dict[int, TurnEffect] = field(default_factory=dict)  # by the place in `turns`
    nli_lead: float | None = None  # the chosen reply's lead by the NLI head alone, where layers correct that

    @property
    def lead(self) -> float | None:
        """The chosen reply's logit less that of its best rival, if it has one."""
        return _lead(self.ranking, self.ranking[0]["index"]) if len(self.ranking) > 1 else None


def _lead(ranking: list[RankedCandidate], chosen: int) -> float:
    logits: dict[int, float] = {entry["index"]: entry["logit"] for entry in ranking}
    return logits.pop(chosen) - max(logits.values())


def _rank(reranker: Reranker, items: list[Item]) -> list[list[RankedCandidate]]:
    answers = reranker.score(items) if items else []
    return [reranker.ranked(item, scores, whole=True) for item, scores in zip(items, answers, strict=True)]


def _effects(reranker: Reranker, item: Item, decision: Explanation, logged: set[str]) -> dict[int, TurnEffect]:
    """Rank the record again without each of its last turns. The other turns keep their sides."""
    if (lead := decision.lead) is None:
        return {}
    ablated = {}
    for turn in range(len(decision.turns))[-MAX_TURNS:]:
        kept = [place for place in range(len(item.turns)) if place != decision.dropped_turns + turn]
        rest = replace(item, turns=[item.turns[at] for at in kept], senders=[item.sides[at] for at in kept])
        if any(text.strip() for text in rest.turns):
            ablated[turn] = reranker.read(RecordFields(record_of(rest)), logged)
    chosen = decision.ranking[0]
    return {
        turn: TurnEffect(
            lead - _lead(ranking, chosen["index"]),
            ranking[0]["index"],
            chosen["score"] - next(entry["score"] for entry in ranking if entry["index"] == chosen["index"]),
        )
        for turn, ranking in zip(ablated, _rank(reranker, list(ablated.values())), strict=True)
    }


@torch.no_grad()
def _look_inside(pipe: Any, features: Features, decision: Explanation) -> None:
    """Fill in the ranking, and what IRRGN's layers did, from one pass of the model."""
    batch = {name: tensor.to(pipe.device) for name, tensor in pipe.processor.collate([features]).items()}
    margins, first = [], int(bool(features["context"]))  # the context's node is no turn
    with ExitStack() as hooks:
        if nli := getattr(pipe.model.head, "nli", None):
            hooks.enter_context(nli.register_forward_hook(lambda _, __, scores: margins.append(scores[0])))
        output = pipe.run_model(batch, output_attentions=True)
    output = {name: values[0].float().cpu() for name, values in output.items()}
    decision.ranking = pipe.postprocess({**output, "features": features})
    if "edge_type_probabilities" in output:
        decision.edges = output["edge_type_probabilities"][first:, first:].numpy()
    present = [when for when in ("before", "after") if f"attention_{when}" in output]
    decision.attention = {when: output[f"attention_{when}"].mean(0).numpy() for when in present}
    if margins and decision.lead is not None:
        by_nli = pipe.postprocess({"logits": margins[0], "features": features})
        decision.nli_lead = _lead(by_nli, decision.ranking[0]["index"])


def explain(pipe: Model | Reranker, record: Any) -> Explanation:
    """Rank one record with any ranker, and find what each turn, and any of IRRGN's layers, added."""
    reranker, logged = pipe if isinstance(pipe, Reranker) else Reranker(Runner([]), pipe), set[str]()
    item, ranker = reranker.read(record, logged), reranker.ranker
    if len(item.candidates) > MAX_CANDIDATES:
        raise ValueError("it has over 1,000 candidates, and the attention grows with their square. Give fewer.")
    features = ranker.encode(record) if isinstance(ranker, PipelineRanker) else None
    kept = len(features["utterance_mask"]) - bool(features["context"]) if features else len(item.turns)
    decision = Explanation([restore_spacing(turn) for turn in item.turns[-kept:]], len(item.turns) - kept, [], None, {})
    if features and isinstance(ranker, PipelineRanker) and getattr(ranker.pipe.model.config, "scorer", False):
        _look_inside(ranker.pipe, features, decision)
    else:
        (decision.ranking,) = _rank(reranker, [item])
    decision.effects = _effects(reranker, item, decision, logged)
    return decision
