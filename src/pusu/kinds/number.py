"""Numbers of any distribution: a histogram for each class, smoothed by a Gaussian kernel over ranks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.cells import Ranges
from pusu.kinds.descriptions import Factor, Step, event_notation, first_cell
from pusu.kinds.kind import Context, FeatureSpec, HeldOutRows, Kind, Settings, WeightPrior
from pusu.kinds.reference import usual_range
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.density import Density
from pusu.stats.grid import Bins, keys_of, mid_ranks
from pusu.stats.score_table import ScoreTable
from pusu.stats.smoothing import BANDWIDTHS, at_each_bandwidth, has_detail, log_lift, smoothed
from pusu.stats.softmax import LogLoss
from pusu.stats.targets import Targets

BANDWIDTH_MARGIN = 4.0  # Nats. A narrower kernel must win by this much, or noise would be fitted.
GAPS_PER_BANDWIDTH = 8  # See `_narrowest_bandwidth`.
GAPS_PER_BANDWIDTH = 8
NORMAL_PSEUDOCOUNT = 4.0  # Shrinks each class's mean and variance of normal scores toward 0 and 1.


class Number(Kind):
    """Three terms, each a function of the number's bin. A bin's normal score is z = Φ⁻¹(its mid-rank).

    - the log lift of the smoothed histogram
    - ln N(z; the class's mean and variance of z) − ln N(z; 0, 1), which needs fewer rows
    - z itself, with a slope for each class, as in logistic regression. In a monotone column the slope's sign is fixed
    """

    input_type: ClassVar[Literal["number", "date"]] = "number"
    filled_table = "grid"
    default_settings: ClassVar = {"width": 1 / 16}
    weight_priors = (WeightPrior(), WeightPrior(), WeightPrior("zero", 10.0, slope=True))

    def __init__(self, spec: FeatureSpec, tables: Tables, context: Context) -> None:
        super().__init__(spec, tables, context)
        self._edges_given = "bins" in spec.settings
        if "monotone" in spec.settings:
            self.weight_priors = (*self.weight_priors[:2], WeightPrior("zero", 10.0))

    @cached
    def _quantile_bins(self) -> Bins:
        return Bins.of(self.tables["grid"], self.classes, min(max(65_536 // self.classes, 16), 256))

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
    def _ranks(self) -> Floats:
        return mid_ranks(self.cell_rows)

    @cached
    def _normal_scores(self) -> Floats:
        from statistics import NormalDist

        return np.fromiter(map(NormalDist().inv_cdf, self._ranks.clip(1e-9, 1 - 1e-9).tolist()), float)

    @cached
    def _score_sums(self) -> tuple[Floats, Floats]:
        return self._normal_scores @ self.counts, self._normal_scores**2 @ self.counts

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        numbers = cls.read(spec.column, batch)
        grid = targets.count_keys(keys_of(numbers), ~np.isnan(numbers))
        return {"grid": CountTable(grid.cells, grid.counts, dropped=0)}

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        edges = np.array(spec.settings.get("bins", [0.0]), float)
        rising = edges.ndim == 1 and len(edges) > 0 and bool((np.diff(edges) > 0).all())
        return rising and not tables["grid"].signed and tables["grid"].dropped is not None

    @cached
    def distribution(self) -> Density | None:
        """With the user's bins, the likelihood is each bin's share of the class, as for a category."""
        return None if self._edges_given else Density(self.bins)

    @cached
    def _smoothed_rows(self) -> Floats:
        return smoothed(self._ranks, self.cell_rows[:, None], self.spec.settings["width"])[:, 0]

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
        bandwidth = self.spec.settings["width"]
        if loo:
            return self._loo_terms(cells, bandwidth, loo)
        counts, z = smoothed(self._ranks, self.counts, bandwidth), self._normal_scores[cells, None]
        return self._terms(counts[cells], self.totals, z, *self._score_sums)

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> tuple[Settings, list[ScoreTable]]:
        """Chooses the widest bandwidth whose held-out log loss is within `BANDWIDTH_MARGIN` of the best."""
        binned = [
            (part, part.feature.cells.find(part.batch) | -np.int32(not part.feature.has_evidence)) for part in parts
        ]
        bandwidth = BANDWIDTHS[0]
        if has_detail(self.counts):
            losses = sum(part.feature._log_losses(bins, part.loo, part.weights) for part, bins in binned)
            losses = np.where(np.array(BANDWIDTHS) >= self._narrowest_bandwidth(parts[0]), losses, np.inf)
            bandwidth = BANDWIDTHS[np.argmax(losses <= np.min(losses) + BANDWIDTH_MARGIN)]
        settings = {**self.spec.settings, "width": bandwidth}
        if self.monotone:
            chosen = replace(self.spec, settings=settings)
            features = (type(self)(chosen, part.feature.tables, part.feature.context) for part in parts)
            return settings, [each.terms(part.batch, part.loo) for each, part in zip(features, parts, strict=True)]
        tables = [
            ScoreTable.by_row(part.feature._loo_terms(bins, bandwidth, part.loo), bins >= 0) for part, bins in binned
        ]
        return settings, tables

    def _narrowest_bandwidth(self, part: HeldOutRows) -> float:
        """A heavy row that is left out leaves a gap in the ranks, which gives its class away to a narrow kernel."""
        left_out = part.loo.weights
        gap = np.average(left_out, weights=part.weights) - np.quantile(left_out, 0.05)
        narrowest = float(GAPS_PER_BANDWIDTH * gap / self.sizes.sum())
        return narrowest if narrowest > BANDWIDTHS[-2] / 2 else 0.0

    def _log_losses(self, bins: Ints, loo: Targets, weights: Floats) -> Floats:
        """Of the smoothed histogram alone, for each of `BANDWIDTHS`."""
        cells, targets, indices = loo.distinct(bins, len(self._ranks), self.classes)
        weights = np.bincount(indices, weights * (bins >= 0), len(cells))
        cells, targets, weights = cells[weights > 0], targets[weights > 0], weights[weights > 0]
        true_cells = cells * self.classes + targets.classes  # Indices into a flattened table of bins × classes.
        class_rows, all_rows = self.totals[targets.classes] - targets.weights, self.totals.sum() - targets.weights
        prior = ratio(class_rows, all_rows).clip(min=1e-9)

        def log_loss(counts: Floats) -> float:
            in_class = counts.take(true_cells) - targets.weights
            in_cell = counts.sum(axis=1)[cells] - targets.weights
            return float(-weights @ np.log((in_class.clip(min=0) + prior) / (in_cell.clip(min=0) + 1)))

        return np.array([log_loss(counts) for counts in at_each_bandwidth(self._ranks, self.counts)])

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
        message = tr("{column} is {value}, and the rows learned run from {lowest} to {highest}.")
        return message.format(column=self.name, value=first_cell(batch, self.name), lowest=lowest, highest=highest)

    def _formatted(self, numbers: pl.Series) -> pl.Series:
        """Rounds drawn numbers to as many decimals as the training data had."""
        learned = self.bins.learned
        for decimals in range(10):
            if np.allclose(learned.round(decimals), learned, rtol=1e-10, atol=0):
                whole = decimals == 0 and np.abs(learned).max(initial=0) < 2**53
                return numbers.round(0).cast(pl.Int64) if whole else numbers.round(decimals)
        return numbers

    def _loo_terms(self, rows: Ints, bandwidth: float, targets: Targets) -> Floats:
        """`rows` has each row's bin."""
        bins, loo, indices = targets.distinct(rows, len(self._ranks), self.classes)
        z, held_out = self._normal_scores[bins, None], np.zeros((len(bins), self.classes))
        held_out[np.arange(len(bins)), loo.classes] = loo.weights
        counts, totals = (
            loo.subtract_from(smoothed(self._ranks, self.counts, bandwidth)[bins]),
            loo.subtract_from(self.totals),
        )
        sums, squares = self._score_sums
        table = self._terms(counts, totals, z, sums - held_out * z, squares - held_out * z**2)
        return table.take(indices, axis=1)

    def _terms(self, counts: Floats, totals: Floats, z: Floats, sums: Floats, squares: Floats) -> Floats:
        """`sums` and `squares` are each class's Σz and Σz²."""
        rows = totals + NORMAL_PSEUDOCOUNT
        mean = sums / rows
        variance = ((squares + NORMAL_PSEUDOCOUNT) / rows - mean**2).clip(min=0.02)
        normal = 0.5 * (z**2 - (z - mean) ** 2 / variance - np.log(variance))
        if self.monotone:
            z = z * self.monotone.sign * np.where(np.arange(self.classes) == self.monotone.positive, 1, -1)
        return np.stack([log_lift(counts, totals), normal.clip(min=-8), np.broadcast_to(z, normal.shape)])
