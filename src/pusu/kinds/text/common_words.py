"""Scores a model's commonest words from a dense table that fits the CPU's cache, so that only the others are sorted.

A few thousand words make up most of any text. The table is direct-mapped: a word has one possible slot, and if another
word holds that slot, it is treated as a rare word.
"""

import numpy as np

from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.base.parallel import even_slices
from pusu.kinds.text.postings import Occurrences, postings_of
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import CLASS_BITS, CountTable

MAX_CELLS = 1 << 17  # Words × classes.
MAX_WORDS = 4096
NO_KEY = 1  # No key has its low bits set.


class CommonValues:
    """What each of a model's commonest words adds to each class's score."""

    def __init__(self, counts: CountTable, values: Floats, classes: int) -> None:
        """`values` has a number for each cell of `counts`."""
        size, totals = min(MAX_WORDS, MAX_CELLS // classes, len(counts.keys)), counts.key_totals
        common = np.flatnonzero(totals >= np.partition(totals, -size)[-size]) if size else np.empty(0, np.int64)
        common = common[np.argsort(-totals[common], kind="stable")[:size]]
        self._rows = np.zeros(4 << size.bit_length(), np.uint16)  # For each slot, its word's row in the table.
        slots, firsts = np.unique(_slots(counts.keys[common], len(self._rows)), return_index=True)
        self._rows[slots] = firsts
        self._keys = np.append(counts.keys[common], NO_KEY)  # So that an empty model has a key to compare with.
        self._table = counts.matrix(common, classes, values)

    def sum_by_text(self, words: Occurrences) -> tuple[Floats, Floats, CountTable]:
        """Texts × classes, each text's amount of common words, and the postings of the other words."""
        texts = len(words.bounds) - 1
        sums, known = np.zeros((texts, self._table.shape[1])), np.zeros(texts)
        rare, rare_amounts = np.empty(len(words.keys) + 1, np.int64), np.empty(len(words.amounts) + 1)
        size = _sum(*words, self._rows, self._keys, self._table, sums, known, rare, rare_amounts)
        return sums, known, postings_of(rare[:size], rare_amounts[: min(size, len(words.amounts))])


@inline
def _slot(key: int, size: int) -> np.uint64:
    """A key's slot. Keys are hashed again, because those of a matrix's columns are consecutive."""
    return np.uint64(key >> CLASS_BITS) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32) & np.uint64(size - 1)


def _slots(keys: Ints, size: int) -> Ints:
    return np.asarray(_slot(keys, size), np.int64)  # type: ignore[arg-type]


@kernel
def _sum(
    keys: Ints,
    amounts: Floats,
    bounds: Ints,
    rows: Ints,
    common_keys: Ints,
    table: Floats,
    sums: Floats,
    known: Floats,
    rare: Ints,
    rare_amounts: Floats,
) -> int:
    """Adds amount × `table[row]` to a text's `sums` for each common word.

    Each other word goes to `rare` as `key | text`, and their number is returned.
    A text's words are first divided into common and rare without a branch, which could not be predicted.
    """
    size, longest = np.uint64(0), 0
    for text in range(len(known)):
        longest = max(longest, bounds[text + 1] - bounds[text])
    found, times = np.empty(longest + 1, np.uint16), np.empty(longest + 1)
    for text in range(len(known)):
        common, own, total = np.uint64(0), sums[text], 0.0
        for at in range(np.uint64(bounds[text]), np.uint64(bounds[text + 1])):
            row = rows[_slot(keys[at], len(rows))]
            is_common = common_keys[row] == keys[at]
            found[common], times[common], rare[size] = row, 1.0, keys[at] | text
            if len(amounts):
                times[common] = rare_amounts[size] = amounts[at]
            common, size = common + np.uint64(is_common), size + np.uint64(not is_common)
        for index in range(common):
            row, amount = found[index], times[index]
            total += amount
            for k in range(len(own)):
                own[k] += amount * table[row, k]
        known[text] = total
    return int(size)


@numpy_fallback_for(_sum)
def _sum_in_numpy(
    keys: Ints,
    amounts: Floats,
    bounds: Ints,
    rows: Ints,
    common_keys: Ints,
    table: Floats,
    sums: Floats,
    known: Floats,
    rare: Ints,
    rare_amounts: Floats,
) -> int:
    found = rows[_slots(keys, len(rows))]
    is_common = common_keys[found] == keys
    texts, others = np.repeat(np.arange(len(known)), np.diff(bounds)), np.flatnonzero(~is_common)
    rare[: len(others)] = keys[others] | texts[others]
    if len(amounts):
        rare_amounts[: len(others)] = amounts[others]
    texts, found = texts[is_common], found[is_common]
    times = amounts[is_common] if len(amounts) else np.ones(len(found))
    known += np.bincount(texts, times, len(known))
    for span in even_slices(len(found), 1 + 1_000_000 // sums.shape[1]):
        places = texts[span, None] * sums.shape[1] + np.arange(sums.shape[1])
        np.add.at(sums.reshape(-1), places.ravel(), (times[span, None] * table[found[span]]).ravel())
    return len(others)
