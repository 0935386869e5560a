"""Fits the weights for classes that are the ranges of a number."""

import numpy as np

from pusu.base.cached import cached
from pusu.kinds.kind import WeightPrior
from pusu.stats.arrays import Bools, Floats, ratio
from pusu.stats.ordinal import MAX_PRECISION, Ordinal
from pusu.stats.softmax import Fit, LogLoss, Penalty
from pusu.training.terms import Terms
from pusu.training.weight_fitter import WeightFitter

# A slope's natural size is the precision, which is 1 over the variance of the errors. So these are over its square.
SLOPE_L2, CURVATURE_L2 = 30.0, 0.1


class OrdinalFitter(WeightFitter):
    """Every term is smoothed across the classes, and has one weight for all of them.

    A slope multiplies the class's position, as in linear regression. One more term, the square of the position, is the
    rest of that regression's log likelihood. It is the same in every row, so it becomes part of the intercepts.
    """

    def __init__(self, terms: Terms, loss: LogLoss, positions: Floats) -> None:
        self.ordinal = Ordinal(positions, np.exp(loss.log_prior))
        super().__init__(terms, loss)

    def _prepare_terms(self, values: Floats) -> None:
        self.directions[self.slopes], self.observed = self.ordinal.basis[:, 0], np.ones(len(self.observed))
        for term, is_slope, direction in zip(values, self.slopes, self.directions, strict=True):
            term[:] = term * direction[:, None] if is_slope else self.ordinal.smoothed_terms(term)
        self._means = np.array(list(map(self._imputed, values)))

    def _imputed(self, term: Floats) -> Floats:
        """Gives the term's mean to the rows for which it says nothing, in place. Returns that mean."""
        is_known = term.any(axis=0)
        mean = ratio(term @ self.loss.weights.astype(np.float32), self.loss.weights @ is_known)
        term[:, ~is_known] = mean[:, None]
        return mean

    def mean_evidence(self) -> Floats:
        """The coefficients of each term's weighted mean, as terms × 2."""
        return self.ordinal.coefficients(self._means) * np.append(self.fit.weights, 0.0)[self.weight_of_term, None]

    def _fit_slopes(self, slopes: Bools) -> None:
        positions, loss = self.ordinal.positions, self.loss
        errors = positions @ loss.value_and_posterior(self.fit.scores)[1] - positions[loss.classes]
        variance = max(np.average(errors**2, weights=loss.weights), 1 / MAX_PRECISION)
        self.penalty = self.penalty._replace(l2=np.where(slopes, SLOPE_L2 * variance**2, self.penalty.l2))
        self._curvature_weight = len(self.values)
        curvature = np.outer(self._curvature, self.observed)[None]
        self._append(curvature, Penalty(np.zeros(1), np.array([CURVATURE_L2 * variance**2]), np.array([-np.inf])))
        self.refit()

    @property
    def _curvature(self) -> Floats:
        return -self.ordinal.basis[:, 1] / 2

    @property
    def _has_class_weights(self) -> bool:
        return False

    def add(self, values: Floats, prior: WeightPrior) -> None:
        smoothed = self.ordinal.smoothed_terms(values)
        self._means = np.vstack([self._means, *map(self._imputed, smoothed)])
        super().add(smoothed, prior)

    @cached
    def by_class(self) -> Fit:
        weights, classes = self.fit.weights, len(self.ordinal.positions)
        intercept = self.fit.intercept + weights[self._curvature_weight] * self._curvature
        return self.fit._replace(weights=np.tile(weights[:, None], classes), intercept=intercept)


def fitter_for(terms: Terms, loss: LogLoss, ordinal: Ordinal | None) -> WeightFitter:
    return WeightFitter(terms, loss) if ordinal is None else OrdinalFitter(terms, loss, ordinal.positions)
