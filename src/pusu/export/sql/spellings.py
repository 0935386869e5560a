"""The ways in which a database may write a category's value, beyond those that LOWER and trimming remove."""

import re
import unicodedata

import numpy as np

NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+][0-9]+)?")  # As pusu spells one.
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def ascii_lower(text: str) -> str:
    """What LOWER gives in SQLite, and in PostgreSQL's C locale."""
    return text.encode().lower().decode()


def other_spellings(value: str, *, has_booleans: bool) -> set[str]:
    """What LOWER may return for this value, in engines that lower all letters or only ASCII ones."""
    spellings = {value}
    if not value.isascii():
        spellings |= {value.lower(), value.upper(), value.title(), value.capitalize(), value.casefold()}
        spellings |= {unicodedata.normalize("NFD", each) for each in spellings}
    elif NUMBER.fullmatch(value):
        spellings |= _number_spellings(value)
    elif _DATE.fullmatch(value):
        spellings |= {f"{value} 00:00:00", f"{value} 00:00:00.000000"}
    elif value in ("true", "false") and not has_booleans:
        spellings.add(str(int(value == "true")))
    return {lower(each) for each in spellings for lower in (str.lower, ascii_lower)}


def _number_spellings(value: str) -> set[str]:
    number = float(value)
    if value.lstrip("-").isdigit() and (abs(number) < 1e15 or float(f"{number:.15g}") != int(value)):
        return {"-0"} if value == "0" else set()
    digits, _, exponent = np.format_float_scientific(number, trim="-").partition("e")
    spellings = {np.format_float_positional(number, trim="-"), f"{number:.15g}"}
    if not 1e-4 <= abs(number) < 1e15:
        return spellings | {f"{d}e{e}" for d in (digits, str(float(digits))) for e in (exponent, int(exponent))}
    return spellings | {value.replace(".", ","), re.sub(r"^(-?)0\.", r"\1.", value)}
