"""Statistics of counts: the G test, the stability index and a proportion's interval. Bins are along the last axis."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pusu.stats.arrays import Floats

_Z = 1.959964


def g_of_independence(tables: ArrayLike) -> Floats:
    """G = 2 Σ observed · ln(observed / expected), for tables in the last two axes. Counts may be fractions.

    It is twice the total count, times the mutual information of the two axes.
    """
    observed = np.asarray(tables, float).clip(min=1e-100)
    rows, columns = observed.sum(axis=-1, keepdims=True), observed.sum(axis=-2, keepdims=True)
    expected = columns / rows.sum(axis=-2, keepdims=True) * rows
    g: Floats = np.maximum(2 * (observed * np.log(observed / expected)).sum(axis=(-2, -1)), 0.0)
    return g


def psi(one: Floats, two: Floats) -> Floats:
    """The population stability index, Σ (p − q) ln(p / q). Half a row of the smaller sample keeps the log finite."""
    sizes = one.sum(axis=-1, keepdims=True), two.sum(axis=-1, keepdims=True)
    p, q, pseudocount = one / sizes[0], two / sizes[1], 0.5 / np.minimum(*sizes)
    return ((p - q) * np.log((p + pseudocount) / (q + pseudocount))).sum(axis=-1)


def g_statistic(one: Floats, two: Floats) -> Floats:
    """The G statistic of the likelihood-ratio test that two histograms have the same distribution."""
    return g_of_independence(np.stack([one, two], axis=-2))


def log_p_bound(g: float, degrees: int) -> float:
    """The log of the Chernoff bound on P(χ² ≥ g). The χ² tail itself is too small where cells have few rows."""
    return (degrees * math.log(g / degrees) + degrees - g) / 2 if g > degrees > 0 else 0.0


def wilson_interval(successes: float, trials: float) -> tuple[float, float]:
    """The 95% score interval of a proportion."""
    centre = successes + _Z**2 / 2
    margin = _Z * (max(successes * (trials - successes), 0) / trials + _Z**2 / 4) ** 0.5
    return max((centre - margin) / (trials + _Z**2), 0.0), min((centre + margin) / (trials + _Z**2), 1.0)
