"""`predict` and `rank` as sentence-transformers' `CrossEncoder` has them, for code that was written against it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import torch

from dialogue_common.common_messages import is_tool_traffic, turn_text
from dialogue_common.common_processing import is_list

AT_ONCE = 256  # replies to one query that share a record, and so the query's encoding
# The inputs' other names, and those of `CrossEncoder`'s options that change no score of a model with one label.
IDLE_OPTIONS = ("sentences", "X", "show_progress_bar", "apply_softmax", "device", "pool", "chunk_size", "num_workers")


def _reply(document: Any) -> Any:
    """Return a document's text. Of a list of messages, as TRL gives a completion, the last that is no tool traffic."""
    spoken = (each for each in document[::-1] if not is_tool_traffic(each)) if is_list(document) else iter([document])
    message = next(spoken, "")
    return turn_text(message, "a reply") if isinstance(message, Mapping) else message


def _is_pairs(inputs: Any) -> bool:
    return is_list(inputs) and all(is_list(pair) for pair in inputs)


class CrossEncoderMethods:
    """A query is a dialogue: text, a list of turns or messages, or a record without its candidates."""

    num_labels = 1
    # sentence-transformers' evaluators report to a model's card, and this one's is written by its training run.
    model_card_data = SimpleNamespace(set_evaluation_metrics=lambda *_: None)
    config_options: ClassVar[tuple[str, ...]]
    with_options: Callable[..., Any]
    fit_logits: Callable[..., list[list[float]]]

    def predict(
        self,
        inputs: Any = None,
        batch_size: int | None = None,
        *,
        activation_fn: Callable[[torch.Tensor], torch.Tensor] | None = None,
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        **others: Any,
    ) -> Any:
        """Return the `fit` of each `(query, reply)`, or one number for one pair. `activation_fn` replaces the sigmoid.

        Records, and not pairs, are ranked as by a call, which is what `Pipeline.predict` means.
        """
        inputs = others.get("sentences", others.get("X")) if inputs is None else inputs
        if isinstance(inputs, zip) or (isinstance(inputs, np.ndarray) and inputs.ndim == 2):
            inputs = list(inputs)
        is_one = is_list(inputs) and len(inputs) == 2 and isinstance(list(inputs)[1], str)
        if not (is_one or _is_pairs(inputs)):
            return super().predict(inputs)  # type: ignore[misc]
        activation_fn = others.pop("activation_fct", None) or activation_fn  # its name before sentence-transformers 4
        options = {name: value for name, value in others.items() if name not in IDLE_OPTIONS and value is not None}
        if unknown := [name for name in options if name not in self.config_options]:
            raise TypeError(
                f"predict and rank have no option {unknown[0]!r}. To use a threshold, compare their scores."
            )
        pipe = self.with_options(**options) if options else self
        scores: Any = (activation_fn or torch.sigmoid)(
            pipe._pair_logits([inputs] if is_one else list(inputs), batch_size)
        )
        if convert_to_numpy and not convert_to_tensor:
            scores = scores.numpy()
        return scores[0] if is_one else scores if convert_to_numpy or convert_to_tensor else list(scores)

    def _pair_logits(self, pairs: Sequence[Any], batch_size: int | None) -> torch.Tensor:
        places = defaultdict(list)
        for place, pair in enumerate(pairs):
            if len(pair) != 2:
                raise ValueError(f"Pair {place} has {len(pair)} parts. Give (query, reply).")
            places[str(list(pair[0]) if is_list(pair[0]) else pair[0])].append(place)
        groups = [same[start : start + AT_ONCE] for same in places.values() for start in range(0, len(same), AT_ONCE)]
        records = []
        for group in groups:
            query = pairs[group[0]][0]
            fields = query if isinstance(query, Mapping) else {"dialogue": query}
            records.append({"id": group[0], **fields, "candidates": [_reply(pairs[place][1]) for place in group]})
        logits = torch.empty(len(pairs))
        for group, row in zip(groups, self.fit_logits(records, batch_size), strict=True):
            logits[group] = torch.tensor(row)
        return logits

    def rank(
        self,
        query: Any,
        documents: Sequence[Any],
        top_k: int | None = None,
        return_documents: bool = False,
        **options: Any,
    ) -> list[dict[str, Any]]:
        """Return `{"corpus_id", "score"}` for each document, best first, where the score is its `fit`."""
        if isinstance(documents, str):
            raise ValueError("The documents are one string. Give a list of them.")
        options["convert_to_tensor"] = True
        scores = self.predict([(query, each) for each in documents], **options).tolist()
        results = [
            {"corpus_id": index, "score": score} | ({"text": document} if return_documents else {})
            for index, (score, document) in enumerate(zip(scores, documents, strict=True))
        ]
        return sorted(results, key=lambda result: -result["score"])[:top_k]
