"""One column of one batch. What its cells mean depends on them and on its `ColumnFormat`, and on nothing else."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.translation import sentences, tr
from pusu.data.fork import check_not_forked
from pusu.data.limits import MAX_LABEL
from pusu.data.parse import dates, lists, numbers, times, units, vectors
from pusu.data.parse.missing import DEFAULT_NA_VALUES
from pusu.data.schema import ColumnFormat
from pusu.data.table import Places, Rows, as_indices, folded, renamed_safely

Floats = NDArray[np.float64]
Array = TypeVar("Array", bound=NDArray[Any])

BAG = pl.List(pl.Struct({"word": pl.Int64, "count": pl.Float64}))
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
NO_ROWS = np.empty(0, np.int64)

# Up to this many rows, plain Python is quicker than loading Arrow and a kernel.
_FEW_ROWS = 500
_PLAIN = "^(?:[0-9]+|[ -~]*[A-DF-Za-df-z][ -~]*)$"  # Digits alone, or ASCII with a letter that no number has.


class Categories(NamedTuple):
    codes: NDArray[np.int32]  # Indices into `values`, and -1 for missing.
    values: list[str]


class Labels(NamedTuple):
    codes: NDArray[np.int32]
    values: list[str]
    classes: list[str | int | bool]  # The values, in the type and spelling that they came in.


class Texts(NamedTuple):
    offsets: NDArray[np.int64]  # Row i is data[offsets[i]:offsets[i + 1]]. The first offset need not be 0.
    data: NDArray[np.uint8]

    def take(self, rows: NDArray[np.int64]) -> "Texts":
        """A copy of a few texts."""
        starts, stops = self.offsets[:-1][rows], self.offsets[1:][rows]
        data = np.concatenate([self.data[start:stop] for start, stop in zip(starts, stops, strict=True)])
        return Texts(read_only(np.append(0, np.cumsum(stops - starts))), read_only(data))


class Bags(NamedTuple):
    offsets: NDArray[np.int64]
    words: NDArray[np.int64]
    counts: Floats


class Parsed(NamedTuple):
    values: Floats
    invalid_rows: NDArray[np.int64] = NO_ROWS  # The rows that are neither missing nor readable. Their values are NaN.


def read_only(array: Array) -> Array:
    """Marks an array as read-only. Numba compiles a kernel again for a writable array, so all are marked alike."""
    array.setflags(write=False)
    return array


class Column:
    """A column's cells, with conversions that are made on first use. Two threads may safely make the same one."""

    is_plain_number = False  # Set where `parse_plain_numbers` has parsed every cell.

    def __init__(self, name: str, cells: pl.Series, format: ColumnFormat, places: Places) -> None:
        self.name, self.cells, self.format, self.places = name, renamed_safely(cells), format, places

    def at(self, rows: Rows, indices: pl.Series | None = None, places: Places | None = None) -> "Column":
        """Some of the rows.

        A batch passes their `indices` for Polars and their `places`, which it computes once for all its columns.
        """
        cells = self.cells[rows if indices is None else indices]
        part = Column(self.name, cells, self.format, places or self.places.at(rows))
        shared = vars(part)
        for name, made in vars(self).copy().items():
            if name in ("numbers", "dates", "times"):
                shared[name] = Parsed(read_only(made.values[rows]))
            elif name in ("sizes", "provided"):
                shared[name] = read_only(made[rows])
            elif name == "labels" and (isinstance(rows, slice) or "distinct" not in vars(self)):  # Given ones stay.
                shared[name] = made._replace(codes=read_only(made.codes[rows]))
            elif name == "distinct" and not isinstance(rows, slice):
                shared[name] = _renumbered(made._replace(codes=made.codes[rows]))
            elif name in ("texts", "bags") and made is not None and isinstance(rows, slice):
                shared[name] = made._replace(offsets=made.offsets[rows.start : rows.stop + 1])
            elif name == "texts" and not isinstance(rows, slice) and 0 < len(rows) <= _FEW_ROWS:
                shared[name] = made.take(rows)
            elif name == "strings" and self.cells.dtype == pl.String:
                shared[name] = made[rows if indices is None else indices]
        return part

    def formatted(self, **changes: Any) -> "Column":
        """The same cells under another format. Conversions that can't have changed are kept."""
        changes = {name: value for name, value in changes.items() if value != getattr(self.format, name)}
        other = Column(self.name, self.cells, self.format._replace(**changes) if changes else self.format, self.places)
        same = self.is_plain_number or changes.keys() <= {"type", "tolerated", "undecided", "currency", "edges"}
        kept = ["provided", *["numbers", "dates", "times", "is_plain_number"] * same]
        kept += ["strings"] * changes.keys().isdisjoint({"na_values", "separator"})
        vars(other).update({name: value for name, value in vars(self).items() if name in kept})
        return other

    def relabelled(self, codes: NDArray[np.int32], names: list[str]) -> "Column":
        """The same cells, with the given labels. A dict that lacks the column has no label."""
        other = self.formatted()
        other.labels = Labels(read_only(np.where(self.provided, codes, -1).astype(np.int32)), names, list(names))
        return other

    def cell(self, row: int) -> str | None:
        return (self.cells[row] if self.cells.dtype == pl.String else as_strings(self.cells.slice(row, 1))[0]) or None

    def describe(self, row: int) -> str:
        cell = self.cell(row)
        shown = tr("empty") if cell is None else repr(cell if len(cell) <= 40 else cell[:40] + "…")
        return tr('{place}: "{column}" is {cell}', place=self.places.of(row), column=self.name, cell=shown)

    @cached
    def provided(self) -> NDArray[np.bool_]:
        return read_only(np.ones(len(self.cells), bool))

    @property
    def is_typed_number(self) -> bool:
        return self.cells.dtype.is_numeric() or self.cells.dtype in (pl.Boolean, pl.Null, pl.Duration)

    @property
    def parsed(self) -> Parsed:
        """The cells parsed as the format's type, which is one of `PARSED_TYPES`."""
        return self.dates if self.format.type == "date" else self.times if self.format.type == "time" else self.numbers

    @cached
    def numbers(self) -> Parsed:
        values, filled = self._typed_numbers() if self.is_typed_number else self._written_numbers()
        if markers := self.format.na_numbers:
            marked = np.isin(values, markers)
            values, filled = np.where(marked, np.nan, values), filled[~marked[filled]]
        return _with_invalid_rows(values, filled)

    def _typed_numbers(self) -> tuple[Floats, NDArray[np.int64]]:
        """The values, and the rows that must be finite: those that are neither missing nor known to be fine."""
        cells = self.cells
        if cells.dtype == pl.Duration:
            cells = cells.dt.total_microseconds() / 1e6 / units.size_in_seconds(self.format.unit)
        values = np.ascontiguousarray(cells.cast(pl.Float64).to_numpy())
        return values, np.flatnonzero(np.isinf(values))

    def _written_numbers(self) -> tuple[Floats, NDArray[np.int64]]:
        written, format = as_strings(self.cells), self.format
        values = written.cast(pl.Float64, strict=False).to_numpy()
        odd = ~np.isfinite(values)
        if format.decimal == ",":
            odd |= written.str.contains(".", literal=True).fill_null(False).to_numpy()
        if not odd.any():
            return values, NO_ROWS
        values = np.where(odd, np.nan, values)
        rows, cells = self._filled(np.flatnonzero(odd))
        if len(rows):
            cells = cells.str.strip_prefix(format.prefix).str.strip_chars() if format.prefix else cells
            cells = cells.str.replace(r"\s?[%％]", "") if format.percent == "points" else cells
            plain = partial(numbers.parse, decimal=format.decimal, only=format.only_decimal)
            values[rows] = (plain(cells) if format.unit is None else units.parse(cells, format.unit, plain)).to_numpy()
        return values, rows

    @cached
    def dates(self) -> Parsed:
        if self.cells.dtype in (pl.Date, pl.Datetime):
            values = dates.from_typed(self.cells)
            return Parsed(
                read_only(
                    np.where(values < -62e9, np.nan, values) if dates.YEAR_ONE in self.format.na_values else values
                )
            )
        values = np.full(len(self.cells), np.nan)
        rows, written = self._filled(np.arange(len(values)))
        written = dates.with_century(written) if self.format.year_first else written
        try:
            values[rows] = dates.parse(written, self.format.date_order)
        except dates.Ambiguous as error:
            problem = tr(
                "{cell}, and no date shows whether the day or the month comes first.",
                cell=self.describe(int(rows[error.args[0]])),
            )
            options = {"order": option("date_order", "dmy"), "kinds": option("kinds")}
            remedy = tr(
                "Give {order} if the day comes first, or mdy if the month does. If these are not dates, set {kinds}.",
                **options,
            )
            raise PusuError(sentences(problem, remedy)) from None
        if len(left := np.flatnonzero(np.isnan(values[rows]))):
            values[rows[left]] = dates.from_numbers(written[left].cast(pl.Float64, strict=False).to_numpy())
            rows = np.delete(rows, left[written[left].str.contains(dates.PLACEHOLDER).to_numpy()])
        return _with_invalid_rows(values, rows)

    @cached
    def times(self) -> Parsed:
        """Seconds since midnight.

        A spreadsheet holds a time as a fraction of the day, and some databases as a duration.
        """
        if self.cells.dtype in (pl.Time, pl.Duration):
            return Parsed(read_only(self.cells.cast(pl.Duration("us")).to_physical().cast(pl.Float64).to_numpy() / 1e6))
        values = np.full(len(self.cells), np.nan)
        rows, written = self._filled(np.arange(len(values)))
        fractions = written.cast(pl.Float64, strict=False).to_numpy()
        values[rows] = np.where(
            (fractions >= 0) & (fractions < 1), np.round(fractions * dates.DAY), times.parse(written)
        )
        return _with_invalid_rows(values, rows)

    @cached
    def weights(self) -> Floats:
        weights = self.numbers.values
        if not (weights >= 0).all():
            cell = self.describe(int(np.argmin(weights >= 0)))
            raise PusuError(tr("{cell}, but a row's weight must be a number that is 0 or more.", cell=cell))
        return weights

    def _filled(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], pl.Series]:
        """The rows among `rows` that aren't missing, and their stripped cells."""
        written = as_strings(self.cells)
        cells = (written if len(rows) == len(written) else written[as_indices(rows)]).str.strip_chars()
        filled = ~cells.is_in(["", *DEFAULT_NA_VALUES, *self.format.na_values]).fill_null(True)
        return rows[filled.to_numpy()], cells.filter(filled)

    @cached
    def distinct(self) -> Labels:
        """One entry for each way that a cell is written, so values may repeat. A missing cell's value is empty."""
        cells = self.cells
        if (
            cells.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Float64)
            and not cells.dtype.is_integer()
        ):
            cells = as_strings(cells).cast(pl.Float64) if cells.dtype.is_numeric() else as_strings(cells)
        if len(cells) <= _FEW_ROWS:
            seen: dict[Any, int] = {}
            codes = np.array([seen.setdefault(cell, len(seen)) for cell in cells.to_list()], np.int32)
            written = list(seen)
            odd: Iterable[int] = range(len(seen))
        else:
            from pusu.data.distinct import distinct

            codes, firsts = distinct(cells)
            cells = cells[as_indices(firsts)]
            written, odd = cells.to_list(), self._not_canonical(cells)
        values = written.copy()
        for index in odd:
            values[index], written[index] = self.canonical_value(written[index])
        return Labels(codes, values, written)

    @cached
    def labels(self) -> Labels:
        """The cells as class codes. Cells with the same value share a code, and missing cells have -1."""
        if self.format.edges is not None:
            return self._ranges(self.format.edges)
        codes, values, classes = self.distinct
        unique = [value for value in dict.fromkeys(values) if value]
        if len(unique) < len(values):
            recoded = dict(zip([*unique, ""], [*range(len(unique)), -1], strict=True))
            codes = np.fromiter(map(recoded.__getitem__, values), np.int32, len(values)).take(codes)
            first = dict(zip(values[::-1], classes[::-1], strict=True))
            classes = [first[value] for value in unique]
        return Labels(read_only(codes), unique, classes)

    def _ranges(self, edges: tuple[float, ...]) -> Labels:
        """The classes of a numeric label. Each is named by its index, and shown as an interval such as [10, 20)."""
        values = self.numbers.values
        for row in np.flatnonzero(np.abs(values) > MAX_LABEL)[:1]:
            message = tr(
                "{cell}, but a numeric label can't be larger than {limit:g}. Correct it, or mark it as missing with "
                "{missing}."
            )
            raise PusuError(message.format(cell=self.describe(int(row)), limit=MAX_LABEL, missing=option("missing")))
        codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, "right")).astype(np.int32)
        ends = pairwise(["-∞", *map(numbers.spelled, edges), "∞"])
        return Labels(
            read_only(codes), list(map(str, range(len(edges) + 1))), [f"[{low}, {high})" for low, high in ends]
        )

    def _not_canonical(self, cells: pl.Series) -> Iterable[int]:
        """The cells that may differ from their canonical value. Only those are converted in Python."""
        if cells.dtype != pl.String or len(cells) <= _FEW_ROWS or self.format.type == "label":
            return range(len(cells))
        plain = cells.str.contains(_PLAIN) & ~cells.is_in(list(self.format.na_values))
        return (~plain.fill_null(False) | cells.str.contains(r"(?i)^(?:true|false)$|^ | $")).arg_true().to_list()

    def canonical_value(self, cell: str | int | float | None) -> tuple[str, str | int | bool]:
        """A cell's canonical value, which is empty if it is missing, and the cell as a class."""
        format = self.format
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return "", ""
        if isinstance(cell, str):
            if not (cell := cell.strip()) or cell in format.na_values:
                return "", ""
            value = cell if cell in format.versions else numbers.canonical(cell, format.decimal, format.only_decimal)
            if format.classes and len(value) > 1 and value not in self._classes and folded(value) in self._classes:
                value = cell = self._classes[folded(value)]
            cell = int(value) if format.integers and INTEGER.fullmatch(value) else cell
        elif isinstance(cell, float):
            value = numbers.spelled(cell)
            cell = int(cell) if cell.is_integer() else value
        else:
            value = str(cell).lower()
        return ("", "") if value in format.na_values else (value, cell)

    @cached
    def _classes(self) -> dict[str, str]:
        """Maps names and folded names to classes.

        Single letters aren't folded when they are looked up, so a and A differ.
        """
        names = self.format.classes or ()
        return {folded(name): name for name in names[::-1]} | {name: name for name in names}

    @cached
    def strings(self) -> pl.Series:
        """The stripped cells, with nulls for missing ones. The items of a set are sorted, and joined by semicolons."""
        written = as_strings(self.cells)
        if separator := self.format.separator:
            written = self.items(*separator).list.unique().list.sort().list.join(lists.DEFAULT_SEPARATOR)
        stripped = written.str.strip_chars()
        missing = self._may_be_missing(written).fill_null(False)
        return stripped.set(missing, None) if missing.any() else stripped

    @cached
    def texts(self) -> Texts:
        """The cells as one buffer of UTF-8. A missing cell is an empty text."""
        plain = len(self.cells) > _FEW_ROWS and not self.format.separator and "strings" not in vars(self)
        if plain and not self._may_be_missing(written := as_strings(self.cells), "+").any():
            return texts_of(written)
        return texts_of(self.strings)

    @property
    def lacks_text(self) -> NDArray[np.bool_]:
        """Marks the missing cells, by whichever of `strings` and `texts` has been made."""
        if "strings" in vars(self) and "texts" not in vars(self):
            return self.strings.is_null().to_numpy()
        return np.asarray(np.diff(self.texts.offsets) == 0)

    def _may_be_missing(self, written: pl.Series, spaces: str = "*") -> pl.Series:
        """Marks the cells that are only spaces or a missing marker. On long texts a regex is faster than `is_in`."""
        markers = "".join(rf"|\s*{pl.escape_regex(marker)}\s*" for marker in sorted(self.format.na_values))
        return written.str.contains(rf"^(?:\s{spaces}{markers})$")

    @cached
    def sizes(self) -> NDArray[np.int64]:
        lengths = self.cells.list.len() if self.cells.dtype == BAG else as_strings(self.cells).str.len_bytes()
        return read_only(lengths.fill_null(0).cast(pl.Int64).to_numpy())

    @cached
    def bags(self) -> Bags | None:
        if self.cells.dtype != BAG:
            return None
        offsets = np.concatenate([[0], np.cumsum(self.sizes)])
        filled = self.cells.filter(pl.Series(self.sizes > 0))
        entries = (filled.explode() if len(filled) else pl.Series(dtype=BAG.inner)).struct.unnest()
        return Bags(read_only(offsets), read_only(entries["word"].to_numpy()), read_only(entries["count"].to_numpy()))

    @cached
    def number_lists(self) -> pl.Series:
        return vectors.as_lists(self.cells if vectors.is_typed(self.cells.dtype) else self.strings)

    def items(self, *separators: str) -> pl.Series:
        return lists.split(self.cells if lists.are_lists(self.cells) else as_strings(self.cells), *separators)


