"""Cells that hold any number of items: a row's tags, or the boxes that were ticked on a form."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.data.parse.missing import DEFAULT_NA_VALUES

DEFAULT_SEPARATOR = ";"
SEPARATORS = ";┋〡；\n|、,，/+"  # Those that a set may have, the likeliest first.
_WRITTEN_LIST = r"""^\[(?:\s*(?:'[^']*'|"[^"]*"|[0-9]+)\s*,?)*\]$"""  # As pandas writes a list to a CSV file.


class Tags(NamedTuple):
    """One entry for each tag of each row, in order of row."""

    rows: NDArray[np.int64]
    codes: NDArray[np.int32]  # Indices into `names`.
    names: list[str]


def are_lists(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.List | pl.Array) and not cells.dtype.inner.is_nested()


def split(cells: pl.Series, *separators: str) -> pl.Series:
    """The items of lists or of strings, in order. An empty cell, or a missing marker such as NA, has none."""
    if are_lists(cells):
        lists = cells.cast(pl.List(pl.String))
    else:
        cell = pl.first().str.strip_chars()
        inner = cell.str.replace_all(r"""^\[\s*['"]?|['"]?\s*\]$""", "")
        joined = (
            pl.when(cell.str.contains(_WRITTEN_LIST))
            .then(inner.str.replace_all(r"""['"]?\s*,\s*['"]?""", "\0"))
            .when(~cell.is_in(list(DEFAULT_NA_VALUES)))
            .then(cell.str.replace_all("|".join(map(pl.escape_regex, separators)), "\0"))
        )
        lists = cells.to_frame().select(joined.str.split("\0")).to_series()
    item = pl.element().str.strip_chars()
    return lists.fill_null([]).list.eval(item.filter(item != ""))


def tags_of(lists: pl.Series) -> Tags:
    lists = lists.list.unique().list.sort()
    sizes = lists.list.len().cast(pl.Int64).to_numpy()
    if not sizes.any():
        return Tags(np.empty(0, np.int64), np.empty(0, np.int32), [])
    tags = lists.filter(sizes > 0).explode()
    codes = (tags.rank("dense") - 1).cast(pl.Int32).to_numpy()
    return Tags(np.repeat(np.arange(len(sizes)), sizes), codes, tags.unique().sort().to_list())
