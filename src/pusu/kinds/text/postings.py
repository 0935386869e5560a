"""An inverted index of a batch of texts, sorted by token, so that a model's cells are read once and in order.

Postings are a `CountTable` with a text's number in place of the class. They count how often each text has each token.
"""

from typing import NamedTuple

import numpy as np

from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.base.parallel import even_slices
from pusu.data.batch import Bags
from pusu.data.column import read_only
from pusu.stats.arrays import Floats, Ints, concatenated_ranges
from pusu.stats.count_table import CLASS_BITS, CLASS_MASK, CountTable
from pusu.stats.targets import Targets, runs

ALL_ONES = read_only(np.empty(0))  # Stands for amounts that are all 1.


class Occurrences(NamedTuple):
    """The words of some texts, or the entries of a sparse matrix's rows, in order."""

    keys: Ints
    amounts: Floats  # Read-only, or a kernel would be compiled again.
    bounds: Ints  # Text i has the keys from bounds[i] up to bounds[i + 1].

    @classmethod
    def of_matrix(cls, bags: Bags) -> "Occurrences":
        """The entries of a sparse matrix. A column's key is its number."""
        span = slice(bags.offsets[0], bags.offsets[-1])
        return cls(bags.words[span] << CLASS_BITS, bags.counts[span], bags.offsets - bags.offsets[0])

    def postings(self, text_ids: Ints) -> CountTable:
        entries = np.repeat(text_ids.astype(np.int64, copy=False), np.diff(self.bounds))
        entries |= self.keys
        return postings_of(entries, self.amounts)


def postings_of(entries: Ints, amounts: Floats = ALL_ONES) -> CountTable:
    """Makes postings from an entry of `key | text` for each occurrence. It may overwrite the entries."""
    if not len(amounts):
        entries.sort()
        return runs(entries)
    if amounts.min() == 0:
        entries, amounts = entries[amounts > 0], amounts[amounts > 0]
    size = int(entries.astype(np.uint16).max(initial=0)) + 1
    index_bits = len(entries).bit_length()
    if int(entries.max(initial=0)).bit_length() + index_bits < 64:  # Sorting is much faster than argsort.
        entries <<= index_bits
        entries |= np.arange(len(entries))
        entries.sort()
        order = entries & (1 << index_bits) - 1
        entries >>= index_bits
    else:
        order = np.argsort(entries, kind="stable")
        entries = entries[order]
    return Targets(np.arange(size), np.ones(size)).count_ranked(entries, amounts.take(order))


def find(postings: CountTable, table: CountTable) -> Ints:
    """For each key of the postings, its index among the table's keys, or −1."""
    found = np.empty(len(postings.keys), np.int64)
    _find(postings.keys, table.keys, found)
    return found


def owners_of(postings: CountTable, entries: Ints) -> Ints:
    """The posting of each `key | text` entry that the postings were made from. Entries must be in text order."""
    owners = np.empty(len(entries), np.int64)
    _look_up_entries(entries, postings.cells, np.bincount(postings.classes), owners)
    return owners


def own_counts(postings: CountTable, table: CountTable, classes: Ints) -> tuple[Floats, Floats]:
    """For each posting, its token's count in the class of its text, and in all classes."""
    own, in_all = np.zeros(len(postings.cells)), np.zeros(len(postings.cells))
    found, wanted = find(postings, table), classes[postings.classes]
    _own_counts(found, postings.starts, wanted, table.starts, table.classes, table.counts, own, in_all)
    return own, in_all


