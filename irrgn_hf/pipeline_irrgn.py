"""The `response-selection` pipeline."""

import inspect
from collections.abc import Sequence
from numbers import Real
from typing import Any

from dialogue_common.common_pipeline import DialoguePipeline, windows

from .cross_encoder import CrossEncoderMethods
from .processing_irrgn import IRRGNProcessor

NO_FIT = (
    "This model gives no `fit`, since it scores a candidate only beside the others. Train one with --fit_weight 1 in "
    "the 'shared' or 'pairs' layout. An ONNX export may only need to be made again."
)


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
        elif not self.model.config.has_fit:
            raise ValueError(NO_FIT)

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        takes = inspect.signature(self.model.forward).parameters.values()  # a subclass's may have no `output_fit`
        asks = any(each.name == "output_fit" or each.kind == each.VAR_KEYWORD for each in takes)
        output = self.model(**input_tensors, **({"output_fit": True} if asks else {}))
        return {name: output[name] for name in ("logits", "fit_logits") if name in output}

    def postprocess(
        self, model_outputs: Any, top_k: int | None = None, threshold: float | None = None, **_: Any
    ) -> list[dict[str, Any]]:
        features = model_outputs["features"]
        texts, truncated = features["candidates"], features["truncated"]
        row = model_outputs["logits"][: len(texts)].double()
        logits, scores = row.tolist(), row.softmax(dim=0).tolist()
        fits: list[Any] = [None] * len(texts)
        if threshold is not None or "fit_logits" in model_outputs:
            fits = self._own_logits(model_outputs, threshold is not None).double().sigmoid().tolist()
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
            if threshold is None or fits[i] >= threshold
        ][:top_k]

    def _own_logits(self, model_outputs: Any, needs_calibration: bool = False) -> Any:
        if "fit_logits" not in model_outputs:
            raise ValueError(NO_FIT)
        if needs_calibration and self.model.config.fit_scale is None:
            self.processor.say_once(
                "This model's `fit` is not calibrated, so choose the threshold on your own chats. Training with "
                "--fit_weight 1 calibrates it."
            )
        return model_outputs["fit_logits"][: len(model_outputs["features"]["candidates"])]

    def fit_logits(self, records: Sequence[Any], batch_size: int | None = None) -> list[list[float]]:
        """Return the log odds behind each candidate's `fit`, in the order given."""
        rows: list[list[float]] = []
        encoded = (self.preprocess(record, position) for position, record in enumerate(records))
        for features in windows(encoded, lambda item: item["length"]):
            found: dict[int, Any] = {}
            for batch in self.batches(features, batch_size, None):
                found.update(zip(batch, self.model_outputs([features[index] for index in batch]), strict=True))
            rows += [self._own_logits(found[index]).tolist() for index in range(len(features))]
        return rows
