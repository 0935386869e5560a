"""Cuts text into tokens, and gives each a key. This is part of the model format: any change needs a new VERSION.

A *word* is a lower-cased run of letters, digits, marks and `_`. A *unit* is such a run, one Han or kana character, or
one punctuation mark, after NFKC. Both fold traditional Chinese to simplified, but for the words of a model from before
format 3. An *item* of a set is whatever stands between two semicolons.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.data.batch import Batch, Texts
from pusu.stats.arrays import Bools, Ints, concatenated_ranges, run_starts
from pusu.stats.count_table import KEY_MASK
from pusu.stats.vocabulary import Vocabulary, representatives

VERSION = 1
MULTIPLIER = -0x61C8864680B583EB  # 2⁶⁴ over the golden ratio. A key is the top bits of a polynomial hash.
LAST_POINT = 0x323FF  # Later code points all count as this one.
HALF = -1 << 40  # A pair's key is the top half of each unit's, so that pairs can be spelled without being stored.
_ONE, _TWO = np.uint64(1), np.uint64(2)  # Unsigned indices spare a test for negative ones.


@cache
def _characters(name: str) -> Ints:
    """For each code point, `folded << 2 | role`, where 0 is a separator, 1 part of a run, and 2 a token by itself.

    The table "needs_nfkc" instead flags the characters that NFKC would expand, compose or reorder.
    """
    if name == "simplified words":
        words, units = _characters("words"), _characters("units")
        return np.where((units & 3 == 2) & (words & 3 == 1) & is_han(np.arange(len(words))), units & ~3 | 1, words)
    with np.load(Path(__file__).with_name("characters.npz")) as tables:
        table: Ints = tables[name]
    return table if name == "needs_nfkc" else table + (np.arange(len(table), dtype=np.int32) << 2)


def is_han(points: Ints) -> Bools:
    points = points.astype(np.int32)
    return ((points >= 0x3400) & (points < 0xA000)) | ((points >= 0xF900) & (points < 0xFB00)) | (points >= 0x20000)


@cache
def _characters_of_items() -> Ints:
    """The character table for sets: folded as units are, but only a semicolon separates."""
    table = _characters("units") & ~3 | 1
    table[ord(";")] &= ~3
    return table


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokens of some texts, in order."""

    keys: Ints
    bounds: Ints  # Text i has the tokens from bounds[i] up to bounds[i + 1].
    ends: Ints  # Token i is what isn't space in the bytes from ends[i] up to ends[i + 1].
    texts: Texts
    characters: Ints

    @classmethod
    def words(cls, batch: Batch, column: str, *, simplified: bool = False) -> "Tokens":
        return cls._cut(batch.texts(column), _characters("simplified words" if simplified else "words"))

    @classmethod
    def items(cls, batch: Batch, column: str) -> "Tokens":
        return cls._cut(batch.texts(column), _characters_of_items())

    @classmethod
    def units(cls, batch: Batch, column: str) -> "Tokens":
        texts, needs_nfkc = batch.texts(column), np.zeros(batch.rows, bool)
        _find_unnormalised(texts.data, texts.offsets, _characters("needs_nfkc"), needs_nfkc)
        if needs_nfkc.any():  # The table folds single characters, which is all that most texts need.
            strings, rows = batch.strings(column).fill_null("").clone(), np.flatnonzero(needs_nfkc)
            strings.scatter(rows, strings.gather(rows).str.normalize("NFKC"))
            offsets = np.append(0, np.cumsum(strings.str.len_bytes().to_numpy(), dtype=np.int64))
            offsets.flags.writeable = False  # As a batch's are, or the kernel would be compiled again.
            texts = Texts(offsets, np.frombuffer(strings.str.join("").cast(pl.Binary)[0], np.uint8))
        return cls._cut(texts, _characters("units"))

    @classmethod
    def _cut(cls, texts: Texts, characters: Ints) -> "Tokens":
        room = int(texts.offsets[-1] - texts.offsets[0]) + 2
        keys, ends, bounds = np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(len(texts.offsets), np.int64)
        _cut(texts.data, texts.offsets, characters, keys, bounds, ends)
        return cls(keys[: bounds[-1]], bounds, ends[: bounds[-1] + 1], texts, characters)

    @cached
    def lengths(self) -> Ints:
        """Each token's length in characters."""
        return self._copy_spellings(np.arange(len(self.keys)), 0).lengths

    @cached
    def stops(self) -> Ints:
        """Where each token ends in its text, in characters."""
        offsets, first = self.texts.offsets, self.ends[0]
        before = np.append(0, np.cumsum(self.texts.data[first : offsets[-1]] & 0xC0 != 0x80))
        return before[self.ends[1:] - first] - self.repeat_by_text(before[offsets[:-1] - first])

    def repeat_by_text(self, text_ids: Ints) -> Ints:
        """For each token, its text's text_id."""
        return np.repeat(text_ids, np.diff(self.bounds))

    def singles(self, text_ids: Ints) -> Ints:
        """`key | text_id` for each token."""
        return self.keys | self.repeat_by_text(text_ids)

    def pairs(self, text_ids: Ints) -> Ints:
        """`key | text_id` for each token and the one before it (or the start), then each text's last and the end."""
        halves, filled = self.keys & HALF, np.diff(self.bounds) > 0
        entries = np.empty(len(halves) + filled.sum(), np.int64)
        inner = entries[: len(halves)]
        inner[1:] = halves[:-1]
        inner[self.bounds[:-1][filled]] = 0
        inner |= (halves.view(np.uint64) >> 24).view(np.int64)
        inner |= self.repeat_by_text(text_ids)
        entries[len(halves) :] = halves[self.bounds[1:][filled] - 1] | text_ids[filled]
        return entries

    def grams(self, text_ids: Ints, *, every: bool = False) -> Ints:
        """`key | text_id` for each character 4-gram of `<token>`. A token of n characters has n − 1.

        Without `every`, most repeats of a token within a text are skipped, since only presence is counted.
        """
        entries, recent = np.empty(self.ends[-1] - self.ends[0] + 1, np.int64), np.full(0 if every else 4096, -1)
        offsets, data = self.texts
        return entries[: _grams(data, offsets, self.characters, self.singles(text_ids), recent, entries)]

    def spelled(self, indices: Ints) -> pl.Series:
        """The folded spellings of some tokens, none of them twice."""
        text = self._copy_spellings(indices, 1).points.astype("<i4", copy=False).tobytes().decode("utf-32-le")
        return pl.Series(text.split("\0")[:-1], dtype=pl.String)

    def vocabulary(self, distinct: int) -> Vocabulary:
        return self._copy_spellings(representatives(self.keys, distinct), 0)

    def _copy_spellings(self, indices: Ints, zeros: int) -> Vocabulary:
        lengths, points = (
            np.empty(len(indices), np.int64),
            np.empty(self.ends[-1] - self.ends[0] + len(indices) + 1, np.int32),
        )
        size = _copy(self.texts.data, self.characters, self.ends, indices, zeros, lengths, points)
        return Vocabulary.compact(self.keys[indices], lengths, points[:size])


