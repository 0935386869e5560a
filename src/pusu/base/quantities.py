"""Parses decimals, fractions and percentages into exact fractions, and formats fractions for display."""

import math
import re
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Integral, Rational, Real

from pusu.base.errors import PusuError, option
from pusu.base.formatting import printable
from pusu.base.translation import tr

Quantity = str | int | float | Fraction | Decimal

MAX_CHARACTERS = 100  # In a number as typed.
MAX_DIGITS = 4_000  # In a numerator or denominator. Python neither prints nor reads integers of over 4,300.
_TOO_LONG: int = 10**MAX_DIGITS

# Not NFKC, which would turn 10² into 102.
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans({"。": ".", "−": "-"})
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"(?P<numerator>[+-]?{_DECIMAL})\s*(?:/\s*(?P<denominator>{_DECIMAL})|(?P<percent>%))?")
_HUGE_EXPONENT = re.compile(r"[eE][+-]?0*[^\D0]\d{3}")


def to_fraction(value: object, place: str) -> Fraction:
    """Converts a number or its text to an exact fraction. `place` says what the value is, for error messages."""
    if isinstance(value, Rational):
        return bounded(Fraction(int(value.numerator), int(value.denominator)))
    if isinstance(value, Real) and math.isfinite(value):
        # The float 1/3 means a third, and 0.1 a tenth: not the binary fractions nearest to them.
        simple = Fraction(float(value)).limit_denominator(1_000_000)
        if float(simple) == value:
            return simple
    return _parse(str(value), place)


def _parse(typed: str, place: str) -> Fraction:
    if len(typed) > MAX_CHARACTERS:
        raise PusuError(
            tr(
                "{place} is {count:,} characters long, and the limit is {max_characters}. Round it.",
                place=place,
                count=len(typed),
                max_characters=MAX_CHARACTERS,
            )
        )
    text = _THOUSANDS.sub(lambda found: found[0].replace(",", ""), typed.translate(_FULL_WIDTH).strip())
    match = _NUMBER.fullmatch(text)
    if not match:
        raise PusuError(
            tr(
                '{place} is "{typed}", which is not a number. Write a decimal with a point (0.25), a fraction '
                "(1/4) or a percentage (25%).",
                place=place,
                typed=printable(typed),
            )
        )
    if _HUGE_EXPONENT.search(text):
        raise PusuError(tr("{place} is {text}. An exponent must be from -999 to 999.", place=place, text=text))
    denominator = Fraction(100 if match["percent"] else match["denominator"] or 1)
    if not denominator:
        raise PusuError(tr("{place} is {text}, which divides by zero.", place=place, text=text))
    return Fraction(match["numerator"]) / denominator


def probability(value: object, place: str) -> Fraction:
    number = to_fraction(value, place)
    if not 0 <= number <= 1:
        hint = (
            tr(" For a percentage, write {value}%.", value=value)
            if 1 < number <= 100 and str(value).isdecimal()
            else ""
        )
        raise PusuError(
            tr("{place} is {value}, but a probability is from 0 to 1.{hint}", place=place, value=value, hint=hint)
        )
    return number


def parse_count(value: object, name: str, maximum: int, advice: str = "") -> int:
    number = to_fraction(value, name)
    if number < 0 or number.denominator != 1:
        raise PusuError(tr("{name} is {value}, but it must be a whole number, 0 or more.", name=name, value=value))
    if number > maximum:
        raise PusuError(
            tr(
                "{name} is {value}, and the limit is {maximum:,}.{advice}",
                name=name,
                value=value,
                maximum=maximum,
                advice=advice,
            )
        )
    return int(number)


def check_whole_number(name: str, value: object, lowest: int, highest: int | None = None) -> None:
    """Raises an error unless the value of the option `name` is an integer in this range."""
    if isinstance(value, Integral) and lowest <= int(value) and (highest is None or int(value) <= highest):
        return
    if highest is None:
        message = tr("{option} takes a whole number that is {lowest} or more, not {value!r}.")
    else:
        message = tr("{option} takes a whole number from {lowest} to {highest}, not {value!r}.")
    raise PusuError(message.format(option=option(name), lowest=lowest, highest=highest, value=value))


def too_long(number: Fraction) -> bool:
    return max(abs(number.numerator), number.denominator) >= _TOO_LONG


def bounded(number: Fraction) -> Fraction:
    """The number itself, or an error if it has more than MAX_DIGITS digits."""
    if too_long(number):
        raise PusuError(
            tr(
                "an exact fraction here would pass the limit of {max_digits:,} digits. Round the numbers, or "
                "give fewer observations.",
                max_digits=MAX_DIGITS,
            )
        )
    return number


def fraction(number: Fraction) -> str:
    """Formats a fraction as "a/b" if that is short, and otherwise as a decimal with four significant digits."""
    if len(str(number)) <= 21:
        return str(number)
    return f"≈{Context(prec=4).divide(number.numerator, number.denominator).normalize():g}"
