"""The interaction of two columns: what they say about the class together, beyond what each says alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pusu.base.cached import cached
from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.kinds.axis import Axis
from pusu.kinds.cells import Cells, Crossed, Ranges
from pusu.kinds.kind import Feature, FeatureSpec, WeightPrior
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import ROUNDING, Tables
from pusu.stats.targets import Targets, subtract_counts


class Interaction:
    """ln (observed + 1) / (expected + 1) for each cell and class; `expected` assumes independence in the class."""

    def __init__(self, counts: Floats, axes: Sequence[Axis | Cells], blur: float) -> None:
        """`counts` is first axis × second axis × classes. A number's bins are smoothed by blur^(distance²)."""
        smooth_first, smooth_second = (_smoothing_matrix(axis.size, blur * axis.ordered, counts.dtype) for axis in axes)
        self.totals = counts.sum(axis=(0, 1))
        self.seen = (smooth_second @ np.tensordot(smooth_first, counts, 1)).reshape(-1, counts.shape[2])
        self.first, self.second = smooth_first @ counts.sum(axis=1), smooth_second @ counts.sum(axis=0)
        self.expected = (self.first[:, None] * ratio(self.second, self.totals)).reshape(self.seen.shape)
        self.table = np.log((self.seen + 1) / (self.expected + 1))

    def loo_terms(self, cells: Ints, loo: Targets) -> Floats:
        """Each row's leave-one-out term for its true class. Leaving it out changes no other class's term."""
        lifts, margins = np.ones(len(cells)), (self.first, self.second, self.totals)
        _loo_lifts(cells, loo.classes, loo.weights, self.seen, *margins, lifts)
        return np.log(lifts, out=lifts)


@inline
def _subtract(count: float, amount: float) -> float:
    """`targets.subtract_counts` for one count, which a kernel must have in its own file."""
    return count - amount if count - amount > ROUNDING * amount else 0.0


@kernel
def _loo_lifts(
    cells: Ints,
    classes: Ints,
    weights: Floats,
    observed: Floats,
    first: Floats,
    second: Floats,
    totals: Floats,
    lifts: Floats,
) -> None:
    """`first` and `second` are the marginal counts, bins × classes. The result is written to `lifts`."""
    width = np.uint32(len(second))
    for row in range(len(cells)):
        if cells[row] >= 0:
            cell, k, amount = np.uint32(cells[row]), np.uint32(classes[row]), weights[row]
            total = _subtract(totals[k], amount)
            margins = _subtract(first[cell // width, k], amount) * _subtract(second[cell % width, k], amount)
            lifts[row] = (_subtract(observed[cell, k], amount) + 1) / ((margins / total if total else 0.0) + 1)


@numpy_fallback_for(_loo_lifts)
def _loo_lifts_in_numpy(
    cells: Ints,
    classes: Ints,
    weights: Floats,
    observed: Floats,
    first: Floats,
    second: Floats,
    totals: Floats,
    lifts: Floats,
) -> None:
    one, two = np.divmod(cells, len(second))
    counts = np.array([observed[cells, classes], first[one, classes], second[two, classes], totals[classes]])
    seen, in_first, in_second, total = subtract_counts(counts, weights)
    np.divide(seen + 1, ratio(in_first * in_second, total) + 1, out=lifts, where=cells >= 0)


@lru_cache(256)
def _smoothing_matrix(size: int, blur: float, dtype: np.dtype[Any]) -> Floats:
    """Weights too small to count become 0, as products that underflow are slow."""
    matrix = blur ** (np.arange(size)[:, None] - np.arange(size)) ** 2.0
    return np.where(matrix > np.finfo(dtype).eps ** 2, matrix, 0).astype(dtype)


class Pair(Feature):
    weight_priors = (WeightPrior("zero", 5.0),)
    term_kind = "pair"

    @staticmethod
    def spec_of(axes: tuple[Axis, Axis], blur: float) -> FeatureSpec:
        one, two = axes
        return FeatureSpec("pair", (one.column, two.column), {"axes": [one.setting, two.setting], "blur": blur})

    @property
    def name(self) -> str:
        return " × ".join(side.variable.name for side in self.cells.sides)

    @classmethod
    def cells_of(cls, spec: FeatureSpec) -> Crossed:
        return Crossed(*(axis.cells for axis in map(Axis, spec.columns, spec.settings["axes"])))

    @cached
    def cells(self) -> Crossed:
        """A side that is a number gets its column's learned numbers, by which its edges are rounded for showing."""
        cells = self.cells_of(self.spec)
        for side, name in zip(cells.sides, self.spec.columns, strict=True):
            own = self.context.columns[name].cells if name in self.context.columns else None
            if isinstance(side, Ranges) and isinstance(own, Ranges):
                side.learned, side.given = own.learned, own.given
        return cells

    @cached
    def _interaction(self) -> Interaction:
        one, two = sides = self.cells.sides
        return Interaction(self.counts.reshape(one.size, two.size, self.classes), sides, self.spec.settings["blur"])

    def terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        table = self._interaction.table.take(cells, axis=0)
        if loo:
            table[np.arange(len(cells)), loo.classes] = self._interaction.loo_terms(cells, loo)
        return table[None]

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        return list(map(Axis.identity, spec.settings["axes"]))

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        return all(map(Axis.is_valid, spec.settings["axes"])) and super().is_valid(spec, tables)
