"""A pipeline that batches by length. Mirrored in both model packages: run `make mirror`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from transformers import Pipeline

from .common_processing import Features

# Records are sorted within a window of at most this size, so a stream of any length needs the same memory.
WINDOW_RECORDS, WINDOW_TOKENS = 256, 500_000
BATCH_SIZE = 32
BATCH_TOKENS = 16384

T = TypeVar("T")


def windows(items: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    window: list[T] = []
    tokens = 0
    for item in items:
        window.append(item)
        tokens += length(item)
        if len(window) == WINDOW_RECORDS or tokens >= WINDOW_TOKENS:
            yield window
            window, tokens = [], 0
    if window:
        yield window


def batches_by_length(features: Sequence[Features], batch_size: int, batch_tokens: int) -> Iterator[list[int]]:
    """Yield lists of positions, longest first. A padded batch stays within both limits, unless it is one record."""
    batch: list[int] = []
    rows = width = 0
    for index in sorted(range(len(features)), key=lambda index: -features[index]["length"]):
        sequences = features[index]["input_ids"]
        own_rows, own_width = len(sequences), max(map(len, sequences))
        rows, width = max(rows, own_rows), max(width, own_width)
        if batch and (len(batch) == batch_size or (len(batch) + 1) * rows * width > batch_tokens):
            yield batch
            batch, rows, width = [], own_rows, own_width
        batch.append(index)
    if batch:
        yield batch


class DialoguePipeline(Pipeline):
    """One record gives one result, a list gives a list, and any other iterable gives an iterator, all in order.

    Args:
        batch_size: The most records in one batch.
        batch_tokens: The most padded tokens in one batch.
    """

    _load_processor = True
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    model_task: ClassVar[str]
    processor_class: ClassVar[Any]
    processor: Any

    def __init__(self, model: Any, **kwargs: Any) -> None:
        super().__init__(model, **kwargs)
        expected = self.model_task
        if getattr(model.config, "pipeline_task", None) != expected:
            raise ValueError(
                f"The {expected} pipeline cannot run a '{model.config.model_type}' model. Pass a checkpoint trained "
                "for this task, or a model made with from_encoder_pretrained."
            )
        if self.tokenizer is None:
            raise ValueError(f"The {expected} pipeline needs the model's processor. Pass processor=...")
        self.processor = self.processor_class(self.tokenizer, model.config)
        self.task = expected
        model.eval()

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {key: parameters[key] for key in ("batch_tokens",) if key in parameters}, {}

    def __call__(self, inputs: Any, *, batch_size: int | None = None, batch_tokens: int | None = None) -> Any:
        if isinstance(inputs, Mapping | str) or not isinstance(inputs, Iterable):
            return self([inputs], batch_size=batch_size, batch_tokens=batch_tokens)[0]
        results = self._stream(enumerate(inputs), batch_size, batch_tokens)
        return list(results) if isinstance(inputs, list | tuple) else results

    def _stream(self, records: Iterator[Any], batch_size: int | None, batch_tokens: int | None) -> Iterator[Any]:
        encoded = (self.preprocess(record, position) for position, record in records)
        for features in windows(encoded, lambda item: item["length"]):
            results: dict[int, Any] = {}
            for batch in self.batches(features, batch_size, batch_tokens):
                results.update(zip(batch, self.run_batch([features[index] for index in batch]), strict=True))
            yield from (results[index] for index in range(len(features)))

    def batches(self, features: Sequence[Features], size: int | None, tokens: int | None) -> Iterator[list[int]]:
        """`batches_by_length`, with this pipeline's limits where none are given."""
        tokens = tokens or self._forward_params.get("batch_tokens") or BATCH_TOKENS
        return batches_by_length(features, size or self._batch_size or BATCH_SIZE, tokens)

    def run_batch(self, features: Sequence[Features]) -> list[Any]:
        """Return the result of each encoded record."""
        logits = self.forward(self.processor.collate(features))["logits"]
        if logits.isnan().any():
            raise ValueError("The model's scores are NaN. Its training diverged, or it needs float32.")
        return [self.postprocess({"logits": row, "features": item}) for row, item in zip(logits, features, strict=True)]

    def preprocess(self, input_: Any, position: int = 0) -> Features:
        return self.processor.encode_named(input_, position, with_labels=False)

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return {"logits": self.model(**input_tensors).logits}

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        # The stock method leaves the processor out.
        self.model.save_pretrained(save_directory, **kwargs)
        self.processor.save_pretrained(save_directory)
