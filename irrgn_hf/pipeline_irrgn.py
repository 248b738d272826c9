"""The `response-selection` pipeline."""

import inspect
from collections.abc import Sequence
from functools import cache
from numbers import Real
from typing import Any, TypedDict

import torch

from dialogue_common.common_pipeline import DialoguePipeline, in_batches, windows

from .cross_encoder import CrossEncoderMethods
from .processing_irrgn import IRRGNProcessor

NO_FIT = (
    "This model gives no `fit`, since it scores a candidate only beside the others. Train one with fit_weight 1 in "
    "the 'shared' or 'pairs' layout. An ONNX export may only need to be made again."
)
UNCALIBRATED = (
    "This model's `fit` is not calibrated, so choose the threshold on your own chats. Training with fit_weight 1 "
    "calibrates it."
)


class RankedCandidate(TypedDict):
    index: int
    text: str
    score: float
    fit: float | None
    logit: float
    truncated: bool


def sorted_candidates(
    texts: Sequence[str],
    logits: Sequence[float],
    fits: Sequence[float | None],
    truncated: Sequence[bool],
    threshold: float | None = None,
) -> list[RankedCandidate]:
    """Return the candidates whose `fit` reaches any threshold, best first. A `score` is the softmax of all logits."""
    scores = torch.tensor(logits, dtype=torch.float64).softmax(dim=0).tolist()
    return [
        {
            "index": i,
            "text": texts[i],
            "score": scores[i],
            "fit": fits[i],
            "logit": logits[i],
            "truncated": truncated[i],
        }
        for i in sorted(range(len(texts)), key=lambda i: -logits[i])
        if threshold is None or (fits[i] or 0.0) >= threshold
    ]


@cache
def _takes_output_fit(model_class: Any) -> bool:
    """Whether the class's `forward` takes `output_fit`, as a subclass's may not."""
    parameters = inspect.signature(model_class.forward).parameters.values()
    return any(each.name == "output_fit" or each.kind == each.VAR_KEYWORD for each in parameters)


class ResponseSelectionPipeline(CrossEncoderMethods, DialoguePipeline):
    """Ranks the candidates of `{"dialogue": ..., "candidates": [...]}`, with any `"context"`.

    A result lists `{"index", "text", "score", "fit", "logit", "truncated"}`, best first. The scores of all candidates
    sum to 1. `fit` is the probability that this one is a fitting reply, whatever the others are, or `None` where the
    model has none. `truncated` says that the candidate, the dialogue or the context was cut.

    Args:
        threshold: Keep only the candidates whose `fit` is at least this. An empty result is "none of these".
        system_as_context: Whether system messages count as context, in place of the model's own setting.
        max_context_length: Likewise, the tokens that the context keeps.
    """

    model_task = "response-selection"
    processor_class = IRRGNProcessor
    config_options = ("max_length", "max_context_length", "system_as_context")
    result_options = ("top_k", "threshold")

    def check_option(self, name: str, value: Any) -> None:
        if name == "system_as_context":
            if not isinstance(value, bool):
                raise ValueError(f"system_as_context is {value!r}. Use True or False.")
        elif name != "threshold":
            super().check_option(name, value)
        elif not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise ValueError(f"threshold is {value!r}. Use a probability from 0 to 1, such as 0.5.")
        elif not self.processor.config.has_fit:
            raise ValueError(NO_FIT)

    def run_model(self, batch: Any, **options: Any) -> Any:
        """Return the model's output for a batch of tensors, with `fit_logits` where it has them."""
        model_class: type = type(self.model)
        return self.model(**batch, **options, **({"output_fit": True} if _takes_output_fit(model_class) else {}))

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        output = self.run_model(input_tensors)
        return {name: output[name] for name in ("logits", "fit_logits") if name in output}

    def postprocess(
        self, model_outputs: Any, top_k: int | None = None, threshold: float | None = None, **_: Any
    ) -> list[RankedCandidate]:
        texts, truncated = model_outputs["features"]["candidates"], model_outputs["features"]["truncated"]
        fits: list[float | None] = [None] * len(texts)
        if threshold is not None or "fit_logits" in model_outputs:
            fits = self._fit_logits(model_outputs).double().sigmoid().tolist()
        if threshold is not None and self.processor.config.fit_scale is None:
            self.processor.warn_once(UNCALIBRATED)
        logits = model_outputs["logits"][: len(texts)].tolist()
        return sorted_candidates(texts, logits, fits, truncated, threshold)[:top_k]

    def _fit_logits(self, model_outputs: Any) -> Any:
        if "fit_logits" not in model_outputs:
            raise ValueError(NO_FIT)
        return model_outputs["fit_logits"][: len(model_outputs["features"]["candidates"])]

    def fit_logits(self, records: Sequence[Any], batch_size: int | None = None) -> list[list[float]]:
        """Return the log-odds behind each candidate's `fit`, in the order given."""
        encoded = (self.preprocess(record, position) for position, record in enumerate(records))
        return [
            self._fit_logits(outputs).tolist()
            for features in windows(encoded, lambda item: item["length"])
            for outputs in in_batches(self.model_outputs, features, self.batches(features, batch_size, None))
        ]
