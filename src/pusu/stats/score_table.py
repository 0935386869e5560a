"""Scores for rows and classes, stored once for each distinct cell."""

from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.stats.arrays import Bools, Floats, Ints


class ScoreTable(NamedTuple):
    """A row's score for a class is `table[cells[row], class]`. A cell of −1 means that the row has no evidence."""

    cells: Ints
    table: Floats

    @classmethod
    def by_row(cls, table: Floats, known: Bools) -> "ScoreTable":
        """Makes a score table from a table that has one entry for every row."""
        return cls(np.where(known, np.arange(len(known), dtype=np.int32), np.int32(-1)), table)

    def add_to(self, scores: Floats) -> None:
        _add(self.cells, np.ascontiguousarray(self.table, float), scores)

    def dense(self) -> Floats:
        """Rows × classes, or terms × rows × classes."""
        zeros = np.zeros((*self.table.shape[:-2], 1, self.table.shape[-1]))
        return np.concatenate([self.table, zeros], axis=-2).take(self.cells, axis=-2)


@kernel
def _add(cells: Ints, table: Floats, scores: Floats) -> None:
    for row in range(len(cells)):
        if cells[row] >= 0:
            for k in range(scores.shape[1]):
                scores[row, k] += table[cells[row], k]


@numpy_fallback_for(_add)
def _add_in_numpy(cells: Ints, table: Floats, scores: Floats) -> None:
    if cells.min(initial=0) >= 0:
        scores += table.take(cells, axis=0)
    elif len(table):
        np.add(scores, table.take(cells, axis=0), out=scores, where=(cells >= 0)[:, None])
