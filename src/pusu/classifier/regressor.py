"""A classifier whose classes are the ranges of a number, read as a prediction of that number."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.formatting import format_count, percent
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.data.schema import ColumnFormat
from pusu.stats.arrays import Floats, ratio
from pusu.stats.grid import Bins, keys_of
from pusu.stats.moments import POWERS, Moments
from pusu.stats.survival import Survival
from pusu.stats.targets import Targets

FINDING = "errors"
MIN_VARIANCE = 1e-12
GRID_DIGITS = 10  # A grid keeps about eleven significant digits.
SHOWN_DIGITS = 3  # Amounts are shown with enough decimals to give twice the error to expect this many digits.


class HeldOutErrors(NamedTuple):
    """What training measured on rows that it held out."""

    mae: float
    mae_interval: tuple[float, float]  # 95%.
    rmse: float
    r2: float
    baseline_mae: float  # The MAE of always predicting the mean.
    rows: float  # The effective number.
    tails: Survival  # The distribution of −ln `Regressor.tail_probabilities`.

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"tails": self.tails.to_json()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "HeldOutErrors":
        mae, rmse, r2, baseline, rows = (float(stored[key]) for key in ("mae", "rmse", "r2", "baseline_mae", "rows"))
        low, high = map(float, stored["mae_interval"])
        return cls(mae, (low, high), rmse, r2, baseline, max(rows, 1.0), Survival.from_json(stored["tails"]))


@dataclass(frozen=True, eq=False)
class Regressor:
    """Predicts a number from a posterior over ranges. Within a range, labels are distributed as they were learned."""

    classifier: Classifier

    @cached
    def moments(self) -> Moments:
        """The label's moments in each range."""
        return Moments.of(self.classifier.counts.label, len(self.classifier.classes))

    @cached
    def mean(self) -> float:
        return float(self.moments.pooled().mean[0])

    @cached
    def deviation(self) -> float:
        pooled = self.moments.pooled()
        return math.sqrt(pooled.scatter[0] / pooled.rows[0])

    @cached
    def errors(self) -> HeldOutErrors | None:
        stored = self.classifier.findings.get(FINDING)
        return HeldOutErrors.from_json(stored["held_out"]) if stored and stored["held_out"] else None

    @cached
    def typical_effects(self) -> dict[str, float]:
        """For each column, the mean size of its effect on a prediction, among the rows that training sampled."""
        return {name: float(size) for name, size in self.classifier.findings[FINDING]["effects"].items()}

    @cached
    def variance_parts(self) -> dict[str, float]:
        """For each column, its part of the variance of the first coefficient, which says where a row's label lies."""
        parts = self.classifier.findings[FINDING]["variances"]
        return {name: max(float(parts[name]), MIN_VARIANCE) for name in self.classifier.spec.kinds}

    @cached
    def average_evidence(self) -> Floats:
        """The scores, less the log prior, of a row in which every feature has its mean evidence."""
        assert self.classifier.ordinal
        return self.classifier.ordinal.basis @ self.classifier.mean_evidence.sum(axis=0) + self.classifier.intercept

    # The prediction

    def range_means(self, labels: Floats, loo: Targets) -> Floats:
        """Rows × ranges: the means without each row's own label. A range with no other row keeps its mean."""
        others = self.moments.without(labels, loo)
        return np.where(others.rows > 0, others.mean, self.moments.mean)

    def predict(self, posterior: Floats, means: Floats | None = None) -> Floats:
        """The posterior mean."""
        return np.einsum("nk,nk->n", posterior, np.broadcast_to(self._means(means), posterior.shape))

    def effect_of_scores(self, start: Floats, end: Floats, means: Floats | None = None) -> Floats:
        """Rows × ranges: what one unit of each range's score adds, on the way between two log posteriors.

        A term's effect is its scores times these. The effects add up exactly to the change in the prediction, because
        p − q = L(p, q) (ln p − ln q) for the logarithmic mean L. This is the logarithmic mean Divisia index.
        """
        distances = np.abs(end - start)
        log_means = np.exp(np.maximum(start, end)) * ratio(-np.expm1(-distances), distances, 1.0)
        centred = self._means(means) - self.mean
        return log_means * (centred - ((log_means * centred).sum(axis=1) / log_means.sum(axis=1))[:, None])

    def _means(self, means: Floats | None) -> Floats:
        return self.moments.mean if means is None else means

    # Prediction intervals

    @cached
    def _learned(self) -> tuple[Floats, Floats]:
        """The distinct labels in order, and the rows at or below each."""
        grid = self.classifier.counts.label["grid"]
        values = pl.Series(Bins.of(grid, len(self.classifier.classes), 1).learned).round_sig_figs(GRID_DIGITS)
        return values.to_numpy(), np.cumsum(grid.key_totals)

    @property
    def extremes(self) -> tuple[float, float]:
        return float(self._learned[0][0]), float(self._learned[0][-1])

    def interval(self, posterior: Floats, predictions: Floats, tail: float) -> tuple[Floats, Floats]:
        """The posterior's quantiles that leave `tail` on either side. They are widened to hold the prediction."""
        (values, cumulative), sizes = self._learned, self.classifier.counts.sizes
        rows_below = self._rows_in_tail(posterior, sizes, tail)
        rows_above = self._rows_in_tail(posterior[:, ::-1], sizes[::-1], tail)
        low = values[np.searchsorted(cumulative, rows_below).clip(max=len(values) - 1)]
        high = values[np.searchsorted(cumulative, cumulative[-1] - rows_above, "right").clip(max=len(values) - 1)]
        return np.minimum(low, predictions), np.maximum(high, predictions)

    @staticmethod
    def _rows_in_tail(posterior: Floats, sizes: Floats, tail: float) -> Floats:
        """How many learned rows, from the first range on, hold this much of each posterior."""
        before = np.cumsum(posterior, axis=1) - posterior
        return ((tail - before) / posterior.clip(min=1e-200)).clip(0, 1) @ sizes

    def tail_probabilities(self, posterior: Floats, predictions: Floats, labels: Floats, loo: Targets) -> Floats:
        """For learned rows, each left out: the largest `tail` whose interval holds the row's label."""
        grid, sizes, own = self.classifier.counts.label["grid"], self.classifier.counts.sizes, loo.classes
        cumulative, every = np.append(0, self._learned[1]), np.arange(len(own))
        place = np.searchsorted(grid.keys, keys_of(labels), "right").clip(min=1)
        start, others = (np.cumsum(sizes) - sizes)[own], sizes[own] - loo.weights
        at_or_below = ratio(cumulative[place] - loo.weights - start, others).clip(0, 1)
        at_or_above = ratio(start + others - cumulative[place - 1], others).clip(0, 1)
        in_range, up_to = posterior[every, own], np.cumsum(posterior, axis=1)[every, own]
        lower, upper = up_to - in_range * (1 - at_or_below), 1 - up_to + in_range * at_or_above
        return np.where(labels < predictions, lower, upper).clip(0, 1)

    def highest_coverage(self) -> float:
        """The highest coverage that the held-out rows can guarantee. A label beyond all learned is in no interval."""
        if self.errors is None:
            return 0.0
        return float(1 - self.errors.tails.shares[-1] * self.errors.rows / (self.errors.rows + 1))

    def tail_for(self, coverage: float) -> float:
        """The tail to leave on each side for intervals to reach `coverage`, by conformal prediction."""
        if self.errors is None:
            message = tr(
                "{option} needs the errors that training measures on held-out rows, and this model has none. Train it "
                "on at least 20 different rows, whose labels are not all the same."
            )
            raise PusuError(message.format(option=option("coverage")))
        if coverage > (highest := self.highest_coverage()):
            message = tr(
                "the {rows} rows that training held out can guarantee a coverage of at most {highest}. Ask for a "
                "lower coverage, or train on more rows."
            )
            highest = math.floor(highest * 1000) / 1000
            raise PusuError(
                message.format(rows=format_count(round(self.errors.rows)), highest=percent(highest, trim=True))
            )
        (surprises, shares), rows = self.errors.tails, self.errors.rows
        return math.exp(-np.interp((1 - coverage) * (rows + 1) / rows, shares[::-1], surprises[::-1])) * (1 - 1e-9)

    # Amounts in the label's unit

    @cached
    def decimals(self) -> int:
        """How many decimals to show for an amount in the label's unit."""
        error = (self.errors and self.errors.mae) or self.deviation / 3 or abs(self.mean) / 10 or 10.0
        decimals = max(SHOWN_DIGITS - 1 - math.floor(math.log10(2 * error)), 0)
        return 2 if decimals == 1 and self._format.currency else decimals

    @property
    def _format(self) -> ColumnFormat:
        return self.classifier.spec.schema.format_of(self.classifier.spec.label)

    @cached
    def _has_whole_labels(self) -> bool:
        return not (self._learned[0] % 1).any()

    def written(self, number: float, *, signed: bool = False, as_learned: bool = False) -> str:
        """Formats an amount, with the currency, the unit or the percent sign that the label had.

        `as_learned` is for a label itself, which needs no decimals if all labels are whole numbers.
        """
        format = self._format
        decimals = 0 if as_learned and self._has_whole_labels and not number % 1 else self.decimals
        before, after = "", f" {format.unit or format.currency}" if format.unit or format.currency else ""
        if format.percent == "sign":
            number, decimals, after = 100 * number, max(decimals - 2, 0), "%"
        elif format.currency and not format.unit and len(format.currency) == 1 and not format.currency.isalpha():
            before, after = format.currency, ""
        is_plain = decimals <= 12 and abs(number) < 1e15
        digits = f"{abs(number):,.{decimals}f}" if is_plain else f"{abs(number):.4g}"
        sign = "" if not digits.strip("0.") else "-" if number < 0 else "+" * signed
        return sign + before + digits + after


def needs_classes(what: str, label: str) -> PusuError:
    message = tr(
        '{what} needs classes, and this model predicts "{label}" as a quantity. For classes, train with {kinds}.'
    )
    return PusuError(message.format(what=what, label=label, kinds=option("kinds", {label: "category"})))


def check_regressor(classifier: Classifier) -> None:
    """Raises a ValueError, or the like, if a stored model's parts don't fit together."""
    regressor, tables, edges = Regressor(classifier), classifier.counts.label, classifier.spec.edges or ()
    if not (
        tables.keys() == {"rows", "grid", *POWERS}
        and tables["grid"].dropped is not None
        and (np.diff(edges) > 0).all()
        and len(classifier.spec.positions) == len(edges) + 1
        and set(classifier.classes.names) <= set(map(str, range(len(edges) + 1)))
        and np.allclose(tables["grid"].class_totals(len(classifier.classes)), classifier.counts.sizes)
        and classifier.weights
        and math.isfinite(regressor.mean + regressor.highest_coverage() + sum(regressor.typical_effects.values()))
        and math.isfinite(sum(regressor.variance_parts.values()))
        and classifier.mean_evidence.shape == (len(classifier.weights_of), 2)
    ):
        raise ValueError("not a model of a number")
