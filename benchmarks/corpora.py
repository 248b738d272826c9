"""Public support corpora in their own formats, as the records that `analyze` and `train` take."""

import csv
import json
import re
from itertools import groupby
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


def _turn(side: str, texts: list[str]) -> dict[str, Any]:
    return {"sender": side, "utterances": texts}


def read_star(folder: str | Path) -> tuple[list[dict[str, Any]], list[dict[str, Any]], list[str]]:
    """Return STAR's complete training chats, its dev chats (every tenth id), and its bank.

    A picked reply has the bank's text, in which the slots are not filled in.
    """
    texts: dict[str, str] = {}
    for path in sorted(Path(folder).glob("tasks/*/responses.json")):
        texts |= json.loads(path.read_bytes())
    chats = (json.loads(path.read_bytes()) for path in sorted(Path(folder).glob("dialogues/*.json")))
    records = [
        {
            "id": chat["DialogueID"],
            "turns": [
                _turn("customer" if e["Agent"] == "User" else "helpdesk", [texts.get(e.get("ActionLabel"), e["Text"])])
                for e in chat["Events"]
                if e["Action"] in ("utter", "pick_suggestion") and e["Agent"] in ("User", "Wizard")
            ],
        }
        for chat in chats
        if chat["CompletionLevel"] == "Complete"
    ]
    train, dev = ([r for r in records if r["turns"] and (r["id"] % 10 == 0) == is_dev] for is_dev in (False, True))
    return train, dev, list(dict.fromkeys(texts.values()))


def read_wmt(folder: str | Path, merge: bool = True) -> list[dict[str, Any]]:
    """Read a split of the WMT 2024 chat task in English. `merge` makes one side's consecutive sentences one turn."""
    records = []
    for path in sorted(Path(folder).glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as stream:
            for name, rows in groupby(csv.DictReader(stream), lambda row: row["doc_id"]):
                turns: list[dict[str, Any]] = []
                for row in rows:
                    side = "customer" if row["sender"] == "customer" else "helpdesk"
                    if not (merge and turns and turns[-1]["sender"] == side):
                        turns.append(_turn(side, []))
                    turns[-1]["utterances"].append(row["source" if row["source_language"] == "en" else "reference"])
                records.append({"id": f"{path.stem}/{name}", "turns": turns})
    return records


def read_ddpp(path: str | Path) -> list[dict[str, Any]]:
    """Read DailyDialog++ as records to rank. `kinds` says which candidates are relevant, random and adversarial."""
    fields = {"relevant": "positive", "random": "random_negative", "adversarial": "adversarial_negative"}
    records = []
    for row in map(json.loads, Path(path).read_bytes().splitlines()):
        kinds, texts = zip(*((k, text) for k, name in fields.items() for text in row[f"{name}_responses"]), strict=True)
        right = [index for index, kind in enumerate(kinds) if kind == "relevant"]
        records.append(
            {"id": row["id"], "dialogue": row["context"], "candidates": [*texts], "answers": right, "kinds": [*kinds]}
        )
    return records


def read_labelled_wmt(data: Path) -> list[dict[str, Any]]:
    """Read the chats of `wmt` that `wmt_labels.jsonl` labels, in its order. Each has that file's line as `labels`."""
    chats = {r["id"].split("/")[1]: r for split in ("train", "valid") for r in read_wmt(data / "wmt" / split)}
    lines = map(json.loads, (data / "wmt_labels.jsonl").read_bytes().splitlines())
    records = [{**chats[line["doc_id"]], "labels": line} for line in lines]
    for record in records:  # a chat that is in both splits was labelled twice in a row
        del record["labels"]["nuggets"][len(record["turns"]) :]
    return records
