from argparse import Namespace

from dialogue_hf import train
from dialogue_hf.training.verdicts import result_lines

from ..parser import LLM_OPTIONS, READING_OPTIONS, checks_of, given

OPTIONS = ["accuracy", "bank", "device", "encoder", "epochs", "language", "max_tickets", "precision", "scale", "seed"]
OPTIONS += ["recipe", "labels", "teacher", *LLM_OPTIONS, "wrong_replies"]


def run(args: Namespace) -> None:
    checks = checks_of(args) if args.check or args.checks else None
    results = train(
        args.task,
        args.file,
        args.output,
        checks=checks,
        redact=getattr(args, "redact", False) or None,
        **given(args, OPTIONS + READING_OPTIONS),
    )
    print(*result_lines(results), sep="\n")
