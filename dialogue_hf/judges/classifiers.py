"""Zero-shot checks: dialogues are cut into passages, and each signal's classifier scores them."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from dialogue_bert_hf.checks import FLOOR, RECENT_TURNS, Check, Finding, Signal
from dialogue_bert_hf.dialogues import SENDERS, Dialogue
from dialogue_common.common_deberta import run_deberta, use_planned_attention
from dialogue_common.common_modeling import pass_slices
from dialogue_common.common_processing import PlainTokenizer, single_spaced

SPEAKERS = {"customer": "Customer", "helpdesk": "Agent"}  # as the classifiers read them
WINDOW_TOKENS = 256
CACHED_ANSWERS = 200_000  # so that a canned turn is classified once


class Classifier:
    """A stock sequence classifier that gives the log-odds of one label, or of entailment, for texts of any length."""

    def __init__(self, name: str, device: torch.device) -> None:
        options = {"trust_remote_code": False}
        self.model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32, **options)
        self.model.to(device).eval()
        self.name, self.text = name, PlainTokenizer(AutoTokenizer.from_pretrained(name, **options))
        self.planned = use_planned_attention(self.model.base_model)
        self.limit = min(WINDOW_TOKENS, getattr(self.model.config, "max_position_embeddings", WINDOW_TOKENS) - 2)
        tokenizer = self.text.tokenizer
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.pad_token_id):
            raise ValueError(f"{name} lacks a CLS, SEP or padding token. Use a BERT-like classifier for checks.")
        self.middle = [tokenizer.sep_token_id] * max(1, tokenizer.num_special_tokens_to_add(pair=True) - 2)
        self.tokens = lru_cache(2048)(self._tokens)  # several signals read each turn

    def _tokens(self, text: str) -> tuple[int, ...]:
        parts = self.text.tokenize([text[start : start + 10_000] for start in range(0, len(text), 10_000)])
        return tuple(token for part in parts for token in part)

    def column(self, signal: Signal) -> int:
        labels = {str(label).casefold(): index for index, label in self.model.config.id2label.items()}
        wanted = (signal.label or "entailment").casefold()
        if wanted not in labels or len(labels) < 2:
            remedy = "Name one of those" if signal.label else "For a sentence, name an NLI classifier"
            raise ValueError(f"{self.name} has no label {wanted!r}, only {', '.join(labels)}. {remedy}.")
        return labels[wanted]

    def question(self, signal: Signal) -> list[int]:
        """Return the tokens that follow a text."""
        sep = self.text.tokenizer.sep_token_id
        tokens = [*self.middle, *self.tokens(signal.sentence), sep] if signal.sentence else [sep]
        if len(tokens) > self.limit // 2:
            raise ValueError(f"The sentence {signal.sentence!r:.60} is over {self.limit // 2} tokens. Shorten it.")
        return tokens

    def log_odds(self, signal: Signal, texts: Sequence[tuple[int, ...]]) -> list[float]:
        """Judge texts, as tokens that fit beside the question, in batches of like length."""
        tokenizer, question, column = self.text.tokenizer, self.question(signal), self.column(signal)
        order = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
        found: dict[int, float] = {}
        lengths = [1 + len(texts[index]) + len(question) for index in order]
        for chosen in pass_slices(lengths, self.model.device, getattr(self.model, "pads_rows", True)):
            batch, width = order[chosen], lengths[chosen.start]
            ids = torch.full((len(batch), width), tokenizer.pad_token_id)
            mask, segments = torch.zeros_like(ids), torch.zeros_like(ids)
            for row, index in enumerate(batch):
                tokens = [tokenizer.cls_token_id, *texts[index], *question]
                ids[row, : len(tokens)], mask[row, : len(tokens)] = torch.tensor(tokens), 1
                segments[row, len(texts[index]) + 2 : len(tokens)] = 1
            rows = {"input_ids": ids, "attention_mask": mask}
            if getattr(self.model.config, "type_vocab_size", 0) > 1:
                rows["token_type_ids"] = segments
            logits = self._logits({name: tensor.to(self.model.device) for name, tensor in rows.items()})
            others = torch.cat([logits[:, :column], logits[:, column + 1 :]], dim=1)
            found.update(zip(batch, (logits[:, column] - others.logsumexp(1)).tolist(), strict=True))
        return [found[index] for index in range(len(texts))]

    @torch.no_grad()
    def _logits(self, rows: dict[str, Tensor]) -> Tensor:
        if not self.planned:
            return self.model(**rows).logits
        tokens = run_deberta(self.model.base_model, rows, rows["attention_mask"].bool()[:, None], planned=True)
        return self.model.classifier(self.model.pooler(tokens))


# A text to judge, as tokens, and the turns that it covers.
Passage = tuple[tuple[int, ...], range]


def _passing_screen(signal: Signal, passages: list[Passage], so_far: dict[int, float]) -> list[Passage]:
    """Return the passages that pass the signal's `only_above`. Add the lowest log-odds to the others in `so_far`."""
    cleared = {turn for turn, value in so_far.items() if value <= (signal.only_above or 0)}
    so_far.update({turn: so_far[turn] + signal.weight * FLOOR for turn in cleared})
    return [passage for passage in passages if passage[1][0] not in cleared]


