"""From tickets, or from their results, to the files that people open."""

import hashlib
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from huggingface_hub import cached_assets_path

from ..data.contexts import read_contexts
from ..data.disk_sort import DiskSort
from ..data.file_formats import writer_of
from ..data.journal import journal_beside
from ..data.options import LLMOptions, TicketOptions
from ..data.records import Source, paths_of, source_name, unique
from ..data.senders import Message
from ..data.ticket import read_turns
from ..data.tickets import read_tickets
from ..evaluation.gate import read_limits, shares_against
from ..evaluation.scores import compare, official_means, scores_of
from ..inference.analysis import Analyzer, prepare, split_options
from ..inference.judging import llm_judge
from ..inference.ledger import Ledger
from ..inference.loading import Model
from ..inference.on_ray import run_on_ray
from ..inference.privacy import screened
from ..inference.results import Analysis
from ..inference.runner import Runner
from ..inference.saved_results import read_results, result_files
from ..inference.suggestions import ReplyBank, own_bank, suggestions
from ..judges.built_in import CHECKS, POLICY_CHECK
from ..judges.check_files import read_checks
from ..notices import capturing_notices, logger
from ..output import check_not_an_input, open_output
from .formats import BINARY_FORMATS, writer_for
from .listings import comparison_text, json_line, outcome_lines, score_lines
from .report import render_report
from .summary import warnings_about
from .verdict_text import gate_text, versions_text


def write_report(results: Source, path: str | Path | None) -> None:
    """Write what `analyze` returned, or the files or folders that it wrote, as one HTML page."""
    with open_output(path, inputs=result_files(results)) as stream:
        stream.writelines(render_report(read_results(results)))


def _answer_cache(source: Source, output: Any) -> Path:
    """Return where a language model's answers wait until the run is whole: beside the output, or in a cache."""
    if journal := journal_beside(output):
        return journal.with_suffix(".answers")
    name = hashlib.sha256(repr([os.path.abspath(path) for path in paths_of(source)]).encode()).hexdigest()[:16]
    return cached_assets_path("dialogue-hf", "llm") / f"{name}.answers"


@dataclass
class Outcome:
    not_judged: int
    gate_fired: bool = False


def _tell_about(ledger: Ledger) -> None:
    for warning in warnings_about(ledger):
        logger.warning(warning)
    logger.info(f"{int(np.nansum(ledger.values('look'))):,} of {ledger.total:,} tickets need a look.")


def _gate(ledger: Ledger, limits: dict[str, float], stream: TextIO) -> bool:
    stream.write(gate_text(rows := shares_against(ledger, limits), ledger.errors))
    return any(row["exceeded"] for row in rows)


def _formats(outputs: Sequence[tuple[Any, str | None]]) -> list[str]:
    kinds = [kind or writer_of(path) for path, kind in outputs]
    if "dialeval" in kinds and len(kinds) > 1:
        raise ValueError("A DialEval submission (.json) needs a run of its own. For lines, write .jsonl.")
    if len({os.path.realpath(path or "-") for path, _ in outputs}) < len(outputs):
        raise ValueError("Two outputs have the same path. Give each its own.")
    return kinds


def write_analysis(
    source: Source,
    outputs: Sequence[tuple[Any, str | None]],
    bom: bool = False,
    details: bool = False,
    fail_above: Sequence[str] | None = None,
    **options: Any,
) -> Outcome:
    """Analyze once, and write each (path, format). With `fail_above`, print a Markdown summary too.

    A path of `None` is standard output, and a format of `None` is that of the path's ending.
    """
    kinds, ledger, paths = _formats(outputs), Ledger(), [path for path, _ in outputs]
    is_summed = bool(fail_above) or len(kinds) > 1 or kinds == ["html"]
    if saved := options.get("save_topics"):
        check_not_an_input(saved, [*paths_of(source), *filter(None, paths)])
    with capturing_notices() as notices, ExitStack() as files:
        cache = _answer_cache(source, paths[0]) if options.get("llm") else None
        analyzer, tickets = prepare(source, tempered="dialeval" in kinds, llm_cache=cache, **options)
        tickets = unique(tickets) if "dialeval" in kinds else tickets
        limits = read_limits(fail_above or (), analyzer.run["checks"] or None)
        runner, journal = analyzer.runner, journal_beside(paths[0])
        inputs = [each for each in paths_of(analyzer.checks) if len(each) < 200]
        inputs += paths_of(analyzer.llm.policy) + paths_of(analyzer.topics)
        streams = [
            files.enter_context(runner.open_output(path, analyzer.models, inputs, kind in BINARY_FORMATS))
            for path, kind in zip(paths, kinds, strict=True)
        ]
        run = {**analyzer.run, "sources": [source_name(source)]}

        def judged() -> Iterator[tuple[Analysis, list[Message]]]:
            for item, ticket in analyzer.analyses(tickets, journal):
                if is_summed:
                    ledger.add(item)
                yield item, ticket.messages
            names = tuple(map(source_name, paths_of(source)))  # these notices hold counts, and quote nothing
            run["notices"] = [notice for notice in notices if notice.startswith(names)]

        results = DiskSort(enumerate(judged())) if len(kinds) > 1 else judged()
        for stream, kind in zip(streams, kinds, strict=True):
            stream.write("\ufeff" * (bom and kind in ("csv", "tickets")))
            writer_for(kind, run, details)(stream, results, [info.config for info in analyzer.judge.infos])
    if journal and not runner.rank:
        journal.unlink(missing_ok=True)
    if cache and analyzer.failures and cache.exists():
        logger.info(f"Run again to retry only those. Until then, {cache} keeps the other answers, with their reasons.")
    elif cache and not runner.rank:
        cache.unlink(missing_ok=True)
    logger.info(f"Analysed {source_name(source)} on {run['date']} with {', '.join(run['models'])}.")
    if is_summed:
        _tell_about(ledger)
    for path, kind in zip(paths, kinds, strict=True):
        if kind == "html" and journal_beside(path):
            logger.info(f"Open the report: {Path(path).resolve()}")
    summary = sys.stderr if any(path in (None, "-") for path in paths) else sys.stdout
    return Outcome(analyzer.failures, bool(limits) and not runner.rank and _gate(ledger, limits, summary))