@inline
def _decode(lead: Any, second: Any, third: Any, fourth: Any, at: np.uint64) -> tuple[Any, np.uint64]:
    """The code point of a character past ASCII, whose second byte is at `at`, and where the next one starts.

    It takes bytes and not their array, which Numba would count references to, at ten times the cost.
    """
    more = 1 + (lead >= 0xE0) + (lead >= 0xF0)
    bits = (lead & 0x3F >> more) << 18 | (second & 0x3F) << 12 | (third & 0x3F) << 6 | fourth & 0x3F
    return min(bits >> 6 * (3 - more), LAST_POINT), at + np.uint64(more)


@kernel
def _find_unnormalised(data: Ints, offsets: Ints, flags: Bools, needs_nfkc: Bools) -> None:
    """Marks the texts that have a character which NFKC would expand, compose or reorder."""
    for row in range(len(needs_nfkc)):
        text, bits = data[offsets[row] : offsets[row + 1]], np.uint8(0)
        for at in range(len(text)):
            bits = np.uint8(bits | text[at])
        for at in range(len(text) if bits >= 0x80 else 0):
            if text[at] >= 0xC0:
                third, fourth = text[min(at + 2, len(text) - 1)], text[min(at + 3, len(text) - 1)]
                needs_nfkc[row] |= flags[_decode(text[at], text[at + 1], third, fourth, np.uint64(0))[0]]


