"""A ranker's decision in words: the captions of its picture, and the picture's alt text."""

import numpy as np

from irrgn_hf.items import option_letter

from ..inference.explanation import Explanation


def chosen_letter(decision: Explanation) -> str:
    return option_letter(decision.ranking[0]["index"])


def headline(decision: Explanation) -> str:
    if decision.lead is None:
        return "There is one candidate, so nothing was decided."
    rival = option_letter(decision.ranking[1]["index"])
    return f"Reply {chosen_letter(decision)} is chosen. It leads {rival} by {decision.lead:.2f} in logits."


def effects_caption(decision: Explanation) -> str:
    if decision.effects:
        return "What each turn adds to that lead, against leaving the turn out"
    return "" if decision.lead is None else "The dialogue has one turn, so none can be left out"


def effect_label(decision: Explanation, turn: int) -> str:
    if (effect := decision.effects.get(turn)) is None:
        return ""
    changes = effect.winner != decision.ranking[0]["index"]
    return f"{effect.change:+.2f}" + f" (without it, {option_letter(effect.winner)} wins)" * changes


def has_layers(decision: Explanation) -> bool:
    return decision.edges is not None or bool(decision.attention)


def layers_caption(decision: Explanation) -> str:
    if decision.lead is None or decision.nli_lead is None:
        return "Inside IRRGN's layers"
    share, letter = decision.lead - decision.nli_lead, chosen_letter(decision)
    outcome = "lose" if decision.nli_lead < 0 else "still win"
    return f"IRRGN's layers add {share:+.2f} to the lead. Without them, {letter} would {outcome}."


def edge_types(decision: Explanation, turns: list[int]) -> dict[int, str]:
    """Return the legend of the edges from these turns into the chosen reply, by their likeliest types."""
    if decision.edges is None:
        return {}
    kinds = decision.edges[turns, len(decision.turns) + decision.ranking[0]["index"]].argmax(axis=-1)
    numbers = np.array(turns) + decision.dropped_turns + 1
    return {
        int(kind): f"type {kind}: from turn{'s' * int((kinds == kind).sum() > 1)} "
        + ", ".join(map(str, numbers[kinds == kind]))
        for kind in np.unique(kinds)
    }


def layers_text(decision: Explanation, turns: list[int]) -> str:
    legend = "; ".join(edge_types(decision, turns).values())
    parts = [
        layers_caption(decision).removesuffix(".") + ".",
        f"A graph of the edges into reply {chosen_letter(decision)}: {legend}." * bool(legend),
        "Heat maps of how much each reply attends to the others." * bool(decision.attention),
    ]
    return " ".join(filter(None, parts))


def alt_text(decision: Explanation, turns: list[int]) -> str:
    effects = "; ".join(f"turn {decision.dropped_turns + n + 1}: {effect_label(decision, n)}" for n in decision.effects)
    parts = [
        headline(decision),
        f"{effects_caption(decision)}: {effects}." * bool(effects),
        layers_text(decision, turns) * has_layers(decision),
    ]
    return " ".join(filter(None, parts))
