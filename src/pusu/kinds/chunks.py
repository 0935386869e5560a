"""Splits a batch into chunks sized for the CPU cache and for threads. They don't depend on the number of cores."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pusu.base.parallel import even_slices
from pusu.data.batch import Batch
from pusu.stats.targets import MAX_ROWS

TEXT_BYTES = 5 << 19
BYTES_PER_ENTRY = 6  # An entry of a sparse matrix is as much work as a word of this many bytes.


def chunks(batch: Batch, texts: Sequence[str], rows: int = MAX_ROWS, text_bytes: int = TEXT_BYTES) -> list[slice]:
    """Slices of at most `rows` rows, with about `text_bytes` in the columns `texts`."""
    by_rows = even_slices(batch.rows, max(1, min(rows, MAX_ROWS)))
    if not texts or batch.rows < 2:
        return by_rows
    sizes = [batch.sizes(column) * (1 if batch.bags(column) is None else BYTES_PER_ENTRY) for column in texts]
    ends = np.cumsum(np.sum(sizes, axis=0))
    byte_limits = [span.stop for span in even_slices(int(ends[-1]), text_bytes)[:-1]]
    cuts = {0, *(span.stop for span in by_rows), *np.searchsorted(ends, byte_limits).tolist()}
    return [slice(start, stop) for start, stop in pairwise(sorted(cuts))]
