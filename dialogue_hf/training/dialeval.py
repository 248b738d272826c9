"""What `run_dialeval.py` learns from its data before training: the labels or scales, and the baselines' scores."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import HfArgumentParser

from dialogue_bert_hf import baselines
from dialogue_bert_hf.dialogues import SENDERS, Dialogue, read_dialogue, spelling_in
from dialogue_bert_hf.schemes import infer_criteria, infer_labels, make_scale, rating_span
from dialogue_bert_hf.scoring import Scorer
from dialogue_bert_hf.temperature import fit_temperature, temper

from ..data.options import LabelledTicketOptions, flag
from ..data.records import unique
from ..data.senders import Senders
from ..data.ticket_labels import check_for_stray_ratings
from ..data.tickets import as_ticket, read_tickets
from ..notices import logger
from .arguments import ScriptArguments, Settings
from .models import is_checkpoint
from .splits import Split, read_splits

BEST_BY = {"nugget": "jsd", "quality": "nmd"}
# A model that starts at the prior and learns nothing ends a hair above or below it.
LEAST_GAIN = 0.01


@dataclass
class DialEvalArguments(LabelledTicketOptions, ScriptArguments):
    task: str | None = flag("nugget or quality.")
    alpha: float = flag("The weight of the customer's turns in a dialogue's nugget score.", 0.5)
    tuning_split: float | None = flag("Choose the checkpoint and a temperature on this share of the training data.")
    start_at_prior: bool = flag("Start a new model's head at the training data's mean distribution.", False)
    customer_labels: list[str] | None = flag("The customer's labels. Default: those of the training data.")
    helpdesk_labels: list[str] | None = flag("The helpdesk's labels. Default: those of the training data.")
    criteria: list[str] | None = flag("The criteria to rate. Default: those of the training data.")
    scale: list[int] | None = flag("LOW HIGH, for all criteria. Default: each one's span in the training data.")


def default_recipe(flags: list[str]) -> str:
    parser = HfArgumentParser([], add_help=False, allow_abbrev=False)
    parser.add_argument("--task", choices=list(BEST_BY), default="nugget")
    return f"{parser.parse_known_args(flags)[0].task}_cpu"


def check_task(settings: Settings) -> None:
    """Make the run choose its best checkpoint by a score of its task, where lower is better."""
    training, task = settings.training, settings.script.task
    if task not in BEST_BY:
        raise ValueError(f"The task is {task!r}. Give --task nugget or --task quality.")
    origins = settings.origins
    if training.metric_for_best_model in BEST_BY.values() and training.metric_for_best_model != BEST_BY[task]:
        origins.note_override("metric_for_best_model", "task")
        training.metric_for_best_model = BEST_BY[task]
    if training.metric_for_best_model:  # Trainer would assume that more is better
        if training.greater_is_better and origins.is_set("greater_is_better"):
            logger.info(f"{origins.spell('greater_is_better')} has no effect: every score of this task is a distance.")
        training.greater_is_better = False


def read_dialogue_splits(settings: Settings, sample: Path) -> dict[str, Split]:
    """`read_splits` for DialEval JSON, chat messages or a labelled CSV export, under the sender flags."""
    senders = Senders(settings.script)
    read = partial(read_tickets, options=settings.script)
    splits = read_splits(settings, sample, dialogue_texts, read, lambda row: as_ticket(row, senders, with_labels=True))
    if settings.script.task == "quality" and not settings.script.scale:
        check_for_stray_ratings([record for name in splits if name != "test" for record in splits[name].records])
    return splits


def dialogue_texts(record: Any) -> tuple[str, ...]:
    return tuple(read_dialogue(record, with_annotations=False).texts)


def has_labels(dialogue: Dialogue, task: str) -> bool:
    return bool(any(dialogue.nuggets) if task == "nugget" else dialogue.quality)


def read_gold(splits: dict[str, Split], task: str) -> dict[str, list[Dialogue]]:
    """Check every dialogue and id, and say how many dialogues have no label for this task."""
    gold = {name: [record.read(read_dialogue) for record in unique(split.records)] for name, split in splits.items()}
    for name in [name for name in gold if name != "test"]:
        bare = sum(not has_labels(d, task) for d in gold[name])
        if bare == len(gold[name]):
            raise ValueError(
                f"{splits[name].source}: no {name} dialogue has {task} labels. Add annotations (in a CSV file, "
                "a label or rating column), change --task, "
                "or use --test_file to predict without labels."
            )
        if bare:
            logger.info(
                f"{bare} of {len(gold[name])} {name} dialogues have no {task} labels, and so count for nothing."
            )
    return gold


def label_fields(settings: Settings, training: list[Dialogue]) -> dict[str, Any]:
    """Return a new model's labels, or its criteria and scales: from the flags, else from the training data."""
    script = settings.script
    if is_checkpoint(settings):
        if script.customer_labels or script.helpdesk_labels or script.scale:
            raise ValueError(
                "A checkpoint keeps its labels and scales. Leave those flags out, or start from an encoder."
            )
        return {}
    if not training:
        raise ValueError(f"{script.model_name_or_path} is an encoder with no trained head. Give it --train_file.")
    if script.task == "nugget":
        found = infer_labels(training)
        return {f"{role}_labels": getattr(script, f"{role}_labels") or found[role] for role in found}
    if script.scale is not None and len(script.scale) != 2:
        raise ValueError("--scale takes two numbers: LOW HIGH.")
    ratings = [dialogue.quality for dialogue in training]
    criteria = script.criteria or infer_criteria(ratings)
    spans = {name: rating_span(ratings, name) for name in criteria}
    if script.scale:
        spans = dict.fromkeys(criteria, (script.scale[0], script.scale[1]))
    return {"criteria": criteria, "scales": [make_scale(*span, name) for name, span in spans.items()]}


