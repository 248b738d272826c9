"""Suggesting replies from a bank, whose vectors are computed once."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dialogue_bert_hf.dialogues import Dialogue
from dialogue_common.common_processing import pad

from ..data.banks import read_bank, reply_key
from ..data.changes import tell_changes
from ..data.contexts import context_of, read_context
from ..data.options import TicketOptions
from ..data.records import Record, Source, source_name
from ..output import tell
from .batch import Runner
from .loading import Model, choose_device, load_suggester, model_name
from .vectors import VectorFile, text_key, text_vectors

# Beside a trained model. Neither is ever published.
BANK_FILE, VECTOR_FILE = "bank.json", "bank_vectors.safetensors"
REMEMBERED_TURNS = 20_000
DIALOGUES_AT_ONCE = 32


def head_inputs(turns: Sequence[Tensor], senders: Sequence[Sequence[str]], bank: Tensor) -> dict[str, Any]:
    """Return the model's inputs for each dialogue's (turns, hidden) vectors, against the same replies."""
    tensors = {
        "cached_vectors": pad_sequence(list(turns), batch_first=True),
        "utterance_mask": pad([[1] * len(each) for each in senders], 0),
        "role_ids": pad([[int(side == "helpdesk") for side in each] for each in senders], 0),
        "option_mask": torch.ones(len(turns), len(bank), dtype=torch.bool),
        "bank_vectors": bank,
    }
    unused = dict.fromkeys(("input_ids", "attention_mask", "utterance_ids", "option_ids"), torch.empty(len(turns), 0))
    return unused | {name: tensor.to(bank.device) for name, tensor in tensors.items()}


def chances(output: Any) -> Tensor:
    """Return each reply's probability. What a row lacks of 1 is the chance that none is right."""
    return torch.cat([output.logits, output.none_logits[:, None]], dim=1).softmax(1)[:, :-1]


def own_bank(model: Model) -> Path | None:
    """Return the bank that training saved beside a model, if it is there."""
    return path if model and (path := Path(model_name(model), BANK_FILE)).is_file() else None


