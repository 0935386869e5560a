"""Infers a column's kind from the sample."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import listed, note, option, warn
from pusu.base.translation import tr
from pusu.data.column import BAG, Column, Floats, as_strings
from pusu.data.inference.quantities import as_quantity, has_leading_zeros, with_affixes
from pusu.data.inference.scan import MAX_DISTINCT
from pusu.data.inference.strings import kind_of_strings, set_separator
from pusu.data.parse import dates, lists, numbers, vectors
from pusu.data.parse.missing import DEFAULT_NA_VALUES, filled_cells
from pusu.data.table import as_indices

_KINDS_OF_TYPES = dict.fromkeys([pl.Boolean, pl.Categorical, pl.Enum], "category")
_KINDS_OF_TYPES |= {pl.Date: "date", pl.Datetime: "date", pl.Time: "time"}
_MAX_TEXTBOOK_VALUES = 20
_MIN_CODES = 50
_PROBE_ROWS = 200
# Such as "Customer ID", "customerId" and "id_order", or the name that R or pandas gives to a column of row numbers.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?<![a-z])id$|^id[ _]|^row[ _.]?(names?|number)$|^unnamed: 0$)|[a-z]I[Dd]$|(编号|序号|单号)$"
)


class Population(NamedTuple):
    """What is known of the rows that the sample stands for."""

    weights: Floats  # The weight of each of the sample's rows.
    labelled: int
    rows: int
    textbook: bool
    order_given: bool  # Whether the user has said how dates are written.
    cells: frozenset[str] = frozenset()  # In textbook mode, the column's distinct cells if they are few.


def infer(column: Column, population: Population) -> tuple[str, Column]:
    """The column's kind and the column with its format.

    A column to leave out gets "identifier", "empty" or "nested".
    """
    cells, text = column.cells, "multinomial" if population.textbook else "text"
    if cells.null_count() == len(cells):
        return "empty", column
    if kind := _KINDS_OF_TYPES.get(cells.dtype.base_type()):
        return kind, column
    is_plain = column.is_plain_number and (_has_fractions(column.numbers.values) or not has_leading_zeros(column))
    if column.is_typed_number or is_plain:
        return _kind_of_numbers(column, population), column
    if cells.dtype != pl.String and vectors.are_vectors(cells):
        return "vector", column
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return text if cells.dtype in (BAG, pl.List(pl.String)) else "nested", column
    if (probe := _probe(column)).is_empty():
        return "empty" if column.strings.n_unique() == 1 else "category", column  # It has only blanks and markers.
    if any(cell[0] == "[" for cell in probe.to_list()) and vectors.are_vectors(cells):
        return "vector", column
    if found := as_quantity(column, probe, population.order_given):
        return _kind_of_numbers(found, population) if found.format.type == "number" else found.format.type, found
    if separator := set_separator(column, probe):
        return "set", _as_set(column, separator)
    return kind_of_strings(column, probe, text), column


def formatted_as(column: Column, kind: str, type: str) -> Column:
    """The column with the format that the sample shows, given its kind and that kind's input type."""
    if kind == "set" and not column.format.separator:
        joined = "".join(_probe(column))
        return _as_set(column, next((each for each in lists.SEPARATORS if each in joined), ";")).formatted(type=type)
    if type == "date" and column.cells.dtype in (pl.Date, pl.Datetime) and (column.cells.dt.year() == 1).any():
        return column.formatted(type=type, na_values=column.format.na_values | {dates.YEAR_ONE})
    if type != "number":
        return column.formatted(type=type)
    if column.is_plain_number or column.is_typed_number:
        return column.formatted(type=type, percent=_percent(column.numbers.values))
    probe, signed = _probe(column), as_strings(column.cells).str.contains("[%％]").fill_null(False).to_numpy()
    column = column if column.format.type == type else with_affixes(column, probe)
    marked = probe.filter(probe.str.contains("[^-0-9.,%]"))
    currencies = sorted(set(marked.str.extract(numbers.CURRENCY, 0).drop_nulls())) if len(marked) else []
    if len(currencies) > 1 and not column.format.unit:
        message = tr('"{column}" has amounts in {currencies}, which are not converted to one currency.')
        warn(message.format(column=column.name, currencies=listed(currencies, 5)))
    column = column.formatted(currency=currencies[0] if len(currencies) == 1 else None)
    percent = _percent(column.numbers.values[~signed]) or ("sign" if signed.any() else None)
    return column.formatted(percent=percent)


