"""A head that is linear in the checks' scores and the frozen encoder's vectors, chosen by cross-validation.

Such a fit has one answer and takes milliseconds, so it can be repeated for every fold of a nested cross-validation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import optimize, special, stats

from ..evaluation import agreement

FOLDS = 5
# A richer head must be better by so many standard errors: by many while a few noisy labels could spoil the start.
STANDARD_ERRORS = {"few": 1.5, "many": 0.5}
MANY_TICKETS = 100
FEWEST_FOR_VECTORS = 60  # rows


@dataclass(frozen=True)
class Head:
    """How hard the weights over the checks and over the vectors are pulled to zero. `None` leaves them there."""

    name: str
    check_penalty: float | None = None
    vector_penalty: float | None = None


@dataclass
class Target:
    """One criterion's rated tickets, or one side's labelled turns. A row of `inputs` is checks, then a vector."""

    inputs: np.ndarray
    check_count: int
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

    def penalties(self, head: Head) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns that the head fits, and their penalties."""
        sizes = [self.check_count, self.inputs.shape[1] - self.check_count]
        each = np.repeat([head.check_penalty or 0.0, head.vector_penalty or 0.0], sizes)
        return np.flatnonzero(each), each[each > 0]

    def predict(self, head: Head, known: np.ndarray, asked: np.ndarray) -> np.ndarray:
        weights, biases = self.fit(head, known)
        return self.standard[asked] @ weights + biases

    def folds(self, rows: np.ndarray, seed: int) -> Iterator[np.ndarray]:
        """Yield masks over `rows`. A ticket's rows stay together."""
        tickets = np.random.default_rng(seed).permutation(np.unique(self.tickets[rows]))
        yield from (np.isin(self.tickets[rows], part) for part in np.array_split(tickets, min(FOLDS, len(tickets))))

    def held_out(self, head: Head | None, rows: np.ndarray, seed: int) -> np.ndarray:
        """Return each row's scores from a fit without it. With no head given, each fold chooses its own."""
        places, scores = [], []
        for held in self.folds(rows, seed):
            places.append(np.flatnonzero(held))
            scores.append(self.predict(head or self.choose(rows[~held], seed), rows[~held], rows[held]))
        return np.concatenate(scores)[np.argsort(np.concatenate(places))]

    def choose(self, rows: np.ndarray, seed: int) -> Head:
        """Return the best of the heads that clearly beat the simplest, or else that one."""
        heads = [head for head in self.heads if len(rows) >= FEWEST_FOR_VECTORS or not head.vector_penalty]
        tickets = np.unique(self.tickets[rows], return_inverse=True)[1]
        losses = {head: np.bincount(tickets, self.losses(self.held_out(head, rows, seed), rows)) for head in heads}
        gains = {head: losses[heads[0]] - loss for head, loss in losses.items()}
        errors = STANDARD_ERRORS["many" if tickets.max() >= MANY_TICKETS else "few"]
        clear = [head for head, gain in gains.items() if gain.mean() > errors * stats.sem(gain)]
        return max(clear, key=lambda head: gains[head].mean(), default=heads[0])

    def logit_layer(self, head: Head, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return weights, (classes, inputs), and biases that give the logits. `scores` are the held-out ones."""
        weights, biases = self.to_logits(*self.fit(head, np.arange(len(self.votes))), scores)
        weights = weights / self.spread[:, None]
        return weights.T, biases - self.mean @ weights

    def to_logits(self, weights: np.ndarray, biases: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weights, biases

    def measures(self, scores: np.ndarray, seed: int) -> dict[str, Any]:
        """Return each measure of the held-out scores and of the baselines. The first decides the verdict."""
        raise NotImplementedError


@dataclass
class Ratings(Target):
    """A ridge regression that corrects the risk, which is the first of the inputs. `points` is the scale."""

    points: np.ndarray
    heads = (
        Head("the checks alone"),
        Head("a few weights over the checks", 40.0),
        *(Head("Dialogue-BERT's dense layer beside the checks", 40.0, penalty) for penalty in (5000.0, 1500.0)),
    )
    START = -0.4  # the correlation of rating and risk that is assumed before any label

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ratings = self.shares @ self.points
        self.goal = stats.zscore(self.ratings)

    def fit(self, head: Head, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, (columns, penalties) = np.zeros((self.inputs.shape[1], 1)), self.penalties(head)
        inputs, rest = self.standard[np.ix_(rows, columns)], self.goal[rows] - self.START * self.standard[rows, 0]
        weights[columns, 0] = np.linalg.solve(inputs.T @ inputs + np.diag(penalties), inputs.T @ rest)
        weights[0] += self.START
        return weights, np.zeros(1)

    def losses(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Squared differences of rank, whose mean is what the rank correlation falls with."""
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
        systems = {"model": scores[:, 0], "checks": -self.inputs[:, 0], "length": length, "average": 0 * length}
        poor = self.ratings < self.points.mean()
        poor = poor if 0 < poor.sum() < len(poor) else self.ratings < self.ratings.mean()
        return {
            "rank_correlation": agreement.measure_systems(agreement.rank_correlation, self.ratings, systems),
            "auc": agreement.measure_systems(agreement.auc, ~poor, systems),
        }


class Labels(Target):
    """A logistic regression on the annotators' shares."""

    heads = (
        Head("a few weights over the checks", 4.0),
        *(Head("Dialogue-BERT's dense layer beside the checks", 4.0, penalty) for penalty in (1000.0, 100.0, 10.0)),
    )

    def fit(self, head: Head, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, penalties = self.penalties(head)
        inputs = np.c_[self.standard[np.ix_(rows, columns)], np.ones(len(rows))].astype(np.float32)
        shares, pull = self.shares[rows], np.r_[penalties, 0.1][:, None]

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            values = flat.reshape(len(pull), -1)
            logs = special.log_softmax((inputs @ values.astype(np.float32)).astype(float), axis=1)
            gradient = inputs.T @ (np.exp(logs) - shares).astype(np.float32) + pull * values
            return (0.5 * (pull * values**2).sum() - (shares * logs).sum()) / len(rows), gradient.ravel() / len(rows)

        start = np.zeros(len(pull) * shares.shape[1])
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-5}).x
        weights, values = np.zeros((self.inputs.shape[1], shares.shape[1])), found.reshape(len(pull), -1)
        weights[columns] = values[:-1]
        return weights, values[-1]

    def losses(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return -(self.shares[rows] * special.log_softmax(scores, axis=1)).sum(1)

    def only(self, inputs: np.ndarray) -> Self:
        return replace(self, inputs=inputs, check_count=inputs.shape[1])

    def measures(self, scores: np.ndarray, seed: int) -> dict[str, Any]:
        rows, simplest = np.arange(len(scores)), self.heads[0]
        logits = {
            "model": scores,
            "checks": self.held_out(simplest, rows, seed),
            "length": self.only(self.lengths).held_out(simplest, rows, seed),
        }
        systems = {name: special.softmax(each, axis=1) for name, each in logits.items()}
        systems["average"] = np.broadcast_to(self.shares.mean(0), scores.shape)
        chosen = {"auc": agreement.mean_auc, "f1": agreement.macro_f1, "accuracy": agreement.accuracy}
        classes = self.votes.argmax(1)
        return {name: agreement.measure_systems(each, classes, systems, self.tickets) for name, each in chosen.items()}
