"""The Bernoulli model of text: each word of the vocabulary is present or absent, and both are evidence."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from pusu.base.formatting import shortened
from pusu.base.translation import trn
from pusu.kinds.descriptions import Factor, Power, Step, smoothed_share
from pusu.kinds.text.bag_of_words import BagOfWords, LeftOut, Log
from pusu.kinds.text.postings import find
from pusu.stats.arrays import Bools, Floats, Ints, log, ratio
from pusu.stats.count_table import CLASS_MASK, KEY_MASK, CountTable
from pusu.stats.score_table import ScoreTable
from pusu.stats.targets import subtract_counts


class Bernoulli(BagOfWords):
    counts_repeats = False

    def likelihood(self, seen: Floats, totals: Floats, texts: Floats, size: Any) -> Floats:
        return ratio(seen + self.mode.smoothing, texts + 2 * self.mode.smoothing)

    def _log_likelihood_with(self, postings: CountTable, present: Bools, own: LeftOut | None, log: Log) -> ScoreTable:
        """Σ ln(1 − p) over the vocabulary, plus ln(p / (1 − p)) for each word that is present."""
        alpha, rows, texts, size = self.mode.smoothing, len(present), self.texts, self.size
        unseen_odds = log(alpha) - log(texts + alpha)
        if log not in self._values:
            counts, classes = self.word_counts.counts, self.word_counts.classes
            odds = log(counts + alpha) - log(subtract_counts(texts[classes], counts) + alpha) - unseen_odds[classes]
            self._values[log] = np.append(odds, self._log_all_absent(texts, log))
        odds, absent = np.split(self._values[log], [-self.classes])
        table, known = self._sum_by_text(postings, odds, rows)
        table += known[:, None] * unseen_odds + absent
        if own:
            table -= own.words_lost[:, None] * (log(alpha) - log(texts + 2 * alpha))
            table[np.arange(rows), own.targets.classes] = self._log_likelihood_in_own_class(postings, own, log)
        return ScoreTable.by_row(table, present & (size > 0))

    def _log_all_absent(self, texts: Floats, log: Log) -> Floats:
        alpha, classes = self.mode.smoothing, self.word_counts.classes
        seen = log(subtract_counts(texts[classes], self.word_counts.counts) + alpha) - log(texts + alpha)[classes]
        unseen = log(texts + alpha) - log(texts + 2 * alpha)
        return self.word_counts.class_totals(self.classes, seen) + self.size * unseen

    def _log_likelihood_in_own_class(self, postings: CountTable, own: LeftOut, log: Log) -> Floats:
        """The log likelihood in a left-out text's own class, where one text fewer changes p for every word."""
        alpha, (classes, weights) = self.mode.smoothing, (own.targets.classes, own.targets.weights.round(2))
        sums = np.zeros(len(classes))
        for weight in np.unique(weights):
            sums[weights == weight] = self._log_all_absent(subtract_counts(self.texts, weight), log)[
                classes[weights == weight]
            ]
        texts = subtract_counts(self.texts[classes], weights)[postings.cells & CLASS_MASK]
        known = np.repeat(find(postings, self.word_counts) >= 0, np.diff(postings.starts)) | self.fixed_vocabulary
        present = np.where(own.lost, log(texts + 2 * alpha), log(own.left + alpha))
        return sums + postings.class_totals(
            len(sums), known * (present - log(subtract_counts(texts, own.counted) + alpha))
        )

    def draw(self, classes: Ints, random: "np.random.Generator") -> pl.Series:
        rows, words, size = [np.empty(0, int)], [np.empty(0, int)], len(self.word_counts.keys)
        for k in np.unique(classes):
            members = np.flatnonzero(classes == k)
            probabilities = self.likelihood(
                self.word_counts.at(self.word_counts.keys | k), self.totals[k], self.texts[k], size
            )
            # P(Poisson(−ln(1 − p)) ≥ 1) = p, and this takes time in proportion to the words drawn, not the vocabulary.
            hits = np.repeat(
                np.arange(size), random.poisson(-np.log1p(-probabilities.clip(max=1 - 1e-9)) * len(members))
            )
            cells = np.unique(members[random.integers(len(members), size=len(hits))] * size + hits)
            rows.append(cells // max(size, 1))
            words.append(cells % max(size, 1))
        return self._join_words(np.concatenate(rows), np.concatenate(words), len(classes))

    def _absent_factors(self, present: Ints, texts: Floats, lacking: int, alone: bool) -> list[Factor]:
        """Π P(no word | class) over the other words, of which most have a count of 0 in any one class."""
        if not lacking:
            return []
        counts, alpha = self.word_counts, self.mode.smoothing
        other = ~np.isin(counts.cells & KEY_MASK, counts.keys[present])
        classes, seen = counts.classes[other], counts.counts[other]
        never = lacking - np.bincount(classes, minlength=self.classes)

        def log_absence(seen: Floats, texts: Floats) -> Floats:
            return log(ratio(subtract_counts(texts, seen) + alpha, texts + 2 * alpha))

        def powers(k: int) -> Iterator[Power]:
            distinct, times = np.unique(seen[classes == k], return_counts=True)
            for count, words_alike in zip([0, *distinct.tolist()], [never[k], *times.tolist()], strict=True):
                ((probability, _),) = smoothed_share(count, texts[k], alpha, 2).powers or ()
                yield 1 - probability if texts[k] or alpha else Fraction(0), int(words_alike)

        counted = np.bincount(classes, log_absence(seen, texts[classes]), self.classes)
        log_value = counted + never * log_absence(np.zeros(self.classes), texts)
        if alone:
            event = trn("not the one other word", "none of the {count:,} other words", lacking)
        else:
            event = trn(
                "not the one other word in {column}",
                "none of the {count:,} other words in {column}",
                lacking,
                column=shortened(self.name),
            )
        return [Factor(f"P({event}", log_value, lambda k: Step("", powers(k)))]
