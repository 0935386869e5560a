"""Finds out whether a column of strings holds numbers, dates or times of day, and how they are written."""

import re

import numpy as np
import polars as pl

from pusu.base.errors import listed, note, option, warn
from pusu.base.translation import tr
from pusu.data import limits
from pusu.data.column import Column, as_strings
from pusu.data.parse import dates, numbers, times, units
from pusu.data.validity import unexcused_rows

_MAX_CATEGORIES = 5  # So few values that aren't plain numbers, such as "36 months" and "60 months", are categories.
_MAX_MARKERS = 20
# Quick tests, which spare most columns the parsers.
_DIGIT = r"[\d〇一二两三四五六七八九十壹贰叁肆伍陆柒捌玖]"
_MAY_BE_AMOUNT = re.compile(
    rf"(?!(?!(?:{'|'.join(numbers.CURRENCY_NAMES)})[ \d])[A-Za-z]+[-_ #]*\d+$)\D{{0,9}}{_DIGIT}"
)
_MAY_BE_DATE = re.compile(rf"(?=.*\d{{4}}|.*\d[-/. ]+\w+\.?[-/. ]+\d|.*[年년]).*?{_DIGIT}")
_MAY_BE_TIME = re.compile(rf"(?i)\D{{0,4}}{_DIGIT}+ ?(?:[:：点點时時시h]|\.\d\d\D|[ap]\.?m|uhr)")


def as_quantity(column: Column, probe: pl.Series, order_given: bool) -> Column | None:
    """The column as numbers, dates or times, or None if it is none of them.

    `order_given`: whether `date_order` was given.
    """
    cells = list(dict.fromkeys(probe.to_list()))  # A word that stands for "unknown" may fill most cells.
    distinct = pl.Series(cells, dtype=pl.String)

    def mostly(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(len(cell) < 80 and bool(pattern.match(cell)) for cell in cells) >= len(cells)

    are_amounts = mostly(_MAY_BE_AMOUNT)
    # RM102 may be a room and 3B a flat. Amounts have fractions or a sign, or seldom repeat.
    may_be_codes = (
        are_amounts
        and 2 * len(distinct) < len(probe)
        and not probe.str.contains(r"\p{Sc}|[万亿萬億]|[0-9][.,][0-9]").any()
    )
    if are_amounts and 2 * numbers.count(distinct) >= len(distinct) and not has_leading_zeros(column):
        is_plain = probe.str.contains(r"^[^\p{L}]*$|\p{Sc}|[万亿萬億]|[0-9][.,eE][+-]?[0-9]").any()
        rises = "▲" if probe.str.contains("▼").any() else None  # By itself it marks a loss, as in Japan.
        is_room = may_be_codes and probe.str.contains("^[A-Za-z]+[0-9]").all()
        if not is_room and (
            found := _if_valid(column.formatted(type="number", prefix=rises), 0 if is_plain else _MAX_CATEGORIES)
        ):
            return found
    if mostly(_MAY_BE_DATE) and (found := _as_dates(column, distinct, order_given)):
        return _if_valid(found, 0)
    if mostly(_MAY_BE_TIME) and 2 * np.isfinite(times.parse(distinct)).sum() > len(distinct):
        found = column.formatted(type="time")
        if not as_strings(found.cells[found.parsed.invalid_rows]).str.contains("^[0-9]+:[0-5][0-9]").any():
            return _if_valid(found, _MAX_CATEGORIES)  # Otherwise a cell such as 45:10 shows that they are durations.
    if not are_amounts or as_strings(column.cells).n_unique() - column.cells.has_nulls() <= _MAX_CATEGORIES:
        return None
    found = with_affixes(column, probe)
    has_affix = found.format.prefix or found.format.unit or (found.format.unit == "" and not may_be_codes)
    return _if_valid(found, _MAX_CATEGORIES) if has_affix else None


def has_leading_zeros(column: Column) -> bool:
    """Whether any cell has a leading zero, which shows that the numbers are codes, such as postcodes."""
    return bool(as_strings(column.cells).str.contains("^ *0[0-9]+ *$").any())


def with_affixes(column: Column, probe: pl.Series) -> Column:
    """The column as numbers, with the prefix and unit of its cells.

    Cells without a digit may be markers, and are ignored.
    """
    probe = digits if len(digits := probe.filter(probe.str.contains("[0-9]"))) else probe
    prefix = None if numbers.count(probe) >= 0.98 * len(probe) else units.likely_prefix(probe)
    probe = probe.str.strip_prefix(prefix).str.strip_chars() if prefix else probe
    unit = None if numbers.count(probe) >= 0.98 * len(probe) else units.likely_unit(probe)
    return column.formatted(type="number", prefix=prefix, unit=unit)


def _as_dates(column: Column, probe: pl.Series, order_given: bool) -> Column | None:
    """The column as dates, or None if most cells aren't dates.

    23/10/08 is read year first if the last numbers range as days do, and the dates are then much closer together.
    """

    def valid(cells: pl.Series, order: str) -> np.ndarray:
        return (seconds := dates.parse(cells, order))[np.isfinite(seconds)]

    usual = valid(probe, "dmy")
    usual = usual if len(usual) == len(probe) else max(usual, valid(probe, "mdy"), key=len)
    lasts = probe.str.extract(r"^[0-9]{2}[-/.] ?[0-9]+[-/.] ?([0-9]{1,2})\b").drop_nulls().cast(pl.Int64).to_list()
    if not order_given and len(set(lasts)) > 12 and min(lasts) <= 3 and max(lasts) >= 28:
        asian = valid(dates.with_century(probe), "dmy")
        if len(asian) >= 0.98 * len(probe) and (len(usual) < 0.9 * len(asian) or 2 * np.ptp(asian) < np.ptp(usual)):
            message = tr('dates in "{column}" are read with the year first. {option} overrides that.')
            note(message.format(column=column.name, option=option("date_order")))
            return column.formatted(type="date", year_first=True)
    return column.formatted(type="date") if 2 * len(usual) > len(probe) else None


def _if_valid(column: Column, few: int) -> Column | None:
    """The column, if it has more than `few` values and its other cells are rare, or are a few words such as "unknown".

    The sample may show half the share of invalid cells that a table may have, to leave room for chance.
    """
    values, rows = column.parsed.values, unexcused_rows(column)
    values = values[np.isfinite(values)]
    distinct = len(np.unique(values))
    if distinct <= few or len(rows) <= limits.MAX_INVALID_SHARE / 2 * (len(rows) + len(values)):
        return column if distinct > few else None
    words = as_strings(column.cells[rows]).str.strip_chars().unique(maintain_order=True)
    are_words = words.str.contains("^[^0-9]*$|^[<>≤≥＜＞]|[+＋]$|以[上下]$").all()
    if are_words and distinct > max(10, min(100, len(values) / 3)) and len(words) <= min(_MAX_MARKERS, distinct / 8):
        message = tr(
            'in "{column}", these cells are read as missing: {cells}. To keep them as ordinary values, give {option}.'
        )
        way_out = option("kinds", {column.name: "category"})
        note(message.format(column=column.name, cells=listed(map(repr, words), 5), option=way_out))
        return column.formatted(na_values=column.format.na_values.union(words))
    if len(values) > 2 * len(rows) and distinct > min(10, len(values) / 2):
        message = tr("{cell}, so the column is not read as numbers or dates. Correct such cells, or give {option}.")
        warn(message.format(cell=column.describe(int(rows[0])), option=option("missing")))
    return None
