"""A column's reference distribution: what its counts say of the learned rows, for new rows to be tested against.

A test finds a shift only if it is both significant and large. Significance allows for few rows, on either side. Size,
as the population stability index (PSI), keeps a million rows from turning a slight difference into an alarm.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.base.cached import cached
from pusu.base.formatting import percent, shortened
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.cells import Cells, Ranges
from pusu.kinds.descriptions import bin_names, rounded_cuts
from pusu.stats.arrays import Floats, Ints
from pusu.stats.contingency import g_statistic, log_p_bound, psi
from pusu.stats.grid import quantile_cuts

MIN_PSI = 0.1  # The usual limit of a stable population. A normal distribution reaches it by moving 0.32 deviations.
RANGE_BINS = 10
RANGE_MARGIN = 0.1  # A share of the learned range. New rows often lie just outside it, and are not unusual.
MAX_KEY_BINS = 100
BINS_PER_OBSERVATION = 16
FEW_KEYS = 20
MIN_KEY_COUNT = 20  # For a bin of its own, among many keys. The largest of many small counts are large by chance.
MAX_DEVIATIONS = 4.0  # From the mean. By Chebyshev's inequality, at most 1/16 of the learned rows are further out.


class Sample(NamedTuple):
    """New rows that have a value in the column."""

    batch: Batch
    rows: Ints
    weights: Floats


class Observations(NamedTuple):
    """The values or the words of a sample."""

    indices: Ints  # Each one's bin or key, and −1 if it is unseen.
    amounts: Floats
    row_amounts: Floats  # Their sum in each row.


class BinShares(NamedTuple):
    name: str
    learned: float
    new: float


class Comparison(NamedTuple):
    psi: float
    unseen: float  # The share of the new values.
    shift: str | None  # The largest change, in words, if a test found any.
    bins: list[BinShares]


class Reference(ABC):
    @abstractmethod
    def count(self, sample: Sample) -> Floats:
        """Sums over a sample's rows. The results of several samples can be added."""

    @abstractmethod
    def compare(self, counts: Floats, alpha: float) -> Comparison:
        """Tests the counts against the reference. `alpha` is the significance level for all the tests together."""


