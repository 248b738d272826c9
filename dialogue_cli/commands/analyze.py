import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

from dialogue_bert_hf.report import Analysis

from ..analysis_formats import WRITERS
from ..batch import Job
from ..options import TicketOptions
from ..records import unique
from ..senders import Message
from ..tickets import Ticket, read_tickets

FORMAT_BY_ENDING = {".csv": "csv", ".html": "html", ".htm": "html", ".json": "dialeval"}


def _analysis(tasks: list[str], ticket: Ticket, results: list[Any], truncated: bool) -> tuple[Analysis, list[Message]]:
    by_task = dict(zip(tasks, results, strict=True))
    nuggets, quality = by_task.get("nugget-detection"), by_task.get("dialogue-quality")
    return Analysis(ticket.id, ticket.data["turns"], nuggets, quality, truncated), ticket.messages


def run(args: Namespace) -> None:
    job = Job(args)
    chosen = args.format or FORMAT_BY_ENDING.get(Path(args.output or "").suffix.lower(), "jsonl")
    tickets = read_tickets(args.file, TicketOptions.from_args(args))
    with job.output() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A turn is longer")  # the job counts these records and says so once
        loaded = [job.load(name) for name in args.model]
        tasks = [pipe.task for pipe in loaded]
        if len(set(tasks)) < len(tasks):
            raise ValueError("Two models are for the same task. Give one nugget model, one quality model, or both.")

        rows = job.results(unique(tickets) if chosen == "dialeval" else tickets, loaded)
        if args.bom and chosen == "csv":
            stream.write("\ufeff")
        WRITERS[chosen](stream, (_analysis(tasks, *row) for row in rows), [pipe.model.config for pipe in loaded])
