"""One decision of IRRGN, with what led to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from irrgn_hf.items import read_item, restore_spacing


@dataclass
class Explanation:
    turns: list[str]  # those that the model saw
    dropped_turns: int
    ranking: list[dict[str, Any]]  # the pipeline's result
    edges: np.ndarray | None  # (turns, turns + options, types)
    attention: dict[str, np.ndarray]  # `before` and `after`, each (options, options): the mean over heads


def explain(pipe: Any, record: Any) -> Explanation:
    """Run a `response-selection` pipeline's model on one record."""
    features = pipe.processor.encode(record, with_labels=False)
    if len(features["candidates"]) > 1000:
        raise ValueError("it has over 1,000 candidates, and the attention grows with their square. Give fewer.")
    batch = {name: tensor.to(pipe.device) for name, tensor in pipe.processor.collate([features]).items()}
    with torch.no_grad():
        output = {k: v[0].float().cpu() for k, v in pipe.model(**batch, output_attentions=True).items()}
    turns, kept = read_item(record).turns, len(features["utterance_mask"])
    edges = output.get("edge_type_probabilities")
    return Explanation(
        turns=[restore_spacing(turn) for turn in turns[-kept:]],
        dropped_turns=len(turns) - kept,
        ranking=pipe.postprocess({"logits": output["logits"], "features": features}),
        edges=None if edges is None else edges.numpy(),
        attention={
            w: output[f"attention_{w}"].mean(0).numpy() for w in ("before", "after") if f"attention_{w}" in output
        },
    )
