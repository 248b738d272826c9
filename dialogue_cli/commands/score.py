from argparse import Namespace

from dialogue_hf.evaluation.run_scores import item_scores_of
from dialogue_hf.evaluation.scores import official_means
from dialogue_hf.output import open_output
from dialogue_hf.reports.listings import json_line, score_lines

from ..parser import SCORING_OPTIONS, given


def run(args: Namespace) -> None:
    with open_output(args.output, inputs=[args.run, args.gold]) as stream:
        (scores,) = item_scores_of([args.run], args.gold, **given(args, SCORING_OPTIONS))
        stream.writelines([json_line(official_means(scores), indent=2)] if args.json else score_lines(scores))
