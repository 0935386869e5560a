"""Where independence fails: the pairs of columns that go together within the classes.

A model stores no rows, so this is measured in training, on the sample, and kept in `findings["dependence"]`:

    {"rows": 140, "columns": 2, "found": 1, "pairs": [{"columns": ["height", "weight"], "strength": 0.5, "tables": [
        {"class": "F", "sides": [{"kind": "number", "edges": [161, 167]}, ...], "observed": [[14, 8, 3], ...]}]}]}

Each of the `sides` is one column's bins. Its kind is "number", "date" or "time", with `edges`, or "category", with
`values` and then one bin for all others.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.data.batch import Batch
from pusu.kinds.cells import ValueIndex
from pusu.kinds.descriptions import as_written, bin_names
from pusu.stats.arrays import Floats, ratio


class Binning(NamedTuple):
    """The bins of one column in one class."""

    column: str
    kind: str
    marks: list[Any]  # Edges, or values.

    @classmethod
    def from_json(cls, column: str, stored: Mapping[str, Any]) -> "Binning":
        """Raises TypeError or ValueError for marks of the wrong type."""
        kind = stored["kind"]
        return cls(column, kind, list(map(str.strip if kind == "category" else float, stored[marks_key(kind)])))

    def bin(self, batch: Batch, row: int) -> int | None:
        if self.kind == "category":
            codes, values = batch.categories(self.column)
            return None if codes[row] < 0 else int(ValueIndex(self.marks).find([values[codes[row]]])[0]) % self.size
        number = (batch.dates if self.kind == "date" else batch.numbers)(self.column)[row]
        return None if np.isnan(number) else int(np.searchsorted(self.marks, number, "right"))

    @property
    def size(self) -> int:
        return len(self.marks) + 1

    @property
    def names(self) -> list[str]:
        if self.kind == "category":
            return [*self.marks, tr("(other)")]
        return bin_names([as_written(edge, self.kind) for edge in self.marks])


class SparseCell(NamedTuple):
    """A cell with far fewer rows than the naive joint gives it."""

    columns: tuple[str, str]
    bins: tuple[str, str]  # Such as ("≥178", "<70").
    class_name: str  # One of `Classes.names`, unless that class has since been forgotten.
    observed: int
    expected: float

    @property
    def where(self) -> str:
        return " with ".join(f"{column} {cell}" for column, cell in zip(self.columns, self.bins, strict=True))


class ContingencyTable(NamedTuple):
    """The rows of one class, by the bins of two columns."""

    class_name: str
    binnings: tuple[Binning, Binning]
    observed: Floats

    @property
    def expected(self) -> Floats:
        return _expected(self.observed)

    def sparse_cell(self, one: int, two: int) -> SparseCell | None:
        observed, expected = int(self.observed[one, two]), float(self.expected[one, two])
        if expected < 3 or observed > expected / 3:
            return None
        first, second = self.binnings
        bins = first.names[one], second.names[two]
        return SparseCell((first.column, second.column), bins, self.class_name, observed, expected)

    def sparse_cells(self) -> Iterator[SparseCell]:
        return filter(None, (self.sparse_cell(one, two) for one, two in np.ndindex(self.observed.shape)))


class Dependence(NamedTuple):
    columns: tuple[str, str]
    strength: float  # Like the size of a correlation: 0 for independent columns, 1 if one follows from the other.
    tables: list[ContingencyTable]  # Only the strongest pairs have any.


def dependences(classifier: Classifier) -> list[Dependence]:
    """The dependent pairs of columns that the model has stored, strongest first."""

    def table(columns: list[str], stored: Mapping[str, Any]) -> ContingencyTable:
        if not classifier.spec.kinds.keys() >= set(columns):
            raise ValueError("not columns of the model")
        one, two = (Binning.from_json(*each) for each in zip(columns, stored["sides"], strict=True))
        return ContingencyTable(stored["class"], (one, two), np.array(stored["observed"], float))

    return [
        Dependence(tuple(pair["columns"]), pair["strength"], [table(pair["columns"], each) for each in pair["tables"]])
        for pair in classifier.findings.get("dependence", {}).get("pairs", [])
    ]


def sparse_cells_of_row(classifier: Classifier, batch: Batch, row: int, class_name: str) -> list[SparseCell]:
    """The cells of this row that the naive joint, in this class, rates far above what the data shows."""
    cells = []
    for table in (table for pair in dependences(classifier) for table in pair.tables if table.class_name == class_name):
        one, two = (binning.bin(batch, row) for binning in table.binnings)
        if one is not None and two is not None and (cell := table.sparse_cell(one, two)):
            cells.append(cell)
    return cells


def _expected(observed: Floats) -> Floats:
    return ratio(np.outer(observed.sum(axis=1), observed.sum(axis=0)), observed.sum())


def marks_key(kind: str) -> str:
    return "values" if kind == "category" else "edges"
