"""One run of the speller over a project's files: what is wrong in each, and what was not read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import compress, groupby

import numpy as np

from pusu.base.errors import listed, note
from pusu.base.formatting import printable
from pusu.base.progress import track
from pusu.base.translation import tr, translatable
from pusu.spell.correction import Finding, find_errors
from pusu.spell.documents.document import Document, NotRead
from pusu.spell.documents.tokens import count_unspaced, tokenize
from pusu.spell.fixing import Correction, Obstacle, Obstacles, Proposal, in_single_quotes
from pusu.spell.foreign_text import MOSTLY_FOREIGN, is_english
from pusu.spell.model.hypotheses import ChannelModel
from pusu.spell.terms import ProjectTerms

MIN_PROBABILITY = 0.6  # `check` lists a word whose probability of being wrong is at least this.

# For `fix`: the probability that the word is wrong, and that its correction is the right one. In a letter, a wrong
# change costs about three times as much as a typo that is left. In a repository it costs far more.
_SURE, _SURE_IF_TECHNICAL = (0.75, 0.6), (0.97, 0.92)

# Text is treated as technical if there is code in it or beside it, or if it has so few typos that a strange word is
# probably meant.
_MUCH_CODE, _SOME_CODE = 0.05, 10  # Words of code for each word of prose, and a number that any text may have.
_WELL_EDITED = 0.005  # The share of words that are wrong.

_STRAY_APOSTROPHE = re.compile("['’](?!['’])")
_NOT_READ = {
    NotRead.DATA: translatable("did not read {files}: files of that kind hold data, not prose."),
    NotRead.GENERATED: translatable(
        "did not read {files}: a file that says it is generated should be corrected at its source."
    ),
    NotRead.BROKEN_NOTEBOOK: translatable(
        "did not read {files}: a notebook must be valid JSON, in Jupyter's format 4."
    ),
}
_OBSTACLE_MESSAGES = {
    Obstacle.UNKNOWN_FORMAT: translatable(
        "{word} was not changed, because pusu doesn't know this file's format. If it is plain text, give it on "
        "standard input."
    ),
    Obstacle.NOT_PARSED: translatable(
        "{word} was not changed, because pusu can't be sure that it is prose, and not code."
    ),
    Obstacle.LINK_TARGET: translatable("{word} was not changed, because a link refers to this heading."),
    Obstacle.LAYOUT: translatable("{word} was not changed, because its table or underline would no longer be aligned."),
    Obstacle.STRING: translatable("{word} was not changed, because an apostrophe would end the quotes around it."),
}


@dataclass(frozen=True)
class Review:
    """The result of checking a project. Its dicts are keyed by file name."""

    documents: dict[str, Document]
    proposals: dict[str, list[Proposal]]
    foreign: list[str]  # The files of which much is in another language.
    is_english: bool
    obstacles: Obstacles

    def safe_corrections(self, name: str) -> list[Correction]:
        """The corrections that `fix` makes in a file. It notes those that it is sure of, but must not make."""
        return [each.correction for each in self.proposals[name] if each.is_sure and self.is_safe(name, each)]

    def is_safe(self, name: str, proposal: Proposal) -> bool:
        """Whether the correction can be made. If it can't, a note says why."""
        if obstacle := self.obstacles.find(proposal):
            note(tr(_OBSTACLE_MESSAGES[obstacle], word=describe(name, proposal.correction)))
        return not obstacle

    def note_not_read(self, names: Iterable[str]) -> None:
        for reason, message in _NOT_READ.items():
            if files := [name for name in names if self.documents[name].not_read is reason]:
                note(tr(message, files=_listed(files)))

    def note_foreign(self, names: Iterable[str]) -> None:
        if files := _listed(sorted(set(names).intersection(self.foreign))):
            note(
                tr("did not check the text that isn't English in {files}.", files=files)
                if self.is_english
                else tr("did not check the text that isn't in this speller's language in {files}.", files=files)
            )


