"""Numbering a column's distinct cells, in the order in which they first appear."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.jit import kernel, numpy_fallback_for

_INLINE_BYTES = 12


def distinct(cells: pl.Series) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each cell's number, and the first row of each number. Null is a value like any other."""
    keys, width = _keys(cells)
    keys.setflags(write=False)  # One type of array, so one compilation.
    codes, firsts = np.empty(len(cells), np.int32), np.empty(len(cells), np.int64)
    size = 4096
    while (found := _number(keys, width, np.full(size, -1, np.int32), codes, firsts)) < 0:
        size *= 16
    return codes, firsts[:found]


def _keys(cells: pl.Series) -> tuple[NDArray[np.uint64], int]:
    """One or two 64-bit words for each cell, equal where the cells are equal."""
    if cells.dtype == pl.String:
        # Arrow's view of a short string is the string itself, after its length and padded with zeros.
        filled = cells.fill_null("") if cells.has_nulls() else cells
        array = filled.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        views = np.frombuffer(array.buffers()[1], np.uint64, 2 * len(array), 16 * array.offset)
        has_long_strings = any(buffer.size for buffer in array.buffers()[2:])  # Perhaps only in other rows.
        if not has_long_strings or views.view(np.uint32)[::4].max() <= _INLINE_BYTES:
            return views, 2
    return cells.to_physical().hash().to_numpy(), 1


@kernel
def _number(
    keys: NDArray[np.uint64], width: int, slots: NDArray[np.int32], codes: NDArray[np.int32], firsts: NDArray[np.int64]
) -> int:
    """Fills `codes` and `firsts`, and gives how many keys differ, or -1 if `slots` is too small for them.

    `keys` has `width` words a row. `slots` is an open-addressing table of codes, whose length is a power of two.
    """
    found, mask = 0, len(slots) - 1
    for row in range(len(codes)):
        head, tail = keys[row * width], keys[row * width + width - 1]
        mixed = (head ^ (head >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + tail
        slot = np.int64(((mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(36)) & mask
        while True:
            code = slots[slot]
            if code < 0:
                if 4 * found > mask:
                    return -1
                code = slots[slot] = found
                firsts[found] = row
                found += 1
                break
            first = firsts[code] * width
            if keys[first] == head and keys[first + width - 1] == tail:
                break
            slot = (slot + 1) & mask
        codes[row] = code
    return found


@numpy_fallback_for(_number)
def _number_in_numpy(
    keys: NDArray[np.uint64], width: int, slots: NDArray[np.int32], codes: NDArray[np.int32], firsts: NDArray[np.int64]
) -> int:
    heads, tails = keys[::width], keys[width - 1 :: width]
    order, starts = np.lexsort((tails, heads)), np.ones(len(codes), bool)
    starts[1:] = (np.diff(heads[order]) | np.diff(tails[order])) != 0
    first_rows = order[starts]
    firsts[: len(first_rows)] = np.sort(first_rows)
    codes[order] = np.searchsorted(firsts[: len(first_rows)], first_rows)[np.cumsum(starts) - 1]
    return len(first_rows)
