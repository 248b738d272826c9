import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from hub_cards.model_card import measure_name

from ..output import open_output
from ..run_scores import direction, score_runs
from ..significance import interval, tukey_hsd


def _compare(names: list[str], runs: list[np.ndarray], resamples: int, seed: int) -> dict[str, Any]:
    means = [float(scores.mean()) for scores in runs]
    intervals = [interval(scores, resamples, seed) for scores in runs]
    tests = tukey_hsd(runs, resamples, seed) if len(runs) > 1 else {}
    return {
        "items": len(runs[0]),
        "runs": [{"run": n, "mean": m, "interval": i} for n, m, i in zip(names, means, intervals, strict=True)],
        "pairs": [
            {"runs": [names[i], names[j]], "difference": means[i] - means[j], "p": p} for (i, j), p in tests.items()
        ],
    }


def _lines(measures: dict[str, Any], better: str) -> Iterator[str]:
    for key, result in measures.items():
        yield f"{measure_name(key)} ({result['items']} items, {better})"
        for entry in result["runs"]:
            low, high = entry["interval"]
            yield f"   {entry['mean']:.4f}  95% interval {low:.4f} to {high:.4f}  {entry['run']}"
        for pair in result["pairs"]:
            yield f"  {pair['difference']:+.4f}  p = {pair['p']:.4f}  {' minus '.join(pair['runs'])}"


def run(args: Namespace) -> None:
    with open_output(args.output, inputs=[args.gold, *args.runs]) as stream:
        runs = score_runs(args, args.runs)
        measures = {
            key: _compare(args.runs, [scores[key] for scores in runs], args.resamples, args.seed)
            for key in tqdm(runs[0], unit=" measures", delay=2)
        }
        test = {1: "none", 2: "paired randomisation"}.get(len(runs), "randomised Tukey HSD")
        if args.json:
            result = {"test": test, "resamples": args.resamples, "measures": measures}
            print(json.dumps(result, indent=2, ensure_ascii=False), file=stream)
        else:
            print(*_lines(measures, direction(runs[0])), sep="\n", file=stream)
            print(f"Test: {test}. Resamples: {args.resamples:,}.", file=stream)
