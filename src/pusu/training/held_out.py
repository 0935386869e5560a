"""Scores for rows of the sample, by a model that had not learned them. All estimates for new rows rest on these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pusu.base.cached import cached
from pusu.classifier.decisions import normalised
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.training.clustering import clustered_rows, kish_rows, winsorised
from pusu.training.sample import TrainingSample
from pusu.training.validation import correct

PERIODS = 12  # Rows that are close in time are right or wrong together, so time is cut into this many clusters.


@dataclass(frozen=True, eq=False)
class HeldOut:
    sample: TrainingSample
    rows: Ints  # Indices into the sample.
    shares: Floats  # The share of each row's observations. Cross-validation splits a repeated row among folds.
    classes: Ints
    scores: Floats  # Classes × rows.
    method: str
    singletons: float = 0.0  # The share of the sample that is alone in its class. It is not here, and counts as wrong.

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        arrays = zip(*((part.rows, part.shares, part.classes, part.scores) for part in parts), strict=True)
        rows, shares, classes, scores = (np.concatenate(each, axis=-1) for each in arrays)
        return replace(parts[0], rows=rows, shares=shares, classes=classes, scores=scores)

    def only(self, kept: Bools) -> "HeldOut":
        rows, shares, classes, scores = (
            each[..., kept] for each in (self.rows, self.shares, self.classes, self.scores)
        )
        return replace(self, rows=rows, shares=shares, classes=classes, scores=scores)

    @cached
    def observations(self) -> Floats:
        return self.sample.observations[self.rows] * self.shares

    @cached
    def _untrimmed_weights(self) -> Floats:
        return self.sample.weights_as_new_rows[self.rows] * self.shares

    @cached
    def weights(self) -> Floats:
        return winsorised(self._untrimmed_weights, self.observations, np.zeros(len(self.rows), np.int64))

    @cached
    def correct(self) -> Floats:
        return correct(self.scores, self.classes)

    @cached
    def posterior(self) -> Floats:
        """Rows × classes."""
        return normalised(np.ascontiguousarray(self.scores.T, float))[0]

    @property
    def accuracy(self) -> float:
        return float(np.average(self.correct, weights=self.weights)) * (1 - self.singletons)

    @cached
    def effective_rows(self) -> float:
        """How many independent rows would measure the accuracy as precisely."""
        rows = kish_rows(self._untrimmed_weights, self.observations)
        if not (splitter := self.sample.splitter):
            return rows
        clusters = splitter.keys(self.sample.batch)[self.rows]
        if splitter.by != "group":
            clusters = np.searchsorted(np.sort(clusters), clusters) * PERIODS // len(clusters)
        return min(rows, clustered_rows(self.correct, self.weights, clusters))
