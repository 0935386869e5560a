"""Candidate generation: the words within three edits of the typed word, or with nearly the same phonetic key.

A candidate's score is a cheap estimate of its log joint probability:

    score = 0.75 · log prior - 2.6 · edit distance - 1.6 · edit distance between the phonetic keys

Only the best are passed to the error model. The search is branch and bound. Words are visited from common to rare,
each typed word's minimum score rises as good candidates are found, and letter bags bound the distances from below.
It is written twice, with the same results: in NumPy, which starts at once, and as a kernel, for long lists of words.
"""

from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pusu.base.jit import inline, kernel
from pusu.spell.model.alphabet import MAX_WORD_LENGTH, EncodedWords, Floats, Integers
from pusu.spell.model.phonetic import phonetic_keys
from pusu.spell.model.vocabulary import SUGGESTED, Vocabulary

MAX_CANDIDATES = 32  # For each typed word.
_MAX_EDITS = 3
_MAX_LENGTH_GAP = 4  # Between the typed word and one that sounds like it.
_FIRST_TIER = 256  # Words. Each later tier is four times the size of all those before it.
_CELLS = 2**17  # (typed word, dictionary word) pairs that are bounded at a time, so that they fit the cache.
_RUN = 512  # Dictionary words that the kernel bounds at a time.

_EDIT_COST = 2.6
_PHONETIC_COST = 1.6
_PRIOR_EXPONENT = 0.75
_COST_UNIT = 0.2  # Both costs are multiples of it, so the bounds are computed in small integers.
_EDIT_UNITS, _PHONETIC_UNITS = round(_EDIT_COST / _COST_UNIT), round(_PHONETIC_COST / _COST_UNIT)


