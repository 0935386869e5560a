"""The joint of one number and each class, as curves, and where the highest of them changes."""

from typing import NamedTuple

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.inspection.profiles import Profile
from pusu.stats.arrays import Floats, Ints, ratio

POINTS = 160
FEW_VALUES = 20  # A column with no more is drawn as dots.
TAIL = 0.02  # The share of a class's rows that may be out of view at each end, so that outliers don't stretch the axis.
MARGIN = 0.12
SPIKE = 0.3  # One value with this share of the rows would flatten the rest.
MIN_CROSSING_HEIGHT = 0.03  # As a share of the highest curve. Further out, curves cross where there are no rows.


class Curves(NamedTuple):
    numbers: Floats
    joint: Floats  # Numbers × classes.
    top: float  # The highest joint in view.
    dotted: bool
    logarithmic: bool  # Then the joint is a density for each unit of the number's logarithm.
    spike: int | None  # The point that is left out, if it is the first, or else cut off at the top.

    @classmethod
    def of(cls, classifier: Classifier, profile: Profile, prior: Floats | None) -> "Curves":
        points, numbers = profile.points, np.asarray(profile.points.numbers)
        dotted = points.discrete or (points.distinct is not None and points.distinct <= FEW_VALUES)
        logarithmic, spike = False, None
        if not dotted and points.distinct is not None:
            spike = int(profile.shares.argmax()) if SPIKE < profile.shares.max() < 1 and len(numbers) > 2 else None
            first = int(spike == 0)
            numbers, logarithmic = _in_view(
                numbers[first:],
                profile.points.rows[first:],
                points.dated or bool(getattr(profile.feature, "written_as", "")),
                MARGIN * (1 - first),
            )
        elif not dotted:
            # A narrow Gaussian could fall between evenly spaced numbers.
            narrow = numbers if profile.feature.classes <= 8 else numbers[:0]
            numbers = np.union1d(np.linspace(numbers[0], numbers[-1], POINTS), narrow)
        cells = points.cells if points.names is not None else points.cells_at(numbers)
        heights = np.exp(profile.log_joint(classifier, cells, prior)) * (numbers[:, None] if logarithmic else 1.0)
        top = float(heights.max())
        if spike:
            peak = np.searchsorted(numbers, np.asarray(profile.points.numbers)[spike])
            elsewhere = np.abs(np.arange(POINTS) - peak) > POINTS / 25
            top = min(top, 1.2 * float(heights[elsewhere].max()))
        return cls(numbers, heights, top, dotted, logarithmic, spike)

    def leading(self, most: int) -> Ints:
        """The classes that are highest somewhere, and then those that come nearest."""
        led = np.bincount(self.joint.argmax(axis=1), self.joint.max(axis=1), self.joint.shape[1])
        return np.sort(np.lexsort((-self.joint.sum(axis=0), -led))[:most])

    def crossings(self, among: Ints) -> list[tuple[float, float]]:
        """The number and the joint probability at each point where the highest curve changes, highest first."""
        leaders = self.joint.argmax(axis=1)
        steps = np.flatnonzero(np.diff(leaders))
        steps = steps[np.isin(leaders[steps], among) & np.isin(leaders[steps + 1], among)]
        old, new = leaders[steps], leaders[steps + 1]
        before, after = (self.joint[at, old] - self.joint[at, new] for at in (steps, steps + 1))
        part = ratio(before, before - after)
        numbers = self.numbers[steps] + part * (self.numbers[steps + 1] - self.numbers[steps])
        heights = self.joint[steps, old] * (1 - part) + self.joint[steps + 1, old] * part
        found = sorted(zip(numbers.tolist(), heights.tolist(), strict=True), key=lambda crossing: -crossing[1])
        return [(number, height) for number, height in found if MIN_CROSSING_HEIGHT * self.top <= height <= self.top]


def _in_view(numbers: Floats, rows: Floats, dated: bool, margin: float) -> tuple[Floats, bool]:
    """The numbers to draw, and whether they are spaced by their logarithms."""
    rows = rows[:, rows.any(axis=0)]
    ranks = np.cumsum(rows, axis=0) / rows.sum(axis=0)
    low, high = numbers[(ranks >= TAIL).argmax(axis=0).min()], numbers[(ranks >= 1 - TAIL).argmax(axis=0).max()]
    if low == high:
        low, high = numbers[[0, -1]]
    middle = numbers[np.searchsorted(np.cumsum(rows.sum(axis=1)), rows.sum() / 2)]
    if not dated and low > 0 and high > 30 * low and middle - low < (high - low) / 8:
        return np.geomspace(low, high, POINTS), True
    margin *= high - low
    return np.linspace(max(low - margin, numbers[0]), min(high + margin, numbers[-1]), POINTS), False
