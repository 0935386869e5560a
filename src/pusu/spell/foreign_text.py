"""Finding the text that is in another language than the speller's, by naive Bayes.

P(language | words) ∝ P(language | document) · Π P(word | language). This is worked out for each paragraph, and then for
each sentence and each run of unknown words, since an English paragraph may quote another language.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pusu.spell.documents.tokens import Tokens
from pusu.spell.model.alphabet import MAX_WORD_LENGTH, Bools, Floats, Integers, ranges
from pusu.spell.model.languages import load_languages
from pusu.spell.model.vocabulary import Vocabulary

MOSTLY_FOREIGN = 0.3  # A document with more than this share of foreign words is taken for a translation.

_MARGIN_IN_TRANSLATION = (
    5.0  # There, text is checked only if the log odds are this much in favour of the speller's language.
)
_FOREIGN_PRIOR = 1e-4  # For each other language, in a document that shows no sign of it.
_PRIOR_PSEUDOCOUNT = 20  # In words.
_LOAN_WORDS = 0.03  # The share of a foreign text that is in the speller's language: terms, names and quotations.
_TYPO_RATE = 0.05
_MAX_EVIDENCE = 8.0  # The most that one word adds to the log odds.
_MAX_EVIDENCE_IF_SHORT = {1: 0.0, 2: 3.0, 3: 5.0}  # By its length.
_MAX_EVIDENCE_IF_IN_CODE = 1.5  # For a word that is at least as common in the code as in the prose.
_OTHER_SCRIPT_EVIDENCE = 5.0
_CLEARLY_FOREIGN = 30.0  # Log odds.
_MIN_OVERLAP = 0.1  # A speller is of a language if their word frequencies have about this much in common.


class ForeignText:
    """Decides which tokens are in another language.

    `folded` has the words of `tokens.spellings`, and `ids` their indices in the vocabulary.
    """

    def __init__(self, vocabulary: Vocabulary, tokens: Tokens, folded: list[str], ids: Integers) -> None:
        words = [word[:MAX_WORD_LENGTH] for word in folded]
        self._tokens, self._unknown = tokens, ~vocabulary.in_dictionary(ids)
        self._own = vocabulary.priors[ids]
        if len(rows := np.flatnonzero(ids < 0)):
            self._own[rows] = vocabulary.priors_by_letters([words[row] for row in rows.tolist()]) + 1e-300
        others = load_languages().log_likelihoods([_without_article(word) if "'" in word else word for word in words])
        self._others = others[:, _other_languages(vocabulary)]
        for row in [row for row, word in enumerate(words) if word >= "\u0250" and not "\u1e00" <= word < "\u1f00"]:
            is_native = vocabulary.is_native(words[row])  # The word is in another script than the Latin.
            self._others[row] = np.log(self._own[row]) + (-np.inf if is_native else _OTHER_SCRIPT_EVIDENCE)
        # A short word, or a name in the code, fits some language by chance.
        self._max_evidence = np.array([_MAX_EVIDENCE_IF_SHORT.get(len(word), _MAX_EVIDENCE) for word in words])
        in_code = np.array([tokens.code_words.get(word, 0) for word in words]) >= np.bincount(tokens.types)
        self._max_evidence[in_code] = np.minimum(self._max_evidence[in_code], _MAX_EVIDENCE_IF_IN_CODE)
        self._evidence = _evidence(self._others, self._own, self._max_evidence)
        self._first_log_odds = _log_odds(tokens, self._evidence, self._unknown)

    def clearly_foreign(self) -> Bools:
        """Which tokens are so clearly foreign that there is no need to consider them as typos."""
        return self._first_log_odds > _CLEARLY_FOREIGN

    def foreign(self, as_typos: Floats) -> Bools:
        """Whether each token is foreign. `as_typos` has, for each spelling, Σ P(word) · P(spelling | word, a typo)."""
        tokens, rows = self._tokens, np.flatnonzero(as_typos)
        own = self._own[rows] + _TYPO_RATE * as_typos[rows]
        self._evidence[rows] = _evidence(self._others[rows], own, self._max_evidence[rows])
        log_odds = _log_odds(tokens, self._evidence, self._unknown)
        is_translation = np.bincount(tokens.documents, log_odds > 0) > MOSTLY_FOREIGN * np.bincount(tokens.documents)
        return (log_odds > -_MARGIN_IN_TRANSLATION * is_translation[tokens.documents]) | self.clearly_foreign()


def _evidence(others: NDArray[np.float32], own: Floats, most: Floats) -> NDArray[np.float32]:
    """[word, language]: log P(word | that language) - log P(word | the speller's)."""
    log_ratios = np.minimum(others - np.log(own).astype(np.float32)[:, None], most.astype(np.float32)[:, None])
    log_ratios = np.maximum(log_ratios, -_MAX_EVIDENCE)
    evidence: NDArray[np.float32] = np.log(np.exp(log_ratios) + np.float32(_LOAN_WORDS))
    return evidence


def is_english(vocabulary: Vocabulary) -> bool:
    return "en" in load_languages().names[~_other_languages(vocabulary)]


def _without_article(word: str) -> str:
    """Removes an elided article, because wordfreq counts l'école as two words."""
    _, apostrophe, rest = word.rpartition("'")
    return rest if apostrophe and len(rest) > 2 else word


@lru_cache(maxsize=1)
def _other_languages(vocabulary: Vocabulary) -> Bools:
    """Which known languages are not the speller's own, judging by its commonest words."""
    common = np.flatnonzero(vocabulary.counts > vocabulary.total / 5000)
    if not len(common):
        return np.ones(len(load_languages().names), np.bool_)
    likelihoods = np.exp(load_languages().log_likelihoods([vocabulary.folded(word) for word in common.tolist()]))
    overlaps = np.minimum(likelihoods, vocabulary.priors[common, None]).sum(axis=0)
    others: Bools = overlaps < max(_MIN_OVERLAP, overlaps.max() / 2)
    return others


def _log_odds(tokens: Tokens, evidence: NDArray[np.float32], unknown: Bools) -> Floats:
    """For each token, the highest log odds of another language in the paragraph, sentence and run that it is in."""
    log_priors = np.full((tokens.documents[-1] + 1, evidence.shape[1]), np.log(_FOREIGN_PRIOR))
    best = evidence.max(axis=1)[tokens.types]

    def scores(groups: Integers, min_size: int = 1) -> tuple[Integers, Integers, Floats]:
        """The first token and the size of each group that may be foreign, and its log odds for each language."""
        starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
        sizes, documents = np.diff(starts, append=len(groups)), tokens.documents[starts]
        # Most groups are ruled out even if each word is given the language that suits it best.
        possible = np.add.reduceat(best, starts) + log_priors.max(axis=1)[documents] > -_MARGIN_IN_TRANSLATION
        possible &= sizes >= min_size
        starts, sizes = starts[possible], sizes[possible]
        by_token = evidence.T[:, tokens.types[ranges(starts, sizes)]]
        sums = np.add.reduceat(np.ascontiguousarray(by_token), np.cumsum(sizes) - sizes, axis=1)
        return starts, sizes, sums.T + log_priors[documents[possible]]

    # A first pass over the paragraphs shows how much of each document is in each language.
    starts, sizes, log_odds = scores(tokens.paragraphs)
    words = np.zeros(log_priors.shape)
    np.add.at(words, (tokens.documents[starts], log_odds.argmax(axis=1)), sizes * (log_odds.max(axis=1) > 0))
    own_words = np.bincount(tokens.documents) - words.sum(axis=1)
    words += _PRIOR_PSEUDOCOUNT * words.sum(axis=0) / len(tokens.types)  # A short document resembles its project.
    log_priors = np.log(_FOREIGN_PRIOR + words / (own_words[:, None] + _PRIOR_PSEUDOCOUNT))

    in_run = unknown[tokens.types]
    runs = np.cumsum(~(in_run & np.roll(in_run, 1) & tokens.adjacent), dtype=np.int64)
    highest = np.full(len(tokens.types), -np.inf)
    for starts, sizes, log_odds in (scores(tokens.paragraphs), scores(tokens.sentences), scores(runs, 2)):
        rows = ranges(starts, sizes)
        highest[rows] = np.maximum(highest[rows], np.repeat(log_odds.max(axis=1), sizes))
    return highest
