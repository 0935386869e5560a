"""The one form in which everything is counted: a sparse table of (key, class) cells that adds and subtracts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise, starmap

import numpy as np
import polars as pl

from pusu.base.cached import PicklesFieldsOnly, cached
from pusu.base.jit import kernel, numpy_fallback_for
from pusu.stats.arrays import Bools, Floats, Ints, concatenated_ranges, run_starts
from pusu.stats.vocabulary import Vocabulary

CLASS_BITS = 16
CLASS_MASK = (1 << CLASS_BITS) - 1
KEY_MASK = ~CLASS_MASK
ALL_CLASSES = CLASS_MASK  # In place of a class's index, in a table whose every cell is a sum over all the classes.
MAX_GRID_KEYS = 65_536  # With fewer, the latitudes within one city would merge in a worldwide column.
MAX_CELLS = 8_000_000
CELLS_PER_PART = 1 << 16
ROUNDING = 1e-9  # A difference smaller than this fraction of the count is rounding error, and becomes 0.


class NegativeCount(Exception):
    """A subtraction would leave a cell below zero. The arguments are that cell's key and class."""


@dataclass(frozen=True, eq=False)
class CountTable(PicklesFieldsOnly):
    """Counts by key and class.

    `cells` are sorted 64-bit integers: a key in the top 48 bits, and the index of a class in the others.

    A key stands for a value, a word or an interval of numbers. Cells that count 0 are not kept.
    """

    cells: Ints
    counts: Floats
    vocabulary: Vocabulary | None = None  # The keys' spellings, if the keys are hashes.
    dropped: int | None = None  # On a grid of numbers: how many low bits of each key were dropped.
    signed: bool = False  # Whether the values are sums, which may be negative.
    partial: bool = False  # Some learned rows are not in here, so forgetting can't be exact.

    @cached
    def starts(self) -> Ints:
        """Where each key's cells begin, and then where the last one's end."""
        return _starts(self.cells)

    @cached
    def keys(self) -> Ints:
        return self.cells[self.starts[:-1]] & KEY_MASK

    @cached
    def classes(self) -> Ints:
        return self.cells.astype(np.uint16)

    @cached
    def key_totals(self) -> Floats:
        return self.by_key(self.counts)

    @property
    def pooled(self) -> bool:
        return len(self.cells) > 0 and self.cells[0] & CLASS_MASK == ALL_CLASSES

    @cached
    def _by_class(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.classes, kind="stable")
        return order, self.classes[order]

    def indices_of_class(self, k: int) -> Ints:
        """Where one class's cells are. After the first call, this takes time only for those."""
        order, classes = self._by_class
        return order[np.searchsorted(classes, np.uint16(k)) : np.searchsorted(classes, np.uint16(k), "right")]

    def parts(self) -> Iterator[tuple[slice, "CountTable"]]:
        """Slices of the cells that split no key, and their tables. Work on one at a time needs little memory."""
        ends = np.searchsorted(self.cells, self.cells[::CELLS_PER_PART] & KEY_MASK).tolist()
        for span in starmap(slice, pairwise([*ends, len(self.cells)])):
            yield span, CountTable(self.cells[span], self.counts[span])

    def by_key(self, values: Floats) -> Floats:
        """Sums a number for each cell into a number for each key."""
        return np.add.reduceat(values, self.starts[:-1]) if len(values) else values

    def by_cell(self, values: Floats) -> Floats:
        """Repeats a number for each key into a number for each cell."""
        return np.repeat(values, np.diff(self.starts))

    def class_totals(self, classes: int, values: Floats | None = None) -> Floats:
        return np.bincount(self.classes, self.counts if values is None else values, classes).astype(float)

    def matrix(self, indices: Ints, classes: int, values: Floats | None = None) -> Floats:
        """The counts (or other values) of the keys at these indices, a row each. An index of −1 gives zeros."""
        rows = np.zeros((len(indices), classes))
        _fill(indices, self.starts, self.classes, self.counts if values is None else values, rows)
        return rows

    def grouped(self, groups: Ints, size: int, classes: int) -> Floats:
        """The counts with a row for each of `size` groups, given each key's group."""
        places = np.repeat(groups, np.diff(self.starts)) * classes + self.classes
        return np.bincount(places, self.counts, size * classes).astype(float).reshape(size, classes)

    def dense(self, size: int, classes: int) -> Floats:
        """For a table whose keys are indices below `size`: the counts, with a row for each index."""
        return self.grouped(self.keys >> CLASS_BITS, size, classes)

    def has_keys_below(self, size: int) -> bool:
        """For a table whose keys are indices: whether all are from 0 to `size` − 1."""
        return all(0 <= int(cell) >> CLASS_BITS < size for cell in (*self.cells[:1], *self.cells[-1:]))

    def at(self, cells: Ints) -> Floats:
        """The counts of these cells, which may be absent."""
        if not len(self.cells):
            return np.zeros(len(cells))
        places = np.searchsorted(self.cells, cells).clip(max=len(self.cells) - 1)
        return np.where(self.cells[places] == cells, self.counts[places], 0.0)

    def spellings(self) -> list[str]:
        """Each key's spelling. A key that has none, such as a matrix's column, is spelled as its number."""
        if self.vocabulary is None:
            return list(map(str, (self.keys >> CLASS_BITS).tolist()))
        if len(self.vocabulary.keys) > 1000:
            return list(chain.from_iterable(self.vocabulary.strings_of(self.keys)))
        return _spelled(self.vocabulary, self.keys)

    def spelled(self) -> pl.Series:
        if self.vocabulary is None:
            return pl.Series(self.keys >> CLASS_BITS).cast(pl.String)
        return pl.Series(self.spellings(), dtype=pl.String)

    def spelled_at(self, indices: Ints) -> list[str]:
        """The spellings of a few keys, without decoding the others."""
        keys = self.keys[indices]
        if self.vocabulary is None:
            return list(map(str, (keys >> CLASS_BITS).tolist()))
        return _spelled(self.vocabulary.only(np.isin(self.vocabulary.keys, keys)), keys)

    def relabelled(self, indices: Ints) -> "CountTable":
        """Gives class i the index `indices[i]`, in the same order as before. A class that gets −1 is removed."""
        if self.pooled:
            return self
        classes = indices[self.classes]
        moved = replace(self, cells=self.cells & KEY_MASK | classes)
        return moved if indices.min(initial=0) >= 0 else moved._only(classes >= 0)

    def __add__(self, other: "CountTable") -> "CountTable":
        return self.unbounded_sum(other).bounded()

    def unbounded_sum(self, other: "CountTable") -> "CountTable":
        return self._combined(other, 1.0)

    def __sub__(self, other: "CountTable") -> "CountTable":
        left = self._combined(other, -1.0)
        below = (left.counts < 0) & (not self.signed)
        if below.any() and not left.partial:
            raise NegativeCount(left.cells[below][0] & KEY_MASK, left.classes[below][0])
        return left._only(~below)

    def bounded(self) -> "CountTable":
        """The table within its size limit: a grid is coarsened, and a table of counts loses its rarest keys."""
        if self.dropped is not None:
            if len(self.cells) <= MAX_GRID_KEYS or _count_keys(self.cells) <= MAX_GRID_KEYS:
                return self
            differences = (self.keys[1:] ^ self.keys[:-1]).view(np.uint64)
            widest_to_close = int(np.partition(differences, -MAX_GRID_KEYS)[-MAX_GRID_KEYS])
            return self.coarsened(widest_to_close.bit_length() - CLASS_BITS)
        if len(self.cells) <= MAX_CELLS or self.signed:
            return self
        return replace(self._only(self._commonest(MAX_CELLS * 3 // 4)), partial=True)

    def _commonest(self, size: int) -> Bools:
        """Marks `size` cells: those of the keys with the highest totals. A tie goes to the first."""
        totals = np.empty(len(self.cells))
        for span, part in self.parts():
            totals[span] = part.by_cell(part.key_totals)
        lowest = np.partition(totals, -size)[-size]
        kept, tied = totals > lowest, totals == lowest
        del totals
        kept[np.flatnonzero(tied)[: size - np.count_nonzero(kept)]] = True
        return kept

    def _combined(self, other: "CountTable", sign: float) -> "CountTable":
        if self.dropped != other.dropped:
            dropped = max(self.dropped or 0, other.dropped or 0)
            return self.coarsened(dropped)._combined(other.coarsened(dropped), sign)
        room = len(self.cells) + len(other.cells)
        cells, counts = np.empty(room, np.int64), np.empty(room)
        size = _merge(self.cells, self.counts, other.cells, other.counts, sign, cells, counts)
        both = (
            self.vocabulary and other.vocabulary and self.vocabulary.joined(other.vocabulary, _count_keys(cells[:size]))
        )
        vocabulary = both or self.vocabulary or other.vocabulary
        return CountTable(
            cells[:size], counts[:size], vocabulary, self.dropped, self.signed, self.partial or other.partial
        )

    def coarsened(self, dropped: int) -> "CountTable":
        if dropped == self.dropped:
            return self
        cells, counts = self.cells & (-1 << CLASS_BITS + dropped | CLASS_MASK), self.counts.copy()
        size = _sort_and_sum(cells, counts)
        return replace(self, cells=cells[:size], counts=counts[:size], dropped=dropped)

    def _only(self, kept: Bools) -> "CountTable":
        left = replace(self, cells=self.cells[kept], counts=self.counts[kept])
        vocabulary = self.vocabulary and self.vocabulary.only(np.isin(self.vocabulary.keys, left.keys))
        return replace(left, vocabulary=vocabulary)  # A forgotten word is not kept.


Tables = Mapping[str, CountTable]  # One feature's counts, by name.


def _spelled(vocabulary: Vocabulary, keys: Ints) -> list[str]:
    spellings = dict(zip(vocabulary.keys.tolist(), vocabulary.strings(), strict=True))
    return [spellings[key] for key in keys.tolist()]


def _starts(cells: Ints) -> Ints:
    edges = np.ones(len(cells) + 1, bool)
    np.greater((cells[1:] ^ cells[:-1]).view(np.uint64), CLASS_MASK, out=edges[1:-1])
    return np.flatnonzero(edges)


@kernel
def _count_keys(cells: Ints) -> int:
    """`len(keys)` without building the array. Every addition of two large grids needs it."""
    keys = min(len(cells), 1)
    for index in range(len(cells) - 1):
        keys += cells[index] >> CLASS_BITS != cells[index + 1] >> CLASS_BITS
    return keys


@numpy_fallback_for(_count_keys)
def _count_keys_in_numpy(cells: Ints) -> int:
    return int(np.count_nonzero(run_starts(cells >> CLASS_BITS)))


@kernel
def _fill(indices: Ints, starts: Ints, classes: Ints, values: Floats, rows: Floats) -> None:
    """Writes the cells of key `indices[row]` into `rows[row]`."""
    for row in range(len(indices)):
        if indices[row] >= 0:
            for cell in range(starts[indices[row]], starts[indices[row] + 1]):
                rows[row, classes[cell]] = values[cell]


@numpy_fallback_for(_fill)
def _fill_in_numpy(indices: Ints, starts: Ints, classes: Ints, values: Floats, rows: Floats) -> None:
    found = np.flatnonzero(indices >= 0)
    lengths = starts[1:][indices[found]] - starts[indices[found]]
    cells = concatenated_ranges(starts[indices[found]], lengths)
    rows[np.repeat(found, lengths), classes[cells]] = values[cells]


@kernel
def _merge(
    left: Ints, left_counts: Floats, right: Ints, right_counts: Floats, sign: float, cells: Ints, counts: Floats
) -> int:
    """Writes `left + sign · right`, both sorted, into `cells` and `counts`, and gives how many cells that makes."""
    i = j = size = 0
    while i < len(left) and j < len(right):
        from_left, from_right = left[i] <= right[j], right[j] <= left[i]
        count = left_counts[i] * from_left + sign * right_counts[j] * from_right
        cells[size], counts[size] = min(left[i], right[j]), count
        # Whole counts cancel exactly. Fractional row weights leave rounding error, which is dropped.
        size += (abs(count) >= 0.5) | (abs(count) > ROUNDING * abs(left_counts[i]) * from_left)
        i += from_left
        j += from_right
    for rest in range(i, len(left)):
        cells[size], counts[size] = left[rest], left_counts[rest]
        size += 1
    for rest in range(j, len(right)):
        cells[size], counts[size] = right[rest], sign * right_counts[rest]
        size += 1
    return size


@numpy_fallback_for(_merge)
def _merge_in_numpy(
    left: Ints, left_counts: Floats, right: Ints, right_counts: Floats, sign: float, cells: Ints, counts: Floats
) -> int:
    both = np.concatenate([left, right])
    order = both.argsort(kind="stable")
    both = both[order]
    starts = run_starts(both)
    after = np.bincount(starts.cumsum() - 1, np.concatenate([left_counts, sign * right_counts])[order])
    both = both[starts]
    if np.abs(after).min(initial=1) >= 0.5:
        cells[: len(both)], counts[: len(both)] = both, after
        return len(both)
    before = np.zeros(len(both))
    before[np.searchsorted(both, left)] = left_counts
    kept = (np.abs(after) >= 0.5) | (np.abs(after) > ROUNDING * np.abs(before))
    kept |= both > min(left[-1], right[-1]) if len(left) and len(right) else True
    size = int(np.count_nonzero(kept))
    cells[:size], counts[:size] = both[kept], after[kept]
    return size


@kernel
def _sort_and_sum(cells: Ints, counts: Floats) -> int:
    """Sorts and sums, in place, cells that are in order of key but not of class. Gives how many are left."""
    size = 0
    for index in range(len(cells)):
        cell, count, place = cells[index], counts[index], size
        while place > 0 and cells[place - 1] > cell:
            place -= 1
        if place > 0 and cells[place - 1] == cell:
            counts[place - 1] += count
            continue
        for later in range(size, place, -1):
            cells[later], counts[later] = cells[later - 1], counts[later - 1]
        cells[place], counts[place] = cell, count
        size += 1
    return size
