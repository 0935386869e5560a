"""The kinds `gaussian` and `poisson`: a distribution that is fitted from each class's moments.

They score a number exactly, from the distribution. Their table reads it at a grid of numbers, and holds the rows that
it expects there. That serves `inspect`, the report and the scorecard.
"""

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.cells import Cells, Ranges
from pusu.kinds.descriptions import Factor, Step, event_notation, first_cell
from pusu.kinds.kind import FeatureSpec, Kind
from pusu.kinds.reference import MeanAndDeviation, Reference
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.count_table import CLASS_BITS, Tables
from pusu.stats.density import Normal, PoissonRates, normal_log_pdf, normal_log_pdf_table
from pusu.stats.moments import PLACES, POWERS, Moments, count_moments, impossible_classes
from pusu.stats.score_table import ScoreTable
from pusu.stats.smoothing import lift_of_likelihood
from pusu.stats.targets import Targets

MAX_NUMBER = 1e140  # Its square, times any row weight, is still a float.
MIN_TERM = -20.0  # Nats. In the default mode, one outlier must not decide a column's weight.
OUTLIER_DEVIATIONS = 4.0  # Standard deviations from every class's mean.
PLOT_RANGE = 3.5  # Standard deviations.
VARIANCE_FLOOR = 1e-3  # For a class whose numbers are all the same, as a share of the column's variance.


