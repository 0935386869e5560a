"""Counts, percentages and aligned tables for a terminal. Chinese characters are two cells wide."""

import math
import re
from collections.abc import Sequence
from typing import SupportsFloat

from pusu.base.translation import tr

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Escapes control characters, so that users' text can't send commands to the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def width(text: str) -> int:
    """The display width, in terminal cells."""
    from rich.cells import cell_len

    return cell_len(text)


def table(rows: Sequence[Sequence[object]], align: str = "<") -> str:
    """Rows as aligned text. `align` has `<` or `>` for each of the first columns, and the others are right-aligned."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(widths), ">")

    def padded(cell: str, size: int, side: str) -> str:
        gap = " " * (size - width(cell))
        return cell + gap if side == "<" else gap + cell

    return "\n".join("  ".join(map(padded, row, widths, sides)).rstrip() for row in cells)


def shortened(name: object, limit: int = 40) -> str:
    text = str(name)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def format_count(rows: float) -> str:
    """Formats a number of rows, with one decimal if row weights have made it fractional."""
    return f"{rows:,.1f}".removesuffix(".0")


def format_odds_factor(factor: float) -> str:
    """Formats the factor by which some evidence multiplies the odds, such as "×2.5"."""
    if math.isinf(factor):
        return tr("certain")
    return f"×{factor:.1f}" if factor < 9.95 else f"×{factor:,.0f}" if factor < 10_000 else tr("over ×10,000")


def percent(share: SupportsFloat | None, decimals: int = 1, *, trim: bool = False) -> str:
    """Formats a share as a percentage. Only exactly 0 and 1 become 0% and 100%. `trim` drops trailing zeros."""
    if share is None:
        return "-"
    share = round(share, 12) if isinstance(share, float) and not trim else share  # Float error in summed weights.
    step, text = 10.0**-decimals, f"{float(share) * 100:.{decimals}f}"
    if float(text) == 0 and share != 0:
        return f"<{step:.{decimals}f}%"
    if float(text) == 100 and share != 1:
        return f">{100 - step:.{decimals}f}%"
    return (text.rstrip("0").rstrip(".") if trim else text) + "%"


def rounded_percent(share: float) -> str:
    """A percentage with about two significant digits, for use in a sentence."""
    return percent(share, 1, trim=True) if share < 0.095 or share > 0.99 else percent(share, 0)
