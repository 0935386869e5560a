"""Smoothing counts: with pseudocounts, and with a Gaussian kernel over ranks whose peak is 1."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from math import factorial

import numpy as np

from pusu.stats.arrays import Floats, log

CLASS_PSEUDOCOUNT = 1.0
BANDWIDTHS = (*(0.5**halvings for halvings in range(1, 9)), 0.0)  # In ranks, which go from 0 to 1.
_SERIES = 1 / np.array([factorial(power) for power in range(18)], float)  # Enough terms of exp(x) for |x| ≤ 1.


def log_lift(seen: Floats, totals: Floats) -> Floats:
    """ln P(cell | class) / P(cell), for cells × classes of counts, given each class's total.

    The lift is the observed count over the count expected if the cell and the class were independent. Both get a
    pseudocount of P(class), which shrinks a rare cell toward 0, plus `CLASS_PSEUDOCOUNT` · P(cell), which does the same
    for a rare class.
    """
    ones = np.ones((seen.shape[-1], 1))
    return log_lift_from_margins(seen, seen @ ones, totals, totals @ ones)


def log_lift_from_margins(seen: Floats, in_cell: Floats, in_class: Floats, all_rows: Floats) -> Floats:
    """The log lift, given the rows in each count's cell, in its class, and in the whole table."""
    all_rows = np.maximum(all_rows, 1e-300)
    prior = in_class / all_rows
    pseudocount = prior + (CLASS_PSEUDOCOUNT * in_cell / all_rows + 1e-300)
    return np.log((seen + pseudocount) / (prior * in_cell + pseudocount))


def lift_of_likelihood(log_likelihood: Floats, sizes: Floats) -> Floats:
    """The log lift for a kind that has a likelihood and no table of counts. `sizes` are the classes' rows."""
    table = log_likelihood - log_likelihood.max(axis=1, keepdims=True)
    return table - log(np.exp(table) @ (sizes / sizes.sum()))[:, None]


def smoothed(ranks: Floats, counts: Floats, spans: Sequence[slice], bandwidths: Sequence[float]) -> Floats:
    """Smooths histograms that lie end to end, each in its span. `counts` is classes × bins; `ranks` are mid-ranks."""
    widened, halvings = zip(*map(_widened, bandwidths), strict=True)
    basis = _basis((ranks - 0.5) / np.repeat(widened, [span.stop - span.start for span in spans]))
    result = counts.copy()
    for span, bandwidth, times in zip(spans, bandwidths, halvings, strict=True):
        own = basis[:, span]
        if times:
            kernel = next(islice(_kernels(own), times, None))
            result[:, span] = counts[:, span] @ kernel
        elif bandwidth:
            result[:, span] = counts[:, span] @ own.T @ own  # In this order, no matrix of bins × bins is made.
    return result


def at_each_bandwidth(ranks: Floats, counts: Floats) -> Floats:
    """One histogram, which is classes × bins, smoothed with each of `BANDWIDTHS` in turn."""
    basis, result = _basis((ranks - 0.5) / BANDWIDTHS[0]), np.empty((len(BANDWIDTHS), *counts.shape))
    result[-1] = counts
    for own, kernel in zip(result[:-1], _kernels(basis), strict=False):
        np.matmul(result[-1], kernel, out=own)
    return result


def _widened(bandwidth: float) -> tuple[float, int]:
    """A bandwidth that is wide enough for `_basis`, and how many times it must be halved to give this one."""
    halvings = 0
    while 0 < bandwidth < 0.5:
        bandwidth, halvings = 2 * bandwidth, halvings + 1
    return bandwidth or 1.0, halvings


def _basis(points: Floats) -> Floats:
    """A matrix B with BᵀB = exp(−(a − b)²/2) for each pair of points from −1 to 1, at a fraction of the cost of `exp`.

    That is because exp(−(a − b)²/2) = exp(−a²/2) exp(−b²/2) Σ (ab)ⁿ/n!.
    """
    basis = np.empty((len(_SERIES), len(points)))
    basis[0] = np.exp(-(points**2) / 2)
    for power in range(1, len(basis)):
        np.multiply(basis[power - 1], points, out=basis[power])
    basis *= np.sqrt(_SERIES)[:, None]
    return basis


def _kernels(basis: Floats) -> Iterator[Floats]:
    """The kernel between each pair of points, and then in the same array at half the bandwidth, again and again."""
    kernel = basis.T @ basis.copy()  # NumPy's special case for a matrix and its own transpose is slower.
    for halvings in count():
        kernel.flat[:: len(kernel) + 1] = 1  # A row that is left out takes exactly its weight from its own bin.
        yield kernel
        if halvings > 2:
            kernel += 1e-50  # Powers that underflow are slow.
        np.square(np.square(kernel, out=kernel), out=kernel)
