"""Counts of substring edits in recorded typos, such as "ph" typed as "f" (Brill and Moore, 2000)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from pusu.spell.model.alphabet import Floats

MAX_NGRAM = 3  # The most letters on either side of an edit.
WORD_EDGE = " "  # In an n-gram, the start or the end of the word. It counts as a letter.
_PSEUDOCOUNT = 30  # Correctly typed occurrences added to each n-gram's count.

Edit = tuple[str, str]  # What was meant, and what was typed for it.


@dataclass(frozen=True, eq=False)
class EditCounts:
    """N-gram `meant[e]` was typed as n-gram `typed[e]` in `counts[e]` of its `occurrences[meant[e]]`."""

    ngrams: list[str]
    occurrences: NDArray[np.float32]
    meant: NDArray[np.uint32]
    typed: NDArray[np.uint32]
    counts: NDArray[np.float32]

    @classmethod
    def of(cls, edits: Mapping[Edit, float], occurrences: Mapping[str, float]) -> "EditCounts":
        ngrams = sorted({"", *occurrences, *(ngram for edit in edits for ngram in edit)})
        number = {ngram: i for i, ngram in enumerate(ngrams)}
        ordered = sorted(edits)
        return cls(
            ngrams,
            np.array([occurrences.get(ngram, 0) for ngram in ngrams], np.float32),
            np.array([number[meant] for meant, _ in ordered], np.uint32),
            np.array([number[typed] for _, typed in ordered], np.uint32),
            np.array([edits[edit] for edit in ordered], np.float32),
        )

    def plus(self, pairs: Iterable[tuple[str, str]], weight: float = 1.0) -> "EditCounts":
        """Adds folded (typed, intended) pairs, each as if it had been seen `weight` times."""
        edits: Counter[Edit] = Counter()
        occurrences: Counter[str] = Counter()
        for typed, intended in pairs:
            typed, intended = WORD_EDGE + typed + WORD_EDGE, WORD_EDGE + intended + WORD_EDGE
            edits.update(_edits(intended, typed))
            occurrences.update(intended[i : i + n] for n in range(MAX_NGRAM + 1) for i in range(len(intended) - n + 1))
        edit_sums = self.as_dict()
        occurrence_sums = dict(zip(self.ngrams, self.occurrences.tolist(), strict=True))
        edit_sums |= {edit: edit_sums.get(edit, 0) + weight * count for edit, count in edits.items()}
        occurrence_sums |= {
            ngram: occurrence_sums.get(ngram, 0) + weight * count for ngram, count in occurrences.items()
        }
        return EditCounts.of(edit_sums, occurrence_sums)

    def n_typos(self) -> float:
        """How many typos were counted. Every word has two edges."""
        return float(self.occurrences[self.ngrams.index(WORD_EDGE)]) / 2 if WORD_EDGE in self.ngrams else 0.0

    def as_dict(self) -> dict[Edit, float]:
        rows = zip(self.meant.tolist(), self.typed.tolist(), self.counts.tolist(), strict=True)
        return {(self.ngrams[meant], self.ngrams[typed]): count for meant, typed, count in rows}

    def probabilities(self) -> Floats:
        """P(typed n-gram | meant n-gram) = count / (occurrences + pseudocount), for each edit."""
        return np.minimum(self.counts.astype(np.float64) / (self.occurrences[self.meant] + _PSEUDOCOUNT), 1.0)


def _edits(meant: str, typed: str) -> Iterator[Edit]:
    """Every window of the alignment that contains a difference and has at most `MAX_NGRAM` letters on each side."""
    steps = _aligned(meant, typed)
    for start in range(len(steps)):
        meant_ngram = typed_ngram = ""
        for meant_step, typed_step in steps[start:]:
            meant_ngram, typed_ngram = meant_ngram + meant_step, typed_ngram + typed_step
            if len(meant_ngram) > MAX_NGRAM or len(typed_ngram) > MAX_NGRAM:
                break
            if meant_ngram != typed_ngram:
                yield meant_ngram, typed_ngram


def _aligned(meant: str, typed: str) -> list[Edit]:
    """A minimum-cost Damerau-Levenshtein alignment, as one (meant, typed) pair for each step."""
    head = _common_prefix(meant[:-1], typed[:-1])
    meant, typed = meant[len(head) :], typed[len(head) :]
    tail = _common_prefix(meant[::-1], typed[::-1])[::-1]
    meant, typed = meant[: len(meant) - len(tail)], typed[: len(typed) - len(tail)]
    best: dict[tuple[int, int], tuple[float, list[Edit]]] = {(0, 0): (0, [])}
    for i in range(len(meant) + 1):
        for j in range(i == 0, len(typed) + 1):
            moves = [(1, 0, 1.0), (0, 1, 1.0)]
            if i and j:
                moves.append((1, 1, _substitution_cost(meant[i - 1], typed[j - 1])))
            if i > 1 and j > 1 and meant[i - 2 : i] == typed[j - 2 : j][::-1]:
                moves.append((2, 2, 1.1))
            cost, a, b = min((best[i - a, j - b][0] + cost, a, b) for a, b, cost in moves if a <= i and b <= j)
            best[i, j] = cost, [*best[i - a, j - b][1], (meant[i - a : i], typed[j - b : j])]
    return [*zip(head, head, strict=True), *best[len(meant), len(typed)][1], *zip(tail, tail, strict=True)]


def _common_prefix(one: str, other: str) -> str:
    return "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _substitution_cost(meant: str, typed: str) -> float:
    """The cost of aligning two letters. It is lower if both or neither are vowels, which breaks ties."""
    return 0.0 if meant == typed else 1.0 if (meant in "aeiouy") == (typed in "aeiouy") else 1.3
