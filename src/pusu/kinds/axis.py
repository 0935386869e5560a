"""A column cut into a few bins, so that it can be counted together with other columns."""

from collections.abc import Iterable, Mapping

import numpy as np

from pusu.data.batch import Batch
from pusu.kinds.cells import Ranges, ValueGroups, Values, hashed
from pusu.kinds.kind import Feature, Settings
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Ints
from pusu.stats.grid import quantile_cuts

MAX_BINS = 256  # In a stored model.
NUMBER_BINS, CATEGORY_BINS = 12, 64


class Axis:
    """Its `setting` is fixed in training: the column's `kind`, and either `edges` for numbers or a list of `values`."""

    def __init__(self, column: str, setting: Settings) -> None:
        self.column, self.setting, self.kind = column, setting, KINDS[setting["kind"]]
        variable, self.ordered = self.kind.variable(column), "edges" in setting
        self.cells = Ranges(variable, setting["edges"]) if self.ordered else Values(variable, setting["values"])
        self.size = self.cells.size

    @classmethod
    def of(cls, feature: Feature) -> "Axis | None":
        """Quantile bins of a column's learned numbers, or its commonest values. Other features have no axis.

        Nor has a monotone column, whose order a pair or a rule could break, or a category that the user has binned.
        """
        cells, spec = feature.cells, feature.spec
        if "monotone" in spec.settings or isinstance(cells, ValueGroups):
            return None
        if isinstance(cells, Values):
            commonest = np.argsort(-feature.cell_rows, kind="stable")[:CATEGORY_BINS]
            axis = cls(spec.column, {"kind": spec.kind, "values": sorted(cells.values[cell] for cell in commonest)})
        elif isinstance(cells, Ranges) and cells.learned is not None:
            edges = cells.edges[quantile_cuts(feature.cell_rows, NUMBER_BINS)].tolist()
            axis = cls(spec.column, {"kind": spec.kind, "edges": edges})
        else:
            return None
        axis.cells.given = cells.given
        return axis if axis.size > 1 else None

    @staticmethod
    def is_valid(setting: Settings) -> bool:
        marks, wanted = (setting["edges"], float) if "edges" in setting else (setting["values"], str)
        return (
            len(marks) < MAX_BINS
            and all(type(mark) is wanted for mark in marks)
            and (wanted is float or len(marks) > 0)
        )

    @staticmethod
    def identity(setting: Settings) -> object:
        """Equal for two settings that bin alike, whichever values are spelled out."""
        return setting["kind"], setting["edges"] if "edges" in setting else list(map(hashed, setting["values"]))

    @staticmethod
    def respelled(setting: Settings, learned: Mapping[str, str]) -> Settings:
        """A value that is not in `learned`, which is by hash, keeps its bin but is stored only as its hash."""
        return {**setting, "values": [learned.get(key, key) for key in map(hashed, setting["values"])]}

    def bins_with_blank(self, batch: Batch) -> Ints:
        """Each row's bin. It is `size` for a blank cell, and −1 for a value that is not on the list."""
        bins = self.cells.find(batch)
        if bins.min(initial=0) < 0:
            bins[self.kind.missing(self.column, batch) & batch.provided(self.column)] = self.size
        return bins


def by_hash(values: Iterable[str]) -> dict[str, str]:
    return {hashed(value): value for value in values}
