"""Running checks and Dialogue-BERT models over tickets."""

import dataclasses
import datetime
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import py3langid
import yaml

from dialogue_bert_hf.checks import Check, Finding, summary_of
from dialogue_bert_hf.dialogues import Dialogue, read_dialogue
from dialogue_bert_hf.judging import Judge
from hub_cards.checkpoints import read_config, reading_weights

from ..data.exports import Ticket
from ..data.options import TicketOptions
from ..data.plain import plain_turns
from ..data.records import Source
from ..data.tickets import read_tickets
from ..output import model_files, tell
from .batch import Runner
from .checks import CheckSpec, read_checks
from .journal import Journal
from .loading import Model, model_name, quiet_without_a_terminal
from .precision import set_precision
from .privacy import screened
from .results import Analysis

READ_AHEAD = 100_000  # so many messages are checked before any work starts, and counted for the time left
TICKETS_IN_A_BATCH = {True: 16, False: 64}  # with checks, and without
TASKS = {"nugget-detection": "nuggets", "dialogue-quality": "quality", "dialogue-checks": "checks"}


def load_judge(checks: Sequence[Check], device: Any, precision: str | None = None) -> Judge:
    """Return a judge with every classifier loaded, so that a wrong name or label stops the run at its start."""
    quiet_without_a_terminal()
    judge = Judge(device)
    for signal in (signal for check in checks for signal in check.signals):
        if signal.model not in judge.classifiers:
            read_config(signal.model)  # for its plain message about a model that cannot be found
        with reading_weights(signal.model):
            judge.classifier(signal.model).column(signal)
    for classifier in judge.classifiers.values():
        set_precision(classifier.model, precision)
    return judge


def _card_language(name: str) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        return str(yaml.safe_load(Path(name, "README.md").read_text(encoding="utf-8").split("---")[1])["language"])
    return None


def _untempered(probabilities: dict[str, float], temperature: float) -> dict[str, float]:
    weights = {name: p**temperature for name, p in probabilities.items()}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def _calibrated(pipe: Any, result: Any) -> Any:
    """Undo the temperature, which sharpens the probabilities to suit DialEval's distances."""
    temperature = pipe.model.config.temperature
    for entry in () if temperature == 1 else result.values() if isinstance(result, dict) else result:
        entry["probabilities"] = _untempered(entry["probabilities"], temperature)
        if "expected" in entry:
            entry["expected"] = sum(int(point) * p for point, p in entry["probabilities"].items())
    return result


