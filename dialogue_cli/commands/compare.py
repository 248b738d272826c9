from argparse import Namespace

from dialogue_hf import compare
from dialogue_hf.output import open_output
from dialogue_hf.reports.listings import comparison_lines, json_line

from ..parser import SCORING_OPTIONS, given


def run(args: Namespace) -> None:
    with open_output(args.output, inputs=[args.gold, *args.runs]) as stream:
        result = compare(args.gold, *args.runs, **given(args, [*SCORING_OPTIONS, "resamples", "seed"]))
        stream.writelines([json_line(result, indent=2)] if args.json else comparison_lines(result))
