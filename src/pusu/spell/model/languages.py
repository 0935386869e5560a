"""P(word | language), for the languages in the Latin alphabet that wordfreq has counted.

`languages.npz` is built by scripts/build_languages.py. Its probabilities are bytes, in tenths of -log p:

- `names`: the code of each language.
- `hashes`, `languages`, `costs`: each language's commonest words, in order of their hashes.
- `trigrams[letters, language]`: P(letter | the two before), for all other words.
- `unlisted[language]`: the share of a text that those other words make up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pusu.spell.model.alphabet import BOUNDARY, Integers, code_points, ranges
from pusu.spell.model.vocabulary import hash_lines

N_LETTERS = 28  # The boundary of a word, a to z, and one code for every other letter.
COST_UNIT = 0.1


@dataclass(frozen=True, eq=False)
class Languages:
    names: NDArray[np.str_]
    hashes: NDArray[np.uint32]
    languages: NDArray[np.uint8]
    costs: NDArray[np.uint8]
    trigrams: NDArray[np.uint8]
    unlisted: NDArray[np.uint8]

    def log_likelihoods(self, folded: Sequence[str]) -> NDArray[np.float32]:
        """[word, language]: log P(word | language), for one word or more, of at most 250 letters."""
        places, starts = trigram_places(folded)
        sizes = np.diff(starts, append=len(places))
        costs = np.zeros((len(folded), len(self.names)), np.uint16) + self.unlisted
        for size in np.flatnonzero(np.bincount(sizes)).tolist():
            rows = np.flatnonzero(sizes == size)
            costs[rows] += self.trigrams.take(places[starts[rows] + np.arange(size)[:, None]], axis=0).sum(0, np.uint16)
        result: NDArray[np.float32] = costs * np.float32(-COST_UNIT)
        hashes = word_hashes(folded)
        first = np.searchsorted(self.hashes, hashes)
        sizes = np.searchsorted(self.hashes, hashes, side="right") - first
        listed = ranges(first, sizes)
        result[np.repeat(np.arange(len(folded)), sizes), self.languages[listed]] = -COST_UNIT * self.costs[listed]
        return result


@cache
def load_languages() -> Languages:
    with np.load(Path(__file__).parents[1] / "languages.npz") as arrays:
        return Languages(**arrays)


def word_hashes(folded: Sequence[str]) -> NDArray[np.uint32]:
    return (hash_lines(BOUNDARY.join(folded)) >> np.uint64(32)).astype(np.uint32)


def trigram_places(folded: Sequence[str]) -> tuple[Integers, Integers]:
    """For each letter and each end of a word, its row in `trigrams`. Then where each word's rows start."""
    points = code_points(BOUNDARY.join(["", *folded, ""])).astype(np.int64)
    letters = np.where((points >= ord("a")) & (points <= ord("z")), points - ord("a") + 1, N_LETTERS - 1)
    letters[points == ord(BOUNDARY)] = 0
    before = letters[:-1]
    places = (np.roll(before, 1) * (before != 0) * N_LETTERS + before) * N_LETTERS + letters[1:]
    return places, np.flatnonzero(before == 0)
