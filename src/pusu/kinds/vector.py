"""A column of vectors, such as embeddings. Each class has a Gaussian, and all share one covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.data.batch import Batch, Vectors
from pusu.kinds.descriptions import Factor, Step
from pusu.kinds.kind import FeatureSpec, HeldOutRows, Kind, Settings, WeightPrior
from pusu.kinds.reference import Comparison, MeanAndDeviation, Reference, Sample
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.stats.count_table import Tables
from pusu.stats.score_table import ScoreTable
from pusu.stats.shared_gaussian import SharedGaussian, count_vectors, is_possible, valid_tables
from pusu.stats.softmax import LogLoss
from pusu.stats.targets import Targets

MAX_DIMENSIONS = 3_072  # A model holds d²/2 counts, and its time to load grows as d³.
# Each ridge gives one term. A ridge is the number of pseudo-rows for each dimension that shrink the covariance toward
# a diagonal one. The smallest leaves nearly the sample covariance, and the largest nearly no correlation.
RIDGES = np.array([0.3, 3.0, 30.0])
# A Gaussian in many dimensions is overconfident. This factor brings a typical weight near 1, its prior mean.
TERM_SCALE = 0.1
LIKELIHOOD_RIDGE = 1.0  # Pseudo-rows, for the joint.
OUTLIER_DISTANCE = 3.0  # Standard deviations from the nearest class's mean, as a root mean square over the dimensions.
DRIFT_COMPONENTS = 8


class Vector(Kind):
    weight_priors = (WeightPrior("own"),) * len(RIDGES)
    input_type: ClassVar[Literal["vector", "text"]] = "vector"
    filled_table = "rows"
    is_table = False

    @classmethod
    def specs(cls, kind: str, column: str, sample: Batch) -> list[FeatureSpec]:
        size = sample.vectors(column).values.shape[1]
        if not 0 < size <= MAX_DIMENSIONS:
            message = tr(
                '"{column}" has vectors of {size:,} numbers, and the kind vector takes 1 to {limit:,}. '
                "Change their size, or use {ignore}."
            )
            ignore = option("kinds", {column: "ignore"})
            raise PusuError(message.format(column=column, size=size, limit=MAX_DIMENSIONS, ignore=ignore))
        return [FeatureSpec(kind, (column,), {"dimensions": size})]

    @classmethod
    def vectors(cls, spec: FeatureSpec, batch: Batch) -> Vectors:
        return batch.vectors(spec.column, spec.settings["dimensions"])

    @classmethod
    def missing(cls, column: str, batch: Batch) -> Bools:
        return batch.vector_lengths(column) == 0

    @classmethod
    def row_hashes(cls, column: str, batch: Batch) -> Ints:
        values, present = batch.vectors(column)
        bits, hashes = values.astype(np.float32).view(np.int32), np.zeros(batch.rows, np.int64)
        multipliers = np.random.default_rng(0).integers(-(2**63), 2**63, values.shape[1]) | 1
        hashes[present] = np.einsum("nd,d->n", bits, multipliers)
        return hashes

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        values, present = cls.vectors(spec, batch)
        return count_vectors(values, targets[present])

    @cached
    def gaussian(self) -> SharedGaussian:
        settings = self.spec.settings
        return SharedGaussian(self.tables, settings["dimensions"], self.classes, settings.get("scales"))

    @property
    def ridges(self) -> Floats:
        return RIDGES * self.gaussian.size

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> tuple[Settings, list[ScoreTable]]:
        """Fixes the dimensions' scales, so that leaving a row out is exactly the same as forgetting it."""
        fullest = max((part.feature.gaussian for part in parts), key=lambda gaussian: gaussian.rows.sum())
        return {**self.spec.settings, "scales": fullest.scales.tolist()}, super().fitted(parts, loss)[1]

    def terms(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        values, present = self.vectors(self.spec, batch)
        table, known = np.zeros((len(RIDGES), batch.rows, self.classes)), np.zeros(batch.rows, bool)
        if len(values):
            table[:, present], known[present] = self.gaussian.discriminants(values, self.ridges, loo and loo[present])
        return ScoreTable.by_row(table * TERM_SCALE, known)

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        values, present = self.vectors(self.spec, batch)
        table = np.zeros((batch.rows, self.classes))
        if len(values):
            squared, log_det, _ = self.gaussian.distances(values, np.array([LIKELIHOOD_RIDGE]), loo and loo[present])
            table[present] = -0.5 * (squared[0] + log_det[0, :, None] + values.shape[1] * np.log(2 * np.pi))
        return ScoreTable.by_row(table, present & self.gaussian.rows.any())

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        return pl.Series(self.gaussian.draw(classes, LIKELIHOOD_RIDGE, random)).arr.to_list()

    @property
    def draws_per_cell(self) -> float:
        return self.gaussian.size

    @cached
    def reference(self) -> Reference:
        return PrincipalComponents(self, *self.gaussian.principal_components(DRIFT_COMPONENTS))

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        return spec.settings["dimensions"]

    @classmethod
    def required_to_merge(cls, spec: FeatureSpec, tables: Tables) -> str | None:
        return tr("vectors of {size:,} numbers", size=spec.settings["dimensions"])

    @classmethod
    def forgetting_fault(cls, counted: Tables, forgotten: Tables, rows_left: Floats) -> tuple[int, str] | None:
        if fault := super().forgetting_fault(counted, forgotten, rows_left):
            return fault
        if len(forgotten["rows"].cells) and not is_possible(counted, forgotten, len(rows_left)):
            return 0, tr("the vectors of {column} are not the ones that the model learned")
        return None

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        size = spec.settings["dimensions"]
        if type(size) is not int or not 0 < size <= MAX_DIMENSIONS:
            return False
        scales = np.array(spec.settings.get("scales", [1.0] * size), float)
        return scales.shape == (size,) and bool((scales > 0).all()) and valid_tables(tables, size)

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> list[Factor]:
        working = tr("Normal(the class's mean, the shared covariance), in {size:,} dimensions", size=self.gaussian.size)
        return [Factor(f"p({shortened(self.name)}", log_likelihood, lambda k: Step(working))]

    def unusual(self, batch: Batch, loo: Targets | None) -> str | None:
        """A sentence, if the vector is an outlier. The strongest ridge is used, or with few rows all would be."""
        squared, _, rows = self.gaussian.distances(self.vectors(self.spec, batch).values, self.ridges[-1:], loo)
        if rows.sum() < 10 or (times := np.sqrt(squared.min() / self.gaussian.size)) <= OUTLIER_DISTANCE:
            return None
        message = tr(
            "{column} is far from every class's mean: {distance:.3g} standard deviations in a typical dimension."
        )
        return message.format(column=self.name, distance=times)


@dataclass(frozen=True, eq=False)
class PrincipalComponents(Reference):
    """Tests new vectors for drift along each of the learned ones' leading principal components."""

    kind: Vector
    directions: Floats
    deviations: Floats

    def count(self, sample: Sample) -> Floats:
        scores = (
            self.kind.vectors(self.kind.spec, sample.batch.take(sample.rows)).values - self.kind.gaussian.centre
        ) @ self.directions.T
        tests, own = self._tests(scores), sample._replace(rows=np.arange(len(scores)))
        return np.concatenate([test.count(own) for test in tests])

    def compare(self, counts: Floats, alpha: float) -> Comparison:
        tests = self._tests(np.empty((0, len(self.deviations))))
        found = [
            test.compare(own, alpha / len(tests)) for test, own in zip(tests, np.split(counts, len(tests)), strict=True)
        ]
        index = max(range(len(found)), key=lambda index: (bool(found[index].shift), found[index].psi))
        message = tr("along principal component {number}, {change}")
        shift = found[index].shift and message.format(number=index + 1, change=found[index].shift)
        return found[index]._replace(shift=shift)

    def _tests(self, scores: Floats) -> list[MeanAndDeviation]:
        """A test for each component. Those in which the learned vectors don't vary are skipped."""
        rows, varying = float(self.kind.gaussian.rows.sum()), max(1, int((self.deviations > 1e-4).sum()))

        def test(index: int) -> MeanAndDeviation:
            return MeanAndDeviation(rows, 0.0, float(self.deviations[index]), lambda _: scores[:, index])

        return list(map(test, range(varying)))
