"""Array type aliases, and small numeric helpers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# The dtypes are documentation only: NumPy's stubs infer too many of them wrongly for mypy to enforce.
Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]


def ratio(numerator: Any, denominator: Any, otherwise: Any = 0.0) -> Floats:
    """numerator / denominator, or `otherwise` where the denominator is not positive."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1.0), otherwise)


def log(values: Any) -> Floats:
    """The logarithm, which is −∞ at 0 without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, one after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def run_starts(values: Ints) -> Bools:
    """Marks each value that differs from the one before it."""
    starts = np.empty(len(values), bool)
    starts[:1] = True
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def as_count(rows: float) -> float:
    """A count of rows as an integer, unless weights have made it a fraction."""
    return round(rows) if abs(rows - round(rows)) <= 1e-6 * min(rows, 1) else float(rows)


def draw_indices(weights: Floats, classes: Ints, random: "np.random.Generator") -> Ints:
    """For each of `classes`, the index of a row of `weights`, drawn in proportion to that class's column."""
    shares = np.cumsum(weights.T, axis=1)
    cumulative = (shares / shares[:, -1:] + np.arange(len(shares))[:, None]).ravel()
    positions = np.searchsorted(cumulative, classes + random.random(len(classes)), side="right")
    return np.minimum(positions - classes * len(weights), len(weights) - 1)
