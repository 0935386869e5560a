"""The cells of a column's table that `inspect`, the report and the server's form show."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.translation import tr
from pusu.kinds.cells import Ranges, Values
from pusu.kinds.date import Date, DatePart
from pusu.kinds.descriptions import DAY, as_column
from pusu.kinds.kind import Feature
from pusu.stats.arrays import Floats, Ints

MAX_POINTS = 256


class Points(NamedTuple):
    """The cells of a feature that `inspect` and the report show."""

    indices: Ints  # In the feature's table.
    cells: pl.Series  # A value for each, as it would stand in a table.
    rows: Floats  # Points × classes: the learned rows at each or, for a fitted distribution, the expected rows.
    numbers: Floats | None = None  # Rising, if the points have an order.
    starts: Floats | None = None  # The lowest number that each point stands for.
    names: list[str] | None = None  # A category's values, the commonest first unless they are numbers.
    discrete: bool = False  # Whether there is nothing between one point and the next.
    dated: bool = False  # Whether the numbers are seconds since 1970.
    distinct: int | None = None  # How many distinct values were learned. None for a fitted distribution.
    totals: Floats | None = None  # Each class's rows, where the points leave out rare values.
    cycle: list[str] | None = None  # The names in their natural order, such as the months.

    def cells_at(self, numbers: Floats) -> pl.Series:
        return as_column(numbers, self.dated)


def points_of(column: Feature) -> Points | None:
    """Every range of a number, or the commonest values of a category. None if there are none."""
    cells = column.cells
    if not cells.size or _is_too_sparse(column):
        return None
    if isinstance(cells, Ranges) and cells.ordered:
        dated, distinct = cells.variable.input_type == "date", None if cells.learned is None else len(cells.learned)
        return Points(
            cells.order,
            cells.examples,
            column.counts,
            cells.centres,
            cells.starts,
            None,
            cells.discrete,
            dated,
            distinct,
        )
    shown, numbers = np.argsort(-column.cell_rows, kind="stable")[:MAX_POINTS], None
    if isinstance(cells, Values) and 2 < cells.size <= MAX_POINTS and cells.numbers is not None:
        shown = cells.order
        numbers = cells.numbers[shown]
    every_name, cycle = cells.names, list(map(tr, cells.variable.cycle)) or None
    names, rows = [every_name[cell] for cell in shown], column.counts_at(shown)
    examples = cells.examples.gather(shown)
    return Points(shown, examples, rows, numbers, numbers, names, True, False, cells.size, column.totals, cycle)


def _is_too_sparse(part: Feature) -> bool:
    """Whether the dates are too far apart to show this part, as monthly dates are for the weekday."""
    if not (isinstance(part, DatePart) and isinstance(dates := part.context.columns[part.spec.column], Date)):
        return False
    return bool(np.diff(dates.bins.learned).min(initial=np.inf) >= part.max_spacing * DAY)
