from argparse import Namespace

from dialogue_hf.reports.writing import write_comparison

from ..parser import SCORING_OPTIONS, exit_status, given

VERSION_OPTIONS = ["by", "pair_by", "baseline", "fail_if_worse"]


def run(args: Namespace) -> int:
    options = given(args, [*SCORING_OPTIONS, "format", "group", "json", "resamples", "seed", *VERSION_OPTIONS])
    return exit_status(write_comparison(args.gold, args.runs, args.output, **options))
