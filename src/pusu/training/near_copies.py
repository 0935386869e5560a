"""Finds the texts that share long passages with a few others, by hashing shingles of their letters."""

import numpy as np

from pusu.base.jit import kernel
from pusu.base.parallel import even_slices, parallel_map
from pusu.data.batch import Texts
from pusu.stats.arrays import Bools, Ints

SHINGLE_BYTES = 32  # A 64-bit hash that is shifted by two bits for each byte forgets all earlier ones.
KEPT_ONE_IN = 16  # Shingles are sampled by their hash, so two texts keep the same ones.
MAX_SHARERS = 6  # A passage in more texts is boilerplate, which new texts will have too.
MIN_SHARED, MIN_SHARE = 3, 0.2  # How many of a text's sampled shingles must be shared, and what share of them.
_ROW_BITS = 20
# A random number for each letter, digit and byte past ASCII, the same in either case. Other bytes are skipped.
_BYTES = np.array([bytes([byte]).lower()[0] for byte in range(256)])
_SKIPPED = np.array([byte < 128 and not chr(byte).isalnum() for byte in range(256)])


def have_near_copies(texts: Texts) -> Bools:
    rows = len(texts.offsets) - 1
    codes = np.where(_SKIPPED, 0, np.random.default_rng(0).integers(1, 2**63, 256)[_BYTES])

    def shingles(span: slice) -> Ints:
        offsets = texts.offsets[span.start : span.stop + 1]
        room = np.empty((offsets[-1] - offsets[0]) // (KEPT_ONE_IN // 2) + 1, np.int64)
        return room[: _shingles(offsets, texts.data, codes, room)] + span.start

    entries = np.concatenate(parallel_map(shingles, even_slices(rows, 2_000)))
    entries.sort()
    entries = entries[np.diff(entries, prepend=entries[:1] - 1) != 0]
    starts = np.flatnonzero(np.diff(entries >> _ROW_BITS, prepend=1 << 62))
    sharers = np.diff(starts, append=len(entries))
    owners, shared = entries & (1 << _ROW_BITS) - 1, np.repeat((sharers > 1) & (sharers <= MAX_SHARERS), sharers)
    return np.bincount(owners[shared], minlength=rows) >= np.maximum(
        MIN_SHARE * np.bincount(owners, minlength=rows), MIN_SHARED
    )


@kernel
def _shingles(offsets: Ints, data: Ints, codes: Ints, entries: Ints) -> int:
    """Writes `hash << _ROW_BITS | row` for each sampled shingle, while there is room, and gives how many."""
    size = 0
    for row in range(len(offsets) - 1):
        rolling = length = 0
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            code = codes[data[at]]
            rolling, length = (rolling << 2 * (code != 0)) + code, length + (code != 0)
            entries[size] = (rolling >> _ROW_BITS << _ROW_BITS) | row
            size += (
                (code != 0)
                & (length >= SHINGLE_BYTES)
                & (rolling >> 40 & KEPT_ONE_IN - 1 == 0)
                & (size + 1 < len(entries))
            )
    return size
