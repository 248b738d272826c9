from argparse import Namespace

from dialogue_hf.inference.checks import BUILT_IN, family_of
from dialogue_hf.output import open_output


def run(args: Namespace) -> None:
    with open_output(args.output) as stream:
        stream.write(BUILT_IN[family_of(args.language)].read_text(encoding="utf-8"))
