"""Numbers with units: 85㎡, 500 g beside 1.2 kg, 1h 20m, 3年2个月, 1:23:45, and 1.2M beside 950."""

from collections.abc import Callable

import numpy as np
import polars as pl

from pusu.data.parse import numbers
from pusu.data.parse.digits import ascii_digits

_DAY = 86_400
_QUANTITIES: dict[str, dict[float, str]] = {
    "multiple": {100: "百", 1e3: "k 千 천", 1e4: "w 万 萬 만", 1e5: "lakh lac", 1e6: "m mn mio million 百万"}
    | {1e7: "cr crore 千万", 1e8: "亿 億 억", 1e9: "b bn mrd billion"},
    "length": {0.001: "mm 毫米", 0.01: "cm 厘米 公分", 1: "m 米", 1e3: "km 公里 千米", 0.0254: 'in "', 0.3048: "ft '"}
    | {1609.344: "mi mile"},
    "time": {0.001: "ms 毫秒", 1: "s sec second 秒", 60: "m min minute 分 分钟 分鐘", _DAY: "d day 天"}
    | {
        3600: "h hr hour 小时 小時 个小时 時間",
        7 * _DAY: "w wk week 周 週",
        30.4375 * _DAY: "mo mon month 个月 個月",
    }
    | {365.25 * _DAY: "y yr year 年 岁 歲"},
    "mass": {
        0.001: "mg 毫克",
        1: "g 克",
        500: "斤",
        1e3: "kg 公斤 千克",
        1e6: "t 吨",
        28.349523125: "oz",
        453.59237: "lb",
    },
    "volume": {1: "ml 毫升", 10: "cl", 1e3: "l 升"},
    "area": {1: "m2 m² ㎡ sqm 平 平米 平方米", 0.09290304: "sqft ft²"},
    "bytes": {1: "b byte", 2**10: "k kb kib", 2**20: "m mb mib", 2**30: "g gb gib", 2**40: "t tb tib"},
    "yuan": {0.01: "分", 0.1: "角 毛", 1: "元 块 圆"},
}
_SIZES = {
    quantity: {name + "s": size for size, names in units.items() for name in names.split() if len(name) > 1}
    | {name: size for size, names in units.items() for name in names.split()}
    for quantity, units in _QUANTITIES.items()
}
_SUFFIX = r"^[(+-]?[0-9][0-9.,\s]*[万萬亿億]?\s*((?:[\p{L}°\p{So}/][\p{L}°\p{So}/.²³ ]{0,11}|[ck]?m[23]))$"


