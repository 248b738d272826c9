from argparse import Namespace

from dialogue_hf.judges.check_files import ZERO_SHOT_FILES, family_of
from dialogue_hf.output import open_output


def run(args: Namespace) -> None:
    with open_output(args.output) as stream:
        stream.write(ZERO_SHOT_FILES[family_of(args.language)].read_text(encoding="utf-8"))
