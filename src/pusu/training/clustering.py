"""Effective sample sizes, for rows that have uneven weights or that come in clusters, as a patient's visits do."""

import numpy as np

from pusu.stats.arrays import Floats, Ints, ratio


def design_effect(clusters: Ints, classes: Ints, weights: Floats) -> float:
    """Kish's design effect for the class shares: how many clustered rows are worth one independent row."""
    inverse = np.unique(clusters, return_inverse=True)[1]
    shares = np.bincount(classes, weights) / weights.sum()
    cells = np.bincount(np.unique(inverse * len(shares) + classes, return_inverse=True)[1], weights)
    sizes, matches = np.bincount(inverse, weights), np.bincount(inverse, weights * shares[classes])
    # Σ over clusters and classes of (rows − size · share)², expanded so that no table of clusters × classes is made.
    between = cells @ cells - 2 * sizes @ matches + sizes @ sizes * (shares @ shares)
    independent = weights.sum() * (1 - shares @ shares)
    return max(1.0, float(between / independent)) if independent > 0 else 1.0


def kish_rows(weights: Floats, observations: Floats) -> float:
    """Kish's effective sample size, (Σ w)² / Σ w². A row's weight is shared equally among its observations."""
    return float(1 / ((weights / weights.sum()) ** 2 / observations).sum())


def winsorised(weights: Floats, observations: Floats, classes: Ints) -> Floats:
    """Lowers the √n heaviest observations of each class to the weight of the next. Each class keeps its total.

    A few very heavy rows would otherwise leave an effective sample of a few rows, however many others there are.
    """
    each = weights / observations
    if each.min() == each.max():
        return weights
    rows = np.bincount(classes)
    places = (np.cumsum(rows) - 1 - np.sqrt(rows).astype(int).clip(max=(rows - 1) // 2)).clip(0, len(each) - 1)
    lowered = np.minimum(each, each[np.lexsort((each, classes))][places][classes]) * observations
    return lowered * ratio(np.bincount(classes, weights), np.bincount(classes, lowered))[classes]


def clustered_rows(values: Floats, weights: Floats, clusters: Ints) -> float:
    """How many independent rows would give a mean of values from 0 to 1 as precisely, by the sandwich estimator."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    residuals = np.bincount(np.unique(clusters, return_inverse=True)[1], shares * (values - mean))
    variance = float(residuals @ residuals) * len(residuals) / max(len(residuals) - 1, 1)
    return mean * (1 - mean) / variance if variance > 1e-15 else len(residuals)
