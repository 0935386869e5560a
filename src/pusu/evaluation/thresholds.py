"""One class against the rest, at every threshold on its probability: precision, recall and lift."""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

import numpy as np

from pusu.base.errors import PusuError, option, warn
from pusu.base.formatting import format_count, percent
from pusu.base.translation import tr
from pusu.classifier.decisions import lowest_flagged
from pusu.stats.arrays import Bools, Floats, Ints, as_count, ratio
from pusu.stats.contingency import wilson_interval
from pusu.stats.grid import quantile_cuts

TABLE_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)  # The table has a line near each of these shares of the rows,
TABLE_RECALLS = (0.25, 0.5, 0.8, 0.9, 0.99)  # and near each of these recalls.
TABLE_SLACK = 1.03  # A line may flag this many times as many rows, for a threshold with fewer digits.
TABLE_SPACING = 0.08  # Lines differ by at least this share of the rows that they flag.
MIN_ROWS = 30  # A threshold that is chosen on fewer rows gets a warning,
MAX_INTERVAL = 0.2  # and so does one whose target has a wider 95% interval.


@dataclass(frozen=True)
class OperatingPoint:
    """The result of predicting the positive class from one threshold up."""

    threshold: float
    precision: float | None  # None if no row is flagged.
    recall: float
    flagged: float  # The share of all rows.
    lift: float | None  # Precision over the class's share of all rows.
    true_positives: float
    false_positives: float


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """The rows at or above each distinct probability. The first entry is an infinite threshold, which flags none."""

    thresholds: Floats  # Falling.
    true_positives: Floats
    false_positives: Floats

    @classmethod
    def of(cls, probabilities: Floats, positive: Bools, weights: Floats) -> "ThresholdCurve":
        distinct, indices = np.unique(-probabilities, return_inverse=True)
        hits, misses = (np.cumsum(np.bincount(indices + 1, weights * each)) for each in (positive, ~positive))
        return cls(np.append(np.inf, -distinct), hits, misses)

    @property
    def positives(self) -> float:
        return float(self.true_positives[-1])

    @property
    def negatives(self) -> float:
        return float(self.false_positives[-1])

    @property
    def precision(self) -> Floats:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> Floats:
        return self.true_positives / self.positives

    @property
    def flagged(self) -> Floats:
        return (self.true_positives + self.false_positives) / (self.positives + self.negatives)

    @property
    def average_precision(self) -> float:
        """Σ (Rₙ − Rₙ₋₁) Pₙ, without interpolation, as in scikit-learn."""
        return float(np.diff(self.recall) @ self.precision[1:])

    @property
    def auc(self) -> float:
        """The area under the ROC curve, by the trapezoid rule."""
        return float(np.diff(self.false_positives) @ (self.recall[1:] + self.recall[:-1]) / 2 / self.negatives)

    def calibration(self, bins: int) -> list[tuple[float, float, float]]:
        """Quantile bins of the probability, rising: each one's mean probability, observed rate and rows."""
        hits, rows = np.diff(self.true_positives), np.diff(self.true_positives + self.false_positives)
        firsts = np.append(0, np.array(quantile_cuts(rows, bins), int) + 1)
        expected, observed, sizes = (np.add.reduceat(each, firsts) for each in (rows * self.thresholds[1:], hits, rows))
        return list(zip((expected / sizes).tolist(), (observed / sizes).tolist(), sizes.tolist(), strict=True))[::-1]

    def at(self, threshold: float) -> OperatingPoint:
        index = int(self.last_flagged(np.array(threshold)))
        hits, misses = float(self.true_positives[index]), float(self.false_positives[index])
        rows = self.positives + self.negatives
        precision = hits / (hits + misses) if index else None
        lift = None if precision is None else precision * rows / self.positives
        flagged = (hits + misses) / rows
        return OperatingPoint(
            threshold, precision, hits / self.positives, flagged, lift, as_count(hits), as_count(misses)
        )

    def table(self, chosen: float | None) -> tuple[OperatingPoint, ...]:
        """A selection of operating points to show, from the highest threshold down."""
        flagged, last = self.flagged, len(self.thresholds) - 1
        indices = np.append(np.searchsorted(flagged, TABLE_SHARES), np.searchsorted(self.recall, TABLE_RECALLS))
        limits = np.searchsorted(flagged, flagged[indices] * TABLE_SLACK, "right") - 1
        thresholds = [self._shortest(*ends) for ends in zip(indices.clip(max=last), limits, strict=True)]
        points = [] if chosen is None else [self.at(chosen)]
        for point in map(self.at, thresholds):
            if not any(math.isclose(point.flagged, other.flagged, rel_tol=TABLE_SPACING) for other in points):
                points.append(point)
        return tuple(sorted(points, key=lambda point: point.flagged))

    def chosen_for(self, measure: str, target: float) -> float:
        """The highest threshold with at least this "recall", or the one with most recall at this "precision"."""
        indices = self.last_flagged(self.thresholds[1:])
        reached = (self.recall if measure == "recall" else self.precision)[indices]
        if not len(enough := indices[reached >= target * (1 - 1e-12)]):
            raise PusuError(
                tr(
                    "no threshold has a precision of {target} on these rows. The highest is {highest}. Ask for a "
                    "lower precision, or use {recall}.",
                    target=percent(target, trim=True),
                    highest=percent(reached.max()),
                    recall=option("recall"),
                )
            )
        index = enough[0 if measure == "recall" else self.true_positives[enough].argmax()]
        point = self.at(self._shortest(index, index))
        _warn_of_few_rows(point, measure, self.positives)
        return point.threshold

    def lowest_with_accuracy(self, target: float) -> float:
        """For a curve whose positives are the right predictions: the lowest minimum probability with this accuracy."""
        indices = self.last_flagged(self.thresholds[1:])
        if not len(enough := indices[self.precision[indices] >= target * (1 - 1e-12)]):
            message = tr(
                "no minimum probability gives an accuracy of {target} on these rows. The highest is {highest}. Ask "
                "for a lower accuracy, or train on more rows."
            )
            raise PusuError(
                message.format(target=percent(target, trim=True), highest=percent(self.precision[indices].max()))
            )
        index = enough[-1]
        minimum = 0.0 if index == len(self.thresholds) - 1 else self._shortest(index, index)
        _warn_of_few_rows(self.at(minimum), "accuracy", self.positives)
        return minimum

    def last_flagged(self, thresholds: Floats) -> Ints:
        """For each threshold, the index of the lowest entry that meets it."""
        return np.searchsorted(-self.thresholds, -lowest_flagged(thresholds), "right") - 1

    def _shortest(self, first: int, last: int) -> float:
        """The threshold with the fewest digits that flags the entries up to `first`, and none after `last`."""
        highest = float(self.thresholds[first])
        below = self.thresholds[last + 1] if last + 1 < len(self.thresholds) else -1.0
        shortened = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(highest))) for digits in range(2, 17))
        return next((each for each in shortened if lowest_flagged(each) > below), highest)


def interval_text(successes: float, trials: float) -> str:
    low, high = wilson_interval(successes, trials)
    return tr("{low:.0%} to {high:.0%}", low=low, high=high)


def _warn_of_few_rows(point: OperatingPoint, measure: str, positives: float) -> None:
    trials = positives if measure == "recall" else point.true_positives + point.false_positives
    low, high = wilson_interval(point.true_positives, trials)
    if trials < MIN_ROWS or high - low > MAX_INTERVAL:
        message = {
            "recall": tr(
                "the threshold rests on only {rows} positive rows, so on new rows its recall may be anywhere from "
                "{low:.0%} to {high:.0%}. Choose it on more rows."
            ),
            "precision": tr(
                "the threshold rests on only {rows} flagged rows, so on new rows its precision may be anywhere from "
                "{low:.0%} to {high:.0%}. Choose it on more rows."
            ),
            "accuracy": tr(
                "the minimum probability rests on only {rows} answered rows, so on new rows its accuracy may be "
                "anywhere from {low:.0%} to {high:.0%}. Choose it on more rows."
            ),
        }[measure]
        warn(message.format(rows=format_count(trials), low=low, high=high))
