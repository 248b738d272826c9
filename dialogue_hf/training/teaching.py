"""Teaching a small Dialogue-BERT the checks: their scores on unlabelled logs are its labels."""

import dataclasses
import math
import random
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm
from transformers import PrinterCallback, Trainer, TrainingArguments, set_seed

from dialogue_bert_hf import DialogueBertForChecks, DialogueBertProcessor
from dialogue_bert_hf.checks import FLOOR, Check, Finding, risk_of
from dialogue_bert_hf.dialogues import Dialogue, read_dialogue
from hub_cards.checkpoints import load_tokenizer, read_config, reading_weights

from ..data.exports import Ticket
from ..data.options import TicketOptions
from ..data.records import Source, source_name
from ..data.shelf import batched
from ..data.tickets import read_tickets
from ..evaluation.agreement import measure_systems, rank_correlation
from ..inference.analysis import load_judge
from ..inference.checks import CheckSpec, family_of, read_checks
from ..inference.journal import Journal
from ..inference.loading import SENTENCE_ENCODERS, quiet_without_a_terminal
from ..output import tell
from .few_labels import TICKETS_IN_A_BATCH, save_model
from .folder import check_folder
from .replies import BarOnly
from .verdicts import taught_verdict

ARCHITECTURE = {"encoding_level": "sentence", "turn_pooling": "mean", "num_turn_layers": 0, "encoder_dropout": 0.0}
TURN_TOKENS, BATCH, ENCODER_RATE, HEAD_RATE = 256, 4, 1e-4, 5e-3
FEWEST_TICKETS, FEWEST_FINDINGS, HELD_OUT = 40, 20, 0.15
JOURNAL = ".judged"  # in the output folder, until the model is saved


