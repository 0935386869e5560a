"""A column's learned rows, in a few named bins."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.inspection.profiles import Profile
from pusu.kinds.descriptions import bin_names
from pusu.stats.arrays import Floats, ratio
from pusu.stats.grid import quantile_cuts

MAX_BINS = 10
MIN_BIN_ROWS = 25  # For a column of numbers.


class Bin(NamedTuple):
    name: str
    rows: Floats  # In each class.


def is_fitted(profile: Profile) -> bool:
    """Whether its rows are those that a fitted distribution expects, and not counted ones."""
    return profile.points.distinct is None and profile.points.names is None


def bins_of(profile: Profile, k: int = 0) -> list[Bin]:
    """Ranges of a number, or a category's commonest values by their rate of the class k."""
    points = profile.points
    has_ranges = points.starts is not None and (points.names is None or len(points.names) > MAX_BINS)
    return _quantile_bins(profile) if has_ranges else _value_bins(profile, k)


def _quantile_bins(profile: Profile) -> list[Bin]:
    rows, starts = profile.points.rows, np.asarray(profile.points.starts)
    firsts = np.array(quantile_cuts(rows.sum(axis=1), int(np.clip(rows.sum() // MIN_BIN_ROWS, 2, MAX_BINS))), int) + 1
    totals, kept = np.append(0, np.cumsum(rows.sum(axis=1))), [0]
    for first in firsts.tolist():  # A bin with few rows, whose rate would be mostly chance, joins its neighbour.
        if min(totals[first] - totals[kept[-1]], totals[-1] - totals[first]) >= min(MIN_BIN_ROWS, totals[-1] / 20):
            kept.append(first)
    firsts = np.array(kept[1:], int)
    names = bin_names([profile.written(start) for start in starts[firsts].tolist()])
    if len(rows) == profile.points.distinct:  # Each point is one number, which names a bin that has no other.
        for index, (first, stop) in enumerate(pairwise([*kept, len(rows)])):
            names[index] = profile.written(float(starts[first])) if stop == first + 1 else names[index]
    return [Bin(*each) for each in zip(names, np.add.reduceat(rows, np.append(0, firsts)), strict=True)]


def _value_bins(profile: Profile, k: int) -> list[Bin]:
    """Values that have a natural order keep it."""
    points = profile.points
    names, rows, cycle = points.names or [], points.rows, points.cycle
    shown = list(range(len(names) if cycle else min(len(names), MAX_BINS)))
    if cycle:
        shown.sort(key=lambda index: cycle.index(names[index]))
    elif points.numbers is None:
        shown.sort(key=lambda index: -ratio(rows[index, k], rows[index].sum()))
    bins = [Bin(shortened(names[index]), rows[index]) for index in shown]
    if rest := (points.distinct or len(names)) - len(shown):
        totals = rows.sum(axis=0) if points.totals is None else points.totals
        bins.append(Bin(tr("({count:,} more)", count=rest), (totals - rows[shown].sum(axis=0)).clip(min=0)))
    return bins
