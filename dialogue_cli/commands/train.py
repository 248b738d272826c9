from argparse import Namespace

from dialogue_hf import train
from dialogue_hf.training.verdicts import result_lines

from ..parser import READING_OPTIONS, checks_of, given

OPTIONS = [*READING_OPTIONS, "accuracy", "bank", "device", "encoder", "epochs", "language", "scale", "seed"]


def run(args: Namespace) -> None:
    checks = checks_of(args) if args.check or args.checks else None
    print(*result_lines(train(args.task, args.file, args.output, checks=checks, **given(args, OPTIONS))), sep="\n")