def _as_set(column: Column, separator: str) -> Column:
    """The column as a set. It also accepts the other separators that no item contains, as a later file may use them."""
    items = "".join(column.items(separator).explode().drop_nulls().unique())
    return column.formatted(separator="".join(each for each in lists.SEPARATORS if each == ";" or each not in items))


def _has_fractions(values: Floats) -> bool:
    return bool(np.count_nonzero(values > np.floor(values)))


def _percent(values: Floats) -> str | None:
    """ "points" if the numbers are often above 2, so that 52% is read as 52. Otherwise None, and it is read as 0.52."""
    sizes = np.abs(values)
    return "points" if 4 * np.count_nonzero(sizes > 2) > np.count_nonzero(sizes > 0) else None


def _probe(column: Column) -> pl.Series:
    """A few filled cells from all over a column."""
    written = as_strings(column.cells)
    missing = {"", *DEFAULT_NA_VALUES, *column.format.na_values}
    spread = written[as_indices(np.arange(0, len(written), 1 + len(written) // _PROBE_ROWS))].to_list()
    probe = [stripped for cell in spread if cell and (stripped := cell.strip()) not in missing]
    if len(probe) < _PROBE_ROWS / 4 and len(spread) < len(written):
        filled = filled_cells(written, column.format.na_values)
        probe = filled.gather_every(1 + len(filled) // _PROBE_ROWS).to_list()
    return pl.Series([cell[:400] for cell in probe], dtype=pl.String)


def _kind_of_numbers(column: Column, population: Population) -> str:
    present = ~np.isnan(column.numbers.values)
    values, number = column.numbers.values[present], "gaussian" if population.textbook else "number"
    if not len(values):
        return "empty"
    low, high = values.min(), values.max()
    is_compact = 1.9e13 < low <= high < 2.2e13 and not len(column.dates.invalid_rows)  # As in 20240325143000.
    if is_compact or dates.are_numbered(column.name, values):
        message = tr('the numbers in "{column}" are read as dates. {option} overrides that.')
        note(message.format(column=column.name, option=option("kinds")))
        return "date"
    if column.format.unit or _has_fractions(values):
        return number
    distinct = np.unique(values)
    # Consecutive, but for the rows that the sample lacks. A few rows with weights are a table of counts.
    is_run = len(distinct) == len(present) >= 3 and 0.9 * population.labelled <= high - low + 1 <= population.rows
    if is_run and (len(values) >= _MIN_CODES or population.weights.max() <= 1):
        return "identifier"
    # A filtered or split table has gaps in its keys. A quantity can be all different too, so the name must agree.
    if len(distinct) == len(values) >= _MIN_CODES and _IDENTIFIER_NAME.search(column.name.strip()):
        return "identifier"
    digits = {len(f"{each:.0f}") for each in (low, high)}
    too_close = low >= 1e11 and high - low < 1e-8 * low  # A model keeps about eleven digits.
    if too_close and len(distinct) == len(values) >= _MIN_CODES:
        return "identifier"
    # Bar codes and phone numbers are long, equally long and not round, and they repeat.
    like_codes = len(digits) == 1 and (low >= 1e11 or 1e10 <= low <= high < 2e10) and (distinct % 10).any()
    if too_close or (like_codes and 2 * len(distinct) <= len(values)):
        message = tr('the long numbers in "{column}" are read as codes, not as quantities. {option} overrides that.')
        note(message.format(column=column.name, option=option("kinds", {column.name: number})))
        return "category"
    if not population.textbook or len(distinct) > _MAX_TEXTBOOK_VALUES or len(population.cells) > MAX_DISTINCT:
        return number
    others = Column("", pl.Series(list(population.cells), dtype=pl.String), column.format, column.places).numbers
    every = np.union1d(distinct, others.values[np.isfinite(others.values)])
    few = len(every) <= min(_MAX_TEXTBOOK_VALUES, population.weights[present].sum() / 2)
    return "category" if few and (every == np.floor(every)).all() else number
