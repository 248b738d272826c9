"""DialEval's official averaging: a score for each dialogue, then the mean over dialogues."""

import inspect
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .dialogues import DCH2_CRITERIA, DCH2_LABELS, SENDERS, Dialogue, label_votes, rating_votes, spelling_in
from .metrics.distances import jsd, nmd, rnss, rsnod
from .schemes import infer_criteria, infer_labels, make_scale, ordered_names, rating_span
from .submissions import Prediction, from_logits


@dataclass
class Scorer:
    """Scores predictions over these labels and scales. `alpha` is the weight of the customer's turns."""

    labels: dict[str, list[str]] = field(default_factory=dict)
    scales: dict[str, list[int]] = field(default_factory=dict)
    alpha: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.alpha <= 1:
            raise ValueError(f"alpha is {self.alpha}. Use a weight from 0 to 1.")

    @classmethod
    def for_config(cls, config: Any, alpha: float = 0.5) -> Self:
        return cls(getattr(config, "role_labels", {}), getattr(config, "criterion_scales", {}), alpha)

    @classmethod
    def for_runs(
        cls,
        gold: Sequence[Dialogue],
        runs: Sequence[Sequence[Prediction]],
        alpha: float = 0.5,
        scale: Sequence[int] | None = None,
    ) -> Self:
        """Take labels and scales from gold and runs together, for each task that the gold and all runs have."""
        scorer = cls(alpha=alpha)
        pairs = [pair for run in runs for pair in zip(gold, run, strict=True)]
        labels = infer_labels(gold)
        if any(labels.values()) and all(any(p.nugget is not None for p in run) for run in runs):
            if all(set(labels[sender]) <= set(DCH2_LABELS[sender]) for sender in SENDERS):
                scorer.labels = {sender: list(DCH2_LABELS[sender]) for sender in SENDERS}
            else:
                for dialogue, prediction in pairs:
                    for sender, turn in zip(dialogue.senders, prediction.nugget or (), strict=False):
                        labels[sender] += turn
                scorer.labels = {sender: ordered_names(names, ()) for sender, names in labels.items()}
        if all(any(p.quality is not None for p in run) for run in runs):
            rated = [dialogue.quality for dialogue in gold]
            criteria = infer_criteria(rated)
            dch2 = criteria == list(DCH2_CRITERIA) and all(abs(k) <= 2 for r in rated for v in r.values() for k in v)
            both: list[Any] = [*rated, *(prediction.quality or {} for _, prediction in pairs)]
            for name in criteria:
                low, high = scale or ((-2, 2) if dch2 else rating_span(both, name))
                scorer.scales[name] = make_scale(low, high, name)
        return scorer

    @property
    def measures(self) -> list[str]:
        """The names that `score` can return."""
        quality = [name for metric in ("nmd", "rsnod") for name in (metric, *(f"{metric}_{c}" for c in self.scales))]
        return ["jsd", "rnss"] * bool(self.labels) + quality * bool(self.scales)

    def score_dialogue(self, gold: Dialogue, prediction: Prediction) -> dict[str, float]:
        """Return `jsd` and `rnss`, and `nmd`, `rsnod` and both for each criterion, as far as the gold has labels."""
        nuggets = self._score_nuggets(gold, prediction.nugget or []) if self.labels and any(gold.nuggets) else {}
        return {**nuggets, **self._score_quality(gold, prediction.quality or {})}

    def score(self, gold: Iterable[Dialogue], run: Iterable[Prediction]) -> dict[str, float]:
        return self.average(self.score_dialogue(*pair) for pair in zip(gold, run, strict=True))

    def average(self, dialogues: Iterable[Mapping[str, float]]) -> dict[str, float]:
        """Average each score over the dialogues that have it. `nmd` and `rsnod` are then means over the criteria."""
        columns = defaultdict(list)
        for scores in dialogues:
            for name, value in scores.items():
                columns[name].append(value)
        means = {name: float(np.mean(values)) for name, values in columns.items()}
        for metric in {"nmd", "rsnod"} & means.keys():
            means[metric] = float(np.mean([means[f"{metric}_{c}"] for c in self.scales if f"{metric}_{c}" in means]))
        return means

    def _score_nuggets(self, gold: Dialogue, turns: list[dict[str, float]]) -> dict[str, float]:
        if len(turns) != len(gold.senders):
            raise ValueError(f"it has nuggets for {len(turns)} turns, and the gold has {len(gold.senders)}. Give all.")
        by_role = defaultdict(list)
        for number, (sender, votes, turn) in enumerate(zip(gold.senders, gold.nuggets, turns, strict=True), 1):
            if votes:
                what, remedy = f"turn {number}", f"Use the {sender}'s labels."
                p, g = (label_votes(side, self.labels[sender], what, remedy) for side in (turn, votes))
                if not any(p):
                    raise ValueError(f"{what} has gold labels but no prediction. Give it a distribution.")
                by_role[sender].append((jsd(p, g), rnss(p, g)))
        means = {sender: np.mean(scores, axis=0) for sender, scores in by_role.items()}
        if len(means) == 2:
            total = self.alpha * means["customer"] + (1 - self.alpha) * means["helpdesk"]
        else:
            (total,) = means.values()
        return {"jsd": float(total[0]), "rnss": float(total[1])}

    def _score_quality(self, gold: Dialogue, predicted: dict[str, dict[int, float]]) -> dict[str, float]:
        scores: dict[str, dict[str, float]] = {"nmd": {}, "rsnod": {}}
        for criterion, scale in self.scales.items():
            votes, points = (side.get(spelling_in(criterion, side) or "") for side in (gold.quality, predicted))
            if votes:
                if not points or not any(points.values()):
                    raise ValueError(f"it has no prediction for {criterion}, which the gold rates. Give one.")
                p, g = (
                    rating_votes(side, scale, criterion, "Correct it, or give `scale=`.") for side in (points, votes)
                )
                scores["nmd"][criterion], scores["rsnod"][criterion] = nmd(p, g), rsnod(p, g)
        means = {metric: float(np.mean(list(each.values()))) for metric, each in scores.items() if each}
        return means | {f"{metric}_{name}": value for metric, each in scores.items() for name, value in each.items()}


