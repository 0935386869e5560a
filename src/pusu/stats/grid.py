"""Numbers as keys, on a grid that doesn't depend on the data, so that any two models merge.

A key is the top 48 bits of the float: about eleven significant digits, until `CountTable` has to drop some.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import CLASS_BITS, KEY_MASK, CountTable

_HALF = 1 << CLASS_BITS - 1
_LARGEST = 1e300


def keys_of(numbers: Floats) -> Ints:
    """Keys that sort in the same order as the numbers. The key of NaN is arbitrary."""
    keys = np.abs(numbers).clip(max=_LARGEST).view(np.int64)
    keys *= numbers.view(np.int64) >> 63 | 1
    keys += _HALF
    keys &= KEY_MASK
    return keys


def _number(places: Ints) -> Floats:
    return np.copysign(np.abs(places).view(np.float64), places)


class Bins(NamedTuple):
    """A grid regrouped into quantile bins. A number's bin is the count of edges at or below it."""

    edges: Floats
    centres: Floats  # The mean of each bin's numbers.
    counts: Floats  # Bins × classes.
    learned: Floats  # The distinct numbers, in order.

    @classmethod
    def of(cls, grid: CountTable, classes: int, max_bins: int) -> "Bins":
        if not len(grid.cells):
            return cls(np.empty(0), np.zeros(1), np.zeros((1, classes)), np.zeros(1))
        grid = replace(grid)  # A copy, so that what is cached on it here, which is larger than its cells, is freed.
        keys, totals, width = grid.keys, grid.key_totals, 1 << CLASS_BITS + (grid.dropped or 0)
        numbers = _number(keys + (width // 2 - _HALF))
        starts_bin = np.ones(len(keys), bool)
        if len(keys) > max_bins:
            starts_bin[1:] = np.diff((mid_ranks(totals) * max_bins).astype(int)) > 0
        groups, firsts = np.cumsum(starts_bin) - 1, np.flatnonzero(starts_bin)[1:]
        middles = numbers[firsts - 1] / 2 + numbers[firsts] / 2
        edges = middles.clip(_number(keys[firsts - 1] + (width - _HALF)), _number(keys[firsts] - _HALF))
        centres = np.bincount(groups, totals / np.bincount(groups, totals)[groups] * numbers)
        return cls(edges, centres, grid.grouped(groups, len(centres), classes), numbers)

    @classmethod
    def between(cls, grid: CountTable, classes: int, edges: Floats) -> "Bins":
        """With these edges, whether or not each bin has rows."""
        learned = cls.of(grid, classes, 1).learned
        groups, size = np.searchsorted(keys_of(edges), grid.keys, "right"), len(edges) + 1
        counts, firsts = grid.grouped(groups, size, classes), np.append(edges[0] - max(abs(edges[0]), 1), edges)
        means = ratio(np.bincount(groups, grid.key_totals * learned[: len(groups)], size), counts.sum(axis=1), firsts)
        return cls(
            edges,
            means.clip(np.append(-np.inf, edges), np.append(np.nextafter(edges, -np.inf), np.inf)),
            counts,
            learned,
        )


def mid_ranks(totals: Floats) -> Floats:
    """For ordered counts, the fraction of their sum that lies below the middle of each."""
    return (np.cumsum(totals) - totals / 2) / max(totals.sum(), 1e-300)


def quantile_cuts(rows: Floats, bins: int) -> list[int]:
    """The groups after which to cut for bins of equal size. A group larger than a bin counts as just one bin."""
    if len(rows) <= bins:
        return list(range(len(rows) - 1))
    bin_size = rows.sum() / bins
    for _ in range(bins):
        bin_size = np.minimum(rows, bin_size).sum() / bins
    capped = np.minimum(rows, bin_size)
    return np.flatnonzero(np.diff((np.cumsum(capped) - capped / 2) // bin_size)).tolist()


def quantile_edges(numbers: Floats, bins: int) -> list[float]:
    """Edges for up to so many bins of about equal counts. Each is a round number between two of the numbers."""
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    apart = np.flatnonzero(np.diff(distinct) > 1e-9 * np.abs(distinct[1:]))  # Closer numbers differ by rounding.
    cuts = apart[quantile_cuts(np.add.reduceat(counts, np.append(0, apart + 1)) * 1.0, bins)] if len(apart) else apart
    low, high = distinct[cuts], distinct[cuts + 1]
    middle, step = low / 2 + high / 2, 10.0 ** np.floor(np.log10(0.9 * (high / 2 - low / 2) * 2))
    return [float(f"{edge:.13g}") for edge in (np.round(middle / step) * step).tolist()]


class Locator:
    """Finds numbers' bins, −1 for NaN."""

    def __init__(self, edges: Floats) -> None:
        self._edges = np.full(1 << len(edges).bit_length(), np.nan)
        self._edges[: len(edges)] = edges

    def __call__(self, numbers: Floats) -> Ints:
        bins = np.zeros(len(numbers), np.int32)
        _locate(numbers, self._edges, bins)
        return bins


@kernel
def _locate(numbers: Floats, edges: Floats, bins: Ints) -> None:
    """A binary search without branches, a level at a time. `edges` is padded with NaN to a power of two."""
    step = len(edges) // 2
    while step:
        for row in range(len(numbers)):
            bins[row] += step * (edges[np.uint32(bins[row] + step - 1)] <= numbers[row])
        step //= 2
    for row in range(len(numbers)):
        bins[row] -= numbers[row] != numbers[row]


@numpy_fallback_for(_locate)
def _locate_in_numpy(numbers: Floats, edges: Floats, bins: Ints) -> None:
    bins[:] = edges.searchsorted(numbers, "right")
    bins[np.isnan(numbers)] = -1
