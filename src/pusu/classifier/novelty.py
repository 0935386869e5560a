"""How strange a row is, as the share of ordinary rows that are less strange.

No one sign is enough. A ticket on a new subject leaves the model in doubt, a wild number makes it surer than ever, and
unknown words are no evidence at all. So each sign is ranked among its values on held-out rows, the ranks are combined
as in Fisher's method, and the sum is ranked among those rows again.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.data.batch import Batch
from pusu.stats.arrays import Floats, Ints
from pusu.stats.survival import Survival
from pusu.stats.targets import Targets

MAX_NATS = 1e12
# Each sign, and how much of its surprise is ignored. Two of them count only among their highest tenth, as an ordinary
# row often has an unknown word or a rare cell.
SIGNS = {"doubt": 0.0, "all_cells": 0.0, "rarest_cell": np.log(10), "unseen_words": np.log(10)}


class Measures(NamedTuple):
    """What is measured on each row."""

    doubt: Floats  # The log odds against its likeliest class.
    unseen_words: Floats  # As a share of the words of a text. With several texts, the highest.
    cells: Mapping[str, Floats]  # By column: −ln P(cell | the likeliest class), or NaN for a blank.

    @classmethod
    def of(
        cls, classifier: Classifier, batch: Batch, scores: Floats, columns: Collection[str], loo: Targets | None
    ) -> "Measures":
        """`scores` are rows × classes. Every column of text is measured, and any other that is in `columns`."""
        likeliest, unseen_words, cells = scores.argmax(axis=1), np.zeros(batch.rows), {}
        for column in classifier.columns:
            if column.is_text:
                unseen_words = np.maximum(unseen_words, column.unseen_share(batch, loo))
            elif column.name in columns:
                indices, table = column.log_likelihood(batch, loo)
                surprise = np.full(batch.rows, np.log1p(classifier.rows) + 1)  # A value that was never seen.
                surprise[indices >= 0] = -table[indices[indices >= 0], likeliest[indices >= 0]]
                cells[column.name] = np.where(column.missing(column.name, batch), np.nan, surprise.clip(max=MAX_NATS))
        return cls(_doubt(scores, likeliest), unseen_words, cells)

    @classmethod
    def joined(cls, parts: Sequence["Measures"]) -> "Measures":
        doubt, unseen_words, cells = zip(*parts, strict=True)
        by_column = {column: np.concatenate([each[column] for each in cells]) for column in cells[0]}
        return cls(np.concatenate(doubt), np.concatenate(unseen_words), by_column)

    def signs(self, medians: Mapping[str, float]) -> dict[str, Floats]:
        total, highest = np.zeros(len(self.doubt)), np.zeros(len(self.doubt))
        for column, median in medians.items():
            excess = np.nan_to_num(self.cells[column] - median)
            total, highest = total + excess, np.maximum(highest, excess)
        return {"doubt": self.doubt, "all_cells": total, "rarest_cell": highest, "unseen_words": self.unseen_words}


class Novelty(NamedTuple):
    """What ordinary rows are like."""

    medians: Mapping[str, float]  # The median of each column's `Measures.cells`.
    signs: Mapping[str, Survival]
    strangeness: Survival

    @classmethod
    def fitted(cls, held_out: Measures, weights: Floats) -> "Novelty":
        filled = {column: cells[~np.isnan(cells)] for column, cells in held_out.cells.items()}
        medians = {column: float(np.median(cells)) for column, cells in filled.items() if len(cells)}
        values = held_out.signs(medians)
        # One more row stands just above the highest, so that a value which no row reached is as rare as one in all.
        with_one_more = np.append(weights, weights.mean())
        signs = {name: Survival.of(np.append(own, own.max() + 1e-6), with_one_more) for name, own in values.items()}
        return cls(medians, signs, Survival.of(_strangeness(signs, values), weights))

    def of_rows(self, classifier: Classifier, batch: Batch, scores: Floats, loo: Targets | None) -> Floats:
        values = Measures.of(classifier, batch, scores, self.medians, loo).signs(self.medians)
        return 1 - self.strangeness.share_at_or_above(_strangeness(self.signs, values))

    def to_json(self) -> dict[str, Any]:
        signs = {name: each.to_json() for name, each in self.signs.items()}
        return {"medians": dict(self.medians), "signs": signs, "strangeness": self.strangeness.to_json()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Novelty":
        return cls(
            {column: float(median) for column, median in stored["medians"].items()},
            {name: Survival.from_json(stored["signs"][name]) for name in SIGNS},
            Survival.from_json(stored["strangeness"]),
        )


def _strangeness(signs: Mapping[str, Survival], values: Mapping[str, Floats]) -> Floats:
    return np.sum([(signs[name].surprise(values[name]) - ignored).clip(min=0) for name, ignored in SIGNS.items()], 0)


def _doubt(scores: Floats, likeliest: Ints) -> Floats:
    """The log odds against the likeliest class. It uses the scores, since probabilities near 1 all round alike."""
    every = np.arange(len(scores))
    others = scores.clip(min=-MAX_NATS) - scores[every, likeliest, None].clip(min=-MAX_NATS)
    others[every, likeliest] = -MAX_NATS
    second = others.max(axis=1)
    return (second + np.log(np.exp(others - second[:, None]).sum(axis=1))).clip(min=-1_000)
