"""Numbers as keys, on a grid that doesn't depend on the data, so that any two models merge.

A key is the top 48 bits of the float: about eleven significant digits, until `CountTable` has to drop some.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.stats.arrays import Floats, Ints, ratio, run_starts
from pusu.stats.count_table import CLASS_BITS, CLASS_MASK, KEY_MASK, CountTable
from pusu.stats.targets import Targets, runs

_HALF = 1 << CLASS_BITS - 1
_LARGEST = 1e300
_INFINITY = 0x7FF << 52  # The key of infinity.
_CELLS_AT_ONCE = 1 << 16
_NO_ROWS = CountTable(np.zeros(1, np.int64), np.zeros(1), dropped=0)  # Stands in for an empty grid: it has one bin.


def keys_of(numbers: Floats) -> Ints:
    """Keys that sort in the same order as the numbers. The key of NaN is arbitrary."""
    keys = np.minimum(np.abs(numbers), _LARGEST).view(np.int64)
    keys *= numbers.view(np.int64) >> 63 | 1
    keys += _HALF
    keys &= KEY_MASK
    return keys


def count_grids(columns: Sequence[Floats], targets: Targets) -> Iterator[CountTable]:
    """The counts of each column's numbers, by key and class. NaN is not counted."""
    rows, labels = len(targets.classes), targets.classes if targets.unweighted else targets.ranks
    step = max(1, _CELLS_AT_ONCE // (rows + 1))
    for some in (columns[start : start + step] for start in range(0, len(columns), step)):
        # A NaN gets a key above every number's, and another in each column. With one more NaN at the end of each, all
        # the columns can be counted in one pass, and then told apart.
        numbers, end_keys = np.empty((len(some), rows + 1)), _INFINITY + (np.arange(len(some)) << CLASS_BITS)
        numbers[:, -1] = np.nan
        np.stack(some, out=numbers[:, :-1])
        entries = keys_of(numbers)
        np.copyto(entries, end_keys[:, None], where=np.isnan(numbers))
        entries[:, :-1] |= labels
        entries.sort()
        counted = runs(entries.ravel()) if targets.unweighted else targets.count_ranked(entries.ravel())
        ends = np.flatnonzero(counted.cells >= _INFINITY)
        firsts = counted.cells[ends].searchsorted(end_keys)
        for start, stop in zip([0, *(ends[firsts[1:] - 1] + 1).tolist()], ends[firsts].tolist(), strict=True):
            yield CountTable(counted.cells[start:stop], counted.counts[start:stop], dropped=0)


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
        edges, counts, first_keys = next(quantile_bins([grid], classes, max_bins))
        grid = replace(grid)  # A copy, so that what is cached on it here, which is larger than its cells, is freed.
        totals, width = grid.key_totals, 1 << CLASS_BITS + (grid.dropped or 0)
        numbers = _number(grid.keys + (width // 2 - _HALF))
        in_bin = np.repeat(counts.sum(axis=1), np.diff(first_keys, append=len(numbers)))
        centres = np.add.reduceat(totals / in_bin * numbers, first_keys)
        return cls(edges, centres, np.ascontiguousarray(counts), numbers)

    @classmethod
    def between(cls, grid: CountTable, classes: int, edges: Floats) -> "Bins":
        """Bins with the given edges, whether or not each bin has rows."""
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


def quantile_bins(grids: Sequence[CountTable], classes: int, max_bins: int) -> Iterator[tuple[Floats, Floats, Ints]]:
    """For each grid: the edges of its bins, their counts as bins × classes, and the index of each bin's first key."""
    grids = [grid if len(grid.cells) else _NO_ROWS for grid in grids]
    blocks = np.cumsum([len(grid.cells) for grid in grids]) // _CELLS_AT_ONCE
    for start, stop in pairwise([*np.flatnonzero(run_starts(blocks)).tolist(), len(grids)]):
        if stop - start > 1 or len(grids[start].cells) < 8 * classes * max_bins:
            yield from _quantile_bins_at_once(grids[start:stop], classes, max_bins)
            continue
        # A large grid keeps its bins, as training asks for them several times, and they add little to its memory.
        known, key = vars(grids[start]), f"bins {classes} {max_bins}"
        yield known.get(key) or known.setdefault(key, next(_quantile_bins_at_once([grids[start]], classes, max_bins)))


def _quantile_bins_at_once(
    grids: Sequence[CountTable], classes: int, max_bins: int
) -> Iterator[tuple[Floats, Floats, Ints]]:
    cells, counts = np.concatenate([grid.cells for grid in grids]), np.concatenate([grid.counts for grid in grids])
    cell_ends = np.cumsum([0, *(len(grid.cells) for grid in grids)])
    starts_key = run_starts(cells >> CLASS_BITS)
    starts_key[cell_ends[:-1]] = True
    key_starts = np.flatnonzero(starts_key)
    totals, key_ends = np.add.reduceat(counts, key_starts), key_starts.searchsorted(cell_ends)
    starts_bin = np.ones(len(totals), bool)
    for start, stop in pairwise(key_ends.tolist()):
        if stop - start > max_bins:
            quantiles = (mid_ranks(totals[start:stop]) * max_bins).astype(int)
            np.greater(quantiles[1:], quantiles[:-1], out=starts_bin[start + 1 : stop])
    first_keys = np.flatnonzero(starts_bin)
    first_cells, bin_ends, size = key_starts[first_keys], first_keys.searchsorted(key_ends), len(first_keys)
    places = np.repeat(np.arange(size), np.diff(first_cells, append=len(cells))) + (cells & CLASS_MASK) * size
    by_class = np.bincount(places, counts, classes * size).reshape(classes, size)

    # An edge lies halfway between the numbers on its two sides, and outside the intervals that their keys stand for.
    width = np.repeat([1 << CLASS_BITS + (grid.dropped or 0) for grid in grids], np.diff(bin_ends))
    below, above = (cells[first_cells - 1] & KEY_MASK) - _HALF, (cells[first_cells] & KEY_MASK) - _HALF
    below[bin_ends[:-1]] = above[bin_ends[:-1]]  # A grid's first bin has no edge below it.
    middles = _number(below + width // 2) / 2 + _number(above + width // 2) / 2
    edges = middles.clip(_number(below + width), _number(above))
    for (start, stop), first in zip(pairwise(bin_ends.tolist()), key_ends.tolist(), strict=False):
        yield edges[start + 1 : stop], by_class[:, start:stop].T, first_keys[start:stop] - first


def mid_ranks(totals: Floats) -> Floats:
    """For ordered counts, the fraction of their sum that lies below the middle of each."""
    return (totals.cumsum() - totals / 2) / max(totals.sum(), 1e-300)


def quantile_cuts(rows: Floats, bins: int) -> list[int]:
    """The groups after which to cut for bins of equal size. A group larger than a bin counts as just one bin."""
    if len(rows) <= bins:
        return list(range(len(rows) - 1))
    bin_size = rows.sum() / bins
    for _ in range(bins):
        bin_size, before = np.minimum(rows, bin_size).sum() / bins, bin_size
        if bin_size == before:
            break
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
    """Finds numbers' bins, −1 for NaN. It is given the edges of one column, or of several."""

    def __init__(self, *edges: Floats) -> None:
        self.sizes = [len(own) + 1 for own in edges]  # Each column's number of bins.
        self._edges = np.full((len(edges), 1 << max(map(len, edges)).bit_length()), np.nan)
        for padded, own in zip(self._edges, edges, strict=True):
            padded[: len(own)] = own

    def __call__(self, numbers: Floats) -> Ints:
        return next(self.each([numbers]))

    def each(self, columns: Sequence[Floats]) -> Iterator[Ints]:
        step = max(1, _CELLS_AT_ONCE // (len(columns[0]) + 1))
        for start in range(0, len(columns), step):
            numbers = np.array(columns[start : start + step], float)
            bins = np.zeros(numbers.shape, np.int32)
            _locate(numbers, self._edges[start : start + step], bins)
            yield from bins


@kernel
def _locate(numbers: Floats, edges: Floats, bins: Ints) -> None:
    """A binary search without branches, a level at a time.

    Each array has a line for each column. Those of `edges` are padded with NaN to a power of two.
    """
    for column in range(len(numbers)):
        own_numbers, own_edges, own_bins, step = numbers[column], edges[column], bins[column], edges.shape[1] // 2
        while step:
            for row in range(len(own_numbers)):
                own_bins[row] += step * (own_edges[np.uint32(own_bins[row] + step - 1)] <= own_numbers[row])
            step //= 2
        for row in range(len(own_numbers)):
            own_bins[row] -= own_numbers[row] != own_numbers[row]


@numpy_fallback_for(_locate)
def _locate_in_numpy(numbers: Floats, edges: Floats, bins: Ints) -> None:
    starts, step = np.arange(0, edges.size, edges.shape[1])[:, None], edges.shape[1] // 2
    places, edges = starts + bins, edges.ravel()
    while step:
        places += step * (edges[step - 1 :].take(places) <= numbers)
        step //= 2
    bins[:] = places - starts - np.isnan(numbers)
