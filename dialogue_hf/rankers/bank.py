"""Scoring a bank of replies, whose vectors are computed once, with a model in the `separate` layout."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from dialogue_bert_hf.dialogues import Dialogue
from dialogue_common.common_processing import pad
from irrgn_hf import ResponseSelectionPipeline
from irrgn_hf.retrieval import unit

from ..data.banks import read_bank, reply_key
from ..packed_encoder import can_pack, packed_vectors

TEXTS_AT_ONCE, CACHED_TURNS = 1024, 20_000


class Suggestion(TypedDict):
    index: int
    text: str
    score: float


class Suggestions(TypedDict):
    suggestions: list[Suggestion]
    confident: bool


@torch.no_grad()
def text_vectors(pipe: Any, texts: Sequence[str]) -> Tensor:
    """Return (texts, hidden) unit vectors, on the CPU."""
    model, processor = pipe.model, pipe.processor
    vectors = torch.empty(len(texts), model.config.encoder_config.hidden_size)
    order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    starts = range(0, len(texts), TEXTS_AT_ONCE)
    for start in starts if len(starts) < 2 else tqdm(starts, "Encoding texts", unit="k", delay=2, mininterval=2):
        chosen = order[start : start + TEXTS_AT_ONCE]
        rows = processor.encode_texts([texts[index] for index in chosen])
        if can_pack(model.encoder):
            vectors[chosen] = unit(packed_vectors(model, rows, [0] * len(rows), "mean").float()).cpu()
            continue
        ids = pad(rows, processor.tokenizer.pad_token_id)[:, None].to(model.device)
        mask = pad([[1] * len(row) for row in rows], 0)[:, None].to(model.device)
        vectors[chosen] = unit(model.encode_nodes({"input_ids": ids, "attention_mask": mask}, mask - 1, 1)[:, 0]).cpu()
    return vectors


def text_key(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def head_inputs(turns: Sequence[Tensor], senders: Sequence[Sequence[str]], bank: Tensor) -> dict[str, Any]:
    """Return the model's inputs for each dialogue's (turns, hidden) vectors, against the same replies."""
    tensors = {
        "cached_vectors": pad_sequence(list(turns), batch_first=True),
        "utterance_mask": pad([[1] * len(each) for each in senders], 0),
        "role_ids": pad([[int(side == "helpdesk") for side in each] for each in senders], 0),
        "option_mask": torch.ones(len(turns), len(bank), dtype=torch.bool),
        "bank_vectors": bank,
    }
    return {name: tensor.to(bank.device) for name, tensor in tensors.items()}


def probabilities(output: Any) -> Tensor:
    """Return each reply's probability. A row sums to 1 less the probability that none is right."""
    return torch.cat([output.logits, output.none_logits[:, None]], dim=1).softmax(1)[:, :-1]


