"""An untrained ranker: an NLI classifier, for contradiction, with a sentence encoder, for the topic."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from dialogue_common.common_processing import Features
from irrgn_hf import ResponseSelectionPipeline
from irrgn_hf.items import untagged

from .bank import text_vectors

# A reply fits if it is consistent and on the topic. Each has log odds that are a sum of signals, and the two
# probabilities are multiplied: so a nearer topic cannot buy off a contradiction. `benchmarks.blend_weights` fits them.
WEIGHTS = {
    "consistent": {"nli": 0.19, "copied": -1.93, "one": 1.05},
    "on_topic": {"dialogue": 4.75, "last_turn": 9.23, "copied": -3.43, "one": -1.65},
}
LOWEST, RULED_OUT = -15.0, -20.0
TOPIC_TURNS, MOST_CHARACTERS = 4, 5000
ECHO_SHARE, FEWEST_WORDS = 0.8, 4

_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+")
_ASKS = re.compile("[?？]")


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _sentences(text: str) -> set[str]:
    return {"".join(words_of(part)) for part in re.split(r"(?<=[.?!。？！])", text)} - {""}


class EchoDetector:
    """Finds the replies that only repeat the dialogue."""

    def __init__(self, turns: Sequence[str]) -> None:
        self.last, words = turns[-1], [words_of(turn) for turn in turns]
        self.last_words, self.last_sentences = set(words[-1]), _sentences(self.last)
        self.whole = {"".join(words[-1]), *("".join(each) for each in words if len(each) >= FEWEST_WORDS)}
        self.bigrams = {pair for each in words for pair in pairwise(each)}

    def rules_out(self, reply: str) -> bool:
        """Whether a reply is empty, or an echo. A statement in the words of a question answers it, and is none."""
        if not (words := words_of(reply)):
            return reply == self.last or all(
                unicodedata.category(mark) != "So" for mark in reply
            )  # an emoji says something
        is_reworded = set(words) <= self.last_words and len(set(words)) >= ECHO_SHARE * len(self.last_words)
        answers = _ASKS.search(self.last) and not _ASKS.search(reply)
        return "".join(words) in self.whole or _sentences(reply) <= self.last_sentences or (is_reworded and not answers)

    def copied(self, reply: str) -> float:
        """Return the share of a reply's word pairs that the dialogue has too, which inflate its other signals."""
        pairs = list(pairwise(words_of(reply)))
        return sum(pair in self.bigrams for pair in pairs) / max(1, len(pairs))


def _texts(features: Features) -> tuple[list[str], list[str]]:
    turns, replies = (
        [untagged(text[:MOST_CHARACTERS].strip()) for text in features[key]] for key in ("turns", "candidates")
    )
    return [turn for turn in turns if turn] or [""], replies


def blend(signals: Mapping[str, Tensor], weights: Mapping[str, Mapping[str, Any]] = WEIGHTS) -> Tensor:
    """Return the log odds that each reply fits."""
    values = {**signals, "one": torch.ones_like(signals["nli"])}
    odds = [torch.stack([weight * values[name] for name, weight in part.items()]).sum(0) for part in weights.values()]
    log_fit = torch.nn.functional.logsigmoid(torch.stack(odds)).sum(0)
    logits = log_fit - (-log_fit.expm1()).log()
    return logits.clamp(LOWEST, -LOWEST).masked_fill(signals["ruled_out"], RULED_OUT)


class BlendedRanker(ResponseSelectionPipeline):
    """Its model is the NLI classifier, whose config names the sentence encoder in `blended_with`."""

    similarity: Any  # that encoder's pipeline

    def signals(self, features: Sequence[Features]) -> list[dict[str, Tensor]]:
        """Return each record's signals, and `ruled_out`, with a value for each candidate."""
        records = [_texts(item) for item in features]
        # The encoder reads a text's start, so the newest turn comes first.
        topics = [
            [" ".join(turns[-TOPIC_TURNS:][::-1]), turns[-1], *filter(None, [item["context"]])]
            for item, (turns, _) in zip(features, records, strict=True)
        ]
        texts = list(dict.fromkeys(text for part in (*topics, *(replies for _, replies in records)) for text in part))
        rows, vectors = {text: row for row, text in enumerate(texts)}, text_vectors(self.similarity, texts)
        found = []
        for output, topic, (turns, replies) in zip(super().model_outputs(features), topics, records, strict=True):
            cosines = vectors[[rows[text] for text in topic]] @ vectors[[rows[text] for text in replies]].T
            echoes = EchoDetector(turns)
            found.append({
                "nli": output["logits"][: len(replies)],
                "dialogue": cosines[::2].amax(0),  # a reply may be about the context instead
                "last_turn": cosines[1],
                "copied": torch.tensor([echoes.copied(reply) for reply in replies]),
                "ruled_out": torch.tensor([echoes.rules_out(reply) for reply in replies]),
            })  # fmt: skip
        return found

    def model_outputs(self, features: Sequence[Features]) -> list[dict[str, Any]]:
        outputs = []
        for item, signals in zip(features, self.signals(features), strict=True):
            logits = blend(signals)
            outputs.append(
                {"logits": logits, "features": item} | ({"fit_logits": logits} if self.model.config.has_fit else {})
            )
        return outputs
