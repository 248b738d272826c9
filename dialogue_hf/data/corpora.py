"""Public support corpora in their own formats, as the records that `analyze` and `train` take."""

import json
import re
from pathlib import Path
from typing import Any

MAIA_UPSET = {3, 5, 6}  # disappointment, frustration and anger, as lines of its labels.txt


def read_maia(folder: str | Path, english: bool = True) -> list[dict[str, Any]]:
    """Read MAIA-DQE's JSON files, in English or in the customer's language. The rating is its task success.

    A customer's turn is labelled `upset` or `calm`.
    """
    records = []
    for chat in (c for path in sorted(Path(folder).glob("*.json")) for c in json.loads(path.read_bytes())):
        turns, labels = [], []
        for turn in chat["turns"]:
            inbound = turn["floor"] == "inbound"
            texts = turn["text_mt" if inbound == english else "text_src"]
            turns.append({"sender": "customer" if inbound else "helpdesk", "utterances": texts})
            labels.append(("upset" if MAIA_UPSET & set(turn["Emotion"]) else "calm") if inbound else None)
        annotation = {"nugget": labels, "quality": {"rating": int(chat["dialog"]["Task Sucess"])}}
        records.append({"id": chat["id"], "turns": turns, "annotations": [annotation]})
    return records


def read_uss(path: str | Path) -> list[dict[str, Any]]:
    """Read one of USS's text files. Each rater's overall satisfaction is an annotation.

    A customer's turn is labelled by whether its mean rating is below 3, at 3 or above, as in the ASAP paper.
    """
    records = []
    for number, block in enumerate(re.split(r"\n\s*\n", Path(path).read_text(encoding="utf-8").strip())):
        *rows, overall = (line.split("\t") for line in block.split("\n"))
        turns, labels = [], []
        for role, text, *rest in rows:
            votes = [int(vote) for vote in rest[-1].split(",")] if role == "USER" else []
            lead = sum(votes) - 3 * len(votes)
            turns.append({"sender": "customer" if votes else "helpdesk", "utterances": [text]})
            labels.append(("dissatisfied" if lead < 0 else "satisfied" if lead else "neutral") if votes else None)
        annotations = [{"nugget": labels}, *({"quality": {"rating": int(v)}} for v in overall[-1].split(","))]
        records.append({"id": number, "turns": turns, "annotations": annotations})
    return records
