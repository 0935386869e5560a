"""A bounded sample of rows, by bottom-k reservoir sampling, so that the samples of parts can be merged.

Each row gets a priority: a fixed hash of its part and its position. The sample is the rows with the lowest priorities.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.data import limits
from pusu.data.table import Block, Places, as_indices, end_to_end

_SHORT_BYTES = 32


class PartSample(NamedTuple):
    """The rows sampled from one table, in order."""

    number: int  # The part's index.
    cells: pl.DataFrame
    places: Places
    priorities: NDArray[np.uint64]
    sizes: NDArray[np.int64]
    provided: Mapping[str, NDArray[np.bool_]]

    def take(self, rows: NDArray[np.int64]) -> "PartSample":
        if len(rows) == len(self.priorities):
            return self
        provided = {name: each[rows] for name, each in self.provided.items()}
        return PartSample(
            self.number,
            self.cells[as_indices(rows)],
            self.places.at(rows),
            self.priorities[rows],
            self.sizes[rows],
            provided,
        )


def priorities(part: int, start: int, rows: int) -> NDArray[np.uint64]:
    """The priorities of `rows` rows from `start` on. The hash is SplitMix64's finaliser, so no two are equal."""
    first = (part << 40) + start + 1
    mixed = np.arange(first, first + rows, dtype=np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def sizes(cells: pl.DataFrame) -> NDArray[np.int64]:
    """Each row's bytes. A short cell counts as 8 whatever its type, so that formats agree on the sample."""
    total, strings = np.full(cells.height, 8 * cells.width, np.int64), []
    for column, dtype in zip(cells.get_columns(), cells.dtypes, strict=True):
        if dtype == pl.String:
            strings.append(column)
        elif dtype == pl.Binary:
            lengths = column.alias("").bin.size().fill_null(0).to_numpy()
            total += lengths * (lengths > _SHORT_BYTES)
        elif dtype == pl.List:
            total += 16 * column.alias("").list.len().fill_null(0).to_numpy().astype(np.int64)
        elif isinstance(dtype, pl.Array):
            total += 16 * dtype.size
    if strings:
        lengths = end_to_end(strings).str.len_bytes().fill_null(0).to_numpy().reshape(len(strings), cells.height)
        total += lengths.sum(axis=0, dtype=np.int64, where=lengths > _SHORT_BYTES)
    return total


class Reservoir(NamedTuple):
    """Holds every row with a priority up to `highest`. Other rows may remain until it is trimmed."""

    parts: tuple[PartSample, ...] = ()
    highest: int = 2**64 - 1

    def candidates(self, block: Block, part: int, start: int, used: NDArray[np.bool_], copy: bool) -> "Reservoir":
        """Those of a block's `used` rows that may belong to the sample. `start` is the number of rows before it."""
        ranks = priorities(part, start, len(used))
        rows = np.flatnonzero(used & (ranks <= self.highest))
        highest = max_priority(ranks[rows])
        whole = PartSample(part, block.cells, block.places, ranks, np.zeros(len(used), np.int64), block.provided)
        chosen = whole.take(rows[ranks[rows] <= highest])
        cells = chosen.cells
        # Rows point into the block's strings, and would keep all of them in memory.
        if copy and 2 * cells.height < len(used):
            cells = pl.read_ipc(cells.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())
        return Reservoir((chosen._replace(cells=cells, sizes=sizes(cells)),), highest)

    def join(self, other: "Reservoir") -> "Reservoir":
        parts = tuple(sorted(self.parts + other.parts, key=lambda part: part.number))
        joined = Reservoir(parts, min(self.highest, other.highest))
        if not parts:
            return joined
        ranks = np.concatenate([each.priorities for each in parts])
        size = np.concatenate([each.sizes for each in parts])
        joined = Reservoir(parts, min(joined.highest, max_priority(ranks, size)))
        # Dropping rows copies every part, so it waits until there are many to drop.
        return (
            joined.trimmed() if len(ranks) > 3 * limits.SAMPLE_ROWS or size.sum() > 2 * limits.SAMPLE_BYTES else joined
        )

    def trimmed(self) -> "Reservoir":
        """The reservoir with only the sample's rows, and with one `PartSample` for each part."""
        kept = (part.take(np.flatnonzero(part.priorities <= self.highest)) for part in self.parts)
        groups = groupby((part for part in kept if len(part.priorities)), lambda part: part.number)
        return Reservoir(tuple(_concatenated(list(parts)) for _, parts in groups), self.highest)


def max_priority(ranks: NDArray[np.uint64], size: NDArray[np.int64] | None = None) -> int:
    """The highest priority that leaves the sample within its limits."""
    highest = Reservoir().highest
    if len(ranks) > limits.SAMPLE_ROWS:
        highest = int(np.partition(ranks, limits.SAMPLE_ROWS)[limits.SAMPLE_ROWS]) - 1
    if size is not None and size.sum() > limits.SAMPLE_BYTES:
        order = np.argsort(ranks)
        fitting = max(1, int(np.searchsorted(np.cumsum(size[order]), limits.SAMPLE_BYTES, "right")))
        if fitting < len(ranks):
            highest = min(highest, int(ranks[order[fitting]]) - 1)
    return highest


def _concatenated(parts: Sequence[PartSample]) -> PartSample:
    first = parts[0]
    if len(parts) == 1:
        return first
    return first._replace(
        cells=pl.concat([part.cells for part in parts], rechunk=len(parts) > 4),
        places=first.places._replace(numbers=np.concatenate([part.places.numbers for part in parts])),
        provided={name: np.concatenate([part.provided[name] for part in parts]) for name in first.provided},
        priorities=np.concatenate([part.priorities for part in parts]),
        sizes=np.concatenate([part.sizes for part in parts]),
    )
