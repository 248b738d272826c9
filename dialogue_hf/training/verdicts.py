"""Whether to use a model, in a sentence, from its held-out scores."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hub_cards.model_card import MEASURES, SYSTEMS, with_interval

CHANCE = {"rank_correlation": 0.0, "auc": 0.5}
FAITHFUL = 0.7  # the rank correlation at which a model shares about half of its teacher's variance


def verdict_on(task: str, name: str, target: Mapping[str, Any]) -> tuple[bool, str]:
    """Return whether the model clearly beats chance, the checks and the length, and that as a sentence."""
    measure, scores = next(iter(target["measures"].items()))
    model, what = scores["model"], f"{name!r} ratings" if task == "ratings" and name != "rating" else task
    what = f"labels of the {name}'s turns" if task == "labels" else what
    rival = max(scores.keys() & {"checks", "length"}, key=lambda system: (scores[system]["value"], system))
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


def reply_verdict(results: Mapping[str, Any]) -> dict[str, Any]:
    """Return `use` and `text`: whether the ranker's R@1 is clearly above both baselines' in its first table."""
    among, table = next(iter(results["targets"].items()))
    model, *_ = (scores := table["measures"]["recall_at_1"]).values()
    rivals = sorted(scores.keys() - {"model"}, key=lambda name: (-scores[name]["value"], name))
    use = all(scores[name]["lead"]["interval"][0] > 0 for name in rivals)
    figures = (
        f"among {among}, its first choice was right for {model['value']:.0%} of {table['examples']:,} held-out turns, "
        f"against {scores[rivals[0]]['value']:.0%} for {SYSTEMS[rivals[0]]}."
    )
    text = f"Use this model: {figures}" if use else f"This model is no clear gain yet: {figures} Add more dialogues."
    if confident := results.get("confident"):
        text += f" The bank had the reply that was sent for {confident['in_bank']:.0%} of turns."
        if confident["right"] is None:
            text += " The model is not sure enough to be confident on any."
        else:
            text += " The model is confident on {answered:.0%} of turns, and then right {right:.0%} of the time."
            text = text.format(**confident)
    return {"use": use, "text": text}


def distillation_verdict(tables: Mapping[str, Any], rare: Sequence[str]) -> dict[str, Any]:
    """Judge a student by its first table: against the untouched model where that has the check, else by `FAITHFUL`.

    The `rare` checks had few examples.
    """
    name, table = next(iter(tables.items()))
    scores = table["measures"]["rank_correlation"]
    rival = "untouched" if "untouched" in scores else "length"
    low, high = scores[rival]["lead"]["interval"]
    if rival == "untouched":  # switching costs nothing, so a lead of one standard error is enough
        use = scores["model"]["value"] - scores[rival]["value"] > (high - low) / 4
    else:
        use = low > 0 and scores["model"]["value"] >= FAITHFUL
    figures = (
        f"on {table['examples']:,} held-out tickets, its score for {name} has a rank correlation of "
        f"{scores['model']['value']:.2f} with the teacher's, against {scores[rival]['value']:.2f} for {SYSTEMS[rival]}."
    )
    doubt = (
        "Do not switch yet, for this model is no clear gain"
        if rival == "untouched"
        else "This model cannot replace its teacher yet"
    )
    text = f"Use this model: {figures}" if use else f"{doubt}: {figures} Add more tickets."
    text += " Its labels are model-labelled, so it repeats the teacher's mistakes."
    if rare:
        text += f" It saw too few examples to be relied on for: {', '.join(rare)}."
    return {"use": use, "text": text}


def result_lines(results: Mapping[str, Any]) -> Iterator[str]:
    for name, target in results["targets"].items():
        if results["task"] == "replies":
            yield f"Among {name}: {target['examples']:,} turns."
        elif results["task"] == "checks":
            yield f"{name}: agreement with the teacher on {target['examples']:,} tickets."
        else:
            yield f"{name}: {target['examples']:,} {results['task']}, fitted as {target['head']}."
        method = "Held out" if results["task"] in ("replies", "checks") else "Cross-validated"
        yield (f"{method + ' (95% interval)':32}" + "".join(f"{MEASURES[m]:24}" for m in target["measures"])).rstrip()
        for system in next(iter(target["measures"].values())):
            cells = "".join(f"{with_interval(scores[system]):24}" for scores in target["measures"].values())
            yield f"  {SYSTEMS[system]:30}{cells}".rstrip()
    yield results["verdict"]["text"]