@dataclass(frozen=True, eq=False)
class Histogram(Reference):
    """The learned rows in bins, of which the last is for unseen values."""

    names: Sequence[str]
    learned: Floats  # The rows in each bin. In the last, how many would have been unseen if each was left out.
    observe: Callable[[Sample], Observations]
    cuts: Sequence[str] = ()  # The edges of ordered bins. All the bins beyond an edge are also tested together.
    unit: str = "values"
    per_row: float = 1.0  # How many values or words a learned row has, on average.

    @classmethod
    def of_cells(cls, cells: Cells, rows: Floats) -> "Histogram":
        """Makes a histogram from a feature's cells and the learned rows in each."""
        if isinstance(cells, Ranges) and cells.learned is not None:
            return cls._of_deciles(cells, rows, *usual_range(cells.learned))

        def observe(sample: Sample) -> Observations:
            return Observations(cells.find(sample.batch, sample.rows), sample.weights, sample.weights)

        return cls.of_keys(rows, lambda some: list(map(cells.names.__getitem__, some)), rows.sum(), observe)

    @classmethod
    def _of_deciles(cls, cells: Ranges, rows: Floats, low: float, high: float) -> "Histogram":
        """Makes a bin for each decile. A number below `low` or above `high` is unseen."""
        cuts = np.array(quantile_cuts(rows, RANGE_BINS), int)

        def observe(sample: Sample) -> Observations:
            numbers = cells.variable.read(sample.batch)[sample.rows]
            bins = np.where(
                (numbers < low) | (numbers > high), -1, np.searchsorted(cells.edges[cuts], numbers, "right")
            )
            return Observations(bins, sample.weights, sample.weights)

        starts = rounded_cuts(cells.starts[cuts + 1])
        if cells.variable.input_type == "time":
            starts = list(map(cells.variable.written, cells.starts[cuts + 1]))
        names = [*bin_names(starts), tr("out of range")]
        return cls(names, np.append(np.add.reduceat(rows, np.append(0, cuts + 1)), 0.0), observe, starts)

    @classmethod
    def of_keys(
        cls,
        totals: Floats,
        spelled: Callable[[Ints], list[str]],
        rows: float,
        observe: Callable[[Sample], Observations],
        unit: str = "values",
    ) -> "Histogram":
        """Makes a bin for each common key and one for the rest. Keys seen once estimate the unseen (Good–Turing)."""
        common = np.flatnonzero(totals >= (MIN_KEY_COUNT if len(totals) > FEW_KEYS else 2))
        common = common[np.argsort(-totals[common], kind="stable")[:MAX_KEY_BINS]]
        bins = np.append(np.full(len(totals), len(common), np.int16), np.int16(-1))
        bins[common] = np.arange(len(common))
        learned = np.bincount(bins[:-1] + (totals <= 1), totals, len(common) + 2)

        def binned(sample: Sample) -> Observations:
            observed = observe(sample)
            return observed._replace(indices=bins[observed.indices])

        names = [f'"{shortened(name)}"' for name in spelled(common)]
        per_row = learned.sum() / rows if learned.any() else 1.0  # A text is one observation, however many its words.
        return cls([*names, tr("rare"), tr("never seen")], learned / per_row, binned, unit=unit, per_row=per_row)

    def count(self, sample: Sample) -> Floats:
        indices, amounts, row_amounts = self.observe(sample)
        bins = np.bincount(indices % len(self.names), amounts, len(self.names))
        return np.append(bins, np.square(row_amounts).sum())

    def compare(self, counts: Floats, alpha: float) -> Comparison:
        total, rows = counts[:-1].sum(), self.learned.sum()
        if not total or not rows:
            return Comparison(0.0, float(total > 0), None, [])
        new = counts[:-1] * total / counts[-1]  # Scaled to Kish's effective sample size, (Σ w)² / Σ w².
        shares, learned = new / new.sum(), self.learned.copy()
        surplus = max(learned[-1] - shares[-1] * rows, 0)  # Fewer unseen values than expected are no drift.
        learned[-2:] += surplus, -surplus
        bins = list(map(BinShares, self.names, (learned / rows).tolist(), shares.tolist()))
        distance = float(psi(learned, new))
        shift = self._shift(learned, new, alpha) if distance >= MIN_PSI else None
        return Comparison(distance, float(shares[-1]), shift, bins)

    @cached
    def _events(self) -> tuple[list[str], Floats]:
        """The sets of bins that are each tested against the rest: their names, and sets × bins."""
        bins, names = np.arange(len(self.names)), list(self.names)
        members = [*np.eye(len(bins))]
        for index, cut in enumerate(self.cuts):
            lower = index < len(self.cuts) / 2
            names.append(f"<{cut}" if lower else f"≥{cut}")
            members.append(bins <= index if lower else (bins > index) & (bins < bins[-1]))
        return names, np.array(members, float)

    def _shift(self, learned: Floats, new: Floats, alpha: float) -> str | None:
        (names, members), g = self._events, float(g_statistic(learned, new))
        if g * self.per_row < critical_g(alpha / 2 / len(names)):  # Merging bins can only lower G.
            return None
        before, after = (np.column_stack([members @ each, (1 - members) @ each]) for each in (learned, new))
        each_g = g_statistic(before, after)
        found = (each_g >= critical_g(alpha / 2 / len(names))) & (psi(before, after) >= MIN_PSI)
        # A text counts once in a single bin. Across many bins its words vary, so it counts as up to √words.
        degrees = int(np.count_nonzero(learned + new)) - 1
        g *= max(min(self.per_row**0.5, degrees / BINS_PER_OBSERVATION), 1)
        if not found.any() and log_p_bound(g, degrees) > math.log(alpha / 2):
            return None
        was, now = before[:, 0] / learned.sum(), after[:, 0] / new.sum()
        best = int(np.argmax(each_g * np.where(now > was, 1.001, 1)))  # If two changes are equal, name the rise.
        return changed_share(names[best], now[best], was[best], self.unit)


