"""A batch of input rows, as typed columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.parallel import parallel_map
from pusu.data.column import Bags, Categories, Column, Floats, Labels, Parsed, Texts, read_only
from pusu.data.parse import lists, vectors
from pusu.data.parse.missing import DEFAULT_NA_VALUES
from pusu.data.parse.vectors import Vectors
from pusu.data.schema import ColumnFormat
from pusu.data.table import Places, Rows, as_indices, end_to_end
from pusu.data.validity import InvalidCells

__all__ = ["Bags", "Batch", "Categories", "Labels", "Texts", "Vectors"]

_CELLS_AT_ONCE = 2**18


class Batch:
    """Rows whose columns are converted on first use.

    Safe to use from several threads. Its arrays are contiguous and read-only, and NaN is a missing number.
    """

    def __init__(self, columns: Mapping[str, Column], places: Places, kept: pl.DataFrame | None = None) -> None:
        self.rows = len(places.numbers)
        self._columns = columns
        self._places = places
        self._kept = kept

    @classmethod
    def of(cls, cells: Mapping[str, pl.Series]) -> "Batch":
        """Makes a batch from equally long columns that need no parsing. A null means "not given" and not "blank"."""
        places = Places.rows("", range(1, len(next(iter(cells.values()))) + 1))
        columns = {name: Column(name, each, ColumnFormat(), places) for name, each in cells.items()}
        for column in columns.values():
            column.provided = read_only(column.cells.is_not_null().to_numpy())
        return cls(columns, places)

    def numbers(self, column: str) -> Floats:
        """The column as numbers. A time of day is given as the seconds since midnight."""
        return self._parsed(column, "time" if self._columns[column].format.type == "time" else "number")

    def dates(self, column: str) -> Floats:
        """The column as seconds since 1970, in local time as written."""
        return self._parsed(column, "date")

    def _parsed(self, name: str, type: str) -> Floats:
        """The column parsed as `type`. Invalid cells are checked for here unless that is the column's own type."""
        column = self._columns[name]
        if column.format.type != type:
            InvalidCells(None).check([column := column.formatted(type=type)])
        return column.parsed.values

    def weights(self, column: str) -> Floats:
        return self._columns[column].weights

    def categories(self, column: str) -> Categories:
        return Categories(*self._columns[column].labels[:2])

    def labels(self, column: str) -> Labels:
        return self._columns[column].labels

    def tags(self, column: str, separator: str) -> lists.Tags:
        return lists.tags_of(self._columns[column].items(separator))

    def relabelled(self, column: str, codes: NDArray[np.int32], names: list[str]) -> "Batch":
        """The same rows, with the classes `names[codes]` as the labels of a column."""
        return Batch(
            {**self._columns, column: self._columns[column].relabelled(codes, names)}, self._places, self._kept
        )

    def texts(self, column: str) -> Texts:
        return self._columns[column].texts

    def strings(self, column: str, rows: NDArray[np.int64] | None = None) -> pl.Series:
        """The column as stripped strings, with nulls for missing cells. With `rows`, only those are converted."""
        return (self._columns[column] if rows is None else self._columns[column].at(rows)).strings

    def lacks_text(self, column: str) -> NDArray[np.bool_]:
        return self._columns[column].lacks_text

    def sizes(self, column: str) -> NDArray[np.int64]:
        """The bytes in each text, or the entries in each bag."""
        return self._columns[column].sizes

    def bags(self, column: str) -> Bags | None:
        return self._columns[column].bags

    def vectors(self, column: str, size: int | None = None) -> Vectors:
        return vectors.parse(self._columns[column].number_lists, self._places, size)

    def vector_lengths(self, column: str) -> NDArray[np.int64]:
        return vectors.lengths(self._columns[column].number_lists)

    def provided(self, column: str) -> NDArray[np.bool_]:
        """False where a dict lacks the key. An empty cell, `None` and every cell of a file or frame are provided."""
        return self._columns[column].provided

    def cell(self, column: str, row: int) -> str | None:
        return self._columns[column].cell(int(row))

    def place(self, row: int) -> str:
        return self._places.of(row)

    @property
    def kept(self) -> pl.DataFrame:
        return pl.DataFrame() if self._kept is None else self._kept

    def slice(self, span: slice) -> "Batch":
        """A range of the rows.

        It shares the conversions made so far, so it may list categories that only other rows have.
        """
        start, stop, _ = span.indices(self.rows)
        return self if stop - start == self.rows else self._at(slice(start, max(start, stop)))

    def take(self, indices: Sequence[int] | NDArray[Any]) -> "Batch":
        """The rows at some indices, or where a mask is true."""
        rows = np.asarray(indices)
        return self._at(np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64, copy=False))

    def _at(self, rows: Rows) -> "Batch":
        indices = None if isinstance(rows, slice) else as_indices(rows)
        places = self._places.at(rows)
        columns = {name: column.at(rows, indices, places) for name, column in self._columns.items()}
        return Batch(columns, places, None if self._kept is None else self._kept[rows])


def parse_plain_numbers(columns: Iterable[Column]) -> None:
    """Parses many columns at once, and keeps the result for those that hold only plain numbers and missing cells."""

    def parse(group: list[Column]) -> None:
        cells = end_to_end(column.cells for column in group)
        values = cells.cast(pl.Float64, strict=False).to_numpy().reshape(len(group), -1)
        plain = np.isfinite(values)
        has_numbers = plain.any(axis=1)
        if len(others := np.flatnonzero(~plain & has_numbers[:, None])):
            plain.flat[others] = cells[as_indices(others)].is_in(["", *DEFAULT_NA_VALUES]).fill_null(True).to_numpy()
        for index in np.flatnonzero(plain.all(axis=1)):
            group[index].numbers, group[index].is_plain_number = Parsed(read_only(values[index])), True

    found = [
        each
        for each in columns
        if each.cells.dtype == pl.String and each.format.decimal != "," and not each.format.na_numbers
    ]
    step = max(1, _CELLS_AT_ONCE // len(found[0].cells)) if found else 1
    parallel_map(parse, [found[start : start + step] for start in range(0, len(found), step)])
