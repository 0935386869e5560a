"""Warns when rows that are learned later don't fit the ranges that training chose."""

import numpy as np

from pusu.base.errors import warn
from pusu.base.formatting import format_count
from pusu.base.translation import tr
from pusu.classifier.regressor import Regressor

MIN_SHIFT = 0.25  # How far the first or last range's mean may move, in standard deviations of the label.


def warn_of_labels_outside(before: Regressor, after: Regressor) -> None:
    """Warns of new labels beyond all those learned. They count in the first or last range, and move its mean."""
    old, new = (each.classifier.counts.label["grid"] for each in (before, after))
    outside = new.key_totals[(new.keys < old.keys[0]) | (new.keys > old.keys[-1])].sum()
    shift = np.abs(after.moments.mean[[0, -1]] - before.moments.mean[[0, -1]]).max()
    if outside and shift > MIN_SHIFT * before.deviation:
        message = tr(
            'in training, "{label}" ranged from {lowest} to {highest}, and {rows} of the new rows are outside that '
            "range. The model treats them like its lowest or highest rows. Check them, or run train on all the data."
        )
        lowest, highest = (before.written(end, as_learned=True) for end in before.extremes)
        warn(
            message.format(
                label=before.classifier.spec.label, lowest=lowest, highest=highest, rows=format_count(outside)
            )
        )
