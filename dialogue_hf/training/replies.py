"""Learning to suggest replies from raw logs, on a frozen sentence encoder."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainingArguments, set_seed

from dialogue_bert_hf.dialogues import read_dialogue
from hub_cards.corpora import Corpus
from hub_cards.model_card import RunFacts, render_card

from ..data.banks import read_bank
from ..data.exports import Ticket
from ..data.records import Source
from ..inference.bank import BANK_FILE, VECTOR_FILE
from ..inference.checks import family_of
from ..inference.loading import SENTENCE_ENCODERS, sentence_pipeline
from ..inference.vectors import VectorFile
from ..output import tell, write_json
from .folder import new_model_in
from .release import write_companions
from .reply_logs import Example, Texts, divide, recurring_replies
from .reply_scores import best_suggestions, confidence, fit_none, fit_threshold, measure_replies
from .verdicts import reply_verdict

BATCH, LEARNING_RATE, WEIGHT_DECAY, EVALUATIONS = 128, 2e-3, 0.5, 10
EPOCHS, MOST_STEPS = 16, 2000  # without --epochs, whichever is less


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
            raise ValueError(f"--accuracy is {self.accuracy}. Use a share between 0 and 1, such as 0.85.")
        if self.epochs is not None and not 0 < self.epochs < math.inf:
            raise ValueError(f"--epochs is {self.epochs}. Use a number above 0.")


class BarOnly(ProgressCallback):
    def on_log(self, *_: Any, **__: Any) -> None:
        """Standard output is for the results."""

    on_prediction_step = on_log


class _OneDevice(TrainingArguments):
    n_gpu = property(lambda self: min(1, TrainingArguments.n_gpu.fget(self)))  # `DataParallel` would split the bank


def fit(
    model: Any, texts: Texts, training: Sequence[Example], tuning: Sequence[Example], options: ReplyOptions
) -> None:
    """Train the head, keep its best state on the tuning examples, and fit its threshold there."""
    model.encoder.requires_grad_(False)
    batches = math.ceil(len(training) / BATCH)
    steps = math.ceil(options.epochs * batches) if options.epochs else min(MOST_STEPS, EPOCHS * batches)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = _OneDevice(
            scratch,
            max_steps=steps,
            learning_rate=LEARNING_RATE,
            warmup_steps=0.05,
            weight_decay=WEIGHT_DECAY,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=BATCH,
            eval_strategy="steps",
            eval_steps=(interval := math.ceil(steps / EVALUATIONS)),
            save_steps=interval,
            save_total_limit=1,
            save_only_model=True,
            load_best_model_at_end=True,
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            disable_tqdm=True,
            use_cpu=model.device.type == "cpu",
            seed=options.seed,
        )
        trainer = Trainer(model, arguments, texts.collate, training, tuning, callbacks=[BarOnly])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    fit_none(model.eval(), texts, tuning)
    model.config.confidence_threshold = fit_threshold(*best_suggestions(model, texts, tuning), options.accuracy)


def new_pipeline(options: ReplyOptions, device: torch.device) -> Any:
    set_seed(options.seed)
    encoder = str(options.encoder or SENTENCE_ENCODERS[family_of(options.language)])
    return sentence_pipeline(encoder, device, options.precision, **options.config)


def train_on_logs(
    tickets: Sequence[Ticket], name: str, folder: Path, options: ReplyOptions, device: torch.device, encoding: str
) -> dict[str, Any]:
    parts = divide([ticket.read(lambda data: read_dialogue(data, False)) for ticket in tickets], name)
    bank = recurring_replies(parts[0]) if options.bank is None else read_bank(options.bank, encoding)
    if not bank:
        raise ValueError("The bank holds no replies. Give a reply on each line, or leave out --bank.")
    pipe = new_pipeline(options, device)
    model, texts = pipe.model, Texts(pipe, bank, (chat for part in parts for chat in part))
    training, tuning, test = (texts.examples(part, model.config.max_turns) for part in parts)
    matched = sum(each.reply < len(texts.bank) for each in training)
    tell(
        f"Training on {len(training):,} replies of {len(parts[0]):,} chats. {matched:,} of them are among the bank's "
        f"{len(bank):,}. {len(parts[1]):,} other chats tune the model, and {len(parts[2]):,} more test it."
    )
    fit(model, texts, training, tuning, options)
    tables = measure_replies(model, texts, texts.counts(parts[0]), test)
    results = {
        "task": "replies",
        "train_samples": len(training),
        **{key: systems["model"]["value"] for key, systems in next(iter(tables.values()))["measures"].items()},
        "targets": tables,
        "confident": confidence(model, texts, test),
    }
    results["verdict"] = reply_verdict(results)
    facts = RunFacts(results=results, training_data=Corpus("unnamed data"), language=options.language or "en")
    with new_model_in(folder) as staging:
        pipe.save_pretrained(staging)
        write_companions(staging, results, render_card(pipe, str(folder), facts))
        write_json(staging / BANK_FILE, bank)
        VectorFile(staging / VECTOR_FILE, pipe).write(texts.bank, texts.vectors[: len(texts.bank)].clone())
    tell(f"Saved the model and its bank in {folder}. Give it to suggest or serve as --model.")
    return results
