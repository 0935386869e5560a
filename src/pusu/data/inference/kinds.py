"""Infers a column's kind, and how its cells are written, from the sample."""

from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import listed, note, option, warn
from pusu.base.translation import sentences, tr
from pusu.data import limits
from pusu.data.column import BAG, Column, Floats, as_strings
from pusu.data.inference.scan import MAX_DISTINCT
from pusu.data.inference.strings import kind_of_strings, set_separator
from pusu.data.parse import dates, lists, numbers, times, units, vectors
from pusu.data.parse.missing import filled_cells
from pusu.data.validity import unexcused_rows

_MAX_TEXTBOOK_VALUES = 20
_MAX_CATEGORIES = 5  # So few values that aren't plain numbers, such as "36 months" and "60 months", are categories.
_MAX_MARKERS = 20
_MIN_CODES = 50
_PROBE_ROWS = 200


class Population(NamedTuple):
    """What is known of the rows that the sample stands for."""

    weights: Floats  # Of the sample's rows.
    labelled: int
    rows: int
    textbook: bool
    order_given: bool  # Whether the user has said how dates are written.
    cells: frozenset[str] = frozenset()  # In textbook mode, the column's distinct cells if they are few.


def infer(column: Column, population: Population) -> tuple[str, Column]:
    """A kind, or why the column is left out ("identifier", "empty" or "nested"), and the column as it is to be read."""
    cells, text = column.cells, "multinomial" if population.textbook else "text"
    if cells.null_count() == len(cells):
        return "empty", column
    plain = column.is_plain_number and not cells.str.contains("^0[0-9]+$").any()  # Such zeros show codes.
    if plain or (column.is_typed_number and cells.dtype != pl.Boolean):
        return _kind_of_numbers(column, population), column
    for types, kind in (
        ((pl.Boolean, pl.Categorical, pl.Enum), "category"),
        ((pl.Date, pl.Datetime), "date"),
        ((pl.Time,), "time"),
    ):
        if cells.dtype in types:
            return kind, column
    if vectors.are_vectors(cells):
        return "vector", column
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return text if cells.dtype in (BAG, pl.List(pl.String)) else "nested", column
    probe = _probe(column)
    if probe.is_empty():
        return "empty" if column.strings.null_count() == len(cells) else "category", column
    if 2 * (probe.str.len_bytes() < 100).sum() >= len(probe) and (
        found := _as_quantity(column, probe, population.order_given)
    ):
        return _kind_of_numbers(found, population) if found.format.type == "number" else found.format.type, found
    if separator := set_separator(column, probe):
        return "set", column.formatted(separator=separator)
    return kind_of_strings(column, probe, text), column


def formatted_as(column: Column, kind: str, type: str) -> Column:
    """With all that the sample shows of how the column is written, given its kind and that kind's type."""
    format = column.format._replace(type=type)
    if kind == "set" and not format.separator:
        joined = "".join(_probe(column)) if column.cells.dtype == pl.String else ""
        return column.formatted(type=type, separator=next((each for each in lists.SEPARATORS if each in joined), ";"))
    if type == "date" and column.cells.dtype in (pl.Date, pl.Datetime) and (column.cells.dt.year() == 1).any():
        return column.formatted(type=type, na_values=format.na_values | {dates.YEAR_ONE})
    if type != "number":
        return column.formatted(type=type)
    if column.is_plain_number or column.is_typed_number:
        return column.formatted(type=type, percent=_percent(column.numbers.values))
    probe, signed = _probe(column), as_strings(column.cells).str.contains("[%％]").fill_null(False).to_numpy()
    column = column if column.format.type == type else _with_affixes(column, probe)
    currencies = probe.str.extract(numbers.CURRENCY, 0).drop_nulls().unique().sort().to_list()
    if len(currencies) > 1 and not column.format.unit:
        values = {"column": column.name, "currencies": listed(currencies, 5)}
        warn(tr('"{column}" has amounts in {currencies}, which are not converted to one currency.', **values))
    percent = _percent(column.numbers.values[~signed]) or ("sign" if signed.any() else None)
    changes = {"percent": percent, "currency": currencies[0] if len(currencies) == 1 else None}
    return column.formatted(**{name: value for name, value in changes.items() if value})


