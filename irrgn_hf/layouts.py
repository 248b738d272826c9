"""The four ways to place a dialogue and its options before the encoder, and what is cut when they do not fit."""

import math
from dataclasses import dataclass, field
from typing import Any

Tokens = list[int]
# One sequence, as columns of equal length under the names of the model's inputs.
Row = dict[str, list[int]]

# In `joint`, a candidate or the newest turn cut shorter than this could not be judged.
MIN_JOINT_TOKENS = 8
# In `shared`, options fill a sequence up to this many tokens (or twice the dialogue's), and then open another.
# The dialogue is so encoded once for many options, and attention stays linear in their number.
SHARED_OPTION_TOKENS = 384

PADDING = {
    "attention_mask": 0,
    "utterance_ids": -1,
    "option_ids": -1,
    "token_type_ids": 0,
    "position_ids": 0,
    "block_ids": -1,
}


@dataclass
class Placed:
    rows: list[Row]
    kept_turns: int
    truncated: list[bool]  # for each option: whether it or the dialogue was cut


def newest_tokens(turns: list[Tokens], room: int, overhead: int = 0) -> list[Tokens]:
    """Keep the end of the dialogue that fits in `room`, where a turn costs its tokens plus `overhead`.

    No turn is free, so `room` also bounds the graph, whose memory grows with the square of its turns.
    """
    kept: list[Tokens] = []
    for turn in reversed(turns):
        room -= overhead
        if room <= 0 and (kept or room < 0):
            break
        kept.append(turn[max(0, len(turn) - room) :])
        room -= len(kept[-1]) or 1 - overhead
    return kept[::-1]


def _newest_size(turns: list[Tokens], overhead: int = 0) -> int:
    """Return the room that the newest turn with text needs, with the blank ones after it."""
    blank = next((count for count, turn in enumerate(reversed(turns)) if turn), len(turns) - 1)
    return blank + max(1, len(turns[-1 - blank]) + overhead)


def _common_cap(lengths: list[int], room: int) -> int:
    """Return the largest cap for which the capped lengths sum to `room` or less."""
    for done, length in enumerate(sorted(lengths)):
        if length * (len(lengths) - done) > room:
            return room // (len(lengths) - done)
        room -= length
    return max(lengths)


def _span(tokens: Tokens, **columns: Any) -> Row:
    """Make a run of tokens. A column is one value for all of them, or a value for each."""
    row = {"input_ids": tokens}
    for name, value in {**PADDING, "attention_mask": 1, **columns}.items():
        row[name] = [value] * len(tokens) if isinstance(value, int) else list(value)
    return row


def _join(spans: list[Row]) -> Row:
    return {name: [value for span in spans for value in span[name]] for name in spans[0]}