@numpy_fallback_for(_find_unnormalised)
def _find_unnormalised_in_numpy(data: Ints, offsets: Ints, flags: Bools, needs_nfkc: Bools) -> None:
    points, ends = _code_points(data, offsets[0], offsets[-1])
    needs_nfkc[np.searchsorted(offsets, ends[flags[points] & (points >= 0x80)]) - 1] = True


@kernel
def _cut(data: Ints, offsets: Ints, characters: Ints, keys: Ints, bounds: Ints, ends: Ints) -> None:
    """Fills the fields of `Tokens`. Branch-free, for speed: each step writes, and only a token's end advances."""
    token, last, later, ends[0] = np.uint64(0), np.uint64(len(data) - 1), ends[1:], offsets[0]
    for row in range(len(offsets) - 1):
        at, end, before, key = np.uint64(offsets[row]), np.uint64(offsets[row + 1]), 0, 0
        while at < end:
            keys[token], later[token] = key, at
            point, at = np.int64(data[at]), at + _ONE
            if point >= 0x80:
                point, at = _decode(point, data[at], data[min(at + _ONE, last)], data[min(at + _TWO, last)], at)
            entry = characters[np.uint64(point)]
            continues = before & entry & 1
            token += np.uint64((before != 0) ^ continues)
            key, before = key * (MULTIPLIER & -continues) + (entry >> 2), entry & 3
        keys[token], later[token] = key, at
        token += np.uint64(before != 0)
        bounds[row + 1] = token
    for index in range(token):  # The hash's last step, which would lengthen the chain from each character to the next.
        keys[index] = keys[index] * MULTIPLIER & KEY_MASK


@numpy_fallback_for(_cut)
def _cut_in_numpy(data: Ints, offsets: Ints, characters: Ints, keys: Ints, bounds: Ints, ends: Ints) -> None:
    folded, starts, stops, byte_ends = _spans(data, offsets, characters)
    lengths = stops - starts
    inside = concatenated_ranges(starts, lengths)
    powers = np.cumprod(np.full(lengths.max(initial=0), MULTIPLIER))
    terms = folded[inside] * powers[np.repeat(stops - 1, lengths) - inside]
    keys[: len(starts)] = np.diff(np.cumsum(terms)[np.cumsum(lengths) - 1], prepend=0) & KEY_MASK
    ends[: len(starts) + 1] = np.append(offsets[0], byte_ends[stops - 1])
    bounds[:] = np.searchsorted(ends[1 : len(starts) + 1], offsets, "right")


def _code_points(data: Ints, start: int, stop: int) -> tuple[Ints, Ints]:
    """The characters in a range of bytes, and where each one ends."""
    points = np.frombuffer(data[start:stop].tobytes().decode().encode("utf-32-le"), "<i4")
    sizes = 1 + np.searchsorted([0x80, 0x800, 0x10000], points, "right")
    return np.minimum(points, LAST_POINT), start + np.cumsum(sizes)


