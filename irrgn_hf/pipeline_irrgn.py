"""The `response-selection` pipeline."""

from typing import Any

from .common_pipeline import DialoguePipeline
from .processing_irrgn import IRRGNProcessor


class ResponseSelectionPipeline(DialoguePipeline):
    """Ranks the candidates of `{"dialogue": ..., "candidates": [...]}`.

    A result lists `{"index", "text", "score", "logit", "truncated"}`, best first. Without `top_k`, the scores sum
    to 1. `truncated` says that the candidate or the dialogue was cut to fit.
    """

    model_task = "response-selection"
    processor_class = IRRGNProcessor

    def postprocess(self, model_outputs: Any, top_k: int | None = None, **_: Any) -> list[dict[str, Any]]:
        features = model_outputs["features"]
        texts, truncated = features["candidates"], features["truncated"]
        row = model_outputs["logits"][: len(texts)].double()
        logits, scores = row.tolist(), row.softmax(dim=0).tolist()
        return [
            {"index": i, "text": texts[i], "score": scores[i], "logit": logits[i], "truncated": truncated[i]}
            for i in sorted(range(len(texts)), key=lambda i: -logits[i])[:top_k]
        ]
