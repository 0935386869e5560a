"""What happens to a cell that should be a number, a date or a time, and is not."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pusu.base.errors import PusuError, PusuWarning, option
from pusu.base.translation import sentences, tr, translatable
from pusu.data import limits
from pusu.data.column import Column, as_strings
from pusu.data.schema import PARSED_TYPES
from pusu.data.table import TableReader

_PROBLEMS = {
    "number": translatable("{cell}, which is not a number."),
    "date": translatable("{cell}, which is not a date."),
    "time": translatable("{cell}, which is not a time of day."),
}


class InvalidCells:
    """Counts a table's invalid cells as its blocks pass. A few are missing, with a warning, and more are refused."""

    def __init__(self, table: TableReader | None, allowed_share: float = limits.MAX_INVALID_SHARE) -> None:
        self._table, self._allowed_share = table, allowed_share
        self._invalid, self._filled = Counter[str](), Counter[str]()

    def check(self, columns: Iterable[Column], done: float = 1.0) -> None:
        """Checks one block. `done` is the share of the table read so far, from which its size is estimated."""
        for column in columns:
            if column.format.type not in PARSED_TYPES:
                continue
            values, invalid_rows = column.parsed
            self._filled[column.name] += len(values)  # Blanks are counted only where they matter.
            if not len(invalid_rows):
                continue
            rows, problem = unexcused_rows(column), _PROBLEMS[column.format.type]
            self._filled[column.name] -= int(np.isnan(values).sum()) - len(rows)
            self._invalid[column.name] += len(rows)
            if len(rows) and self._invalid[column.name] > self._allowed_share * self._filled[column.name] / (done or 1):
                options = {"missing": option("missing"), "kinds": option("kinds")}
                remedy = tr(
                    "Correct it, mark it as missing with {missing}, or train with another kind for the column "
                    "({kinds})."
                )
                raise PusuError(sentences(tr(problem, cell=column.describe(int(rows[0]))), remedy.format(**options)))
            if self._table is None:
                continue
            first = tr(problem, cell=column.describe(int(invalid_rows[0])))
            message = sentences(first, tr("Such cells in the column are read as missing."))
            self._table.warn_once(message, PusuWarning, topic=f"invalid {column.name}")


def unexcused_rows(column: Column) -> NDArray[np.int64]:
    """The rows with invalid cells, except for infinities and for cells that training also read as missing."""
    if not len(rows := column.parsed.invalid_rows):
        return rows
    cells = as_strings(column.cells[rows]).str.strip_chars()
    excused = cells.str.contains(r"(?i)^[+−-]?(?:inf|infinity|∞)$") | cells.is_in(list(column.format.tolerated))
    return rows[np.flatnonzero(~excused.fill_null(False).to_numpy())]
