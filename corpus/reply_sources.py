"""What the ranker in the package learns from: our written items, conversations and chats, and four public corpora."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.corpora import read_star

from .chat_files import read_chats
from .item_files import Case, read_cases, read_talks

Sources = dict[str, list[Case]]

# Which source each file of items belongs to, by the first word of its name.
KINDS = {"policy": "policies", "instructions": "policies", "passages": "policies", "limits": "limits", "facts": "facts"}
AGREEMENT = 0.6  # the share of DBDC3's annotators who must find that a reply fits, or that it breaks the dialogue
LONGEST_TURN = 400  # characters


def _exchanges(chat: str, turns: Sequence[str], is_reply: Sequence[bool]) -> Iterator[Case]:
    turns = [turn[-LONGEST_TURN:] for turn in turns]
    for at in range(1, len(turns)):
        if is_reply[at] and turns[at - 1].strip() and 0 < len(turns[at].strip()) < LONGEST_TURN:
            yield Case(chat, turns[:at], [turns[at]], {"": [1.0]})


def written_sources(folder: Path) -> Sources:
    sources = defaultdict(list)
    for case in read_cases(folder / "items"):
        sources[KINDS.get(case.chat.split("_")[0], "items")].append(case)
    for case in sources["items"]:  # each turn of these chats is also a right reply to those before it
        sources["item_turns"] += _exchanges(case.chat, case.turns, [True] * len(case.turns))
    for name, turns in read_talks(folder / "talks").items():
        sources["talks"] += _exchanges(name, turns, [True] * len(turns))
    for chat in read_chats(folder / "chats"):
        if chat.language == "en" and chat.checks["had_to_repeat"] < 0.5:  # else the agent's replies miss the point
            is_reply = [turn.sender == "helpdesk" for turn in chat.turns]
            sources["support"] += _exchanges(chat.id, [turn.text for turn in chat.turns], is_reply)
    return sources


def public_sources(data: Path) -> Sources:
    sources: Sources = defaultdict(list)
    for name in ("topical", "taskmaster"):
        for chat in map(json.loads, (data / name / "chats.jsonl").read_bytes().splitlines()):
            is_reply = [name == "topical" or message["role"] == "assistant" for message in chat["messages"]]
            sources[name] += _exchanges(chat["id"], [message["content"] for message in chat["messages"]], is_reply)
    for chat in read_star(data / "star")[0]:
        texts = [" ".join(turn["utterances"]) for turn in chat["turns"]]
        if not any("{" in text for text in texts[:4]):  # a slot that is not filled in
            count = next((at for at, text in enumerate(texts) if "{" in text), len(texts))
            sources["star"] += _exchanges(f"star:{chat['id']}", texts[:count], [True] * count)
    for chat in json.loads((data / "dbdc3" / "train.json").read_bytes()):
        texts = [" ".join(turn["utterances"]) for turn in chat["turns"]]
        for case in _exchanges(chat["id"], texts, [True] * len(texts)):
            votes = [annotation["nugget"][len(case.turns)] for annotation in chat["annotations"]]
            for label, grade in (("O", 1.0), ("X", 0.0)):
                if votes.count(label) >= AGREEMENT * len(votes):
                    sources["dbdc3"].append(Case(case.chat, case.turns, case.replies, {"": [grade]}))
    return sources
