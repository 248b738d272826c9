from argparse import Namespace

from dialogue_hf.reports.ranked import write_rankings

from ..parser import BATCH_OPTIONS, RANK_OPTIONS, given


def run(args: Namespace) -> None:
    options = given(args, [*BATCH_OPTIONS, *RANK_OPTIONS, "encoding", "format", "layout", "model", "ray"])
    write_rankings(args.file, args.output, **options)