def check_criteria(script: DialEvalArguments, splits: dict[str, Split], gold: dict[str, Any], scorer: Scorer) -> None:
    """Refuse ratings that the model would ignore, unless `--criteria` has chosen among them."""
    if script.task != "quality":
        return
    known = ", ".join(scorer.scales)
    if script.criteria and {name.casefold() for name in script.criteria} != {name.casefold() for name in scorer.scales}:
        raise ValueError(
            f"This checkpoint rates {known}, and keeps to that. For other criteria, start from an encoder."
        )
    for name in splits:
        if name != "test" and not any(d.ratings(criterion) for d in gold[name] for criterion in scorer.scales):
            found = ", ".join(infer_criteria(d.quality for d in gold[name]))
            raise ValueError(f"{splits[name].source} rates {found}, but the model rates {known}. Use matching data.")
        for record, dialogue in zip(splits[name].records, gold[name], strict=True):
            for criterion in dialogue.quality:
                if not script.criteria and spelling_in(criterion, scorer.scales) is None:
                    raise record.error(
                        f"it rates {criterion!r}, which training never showed. Correct it, or choose the criteria "
                        f"with --criteria {' '.join(scorer.scales)}."
                    )


def start_at_prior(model: Any, scorer: Scorer, training: list[Dialogue]) -> None:
    """Make the head predict the training prior, whatever the text."""
    (prior,) = baselines.prior(scorer, [Dialogue(list(SENDERS), ["", ""], nuggets=[Counter(), Counter()])], training)
    rows = [list(turn.values()) for turn in prior.nugget or ()]
    if prior.quality:  # each criterion has as many logits as the longest scale
        rows = [list(points.values()) for points in prior.quality.values()]
        rows = [row + [1.0] * (max(map(len, rows)) - len(row)) for row in rows]
    model.head.dense.weight.data.zero_()
    model.head.dense.bias.data.copy_(torch.tensor([p for row in rows for p in row]).clamp(min=1e-4).log())  # none is 0


def baseline_scores(scorer: Scorer, gold: dict[str, list[Dialogue]]) -> dict[str, float]:
    """Return the dev scores of the baselines, as `uniform_jsd`, `popularity_jsd`, `prior_jsd` and so on."""
    dev = gold["dev"]
    runs = {"uniform": baselines.uniform(scorer, dev), "popularity": baselines.popularity(scorer, dev)}
    if "train" in gold:
        runs["prior"] = baselines.prior(scorer, dev, gold["train"])
    if tuning := gold.get("tuning"):  # a temperature alone can improve on the prior, and that is no learning
        temperature = fit_temperature(scorer, tuning, baselines.prior(scorer, tuning, gold["train"]))
        runs["tempered_prior"] = temper(runs["prior"], temperature)
    return {f"{name}_{metric}": value for name, run in runs.items() for metric, value in scorer.score(dev, run).items()}


def report_against_prior(results: dict[str, Any]) -> None:
    metric = "jsd" if "eval_jsd" in results else "nmd"
    own, prior = results[f"eval_{metric}"], results.get(f"prior_{metric}")
    if prior is not None:
        logger.info(f"Dev {metric.upper()}, lower is better: this model {own:.4f}, the training prior {prior:.4f}.")
        tempered = results.get(f"tempered_prior_{metric}", prior)
        if tempered < prior:
            logger.info(f"With a temperature of its own, the prior gets {tempered:.4f}.")
        logger.info("The popularity_ scores are an oracle's: that baseline reads the dev labels.")
        if own >= (1 - LEAST_GAIN) * min(prior, tempered):
            logger.warning(
                f"The model is no better than the training prior, to within {LEAST_GAIN:.0%}. "
                "Add labelled dialogues, or train longer."
            )
