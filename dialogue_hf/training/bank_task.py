"""Learning to suggest replies from raw logs, on a frozen sentence encoder."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, set_seed

from ..data.banks import read_bank
from ..data.records import Source
from ..data.ticket import read_turns
from ..inference.loading import SENTENCE_ENCODERS, new_bank_pipeline
from ..inference.suggestions import BANK_FILE, VECTOR_FILE
from ..inference.vectors import VectorFile
from ..judges.check_files import family_of
from ..notices import logger
from ..output import write_json
from .arguments import ScriptArguments
from .dialeval import dialogue_texts
from .release import Release
from .reply_logs import Texts, divide, recurring_replies, reply_places
from .reply_scores import best_suggestions, confidence, fit_none, fit_threshold, measure_replies
from .runner import Results, Task, fixed_settings
from .splits import Split
from .verdicts import reply_verdict

BATCH, EVALUATIONS = 128, 10
TRAINING = {
    "learning_rate": 2e-3,
    "weight_decay": 0.5,
    "per_device_train_batch_size": BATCH,
    "per_device_eval_batch_size": BATCH,
    "eval_strategy": "steps",
    "save_strategy": "steps",
    "save_total_limit": 1,
    "save_only_model": True,
    "load_best_model_at_end": True,
}
EPOCHS, MOST_STEPS = 16, 2000  # without `epochs=`, whichever is less


@dataclass
class ReplyOptions:
    """
    Args:
        bank: The canned replies, as for `ReplyBank`. The default is the replies that recur in the logs.
        accuracy: How often a `confident` suggestion should be right.
        config: Fields of `IRRGNConfig`.
        precision: That of the frozen encoder.
    """

    bank: Source = None
    encoder: str | None = None
    language: str | None = None
    epochs: float | None = None
    accuracy: float = 0.85
    seed: int = 0
    config: Mapping[str, Any] = field(default_factory=dict)
    precision: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.accuracy < 1:
            raise ValueError(f"`accuracy=` is {self.accuracy}. Use a share between 0 and 1, such as 0.85.")
        if self.epochs is not None and not 0 < self.epochs < math.inf:
            raise ValueError(f"`epochs=` is {self.epochs}. Use a number above 0.")


class BankTask(Task):
    """Trains the head of a `separate` model, keeps its best state on some tuning chats, and tests it on others."""

    def __init__(
        self, tickets: Split, folder: Path, options: ReplyOptions, device: torch.device, encoding: str = "utf-8-sig"
    ) -> None:
        self.options, self.parts = options, divide([r.read(read_turns) for r in tickets.records], tickets.source)
        self.bank = recurring_replies(self.parts[0]) if options.bank is None else read_bank(options.bank, encoding)
        if not self.bank:
            raise ValueError("The bank holds no replies. Give a reply on each line, or leave out `bank=`.")
        batches = math.ceil(sum(len(reply_places(chat)) for chat in self.parts[0]) / BATCH)
        steps = math.ceil(options.epochs * batches) if options.epochs else min(MOST_STEPS, EPOCHS * batches)
        schedule = dict.fromkeys(("eval_steps", "save_steps"), math.ceil(steps / EVALUATIONS)) | {"max_steps": steps}
        script = ScriptArguments(language=options.language or "en")
        self.settings = fixed_settings(folder, device, script, seed=options.seed, **schedule, **TRAINING)
        self.release = Release(self.settings, {"train": tickets}, dialogue_texts)

        set_seed(options.seed)
        encoder = str(options.encoder or SENTENCE_ENCODERS[family_of(options.language)])
        self.pipe = new_bank_pipeline(encoder, device, options.precision, **options.config)
        self.model, self.processor = self.pipe.model, self.pipe.processor
        self.model.encoder.requires_grad_(False)
        self.texts = Texts(self.pipe, self.bank, (chat for part in self.parts for chat in part))
        examples = (self.texts.examples(part, self.model.config.max_turns) for part in self.parts)
        (self.train_data, self.eval_data, self.test_data), self.collate = examples, self.texts.collate
        matched, chats = sum(each.reply < len(self.texts.bank) for each in self.train_data), list(map(len, self.parts))
        logger.info(
            f"Training on {len(self.train_data):,} replies of {chats[0]:,} chats. {matched:,} of them are among the "
            f"bank's {len(self.bank):,}. {chats[1]:,} other chats tune the model, and {chats[2]:,} more test it."
        )

    def fit(self, trainer: Trainer) -> Results:
        results = super().fit(trainer)
        fit_none(self.model.eval(), self.texts, self.eval_data)
        best = best_suggestions(self.model, self.texts, self.eval_data)
        self.model.config.confidence_threshold = fit_threshold(*best, self.options.accuracy)
        return results

    def evaluate(self, trainer: Trainer) -> Results:
        tables = measure_replies(self.model, self.texts, self.texts.counts(self.parts[0]), self.test_data)
        results = {key: systems["model"]["value"] for key, systems in next(iter(tables.values()))["measures"].items()}
        results |= {
            "task": "replies",
            "targets": tables,
            "confident": confidence(self.model, self.texts, self.test_data),
        }
        return results | {"verdict": reply_verdict(results)}

    def save_extras(self, folder: Path) -> None:
        write_json(folder / BANK_FILE, self.bank)
        vectors = self.texts.vectors[: len(self.texts.bank)].clone()
        VectorFile(folder / VECTOR_FILE, self.pipe).write(self.texts.bank, vectors)
