"""How much each phrase of many texts favours one class over another. This is cheaper than `Phrases`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.jit import kernel
from pusu.data.batch import Batch
from pusu.kinds.kind import Kind
from pusu.kinds.text.bag_of_words import BagOfWords
from pusu.kinds.text.postings import find, own_counts, owners_of
from pusu.kinds.text.text import Text, pair_names, pair_tokens
from pusu.kinds.text.tokens import MULTIPLIER, Tokens
from pusu.stats.arrays import Floats, Ints, log


class Margins(NamedTuple):
    """Each phrase's row and log odds, in the order of `Phrases`."""

    rows: Ints
    log_odds: Floats
    names: Callable[[Ints], pl.Series]  # Gives the names of the phrases at some indices.


def has_margins(words: Kind, batch: Batch, textbook: bool) -> bool:
    return isinstance(words, BagOfWords if textbook else Text) and batch.bags(words.spec.column) is None


def margins(words: Kind, batch: Batch, sides: Ints, weights: Floats | None) -> Margins:
    """Each phrase's log odds between the two classes in `sides[row]`. `weights` are the term's, by class."""
    if weights is None:
        assert isinstance(words, BagOfWords)
        return _word_margins(words, batch, sides)
    assert isinstance(words, Text)
    return _unit_and_pair_margins(words, batch, sides, weights)


def _word_margins(words: BagOfWords, batch: Batch, sides: Ints) -> Margins:
    text_ids, logs = np.arange(batch.rows), []
    postings, tokens = words.postings(words.spec, batch, text_ids)
    assert tokens
    rows = postings.classes.astype(np.int64)
    for side in sides.T.copy():
        seen, in_all = own_counts(postings, words.word_counts, side)
        logs.append(log(words.likelihood(seen, words.totals[side][rows], words.texts[side][rows], words.size)))
    with np.errstate(invalid="ignore"):
        log_odds = np.where(in_all > 0, words.amounts(postings) * (logs[0] - logs[1]), 0.0)
    return Margins(
        rows, log_odds, lambda at: _spell_tokens(tokens, _find_entries(postings.cells[at], tokens.singles(text_ids)))
    )


def _unit_and_pair_margins(text: Text, batch: Batch, sides: Ints, weights: Floats) -> Margins:
    text_ids = np.arange(batch.rows)
    postings, tokens = text.postings_by_row(text.spec, batch)
    assert tokens
    units, pairs, grams = by_table = [np.zeros(len(each.cells)) for each in postings]
    for own, presence, values, log_odds in zip(postings, text.presences, text.values, by_table, strict=True):
        cells = presence.counts.starts, presence.counts.classes, values
        _log_odds_of_postings(find(own, presence.counts), own.starts, own.classes, cells, sides, weights, log_odds)
    owners = owners_of(postings[0], singles := tokens.singles(text_ids))
    _credit_grams_to_units(
        grams, owners_of(postings[2], tokens.grams(text_ids, every=True)), tokens.lengths, owners, units
    )

    def names(indices: Ints) -> pl.Series:
        is_pair = indices >= len(units)
        first, second = pair_tokens(tokens)
        examples = _find_entries(postings[1].cells[indices[is_pair] - len(units)], tokens.pairs(text_ids))
        unit_spellings = _spell_tokens(tokens, _find_entries(postings[0].cells[indices[~is_pair]], singles))
        pair_spellings = pair_names(_spell_tokens(tokens, first[examples]), _spell_tokens(tokens, second[examples]))
        return pl.concat([unit_spellings, pair_spellings]).gather(np.argsort(np.argsort(is_pair, kind="stable")))

    rows = np.concatenate([postings[0].classes, postings[1].classes], dtype=np.int64)
    return Margins(rows, np.concatenate([units, pairs]), names)


def _find_entries(wanted: Ints, entries: Ints) -> Ints:
    """Finds each of a few `wanted` values in `entries`. A table of hashes rules out most entries cheaply."""

    def hashed(values: Ints) -> Ints:
        return values * MULTIPLIER >> 46 & (1 << 18) - 1

    possible = np.zeros(1 << 18, bool)
    possible[hashed(wanted)] = True
    places = np.flatnonzero(possible.take(hashed(entries)))
    places = places[np.argsort(entries[places])]
    return places[np.searchsorted(entries[places], wanted)]


def _spell_tokens(tokens: Tokens, indices: Ints) -> pl.Series:
    """The spellings of the tokens at some indices. The index −1 gives null."""
    distinct = np.unique(indices[indices >= 0])
    spellings = tokens.spelled(distinct).extend_constant(None, 1)
    return spellings.gather(np.where(indices >= 0, np.searchsorted(distinct, indices), len(distinct)))


@kernel
def _log_odds_of_postings(
    found: Ints,
    posting_starts: Ints,
    texts: Ints,
    cells: tuple[Ints, Ints, Floats],
    sides: Ints,
    weights: Floats,
    log_odds: Floats,
) -> None:
    """For each posting: its token's centred and weighted value for one side, less the other's, over √(1 + known).

    `cells`: where each token's cells start in the model's table, their classes, and their values.
    """
    starts, classes, values = cells
    dense, known = np.zeros(len(weights)), np.ones(len(sides))
    for token in range(len(found)):
        if found[token] < 0:
            continue
        own, mean = range(np.uint64(starts[found[token]]), np.uint64(starts[found[token] + 1])), 0.0
        for cell in own:
            dense[classes[cell]], mean = values[cell], mean + values[cell]
        mean /= len(dense)
        for posting in range(np.uint64(posting_starts[token]), np.uint64(posting_starts[token + 1])):
            one, other = np.uint64(sides[texts[posting], 0]), np.uint64(sides[texts[posting], 1])
            log_odds[posting] = (dense[one] - mean) * weights[one] - (dense[other] - mean) * weights[other]
            known[texts[posting]] += 1
        for cell in own:
            dense[classes[cell]] = 0
    for text in range(len(known)):
        known[text] = 1 / np.sqrt(known[text])
    for posting in range(len(texts)):
        log_odds[posting] *= known[texts[posting]]


@kernel
def _credit_grams_to_units(grams: Floats, sources: Ints, lengths: Ints, owners: Ints, units: Floats) -> None:
    """Divides each gram's log odds among its occurrences, `sources`, and adds them to the units that they are in."""
    times, start = np.zeros(len(grams), np.int32), 0
    for source in sources:
        times[np.uint64(source)] += 1
    for token in range(len(owners)):
        total = 0.0
        for at in range(np.uint64(start), np.uint64(start + lengths[token] - 1)):
            total += grams[np.uint64(sources[at])] / times[np.uint64(sources[at])]
        units[owners[token]] += total
        start += lengths[token] - 1
