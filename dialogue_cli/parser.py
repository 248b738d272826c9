"""The command's arguments."""

import argparse
import dataclasses
from typing import Any

from dialogue_hf.data.options import (
    LabelledTicketOptions,
    LLMOptions,
    OutcomeOptions,
    RankOptions,
    TicketOptions,
    add_flags,
)

LAYOUTS, LAYOUT = ("joint", "pairs", "shared"), "default: the checkpoint's, or pairs for an NLI classifier"
DEVICE = "cpu, cuda, cuda:1 or mps (default: a GPU when there is one)"
PRECISION = "auto is the fastest that this hardware runs natively and that keeps accuracy (default: fp32)"
REPLIES = "JSON Lines, a JSON array, CSV, Parquet, a MuTual folder, or - for standard input"
TICKETS = "a helpdesk's export (CSV, .xlsx or Parquet), chat logs as JSON Lines, DialEval JSON, or -"
LANGUAGE = "the tickets' language, such as de: any but en gives checks and banks multilingual models"
BANK = "canned replies: a text file with one on each line, a table or JSON"
FORMATS = ("jsonl", "csv", "tickets", "xlsx", "parquet", "dialeval", "html")
BATCH_OPTIONS = ["device", "precision", "batch_size", "batch_tokens", "skip_bad"]
RANK_OPTIONS = [item.name for item in dataclasses.fields(RankOptions)]
LLM_OPTIONS = [item.name for item in dataclasses.fields(LLMOptions)]
OUTCOME_OPTIONS = [item.name for item in dataclasses.fields(OutcomeOptions)]
TICKET_OPTIONS = [item.name for item in dataclasses.fields(TicketOptions)]
READING_OPTIONS = [item.name for item in dataclasses.fields(LabelledTicketOptions)]
SCORING_OPTIONS = ["alpha", "scale", *READING_OPTIONS]


def given(args: argparse.Namespace, names: list[str]) -> dict[str, Any]:
    """Return these arguments as a library call's keywords."""
    return {name: getattr(args, name) for name in names if hasattr(args, name)}


def exit_status(outcome: Any) -> int:
    return 3 if outcome.gate_fired else 4 if outcome.not_judged else 0


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("use 1 or more")
    return int(text)


