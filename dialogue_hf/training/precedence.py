"""Which setting wins: a flag, then the recipe, then what it extends, then the default.

The same order settles two settings that cannot both hold. Where one source gives both, the user is told which is kept.
"""

import math
from dataclasses import dataclass, field
from typing import Any

from ..notices import logger


@dataclass
class Origins:
    """Each source's name and the settings that it gives, strongest first. The flags are the first."""

    sources: list[tuple[str, set[str]]] = field(default_factory=list)

    def level(self, *names: str) -> float:
        """Return the place of the strongest source that gives any of these. A default's is infinite."""
        return next((place for place, (_, given) in enumerate(self.sources) if given & set(names)), math.inf)

    def is_set(self, name: str) -> bool:
        return self.level(name) < math.inf

    def beats(self, name: str, *others: str) -> bool:
        return self.level(name) < self.level(*others)

    def spell(self, name: str) -> str:
        level = self.level(name)
        return f"--{name}" if level in (0, math.inf) else f"`{name}` in {self.sources[int(level)][0]}"

    def note_override(self, loser: str, *winners: str) -> None:
        """Say that a setting has no effect, unless it simply lost to a stronger source."""
        winner = min(winners, key=self.level)
        if self.is_set(loser) and not self.beats(winner, loser):
            logger.info(f"{self.spell(loser)} has no effect beside {self.spell(winner)}.")


def reconcile(values: dict[str, Any], origins: Origins) -> None:
    """Settle the settings that clash."""
    if not (values["do_train"] or values["do_eval"] or values["do_predict"]):
        steps = {"do_train": None, "do_eval": True, "do_predict": None}  # `None`: if there is data for it
        values.update({name: value for name, value in steps.items() if not origins.is_set(name)})
    _settle_saving(values, origins)
    _settle_freezing(values, origins)
    if factor := values["label_smoothing_factor"]:  # Trainer's own smoothing breaks on masked logits and soft labels
        values["label_smoothing_factor"] = 0.0
        if not origins.beats("label_smoothing", "label_smoothing_factor"):
            origins.note_override("label_smoothing", "label_smoothing_factor")
            origins.sources[int(origins.level("label_smoothing_factor"))][1].add("label_smoothing")
            values["label_smoothing"] = factor
    if values["remove_unused_columns"] and origins.is_set("remove_unused_columns"):
        logger.info(
            f"{origins.spell('remove_unused_columns')} has no effect: the data holds no column that is not used."
        )
    values["remove_unused_columns"] = False  # it would remove `length` before the sampler reads it


def _settle_saving(values: dict[str, Any], origins: Origins) -> None:
    """Keeping the best model needs a checkpoint at each evaluation, so the weaker schedule follows the stronger."""
    if values["eval_strategy"] == "no" and values["load_best_model_at_end"]:
        asker, off = origins.level("metric_for_best_model", "load_best_model_at_end"), origins.level("eval_strategy")
        if asker < off < math.inf:
            values["eval_strategy"] = "epoch"
            origins.sources[int(asker)][1].add("eval_strategy")
        elif off < origins.level("load_best_model_at_end") and off <= origins.level("eval_steps"):
            values["load_best_model_at_end"] = False  # so that saving more often does not start evaluating
    for own, other in (("save", "eval"), ("eval", "save")):
        if origins.beats(f"{own}_steps", f"{own}_strategy") and values[f"{own}_steps"]:
            values[f"{own}_strategy"] = "steps"
        leads = origins.level(f"{own}_strategy", f"{own}_steps") < origins.level(f"{other}_strategy", f"{other}_steps")
        if leads and values["load_best_model_at_end"] and values[f"{own}_strategy"] in ("steps", "epoch"):
            values[f"{other}_strategy"], values[f"{other}_steps"] = values[f"{own}_strategy"], values[f"{own}_steps"]
    unlike = values["eval_strategy"] != values["save_strategy"] and origins.level("load_best_model_at_end") > 0
    if values["load_best_model_at_end"] and (unlike or values["eval_strategy"] == "no"):
        origins.note_override("load_best_model_at_end", "eval_strategy", "save_strategy", "eval_steps", "save_steps")
        values["load_best_model_at_end"] = False
    if values["eval_strategy"] == "no":
        values["metric_for_best_model"] = None


def _settle_freezing(values: dict[str, Any], origins: Origins) -> None:
    caching = [name for name in ("cache_vectors", "vector_dir") if values[name]]
    if caching and values["trainable_layers"]:
        if origins.beats("trainable_layers", *caching):
            values.update(cache_vectors=False, vector_dir=None)
            logger.info(f"The encoder is not frozen, and trains at the learning rate {values['learning_rate']}.")
        elif origins.level("trainable_layers") == 0:
            raise ValueError(f"--{caching[0]} needs a frozen encoder. Leave out either it or --trainable_layers.")
        else:
            origins.note_override("trainable_layers", *caching)
    if values["cache_vectors"] or values["vector_dir"]:
        values.update(cache_vectors=True, trainable_layers=0)
    rate = values.get("frozen_learning_rate")
    if (
        rate is not None
        and values["trainable_layers"] == 0
        and not origins.beats("learning_rate", "frozen_learning_rate")
    ):
        values["learning_rate"] = rate
