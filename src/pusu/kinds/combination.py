"""A sum, difference or ratio of number columns, such as a loan over a value, counted as a number of its own."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add, mul, truediv
from typing import Any

import numpy as np

from pusu.base.cached import cached
from pusu.kinds.axis import Axis
from pusu.kinds.cells import Ranges, Variable
from pusu.kinds.kind import Feature, FeatureSpec, WeightPrior
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import Tables
from pusu.stats.smoothing import log_lift
from pusu.stats.targets import Targets


def formula_of(coefficients: Sequence[float] | None) -> Callable[..., Any]:
    """Σ coefficient · column or, without coefficients, the ratio of two columns."""
    return truediv if coefficients is None else lambda *columns: reduce(add, map(mul, coefficients, columns))


class Combination(Feature):
    """The log lift of a histogram with fixed `edges`, smoothed by a Gaussian kernel of `bandwidth` bins.

    Its other settings are the formula's `coefficients`, and `dates`, which is true for a difference of two dates.
    """

    weight_priors = (WeightPrior("zero", 5.0),)
    term_kind = "pair"

    @classmethod
    def cells_of(cls, spec: FeatureSpec) -> Ranges:
        (first, *others), coefficients = spec.columns, spec.settings["coefficients"]
        signs = (f"{'-' if c < 0 else '+'} {f'{abs(c):g} ' * (abs(c) != 1)}" for c in (coefficients or [])[1:])
        title = " ".join([first, *map(str.__add__, signs if coefficients else ["/ "], others)])
        input_type = "date" if spec.settings["dates"] else "number"
        return Ranges(
            Variable.computed(spec.columns, formula_of(coefficients), title, input_type), spec.settings["edges"]
        )

    @cached
    def _smoothed(self) -> Floats:
        bins = np.arange(self.cells.size)
        distance = (bins[:, None] - bins) / self.spec.settings["bandwidth"]
        return np.exp(-np.minimum(distance**2 / 2, 50)) @ self.counts

    def terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        counts = self._smoothed[cells], self.totals
        return log_lift(*map(loo.subtract_from, counts) if loo else counts)[None]

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        return spec.settings["coefficients"], spec.settings["edges"]

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        return Axis.is_valid(spec.settings) and super().is_valid(spec, tables)
