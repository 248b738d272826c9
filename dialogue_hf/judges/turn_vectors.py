"""Judging with a Dialogue-BERT that reads each turn alone, so that a canned turn is encoded only once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dialogue_bert_hf import DialogueBertProcessor
from dialogue_bert_hf.dialogues import SENDERS, Dialogue
from dialogue_common.common_pipeline import in_batches
from dialogue_common.common_processing import pad, single_spaced
from hub_cards.checkpoints import MODELS

from ..packed_encoder import can_pack, packed_vectors

CACHED_TURNS, LONGEST_CACHED = 20_000, 2000  # turns, and characters of one
TURNS_AT_ONCE = 1024  # padded, in the layers over the turns
Key = tuple[int, str]  # a turn's role and its text


def reads_turns_alone(pipe: Any) -> bool:
    """Whether `TurnVectors` gives what the pipeline gives. It knows nothing of a subclass's changes."""
    model, config = pipe.model, pipe.processor.config
    is_stock = type(model) in MODELS.values() and type(pipe.processor) is DialogueBertProcessor
    is_stock = is_stock and type(pipe) is model.pipeline_class and not config.checks
    return is_stock and config.encoding_level == "sentence" and config.has_segments and can_pack(model.encoder)


class TurnVectors:
    """Threads may share one."""

    def __init__(self, pipe: Any) -> None:
        self.pipe, self._lock = pipe, threading.Lock()
        self._cache: OrderedDict[Key, tuple[Tensor, bool]] = OrderedDict()

    def _encode(self, keys: list[Key]) -> dict[Key, tuple[Tensor, bool]]:
        """Return each turn's vector, and whether its text was cut."""
        processor = self.pipe.processor
        tokenizer, room, characters = (
            processor.tokenizer,
            processor.config.sequence_limit - 2,
            processor.character_limit,
        )
        tokens, first, last = (
            processor.tokenize([text[:characters] for _, text in keys]),
            tokenizer.cls_token_id,
            tokenizer.sep_token_id,
        )
        rows = [[first, *row[:room], last] for row in tokens]
        vectors = packed_vectors(self.pipe.model, rows, [role for role, _ in keys], processor.config.turn_pooling)
        return {
            key: (vector.clone(), len(row) > room or len(key[1]) > characters)
            for key, vector, row in zip(keys, vectors, tokens, strict=True)
        }

    def _vectors(self, order: list[Key]) -> dict[Key, tuple[Tensor, bool]]:
        with self._lock:
            found = {key: self._cache[key] for key in order if key in self._cache}
        found |= self._encode([key for key in order if key not in found])
        with self._lock:
            for key in (key for key in order if len(key[1]) <= LONGEST_CACHED):
                self._cache[key] = found[key]
                self._cache.move_to_end(key)
            while len(self._cache) > CACHED_TURNS:
                self._cache.popitem(last=False)
        return found

    @torch.inference_mode()
    def results(self, dialogues: Sequence[Dialogue]) -> list[tuple[Any, bool]]:
        """Return the pipeline's result for each dialogue, and whether any of its turns was cut."""
        chats = [
            list(zip(map(SENDERS.index, each.senders), map(single_spaced, each.texts), strict=True))
            for each in dialogues
        ]
        known, pipe = self._vectors(list(dict.fromkeys(key for chat in chats for key in chat))), self.pipe

        def run(batch: list[list[Key]]) -> list[tuple[Any, bool]]:
            vectors = pad_sequence([torch.stack([known[key][0] for key in chat]) for chat in batch], batch_first=True)
            roles = pad([[role for role, _ in chat] for chat in batch], -1).to(vectors.device)
            output = pipe.model(None, None, None, None, roles, cached_vectors=vectors)
            logits = {name: values.cpu() for name, values in output.items()}
            if logits["logits"].isnan().any():
                raise ValueError("The model's scores are NaN. Its training diverged, or it needs float32.")
            answers = []
            for row, chat in enumerate(batch):
                features: Any = {"roles": [role for role, _ in chat], "spoken": [bool(text) for _, text in chat]}
                features["truncated"] = [known[key][1] for key in chat]
                given = {name: values[row] for name, values in logits.items()} | {"features": features}
                answers.append((pipe.postprocess(given, **pipe._postprocess_params), any(features["truncated"])))
            return answers

        return in_batches(run, chats, _by_turn_count(chats))


def _by_turn_count(chats: Sequence[Sequence[Key]]) -> list[list[int]]:
    batches: list[list[int]] = []
    for index in sorted(range(len(chats)), key=lambda index: -len(chats[index])):
        if not batches or (len(batches[-1]) + 1) * len(chats[batches[-1][0]]) > TURNS_AT_ONCE:
            batches.append([])
        batches[-1].append(index)
    return batches