def parse(cells: pl.Series, unit: str, plain: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Parses stripped strings as numbers of `unit`, with null where that fails.

    `plain` parses a number without a unit.
    """
    cells, escaped = ascii_digits(cells), pl.escape_regex(unit)
    if not unit:  # Multiples are tried first, so that Cr means a crore and not a credit.
        return _summed(cells.str.replace(r"(?i)cr\.?$", "crore"), "multiple", plain).fill_null(plain(cells))
    values = plain(cells.str.replace(rf"([0-9万萬亿億])\s*{escaped}$", "${1}"))
    if size_in_seconds(unit) > _DAY:  # Beside years and weeks, m is months.
        cells = cells.str.replace(r"([0-9] ?[mM])\b", "${1}o")
    for quantity, sizes in _SIZES.items():
        if unit.lower() in sizes and len(rows := values.is_null().arg_true()):
            values.scatter(rows, _summed(cells.gather(rows), quantity, plain) / sizes[unit.lower()])
    return values


def size_in_seconds(unit: str | None) -> float:
    return _SIZES["time"].get((unit or "s").lower(), 1)


def likely_prefix(cells: pl.Series) -> str | None:
    """What stands before nearly every number: a currency, or a few letters if there are fractions. A12 is a code."""
    found = cells.str.extract(r"^([^\d(+−-]{1,8}?)\s*[0-9]").drop_nulls()
    if len(found) < 0.8 * len(cells) or found.n_unique() != 1:
        return None
    has_fractions = cells.str.contains(r"^\D+[0-9][0-9\s]*(?:[.,][0-9]+)+\D*$").sum() >= 0.5 * len(cells)
    has_fractions &= not cells.str.contains("^[A-Za-z][0-9]").any()  # E11.0 is a diagnosis.
    is_sign = found.head(1).str.contains(f"^(?:{numbers.CURRENCY}|[约約~≈'])$").all()
    return str(found[0]) if is_sign or (has_fractions and len(found[0]) <= 4 and found[0] not in "vV.,") else None


def likely_unit(cells: pl.Series) -> str | None:
    """The unit that nearly all of some stripped strings have, or can be converted to. A zero needs none."""
    cells = ascii_digits(cells.filter((cells != "0") & (cells.str.len_bytes() < numbers.LONGEST)))
    if cells.is_empty() or cells.str.contains("[0-9]").sum() < 0.8 * len(cells):
        return None
    found = cells.str.extract(_SUFFIX).drop_nulls()
    if len(found) >= 0.8 * len(cells) and found.n_unique() == 1:
        return None if found.str.contains("^(?i)x+$").all() else str(found[0])  # 860xx is a masked code.
    for quantity, sizes in _SIZES.items():
        if (
            quantity == "multiple"
            and cells.str.contains("^[0-9]{3} ?B$").any()
            and not cells.str.contains(r"\.[0-9]+ ?B$").any()
        ):
            continue  # Here B means bytes, and not billions.
        fitting = _summed(cells, quantity, numbers.parse).is_not_null()
        if quantity == "multiple" and (fitting | numbers.parse(cells).is_not_null()).sum() >= 0.8 * len(cells):
            return "" if fitting.any() else None
        if fitting.sum() >= 0.8 * len(cells):
            if (
                quantity == "time"
                and cells.str.contains(r"(?i)[0-9] ?y\b").any()
                and not cells.str.contains("(?i)[hs:]|min").any()
            ):
                return "y"
            if quantity == "bytes":
                return "byte"
            last = cells.filter(fitting).str.to_lowercase().str.extract(r"[0-9]\s*(\D+)$").drop_nulls()
            return next((unit for unit in last.mode().sort() if unit in sizes), "s" if quantity == "time" else "元")
    return None


def _summed(cells: pl.Series, quantity: str, plain: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Each cell's parts, such as 1h and 20m, added up in the quantity's base unit. Null if it has anything else."""
    sizes = _SIZES[quantity]
    cells = (numbers.without_currency(cells) if quantity == "multiple" else cells).str.to_lowercase()
    if quantity == "time":  # As a clock, as pandas writes a Timedelta, and as ISO 8601.
        cells = cells.str.replace(r"(\d+):(\d\d):([\d.,]+)$", "${1}h${2}m${3}s")
        cells = cells.str.replace(r"^(\d+):([0-5]\d(?:[.,]\d+)?)$", "${1}m${2}s").str.replace(r"^p(\d+d)?t?", "${1}")
    names = "|".join(map(pl.escape_regex, sorted(filter(None, sizes), key=len, reverse=True)))
    part = rf"([0-9][0-9.,]*)\s*({names})"
    rows = cells.str.contains(rf"^-?(?:{part}[\s,]*)+[+整]?$").arg_true()
    totals = pl.Series(dtype=pl.Float64).extend_constant(None, len(cells))
    if rows.is_empty():
        return totals
    lists = cells.gather(rows).str.extract_all(part)
    amounts, units = lists.explode().str.extract_groups(part).struct.unnest()
    products = (plain(amounts) * units.replace_strict(sizes, return_dtype=pl.Float64)).to_numpy()
    counts = lists.list.len().cast(pl.Int64).to_numpy()
    sums = np.add.reduceat(products, np.cumsum(counts) - counts)
    return totals.scatter(
        rows, pl.Series(np.where(cells.gather(rows).str.starts_with("-"), -sums, sums), nan_to_null=True)
    )
