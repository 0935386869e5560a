"""The classifier: counts and weights, which give `score[class] = ln prior + intercept + Σ evidence`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from pusu.base.cached import PicklesFieldsOnly, cached
from pusu.base.parallel import parallel_map
from pusu.classifier.classes import Classes
from pusu.classifier.counts import Counts
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.kinds.features import FEATURES
from pusu.kinds.forest import Forest, forest_among
from pusu.kinds.forest_rules import ForestRules
from pusu.kinds.groups import FeatureGroup, group_indices
from pusu.kinds.kind import Context, Feature, Kind
from pusu.stats.arrays import Bools, Floats, Ints, log, ratio
from pusu.stats.ordinal import Ordinal
from pusu.stats.score_table import ScoreTable, StackedScores
from pusu.stats.targets import Targets

SCORES_AT_ONCE = 1 << 20
NEGLIGIBLE_WEIGHT = 0.05


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of the terms, and the intercepts. They correct for the assumption of independence.

    They are keyed by class name, as classes may be learned or forgotten later. Terms are in the order of the features.
    """

    classes: tuple[str, ...]
    shared: Floats  # For each term. A class that was learned later gets these.
    by_class: Floats  # Terms × classes.
    intercept: Floats  # For each class, beside its log prior.
    rows: float  # How many rows the model had when they were fitted.
    # For a numeric label, features × 2: the mean of each one's evidence, as the coefficients of `Ordinal.basis`.
    mean_evidence: Floats | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "classes": list(self.classes),
            "shared": self.shared.tolist(),
            "by_class": self.by_class.tolist(),
            "bias": self.intercept.tolist(),
            "rows": float(self.rows),
            **({} if self.mean_evidence is None else {"mean_evidence": self.mean_evidence.tolist()}),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Weights":
        shared, by_class, intercept = (np.array(stored[key], float) for key in ("shared", "by_class", "bias"))
        means = np.array(stored["mean_evidence"], float) if "mean_evidence" in stored else None
        return cls(tuple(stored["classes"]), shared, by_class, intercept, float(stored["rows"]), means)

    def same(self, other: "Weights | None") -> bool:
        return other is not None and np.array_equal(self.by_class, other.by_class)

    def within(self, classes: Classes) -> tuple[Floats, Floats]:
        """Terms × classes, and the intercepts, for these classes."""
        places = {name: index for index, name in enumerate(self.classes)}
        indices = [places.get(name, -1) for name in classes.names]
        return np.column_stack([self.by_class, self.shared])[:, indices], np.append(self.intercept, 0.0)[indices]


class Estimate(NamedTuple):
    """The accuracy to expect on new rows."""

    accuracy: float
    method: str
    interval: tuple[float, float] | None = None  # 95%. Format 1 has none.

    def to_json(self) -> dict[str, Any]:
        return {"accuracy": self.accuracy, "method": self.method, "interval": self.interval}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Estimate":
        ends = stored.get("interval")
        return cls(float(stored["accuracy"]), stored["method"], (float(ends[0]), float(ends[1])) if ends else None)


