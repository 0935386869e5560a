"""The kind `text`: the presence of units, of adjacent pairs and of character 4-grams, weighted into one term."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.jit import kernel
from pusu.base.parallel import parallel_map
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.chunks import chunks
from pusu.kinds.descriptions import Phrases
from pusu.kinds.kind import FeatureSpec, HeldOutRows, Settings
from pusu.kinds.text.multinomial import Multinomial
from pusu.kinds.text.postings import owners_of, postings_of
from pusu.kinds.text.presence import SUMS, Presence, normalised_presence
from pusu.kinds.text.tokens import HALF, Tokens
from pusu.kinds.text.top_words import top_units_and_pairs
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.score_table import ScoreTable
from pusu.stats.softmax import LogLoss, Penalty, fit_shared
from pusu.stats.targets import Targets

TABLES = ("units", "pairs", "grams")
DEFAULT_WEIGHTS = np.array([0.15, 0.15, 0.5, 0.5] * len(TABLES))
# The sums with the small pseudocount reward a token's first occurrence in a class. With a negative weight, a class
# that is learned later would be penalised for its own words.
LOWER_BOUNDS = np.array([0, -np.inf, 0, -np.inf] * len(TABLES))


class TokenisedBatch(Batch):
    """A batch that caches its postings, so that texts are tokenised once for both scores and reasons."""

    def __init__(self, batch: Batch) -> None:
        vars(self).update(vars(batch))
        self.postings: dict[str, tuple[list[CountTable], Tokens | None]] = {}


class Text(Multinomial):
    """The default kind for text. Its likelihood, for the joint, is the plain multinomial over units."""

    needs_spaces = False
    default_settings: ClassVar = {"weights": DEFAULT_WEIGHTS.tolist()}

    @classmethod
    def specs(cls, kind: str, column: str, sample: Batch) -> list[FeatureSpec]:
        return [FeatureSpec(kind, (column,))]

    @classmethod
    def cut(cls, spec: FeatureSpec, batch: Batch) -> Tokens:
        return Tokens.units(batch, spec.column)

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        postings, tokens = cls.all_postings(spec, batch, targets.ranks)
        words = targets.count_ranked(postings[0].cells, postings[0].counts)
        tables = {
            "words": replace(words, vocabulary=tokens.vocabulary(len(words.keys)) if tokens else None),
            "texts": targets.totals(~cls.missing(spec.column, batch)),
        }
        for name, found in zip(TABLES, postings, strict=True):
            distinct, share = normalised_presence(found, batch.rows)
            tables[name] = Targets(targets.classes, targets.weights * share[targets.ranks]).count_ranked(found.cells)
            tables[f"{name} present"] = targets.totals(distinct[targets.ranks])
        return tables

    @cached
    def presences(self) -> list[Presence]:
        tables = self.tables
        return [Presence(tables[name], tables[f"{name} present"].counts.sum(), self.classes) for name in TABLES]

    @cached
    def weights(self) -> Floats:
        return np.array(self.spec.settings["weights"], float).reshape(len(TABLES), SUMS)

    @cached
    def values(self) -> list[Floats]:
        """For each table, what each cell adds to a text's score, before length normalisation."""
        large = len(self.word_counts.cells) > 10_000
        return parallel_map(lambda i: self.presences[i].values(self.weights[i]), range(len(TABLES)), worthwhile=large)

    def terms(self, batch: Batch, loo: Targets | None = None) -> ScoreTable:
        if loo:
            return self._term(*self._sums(batch, loo), self.weights)
        postings, _ = self.postings_by_row(self.spec, batch)
        parts = [p.scores(postings[i], self.values[i], batch.rows) for i, p in enumerate(self.presences)]
        table, known = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return ScoreTable.by_row((table - table.mean(axis=1, keepdims=True))[None], known > 0)

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> tuple[Settings, list[ScoreTable]]:
        by_part = [part.feature._sums_in_parallel(part.batch, part.loo) for part in parts]
        sums, known = (
            by_part[0] if len(parts) == 1 else (np.concatenate(each, axis=-1) for each in zip(*by_part, strict=True))
        )
        l2 = 0.2 + 200 / max(loss.weights.sum(), 1)  # A stronger L2 penalty when there are few texts.
        penalty = Penalty(DEFAULT_WEIGHTS, np.full(len(sums), l2), LOWER_BOUNDS)
        weights = fit_shared(sums, loss, penalty, (known > 0) * 1.0).weights
        return {"weights": weights.tolist()}, [self._term(own, known, weights) for own, known in by_part]

    def _sums_in_parallel(self, batch: Batch, loo: Targets) -> tuple[Floats, Floats]:
        _ = [presence.counts.keys for presence in self.presences]  # Fills the caches before the threads start.
        parts = parallel_map(lambda span: self._sums(batch.slice(span), loo[span]), chunks(batch, [self.spec.column]))
        sums, known = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        return sums, known

    def normalised_text(self, text: str) -> str:
        return unicodedata.normalize("NFKC", text)

    def top_words(self, top: int) -> pl.DataFrame:
        return top_units_and_pairs(self.tables, self.spelled_pairs, self.classes, top)

    def phrases(self, batch: Batch, loo: Targets | None, *, textbook: bool) -> Phrases:
        """The term, unit by unit and then pair by pair. A unit has the evidence of its grams too."""
        if textbook:
            return super().phrases(batch, loo, textbook=True)
        text_ids = np.arange(batch.rows)
        postings, tokens = self.all_postings(self.spec, batch, text_ids)
        (units, units_known), (pairs, pairs_known), (grams, _) = (
            presence.by_posting(postings[i], self.weights[i], self.values[i], loo)
            for i, presence in enumerate(self.presences)
        )
        names, places = self._names_and_places(postings[0], tokens)
        if tokens:
            sources = owners_of(postings[2], tokens.grams(text_ids, every=True))
            _add_rows(
                grams / np.bincount(sources, minlength=len(grams))[:, None],
                sources,
                places[:, 0].repeat(tokens.lengths - 1),
                units,
            )
            pair_spellings, pair_places = _pair_names_and_places(postings[1], tokens, names.gather(places[:, 0]))
            pair_places[:, 0] += len(units)
            names, places = pl.concat([names, pair_spellings]), np.vstack([places, pair_places])
        table = np.vstack([units, pairs])
        return Phrases(
            np.concatenate([postings[0].classes, postings[1].classes]).astype(np.int64),
            names,
            np.concatenate([postings[0].counts, postings[1].counts]),
            np.concatenate([units_known | units.any(axis=1), pairs_known]),
            table - table.mean(axis=1, keepdims=True),
            places,
        )

    def spelled_pairs(self, keys: Ints) -> pl.Series:
        """The spellings of some keys of the table "pairs". Where units share half a key, the commonest is meant."""
        halves, order = self.word_counts.keys & HALF, np.argsort(self.word_counts.key_totals, kind="stable")
        units = pl.DataFrame({"half": halves[order], "unit": self.word_counts.spelled().gather(order)})
        units = units.filter(pl.col("half") != 0).unique("half", keep="last")
        first, second = (
            pl.Series(half).replace_strict(units["half"], units["unit"], default=None, return_dtype=pl.String)
            for half in (keys & HALF, keys << 24 & HALF)
        )
        return pair_names(first, second)

    @classmethod
    def all_postings(cls, spec: FeatureSpec, batch: Batch, text_ids: Ints) -> tuple[list[CountTable], Tokens | None]:
        units, tokens = cls.postings(spec, batch, text_ids)
        others = [tokens.pairs(text_ids), tokens.grams(text_ids)] if tokens else [np.empty(0, np.int64)] * 2
        return [units, *map(postings_of, others)], tokens

    @classmethod
    def postings_by_row(cls, spec: FeatureSpec, batch: Batch) -> tuple[list[CountTable], Tokens | None]:
        kept = batch.postings if isinstance(batch, TokenisedBatch) else {}
        if spec.column not in kept:
            kept[spec.column] = cls.all_postings(spec, batch, np.arange(batch.rows))
        return kept[spec.column]

    def _sums(self, batch: Batch, loo: Targets) -> tuple[Floats, Floats]:
        """The twelve sums × classes × texts, and each text's number of known tokens."""
        postings, _ = self.all_postings(self.spec, batch, np.arange(batch.rows))
        parts = [p.sums_left_out(found, loo) for p, found in zip(self.presences, postings, strict=True)]
        sums = np.ascontiguousarray(np.concatenate([sums.T for sums, _ in parts]))
        return sums - sums.mean(axis=1, keepdims=True), np.sum([known for _, known in parts], axis=0)

    @staticmethod
    def _term(sums: Floats, known: Floats, weights: Floats) -> ScoreTable:
        return ScoreTable.by_row(np.einsum("t,tkn->nk", weights.ravel(), sums)[None], known > 0)


