"""The multinomial model of text: each occurrence of a word is one draw from its class's distribution."""

from typing import Any

import numpy as np
import polars as pl

from pusu.kinds.text.bag_of_words import BagOfWords, LeftOut, Log
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.count_table import CountTable
from pusu.stats.score_table import ScoreTable
from pusu.stats.targets import subtract_counts


class Multinomial(BagOfWords):
    def likelihood(self, seen: Floats, totals: Floats, texts: Floats, size: Any) -> Floats:
        return ratio(seen + self.mode.smoothing, totals + self.mode.smoothing * size)

    def _log_likelihood_with(self, postings: CountTable, present: Bools, own: LeftOut | None, log: Log) -> ScoreTable:
        """Σ ln((count + α) / (total + α · vocabulary)). Cells hold ln(count + α) − ln α, which stays sparse."""
        alpha, rows, times = self.mode.smoothing, len(present), postings.counts
        if log not in self._values:
            self._values[log] = log(self.word_counts.counts + alpha) - log(alpha)
        table, known = self._sum_by_text(postings, self._values[log], rows)
        denominator = self.totals + alpha * self.size
        if own:
            change = times * (log(own.left + alpha) - log(own.counted + alpha))
            table[np.arange(rows), own.targets.classes] += postings.class_totals(rows, change)
            known = subtract_counts(known, postings.class_totals(rows, times * own.lost))
            size = self.size - own.words_lost[:, None]
            denominator = own.targets.subtract_from(self.totals, own.lengths) + alpha * size
        return ScoreTable.by_row(
            table + known[:, None] * (log(alpha) - log(np.where(denominator > 0, denominator, 1))), known > 0
        )

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        """A text's length is Poisson, with its class's mean length."""
        lengths = random.poisson(ratio(self.totals, self.texts)[classes])
        rows = np.repeat(np.arange(len(classes)), lengths)
        owners, size, order = (
            classes[rows],
            len(self.word_counts.keys),
            np.argsort(self.word_counts.classes, kind="stable"),
        )
        places = random.random(len(rows)) * (self.totals + self.mode.smoothing * size)[owners]
        cumulative, class_starts = np.cumsum(self.word_counts.counts[order]), np.cumsum(self.totals) - self.totals
        cells = order[np.searchsorted(cumulative, class_starts[owners] + places, side="right").clip(max=len(order) - 1)]
        counted = np.searchsorted(self.word_counts.starts, cells, side="right") - 1
        words = np.where(places < self.totals[owners], counted, random.integers(max(size, 1), size=len(rows)))
        return self._joined(rows, words, len(classes))
