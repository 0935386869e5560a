"""A file's conventions, which one cell alone can't show: the decimal mark, the date order and the missing markers.

They are settled for a file before any of its cells is converted, so no value depends on where a batch ends.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, option
from pusu.base.translation import tr
from pusu.data import limits
from pusu.data.parse import dates, numbers
from pusu.data.parse.missing import DEFAULT_NA_VALUES, filled_cells
from pusu.data.schema import PARSED_TYPES, ColumnFormat
from pusu.data.table import TableReader, as_indices, end_to_end

_PROBE_ROWS = 500
_PROBE_CELLS = 100_000


class Evidence(NamedTuple):
    """For each column: an example of an ambiguous cell, and the convention that its other cells show."""

    examples: dict[str, str]
    shown: dict[str, str]

    def of(self, column: str) -> str | None:
        """What the column shows, or else what the table's other columns agree on."""
        return self.shown.get(column) or self.shown.get("")


class Conventions(NamedTuple):
    decimals: Evidence
    date_orders: Evidence
    markers: frozenset[str]  # The default markers that the table's number columns use.

    @classmethod
    def of(cls, table: TableReader, cells: pl.DataFrame, wanted: Collection[str], markers: bool) -> "Conventions":
        """Infers the conventions from some rows. More rows are read only if a `wanted` column is still ambiguous."""
        strings = [each for each in cells if each.dtype in (pl.String, pl.Categorical, pl.Enum)]
        probe = _Stacked.of(strings, _PROBE_ROWS)

        def evidence(name: str, test: Callable[[pl.Series], pl.Series], usual: str | None = None) -> Evidence:
            if name in table.options:
                return Evidence({}, {})
            examples, shown = probe.evidence(test)
            if set(shown.values()) != {usual}:
                open_columns = [column for column in examples if column in wanted and column not in shown]
                for block in table.blocks(open_columns) if open_columns else ():
                    shown |= _Stacked.of([block.cells[column] for column in open_columns]).evidence(test).shown
                    if not (open_columns := [column for column in open_columns if column not in shown]):
                        break
            return Evidence(
                examples, shown | ({"": next(iter(shown.values()))} if len(set(shown.values())) == 1 else {})
            )

        used = _markers_among_numbers(strings) if markers else frozenset()
        return cls(evidence("decimal", numbers.decimal_marks, "."), evidence("date_order", dates.orders), used)

    def settled(
        self, table: TableReader, column: str, format: ColumnFormat, kept: Mapping[str, object]
    ) -> ColumnFormat:
        """A column's format in this table. `kept` are the options that the model was trained with."""
        given, example = table.options, self.decimals.examples.get(column, "")
        decimal, order = self.decimals.of(column), self.date_orders.of(column)
        for name, shown, applies in ("decimal", decimal, example), ("date_order", order, format.type == "date"):
            if applies and shown and kept.get(name, shown) != shown:
                values = {"column": column, "shown": option(name, shown), "kept": option(name, kept[name])}
                message = tr(
                    '{table}: "{column}" seems to need {shown}, but the model was trained with {kept}. '
                    "Give the one that is right for this data."
                )
                raise PusuError(message.format(table=table.name, **values))
        decimal = decimal or format.decimal or (table.heading.usual_decimal if "," in example else None)
        return format._replace(
            decimal=given.get("decimal", decimal),
            only_decimal="decimal" in given,
            date_order=given.get("date_order", order or format.date_order),
        )

    def note_assumptions(self, table: TableReader, column: str, format: ColumnFormat, kept: Collection[str]) -> None:
        """Notes what was assumed for a column whose type is known."""
        example, shown = self.decimals.examples.get(column), self.decimals.shown.get(column)
        if format.type in ("number", "category", "label", "weight") and "decimal" not in {*kept, *table.options}:
            if format.decimal == "," and (example or (shown and format.type == "number")):
                table.assume(tr('numbers in "{column}" are read with a decimal comma', column=column), "decimal", ",")
            elif example and "$" not in example and not shown and ("," in example or not self.decimals.of(column)):
                point = tr('{cell} in "{column}" is read with a decimal point', cell=example, column=column)
                thousands = tr(
                    '{cell} in "{column}" is read as {number}',
                    cell=example,
                    column=column,
                    number=example.replace(",", ""),
                )
                guess = thousands if "," in example else point
                table.assume(guess, "decimal", ".")
        written_so = column in self.date_orders.examples or column in self.date_orders.shown
        if (
            format.type == "date"
            and written_so
            and not format.year_first
            and "date_order" not in kept
            and (order := self.date_orders.of(column))
        ):
            day_first = tr('dates in "{column}" are read with the day first', column=column)
            month_first = tr('dates in "{column}" are read with the month first', column=column)
            table.assume(day_first if order == "dmy" else month_first, "date_order", order)