class ReplyBank:
    """Canned replies, of which `suggest` finds the best for a dialogue. Threads may share one.

    Args:
        replies: A list, a DataFrame, or the path of a text file, a table or JSON. `None` is the model's own bank.
        model: What `train replies` wrote, or a sentence encoder. `None` is a small English one, untrained.
        vectors: A file in which the replies' vectors are kept between runs.
        precision: As for `load`. The vectors of another precision are computed anew.
        reading: The options of `read_tickets` that say who is staff.
    """

    def __init__(
        self,
        replies: Source = None,
        model: Model = None,
        *,
        vectors: str | Path | None = None,
        device: Any = None,
        precision: str | None = None,
        **reading: Any,
    ) -> None:
        self.options = TicketOptions(**reading)
        own = own_bank(model)
        source = own if replies is None else replies
        if source is None:
            whose = f"{model_name(model)} has no bank of its own" if model else "There is no bank"
            raise ValueError(f"{whose}. Give --bank a file with a reply on each line.")
        texts = read_bank(source, self.options.encoding)
        if not texts:
            raise ValueError(f"{source_name(source)} holds no replies. Give a reply on each line.")
        self.pipe = load_suggester(model, choose_device(device), precision)
        self.replies: list[str] = []
        self._vectors = torch.empty(0, self.pipe.model.config.encoder_config.hidden_size, device=self.pipe.device)
        self._turns: OrderedDict[bytes, Tensor] = OrderedDict()  # so that a live chat costs one new turn
        self._told: set[str] = set()
        self._lock = threading.RLock()
        stored = vectors or (own and own.with_name(VECTOR_FILE))
        file = VectorFile(stored, self.pipe) if stored else None
        if self._extend(texts, *(file.read() if file else ({}, self._vectors))) and vectors and file:
            file.write(self.replies, self._vectors)
        if copies := len(texts) - int(self._offered.sum()):
            tell(f"{copies:,} of the bank's replies repeat an earlier one, which is suggested in their place.")

    def __len__(self) -> int:
        return len(self.replies)

    def _extend(self, texts: list[str], rows: dict[bytes, int], known: Tensor) -> int:
        """Add replies, and return how many had to be encoded."""
        found = torch.tensor([rows.get(text_key(text), -1) for text in texts], dtype=torch.long)
        vectors, new = torch.empty(len(texts), self._vectors.shape[1]), (found < 0).nonzero()[:, 0].tolist()
        vectors[new] = text_vectors(self.pipe, [texts[index] for index in new])
        if len(new) < len(texts):
            vectors[found >= 0] = known[found[found >= 0]]
        self._set(self.replies + texts, torch.cat([self._vectors, vectors.to(self._vectors.device)]))
        return len(new)

    @torch.no_grad()
    def _set(self, replies: list[str], vectors: Tensor) -> None:
        first = {reply_key(text): index for index, text in reversed(list(enumerate(replies)))}
        self.replies, self._vectors, self._keys = replies, vectors, torch.empty_like(vectors)
        for keys, some in zip(self._keys.split(4096), vectors.split(4096), strict=True):
            keys.copy_(self.pipe.model.head.reply(some))
        self._offered = torch.zeros(len(replies), dtype=torch.bool, device=vectors.device)
        self._offered[list(first.values())] = True

    def add(self, replies: str | Iterable[str]) -> None:
        """Put one reply, or several, at the end of the bank. The model needs no retraining."""
        with self._lock:
            self._extend(read_bank([replies] if isinstance(replies, str) else replies), {}, self._vectors)

    def remove(self, replies: str | int | Iterable[str | int]) -> None:
        """Take out replies, by their text or their index. Those after them move up, as in a list."""
        with self._lock:
            given = [replies] if isinstance(replies, str | int) else list(replies)
            texts = {reply_key(each) if isinstance(each, str) else reply_key(self.replies[each]) for each in given}
            keys = list(map(reply_key, self.replies))
            if missing := texts.difference(keys):
                raise ValueError(f"The bank has no reply {min(missing)!r:.80}, so nothing was removed.")
            kept = [index for index, key in enumerate(keys) if key not in texts]
            self._set([self.replies[index] for index in kept], self._vectors[kept])

    def suggest(self, dialogue: Any, top_k: int = 3) -> dict[str, Any]:
        """Return `{"id", "suggestions": [{"index", "text", "score"}], "confident"}`, best first.

        `dialogue` is a record, a list of chat messages or of strings, or one string. A score is the chance that this
        is the reply to send, so the scores are all low where none fits.
        """
        ticket = self._read(dialogue)
        return {"id": ticket.id, **self.suggest_for([ticket.read(context_of)], top_k)[0]}

    def _read(self, dialogue: Any) -> Record:
        """A live chat comes again with each turn, so each kind of change to it is told only once."""
        ticket, changes = read_context(dialogue, self.options)
        tell_changes("The dialogue", Counter({kind: n for kind, n in changes.items() if kind not in self._told}))
        self._told.update(+changes)
        return ticket

    def turns_that_mattered(self, dialogue: Any) -> list[dict[str, Any]]:
        """Return `{"turn", "sender", "text", "effect"}` for each turn that the model reads.

        The effect is how much of the first suggestion's score is lost when that turn alone is left out.
        """
        whole = self._read(dialogue).read(context_of)
        read = range(len(whole.texts))[-self.pipe.model.config.max_turns :]
        kept = [read] + [[turn for turn in read if turn != gone] for gone in read if len(read) > 1]
        with self._lock:
            if not self.replies:
                return []
            scores = chances(self._run([[(whole.senders[n], whole.texts[n]) for n in turns] for turns in kept]))
        first, *without = scores[:, scores[0].argmax()].tolist()
        return [
            {"turn": turn, "sender": whole.senders[turn], "text": whole.texts[turn], "effect": first - score}
            for turn, score in zip(read, without or [0.0], strict=True)
        ]

    @torch.no_grad()
    def _run(self, dialogues: Sequence[Sequence[tuple[str, str]]]) -> Any:
        """Score the bank for dialogues of (sender, text)."""
        model = self.pipe.model
        recent = [turns[-model.config.max_turns :] for turns in dialogues]
        vectors = self._turn_vectors([[text for _, text in turns] for turns in recent])
        inputs = head_inputs(vectors, [[sender for sender, _ in turns] for turns in recent], self._vectors)
        inputs["option_mask"] &= self._offered
        inputs["cached_vectors"] = inputs["cached_vectors"].to(model.dtype)
        return model(**inputs, bank_keys=self._keys)

    def suggest_for(self, dialogues: Sequence[Dialogue], top_k: int) -> list[dict[str, Any]]:
        """Answer a batch of dialogues that are already read."""
        check_top_k(top_k)
        with self._lock:
            if not self.replies:
                return [{"suggestions": [], "confident": False} for _ in dialogues]
            output = self._run([list(zip(each.senders, each.texts, strict=True)) for each in dialogues])
            replies, count = self.replies, min(top_k, int(self._offered.sum()))
        best = output.logits.topk(count).indices
        threshold = self.pipe.model.config.confidence_threshold
        return [
            {
                "suggestions": [{"index": i, "text": replies[i], "score": p} for i, p in zip(row, scores, strict=True)],
                "confident": threshold is not None and scores[0] >= threshold,
            }
            for row, scores in zip(best.tolist(), chances(output).gather(1, best).tolist(), strict=True)
        ]

    def _turn_vectors(self, dialogues: list[list[str]]) -> list[Tensor]:
        keys = {text: text_key(text) for turns in dialogues for text in turns}
        new = [text for text, key in keys.items() if key not in self._turns]
        for text, vector in zip(new, text_vectors(self.pipe, new), strict=True):
            self._turns[keys[text]] = vector.clone()
        vectors = [torch.stack([self._turns[keys[text]] for text in turns]) for turns in dialogues]
        for key in keys.values():
            self._turns.move_to_end(key)
        while len(self._turns) > REMEMBERED_TURNS:
            self._turns.popitem(last=False)
        return vectors


def check_top_k(top_k: Any) -> None:
    if isinstance(top_k, bool) or not hasattr(top_k, "__index__") or top_k < 1:
        raise ValueError(f"top_k is {top_k!r:.40}. Use a whole number from 1.")


def suggestions(runner: Runner, records: Iterable[Record], bank: ReplyBank, top_k: int) -> Iterator[dict[str, Any]]:
    """Yield what `dialogue-hf suggest` writes for each record."""
    if bank.pipe.model.config.confidence_threshold is None:
        tell("This model has no fitted threshold, so it is never `confident`. `dialogue-hf train replies` fits one.")
    usable = runner.usable(records, context_of)
    with runner.progress("dialogues") as progress:
        while window := list(islice(usable, runner.batch_size or DIALOGUES_AT_ONCE)):
            answers = bank.suggest_for([dialogue for _, dialogue in window], top_k)
            yield from ({"id": record.id, **answer} for (record, _), answer in zip(window, answers, strict=True))
            progress.update(len(window))
