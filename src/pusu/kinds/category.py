"""A categorical column: a count for each value and class."""

import numpy as np

from pusu.base.cached import cached
from pusu.data.batch import Batch
from pusu.kinds.cells import ValueIndex, Values, without_unused
from pusu.kinds.kind import FeatureSpec, Kind
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.targets import Targets, subtract_counts
from pusu.stats.vocabulary import Vocabulary, keys_of_strings

__all__ = ["Category", "ValueIndex"]


class Category(Kind):
    """Its counts stay sparse, since values × classes can be far more than the rows."""

    input_type = "category"
    filled_table = "values"

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        codes, values = without_unused(cls.read(spec.column, batch))
        keys = keys_of_strings(values)
        counts = targets.count_codes(codes, keys)
        return {"values": CountTable(counts.cells, counts.counts, Vocabulary.of(keys, values))}

    @cached
    def cells(self) -> Values:
        return Values(self.variable(self.spec.column), self.tables["values"].spelled().to_list())

    @cached
    def counts(self) -> Floats:
        return self.counts_at(np.arange(self.cells.size))

    def counts_at(self, cells: Ints) -> Floats:
        return self.tables["values"].matrix(cells.astype(np.int64), self.classes)

    @cached
    def cell_rows(self) -> Floats:
        return self.tables["values"].key_totals

    @cached
    def totals(self) -> Floats:
        return self.filled_rows

    def find(self, batch: Batch, loo: Targets | None = None) -> Ints:
        """A value that only the left-out row has is unseen."""
        cells = self.cells.find(batch)
        if loo and self.cells.size:
            cells[subtract_counts(self.cell_rows[cells], loo.weights) == 0] = -1
        return cells