@dataclass
class Layouts:
    """Places token ids. `middle` is how many separators the encoder saw between the two texts of a pair."""

    cls: int
    sep: int
    pad: int
    middle: int
    limit: int
    dialogue_limit: int
    gap: int  # masked tokens between blocks, so that an encoder's convolution cannot reach across
    reply_room: int | None = None  # what the dialogue leaves for an option, in place of the longest one's length
    context: Tokens = field(default_factory=list)  # it goes before the turns, as one that is never cut

    def _after_context(self, turns: list[Tokens]) -> list[Tokens]:
        return [self.context, *turns] if self.context else turns

    def joint(self, turns: list[Tokens], options: list[Tokens]) -> Placed:
        """`[CLS] turn [CLS] turn [SEP] [CLS] option [SEP] [CLS] option [SEP]`"""
        room = self.limit - 1 - 2 * len(options) - len(self.context) - bool(self.context)
        lengths = [len(option) for option in options]
        newest = min(_newest_size(turns, overhead=1), self.dialogue_limit)
        spare = room - sum(min(length, MIN_JOINT_TOKENS) for length in lengths)
        if spare < min(newest, MIN_JOINT_TOKENS):
            raise ValueError(
                f"its {len(options)} candidates do not fit in the {self.limit} tokens of the 'joint' layout. "
                "Give fewer, or use the 'pairs' or 'shared' layout, which take any number."
            )
        cap = _common_cap(lengths, room - min(newest, spare, max(2, room // 2)))
        room -= sum(min(length, cap) for length in lengths)
        kept = newest_tokens(turns, min(room, self.dialogue_limit), overhead=1)
        spans, nodes = [], self._after_context(kept)
        for index, turn in enumerate(nodes):
            spans += [_span([self.cls], utterance_ids=index), _span(turn)]
        spans.append(_span([self.sep]))
        for index, option in enumerate(options):
            spans.append(_span([self.cls], option_ids=index, token_type_ids=1))
            spans.append(_span([*option[:cap], self.sep], token_type_ids=1))
        return Placed([_join(spans)], len(nodes), [kept != turns or length > cap for length in lengths])

    def pairs(self, turns: list[Tokens], options: list[Tokens]) -> Placed:
        """`[CLS] dialogue [SEP] option [SEP]` for each option."""
        dialogue, replies, placed = self._fit_pair(turns, options)
        placed.rows = [
            _join([_span([self.cls], option_ids=index), dialogue, _span(reply, token_type_ids=1)])
            for index, reply in enumerate(replies)
        ]
        return placed

    def shared(self, turns: list[Tokens], options: list[Tokens]) -> Placed:
        """`[CLS] dialogue [SEP]`, then `[CLS] option [SEP]` for each option, with the positions of `pairs`."""
        dialogue, replies, placed = self._fit_pair(turns, options)
        start = len(dialogue["input_ids"]) + 1
        dialogue.update(position_ids=list(range(1, start)), block_ids=[0] * (start - 1))
        # The dialogue's [CLS] is block 0 too: without one, its tokens are unlike any that the encoder has seen.
        opening = [_span([self.cls], block_ids=0), dialogue]
        total = sum(len(reply) + 1 for reply in replies)
        share = total / math.ceil(total / max(SHARED_OPTION_TOKENS, 2 * start))
        groups: dict[int, list[Row]] = {}
        used = 0
        for index, reply in enumerate(replies):
            positions = range(start, start + len(reply))
            groups.setdefault(int(used / share), []).extend([
                _span([self.pad] * self.gap, attention_mask=0),
                _span([self.cls], option_ids=index, block_ids=index + 1),
                _span(reply, token_type_ids=1, position_ids=positions, block_ids=index + 1),
            ])  # fmt: skip
            used += len(reply) + 1
        placed.rows = [_join(opening + spans) for spans in groups.values()]
        return placed

    def separate(self, turns: list[Tokens], options: list[Tokens]) -> Placed:
        """`[CLS] text [SEP]` for each turn and each option, whose vector is the mean of all those tokens."""
        turns = self._after_context(turns)
        rows = [_span(self.single_text(turn), utterance_ids=index) for index, turn in enumerate(turns)]
        rows += [_span(self.single_text(option), option_ids=index) for index, option in enumerate(options)]
        cut = max(map(len, turns)) > self.limit - 2
        return Placed(rows, len(turns), [cut or len(option) > self.limit - 2 for option in options])

    def single_text(self, text: Tokens) -> Tokens:
        return [self.cls, *text[: self.limit - 2], self.sep]

    def _fit_pair(self, turns: list[Tokens], options: list[Tokens]) -> tuple[Row, list[Tokens], Placed]:
        """Cut the text so that the dialogue fits beside each option. Both come back with their separators."""
        context = [[*self.context, self.sep]] if self.context else []  # so that it is not taken for something said
        room = self.limit - 2 - self.middle - sum(map(len, context))
        cap = room - min(_newest_size(turns), self.dialogue_limit, room // 2)
        reserved = min(cap, self.reply_room or max(map(len, options)))
        kept = newest_tokens(turns, min(room - reserved, self.dialogue_limit))
        if self.reply_room:
            cap = room - sum(map(len, kept))
        spans = [_span(turn, utterance_ids=index) for index, turn in enumerate(context + kept)]
        dialogue = _join([*spans, _span([self.sep] * self.middle)])
        truncated = [kept != turns or len(option) > cap for option in options]
        return dialogue, [[*option[:cap], self.sep] for option in options], Placed([], len(spans), truncated)
