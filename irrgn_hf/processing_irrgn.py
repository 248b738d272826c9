"""From response-selection records to IRRGN's inputs."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from dialogue_common.common_processing import DialogueProcessor, Features, single_spaced

from .configuration_irrgn import IRRGNConfig
from .items import Item, read_grades, read_item, restore_spacing
from .labels import single_answer
from .layouts import PADDING, Layouts, Tokens
from .overlap import overlaps
from .safe_replies import find_safe

LEFT_OUT = "Left out system messages. To read them as context, give `system_as_context=True`."


def _last_characters(turns: list[str], room: int) -> list[str]:
    kept = []
    for turn in reversed(turns):
        kept.append(turn[-room:])
        if (room := room - len(turn)) <= 0:
            break
    return kept[::-1]


def with_alike_labels(features: Sequence[Features]) -> Sequence[Features]:
    """Where some records' labels are grades, turn the others' indices into grades too."""
    if not any(np.ndim(item.get("labels", 0)) for item in features):
        return features
    return [
        {**item, "labels": [float(index == item["labels"]) for index in range(len(item["option_mask"]))]}
        if item.get("labels") is not None and not np.ndim(item["labels"])
        else item
        for item in features
    ]


class IRRGNProcessor(DialogueProcessor):
    """Encodes `{"dialogue": ..., "candidates": [...], "context": ..., "label": ...}`, or a record with MuTual's keys.

    Build one with `IRRGNProcessor(tokenizer, model.config)`, or load a checkpoint's with `AutoProcessor`.
    """

    config_classes = (IRRGNConfig,)
    padding = {
        **PADDING,
        "utterance_mask": 0,
        "option_mask": 0,
        "role_ids": 0,
        "overlaps": 0,
        "labels": 0,
        "safe_mask": 0,
    }
    loss_inputs = ("labels", "safe_mask")

    def __init__(self, tokenizer: Any, config: Any) -> None:
        super().__init__(tokenizer, config)
        self.notify: Callable[[str], None] = warnings.warn
        self.warned: set[str] = set()

    def warn_once(self, text: str) -> None:
        if text not in self.warned:
            self.warned.add(text)
            self.notify(text)

    def omissions(self, item: Item) -> list[str]:
        """Return a warning for each part of the item that the model will not read."""
        other = "Left out context or instructions that are not text. Give a string, or a list of strings."
        loses_system = any(item.instructions) and not self.config.system_as_context
        return [LEFT_OUT] * loses_system + [other] * item.has_other_context

    def encode(self, record: Any, with_labels: bool = True) -> Features:
        config, item = self.config, read_item(record)
        turns, candidates = [[single_spaced(text) for text in part] for part in (item.turns, item.candidates)]
        limit, is_separate = self.character_limit, config.layout == "separate"
        newest = (
            [turn[:limit] for turn in turns[-config.max_turns :]] if is_separate else _last_characters(turns, limit)
        )
        texts, count = [self._respaced(text[:limit]) for text in newest + candidates], len(newest)
        background = self._context(item)
        context = self.tokenize([self._respaced(background)])[0] if background else []
        if not is_separate:
            # A byte-level tokenizer spells a word after a space differently, and these turns form one running text.
            first = 0 if context else 1
            texts[first:count] = [text and " " + text for text in texts[first:count]]
        tokens = self.tokenize(texts)
        placed = getattr(self._layouts(context[: config.context_limit]), config.layout)(tokens[:count], tokens[count:])
        all_cut = newest != turns or len(context) > config.context_limit
        unused = set() if config.layout == "shared" else {"position_ids", "block_ids"}
        if not config.has_segments:
            unused.add("token_type_ids")
        features: Features = {name: [row[name] for row in placed.rows] for name in placed.rows[0] if name not in unused}
        features.update(
            utterance_mask=[1] * placed.kept_turns,
            option_mask=[1] * len(item.candidates),
            length=sum(map(len, features["input_ids"])),
            truncated=[cut or all_cut or len(t) > limit for cut, t in zip(placed.truncated, candidates, strict=True)],
            turns=newest,
            context=background if context else "",
            candidates=item.candidates,
        )
        if config.reads_overlaps:
            features["overlaps"] = overlaps(tokens[count:])
        if is_separate:
            features["role_ids"] = [0] * bool(context) + [int(side == "helpdesk") for side in item.sides[-count:]]
        if with_labels and (grades := read_grades(record, len(item.candidates))) is not None:
            answer = None if config.fit_weight else single_answer(grades)
            features["labels"] = grades if answer is None else answer
            if config.safe_reply_weight:
                features["safe_mask"] = [int(safe) for safe in find_safe(item.candidates, config.safe_reply_pattern)]
        return features

    def _context(self, item: Item) -> str:
        for omission in self.omissions(item):
            self.warn_once(omission)
        instructions = item.instructions if self.config.system_as_context else []
        return single_spaced(" ".join([*instructions, item.context]))[: self.character_limit]

    def collate(self, features: Sequence[Features]) -> dict[str, torch.Tensor]:
        return super().collate(with_alike_labels(features))

    def encode_texts(self, texts: list[str]) -> list[list[int]]:
        """Return each text's sequence in the `separate` layout, where turns and replies are alike."""
        cleaned = [self._respaced(single_spaced(text)[: self.character_limit]) for text in texts]
        return list(map(self._layouts().single_text, self.tokenize(cleaned)))

    def _respaced(self, text: str) -> str:
        return restore_spacing(text) if self.config.restore_spacing else text

    def _layouts(self, context: Tokens | None = None) -> Layouts:
        tokenizer, config = self.tokenizer, self.config
        return Layouts(
            cls=tokenizer.cls_token_id,
            sep=tokenizer.sep_token_id,
            pad=tokenizer.pad_token_id,
            middle=max(1, tokenizer.num_special_tokens_to_add(pair=True) - 2),
            limit=config.sequence_limit,
            dialogue_limit=config.max_dialogue_length or config.sequence_limit,
            gap=getattr(config.encoder_config, "conv_kernel_size", 0) // 2,
            reply_room=config.reply_room,
            context=context or [],
        )