@dataclass(frozen=True, eq=False)
class Classifier(PicklesFieldsOnly):
    """Scores rows. In its methods, `loo` leaves each row out of the counts, and `prior` replaces the class shares."""

    spec: ModelSpec
    counts: Counts
    weights: Weights | None = None  # None in textbook mode.
    estimate: Estimate | None = None
    findings: Mapping[str, Any] = field(default_factory=dict)  # What training saw in its sample, as JSON.

    @property
    def classes(self) -> Classes:
        return self.counts.classes

    @property
    def rows(self) -> float:
        return float(self.counts.sizes.sum())

    @cached
    def ordinal(self) -> Ordinal | None:
        """If the classes are the ranges of a number, the sum of their evidence is smoothed across them."""
        if not self.spec.positions:
            return None
        positions = np.take(self.spec.positions, list(map(int, self.classes.names)))
        return Ordinal(positions, ratio(self.counts.sizes, self.counts.sizes.sum()))

    @cached
    def features(self) -> list[Feature]:
        columns: dict[str, Kind] = {}
        context = Context(self.classes.names, self.counts.sizes, self.spec.mode, columns, self.ordinal)
        parts = zip(self.spec.features, self.counts.tables, strict=True)
        features = [FEATURES[spec.kind](spec, tables, context) for spec, tables in parts]
        columns |= {each.spec.column: cast(Kind, each) for each in features if self.spec.in_joint(each.spec)}
        return features

    @cached
    def columns(self) -> list[Kind]:
        """The feature that stands for each column in the joint."""
        return [cast(Kind, each) for each in self.features if self.spec.in_joint(each.spec)]

    @cached
    def forest(self) -> Forest | None:
        return forest_among(self.features)

    @cached
    def forest_rules(self) -> ForestRules:
        return ForestRules(cast(Forest, self.forest))

    @cached
    def features_without_forest(self) -> list[Feature]:
        """Those whose terms are added up. The forest then corrects their sum."""
        return self.features[:-1] if self.forest else self.features

    @cached
    def term_weights(self) -> list[Floats]:
        """For each feature of a default model, its terms × classes."""
        return self.by_feature(self.weights.within(self.classes)[0]) if self.weights else []

    @cached
    def columns_with_weight(self) -> set[str]:
        """The columns that affect predictions: by their values, by their blanks, or together with other columns."""
        if self.weights is None:
            return set(self.spec.kinds)
        features = zip(self.spec.features, self.term_weights, strict=True)
        return {name for spec, own in features if np.abs(own).max() >= NEGLIGIBLE_WEIGHT for name in spec.columns}

    @cached
    def intercept(self) -> Floats:
        return self.weights.within(self.classes)[1] if self.weights else np.zeros(len(self.classes))

    def intercept_share(self, feature: Feature) -> Floats:
        """The part of the intercept that a column adds to the scores of the rows in which it has a known value."""
        return self.intercept / max(len(self.columns), 1) * self.spec.in_joint(feature.spec)

    def by_feature(self, terms: Floats) -> list[Floats]:
        """Splits an array that has a line for each term."""
        return np.split(terms, np.cumsum([len(FEATURES[spec.kind].weight_priors) for spec in self.spec.features])[:-1])

    def chunks(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Cuts batches small enough to score.

        One row is scored first, so the lookup tables exist before threads start.
        """
        for index, chunk in enumerate(self.spec.chunks(batches, SCORES_AT_ONCE // len(self.classes))):
            if index == 0 and chunk.rows > 1 and (self.spec.texts or "_score_tables" not in vars(self)):
                self.scores(chunk.slice(slice(0, 1)))
            yield chunk

    @property
    def prior_pseudocount(self) -> float:
        """What is added to each class's count, for the prior."""
        return self.spec.mode.smoothing * self.spec.mode.smooth_prior

    def log_prior(self, loo: Targets | None = None, prior: Floats | None = None) -> Floats:
        if prior is not None:
            return log(prior)
        sizes = (loo.subtract_from(self.counts.sizes) if loo else self.counts.sizes) + self.prior_pseudocount
        return log(ratio(sizes, sizes.sum(axis=-1, keepdims=True), 1.0))

    @cached
    def weights_of(self) -> dict[Feature, Floats]:
        """Each feature but the forest, and its weights as terms × classes. In textbook mode they are all 1."""
        if self.weights is None:
            return dict.fromkeys(self.columns, np.ones((1, len(self.classes))))
        return dict(zip(self.features_without_forest, self.term_weights, strict=False))

    def cell_scores(self, feature: Feature, cells: Ints | None = None) -> Floats:
        """What some cells of a feature's table, or all of them, add to the scores, as cells × classes."""
        cells = np.arange(feature.cells.size) if cells is None else cells
        if not feature.has_evidence:
            return np.zeros((len(cells), len(self.classes)))
        if self.weights is None:
            return cast(Kind, feature).log_likelihood_at(cells)
        return feature.scores_at(cells, self.weights_of[feature])

    @cached
    def _groups(self) -> list[FeatureGroup]:
        features = self.features_without_forest
        return [group([features[index] for index in indices]) for group, indices in group_indices(features)]

    @cached
    def _score_tables(self) -> list[StackedScores | None]:
        """For each group, the scores of all its cells, or None if they are worked out for each batch."""
        is_wide = len(self.weights_of) > 500
        return parallel_map(lambda group: group.score_tables(self._weights_in(group)), self._groups, worthwhile=is_wide)

    @cached
    def _columns_in_groups(self) -> list[Bools]:
        """For each group, which of its features stand for a column in the joint."""
        return [np.array([self.spec.in_joint(each.spec) for each in group.features]) for group in self._groups]

    def evidence(self, batch: Batch, loo: Targets | None = None) -> Iterator[tuple[Feature, ScoreTable]]:
        """What each feature adds to the scores. In the default mode, features of one kind come together."""
        yield from self._evidence_without_forest(batch, loo)
        if self.forest:
            correction = self._forest_correction(self._sum_without_forest(batch, loo), batch, loo)
            yield self.forest, ScoreTable.by_row(correction, np.count_nonzero(correction, axis=1) > 0)

    def _forest_correction(self, evidence: Floats, batch: Batch, loo: Targets | None) -> Floats:
        assert self.forest
        return self.forest.correction(self.forest.votes(batch, loo), evidence, self.term_weights[-1])

    def _evidence_without_forest(self, batch: Batch, loo: Targets | None) -> Iterator[tuple[Feature, ScoreTable]]:
        if self.weights is None:
            yield from ((column, column.log_likelihood(batch, loo)) for column in self.columns)
            return
        for index, group in enumerate(self._groups):
            if loo or (stacked := self._score_tables[index]) is None:
                yield from zip(group.features, group.evidence(batch, loo, self._weights_in(group)), strict=True)
            else:
                yield from zip(group.features, map(ScoreTable, group.find(batch), stacked.tables), strict=True)

    def _weights_in(self, group: FeatureGroup) -> list[Floats]:
        return [self.weights_of[feature] for feature in group.features]

    def scores(self, batch: Batch, loo: Targets | None = None, prior: Floats | None = None) -> Floats:
        """Rows × classes: the log posterior, up to a constant in each row."""
        evidence = self._sum_without_forest(batch, loo)
        if self.forest:
            evidence += self._forest_correction(evidence, batch, loo)
        return evidence + self.log_prior(loo, prior)

    def _sum_without_forest(self, batch: Batch, loo: Targets | None) -> Floats:
        """The intercept is scaled by the fraction of columns with a known value, so a row with none gets the prior."""
        if self.ordinal:
            return self.ordinal_evidence(self.coefficients(batch, loo), batch.rows)
        if self.weights is None:
            return self._log_likelihood(batch, loo)
        scores, n_observed = np.zeros((batch.rows, len(self.classes))), np.zeros(batch.rows, np.int32)
        for index, group in enumerate(self._groups):
            if loo or (stacked := self._score_tables[index]) is None:
                cells = group.add_evidence(scores, batch, loo, self._weights_in(group))
            else:
                stacked.add_to(scores, cells := np.array(list(group.find(batch)), np.int32))
            n_observed += (cells >= 0)[self._columns_in_groups[index]].sum(axis=0, dtype=np.int32)
        shares = np.arange(len(self.columns) + 1) / max(len(self.columns), 1)
        ScoreTable(n_observed, shares[:, None] * self.intercept).add_to(scores)
        return scores

    def coefficients(self, batch: Batch, loo: Targets | None) -> Iterator[tuple[Feature, ScoreTable]]:
        """For a numeric label: each feature's evidence less its mean, as the coefficients of `Ordinal.basis`."""
        assert self.ordinal
        means = dict(zip(self.weights_of, self.mean_evidence, strict=True))
        for feature, (cells, table) in self._evidence_without_forest(batch, loo):
            yield feature, ScoreTable(cells, self.ordinal.coefficients(table) - means[feature])

    @cached
    def mean_evidence(self) -> Floats:
        means = self.weights and self.weights.mean_evidence
        return means if isinstance(means, np.ndarray) else np.zeros((len(self.weights_of), 2))

    def ordinal_evidence(self, coefficients: Iterable[tuple[Feature, ScoreTable]], rows: int) -> Floats:
        """A feature that says nothing about a row counts as average. A row of which nothing is known gets the prior."""
        assert self.ordinal
        sums, is_known = np.zeros((rows, 2)), np.zeros(rows, bool)
        for _, each in coefficients:
            each.add_to(sums)
            is_known |= each.cells >= 0
        return (self.ordinal.scores(sums + self.mean_evidence.sum(axis=0)) + self.intercept) * is_known[:, None]

    def log_joint(self, batch: Batch, loo: Targets | None = None, prior: Floats | None = None) -> Floats:
        """ln P(row, class) in the plain generative model: each column once, and no weights."""
        return self._log_likelihood(batch, loo) + self.log_prior(loo, prior)

    def _log_likelihood(self, batch: Batch, loo: Targets | None) -> Floats:
        total = np.zeros((batch.rows, len(self.classes)))
        for column in self.columns:
            column.log_likelihood(batch, loo).add_to(total)
        return total
