"""From the scores of the ranges to a predicted number, and to each column's effect on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.translation import tr
from pusu.classifier.reasons import PHRASE_SCORES, weighted_phrases
from pusu.classifier.regressor import Regressor
from pusu.classifier.scoring import ScoredBatch
from pusu.kinds.chunks import chunks
from pusu.kinds.kind import Kind
from pusu.stats.arrays import Floats, Ints

CLASS_OPTIONS = (
    *("prior", "cost", "min_probability", "accuracy", "positive", "threshold"),
    *("recall", "precision", "joint", "rank", "top", "likelihoods"),
)


def needs_classes(what: str, label: str) -> PusuError:
    message = tr(
        '{what} needs classes, and this model predicts "{label}" as a quantity. For classes, train with {kinds}.'
    )
    return PusuError(message.format(what=what, label=label, kinds=option("kinds", {label: "category"})))


def refuse_class_options(options: Mapping[str, Any], label: str) -> None:
    for name in CLASS_OPTIONS:
        value = options.get(name)
        if not (value is None or value is False or (isinstance(value, Mapping) and not value)):
            raise needs_classes(option(name), label)


class WordEffects(NamedTuple):
    """An entry for each distinct word, or pair of words, of each text."""

    rows: Ints
    words: pl.Series
    effects: Floats


@dataclass(frozen=True, eq=False)
class ScoredNumbers:
    """Each part is worked out when it is first asked for."""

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
        return self.regressor.interval(self.posterior, self.predictions, tail)

    @cached
    def _effect_of_scores(self) -> Floats:
        return self.regressor.effect_of_scores(self._prior, self.scored.scores(), self._means)

    @cached
    def effects(self) -> dict[str, Floats]:
        """By column. In each row they add up to the prediction less the average.

        A column has its share of the intercept, and an equal share of each term that it has with other columns.
        """
        classifier, batch, per_score = self.scored.classifier, self.scored.batch, self._effect_of_scores
        effects = {name: np.zeros(batch.rows) for name in classifier.spec.kinds}
        for feature, evidence in classifier.evidence(batch, self.scored.loo):
            effect = np.einsum("nk,nk->n", evidence.dense(), per_score)
            effect += per_score @ classifier.intercept_share(feature) * (evidence.cells >= 0)
            for name in (names := dict.fromkeys(feature.spec.columns)):
                effects[name] += effect / len(names)
        return effects

    def word_effects(self, text: Kind) -> Iterator[WordEffects]:
        """The part of a text's effect that its words account for, for some of the rows at a time."""
        classifier, batch, loo = self.scored.classifier, self.scored.batch, self.scored.loo
        for part in chunks(batch, [text.spec.column], text_bytes=PHRASE_SCORES // len(classifier.classes)):
            phrases = weighted_phrases(classifier, text, batch.slice(part), loo and loo[part])
            rows = phrases.rows + part.start
            effects = np.einsum("nk,nk->n", phrases.table, self._effect_of_scores[rows]) * phrases.known
            yield WordEffects(rows, phrases.names, effects)