def teach(
    source: Source,
    folder: Path,
    *,
    device: torch.device,
    checks: CheckSpec = None,
    language: str | None = None,
    encoder: str | None = None,
    epochs: float = 4,
    max_tickets: int = 2000,
    seed: int = 0,
    precision: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Save a model that imitates the checks, and return how well it agrees with them on tickets held out.

    `precision` is that of the checks' classifiers, and `reading` are the options of `read_tickets`.
    """
    if not 0 < epochs < math.inf or max_tickets < FEWEST_TICKETS:
        raise ValueError(f"--epochs must be above 0, and --max-tickets {FEWEST_TICKETS} or more.")
    chosen = read_checks(checks or "default", language)
    tickets = _sample(read_tickets(source, TicketOptions(**reading)), max_tickets, source_name(source))
    check_folder(folder, discards_checkpoints=True)
    set_seed(seed)
    model, processor = new_model(chosen, str(encoder or SENTENCE_ENCODERS[family_of(language)]))
    dialogues = [ticket.read(_dialogue) for ticket in tickets]
    book = Journal(folder / JOURNAL, [chosen, precision])
    findings = _judged(chosen, dialogues, book, device, precision)
    features = [
        processor.encode(ticket.data, with_labels=False) | {"labels": labels_of(chosen, found, dialogue)}
        for ticket, found, dialogue in zip(tickets, findings, dialogues, strict=True)
    ]
    held = math.ceil(HELD_OUT * len(tickets))
    fit(model.to(device), processor, features[held:], epochs, seed)
    targets = agreement(model, processor, features[:held], findings[:held])
    counts = np.sum([[finding.logit > 0 for finding in found] for found in findings[held:]], axis=0)
    rare = [check.name for check, count in zip(chosen, counts, strict=True) if count < FEWEST_FINDINGS]
    model.config.verdict = taught_verdict(next(iter(targets.values())), rare)
    results = {"task": "checks", "train_samples": len(tickets) - held, "targets": targets}
    results["verdict"] = model.config.verdict
    save_model(model, processor, folder, results, language or "en")
    (folder / JOURNAL).unlink(missing_ok=True)
    return results


def _dialogue(data: Any) -> Dialogue:
    return read_dialogue(data, with_annotations=False)


def _sample(tickets: Iterable[Ticket], count: int, name: str) -> list[Ticket]:
    """Return so many different tickets, drawn and shuffled by their own text, and so alike for any seed."""
    kept: dict[float, Ticket] = {}
    total = 0
    for ticket in tickets:
        total += 1
        kept.setdefault(random.Random(repr(ticket.read(_dialogue).texts)).random(), ticket)
        if len(kept) > 2 * count:
            kept = {draw: kept[draw] for draw in sorted(kept)[:count]}
    if len(kept) < FEWEST_TICKETS:
        raise ValueError(
            f"{name} has {len(kept)} different tickets, and teaching needs {FEWEST_TICKETS} or more; a thousand are "
            "better. For so few, run the checks themselves with `analyze`."
        )
    tell(f"The checks label {min(count, len(kept)):,} different tickets of {total:,}. --max-tickets sets the most.")
    return [kept[draw] for draw in sorted(kept)[:count]]


def new_model(checks: Sequence[Check], encoder: str) -> tuple[Any, Any]:
    quiet_without_a_terminal()
    length = min(TURN_TOKENS, read_config(encoder).get("max_position_embeddings", 512) - 2)
    taught = [dataclasses.asdict(check) for check in checks]
    with reading_weights(encoder):
        model = DialogueBertForChecks.from_encoder_pretrained(encoder, taught=taught, max_length=length, **ARCHITECTURE)
    return model, DialogueBertProcessor(load_tokenizer(encoder), model.config)


def _judged(
    checks: Sequence[Check], dialogues: Sequence[Dialogue], book: Journal, device: Any, precision: str | None
) -> list[list[Finding]]:
    """Return each dialogue's findings. This is the slow part, so a killed run goes on from its journal."""
    by_key = {book.key([dialogue.senders, dialogue.texts]): dialogue for dialogue in dialogues}
    done, missing = dict(book.earlier), [key for key in by_key if key not in book.earlier]
    if missing:
        judge = load_judge(checks, device, precision)
        with tqdm(total=len(by_key), initial=len(by_key) - len(missing), unit=" tickets", mininterval=2) as progress:
            for keys in batched(missing, TICKETS_IN_A_BATCH):
                answers = zip(keys, judge(checks, [by_key[key] for key in keys]), strict=True)
                book.add(
                    new := {key: [[f.logit, f.turn, list(f.turns.items())] for f in each] for key, each in answers}
                )
                done |= new
                progress.update(len(keys))
    return [[Finding(logit, turn, dict(turns)) for logit, turn, turns in done[key]] for key in by_key]


def labels_of(checks: Sequence[Check], findings: Sequence[Finding], dialogue: Dialogue) -> list[list[float]]:
    """Return (1 + turns, checks) log-odds. A turn without text supports nothing, and another unjudged one is NaN."""
    rows = [[finding.logit for finding in findings]]
    for turn, text in enumerate(dialogue.texts):
        gaps = [math.nan if text.strip() or check.is_about_the_end else FLOOR for check in checks]
        rows.append([finding.turns.get(turn, gap) for finding, gap in zip(findings, gaps, strict=True)])
    return rows


def fit(model: Any, processor: Any, features: Sequence[Any], epochs: float, seed: int) -> None:
    """Train all but the word embeddings, so that words which the logs lack keep their place among the others."""
    model.get_input_embeddings().requires_grad_(False)
    usual = torch.cat([torch.tensor(item["labels"][1:]) for item in features]).nanmean(0).nan_to_num()
    model.head.dense.bias.data.view(-1, len(usual)).copy_(usual)
    groups = [
        {"params": [w for name, w in model.named_parameters() if name.startswith("head.") == is_head], "lr": rate}
        for is_head, rate in ((False, ENCODER_RATE), (True, HEAD_RATE))
    ]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            num_train_epochs=epochs,
            warmup_steps=0.05,
            per_device_train_batch_size=BATCH,
            save_strategy="no",
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            disable_tqdm=True,
            use_cpu=model.device.type == "cpu",
            seed=seed,
        )
        optimizer = torch.optim.AdamW, {"params": groups, "weight_decay": 0.0, "fused": True}
        options = {"callbacks": [BarOnly], "optimizer_cls_and_kwargs": optimizer}
        trainer = Trainer(model, arguments, processor.collate, features, **options)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    model.eval()


@torch.no_grad()
def agreement(
    model: Any, processor: Any, features: Sequence[Any], found: Sequence[Sequence[Finding]]
) -> dict[str, Any]:
    """Return a table for the risk and for each check that varies: the rank correlation of model and checks."""
    checks, said = model.config.taught_checks, []
    for some in batched(features, TICKETS_IN_A_BATCH):
        batch = {name: tensor.to(model.device) for name, tensor in processor.collate(some).items()}
        said += [list(map(Finding, row)) for row in model(**batch).logits[:, 0].tolist()]
    truths, guesses = (
        np.array([[risk_of(checks, each), *(finding.logit for finding in each)] for each in side]).T
        for side in (found, said)
    )
    if not np.ptp(truths[0]) and not np.ptp(truths[1:], axis=1).any():
        raise ValueError("The checks say the same of every held-out ticket, so there is nothing to learn. Add others.")
    turns, tables = np.array([len(item["roles"]) for item in features]), {}
    for name, truth, guess in zip(["the risk", *(check.name for check in checks)], truths, guesses, strict=True):
        if np.ptp(truth):
            systems = {"model": guess, "length": turns * (1 if rank_correlation(truth, turns) > 0 else -1)}
            scores = measure_systems(rank_correlation, truth, systems)
            tables[name] = {"examples": len(truth), "measures": {"rank_correlation": scores}}
    return tables
