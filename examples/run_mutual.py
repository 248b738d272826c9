"""Train and evaluate IRRGN on MuTual, or on your own dialogues with candidate replies, or raw logs.

RECIPE is a YAML or JSON file of flags, or the name of a bundled one. The default is mutual_cpu.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dialogue_hf.notices import as_script_flag, naming_options
from dialogue_hf.training.arguments import check_best_metric, parse_settings, split_recipe
from dialogue_hf.training.mutual import MuTualArguments, read_reply_splits
from dialogue_hf.training.recipes import bundled, find_recipe
from dialogue_hf.training.reranker_task import RerankerTask
from dialogue_hf.training.run import exit_on_error
from dialogue_hf.training.runner import run
from dialogue_hf.training.seeds import run_seeds
from irrgn_hf import IRRGNConfig

HERE = Path(__file__).parent


@naming_options(as_script_flag)
def main(argv: Sequence[str] | None = None) -> dict[str, Any]:
    recipe, flags = split_recipe(argv)
    recipe_path = find_recipe(recipe or "mutual_cpu", HERE / "recipes")
    settings = parse_settings(recipe_path, flags, MuTualArguments, IRRGNConfig, __doc__)
    if len(settings.script.seeds or ()) > 1:
        return run_seeds(main, [recipe_path, *flags], settings)
    check_best_metric(settings.training, ["recall_at_1", "recall_at_2", "mrr", "map", "ndcg"])
    splits = read_reply_splits(settings, bundled("samples", "replies"))
    return run(RerankerTask(settings, splits))


if __name__ == "__main__":
    exit_on_error(main)
