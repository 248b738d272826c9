"""`train ratings` and `train labels`: a new dense layer on the frozen support model, from a few labelled tickets."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm
from transformers import Trainer

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality, DialogueBertProcessor
from dialogue_bert_hf.dialogues import SENDERS, Dialogue, read_dialogue
from dialogue_bert_hf.modeling_dialogue_bert import pool_turns
from dialogue_bert_hf.schemes import infer_criteria, infer_labels, make_scale, rating_span
from hub_cards.checkpoints import load_tokenizer, read_config, reading_weights

from ..data.options import LabelledTicketOptions
from ..data.records import Source, source_name
from ..data.ticket import Ticket
from ..data.ticket_labels import check_for_mixed_scales, check_for_stray_ratings
from ..data.tickets import read_tickets
from ..inference.analysis import Analyzer
from ..inference.loading import load
from ..inference.runner import Runner
from ..judges.check_files import DEFAULT, CheckSpec, has_default, read_checks
from ..notices import logger
from ..pretrained.adapters import SUPPORT
from .arguments import ScriptArguments
from .dialeval import dialogue_texts, has_labels
from .linear_heads import Labels, Ratings, Target
from .release import Release
from .runner import Results, Task, fixed_settings
from .splits import whole_split
from .verdicts import verdict

MODELS: dict[str, Any] = {"ratings": DialogueBertForQuality, "labels": DialogueBertForNuggetDetection}
# On a bare encoder, the dense layer lies straight on each turn's own vector.
BARE_ENCODER = {"encoding_level": "sentence", "turn_pooling": "mean", "num_turn_layers": 0, "max_length": 128}
FEWEST_TICKETS = 8


def labelled_tickets(task: str, source: Source, options: LabelledTicketOptions, scale: Any) -> list[Ticket]:
    """Return the tickets to learn from. Of a conversation that comes twice, the last counts."""
    every, kind = list(read_tickets(source, options)), "quality" if task == "ratings" else "nugget"
    found = [ticket for ticket in every if has_labels(ticket.read(read_dialogue), kind)]
    # A copy on each side of a fold would flatter the scores.
    tickets = list({(str(t.own_id), *t.read(read_dialogue).texts): t for t in found}.values())
    if len(tickets) < FEWEST_TICKETS:
        how = "Add a `rating` column, name one with `rating_columns=`, or rate tickets in the report"
        how = how if task == "ratings" else "Add a `label` column, or name one with `label_columns=`"
        raise ValueError(
            f"{source_name(source)} has {len(tickets)} tickets with {task}, and training needs {FEWEST_TICKETS} or "
            f"more; thirty are better. {how}."
        )
    if task == "ratings" and not scale:
        check_for_mixed_scales(tickets)
        check_for_stray_ratings(tickets)
    repeats = f" Of these, {len(found) - len(tickets):,} come twice and count once." * (len(found) > len(tickets))
    logger.info(f"{len(found):,} of {len(every):,} tickets have {task}, and the others are passed over.{repeats}")
    return tickets


def label_fields(task: str, dialogues: Sequence[Dialogue], scale: Sequence[int] | None) -> dict[str, Any]:
    """Return the config's labels, or its criteria and scales."""
    if task == "labels":
        return {f"{side}_labels": names for side, names in infer_labels(dialogues).items()}
    ratings = [dialogue.quality for dialogue in dialogues]
    spans = {name: scale or rating_span(ratings, name) for name in infer_criteria(ratings)}
    return {"criteria": list(spans), "scales": [make_scale(low, high, name) for name, (low, high) in spans.items()]}


@torch.no_grad()
def known_directions(support: Any, task: str) -> Tensor:
    """Return (outputs, inputs): what the support model reads off the new dense layer's input. The risk comes first."""
    head, checks = support.head, support.config.predicted_checks
    if task == "labels":
        return torch.cat([head.nuggets.weight, head.dense.weight])
    risk = next(place for place, check in enumerate(checks) if check.risk)
    by_side = head.dense.weight.unflatten(0, (len(SENDERS), -1))[:, risk].flatten() + head.ending.weight[risk]
    ratings = head.quality.weight.unflatten(0, (len(head.sizes), -1))
    highest_first = torch.linspace(1, -1, ratings.shape[1], device=ratings.device)
    return torch.cat([torch.cat([torch.zeros_like(head.dense.weight[0]), by_side])[None], highest_first @ ratings])


def _varies(truth: np.ndarray, tickets: np.ndarray, name: str) -> bool:
    if len(set(tickets)) < FEWEST_TICKETS:
        raise ValueError(f"Only {len(set(tickets))} tickets say anything of {name!r}. Give {FEWEST_TICKETS}, or none.")
    return bool(np.ptp(truth))


