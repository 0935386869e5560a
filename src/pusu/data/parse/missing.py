"""The markers that stand for a missing value: the default ones, and those that the user gives."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from pusu.base.errors import did_you_mean, option, warn
from pusu.base.translation import tr
from pusu.data.table import folded

_WORDS = ["na", "n/a", "n.a.", "nan", "nat", "null", "none", "nil", "missing", "<na>", "(null)"]
_SIGNS = ["NaN", "NaT", "?", "-", "--", "–", "—", ".", "..", "\\N", "#n/a"]
_SPREADSHEET_ERRORS = ["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!", "#NAME?", "#SPILL!", "#CALC!"]
DEFAULT_NA_VALUES = frozenset(
    [*_SIGNS, *_SPREADSHEET_ERRORS, *(case(word) for word in _WORDS for case in (str.lower, str.upper, str.title))]
)


def filled_cells(cells: pl.Series, na_values: Collection[str] = ()) -> pl.Series:
    """The stripped strings that are neither empty nor a marker."""
    stripped = cells.str.strip_chars()
    return stripped.filter(~stripped.is_in(["", *DEFAULT_NA_VALUES, *na_values]))


def given_na_values(column: str, *layers: Sequence[str] | None) -> tuple[frozenset[str] | None, frozenset[str]]:
    """The markers given for every column (None if there are none), and those given as COLUMN=MARKER for this one.

    Each layer is a value of the option `missing`. A later one replaces what an earlier one says of the same columns.
    """
    everywhere, own = None, frozenset[str]()
    for entries in (layer for layer in layers if layer is not None):
        bare = [entry for entry in entries if not any(_splits(entry))]
        named = [marker for entry in entries for name, marker in _splits(entry) if folded(name) == folded(column)]
        everywhere = frozenset(bare) if bare or not entries else everywhere
        own = frozenset(named) if named else own
    # A marker may itself hold an equals sign, so an entry is also taken whole.
    return everywhere, own.union(entry for layer in layers for entry in layer or () if any(_splits(entry)))


def check_named_columns(entries: Sequence[str], columns: Collection[str]) -> None:
    for entry in entries:
        names = [name for name, _ in _splits(entry)]
        if names and set(map(folded, names)).isdisjoint(map(folded, columns)):
            values = {"option": option("missing", entry), "entry": entry}
            problem = tr(
                '{option} doesn\'t start with the name of a column, so the whole of "{entry}" is used as a '
                "missing-value marker.",
                **values,
            )
            warn(problem + did_you_mean(names[0], columns))


def _splits(entry: str) -> Iterator[tuple[str, str]]:
    """Each way to read an entry as COLUMN=MARKER."""
    return ((entry[:at], entry[at + 1 :].strip()) for at, character in enumerate(entry) if at and character == "=")
