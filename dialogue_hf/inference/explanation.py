"""One decision of a ranker, with what led to it."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from irrgn_hf.items import Item, read_item, restore_spacing

MAX_TURNS = 12  # that are left out in turn, each at the cost of one more ranking


@dataclass
class TurnEffect:
    change: float  # what the turn adds to the chosen reply's lead
    winner: int  # the best candidate without it


@dataclass
class Explanation:
    turns: list[str]  # those that the model saw
    dropped_turns: int
    ranking: list[dict[str, Any]]  # the pipeline's result
    edges: np.ndarray | None  # (turns, turns + options, types)
    attention: dict[str, np.ndarray]  # `before` and `after`, each (options, options): the mean over heads
    effects: dict[int, TurnEffect] = field(default_factory=dict)  # by the place in `turns`
    nli_lead: float | None = None  # the chosen reply's lead by the NLI head alone, where layers correct that

    @property
    def lead(self) -> float | None:
        """The chosen reply's logit less that of its best rival, if it has one."""
        return _lead(self.ranking, self.ranking[0]["index"]) if len(self.ranking) > 1 else None


def _lead(ranking: list[dict[str, Any]], chosen: int) -> float:
    logits: dict[int, float] = {entry["index"]: entry["logit"] for entry in ranking}
    return logits.pop(chosen) - max(logits.values())


def _effects(pipe: Any, item: Item, decision: Explanation) -> dict[int, TurnEffect]:
    """Rank the record again without each of its last turns. The other turns keep their sides."""
    if (lead := decision.lead) is None:
        return {}
    messages = [{"role": side, "content": text} for side, text in zip(item.sides, item.turns, strict=True)]
    beside = {"candidates": item.candidates, "context": item.context, "system": item.instructions}
    effects = {}
    for turn in range(len(decision.turns))[-MAX_TURNS:]:
        rest = [message for place, message in enumerate(messages) if place != decision.dropped_turns + turn]
        if any(message["content"].strip() for message in rest):
            ranking = pipe({**beside, "dialogue": rest}, top_k=None, threshold=None)
            effects[turn] = TurnEffect(lead - _lead(ranking, decision.ranking[0]["index"]), ranking[0]["index"])
    return effects


def explain(pipe: Any, record: Any) -> Explanation:
    """Run any `response-selection` pipeline's model on one record."""
    features = pipe.processor.encode(record, with_labels=False)
    if len(features["candidates"]) > 1000:
        raise ValueError("it has over 1,000 candidates, and the attention grows with their square. Give fewer.")
    batch = {name: tensor.to(pipe.device) for name, tensor in pipe.processor.collate([features]).items()}
    head, margins = getattr(pipe.model, "head", None), []
    with torch.no_grad(), ExitStack() as hooks:
        if head and getattr(head, "nli", None) and head.scorer:
            hooks.enter_context(head.nli.register_forward_hook(lambda _, __, scores: margins.append(scores[0])))
        output = {k: v[0].float().cpu() for k, v in pipe.model(**batch, output_attentions=True).items()}
    first = int(bool(features["context"]))  # the context's node is no turn
    item, kept = read_item(record), len(features["utterance_mask"]) - first
    edges = output.get("edge_type_probabilities")
    decision = Explanation(
        turns=[restore_spacing(turn) for turn in item.turns[-kept:]],
        dropped_turns=len(item.turns) - kept,
        ranking=pipe.postprocess(*pipe.model_outputs([features])),
        edges=None if edges is None else edges[first:, first:].numpy(),
        attention={
            w: output[f"attention_{w}"].mean(0).numpy() for w in ("before", "after") if f"attention_{w}" in output
        },
    )
    decision.effects = _effects(pipe, item, decision)
    if margins and decision.lead is not None:
        alone = pipe.postprocess({"logits": margins[0], "features": features})
        decision.nli_lead = _lead(alone, decision.ranking[0]["index"])
    return decision
