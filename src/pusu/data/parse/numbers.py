"""Numbers as people write them: 1234.5, 1 234,5, $1,234.50, RM12.50, (12), 12.50 DR, 45%, 1.2万."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from pusu.data.parse.digits import FULL_WIDTH, ascii_digits

_SPACE = "[ \u00a0\u202f\u2009'’]"


def _grouped(mark: str) -> str:
    return f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"


# These patterns are read by both `re` and Polars.
_INDIAN = "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = rf"^[+-]?(?:(?:[0-9]+|{_grouped(',')}|{_grouped(_SPACE)}|{_INDIAN})(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}$"
_WITH_COMMA = rf"^[+-]?(?:(?:[0-9]+|{_grouped('[.]')}|{_grouped(_SPACE)})(?:,[0-9]+)?|,[0-9]+){_EXPONENT}$"
_AMBIGUOUS = "^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CODE = "^[+-]?0[0-9]|^[0-9]+[eE][0-9]+$"

_CURRENCIES = (
    "USD EUR GBP CHF CNY CNH RMB JPY HKD TWD NTD SGD MYR IDR THB VND PHP KRW INR PKR BDT LKR AUD NZD CAD MXN BRL ARS "
    "CLP COP PEN SEK NOK DKK ISK PLN CZK HUF RON BGN RUB UAH TRY ILS AED SAR QAR EGP ZAR NGN KES RM Rs Rp kr Kr zł Kč "
    "Ft lei лв руб р грн TL Fr S/ KSh Ksh đ บาท ج.م ريال درهم 원 円 元 圆 圓 块 塊 块钱 "
    "人民币 人民幣 美元 美金 港元 港币 港幣 台币 台幣 新台幣 欧元 歐元 日元 英镑"
)
CURRENCY_NAMES = list(map(re.escape, sorted(_CURRENCIES.split(), key=len, reverse=True)))
CURRENCY = rf"(?:[A-Z]{{1,3}} ?)?[\p{{Sc}}--¢](?:US|CA)?|(?:{'|'.join(CURRENCY_NAMES)})\.?"
_DEBIT = r"(?i:dr\.?|debit)|借|支出|负|負|[▲△▼▽]"
_CREDIT = r"(?i:cr\.?|credit)|贷|貸|收入"
_FREE = "(?i:free|gratis|免费|免費|無料)"
_EXPONENTS = {"%": "e-2", "‰": "e-3", "万": "e4", "萬": "e4", "亿": "e8", "億": "e8", "万亿": "e12", "萬億": "e12"}
_SCALE = r"\s?([%‰]|万亿|萬億|[万萬亿億])([)-]?)$"
_MAY_BE_NUMBER = r"^(?:\D{0,9}\d[\d\s.,'’．，٫٬eE+-]*\D{0,9}|\p{Han}{1,20}|(?i:free|gratis))$"
LONGEST = 60
_NARROWING = str.maketrans(FULL_WIDTH)


def parse(cells: pl.Series, decimal: str | None = None, only: bool = False) -> pl.Series:
    """Parses stripped strings to floats, with null for what isn't a number.

    Most cells can be read one way only, and `decimal` decides for one such as 1,234. With `only`, it decides for all.
    """
    decimal = decimal or "."
    simple = cells.str.contains(f"^[+-]?[0-9]*[{decimal if only else '.,'}]?[0-9]+{_EXPONENT}$")
    simple &= ~cells.str.contains(_AMBIGUOUS.replace("[.,]", f"[^0-9{decimal}]"))
    values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).set(~simple, None)
    rest = (~simple & (cells.str.len_bytes() < LONGEST) & cells.str.contains(_MAY_BE_NUMBER)).arg_true()
    if rest.is_empty():
        return values
    amounts = without_currency(cells.gather(rest))
    bare = _bare(amounts)
    comma = bare.str.contains(_WITH_COMMA) & (decimal == "," or not only)
    point = bare.str.contains(_WITH_POINT) & (decimal == "." or not only) & ~(comma & (decimal == ","))
    with_point = bare.str.replace_all(f",|{_SPACE}", "")
    with_comma = bare.str.replace_all(f"[.]|{_SPACE}", "").str.replace(",", ".", literal=True)
    digits = with_point.zip_with(point, with_comma).set(~point & ~comma, None)
    # Dividing by 100 would round 1.1% to another float than 0.011.
    exponents = amounts.str.extract(_SCALE).replace(_EXPONENTS).fill_null("")
    return values.scatter(rest, (digits + exponents).cast(pl.Float64, strict=False))


def count(cells: pl.Series) -> int:
    """How many stripped strings are numbers, whichever the decimal mark."""
    others = cells.filter(~cells.cast(pl.Float64, strict=False).is_finite().fill_null(False))
    return len(cells) - len(others) + (parse(others).count() if len(others) else 0)


def without_currency(cells: pl.Series) -> pl.Series:
    """Removes currencies, makes digits ASCII and gives a debit a minus. 12€50 is left alone, as it isn't 1250."""
    cells = ascii_digits(cells)
    for pattern, replacement in (
        (f"^{_FREE}$", "0"),
        (r"^(.*,\d\d) ?S$", "-${1}"),  # Soll and Haben.
        (r"(,\d\d) ?H$", "${1}"),
        (rf"^(?:{_CREDIT})\s?|\s?(?:{_CREDIT})$|(\d)(?:[.,/][-–—]{{1,2}}|元整)(\s\D+)?$", "${1}"),  # As in 12,- kr.
        (rf"^(?:{_DEBIT})\s?(.+)$|^(.+?)\s?(?:{_DEBIT})$", "-${1}${2}"),
        (rf"^([(+-]?)\s?(?:{CURRENCY})\s?|\s?(?:{CURRENCY})\s?([)-]?)$", "${1}${2}"),
        (r"^([+-]?)%\s?(.+)$", "${1}${2}%"),  # As in Turkish.
    ):
        if cells.str.contains(pattern).any():
            cells = cells.str.replace_all(pattern, replacement)
    return cells.str.strip_chars()


