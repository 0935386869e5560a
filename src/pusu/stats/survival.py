"""An empirical survival function in a fixed number of points: the share of some rows at or above each value."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pusu.stats.arrays import Floats

POINTS = 64  # Evenly spaced in the share, and as many again in its logarithm, for the upper tail.
DIGITS = 6


class Survival(NamedTuple):
    values: Floats  # Rising.
    shares: Floats  # The share of the rows at or above each value. The first is 1.

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Survival":
        distinct, inverse = np.unique(values, return_inverse=True)
        shares = np.cumsum(np.bincount(inverse, weights)[::-1])  # From the highest value down.
        shares = shares / shares[-1]
        wanted = np.append(np.linspace(0, 1, POINTS), np.geomspace(max(shares[0], 1e-6), 1, POINTS))
        below = np.searchsorted(shares, wanted).clip(max=len(shares) - 1)
        # Many rows may share one value, so the value just above such a step is kept too.
        steps = below[np.diff(shares, prepend=0)[below] > 1 / POINTS]
        kept = np.union1d(below, (steps - 1).clip(min=0))[::-1]
        return cls(distinct[::-1][kept], shares[kept])

    def share_at_or_above(self, values: Floats) -> Floats:
        return np.interp(values, self.values, self.shares, right=0.0)

    def surprise(self, values: Floats) -> Floats:
        """−ln of the share at or above each value. Past the highest it rises with the logarithm of the distance."""
        spread = max(self.values[-1] - self.values[0], 1.0)
        beyond = np.log1p(10 * (values - self.values[-1]).clip(min=0) / spread)
        return np.interp(values, self.values, -np.log(self.shares)) + beyond

    def to_json(self) -> dict[str, Any]:
        return {"values": self.values.tolist(), "shares": [float(f"{each:.{DIGITS}g}") for each in self.shares]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Survival":
        values, shares = np.array(stored["values"], float), np.array(stored["shares"], float)
        if not (values.ndim == 1 and len(values) and values.shape == shares.shape and (shares > 0).all()):
            raise ValueError("not a survival function")
        if not (np.abs(values) < 1e100).all() or (np.diff(values) <= 0).any() or shares.max() > 1:
            raise ValueError("not a survival function")
        return cls(values, shares)
