"""Raw logs as examples for the `separate` layout: each helpdesk turn is the right reply to what precedes it."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dialogue_bert_hf.dialogues import Dialogue

from ..data.banks import fills_template, reply_key
from ..notices import logger
from ..rankers.bank import head_inputs, text_vectors

FEWEST_CHATS, FEWEST_RECURRING, MOST_RECURRING = 10, 10, 100_000
MOST_TURNS, MOST_HELD_OUT = 500_000, 300  # the second counts chats, in each of two parts
BANK_SAMPLE = 512  # a larger bank gives each batch so many wrong replies
NEAR_TEMPLATES = 8


@dataclass(slots=True)
class Example:
    """A helpdesk turn. Texts are rows of `Texts`."""

    chat: int
    turns: list[int]
    senders: list[str]
    reply: int


def reply_places(chat: Dialogue) -> list[int]:
    """Return the helpdesk's turns that say something, and follow something."""
    spoken = [place for place, text in enumerate(chat.texts) if text.strip()]
    return [place for place in spoken[1:] if chat.senders[place] == "helpdesk"]


def divide(chats: Sequence[Dialogue], name: str) -> tuple[list[Dialogue], list[Dialogue], list[Dialogue]]:
    """Return the chats to train on, to tune on, and to test on. The division ignores the seed."""
    distinct = list({tuple(chat.texts): chat for chat in chats if reply_places(chat)}.values())
    if len(distinct) < FEWEST_CHATS:
        raise ValueError(
            f"{name} has {len(distinct)} different chats in which the helpdesk replies, and training needs "
            f"{FEWEST_CHATS} or more; hundreds are better. Add logs, or name the staff with `helpdesk_senders=`."
        )
    if len(distinct) < len(chats):
        logger.info(
            f"{len(chats) - len(distinct):,} of {len(chats):,} chats repeat another or have no reply, and are not used."
        )
    random.Random(0).shuffle(distinct)
    turns = 0
    if len(kept := [chat for chat in distinct if (turns := turns + len(chat.texts)) <= MOST_TURNS]) < len(distinct):
        logger.info(f"Training takes {len(kept):,} chats at random, which make {MOST_TURNS:,} turns.")
    held = min(MOST_HELD_OUT, len(kept) // 10)
    return kept[2 * held :], kept[:held], kept[held : 2 * held]


def recurring_replies(chats: Sequence[Dialogue]) -> list[str]:
    """Return the replies of two or more chats, the commonest first, each in its commonest spelling."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for chat in chats:
        for key, text in {reply_key(chat.texts[at]): chat.texts[at].strip() for at in reply_places(chat)}.items():
            spellings[key][text] += 1
    ranked = sorted(spellings.values(), key=lambda counts: -counts.total())
    recurring = [counts for counts in ranked if counts.total() > 1]
    if len(recurring) < FEWEST_RECURRING:
        logger.info(
            f"Only {len(recurring)} replies recur, so the bank has all of them. They may hold customers' details."
        )
        recurring = ranked
    return [counts.most_common(1)[0][0] for counts in recurring[:MOST_RECURRING]]


class Texts:
    """The vector of every text, encoded once. The bank's replies are the first rows."""

    def __init__(self, pipe: Any, bank: Sequence[str], chats: Iterable[Dialogue]) -> None:
        self.bank, chats = list({reply_key(text): text for text in reversed(bank)}.values())[::-1], list(chats)
        self.texts = list(dict.fromkeys([*self.bank, *(text for chat in chats for text in chat.texts)]))
        self.rows = {text: row for row, text in enumerate(self.texts)}
        self.vectors = text_vectors(pipe, self.texts)
        # Copies of a reply share a row, so that none is ever a wrong answer to another.
        self.reply_rows = {reply_key(text): row for row, text in reversed(list(enumerate(self.texts)))}
        self._match_templates({chat.texts[at] for chat in chats for at in reply_places(chat)})

    def _match_templates(self, replies: Iterable[str]) -> None:
        """Map each sent reply that fills a template's slots to that template's row."""
        templates = [row for row, text in enumerate(self.bank) if "{" in text]
        vectors = self.vectors[templates]
        for text in sorted(replies) if templates else ():
            if self.reply_rows[reply_key(text)] >= len(self.bank):
                near = (vectors @ self.vectors[self.rows[text]]).topk(min(NEAR_TEMPLATES, len(templates))).indices
                if fitting := [templates[n] for n in near.tolist() if fills_template(text, self.bank[templates[n]])]:
                    self.reply_rows[reply_key(text)] = fitting[0]

    def examples(self, chats: Sequence[Dialogue], max_turns: int) -> list[Example]:
        found = []
        for number, chat in enumerate(chats):
            rows = [self.rows[text] for text in chat.texts]
            for at in reply_places(chat):
                before = slice(max(0, at - max_turns), at)
                found.append(
                    Example(number, rows[before], chat.senders[before], self.reply_rows[reply_key(chat.texts[at])])
                )
        return found

    def counts(self, chats: Iterable[Dialogue]) -> np.ndarray:
        """Return how often each row was sent as a reply in these chats."""
        keys = (reply_key(chat.texts[at]) for chat in chats for at in reply_places(chat))
        return np.bincount([self.reply_rows[key] for key in keys if key in self.reply_rows], minlength=len(self.texts))

    def inputs(self, examples: Sequence[Example], options: Tensor) -> dict[str, Tensor]:
        return head_inputs(
            [self.vectors[each.turns] for each in examples], [each.senders for each in examples], options
        )

    def collate(self, examples: Sequence[Example]) -> dict[str, Tensor]:
        """Return a batch's inputs. Its options are its right replies, and the bank or a sample of it."""
        replies, size = [each.reply for each in examples], len(self.bank)
        sample = random.Random(hash(tuple(replies))).sample(range(size), min(size, BANK_SAMPLE))
        rows, labels = torch.tensor(replies + sample).unique(return_inverse=True)
        return self.inputs(examples, self.vectors[rows]) | {
            "labels": labels[: len(replies)],
            "bank_mask": (rows < size).expand(len(replies), -1),
        }
