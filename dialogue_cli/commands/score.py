from argparse import Namespace

from dialogue_hf.reports.writing import write_scores

from ..parser import OUTCOME_OPTIONS, SCORING_OPTIONS, given


def run(args: Namespace) -> None:
    write_scores(args.run, args.gold, args.output, args.json, **given(args, SCORING_OPTIONS + OUTCOME_OPTIONS))
