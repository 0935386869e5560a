"""Times of day, as seconds since midnight: 14:05:09, 2:05 PM, 14h05, 14.05 Uhr, 下午两点半, 오후 2시 5분."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.data.parse.digits import ascii_digits

_MORNING = r"上午|早上|早晨|清晨|凌晨|午前|오전|ص|pg|a\.? ?m\.?"
_HALF = rf"{_MORNING}|下午|中午|傍晚|晚上|夜里|午後|오후|م|ptg|p\.? ?m\.?"
_HOUR_SIGN = "(?:[时時点點시][钟鐘整]?)"
# Each rewrites another spelling with colons.
_RESPELLINGS = [
    (r"(\d) h (\d\d) min (\d\d) s$", "${1}:${2}:${3}"),
    (rf"(\d) ?{_HOUR_SIGN} ?[半반]", "${1}:30"),
    (rf"(\d) ?{_HOUR_SIGN} ?(\d\d?) ?[分분] ?(\d\d?) ?[秒초]", "${1}:0${2}:0${3}"),
    (rf"(\d) ?{_HOUR_SIGN} ?(\d\d?) ?[分분]?|(\d) ?h ?(\d\d)$", "${1}${3}:0${2}${4}"),
    (rf"(\d) ?{_HOUR_SIGN}", "${1}:00"),
    (r":0(\d\d)", ":${1}"),
    (r"(^| )(\d\d?)\.(\d\d)( ?(?:[ap]\.?m|uhr))", "${1}${2}:${3}${4}"),
    (r"(^| )(\d\d?)( ?(?:[ap]\.?m|uhr))", "${1}${2}:00${3}"),
    (r"((?:\d{4}|/\d\d),? (?:klo? )?\d\d?)\.(\d\d)$", "${1}:${2}"),
    (r"((?:\d{4}|/\d\d),? (?:klo? )?\d\d?)\.(\d\d)\.(\d\d)$", "${1}:${2}:${3}"),
    (r"^(\d{8})t?(\d\d)(\d\d)(\d\dz?)$", "${1} ${2}:${3}:${4}"),
]
_ZONE = r"(?: ?(?:z|utc|msk|wib|uhr|hrs|hs|h|น\.|[a-z]{1,4}t)(?:\b|$))?(?: ?[+-]\d\d?(?::?\d\d)?)?(?: ?[(\[].*[)\]]$)?"
_TIME = (
    rf"(?P<before>{_HALF})? ?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    rf"(?: ?(?P<after>{_HALF}|[ap]$))?{_ZONE}"
)
PATTERN = rf"(?:^|\D){_TIME}"  # With the character before it, so that it can't start in the middle of a number.


def tidied(cells: pl.Series) -> pl.Series:
    """The cells in lower case, with ASCII digits, single spaces, and colons in any time of day."""
    cells = ascii_digits(cells).str.strip_chars().str.to_lowercase()
    if cells.str.contains(r"[^ -~]|  |[0-9] ?h|(?:^| )[0-9]{1,2}(?:\.[0-9]{2}){0,2}(?:$| ?[apu])|[0-9]{6}").any():
        for pattern, replacement in [(r"\s{2,}|[^\S ]", " "), *_RESPELLINGS]:
            cells = cells.str.replace_all(pattern, replacement) if cells.str.contains(pattern).any() else cells
    return cells


def seconds(matches: pl.Series) -> NDArray[np.float64]:
    """Converts matches of `PATTERN` to seconds since midnight. A null or an impossible time gives NaN."""
    distinct = matches.drop_nulls().unique()
    parts = distinct.str.extract_groups(PATTERN).struct.unnest()
    hour, minute, second = (
        parts[name].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0).to_numpy()
        for name in ("hour", "minute", "second")
    )
    half = parts["after"].fill_null(parts["before"]).fill_null("")
    morning, night, noon = (half.str.contains(each).to_numpy() for each in (f"^a|{_MORNING}", "晚上|夜里", "中午"))
    real = ((hour < 24) | ((hour == 24) & (minute + second == 0))) & (minute < 60) & (second < 61)
    real &= (hour <= 12) | ~morning
    early = morning | (night & (hour % 12 < 5)) | (noon & (hour > 9) & (hour < 12))
    hour = np.where((half != "").to_numpy(), hour % 12 + 12 * ~early, hour)
    values = pl.Series(np.where(real, hour * 3600 + minute * 60 + second, np.nan))
    return matches.replace_strict(distinct, values, default=None, return_dtype=pl.Float64).cast(pl.Float64).to_numpy()


def parse(cells: pl.Series) -> NDArray[np.float64]:
    """Parses times of day, with NaN for anything else. 09:00-17:00 is a range, and not a time with a zone."""
    cells = tidied(cells).str.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)$", "${1}:${2}:${3}")
    alone = cells.str.contains(f"^{_TIME}$") & ~cells.str.contains(r"^\d+:\d\d ?-")
    return seconds(cells.set(~alone.fill_null(False), None))
