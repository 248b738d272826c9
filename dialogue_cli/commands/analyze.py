from argparse import Namespace

from dialogue_hf.reports.writing import FORMAT_BY_ENDING, write_analysis  # noqa: F401

from ..parser import BATCH_OPTIONS, TICKET_OPTIONS, checks_of, given

OPTIONS = [*BATCH_OPTIONS, *TICKET_OPTIONS, "allow_empty", "bom", "details", "language", "redact", "text"]


def run(args: Namespace) -> None:
    outputs = [(args.output, args.format), *((path, None) for path in getattr(args, "also", None) or ())]
    write_analysis(args.file, outputs, models=args.model, checks=checks_of(args), **given(args, OPTIONS))
