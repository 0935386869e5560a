"""Numbers of any distribution: a histogram for each class, smoothed by a Gaussian kernel over ranks."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.translation import cached_per_language, tr
from pusu.data.batch import Batch
from pusu.data.column import frozen
from pusu.kinds.descriptions import Factor, Points, Step, as_written, bin_names, rounded_cuts
from pusu.kinds.kind import FeatureSpec, HeldOutRows, Kind, Settings, WeightPrior
from pusu.kinds.lookup import Lookup, Scale
from pusu.kinds.reference import Histogram, Observations, Reference, Sample
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.density import Density
from pusu.stats.grid import Bins, Locator, keys_of, mid_ranks, quantile_cuts
from pusu.stats.lift import log_lift
from pusu.stats.score_table import ScoreTable
from pusu.stats.smoothing import BANDWIDTHS, at_each_bandwidth, has_detail, smoothed
from pusu.stats.softmax import LogLoss
from pusu.stats.targets import Targets

if TYPE_CHECKING:
    from pusu.kinds.sql.builder import SqlBuilder
    from pusu.kinds.sql.query import Sql

BANDWIDTH_MARGIN = 4.0  # Nats. A narrower kernel must win by this much, or noise would be fitted.
GAPS_PER_BANDWIDTH = 8
NORMAL_PSEUDOCOUNT = 4.0  # Shrinks each class's mean and variance of normal scores toward 0 and 1.
AXIS_BINS = 12
DRIFT_BINS = 10
RANGE_MARGIN = 0.1  # Of the learned range. New rows often lie just outside it, and are not unusual.


class Number(Kind):
    """Three terms, each a function of the number's bin. A bin's normal score is z = Φ⁻¹(its mid-rank).

    - the log lift of the smoothed histogram
    - ln N(z; the class's mean and variance of z) − ln N(z; 0, 1), which needs fewer rows
    - z itself, with a slope for each class, as in logistic regression
    """

    input_type: ClassVar[Literal["number", "date"]] = "number"
    filled_table = "grid"
    default_settings: ClassVar = {"width": 1 / 16}
    weight_priors = (WeightPrior(), WeightPrior(), WeightPrior("zero", 10.0, slope=True))

    @cached
    def bins(self) -> Bins:
        return Bins.of(self.tables["grid"], self.classes, min(max(65_536 // self.classes, 16), 256))

    @cached
    def locate(self) -> Locator:
        return Locator(self.bins.edges)

    @cached
    def totals(self) -> Floats:
        return self.bins.counts.sum(axis=0)

    @cached
    def _ranks(self) -> Floats:
        return mid_ranks(self.bins.counts.sum(axis=1))

    @cached
    def _normal_scores(self) -> Floats:
        from statistics import NormalDist

        return np.fromiter(map(NormalDist().inv_cdf, self._ranks.clip(1e-9, 1 - 1e-9).tolist()), float)

    @cached
    def _score_sums(self) -> tuple[Floats, Floats]:
        return self._normal_scores @ self.bins.counts, self._normal_scores**2 @ self.bins.counts

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        numbers = cls.read(spec.column, batch)
        grid = targets.count_keys(keys_of(numbers), ~np.isnan(numbers))
        return {"grid": CountTable(grid.cells, grid.counts, dropped=0)}

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        return not tables["grid"].signed and tables["grid"].dropped is not None

    @cached
    def density(self) -> Density:
        return Density(self.bins)

    @cached
    def table(self) -> Floats:
        """Terms × bins × classes."""
        smoothed = self._smoothed(self.spec.settings["width"])
        return self._terms(smoothed, self.totals, self._normal_scores[:, None], *self._score_sums)

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        numbers = self.read(self.spec.column, batch)
        bins = self._bins(numbers)
        if loo:
            return ScoreTable.by_row(self.density.log_at(np.nan_to_num(numbers), (loo, bins)), bins >= 0)
        distinct, cells = np.unique(np.nan_to_num(numbers), return_inverse=True)
        return ScoreTable(np.where(bins >= 0, cells, -1).astype(np.int32), self.density.log_at(distinct))

    def terms(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        bins = self._informative_bins(batch)
        return self._loo_terms(bins, self.spec.settings["width"], loo) if loo else ScoreTable(bins, self.table)

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> tuple[Settings, list[ScoreTable]]:
        """Chooses the widest bandwidth whose held-out log loss is within `BANDWIDTH_MARGIN` of the best."""
        binned = [(part, part.feature._informative_bins(part.batch)) for part in parts]
        bandwidth = BANDWIDTHS[0]
        if has_detail(self.bins.counts):
            losses = sum(part.feature._log_losses(bins, part.loo, part.weights) for part, bins in binned)
            losses = np.where(np.array(BANDWIDTHS) >= self._narrowest_bandwidth(parts[0]), losses, np.inf)
            bandwidth = BANDWIDTHS[np.argmax(losses <= np.min(losses) + BANDWIDTH_MARGIN)]
        return {"width": bandwidth}, [part.feature._loo_terms(bins, bandwidth, part.loo) for part, bins in binned]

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

        return np.array([log_loss(counts) for counts in at_each_bandwidth(self._ranks, self.bins.counts)])

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        numbers = self.density.draw(classes, random) if self.totals.any() else np.full(len(classes), np.nan)
        return self._formatted(pl.Series(numbers, nan_to_null=True))

    def axis(self) -> Settings:
        return {"edges": self.bins.edges[quantile_cuts(self.bins.counts.sum(axis=1), AXIS_BINS)].tolist()}

    def points(self) -> Points:
        edges, centres, counts, learned = self.bins
        starts = learned[np.append(0, np.searchsorted(learned, edges)).clip(max=len(learned) - 1)]
        points = Points(pl.Series(), counts, centres, starts, dated=self.input_type == "date", distinct=len(learned))
        return points._replace(cells=points.cells_at(centres))

    @cached_per_language
    def reference(self) -> Reference:
        """The deciles. A number well outside the learned range is unseen."""
        rows, learned = self.bins.counts.sum(axis=1), self.bins.learned
        cuts = np.array(quantile_cuts(rows, DRIFT_BINS), int)
        locate, (low, high) = Locator(self.bins.edges[cuts]), self._usual_range()

        def observe(sample: Sample) -> Observations:
            numbers = self.read(self.spec.column, sample.batch)[sample.rows]
            bins = np.where((numbers < low) | (numbers > high), -1, locate(frozen(numbers)))
            return Observations(bins, sample.weights, sample.weights)

        starts = rounded_cuts(learned[np.searchsorted(learned, self.bins.edges[cuts]).clip(max=len(learned) - 1)])
        names = [*bin_names(starts), tr("out of range")]
        return Histogram(names, np.append(np.add.reduceat(rows, np.append(0, cuts + 1)), 0.0), observe, starts)

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> list[Factor]:
        return [Factor("p" + self.event(batch), log_likelihood, lambda k: Step(tr("the smoothed histogram")))]

    def unusual(self, batch: Batch, loo: Targets | None) -> str | None:
        low, high = self._usual_range()
        if not self.totals.any() or low <= self.read(self.spec.column, batch)[0] <= high:
            return None
        lowest, highest = (as_written(end, self.input_type) for end in self.bins.learned[[0, -1]].tolist())
        message = tr("{column} is {value}, and the rows learned run from {lowest} to {highest}.")
        return message.format(column=self.name, value=self.cell(batch), lowest=lowest, highest=highest)

    def lookup(self) -> Lookup:
        edges, centres, counts, learned = self.bins
        scale = Scale(self.name, partial(self.read, self.spec.column), edges, unit=self.input_type, learned=learned)
        if self.mode.textbook:
            return Lookup([scale], self.density.log_at(centres)[None], counts, bool(self.totals.any()))
        return Lookup([scale], self.table, counts, len(edges) > 0)

    def sql_scores(self, sql: "SqlBuilder", weights: Floats, intercept: Floats) -> list["Sql"]:
        number, lookup = self.sql_read(self.spec.column, sql), self.lookup()
        if not lookup.has_evidence:
            return [sql.zero] * self.classes
        if self.mode.textbook:
            return self._sql_log_density(sql, number)
        edges, dated = self.bins.edges.tolist(), self.input_type == "date"
        return [sql.by_range(number, edges, each, dated=dated) for each in sql.scores(lookup.terms, weights, intercept)]

    def _sql_log_density(self, sql: "SqlBuilder", number: "Sql") -> list["Sql"]:
        """As `Density.log_at`: the log of a sum of Gaussian kernels."""
        density, filled = self.density, sql.of("COALESCE({}, 0)", number)
        kernels = []
        for index, (centre, bandwidth) in enumerate(zip(self.bins.centres, density.bandwidths, strict=True)):
            log_kernel = sql.greatest([sql.normal_log_pdf(filled, centre, bandwidth), sql.of("-600")])
            kernels.append(sql.exp(f"{self.name} kernel {index}", log_kernel))
        wide = sql.exp(f"{self.name} wide kernel", sql.normal_log_pdf(filled, *density.wide_kernel))
        scores = []
        for k, counts in enumerate(self.bins.counts.T.tolist()):
            terms = [sql.of("{} * ({})", count, kernel) for count, kernel in zip(counts, kernels, strict=True) if count]
            total = sql.ln(f"{self.name} density {k}", sql.sum([wide, *terms], lines=True), 1e-300, 1e290)
            scores.append(sql.if_filled(number, sql.of("{} - {}", total, np.log1p(self.totals[k]))))
        return scores

    def _usual_range(self) -> tuple[float, float]:
        lowest, highest = self.bins.learned[[0, -1]].tolist()
        margin = RANGE_MARGIN * (highest - lowest) + 1e-9 * abs(highest)
        return lowest - margin, highest + margin

    def _formatted(self, numbers: pl.Series) -> pl.Series:
        """Rounds drawn numbers to as many decimals as the training data had."""
        learned = self.bins.learned
        for decimals in range(10):
            if np.allclose(learned.round(decimals), learned, rtol=1e-10, atol=0):
                whole = decimals == 0 and np.abs(learned).max(initial=0) < 2**53
                return numbers.round(0).cast(pl.Int64) if whole else numbers.round(decimals)
        return numbers

    def _bins(self, numbers: Floats) -> Ints:
        return self.locate(numbers) if self.totals.any() else np.full(len(numbers), -1, np.int32)

    def _informative_bins(self, batch: Batch) -> Ints:
        """Each row's bin. It is −1 for a missing number, and throughout a constant column, which is no evidence."""
        numbers = self.read(self.spec.column, batch)
        return self.locate(numbers) if len(self.bins.edges) else np.full(len(numbers), -1, np.int32)

    def _smoothed(self, bandwidth: float) -> Floats:
        return smoothed(self._ranks, self.bins.counts, bandwidth)

    def _loo_terms(self, rows: Ints, bandwidth: float, targets: Targets) -> ScoreTable:
        """`rows` has each row's bin."""
        bins, loo, indices = targets.distinct(rows, len(self._ranks), self.classes)
        z, held_out = self._normal_scores[bins, None], np.zeros((len(bins), self.classes))
        held_out[np.arange(len(bins)), loo.classes] = loo.weights
        counts, totals = loo.subtract_from(self._smoothed(bandwidth)[bins]), loo.subtract_from(self.totals)
        sums, squares = self._score_sums
        table = self._terms(counts, totals, z, sums - held_out * z, squares - held_out * z**2)
        return ScoreTable.by_row(table.take(indices, axis=1), rows >= 0)

    def _terms(self, counts: Floats, totals: Floats, z: Floats, sums: Floats, squares: Floats) -> Floats:
        """`sums` and `squares` are each class's Σz and Σz²."""
        rows = totals + NORMAL_PSEUDOCOUNT
        mean = sums / rows
        variance = ((squares + NORMAL_PSEUDOCOUNT) / rows - mean**2).clip(min=0.02)
        normal = 0.5 * (z**2 - (z - mean) ** 2 / variance - np.log(variance))
        return np.stack([log_lift(counts, totals), normal.clip(min=-8), np.broadcast_to(z, normal.shape)])
