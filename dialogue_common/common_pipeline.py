"""A pipeline that batches by length."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self, TypeVar

from transformers import Pipeline

from .common_processing import Features, as_records, is_list, is_row

# Records are sorted within a window of at most this size, so a stream of any length needs the same memory.
WINDOW_RECORDS, WINDOW_TOKENS = 256, 500_000
BATCH_SIZE = 32
BATCH_TOKENS = 16384
OPTIONS = ("batch_size", "batch_tokens", "max_length", "top_k", "num_workers")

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


def in_batches(work: Callable[[list[T]], list[Any]], items: Sequence[T], batches: Iterable[list[int]]) -> list[Any]:
    """Apply `work` to each batch of positions in `items`, and return its results in the items' order."""
    results: dict[int, Any] = {}
    for batch in batches:
        results.update(zip(batch, work([items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]


class DialoguePipeline(Pipeline):
    """One record gives one result, a list, array or DataFrame a list, and any other iterable an iterator, in order.

    These options can be given to the pipeline, or to one call.

    Args:
        batch_size: The most records in one batch.
        batch_tokens: The most padded tokens in one batch.
        max_length: The most tokens in one sequence, in place of the model's own limit.
        top_k: Keep only the best so many candidates, labels or ratings.
        num_workers: Taken as the stock pipelines take it. No worker starts: the tokenizer has its own threads.
    """

    _load_processor = None  # where there is one: for another kind of model, `__init__` has the better message
    _load_tokenizer = False
    _load_image_processor = False
    _load_video_processor = False
    _load_feature_extractor = False
    model_task: ClassVar[str]
    processor_class: ClassVar[Any]
    processor: Any
    _preprocess_params: dict[str, Any]
    _postprocess_params: dict[str, Any]
    # The options that replace a field of the config, and those that `postprocess` takes.
    config_options: ClassVar[tuple[str, ...]] = ("max_length",)
    result_options: ClassVar[tuple[str, ...]] = ("top_k",)

    def __init__(self, model: Any, **kwargs: Any) -> None:
        expected = self.model_task
        if getattr(self.settings_of(model), "pipeline_task", None) != expected:
            raise ValueError(
                f"The {expected} pipeline cannot run a '{model.config.model_type}' model. Pass a checkpoint trained "
                "for this task, or a model made with from_encoder_pretrained. To rank with an NLI classifier as it "
                "is, call dialogue_hf.load(name) (dhf.load)."
            )
        super().__init__(model, **kwargs)
        if self.tokenizer is None:
            raise ValueError(f"The {expected} pipeline needs the model's processor. Pass processor=...")
        self.processor = self._processor_for(self._preprocess_params)
        self.task = expected
        model.eval()

    def settings_of(self, model: Any) -> Any:
        """Return the config that says how text is laid out for the model."""
        return model.config

    def _processor_for(self, fields: dict[str, Any]) -> Any:
        config = self.settings_of(self.model)
        if fields:
            config = copy.copy(config)
            config.update(fields)
            config.check()
        return self.processor_class(self.tokenizer, config)

    def check_option(self, name: str, value: Any) -> None:
        if not hasattr(value, "__index__") or value < (name != "num_workers"):
            raise ValueError(f"{name} is {value!r}. Use a whole number from 1, or None.")

    def _sanitize_parameters(self, **parameters: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        given = {name: value for name, value in parameters.items() if value is not None}
        known = dict.fromkeys((*OPTIONS, *self.config_options, *self.result_options))
        for name, value in given.items():
            if name not in known:
                raise TypeError(f"The {self.model_task} pipeline has no option {name!r}. It has: {', '.join(known)}.")
            self.check_option(name, value)
        before, during, after = (
            {name: given[name] for name in names if name in given}
            for names in (self.config_options, ["batch_tokens"], self.result_options)
        )
        return before, during, after

    def with_options(self, **options: Any) -> Self:
        """Return a copy that shares the model, so that calls in other threads keep their own options."""
        before, _, after = self._sanitize_parameters(**options)
        pipe = copy.copy(self)
        if before:
            pipe._preprocess_params = self._preprocess_params | before
            pipe.processor = self._processor_for(pipe._preprocess_params)
        pipe._postprocess_params = {k: v for k, v in self._postprocess_params.items() if k not in options} | after
        return pipe

    def __call__(
        self, inputs: Any, *, batch_size: int | None = None, batch_tokens: int | None = None, **options: Any
    ) -> Any:
        if is_row(inputs) or isinstance(inputs, str) or not (hasattr(inputs, "__iter__") or hasattr(inputs, "__len__")):
            return self([inputs], batch_size=batch_size, batch_tokens=batch_tokens, **options)[0]
        pipe = self.with_options(**options) if options else self
        records = as_records(inputs)
        results = pipe._stream(enumerate(records), batch_size, batch_tokens)
        return list(results) if is_list(records) else results

    def _stream(self, records: Iterator[Any], batch_size: int | None, batch_tokens: int | None) -> Iterator[Any]:
        encoded = (self.preprocess(record, position) for position, record in records)
        for features in windows(encoded, lambda item: item["length"]):
            yield from self.run_features(features, batch_size, batch_tokens)

    def run_features(self, features: Sequence[Features], size: int | None, tokens: int | None) -> list[Any]:
        """Return the results of any number of encoded records, in their order."""
        return in_batches(self.run_batch, features, self.batches(features, size, tokens))

    def batches(self, features: Sequence[Features], size: int | None, tokens: int | None) -> Iterator[list[int]]:
        """Yield `batches_by_length`, with this pipeline's limits where none are given."""
        tokens = tokens or self._forward_params.get("batch_tokens") or BATCH_TOKENS
        return batches_by_length(features, size or self._batch_size or BATCH_SIZE, tokens)

    def run_batch(self, features: Sequence[Features]) -> list[Any]:
        """Return the result of each encoded record."""
        return [self.postprocess(output, **self._postprocess_params) for output in self.model_outputs(features)]

    def model_outputs(self, features: Sequence[Features]) -> list[dict[str, Any]]:
        """Return what `postprocess` takes for each encoded record."""
        outputs = self.forward(self.processor.collate(features))
        if outputs["logits"].isnan().any():
            raise ValueError("The model's scores are NaN. Its training diverged, or it needs float32.")
        return [
            {name: outputs[name][row] for name in outputs} | {"features": item} for row, item in enumerate(features)
        ]

    def preprocess(self, input_: Any, position: int = 0) -> Features:
        return self.processor.encode_named(input_, position, with_labels=False)

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return {"logits": self.model(**input_tensors).logits}

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        # The stock method leaves the processor out.
        self.model.save_pretrained(save_directory, **kwargs)
        self._processor_for({}).save_pretrained(save_directory)
