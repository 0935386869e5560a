"""The histograms of many columns of numbers: the terms of each bin, and the evidence for each bandwidth."""

from collections.abc import Sequence

import numpy as np

from pusu.base.cached import cached
from pusu.stats.arrays import Bools, Floats, Ints, concatenated_ranges, ratio
from pusu.stats.grid import mid_ranks
from pusu.stats.smoothing import at_each_bandwidth, smoothed
from pusu.stats.stacked import StackedCounts, by_class
from pusu.stats.targets import Targets, subtract_counts

NORMAL_PSEUDOCOUNT = 4.0  # Shrinks each class's mean and variance of normal scores toward 0 and 1.


class Histograms(StackedCounts):
    """Three terms for each bin. A bin's normal score is z = Φ⁻¹(its mid-rank).

    - the log lift of the histogram, smoothed by a Gaussian kernel over ranks
    - ln N(z; the class's mean and variance of z) − ln N(z; 0, 1), which needs fewer rows
    - z itself, which gets a slope for each class, as in logistic regression
    """

    def __init__(self, tables: Sequence[Floats], bandwidths: Sequence[float]) -> None:
        super().__init__(tables)
        self.bandwidths = bandwidths

    @cached
    def ranks(self) -> Floats:
        rows = self.counts.sum(axis=0)
        up_to_here = np.concatenate([rows[span].cumsum() for span in self.spans])
        return (up_to_here - rows / 2) / np.maximum(self.table_sums(rows), 1e-300)

    @cached
    def smoothed_counts(self) -> Floats:
        return smoothed(self.ranks, self.counts, self.spans, self.bandwidths)

    @cached
    def _normal_scores(self) -> Floats:
        from statistics import NormalDist

        ranks, indices = np.unique(self.ranks.clip(1e-9, 1 - 1e-9), return_inverse=True)  # Columns share most ranks.
        return np.fromiter(map(NormalDist().inv_cdf, ranks.tolist()), float)[indices]

    @cached
    def _score_sums(self) -> tuple[Floats, Floats]:
        """Each class's Σz and Σz²."""
        z = self._normal_scores
        return self.table_sums(self.counts * z), self.table_sums(self.counts * z**2)

    def terms(self, cells: Ints, left_out: Floats | None = None) -> Floats:
        z = self._normal_scores[cells]
        rows, sums, squares = (each.take(cells, axis=1) for each in (self.totals, *self._score_sums))
        if left_out is not None:
            lost = by_class(left_out)
            rows, sums, squares = subtract_counts(rows, lost), sums - lost * z, squares - lost * z**2
        rows += NORMAL_PSEUDOCOUNT
        mean = sums / rows
        variance = ((squares + NORMAL_PSEUDOCOUNT) / rows - mean**2).clip(min=0.02)
        normal = 0.5 * (z**2 - (z - mean) ** 2 / variance - np.log(variance))
        lift = self._log_lift(self.smoothed_counts, cells, left_out)
        return np.stack([lift, normal.clip(min=-8), np.broadcast_to(z, normal.shape)])


def have_detail(histograms: StackedCounts) -> Bools:
    """Whether a χ² test finds that the classes' shares differ between the bins, or between runs of 16 or 64 of them."""
    totals = histograms.totals[:, histograms.starts[:-1]]
    shares, classes = totals / np.maximum(totals.sum(axis=0), 1e-300), np.count_nonzero(totals, axis=0)
    found = np.zeros(len(classes), bool)
    for length in 1, 16, 64:
        runs = -(-histograms.sizes // length)
        firsts = np.repeat(histograms.starts[:-1], runs) + length * concatenated_ranges(0 * runs, runs)
        observed = histograms.counts if length == 1 else np.add.reduceat(histograms.counts, firsts, axis=1)
        expected = observed.sum(axis=0) * np.repeat(shares, runs, axis=1) + 1e-300
        chi_squared = np.add.reduceat(((observed - expected) ** 2 / expected).sum(axis=0), np.cumsum(runs) - runs)
        freedom = (runs - 1) * (classes - 1).clip(min=0)
        found |= chi_squared > freedom + 2 * np.sqrt(2 * freedom) + 4
    return found


def log_loss_at_each_bandwidth(counts: Floats, bins: Ints, loo: Targets, weights: Floats) -> Floats:
    """The leave-one-out log loss of one smoothed histogram, whose `counts` are bins × classes, for `BANDWIDTHS`."""
    bins_of_rows, totals = bins, counts.sum(axis=0)
    bins, targets, indices = loo.distinct(bins_of_rows, *counts.shape)
    weights = np.bincount(indices, weights * (bins_of_rows >= 0), len(bins))
    used = np.flatnonzero(weights)
    bins, classes, left_out = bins[used], targets.classes[used], targets.weights[used]
    prior = ratio(totals[classes] - left_out, totals.sum() - left_out).clip(min=1e-9)
    tables = at_each_bandwidth(mid_ranks(counts.sum(axis=1)), counts.T)
    in_class = tables.reshape(len(tables), -1).take(classes * np.int64(len(counts)) + bins, axis=1) - left_out
    in_bin = tables.sum(axis=1).take(bins, axis=1) - left_out
    return -np.log((in_class.clip(min=0) + prior) / (in_bin.clip(min=0) + 1)) @ weights[used]
