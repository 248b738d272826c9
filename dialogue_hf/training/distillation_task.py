"""`train checks`: Dialogue-BERT learns any judge's scores on unlabelled logs, and then stands in for that judge."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from transformers import Trainer, set_seed

from dialogue_bert_hf.checks import Check, Finding, risk_of
from dialogue_common.common_pipeline import in_batches
from dialogue_common.common_processing import Features

from ..data.options import LLMOptions, TicketOptions
from ..data.records import Source, source_name
from ..data.tickets import read_tickets
from ..evaluation.agreement import measure_systems, rank_correlation
from ..inference.analysis import split_options
from ..inference.loading import Model, load
from ..inference.precision import fastest
from ..inference.runner import Runner
from ..judges.check_files import DEFAULT, CheckSpec, has_default
from ..notices import logger, respell
from ..pretrained.adapters import SUPPORT
from .arguments import ScriptArguments
from .dialeval import dialogue_texts
from .release import Release
from .runner import Results, Task, fixed_settings
from .splits import whole_split
from .students import give_checks, labels_of, student_on_encoder
from .teacher_labels import FEWEST_TICKETS, Scores, Teacher
from .verdicts import distillation_verdict

# The learning rates of the encoder and of the head.
SUPPORT_RATES, BARE_ENCODER_RATES = (5e-5, 3e-4), (1e-4, 5e-3)
BATCH, FEWEST_FINDINGS, HELD_OUT = 4, 20, 0.15
NO_TEACHER = "With no teacher, the support model learns nothing new. Give `llm=`, `labels=`, `teacher=` or `checks=`."


def _outputs(pipe: Any, features: Sequence[Features]) -> list[dict[str, Any]]:
    return in_batches(pipe.model_outputs, features, pipe.batches(features, None, None))


def _scores(checks: Sequence[Check], output: dict[str, Any]) -> Scores:
    """Read a checks model's output for one ticket."""
    columns = expit(output["logits"][: 1 + len(output["features"]["roles"])].double().numpy()).T.tolist()
    return {c.name: {"score": whole, "turn_scores": turns} for c, (whole, *turns) in zip(checks, columns, strict=True)}


def _rehearsal_labels(output: dict[str, Any]) -> Features:
    """Return the support model's own nuggets and ratings, as labels that keep the student from forgetting them."""
    nuggets = output["nugget_logits"][: len(output["features"]["roles"])]
    return {
        "nugget_labels": nuggets.softmax(-1).tolist(),
        "quality_labels": output["quality_logits"].softmax(-1).tolist(),
    }


