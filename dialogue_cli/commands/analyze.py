from argparse import Namespace

from dialogue_hf.data.file_formats import FORMATS
from dialogue_hf.reports.writing import write_analysis

from ..parser import BATCH_OPTIONS, TICKET_OPTIONS, checks_of, given

FORMAT_BY_ENDING = {suffix: kind.writer for suffix, kind in FORMATS.items() if kind.writer != "jsonl"}
OPTIONS = [*BATCH_OPTIONS, *TICKET_OPTIONS, "allow_empty", "bom", "details", "language", "redact", "text"]


def run(args: Namespace) -> None:
    outputs = [(args.output, args.format), *((path, None) for path in getattr(args, "also", None) or ())]
    write_analysis(args.file, outputs, models=args.model, checks=checks_of(args), **given(args, OPTIONS))