def _pair_names_and_places(postings: CountTable, tokens: Tokens, spellings: pl.Series) -> tuple[pl.Series, Ints]:
    """Each posting's spelling, and the places of its occurrences, given every token's spelling."""
    owners = owners_of(postings, tokens.pairs(np.arange(len(tokens.bounds) - 1)))
    first, second = pair_tokens(tokens)
    examples = np.empty(len(postings.cells), np.int64)
    examples[owners] = np.arange(len(owners))
    padded = pl.concat([spellings, pl.Series([None], dtype=pl.String)])
    starts = (tokens.stops - tokens.lengths)[np.where(first < 0, second, first)]
    places = np.column_stack([owners, starts, tokens.stops[np.where(second < 0, first, second)]])
    return pair_names(padded.gather(first[examples]), padded.gather(second[examples])), places


def pair_tokens(tokens: Tokens) -> tuple[Ints, Ints]:
    """For each entry of `tokens.pairs`, the indices of its two tokens. The start and the end of a text are −1."""
    filled, every = np.diff(tokens.bounds) > 0, np.arange(len(tokens.keys))
    lasts = tokens.bounds[1:][filled] - 1
    first, second = np.append(every - 1, lasts), np.append(every, np.full(len(lasts), -1))
    first[tokens.bounds[:-1][filled]] = -1
    return first, second


def pair_names(first: pl.Series, second: pl.Series) -> pl.Series:
    """Two Han or kana characters are written together, and any other units with a space between."""
    names = first.fill_null(tr("(start)")) + " " + second.fill_null(tr("(end)"))
    return names.str.replace(r"^([\p{Han}\p{Hiragana}\p{Katakana}]) ([\p{Han}\p{Hiragana}\p{Katakana}])$", "$1$2")


@kernel
def _add_rows(table: Floats, sources: Ints, targets: Ints, sums: Floats) -> None:
    """Adds row `sources[i]` of the table to row `targets[i]` of the sums."""
    for index in range(len(sources)):
        for k in range(table.shape[1]):
            sums[targets[index], k] += table[sources[index], k]
