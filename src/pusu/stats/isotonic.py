"""Isotonic regression: the closest sequence that never falls."""

from typing import NamedTuple

import numpy as np

from pusu.stats.arrays import Floats, Ints

DIRECTIONS = {"increasing": 1, "decreasing": -1}


def pooled_blocks(values: Floats, weights: Floats) -> Ints:
    """Each value's block, by pooling adjacent violators. The blocks' weighted means never fall."""
    blocks: list[tuple[float, float, int]] = []  # The mean, the weight and the length of each.
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        length = 1
        while blocks and blocks[-1][0] > mean:
            before, weight_before, length_before = blocks.pop()
            mean += (before - mean) * weight_before / (weight + weight_before)
            weight, length = weight + weight_before, length + length_before
        blocks.append((mean, weight, length))
    return np.repeat(np.arange(len(blocks)), [length for _, _, length in blocks])


class Monotone(NamedTuple):
    """A constraint on a table of log scores: down its first lines, one class's probability moves one way only."""

    positive: int
    sign: int
    rows: Floats  # The learned rows on each of those lines.

    def applied(self, table: Floats) -> tuple[Floats, Floats]:
        """The nearest table that obeys it, as lines × classes, and the rows that were pooled with each line.

        The class's log odds against each other class are made monotone, so its probability is, whatever is added.
        """
        size, weights = len(self.rows), self.rows + 1e-9
        table, pooled_rows = table.copy(), np.zeros(table.shape)
        for k in range(table.shape[1]):
            log_odds = self.sign * (table[:size, self.positive] - table[:size, k])
            blocks = pooled_blocks(log_odds, weights)
            rows = np.bincount(blocks, weights)
            means = np.maximum.accumulate(np.bincount(blocks, weights * log_odds) / rows)  # Against rounding.
            table[:size, k], pooled_rows[:size, k] = (
                table[:size, self.positive] - self.sign * means[blocks],
                rows[blocks],
            )
        return table, pooled_rows.max(axis=1)
