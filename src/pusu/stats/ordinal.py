"""Scores for classes that are in order, such as the ranges of a number. Neighbouring classes share their evidence."""

from dataclasses import dataclass

import numpy as np

from pusu.base.cached import cached
from pusu.stats.arrays import Floats, ratio

MAX_PRECISION = 100.0  # A predicted position is taken to have a variance of at least 1 over this.


def positions_of(rows: Floats, means: Floats) -> Floats:
    """Each range's place on one scale: halfway between its normal score and its standardised mean.

    The normal score suits effects that multiply, as in a long tail, and the mean suits effects that add.
    """
    from statistics import NormalDist

    normal, shares = NormalDist(), rows / rows.sum()
    densities = [normal.pdf(normal.inv_cdf(below)) for below in np.cumsum(shares)[:-1].clip(1e-12, 1 - 1e-12).tolist()]
    normal_scores = ratio(-np.diff([0, *densities, 0]), shares).clip(-5, 5)  # The mean of z within each range.
    centred = means - shares @ means
    return (normal_scores + ratio(centred, np.sqrt(shares @ centred**2))) / 2


@dataclass(frozen=True, eq=False)
class Ordinal:
    """Replaces a row's scores by the parabola in the classes' positions that fits them best.

    A parabola is the log of a normal curve. So a term says where the label lies and how widely it is spread, and those
    two numbers are estimated from the rows of all classes.
    """

    positions: Floats
    prior: Floats  # Weights the classes in that fit.

    @cached
    def basis(self) -> Floats:
        """Classes × 2: the position and its square, each centred."""
        powers = np.column_stack([self.positions, self.positions**2])
        return powers - self.prior @ powers

    @cached
    def to_coefficients(self) -> Floats:
        """Classes × 2. Scores times this are their parabola's coefficients in `basis`."""
        weighted = self.basis * self.prior[:, None]
        return weighted @ np.linalg.pinv(self.basis.T @ weighted, 1e-10, hermitian=True)

    def coefficients(self, scores: Floats) -> Floats:
        """The parabolas for rows × classes of scores. Unlike `@`, `einsum` gives the same in a batch of any size."""
        return np.einsum("nk,kc->nc", scores, self.to_coefficients)

    def scores(self, coefficients: Floats) -> Floats:
        return np.einsum("nc,kc->nk", coefficients, self.basis)

    def smoothed_terms(self, terms: Floats) -> Floats:
        """For classes × rows, or terms × classes × rows, as training has them."""
        return self.basis.astype(np.float32) @ (self.to_coefficients.T.astype(np.float32) @ terms)
