from argparse import Namespace

from dialogue_hf.reports.decision import write_decision

from ..parser import given


def run(args: Namespace) -> None:
    write_decision(args.file, args.model, args.output, args.id, args.encoding, **given(args, ["device", "precision"]))