def _spans(data: Ints, offsets: Ints, characters: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The folded characters, where among them each token starts and stops, and where each ends in the bytes."""
    points, byte_ends = _code_points(data, offsets[0], offsets[-1])
    entries, continues = characters[points].astype(np.int64), np.zeros(len(points) + 1, bool)
    continues[1:-1] = entries[1:] & entries[:-1] & 1
    continues[np.searchsorted(byte_ends, offsets, "right")] = False
    starts, lasts = (np.flatnonzero((entries & 3 != 0) & ~each) for each in (continues[:-1], continues[1:]))
    return entries >> 2, starts, lasts + 1, byte_ends


@kernel
def _grams(data: Ints, offsets: Ints, characters: Ints, singles: Ints, recent: Ints, entries: Ints) -> int:
    """Returns the number of entries. `recent` is a direct-mapped cache of singles: a repeat found in it is skipped."""
    wanted = np.zeros(len(singles) + 1, np.int64)  # Each token's text_id, or −1.
    for index in range(len(singles)):
        wanted[index] = singles[index] & ~KEY_MASK
        if len(recent):
            slot = np.uint64(singles[index] >> 32 & len(recent) - 1)
            wanted[index] |= -np.int64(recent[slot] == singles[index])
            recent[slot] = singles[index]
    size, token, last = np.uint64(0), np.uint64(0), np.uint64(len(data) - 1)
    for row in range(len(offsets) - 1):
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        before = one = two = three = 0  # 0 marks the start or the end of a token.
        while at <= end:
            point, at = np.int64(data[at]) if at < end else 32, at + _ONE
            if point >= 0x80:
                point, at = _decode(point, data[at], data[min(at + _ONE, last)], data[min(at + _TWO, last)], at)
            entry = characters[np.uint64(point)]
            four, text_id = entry >> 2 & -(entry & 1), wanted[token]
            key = (((one * MULTIPLIER + two) * MULTIPLIER + three) * MULTIPLIER + four) * MULTIPLIER
            entries[size] = key & KEY_MASK | text_id
            size += np.uint64((two != 0) & (three != 0) & (text_id >= 0))
            token += np.uint64((before != 0) ^ (before & entry & 1))
            before, one, two, three = entry & 3, two, three, four
    return int(size)


@numpy_fallback_for(_grams)
def _grams_in_numpy(data: Ints, offsets: Ints, characters: Ints, singles: Ints, recent: Ints, entries: Ints) -> int:
    folded, starts, stops, _ = _spans(data, offsets, characters)
    wanted = np.arange(len(singles))
    if len(recent):
        by_slot = np.argsort(singles >> 32 & len(recent) - 1, kind="stable")
        wanted = np.sort(by_slot[run_starts(singles[by_slot])])
    grams = (stops - starts - 1)[wanted]
    seconds, padded = concatenated_ranges(starts[wanted], grams), np.append(folded, 0)
    one = padded[seconds - 1] * (seconds > np.repeat(starts[wanted], grams))
    four = padded[seconds + 2] * (seconds + 2 < np.repeat(stops[wanted], grams))
    keys = (((one * MULTIPLIER + padded[seconds]) * MULTIPLIER + padded[seconds + 1]) * MULTIPLIER + four) * MULTIPLIER
    entries[: len(keys)] = keys & KEY_MASK | np.repeat(singles[wanted] & ~KEY_MASK, grams)
    return len(keys)


@kernel
def _copy(data: Ints, characters: Ints, ends: Ints, indices: Ints, zeros: int, lengths: Ints, points: Ints) -> int:
    """Writes some tokens' folded characters, each with `zeros` (0 or 1) after it, and gives how many that makes."""
    size, last = 0, np.uint64(len(data) - 1)
    for index in range(len(indices)):
        at, end, first = np.uint64(ends[indices[index]]), np.uint64(ends[indices[index] + 1]), size
        while at < end:
            point, at = np.int64(data[at]), at + _ONE
            if point >= 0x80:
                point, at = _decode(point, data[at], data[min(at + _ONE, last)], data[min(at + _TWO, last)], at)
            entry = characters[np.uint64(point)]
            points[np.uint64(size)] = entry >> 2
            size += entry & 3 != 0
        points[size] = 0
        size += zeros
        lengths[index] = size - first
    return size