class Parametric(Kind):
    input_type = "number"
    filled_table = "rows"
    is_approximate = True

    @property
    def name(self) -> str:
        return self.spec.column

    @classmethod
    def read(cls, column: str, batch: Batch) -> Floats:
        numbers = batch.numbers(column)
        for row in np.flatnonzero(np.abs(numbers) > MAX_NUMBER)[:1]:
            message = tr('{place}: {number:g} in "{column}" is too large to square. Correct it, or use {kind}.')
            raise _bad_number(message, column, batch, int(row))
        return numbers

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        return count_moments(cls.read(spec.column, batch), targets)

    @cached
    def moments(self) -> Moments:
        return Moments.of(self.tables, self.classes)

    def moments_for(self, batch: Batch, loo: Targets | None) -> Moments:
        return self.moments.without(self.read(self.spec.column, batch), loo) if loo else self.moments

    def mean_and_deviation(self, moments: Moments) -> tuple[Floats, Floats]:
        """Each class's mean and standard deviation."""
        raise NotImplementedError

    @cached
    def counts(self) -> Floats:
        """Expected counts, in proportion to density × spacing, that sum to each class's rows."""
        if not isinstance(self.cells, Ranges):
            return np.zeros((0, self.classes))
        shares = np.exp(self.log_likelihood_at(self.cells.order)) * np.gradient(self.cells.centres)[:, None]
        return ratio(shares, shares.sum(axis=0)) * self.moments.rows

    @cached
    def has_evidence(self) -> bool:
        return bool(self.cells.size and self.moments.rows.any())

    def terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        return lift_of_likelihood(self.log_likelihood_at(cells), self.sizes)[None].clip(min=MIN_TERM)

    def terms(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        cells, table = self.log_likelihood(batch, loo)
        return ScoreTable(cells, lift_of_likelihood(table, self.sizes)[None].clip(min=MIN_TERM))

    @classmethod
    def forgetting_fault(cls, counted: Tables, forgotten: Tables, rows_left: Floats) -> tuple[int, str] | None:
        cause = tr("the numbers in {column} for the class {label} are not the ones that the model learned")
        impossible = ((k, cause) for k in impossible_classes(counted, forgotten, len(rows_left)))
        return super().forgetting_fault(counted, forgotten, rows_left) or next(impossible, None)

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        """Checks the sums, which are stored digit by digit. A place value out of range could exhaust memory."""
        end_keys = (
            int(cell) >> CLASS_BITS for name in POWERS for cell in (*tables[name].cells[:1], *tables[name].cells[-1:])
        )
        well_formed = (table.signed is (name in POWERS) and table.dropped is None for name, table in tables.items())
        return all(well_formed) and all(place in PLACES for place in end_keys)

    @cached
    def reference(self) -> Reference:
        rows, mean, scatter = (float(each[0]) for each in self.moments.pooled())
        deviation = float(ratio(scatter, rows)) ** 0.5
        return MeanAndDeviation(rows, mean, deviation, lambda batch: self.read(self.spec.column, batch))

    def unusual(self, batch: Batch, loo: Targets | None) -> str | None:
        moments, number = self.moments_for(batch, loo), self.read(self.spec.column, batch)[0]
        mean, deviation = self.mean_and_deviation(moments)
        if not moments.rows.any() or (mean == number).any():
            return None
        if not deviation.all():
            message = tr("{column} is {value}, and every training row has {only:.10g}.")
            return message.format(column=self.name, value=first_cell(batch, self.name), only=mean.flat[0])
        if (nearest := (np.abs(number - mean) / deviation).min()) <= OUTLIER_DEVIATIONS:
            return None
        message = tr("{column} is {value}, which is {distance:.3g} standard deviations from the nearest class's mean.")
        return message.format(column=self.name, value=first_cell(batch, self.name), distance=nearest)


class Gaussian(Parametric):
    """Numbers that are normally distributed in each class."""

    def mean_and_deviation(self, moments: Moments) -> tuple[Floats, Floats]:
        """Each class's parameters. With no rows it gets the pooled mean, and with under two the pooled variance."""
        rows, mean, scatter = moments
        pooled = moments.pooled()
        pooled_variance = ratio(pooled.scatter, pooled.rows)
        variance = ratio(scatter, rows - (self.mode.variance == "sample"))
        variance = np.where(variance > 0, variance, pooled_variance * np.where(rows > 1, VARIANCE_FLOOR, 1.0))
        return np.where(rows > 0, mean, pooled.mean), np.sqrt(variance)

    @cached
    def distribution(self) -> Normal:
        return Normal(*self.mean_and_deviation(self.moments))

    @cached
    def cells(self) -> Cells:
        if not self.distribution.deviation.all():
            return Cells()
        numbers = _numbers_around(*self.distribution)
        return Ranges(self.variable(self.spec.column), numbers[1:] / 2 + numbers[:-1] / 2, numbers)

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        numbers = self.read(self.spec.column, batch)
        mean, deviation = self.mean_and_deviation(self.moments_for(batch, loo)) if loo else self.distribution
        varies = deviation[..., 0] > 0  # A constant column is no evidence.
        if loo:  # Without this row the column may be constant, which rounding in the per-class moments could hide.
            one_class = Targets(np.zeros_like(loo.classes), loo.weights)
            varies &= self.moments.pooled().without(numbers, one_class).scatter[:, 0] > 0
        deviation = np.where(deviation > 0, deviation, 1.0)
        if loo:
            table = normal_log_pdf(np.nan_to_num(numbers)[:, None], mean, deviation)
        else:
            table = normal_log_pdf_table(numbers, mean, deviation)
        return ScoreTable.by_row(table, ~np.isnan(numbers) & varies)

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        numbers = random.normal(self.distribution.mean[classes], self.distribution.deviation[classes])
        return pl.Series(np.where(self.moments.rows.any(), numbers, np.nan), nan_to_null=True)

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> list[Factor]:
        means, deviations = (part.ravel() for part in self.mean_and_deviation(self.moments_for(batch, loo)))

        def step(k: int) -> Step:
            digits = 5 + int(np.clip(np.log10(abs(means[k]) / deviations[k] + 1) - 1, 0, 12))  # More if |mean| ≫ σ.
            mean, variance = f"{means[k]:.{digits}g}", f"{deviations[k] ** 2:.5g}"
            return Step(tr("Normal(mean {mean}, variance {variance})", mean=mean, variance=variance))

        return [Factor("p" + event_notation(batch, self.name), log_likelihood, step)]


class Poisson(Parametric):
    """A count of events, such as calls in a day, with one rate for each class."""

    @classmethod
    def read(cls, column: str, batch: Batch) -> Floats:
        numbers = super().read(column, batch)
        for row in np.flatnonzero((numbers < 0) | (numbers > np.floor(numbers)))[:1]:
            message = tr(
                '{place}: "{column}" has the kind poisson, which is for counts of events, and {number:g} is not a '
                "count. Correct it, or use {kind}."
            )
            raise _bad_number(message, column, batch, int(row))
        return numbers

    def rates(self, moments: Moments) -> Floats:
        """λ = (events + smoothing) / rows for each class. A class with no rows gets the pooled rate."""
        pooled = moments.pooled()
        pooled_rate = ratio((pooled.mean * pooled.rows).clip(min=0) + self.mode.smoothing, pooled.rows, 1.0)
        return ratio((moments.mean * moments.rows).clip(min=0) + self.mode.smoothing, moments.rows, pooled_rate)

    def mean_and_deviation(self, moments: Moments) -> tuple[Floats, Floats]:
        rates = self.rates(moments)
        return rates, np.sqrt(rates + 1)  # The 1 keeps a count of 1 or 2 from being an outlier at a low rate.

    @cached
    def distribution(self) -> PoissonRates:
        return PoissonRates(self.rates(self.moments))

    @cached
    def cells(self) -> Ranges:
        rates = self.distribution.rates
        numbers = np.unique(_numbers_around(rates, np.sqrt(rates) + 0.5).clip(min=0).round())
        return Ranges(self.variable(self.spec.column), numbers[1:], numbers, discrete=True)

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        numbers, moments = self.read(self.spec.column, batch), self.moments_for(batch, loo)
        table = PoissonRates(self.rates(moments)).log_at(np.nan_to_num(numbers))
        return ScoreTable.by_row(table, ~np.isnan(numbers) & moments.rows.any(axis=-1))

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        events = pl.Series(random.poisson(self.rates(self.moments).clip(max=1e18)[classes]))
        return events if self.moments.rows.any() else events.clear(len(classes))

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> list[Factor]:
        rates = self.rates(self.moments_for(batch, loo)).ravel()
        working = tr("Poisson(rate {rate:.4g})")
        return [
            Factor(
                "P" + event_notation(batch, self.name), log_likelihood, lambda k: Step(working.format(rate=rates[k]))
            )
        ]


def _bad_number(message: str, column: str, batch: Batch, row: int) -> PusuError:
    number, kind = batch.numbers(column)[row], option("kinds", {column: "number"})
    return PusuError(message.format(place=batch.place(row), number=number, column=column, kind=kind))


def _numbers_around(means: Floats, deviations: Floats) -> Floats:
    """A grid for plotting: evenly spaced over all classes, with more points around each class's mean."""
    even = np.linspace((means - PLOT_RANGE * deviations).min(), (means + PLOT_RANGE * deviations).max(), 64)
    steps = np.linspace(-PLOT_RANGE, PLOT_RANGE, 2 * min(96 // len(means), 14) + 1) if len(means) <= 96 else np.empty(0)
    numbers = np.union1d(even, means[:, None] + deviations[:, None] * steps)
    return numbers if len(numbers) > 1 else np.append(numbers, np.nextafter(numbers, np.inf))