@dataclass(frozen=True, eq=False)
class MeanAndDeviation(Reference):
    """The reference for a column that stores only moments. Its tests don't assume a normal distribution."""

    rows: float
    mean: float
    deviation: float
    read: Callable[[Batch], Floats]

    @property
    def _rounding(self) -> float:
        """A distance that the moments can't tell from 0. The squares of the smallest numbers underflow."""
        return 1e-9 * abs(self.mean) + 1e-150

    def count(self, sample: Sample) -> Floats:
        distances, weights = self.read(sample.batch)[sample.rows] - self.mean, sample.weights
        far = np.abs(distances) > MAX_DEVIATIONS * self.deviation + self._rounding
        return np.array([weights @ each for each in (distances, distances**2, far, weights)] + [weights.sum()])

    def compare(self, counts: Floats, alpha: float) -> Comparison:
        if not counts[-1] or not self.rows:
            return Comparison(0.0, float(counts[-1] > 0), None, [])
        difference, square, far, weight = (counts[:-1] / counts[-1]).tolist()
        rows, variance = counts[-1] / weight, self.deviation**2 + self._rounding**2
        # The PSI of two normal distributions with one variance. The larger variance keeps one outlier from counting.
        distance = min(difference**2 / max(variance, square - difference**2), 100.0)
        # A self-normalised z², whose tail is light whatever the distribution's is.
        z_squared = difference**2 / max(variance, square) / (1 / rows + 1 / self.rows)
        limit, shift = MAX_DEVIATIONS**-2 * (self.deviation > 0), None
        if distance >= MIN_PSI and z_squared >= critical_g(alpha / 2):
            digits = 3 + max(int(math.log10(abs(self.mean / difference) + 1e-9)), 0)
            now, was = (float(f"{mean:.{digits}g}") for mean in (self.mean + difference, self.mean))
            shift = tr("the mean is {now:.12g}, and was {was:.12g}", now=now, was=was)
        elif far > limit and share_differs(limit, self.rows, far, rows, alpha / 2):
            message = tr("{share} of the values are over {limit:g} standard deviations from the mean")
            shift = message.format(share=percent(far, 0), limit=MAX_DEVIATIONS)
        return Comparison(distance, far, shift, [])


def usual_range(learned: Floats) -> tuple[float, float]:
    """The range of a column's sorted numbers, with a margin."""
    lowest, highest = learned[[0, -1]].tolist()
    margin = RANGE_MARGIN * (highest - lowest) + 1e-9 * abs(highest)
    return lowest - margin, highest + margin


def critical_g(alpha: float) -> float:
    """The G at which two shares differ significantly. By Chernoff's bound, P(G ≥ g) ≤ 2 exp(−g / 2) at any size."""
    return 2 * math.log(2 / alpha)


def share_differs(was: float, learned_rows: float, now: float, new_rows: float, alpha: float) -> bool:
    if was == now:
        return False
    before, after = np.array([was, 1 - was]) * learned_rows, np.array([now, 1 - now]) * new_rows
    return bool(psi(before, after) >= MIN_PSI and g_statistic(before, after) >= critical_g(alpha))


def changed_share(name: str, now: float, was: float, unit: str) -> str:
    """Describes a change in a share. `unit` is "values", "words" or "rows"."""
    rise, fall = {
        "values": (
            tr("{now} of the values are {name}, up from {was}"),
            tr("{now} of the values are {name}, down from {was}"),
        ),
        "words": (
            tr("{now} of the words are {name}, up from {was}"),
            tr("{now} of the words are {name}, down from {was}"),
        ),
        "rows": (tr("{name} in {now} of the rows, up from {was}"), tr("{name} in {now} of the rows, down from {was}")),
    }[unit]
    return (rise if now > was else fall).format(name=name, now=percent(now, 0), was=percent(was, 0))