def _bare(amounts: pl.Series) -> pl.Series:
    """Removes a percent sign, 万 or 亿, and writes a negative amount with a minus in front."""
    return amounts.str.replace(_SCALE, "${2}").str.replace(r"^\((.+)\)$|^(.+)-$|^- (.+)$", "-${1}${2}${3}")


def decimal_marks(cells: pl.Series) -> pl.Series:
    """The decimal mark that each cell shows, "?" if it is one number with a point and another with a comma, or null."""
    marks = pl.Series(dtype=pl.String).extend_constant(None, len(cells))
    rows = cells.str.contains(r"^\D{0,9}\d[\d\s'’]*(?:[.,．，]\d+)+\D{0,9}$|^\s*[+-]?[.,]\d+\s*$").arg_true()
    if rows.is_empty():
        return marks
    digits = ascii_digits(cells.gather(rows)).str.replace_all(r"^\D+[^\d.,]\.?|^[^\d.,]|\D+$", "")
    point, comma = digits.str.contains(_WITH_POINT), digits.str.contains(_WITH_COMMA)
    whole = cells.gather(rows).str.contains("Rp|IDR|VND|[₫đ]") & point & comma  # These currencies have no cents.
    point, comma = (
        point & ~(whole & digits.str.contains(".", literal=True)),
        comma & ~(whole & digits.str.contains(",")),
    )
    return marks.scatter(rows, pl.Series([None, ".", ",", "?"]).gather(point.cast(pl.UInt8) + 2 * comma.cast(pl.UInt8)))


def numbers_among(cells: Iterable[str]) -> list[float]:
    """The numbers among some canonical values."""
    return [float(cell) for cell in cells if re.fullmatch(rf"-?[0-9]+(?:\.[0-9]+)?{_EXPONENT}", cell)]


def canonical(text: str, decimal: str | None = None, only: bool = False) -> str:
    """One spelling for each value of a category: 2, 2.0 and 2,0 are "2", and TRUE is "true". 02 stays as it is.

    Models store these spellings, so they must not change.
    """
    if not text.isascii():
        narrow = text.translate(_NARROWING)
        text = narrow if narrow.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    if text[0] not in "0123456789+-.,":
        return lower if len(text) < 6 and (lower := text.lower()) in ("true", "false") else text
    if (text.isdigit() and text.isascii()) or re.match(_CODE, text):
        return text
    point = not (only and decimal == ",") and re.match(_WITH_POINT, text)
    comma = not (only and decimal == ".") and re.match(_WITH_COMMA, text)
    if not point and not comma:
        return text
    if not point or (decimal == "," and re.match(_AMBIGUOUS, text)):
        digits = re.sub(f"[.]|{_SPACE}", "", text).replace(",", ".")
    else:
        digits = re.sub(f",|{_SPACE}", "", text)
    if whole := re.fullmatch(r"([+-]?[0-9]{1,100})(?:\.0*)?", digits):  # Past 2⁵³, floats would merge whole numbers.
        return str(int(whole[1]))
    return text if abs(value := float(digits)) == float("inf") else spelled(value)


def spelled(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e21 else repr(value)
