"""A categorical column: a count for each value and class."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from pusu.base.cached import cached
from pusu.data.batch import Batch
from pusu.kinds.cells import ValueGroups, ValueIndex, Values, natural_key, without_unused
from pusu.kinds.groups import StackedGroup
from pusu.kinds.kind import FeatureSpec, Kind
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import CLASS_BITS, CountTable, Tables
from pusu.stats.targets import Targets, subtract_counts
from pusu.stats.vocabulary import Vocabulary, keys_of_strings


class Category(Kind):
    """A categorical column. Its counts stay sparse, since values × classes can be far more than the rows."""

    input_type = "category"
    filled_table = "values"
    group_class = StackedGroup

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        codes, values = without_unused(cls.read(spec.column, batch))
        keys = keys_of_strings(values)
        counts = targets.count_codes(codes, keys)
        return {"values": CountTable(counts.cells, counts.counts, Vocabulary.of(keys, values))}

    @cached
    def cells(self) -> Values:
        variable, values = self.variable(self.spec.column), self.tables["values"].spellings()
        if "bins" in self.spec.settings or "monotone" in self.spec.settings:
            return ValueGroups(variable, values, ranks_of(values, self.spec.settings.get("bins")))
        return Values(variable, values)

    @cached
    def _table(self) -> CountTable:
        """The counts, with a key for each cell."""
        table = self.tables["values"]
        if not self.cells.given:
            return table
        cells = table.by_cell(self.cells.cell_of_value).astype(np.int64) << CLASS_BITS | table.classes
        distinct, indices = np.unique(cells, return_inverse=True)
        return CountTable(distinct, np.bincount(indices, table.counts).astype(float))

    @cached
    def counts(self) -> Floats:
        return self._table.grouped(np.arange(self.cells.size), self.cells.size, self.classes)

    def counts_at(self, cells: Ints) -> Floats:
        return self._table.matrix(cells.astype(np.int64), self.classes)

    @cached
    def cell_rows(self) -> Floats:
        return self._table.key_totals

    @cached
    def totals(self) -> Floats:
        return self.filled_rows

    def find(self, batch: Batch, loo: Targets | None = None) -> Ints:
        """Each row's cell. With leave-one-out, a value that only the left-out row has is unseen."""
        cells = self.cells.find(batch)
        if loo and self.cells.size:
            cells[subtract_counts(self.cell_rows[cells], loo.weights) == 0] = -1
        return cells


def ranks_of(values: Sequence[str], bins: Sequence[Any] | None) -> list[int]:
    """Each value's place in an order, or −1 if it has none.

    `bins` lists either the values of each bin in turn, or the value at which each bin after the first starts. Without
    it, every value is a bin.
    """
    if bins and not isinstance(bins[0], str):
        ranks = np.repeat([*range(len(bins)), -1], [*map(len, bins), 1])
        return list(ranks[ValueIndex([value for each in bins for value in each]).find(values)[:-1]].tolist())
    starts = sorted(map(natural_key, bins or values))
    return [bisect_right(starts, natural_key(value)) for value in values]
