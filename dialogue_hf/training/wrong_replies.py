"""Wrong replies made from the chats themselves, which teach relevance where a corpus has only near misses or none."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from irrgn_hf.mutual import bare_text

KINDS = ("other", "similar", "echo", "earlier", "empty")
MOST_REPLIES = 20_000  # to draw from, so that time grows with the records and not with their square
CHOICES = 8  # a similar reply is one of so many that share the most words with the dialogue
# Above this TF-IDF cosine, two texts say much the same. Another chat's reply to such a turn may well fit here too.
ALIKE = 0.3


@dataclass
class Exchange:
    """A dialogue and its right replies, without speaker tags. `chat` is what those cut from one chat share."""

    chat: str
    turns: list[str]
    right: list[str]


class WrongReplies:
    """Draws from one source's exchanges only: a reply in another source's style would be told apart by that alone."""

    def __init__(self, exchanges: Sequence[Exchange], draw: random.Random) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer  # it takes a second to import

        answered = [each for each in exchanges if each.right]
        self.pool, self.draw = draw.sample(answered, min(len(answered), MOST_REPLIES)), draw
        replies, prompts = [each.right[0] for each in self.pool], [each.turns[-1] for each in self.pool]
        # A Han character is a word, and a text without words has its end as one.
        words = TfidfVectorizer(token_pattern=r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+|\A\W*\Z", sublinear_tf=True)
        self.vectors = words.fit([*replies, *prompts, ""]).transform
        self.replies, self.prompts = (self.vectors([*texts, ""])[:-1].T.tocsr() for texts in (replies, prompts))

    def _from_other_chats(self, exchange: Exchange, rows: np.ndarray) -> list[str]:
        others = (self.pool[row].right[0] for row in rows if self.pool[row].chat != exchange.chat)
        return list(islice(others, CHOICES))

    def _choices(self, exchange: Exchange) -> dict[str, list[str]]:
        query = self.vectors([exchange.turns[-1], " ".join(exchange.turns[-3:]), *exchange.right])
        nearness = (query[1:] @ self.replies).toarray()
        rows = np.flatnonzero((np.vstack([nearness[1:], (query[:1] @ self.prompts).toarray()]) <= ALIKE).all(0))
        anywhere = rows[self.draw.sample(range(len(rows)), min(len(rows), 2 * CHOICES))]
        return {
            "other": self._from_other_chats(exchange, anywhere),
            "similar": self._from_other_chats(exchange, rows[np.argsort(-nearness[0, rows], kind="stable")]),
            "echo": exchange.turns[-1:],
            "earlier": exchange.turns[-6:-1],  # older ones may be cut from the model's input
            "empty": [""],
        }

    def make(self, exchange: Exchange, kinds: Sequence[str], count: int, present: Sequence[str] = ()) -> list[str]:
        """Return up to `count` replies, of kinds drawn from the list. None repeats a right or `present` one."""
        made: list[str] = []
        choices, taken = self._choices(exchange), {bare_text([text]) for text in (*exchange.right, *present)}
        for _ in range(count):  # a short list is gone through again
            for kind in self.draw.sample(list(kinds), len(kinds)) if len(made) < count else ():
                if len(made) < count and (fresh := [text for text in choices[kind] if bare_text([text]) not in taken]):
                    made.append(self.draw.choice(fresh))
                    taken.add(bare_text(made[-1:]))
        return made