class FewLabelsTask(Task):
    """Cross-validation chooses and fits the dense layer, so `Trainer` only saves the model.

    Args:
        source: Tickets, as for `analyze`. Those without a rating or a label are passed over.
        checks: What `analyze` shows beside the model, and what its ratings must beat. The default is the built-in ones.
        encoder: A sentence encoder to start from, in place of the support model.
        scale: (low, high). The default is the span of the ratings.
        reading: The options of `read_tickets`.
    """

    def __init__(
        self,
        task: str,
        source: Source,
        folder: Path,
        device: torch.device,
        *,
        checks: CheckSpec = DEFAULT,
        language: str | None = None,
        encoder: str | None = None,
        scale: Sequence[int] | None = None,
        seed: int = 0,
        precision: str | None = None,
        **reading: Any,
    ) -> None:
        self.task, self.seed, own_checks = task, seed, read_checks(checks := checks or DEFAULT, language)
        self.tickets = labelled_tickets(task, source, LabelledTicketOptions(**reading), scale)
        self.settings = fixed_settings(folder, device, ScriptArguments(language=language or "en"), seed=seed)
        self.release = Release(self.settings, {"train": whole_split(source_name(source), self.tickets)}, dialogue_texts)
        fields = label_fields(task, [ticket.read(read_dialogue) for ticket in self.tickets], scale)
        support = load(SUPPORT, device=device) if has_default(checks) or not encoder else None
        if encoder or support is None:
            read_config(str(encoder))  # for its plain message about a model that cannot be found
            with reading_weights(str(encoder)):
                self.model = MODELS[task].from_encoder_pretrained(encoder, **BARE_ENCODER, **fields).to(device)
            tokenizer, directions = load_tokenizer(str(encoder)), self.model.head.dense.weight.data.zero_()[:0]
        else:
            self.model, tokenizer = support.model.for_task(MODELS[task], **fields), support.tokenizer
            directions = known_directions(support.model, task)
        self.model.config.shown_with = {
            DEFAULT: has_default(checks),
            "checks": list(map(dataclasses.asdict, own_checks)),
        }
        self.processor, self.directions = DialogueBertProcessor(tokenizer, self.model.config), directions.cpu().numpy()
        if task == "ratings":
            judge = Analyzer(Runner([], device, precision=precision), [support] * has_default(checks), checks, language)
            self.targets = dict(self._rating_targets([found["risk"] for _, found in judge.judgements(self.tickets)]))
        else:
            self.targets = dict(self._label_targets())
        if not self.targets:
            raise ValueError(
                f"In {source_name(source)}, the {task} never differ, so there is nothing to learn. Add others."
            )

    @torch.no_grad()
    def _encoded(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each ticket's votes, and its rows of `Target.inputs`: one for the ticket, or one for each turn."""
        for ticket in tqdm(self.tickets, unit=" tickets", delay=2, mininterval=2):
            batch = self.processor.collate([ticket.read(self.processor.encode)])
            votes, batch = (
                batch.pop("labels")[0].numpy(),
                {name: each.to(self.model.device) for name, each in batch.items()},
            )
            states = self.model.head.transformer(self.model.node_vectors(**batch), batch["roles"] >= 0, batch["roles"])
            rows = pool_turns(states, batch["roles"], self.model.head.pooling) if self.task == "ratings" else states[0]
            yield votes, np.c_[rows.cpu().numpy() @ self.directions.T, rows.cpu().numpy()].astype(float)

    def _rating_targets(self, risks: Sequence[float]) -> Iterator[tuple[str, tuple[slice, Target]]]:
        """Yield each criterion that varies, with the rows of the dense layer that predict it."""
        all_votes, inputs = map(np.array, zip(*self._encoded(), strict=True))
        lengths, width = np.log([[len(ticket.turns)] for ticket in self.tickets]), all_votes.shape[-1]
        for place, (name, scale) in enumerate(self.model.config.criterion_scales.items()):
            votes = all_votes[:, place, : len(scale)].astype(float)
            rows = np.flatnonzero(votes.any(1))
            if _varies(votes[rows] @ scale / votes[rows].sum(1), rows, name):
                common = inputs[rows, 0], len(self.directions), votes[rows], rows, lengths[rows]
                target = Ratings(*common, np.array(scale), np.array(risks)[rows])
                yield name, (slice(place * width, place * width + len(scale)), target)

    def _label_targets(self) -> Iterator[tuple[str, tuple[slice, Target]]]:
        """Yield each side whose labels vary, with the rows of the dense layer that predict them."""
        all_votes, inputs = map(np.concatenate, zip(*self._encoded(), strict=True))
        chats = [ticket.dialogue.texts for ticket in self.tickets]
        numbers = np.repeat(np.arange(len(chats)), list(map(len, chats)))
        lengths = np.log1p([[len(text), len(texts)] for texts in chats for text in texts])
        for side in SENDERS:
            votes = all_votes[:, columns := self.model.config.role_columns(side)].astype(float)
            rows = np.flatnonzero(votes.any(1))
            if len(rows) and _varies(votes[rows].argmax(1), numbers[rows], side):
                yield (
                    side,
                    (columns, Labels(inputs[rows], len(self.directions), votes[rows], numbers[rows], lengths[rows])),
                )

    def fit(self, trainer: Trainer) -> Results:
        self.heads, dense = {}, self.model.head.dense
        for name, (rows, target) in self.targets.items():
            self.heads[name], weights, biases = target.fitted(self.seed)
            known, own = np.split(weights, [len(self.directions)], axis=1)
            dense.weight.data[rows] = torch.as_tensor(known @ self.directions + own).to(dense.weight)
            dense.bias.data[rows] = torch.as_tensor(biases).to(dense.bias)
        return {"task": self.task, "train_samples": len(self.tickets)}

    def evaluate(self, trainer: Trainer) -> Results:
        """Score the way of fitting, with the choice of the head repeated inside each fold."""
        tables = {}
        for name, (_, target) in self.targets.items():
            measures = target.measures(target.held_out(None, np.arange(len(target.votes)), self.seed), self.seed)
            tables[name] = {"examples": len(target.votes), "head": self.heads[name].name, "measures": measures}
        self.model.config.verdict = verdict(self.task, tables)
        return {"targets": tables, "verdict": self.model.config.verdict}
