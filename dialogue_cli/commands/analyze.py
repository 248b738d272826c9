from argparse import Namespace

from dialogue_hf.data.file_formats import FORMATS
from dialogue_hf.reports.writing import write_analysis, write_dry_run

from ..parser import BATCH_OPTIONS, LLM_OPTIONS, TICKET_OPTIONS, checks_of, given

# A released name, which the command itself no longer needs.
FORMAT_BY_ENDING = {suffix: kind.writer for suffix, kind in FORMATS.items() if kind.writer != "jsonl"}
OPTIONS = [*BATCH_OPTIONS, *TICKET_OPTIONS, *LLM_OPTIONS, "allow_empty", "language", "redact", "text"]
SOME_NOT_JUDGED = 4  # the exit status


def run(args: Namespace) -> int:
    options = {"models": args.model, "checks": checks_of(args), **given(args, OPTIONS)}
    if getattr(args, "dry_run", False):
        write_dry_run(args.file, **options)
        return 0
    outputs = [(args.output, args.format), *((path, None) for path in getattr(args, "also", None) or ())]
    return SOME_NOT_JUDGED if write_analysis(args.file, outputs, **given(args, ["bom", "details"]), **options) else 0
