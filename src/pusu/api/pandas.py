"""A table of results goes back to a pandas user as pandas, with the index of the rows that it is about."""

from collections.abc import Iterable
from typing import Any

import polars as pl


def with_index(result: pl.DataFrame, frame: Any, positions: Any, kept: Iterable[str]) -> Any:
    """`positions` are those of the result's rows in the frame. The `kept` columns get their own types back."""
    rows = frame.iloc[positions]
    table = result.to_pandas().set_axis(rows.index)
    names = list(map(str, frame.columns))
    for name in kept:
        shown = f"{name} (input)" if f"{name} (input)" in table and f"{name} (input)" not in names else name
        table[shown] = rows.iloc[:, names.index(name)].array
    return table
