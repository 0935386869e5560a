"""What every kind of text shares: a bag of words, counted by occurrence or by presence."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.formatting import shortened
from pusu.base.translation import cached_per_language, tr
from pusu.data.batch import Batch
from pusu.kinds.descriptions import Factor, Phrases, smoothed_share, without_row
from pusu.kinds.kind import Context, FeatureSpec, Kind, WeightPrior
from pusu.kinds.reference import Histogram, Observations, Reference, Sample
from pusu.kinds.text.postings import ALL_ONES, Occurrences, find, own_counts, owners_of, sum_by_text
from pusu.kinds.text.tokens import MULTIPLIER, Tokens, is_han
from pusu.kinds.text.top_words import top_tokens
from pusu.stats.arrays import Bools, Floats, Ints, log, ratio
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.score_table import ScoreTable
from pusu.stats.smoothing import lift_of_likelihood
from pusu.stats.targets import Targets, subtract_counts

Log = Callable[[Any], Floats]


class BagOfWords(Kind):
    weight_priors = (WeightPrior("own"),)
    is_text = needs_spaces = True
    is_table = False
    input_type = "text"
    filled_table = "texts"
    separator = " "  # What `sample` puts between the words of a text.
    counts_repeats = True

    def __init__(self, spec: FeatureSpec, tables: Tables, context: Context) -> None:
        super().__init__(spec, tables, context)
        self.word_counts = tables["words"]
        self.texts = tables["texts"].class_totals(self.classes)
        self._values: dict[Log, Floats] = {}
        self.fixed_vocabulary = "vocabulary" in spec.settings  # A matrix has a word for each column.

    @property
    def size(self) -> int:
        """The size of the vocabulary."""
        return int(self.spec.settings["vocabulary"]) if self.fixed_vocabulary else len(self.word_counts.keys)

    @classmethod
    def specs(cls, kind: str, column: str, sample: Batch) -> list[FeatureSpec]:
        return [FeatureSpec(kind, (column,), {"simplified": True})]

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        if targets.unweighted and cls.counts_repeats:  # Then it doesn't matter which of a class's texts had a word.
            counts, tokens = cls.postings(spec, batch, targets.classes)
        else:
            postings, tokens = cls.postings(spec, batch, targets.ranks)
            counts = targets.count_ranked(postings.cells, cls.amounts(postings))
        texts = targets.totals(~cls.missing(spec.column, batch))
        vocabulary = tokens.vocabulary(len(counts.keys)) if tokens else None
        return {"words": replace(counts, vocabulary=vocabulary), "texts": texts}

    @classmethod
    def required_to_merge(cls, spec: FeatureSpec, tables: Tables) -> str | None:
        """Whether the tokeniser folds traditional Chinese to simplified. It matters only for Chinese words."""
        if (vocabulary := tables["words"].vocabulary) is None or not is_han(vocabulary.points).any():
            return None
        if spec.settings.get("simplified"):
            return tr("traditional and simplified Chinese as one")
        return tr("traditional and simplified Chinese apart")

    @classmethod
    def row_hashes(cls, column: str, batch: Batch) -> Ints:
        if (bags := batch.bags(column)) is None:
            return batch.strings(column).hash().to_numpy().view(np.int64)
        entries = bags.words * MULTIPLIER + bags.counts.view(np.int64)
        return np.diff(np.append(0, np.cumsum((entries ^ entries >> 29) * MULTIPLIER))[bags.offsets])

    @cached
    def totals(self) -> Floats:
        return self.word_counts.class_totals(self.classes)

    @abstractmethod
    def likelihood(self, seen: Floats, totals: Floats, texts: Floats, size: Any) -> Floats:
        """P(word | class), from its counts, each class's words and texts, and the size of the vocabulary."""

    def log_likelihood(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        postings, _ = self.postings(self.spec, batch, np.arange(batch.rows))
        present = ~self.missing(self.spec.column, batch)
        own = None if loo is None else LeftOut.of(postings, self.amounts(postings), self, loo, present)
        if self.mode.smoothing:
            return self._log_likelihood_with(postings, present, own, log)
        # The formula is a sum of logs. Without smoothing, one pass sums those that exist and another counts the zeros.
        cells, table = self._log_likelihood_with(postings, present, own, _log_or_zero)
        zeros = self._log_likelihood_with(postings, present, own, _is_zero).table
        texts = own.targets.subtract_from(self.texts) if own else self.texts
        no_texts = (texts == 0) & texts.any(axis=-1, keepdims=True)  # A class with no texts, while others have some.
        return ScoreTable(cells, np.where((zeros > 1e-9) | no_texts, -np.inf, table))

    def terms(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        cells, table = self.log_likelihood(batch, loo)
        return ScoreTable(cells, lift_of_likelihood(table, self.sizes)[None])

    @property
    def draws_per_cell(self) -> float:
        return 1 + float(ratio(self.totals, self.texts).max())

    def top_words(self, top: int) -> pl.DataFrame:
        words = top_tokens(self.word_counts, 1.0, self.texts, top)
        return words.with_columns(word=self.word_counts.spelled().gather(words["index"]))

    @cached_per_language
    def reference(self) -> Reference:
        return Histogram.of_keys(
            self.word_counts.key_totals, self.word_counts.spelled_at, self.texts.sum(), self._observe, "words"
        )

    def _observe(self, sample: Sample) -> Observations:
        texts = len(sample.rows)
        postings, _ = self.postings(self.spec, sample.batch.take(sample.rows), np.arange(texts))
        amounts = self.amounts(postings) * sample.weights[postings.classes]
        return Observations(
            find(postings, self.word_counts), postings.by_key(amounts), postings.class_totals(texts, amounts)
        )

    def unseen(self, batch: Batch, loo: Targets | None) -> list[str]:
        words = self.phrases(batch, loo, textbook=True)
        return [words.names[word] for word in _in_text_order(words) if not words.known[word]]

    def unseen_share(self, batch: Batch, loo: Targets | None) -> Floats:
        postings, _ = self.postings(self.spec, batch, np.arange(batch.rows))
        unseen = postings.by_cell(find(postings, self.word_counts) < 0)
        if loo:
            unseen = unseen | LeftOut.of(postings, self.amounts(postings), self, loo, np.ones(batch.rows, bool)).lost
        words = np.bincount(postings.classes, minlength=batch.rows)
        return postings.class_totals(batch.rows, unseen * 1.0) / (words + 1)

    def unusual(self, batch: Batch, loo: Targets | None) -> str | None:
        words = self.phrases(batch, loo, textbook=True)
        is_word = words.names.str.contains(r"\w").to_numpy()  # Punctuation is known in any language.
        unknown, total = words.times[is_word & ~words.known].sum(), words.times[is_word].sum()
        message = tr("Most words of {column} were never seen: {unknown:,.0f} of {total:,.0f}.")
        return message.format(column=self.name, unknown=unknown, total=total) if unknown > total / 2 else None

    def factors(self, batch: Batch, loo: Targets | None, log_likelihood: Floats, *, alone: bool) -> list[Factor]:
        """A factor for each known word, in the text's order, and then any for the words that it lacks."""
        phrases, alpha = self.phrases(batch, loo, textbook=True), self.mode.smoothing
        # Counted alone, the text has its words in the order of its phrases.
        found = find(
            self.count(self.spec, batch, Targets(np.zeros(1, np.int64), np.ones(1)))["words"], self.word_counts
        )
        seen = self.word_counts.matrix(found, self.classes)
        if loo:
            seen = loo[np.zeros(len(seen), np.int64)].subtract_from(seen, phrases.times)
        size = self.size - int(((found >= 0) & ~phrases.known).sum())
        totals, outcomes = without_row(self.totals, loo, phrases.times.sum()), size
        if not self.counts_repeats:
            totals, outcomes = without_row(self.texts, loo), 2

        def present(word: int) -> Factor:
            event, times = f'"{shortened(phrases.names[word])}"', float(phrases.times[word])
            if not alone:
                event = tr("{word} in {column}", word=event, column=shortened(self.name))
            return Factor(
                f"P({event}",
                phrases.table[word],
                lambda k: smoothed_share(seen[word, k], totals[k], alpha, outcomes, times),
                times,
            )

        factors = [present(word) for word in _in_text_order(phrases) if phrases.known[word]]
        return factors + self._absent_factors(found[found >= 0], totals, size - len(factors), alone)

    def _absent_factors(self, present: Ints, texts: Floats, lacking: int, alone: bool) -> list[Factor]:
        return []

    def phrases(self, batch: Batch, loo: Targets | None, *, textbook: bool) -> Phrases:
        """Each word's log likelihood. A Bernoulli likelihood's factors for absent words are not included."""
        postings, tokens = self.postings(self.spec, batch, np.arange(batch.rows))
        rows, amounts = postings.classes.astype(np.int64), self.amounts(postings)
        seen = self.word_counts.matrix(
            np.repeat(find(postings, self.word_counts), np.diff(postings.starts)), self.classes
        )
        totals, texts, size = self.totals, self.texts, np.asarray(self.size)
        if loo:
            own = LeftOut.of(postings, amounts, self, loo, ~self.missing(self.spec.column, batch))
            seen, size = loo[rows].subtract_from(seen, amounts), (size - own.words_lost)[rows, None]
            totals, texts = loo.subtract_from(totals, own.lengths)[rows], loo.subtract_from(texts)[rows]
        known = (seen.sum(axis=1) > 0) | self.fixed_vocabulary
        table = np.where(known[:, None], amounts[:, None] * log(self.likelihood(seen, totals, texts, size)), 0.0)
        names, places = self._names_and_places(postings, tokens)
        return Phrases(rows, names, amounts, known, table, places)

    @abstractmethod
    def _log_likelihood_with(
        self, postings: CountTable, present: Bools, own: "LeftOut | None", log: Log
    ) -> ScoreTable: ...

    def _sum_by_text(self, postings: CountTable, values: Floats, rows: int) -> tuple[Floats, Floats]:
        amounts = self.amounts(postings)
        table, known = sum_by_text(postings, amounts, self.word_counts, values, (rows, self.classes))
        return table, postings.class_totals(rows, amounts) if self.fixed_vocabulary else known

    @classmethod
    def amounts(cls, postings: CountTable) -> Floats:
        return postings.counts if cls.counts_repeats else np.ones(len(postings.cells))

    @classmethod
    def cut(cls, spec: FeatureSpec, batch: Batch) -> Tokens:
        return Tokens.words(batch, spec.column, simplified=bool(spec.settings.get("simplified")))

    @classmethod
    def occurrences(cls, spec: FeatureSpec, batch: Batch) -> tuple[Occurrences, Tokens | None]:
        """The texts' words, and their tokens. The tokens are None for a sparse matrix."""
        if (bags := batch.bags(spec.column)) is not None:
            return Occurrences.of_matrix(bags), None
        tokens = cls.cut(spec, batch)
        return Occurrences(tokens.keys, ALL_ONES, tokens.bounds), tokens

    @classmethod
    def postings(cls, spec: FeatureSpec, batch: Batch, text_ids: Ints) -> tuple[CountTable, Tokens | None]:
        words, tokens = cls.occurrences(spec, batch)
        return words.postings(text_ids), tokens

    @classmethod
    def missing(cls, column: str, batch: Batch) -> Bools:
        """Marks the empty cells. A matrix's row of zeros is not missing: it is a text without words."""
        return batch.lacks_text(column) if batch.bags(column) is None else np.zeros(batch.rows, bool)

    @staticmethod
    def _names_and_places(postings: CountTable, tokens: Tokens | None) -> tuple[pl.Series, Ints]:
        """Each posting's spelling, and the places of its occurrences."""
        if tokens is None:
            return postings.spelled().gather(postings.by_cell(np.arange(len(postings.keys)))), np.empty((0, 3), int)
        owners = owners_of(postings, tokens.singles(np.arange(len(tokens.bounds) - 1)))
        examples = np.empty(len(postings.cells), np.int64)
        examples[owners] = np.arange(len(owners))
        return tokens.spelled(examples), np.column_stack([owners, tokens.stops - tokens.lengths, tokens.stops])

    def _join_words(self, rows: Ints, words: Ints, size: int) -> pl.Series:
        """Texts, from the row and the index of each of their words."""
        drawn = pl.DataFrame({"row": rows, "word": self.word_counts.spelled().gather(words)})
        texts = drawn.group_by("row").agg(pl.col("word").str.join(self.separator)).sort("row")
        return pl.Series([None] * size, dtype=pl.String).scatter(texts["row"], texts["word"])


class LeftOut(NamedTuple):
    """What each left-out text had added to the counts."""

    targets: Targets
    counted: Floats  # For each posting, its word's count in the text's own class.
    left: Floats  # That count without the text.
    lost: Bools  # For each posting, whether no other text has its word.
    words_lost: Floats  # For each text, how many of its words no other text has.
    lengths: Floats

    @classmethod
    def of(cls, postings: CountTable, amounts: Floats, words: BagOfWords, loo: Targets, present: Bools) -> "LeftOut":
        targets, rows, counts = Targets(loo.classes, loo.weights * present), len(present), words.word_counts
        own = targets[postings.classes]
        counted, in_all = own_counts(postings, counts, targets.classes)
        left = subtract_counts(counted, own.weights * amounts)
        lost = (in_all > 0) & (subtract_counts(in_all, counted - left) == 0) & (not words.fixed_vocabulary)
        words_lost, lengths = postings.class_totals(rows, lost * 1.0), postings.class_totals(rows, amounts)
        return cls(targets, counted, left, lost, words_lost, lengths)


def _in_text_order(phrases: Phrases) -> list[int]:
    return list(dict.fromkeys([*phrases.places[:, 0].tolist(), *range(len(phrases.known))]))


def _log_or_zero(values: Any) -> Floats:
    return log(np.where(values > 0, values, 1.0))


def _is_zero(values: Any) -> Floats:
    return np.where(values > 0, 0.0, 1.0)