class DistillationTask(Task):
    """Trains on most of the tickets, and measures on the others how well the student agrees with its teacher.

    Args:
        teacher: Any judge. It and any zero-shot `checks` give the labels.
        labels: In place of a teacher, lines of `analyze` that label some of the tickets.
        redact: Mask the tickets before they go to a language model.
        checks: With `"default"` among them, the support model labels those of its checks that the teacher lacks.
        encoder: A sentence encoder for the student, in place of the support model.
        precision: That of the teacher. `bf16` and, where it stands for that, `auto` also apply to training.
        options: Those of `read_tickets`, and `analyze`'s about a language model.
    """

    def __init__(
        self,
        source: Source,
        folder: Path,
        device: torch.device,
        *,
        teacher: Model = None,
        labels: Source = None,
        redact: bool = False,
        checks: CheckSpec = DEFAULT,
        language: str | None = None,
        encoder: str | None = None,
        epochs: float = 4,
        max_tickets: int = 2000,
        seed: int = 0,
        precision: str | None = None,
        **options: Any,
    ) -> None:
        if not 0 < epochs < math.inf or max_tickets < FEWEST_TICKETS:
            raise ValueError(f"`epochs=` must be above 0, and `max_tickets=` {FEWEST_TICKETS} or more.")
        checks, runner = checks or DEFAULT, Runner(source, device, precision=precision)
        asking, reading = split_options(options, LLMOptions, TicketOptions)
        self.teacher = Teacher(runner, folder, teacher, checks, language, LLMOptions(**asking), labels, redact)
        tickets = self.teacher.choose(read_tickets(source, TicketOptions(**reading)), max_tickets)
        rate, head_rate = BARE_ENCODER_RATES if encoder else SUPPORT_RATES
        script = ScriptArguments(head_learning_rate=head_rate, language=language or ("en" if encoder else None))
        in_bf16 = (fastest(device) if precision == "auto" else precision) == "bf16"
        training = {"num_train_epochs": epochs, "per_device_train_batch_size": BATCH, "seed": seed, "bf16": in_bf16}
        self.settings = fixed_settings(folder, device, script, learning_rate=rate, **training)
        self.release = Release(self.settings, {"train": whole_split(source_name(source), tickets)}, dialogue_texts)

        support = load(SUPPORT, device=device) if has_default(checks) or not encoder else None
        tickets, teachers_checks, self.scores = self.teacher.ask(tickets, support)
        built_in = support.model.config.predicted_checks if support else []
        outputs = _outputs(support, [support.preprocess(t.data) for t in tickets]) if support else []
        self.untouched = [_scores(built_in, output) for output in outputs] or [{} for _ in tickets]
        by_name = {check.name: check for check in built_in if has_default(checks)} | teachers_checks
        self.checks, self.measured = list(by_name.values()), list(teachers_checks or by_name)
        self.scores = [base | own for base, own in zip(self.untouched, self.scores, strict=True)]
        self.has_teacher = bool(teachers_checks or encoder)
        if not self.has_teacher:
            logger.warning(NO_TEACHER)

        set_seed(seed)
        if support and not encoder:
            give_checks(support.model, self.checks)
            self.model, self.processor = support.model, support.processor
        else:
            self.model, self.processor = student_on_encoder(self.checks, str(encoder))
        self.model.config.teachers = self.teacher.analyzer.run["models"] if self.teacher.analyzer else [SUPPORT]
        self.features = [self.processor.encode(ticket.data, with_labels=False) for ticket in tickets]
        self.held = math.ceil(HELD_OUT * len(tickets))
        self.train_data = [
            self.features[n]
            | {"labels": labels_of(self.checks, self.scores[n], tickets[n].dialogue.texts)}
            | ({} if encoder else _rehearsal_labels(outputs[n]))
            for n in range(self.held, len(tickets))
        ]
        self._prepare_weights(new=[bool(encoder) or check.name not in self.untouched[0] for check in self.checks])

    def _prepare_weights(self, new: list[bool]) -> None:
        """Start each new check at its usual log-odds. Freeze the word embeddings, or unseen words would fall behind."""
        self.model.get_input_embeddings().requires_grad_(False)
        turns = torch.cat([torch.tensor(item["labels"][1:]) for item in self.train_data])
        dialogues = torch.tensor([item["labels"][0] for item in self.train_data])
        by_turn = torch.tensor([bool(self.scores[-1][check.name].get("turn_scores")) for check in self.checks])
        usual = torch.where(by_turn & ~turns.isnan().all(0), turns.nanmean(0), dialogues.mean(0))
        self.model.head.dense.bias.data.view(-1, len(new))[:, new] = usual[new].to(self.model.device)

    def evaluate(self, trainer: Trainer) -> Results:
        """Return the rank correlation with the teacher, for the risk and for each distilled check that varies."""
        pipe = self.model.pipeline_class(model=self.model.eval(), processor=self.processor, device=self.model.device)
        student = [_scores(self.checks, output) for output in _outputs(pipe, self.features[: self.held])]
        truths, guesses, before = map(self._columns, (self.scores[: self.held], student, self.untouched[: self.held]))
        turns, tables = np.array([len(item["roles"]) for item in self.features[: self.held]]), {}
        affects_risk = any(check.risk for check in self.checks if check.name in self.measured)
        for name in ["the risk"] * affects_risk + self.measured:
            if np.ptp(truth := truths[name]):
                systems = {"model": guesses[name], "length": turns * (1 if rank_correlation(truth, turns) > 0 else -1)}
                if name in before and not np.array_equal(before[name], truth):
                    systems["untouched"] = before[name]
                measures = {"rank_correlation": measure_systems(rank_correlation, truth, systems)}
                tables[name] = {"examples": len(truth), "measures": measures}
        if not tables:
            raise ValueError(
                "The teacher scores every held-out ticket alike, so there is nothing to learn. Add others."
            )
        found = {name: sum(each[name]["score"] > 0.5 for each in self.scores[self.held :]) for name in self.measured}
        rare = [name for name, count in found.items() if count < FEWEST_FINDINGS]
        no_gain = {"use": False, "text": respell(NO_TEACHER)}
        self.model.config.verdict = distillation_verdict(tables, rare) if self.has_teacher else no_gain
        return {"task": "checks", "targets": tables, "verdict": self.model.config.verdict}

    def _columns(self, tickets: Sequence[Scores]) -> dict[str, np.ndarray]:
        """Return each check's scores, and the risk if all that make it are there."""
        columns = {name: np.array([each[name]["score"] for each in tickets]) for name in tickets[0]}
        if all(check.name in columns for check in self.checks if check.risk):
            counted = [check for check in self.checks if check.risk]
            findings = [[Finding.from_summary({"turn": None, **each[c.name]}) for c in counted] for each in tickets]
            columns["the risk"] = np.array([risk_of(counted, each) for each in findings])
        return columns

    def save_extras(self, folder: Path) -> None:
        if not self.teacher.failures:  # else it spares another run the answers that came
            self.teacher.journal.unlink(missing_ok=True)