class CheckScorer:
    """Maps checks and dialogues to findings. Each classifier is loaded by its name when it is first needed."""

    def __init__(self, device: Any = "cpu") -> None:
        self.device = torch.device(device)
        self.classifiers: dict[str, Classifier] = {}
        self.answers: OrderedDict[tuple[Any, ...], float] = OrderedDict()

    def classifier(self, name: str) -> Classifier:
        if name not in self.classifiers:
            self.classifiers[name] = Classifier(name, self.device)
        return self.classifiers[name]

    def __call__(self, checks: Sequence[Check], dialogues: Sequence[Dialogue]) -> list[list[Finding]]:
        """Return each dialogue's finding for each check."""
        by_check = [self._findings(check, dialogues) for check in checks]
        return [[findings[index] for findings in by_check] for index in range(len(dialogues))]

    def _findings(self, check: Check, dialogues: Sequence[Dialogue]) -> list[Finding]:
        totals: list[list[float]] = [[] for _ in dialogues]
        turns: list[dict[int, float]] = [{} for _ in dialogues]
        spans = [range(0)] * len(dialogues)
        for signal in check.signals:
            passages = [list(self._passages(signal, dialogue, check.recent)) for dialogue in dialogues]
            if signal.only_above is not None:
                passages = [_passing_screen(signal, *each) for each in zip(passages, turns, strict=True)]
            for index, judged in enumerate(self._judge(signal, passages)):
                if signal.about in SENDERS:
                    for span, value in judged.items():
                        turns[index][span[0]] = turns[index].get(span[0], 0.0) + value
                elif judged:
                    spans[index] = max(judged, key=judged.__getitem__)
                    totals[index].append(judged[spans[index]])
        findings = [self._finding(check, *each) for each in zip(dialogues, totals, turns, strict=True)]
        self._locate(check, dialogues, spans, findings)
        return findings

    @staticmethod
    def _finding(check: Check, dialogue: Dialogue, total: list[float], turns: dict[int, float]) -> Finding:
        if not turns:
            return Finding(check.bias + sum(total)) if total else Finding()
        if not check.recent:
            best, shift = max(turns, key=turns.__getitem__), check.bias + sum(total)
            return Finding(shift + turns[best], best, {turn: shift + value for turn, value in turns.items()})
        shares: dict[int, float] = {}
        for side in SENDERS:
            own = sorted((turn for turn in turns if dialogue.senders[turn] == side), reverse=True)
            shares |= {turn: turns[turn] * 0.5**age / (2 - 0.5 ** (len(own) - 1)) for age, turn in enumerate(own)}
        return Finding(check.bias + sum(total) + sum(shares.values()), max(shares, key=shares.__getitem__), turns)

    def _locate(self, check: Check, dialogues: Sequence[Dialogue], spans: list[range], findings: list[Finding]) -> None:
        """Set the turn of each finding that has only a window, by scoring that window's turns with the main signal."""
        signal = max(check.signals, key=lambda signal: (signal.about not in SENDERS, abs(signal.weight)))
        passages = [
            list(self._pieces(signal, dialogue, span, named=True)) if finding.turn is None and span else []
            for dialogue, span, finding in zip(dialogues, spans, findings, strict=True)
        ]
        for finding, judged in zip(findings, self._judge(signal, passages), strict=True):
            if judged:
                finding.turn = max(judged, key=judged.__getitem__)[0]

    def _judge(self, signal: Signal, passages: list[list[Passage]]) -> list[dict[range, float]]:
        """Return each dialogue's weighted log-odds by span. Of a long turn's pieces, the strongest counts."""
        question = (signal.model, signal.sentence, signal.label)
        known = {text: self.answers.get((question, text)) for each in passages for text, _ in each}
        new = [text for text, answer in known.items() if answer is None]
        known.update(zip(new, self.classifier(signal.model).log_odds(signal, new), strict=True))
        judged: list[dict[range, float]] = [{} for _ in passages]
        for values, each in zip(judged, passages, strict=True):
            for text, span in each:
                answer = self.answers[question, text] = known[text] or 0.0
                self.answers.move_to_end((question, text))
                values[span] = max(values.get(span, -math.inf), signal.weight * answer)
        while len(self.answers) > CACHED_ANSWERS:
            self.answers.popitem(last=False)
        return judged

    def _room(self, signal: Signal) -> int:
        classifier = self.classifier(signal.model)
        return classifier.limit - 1 - len(classifier.question(signal))

    def _pieces(self, signal: Signal, dialogue: Dialogue, turns: Sequence[int], named: bool) -> Iterator[Passage]:
        """Yield the turns that have text, a long one in several pieces, so that nothing goes unread."""
        classifier, room = self.classifier(signal.model), self._room(signal)
        for turn in turns:
            if words := single_spaced(dialogue.texts[turn]):
                tokens = classifier.tokens(f"{SPEAKERS[dialogue.senders[turn]]}: {words}" if named else words)
                size = math.ceil(len(tokens) / math.ceil(len(tokens) / room)) if tokens else 1
                yield from ((tokens[at : at + size], range(turn, turn + 1)) for at in range(0, len(tokens), size))

    def _passages(self, signal: Signal, dialogue: Dialogue, recent: bool) -> Iterator[Passage]:
        if signal.about in SENDERS:
            own = [i for i, side in enumerate(dialogue.senders) if side == signal.about and dialogue.texts[i].strip()]
            yield from self._pieces(signal, dialogue, own[-RECENT_TURNS:] if recent else own, named=False)
            return
        # Windows are filled from the end, so that the last one is whole.
        room, span = self._room(signal), range(0)
        tokens: tuple[int, ...] = ()
        for piece, turn in reversed(list(self._pieces(signal, dialogue, range(len(dialogue.texts)), named=True))):
            if len(tokens) + len(piece) > room:
                if signal.about == "ending":
                    yield (piece + tokens)[-room:], range(turn.start, span.stop)
                    return
                yield tokens, span
                tokens, span = (), range(0)
            tokens, span = piece + tokens, range(turn.start, span.stop or turn.stop)
        if tokens:
            yield tokens, span
