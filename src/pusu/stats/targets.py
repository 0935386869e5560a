"""The labels of some rows, their weights, and the methods that count them or leave them out."""

from dataclasses import dataclass

import numpy as np

from pusu.base.cached import cached
from pusu.base.jit import kernel, numpy_fallback_for
from pusu.stats.arrays import Bools, Floats, Ints, run_starts
from pusu.stats.count_table import CLASS_MASK, KEY_MASK, ROUNDING, CountTable

MAX_ROWS = CLASS_MASK + 1  # While rows are counted, each one's number sits where its class will.


@dataclass(frozen=True, eq=False)
class Targets:
    classes: Ints  # For each row, the index of its class.
    weights: Floats  # How many times each row is counted, or left out.

    def __getitem__(self, rows: slice | Ints | Bools) -> "Targets":
        return Targets(self.classes[rows], self.weights[rows])

    @cached
    def order(self) -> Ints:
        """The rows, by class."""
        return np.argsort(self.classes.astype(np.uint16), kind="stable")

    @cached
    def ranks(self) -> Ints:
        """Each row's place in `order`. Sorting `key | rank` brings a cell's rows together, with no slow argsort."""
        ranks = np.empty(len(self.order), np.int64)
        ranks[self.order] = np.arange(len(ranks))
        return ranks

    @cached
    def _ranked(self) -> "Targets":
        return self[self.order]

    @cached
    def unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @cached
    def all_rows(self) -> CountTable:
        return self.totals()

    def count_keys(self, keys: Ints, present: Bools) -> CountTable:
        """Counts one key for each row in which it is present."""
        entries = keys | (self.classes if self.unweighted else self.ranks)
        if not present.all():
            entries = entries[present]
        entries.sort()
        return runs(entries) if self.unweighted else self.count_ranked(entries)

    def count_codes(self, codes: Ints, keys: Ints) -> CountTable:
        """Counts one key for each row, which is `keys[code]`. A code of −1 is missing."""
        classes = int(self.classes.max()) + 1
        if len(keys) * classes > 4 * len(codes):
            return self.count_keys(np.append(keys, 0)[codes], codes >= 0)
        order = np.argsort(keys)
        counts, cells = self.table(codes, len(keys), classes)[order], keys[order, None] | np.arange(classes)
        return CountTable(cells[counts > 0], counts[counts > 0])

    def table(self, codes: Ints, size: int, classes: int) -> Floats:
        """The rows' weight by code and class, for `size` codes. A code of −1 is missing."""
        table = np.zeros((size + 1, classes))
        _sum_weights(codes, self.classes, self.weights, table)
        return table[1:]

    def count_ranked(self, entries: Ints, amounts: Floats | None = None) -> CountTable:
        """Counts sorted entries of `key | rank`, each for its row's weight times its amount."""
        cells, counts = np.empty(len(entries), np.int64), np.empty(len(entries))
        amounts = np.empty(0) if amounts is None else amounts
        size = _sum_cells(entries, amounts, self._ranked.classes, self._ranked.weights, cells, counts)
        return CountTable(cells[:size], counts[:size])

    def totals(self, amounts: Floats | Bools | float = 1.0) -> CountTable:
        """A table of one key: the sum of an amount for each row."""
        totals = np.bincount(self.classes, self.weights * amounts).astype(float)
        return CountTable(np.flatnonzero(totals), totals[totals != 0])

    def distinct(self, codes: Ints, size: int, classes: int) -> tuple[Ints, "Targets", Ints]:
        """Codes and targets without most repeats, and each row's index among them. A code of −1 may get any index.

        A leave-one-out term depends only on a row's code, class and weight, so it can be worked out once for these.
        """
        grid = size * classes
        odd = np.flatnonzero(self.weights != self.weights[:1])
        if 2 * (grid + len(odd)) > len(codes):
            return codes, self, np.arange(len(codes))
        every_code, every_class = np.divmod(np.arange(grid), classes)
        indices = codes.clip(min=0).astype(np.intp) * classes + self.classes
        indices[odd] = grid + np.arange(len(odd))
        weights = np.append(np.full(grid, self.weights[0]), self.weights[odd])
        return np.append(every_code, codes[odd]), Targets(np.append(every_class, self.classes[odd]), weights), indices

    def subtract_from(self, counts: Floats, amounts: Floats | Bools | float = 1.0) -> Floats:
        """For each row, its row of `counts` (or the only one) with its own amount taken from its own class."""
        left = np.array(np.broadcast_to(counts, (len(self.classes), counts.shape[-1])), order="C")
        own = np.arange(len(left)), self.classes
        left[own] = subtract_counts(left[own], self.weights * amounts)
        return left


def runs(entries: Ints) -> CountTable:
    """Run-length encodes sorted entries. The entries are overwritten."""
    counts = np.empty(len(entries))
    size = _count_runs(entries, counts)
    return CountTable(entries[:size], counts[:size])


def subtract_counts(counts: Floats, amounts: Floats) -> Floats:
    """A difference of counts, with rounding error set to 0."""
    left = counts - amounts
    return np.where(left > ROUNDING * amounts, left, 0.0)


@kernel
def _sum_weights(codes: Ints, classes: Ints, weights: Floats, table: Floats) -> None:
    for row in range(len(codes)):
        table[np.uint32(codes[row] + 1), np.uint32(classes[row])] += weights[row]


@numpy_fallback_for(_sum_weights)
def _sum_weights_in_numpy(codes: Ints, classes: Ints, weights: Floats, table: Floats) -> None:
    table += np.bincount((codes + np.int64(1)) * table.shape[1] + classes, weights, table.size).reshape(table.shape)


@kernel
def _sum_cells(entries: Ints, amounts: Floats, classes: Ints, weights: Floats, cells: Ints, counts: Floats) -> int:
    """Sums entries into cells, and returns how many. `classes` and `weights` are by rank. Empty `amounts` are all 1."""
    size, last, count = np.uint64(0), -1, 0.0
    for index in range(len(entries)):
        rank = np.uint16(entries[index])
        cell = entries[index] & KEY_MASK | classes[rank]
        size += np.uint64(cell != last)
        count = count * (cell == last) + weights[rank] * (amounts[index] if len(amounts) else 1.0)
        cells[size - np.uint64(1)], counts[size - np.uint64(1)], last = cell, count, cell
    return int(size)


@numpy_fallback_for(_sum_cells)
def _sum_cells_in_numpy(
    entries: Ints, amounts: Floats, classes: Ints, weights: Floats, cells: Ints, counts: Floats
) -> int:
    ranks = entries & CLASS_MASK
    every = entries & KEY_MASK | classes[ranks]
    starts = run_starts(every)
    sums = np.bincount(np.cumsum(starts) - 1, weights[ranks] * (amounts if len(amounts) else 1.0))
    cells[: len(sums)], counts[: len(sums)] = every[starts], sums
    return len(sums)


@kernel
def _count_runs(entries: Ints, counts: Floats) -> int:
    size, last, count = np.uint64(0), entries[0] if len(entries) else 0, 0
    for index in range(len(entries)):
        entry = entries[index]
        size += np.uint64(entry != last)
        count = (count & -int(entry == last)) + 1
        entries[size], counts[size], last = entry, count, entry
    return int(size) + 1 if len(entries) else 0


@numpy_fallback_for(_count_runs)
def _count_runs_in_numpy(entries: Ints, counts: Floats) -> int:
    starts = np.flatnonzero(run_starts(entries))
    entries[: len(starts)], counts[: len(starts)] = entries[starts], np.diff(starts, append=len(entries))
    return len(starts)
