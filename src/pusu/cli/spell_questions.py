"""`pusu spell fix --interactive`: asking about each word."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import click

from pusu.base.formatting import printable, width
from pusu.base.translation import tr
from pusu.spell import Correction, Speller
from pusu.spell.documents.text_file import TextFile
from pusu.spell.documents.tokens import is_word
from pusu.spell.fixing import Proposal
from pusu.spell.review import Review, describe

_N_CHOICES = 5
_CONTEXT = 35  # Characters shown on either side of the word.


class Questions:
    """Asks the user about corrections.

    Questions go to standard error, so that a diff can be piped. The end of the input is the same as `q`.
    """

    def __init__(self, speller: Speller, review: Review, word_list: Path) -> None:
        self._speller, self._review, self._word_list = speller, review, word_list
        self._added: set[str] = set()
        self.has_quit = False

    def choose(self, name: str, proposals: Iterable[Proposal]) -> list[Correction]:
        """The corrections that the user wants in one file."""
        chosen = []
        for proposal in proposals:
            if self.has_quit or proposal.correction.typed.lower() in self._added:
                continue
            if self._review.is_safe(name, proposal) and (word := self._ask(name, proposal)):
                answer = replace(proposal, correction=replace(proposal.correction, suggestion=word))
                if self._review.is_safe(name, answer):
                    chosen.append(answer.correction)
        return chosen

    def _ask(self, name: str, proposal: Proposal) -> str | None:
        typed = proposal.correction.typed
        others = [each.word for each in self._speller.suggest(typed) if each.word.lower() != typed.lower()]
        words = list(dict.fromkeys([proposal.correction.suggestion, *others]))[:_N_CHOICES]
        choices = {str(number): word for number, word in enumerate(words, 1)}
        click.echo(f"\n{describe(name, proposal.correction)}\n{_in_context(proposal)}", err=True)
        click.echo("  " + "  ".join(f"[{number}] {word}" for number, word in choices.items()), err=True)
        while True:
            answer = self._read(
                tr("[y] take it, [n] skip, [e] type another, [a] add to the word list, [q] quit:")
            ).lower()
            if answer in ("y", "yes") or answer in choices:
                return choices.get(answer, words[0])
            if answer == "e":
                word = self._read(tr("The right word:"))
                if word and not self.has_quit and all(map(is_word, word.replace("-", " ").split(" "))):
                    return word
                click.echo(tr("Type only letters, spaces, hyphens and apostrophes."), err=True)
            elif answer == "a":
                self._add(typed)
            self.has_quit |= answer == "q"
            if self.has_quit or answer in ("n", "no", "a"):
                return None

    def _read(self, question: str) -> str:
        click.echo(question + " ", nl=False, err=True)
        line = sys.stdin.readline()
        self.has_quit |= not line
        return line.strip()

    def _add(self, word: str) -> None:
        path = self._word_list
        words = TextFile.read(str(path)) if path.exists() else TextFile(str(path), b"", "", "utf-8")
        words.replace(words.with_line(word))
        self._added.add(word.lower())
        click.echo(tr('Added "{word}" to {file}.', word=word, file=path), err=True)


def _in_context(proposal: Proposal) -> str:
    """The word's line, and a mark below the word."""
    text, start, length = proposal.document.text, proposal.place, len(proposal.correction.typed)
    before = printable(text[max(start - _CONTEXT, 0) : start].rpartition("\n")[2].lstrip().replace("\t", " "))
    rest = printable(text[start : start + length + _CONTEXT].splitlines()[0].replace("\t", " "))
    return f"  {before}{rest}\n  {' ' * width(before)}{'^' * length}"
