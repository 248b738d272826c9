from argparse import Namespace

from dialogue_hf.reports.writing import write_comparison

from ..parser import SCORING_OPTIONS, given


def run(args: Namespace) -> None:
    options = given(args, [*SCORING_OPTIONS, "format", "group", "json", "resamples", "seed"])
    write_comparison(args.gold, args.runs, args.output, **options)
