"""A run's official scores, and several runs' intervals and significance."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..data.file_formats import FORMATS
from ..data.options import OutcomeOptions
from ..data.records import Source, is_path, paths_of, read_records, source_name
from ..data.storage import is_url
from ..data.submitted import read_run
from ..output import own_code
from .outcomes import is_analysis, score_outcomes
from .run_scores import Scores, item_scores_of, scores_of_runs
from .significance import interval, tukey_hsd
from .versions import compare_versions


def score(run: Source, gold: Source, **options: Any) -> dict[str, Any]:
    """Return a run's scores: R@1, R@2, MRR, MAP, nDCG and AUC for rankings, and DialEval's for a submission.

    For `analyze`'s lines, it is how well their risk finds the tickets that failed. `options` are `alpha`, `scale`,
    `outcome_column`, `failed_values`, `threshold`, and those of `read_tickets` for the gold.
    """
    scores = scores_of(run, gold, **options)
    return scores if "failed" in scores else official_means(scores)


def scores_of(run: Source, gold: Source, alpha: float = 0.5, **options: Any) -> dict[str, Any]:
    """Return `score_outcomes` for `analyze`'s lines, and for any other run each item's `Scores`."""
    outcomes = {item.name: options.pop(item.name, None) for item in fields(OutcomeOptions)}
    records = read_run(run)
    if records[0].read(is_analysis):
        return score_outcomes(records, gold, OutcomeOptions(**outcomes), **options)
    if given := [name for name, value in outcomes.items() if value is not None]:
        raise ValueError(f"`{given[0]}=` is for lines of `analyze` with a risk, which {source_name(run)} is not.")
    (scores,) = scores_of_runs([(source_name(run), records)], gold, alpha, **options)
    return scores


def official_means(scores: Scores) -> dict[str, Any]:
    """Return the means, and for DialEval nest them as its own scorer does."""
    means = {key: float(values.mean()) for key, values in scores.items()}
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


def compare(
    gold: Source,
    *runs: Source,
    groups: Mapping[str, Sequence[Source]] | None = None,
    resamples: int = 10_000,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Return each run's mean and 95% interval on each measure, and a p-value for each pair. `options` are `score`'s.

    If the first source holds `analyze`'s lines, it is an older version and each run a newer one. The result is then
    `{"worse", "not_judged", "comparisons"}`, and the options are `pair_by`, or for one source `by` and `baseline`.

    A run may be a ranker, which then ranks the gold. Each of `groups` is one system, whose runs are its seeds.
    An item's score is then their mean.
    """
    gold = list(gold) if isinstance(gold, Iterator) else gold  # it is read twice
    versions = {
        name: value
        for name in ("by", "pair_by", "baseline", "fail_if_worse")
        if (value := options.pop(name, None)) not in (None, False)
    }
    if versions.keys() - {"fail_if_worse"} or _holds_results(gold):
        return compare_versions([gold, *runs], resamples=resamples, seed=seed, **versions)
    systems = [(str(run) if is_path(run) else f"run {number}", [run]) for number, run in enumerate(runs, 1)]
    systems += [(name, [seeds] if is_path(seeds) else list(seeds)) for name, seeds in (groups or {}).items()]
    if not systems or resamples < 1:
        raise ValueError("Give one or more runs after the gold, and 1 or more resamples.")
    if empty := [name for name, seeds in systems if not seeds]:
        raise ValueError(f"The group {empty[0]!r} has no runs. Give its name, and then a run for each seed.")
    found = iter(
        item_scores_of([_predictions(run, gold, options) for _, seeds in systems for run in seeds], gold, **options)
    )
    names, scores = [name for name, _ in systems], [[next(found) for _ in seeds] for _, seeds in systems]
    measures = {
        key: _compare(names, [np.array([each[key] for each in seeds]) for seeds in scores], resamples, seed)
        for key in tqdm(_to_compare([run for seeds in scores for run in seeds]), unit=" measures", delay=2)
    }
    test = {1: "none", 2: "paired randomisation"}.get(len(systems), "randomised Tukey HSD")
    return {"test": test, "resamples": resamples, "measures": measures}


def _holds_results(source: Source) -> bool:
    """Whether the first record is a line of `analyze`, and no labelled record."""
    if is_path(source) and (str(source) == "-" or not Path(source).is_file()):
        has_results = any(next(Path(source).glob(name), None) for name in ("_UNFINISHED", "*.jsonl", "*.parquet"))
        return is_url(source) or has_results or "*" in str(source)
    with suppress(ValueError, StopIteration, OSError):
        first = next(read_records(next(iter(paths_of(source)), source))).data
        return (
            is_analysis(first)
            and bool({"truncated", "checks"} & first.keys())
            and not {"annotations", "candidates"} & first.keys()
        )
    return False


def _predictions(run: Any, gold: Source, options: Mapping[str, Any]) -> Source:
    """Return a run as it is, or what a ranker makes of the gold."""
    if is_path(run):
        path = Path(run)
        is_name = (
            not path.exists()
            and not path.is_absolute()
            and path.suffix.lower() not in (*FORMATS, ".txt")
            and str(run) != "-"
        )
        if not (is_name or own_code(run) or (path / "config.json").is_file()):
            return run
    elif not (hasattr(run, "model_task") or hasattr(run, "score")) or hasattr(run, "columns"):
        return run
    from ..inference.ranking import rank  # it imports the models, which scoring files does not need

    return rank(gold, run, encoding=options.get("encoding") or "utf-8-sig")


def _to_compare(runs: Sequence[Scores]) -> list[str]:
    """Return the measures to test: not the AUC, which is no mean over items, nor MAP and nDCG if they equal MRR."""
    is_single = all("map" in run and np.allclose(run["map"], run["mrr"]) for run in runs)
    return [key for key in runs[0] if key != "auc" and not (is_single and key in ("map", "ndcg"))]


def _compare(names: list[str], systems: Sequence[np.ndarray], resamples: int, seed: int) -> dict[str, Any]:
    """Return one measure's means, intervals and p-values, from each system's (seeds, items) scores."""
    runs = [scores.mean(0) for scores in systems]
    means = [float(scores.mean()) for scores in runs]
    tests = tukey_hsd(runs, resamples, seed) if len(runs) > 1 else {}
    return {
        "items": len(runs[0]),
        "runs": [
            {"run": name, "mean": mean, "interval": list(interval(run, resamples, seed))}
            | ({"seeds": len(scores), "spread": float(scores.mean(1).std(ddof=1))} if len(scores) > 1 else {})
            for name, mean, run, scores in zip(names, means, runs, systems, strict=True)
        ],
        "pairs": [
            {"runs": [names[i], names[j]], "difference": means[i] - means[j], "p": p} for (i, j), p in tests.items()
        ],
    }