def _percent(values: Floats) -> str | None:
    """Among numbers that are mostly above 2, 52% is 52. Among fractions it is 0.52."""
    sizes = np.abs(values[:1000])
    return "points" if 4 * np.count_nonzero(sizes > 2) > np.count_nonzero(sizes > 0) else None


def _probe(column: Column) -> pl.Series:
    """A few filled cells from all over a column, which spare most columns from being parsed."""
    written = as_strings(column.cells)
    probe = filled_cells(written[:: 1 + len(written) // _PROBE_ROWS], column.format.na_values)
    if len(probe) < _PROBE_ROWS / 4 < len(written):
        filled = filled_cells(written, column.format.na_values)
        probe = filled.gather_every(1 + len(filled) // _PROBE_ROWS)
    return probe.str.head(400)


def _with_affixes(column: Column, probe: pl.Series) -> Column:
    """As numbers, with the prefix and the unit that its cells have. Those without a digit may be markers."""
    probe = digits if len(digits := probe.filter(probe.str.contains(r"\d"))) else probe
    if numbers.count(probe) >= 0.98 * len(probe):
        return column.formatted(type="number")
    prefix = units.likely_prefix(probe)
    probe = probe.str.strip_prefix(prefix).str.strip_chars() if prefix else probe
    unit = None if numbers.count(probe) >= 0.98 * len(probe) else units.likely_unit(probe)
    return column.formatted(type="number", prefix=prefix, unit=unit)


def _as_dates(column: Column, probe: pl.Series, order_given: bool) -> Column | None:
    """23/10/08 starts with its year if, read so, the dates are much closer together."""
    readings = [dates.parse(probe, "dmy"), dates.parse(probe, "mdy"), dates.parse(dates.with_century(probe), "dmy")]
    valid = [each[np.isfinite(each)] for each in readings]
    usual, asian = max(valid[:2], key=len), valid[2]
    lasts = probe.str.extract(r"^\d\d[-/.] ?\d\d?[-/.] ?(\d\d?)\b").drop_nulls().cast(pl.Int64).to_numpy()
    like_days = len(set(lasts)) > 12 and lasts.min() <= 3 and lasts.max() >= 28 and len(asian) >= 0.98 * len(probe)
    if like_days and not order_given and (len(usual) < 0.9 * len(asian) or 2 * np.ptp(asian) < np.ptp(usual)):
        values = {"column": column.name, "option": option("date_order")}
        note(tr('dates in "{column}" are read with the year first. {option} overrides that.', **values))
        return column.formatted(type="date", year_first=True)
    return column.formatted(type="date") if 2 * len(usual) > len(probe) else None


def _as_quantity(column: Column, probe: pl.Series, order_given: bool) -> Column | None:
    """The column as numbers, dates, times of day or amounts with a unit, if it is any of them."""
    if not probe.str.contains(r"[\d一二两三四五六七八九十壹贰叁]").any():
        return None
    # A word that stands for "unknown" may fill most cells, so each distinct cell counts once.
    some = probe.unique(maintain_order=True)
    plain = 2 * some.str.contains(r"^[^\p{L}]*(?:[eE][+-]?\d+)?$").sum() >= len(some)
    if 2 * numbers.count(some) >= len(some) and not as_strings(column.cells).str.contains(r"^\s*0[0-9]+\s*$").any():
        signed = plain or probe.str.contains(r"\p{Sc}|[%万亿萬億]|[0-9][.,][0-9]").any()
        if found := _if_valid(column.formatted(type="number"), 0 if signed else _MAX_CATEGORIES):
            return found
    if found := _as_dates(column, some, order_given):
        return _if_valid(found, 0)
    if 2 * np.isfinite(times.parse(some)).sum() > len(some):
        found = column.formatted(type="time")
        invalid = as_strings(found.cells[found.parsed.invalid_rows])
        if not invalid.str.contains(r"^\d+:[0-5]\d").any():  # 45:10 shows that they are durations.
            return _if_valid(found, _MAX_CATEGORIES)
    found = _with_affixes(column, probe)
    return _if_valid(found, _MAX_CATEGORIES) if found.format.prefix or found.format.unit is not None else None


def _if_valid(column: Column, few: int) -> Column | None:
    """The column, if it has more than `few` values and its other cells are rare, or are a few words such as "unknown".

    The sample may show half the share of invalid cells that a table may have, to leave room for chance.
    """
    values, rows = column.parsed.values, unexcused_rows(column)
    values = values[np.isfinite(values)]
    distinct = len(np.unique(values)) if few or len(rows) else len(values)
    if distinct <= few or len(rows) <= limits.MAX_INVALID_SHARE / 2 * (len(rows) + len(values)):
        return column if distinct > few else None
    words = as_strings(column.cells[rows]).str.strip_chars().unique(maintain_order=True)
    are_words = words.str.contains(r"^\D*$|^[<>≤≥＜＞]|[+＋]$|以[上下]$").all()
    if are_words and distinct > 10 and len(words) <= min(_MAX_MARKERS, distinct / 8) and distinct >= len(values) / 50:
        cells = listed(map(repr, words), 5)
        note(
            tr(
                'in "{column}", these cells are read as missing: {cells}. {option} keeps every cell as a value.',
                column=column.name,
                cells=cells,
                option=option("kinds", {column.name: "category"}),
            )
        )
        return column.formatted(na_values=column.format.na_values.union(words))
    if len(values) > 2 * len(rows) and distinct > min(10, len(values) / 2):
        problem = tr(
            "{cell}, so the column is not read as numbers or dates, though most of it is.",
            cell=column.describe(int(rows[0])),
        )
        warn(sentences(problem, tr("Correct such cells, or name them with {option}.", option=option("missing"))))
    return None


def _kind_of_numbers(column: Column, population: Population) -> str:
    present = ~np.isnan(column.numbers.values)
    values, number = column.numbers.values[present], "gaussian" if population.textbook else "number"
    if not len(values):
        return "empty"
    if dates.are_numbered(column.name, values) or (
        1.9e13 < values.min() <= values.max() < 2.2e13 and _are_dates(column)
    ):
        note(
            tr(
                'the numbers in "{column}" are read as dates. {option} overrides that.',
                column=column.name,
                option=option("kinds"),
            )
        )
        return "date"
    if column.format.unit or (values != np.floor(values)).any():
        return number
    distinct = np.unique(values)
    if len(distinct) == len(present) and _is_run(values, population):
        return "identifier"
    # Bar codes and phone numbers are long, are about equally long, and aren't round.
    if distinct[0] >= 1e9 and distinct[-1] < 20 * distinct[0] and (distinct % 10).any():
        if 2 * len(distinct) <= len(values):
            return "category"
        if (
            distinct[0] >= 1e11 and distinct[-1] - distinct[0] < 1e-8 * distinct[0]
        ):  # Too close for a model to tell apart.
            return "identifier" if len(distinct) == len(values) >= _MIN_CODES else "category"
    if population.textbook and len(distinct) <= _MAX_TEXTBOOK_VALUES and len(population.cells) <= MAX_DISTINCT:
        others = Column(
            "", pl.Series(list(population.cells), dtype=pl.String), column.format, column.places
        ).numbers.values
        every = np.union1d(distinct, others[np.isfinite(others)])
        if (every == np.floor(every)).all() and len(every) <= min(
            _MAX_TEXTBOOK_VALUES, population.weights[present].sum() / 2
        ):
            return "category"
    return number


def _are_dates(column: Column) -> bool:
    """Such as 20240325143000."""
    return not len(column.dates.invalid_rows)


def _is_run(values: Floats, population: Population) -> bool:
    """Whether distinct whole numbers are consecutive, but for the rows that the sample lacks."""
    if len(values) < 3 or (len(values) < _MIN_CODES and (population.weights > 1).any()):
        return False
    return bool(0.9 * population.labelled <= values.max() - values.min() + 1 <= population.rows)