def named(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError('write NAME=SENTENCE, as in rude="The agent is rude."')
    return text


def count_or_file(text: str) -> int | str:
    return int(text) if text.lstrip("-").isdecimal() else text


def _add_ray(parser: argparse.ArgumentParser) -> None:
    about = "run on that Ray cluster, or a local one. FILE may be a folder, a glob or s3://, and --output is a folder"
    parser.add_argument("--ray", nargs="?", const="local", metavar="ADDRESS", help=about)


def _add_versions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the lines of analyze")
    group.add_argument("--by", metavar="FIELD", help="compare the chats of one file by this field's values")
    group.add_argument(
        "--baseline", metavar="VALUE", help="the one to compare the others with (default: the first in order)"
    )
    group.add_argument("--pair-by", metavar="FIELD", help="the field that names the same scenario on both sides")
    group.add_argument(
        "--fail-if-worse", action="store_true", help="write Markdown, and exit with 3 if anything is worse"
    )


def _add_options(parser: argparse.ArgumentParser, options: Any = TicketOptions) -> None:
    add_flags(parser.add_argument_group("a helpdesk's export"), options)


def _add_hardware(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help=DEVICE)
    parser.add_argument("--precision", type=str.lower, choices=("fp32", "auto", "bf16", "fp16", "int8"), help=PRECISION)


def _add_batch(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(extra="onnx")  # an exported model needs it
    parser.add_argument("--skip-bad", action="store_true", help="go on past bad records, and list them")
    _add_hardware(parser)
    parser.add_argument("--batch-size", type=positive, metavar="N", help="the most records in a batch")
    parser.add_argument("--batch-tokens", type=positive, metavar="N", help="the most padded tokens in a batch")


def _add_checks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="append", type=named, metavar="NAME=SENTENCE", help="add your own check")
    parser.add_argument("--checks", action="append", metavar="FILE", help="checks in YAML, default, or zero-shot")
    parser.add_argument("--language", help=LANGUAGE)


def _add_llm(parser: argparse.ArgumentParser) -> Any:
    add_flags(group := parser.add_argument_group("a language model"), LLMOptions)
    parser.add_argument("--redact", action="store_true", help="mask e-mail addresses, phone and card numbers")
    return group


def checks_of(args: argparse.Namespace) -> list[str]:
    """Return the library's `checks`: --check adds to whatever else runs, and --checks replaces the built-in ones."""
    has_model = getattr(args, "model", None) and not getattr(args, "llm", None)
    files = getattr(args, "checks", None) or ([] if has_model else ["default"])
    return files + (getattr(args, "check", None) or [])


def _add_bank(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bank", metavar="FILE", help=f"{BANK} (default: the model's own)")
    parser.add_argument("--vectors", metavar="FILE", help="keep the bank's vectors here, for a quick start next time")


def _add_server(parser: argparse.ArgumentParser, port: int | None, extra: str) -> None:
    parser.add_argument("--model", action="append", help="repeat for each task (default: as for each command)")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine can reach")
    parser.add_argument("--port", type=int, default=port, help=f"default: {port or 'the first free port from 7860'}")
    _add_hardware(parser)
    parser.set_defaults(extra=extra)
    _add_bank(parser)


def _add_replies(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=REPLIES)
    parser.add_argument("--encoding", default="utf-8-sig", help="a CSV file's encoding (default: UTF-8)")


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--alpha", type=float, default=0.5, help="the weight of the customer's turns (default: 0.5)")
    parser.add_argument("--scale", type=int, nargs=2, metavar=("LOW", "HIGH"), help="the scale of every criterion")
    parser.add_argument("--json", action="store_true", help="write JSON at full precision, not a table")
    _add_options(parser, LabelledTicketOptions)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dialogue-hf", description="Rank replies, label turns and rate dialogues.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    judging = _add_checks, _add_options

    def add(name: str, text: str, *groups: Any, output: str | None = "write here, not to standard output") -> Any:
        command = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
        if output:
            command.add_argument("-o", "--output", metavar="PATH", help=output)
        for add_group in groups:
            add_group(command)
        return command

    rank = add("rank", "rank each dialogue's candidate replies", _add_replies, _add_batch, _add_ray)
    add_flags(rank, RankOptions)
    rank.add_argument(
        "--model", help="a checkpoint, a reranker, a reward or NLI model, or FILE.py:CLASS (default: replies)"
    )
    rank.add_argument("--layout", choices=LAYOUTS, help=LAYOUT)
    rank.add_argument(
        "--format", choices=["jsonl", "leaderboard", "parquet"], help="default: jsonl; with --ray, parquet"
    )

    suggest = add("suggest", "find the best replies of a bank for each dialogue", _add_bank, _add_batch, _add_options)
    suggest.add_argument("file", metavar="FILE", nargs="+", help=TICKETS)
    suggest.add_argument("--model", help="what `train replies` wrote, or a sentence encoder (default: a small one)")
    suggest.add_argument("--top-k", type=positive, default=3, metavar="K", help="default: 3")

    analyze = add("analyze", "find the tickets that need a look, label turns and rate them", *judging, _add_batch)
    analyze.add_argument("file", metavar="FILE", nargs="+", help=TICKETS)
    analyze.add_argument(
        "--model", action="append", help="a Dialogue-BERT model, zero-shot, exact, or FILE.py:CLASS (default: support)"
    )
    _add_ray(analyze)
    topics = "group the tickets by their problem: N topics, saved ones, or your own with one on each line"
    analyze.add_argument("--topics", nargs="?", const=True, type=count_or_file, metavar="N|FILE", help=topics)
    analyze.add_argument("--save-topics", metavar="FILE", help="keep the topics, as JSON, for a later --topics")
    limit = "print a Markdown summary, and exit with 3 if more tickets have this finding, as in risk=0.2"
    analyze.add_argument("--fail-above", action="append", metavar="NAME=SHARE", help=limit)
    analyze.add_argument("--format", choices=FORMATS, help="default: by --output's ending, else jsonl")
    analyze.add_argument("--also", action="append", metavar="PATH", help="write this too, as its ending says")
    analyze.add_argument("--bom", action="store_true", help="start CSV with the mark that tells Excel it is UTF-8")
    analyze.add_argument("--details", action="store_true", help="give a model's JSON lines the turns and the run too")
    _add_llm(analyze).add_argument("--dry-run", action="store_true", help="print one request and a token estimate only")
    analyze.add_argument("--no-text", dest="text", action="store_false", help="leave the messages' text out")
    analyze.add_argument("--allow-empty", action="store_true", help="take an export with no tickets for a quiet day")

    report = add("report", "write the report from saved results, of any size")
    report.add_argument(
        "results", metavar="RESULTS", nargs="+", help="analyze's JSON lines or Parquet: files or folders"
    )

    train = add("train", "learn replies, checks, ratings or turn labels", _add_checks, _add_hardware, output=None)
    train.add_argument("task", choices=["replies", "ratings", "labels", "checks"])
    train.add_argument("file", metavar="FILE", nargs="+", help=TICKETS)
    train.add_argument("-o", "--output", metavar="DIR", required=True, help="a new folder, or an earlier model's")
    train.add_argument(
        "--encoder",
        metavar="MODEL",
        help="start from this encoder (default: the support model; for replies, a small one)",
    )
    train.add_argument("--scale", type=int, nargs=2, metavar=("LOW", "HIGH"), help="default: the ratings' span")
    train.add_argument("--seed", type=int, default=0, help="draws the folds, or the first weights and the batches")
    train.add_argument("--bank", metavar="FILE", help=f"{BANK} (default: the replies that recur)")
    train.add_argument("--epochs", type=float, metavar="N", help="for replies and checks: passes over the logs")
    train.add_argument("--accuracy", type=float, help="how often a confident reply should be right (default: 0.85)")
    train.add_argument("--recipe", help="for replies: train a reranker by this recipe, such as chat_cpu")
    train.add_argument("--wrong-replies", nargs="+", metavar="KIND", help="make: other, similar, echo, earlier, empty")
    train.add_argument("--teacher", metavar="MODEL", help="for checks: a judge to learn from, as analyze takes it")
    train.add_argument("--labels", metavar="FILE", help="for checks: learn from these lines of analyze")
    _add_llm(train)
    train.add_argument("--max-tickets", type=positive, metavar="N", help="for checks: use so many (default: 2000)")
    _add_options(train, LabelledTicketOptions)

    add("checks", "write the zero-shot checks as YAML, to copy").add_argument("--language", help=LANGUAGE)

    score = add("score", "give a run's official scores, or say how well analyze finds failed tickets", _add_scoring)
    add_flags(score.add_argument_group("the lines of analyze"), OutcomeOptions)
    score.add_argument(
        "run", metavar="RUN", help="a leaderboard file, the output of rank or analyze, or a DialEval submission"
    )
    score.add_argument("gold", metavar="GOLD", help="the labelled records")

    compare = add("compare", "say whether a version is worse, or test runs against a gold", _add_versions, _add_scoring)
    compare.add_argument("gold", metavar="GOLD", help="the older version's lines of analyze, or labelled records")
    compare.add_argument("runs", metavar="RUN", nargs="*", help="the newer lines; or runs as for score, or rankers")
    compare.add_argument("--group", nargs="+", action="append", metavar=("NAME", "RUN"), help="one system's seeds")
    compare.add_argument("--format", choices=["text", "markdown", "latex", "json"], default="text")
    compare.add_argument("--resamples", type=positive, default=10_000, metavar="N", help="default: 10000")
    compare.add_argument("--seed", type=int, default=0)

    picture = "a .png, .svg or .pdf (default: SVG, printed)"
    explain = add("explain", "draw what decided one ranking", _add_replies, _add_hardware, output=picture)
    explain.add_argument("--model", help="any model that rank takes (default: rank's)")
    explain.add_argument("--id", help="the record to draw (default: the first)")
    explain.set_defaults(extra="plots")

    export = add("export", "convert a model to ONNX, for rank and analyze", output=None)
    export.add_argument("model", metavar="MODEL", help="a checkpoint or an NLI classifier")
    export.add_argument("folder", metavar="DIR", help="a new folder, or an earlier export to replace")
    export.add_argument("--int8", action="store_true", help="quantise the encoder, for speed on a CPU")
    export.add_argument("--precision", type=str.lower, choices=("fp32", "int8"), help="int8 is the same as --int8")
    export.add_argument("--measure-on", metavar="FILE", help="say how the export changes the results for this file")
    export.add_argument("--layout", choices=LAYOUTS, help=LAYOUT)
    export.set_defaults(extra="onnx")

    publish = add("publish", "upload a model, the metrics or the demo to the Hub", output=None)
    publish.add_argument("folder", metavar="DIR", nargs="?", help="a model's folder")
    publish.add_argument("repo_id", metavar="REPO_ID", nargs="?", help="its name on the Hub, as owner/name")
    publish.add_argument("--metrics", metavar="OWNER", help="publish the six metrics as this owner's Spaces")
    publish.add_argument("--demo", metavar="SPACE_ID", help="publish the demo as this Space")
    publish.add_argument("--model", action="append", help="the Hub name of a model for --demo; repeat for each task")
    publish.add_argument("--private", action="store_true", help="create private repositories, and refuse public ones")
    publish.add_argument("--dry-run", action="store_true", help="list what would be uploaded, without the network")

    _add_server(add("demo", "serve a web page for trying models", output=None), None, "demo")
    serve = add("serve", "answer HTTP requests to rank, suggest and analyze", *judging, output=None)
    add_flags(serve, RankOptions)
    _add_server(serve, 8000, "serve")
    return parser
