"""A `response-selection` pipeline as a ranker."""

import copy
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from dialogue_common.common_processing import Features, once
from irrgn_hf import ResponseSelectionPipeline
from irrgn_hf.items import Item
from irrgn_hf.pipeline_irrgn import UNCALIBRATED, RankedCandidate

from .interface import CandidateScores


def _in_given_order(ranking: list[RankedCandidate], features: Features) -> CandidateScores:
    entries: list[Any] = sorted(ranking, key=itemgetter("index"))
    scores: CandidateScores = {
        "logits": [entry["logit"] for entry in entries],
        "truncated": [entry["truncated"] for entry in entries],
        "tokens": features["length"],
    }
    if entries[0].get("fit") is not None:
        scores["fits"] = [entry["fit"] for entry in entries]
    return scores


class PipelineRanker:
    """Scores every candidate. The pipeline's own `threshold` and `top_k` are attributes, for the caller to apply."""

    def __init__(
        self, pipe: ResponseSelectionPipeline, batch_size: int | None = None, batch_tokens: int | None = None
    ) -> None:
        self.threshold, self.top_k = map(pipe._postprocess_params.get, ("threshold", "top_k"))
        self.pipe, self.batch_limits = pipe.with_options(threshold=None, top_k=None), (batch_size, batch_tokens)
        self.pipe.processor = copy.copy(pipe.processor)
        self.pipe.processor.notify = lambda _: None  # `warnings_for` returns them instead
        self.encode = once(partial(self.pipe.processor.encode, with_labels=False))

    def warnings_for(self, item: Item) -> list[str]:
        """Return what a user should know about this item's scores. Raise `ValueError` if it cannot be encoded."""
        self.encode(item.record)
        is_uncalibrated = self.threshold is not None and self.pipe.processor.config.fit_scale is None
        return self.pipe.processor.omissions(item) + [UNCALIBRATED] * is_uncalibrated

    def score(self, items: Sequence[Item]) -> list[CandidateScores]:
        features = [self.encode(item.record) for item in items]
        return list(map(_in_given_order, self.pipe.run_features(features, *self.batch_limits), features))
