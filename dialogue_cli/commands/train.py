from argparse import Namespace

from dialogue_hf import train
from dialogue_hf.training.verdicts import result_lines

from ..parser import READING_OPTIONS, checks_of, given

OPTIONS = [*READING_OPTIONS, "device", "encoder", "language", "scale", "seed"]


def run(args: Namespace) -> None:
    results = train(args.task, args.file, args.output, checks=checks_of(args), **given(args, OPTIONS))
    print(*result_lines(results), sep="\n")
