from argparse import Namespace

from dialogue_hf.data.replies import read_replies
from dialogue_hf.data.submitted import for_leaderboard
from dialogue_hf.inference.batch import Runner
from dialogue_hf.inference.ranking import rankings
from dialogue_hf.reports.listings import as_leaderboard, json_line

from ..parser import BATCH_OPTIONS, given


def run(args: Namespace) -> None:
    runner, records = Runner(args.file, **given(args, BATCH_OPTIONS)), read_replies(args.file, args.encoding)
    records, line = (for_leaderboard(records), as_leaderboard) if args.format == "leaderboard" else (records, json_line)
    with runner.open_output(args.output, [args.model]) as stream:
        stream.writelines(map(line, rankings(runner, records, args.model, args.layout)))
