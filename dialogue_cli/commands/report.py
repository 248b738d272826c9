from argparse import Namespace

from dialogue_hf.reports.writing import write_report


def run(args: Namespace) -> None:
    write_report(args.results, args.output)
