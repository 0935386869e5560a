"""Smoothing counts: with pseudocounts, and with a Gaussian kernel over ranks whose peak is 1."""

from collections.abc import Iterator
from math import factorial

import numpy as np

from pusu.stats.arrays import Floats, log

CLASS_PSEUDOCOUNT = 1.0
BANDWIDTHS = (*(0.5**halvings for halvings in range(1, 9)), 0.0)  # In ranks, which go from 0 to 1.
_SERIES = 1 / np.array([factorial(power) for power in range(18)], float)  # Of exp(x), to rounding, for |x| ≤ 1.


def log_lift(seen: Floats, totals: Floats) -> Floats:
    """ln P(cell | class) / P(cell), for cells × classes of counts, given each class's total.

    The lift is the observed count over the count expected if the cell and the class were independent. Both get a
    pseudocount of P(class), which shrinks a rare cell toward 0, plus `CLASS_PSEUDOCOUNT` · P(cell), which does the same
    for a rare class.
    """
    ones = np.ones((seen.shape[-1], 1))
    all_rows = np.maximum(totals @ ones, 1e-300)
    prior, in_cell = totals / all_rows, seen @ ones
    pseudocount = prior + (CLASS_PSEUDOCOUNT * in_cell / all_rows + 1e-300)
    return np.log((seen + pseudocount) / (prior * in_cell + pseudocount))


def lift_of_likelihood(log_likelihood: Floats, sizes: Floats) -> Floats:
    """The same lift, for a kind that has a likelihood and no table of counts. `sizes` are the classes' rows."""
    table = log_likelihood - log_likelihood.max(axis=1, keepdims=True)
    return table - log(np.exp(table) @ (sizes / sizes.sum()))[:, None]


def smoothed(ranks: Floats, counts: Floats, bandwidth: float) -> Floats:
    """`counts` is bins × classes, and `ranks` has each bin's mid-rank."""
    if bandwidth < 0.5:
        return _kernel(ranks, bandwidth) @ counts if bandwidth else counts
    # exp(−(a − b)²/2) = exp(−a²/2) exp(−b²/2) Σ (ab)ⁿ/n!, which needs no matrix of bins × bins.
    scaled = (ranks - 0.5) / bandwidth
    basis = np.vander(scaled, len(_SERIES), increasing=True) * np.exp(-(scaled**2) / 2)[:, None]
    return basis @ (_SERIES[:, None] * (basis.T @ counts))


def at_each_bandwidth(ranks: Floats, counts: Floats) -> Iterator[Floats]:
    """For `BANDWIDTHS`, in order. Halving the bandwidth raises the kernel to the fourth power."""
    kernel = _kernel(ranks, BANDWIDTHS[0])
    for _ in BANDWIDTHS[:-1]:
        yield kernel @ counts
        kernel += 1e-50  # Powers that underflow are slow.
        kernel *= kernel
        kernel *= kernel
    yield counts


def has_detail(counts: Floats) -> bool:
    """Whether a χ² test finds that the classes' shares differ between the bins, or between runs of 16 or 64 of them."""
    shares = counts.sum(axis=0)
    counts, shares = counts[:, shares > 0], shares[shares > 0] / max(shares.sum(), 1e-300)
    for run in 1, 16, 64:
        observed = np.add.reduceat(counts, np.arange(0, len(counts), run))
        expected = observed.sum(axis=1, keepdims=True) * shares + 1e-300
        freedom = (len(observed) - 1) * (len(shares) - 1)
        if ((observed - expected) ** 2 / expected).sum() > freedom + 2 * np.sqrt(2 * freedom) + 4:
            return True
    return False


def _kernel(ranks: Floats, bandwidth: float) -> Floats:
    scaled = ranks / (bandwidth * 2**0.5)
    kernel = np.square(scaled[:, None] - scaled)
    return np.exp(-np.minimum(kernel, 50, out=kernel), out=kernel)
