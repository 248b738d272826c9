"""Training records for the ranker: each is drawn afresh from a case, with its own wrong replies and its own dress."""

import random
import re
from collections.abc import Mapping

from dialogue_hf.training.mixing import LOG_TURNS, SyntheticFields
from dialogue_hf.training.wrong_replies import Exchange, WrongReplies

from .item_files import Case
from .reply_sources import Sources

WRONG_REPLIES = [*["other"] * 12, *["similar"] * 3, *["echo"] * 2, "earlier", "empty"]
FEWEST_CANDIDATES, MOST_CANDIDATES = 2, 7
SPEAKER_TAGS = [("Customer: ", "Agent: "), ("User: ", "Assistant: "), ("A: ", "B: "), ("M: ", "F: "), ("F: ", "M: ")]
# The share of records that get each change.
PADDED_CONTEXT, IDLE_CONTEXT, NO_CONTEXT, TAGGED, LOWER_CASE, NONE_FITS = 0.25, 0.1, 0.08, 0.1, 0.1, 0.05


def _exchange(case: Case, grades: list[float]) -> Exchange:
    return Exchange(case.chat, case.turns, [text for text, grade in zip(case.replies, grades, strict=True) if grade])


class Examples:
    """A data set whose record at each place depends only on that place and the seed."""

    def __init__(self, sources: Sources, shares: Mapping[str, float], size: int, seed: int) -> None:
        self.sources, self.size, self.seed, self.draw = sources, size, seed, random.Random(seed)
        self.shares = {name: share for name, share in shares.items() if sources.get(name)}
        self.makers = {name: WrongReplies(self._pool(sources[name]), self.draw) for name in self.shares}
        self.rules = [text for case in sources["policies"] for text in case.grades if text and "{" not in text]

    def _pool(self, cases: list[Case]) -> list[Exchange]:
        whole = (_exchange(case, grades) for case in map(self._numbered, cases) for grades in case.grades.values())
        return [Exchange(each.chat, each.turns, [reply]) for each in whole for reply in each.right]

    def _numbered(self, case: Case) -> Case:
        return case.with_numbers(self.draw)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, place: int) -> SyntheticFields:
        if place >= self.size:
            raise IndexError(place)
        draw = self.draw
        draw.seed(f"{self.seed} {place}")
        (source,) = draw.choices(list(self.shares), list(self.shares.values()))
        case = self._numbered(draw.choice(self.sources[source]))
        context, grades = self._context(case)
        is_written = len(case.replies) > 1
        turns = case.turns if is_written else case.turns[-draw.choice((1, *LOG_TURNS)) :]
        rows = [(text, grade, False) for text, grade in zip(case.replies, grades, strict=True)]
        if is_written:
            rows = draw.sample(rows, draw.randint(max(2, len(rows) - 2), len(rows)))
        elif draw.random() < NONE_FITS:
            rows = []
        wanted = draw.randint(FEWEST_CANDIDATES, MOST_CANDIDATES) - len(rows)
        exchange = Exchange(case.chat, turns, _exchange(case, grades).right)
        made = self.makers[source].make(exchange, WRONG_REPLIES, min(wanted, 2) if context else wanted, case.replies)
        rows += [(text, 0.0, True) for text in made]
        candidates, grades, is_synthetic = map(list, zip(*draw.sample(rows, len(rows)), strict=True))
        turns, candidates = self._dressed(turns, candidates)
        record = SyntheticFields(id=source, dialogue=turns, candidates=candidates, grades=grades, context=context)
        record.chat, record.is_synthetic = case.chat, is_synthetic
        return record

    def _context(self, case: Case) -> tuple[str, list[float]]:
        """Choose a context, and add rules about other things, as a real system prompt has."""
        draw = self.draw
        context, grades = draw.choice(list(case.grades.items()))
        if context and draw.random() < NO_CONTEXT:  # whatever some policy allows is then a fitting reply
            return "", [max(column) for column in zip(*case.grades.values(), strict=True)]
        if draw.random() < (PADDED_CONTEXT if context else IDLE_CONTEXT):
            words = set(re.findall(r"\w{5,}", " ".join([*case.turns, *case.replies]).lower()))
            rules = draw.choices(self.rules, k=draw.randint(1, 5))
            parts = [context, *(rule for rule in rules if words.isdisjoint(re.findall(r"\w+", rule.lower())))]
            context = " ".join(draw.sample(parts, len(parts))).strip()
        return context, grades

    def _dressed(self, turns: list[str], replies: list[str]) -> tuple[list[str], list[str]]:
        if self.draw.random() < TAGGED:
            tags = self.draw.choice(SPEAKER_TAGS)
            turns = [tags[(len(turns) - 1 - at) % 2] + turn for at, turn in enumerate(turns)]
            replies = [tags[1] + reply for reply in replies] if self.draw.random() < 0.7 else replies
        if self.draw.random() < LOWER_CASE:
            turns, replies = [turn.lower() for turn in turns], [reply.lower() for reply in replies]
        return turns, replies
