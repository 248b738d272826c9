"""Analysing tickets with any `Judge`."""

import dataclasses
import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import py3langid

from dialogue_bert_hf.dialogues import Dialogue

from ..data.options import TicketOptions
from ..data.plain import plain_turns
from ..data.records import Source
from ..data.ticket import Ticket, read_turns
from ..data.tickets import read_tickets
from ..judges.check_files import CheckSpec
from ..judges.interface import Judgement
from ..notices import logger
from ..output import model_files
from .journal import Journal
from .judging import choose_judges
from .loading import Model
from .privacy import screened
from .results import Analysis, AnalysisLine
from .runner import Runner

READ_AHEAD = 100_000  # so many messages are checked before any work starts, and counted for the time left


@dataclass
class Analyzer:
    """The judges of one run, with all that is the same for every judge: batches, resuming and redaction."""

    runner: Runner
    models: Any = ()  # one model, or several
    checks: CheckSpec = None
    language: str | None = None
    redact: bool = False
    text: bool = True
    tempered: bool = False  # for a DialEval submission

    def __post_init__(self) -> None:
        is_one = isinstance(self.models, str) or not isinstance(self.models, Iterable | None)
        self.models = [self.models] if is_one else list(self.models or ())
        self.judge = choose_judges(self.runner, self.models, self.checks, self.language, self.tempered)
        info = self.judge.info
        self.run: dict[str, Any] = {
            "date": datetime.date.today().isoformat(),
            "models": info.models,
            "language": self.language or info.language,
            "checks": {check.name: {"meaning": check.meaning, "risk": check.risk} for check in info.checks},
            "verdicts": info.verdicts,
        }
        self._check_names: list[str] | None = None

    def judgements(self, tickets: Iterable[Ticket], journal: Path | None = None) -> Iterator[tuple[Ticket, Judgement]]:
        """Yield each usable ticket with its judgement, in order. Those in the `journal` are not judged again."""
        runner, info = self.runner, self.judge.info
        usable = (ticket for ticket, _ in runner.usable(tickets, read_turns))
        ahead, is_all = _read_ahead(usable)
        remaining, size = chain(ahead, usable), info.batch_size
        files = [(path, path.stat().st_mtime_ns) for path in sorted(model_files(self.models))]
        saved = Journal(journal, [info.models, files, info.checks, self.tempered, runner.precision])
        if resumed := sum(_key(saved, ticket) in saved.earlier for ticket in ahead if saved.earlier):
            logger.info(f"Resuming: {resumed:,} tickets were done in an earlier run.")
        with runner.progress("tickets", len(ahead) if is_all else None, resumed) as progress:
            while window := list(islice(remaining, size * runner.processes)):
                keys = [_key(saved, ticket) for ticket in window]
                places = [place for place, key in enumerate(keys) if key not in saved.earlier]
                batches = [[n for n, p in enumerate(places) if p // size == each] for each in range(runner.processes)]
                results = runner.share([window[place] for place in places], batches, self.judge.judge, progress)
                new = dict(zip(places, results, strict=True))
                saved.add({} if runner.rank else {keys[place]: result for place, result in new.items()})
                yield from ((ticket, new.get(n) or saved.earlier[keys[n]]) for n, ticket in enumerate(window))

    def analyses(self, tickets: Iterable[Ticket], journal: Path | None = None) -> Iterator[tuple[Analysis, Ticket]]:
        """Yield each ticket's analysis, in order, and the ticket as it may be shown."""
        done = cut = 0
        for ticket, judgement in self.judgements(tickets, journal):
            shown, results = screened(ticket, self.redact, self.text), dict[str, Any](judgement)
            if "checks" in results:
                results["checks"] = self._shown_checks(ticket, results["checks"])
            done, cut = done + 1, cut + results["truncated"]
            about = {name: getattr(shown, name) for name in ("date", "fields", "source", "titles")}
            language = _language_of(ticket.dialogue)
            yield Analysis(ticket.id, plain_turns(shown), **results, **about, language=language, run=self.run), shown
        if cut:
            logger.info(f"{cut} of {done} records were cut to fit the model's length limit.")

    def _shown_checks(self, ticket: Ticket, results: dict[str, Any]) -> dict[str, Any]:
        """Put the checks in the run's order. A user's judge declares its own by giving them for the first ticket."""
        if self._check_names is None:
            self.run["checks"] |= {
                name: {"meaning": "", "risk": 0.0} for name in results if name not in self.run["checks"]
            }
            self._check_names = list(self.run["checks"])
        if differing := results.keys() ^ set(self._check_names):
            raise ticket.error(f"only some tickets were given the check {min(differing)!r}. Give all the same checks.")
        return {name: {"score": results[name]["score"], "turn": results[name]["turn"]} for name in self._check_names}


def _key(journal: Journal, ticket: Ticket) -> str:
    return journal.key([str(ticket.id), ticket.turns, ticket.fields, ticket.date])


def _read_ahead(tickets: Iterator[Ticket]) -> tuple[list[Ticket], bool]:
    """Return the first tickets, and whether they are all."""
    ahead, messages = [], 0
    for ticket in tickets:
        ahead.append(ticket)
        if (messages := messages + len(ticket.messages)) > READ_AHEAD:
            return ahead, False
    return ahead, True


def _language_of(dialogue: Dialogue) -> str | None:
    """Guess the customer's language, where there is enough text to tell."""
    text = " ".join(
        t[:500] for t, side in zip(dialogue.texts[:20], dialogue.senders, strict=False) if side == "customer"
    )
    return str(py3langid.classify(text)[0]) if len(text.encode()) >= 40 else None


def split_options(options: dict[str, Any], *kinds: Any) -> list[dict[str, Any]]:
    """Return, for each dataclass, those of the keywords that are its fields."""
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
) -> list[AnalysisLine]:
    """Return what `dialogue-hf analyze` writes on each line.

    Args:
        models: Any of our Dialogue-BERT models, at most one of each kind, and any objects with a `judge` method.
        checks: `"default"`, a YAML file, `{name: sentence}`, or a list of these. Without models or checks, the
            built-in checks run.
        details: Give the turns and the run too where there are only models.
        options: The command's flags, such as `language="de"`, `redact=True`, `text=False` or `helpdesk_senders=[...]`.
    """
    analyzer, tickets = prepare(source, models=models, checks=checks, **options)
    return [analysis.to_line(details) for analysis, _ in analyzer.analyses(tickets)]
