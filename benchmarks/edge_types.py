"""What IRRGN's learned edge types respond to, and whether the layers above the NLI head change any decision.

python -m benchmarks.edge_types runs/mutual_small data/mutual/dev
"""

import argparse
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy import stats
from tqdm import tqdm

from dialogue_hf.data.records import Record
from dialogue_hf.data.replies import read_replies
from dialogue_hf.inference.loading import load
from dialogue_hf.output import write_json
from dialogue_hf.training.run import exit_on_error
from irrgn_hf import IRRGNProcessor
from irrgn_hf.items import SPEAKER_TAG, read_item
from irrgn_hf.metrics.ranking import recall_at_k

FARTHEST = 4  # longer distances count as this one


def speaker(text: str) -> str | None:
    tag = SPEAKER_TAG.match(text.strip())
    return tag[0][0].lower() if tag else None


def edge_facts(record: Any, kept_turns: int, answer: int) -> Iterator[tuple[int, int, dict[str, Hashable]]]:
    """Yield each edge's source and target node, and what is true of it. An option counts as the next turn."""
    item = read_item(record)
    speakers = [speaker(text) for text in item.turns + item.candidates][len(item.turns) - kept_turns :]
    for source in range(kept_turns):
        for target in range(len(speakers)):
            if source != target:
                pair = (speakers[source], speakers[target])
                facts: dict[str, Hashable] = {
                    "to_option": target >= kept_turns,
                    "distance": max(-FARTHEST, min(FARTHEST, min(target, kept_turns) - source)),
                    "speakers": pair,
                    "right_option": target - kept_turns == answer,
                }
                yield source, target, facts


def variance_explained(types: np.ndarray, groups: Sequence[Hashable]) -> float | None:
    """Return the share of the variance of (edges, types) that lies between groups, less what chance puts there.

    This is Kelley's ε². It is `None` where the types do not vary, or no group has two edges.
    """
    numbers: dict[Hashable, int] = {}
    index = np.array([numbers.setdefault(group, len(numbers)) for group in groups])
    if len(numbers) == len(types) or np.ptp(types, axis=0).max() < 1e-6:
        return None
    means = np.stack([np.bincount(index, column) for column in types.T], axis=1) / np.bincount(index)[:, None]
    within = ((types - means[index]) ** 2).sum() / (len(types) - len(numbers))
    return float(1 - within / types.var(axis=0, ddof=1).sum())


def summarise_edges(types: np.ndarray, facts: list[dict[str, Hashable]]) -> dict[str, Any]:
    """Describe all edges, and then each kind alone, so that the kind does not pass for distance or speaker."""
    to_option = np.array([each["to_option"] for each in facts])
    parts = {
        "all": (np.ones_like(to_option), ["to_option"]),
        "to_utterances": (~to_option, ["distance", "speakers", "target"]),
        "to_options": (to_option, ["distance", "speakers", "right_option", "target"]),
    }
    summary = {}
    for name, (chosen, factors) in parts.items():
        if chosen.any():
            some, rows = types[chosen], [each for each, taken in zip(facts, chosen, strict=True) if taken]
            summary[name] = {
                "edges": len(some),
                # 1 if one type takes all, and T if all are used alike.
                "types_in_use": float(np.exp(stats.entropy(np.bincount(some.argmax(axis=1))))),
                "likeliest_probability": float(some.max(axis=1).mean()),
                **{factor: variance_explained(some, [row[factor] for row in rows]) for factor in factors},
            }
    return summary


@torch.no_grad()
def study(model: Any, records: Sequence[Record], batch_of: Callable[[int], dict[str, torch.Tensor]]) -> dict[str, Any]:
    """Run the model on each labelled record. `batch_of` gives the batch that holds only the record at an index."""
    types, facts, decisions = [], [], []
    for index, record in enumerate(tqdm(records, desc="Studying", delay=2)):
        batch = {name: tensor.to(model.device) for name, tensor in batch_of(index).items()}
        if "labels" not in batch:
            raise record.error("it is unlabelled. Give it 'answers' (a letter) or 'label' (an index).")
        answer, count = int(batch["labels"]), batch["utterance_mask"].shape[1]
        if "cached_vectors" not in batch:
            inputs = {name: tensor for name, tensor in batch.items() if name not in IRRGNProcessor.loss_inputs}
            batch["cached_vectors"] = model.node_vectors(**inputs)
        output = model(**batch, output_attentions=True)
        if output.edge_type_probabilities is not None:
            edges = output.edge_type_probabilities[0].double().cpu().numpy()
            for source, target, known in edge_facts(record.data, count, answer):
                types.append(edges[source, target])
                facts.append({**known, "target": (index, target)})
        if model.head.nli is not None:
            whole = output.logits[0].cpu().numpy()
            margin = model.head.nli(batch["cached_vectors"][:, count:])[0].float().cpu().numpy()
            decisions.append({
                "recall_at_1": recall_at_k(whole, answer, 1),
                "nli_head_recall_at_1": recall_at_k(margin, answer, 1),
                "changed_choices": whole.argmax() != margin.argmax(),
                "margin_spread": margin.std(),
                "correction_spread": (whole - margin).std(),
            })  # fmt: skip
    result: dict[str, Any] = {"items": len(records)}
    if decisions:
        result["decisions"] = {name: float(np.mean([each[name] for each in decisions])) for name in decisions[0]}
    if types:
        result["edges"] = summarise_edges(np.array(types), facts)
    return result


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="An IRRGN checkpoint.")
    parser.add_argument("data", help="Labelled records, as `dialogue-hf rank` reads them.")
    args = parser.parse_args(argv)
    records = list(read_replies(args.data))
    if not records:
        raise ValueError(f"{args.data} holds no records. Check the path.")
    pipe = load(args.model, task="rank")
    if not hasattr(pipe.model, "head"):
        raise ValueError(f"{args.model} is no IRRGN model. Give a folder that run_mutual.py wrote.")
    features = [record.read(pipe.processor.encode) for record in records]
    write_json(None, study(pipe.model, records, lambda index: pipe.processor.collate([features[index]])))


if __name__ == "__main__":
    exit_on_error(main)