def _prefer_lower(distances: Sequence[str]) -> None:
    """Make the calling `Trainer` keep its best checkpoint, where it would keep the one with the greatest distance.

    It takes more as better unless a metric's name ends in `loss`, and shows `compute_metrics` none of its arguments.
    """
    frame = inspect.currentframe()
    while frame and not hasattr(getattr(frame.f_locals.get("self"), "args", None), "greater_is_better"):
        frame = frame.f_back
    arguments = frame.f_locals["self"].args if frame else None
    if arguments and arguments.greater_is_better:
        name = str(arguments.metric_for_best_model)
        if any(f"_{name}".endswith(f"_{distance}") for distance in distances):
            arguments.greater_is_better = False
            warnings.warn(f"{name} is a distance, so greater_is_better is now False.", stacklevel=3)


@dataclass
class ComputeMetrics:
    """`Trainer`'s `compute_metrics` for a model with this config."""

    config: Any
    alpha: float = 0.5

    def __call__(self, output: Any) -> dict[str, float]:
        scorer = Scorer.for_config(self.config, self.alpha)
        _prefer_lower(scorer.measures)
        # With eval_do_concat_batches=False, Trainer gives a list of batches.
        rows, labels = (
            [row for batch in part for row in batch] if isinstance(part, list) else part
            for part in (output.predictions, output.label_ids)
        )
        # The gold is rebuilt from the label tensors, because length grouping changes the order of the dialogues.
        gold = [self._gold(votes.clip(min=0)) for votes in labels]  # Trainer pads with -100
        return scorer.score(gold, [from_logits(self.config, row, d.senders) for row, d in zip(rows, gold, strict=True)])

    def _gold(self, votes: np.ndarray) -> Dialogue:
        config, gold = self.config, Dialogue([], [])
        if config.pipeline_task == "dialogue-quality":
            for (criterion, scale), row in zip(config.criterion_scales.items(), votes, strict=True):
                gold.quality[criterion] = +Counter(dict(zip(scale, row, strict=False)))
            return gold
        for row in votes:
            sender = "customer" if row[config.role_columns("customer")].any() else "helpdesk"
            gold.senders.append(sender)
            counts = zip(config.role_labels[sender], row[config.role_columns(sender)], strict=True)
            gold.nuggets.append(+Counter(dict(counts)))
        return gold