def _renumbered(labels: Labels) -> Labels:
    """Renumbers the values that occur, in the order of their first rows, and drops the others."""
    _, values, classes = labels
    has_few_rows = len(labels.codes) < len(values)
    used, codes = (
        np.unique(labels.codes, return_inverse=True) if has_few_rows else (np.arange(len(values)), labels.codes)
    )
    firsts = np.full(len(used), len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    order = firsts.argsort()
    kept = used[order[: np.count_nonzero(firsts < len(codes))]].tolist()
    return Labels(order.argsort().astype(np.int32)[codes], [values[i] for i in kept], [classes[i] for i in kept])


def _with_invalid_rows(values: Floats, filled: NDArray[np.int64]) -> Parsed:
    invalid_rows = filled[~np.isfinite(values[filled])]
    if len(invalid_rows):
        values = values.copy()
        values[invalid_rows] = np.nan
    return Parsed(read_only(values), invalid_rows)


def texts_of(strings: pl.Series) -> Texts:
    strings = strings.fill_null("") if strings.has_nulls() else strings
    if len(strings) <= _FEW_ROWS:
        offsets = np.concatenate([[0], np.cumsum(strings.str.len_bytes().to_numpy(), dtype=np.int64)])
        return Texts(read_only(offsets), np.frombuffer("".join(strings.to_list()).encode(), np.uint8))
    array = strings.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, ends, data = array.buffers()
    offsets = np.frombuffer(ends, np.int64, len(array) + 1, 8 * array.offset)
    return Texts(read_only(offsets), read_only(np.frombuffer(data or b"", np.uint8)))


def as_strings(cells: pl.Series) -> pl.Series:
    """Converts cells of any type to strings, written as they would be in a CSV file."""
    check_not_forked()
    dtype = cells.dtype
    if dtype == pl.String:
        return cells
    cells = renamed_safely(cells)
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype == pl.Datetime:
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if dtype == pl.Duration:
        return as_strings(cells.dt.total_microseconds() / 1e6)
    with suppress(pl.exceptions.PolarsError):
        if lists.are_lists(cells):
            return cells.cast(pl.List(pl.String)).list.join(" ")
        if not dtype.is_nested():
            return cells.cast(pl.String)
    values = {"column": cells.name, "type": dtype}
    raise PusuError(tr('"{column}" holds {type}, not numbers, dates or text. Flatten it, or leave it out.', **values))
