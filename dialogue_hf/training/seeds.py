"""`--seeds`: one run for each, and the mean and spread of their scores."""

import os
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hub_cards.model_card import MEASURE, measure_name

from ..output import write_json
from .arguments import Settings

SUMMARY = "seeds.json"


def run_seeds(main: Callable[[list[str]], dict[str, Any]], words: Sequence[Any], settings: Settings) -> dict[str, Any]:
    """Call a script's `main` with its own `words`, for each seed in a folder of its own. Return the summary."""
    seeds, folder = settings.script.seeds, Path(settings.training.output_dir)
    if len(set(seeds)) < len(seeds):
        raise ValueError("--seeds names a seed twice, which would understate the spread. Give each once.")
    if settings.training.push_to_hub:
        raise ValueError("--seeds makes several models. Leave out --push_to_hub, and `dialogue-hf publish` one.")
    runs = [
        main([*map(str, words), "--seeds", str(seed), "--output_dir", str(folder / f"seed-{seed}")]) for seed in seeds
    ]
    scores = {key: [run[key] for run in runs] for key in runs[0] if MEASURE.fullmatch(key.replace("test_", "eval_", 1))}
    measures = {
        key: {"mean": statistics.fmean(values), "spread": statistics.stdev(values), "values": values}
        for key, values in scores.items()
    }
    if os.environ.get("RANK", "0") == "0":
        write_json(folder / SUMMARY, {"seeds": seeds, "measures": measures})
        print(f"Mean ± standard deviation over {len(seeds)} seeds:" if measures else "Nothing was measured.")
        for key, found in measures.items():
            split, _, name = key.partition("_")
            print(f"  {split} {measure_name(name):24}{found['mean']:.4f} ± {found['spread']:.4f}")
    return {"seeds": seeds, "measures": measures}