def write_analysis_on_ray(
    source: Source, folder: Any, fail_above: Sequence[str] | None = None, **options: Any
) -> Outcome:
    """As `write_analysis`, to a folder. `options` are those of `run_on_ray`."""
    known = [check.name for check in (*CHECKS, POLICY_CHECK, *read_checks(options.get("checks") or []))]
    limits = read_limits(fail_above or (), None if options.get("models") else known)  # a model may have others
    not_judged = run_on_ray("analyze", source, folder, **options)
    return Outcome(not_judged, bool(limits) and _gate(Ledger(read_results(folder)), limits, sys.stdout))


def write_dry_run(source: Source, redact: bool = False, **options: Any) -> None:
    """Write the request for the first ticket, and log an estimate for the whole run. Nothing is sent or loaded."""
    running, reading, asking, analysing = split_options(options, Runner, TicketOptions, LLMOptions, Analyzer)
    if (llm := LLMOptions(**asking)).llm is None:
        raise ValueError("`dry_run=True` is for a language model. Name one with `llm=`.")
    judge, runner = llm_judge(llm, analysing.get("checks")), Runner(source, **running)
    estimates: list[tuple[int, int]] = []
    with open_output(None) as stream:
        for ticket, _ in runner.usable(read_tickets(source, TicketOptions(**reading), runner.allow_empty), read_turns):
            if not estimates:
                stream.write(json_line(judge.request(screened(ticket, redact, True)), indent=2))
            estimates.append(judge.estimate(ticket))
    count = min(len(estimates), llm.llm_limit or len(estimates))
    sent, received = (sum(each[side] for each in estimates) * count // max(1, len(estimates)) for side in (0, 1))
    logger.info(f"Nothing was sent. {count:,} requests would take about {sent:,} tokens in, and {received:,} out.")


def write_suggestions(
    source: Source, path: Any, bank: Source, model: Model, top_k: int, vectors: str | None, **options: Any
) -> None:
    """Write a line of suggestions for each dialogue."""
    running, reading = split_options(options, Runner, TicketOptions)
    runner, inputs = Runner(source, **running), paths_of([each for each in (bank, vectors, own_bank(model)) if each])
    with runner.open_output(path, [model], inputs) as stream:
        replies = ReplyBank(bank, model, vectors=vectors, device=runner.device, precision=runner.precision, **reading)
        contexts = read_contexts(source, replies.options)
        stream.writelines(map(json_line, suggestions(runner, contexts, replies, top_k)))


def write_scores(run: str, gold: str, path: Any, json: bool = False, **options: Any) -> None:
    with open_output(path, inputs=[run, gold]) as stream:
        scores = scores_of(run, gold, **options)
        if "failed" in scores:
            stream.writelines([json_line(scores, indent=2)] if json else outcome_lines(scores))
        else:
            stream.writelines([json_line(official_means(scores), indent=2)] if json else score_lines(scores))


def write_comparison(
    gold: str,
    runs: Sequence[str],
    path: Any,
    group: Sequence[Sequence[str]] | None = None,
    format: str = "text",
    json: bool = False,
    fail_if_worse: bool = False,
    **options: Any,
) -> Outcome:
    """A group is a name, and then the runs of its seeds."""
    groups = {name: seeds for name, *seeds in group or ()}
    if len(groups) < len(group or ()):
        raise ValueError("Two groups have the same name. Give each its own, before its runs.")
    with open_output(path, inputs=[gold, *runs, *(run for seeds in groups.values() for run in seeds)]) as stream:
        result, kind = (
            compare(gold, *runs, groups=groups, fail_if_worse=fail_if_worse, **options),
            "json" if json else format,
        )
        if fail_if_worse and "worse" not in result:
            raise ValueError(f"`fail_if_worse=True` is for two sets of `analyze`'s lines, and {gold} is none.")
        if "worse" in result and kind != "json":
            stream.write(versions_text(result, markdown=fail_if_worse or kind != "text"))
        else:
            stream.write(comparison_text(result, kind))
    return Outcome(result["not_judged"], result["worse"]) if fail_if_worse else Outcome(0)