def with_markers(table: TableReader, format: ColumnFormat, cells: pl.Series, used: Iterable[str]) -> ColumnFormat:
    """The format with its undecided markers settled.

    A marker that the numeric columns use means missing here too, unless it looks like the other values, as the country
    code NA does among NO and SE.
    """
    missing = set(format.undecided.intersection(used)) if format.type not in PARSED_TYPES else set()
    if missing and cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        distinct = cells.alias("").head(limits.SAMPLE_ROWS).unique().cast(pl.String).to_list()
        values = {cell.strip() for cell in distinct if cell}
        others = values - DEFAULT_NA_VALUES - {""}
        for marker in sorted(missing):
            shape = re.compile(re.sub("[a-z]", "[a-z]", re.sub("[A-Z]", "[A-Z]", re.escape(marker))))
            is_word = marker.isalpha() and len(marker) <= 3
            if is_word and len(list(filter(shape.fullmatch, others))) >= max(2, 0.8 * len(others)):
                missing.remove(marker)
                if marker in values:
                    table.assume(
                        tr(
                            '"{marker}" is read as an ordinary value in "{column}", and not as missing',
                            marker=marker,
                            column=cells.name,
                        ),
                        "missing",
                    )
            elif marker in values:
                table.assume(
                    tr(
                        '"{marker}" is read as missing, because the numeric columns use it for missing values',
                        marker=marker,
                    ),
                    "missing",
                )
    return format._replace(na_values=format.na_values | missing, undecided=frozenset())


class _Stacked(NamedTuple):
    """Equally long columns, end to end."""

    names: list[str]
    cells: pl.Series

    @classmethod
    def of(cls, columns: list[pl.Series], rows: int | None = None) -> "_Stacked":
        """Stacks the columns. With `rows`, only about that many rows are taken, evenly spaced."""
        step = 1 + len(columns[0]) // max(10, min(rows, _PROBE_CELLS // len(columns))) if rows and columns else 1
        cells = end_to_end(each if each.dtype == pl.String else each.alias("").cast(pl.String) for each in columns)
        if step > 1:
            height = len(columns[0])
            cells = cells[as_indices((np.arange(len(columns))[:, None] * height + np.arange(0, height, step)).ravel())]
        return cls([each.name for each in columns], cells)

    def first_rows(self, mask: pl.Series) -> dict[str, int]:
        """For each column with a cell in the mask, the index of the first."""
        found = mask.fill_null(False).to_numpy().reshape(len(self.names), -1)
        firsts = found.argmax(axis=1) + found.shape[1] * np.arange(len(found))
        return {self.names[at]: int(firsts[at]) for at in np.flatnonzero(found.any(axis=1))}

    def evidence(self, test: Callable[[pl.Series], pl.Series]) -> Evidence:
        """Collects evidence.

        For each cell, `test` gives the convention that it shows, "?" if it is ambiguous, or null.
        """
        if self.cells.is_empty() or (ways := test(self.cells)).null_count() == len(ways):
            return Evidence({}, {})
        examples = {name: self.cells[row].strip() for name, row in self.first_rows(ways == "?").items()}
        return Evidence(examples, {name: ways[row] for name, row in self.first_rows(ways != "?").items()})


def _markers_among_numbers(columns: list[pl.Series]) -> frozenset[str]:
    columns = [each for each in columns if each.dtype == pl.String and len(each)]
    stacked, used = _Stacked.of(columns, limits.SAMPLE_ROWS), set[str]()
    cells = stacked.cells.str.head(numbers.LONGEST).str.strip_chars()  # A long text is neither a marker nor a number.
    marked = cells.is_in(list(DEFAULT_NA_VALUES)).arg_true()
    if marked.is_empty():
        return frozenset()
    rows, markers = len(cells) // len(columns), defaultdict[int, set[str]](set)
    for index, marker in pl.DataFrame({"index": marked // rows, "marker": cells[marked]}).unique().rows():
        markers[index].add(marker)
    for index, own in sorted(markers.items()):
        if not own <= used:
            probe = filled_cells(cells.slice(index * rows, rows)).head(_PROBE_ROWS)
            used |= own if numbers.count(probe) > (1 - limits.MAX_INVALID_SHARE) * len(probe) else set()
    return frozenset(used)
