"""From tickets, or from their results, to the files that people open."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path

from ..data.contexts import read_contexts
from ..data.file_formats import writer_of
from ..data.journal import journal_beside
from ..data.options import LLMOptions, TicketOptions
from ..data.records import Source, paths_of, read_records, source_name, unique
from ..data.ticket import read_turns
from ..data.tickets import read_tickets
from ..evaluation.scores import compare, official_means, scores_of
from ..inference.analysis import Analyzer, prepare, split_options
from ..inference.judging import llm_judge
from ..inference.loading import Model
from ..inference.privacy import screened
from ..inference.results import Analysis
from ..inference.runner import Runner
from ..inference.suggestions import ReplyBank, own_bank, suggestions
from ..notices import capturing_notices, logger
from ..output import open_output
from .formats import BINARY_FORMATS, writer_for
from .listings import comparison_text, json_line, outcome_lines, score_lines
from .report import render_report
from .summary import needs_a_look, warnings_about


def write_report(results: Iterable[Mapping[str, Any]] | str | Path, path: str | Path) -> None:
    """Write what `analyze` returned, or a JSON Lines file that it wrote, as one HTML page."""
    if isinstance(results, str | Path):
        analyses = [record.read(Analysis.from_line) for record in read_records(results)]
    else:
        analyses = list(map(Analysis.from_line, results))
    with open_output(path, inputs=paths_of(results)) as stream:
        stream.writelines(render_report(analyses))


def _answer_cache(source: Source, output: Any) -> Path:
    """Return where a language model's answers wait until the run is whole: beside the output, or in a cache."""
    if journal := journal_beside(output):
        return journal.with_suffix(".answers")
    name = hashlib.sha256(repr([os.path.abspath(path) for path in paths_of(source)]).encode()).hexdigest()[:16]
    return cached_assets_path("dialogue-hf", "llm") / f"{name}.answers"


def write_analysis(
    source: Source, outputs: Sequence[tuple[Any, str | None]], bom: bool = False, details: bool = False, **options: Any
) -> int:
    """Analyze once, and write each (path, format). Return how many tickets could not be judged.

    A path of `None` is standard output, and a format of `None` is that of the path's ending.
    """
    kinds = [kind or writer_of(path) for path, kind in outputs]
    is_submission = "dialeval" in kinds
    if is_submission and len(kinds) > 1:
        raise ValueError("A DialEval submission (.json) needs a run of its own. For lines, write .jsonl.")
    if len({os.path.realpath(path or "-") for path, _ in outputs}) < len(outputs):
        raise ValueError("Two outputs have the same path. Give each its own.")
    with capturing_notices() as notices, ExitStack() as files:
        cache = _answer_cache(source, outputs[0][0]) if options.get("llm") else None
        analyzer, tickets = prepare(source, tempered=is_submission, llm_cache=cache, **options)
        tickets = unique(tickets) if is_submission else tickets
        runner, journal = analyzer.runner, journal_beside(outputs[0][0])
        checks = [entry for entry in paths_of(analyzer.checks) if len(entry) < 200] + paths_of(analyzer.llm.policy)
        streams = [
            files.enter_context(runner.open_output(path, analyzer.models, checks, kind in BINARY_FORMATS))
            for (path, _), kind in zip(outputs, kinds, strict=True)
        ]
        results: Any = ((item, ticket.messages) for item, ticket in analyzer.analyses(tickets, journal))
        run = {**analyzer.run, "sources": [source_name(source)]}
        if len(kinds) > 1 or kinds == ["html"]:  # else they stream
            results = list(results)
            run["notices"] = [
                notice for notice in notices if notice.startswith(tuple(map(source_name, paths_of(source))))
            ]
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
    if isinstance(results, list):
        analyses = [item for item, _ in results]
        for warning in warnings_about(analyses):
            logger.warning(f"{warning}")
        logger.info(f"{sum(map(needs_a_look, analyses)):,} of {len(analyses):,} tickets need a look.")
    for (path, _), kind in zip(outputs, kinds, strict=True):
        if kind == "html" and journal_beside(path):
            logger.info(f"Open the report: {Path(path).resolve()}")
    return analyzer.failures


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
    **options: Any,
) -> None:
    """Compare runs, and groups that are each a name and then the runs of its seeds."""
    groups = {name: seeds for name, *seeds in group or ()}
    if len(groups) < len(group or ()):
        raise ValueError("Two groups have the same name. Give each its own, before its runs.")
    with open_output(path, inputs=[gold, *runs, *(run for seeds in groups.values() for run in seeds)]) as stream:
        stream.write(comparison_text(compare(gold, *runs, groups=groups, **options), "json" if json else format))
