"""Numbers of any distribution: a histogram for each class, smoothed by a Gaussian kernel over ranks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.cells import Ranges
from pusu.kinds.descriptions import Factor, Step, event_notation, first_cell
from pusu.kinds.groups import FITTING_DTYPE, StackedGroup, held_out_tables
from pusu.kinds.kind import Context, FeatureSpec, HeldOutRows, Kind, Settings, WeightPrior
from pusu.kinds.reference import usual_range
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import Tables
from pusu.stats.density import Density
from pusu.stats.grid import Bins, Locator, count_grids, keys_of, quantile_bins
from pusu.stats.histograms import Histograms, have_detail, log_loss_at_each_bandwidth
from pusu.stats.score_table import ScoreTable, StackedScores
from pusu.stats.smoothing import BANDWIDTHS
from pusu.stats.softmax import LogLoss
from pusu.stats.stacked import StackedCounts
from pusu.stats.targets import Targets

BANDWIDTH_MARGIN = 4.0  # Nats. A narrower kernel must win by this much, or noise would be fitted.
GAPS_PER_BANDWIDTH = 8  # See `_narrowest_bandwidth`.


class NumberGroup(StackedGroup):
    @classmethod
    def cells_in(cls, feature: Any) -> int:
        return min(len(feature.tables["grid"].cells) + 1, _max_bins(feature.classes))

    @cached
    def _bins(self) -> tuple[Locator, list[Floats]]:
        """How a number finds its bin, and each column's counts as bins × classes."""
        first = self.features[0]
        if len(self.features) == 1:  # Its bins may be the user's.
            return Locator(first.bins.edges), [first.counts]
        grids = [feature.tables["grid"] for feature in self.features]
        edges, counts, _ = zip(*quantile_bins(grids, first.classes, _max_bins(first.classes)), strict=True)
        return Locator(*edges), list(counts)

    @cached
    def _locator(self) -> Locator:
        return self._bins[0]

    @property
    def counts(self) -> list[Floats]:
        return self._bins[1]

    def score_tables(self, weights: Sequence[Floats]) -> StackedScores | None:
        tables, self._locator = super().score_tables(weights), self._locator
        vars(self).pop("_bins", None)  # Scoring needs the counts no more.
        return tables

    def stacked(self) -> Histograms:
        return Histograms(self.counts, [feature.spec.settings["width"] for feature in self.features])

    def find(self, batch: Batch, loo: Targets | None = None) -> Iterator[Ints]:
        columns = [feature.read(feature.spec.column, batch) for feature in self.features]
        for bins, size in zip(self._locator.each(columns), self._locator.sizes, strict=True):
            yield bins if size > 1 else np.full_like(bins, -1)

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> Iterator[tuple[Settings, list[ScoreTable]]]:
        bins = [np.stack(list(part.feature.find(part.batch))) for part in parts]
        bandwidths = self.best_bandwidths(parts, bins)
        by_part = (
            held_out_tables(Histograms(part.feature.counts, bandwidths), own, part.loo, FITTING_DTYPE)
            for part, own in zip(parts, bins, strict=True)
        )
        for feature, bandwidth, *tables in zip(self.features, bandwidths, *by_part, strict=True):
            yield {**feature.spec.settings, "width": bandwidth}, tables

    def best_bandwidths(self, parts: Sequence[HeldOutRows], bins: Sequence[Ints]) -> list[float]:
        """For each column, the widest bandwidth whose held-out log loss is within `BANDWIDTH_MARGIN` of the best.

        `bins` has an array of columns × rows for each part.
        """
        bandwidths = [BANDWIDTHS[0]] * len(self.features)
        detailed = np.flatnonzero(have_detail(StackedCounts(self.counts))).tolist()
        too_narrow = np.array(BANDWIDTHS) < (self._narrowest_bandwidth(parts[0]) if detailed else 0)
        for index in detailed:
            losses = np.where(too_narrow, np.inf, 0.0)
            for part, own in zip(parts, bins, strict=True):
                losses += log_loss_at_each_bandwidth(part.feature.counts[index], own[index], part.loo, part.weights)
            bandwidths[index] = BANDWIDTHS[np.argmax(losses <= losses.min() + BANDWIDTH_MARGIN)]
        return bandwidths

    def _narrowest_bandwidth(self, part: HeldOutRows) -> float:
        """A lower limit for weighted rows: leaving out a heavy one leaves a gap in the ranks that reveals its class."""
        if part.loo.unweighted:
            return 0.0
        gap = np.average(part.loo.weights, weights=part.weights) - np.quantile(part.loo.weights, 0.05)
        narrowest = float(GAPS_PER_BANDWIDTH * gap / self.features[0].sizes.sum())
        return narrowest if narrowest > BANDWIDTHS[-2] / 2 else 0.0


