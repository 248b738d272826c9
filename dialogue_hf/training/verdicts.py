"""Whether to use a model, in a sentence, from its cross-validated scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from hub_cards.model_card import MEASURES, SYSTEMS, with_interval

CHANCE = {"rank_correlation": 0.0, "auc": 0.5}


def verdict_on(task: str, name: str, target: Mapping[str, Any]) -> tuple[bool, str]:
    """A model is worth using if it clearly beats chance, and both the checks and the length."""
    measure, scores = next(iter(target["measures"].items()))
    model, what = scores["model"], f"{name!r} ratings" if task == "ratings" and name != "rating" else task
    what = f"labels of the {name}'s turns" if task == "labels" else what
    rival = max(("checks", "length"), key=lambda system: scores[system]["value"])
    figures = f"{MEASURES[measure]} {model['value']:.2f} against {scores[rival]['value']:.2f} for {SYSTEMS[rival]}"
    basis = f"on {target['examples']:,} {what} that it was not fitted to"
    if model["interval"][0] <= CHANCE[measure]:
        return False, f"Do not rely on this model: {basis}, it was not clearly better than chance ({figures})."
    # Without labels the checks give a risk but no turn labels, so for those they are nothing to fall back on.
    if all(scores[system]["lead"]["interval"][0] > 0 for system in ["length"] + ["checks"] * (task == "ratings")):
        return True, f"Use this model: {basis}, it got {figures}."
    return False, f"This model is no clear gain yet: {basis}, it got {figures}. Add more {task}, and train again."


def verdict(task: str, targets: Mapping[str, Any]) -> dict[str, Any]:
    found = [verdict_on(task, name, target) for name, target in targets.items()]
    return {"use": all(use for use, _ in found), "text": " ".join(text for _, text in found)}


def result_lines(results: Mapping[str, Any]) -> Iterator[str]:
    for name, target in results["targets"].items():
        yield f"{name}: {target['examples']:,} {results['task']}, fitted as {target['head']}."
        yield (
            f"{'Cross-validated (95% interval)':32}" + "".join(f"{MEASURES[m]:24}" for m in target["measures"]).rstrip()
        )
        for system, title in SYSTEMS.items():
            cells = "".join(f"{with_interval(scores[system]):24}" for scores in target["measures"].values())
            yield f"  {title:30}{cells}".rstrip()
    yield results["verdict"]["text"]
