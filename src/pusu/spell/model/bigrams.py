"""The bigram language model, and the forward-backward algorithm over a lattice of hypotheses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pusu.spell.model.alphabet import Bools, Floats, Integers, ranges

_LIFT_EXPONENT = 0.85  # Below 1, because the user's text is from another domain than the corpus.
_DISCOUNT = 0.75  # Absolute discounting: moved from each bigram's count to the backoff count.
CONTEXT = 3  # How many words on either side affect a word's posterior.


class Lattice(NamedTuple):
    """The hypotheses for a text's words. Word `t` has the next `sizes[t]` of them.

    A hypothesis may be several words, so it has a first and a last word id. -1 is out of the vocabulary.
    """

    sizes: Integers
    firsts: Integers
    lasts: Integers
    adjacent: Bools  # For each word of the text: only spaces lie between it and the one before.
    starts_sentence: Bools
    ends_sentence: Bools


@dataclass(frozen=True, eq=False)
class Bigrams:
    """Word `w` starts the next `n_successors[w]` bigrams, whose second words ascend.

    `backoff_counts[w]` is its count in all other bigrams. `unit` is the count of one occurrence: 1, unless scaled.
    """

    n_successors: NDArray[np.uint32]
    seconds: NDArray[np.uint32]
    counts: NDArray[np.float32]
    backoff_counts: NDArray[np.float32]
    unit: float

    @classmethod
    def of(cls, firsts: Integers, seconds: Integers, counts: Floats, backoff_counts: Floats, unit: float) -> "Bigrams":
        """Builds the table from bigrams in any order, adding up repeats.

        `backoff_counts` has an entry for every word.
        """
        pairs, inverse = np.unique(firsts << 32 | seconds, return_inverse=True)
        return cls(
            np.bincount(pairs >> 32, minlength=len(backoff_counts)).astype(np.uint32),
            pairs.astype(np.uint32),
            np.bincount(inverse, counts).astype(np.float32),
            backoff_counts.astype(np.float32),
            unit,
        )

    @classmethod
    def empty(cls) -> "Bigrams":
        return cls.of(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(1), 1.0)

    def plus(self, firsts: Integers, seconds: Integers, counts: Floats, n_words: int, weight: float) -> "Bigrams":
        """Adds distinct bigrams, with their counts multiplied by `weight`."""
        backoff_counts = weight * _DISCOUNT * np.bincount(firsts, minlength=n_words).astype(np.float64)
        backoff_counts[: len(self.backoff_counts)] += self.backoff_counts
        return Bigrams.of(
            np.concatenate([np.repeat(np.arange(len(self.n_successors)), self.n_successors), firsts]),
            np.concatenate([self.seconds, seconds]),
            np.concatenate([self.counts, weight * (counts - _DISCOUNT)]),
            backoff_counts,
            self.unit,
        )

    def lifts(self, firsts: Integers, seconds: Integers) -> Floats:
        """P(second | first) / P(second), tempered. It is 1 after a word that has no counts."""
        starts, totals = self._starts_and_totals
        firsts, seconds = (np.where((ids >= 0) & (ids < len(totals) - 1), ids, -1) for ids in (firsts, seconds))
        priors = totals[seconds] / max(totals.sum(), 1e-30)
        # Two common words would often have met by chance. That they didn't, as in `their is`, counts against them.
        backoff = self.backoff_counts[firsts].astype(np.float64)
        counts = backoff / (1 + backoff * priors / self.unit)

        searched = np.flatnonzero((firsts >= 0) & (priors > 0) & (self.n_successors[firsts] > 0))
        places, sizes = starts[firsts[searched]], self.n_successors[firsts[searched]].astype(np.int64)
        wanted = seconds[searched].astype(np.uint32)
        for _ in range(int(sizes.max(initial=0)).bit_length()):  # A binary search among each word's successors.
            half = sizes >> 1
            places += half * (self.seconds.take(places + half) <= wanted)
            sizes -= half
        counts[searched] += (self.seconds[places] == wanted) * self.counts[places] / priors[searched]
        lifts = np.divide(counts, totals[firsts], out=np.ones(len(counts)), where=totals[firsts] > 0)
        return np.maximum(lifts, 1e-3) ** _LIFT_EXPONENT

    def posteriors(self, lattice: Lattice, joints: Floats) -> Floats:
        """Each hypothesis's probability in context, from its prior × likelihood as a word on its own.

        All forward and backward messages are updated at once, `CONTEXT` times, so there is no loop over the words.
        """
        sizes, firsts, lasts = lattice.sizes, lattice.firsts, lattice.lasts
        starts, word = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        ambiguous, joints = sizes > 1, joints.copy()
        opening = np.flatnonzero((lattice.starts_sentence & ambiguous)[word])
        closing = np.flatnonzero((lattice.ends_sentence & ambiguous)[word])
        joints[opening] *= self.lifts(np.zeros_like(opening), firsts[opening])
        joints[closing] *= self.lifts(lasts[closing], np.zeros_like(closing))

        # An edge joins each hypothesis of a word to each of the word before.
        linked = np.append(False, lattice.adjacent[1:] & (ambiguous[1:] | ambiguous[:-1]))
        has_left, has_right = linked[word], np.roll(linked, -1)[word]
        before = word[has_left] - 1
        left, right = ranges(starts[before], sizes[before]), np.repeat(np.flatnonzero(has_left), sizes[before])
        lifts = self.lifts(lasts[left], firsts[right])

        def normalized(weights: Floats) -> Floats:
            shares: Floats = weights / np.bincount(word, weights)[word]
            return shares

        forward: NDArray[Any] = np.ones(len(joints))
        backward = forward
        for _ in range(CONTEXT):
            forward = np.bincount(right, lifts * normalized(joints * forward)[left], len(joints)) + ~has_left
            backward = np.bincount(left, lifts * normalized(joints * backward)[right], len(joints)) + ~has_right
        return normalized(joints * forward * backward)

    @cached_property
    def _starts_and_totals(self) -> tuple[Integers, Floats]:
        """Where each word's bigrams start, and its total count. A last total of 0 serves the id -1."""
        starts = np.cumsum(self.n_successors, dtype=np.int64) - self.n_successors
        totals, used = self.backoff_counts.astype(np.float64), self.n_successors > 0
        totals[used] += np.add.reduceat(self.counts, starts[used])
        return starts, np.append(totals, 0)
