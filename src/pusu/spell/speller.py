"""`Speller` and its results."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pusu.base.errors import PusuError, option
from pusu.base.files import PathLike
from pusu.base.parallel import even_slices
from pusu.base.translation import tr
from pusu.spell import index_cache
from pusu.spell.documents.document import Document, read_document
from pusu.spell.documents.tokens import match_case
from pusu.spell.fixing import Correction, apply_corrections
from pusu.spell.model.hypotheses import AS_TYPED, ChannelModel
from pusu.spell.model.vocabulary import PROTECTED
from pusu.spell.review import MIN_PROBABILITY, Review, review_project

_QUERY_ERROR_RATE = 0.25  # The prior probability of an error in a word given to `suggest`,
_PROTECTED_ERROR_RATE = 1e-4  # unless it is on their own list, or is a regional spelling.
_WORDS_TO_COMPILE = 1000  # For fewer, loading Numba takes longer than it saves.


@dataclass(frozen=True)
class Suggestion:
    """A word that may have been meant: P(word), P(typed | word) and P(word | typed)."""

    word: str
    prior: float
    likelihood: float
    posterior: float


class Speller:
    """Corrects spelling by Bayes' rule. Get one from `english`, `load` or `train`. It is safe to share between threads.

    >>> Speller.english().fix("Teh adress is wrong.")
    'The address is wrong.'
    """

    def __init__(self, _model: ChannelModel) -> None:
        self._model = _model

    def __repr__(self) -> str:
        return f"<Speller of {len(self):,} words>"

    def __len__(self) -> int:
        return len(self._model.vocabulary.words) - 1

    @staticmethod
    @cache
    def english() -> "Speller":
        """The speller that comes with pusu. British and American spellings are both right."""
        return Speller(index_cache.load(Path(__file__).with_name("english.speller")))

    @classmethod
    def load(cls, path: PathLike) -> "Speller":
        from pusu.spell import storage

        return cls(storage.load(path))

    @classmethod
    def train(
        cls,
        texts: str | Iterable[str],
        *,
        typos: Iterable[tuple[str, str]] = (),
        base: "Speller | None" = None,
        min_count: int = 1,
    ) -> "Speller":
        """Counts the words of some texts, and the edits in (typed, intended) pairs, alone or on top of `base`.

        A word that comes fewer than `min_count` times is not learned.
        """
        from pusu.spell import training

        return cls(training.train_model(_strings(texts), typos, base._model if base else None, min_count))

    def save(self, path: PathLike) -> None:
        from pusu.spell import storage

        storage.save(self._model, path)

    def with_words(self, words: Iterable[str]) -> "Speller":
        """A speller that also suggests these words, and never replaces them."""
        from pusu.spell import training

        return Speller(training.with_words(self._model, _strings(words)))

    def suggest(self, word: str, *, limit: int = 5) -> list[Suggestion]:
        """What may have been meant, best first. A known word is among its own suggestions.

        The posteriors fall short of 1 by the share of the other candidates, and of the word's being right but unknown.
        """
        return self.suggest_many([word], limit=limit)[0]

    def suggest_many(self, words: Iterable[str], *, limit: int = 5) -> list[list[Suggestion]]:
        """`suggest` for each word, many times faster than one by one."""
        if limit < 1:
            raise PusuError(tr("{name} is {value}, but must be 1 or more.", name=option("limit"), value=limit))
        typed = [word.strip() for word in _strings(words)]
        return [answer for span in even_slices(len(typed), 20_000) for answer in self._suggestions(typed[span], limit)]

    def _suggestions(self, typed: list[str], limit: int) -> Iterator[list[Suggestion]]:
        vocabulary = self._model.vocabulary
        hypotheses = self._model.hypotheses(typed, compiled=len(typed) >= _WORDS_TO_COMPILE)
        prior = hypotheses.priors
        own = hypotheses.words[:, [AS_TYPED]]
        rate = np.where((own >= 0) & (vocabulary.statuses[own] == PROTECTED), _PROTECTED_ERROR_RATE, _QUERY_ERROR_RATE)
        likelihood = hypotheses.likelihoods * np.where(np.arange(prior.shape[1]) == AS_TYPED, 1 - rate, rate)
        joint = prior * likelihood
        evidence = joint.sum(axis=1, keepdims=True)
        posterior = joint / evidence

        shown = np.where(vocabulary.in_dictionary(hypotheses.words), posterior, 0)
        spelling = cache(vocabulary.spelling)
        order = np.argsort(-shown, axis=1, kind="stable")
        for row, word in enumerate(typed):
            suggestions: list[Suggestion] = []
            for column in order[row].tolist() if vocabulary.shares_letters(word) else ():
                if len(suggestions) == limit or not shown.item(row, column):
                    break
                if meant := spelling(hypotheses.parts(row, column)) or word * (column == AS_TYPED):
                    figures = prior.item(row, column), likelihood.item(row, column), shown.item(row, column)
                    suggestions.append(Suggestion(match_case(word, meant), *figures))
            yield suggestions

    def check(self, text: str, *, min_probability: float = MIN_PROBABILITY) -> list[Correction]:
        """The words that are wrong with at least this probability, in order, each with its likeliest correction.

        They include some that `fix` leaves, because it is less sure of them or of what was meant.
        """
        return self.check_many({"": text}, min_probability=min_probability)[""]

    def check_many(
        self, documents: Mapping[str, str], *, min_probability: float = MIN_PROBABILITY
    ) -> dict[str, list[Correction]]:
        """`check` for the files of one project, given as a mapping from each file's name to its text.

        The name says the format. A word that recurs in the project, or is a name in its code, is probably meant.
        """
        review = self._noted_review(documents, min_probability)
        return {name: [each.correction for each in found] for name, found in review.proposals.items()}

    def fix(self, text: str, *, min_probability: float | None = None) -> str:
        """The text, with the corrections that pusu is sure of. Nothing else changes.

        With `min_probability`, it makes every correction that is at least that probable.
        """
        return self.fix_many({"": text}, min_probability=min_probability)[""]

    def fix_many(self, documents: Mapping[str, str], *, min_probability: float | None = None) -> dict[str, str]:
        """`fix` for the files of one project, which are given as to `check_many`.

        A correction that could break something, such as a link or a table, is not made, and is named in a warning.
        """
        review = self._noted_review(documents, min_probability)
        return {name: apply_corrections(text, review.safe_corrections(name)) for name, text in documents.items()}

    def _noted_review(self, texts: Mapping[str, str], min_probability: float | None) -> Review:
        if not isinstance(texts, Mapping):
            kind = type(texts).__name__
            raise PusuError(tr("expected a mapping from file names to texts, but got {kind}.", kind=kind))
        for text in texts.values():
            if not isinstance(text, str):
                raise PusuError(tr("the text must be a str, not {kind}.", kind=type(text).__name__))
        review = self._review(texts, map(read_document, map(str, texts), texts.values()), min_probability)
        review.note_not_read(texts)
        review.note_foreign(texts)
        return review

    def _review(self, texts: Mapping[str, str], documents: Iterable[Document], min_probability: float | None) -> Review:
        """Checks parsed documents. The command calls this too, with documents that other processes have parsed."""
        if min_probability is not None and not 0 < min_probability <= 1:
            name = option("min_probability")
            raise PusuError(
                tr("{name} is {value}, but must be above 0 and at most 1.", name=name, value=min_probability)
            )
        return review_project(self._model, texts, documents, min_probability)


def _strings(values: str | Iterable[str]) -> Iterator[str]:
    for value in [values] if isinstance(values, str) else values:
        if not isinstance(value, str):
            kind, shown = type(value).__name__, f"{value!r:.40}"
            raise PusuError(
                tr("expected text, but got {kind}: {value}. Give a str, or several.", kind=kind, value=shown)
            )
        yield value
