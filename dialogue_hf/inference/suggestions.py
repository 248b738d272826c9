"""Suggesting replies from a bank: its files, and the dialogues that wait for a reply."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..data.banks import read_bank
from ..data.changes import log_changes
from ..data.contexts import context_of, read_context
from ..data.options import TicketOptions
from ..data.records import Record, Source, source_name
from ..notices import logger
from ..rankers.bank import ReplyIndex, probabilities
from .loading import Model, load, model_name
from .runner import Runner
from .vectors import VectorFile

# Beside a trained model. Neither is ever published.
BANK_FILE, VECTOR_FILE = "bank.json", "bank_vectors.safetensors"
DIALOGUES_AT_ONCE = 32


def own_bank(model: Model) -> Path | None:
    """Return the bank that training saved beside a model, if it is there."""
    return path if model and (path := Path(model_name(model), BANK_FILE)).is_file() else None


class ReplyBank(ReplyIndex):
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
            raise ValueError(f"{whose}. Give `bank=` a file with a reply on each line.")
        texts = read_bank(source, self.options.encoding)
        if not texts:
            raise ValueError(f"{source_name(source)} holds no replies. Give a reply on each line.")
        super().__init__(load(model, device=device, precision=precision, task="suggest"))
        self._logged: set[str] = set()
        stored = vectors or (own and own.with_name(VECTOR_FILE))
        file = VectorFile(stored, self.pipe) if stored else None
        if self._extend(texts, *(file.read() if file else ({}, self._vectors))) and vectors and file:
            file.write(self.replies, self._vectors)
        if copies := len(texts) - int(self._offered.sum()):
            logger.info(f"{copies:,} of the bank's replies repeat an earlier one, which is suggested in their place.")

    def suggest(self, dialogue: Any, top_k: int = 3) -> dict[str, Any]:
        """Return `{"id", "suggestions": [{"index", "text", "score"}], "confident"}`, best first.

        `dialogue` is a record, a list of chat messages or of strings, or one string. A score is the probability that
        this is the reply to send, so the scores are all low where none fits.
        """
        ticket = self._read(dialogue)
        return {"id": ticket.id, **self.suggest_for([ticket.read(context_of)], top_k)[0]}

    def _read(self, dialogue: Any) -> Record:
        """Return a dialogue as a ticket.

        Each kind of change is logged once, as a live chat comes again with each turn.
        """
        ticket, changes = read_context(dialogue, self.options)
        log_changes("The dialogue", Counter({kind: n for kind, n in changes.items() if kind not in self._logged}))
        self._logged.update(+changes)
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
            scores = probabilities(self._run([[(whole.senders[n], whole.texts[n]) for n in turns] for turns in kept]))
        first, *without = scores[:, scores[0].argmax()].tolist()
        return [
            {"turn": turn, "sender": whole.senders[turn], "text": whole.texts[turn], "effect": first - score}
            for turn, score in zip(read, without or [0.0], strict=True)
        ]


def suggestions(runner: Runner, records: Iterable[Record], bank: ReplyBank, top_k: int) -> Iterator[dict[str, Any]]:
    """Yield what `dialogue-hf suggest` writes for each record."""
    if bank.pipe.model.config.confidence_threshold is None:
        logger.info(
            "This model has no fitted threshold, so it is never `confident`. `dialogue-hf train replies` fits one."
        )
    usable = runner.usable(records, context_of)
    with runner.progress("dialogues") as progress:
        while window := list(islice(usable, runner.batch_size or DIALOGUES_AT_ONCE)):
            answers = bank.suggest_for([dialogue for _, dialogue in window], top_k)
            yield from ({"id": record.id, **answer} for (record, _), answer in zip(window, answers, strict=True))
            progress.update(len(window))