class ReplyIndex:
    """Replies and their vectors. Threads may share one."""

    def __init__(self, pipe: ResponseSelectionPipeline) -> None:
        self.pipe = pipe
        self.replies: list[str] = []
        self._vectors = torch.empty(0, pipe.model.config.encoder_config.hidden_size, device=pipe.device)
        self._turns: OrderedDict[bytes, Tensor] = OrderedDict()  # so that a live chat costs one new turn
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.replies)

    def _extend(self, texts: list[str], rows: dict[bytes, int], known: Tensor) -> int:
        """Add replies, and return how many had to be encoded."""
        found = torch.tensor([rows.get(text_key(text), -1) for text in texts], dtype=torch.long)
        vectors, new = torch.empty(len(texts), self._vectors.shape[1]), (found < 0).nonzero()[:, 0].tolist()
        vectors[new] = text_vectors(self.pipe, [texts[index] for index in new])
        if len(new) < len(texts):
            vectors[found >= 0] = known[found[found >= 0]]
        self._set(self.replies + texts, torch.cat([self._vectors, vectors.to(self._vectors.device)]))
        return len(new)

    @torch.no_grad()
    def _set(self, replies: list[str], vectors: Tensor) -> None:
        first = {reply_key(text): index for index, text in reversed(list(enumerate(replies)))}
        self.replies, self._vectors, self._keys = replies, vectors, torch.empty_like(vectors)
        for keys, some in zip(self._keys.split(4096), vectors.split(4096), strict=True):
            keys.copy_(self.pipe.model.head.reply(some))
        self._offered = torch.zeros(len(replies), dtype=torch.bool, device=vectors.device)
        self._offered[list(first.values())] = True

    def add(self, replies: str | Iterable[str]) -> None:
        """Put one reply, or several, at the end of the bank. The model needs no retraining."""
        with self._lock:
            self._extend(read_bank([replies] if isinstance(replies, str) else replies), {}, self._vectors)

    def remove(self, replies: str | int | Iterable[str | int]) -> None:
        """Take out replies, by their text or their index. Those after them move up, as in a list."""
        with self._lock:
            given = [replies] if isinstance(replies, str | int) else list(replies)
            texts = {reply_key(each) if isinstance(each, str) else reply_key(self.replies[each]) for each in given}
            keys = list(map(reply_key, self.replies))
            if missing := texts.difference(keys):
                raise ValueError(f"The bank has no reply {min(missing)!r:.80}, so nothing was removed.")
            kept = [index for index, key in enumerate(keys) if key not in texts]
            self._set([self.replies[index] for index in kept], self._vectors[kept])

    @torch.no_grad()
    def _run(self, dialogues: Sequence[Sequence[tuple[str, str]]]) -> Any:
        """Score the bank for dialogues of (sender, text)."""
        model = self.pipe.model
        recent = [turns[-model.config.max_turns :] for turns in dialogues]
        vectors = self._turn_vectors([[text for _, text in turns] for turns in recent])
        inputs = head_inputs(vectors, [[sender for sender, _ in turns] for turns in recent], self._vectors)
        inputs["option_mask"] &= self._offered
        inputs["cached_vectors"] = inputs["cached_vectors"].to(model.dtype)
        return model(**inputs, bank_keys=self._keys)

    def suggest_for(self, dialogues: Sequence[Dialogue], top_k: int) -> list[Suggestions]:
        """Answer a batch of dialogues that are already read."""
        check_top_k(top_k)
        with self._lock:
            if not self.replies:
                return [{"suggestions": [], "confident": False} for _ in dialogues]
            output = self._run([list(zip(each.senders, each.texts, strict=True)) for each in dialogues])
            replies, count = self.replies, min(top_k, int(self._offered.sum()))
        best = output.logits.topk(count).indices
        threshold = self.pipe.model.config.confidence_threshold
        return [
            {
                "suggestions": [{"index": i, "text": replies[i], "score": p} for i, p in zip(row, scores, strict=True)],
                "confident": threshold is not None and scores[0] >= threshold,
            }
            for row, scores in zip(best.tolist(), probabilities(output).gather(1, best).tolist(), strict=True)
        ]

    def _turn_vectors(self, dialogues: list[list[str]]) -> list[Tensor]:
        keys = {text: text_key(text) for turns in dialogues for text in turns}
        new = [text for text, key in keys.items() if key not in self._turns]
        for text, vector in zip(new, text_vectors(self.pipe, new), strict=True):
            self._turns[keys[text]] = vector.clone()
        vectors = [torch.stack([self._turns[keys[text]] for text in turns]) for turns in dialogues]
        for key in keys.values():
            self._turns.move_to_end(key)
        while len(self._turns) > CACHED_TURNS:
            self._turns.popitem(last=False)
        return vectors


def check_top_k(top_k: Any) -> None:
    if isinstance(top_k, bool) or not hasattr(top_k, "__index__") or top_k < 1:
        raise ValueError(f"top_k is {top_k!r:.40}. Use a whole number from 1.")
