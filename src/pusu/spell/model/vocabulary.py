"""The unigram prior, P(word), with a letter-trigram model for out-of-vocabulary (OOV) words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from pusu.base.parallel import even_slices
from pusu.spell.model.alphabet import (
    BOUNDARY,
    Alphabet,
    Bools,
    EncodedWords,
    Floats,
    Integers,
    code_points,
    fold,
    normalize,
)

# A word's status. Each includes those before it.
ACCEPTED = 0  # May well be right when typed, but is never suggested: rare names, slang, foreign words.
SUGGESTED = 1  # Is suggested.
PROTECTED = 2  # Is never replaced: a regional spelling, or a word of the user's own list.

SENTENCE_BOUNDARY = "."  # Word 0 of every vocabulary. It stands for the boundary between sentences.

_FIRST_PERSON = {"i", "i'm", "i'd", "i'll", "i've"}
_HASH_POWERS = np.cumprod(np.full(64, 0x9E3779B97F4A7C15, np.uint64))
_TRIGRAM_LETTERS = 64  # Rarer letters share a row, so that the table of trigrams stays small.
_TRIGRAM_EXPONENT = 0.9  # Below 1, because trigrams underestimate real words by more the longer they are.
_CLITIC = re.compile(r"^\w{1,2}'|'s$")  # l'école, Priya's
_CLITIC_SHARE = 0.02
_PREFIX = re.compile(r"^(?:un|re|de|non|pre|sub|mis|anti|auto|over|multi|inter|super)(?=...)")
_SUFFIX = re.compile(r"(?<=...)(?:s|es|ed|er|ers|or|ors|ing|ly|able|ness|less|like|ish|ful|ism|ist|i[sz]ed?)$")
_DERIVED_PRIOR = 3e-10  # The prior of an OOV word that is a known word with an affix, or a compound of two.


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """`words` have their usual capitals. `unseen` is the count reserved for all OOV words."""

    words: Sequence[str]
    counts: NDArray[np.float32]
    statuses: NDArray[np.uint8]
    homophones: NDArray[np.uint32]  # Homophones share a number. 0 is for a word that has none.
    unseen: float
    offensive: frozenset[str] = frozenset()  # Right when typed, but never given as a correction.

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls(
            [SENTENCE_BOUNDARY], np.zeros(1, np.float32), np.full(1, ACCEPTED, np.uint8), np.zeros(1, np.uint32), 0.0
        )

    def __getstate__(self) -> dict[str, object]:
        """Leaves the folded text out of a pickle. It is large, and is needed only to build the indexes."""
        return {name: value for name, value in vars(self).items() if name != "_folded_lines"}

    @cached_property
    def _folded_lines(self) -> str:
        return fold(BOUNDARY.join(self.words))

    @cached_property
    def _hashes(self) -> tuple[NDArray[np.uint64], Integers]:
        """The folded words' 64-bit hashes in ascending order, and their ids. It is quicker to build than a dict."""
        hashes = hash_lines(self._folded_lines)
        order = np.argsort(hashes)
        return hashes[order], order

    def folded(self, word: int) -> str:
        return fold(self.words[word])

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum(dtype=np.float64)) + self.unseen

    @cached_property
    def priors(self) -> Floats:
        return self.counts.astype(np.float64) / self.total

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self._folded_lines)

    @property
    def encoded(self) -> EncodedWords:
        return self.alphabet.words

    @cached_property
    def _native_letters(self) -> frozenset[str]:
        return frozenset(compress(self.alphabet.letters, self.alphabet.shares >= 3e-4)) | {"'"}

    def is_native(self, folded: str) -> bool:
        """Whether the word has only letters that are common in this language.

        English lists "café", but a word with an é is more likely foreign than mistyped.
        """
        return self._native_letters.issuperset(folded)

    def shares_letters(self, word: str) -> bool:
        """Whether the word has any letter of this alphabet. If not, every short word would be a few edits away."""
        return any(letter.isalpha() and letter in self.alphabet.letters for letter in fold(word))

    def find(self, folded: Sequence[str]) -> Integers:
        """Each word's id, or -1. No word may hold a line break."""
        (hashes, ids), wanted = self._hashes, hash_lines(BOUNDARY.join(folded))[: len(folded)]
        places = np.minimum(np.searchsorted(hashes, wanted), len(ids) - 1)
        return np.where((hashes[places] == wanted) & (ids[places] > 0), ids[places], -1)

    def in_dictionary(self, ids: Integers) -> Bools:
        """Whether each word is at least `SUGGESTED`. One that is only accepted may be a typo in the corpus."""
        return (ids >= 0) & (self.statuses[ids] >= SUGGESTED)

    def is_name(self, ids: Integers) -> Bools:
        """Whether each word is a name or an acronym: it has a capital, and is not "I" or one of its contractions."""
        present = np.zeros(len(self.words) + 1, np.bool_)
        present[ids] = True
        for i in np.flatnonzero(present[:-1]).tolist():
            word = self.words[i]
            present[i] = not word.islower() and word != fold(word) and fold(word) not in _FIRST_PERSON
        present[-1] = False
        return present[ids]

    def spelling(self, ids: Sequence[int]) -> str:
        """The words with these ids, joined by spaces. Empty if any of them is offensive."""
        offends = any(self.folded(i).removesuffix("'s") in self.offensive for i in ids)
        return "" if offends else " ".join(self.words[i] for i in ids)

    def plus(self, counts: Mapping[str, float], status: int, unseen: float = 0.0) -> "Vocabulary":
        """Adds counts. Words that are already listed keep their ids, and known ones keep their capitals."""
        words = list(counts)
        ids = self.find([fold(word) for word in words])
        new, respelled = ids < 0, ~self.in_dictionary(ids)
        ids[new] = len(self.words) + np.arange(new.sum())
        room = 0, int(new.sum())
        sums, statuses, sounds = np.pad(self.counts, room), np.pad(self.statuses, room), np.pad(self.homophones, room)
        sums[ids] += np.array(list(counts.values()), np.float32)
        statuses[ids] = np.maximum(statuses[ids], status)
        spellings = list(self.words) + [""] * new.sum()
        for number, word in zip(ids[respelled].tolist(), compress(words, respelled), strict=True):
            spellings[number] = normalize(word)
        return Vocabulary(spellings, sums, statuses, sounds, self.unseen + unseen, self.offensive)

    def oov_priors(self, folded: Sequence[str]) -> Floats:
        """The prior of each word by its letters, plus a term for words derived from known ones."""
        return self.priors_by_letters(folded) + self._derived_priors(folded) if folded else np.zeros(0)

    def priors_by_letters(self, folded: Sequence[str]) -> Floats:
        """P(OOV) · P(letters | trigram model), for one word or more."""
        encoded = self.alphabet.encode(folded)
        steps = self._log_trigrams[_trigrams(encoded.letters)]
        by_letters = np.exp(_TRIGRAM_EXPONENT * np.add.reduceat(steps, encoded.edges[:-1]))
        priors: Floats = self.unseen / self.total * by_letters
        return priors

    def _derived_priors(self, folded: Sequence[str]) -> Floats:
        bare = [_SUFFIX.sub("", word) for word in folded]
        stems = [
            stem
            for word, base in zip(folded, bare, strict=True)
            for stem in (_PREFIX.sub("", word), base, _PREFIX.sub("", base), base + "e" * (base != word))
        ]
        is_derived = np.logical_or.reduce(self.in_dictionary(self.find(stems)).reshape(-1, 4), axis=1)
        cuts = [(row, word[:cut], word[cut:]) for row, word in enumerate(folded) for cut in range(3, len(word) - 2)]
        if cuts:  # Compounds such as "bitmask" are made of fairly common words, but not of the likes of "the".
            rows, heads, tails = zip(*cuts, strict=True)
            ids = np.array([self.find(heads), self.find(tails)])
            is_content = (ids >= 0) & (self.priors[ids] > 1e-6) & (self.priors[ids] < 1e-3)
            is_derived[np.array(rows)[is_content.all(axis=0)]] = True
        hosts = self.find([_CLITIC.sub("", word) if "'" in word else "" for word in folded])
        return np.where(hosts >= 0, _CLITIC_SHARE * self.priors[hosts], _DERIVED_PRIOR * is_derived)

    @cached_property
    def _log_trigrams(self) -> Floats:
        """log P(letter | the two before), over the listed words. Each order is interpolated with the one below."""
        size = _TRIGRAM_LETTERS
        triples = np.zeros((size, size, size), np.int64)
        for words in even_slices(len(self.words), 20_000):  # Small arrays reuse memory, which is twice as fast.
            letters = self.encoded.letters[self.encoded.edges[words.start] : self.encoded.edges[words.stop] + 1]
            triples += np.bincount(_trigrams(letters), minlength=size**3).reshape(triples.shape)
        probability: Floats = np.full(size, 1 / size)
        for counts in triples.sum((0, 1)), triples.sum(0), triples:
            probability = (counts + 10 * probability) / (counts.sum(-1, keepdims=True) + 10)
        return np.log(probability).ravel()


def hash_lines(lines: str) -> NDArray[np.uint64]:
    """A polynomial hash of each line, modulo 2 ** 64."""
    points, hashes = code_points(BOUNDARY + lines + BOUNDARY), []
    edges = np.flatnonzero(points == ord(BOUNDARY))
    for part in even_slices(len(edges) - 1, 10_000):
        starts = edges[part.start : part.stop + 1]
        positions = np.arange(starts[0], starts[-1]) - np.repeat(starts[:-1], np.diff(starts))
        terms = _HASH_POWERS.take(positions, mode="clip") * (points[starts[0] : starts[-1]] + 1)
        hashes.append(np.add.reduceat(terms, starts[:-1] - starts[0]))
    return np.concatenate(hashes)


def _trigrams(letters: NDArray[np.uint8]) -> Integers:
    """For every letter and closing edge, its place in the table of trigrams."""
    letters = np.minimum(letters, _TRIGRAM_LETTERS - 1)
    before = letters[:-1]
    places: Integers = np.multiply(np.roll(before, 1) * (before != 0), _TRIGRAM_LETTERS, dtype=np.int64)
    places += before
    places *= _TRIGRAM_LETTERS
    places += letters[1:]
    return places
