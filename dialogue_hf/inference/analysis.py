"""Analysing tickets with any `Judge`."""

import dataclasses
import datetime
import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import py3langid

from dialogue_bert_hf.checks import Check
from dialogue_bert_hf.dialogues import Dialogue

from ..data.disk_sort import DiskSort
from ..data.journal import Journal
from ..data.options import LLMOptions, TicketOptions
from ..data.plain import plain_turns
from ..data.records import Source
from ..data.ticket import Ticket, read_turns
from ..data.tickets import read_tickets
from ..judges.check_files import CheckSpec
from ..judges.combined import CombinedJudge
from ..judges.exact import EXACT_CHECKS, exact_checks
from ..judges.llm import LLMJudge
from ..notices import logger
from ..output import model_files
from .judging import NO_CHECKS_IN_A_SUBMISSION, choose_judges, llm_judge
from .loading import Model
from .privacy import redact, screened, screened_check
from .results import Analysis, AnalysisLine
from .runner import Runner
from .topics import TopicFinder, TopicSpec

READ_AHEAD = 100_000  # so many messages are checked before any work starts, and counted for the time left
Judged = tuple[Ticket, dict[str, Any]]  # with its `Judgement`, and the name of its `judge` where that may differ


@dataclass
class Analyzer:
    """Runs tickets through the chosen judges, in batches, with resuming and redaction."""

    runner: Runner
    models: Any = ()  # one model, or several
    checks: CheckSpec = None
    language: str | None = None
    redact: bool = False
    text: bool = True
    tempered: bool = False  # for a DialEval submission
    llm: LLMOptions = field(default_factory=LLMOptions)
    llm_cache: Path | None = None
    topics: TopicSpec = None
    save_topics: str | Path | None = None

    def __post_init__(self) -> None:
        is_one = isinstance(self.models, str) or not isinstance(self.models, Iterable | None)
        self.models = [self.models] if is_one else list(self.models or ())
        self.second_judge: CombinedJudge | None = None  # for the riskiest tickets only
        if self.llm.llm is None:
            self.judge = choose_judges(self.runner, self.models, self.checks, self.language, self.tempered)
        elif self.tempered:
            raise ValueError(NO_CHECKS_IN_A_SUBMISSION)
        else:
            remote = llm_judge(self.llm, self.checks, self.llm_cache)
            _ = remote.client  # so that a missing key stops the run before any local work
            self.second_judge = CombinedJudge([remote]) if self.llm.llm_limit else None
            models = self.models if self.second_judge else [*self.models, remote]
            self.judge = choose_judges(self.runner, models, None, self.language)
        info = CombinedJudge([self.judge, *filter(None, [self.second_judge])]).info
        self.run: dict[str, Any] = {
            "date": datetime.date.today().isoformat(),
            "models": info.models,
            "language": self.language or info.language,
            "checks": _described(info.checks),
            "verdicts": info.verdicts,
        }
        if any(each.fingerprint for each in self.judge.infos):
            self.run["fingerprint"] = " ".join(each.fingerprint or ",".join(each.models) for each in self.judge.infos)
        self._takes_new_checks, self.finder = True, None
        if self.topics is not None and self.topics is not False:
            self.finder = TopicFinder(self.topics, self.runner, self.language, self.llm, self.redact)
        elif self.save_topics:
            raise ValueError("`save_topics=` is for topics. Ask for them with `topics=True`.")

    def judgements(self, tickets: Iterable[Ticket], journal: Path | None = None) -> Iterator[Judged]:
        """Yield each usable ticket with its judgement, in order. Those in the `journal` are not judged again."""
        usable = (ticket for ticket, _ in self.runner.usable(tickets, read_turns))
        judged = self._judged_by(self.judge, usable, journal)
        if self.second_judge is None:
            yield from judged
            return
        waiting = DiskSort(enumerate(judged))
        by_risk = heapq.nlargest(self.llm.llm_limit or 0, enumerate(waiting), key=lambda entry: _risk(*entry[1]))
        chosen = {place: ticket for place, (ticket, _) in by_risk}
        second = dict(zip(chosen, self._judged_by(self.second_judge, iter(chosen.values())), strict=True))
        for place, (ticket, first) in enumerate(waiting):
            _, later = second.get(place, (ticket, first))
            kept = {} if "error" in later else {key: first[key] for key in ("nuggets", "quality") if key in first}
            yield ticket, kept | later

    def _judged_by(
        self, judge: CombinedJudge, tickets: Iterator[Ticket], journal: Path | None = None
    ) -> Iterator[Judged]:
        runner, info, (ahead, is_all) = self.runner, judge.info, _read_ahead(tickets)
        remaining, size = chain(ahead, tickets), info.batch_size
        files = [(path, path.stat().st_mtime_ns) for path in sorted(model_files(self.models))]
        saved = Journal(
            None if info.is_remote else journal, [info.models, files, info.checks, self.tempered, runner.precision]
        )
        signature = {"judge": info.models[-1]} if info.is_remote or self.second_judge else {}
        if resumed := sum(_key(saved, ticket) in saved.earlier for ticket in ahead if saved.earlier):
            logger.info(f"Resuming: {resumed:,} tickets were done in an earlier run.")
        with runner.progress("tickets", len(ahead) if is_all else None, resumed) as progress, _counting_tokens(judge):
            while window := list(islice(remaining, size * runner.processes)):
                keys = [_key(saved, ticket) for ticket in window]
                places = [place for place, key in enumerate(keys) if key not in saved.earlier]
                batches = [[n for n, p in enumerate(places) if p // size == each] for each in range(runner.processes)]
                given = [screened(window[place], self.redact and info.is_remote, True) for place in places]
                new = dict(zip(places, runner.share(given, batches, judge.judge, progress), strict=True))
                saved.add({} if runner.rank else {keys[place]: result for place, result in new.items()})
                for place, ticket in enumerate(window):
                    yield ticket, (new.get(place) or saved.earlier[keys[place]]) | signature

    def _with_topics(self, judged: Iterator[Judged]) -> Iterator[Judged]:
        if self.finder is None:
            yield from judged
            return
        for ticket, judgement, topic in self.finder.with_topics(judged):
            if self.finder.topics and "topics" not in self.run:
                self.run["topics"] = self.finder.topics.stamp
            yield ticket, judgement | {"topic": topic}
        if self.finder.topics and self.save_topics and not self.runner.rank:
            self.finder.topics.save(self.save_topics)

    def analyses(self, tickets: Iterable[Ticket], journal: Path | None = None) -> Iterator[tuple[Analysis, Ticket]]:
        """Yield each ticket's analysis, in order, and the ticket as it may be shown."""
        done = cut = self.failures = 0
        first_error = ""
        for ticket, judgement in self._with_topics(self.judgements(tickets, journal)):
            done, cut, self.failures = done + 1, cut + judgement["truncated"], self.failures + ("error" in judgement)
            analysis, shown = self.analysis(ticket, judgement)
            first_error = first_error or analysis.error or ""
            yield analysis, shown
        if cut:
            logger.info(f"{cut} of {done} records were cut to fit the model's length limit.")
        if self.failures:
            logger.warning(
                f"{self.failures:,} of {done:,} tickets could not be judged. Each has an `error`, and no risk. "
                f"The first: {first_error}"
            )

    def analysis(self, ticket: Ticket, judgement: dict[str, Any]) -> tuple[Analysis, Ticket]:
        shown, results = screened(ticket, self.redact, self.text), dict(judgement)
        if "checks" in results:
            results["checks"] = self._shown_checks(ticket, results["checks"])
        run = self.run
        if "checks" in results and ticket.steps:
            results["checks"] |= {
                name: found for name, found in exact_checks(ticket).items() if name not in run["checks"]
            }
            run = run | {"checks": run["checks"] | _described(EXACT_CHECKS) | run["checks"]}
        if "error" in results and self.redact:
            results["error"] = redact(results["error"])
        about = {name: getattr(shown, name) for name in ("date", "fields", "source", "titles")}
        language = _language_of(ticket.dialogue)
        return Analysis(ticket.id, plain_turns(shown), **results, **about, language=language, run=run), shown

    def _shown_checks(self, ticket: Ticket, results: dict[str, Any]) -> dict[str, Any]:
        """Put the checks in the run's order. A user's judge declares its own by giving them for the first ticket."""
        if new := [name for name in results if name not in self.run["checks"]]:
            if not self._takes_new_checks:
                raise ticket.error(
                    f"it was given the check {new[0]!r}, and the first ticket was not. Give all the same."
                )
            self.run["checks"] |= {name: {"meaning": "", "risk": 0.0} for name in new}
        self._takes_new_checks = False
        return {
            name: screened_check(results[name], self.redact, self.text)
            for name in self.run["checks"]
            if name in results
        }


def _described(checks: Iterable[Check]) -> dict[str, dict[str, Any]]:
    return {check.name: {"meaning": check.meaning, "risk": check.risk} for check in checks}


def _risk(ticket: Ticket, judgement: dict[str, Any]) -> float:
    if "risk" not in judgement and "error" not in judgement:
        raise ValueError("`llm_limit=` needs a local model that gives a risk. Add the model support, or give none.")
    return float(judgement.get("risk", 1))


@contextmanager
def _counting_tokens(judge: CombinedJudge) -> Iterator[None]:
    """Log what each language model has cost, also when the run is stopped."""
    try:
        yield
    finally:
        for each in judge.judges:
            if isinstance(each, LLMJudge) and (usage := each.usage):
                logger.info(usage)


def _key(journal: Journal, ticket: Ticket) -> str:
    return journal.key([str(ticket.id), ticket.turns, ticket.steps, ticket.fields, ticket.date])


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
    running, reading, asking, analysing = split_options(options, Runner, TicketOptions, LLMOptions, Analyzer)
    runner, analysing["llm"] = Runner(source, **running), LLMOptions(**asking)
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
        options: The command's flags, such as `language="de"`, `redact=True`, `topics=True` or `helpdesk_senders=[...]`.
    """
    analyzer, tickets = prepare(source, models=models, checks=checks, **options)
    return [analysis.to_line(details) for analysis, _ in analyzer.analyses(tickets)]
