"""Training on a frozen encoder, whose node vectors are computed once."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from tqdm import tqdm

from ..inference.vectors import encoder_stamp
from ..notices import logger
from .arguments import Settings

BATCH_ITEMS = 16
Inputs = dict[str, Any]
Collate = Callable[[Sequence[Inputs]], dict[str, Tensor]]


class VectorFolder:
    """A file for each record, named by a hash of all that its vectors depend on. So any change can only miss."""

    def __init__(self, folder: str, model: Any) -> None:
        self.folder, self.stamp = Path(folder), encoder_stamp(model)
        self.folder.mkdir(parents=True, exist_ok=True)

    def _path(self, inputs: Inputs) -> Path:
        # The text, the tokenizer, the layout, the pooling and the limits all show in the inputs.
        return self.folder / f"{hashlib.sha256(self.stamp + json.dumps(inputs).encode()).hexdigest()}.safetensors"

    def read(self, inputs: Inputs) -> Tensor | None:
        try:
            return load(self._path(inputs).read_bytes())["vectors"]
        except (FileNotFoundError, SafetensorError):  # a file that was cut short does not load
            return None

    def write(self, inputs: Inputs, vectors: Tensor) -> None:
        self._path(inputs).write_bytes(save({"vectors": vectors}))


def use_vector_cache(
    settings: Settings, model: Any, processor: Any, data: dict[str, datasets.Dataset]
) -> tuple[dict[str, datasets.Dataset], Collate]:
    """Return the data and the collator for `Trainer`: with `--cache_vectors`, ones that skip the encoder."""
    if not settings.script.cache_vectors:
        return data, processor.collate
    model.requires_grad_(False)  # the role embedding lies below the encoder
    model.head.requires_grad_(True)
    folder = VectorFolder(settings.script.vector_dir, model) if settings.script.vector_dir else None
    model.to(settings.training.device).eval()
    vectors: list[Tensor] = []
    numbered = {}
    with settings.training.main_process_first(desc="caching vectors") if folder else nullcontext():
        for name, dataset in data.items():
            numbered[name] = dataset.add_column("number", range(len(vectors), len(vectors) + len(dataset)))
            vectors += _split_vectors(model, processor, dataset.to_list(), folder, name)
    return numbered, partial(_collate, processor.collate, model.node_mask, vectors)


def _split_vectors(
    model: Any, processor: Any, items: list[Inputs], folder: VectorFolder | None, name: str
) -> list[Tensor]:
    """Return each item's (nodes, hidden) vectors."""
    inputs = [{key: item[key] for key in processor.model_input_names if key in item} for item in items]
    vectors = {}
    if folder:
        vectors = {index: found for index, each in enumerate(inputs) if (found := folder.read(each)) is not None}
        logger.info(f"{len(vectors)} of {len(items)} {name} records have their vectors in {folder.folder}.")
    missing = sorted(set(range(len(items))) - vectors.keys(), key=lambda index: -items[index]["length"])
    for start in tqdm(range(0, len(missing), BATCH_ITEMS), desc=f"Caching {name}", delay=2):
        chosen = missing[start : start + BATCH_ITEMS]
        batch = {key: value.to(model.device) for key, value in processor.collate([inputs[i] for i in chosen]).items()}
        with torch.no_grad():
            nodes = model.node_vectors(**batch)
        for index, row, mask in zip(chosen, nodes, model.node_mask(batch), strict=True):
            vectors[index] = row[mask].cpu()
            if folder:
                folder.write(inputs[index], vectors[index])
    return [vectors[index] for index in range(len(items))]


def _collate(
    collate: Collate, node_mask: Callable[[Any], Tensor], vectors: list[Tensor], items: Sequence[Inputs]
) -> dict[str, Tensor]:
    batch = collate(items)
    mask = node_mask(batch)
    nodes = torch.zeros(*mask.shape, vectors[0].shape[-1])
    nodes[mask] = torch.cat([vectors[item["number"]] for item in items])
    return {**batch, "cached_vectors": nodes}