def sum_by_text(
    postings: CountTable, amounts: Floats, table: CountTable, values: Floats, shape: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Texts × classes: the sum of amount × value over each text's tokens. And each text's amount of known tokens."""
    sums, known = np.zeros(shape), np.zeros(shape[0])
    found = find(postings, table)
    _sum(found, postings.starts, postings.classes, amounts, table.starts, table.classes, values, sums, known)
    return sums, known


@kernel
def _find(wanted: Ints, keys: Ints, found: Ints) -> None:
    """Finds each wanted key by exponential search from the one before. Both arrays are sorted."""
    low = 0
    for index in range(len(wanted)):
        step = 1
        while low + step <= len(keys) and keys[low + step - 1] < wanted[index]:
            low, step = low + step, step * 2
        while step > 1:
            step //= 2
            if low + step <= len(keys):
                low += step * (keys[low + step - 1] < wanted[index])
        found[index] = low if low < len(keys) and keys[low] == wanted[index] else -1


@numpy_fallback_for(_find)
def _find_in_numpy(wanted: Ints, keys: Ints, found: Ints) -> None:
    places = np.searchsorted(keys, wanted)
    found[:] = np.where(keys.take(places, mode="clip") == wanted, places, -1) if len(keys) else -1


@kernel
def _look_up_entries(entries: Ints, cells: Ints, sizes: Ints, owners: Ints) -> None:
    """Puts the postings of one text at a time, of which it has `sizes[text]`, in a hash table that fits the cache."""
    ends, most = np.empty(len(sizes), np.int64), 0
    for text in range(len(sizes)):
        ends[text], most = ends[text - 1] + sizes[text - 1] if text else 0, max(most, sizes[text])
    by_text = np.empty((len(cells), 2), np.int64)
    for posting in range(len(cells)):
        place = np.uint64(ends[np.uint16(cells[posting])])
        by_text[place, 0], by_text[place, 1] = cells[posting], posting
        ends[np.uint16(cells[posting])] += 1
    slots, current, mask = np.empty(8 * most + 1, np.int32), np.int64(-1), np.uint64(0)
    for index in range(len(entries)):
        owner = np.int64(entries[index] & CLASS_MASK)
        if owner != current:
            current, length = owner, 1
            while length < 4 * sizes[owner]:
                length *= 2
            slots[:length], mask = -1, np.uint64(length - 1)
            for own in range(ends[owner] - sizes[owner], ends[owner]):
                slot = _slot(by_text[own, 0]) & mask
                while slots[slot] >= 0:
                    slot = slot + np.uint64(1) & mask
                slots[slot] = own
        slot = _slot(entries[index]) & mask
        while by_text[np.uint64(slots[slot]), 0] != entries[index]:
            slot = slot + np.uint64(1) & mask
        owners[index] = by_text[np.uint64(slots[slot]), 1]


@numpy_fallback_for(_look_up_entries)
def _look_up_entries_in_numpy(entries: Ints, cells: Ints, sizes: Ints, owners: Ints) -> None:
    owners[:] = np.searchsorted(cells, entries)


@inline
def _slot(entry: int) -> np.uint64:
    return np.uint64(entry >> CLASS_BITS) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)


@kernel
def _own_counts(
    found: Ints,
    posting_starts: Ints,
    wanted: Ints,
    starts: Ints,
    classes: Ints,
    counts: Floats,
    own: Floats,
    in_all: Floats,
) -> None:
    dense = np.zeros(CLASS_MASK + 1)
    for token in range(len(found)):
        if found[token] >= 0:
            cells, total = range(starts[found[token]], starts[found[token] + 1]), 0.0
            for cell in cells:
                dense[classes[cell]], total = counts[cell], total + counts[cell]
            for posting in range(posting_starts[token], posting_starts[token + 1]):
                own[posting], in_all[posting] = dense[wanted[posting]], total
            for cell in cells:
                dense[classes[cell]] = 0


@kernel
def _sum(
    found: Ints,
    posting_starts: Ints,
    texts: Ints,
    amounts: Floats,
    starts: Ints,
    classes: Ints,
    values: Floats,
    sums: Floats,
    known: Floats,
) -> None:
    dense = np.empty(sums.shape[1])
    for token in range(len(found)):
        if found[token] < 0:
            continue
        first, last = np.uint64(starts[found[token]]), np.uint64(starts[found[token] + 1])
        postings = range(np.uint64(posting_starts[token]), np.uint64(posting_starts[token + 1]))
        if len(postings) > 4 and 3 * (last - first) > len(dense):  # A common token: a dense row adds faster, with SIMD.
            dense[:] = 0
            for cell in range(first, last):
                dense[classes[cell]] = values[cell]
            for posting in postings:
                text, amount = texts[posting], amounts[posting]
                known[text] += amount
                for k in range(len(dense)):
                    sums[text, k] += amount * dense[k]
        else:
            for posting in postings:
                text, amount = texts[posting], amounts[posting]
                known[text] += amount
                for cell in range(first, last):
                    sums[text, classes[cell]] += amount * values[cell]


@numpy_fallback_for(_sum)
def _sum_in_numpy(
    found: Ints,
    posting_starts: Ints,
    texts: Ints,
    amounts: Floats,
    starts: Ints,
    classes: Ints,
    values: Floats,
    sums: Floats,
    known: Floats,
) -> None:
    tokens = np.repeat(found, np.diff(posting_starts))
    tokens, texts, amounts = (each[tokens >= 0] for each in (tokens, texts.astype(np.int64), amounts))
    lengths = starts[tokens + 1] - starts[tokens]
    known += np.bincount(texts, amounts, len(known))
    for span in even_slices(len(tokens), 1 + 1_000_000 // sums.shape[1]):
        cells = concatenated_ranges(starts[tokens[span]], lengths[span])
        places = np.repeat(texts[span] * sums.shape[1], lengths[span]) + classes[cells]
        np.add.at(sums.reshape(-1), places, np.repeat(amounts[span], lengths[span]) * values[cells])
