"""Cells of a CSV file that a spreadsheet would run as a formula, and the ways in which they are kept as text."""

import re

import polars as pl

_FORMULA = r"(?:\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^'? *[+-](?:(?:[0-9][0-9.,]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%?)? *$"  # A signed number, or a dash.
_QUOTE_BEFORE_FORMULA = re.compile(rb"'[\s=+\-@\xef]")


def may_have_escapes(data: bytes) -> bool:
    return (b'"' in data and b"=" in data and b'="' in data) or (
        b"'" in data and _QUOTE_BEFORE_FORMULA.search(data) is not None
    )


def escaped(cells: pl.Series) -> pl.Series:
    """Puts a ' before each cell that would run as a formula."""
    if not (risky := cells.str.contains(f"^{_FORMULA}")).any():
        return cells
    return ("'" + cells).zip_with((risky & ~cells.str.contains(_HARMLESS)).fill_null(False), cells)


def unescaped(cells: pl.Series) -> pl.Series:
    """Undoes `escaped`, and reads ="007", which keeps a spreadsheet from dropping the zeros, as 007."""
    quoted = cells.str.contains(f"^'{_FORMULA}") & ~cells.str.contains(_HARMLESS)
    return cells.str.slice(1).zip_with(quoted, cells.str.replace(r'^\s*="([^"]*)"\s*$', "${1}"))
