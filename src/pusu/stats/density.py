"""The likelihood of a number in each class: a normal or Poisson distribution, or a kernel density estimate."""

import math
from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.parallel import even_slices
from pusu.stats.arrays import Floats, Ints, draw_indices, log
from pusu.stats.grid import Bins, mid_ranks
from pusu.stats.targets import Targets, subtract_counts

_LOG_ROOT_TAU = 0.5 * np.log(2 * np.pi)


def normal_log_pdf(x: Floats, centre: Floats | float, deviation: Floats | float) -> Floats:
    """The log density of a Gaussian. The z-score is clipped, so that the result is always finite."""
    with np.errstate(over="ignore"):
        z = ((x - centre) / deviation).clip(-1e100, 1e100)
    return -0.5 * z**2 - (np.log(deviation) + _LOG_ROOT_TAU)


def normal_log_pdf_table(numbers: Floats, centres: Floats, deviations: Floats) -> Floats:
    """The log densities, as numbers × Gaussians. NaN is read as 0."""
    table = np.empty((len(numbers), len(centres)))
    _normal_log_pdfs(numbers, centres, deviations, np.log(deviations) + _LOG_ROOT_TAU, table)
    return table


@kernel
def _normal_log_pdfs(numbers: Floats, centres: Floats, deviations: Floats, log_scales: Floats, table: Floats) -> None:
    for k in range(len(centres)):
        centre, deviation, log_scale = centres[k], deviations[k], log_scales[k]
        for row in range(len(numbers)):
            z = ((numbers[row] if numbers[row] == numbers[row] else 0.0) - centre) / deviation
            table[row, k] = -0.5 * min(abs(z), 1e100) ** 2 - log_scale


@numpy_fallback_for(_normal_log_pdfs)
def _normal_log_pdfs_in_numpy(
    numbers: Floats, centres: Floats, deviations: Floats, log_scales: Floats, table: Floats
) -> None:
    table[:] = normal_log_pdf(np.where(np.isnan(numbers), 0.0, numbers), centres[:, None], deviations[:, None]).T


class Normal(NamedTuple):
    mean: Floats
    deviation: Floats

    def log_at(self, numbers: Floats) -> Floats:
        """The log density, numbers × classes."""
        return normal_log_pdf(numbers[:, None], self.mean, self.deviation)


class PoissonRates(NamedTuple):
    rates: Floats

    def log_at(self, numbers: Floats) -> Floats:
        """x ln λ − λ − ln x!, numbers × classes."""
        distinct, indices = np.unique(numbers, return_inverse=True)
        events, log_factorials = numbers[:, None], np.array([math.lgamma(count + 1) for count in distinct.tolist()])
        return events * np.where(events > 0, log(self.rates), 0.0) - self.rates - log_factorials[indices, None]


class Density:
    """A kernel density estimate: a Gaussian for each bin, narrower where rows are dense, and a wide one as a floor."""

    def __init__(self, bins: Bins) -> None:
        self.bins, centres = bins, bins.centres
        totals = bins.counts.sum(axis=1)
        spikes = totals > 20 * np.sort(totals)[int(0.9 * (len(totals) - 1))]
        if spikes.any():  # Such as the zeros of a column that is mostly 0. The exact quantile is slow to work out.
            spikes = totals > 20 * np.quantile(totals, 0.9)
            totals = np.where(spikes, np.median(totals), totals)
        rank_window = 0.3 * max(totals.sum(), 1) ** -0.2
        ranks, tops = mid_ranks(totals), np.cumsum(totals)[:-1] / max(totals.sum(), 1e-300)
        below = np.where(ranks > rank_window, centres - centres[np.searchsorted(tops, ranks - rank_window)], np.inf)
        above = np.where(ranks < 1 - rank_window, centres[np.searchsorted(tops, ranks + rank_window)] - centres, np.inf)
        lowest, highest = bins.learned[[0, -1]]
        span = max(highest - lowest or abs(highest) or 1.0, 1e-250)  # A narrower kernel's peak would overflow.
        gaps = np.diff(centres, prepend=-np.inf, append=np.inf)
        nearest = np.minimum(gaps[1:], gaps[:-1]).clip(span * 1e-12, span)
        self.bandwidths = np.maximum(np.minimum(np.minimum(below, above), span / 2), nearest / 2)
        self.bandwidths[spikes] = nearest.min() / 2
        self.wide_kernel = lowest / 2 + highest / 2, span / 2

    def log_at(self, numbers: Floats, loo: tuple[Targets, Ints] | None = None) -> Floats:
        """The log density, numbers × classes. `loo` holds the targets and the bins of the rows to leave out."""
        centres, counts = self.bins.centres, self.bins.counts
        distinct, indices = np.unique(numbers, return_inverse=True)
        densities, totals = np.empty((len(distinct), counts.shape[1])), counts.sum(axis=0)
        log_scales = np.log(self.bandwidths) + _LOG_ROOT_TAU
        with np.errstate(over="ignore"):
            for block in even_slices(len(distinct), 128):  # As `normal_log_pdf`, but in place.
                table = distinct[block, None] - centres
                table /= self.bandwidths
                table *= table
                table *= -0.5
                table -= log_scales
                densities[block] = np.exp(np.maximum(table, -600, out=table), out=table) @ counts
        densities = densities[indices]
        if loo:
            targets, bins = loo
            own = np.arange(len(numbers)), targets.classes
            own_kernel = np.exp(normal_log_pdf(numbers, centres[bins], self.bandwidths[bins]))
            densities[own], totals = (
                subtract_counts(densities[own], targets.weights * own_kernel),
                targets.subtract_from(totals),
            )
        return np.logaddexp(log(densities), normal_log_pdf(numbers, *self.wide_kernel)[:, None]) - np.log1p(totals)

    def draw(self, classes: Ints, random: "np.random.Generator") -> Floats:
        """Draws a number for each of `classes`, within the range that was learned."""
        kernels = draw_indices(np.vstack([self.bins.counts, np.ones(self.bins.counts.shape[1])]), classes, random)
        centres, bandwidths = (
            np.append(self.bins.centres, self.wide_kernel[0]),
            np.append(self.bandwidths, self.wide_kernel[1]),
        )
        return random.normal(centres[kernels], bandwidths[kernels]).clip(*self.bins.learned[[0, -1]])


Distribution = Normal | PoissonRates | Density
