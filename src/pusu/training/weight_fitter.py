"""Fits the weights on held-out terms in three steps, each shrunk toward the last: one for all, by term, by class."""

import numpy as np

from pusu.base.cached import cached
from pusu.base.parallel import even_slices
from pusu.kinds.kind import WeightPrior
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.influence import by_class_influence, shared_influence
from pusu.stats.softmax import BLOCK, MAX_INTERCEPTS, Fit, LogLoss, Penalty, fit_by_class, fit_shared, with_ridge
from pusu.training.terms import Terms

MAX_TERMS = 400  # Past this, the weakest terms share a weight, so that the cost follows the number of columns.
MIN_L2 = 3.0
MAX_SIGNIFICANT_L2 = 10.0
CLASS_L2 = 5.0
SLOPE_L2_GRID = np.geomspace(10_000, 2, 13)
SIGNIFICANT_GAIN = 6.0  # Nats, beyond the log of the number of terms, that a term must gain by itself.
SHRINKAGE_ERRORS = 1.5  # A common weight is lowered by this many standard errors.
ROWS_FOR_CLASS_WEIGHTS = 10  # For each class, on average.
ROWS_TO_DISMISS_TEXT = 300  # With fewer, a text that carries real signal may still gain nothing.


class WeightFitter:
    """A multinomial logistic regression on some terms, with L2 penalties. More terms can be added to it."""

    def __init__(self, terms: Terms, loss: LogLoss) -> None:
        self.loss, self.observed, priors = loss, terms.observed, terms.weight_priors
        self.slopes, toward = np.array([prior.slope for prior in priors]), np.array([prior.toward for prior in priors])
        self.directions = np.ones((len(priors), len(loss.log_prior)), np.float32)
        self._own_parts: dict[int, Floats] = {}
        self._prepare_terms(terms.values)
        self.gains = gains = gains_alone(terms.values, loss)
        significant = gains > SIGNIFICANT_GAIN + np.log(len(priors))
        centres, start = self._centres(terms.values, toward, significant)
        # A small common weight means that the terms are many, or noise, so each is shrunk toward it more.
        l2 = (1 / centres.clip(min=0.01) ** 2).clip(MIN_L2, np.where(significant, MAX_SIGNIFICANT_L2, np.inf))
        l2 = np.where(toward == "zero", [prior.l2 for prior in priors], l2)
        self.weight_of_term, self.values = self._screened(terms.values, gains, toward == "common")
        self._buffer = terms.buffer if self.values is terms.values else self.values
        firsts = np.unique(self.weight_of_term, return_index=True)[1][-len(self.values) :]
        self.penalty = Penalty(centres[firsts], l2[firsts], np.where(self.slopes[firsts], -np.inf, 0.0))
        self.fit = start._replace(weights=self.penalty.centre)
        self.refit()
        self._fit_slopes(self.slopes[firsts])

    def _prepare_terms(self, values: Floats) -> None:
        """Gives each slope its direction, in place."""
        slopes = np.flatnonzero(self.slopes)
        for span in even_slices(len(slopes), max(1, BLOCK // 4 // values[0].size)) if len(slopes) else ():
            terms = slopes[span]
            self.directions[terms], own_parts = _directions(values[terms, 0], self.loss)
            if len(self.loss.log_prior) > 2:  # With two classes the direction is only a sign.
                self._own_parts.update(zip(terms.tolist(), own_parts, strict=True))
            values[terms] *= self.directions[terms, :, None]

    def _fit_slopes(self, slopes: Bools) -> None:
        if slopes.any():
            l2 = np.where(slopes, _empirical_bayes_l2(self.fit, self.penalty, slopes), self.penalty.l2)
            self.penalty = self.penalty._replace(l2=l2)
            self.refit()

    def add(self, values: Floats, prior: WeightPrior) -> None:
        """Adds terms that are shrunk toward 0. One Newton step is enough to choose more, so `refit` after the last."""
        self.weight_of_term = np.append(self.weight_of_term, len(self.values) + np.arange(len(values)))
        self.slopes = np.append(self.slopes, np.zeros(len(values), bool))
        self.directions = np.vstack([self.directions, np.ones(values.shape[:2], np.float32)])
        self._append(values, Penalty(np.zeros(len(values)), np.full(len(values), prior.l2), np.zeros(len(values))))
        self.fit = fit_shared(self.values, self.loss, self.penalty, self.observed, self.fit, max_steps=1)

    def _append(self, values: Floats, extra: Penalty) -> None:
        before, after = len(self.values), len(self.values) + len(values)
        if len(self._buffer) < after:
            self._buffer = np.empty((after + 40, *values.shape[1:]), np.float32)
            self._buffer[:before] = self.values
        self._buffer[before:after], self.values = values, self._buffer[:after]
        self.penalty = Penalty(*map(np.concatenate, zip(self.penalty, extra, strict=True)))

    @property
    def _has_class_weights(self) -> bool:
        return 2 < len(self.loss.log_prior) <= min(MAX_INTERCEPTS, self.loss.weights.sum() / ROWS_FOR_CLASS_WEIGHTS)

    @cached
    def by_class(self) -> Fit:
        classes, weights = len(self.loss.log_prior), self.fit.weights
        if not self._has_class_weights:
            return self.fit._replace(weights=np.tile(weights[:, None], classes))
        penalty = Penalty(weights, np.maximum(self.penalty.l2, CLASS_L2), self.penalty.lower_bound)
        return fit_by_class(self.values, self.loss, penalty, self.observed, self.fit)

    def held_out_scores(self, observations: Floats) -> Floats:
        """Each row's scores as if the weights had been fitted without one of its `observations`."""
        if self._has_class_weights:
            l2 = np.maximum(self.penalty.l2, CLASS_L2)
            change = by_class_influence(self.values, self.loss, self.by_class, self.observed, l2)
        else:
            change = shared_influence(self.values, self.loss, self.fit, self.observed)
        # A row also turned each slope's direction toward its own class. A weight for each class undoes part of that.
        classes, loss = self.loss.classes, self.loss
        for term, own_part in self._own_parts.items():
            if (index := self.weight_of_term[term]) >= 0:
                kept = 1.0
                if self._has_class_weights:
                    kept = l2[index] / (
                        l2[index] + np.bincount(classes, loss.weights)[classes] * self.directions[term, classes] ** 2
                    )
                change[classes, np.arange(len(classes))] -= kept * self.fit.weights[index] * own_part
        return self.by_class.scores + change / observations.astype(np.float32)

    def weights(self) -> tuple[Floats, Floats]:
        """For each term: its shared weight, and its weight in each class."""
        shared = np.append(self.fit.weights, 0.0)[self.weight_of_term]
        by_class = np.vstack([self.by_class.weights, np.zeros(len(self.loss.log_prior))])[self.weight_of_term]
        return np.where(self.slopes, 0.0, shared), by_class * self.directions

    def refit(self) -> None:
        self.fit = fit_shared(self.values, self.loss, self.penalty, self.observed, self.fit)

    def _centres(self, values: Floats, toward: Floats, significant: Bools) -> tuple[Floats, Fit]:
        """What the weights are shrunk toward: a value for the significant terms, the other terms, and each text."""
        groups = [np.flatnonzero((toward == "common") & side) for side in (significant, ~significant)]
        groups = [*filter(len, groups), *np.flatnonzero(toward == "own")[:, None]]
        sums, rows = np.stack([_sum(values, group) for group in groups]), self.loss.weights.sum()
        penalty = Penalty(np.array([1 / len(group) for group in groups]), np.ones(len(groups)), np.zeros(len(groups)))
        fit = fit_shared(sums, self.loss, penalty, self.observed)
        errors = np.sqrt(np.diag(np.linalg.inv(with_ridge(fit.hessian)))[: len(groups)])
        centres = np.zeros(len(values))
        for group, weight, error in zip(groups, fit.weights, errors, strict=True):
            centres[group] = max(weight - SHRINKAGE_ERRORS * error, 0.0) if len(group) > 1 and rows >= 20 else weight
        # A text's own fit has scaled its term already, so even noise would get a weight near 1.
        centres[(toward == "own") & ~significant & (rows >= ROWS_TO_DISMISS_TEXT)] = 0
        return centres, fit

    def _screened(self, values: Floats, gains: Floats, tabular: Bools) -> tuple[Ints, Floats]:
        """For each term, which weight it has (−1 for none), and the terms that those weights multiply."""
        if len(values) <= MAX_TERMS:
            return np.arange(len(values)), values
        gains = np.where(self.slopes, 0.0, np.where(tabular, gains, np.inf))
        own = np.zeros(len(values), bool)
        own[np.argsort(-gains, kind="stable")[:MAX_TERMS]] = True
        rest = np.flatnonzero(~own & tabular)
        weight_of_term = np.where(own, np.cumsum(own) - 1, np.where(tabular, MAX_TERMS, -1))
        return weight_of_term, np.concatenate([values[own], _sum(values, rest)[None]]) if len(rest) else values[own]


def gains_alone(values: Floats, loss: LogLoss) -> Floats:
    """For each term, about how many nats it would gain over the prior by itself, as in `gain`."""
    prior = np.exp(loss.log_prior).astype(np.float32)
    gradient = loss.gradient(np.broadcast_to(prior[:, None], loss.smoothed_targets.shape))
    slopes = -(values.reshape(len(values), -1) @ gradient.ravel()).astype(float)
    blocks = (values[span] for span in even_slices(len(values), max(1, BLOCK // 4 // values[0].size)))
    curvatures = np.concatenate([(prior @ block**2 - (prior @ block) ** 2) @ loss.weights for block in blocks])
    return slopes.clip(min=0) ** 2 / (2 * (curvatures.clip(min=0) + MIN_L2))


def gain(term: Floats, posterior: Floats, gradient: Floats, weights: Floats, l2: float) -> float:
    """The fall in log loss from one Newton step in a new term's weight: gradient² / 2 (Hessian + L2)."""
    slope, weighted = -float(np.vdot(gradient, term)), posterior * term
    variance = (weighted * term).sum(axis=0) - weighted.sum(axis=0) ** 2
    return float(max(slope, 0) ** 2 / (2 * (max(weights @ variance, 0) + l2)))


def _empirical_bayes_l2(fit: Fit, penalty: Penalty, slopes: Bools) -> float:
    """The L2 penalty on the slopes that has the highest marginal likelihood, by Laplace's approximation."""
    among = np.ix_(*[np.flatnonzero(slopes)] * 2)
    hessian = np.linalg.inv(np.linalg.inv(with_ridge(fit.hessian))[among])  # With the other weights marginalised.
    gradient, old = hessian @ fit.weights[slopes], penalty.l2[slopes][0]
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    eigenvalues, new = (eigenvalues - old).clip(min=0), SLOPE_L2_GRID[:, None]
    evidence = ((gradient @ eigenvectors) ** 2 / (eigenvalues + new) - np.log1p(eigenvalues / new)).sum(axis=1) / 2
    return float(SLOPE_L2_GRID[np.argmax(evidence)])


def _sum(values: Floats, terms: Ints) -> Floats:
    return np.tensordot(np.isin(np.arange(len(values)), terms).astype(np.float32), values, 1)


def _directions(slopes: Floats, loss: LogLoss) -> tuple[Floats, Floats]:
    """Each class's mean of each slope term, centred and scaled. It lets one shared weight stand for a weight in each.

    Also, for each row, the part of its term in its own class that is due to the row's share in that mean. `slopes` is
    terms × rows.
    """
    classes = len(loss.log_prior)
    places, rows = (
        classes * np.arange(len(slopes))[:, None] + loss.classes,
        np.bincount(loss.classes, loss.weights, classes),
    )
    sums = np.bincount(places.ravel(), (loss.weights * slopes).ravel(), classes * len(slopes))
    means = sums.reshape(-1, classes) / (rows + 2)
    own_parts = slopes * (slopes - means.take(places)) * (loss.weights / (rows[loss.classes] + 2))
    means -= means.mean(axis=1, keepdims=True)
    scales = ratio(1.0, np.abs(means).max(axis=1, keepdims=True))
    return means * scales, (own_parts * scales).astype(np.float32)
