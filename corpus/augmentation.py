"""Changes to a written chat that real logs show too. Each epoch draws new ones."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, takewhile

from .chat_files import MARKS, Chat, Turn

# How often each change is made. That of a remark holds for each of a customer's turns, and grows with the risk.
CUT_SHORT, LATE_PROBLEM, REMARK, RESENT, MERGED = 0.12, 0.2, 0.12, 0.06, 0.7
USUAL_ENDING, LIKE_RISK = (
    0.95,
    0.15,
)  # how often a hard chat gets an ordinary one's ending, and how near their risks are
SHOWN = 0.9  # the label of a check that a change adds
FEWEST_RESENT_CHARACTERS = 50
CUT_RISK = 0.8  # the label of a chat that stops before any answer
# When turns are merged, the first of their nuggets in this order names the whole.
PRECEDENCE = ("CNUG0", "CNUG*", "CNUG", "CNaN", "HNUG*", "HNUG", "HNaN")


def cut_short(chat: Chat, draw: random.Random) -> Chat:
    """Stop the chat after its problem is stated, and before its answer."""
    nuggets = [turn.nugget for turn in chat.turns]
    shortest = (nuggets.index("CNUG0") if "CNUG0" in nuggets else 0) + 2
    longest = next((place for place, nugget in enumerate(nuggets) if nugget.endswith("*")), len(nuggets) - 2)
    if longest <= shortest:
        return chat
    turns = chat.turns[: draw.randint(shortest, longest)]
    shown = {mark for turn in turns for mark in turn.marks}
    checks = {name: chat.checks[name] if name in shown else min(chat.checks[name], 0.05) for name in MARKS.values()}
    ratings = {"A": -1, "S": -1 if "upset" in shown else 0, "E": min(chat.ratings["E"], 0)}
    return replace(chat, turns=turns, checks={"unresolved": CUT_RISK, **checks}, ratings=ratings)


def ending_starts(turns: list[Turn]) -> int:
    """Return where the closing words begin: thanks, goodbyes and idle warnings, which may be none."""
    closing = takewhile(lambda turn: turn.nugget in ("CNUG*", "CNaN", "HNaN") and not turn.marks, reversed(turns[2:]))
    return len(turns) - len(list(closing))


def merged(turns: list[Turn]) -> list[Turn]:
    """Join each run of one side's turns."""
    runs = [list(run) for _, run in groupby(turns, lambda turn: turn.sender)]
    return [
        Turn(
            min((turn.nugget for turn in run), key=PRECEDENCE.index),
            " ".join(turn.text for turn in run),
            frozenset().union(*(turn.marks for turn in run)),
        )
        for run in runs
    ]


def _with_marks(chat: Chat, turns: list[Turn], marks: frozenset[str]) -> Chat:
    checks = chat.checks | {name: max(chat.checks[name], SHOWN) for name in marks}
    lowered = {"S": max(-2, chat.ratings["S"] - 1)} if "upset" in marks and chat.checks["upset"] < 0.5 else {}
    return replace(chat, turns=turns, checks=checks, ratings=chat.ratings | lowered)


def with_remark(chat: Chat, place: int, remark: Turn, draw: random.Random) -> Chat:
    """Put the remark between two sentences of a turn or, if that turn adds nothing, perhaps in its place."""
    turn = chat.turns[place]
    sentences = re.split(r"(?<=[.?!]) ", turn.text)
    sentences.insert(draw.randint(0, len(sentences)), remark.text)
    is_filler = turn.nugget == "CNaN" and not turn.marks and draw.random() < 0.5
    changed = Turn(turn.nugget, remark.text if is_filler else " ".join(sentences), turn.marks | remark.marks)
    return _with_marks(chat, [*chat.turns[:place], changed, *chat.turns[place + 1 :]], remark.marks)


def with_problem_resent(chat: Chat, draw: random.Random) -> Chat:
    """Have the customer send the problem again, as a later turn's opening."""
    for place, problem in enumerate(chat.turns):
        later = [n for n, turn in enumerate(chat.turns) if n > place + 1 and turn.nugget == "CNUG"]
        if problem.nugget == "CNUG0" and len(problem.text) >= FEWEST_RESENT_CHARACTERS and later:
            at = draw.choice(later)
            again = Turn("CNUG", problem.text, problem.marks | {"had_to_repeat"})
            return _with_marks(chat, [*chat.turns[:at], again, *chat.turns[at:]], again.marks)
    return chat


class Augmenter:
    """Draws the changes. It borrows greetings and endings from `chats`, and `remarks` are by language."""

    def __init__(self, chats: Sequence[Chat], remarks: dict[str, list[Turn]], seed: int) -> None:
        self.remarks, self.draw = remarks, random.Random(seed)
        self.ordinary = [chat for chat in chats if chat.is_ordinary]
        self.greetings: dict[tuple[str, str], list[Turn]] = {}
        for chat in chats:
            for turn in takewhile(lambda turn: turn.nugget.endswith("NaN") and not turn.marks, chat.turns):
                self.greetings.setdefault((chat.language, turn.sender), []).append(turn)

    def _with_late_problem(self, chat: Chat) -> Chat:
        """Open with an exchange of greetings. Half of the time, the log gives an automatic one to the customer."""
        theirs, ours = (self.greetings.get((chat.language, side)) for side in ("customer", "helpdesk"))
        if not (theirs and ours):
            return chat
        automatic = [self.draw.choice(ours).text] * (self.draw.random() < 0.5)
        hello = Turn("CNaN", " ".join([*automatic, self.draw.choice(theirs).text]))
        answer = [self.draw.choice(ours)] * (chat.turns[0].sender == "customer")
        return replace(chat, turns=[hello, *answer, *chat.turns])

    def _with_usual_ending(self, chat: Chat) -> Chat:
        """End like an ordinary chat of that outcome. Else the many polite failures teach that thanks mean failure."""
        risk = chat.checks["unresolved"]
        like = [
            c for c in self.ordinary if c.language == chat.language and abs(c.checks["unresolved"] - risk) <= LIKE_RISK
        ]
        theirs = self.draw.choice(like or [chat]).turns
        return replace(chat, turns=chat.turns[: ending_starts(chat.turns)] + theirs[ending_starts(theirs) :])

    def __call__(self, chat: Chat) -> Chat:
        draw, remarks = self.draw, self.remarks.get(chat.language)
        chat = self._with_usual_ending(chat) if not chat.is_ordinary and draw.random() < USUAL_ENDING else chat
        chat = cut_short(chat, draw) if draw.random() < CUT_SHORT else chat
        chat = with_problem_resent(chat, draw) if draw.random() < RESENT else chat
        for place, turn in enumerate(chat.turns):
            if remarks and turn.sender == "customer" and draw.random() < REMARK * (0.5 + chat.checks["unresolved"]):
                chat = with_remark(chat, place, draw.choice(remarks), draw)
        chat = self._with_late_problem(chat) if draw.random() < LATE_PROBLEM else chat
        return replace(chat, turns=merged(chat.turns)) if draw.random() < MERGED else chat
