"""Traditional Chinese characters folded to simplified ones, so that both share what is learned."""

from functools import cache
from pathlib import Path


@cache
def simplified() -> dict[int, int]:
    """The `str.translate` table from traditional to simplified characters.

    Stored models depend on it, so it must never change.
    """
    lines = Path(__file__).with_name("chinese.txt").read_text(encoding="utf-8").splitlines()
    return str.maketrans(lines[-2], lines[-1])
