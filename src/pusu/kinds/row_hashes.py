"""A number for each row, which is equal for rows whose cells are equal."""

from collections.abc import Mapping, Sequence

import numpy as np

from pusu.data.batch import Batch
from pusu.kinds.registry import KINDS
from pusu.kinds.text.tokens import MULTIPLIER
from pusu.stats.arrays import Ints


def hashes_of_rows(kinds: Mapping[str, str], batch: Batch) -> Ints:
    return combine_hashes([KINDS[kind].row_hashes(column, batch) for column, kind in kinds.items()])


def combine_hashes(columns: Sequence[Ints]) -> Ints:
    """A hash for each row, from those of its cells."""
    rows = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        rows += column
        rows = (rows ^ rows >> 31 & 0x1FFFFFFFF) * MULTIPLIER
        rows = (rows ^ rows >> 29 & 0x7FFFFFFFF) * MULTIPLIER
    return rows