@dataclass
class Analyzer:
    """The checks and models of one run. With neither, it has the built-in checks; a model brings its own."""

    runner: Runner
    models: Sequence[Model] = ()
    checks: CheckSpec = None
    language: str | None = None
    redact: bool = False
    text: bool = True
    tempered: bool = False  # for a DialEval submission

    def __post_init__(self) -> None:
        is_one = isinstance(self.models, str | os.PathLike) or hasattr(self.models, "model_task")
        self.models = [self.models] if is_one else list(self.models or ())
        chosen = read_checks(self.checks or ([] if self.models else "default"), self.language)
        self.pipes = [self.runner.load_for("analyze", model) for model in self.models]
        if len({pipe.task for pipe in self.pipes}) < len(self.pipes):
            raise ValueError("Two models are for the same task. Give one nugget, quality or checks model of each.")
        if self.tempered and any(pipe.task == "dialogue-checks" for pipe in self.pipes):
            raise ValueError("A DialEval submission (.json) has no place for checks. For lines, write .jsonl.")
        self.needed = [check for pipe in self.pipes for check in pipe.processor.checks]
        self.shown = list({check.name: check for check in self.needed + chosen}.values())
        taught = [check for pipe in self.pipes for check in getattr(pipe.model.config, "taught_checks", ())]
        self.taught = [check for check in taught if check.name not in {each.name for each in self.shown}]
        self.judge: Judge | None = None
        self.run = self._describe_run(uses_own_checks=bool(chosen))

    def _describe_run(self, uses_own_checks: bool) -> dict[str, Any]:
        names = [model_name(model) for model in self.models]
        stated = self.language or ("en" if uses_own_checks else next(filter(None, map(_card_language, names)), None))
        verdicts = {TASKS[pipe.task]: pipe.model.config.verdict for pipe in self.pipes if pipe.model.config.verdict}
        return {
            "date": datetime.date.today().isoformat(),
            "models": list(dict.fromkeys(names + [signal.model for check in self.shown for signal in check.signals])),
            "language": stated,
            "checks": {
                check.name: {"meaning": check.meaning, "risk": check.risk} for check in self.taught + self.shown
            },
            "verdicts": verdicts,
        }

    def analyses(self, tickets: Iterable[Ticket], journal: Path | None = None) -> Iterator[tuple[Analysis, Ticket]]:
        """Yield each ticket's analysis, in order, and the ticket as it may be shown."""
        runner = self.runner
        usable = runner.usable(tickets, lambda data: read_dialogue(data, with_annotations=False))
        ahead, is_all = _read_ahead(usable)
        entries, size = chain(ahead, usable), TICKETS_IN_A_BATCH[bool(self.shown)]
        files = [(path, path.stat().st_mtime_ns) for path in sorted(model_files(self.models))]
        book = Journal(journal, [self.run["models"], files, self.shown, self.needed, self.tempered, runner.precision])
        if resumed := sum(book.key([d.senders, d.texts]) in book.earlier for _, d in ahead):
            tell(f"Resuming: {resumed:,} tickets were done in an earlier run.")
        if resumed < len(ahead):
            self.load_checks()
        done = cut = 0
        with runner.progress("tickets", len(ahead) if is_all else None, resumed) as progress:
            while window := list(islice(entries, size * runner.processes)):
                keys = [book.key([dialogue.senders, dialogue.texts]) for _, dialogue in window]
                places = [place for place, key in enumerate(keys) if key not in book.earlier]
                batches = [[n for n, p in enumerate(places) if p // size == each] for each in range(runner.processes)]
                results = runner.share([window[place] for place in places], batches, self._work, progress)
                new = {keys[place]: result for place, result in zip(places, results, strict=True)}
                book.add({} if runner.rank else new)
                for key, (ticket, _) in zip(keys, window, strict=True):
                    result, shown = new.get(key) or book.earlier[key], screened(ticket, self.redact, self.text)
                    done, cut = done + 1, cut + result["truncated"]
                    about = {name: getattr(shown, name) for name in ("date", "fields", "source", "titles")}
                    yield Analysis(ticket.id, plain_turns(shown), **result, **about, run=self.run), shown
        if cut:
            tell(f"{cut} of {done} records were cut to fit the model's length limit.")

    def load_checks(self) -> None:
        if self.judge is None:
            self.judge = load_judge(self.shown + self.needed, self.runner.device, self.runner.precision)
            for pipe in self.pipes:
                pipe.processor.judge = self.judge

    def _work(self, entries: list[tuple[Ticket, Dialogue]]) -> list[dict[str, Any]]:
        self.load_checks()
        assert self.judge is not None
        dialogues = [dialogue for _, dialogue in entries]
        results: list[dict[str, Any]] = [{"language": _language_of(d), "truncated": False} for d in dialogues]
        # The judge remembers its answers, so a model's processor then finds its own checks done.
        checks = self.shown + [check for check in self.needed if check not in self.shown]
        judged = self.judge(checks, dialogues)
        for pipe in self.pipes:
            features = [pipe.processor.encode(ticket.data, with_labels=False) for ticket, _ in entries]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "A turn is longer")  # these records are counted, and told once
                answers = pipe.run_features(features, self.runner.batch_size, self.runner.batch_tokens)
            for result, item, answer in zip(results, features, answers, strict=True):
                is_final = self.tempered or pipe.task == "dialogue-checks"
                result[TASKS[pipe.task]] = answer if is_final else _calibrated(pipe, answer)
                result["truncated"] |= any(item["truncated"])
        for result, findings in zip(results, judged, strict=True) if self.taught + self.shown else ():
            imitated = [Finding.from_summary(result["checks"]["checks"][check.name]) for check in self.taught]
            result.update(summary_of(self.taught + self.shown, imitated + findings[: len(self.shown)]))
        return results


def _read_ahead(entries: Iterator[tuple[Ticket, Dialogue]]) -> tuple[list[tuple[Ticket, Dialogue]], bool]:
    """Return the first tickets, and whether they are all."""
    ahead, messages = [], 0
    for entry in entries:
        ahead.append(entry)
        if (messages := messages + len(entry[0].messages)) > READ_AHEAD:
            return ahead, False
    return ahead, True


def _language_of(dialogue: Dialogue) -> str | None:
    """Guess the customer's language, where there is enough text to tell."""
    text = " ".join(
        t[:500] for t, side in zip(dialogue.texts[:20], dialogue.senders, strict=False) if side == "customer"
    )
    return str(py3langid.classify(text)[0]) if len(text.encode()) >= 40 else None


def split_options(options: dict[str, Any], *kinds: Any) -> list[dict[str, Any]]:
    """Deal keywords out to the dataclasses that have them as fields."""
    names = [{item.name for item in dataclasses.fields(kind)} - {"source", "runner"} for kind in kinds]
    if unknown := options.keys() - set().union(*names):
        raise TypeError(f"There is no option {min(unknown)!r}. There are: {', '.join(sorted(set().union(*names)))}.")
    return [{name: options[name] for name in own & options.keys()} for own in names]


def prepare(source: Source, **options: Any) -> tuple[Analyzer, Iterator[Ticket]]:
    """Return the analyzer and the tickets that these options of `analyze` describe."""
    running, reading, analysing = split_options(options, Runner, TicketOptions, Analyzer)
    runner = Runner(source, **running)
    return Analyzer(runner, **analysing), read_tickets(source, TicketOptions(**reading), runner.allow_empty)


def analyze(
    source: Source, models: Sequence[Model] = (), checks: CheckSpec = None, *, details: bool = False, **options: Any
) -> list[dict[str, Any]]:
    """Return what `dialogue-hf analyze` writes on each line.

    Args:
        models: A nugget model, a quality model, one that `train` taught the checks, or several of these.
        checks: `"default"`, a YAML file, `{name: sentence}`, or a list of these. Without models or checks, the
            built-in checks run.
        details: Give the turns and the run too where there are only models.
        options: The command's flags, such as `language="de"`, `redact=True`, `text=False` or `helpdesk_senders=[...]`.
    """
    analyzer, tickets = prepare(source, models=models, checks=checks, **options)
    return [analysis.to_line(details) for analysis, _ in analyzer.analyses(tickets)]
