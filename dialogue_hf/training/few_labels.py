"""Learning from the few tickets that have ratings or turn labels, on top of the checks."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality, DialogueBertProcessor
from dialogue_bert_hf.dialogues import SENDERS, Dialogue, read_dialogue
from dialogue_bert_hf.schemes import infer_criteria, infer_labels, make_scale, rating_span
from hub_cards.checkpoints import load_tokenizer, read_config, reading_weights
from hub_cards.corpora import Corpus
from hub_cards.model_card import RunFacts, render_card

from ..data.exports import Ticket
from ..data.options import LabelledTicketOptions
from ..data.records import Source, source_name
from ..data.ticket_labels import check_for_mixed_scales, check_for_stray_ratings
from ..data.tickets import read_tickets
from ..inference.analysis import load_judge
from ..inference.checks import CheckSpec, family_of, read_checks
from ..inference.loading import SENTENCE_ENCODERS, choose_device, quiet_without_a_terminal
from ..output import tell
from .dialeval import has_labels
from .folder import check_folder, new_model_in
from .linear_heads import Labels, Ratings, Target
from .release import write_companions
from .verdicts import verdict

MODELS: dict[str, Any] = {"ratings": DialogueBertForQuality, "labels": DialogueBertForNuggetDetection}
# The dense layer lies straight on each turn's own vector, so that the head is linear.
ARCHITECTURE = {"encoding_level": "sentence", "turn_pooling": "mean", "num_turn_layers": 0, "max_length": 128}
FEWEST_TICKETS = 8
TICKETS_IN_A_BATCH = 16


def train(
    task: str,
    source: Source,
    output_dir: str | Path,
    *,
    checks: CheckSpec = None,
    language: str | None = None,
    encoder: str | None = None,
    scale: Sequence[int] | None = None,
    seed: int = 0,
    device: Any = None,
    precision: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Save a Dialogue-BERT model that has learned `"ratings"` or turn `"labels"`, and return its held-out scores.

    Args:
        source: Tickets, as for `analyze`. Those without a rating or a label are passed over.
        checks: What the model builds on, as for `analyze`. The default is the built-in checks.
        scale: (low, high). The default is the span of the ratings.
        precision: That of the checks' classifiers.
        reading: The options of `read_tickets`.
    """
    chosen, device = read_checks(checks or "default", language), choose_device(device)
    tickets = labelled_tickets(task, source, LabelledTicketOptions(**reading), scale)
    check_folder(output_dir, discards_checkpoints=True)
    model, processor = new_model(task, tickets, chosen, str(encoder or SENTENCE_ENCODERS[family_of(language)]), scale)
    processor.judge = load_judge(chosen, device, precision)
    targets = dict(targets_of(model.to(device), processor, tickets))
    if not targets:
        raise ValueError(
            f"In {source_name(source)}, the {task} never differ, so there is nothing to learn. Add others."
        )
    scores = {name: fit_target(model, rows, target, seed) for name, (rows, target) in targets.items()}
    model.config.verdict = verdict(task, scores)
    results = {"task": task, "train_samples": len(tickets), "targets": scores, "verdict": model.config.verdict}
    save_model(model, processor, Path(output_dir), results, language or "en")
    return results


def labelled_tickets(task: str, source: Source, options: LabelledTicketOptions, scale: Any) -> list[Ticket]:
    """Return the tickets to learn from. Of a conversation that comes twice, the last counts."""
    every, kind = list(read_tickets(source, options)), "quality" if task == "ratings" else "nugget"
    found = [ticket for ticket in every if has_labels(ticket.read(read_dialogue), kind)]
    # A copy on each side of a fold would flatter the scores.
    tickets = list({(str(t.own_id), *t.read(read_dialogue).texts): t for t in found}.values())
    if len(tickets) < FEWEST_TICKETS:
        how = "Add a `rating` column, name one with --rating-columns, or rate tickets in the report"
        how = how if task == "ratings" else "Add a `label` column, or name one with --label-columns"
        raise ValueError(
            f"{source_name(source)} has {len(tickets)} tickets with {task}, and training needs {FEWEST_TICKETS} or "
            f"more; thirty are better. {how}."
        )
    if task == "ratings" and not scale:
        check_for_mixed_scales(tickets)
        check_for_stray_ratings(tickets)
    repeats = f" Of these, {len(found) - len(tickets):,} come twice and count once." * (len(found) > len(tickets))
    tell(f"{len(found):,} of {len(every):,} tickets have {task}, and the others are passed over.{repeats}")
    return tickets


