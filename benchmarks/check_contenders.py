"""The built-in checks: by Dialogue-BERT, by the zero-shot judge, and by the stock pipelines of its classifiers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from transformers import pipeline

import dialogue_hf as dhf
from dialogue_bert_hf.checks import Signal, risk_of
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_hf.judges.check_files import read_checks
from dialogue_hf.judges.classifiers import CheckScorer, Classifier

from .timing import measure

Records = Sequence[dict[str, Any]]
PEER_BATCH = 8


class StockClassifier(Classifier):
    """Is given the passages that ours is, as text, and puts them to a stock pipeline."""

    def __init__(self, name: str, device: Any, task: str) -> None:
        super().__init__(name, device)
        self.pipe: Any = pipeline(task, model=name, device=device, dtype="float32")

    def log_odds(self, signal: Signal, texts: Sequence[tuple[int, ...]]) -> list[float]:
        order = sorted(texts, key=len)
        words = [self.text.tokenizer.decode(list(text)) for text in order]
        if not words:
            return []
        if signal.sentence:
            options = {"candidate_labels": [signal.sentence], "hypothesis_template": "{}", "multi_label": True}
            probabilities = [answer["scores"][0] for answer in self.pipe(words, batch_size=PEER_BATCH, **options)]
        else:
            answers = self.pipe(words, batch_size=PEER_BATCH, top_k=None)
            probabilities = [
                next(entry["score"] for entry in each if entry["label"] == signal.label) for each in answers
            ]
        found = {text: math.log(p / max(1 - p, 1e-9)) for text, p in zip(order, probabilities, strict=True)}
        return [found[text] for text in texts]


def _timed(judge: CheckScorer, checks: Any, records: Records) -> dict[str, Any]:
    """One run, because a judge remembers its answers."""
    dialogues = [read_dialogue(record) for record in records]
    return measure(lambda: [risk_of(checks, found) for found in judge(checks, dialogues)], runs=1)


def _warm(judge: CheckScorer) -> CheckScorer:
    _timed(judge, read_checks("zero-shot"), [{"turns": [{"role": "user", "content": "Get me a human. I am furious!"}]}])
    return judge


def ours(records: Records, precision: str) -> dict[str, Any]:
    judge = dhf.load("zero-shot", device="cpu", precision=precision)
    judge.load()
    return _timed(_warm(judge.scorer), judge.info.checks, records)


def dialogue_bert(folder: str, records: Records, precision: str) -> dict[str, Any]:
    pipe = dhf.load(folder, device="cpu", precision=precision)
    pipe(records[0])
    return measure(lambda: [result["risk"] for result in pipe(records)])


def stock(records: Records) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the runs that ask every question, and only those that ours asks. Neither judges a text twice."""
    checks, judge = read_checks("zero-shot"), CheckScorer()
    for model, sentence in {signal.model: signal.sentence for check in checks for signal in check.signals}.items():
        task = "zero-shot-classification" if sentence else "text-classification"
        judge.classifiers[model] = StockClassifier(model, judge.device, task)
    screened = _timed(_warm(judge), checks, records)
    every = [replace(check, signals=tuple(replace(s, only_above=None) for s in check.signals)) for check in checks]
    return {**screened, "seconds": screened["seconds"] + _timed(judge, every, records)["seconds"]}, screened
