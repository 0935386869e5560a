"""Digits of other scripts, and Chinese numerals, as ASCII."""

import re

import polars as pl

FULL_WIDTH = dict(zip("０１２３４５６７８９．，＋－−％（）／：", "0123456789.,+--%()/:", strict=True))
_ZEROS = "٠۰०০๐"  # Arabic, Persian, Devanagari, Bengali and Thai.
_ASCII = FULL_WIDTH | {chr(ord(zero) + digit): str(digit) for zero in _ZEROS for digit in range(10)}
_ASCII |= {"٫": ".", "٬": ",", "٪": "%", "\u200e": "", "\u200f": "", "\u061c": ""}  # The last three set a direction.

_SPELLED = "零〇○", "一壹", "二两兩贰貳", "三叁參", "四肆", "五伍", "六陆陸", "七柒", "八捌", "九玖"
_DIGITS = {character: digit for digit, characters in enumerate(_SPELLED) for character in characters}
_POWERS = dict(zip("十拾百佰千仟万萬亿億", [10, 10, 100, 100, 1000, 1000, 10**4, 10**4, 10**8, 10**8], strict=True))
_NUMERAL = f"[{''.join(_DIGITS)}十拾][{''.join(_DIGITS)}{''.join(_POWERS)}]*"


def ascii_digits(cells: pl.Series) -> pl.Series:
    """Converts the digits of short cells to ASCII. Chinese numerals are converted once for each distinct cell."""
    if not cells.str.contains("[^ -~]").any():
        return cells
    cells = cells.str.replace_many(list(_ASCII), list(_ASCII.values()))
    spelled = cells.filter(cells.str.contains(_NUMERAL) & ~cells.str.contains("[0-9]")).unique().to_list()
    return cells.replace(spelled, [re.sub(_NUMERAL, _value, each) for each in spelled]) if spelled else cells


def _value(found: re.Match[str]) -> str:
    """A Chinese numeral in digits: 二〇二三 is 2023, 一百零五 is 105, and 两万五 is 25000."""
    if _POWERS.keys().isdisjoint(numeral := found[0]):
        return "".join(str(_DIGITS[character]) for character in numeral)
    parts, digit = list[int](), 0
    for character in numeral:
        if power := _POWERS.get(character):
            smaller = sum(part for part in parts if part < power) + digit
            parts, digit = [*(part for part in parts if part >= power), (smaller or 1) * power], 0
        else:
            digit = _DIGITS[character]
    return str(sum(parts) + digit * _POWERS.get(numeral[-2:-1], 10) // 10)