def describe(name: str, correction: Correction) -> str:
    return printable("{}:{line}:{column}: {typed} -> {suggestion}".format(name or "-", **vars(correction)))


def _listed(names: list[str]) -> str:
    return listed((tr("the text given") if name in ("", "-") else printable(str(name)) for name in names), 3)


def review_project(
    model: ChannelModel, texts: Mapping[str, str], documents: Iterable[Document], min_probability: float | None
) -> Review:
    """Checks the texts, whose parsed forms are `documents`.

    A `min_probability` replaces the default thresholds for both `check` and `fix`.
    """
    read: dict[str, Document] = {}

    def reading() -> Iterator[Document]:
        for name, document in zip(texts, documents, strict=True):
            read[name] = document
            yield document
            advance(len(texts[name]))

    model.prepare()
    with track(tr("Checking"), sum(map(len, texts.values()))) as advance:
        tokens = tokenize((document.text, document.masked) for document in reading())
        errors = find_errors(model, tokens, threshold := min_probability or MIN_PROBABILITY)
    is_technical = (
        errors.rate < _WELL_EDITED
        or tokens.code_words.total() > _MUCH_CODE * len(tokens.types) + _SOME_CODE
        or any(document.is_program for document in read.values())
    )
    sure = (min_probability, min_probability) if min_probability else _SURE_IF_TECHNICAL if is_technical else _SURE
    names, terms = list(texts), ProjectTerms(model.vocabulary, tokens)
    proposals: dict[str, list[Proposal]] = {name: [] for name in names}
    for number, findings in groupby(errors.findings, lambda finding: finding.document):
        name, document = names[number], read[names[number]]
        weighed = [terms.weigh(finding, document.text, is_technical) for finding in findings]
        if wrong := [finding for finding in weighed if finding.p_wrong >= threshold]:
            proposals[name] = list(_proposals(texts[name], document, wrong, *sure))
    words, foreign_words = (np.bincount(tokens.documents, each, len(texts)) for each in (None, errors.is_foreign))
    unspaced = np.array([count_unspaced(document.masked) // 2 for document in read.values()])  # About two to a word.
    foreign = list(compress(names, foreign_words + unspaced > MOSTLY_FOREIGN * (words + unspaced)))
    return Review(read, proposals, foreign, is_english(model.vocabulary), Obstacles(read.values()))


def _proposals(
    file_text: str, document: Document, findings: list[Finding], min_wrong: float, min_posterior: float
) -> Iterator[Proposal]:
    text, places = document.text, _Places(file_text)
    apostrophe = "’" if text.count("’") > text.count("'") and not document.is_program else "'"
    for finding in findings:
        start, stop = finding.offset, finding.offset + finding.length
        if document.is_code(start):
            continue
        if "'" in finding.suggestion and _STRAY_APOSTROPHE.match(text, stop) and not in_single_quotes(text, start):
            stop += 1  # The apostrophe of doesnt' is the one that the word lacks.
        offset, end = document.file_offset(start), document.file_offset(stop)
        suggestion = finding.suggestion.replace("'", apostrophe)
        correction = Correction(
            *places.line_and_column(offset), offset, file_text[offset:end], suggestion, finding.posterior
        )
        is_sure = finding.p_wrong >= min_wrong and finding.posterior >= min_posterior
        yield Proposal(correction, is_sure, start, document)


class _Places:
    """Finds the lines and columns of ascending offsets."""

    def __init__(self, text: str) -> None:
        self._text = text.replace("\r\n", " \n").replace("\r", "\n") if "\r" in text else text
        self._line, self._offset, self._line_start = 1, 0, int(text.startswith("\ufeff"))

    def line_and_column(self, offset: int) -> tuple[int, int]:
        self._line += self._text.count("\n", self._offset, offset)
        self._line_start = self._text.rfind("\n", self._offset, offset) + 1 or self._line_start
        self._offset = offset
        return self._line, offset - self._line_start + 1
