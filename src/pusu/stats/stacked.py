"""The count tables of many features, end to end, so that one array operation works out the terms of them all.

Here the classes are the first axis and the cells the last, which is the order that NumPy is fast in.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap

import numpy as np

from pusu.base.cached import cached
from pusu.base.parallel import even_slices
from pusu.stats.arrays import Floats, Ints
from pusu.stats.score_table import StackedScores
from pusu.stats.smoothing import log_lift_from_margins
from pusu.stats.targets import Targets, subtract_counts

_NUMBERS_AT_ONCE = 1 << 16
# A row that is left out is taken from its own class only. So each term has two values: one for a row of another class,
# and one for a row of the class itself.
_FROM_OTHER_AND_OWN_CLASS = np.array([0.0, 1.0])[:, None, None]


class StackedCounts:
    """Count tables, end to end. Their one term is the log lift."""

    def __init__(self, tables: Sequence[Floats]) -> None:
        """Each table is cells × classes."""
        self.sizes = np.array([len(table) for table in tables])
        self.starts = np.append(0, np.cumsum(self.sizes))
        self.counts = np.ascontiguousarray(np.concatenate(tables).T, float)

    @cached
    def spans(self) -> list[slice]:
        """Where each table's cells are."""
        return list(starmap(slice, pairwise(self.starts.tolist())))

    def table_sums(self, values: Floats) -> Floats:
        """For each cell, the sum of the values over all the cells of its table."""
        filled = self.sizes > 0
        return np.repeat(np.add.reduceat(values, self.starts[:-1][filled], axis=-1), self.sizes[filled], axis=-1)

    @cached
    def totals(self) -> Floats:
        return self.table_sums(self.counts)

    def terms(self, cells: Ints, left_out: Floats | None = None) -> Floats:
        """Terms × classes × cells.

        `left_out` has a weight to take from each of these cells. The result then has another axis after the terms: for
        a row that is of another class, and for one that is of the class itself.
        """
        return self._log_lift(self.counts, cells, left_out)[None]

    def _log_lift(self, counts: Floats, cells: Ints, left_out: Floats | None) -> Floats:
        seen, totals = counts.take(cells, axis=1), self.totals.take(cells, axis=1)
        in_cell, all_rows = seen.sum(axis=0), totals.sum(axis=0)
        if left_out is not None:
            seen, totals = (subtract_counts(each, by_class(left_out)) for each in (seen, totals))
            in_cell, all_rows = np.maximum(in_cell - left_out, seen), np.maximum(all_rows - left_out, totals)
        return log_lift_from_margins(seen, in_cell, totals, all_rows)

    def scores(self, weights: Sequence[Floats]) -> StackedScores:
        """For each table, the sum of its terms under its weights, which are terms × classes."""
        terms = self.terms(np.arange(self.starts[-1]))
        terms *= np.repeat(np.stack(weights, axis=-1), self.sizes, axis=-1)
        return StackedScores(np.ascontiguousarray(terms.sum(axis=0).T), self.starts[:-1])

    def held_out_terms(self, cells: Ints, loo: Targets, dtype: type = float) -> Iterator[Floats]:
        """For each table, the leave-one-out terms of some rows, as terms × rows × classes.

        `cells` is tables × rows. A cell of −1 gets arbitrary terms.
        """
        for block in self._held_out_blocks(cells, loo, dtype):
            yield from block.transpose(2, 0, 3, 1)

    def held_out_scores(self, cells: Ints, loo: Targets, weights: Sequence[Floats]) -> Floats:
        """The sum of those terms over all the tables, under each one's weights, as rows × classes."""
        scores, start = np.zeros((len(self.counts), cells.shape[1])), 0
        for block in self._held_out_blocks(cells, loo, float):
            tables, start = slice(start, start + block.shape[2]), start + block.shape[2]
            block *= cells[tables] >= 0
            scores += np.einsum("tkfr,ftk->kr", block, np.array(weights[tables]))
        return scores.T

    def _held_out_blocks(self, cells: Ints, loo: Targets, dtype: type) -> Iterator[Floats]:
        """Terms × classes × tables × rows, for some of the tables at a time.

        Rows with the same cell and weight have the same terms. So those of the usual weight are worked out once for
        each cell, and only the others once for each row.
        """
        size, classes, rows = int(self.starts[-1]), len(self.counts), len(loo.weights)
        if not size or not rows:
            yield np.zeros((len(self.terms(np.arange(0))), classes, *cells.shape))
            return
        usual = np.partition(loo.weights, rows // 2)[rows // 2]
        unusual = np.flatnonzero(loo.weights != usual)
        if size + len(cells) * len(unusual) > cells.size:
            size, unusual = 0, np.arange(rows)
        usual_terms = self._terms_in_parts(np.arange(size), np.full(size, usual), dtype)
        for some in even_slices(len(cells), max(1, _NUMBERS_AT_ONCE // (classes * len(unusual) + 1))):
            entries = (cells[some] + self.starts[some, None]).clip(0, self.starts[-1] - 1)
            left_out = np.tile(loo.weights[unusual], len(entries))
            table = np.concatenate(
                [*usual_terms, *self._terms_in_parts(entries[:, unusual].ravel(), left_out, dtype)], -1
            )
            entries[:, unusual] = np.arange(size, table.shape[-1]).reshape(len(entries), -1)
            other_class, own_class = np.ascontiguousarray(table[:, 0]), table[:, 1].reshape(len(table), -1)
            own_starts = loo.classes * np.int64(table.shape[-1])
            for span in even_slices(len(entries), max(1, _NUMBERS_AT_ONCE // (classes * rows))):
                own = entries[span]
                block = other_class.take(own, axis=-1)
                places = loo.classes * np.int64(own.size) + np.arange(own.size).reshape(own.shape)
                for term, own_terms in zip(block, own_class, strict=True):
                    term.ravel()[places] = own_terms.take(own_starts + own)
                yield block

    def _terms_in_parts(self, cells: Ints, left_out: Floats, dtype: type) -> list[Floats]:
        """Working out terms takes several times their memory."""
        spans = even_slices(len(cells), max(1, _NUMBERS_AT_ONCE // len(self.counts))) if len(cells) else []
        return [self.terms(cells[span], left_out[span]).astype(dtype, copy=False) for span in spans]


def by_class(left_out: Floats) -> Floats:
    """What a class loses when rows of these weights are left out: 2 × 1 × rows, as in `StackedCounts.terms`."""
    return _FROM_OTHER_AND_OWN_CLASS * left_out
