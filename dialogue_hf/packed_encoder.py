"""Running a BERT on many short texts with no padding, and only as far as their vectors need."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

PACKED_FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")
CPU_TOKENS, GPU_TOKENS = 1024, 65536  # in one pass. A CPU is fastest while the activations fit in its cache.


def can_pack(encoder: Any) -> bool:
    config = encoder.config
    return config.model_type in PACKED_FAMILIES and not (config.is_decoder or encoder.training)


def _passes(order: Sequence[int], rows: Sequence[Sequence[int]], budget: int) -> Iterator[list[int]]:
    chosen, size = [], 0
    for index in order:
        chosen.append(index)
        if (size := size + len(rows[index])) >= budget:
            yield chosen
            chosen, size = [], 0
    if chosen:
        yield chosen


def _attend(attention: Any, asking: Tensor, states: Tensor, runs: list[tuple[int, int]]) -> Tensor:
    """Attention within each text. `runs` are (texts, length), and `asking` is all tokens, or one for each text."""
    sizes, heads = [count * length for count, length in runs], (attention.num_attention_heads, -1)
    asked = sizes if asking is states else [count for count, _ in runs]
    queries = attention.query(asking)[0].unflatten(-1, heads).split(asked)
    keys, values = (layer(states)[0].unflatten(-1, heads).split(sizes) for layer in (attention.key, attention.value))
    contexts = [
        nn.functional.scaled_dot_product_attention(*(each.unflatten(0, (count, -1)).transpose(1, 2) for each in parts))
        .transpose(1, 2)
        .reshape(-1, states.shape[-1])
        for (count, _), *parts in zip(runs, queries, keys, values, strict=True)
    ]
    return torch.cat(contexts)[None]


def _one_pass(encoder: Any, rows: list[Sequence[int]], segments: list[int], offset: int, pooling: str) -> Tensor:
    lengths = torch.tensor(list(map(len, rows)), device=encoder.device)
    starts, runs = lengths.cumsum(0) - lengths, [(len(list(same)), length) for length, same in groupby(map(len, rows))]
    ids = lengths.new_tensor([token for row in rows for token in row])
    positions = torch.arange(len(ids), device=ids.device) - starts.repeat_interleave(lengths) + offset
    types = lengths.new_tensor(segments).repeat_interleave(lengths)
    states = encoder.embeddings(input_ids=ids[None], token_type_ids=types[None], position_ids=positions[None])
    for layer in encoder.encoder.layer:
        # Of the last layer, only the first token's result may be needed.
        asking = states[:, starts] if pooling == "cls" and layer is encoder.encoder.layer[-1] else states
        attended = layer.attention.output(_attend(layer.attention.self, asking, states, runs), asking)
        states = layer.output(layer.intermediate(attended), attended)
    if pooling == "cls":
        return states[0]
    return torch.cat(
        [
            part.unflatten(0, run).mean(1)
            for run, part in zip(runs, states[0].split([n * m for n, m in runs]), strict=True)
        ]
    )


@torch.inference_mode()
def packed_vectors(model: Any, rows: Sequence[Sequence[int]], segments: Sequence[int], pooling: str) -> Tensor:
    """Return (rows, hidden) from the encoder of one of our models: each row's first vector (`cls`), or its `mean`."""
    encoder, order = model.encoder, sorted(range(len(rows)), key=lambda index: len(rows[index]))
    vectors = torch.empty(len(rows), encoder.config.hidden_size, device=encoder.device, dtype=model.dtype)
    for chosen in _passes(order, rows, CPU_TOKENS if encoder.device.type == "cpu" else GPU_TOKENS):
        given = [rows[index] for index in chosen], [segments[index] for index in chosen]
        vectors[chosen] = _one_pass(encoder, *given, model.config.position_offset, pooling).to(vectors.dtype)
    return vectors
