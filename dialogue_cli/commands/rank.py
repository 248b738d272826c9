from argparse import Namespace

from dialogue_hf.reports.ranked import write_rankings

from ..parser import BATCH_OPTIONS, given


def run(args: Namespace) -> None:
    write_rankings(args.file, args.output, **given(args, [*BATCH_OPTIONS, "encoding", "format", "layout", "model"]))
