"""Scores for rows and classes, stored once for each distinct cell."""

from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.stats.arrays import Bools, Floats, Ints

_ONE_START = np.zeros(1, np.int64)
_NUMBERS_AT_ONCE = 1 << 16


class ScoreTable(NamedTuple):
    """A row's score for a class is `table[cells[row], class]`. A cell of −1 means that the row has no evidence."""

    cells: Ints
    table: Floats

    @classmethod
    def by_row(cls, table: Floats, known: Bools) -> "ScoreTable":
        """Makes a score table from a table that has one entry for every row."""
        return cls(np.where(known, np.arange(len(known), dtype=np.int32), np.int32(-1)), table)

    def add_to(self, scores: Floats) -> None:
        _add(self.cells[None], _ONE_START, np.ascontiguousarray(self.table, float), scores)

    def dense(self) -> Floats:
        """Rows × classes, or terms × rows × classes."""
        zeros = np.zeros((*self.table.shape[:-2], 1, self.table.shape[-1]))
        return np.concatenate([self.table, zeros], axis=-2).take(self.cells, axis=-2)


class StackedScores(NamedTuple):
    """The scores of several features' cells, end to end, as cells × classes."""

    table: Floats
    starts: Ints  # Where each feature's cells begin.

    @property
    def tables(self) -> list[Floats]:
        return np.split(self.table, self.starts[1:])

    def add_to(self, scores: Floats, cells: Ints) -> None:
        """`cells` is features × rows, with −1 where a feature has no evidence."""
        _add(cells, self.starts, self.table, scores)


@kernel
def _add(cells: Ints, starts: Ints, table: Floats, scores: Floats) -> None:
    for feature in range(len(cells)):
        own_cells, own_table = cells[feature], table[starts[feature] :]
        for row in range(len(own_cells)):
            if own_cells[row] >= 0:
                for k in range(scores.shape[1]):
                    scores[row, k] += own_table[np.uint32(own_cells[row]), k]


@numpy_fallback_for(_add)
def _add_in_numpy(cells: Ints, starts: Ints, table: Floats, scores: Floats) -> None:
    step = max(1, _NUMBERS_AT_ONCE // (scores.size + 1))
    for first in range(0, len(cells) if len(table) else 0, step):
        some = cells[first : first + step]
        found = table.take(some + starts[first : first + step, None], axis=0, mode="clip")
        found[np.nonzero(some < 0)] = 0
        for each in found:
            scores += each
