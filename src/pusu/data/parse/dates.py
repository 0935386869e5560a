"""Dates in their usual spellings, as seconds since 1970 in local time as written."""

import re
from datetime import date
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.data.parse import times

DAY = 86_400
YEAR_ONE = "0001-01-01"
# What databases and .NET write where there is no date.
PLACEHOLDER = r"^(?:000[01]-0[01]-0[01]|0?[01][-/.]0?[01][-/.]000[01])(?:$|[T ])"
_LONGEST = 80
_ISO_BY_LENGTH = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}
_SERIAL_OF_1970 = 25_569
_PIVOT = 69  # As in POSIX, 68 is 2068 and 69 is 1969.

_MONTHS = "january february march april may june july august september october november december"
_FILLERS = (
    "monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri sat sun "
    "st nd rd th of the at t er le à um den de del a las às alle º г года в kl klo"
)
# Each word's month, or 0 if it says nothing.
_WORDS = dict.fromkeys(_FILLERS.split(), 0) | {"sept": 9}
_WORDS |= {name[:end]: month for month, name in enumerate(_MONTHS.split(), 1) for end in (3, 9)}
_LANGUAGES = "de fr fr_CA es pt it nl sv da nb fi pl cs ro hu tr ru uk el id ms vi ar"
_ERAS = {"民国": 1911, "民國": 1911, "令和": 2018, "平成": 1988, "昭和": 1925}
_ASIAN_WEEKDAY = r"(?:星期|周|週|礼拜)[一二三四五六日天1-6]|\(\w\)|\w(?:曜日|요일)"


class Ambiguous(ValueError):
    """A date whose day and month can be swapped, where nothing says which comes first. The argument is its row."""


def from_typed(cells: pl.Series) -> NDArray[np.float64]:
    if isinstance(cells.dtype, pl.Datetime):
        cells = cells.dt.replace_time_zone(None)
    microseconds: NDArray[np.float64] = cells.cast(pl.Datetime("us")).to_physical().cast(pl.Float64).to_numpy()
    return microseconds / 1e6


