"""The strings behind hashed keys, kept as one array of code points and decoded only when they are shown."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.parallel import even_slices
from pusu.stats.arrays import Bools, Ints, concatenated_ranges, run_starts


class Vocabulary(NamedTuple):
    keys: Ints  # In any order, and perhaps repeated.
    lengths: Ints
    points: Ints  # The code points of all the strings, concatenated, in any type of integer.

    @classmethod
    def of(cls, keys: Ints, strings: list[str]) -> "Vocabulary":
        points = np.frombuffer("".join(strings).encode("utf-32-le"), "<i4")
        return cls.compact(keys, np.fromiter(map(len, strings), np.int32, len(strings)), points)

    @classmethod
    def compact(cls, keys: Ints, lengths: Ints, points: Ints) -> "Vocabulary":
        """Makes a vocabulary with a copy of the points, in the smallest integer type that holds them."""
        return cls(keys, lengths.astype(np.int32), points.astype(np.min_scalar_type(points.max(initial=0))))

    def joined(self, other: "Vocabulary", distinct: int) -> "Vocabulary":
        """The union. Duplicates are removed only once there are over twice the estimated `distinct` keys."""
        parts = [self, other]
        if len(self.keys) + len(other.keys) > 2 * distinct:
            first = first_occurrences(np.concatenate([self.keys, other.keys]), distinct)
            parts = [part.only(kept) for part, kept in zip(parts, np.split(first, [len(self.keys)]), strict=True)]
        return Vocabulary(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, kept: Bools) -> "Vocabulary":
        return Vocabulary(self.keys[kept], self.lengths[kept], self.points[np.repeat(kept, self.lengths)])

    def strings_of(self, keys: Ints) -> Iterator[list[str]]:
        """The strings of some sorted keys, in parts, as millions of Python's strings at once take much memory."""
        order, starts = np.argsort(self.keys), np.cumsum(self.lengths, dtype=np.int64) - self.lengths
        places = order[np.searchsorted(self.keys[order], keys)]
        for span in even_slices(len(keys), 100_000):
            lengths = self.lengths[places[span]]
            points = self.points[concatenated_ranges(starts[places[span]], lengths)]
            yield Vocabulary(keys[span], lengths, points).strings()

    def strings(self) -> list[str]:
        text = self.points.astype("<i4", copy=False).tobytes().decode("utf-32-le")
        return [text[start:stop] for start, stop in pairwise([0, *np.cumsum(self.lengths).tolist()])]


def keys_of_strings(strings: Iterable[str]) -> Ints:
    """A 48-bit hash of each string, in the top bits, as a count table's keys are."""
    return np.frombuffer(b"".join(blake2b(each.encode(), digest_size=8).digest() for each in strings), "<i8") & -1 << 16


def first_occurrences(keys: Ints, distinct: int = 1) -> Bools:
    """Marks the first occurrence of each key. Keys are hashes, of which about `distinct` differ."""
    first = np.zeros(len(keys), bool)
    slots = 2 << distinct.bit_length()
    while not _mark_firsts(keys, np.ones(slots, np.int64), first):
        slots *= 4
    return first


def representatives(keys: Ints, distinct: int) -> Ints:
    """At least one index of each key, with few repeats. It is branch-free, and so faster than `first_occurrences`."""
    indices = np.empty(len(keys) + 1, np.int64)
    return indices[: _cache_misses(keys, np.ones(2 << distinct.bit_length(), np.int64), indices)]


@kernel
def _cache_misses(keys: Ints, recent: Ints, indices: Ints) -> int:
    """Writes the indices of the keys that miss in the direct-mapped cache `recent`, and returns how many there are."""
    size = 0
    for index in range(len(keys)):
        key = keys[index]
        slot, indices[np.uint64(size)] = np.uint64(key >> 32 & len(recent) - 1), index
        size += recent[slot] != key
        recent[slot] = key
    return size


@numpy_fallback_for(_cache_misses)
def _cache_misses_in_numpy(keys: Ints, recent: Ints, indices: Ints) -> int:
    by_slot = np.argsort(keys >> 32 & len(recent) - 1, kind="stable")
    misses = np.sort(by_slot[run_starts(keys[by_slot])])
    indices[: len(misses)] = misses
    return len(misses)


@kernel
def _mark_firsts(keys: Ints, seen: Ints, first: Bools) -> bool:
    """Marks first occurrences. Returns False if `seen`, a hash set in which 1 marks a free slot, gets half full."""
    mask, room = len(seen) - 1, len(seen) // 2
    for index in range(len(keys)):
        slot = keys[index] >> 32 & mask
        while seen[slot] != keys[index] and seen[slot] != 1:
            slot = slot + 1 & mask
        if seen[slot] == 1:
            seen[slot], first[index] = keys[index], True
            room -= 1
            if room == 0:
                return False
    return True


@numpy_fallback_for(_mark_firsts)
def _mark_firsts_in_numpy(keys: Ints, seen: Ints, first: Bools) -> bool:
    order = np.argsort(keys, kind="stable")
    first[order] = run_starts(keys[order])
    return True
