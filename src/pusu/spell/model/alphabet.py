"""Words encoded as arrays of one-byte letter codes."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pusu.base.parallel import even_slices

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_WORD_LENGTH = 40  # A longer run of letters is taken for data. A word must also fit the 64 bits of a mask.
BOUNDARY = "\n"  # Precedes and follows each word. Its code is 0.
_MAX_LETTERS = 250
_PART = 100_000  # NumPy copies indices to 64 bits, and is twice as fast if the copy fits the cache.


def normalize(word: str) -> str:
    """Unicode NFC, with the ASCII apostrophe."""
    return unicodedata.normalize("NFC", word).replace("’", "'")


def fold(word: str) -> str:
    """The spelling under which a word is counted and looked up."""
    return normalize(word.lower())


class EncodedWords(NamedTuple):
    """Word `i` is `letters[edges[i] + 1 : edges[i + 1]]`, with a 0 on either side."""

    letters: NDArray[np.uint8]
    edges: Integers

    def lengths(self) -> Integers:
        return np.diff(self.edges) - 1

    def take(self, ids: Integers) -> "EncodedWords":
        sizes = self.edges[ids + 1] - self.edges[ids]
        letters = self.letters.take(ranges(self.edges[ids], sizes))
        return EncodedWords(np.append(letters, np.uint8(0)), np.append(0, np.cumsum(sizes)))

    def padded(self, extra: int) -> Integers:
        """[position, word]: the letters from the opening boundary on, with `extra` zeros after the last closing one."""
        positions = np.arange(self.lengths().max(initial=0) + 2 + extra)[:, None]
        return self.letters.take(np.minimum(self.edges[:-1] + positions, self.edges[1:])).astype(np.int64)

    def by_position(self, ids: Integers) -> tuple[Integers, list[NDArray[np.uint8]]]:
        """The order that sorts these words by length, and for each position the letters of those that reach it."""
        starts = self.edges[ids] + 1
        lengths = (self.edges[ids + 1] - starts).astype(np.uint8)
        order = np.argsort(lengths, kind="stable")
        starts, n_shorter = starts[order], np.cumsum(np.bincount(lengths))[:-1].tolist()
        return order, [self.letters[position:].take(starts[n:]) for position, n in enumerate(n_shorter)]


def ranges(starts: Integers, sizes: Integers) -> Integers:
    """`range(start, start + size)` for each, concatenated."""
    places: Integers = np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
    places += np.arange(len(places))
    return places


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class Alphabet:
    """Codes for the letters of some words, by descending frequency. All other characters share the last code."""

    def __init__(self, lines: str) -> None:
        """`lines` has a word on each line."""
        points = code_points(BOUNDARY + lines + BOUNDARY)
        counts = np.zeros(int(points.max()) + 1, np.int64)
        for part in even_slices(len(points), _PART):
            counts += np.bincount(points[part], minlength=len(counts))
        used = np.flatnonzero(counts)
        counts = counts[used]
        counts[used == ord(BOUNDARY)] = counts.sum()
        order = np.argsort(-counts, kind="stable")[:_MAX_LETTERS]
        self.letters = "".join(map(chr, used[order]))
        self.shares = counts[order] / counts.max()
        self.size = len(self.letters) + 1
        self.codes = np.full(0x110000, self.size - 1, np.uint8)
        self.codes[used[order]] = np.arange(len(self.letters))
        self.words = self._encode(points)

    def encode(self, words: Sequence[str]) -> EncodedWords:
        """Encodes words, none of which may contain a line break."""
        return self._encode(code_points(BOUNDARY.join(["", *words, ""])))

    def _encode(self, points: NDArray[np.uint32]) -> EncodedWords:
        letters = np.concatenate([self.codes.take(points[part]) for part in even_slices(len(points), _PART)])
        return EncodedWords(letters, np.flatnonzero(letters == 0))
