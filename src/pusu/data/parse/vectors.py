"""Cells to vectors: typed lists of numbers, or such lists written out, as JSON Lines and CSV files hold them."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.errors import PusuError
from pusu.base.translation import sentences, tr
from pusu.data.table import Places

MAX_NUMBER = 1e30
MIN_SAME_LENGTH = 0.9  # The share of lists that must have the commonest length, for a column to be taken for vectors.
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|NaN|nan|null|-?Infinity|-?inf"
_WRITTEN = rf"^\s*\[\s*(?:(?:{_NUMBER})(?:(?:\s*,\s*|\s+)(?:{_NUMBER}))*)?\s*\]\s*$"


class Vectors(NamedTuple):
    values: NDArray[Any]  # A row for each cell that has a vector, in single or double precision.
    present: NDArray[np.bool_]


def is_typed(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and (dtype.inner.is_numeric() or dtype.inner == pl.Null)


def are_vectors(cells: pl.Series) -> bool:
    """Whether cells are lists of two numbers or more, nearly all of one length."""
    if cells.dtype == pl.String:
        cells = cells.filter(cells.str.len_bytes() > 4).head(200)  # Shorter ones may be missing markers.
        if not len(cells) or not cells.str.contains(_WRITTEN).all():
            return False
    elif not is_typed(cells.dtype):
        return False
    times = np.bincount(lengths(as_lists(cells)), minlength=2)[1:]
    return bool(times.argmax() > 0 and times.max() >= MIN_SAME_LENGTH * times.sum())


def as_lists(cells: pl.Series) -> pl.Series:
    """Converts cells to lists of floats, with a null for any item that isn't a number. Missing strings must be null."""
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    if cells.dtype == pl.String:
        cells = cells.str.extract_all(r"[^\s,\[\](){}]+")
    return cells if cells.dtype == pl.List(pl.Float32) else cells.cast(pl.List(pl.Float64), strict=False)


def lengths(lists: pl.Series) -> NDArray[np.int64]:
    """Each vector's length, which is 0 for a missing one."""
    return lists.list.len().fill_null(0).cast(pl.Int64).to_numpy()


def parse(lists: pl.Series, places: Places, size: int | None) -> Vectors:
    """Stacks the vectors, and refuses any without `size` finite numbers. The default size is the commonest."""
    found = lengths(lists)
    present, rows = found > 0, np.flatnonzero(found)
    size = size or int(np.bincount(found[present], minlength=1).argmax())
    for row in rows[found[rows] != size][:1].tolist():
        sizes = {"place": places.of(row), "column": lists.name, "found": found[row], "size": size}
        problem = tr('{place}: "{column}" has a length of {found:,}, where a vector of {size:,} is expected.', **sizes)
        raise PusuError(sentences(problem, tr("Correct it, or leave the whole cell empty.")))
    if not len(rows):
        return Vectors(np.empty((0, size)), present)
    values = (lists if present.all() else lists.filter(present)).list.to_array(size).to_numpy()
    for row in np.flatnonzero(~(np.maximum(values.max(axis=1), -values.min(axis=1)) <= MAX_NUMBER))[:1].tolist():
        place = int(np.argmin(np.abs(values[row]) <= MAX_NUMBER))
        where = {
            "place": places.of(int(rows[row])),
            "column": lists.name,
            "value": values[row, place],
            "position": place + 1,
        }
        problem = tr(
            '{place}: "{column}" has {value:g} at position {position:,}, and a vector takes numbers within ±1e30.'
        )
        raise PusuError(sentences(problem.format(**where), tr("Correct it, or leave the whole cell empty.")))
    return Vectors(values, present)
