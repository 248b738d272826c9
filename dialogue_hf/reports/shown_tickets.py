"""The tickets that a report's page holds: the worst that fit, and a few that are typical of each topic."""

import heapq
import json
import random
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ..data.steps import Step
from ..inference.ledger import groups_of, needs_a_look, severity, with_exact_checks
from ..inference.results import FOUND, Analysis
from ..inference.topic_names import problem_text, term_table

MAX_TICKETS, MAX_BYTES = 10_000, 14_000_000
MAX_STEP_CHARACTERS = 2000
TYPICAL, SAMPLE_OF_A_TOPIC, LARGEST_TYPICAL = 3, 60, 30_000  # the last is in bytes
LEAST_NUGGET = 0.25  # the lowest probability at which a turn is shown as the problem or the solution


def as_page_json(value: Any) -> str:
    """With no `<` in it, users' text cannot end the element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _step(step: Step) -> dict[str, Any]:
    return {**step, "text": step["text"][:MAX_STEP_CHARACTERS] + "…" * (len(step["text"]) > MAX_STEP_CHARACTERS)}


def _turn(turn: dict[str, Any], nugget: dict[str, Any] | None) -> dict[str, Any]:
    shown = {"side": turn["sender"], "name": turn.get("name", ""), "text": "\n".join(turn["utterances"])}
    if nugget and nugget["label"] is not None:
        likeliest = sorted(nugget["probabilities"].items(), key=lambda entry: -entry[1])[:3]
        shown["labels"] = [[label, round(p, 4)] for place, (label, p) in enumerate(likeliest) if not place or p >= 0.1]
    return shown | ({"steps": list(map(_step, turn["steps"]))} if turn.get("steps") else {})


def _likeliest_turn(item: Analysis, label: str) -> int | None:
    probabilities = [nugget["probabilities"].get(label, 0.0) for nugget in item.nuggets or ()]
    return probabilities.index(max(probabilities)) if max(probabilities, default=0) >= LEAST_NUGGET else None


def milestones(item: Analysis) -> dict[str, int | None] | None:
    """Return the turns where the problem was stated and solved, if the nuggets are DialEval's.

    A final refusal is a goal nugget too, so a ticket at risk counts as not solved.
    """
    if not any(
        "CNUG0" in nugget["probabilities"] or "HNUG*" in nugget["probabilities"] for nugget in item.nuggets or ()
    ):
        return None
    goals = [turn for label in ("HNUG*", "CNUG*") if (turn := _likeliest_turn(item, label)) is not None]
    return {
        "stated": _likeliest_turn(item, "CNUG0"),
        "solved": goals[0] if goals and (item.risk or 0) < FOUND else None,
    }


def _encoded(item: Analysis, place: int) -> bytes:
    nuggets: list[Any] = [*(item.nuggets or ())] or [None for _ in item.turns]
    ticket = {
        "id": str(item.id),
        "line": place,
        "date": item.date,
        "severity": round(severity(item), 6),
        "look": needs_a_look(item),
        "risk": item.risk,
        "checks": {
            name: [each["score"], each.get("turn"), each.get("reason")]
            for name, each in with_exact_checks(item).items()
        },
        "error": item.error,
        "judge": item.judge,
        "quality": [rated["expected"] for rated in (item.quality or {}).values()],
        "groups": groups_of(item),
        "turns": list(map(_turn, item.turns, nuggets)),
        "milestones": milestones(item),
        "truncated": item.truncated,
    }
    return as_page_json(ticket).encode(errors="replace")


def _most_typical(texts: list[str]) -> dict[int, str]:
    """Return the places of the texts with the sentences whose words are commonest among all, and those sentences."""
    sentences = [(place, each) for place, text in enumerate(texts) for each in re.split(r"(?<=[.!?。！？])\s+", text)]
    table, typical = term_table([sentence for _, sentence in sentences])[0].astype(float), dict[int, str]()
    nearness = (table @ np.asarray(table.sum(0))[0]) / np.sqrt(np.asarray(table.sum(1))[:, 0] + 8)
    for place, sentence in (sentences[at] for at in np.argsort(-nearness, kind="stable")):
        if len(typical) < TYPICAL and (sentence not in typical.values() or len(set(texts)) < TYPICAL):
            typical.setdefault(place, sentence)
    return typical


class ShownTickets:
    def __init__(self) -> None:
        self._worst: list[tuple[float, int, bytes]] = []  # a heap, with the mildest on top
        self._floor, self._size, self._count, self._draw = (-np.inf, 0), 0, 0, random.Random(0)
        self._samples: dict[str, list[tuple[str, int, bytes]]] = defaultdict(list)
        self._topic_sizes = Counter[str]()

    def add(self, item: Analysis) -> None:
        place, self._count = self._count, self._count + 1
        if (rank := (-1.0 if item.error else severity(item), -place)) > self._floor:
            heapq.heappush(self._worst, (*rank, encoded := _encoded(item, place)))
            self._size += len(encoded)
        while len(self._worst) > MAX_TICKETS or (self._size > MAX_BYTES and len(self._worst) > 1):
            score, order, encoded = heapq.heappop(self._worst)
            self._floor, self._size = (score, order), self._size - len(encoded)
        if item.topic:
            self._sample(item, place, item.topic["name"])

    def _sample(self, item: Analysis, place: int, topic: str) -> None:
        seen, self._topic_sizes[topic] = self._topic_sizes[topic], self._topic_sizes[topic] + 1
        slot = seen if seen < SAMPLE_OF_A_TOPIC else self._draw.randrange(seen + 1)
        if slot < SAMPLE_OF_A_TOPIC and (len(encoded := _encoded(item, place)) <= LARGEST_TYPICAL or seen < TYPICAL):
            text = problem_text((turn["sender"], " ".join(turn["utterances"])) for turn in item.turns)
            self._samples[topic][slot : slot + 1] = [(text, place, encoded)]

    def finish(self) -> tuple[list[dict[str, Any]], dict[str, list[dict[str, Any]]]]:
        """Return the tickets, worst first, and each topic's typical ones as their `id`, `line` and `text`."""
        chosen, typical = {-order: encoded for _, order, encoded in self._worst}, defaultdict(list)
        for topic, sample in self._samples.items():
            for at, text in _most_typical([text for text, _, _ in sample]).items():
                _, place, encoded = sample[at]
                chosen[place] = encoded
                typical[topic].append({"id": json.loads(encoded)["id"], "line": place, "text": text})
        tickets = list(map(json.loads, chosen.values()))
        return sorted(tickets, key=lambda each: (bool(each["error"]), -each["severity"], each["line"])), typical
