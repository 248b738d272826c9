"""The first release's signatures that the library has no use for. Only programs written against it use them."""

from argparse import Namespace
from contextlib import AbstractContextManager
from typing import Any, TextIO

import dialogue_hf
from dialogue_hf.evaluation.run_scores import Scores, item_scores_of
from dialogue_hf.inference.batch import Runner
from dialogue_hf.output import tell

from .parser import BATCH_OPTIONS, SCORING_OPTIONS, given


class Job(Runner):
    tell = staticmethod(tell)

    def __init__(self, args: Namespace) -> None:
        super().__init__(args.file, **given(args, BATCH_OPTIONS))
        self.args = args

    def output(self) -> AbstractContextManager[TextIO]:
        return self.open_output(self.args.output)

    def load(self, name: str, layout: str | None = None) -> Any:
        return self.load_for(self.args.command, name, layout)


def score_runs(args: Namespace, paths: list[str]) -> list[Scores]:
    return item_scores_of(paths, args.gold, **given(args, SCORING_OPTIONS))


def export(name: str, folder: str, int8: bool = False, layout: str | None = None) -> None:
    dialogue_hf.export(name, folder, int8, layout)