def _max_bins(classes: int) -> int:
    return min(max(65_536 // classes, 16), 256)


class Number(Kind):
    """A numeric column, with the three terms of `Histograms`. If it is monotone, the slope's sign is fixed."""

    group_class: Any = NumberGroup
    input_type: ClassVar[Literal["number", "date"]] = "number"
    filled_table = "grid"
    default_settings: ClassVar = {"width": 1 / 16}
    weight_priors = (WeightPrior(), WeightPrior(), WeightPrior("zero", 10.0, slope=True))

    def __init__(self, spec: FeatureSpec, tables: Tables, context: Context) -> None:
        super().__init__(spec, tables, context)
        self._edges_given = "bins" in spec.settings
        if self._edges_given:
            self.group_class = None
        if "monotone" in spec.settings:
            self.weight_priors = (*self.weight_priors[:2], WeightPrior("zero", 10.0))

    @property
    def name(self) -> str:
        return self.spec.column

    @cached
    def _quantile_bins(self) -> Bins:
        return Bins.of(self.tables["grid"], self.classes, _max_bins(self.classes))

    @cached
    def bins(self) -> Bins:
        if self._edges_given:
            return Bins.between(self.tables["grid"], self.classes, np.array(self.spec.settings["bins"], float))
        return self._quantile_bins

    @cached
    def cells(self) -> Ranges:
        edges, centres, _, learned = self.bins
        return Ranges(self.variable(self.spec.column), edges, centres, learned=learned, given=self._edges_given)

    @cached
    def counts(self) -> Floats:
        return self.bins.counts

    def counts_between(self, edges: Floats) -> Floats:
        grid = self.tables["grid"]
        return grid.grouped(np.searchsorted(keys_of(edges), grid.keys, "right"), len(edges) + 1, self.classes)

    @cached
    def _histogram(self) -> Histograms:
        return Histograms([self.counts], [self.spec.settings["width"]])

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        return cls.count_each([spec], batch, targets)[0]

    @classmethod
    def count_each(cls, specs: Sequence[FeatureSpec], batch: Batch, targets: Targets) -> list[Tables]:
        return [{"grid": grid} for grid in count_grids([cls.read(spec.column, batch) for spec in specs], targets)]

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        if "bins" in spec.settings:
            edges = np.array(spec.settings["bins"], float)
            if not (edges.ndim == 1 and len(edges) > 0 and (np.diff(edges) > 0).all()):
                return False
        return not tables["grid"].signed and tables["grid"].dropped is not None

    @cached
    def distribution(self) -> Density | None:
        """The smoothed density. None with the user's bins, where the likelihood is a share of the counts."""
        return None if self._edges_given else Density(self.bins)

    @cached
    def _smoothed_rows(self) -> Floats:
        return self._histogram.smoothed_counts.sum(axis=0)

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        if self.distribution is None:
            return super().log_likelihood(batch, loo)
        numbers, bins = np.nan_to_num(self.read(self.spec.column, batch)), self.cells.find(batch)
        known = (bins >= 0) & self.totals.any()
        if loo:
            return ScoreTable.by_row(self.distribution.log_at(numbers, (loo, bins)), known)
        distinct, cells = np.unique(numbers, return_inverse=True)
        return ScoreTable(np.where(known, cells, -1).astype(np.int32), self.distribution.log_at(distinct))

    def terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        if loo:
            terms = next(self._histogram.held_out_terms(cells[None], loo))
        else:
            terms = self._histogram.terms(cells).transpose(0, 2, 1)
        if self.monotone:
            terms[2] *= self.monotone.sign * np.where(np.arange(self.classes) == self.monotone.positive, 1, -1)
        return terms

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> tuple[Settings, list[ScoreTable]]:
        alone = [part._replace(feature=NumberGroup([part.feature])) for part in parts]
        bins = [next(part.feature.find(part.batch))[None] for part in alone]
        (bandwidth,) = NumberGroup([self]).best_bandwidths(alone, bins)
        chosen = replace(self.spec, settings={**self.spec.settings, "width": bandwidth})
        features = (type(self)(chosen, part.feature.tables, part.feature.context) for part in parts)
        return chosen.settings, [each.terms(part.batch, part.loo) for each, part in zip(features, parts, strict=True)]

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        density = self.distribution or Density(self._quantile_bins)
        numbers = density.draw(classes, random) if self.totals.any() else np.full(len(classes), np.nan)
        return self._formatted(pl.Series(numbers, nan_to_null=True))

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> Iterable[Factor]:
        if self.distribution is None:
            return super().factors(batch, loo, log_likelihood, alone=alone)
        return [
            Factor("p" + event_notation(batch, self.name), log_likelihood, lambda k: Step(tr("the smoothed histogram")))
        ]

    def unusual(self, batch: Batch, loo: Targets | None) -> str | None:
        low, high = usual_range(self.bins.learned)
        if not self.totals.any() or low <= self.read(self.spec.column, batch)[0] <= high:
            return None
        lowest, highest = map(self.cells.variable.written, self.bins.learned[[0, -1]].tolist())
        message = tr("{column} is {value}, and the training data ranges from {lowest} to {highest}.")
        return message.format(column=self.name, value=first_cell(batch, self.name), lowest=lowest, highest=highest)

    def _formatted(self, numbers: pl.Series) -> pl.Series:
        """Rounds drawn numbers to as many decimals as the training data had."""
        learned = self.bins.learned
        for decimals in range(10):
            if np.allclose(learned.round(decimals), learned, rtol=1e-10, atol=0):
                whole = decimals == 0 and np.abs(learned).max(initial=0) < 2**53
                return numbers.round(0).cast(pl.Int64) if whole else numbers.round(decimals)
        return numbers
