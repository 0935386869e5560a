"""The accuracy to expect on new rows, with its interval, from predictions on rows that were held out."""

from typing import NamedTuple

import numpy as np

from pusu.classifier.classifier import Estimate
from pusu.stats.arrays import Floats, Ints
from pusu.stats.intervals import wilson_interval
from pusu.training.clustering import clustered_rows, kish_rows
from pusu.training.sample import TrainingSample
from pusu.training.validation import correct

PERIODS = 12  # Rows that are close in time are right or wrong together, so time is cut into this many clusters.


class HeldOut(NamedTuple):
    """Predictions for some rows of the sample, by a model that had not counted them."""

    rows: Ints
    weights: Floats  # An observation counts once, however many copies it has.
    observations: Floats
    correct: Floats

    @classmethod
    def of(
        cls, sample: TrainingSample, rows: Ints, scores: Floats, classes: Ints, shares: Floats | float = 1.0
    ) -> "HeldOut":
        """`scores` are classes × rows. `shares` says how much of each row was held out, where it is not all."""
        weights, observations = (sample.weights / sample.copies)[rows], sample.observations[rows]
        return cls(rows, weights * shares, observations * shares, correct(scores, classes))

    @property
    def accuracy(self) -> float:
        return float(np.average(self.correct, weights=self.weights))


def estimate(accuracy: float, method: str, held_out: HeldOut, sample: TrainingSample) -> Estimate:
    """The interval is Wilson's, for the effective number of rows."""
    n = kish_rows(held_out.weights, held_out.observations)
    if splitter := sample.splitter:
        method, clusters = splitter.method, splitter.keys(sample.batch)[held_out.rows]
        if splitter.by != "group":
            clusters = np.searchsorted(np.sort(clusters), clusters) * PERIODS // len(clusters)
        n = min(n, clustered_rows(held_out.correct, held_out.weights, clusters))
    return Estimate(accuracy, method, wilson_interval(accuracy * n, n))
