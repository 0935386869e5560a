"""Finding the errors in running text.

For each token, P(word | typed, context) ∝ P(word | project) · P(typed | word) · bigram lifts. The project is all the
documents that are checked together. It supplies the error rate, a cache of known words, and its own jargon.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from pusu.base.parallel import even_slices
from pusu.spell.documents.tokens import Tokens, match_case
from pusu.spell.foreign_text import ForeignText
from pusu.spell.model.alphabet import MAX_WORD_LENGTH, Bools, Floats, Integers, fold, ranges
from pusu.spell.model.bigrams import CONTEXT, Lattice
from pusu.spell.model.hypotheses import AS_TYPED, SPLIT, ChannelModel
from pusu.spell.model.vocabulary import ACCEPTED, PROTECTED, SUGGESTED

_MAX_ALTERNATIVES = 8  # Hypotheses for a token that enter the lattice, besides the token as typed.
_MIN_ODDS = 1e-4  # A hypothesis that is this far behind the best can't win in any context.
_MAX_CONTEXT_GAIN = 60  # About the most by which context and a common error beat a candidate's estimated joint.
_HOMOPHONE_GAIN = 100  # Typing a homophone is about this much more likely than its edit distance suggests.
_SEARCH_BEAM = 5.0
_BATCH = 200_000  # Tokens in one lattice.

# The rates of errors and of jargon (right words that are out of the vocabulary) are estimated from the project.
# Each has a prior mean, and a pseudocount in words. A document's error rate is shrunk towards the project's.
_ERROR_RATE, _ERROR_RATE_PSEUDOCOUNT, _DOCUMENT_PSEUDOCOUNT = 0.03, 50, 300
_JARGON_RATE, _JARGON_RATE_PSEUDOCOUNT = 0.0015, 1300
_MAX_ERROR_RATE = 0.25
_ERRORS_PER_NON_WORD = 2.0  # The number of errors of all kinds, per error that makes a non-word.

_CACHE_WEIGHT = 0.1  # The share of a known word's prior that comes from the project's own counts,
_CACHE_PSEUDOCOUNT = 300  # or half that in a project of this many words.
_RARE_WORD_PRIOR = 3e-7  # Added for a dictionary word as typed: one that is rare in general may be common in its field.

# Factors on the odds that a word is an error.
_RECURRENCE_EXPONENT = 5.0  # n ** -exponent for a non-dictionary word that occurs n times.
_CARELESS_ERROR_RATE = 0.002  # The rate of distinct misspellings at which that exponent is halved.
_NAME_IN_CODE = 0.03  # For one use, which may be a typo in a string. n uses divide it by n ** 8.
_MISSING_APOSTROPHE = 100  # The corpus has `doesnt` and `theyre` so often that they are accepted words.
_OTHER_INFLECTION = 0.02  # "Subclassed" is more likely a regular form that the dictionary lacks than "subclasses".
_MID_SENTENCE_CAPITAL = 1 / 400
_OTHER_CAPITAL = 1 / 5
_MAX_ACRONYM_LENGTH = 4
_ABBREVIATION = 0.03  # An accepted word without a vowel, such as "src".

_INFLECTION = re.compile(r"(?<=...)(?:e?s|ed|ing|'s|e)$")
_CONTRACTION = re.compile(r"(?<=..)(?:(?<=n)t|re|ve|ll)$")
_ENDINGS = "s", "es", "'s", "d", "ed", "ing"
_VOWELS = frozenset("aeiouyAEIOUY")
_CLITIC = "n't"  # A word of its own in tokenized text.
_EXTRA_SPACE = 0.005  # The probability that an error is a space inside the word.

# Even careful writers confuse these, so their error rate doesn't fall with the project's.
_CONFUSION_SETS = (
    "their there they're, your you're, its it's, whose who's, then than, to too, lose loose, affect effect, "
    "weather whether, quiet quite"
)
_CONFUSION_RATE = 0.1  # The probability of choosing among a set's words in proportion to their priors.


class Finding(NamedTuple):
    document: int
    offset: int
    length: int
    suggestion: str
    posterior: float  # The probability that the suggestion is what was meant.
    p_wrong: float  # The probability that the word is wrong at all.
    token: int


class Errors(NamedTuple):
    findings: list[Finding]
    is_foreign: Bools  # For each token. Those in another language are not checked.
    rate: float  # The estimated share of the project's words that are wrong.


def find_errors(model: ChannelModel, tokens: Tokens, min_probability: float) -> Errors:
    """Each word that is wrong with at least this probability, with its most probable correction, in order."""
    if not len(tokens.types):
        return Errors([], np.zeros(0, np.bool_), 0.0)
    corrector = _Corrector(model, tokens)
    p_right = np.ones(len(tokens.types))
    findings: dict[int, Finding] = {}
    for batch in even_slices(len(tokens.types), _BATCH):
        findings.update(corrector.replacements(batch, p_right, min_probability))
    for token, finding in corrector.joins(p_right, min_probability):
        findings[token] = finding
        findings.pop(token + 1, None)
    return Errors([findings[token] for token in sorted(findings)], ~corrector.checked, float(corrector.rates.mean()))


@dataclass(frozen=True, eq=False)
class _Shortlists:
    """A row for each type. Column 0 is the type as typed, and the others are its best alternatives, or have joint 0."""

    firsts: Integers
    lasts: Integers
    joints: Floats  # Without the error rate.
    splits: dict[tuple[int, int], list[int]]


class _Corrector:
    """Finds the errors in a project's tokens. A type is a distinct spelling, and a token is one occurrence of it."""

    def __init__(self, model: ChannelModel, tokens: Tokens) -> None:
        self.model, self.tokens, self.vocabulary = model, tokens, model.vocabulary
        self.folded = fold("\n".join(tokens.spellings)).split("\n")
        self.ids = self.vocabulary.find(self.folded)
        self.known = self.vocabulary.in_dictionary(self.ids)
        self.native = np.array([self.vocabulary.is_native(word) for word in self.folded])
        self.uses = np.bincount(tokens.types)
        self.cache = np.bincount(self.ids[self.known], self.uses[self.known], len(self.vocabulary.words) + 1)
        foreign_text = ForeignText(self.vocabulary, tokens, self.folded, self.ids)
        self.error_odds = self._error_odds()
        shape = len(self.ids), 1 + _MAX_ALTERNATIVES
        self.lists = _Shortlists(np.full(shape, -1), np.full(shape, -1), np.zeros(shape), {})
        self.lists.firsts[:, 0] = self.lists.lasts[:, 0] = self.ids
        self.lists.joints[:, 0] = np.where(self.ids >= 0, self._priors(self.ids, own=self.known), 1)
        self.lists.joints[self.known, 0] += _RARE_WORD_PRIOR

        # Non-words give the error rate, and the rate bounds the search for alternatives to dictionary words.
        may_be_checked = np.bincount(tokens.types, ~foreign_text.clearly_foreign()) > 0
        self._shortlist(~self.known & may_be_checked, np.full(len(self.ids), _ERROR_RATE * 10))
        self.checked = ~foreign_text.foreign(self.lists.joints[:, 1:].sum(axis=1))
        self._discount_inflections()
        self.rates = self._estimate_rates()
        self.left_lifts, self.right_lifts = self._lifts_as_typed()
        suspicion = np.zeros(len(self.ids))
        np.maximum.at(suspicion, tokens.types, self.rates / (self.left_lifts * self.right_lifts))
        self._shortlist(self.known, suspicion * np.where(self.vocabulary.homophones[self.ids] > 0, _HOMOPHONE_GAIN, 1))
        self.confusions = self._add_confusion_sets()

    def _error_odds(self) -> Floats:
        """For each type, a factor on the odds that it is an error. 0 means that it is left alone."""

        def factor(typed: str, status: int, in_mid_sentence: bool) -> float:
            if status == PROTECTED or typed == _CLITIC or not 1 < len(typed) <= MAX_WORD_LENGTH:
                return 0.0
            if typed.isupper():
                return 0.0 if status == SUGGESTED or len(typed) <= _MAX_ACRONYM_LENGTH else _OTHER_CAPITAL
            if typed[1:] != typed[1:].lower():  # camelCase, McDonald, PDFs
                return 0.0
            if typed[0].isupper() and in_mid_sentence:  # Then it is a name wherever else it stands, too.
                return 0.0 if status >= ACCEPTED else _MID_SENTENCE_CAPITAL
            if status == ACCEPTED and _VOWELS.isdisjoint(typed):
                return _ABBREVIATION
            return _OTHER_CAPITAL if typed[0].isupper() else 1.0

        tokens = self.tokens
        statuses = np.where(self.ids >= 0, self.vocabulary.statuses[self.ids].astype(int), -1)
        inside = np.bincount(tokens.types[~tokens.starts_sentence], minlength=len(self.ids)) > 0
        odds: Floats = np.array(list(map(factor, tokens.spellings, statuses.tolist(), inside.tolist()))) * self.native
        rows = np.flatnonzero(~self.known & (odds > 0))
        words = [self.folded[row] for row in rows.tolist()]
        contractions = self.vocabulary.find([_CONTRACTION.sub(r"'\g<0>", word) for word in words])
        odds[rows[self.vocabulary.in_dictionary(contractions)]] *= _MISSING_APOSTROPHE
        uses = np.array([tokens.code_words[word] for word in words])
        odds[rows[uses > 0]] *= _NAME_IN_CODE / uses[uses > 0] ** 8.0
        # A name is weaker evidence for its inflections. An English word in the code is none: `occur` and `occured`.
        stems = [(row, word.removesuffix(end)) for row, word in zip(rows, words, strict=True) for end in _ENDINGS]
        names = [
            (row, stem)
            for row, stem in stems
            if stem in tokens.code_words and self.folded[row] not in tokens.code_words
        ]
        unlisted = self.vocabulary.find([stem for _, stem in names]) < 0
        odds[[row for row, _ in compress(names, unlisted)]] *= _NAME_IN_CODE
        return odds

    def _priors(self, ids: Integers, own: Bools | bool = False) -> Floats:
        """The unigram prior, interpolated with the project's counts. An `own` occurrence is left out of those."""
        n_tokens = len(self.tokens.types)
        weight = _CACHE_WEIGHT / (n_tokens + _CACHE_PSEUDOCOUNT)
        priors: Floats = (1 - weight * n_tokens) * self.vocabulary.priors[ids] + weight * (self.cache[ids] - own)
        return priors

    def _shortlist(self, wanted: Bools, suspicion: Floats) -> None:
        """Finds the best alternatives for the `wanted` types.

        `suspicion` is a type's highest error rate divided by its bigram lifts.
        """
        gains = suspicion * self.error_odds * _MAX_CONTEXT_GAIN
        rows = np.flatnonzero(wanted & (gains > np.where(self.known, 10 * self.lists.joints[:, 0], 1e-6)))
        general_share = np.where(self.known, self.vocabulary.priors[self.ids] / self.lists.joints[:, 0], 1)
        typed = [self.tokens.spellings[row] for row in rows.tolist()]
        found = self.model.hypotheses(typed, min_odds=1 / (gains * general_share)[rows], beam=_SEARCH_BEAM)
        priors = self._priors(found.words)
        priors[:, AS_TYPED] = np.where(self.ids[rows] >= 0, self.lists.joints[rows, 0], found.priors[:, AS_TYPED])
        priors[:, SPLIT] = found.priors[:, SPLIT] * [not word.isupper() for word in typed]  # NOTREACHED is meant.
        joints = priors * found.likelihoods
        joints[:, SPLIT:] *= self.error_odds[rows, None]
        best = SPLIT + np.argsort(-joints[:, SPLIT:], axis=1, kind="stable")[:, :_MAX_ALTERNATIVES]
        columns = np.column_stack([np.full(len(rows), AS_TYPED), best])
        self.lists.joints[rows] = np.take_along_axis(joints, columns, axis=1)
        self.lists.firsts[rows] = self.lists.lasts[rows] = np.take_along_axis(found.words, columns, axis=1)
        for row, rank in np.argwhere(columns == SPLIT).tolist():
            if parts := found.splits.get(row):
                self.lists.splits[rows[row], rank], self.lists.lasts[rows[row], rank] = parts, parts[-1]

    def _discount_inflections(self) -> None:
        """Applies `_OTHER_INFLECTION` to the alternatives that differ from a non-word only in the ending."""
        for row in np.flatnonzero(~self.known & (self.lists.joints[:, 1] > 0)).tolist():
            stem = _INFLECTION.sub("", word := self.folded[row])
            if len(word) > len(stem) and not word.endswith("e"):
                others = (self.vocabulary.folded(other) for other in self.lists.firsts[row, 1:].tolist())
                self.lists.joints[row, 1:][[_INFLECTION.sub("", other) == stem for other in others]] *= (
                    _OTHER_INFLECTION
                )

    def _estimate_rates(self) -> Floats:
        """Each token's error rate, by expectation-maximisation. Rescales the non-words' joints to the project."""
        tokens, joints = self.tokens, self.lists.joints
        uses = np.bincount(tokens.types, self.checked)
        words = _group(self.folded)
        recurrences = np.where(self.known, 1, np.bincount(words, self.uses)[words])
        is_jargon = (self.ids < 0) & self.native & np.array([spelling.islower() for spelling in tokens.spellings])
        is_new = is_jargon & (recurrences == 1) & (self.error_odds == 1)  # Good-Turing: the rate of words seen once.
        rate, jargon_ratio, n_tokens = _ERROR_RATE, 1.0, len(tokens.types)
        distinct_errors = _CARELESS_ERROR_RATE
        for _ in range(5):
            # A careless writer repeats a misspelling. In careful text, what is repeated is meant.
            repetition = recurrences ** -(_RECURRENCE_EXPONENT / (1 + distinct_errors / _CARELESS_ERROR_RATE))
            as_typed = joints[:, 0] * np.where(is_jargon, jargon_ratio, 1) / repetition
            as_error = joints[:, 1:].sum(axis=1) * rate / (1 - rate)
            p_error = as_error / (as_error + as_typed)
            distinct_errors = p_error[uses > 0].sum() / (n_tokens + _ERROR_RATE_PSEUDOCOUNT)
            errors = _ERRORS_PER_NON_WORD * (uses * p_error).sum() + _ERROR_RATE * _ERROR_RATE_PSEUDOCOUNT
            rate = min(errors / (n_tokens + _ERROR_RATE_PSEUDOCOUNT), _MAX_ERROR_RATE)
            jargon = (uses * (1 - p_error))[is_new].sum() / _JARGON_RATE + _JARGON_RATE_PSEUDOCOUNT
            jargon_ratio = jargon / (n_tokens + _JARGON_RATE_PSEUDOCOUNT)
        joints[:, 0] = as_typed
        errors = _ERRORS_PER_NON_WORD * np.bincount(tokens.documents, p_error[tokens.types] * self.checked)
        rates = (errors + rate * _DOCUMENT_PSEUDOCOUNT) / (np.bincount(tokens.documents) + _DOCUMENT_PSEUDOCOUNT)
        by_token: Floats = np.minimum(rates, _MAX_ERROR_RATE)[tokens.documents]
        return by_token

    def _lifts_as_typed(self) -> tuple[Floats, Floats]:
        """For each token, the lifts of the bigrams that it makes with the tokens on its left and on its right."""
        ids, adjacent = self.ids[self.tokens.types] + 1, np.flatnonzero(self.tokens.adjacent)
        bigrams, inverse = np.unique(ids[adjacent - 1] << 32 | ids[adjacent], return_inverse=True)
        lifts = np.ones(len(ids) + 1)
        lifts[adjacent] = self.model.bigrams.lifts((bigrams >> 32) - 1, (bigrams & 0xFFFFFFFF) - 1)[inverse]
        return lifts[:-1], lifts[1:]

    def _add_confusion_sets(self) -> Floats:
        """Puts the other members of a word's set on its shortlist. Gives their joints, the confusion rate included."""
        groups = (group.split() for group in _CONFUSION_SETS.split(","))
        others = {word: [other for other in group if other != word] for group in groups for word in group}
        confusions, lists = np.zeros(self.lists.joints.shape), self.lists
        for row in compress(range(len(self.ids)), map(others.__contains__, self.folded)):
            meant = self.vocabulary.find(others[self.folded[row]])
            for n, word in enumerate(meant[meant >= 0] if self.error_odds[row] and self.known[row] else ()):
                rank = next(iter(np.flatnonzero(lists.firsts[row] == word)), _MAX_ALTERNATIVES - n)
                if lists.firsts[row, rank] != word:
                    lists.firsts[row, rank], lists.lasts[row, rank], lists.joints[row, rank] = word, word, 0
                prior, typed_prior = self.vocabulary.priors[[word, self.ids[row]]]
                share = typed_prior / (typed_prior + prior)
                confusions[row, rank] = _CONFUSION_RATE * share * self._priors(np.array([word]))[0]
        return confusions

    def replacements(self, batch: slice, p_right: Floats, min_probability: float) -> Iterator[tuple[int, Finding]]:
        """The wrong tokens of a batch, by number. Fills in each token's probability of being right as typed."""
        tokens, lists = self.tokens, self.lists
        span = slice(max(batch.start - CONTEXT, 0), batch.stop + CONTEXT)
        types, odds = tokens.types[span], self.rates[span] / (1 - self.rates[span])
        # Only tokens with an alternative that context could save get more than one hypothesis.
        best = lists.joints[:, 1:].max(axis=1)[types] * odds + self.confusions.max(axis=1)[types]
        as_typed = lists.joints[types, 0] * np.minimum(self.left_lifts[span] * self.right_lifts[span], 30)
        doubtful = np.flatnonzero((best >= 10 * _MIN_ODDS * as_typed) & self.checked[span])
        joints = lists.joints[types[doubtful]]
        joints[:, 1:] *= odds[doubtful, None]
        joints += self.confusions[types[doubtful]]
        kept = joints >= _MIN_ODDS * np.maximum(best, as_typed)[doubtful, None]
        kept[:, 0] = True
        sizes = np.ones(len(types), np.int64)
        sizes[doubtful] = kept.sum(axis=1)

        starts = np.cumsum(sizes) - sizes
        rows, places = np.repeat(types, sizes), ranges(starts[doubtful], sizes[doubtful])
        ranks, weights = np.zeros(len(rows), np.int64), np.ones(len(rows))
        ranks[places], weights[places] = np.nonzero(kept)[1], joints[kept]
        flags = tokens.adjacent[span], tokens.starts_sentence[span], tokens.ends_sentence[span]
        lattice = Lattice(sizes, lists.firsts[rows, ranks], lists.lasts[rows, ranks], *flags)
        posteriors = self.model.bigrams.posteriors(lattice, weights)

        inner = slice(batch.start - span.start, batch.stop - span.start)
        p_right[batch] = posteriors[starts[inner]]
        for wrong in np.flatnonzero((1 - p_right[batch] >= min_probability) & (sizes[inner] > 1)).tolist():
            token, start, size = batch.start + wrong, starts[inner][wrong], sizes[inner][wrong]
            place = start + 1 + posteriors[start + 1 : start + size].argmax()
            row, rank = rows[place], ranks[place]
            if meant := self.vocabulary.spelling(lists.splits.get((row, rank), [lists.firsts[row, rank]])):
                yield token, self._finding(token, token, meant, posteriors[place], 1 - p_right[token])

    def joins(self, p_right: Floats, min_probability: float) -> Iterator[tuple[int, Finding]]:
        """The pairs of tokens that are one word with a space in it, by the number of the first."""
        tokens, vocabulary, ids = self.tokens, self.vocabulary, self.ids[self.tokens.types]
        plain = np.array([word[1:] == word[1:].lower() for word in tokens.spellings]) & self.native
        plain &= (self.ids < 0) | (vocabulary.statuses[self.ids] != PROTECTED)
        lower = np.array([word.islower() and word != _CLITIC for word in tokens.spellings])
        second = np.flatnonzero(tokens.adjacent & self.checked & (self.left_lifts <= 1) & lower[tokens.types])
        second = second[plain[tokens.types[second - 1]] & plain[tokens.types[second]]]
        halves = zip(tokens.types[second - 1].tolist(), tokens.types[second].tolist(), strict=True)
        joined = vocabulary.find([self.folded[a] + self.folded[b] for a, b in halves])
        second, joined = second[vocabulary.in_dictionary(joined)], joined[vocabulary.in_dictionary(joined)]
        first, after = second - 1, np.minimum(second + 1, len(ids) - 1)

        priors = self.lists.joints[tokens.types[[first, second]], 0].prod(axis=0)
        apart = priors * self.left_lifts[first] * self.left_lifts[second] * self.right_lifts[second]
        together = self._priors(joined) * self.rates[first] * _EXTRA_SPACE
        together *= np.where(tokens.adjacent[first], self.model.bigrams.lifts(ids[first - 1], joined), 1)
        together *= np.where(tokens.adjacent[after], self.model.bigrams.lifts(joined, ids[after]), 1)
        odds = together / apart * np.maximum(p_right[first] * p_right[second], 1e-15)  # Against all else they may be.
        last = -1
        for token, word, posterior in zip(first.tolist(), joined.tolist(), odds / (1 + odds), strict=True):
            if posterior >= max(min_probability, 0.5) and token > last and (meant := vocabulary.spelling([word])):
                last = token + 1
                yield token, self._finding(token, last, meant, posterior, posterior)

    def _finding(self, first: int, last: int, meant: str, posterior: float, p_wrong: float) -> Finding:
        tokens = self.tokens
        start, stop = tokens.offsets[first], tokens.offsets[last] + len(tokens.spellings[tokens.types[last]])
        suggestion = match_case(tokens.spellings[tokens.types[first]], meant)
        place = int(tokens.documents[first]), int(start), int(stop - start)
        return Finding(*place, suggestion, float(posterior), float(p_wrong), first)


def _group(words: list[str]) -> Integers:
    """Numbers the words, with the same number for equal words."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(word, len(numbers)) for word in words])
