"""Counting a user's text and typos, alone or on top of another speller's counts."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from pusu.base.errors import PusuError, listed, note, option
from pusu.base.formatting import printable
from pusu.base.translation import tr
from pusu.spell.documents.document import read_document
from pusu.spell.documents.tokens import Tokens, is_word, tokenize, words_in
from pusu.spell.model.alphabet import MAX_WORD_LENGTH, Floats, Integers, fold
from pusu.spell.model.bigrams import Bigrams
from pusu.spell.model.edit_counts import EditCounts
from pusu.spell.model.hypotheses import AS_TYPED, SPLIT, ChannelModel
from pusu.spell.model.vocabulary import PROTECTED, SENTENCE_BOUNDARY, SUGGESTED, Vocabulary

# The base has about a billion words, so the user's counts are scaled up: n words get n / (n + this many) times
# the total weight of the base.
_HALF_WEIGHT_WORDS = 100_000
_HALF_WEIGHT_TYPOS = 500
_MIN_TRUSTED_COUNT = 3  # A word that the base would correct is learned only if it comes this often.
_CORPUS_ERROR_RATE = 0.01  # The assumed fraction of typos in the training text.
_PERSONAL_PRIOR = 2e-6  # Added to the prior of a word on the user's own list.


class _CorpusCounts:
    """Unigram and bigram counts. Word ids are given in order of appearance."""

    def __init__(self) -> None:
        self.ids = {SENTENCE_BOUNDARY: 0}
        self.spellings: Counter[str] = Counter()
        self.openings: Counter[str] = Counter()
        self.pairs = [np.zeros(0, np.int64)]  # The first word's id in the high half, the second's in the low.

    def add(self, tokens: Tokens) -> None:
        for counter, types in (self.spellings, tokens.types), (self.openings, tokens.types[tokens.starts_sentence]):
            counts = np.bincount(types, minlength=len(tokens.spellings)).tolist()
            counter.update(dict(zip(tokens.spellings, counts, strict=True)))
        numbers = [self.ids.setdefault(fold(word), len(self.ids)) for word in tokens.spellings]
        words = np.array(numbers, np.int64)[tokens.types]
        inner = (words[:-1] << 32 | words[1:])[tokens.adjacent[1:]]
        self.pairs.append(np.concatenate([inner, words[tokens.starts_sentence], words[tokens.ends_sentence] << 32]))

    def words(self) -> dict[str, int]:
        """Each word's count, under lower case unless it was never written so and has a capital in mid-sentence."""
        counts: Counter[str] = Counter()
        usual: dict[str, str] = {}
        for spelling, count in self.spellings.most_common():
            word = fold(spelling)
            counts[word] += count
            if spelling.islower():
                usual[word] = word
            elif count > self.openings[spelling]:
                usual.setdefault(word, spelling)
        return {usual.get(word, word): count for word, count in counts.most_common() if len(word) <= MAX_WORD_LENGTH}

    def bigrams_in(self, vocabulary: Vocabulary) -> tuple[Integers, Integers, Floats]:
        numbers = np.concatenate([[0], vocabulary.find(list(self.ids)[1:])])
        pairs, counts = np.unique(np.concatenate(self.pairs), return_counts=True)
        firsts, seconds = numbers[pairs >> 32], numbers[pairs & 0xFFFFFFFF]
        kept = (firsts >= 0) & (seconds >= 0)
        return firsts[kept], seconds[kept], counts[kept].astype(np.float64)


def train_model(
    texts: Iterable[str], typos: Iterable[tuple[str, str]], base: ChannelModel | None, min_count: int
) -> ChannelModel:
    pairs = _word_pairs(typos)
    corpus = _CorpusCounts()
    for text in texts:
        corpus.add(tokenize([(text, read_document("", text).masked)]))
    seen = corpus.words()
    mistakes = {typed for typed, _ in pairs}
    counts = {
        word: count
        for word, count in seen.items()
        if count >= min_count and (count >= _MIN_TRUSTED_COUNT or fold(word) not in mistakes)
    }
    if not counts and not pairs:
        if seen:
            raise PusuError(
                tr(
                    "the text has no word that occurs as often as {option}. Lower it, or give more text.",
                    option=option("min_count", min_count),
                )
            )
        raise PusuError(tr("the text has no word to learn. Give prose in a language that puts spaces between words."))
    if base:
        counts = _without_typos(counts, base)
        weight = max(1.0, base.vocabulary.total / (sum(counts.values()) + _HALF_WEIGHT_WORDS))
        typo_weight = max(1.0, base.edits.n_typos() / (len(pairs) + _HALF_WEIGHT_TYPOS))
        unseen = 0.0
    else:
        base, weight, typo_weight = ChannelModel(Vocabulary.empty(), EditCounts.of({}, {}), Bigrams.empty()), 1.0, 1.0
        # The Good-Turing estimate: unseen words are about as frequent as all the words that were seen once.
        unseen = 1.0 + sum(count for count in seen.values() if count == 1 or count < min_count)
    vocabulary = base.vocabulary.plus({word: weight * count for word, count in counts.items()}, SUGGESTED, unseen)
    intended = [word for _, word in pairs]
    missing = compress(intended, ~vocabulary.in_dictionary(vocabulary.find(intended)))
    vocabulary = vocabulary.plus(dict.fromkeys(missing, weight), SUGGESTED)
    bigrams = base.bigrams.plus(*corpus.bigrams_in(vocabulary), len(vocabulary.words), weight)
    return ChannelModel(vocabulary, base.edits.plus(pairs, typo_weight), bigrams)


def with_words(model: ChannelModel, entries: Iterable[str]) -> ChannelModel:
    """The model with some words added that are never corrected. An entry such as "Baden-Württemberg" adds each part."""
    words = {fold(word): word for word in words_in("\n".join(entries))}.values()
    counts = dict.fromkeys(words, max(1.0, _PERSONAL_PRIOR * model.vocabulary.total))
    return replace(model, vocabulary=model.vocabulary.plus(counts, PROTECTED))


def _word_pairs(typos: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    pairs, others = [], []
    for pair in typos.items() if isinstance(typos, Mapping) else typos:
        match pair:
            case (str(typed), str(intended)) if not is_word(fold(typed)) or not is_word(fold(intended)):
                others.append(printable(f"{typed:.40} -> {intended:.40}"))
            case (str(typed), str(intended)):
                pairs.append((fold(typed), fold(intended)))
            case _:
                raise PusuError(tr('a typo must be a pair such as ("teh", "the"), not {value}.', value=repr(pair)[:40]))
    if others:
        note(tr("left out the typos in which either side is not a single word: {typos}", typos=listed(others, 3)))
    return [(typed, intended) for typed, intended in pairs if typed != intended]


def _without_typos(counts: dict[str, int], base: ChannelModel) -> dict[str, int]:
    """The counts, without the rare words that the base speller takes for typos."""
    rare = [word for word, count in counts.items() if count < _MIN_TRUSTED_COUNT and word.islower()]
    new = list(compress(rare, ~base.vocabulary.in_dictionary(base.vocabulary.find(rare))))
    hypotheses = base.hypotheses(new, min_odds=1.0)
    joints = hypotheses.priors * hypotheses.likelihoods
    typos = dict.fromkeys(compress(new, _CORPUS_ERROR_RATE * joints[:, SPLIT:].sum(axis=1) > joints[:, AS_TYPED]))
    if typos:
        note(tr("left out as likely typos: {words}. Put any that are right on your word list.", words=listed(typos)))
    return {word: count for word, count in counts.items() if word not in typos}
