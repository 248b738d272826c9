"""A reward model's input: the dialogue and one reply, as its own chat template writes them."""

import re
import warnings
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import torch
from jinja2 import TemplateError

from dialogue_common.common_processing import Features, pad
from irrgn_hf import IRRGNConfig, IRRGNProcessor
from irrgn_hf.items import read_item

Turn = tuple[str, str]  # a role and its text
ROLES = {"customer": "user", "helpdesk": "assistant"}


class ChatTemplateProcessor(IRRGNProcessor):
    """Without a template, the turns stand on lines of their own."""

    def __init__(self, tokenizer: Any, config: IRRGNConfig) -> None:  # a decoder has no CLS or SEP to check for
        self.tokenizer, self.config, self.notify, self.warned = tokenizer, config, warnings.warn, set()
        special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self.special_token = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def _count(self, text: str) -> int:
        return len(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _plain_text(self, text: str, room: int, keep_end: bool = False) -> str:
        """Return what fits in `room` tokens, with any typed special token broken apart."""
        text = text[-self.character_limit :] if keep_end else text[: self.character_limit]
        text = self.special_token.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)
        while (count := self._count(text)) > room:
            size = len(text) * room // count
            text = text[len(text) - size :] if keep_end else text[:size]
        return text

    def _rendered(self, turns: list[Turn]) -> list[int]:
        if not self.tokenizer.chat_template:
            return self.tokenizer("\n".join(text for _, text in turns), verbose=False)["input_ids"]
        runs = groupby(turns, itemgetter(0))  # many templates insist that the roles alternate
        messages = [{"role": role, "content": "\n\n".join(text for _, text in run)} for role, run in runs]
        try:
            text = self.tokenizer.apply_chat_template(messages, tokenize=False)
        except TemplateError as error:  # some have no system role, or must begin with the user
            first = next(at for at, (role, _) in enumerate(turns) if role != "user")
            if first == len(turns) - 1:
                raise ValueError(f"the model's chat template refuses it ({error}).") from None
            return self._rendered([*turns[:first], ("user", turns[first][1]), *turns[first + 1 :]])
        return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    def encode(self, record: Any, with_labels: bool = True) -> Features:
        item, limit = read_item(record), self.config.sequence_limit
        background = self._context(item)
        context = self._plain_text(background, self.config.context_limit)
        opening = [("system", context)] if context else []
        room = limit - len(self._rendered([*opening, ("user", ""), ("assistant", "")])) - 2
        replies = [self._plain_text(text, room // 2) for text in item.candidates]
        room -= max(map(self._count, replies))
        per_turn = len(self._rendered([("user", ""), ("assistant", "")]))
        turns: list[Turn] = []
        for side, text in zip(item.sides[::-1], item.turns[::-1], strict=True):
            if turns and self._count(text[-self.character_limit :]) > room:
                break
            turns.insert(0, (ROLES[side], self._plain_text(text, room, keep_end=True)))
            room -= self._count(turns[0][1]) + per_turn
        rows = [self._rendered([*opening, *turns, ("assistant", reply)])[-limit:] for reply in replies]
        is_cut = len(context) < len(background) or sum(len(text) for _, text in turns) < sum(map(len, item.turns))
        return {
            "input_ids": rows,
            "utterance_mask": [1] * (len(opening) + len(turns)),
            "length": sum(map(len, rows)),
            "truncated": [is_cut or len(kept) < len(text) for kept, text in zip(replies, item.candidates, strict=True)],
            "context": context,
            "candidates": item.candidates,
        }

    def collate(self, features: Sequence[Features]) -> dict[str, torch.Tensor]:
        ids = pad([item["input_ids"] for item in features], -1)
        filled = ids.masked_fill(ids < 0, self.config.encoder_config.get_text_config().pad_token_id or 0)
        return {"input_ids": filled, "attention_mask": (ids >= 0).long(), "option_mask": (ids[..., 0] >= 0).long()}
