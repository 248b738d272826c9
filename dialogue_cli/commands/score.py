import json
from argparse import Namespace
from typing import Any

from hub_cards.model_card import measure_name

from ..output import open_output
from ..run_scores import direction, score_runs


def _official_shape(means: dict[str, float]) -> dict[str, Any]:
    if "mrr" in means:
        return means
    nested: dict[str, Any] = {}
    for key, value in means.items():
        metric, _, criterion = key.partition("_")
        if metric in ("nmd", "rsnod"):
            nested.setdefault("quality", {}).setdefault(metric, {})[criterion] = value
        else:
            nested.setdefault("nugget", {})[metric] = value
    return nested


def run(args: Namespace) -> None:
    with open_output(args.output, inputs=[args.run, args.gold]) as stream:
        (scores,) = score_runs(args, [args.run])
        means = {key: float(values.mean()) for key, values in scores.items()}
        if args.json:
            print(json.dumps(_official_shape(means), indent=2, ensure_ascii=False), file=stream)
            return
        width = max(len(measure_name(key)) for key in means)
        for key, mean in means.items():
            print(
                f"{measure_name(key):{width}}  {mean:.4f}  ({len(scores[key])} items, {direction(scores)})", file=stream
            )