class CandidateIndex:
    """The words that may be suggested, in tiers by frequency, and in blocks of one length within each tier."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._alphabet = vocabulary.alphabet
        lengths = vocabulary.encoded.lengths()
        suggested = np.flatnonzero((vocabulary.statuses >= SUGGESTED) & (lengths <= MAX_WORD_LENGTH))
        by_prior = suggested[np.argsort(-vocabulary.counts[suggested], kind="stable")]
        tiers = (np.frexp(np.arange(len(by_prior)) // _FIRST_TIER)[1] + 1) // 2
        blocks = (tiers * (MAX_WORD_LENGTH + 1) + lengths[by_prior]).astype(np.uint16)
        order = np.argsort(blocks, kind="stable")
        self._ids = by_prior[order]
        self._scores = _PRIOR_EXPONENT * np.log(vocabulary.priors[self._ids])
        self._negated_scores = -self._scores  # They ascend within a block.
        self._score_units = np.ceil(self._scores / _COST_UNIT).astype(np.int16)
        self._words = vocabulary.encoded.take(self._ids)
        self._keys = phonetic_keys(self._words, self._alphabet)
        self._lengths = lengths[self._ids]
        self._letter_bags, self._key_bags = _bags(self._words), _bags(self._keys)
        bounds = [*np.flatnonzero(np.diff(blocks[order], prepend=-1)).tolist(), len(order)]
        self._tiers = [list(tier) for _, tier in groupby(pairwise(bounds), lambda block: tiers[order[block[0]]])]
        self._bounds = np.array(bounds)

    def search(self, typed: EncodedWords, min_joints: Floats, beam: float, *, compiled: bool = False) -> Integers:
        """A row of word ids for each typed word, best first and padded with -1. The word itself is not among them.

        A candidate is dropped if its estimated joint is below `min_joints`, or its score is `beam` behind the best.
        """
        keys = phonetic_keys(typed, self._alphabet)
        query = _Query(typed, keys, self._alphabet.size)
        min_scores = _PRIOR_EXPONENT * np.log(np.maximum(min_joints, 1e-100))
        min_scores[(query.lengths == 0) | (query.lengths > MAX_WORD_LENGTH)] = np.inf
        if compiled:
            words_side = _Side(self._words, self._keys, self._letter_bags, self._key_bags)
            typed_side = _Side(typed, keys, query.letter_bags, query.key_bags)
            return _search(
                typed_side, words_side, self._ids, self._scores, self._score_units, self._bounds, min_scores, beam
            )
        rows, words, ranks, scores = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        for tier in self._tiers:
            pairs = [pair for block in tier for pair in self._within_bound(query, *block, min_scores)]
            if not pairs:
                continue
            pair_rows, pair_words = np.concatenate(pairs, axis=1)
            found = self._scored(query, pair_rows, pair_words, min_scores)
            rows, words, scores = (np.concatenate(both) for both in zip((rows, words, scores), found, strict=True))
            order = np.lexsort((-scores, rows))
            rows, words, scores = rows[order], words[order], scores[order]
            ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
            for rank, margin in (0, beam), (MAX_CANDIDATES - 1, 0):
                np.maximum.at(min_scores, rows[ranks == rank], scores[ranks == rank] - margin)
            kept = (ranks < MAX_CANDIDATES) & (scores >= min_scores[rows])
            rows, words, ranks, scores = rows[kept], words[kept], ranks[kept], scores[kept]
        candidates = np.full((len(min_scores), MAX_CANDIDATES), -1)
        candidates[rows, ranks] = self._ids[words]
        return candidates

    def _within_bound(self, query: "_Query", start: int, stop: int, min_scores: Floats) -> list[Integers]:
        """The (row, word) pairs of one block that may reach the minimum score.

        An edit changes a bag by two bits, or the bag and the length by one each.
        """
        gaps = np.abs(query.lengths - self._lengths[start])
        slack = min_scores + _EDIT_COST * np.maximum(gaps, 1)
        active = np.flatnonzero((gaps <= _MAX_LENGTH_GAP) & (self._scores[start] >= slack))
        if not len(active):
            return []
        active = active[np.argsort(slack[active])]
        stops = start + np.searchsorted(self._negated_scores[start:stop], -slack[active], side="right")
        length_bits = (gaps + 1).astype(np.uint8)[:, None]
        min_units = np.floor(np.minimum(min_scores, 0) / _COST_UNIT).astype(np.int16)[:, None]
        pairs, done = [], 0
        while done < len(active):
            words = slice(start, stops[done])
            rows = active[done : done + 1 + _CELLS // (stops[done] - start)]
            done += len(rows)
            edits = (
                np.bitwise_count(query.letter_bags[rows, None] ^ self._letter_bags[words]) + length_bits[rows]
            ) // 2
            sounds = (np.bitwise_count(query.key_bags[rows, None] ^ self._key_bags[words]) + 1) // 2
            costs = edits * _EDIT_UNITS + sounds * _PHONETIC_UNITS  # An overflow only makes the bound looser.
            possible = self._score_units[words] - costs >= min_units[rows]
            possible &= (edits <= _MAX_EDITS) | (sounds <= query.max_key_edits[rows, None])
            row, word = np.divmod(possible.ravel().nonzero()[0], possible.shape[1])
            pairs.append(np.array([rows[row], start + word]))
        return pairs

    def _scored(
        self, query: "_Query", rows: Integers, words: Integers, min_scores: Floats
    ) -> tuple[Integers, Integers, Floats]:
        """The pairs that do reach the minimum score, and their scores."""
        edits = _distances(query.letter_masks, query.lengths, rows, self._words, words)
        scores = self._scores[words] - _EDIT_COST * edits
        bound = scores - _PHONETIC_COST * ((np.bitwise_count(query.key_bags[rows] ^ self._key_bags[words]) + 1) // 2)
        kept = np.flatnonzero((edits > 0) & (edits <= query.lengths[rows]) & (bound >= min_scores[rows]))
        rows, words = rows[kept], words[kept]
        sounds = _distances(query.key_masks, query.key_lengths, rows, self._keys, words)
        scores = scores[kept] - _PHONETIC_COST * sounds
        near = (scores >= min_scores[rows]) & ((edits[kept] <= _MAX_EDITS) | (sounds <= query.max_key_edits[rows]))
        return rows[near], words[near], scores[near]


class _Query:
    """The typed words and their phonetic keys, as the search reads them."""

    def __init__(self, words: EncodedWords, keys: EncodedWords, alphabet_size: int) -> None:
        self.lengths, self.key_lengths = words.lengths(), keys.lengths()
        self.letter_bags, self.key_bags = _bags(words), _bags(keys)
        self.letter_masks, self.key_masks = _position_masks(words, alphabet_size), _position_masks(keys, alphabet_size)
        self.max_key_edits = np.minimum(self.key_lengths // 3, 2).astype(np.uint8)


def _bags(words: EncodedWords) -> NDArray[np.uint64]:
    """For each word, a bit for each letter that it has, and another for each that it has twice."""
    order, columns = words.by_position(np.arange(len(words.edges) - 1))
    once, twice = np.zeros((2, len(order)), np.uint32)
    for letters in columns:
        bits = np.uint32(1) << (letters & 31)
        twice[-len(bits) :] |= once[-len(bits) :] & bits
        once[-len(bits) :] |= bits
    bags = np.empty(len(order), np.uint64)
    bags[order] = twice.astype(np.uint64) << 32 | once
    return bags


def _position_masks(words: EncodedWords, alphabet_size: int) -> NDArray[Any]:
    """[word, letter]: a bit for each position of the letter in the word, in the narrowest type that has room."""
    order, columns = words.by_position(np.arange(len(words.edges) - 1))
    masks = np.zeros((len(order), alphabet_size), np.min_scalar_type(1 << len(columns)))
    for position, letters in enumerate(columns):
        masks[order[-len(letters) :], letters] |= 1 << position
    return masks


def _distances(masks: NDArray[Any], lengths: Integers, rows: Integers, words: EncodedWords, ids: Integers) -> Integers:
    """The restricted Damerau-Levenshtein distance of each pair, by the bit-parallel algorithm of Hyyrö (2003).

    `rises` and `falls` hold one column of the distance table, as the rows where it goes up and down by one.
    """
    order, columns = words.by_position(ids)
    offsets = rows[order] * masks.shape[1]
    state = np.zeros((4, len(order)), masks.dtype)
    state[0] = ~state[0]
    for letters in columns:
        rises, falls, level, previous = active = state[:, -len(letters) :]
        same = masks.take(offsets[-len(letters) :] + letters)
        transposed = ((~level & same) * 2) & previous
        level = (((same & rises) + rises) ^ rises) | same | falls | transposed
        up, down = (falls | ~(level | rises)) * 2 | 1, (level & rises) * 2
        active[0], active[1], active[2], active[3] = down | ~(level | up), up & level, level, same
    n_rises, n_falls = np.bitwise_count(state[:2] & ((1 << lengths) - 1).astype(masks.dtype)[rows[order]])
    distances = words.edges[ids + 1] - words.edges[ids] - 1
    distances[order] += n_rises.astype(np.int8) - n_falls.astype(np.int8)
    return distances


class _Side(NamedTuple):
    """The typed words, or those of the index, as the kernel reads them."""

    words: EncodedWords
    keys: EncodedWords
    letter_bags: NDArray[np.uint64]
    key_bags: NDArray[np.uint64]


@kernel
def _search(
    typed: _Side,
    index: _Side,
    ids: Integers,
    log_priors: Floats,
    score_units: NDArray[np.int16],
    bounds: Integers,
    min_scores: Floats,
    beam: float,
) -> Integers:
    """`CandidateIndex.search`, one typed word at a time. `log_priors` are the scores before any edit."""
    candidates = np.full((len(min_scores), MAX_CANDIDATES), -1, np.int64)
    scores, possible = np.empty(MAX_CANDIDATES), np.zeros(_RUN, np.bool_)
    by_eight = possible.view(np.uint64)
    letter_masks, key_masks = np.zeros(256, np.uint64), np.zeros(256, np.uint64)
    letter_bags, key_bags = index.letter_bags, index.key_bags
    (letters, edges), (key_letters, key_edges) = index.words, index.keys
    for row in range(len(min_scores)):
        n_kept, min_score = 0, min_scores[row]
        if min_score == np.inf:
            continue
        length, key_length = _set_masks(letter_masks, typed.words, row), _set_masks(key_masks, typed.keys, row)
        letter_bag, key_bag, max_key_edits = typed.letter_bags[row], typed.key_bags[row], min(key_length // 3, 2)
        for block in range(len(bounds) - 1):
            gap = abs(edges[bounds[block] + 1] - edges[bounds[block]] - 1 - length)
            for start in range(bounds[block], bounds[block + 1], _RUN):
                if gap > _MAX_LENGTH_GAP or log_priors[start] - _EDIT_COST * max(gap, 1) < min_score:
                    break
                size = min(_RUN, bounds[block + 1] - start)
                min_units = np.int16(np.floor(min_score / _COST_UNIT))
                for i in range(np.uint64(size)):  # Unsigned indices, narrow types and no branch give vector code.
                    at = np.uint64(start) + i
                    min_edits = np.int16((_bit_count(letter_bags[at] ^ letter_bag) + gap + 1) >> 1)
                    min_sounds = np.int16((_bit_count(key_bags[at] ^ key_bag) + 1) >> 1)
                    units = np.int16(score_units[at] - min_edits * _EDIT_UNITS - min_sounds * _PHONETIC_UNITS)
                    possible[i] = (units >= min_units) & ((min_edits <= _MAX_EDITS) | (min_sounds <= max_key_edits))
                for eight in range((size + 7) // 8):
                    while by_eight[eight]:  # Few flags are set, so they are read eight at a time.
                        flag = 8 * eight + (_bit_count(by_eight[eight] ^ (by_eight[eight] - np.uint64(1))) >> 3)
                        possible[flag], word = False, start + flag
                        edits = _distance(letter_masks, length, letters, edges[word], edges[word + 1])
                        score = log_priors[word] - _EDIT_COST * edits
                        sounds = (_bit_count(key_bags[word] ^ key_bag) + 1) >> 1
                        if not 0 < edits <= length or score - _PHONETIC_COST * sounds < min_score:
                            continue
                        if edits > _MAX_EDITS and sounds > max_key_edits:
                            continue
                        sounds = _distance(key_masks, key_length, key_letters, key_edges[word], key_edges[word + 1])
                        score -= _PHONETIC_COST * sounds
                        if score < min_score or (edits > _MAX_EDITS and sounds > max_key_edits):
                            continue
                        if n_kept == MAX_CANDIDATES and score <= scores[-1]:  # A tie goes to the earlier word.
                            continue
                        n_kept = min(n_kept + 1, MAX_CANDIDATES)
                        rank = n_kept - 1
                        while rank and scores[rank - 1] < score:
                            candidates[row, rank], scores[rank] = candidates[row, rank - 1], scores[rank - 1]
                            rank -= 1
                        candidates[row, rank], scores[rank] = ids[word], score
                        min_score = max(min_score, scores[-1] if n_kept == MAX_CANDIDATES else -np.inf)
                        min_score = max(min_score, scores[0] - beam)
        for rank in range(n_kept):
            if scores[rank] < min_score:
                candidates[row, rank] = -1
    return candidates


@inline
def _set_masks(masks: NDArray[np.uint64], words: EncodedWords, word: int) -> int:
    """Fills one row of `_position_masks`, and gives the word's length."""
    masks[:] = 0
    start, stop = words.edges[word] + 1, words.edges[word + 1]
    for place in range(start, stop):
        masks[words.letters[place]] |= np.uint64(1) << np.uint64(place - start)
    return int(stop - start)


@inline
def _distance(masks: NDArray[np.uint64], length: int, letters: NDArray[np.uint8], before: int, after: int) -> int:
    """`_distances` for one pair. The word lies between the edges `before` and `after`."""
    one = np.uint64(1)
    rises, falls, level, previous = ~np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(0)
    for place in range(before + 1, after):
        same = masks[letters[np.uint64(place)]]
        transposed = ((~level & same) << one) & previous
        level = (((same & rises) + rises) ^ rises) | same | falls | transposed
        up, down = (falls | ~(level | rises)) << one | one, (level & rises) << one
        rises, falls, previous = down | ~(level | up), up & level, same
    used = (one << np.uint64(length)) - one
    return after - before - 1 + _bit_count(rises & used) - _bit_count(falls & used)


@inline
def _bit_count(bits: np.uint64) -> int:
    """The number of bits that are set. The compiler recognises this idiom, and emits one instruction."""
    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))
