"""The base of every result: it describes itself as blocks, and so can be printed or shown in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field

from pusu.base.translation import current_language, language
from pusu.display.blocks import Block


@dataclass(frozen=True)
class Result(ABC):
    """A result that is displayed in the language of the call that made it."""

    _lang: str = field(default_factory=current_language, kw_only=True, repr=False, compare=False)

    @abstractmethod
    def _blocks(self) -> Iterable[Block]: ...

    def __str__(self) -> str:
        return self._text(colour=False)

    def _text(self, colour: bool) -> str:
        from pusu.display.terminal import as_text

        with language(self._lang):
            return as_text(self._blocks(), colour)

    def _repr_html_(self) -> str:
        from pusu.display.html import notebook_cell

        with language(self._lang):
            return notebook_cell(self._blocks())
