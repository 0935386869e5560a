"""The multinomial model of text: each occurrence of a word is one draw from its class's distribution."""

from typing import Any

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.data.batch import Batch
from pusu.kinds.text.bag_of_words import BagOfWords, LeftOut, Log
from pusu.kinds.text.common_words import CommonValues
from pusu.stats.arrays import Bools, Floats, Ints, log, ratio
from pusu.stats.count_table import CountTable
from pusu.stats.score_table import ScoreTable
from pusu.stats.targets import Targets, subtract_counts


class Multinomial(BagOfWords):
    def likelihood(self, seen: Floats, totals: Floats, texts: Floats, size: Any) -> Floats:
        return ratio(seen + self.mode.smoothing, totals + self.mode.smoothing * size)

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        if loo or not self.mode.smoothing:
            return super().log_likelihood(batch, loo)
        words, _ = self.occurrences(self.spec, batch)
        table, known, rare = self._common_values.sum_by_text(words)
        rare_table, rare_known = self._sum_by_text(rare, self._cell_values(log), batch.rows)
        denominator = self.totals + self.mode.smoothing * self.size
        return self._score_table(table + rare_table, known + rare_known, denominator, log)

    @cached
    def _common_values(self) -> CommonValues:
        return CommonValues(self.word_counts, self._cell_values(log), self.classes)

    def _cell_values(self, log: Log) -> Floats:
        """ln(count + α) − ln α, which is 0 for a count of 0, and so as sparse as the counts."""
        if log not in self._values:
            self._values[log] = log(self.word_counts.counts + self.mode.smoothing) - log(self.mode.smoothing)
        return self._values[log]

    def _log_likelihood_with(self, postings: CountTable, present: Bools, own: LeftOut | None, log: Log) -> ScoreTable:
        alpha, rows, times = self.mode.smoothing, len(present), postings.counts
        table, known = self._sum_by_text(postings, self._cell_values(log), rows)
        denominator = self.totals + alpha * self.size
        if own:
            change = times * (log(own.left + alpha) - log(own.counted + alpha))
            table[np.arange(rows), own.targets.classes] += postings.class_totals(rows, change)
            known = subtract_counts(known, postings.class_totals(rows, times * own.lost))
            size = self.size - own.words_lost[:, None]
            denominator = own.targets.subtract_from(self.totals, own.lengths) + alpha * size
        return self._score_table(table, known, denominator, log)

    def _score_table(self, sums: Floats, known: Floats, denominator: Floats, log: Log) -> ScoreTable:
        """Σ ln((count + α) / (total + α · vocabulary)), from each text's sum of cell values and its known words."""
        log_unseen = log(self.mode.smoothing) - log(np.where(denominator > 0, denominator, 1))
        return ScoreTable.by_row(sums + known[:, None] * log_unseen, known > 0)

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        """Draws texts. Each one's length is Poisson, with its class's mean length."""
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
        return self._join_words(rows, words, len(classes))
