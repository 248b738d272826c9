from argparse import Namespace

from dialogue_hf.reports.writing import write_suggestions

from ..parser import BATCH_OPTIONS, TICKET_OPTIONS, given


def run(args: Namespace) -> None:
    options = given(args, [*BATCH_OPTIONS, *TICKET_OPTIONS, "bank", "model", "top_k", "vectors"])
    write_suggestions(args.file, args.output, **options)
