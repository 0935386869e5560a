"""A model of a number in SQL. Its scores are a parabola over the label's ranges, so a cell needs only two numbers."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pusu.base.translation import tr
from pusu.classifier.regressor import Regressor
from pusu.export.sql.builder import SqlBuilder
from pusu.export.sql.forest import SqlForest
from pusu.export.sql.query import NULL, ZERO, Sql
from pusu.export.sql.reasons import _concatenated, _first_greatest, _value
from pusu.export.sql.terms import feature_scores, look_up, read
from pusu.kinds.kind import Feature, Kind
from pusu.stats.arrays import Floats


class SqlRegressor:
    def __init__(self, sql: SqlBuilder, regressor: Regressor, forest: SqlForest | None) -> None:
        assert regressor.classifier.ordinal
        self.sql, self.regressor, self.classifier, self.forest = sql, regressor, regressor.classifier, forest
        self.ordinal, features = regressor.classifier.ordinal, regressor.classifier.weights_of
        self.coefficients = dict(
            zip(features, map(self._coefficients, features, self.classifier.mean_evidence), strict=True)
        )
        self.known = {column: self._is_known(column) for column in self.classifier.columns}

    def _coefficients(self, feature: Feature, mean: Floats) -> list[Sql]:
        """As `Classifier.coefficients`."""
        sql, to_coefficients = self.sql, self.ordinal.to_coefficients
        if feature.is_approximate:
            scores = feature_scores(sql, self.classifier, feature, -self.ordinal.basis @ mean)
            scores = [self._defined(f"{feature.name} score {k}", each) for k, each in enumerate(scores)]
            found = [self._dot(own, scores) for own in to_coefficients.T]
        else:
            table = (self.classifier.cell_scores(feature) @ to_coefficients - mean) * feature.has_evidence
            literals = sql.scores(np.column_stack([np.zeros(len(table)), table]))[1:]
            found = [look_up(sql, feature.cells, own, feature.cell_rows) for own in literals]
        return [self._defined(f"{feature.name} {name}", each) for name, each in zip("ab", found, strict=True)]

    def _is_known(self, column: Kind) -> Sql:
        """1 if the cell has a value that the model knows, or says something by being blank. Otherwise 0."""
        own = (each for each in self.coefficients if each.spec.columns == column.spec.columns and each.has_evidence)
        flags = [look_up(self.sql, each.cells, [Sql("1")] * each.cells.size) for each in own]
        return self._defined(f"{column.name} known", self.sql.greatest(flags or [ZERO]))

    def _defined(self, name: str, value: Sql) -> Sql:
        return ZERO if value == ZERO else self.sql.define(name, self.sql.call("double", value))

    def _dot(self, numbers: Floats, values: Sequence[Sql]) -> Sql:
        pairs = zip(numbers.tolist(), values, strict=True)
        return self.sql.sum([self.sql.of("{} * {}", *pair) for pair in pairs if pair[0] and pair[1] != ZERO])

    @cached_property
    def _evidence(self) -> list[Sql]:
        """As `Classifier.ordinal_evidence`."""
        summed = zip("ab", zip(*self.coefficients.values(), strict=True), strict=True)
        values = [self._defined(name, self.sql.sum(each)) for name, each in summed]
        values.append(self._defined("anything known", self.sql.greatest(list(self.known.values()))))
        factors = np.column_stack([self.ordinal.basis, self.regressor.average_evidence])
        return [self._defined(f"evidence {k}", self._dot(own, values)) for k, own in enumerate(factors)]

    def scores(self, *, with_forest: bool = True) -> list[Sql]:
        sql, evidence = self.sql, self._evidence
        corrections = self.forest.corrections(evidence) if self.forest and with_forest else [ZERO] * len(evidence)
        return [
            sql.define(f"score {k}", sql.sum([sql.call("double", sql.of("{}", prior)), *terms]))
            for k, (prior, *terms) in enumerate(zip(self.classifier.log_prior(), evidence, corrections, strict=True))
        ]

    def prediction(self, posterior: Sequence[Sql]) -> Sql:
        sql, means = self.sql, self.regressor.moments.mean.tolist()
        return sql.define("mean", sql.sum([sql.of("{} * {}", *pair) for pair in zip(means, posterior, strict=True)]))

    def reasons(self, posterior: Sequence[Sql], count: int) -> Iterator[Sql]:
        """As `pusu predict` writes them, but without the label's unit."""
        sql, scale = self.sql, 10.0**self.regressor.decimals
        facts, effects = zip(*self._effects(posterior), strict=True)
        sizes = [sql.define(f"size {at}", sql.of("COALESCE(ABS({}), 0)", each)) for at, each in enumerate(effects)]
        for number in range(1, count + 1):
            if number > len(facts):
                yield NULL
                continue
            strongest = _first_greatest(sql, f"reason {number}", sizes, 0.5 / scale)
            effect = sql.define(f"effect {number}", sql.chosen_by(strongest, effects, NULL))
            sign = sql.case([(sql.of("{} < 0", effect), sql.of("{}", ": -"))], sql.of("{}", ": +"))
            digits = sql.canonical(sql.call("trimmed", sql.of("ROUND(ABS({0}) * {1}) / {1}", effect, scale)))
            yield _concatenated(sql, [sql.chosen_by(strongest, facts, NULL), sign, digits])
            sizes = [
                sql.define(f"size {index} {number}", sql.case([(sql.of("{} = {}", strongest, index), ZERO)], own))
                for index, own in enumerate(sizes)
            ]

    def _effects(self, posterior: Sequence[Sql]) -> Iterator[tuple[Sql, Sql]]:
        """Each column's cell in words, and its effect as in `ScoredNumbers.effects`. It is NULL in an invalid row."""
        sql, regressor, prediction = self.sql, self.regressor, self.prediction(posterior)
        start = self.classifier.log_prior() + regressor.average_evidence
        start -= np.logaddexp.reduce(start)
        without_forest, per_score = self._effect_of_scores(start)
        units = [
            self._defined(f"effect of {at}", self._dot(own, per_score)) for at, own in enumerate(self.ordinal.basis.T)
        ]
        parts = np.array(list(regressor.variance_parts.values()))
        parts = (parts / parts.max()).clip(min=1e-11)
        difference, known_parts = (
            np.exp(start) @ regressor.moments.mean - regressor.mean,
            self._dot(parts, [*self.known.values()]),
        )
        per_part = sql.define(
            "effect of a part", sql.of("{} / NULLIF({}, 0) + 0 * {}", difference, known_parts, prediction)
        )
        for (column, known), part in zip(self.known.items(), parts.tolist(), strict=True):
            name, terms = column.spec.column, [sql.of("{} * {} * {}", known, part, per_part)]
            for feature, coefficients in self.coefficients.items():
                if name in (columns := set(feature.spec.columns)):
                    terms += [
                        sql.of("{} * {} / {}", *each, len(columns)) for each in zip(coefficients, units, strict=True)
                    ]
            is_blank = sql.of("{} IS NULL", read(sql, column.cells.variable))
            value = sql.case([(is_blank, sql.of("{}", tr("(blank)")))], _value(sql, column.cells))
            fact = sql.define(f"{name} reason", _concatenated(sql, [sql.of("{}", f"{name}="), value]))
            yield fact, sql.define(f"{name} effect", sql.sum(terms))
        if self.forest:
            rest = sql.of("{} - {}", prediction, self.prediction(without_forest))
            yield sql.of("{}", self.forest.forest.name), sql.define("effect of the trees", rest)

    def _effect_of_scores(self, start: Floats) -> tuple[list[Sql], list[Sql]]:
        """The posterior without the trees, and `Regressor.effect_of_scores` from the log posterior `start` to that."""
        sql, scores = self.sql, self.scores(with_forest=False)
        highest = sql.define("highest score", sql.greatest(scores))
        odds = [
            sql.define(f"odds {k}", sql.exp(f"exp {k}", sql.of("{} - {}", each, highest)))
            for k, each in enumerate(scores)
        ]
        total = sql.define("sum of the odds", sql.sum(odds))
        log_total = sql.define("log total", sql.of("{} + {}", highest, sql.ln("total", total, 0.5, len(scores) + 1)))
        posterior, log_means = [sql.define(f"p {k}", sql.of("{} / {}", each, total)) for k, each in enumerate(odds)], []
        for k, (score, p, log_q) in enumerate(zip(scores, posterior, start.tolist(), strict=True)):
            change, q = (
                sql.define(f"change {k}", sql.of("{} - {} - {}", score, log_total, log_q)),
                math.exp(max(log_q, -200)),
            )
            cases = [
                (sql.of("{} + {} < 1e-80", p, q), ZERO),
                (sql.of("ABS({}) < 1e-6", change), sql.of("({} + {}) / 2", p, q)),
            ]
            log_means.append(sql.define(f"log mean {k}", sql.case(cases, sql.of("({} - {}) / {}", p, q, change))))
        centred = self.regressor.moments.mean - self.regressor.mean
        centre = sql.define("centre", sql.of("({}) / ({})", self._dot(centred, log_means), sql.sum(log_means)))
        return posterior, [
            sql.define(f"effect of score {k}", sql.of("{} * ({} - {})", log_mean, mean, centre))
            for k, (log_mean, mean) in enumerate(zip(log_means, centred.tolist(), strict=True))
        ]
