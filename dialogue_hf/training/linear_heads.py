"""Linear models on a frozen model's outputs and vectors, chosen by cross-validation.

Such a fit has one answer and takes milliseconds, so it can be repeated for every fold of a nested cross-validation.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold

from ..evaluation import agreement

FOLDS = 5
# A richer head must be better by so many standard errors: by many while a few noisy labels could spoil the start.
STANDARD_ERRORS = {"few": 1.5, "many": 0.5}
MANY_TICKETS = 100
FEWEST_FOR_VECTORS = 60  # rows


@dataclass(frozen=True)
class Head:
    """The L2 penalties on the weights over the outputs and over the vectors. `None` leaves those at zero."""

    name: str
    output_penalty: float | None = None
    vector_penalty: float | None = None


@dataclass
class Target:
    """One criterion's rated tickets, or one side's labelled turns. A row of `inputs` is some outputs, then a vector."""

    inputs: np.ndarray
    output_count: int
    votes: np.ndarray  # (rows, classes)
    tickets: np.ndarray  # each row's
    lengths: np.ndarray  # (rows, some): all that the length baseline sees
    heads: ClassVar[tuple[Head, ...]]

    def __post_init__(self) -> None:
        self.mean, spread = self.inputs.mean(0), self.inputs.std(0)
        self.spread = np.where(spread > 1e-4, spread, np.inf)
        self.standard = (self.inputs - self.mean) / self.spread
        self.shares = self.votes / self.votes.sum(1, keepdims=True)

    def fit(self, head: Head, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return weights over `standard`, and biases."""
        raise NotImplementedError

    def losses(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def columns(self, head: Head) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns that the head fits, and the factors that turn a penalty of 1 into each one's own."""
        sizes = [self.output_count, self.inputs.shape[1] - self.output_count]
        each = np.repeat([head.output_penalty or 0.0, head.vector_penalty or 0.0], sizes)
        return np.flatnonzero(each), each[each > 0] ** -0.5

    def predict(self, head: Head, known: np.ndarray, asked: np.ndarray) -> np.ndarray:
        weights, biases = self.fit(head, known)
        return self.standard[asked] @ weights + biases

    def held_out(self, head: Head | None, rows: np.ndarray, seed: int) -> np.ndarray:
        """Return each row's scores from a fit without its ticket. With no head given, each fold chooses its own."""
        tickets, places, scores = self.tickets[rows], [], []
        folds = GroupKFold(min(FOLDS, len(set(tickets))), shuffle=True, random_state=seed)
        for known, held in folds.split(rows, groups=tickets):
            places.append(held)
            scores.append(self.predict(head or self.choose(rows[known], seed), rows[known], rows[held]))
        return np.concatenate(scores)[np.argsort(np.concatenate(places))]

    def choose(self, rows: np.ndarray, seed: int) -> Head:
        """Return the best of the heads that clearly beat the simplest, or else that one."""
        if self.output_count:
            heads = [head for head in self.heads if len(rows) >= FEWEST_FOR_VECTORS or not head.vector_penalty]
        else:  # a bare encoder has only vectors
            heads = [head for head in self.heads if head.vector_penalty]
        tickets = np.unique(self.tickets[rows], return_inverse=True)[1]
        losses = {head: np.bincount(tickets, self.losses(self.held_out(head, rows, seed), rows)) for head in heads}
        gains = {head: losses[heads[0]] - loss for head, loss in losses.items()}
        errors = STANDARD_ERRORS["many" if tickets.max() >= MANY_TICKETS else "few"]
        clear = [head for head, gain in gains.items() if gain.mean() > errors * stats.sem(gain)]
        return max(clear, key=lambda head: gains[head].mean(), default=heads[0])

    def fitted(self, seed: int) -> tuple[Head, np.ndarray, np.ndarray]:
        """Choose a head on all rows. Return it, with the weights, (classes, inputs), and biases of the logits."""
        head = self.choose(every := np.arange(len(self.votes)), seed)
        weights, biases = self.to_logits(*self.fit(head, every), self.held_out(head, every, seed))
        weights = weights / self.spread[:, None]
        return head, weights.T, biases - self.mean @ weights

    def to_logits(self, weights: np.ndarray, biases: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weights, biases

    def measures(self, scores: np.ndarray, seed: int) -> dict[str, Any]:
        """Return each measure of the held-out scores and of the baselines. The first decides the verdict."""
        raise NotImplementedError


@dataclass
class Ratings(Target):
    """A ridge regression that corrects the risk, which is the first of any outputs."""

    points: np.ndarray  # the scale
    risks: np.ndarray  # the baseline
    heads = (
        Head("the support model's risk"),
        Head("a few weights over the support model's outputs", 40.0),
        *(Head("a whole dense layer", 40.0, penalty) for penalty in (15000.0, 4000.0)),
    )
    START = -0.4  # the correlation of rating and risk that is assumed before any label

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ratings = self.shares @ self.points
        self.goal = stats.zscore(self.ratings)

    def fit(self, head: Head, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, (columns, factors) = np.zeros((self.inputs.shape[1], 1)), self.columns(head)
        weights[0] = self.START if self.output_count else 0.0
        if len(columns):
            residuals = self.goal[rows] - self.standard[rows] @ weights[:, 0]
            ridge = Ridge(fit_intercept=False).fit(self.standard[np.ix_(rows, columns)] * factors, residuals)
            weights[columns, 0] += ridge.coef_ * factors
        return weights, np.zeros(1)

    def losses(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each row's squared difference of ranks, whose mean is what the rank correlation falls with."""
        return (stats.rankdata(scores[:, 0]) - stats.rankdata(self.goal[rows])) ** 2

    def to_logits(self, weights: np.ndarray, biases: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Calibrate: a point's logit is its own bias plus slope · point · score, as the held-out scores bear out."""
        steps = (self.points - self.points.mean()) / self.points.std()

        def loss(values: np.ndarray) -> float:
            logs = special.log_softmax(values[0] * scores * steps + values[1:], axis=1)
            # A little of a vote for each point keeps one that nobody gave from a probability of zero.
            return -((self.shares + 0.5 / self.shares.size) * logs).sum() + 0.05 * values[0] ** 2

        bounds = [(0.05, None)] + [(None, None)] * len(steps)  # a higher score is never a lower rating
        values = optimize.minimize(loss, np.r_[1.0, np.zeros(len(steps))], bounds=bounds).x
        return weights * values[0] * steps, values[1:]

    def measures(self, scores: np.ndarray, seed: int) -> dict[str, Any]:
        length = self.lengths[:, 0] * (1 if agreement.rank_correlation(self.ratings, self.lengths[:, 0]) > 0 else -1)
        systems = {"model": scores[:, 0], "checks": -self.risks, "length": length, "average": 0 * length}
        poor = self.ratings < self.points.mean()
        poor = poor if 0 < poor.sum() < len(poor) else self.ratings < self.ratings.mean()
        return {
            "rank_correlation": agreement.measure_systems(agreement.rank_correlation, self.ratings, systems),
            "auc": agreement.measure_systems(agreement.auc, ~poor, systems),
        }


class Labels(Target):
    """A logistic regression on the annotators' shares."""

    heads = (
        Head("a few weights over the support model's outputs", 4.0),
        *(Head("a whole dense layer", 4.0, penalty) for penalty in (1000.0, 100.0, 10.0)),
    )

    def fit(self, head: Head, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (columns, factors), count = self.columns(head), self.shares.shape[1]
        # Each label that a turn got is a weighted row. A faint average row for each keeps those that a fold lacks.
        places, classes = np.nonzero(self.shares[rows])
        inputs = np.r_[self.standard[np.ix_(rows[places], columns)] * factors, np.zeros((count, len(columns)))]
        weighting = np.r_[self.shares[rows[places], classes], np.full(count, 0.1)]
        found = LogisticRegression(tol=1e-3, max_iter=1000).fit(inputs, np.r_[classes, np.arange(count)], weighting)
        weights, biases = np.zeros((self.inputs.shape[1], count)), np.zeros(count)
        first = count - len(found.coef_)  # of two classes, scikit-learn gives only the second a logit
        weights[columns, first:], biases[first:] = (found.coef_ * factors).T, found.intercept_
        return weights, biases

    def losses(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return -(self.shares[rows] * special.log_softmax(scores, axis=1)).sum(1)

    def only(self, inputs: np.ndarray) -> Self:
        return replace(self, inputs=inputs, output_count=inputs.shape[1])

    def measures(self, scores: np.ndarray, seed: int) -> dict[str, Any]:
        rows, simplest = np.arange(len(scores)), self.heads[0]
        logits = {
            "model": scores,
            **({"checks": self.held_out(simplest, rows, seed)} if self.output_count else {}),
            "length": self.only(self.lengths).held_out(simplest, rows, seed),
        }
        systems = {name: special.softmax(each, axis=1) for name, each in logits.items()}
        systems["average"] = np.broadcast_to(self.shares.mean(0), scores.shape)
        chosen = {"auc": agreement.mean_auc, "f1": agreement.macro_f1, "accuracy": agreement.accuracy}
        classes = self.votes.argmax(1)
        return {name: agreement.measure_systems(each, classes, systems, self.tickets) for name, each in chosen.items()}
