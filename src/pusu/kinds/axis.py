"""A column cut into a few bins, so that it can be counted together with other columns."""

from collections.abc import Iterable, Mapping

import numpy as np

from pusu.base.errors import listed
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.cells import Ranges, ValueGroups, Values, hashed
from pusu.kinds.descriptions import as_written
from pusu.kinds.kind import Feature, Settings
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Bools, Ints
from pusu.stats.grid import quantile_cuts

MAX_BINS = 256  # In a stored model.
NUMBER_BINS, CATEGORY_BINS = 12, 64


class Axis:
    """A column's bins. Training fixes the `setting`: the column's `kind`, and either `edges` or a list of `values`."""

    def __init__(self, column: str, setting: Settings) -> None:
        self.column, self.setting, self.kind = column, setting, KINDS[setting["kind"]]
        variable, self.ordered = self.kind.variable(column), "edges" in setting
        self.cells = Ranges(variable, setting["edges"]) if self.ordered else Values(variable, setting["values"])
        self.size = self.cells.size

    @classmethod
    def of(cls, feature: Feature, max_ranges: int = NUMBER_BINS, max_values: int = CATEGORY_BINS) -> "Axis | None":
        """Quantile bins of a column's learned numbers, or its commonest values. Other features have no axis.

        Nor has a monotone column, whose order a pair or a rule could break, or a category that the user has binned.
        """
        cells, spec = feature.cells, feature.spec
        if "monotone" in spec.settings or isinstance(cells, ValueGroups):
            return None
        if isinstance(cells, Values):
            commonest = np.argsort(-feature.cell_rows, kind="stable")[:max_values]
            axis = cls(spec.column, {"kind": spec.kind, "values": sorted(cells.values[cell] for cell in commonest)})
        elif isinstance(cells, Ranges) and cells.learned is not None:
            edges = cells.edges[quantile_cuts(feature.cell_rows, max_ranges)].tolist()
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
        """A value that is equal for two settings with the same bins, whichever of their values are stored as hashes."""
        return setting["kind"], setting["edges"] if "edges" in setting else list(map(hashed, setting["values"]))

    @staticmethod
    def respelled(setting: Settings, learned: Mapping[str, str]) -> Settings:
        """The setting with values stored as hashes, except for those in `learned`, a map from hash to value."""
        return {**setting, "values": [learned.get(key, key) for key in map(hashed, setting["values"])]}

    def bins_with_blank(self, batch: Batch) -> Ints:
        """Each row's bin. It is `size` for a blank cell, and −1 for a value that is not on the list."""
        bins = self.cells.find(batch)
        if bins.min(initial=0) < 0:
            bins[self.kind.missing(self.column, batch) & batch.provided(self.column)] = self.size
        return bins

    def condition(self, allowed: Bools, *, in_full: bool = False) -> str:
        """Describes the `allowed` bins, of which the last is for blanks. `in_full` lists every value."""
        name, bins, blank = self.cells.variable.name, np.flatnonzero(allowed[:-1]).tolist(), bool(allowed[-1])
        if len(bins) in (0, self.size):
            return (tr("{column} is not blank") if bins else tr("{column} is blank")).format(column=name)
        if self.ordered:
            edges = [as_written(edge, self.kind.input_type) for edge in self.setting["edges"]]
            low, high = edges[bins[0] - 1] if bins[0] else None, edges[bins[-1]] if bins[-1] < len(edges) else None
            text = f"{low} ≤ {name} < {high}" if low and high else f"{name} {f'≥ {low}' if low else f'< {high}'}"
            return tr("({condition} or blank)", condition=text) if blank else text
        negated = 2 * len(bins) > self.size and not in_full
        names = [value for value, meets in zip(self.cells.names, allowed, strict=False) if meets != negated]
        names += [tr("blank")] * (blank and not negated)
        if len(names) == 1:
            message = tr("{column} is not {value}") if negated else tr("{column} is {value}")
            text = message.format(column=name, value=names[0])
        else:
            message = tr("{column} is not one of {values}") if negated else tr("{column} is one of {values}")
            text = message.format(column=name, values=f"{{{listed(names, len(names) if in_full else 6)}}}")
        return tr("{condition} (or is blank)", condition=text) if blank and negated else text


def by_hash(values: Iterable[str]) -> dict[str, str]:
    return {hashed(value): value for value in values}
