"""The base of mail's results. It stands in for `display.result.Result`, whose import would slow every delivery."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pusu.display.blocks import Block


class MailResult(ABC):
    @abstractmethod
    def _blocks(self) -> Iterable["Block"]: ...

    def _repr_html_(self) -> str:
        from pusu.display.html import notebook_cell

        return notebook_cell(self._blocks())
