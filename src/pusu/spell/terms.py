"""Weighing "a typo" against "a name, or a term of this project", for a word that the dictionary would correct.

P(typo | word) = P(wrong in ordinary English | word) · P(not a term | how it differs from its correction, where it is)

Technical writing is full of words that are one edit from English: `dlambda`, `maximality`, `timepoints`. The second
factor is that of the strongest sign of a term. The constants were chosen on the findings in about sixty source
packages, none of which is in the trial in docs/benchmarks.md.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from string import ascii_lowercase

import numpy as np

from pusu.spell.correction import Finding
from pusu.spell.documents.tokens import Tokens, match_case
from pusu.spell.model.alphabet import fold
from pusu.spell.model.vocabulary import Vocabulary

USUALLY_A_TERM = 0.4  # `check` doesn't list the word.
OFTEN_A_TERM = 0.75  # `check` lists it if it is clearly wrong otherwise.
SOMETIMES_A_TERM = 0.9  # `check` lists it, and `fix` leaves it.

_VERY_COMMON, _COMMON, _RARE = 3e-4, 2e-5, 3e-6  # A word's prior.
_MIN_PROJECT_WORDS = 5000  # In a smaller project, it means nothing that a word isn't used elsewhere.
_MIN_TERM_USES, _USES_TO_SUGGEST_TERM = 3, 10
_DERIVATION = re.compile(r"(?<=....)(?:[ai]bility|[ai]bl[ey]|al|ally|ity|ic|if(?:y|ie[sd])|ators?|ers?|ness|ive)$")
_CREDIT = re.compile(r"(?i)(?:\b(?:(?:\w+ed|patch|fix) by|thanks(?: to)?|user)[\s,]++|\()\Z")
_END_OF_NAME = re.compile(r"[,.)]| [(<]|\s*$")
_ABOUT_SPELLING = re.compile(r"(?i)typo|spel[lt]|\bsic\b")
_ENDINGS = "ed", "es", "er", "ly", "ing"
_QUOTES = "\"'‘’“”`«»"


class ProjectTerms:
    """What the words of one project say about each finding in it."""

    def __init__(self, vocabulary: Vocabulary, tokens: Tokens) -> None:
        self._vocabulary, self._tokens = vocabulary, tokens

    @cached_property
    def _uses(self) -> Counter[str]:
        """How often each word occurs in the prose."""
        uses: Counter[str] = Counter()
        for spelling, count in zip(self._tokens.spellings, np.bincount(self._tokens.types).tolist(), strict=True):
            uses[spelling.lower()] += count
        return uses

    def weigh(self, finding: Finding, text: str, is_technical: bool) -> Finding:
        """The finding, with lower probabilities if the word may be a term. `text` is that of its document."""
        typed = text[finding.offset : finding.offset + finding.length]
        word, meant = fold(typed), fold(finding.suggestion)
        factor = self._as_a_name(word, meant) if typed.istitle() else 1.0
        if is_technical:
            doubts = [*self._by_form(word, meant), *self._by_place(finding, typed, text)]
            if term := self._nearest_term(word, meant):
                is_inflection = term.startswith(word[:-1]) and word[-1] in "sd"
                doubts.append(USUALLY_A_TERM if is_inflection else SOMETIMES_A_TERM)
                if self._uses[term] >= _USES_TO_SUGGEST_TERM:
                    finding = finding._replace(suggestion=match_case(typed, term))
            factor *= min(doubts, default=1)
        return finding._replace(posterior=finding.posterior * factor, p_wrong=finding.p_wrong * factor)

    def _prior(self, word: str) -> float:
        """A word's prior, or 0 if it isn't in the dictionary."""
        ids = self._vocabulary.find([word])
        return float(self._vocabulary.priors[ids[0]] * self._vocabulary.in_dictionary(ids)[0])

    def _as_a_name(self, word: str, meant: str) -> float:
        """The factor for a capitalised word. It is probably a name if its correction is both distant and uncommon."""
        if " " in word + meant or self._prior(meant) >= _COMMON or edit_distance(word, meant) == 1:
            return 1.0
        return OFTEN_A_TERM if self._uses[meant] else USUALLY_A_TERM

    def _nearest_term(self, word: str, meant: str) -> str | None:
        """The project's commonest word outside the dictionary that is one edit from this one, if it rivals `meant`."""
        if len(word) < 6 or self._prior(word):
            return None
        near = [
            each
            for each in self._uses.keys() & (set(_single_edits(word)) - {word})
            if self._uses[each] >= _MIN_TERM_USES
        ]
        term = max(sorted(each for each in near if not self._prior(each)), key=self._uses.__getitem__, default=None)
        return term if term and (self._uses[term] > self._uses[meant] or edit_distance(word, meant) > 1) else None

    def _by_form(self, word: str, meant: str) -> Iterator[float]:
        """A factor for each sign, in a word's spelling, that it is a term and not a typo."""
        if self._tokens.code_words[word]:
            yield SOMETIMES_A_TERM
        if "'" in word and "'" not in meant and not self._prior(word):  # malloc'd
            yield USUALLY_A_TERM
        if " " in meant:  # A compound such as "timepoints", unless a word such as "the" is in it.
            priors = [self._prior(part) for part in meant.split()]
            yield SOMETIMES_A_TERM if len(priors) == 2 and max(priors) > 10 * _VERY_COMMON else USUALLY_A_TERM
            return
        if " " in word or self._prior(word):  # Pairs of words from general English say little about this field.
            yield OFTEN_A_TERM
            return
        if meant.replace("'", "") == word:
            return
        prior, edits = self._prior(meant), edit_distance(word, meant)
        is_large = len(self._tokens.types) >= _MIN_PROJECT_WORDS
        is_swap = edits == 1 and sorted(word) == sorted(meant)
        is_doubling = _without_doubles(word) == _without_doubles(meant) and len(word) <= len(meant) + 1
        ids = self._vocabulary.find([word, meant])
        if self._vocabulary.is_name(ids)[1]:  # People's names are spelled in many ways.
            yield SOMETIMES_A_TERM
        if ids[0] >= 0:  # People do write it.
            yield OFTEN_A_TERM if len(word) > 4 else USUALLY_A_TERM
        if meant.removeprefix(word) in ("d", "ed", "s", "ing") or word == meant.removesuffix("y") + "ies":  # convolve
            yield USUALLY_A_TERM
        if len(word) <= 3 and not (is_swap and len(word) == 3 and prior > _VERY_COMMON):
            yield USUALLY_A_TERM if edits > 1 or prior < _VERY_COMMON else 0.65
        if len(word) == 4 and (edits > 1 or prior < (_COMMON if is_swap else _VERY_COMMON)):
            yield USUALLY_A_TERM if edits > 1 else SOMETIMES_A_TERM
        if len(word) == 5 and prior < _COMMON and not self._uses[meant]:
            yield SOMETIMES_A_TERM
        if word.endswith(meant) and not is_doubling:  # dlambda, pthreads
            yield USUALLY_A_TERM
        if not is_swap and not is_doubling and self._is_compound(word):  # `groupid`
            yield SOMETIMES_A_TERM
        if word.startswith(meant) and not is_doubling:  # `indexf`
            yield SOMETIMES_A_TERM
        if (
            (ending := _DERIVATION.search(word))
            and not meant.endswith(ending[0])
            and meant.startswith(word[: ending.start() - 1])
        ):
            yield SOMETIMES_A_TERM if edits == 1 or is_doubling else USUALLY_A_TERM
        if edits > 1 and not is_doubling:
            if word.endswith(("ity", "ify", "ification")) and word[:4] != meant[:4]:  # injectivity
                yield USUALLY_A_TERM
            is_close = edits == 2 and len(word) >= 8 and word[:2] == meant[:2]
            if not (is_close and (self._uses[meant] or (prior > _COMMON and not is_large))):
                yield SOMETIMES_A_TERM if len(word) >= 4 * edits else 0.65
        if prior < _RARE and not self._uses[meant] and is_large:
            yield SOMETIMES_A_TERM

    def _is_compound(self, word: str) -> bool:
        """Whether it is a word of the project's prose followed by a word of its code."""
        return any(
            self._uses[word[:cut]] and self._tokens.code_words[word[cut:]] >= _MIN_TERM_USES
            for cut in range(4, len(word) - 1)
            if word[cut:] not in _ENDINGS
        )

    def _by_place(self, finding: Finding, typed: str, text: str) -> Iterator[float]:
        """A factor for each sign, in the text around a word, that it is a term and not a typo."""
        tokens, token, start, stop = self._tokens, finding.token, finding.offset, finding.offset + finding.length
        before = text[max(start - 200, 0) : start].rpartition("\n")[2]
        after = text[stop : stop + 200].partition("\n")[0]
        if typed.isupper() or (typed[0].isupper() and not tokens.starts_sentence[token]):
            yield SOMETIMES_A_TERM
        starts_line = not any(map(str.isalpha, before)) and any(map(str.isalpha, after))
        if typed.islower() and not (starts_line or tokens.adjacent[token : token + 2].any()):  # In a list, or alone.
            yield OFTEN_A_TERM
        if len(typed) <= 6 and sorted(typed) != sorted(finding.suggestion) and self._has_strange_neighbour(token):
            yield SOMETIMES_A_TERM  # `regula falsi`
        if before.endswith(tuple(_QUOTES)) and after.startswith(tuple(_QUOTES)):
            yield OFTEN_A_TERM
        is_credit = _CREDIT.search(text, max(start - 40, 0), start) and _END_OF_NAME.match(after)
        if is_credit or _ABOUT_SPELLING.search(f"{before} {after}"):
            yield OFTEN_A_TERM

    def _has_strange_neighbour(self, token: int) -> bool:
        tokens = self._tokens
        places = [token - 1] * bool(tokens.adjacent[token]) + [token + 1] * bool(tokens.adjacent[token + 1 :][:1].any())
        words = [tokens.spellings[tokens.types[place]] for place in places]
        return any(word.islower() and self._uses[word] < _MIN_TERM_USES and not self._prior(word) for word in words)


def edit_distance(a: str, b: str) -> int:
    """How many letters must be added, dropped, replaced or swapped with a neighbour."""
    rows = [list(range(len(b) + 1))]
    for i, letter in enumerate(a, 1):
        rows.append(row := [i])
        for j, other in enumerate(b, 1):
            row.append(min(rows[-2][j] + 1, row[-1] + 1, rows[-2][j - 1] + (letter != other)))
            if i > 1 and j > 1 and letter == b[j - 2] and other == a[i - 2]:
                row[-1] = min(row[-1], rows[-3][j - 2] + 1)
    return rows[-1][-1]


def _single_edits(word: str) -> Iterator[str]:
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        for letter in ascii_lowercase:
            yield from (head + letter + tail, head + letter + tail[1:])


def _without_doubles(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", word)