def new_model(task: str, tickets: list[Ticket], checks: Sequence[Any], encoder: str, scale: Any) -> tuple[Any, Any]:
    dialogues = [ticket.read(read_dialogue) for ticket in tickets]
    fields: dict[str, Any] = {f"{side}_labels": names for side, names in infer_labels(dialogues).items()}
    if task == "ratings":
        ratings = [dialogue.quality for dialogue in dialogues]
        criteria = infer_criteria(ratings)
        spans = {name: scale or rating_span(ratings, name) for name in criteria}
        fields = {"criteria": criteria, "scales": [make_scale(low, high, name) for name, (low, high) in spans.items()]}
    quiet_without_a_terminal()
    read_config(encoder)  # for its plain message about a model that cannot be found
    with reading_weights(encoder):
        described = [dataclasses.asdict(check) for check in checks]
        model = MODELS[task].from_encoder_pretrained(encoder, checks=described, **ARCHITECTURE, **fields)
    model.head.requires_grad_(False).dense.weight.zero_()
    return model, DialogueBertProcessor(load_tokenizer(encoder), model.config)


@torch.no_grad()
def _encoded(model: Any, processor: Any, tickets: list[Ticket]) -> Iterator[tuple[Dialogue, Any, np.ndarray]]:
    """Yield each ticket's dialogue, its features and its turns' vectors."""
    with tqdm(total=len(tickets), unit=" tickets", delay=2, mininterval=2) as progress:
        for start in range(0, len(tickets), TICKETS_IN_A_BATCH):
            some = tickets[start : start + TICKETS_IN_A_BATCH]
            dialogues = [ticket.read(read_dialogue) for ticket in some]
            processor.judge(processor.checks, dialogues)  # in one batch; the processor then finds the answers
            for ticket, dialogue in zip(some, dialogues, strict=True):
                features = ticket.read(processor.encode)
                batch = {name: tensor.to(model.device) for name, tensor in processor.collate([features]).items()}
                del batch["labels"]
                yield dialogue, features, model.node_vectors(**batch)[0].cpu().numpy()
            progress.update(len(some))


def targets_of(model: Any, processor: Any, tickets: list[Ticket]) -> Iterator[tuple[str, tuple[slice, Target]]]:
    """Yield what there is to learn, by criterion or by side, with the rows of the head that predict it."""
    dialogues, features, vectors = zip(*_encoded(model, processor, tickets), strict=True)
    config, count = model.config, model.head.checks.in_features
    if isinstance(model, DialogueBertForQuality):
        inputs = np.array(
            [[*item["check_scores"], *turns.mean(0)] for item, turns in zip(features, vectors, strict=True)]
        )
        lengths, width = inputs[:, count - 1 : count], max(map(len, config.scales))
        for place, (name, scale) in enumerate(config.criterion_scales.items()):
            votes = np.array([item["labels"][place][: len(scale)] for item in features])
            rows = np.flatnonzero(votes.any(1))
            if _varies(votes[rows] @ scale / votes[rows].sum(1), rows, name):
                target = Ratings(inputs[rows], count, votes[rows], rows, lengths[rows], np.array(scale))
                yield name, (slice(place * width, place * width + len(scale)), target)
        return
    inputs = np.c_[np.concatenate([item["check_scores"] for item in features]), np.concatenate(vectors)]
    numbers = np.repeat(np.arange(len(dialogues)), [len(dialogue.texts) for dialogue in dialogues])
    lengths = np.log1p([[len(text), len(dialogue.texts)] for dialogue in dialogues for text in dialogue.texts])
    for side in SENDERS:
        votes = np.concatenate([item["labels"] for item in features])[:, config.role_columns(side)]
        rows = np.flatnonzero(votes.any(1))
        if len(rows) and _varies(votes[rows].argmax(1), numbers[rows], side):
            yield (
                side,
                (config.role_columns(side), Labels(inputs[rows], count, votes[rows], numbers[rows], lengths[rows])),
            )


def _varies(truth: np.ndarray, tickets: np.ndarray, name: str) -> bool:
    if len(set(tickets)) < FEWEST_TICKETS:
        raise ValueError(f"Only {len(set(tickets))} tickets say anything of {name!r}. Give {FEWEST_TICKETS}, or none.")
    return bool(np.ptp(truth))


def fit_target(model: Any, rows: slice, target: Target, seed: int) -> dict[str, Any]:
    """Set these rows of the model's head, and return how well that way of fitting does on tickets held out."""
    every = np.arange(len(target.votes))
    head, scores = target.choose(every, seed), target.held_out(None, every, seed)
    weights, biases = map(torch.as_tensor, target.logit_layer(head, target.held_out(head, every, seed)))
    model.head.checks.weight[rows], model.head.dense.weight[rows] = weights.float().tensor_split(
        [target.check_count], 1
    )
    model.head.dense.bias[rows] = biases.float()
    return {"examples": len(every), "head": head.name, "measures": target.measures(scores, seed)}


def save_model(model: Any, processor: Any, folder: Path, results: dict[str, Any], language: str) -> None:
    pipe = model.pipeline_class(model=model, processor=processor, device=model.device)
    pipe.processor.judge = processor.judge
    facts = RunFacts(results=results, training_data=Corpus("unnamed data"), language=language)
    with new_model_in(folder) as staging:
        pipe.save_pretrained(staging)
        write_companions(staging, results, render_card(pipe, str(folder), facts))
    tell(f"Saved the model in {folder}. Give it to analyze as --model.")
