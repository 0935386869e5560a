"""The evidence of one feature alone, read from its table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from pusu.classifier.classifier import Classifier
from pusu.data.batch import Batch
from pusu.kinds.descriptions import DAY, as_written
from pusu.kinds.kind import Feature, Kind
from pusu.kinds.points import Points, points_of
from pusu.stats.arrays import Floats, log, ratio

MAX_LOG_ODDS = 50.0  # Nats. Stands for the infinite evidence of a zero count.


@dataclass(frozen=True, eq=False)
class Profile:
    feature: Feature
    points: Points
    evidence: Floats  # Points × classes, less each point's highest.

    @classmethod
    def of(cls, classifier: Classifier, feature: Feature, points: Points) -> "Profile":
        evidence = classifier.cell_scores(feature, points.indices).clip(min=-1e300)
        return cls(feature, points, (evidence - evidence.max(axis=1, keepdims=True)).clip(min=-4 * MAX_LOG_ODDS))

    @property
    def name(self) -> str:
        return self.feature.spec.column if self.feature.term_kind == "blank" else self.feature.name

    @cached_property
    def shares(self) -> Floats:
        """The share of all rows at each point."""
        return ratio(self.points.rows.sum(axis=1), self.points.rows.sum())

    @cached_property
    def posterior(self) -> Floats:
        joint = np.exp(self.evidence) * self.feature.sizes
        return ratio(joint, joint.sum(axis=1, keepdims=True))

    @cached_property
    def influence(self) -> float:
        """The mean total variation distance between posterior and prior, over its maximum, the Gini impurity."""
        prior = self.feature.sizes / self.feature.sizes.sum()
        moved = self.shares @ np.abs(self.posterior - prior).sum(axis=1) / 2
        return min(round(float(ratio(moved, 1 - prior @ prior)), 9), 1.0)

    @cached_property
    def log_odds(self) -> Floats:
        """What each point adds to the log odds of each class against the rest."""
        sizes = self.feature.sizes
        joint = np.exp(self.evidence) * sizes
        rest = ratio((joint.sum(axis=1, keepdims=True) - joint).clip(min=0), sizes.sum() - sizes, 1.0)
        return (self.evidence - log(rest)).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)

    def log_joint(self, classifier: Classifier, cells: pl.Series, prior: Floats | None) -> Floats:
        """ln P(cell, class), as cells × classes."""
        if cells.is_empty():
            return np.empty((0, self.feature.classes))
        batch = synthetic_batch(classifier, {self.feature.spec.column: cells})
        return cast(Kind, self.feature).log_likelihood(batch).dense() + classifier.log_prior(prior=prior)

    def written(self, number: float) -> str:
        """Formats a number to about four digits, or more where the column's numbers differ only in later ones."""
        assert self.points.numbers is not None
        span = float(np.ptp(self.points.numbers))
        if self.points.dated:
            return as_written(number // DAY * DAY if span > 30 * DAY else number, "date")
        if getattr(self.feature, "written_as", ""):
            return as_written(round(number / 60) * 60, "time")
        scale = min(abs(number), span)
        if self.points.discrete or not scale:
            return as_written(number)
        return as_written(round(number, max(3 - int(np.floor(np.log10(scale))), 0)))


def profiles(classifier: Classifier) -> Iterator[Profile]:
    """A profile for each column that is a table, and for each part of a date."""
    for feature in classifier.weights_of:
        if feature.term_kind == "column" and (points := points_of(feature)) and points.rows.any():
            yield Profile.of(classifier, feature, points)


def blank_profiles(classifier: Classifier) -> Iterator[Profile]:
    """For each column in which being blank is evidence."""
    for feature in classifier.weights_of:
        if feature.term_kind == "blank" and feature.has_evidence:
            cells, names = feature.cells.order, feature.cells.names
            if len(cells := cells[feature.cell_rows[cells] > 0]):
                named = [names[cell] for cell in cells]
                points = Points(cells, pl.Series(), feature.counts_at(cells), names=named, totals=feature.sizes)
                yield Profile.of(classifier, feature, points)


def synthetic_batch(classifier: Classifier, cells: Mapping[str, pl.Series]) -> Batch:
    """A batch whose columns start with these cells. Every other cell is absent, and not blank: it is no evidence."""
    rows = max(map(len, cells.values()))
    nothing = pl.Series(dtype=pl.String).extend_constant(None, rows)
    padded = {name: own.extend_constant(None, rows - len(own)) for name, own in cells.items()}
    return Batch.of(dict.fromkeys(classifier.spec.kinds, nothing) | padded)
