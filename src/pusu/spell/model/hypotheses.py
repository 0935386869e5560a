"""The hypotheses for a typed word (as typed, split, or another word), each with its prior and likelihood."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress, pairwise

import numpy as np

from pusu.base.parallel import even_slices, parallel_map
from pusu.spell.model.alphabet import MAX_WORD_LENGTH, Floats, Integers, fold
from pusu.spell.model.bigrams import Bigrams
from pusu.spell.model.candidates import MAX_CANDIDATES, CandidateIndex
from pusu.spell.model.edit_counts import EditCounts
from pusu.spell.model.error_model import ErrorModel
from pusu.spell.model.vocabulary import Vocabulary

AS_TYPED, SPLIT = 0, 1  # The first two columns. The others are single words.

_MISSING_SPACE = 0.02  # The probability that an error is a missing space,
_NEXT_MISSING_SPACE = 0.1  # and that the next space is missing too.
_LOWERCASE_NAME = 0.1  # The probability that a name is typed in lower case.
_LOWERCASE_ACCEPTED = 0.3  # The same for an accepted word, whose capitals aren't known.
# Nearly any few letters are some word or other, so a short part of a split must be a common word.
_MIN_PART_PRIOR = {1: 5e-3, 2: 3e-4, 3: 1e-5}
_MIN_PRIOR = 1e-200  # Keeps the word as typed possible, however odd it looks.
_BATCH = 1000  # Typed words.


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """A row for each typed word. Likelihoods are conditional on whether there is an error. An empty cell has 0."""

    words: Integers  # -1 for a word that is out of the vocabulary. For a split, its first word.
    priors: Floats
    likelihoods: Floats
    splits: dict[int, list[int]]  # From a row to the words of its split.

    def parts(self, row: int, column: int) -> tuple[int, ...]:
        return tuple(self.splits[row]) if column == SPLIT else (self.words.item(row, column),)


@dataclass(frozen=True, eq=False)
class ChannelModel:
    """The counts that make a speller: P(word | typed) ∝ P(word) · P(typed | word)."""

    vocabulary: Vocabulary
    edits: EditCounts
    bigrams: Bigrams

    @cached_property
    def _index(self) -> CandidateIndex:
        return CandidateIndex(self.vocabulary)

    @cached_property
    def _error_model(self) -> ErrorModel:
        return ErrorModel(self.vocabulary, self.edits)

    def prepare(self) -> None:
        """Builds the indexes that would otherwise be built on first use."""
        _ = self._index, self._error_model, self.vocabulary.find([]), self.vocabulary.oov_priors(["a"])
        self.bigrams.lifts(np.zeros(0, np.int64), np.zeros(0, np.int64))

    def hypotheses(
        self, typed: Sequence[str], *, min_odds: Floats | float = 0.0, beam: float = 8.0, compiled: bool = False
    ) -> Hypotheses:
        """The hypotheses for each typed word.

        A candidate is skipped if its estimated joint is below `min_odds` times the prior of the word as typed.

        `compiled` gives the same results several times faster, once Numba has loaded.
        """
        vocabulary, index, error_model = self.vocabulary, self._index, self._error_model
        lines = fold("\n".join(word[: 4 * MAX_WORD_LENGTH].replace("\n", " ") for word in typed)).split("\n")
        folded = [word[: MAX_WORD_LENGTH + 1] for word in lines[: len(typed)]]
        words = np.full((len(typed), 2 + MAX_CANDIDATES), -1)
        priors, likelihoods = np.zeros(words.shape), np.zeros(words.shape)
        words[:, AS_TYPED] = own = vocabulary.find(folded)
        oov = np.flatnonzero(own < 0).tolist()
        priors[:, AS_TYPED], likelihoods[:, AS_TYPED] = vocabulary.priors[own], 1
        priors[oov, AS_TYPED] = vocabulary.oov_priors([folded[row] for row in oov]) + _MIN_PRIOR

        encoded, min_joints = vocabulary.alphabet.encode(folded), min_odds * priors[:, AS_TYPED]
        by_length = np.argsort(encoded.lengths(), kind="stable")  # Words of one length need no padding.

        def score(batch: slice) -> None:
            rows = by_length[batch]
            letters = encoded.take(rows)
            words[rows, 2:] = candidates = index.search(letters, min_joints[rows], beam, compiled=compiled)
            likelihoods[rows, 2:] = error_model.likelihoods(letters, own[rows], candidates, compiled=compiled)

        parallel_map(score, even_slices(len(typed), _BATCH))
        priors[:, 2:] = np.where(words[:, 2:] >= 0, vocabulary.priors[words[:, 2:]], 0)
        lower = np.fromiter(map(str.islower, typed), np.bool_, len(typed))
        likelihoods[lower[:, None] & vocabulary.is_name(words)] *= _LOWERCASE_NAME
        likelihoods[lower & (own >= 0) & ~vocabulary.in_dictionary(own), AS_TYPED] *= _LOWERCASE_ACCEPTED

        runs = {row: folded[row] for row in oov if len(folded[row]) <= MAX_WORD_LENGTH}
        usable = self._parts_of(runs.values())
        splits = {row: parts for row, run in runs.items() if (parts := _split(run, usable))}
        for row, parts in splits.items():
            words[row, SPLIT], priors[row, SPLIT] = parts[0], vocabulary.priors[parts].prod()
            likelihoods[row, SPLIT] = _MISSING_SPACE * _NEXT_MISSING_SPACE ** (len(parts) - 2)
        if inner := [(row, *bigram) for row, parts in splits.items() for bigram in pairwise(parts)]:
            rows, firsts, seconds = np.array(inner).T
            np.multiply.at(priors[:, SPLIT], rows, self.bigrams.lifts(firsts, seconds))
        return Hypotheses(words, priors, likelihoods, splits)

    def _parts_of(self, runs: Iterable[str]) -> dict[str, tuple[int, float]]:
        """The id and the prior of each word that may be a part of any of these runs of letters."""
        pieces = list({run[start:stop] for run in runs for start, stop in combinations(range(len(run) + 1), 2)})
        ids = self.vocabulary.find(pieces)
        known = self.vocabulary.in_dictionary(ids)
        words = zip(
            compress(pieces, known), ids[known].tolist(), self.vocabulary.priors[ids[known]].tolist(), strict=True
        )
        return {piece: (word, prior) for piece, word, prior in words if prior > _MIN_PART_PRIOR.get(len(piece), 0)}


def _split(run: str, usable: dict[str, tuple[int, float]]) -> list[int]:
    """The most probable segmentation of a run of letters into usable words, by Viterbi. Empty if there is none."""
    best: dict[int, tuple[float, list[int]]] = {0: (1.0, [])}
    for start in range(len(run)):
        for stop in range(start + 1, len(run) + 1) if start in best else ():
            if part := usable.get(run[start:stop]):
                probability = best[start][0] * part[1] * _MISSING_SPACE
                if probability > best.get(stop, (0.0,))[0]:
                    best[stop] = probability, [*best[start][1], part[0]]
    return best.get(len(run), (0.0, []))[1]
