"""From the scores of the ranges to a predicted number, and to each column's effect on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import option
from pusu.classifier.decisions import normalised
from pusu.classifier.reasons import PHRASE_SCORES, weighted_phrases
from pusu.classifier.regressor import Regressor, needs_classes
from pusu.classifier.scoring import ScoredBatch
from pusu.kinds.chunks import chunks
from pusu.kinds.kind import Kind
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.ordinal import MAX_PRECISION, Ordinal
from pusu.stats.score_table import ScoreTable

CLASS_OPTIONS = (
    *("prior", "cost", "min_probability", "accuracy", "positive", "threshold"),
    *("recall", "precision", "joint", "rank", "top", "likelihoods"),
)


def refuse_class_options(options: Mapping[str, Any], label: str) -> None:
    for name in CLASS_OPTIONS:
        value = options.get(name)
        if not (value is None or value is False or (isinstance(value, Mapping) and not value)):
            raise needs_classes(option(name), label)


class ColumnEvidence(NamedTuple):
    """By column. A pair's evidence is divided equally between its columns."""

    coefficients: dict[str, Floats]  # Rows × 2, as in `Classifier.coefficients`.
    is_known: dict[str, Bools]  # Whether the cell says anything, if only by being blank.

    @classmethod
    def of(cls, scored: ScoredBatch) -> "ColumnEvidence":
        names, rows = scored.classifier.spec.kinds, scored.batch.rows
        found = cls({name: np.zeros((rows, 2)) for name in names}, {name: np.zeros(rows, bool) for name in names})
        for feature, (cells, table) in scored.classifier.coefficients(scored.batch, scored.loo):
            for name in (own := dict.fromkeys(feature.spec.columns)):
                ScoreTable(cells, table / len(own)).add_to(found.coefficients[name])
                found.is_known[name] |= cells >= 0
        return found


class WordEffects(NamedTuple):
    """An entry for each distinct word, or pair of words, of each text."""

    rows: Ints
    words: pl.Series
    effects: Floats


@dataclass(frozen=True, eq=False)
class ScoredNumbers:
    """The predictions and effects for one batch. Each part is computed on first use."""

    regressor: Regressor
    scored: ScoredBatch

    @cached
    def labels(self) -> Floats:
        return self.scored.batch.numbers(self.scored.spec.label)

    @cached
    def posterior(self) -> Floats:
        return self.scored.posterior()

    @cached
    def _means(self) -> Floats | None:
        return self.regressor.range_means(self.labels, self.scored.loo) if self.scored.loo else None

    @cached
    def _prior(self) -> Floats:
        return np.broadcast_to(np.exp(self.scored.classifier.log_prior(self.scored.loo)), self.posterior.shape)

    @cached
    def predictions(self) -> Floats:
        return self.regressor.predict(self.posterior, self._means)

    @cached
    def averages(self) -> Floats:
        """What a row with no evidence gets: the mean label, less the row's own if it is left out."""
        return self.regressor.predict(self._prior, self._means)

    def interval(self, tail: float) -> tuple[Floats, Floats]:
        return self.regressor.interval(self._widened_posterior(), self.predictions, tail)

    def _widened_posterior(self) -> Floats:
        """A column that says nothing counts as average. Its real value is unknown, so its variance is added."""
        parts, is_known = self.regressor.variance_parts, self._columns.is_known
        unknown = sum(part * ~is_known[name] for name, part in parts.items()) * self._is_anything_known
        if not np.any(unknown):
            return self.posterior
        positions = self._ordinal.positions
        variances = self.posterior @ positions**2 - (self.posterior @ positions) ** 2
        return normalised(self.scored.scores() / (1 + unknown * variances.clip(min=1 / MAX_PRECISION))[:, None])[0]

    # Effects

    @property
    def _ordinal(self) -> Ordinal:
        assert self.scored.classifier.ordinal
        return self.scored.classifier.ordinal

    @cached
    def _columns(self) -> ColumnEvidence:
        return ColumnEvidence.of(self.scored)

    @cached
    def _is_anything_known(self) -> Bools:
        return np.any(list(self._columns.is_known.values()), axis=0)

    @cached
    def _path(self) -> tuple[Floats, Floats]:
        """The log posterior of a row that is average in every column, and that of the row itself without the trees."""
        start = np.log(self._prior.clip(min=1e-300)) + np.outer(
            self._is_anything_known, self.regressor.average_evidence
        )
        end = start + self._ordinal.scores(np.sum(list(self._columns.coefficients.values()), axis=0))
        return start - normalised(start)[1][:, None], end - normalised(end)[1][:, None]

    @cached
    def _effect_of_coefficients(self) -> Floats:
        return self.regressor.effect_of_scores(*self._path, self._means) @ self._ordinal.basis

    @cached
    def effects(self) -> dict[str, Floats]:
        """Each column's effect. With `effect_of_forest`, they add up in each row to the prediction less the average.

        With a long tail, the row that is average in every column has less than the average label. The known columns
        share that difference, by how much each one varies.
        """
        (coefficients, is_known), parts = self._columns, self.regressor.variance_parts
        difference = self.regressor.predict(np.exp(self._path[0]), self._means) - self.averages
        per_part = ratio(difference, sum(part * is_known[name] for name, part in parts.items()))
        return {
            name: np.einsum("nc,nc->n", own, self._effect_of_coefficients) + per_part * parts[name] * is_known[name]
            for name, own in coefficients.items()
        }

    @cached
    def effect_of_forest(self) -> Floats:
        """How the trees change the prediction that the columns give without them."""
        rest = self.predictions - self.regressor.predict(np.exp(self._path[1]), self._means)
        return np.where(np.abs(rest) > 1e-12 * (self.regressor.deviation + np.abs(self.averages)), rest, 0.0)

    def word_effects(self, text: Kind) -> Iterator[WordEffects]:
        """The part of a text's effect that its words account for, for some of the rows at a time."""
        classifier, batch, loo = self.scored.classifier, self.scored.batch, self.scored.loo
        for part in chunks(batch, [text.spec.column], text_bytes=PHRASE_SCORES // len(classifier.classes)):
            phrases = weighted_phrases(classifier, text, batch.slice(part), loo and loo[part])
            rows = phrases.rows + part.start
            coefficients = self._ordinal.coefficients(phrases.table)
            effects = np.einsum("nc,nc->n", coefficients, self._effect_of_coefficients[rows]) * phrases.known
            effects *= phrases.names.str.contains(r"[\p{L}\p{N}]").to_numpy()  # Punctuation is no reason to quote.
            yield WordEffects(rows, phrases.names, effects)
