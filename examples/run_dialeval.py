"""Train and evaluate Dialogue-BERT on DCH-2, or on your own labelled helpdesk dialogues.

RECIPE is a YAML or JSON file of flags, or the name of a bundled one. The default is nugget_cpu or
quality_cpu, as --task says.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dialogue_hf.notices import as_script_flag, naming_options
from dialogue_hf.training import dialeval
from dialogue_hf.training.arguments import parse_settings, split_recipe
from dialogue_hf.training.dialeval_task import MODELS, DialEvalTask
from dialogue_hf.training.recipes import bundled, find_recipe
from dialogue_hf.training.run import exit_on_error
from dialogue_hf.training.runner import run
from dialogue_hf.training.seeds import run_seeds

HERE = Path(__file__).parent


@naming_options(as_script_flag)
def main(argv: Sequence[str] | None = None) -> dict[str, Any]:
    recipe, flags = split_recipe(argv)
    recipe_path = find_recipe(recipe or dialeval.default_recipe(flags), HERE / "recipes")
    settings = parse_settings(recipe_path, flags, dialeval.DialEvalArguments, MODELS["nugget"].config_class, __doc__)
    if len(settings.script.seeds or ()) > 1:
        return run_seeds(main, [recipe_path, *flags], settings)
    dialeval.check_task(settings)
    splits = dialeval.read_dialogue_splits(settings, bundled("samples", "helpdesk_en"))
    return run(DialEvalTask(settings, splits))


if __name__ == "__main__":
    exit_on_error(main)