def from_numbers(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Converts a spreadsheet's day numbers, or Unix seconds or milliseconds.

    Other numbers are likely codes, and give NaN.
    """
    size = np.abs(values)
    milliseconds = ((size >= 1e10) | ((values % (1000 * DAY) == 0) & (size > 0))) & (size < 5e12)
    known = [milliseconds, (values >= 10_000) & (values < 80_000), (values >= 1e8) & (values < 5e9)]
    return np.select(known, [values / 1000, np.round((values - _SERIAL_OF_1970) * DAY), values], np.nan)


def are_numbered(name: str, values: NDArray[np.float64]) -> bool:
    """Whether a column's finite numbers count days, seconds or milliseconds, by their range and the column's name."""
    low, high = values.min(), values.max()
    if low < 20_000 and high < 1e9 and low > -1e9:
        return False
    dated = re.search(r"(?<![A-Za-z])(?i:date)(?![A-Za-z])|[a-z]Date(?![a-z])|日期", name)
    timed = dated or re.search(
        r"(?i:\btime\b|_time$|^time_|stamp|epoch|created|updated|_at$|^ts$)|[a-z](?:At|Time)$|时间|時間", name
    )
    recent = 3e11 <= low <= high < 4e12 if timed else 9e11 <= low <= high < 2e12 and not (values % 1000).any()
    recent = recent and (values % 1e6).any()  # Round amounts are no milliseconds.
    whole_days = not (values % (1000 * DAY)).any() and max(high, -low) < 5e12
    return bool(
        (dated and 20_000 <= low <= high < 60_000) or (timed and 6e8 <= low <= high < 2.5e9) or recent or whole_days
    )


def parse(cells: pl.Series, order: str | None) -> NDArray[np.float64]:
    """Parses stripped strings to seconds, with NaN for what isn't a date.

    `order` is "dmy", "mdy" or None for unknown.
    """
    seconds = _iso(cells)
    rows = np.flatnonzero(np.isnan(seconds) & (cells.str.len_bytes() < _LONGEST).fill_null(False).to_numpy())
    if not len(rows):
        return seconds
    written = times.tidied(cells.gather(rows))
    clock, days = written.str.extract(times.PATTERN, 0), written.str.replace(times.PATTERN, " ")
    distinct, found = days.unique(maintain_order=True), []
    for text in distinct.to_list():
        day_first, month_first = _readings(text)
        if order is None and None not in (day_first, month_first) and day_first != month_first:
            raise Ambiguous(int(rows[(days == text).arg_true()[0]]))
        found.append(month_first if order == "mdy" or (order is None and day_first is None) else day_first)
    seconds[rows] = days.replace_strict(distinct, pl.Series(found, dtype=pl.Float64)).cast(pl.Float64).to_numpy()
    seconds[rows] += np.where(clock.is_null().to_numpy(), 0, times.seconds(clock))
    return seconds


def with_century(cells: pl.Series) -> pl.Series:
    """Adds the century to dates that start with a two-digit year, as in China, Japan and Korea."""
    rest = r"([-/.] ?\d\d?[-/.] ?\d\d?)\b"
    return cells.str.replace(rf"^(69|[7-9]\d){rest}", "19${1}${2}").str.replace(rf"^(\d\d){rest}", "20${1}${2}")


def orders(cells: pl.Series) -> pl.Series:
    """The order of day and month that each cell shows, "?" if they can be swapped, or null."""
    cells = cells.str.replace_all("\u200f", "", literal=True)  # Arabic dates have these marks of direction.
    days = cells.str.extract(r"^(?:\D{0,12}|\d\d?:\d\d\S* )(\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d))(?:$|[\s,،:T])")
    shown = {}
    for text in days.drop_nulls().unique().to_list():
        day_first, month_first = _readings(text)
        if day_first != month_first:
            shown[text] = "mdy" if day_first is None else "dmy" if month_first is None else "?"
    return days.replace_strict(shown, default=None, return_dtype=pl.String) if shown else days.clear(len(days))


def _iso(cells: pl.Series) -> NDArray[np.float64]:
    """The fast path, for ISO 8601."""
    length: Any = cells.str.len_bytes().max()
    if length not in _ISO_BY_LENGTH:
        return np.full(len(cells), np.nan)
    cells = cells.str.replace("T", " ", literal=True)
    seconds = from_typed(cells.str.to_datetime(_ISO_BY_LENGTH[length], time_unit="us", strict=False, cache=False))
    return np.where(cells.str.contains("^[12][0-9]{3}-").fill_null(False).to_numpy(), seconds, np.nan)


@lru_cache(2**16)
def _readings(text: str) -> tuple[int | None, int | None]:
    """A date without its time, as seconds: read with the day first, and with the month first. None where invalid."""
    text = re.sub(_ASIAN_WEEKDAY, "", text).replace("元年", "1年").replace("،", ",").strip(" ,-")
    text = re.sub(r"^\D*(\d\d?) th(?:g|áng) (\d\d?)\D+(\d{4})$", r"\3-\2-\1", text)  # Vietnamese.
    if found := re.fullmatch(r"(\D{2})? ?(\d{1,4}) ?[年년] ?(\d\d?) ?[月월] ?(?:(\d\d?) ?[日号號일]?)?", text):
        year = _ERAS.get(found[1], -9999) + int(found[2]) if found[1] else _year(found[2])
        return (_midnight(year, found[3], found[4] or 1),) * 2
    words = re.findall(r"[^\W\d]+", text)
    known = _WORDS
    if not all(word in known for word in words) and re.fullmatch(
        r"\D*(?:\d\d?\D+)?(?:19|20)\d\d\D*(?:\d\d?\D*)?|\d\d?-\D+-\d\d", text
    ):
        known = _foreign_words()
    if not all(word in known for word in words) or re.search(r"[^\w ,./'-]", text):
        return None, None
    if months := [known[word] for word in words if known[word]]:
        parts = re.findall(r"[0-9]+", text)
        year, *days = parts if parts and len(parts[0]) == 4 else parts[::-1] or [""]
        valid = len(year) in (2, 4) and len(days) == 1 if days or len(year) != 4 else True
        return (_midnight(_year(year), months[-1], days[0] if days else 1) if valid else None,) * 2
    text = re.sub(r"[^\W\d]+\.?", "", text).strip(" ,.")
    if found := re.fullmatch(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)", text):
        return _midnight(_year(found[3]), found[2], found[1]), _midnight(_year(found[3]), found[1], found[2])
    for pattern in (
        r"(\d{4}|\d{3}(?!-)) ?[-/.] ?(\d\d?) ?[-/.] ?(\d\d?)",
        r"(\d{4})(\d\d)(\d\d)",
        r"(\d{4})[-/](\d\d?)()",
    ):
        if found := re.fullmatch(pattern, re.sub(r"^(\d\d?)/(\d{4})$", r"\2/\1", text)):
            return (_midnight(_year(found[1]), found[2], found[3] or 1),) * 2
    return None, None


def _year(digits: str) -> int:
    """The full year. Two digits follow POSIX, and three count from 1912, as in Taiwan."""
    year = int(digits)
    if len(digits) == 2:
        return year + (2000 if year < _PIVOT else 1900)
    return year + _ERAS["民國"] if len(digits) == 3 and 50 <= year < 150 else year


def _midnight(year: int, month: int | str, day: int | str) -> int | None:
    try:
        return (
            (date(year, int(month), int(day)) - date(1970, 1, 1)).days * DAY
            if 1000 <= year < 3000 or year == 9999
            else None
        )
    except ValueError:
        return None


@cache
def _foreign_words() -> dict[str, int]:
    """The names of months and weekdays in the Unicode CLDR, for languages in which no month's name means two months."""
    from babel import Locale

    days, months = dict[str, int](), dict[str, int]()
    for locale in map(Locale.parse, _LANGUAGES.split()):
        for context, width in product(("format", "stand-alone"), ("wide", "abbreviated")):
            names = " ".join(locale.days[context][width].values()).lower()
            days |= dict.fromkeys(re.findall(r"[^\W\d]+", names), 0)
            months |= {name.lower().rstrip("."): month for month, name in locale.months[context][width].items()}
    return days | months | {"mrz": 3} | _WORDS
