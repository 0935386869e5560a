"""Tells copies of a row from rows that are equal by chance, so that leave-one-out can leave the copies out too.

Copies come from oversampling, from joins and from weights, and together they are one observation. But in a table of
three yes/no columns, equal rows are separate observations, and leaving them all out would leave nothing to learn from.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.data.batch import Batch
from pusu.kinds.registry import KINDS
from pusu.kinds.row_hashes import hashes_of_rows
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.stats.count_table import KEY_MASK, Tables
from pusu.stats.targets import Targets

MAX_CHANCE_REPEATS = 0.05  # If a row expects fewer repeats by chance, then all of its repeats are copies.
FEW_CHANCE_REPEATS = 0.5  # Rows that expect fewer show how many times their class was copied.
TOO_MANY_FOR_CHANCE = 20  # More occurrences than this of such a row are copies.
MIN_ROWS_TO_INFER_COPIES = 6  # Distinct rows of a class.
FEW_DISTINCT_ROWS = 20
MIN_RECURRENCES = 5  # How often most rows occur, in a table that keeps drawing on the same ones.


class Copies(NamedTuple):
    """Which occurrences of each distinct labelled row are copies."""

    per_observation: Floats  # How many of its occurrences are one observation.
    never_by_chance: Bools  # Whether any further occurrence would be a copy too.


def find_copies(
    kinds: Mapping[str, str], rows: Batch, hashes: Ints, classes: Ints, occurrences: Floats, *, grouped: bool
) -> Copies:
    """Finds which repeats are copies. `rows` differ in their cells or their class, and `hashes` are of their cells.

    If rows are `grouped`, new groups will repeat rows as these do, so only the copying of a whole class is looked for.
    """
    _, inverse, labels = np.unique(hashes, return_inverse=True, return_counts=True)
    input_types = {KINDS[kind].input_type for kind in kinds.values()}
    chance_repeats, has_key = np.full(rows.rows, float(rows.rows)), False
    for column, kind in kinds.items():
        chance, values = _chance_of_equal_cell(column, kind, rows)
        chance_repeats *= chance
        has_key |= KINDS[kind].input_type == "category" and values >= 0.9 * len(labels)

    # Some tables draw on a fixed list, such as a few stock phrases, or products with their prices. New rows will too.
    is_short_list = len(labels) < FEW_DISTINCT_ROWS and input_types <= {"category", "text"}
    uneven = occurrences / _common_divisor(occurrences)
    if (is_short_list or has_key) and np.quantile(occurrences if is_short_list else uneven, 0.25) >= MIN_RECURRENCES:
        return Copies(np.ones(rows.rows), np.zeros(rows.rows, bool))

    times_copied = np.ones(classes.max() + 1)
    if not has_key:
        repeated = np.bincount(classes, occurrences > 1) >= MIN_ROWS_TO_INFER_COPIES
        for k in np.flatnonzero(repeated):
            times_copied[k] = _times_copied(occurrences[classes == k], chance_repeats[classes == k])
    if grouped:
        return Copies(times_copied[classes], np.zeros(rows.rows, bool))
    # Where most rows can repeat by chance, so can the rarer ones, though not many times while others occur once.
    never_by_chance = (chance_repeats.clip(min=np.median(chance_repeats)) < MAX_CHANCE_REPEATS) & (labels[inverse] == 1)
    if np.quantile(occurrences, 0.25) == 1 and not has_key:
        never_by_chance |= (chance_repeats < FEW_CHANCE_REPEATS) & (occurrences >= TOO_MANY_FOR_CHANCE)
    observations = np.where(never_by_chance, 1, (occurrences // times_copied[classes]).clip(min=1))
    return Copies(occurrences / observations, never_by_chance)


def _chance_of_equal_cell(column: str, kind: str, rows: Batch) -> tuple[Floats, int]:
    """For each row, the chance that another has the same cell by coincidence. Also the number of different cells."""
    input_type, possible_values_seen = KINDS[kind].input_type, 1.0
    missing = KINDS[kind].missing(column, rows)
    if input_type == "text":  # Only blanks are equal by coincidence, so the texts need not be hashed.
        return missing * missing.mean(), rows.rows
    _, inverse, counts = np.unique(KINDS[kind].row_hashes(column, rows), return_inverse=True, return_counts=True)
    if input_type == "vector":
        possible_values_seen = 0.0
    elif input_type != "category":
        # Ages take every whole number in their range. Measurements leave gaps, where other values could have been.
        numbers = KINDS[kind].read(column, rows)
        if len(gaps := np.diff(np.unique(numbers[~np.isnan(numbers)] / 2))):
            possible_values_seen = float(gaps.min() / np.median(gaps))
    chance = (counts[inverse] - 1 + possible_values_seen) / rows.rows
    return np.where(missing, counts[inverse] / rows.rows, chance), len(counts)


def _times_copied(occurrences: Floats, chance_repeats: Floats) -> float:
    """How many times a typical row of one class was copied."""
    seldom_by_chance = occurrences[chance_repeats < FEW_CHANCE_REPEATS]
    if len(seldom_by_chance) >= MIN_ROWS_TO_INFER_COPIES:
        return float(np.median(seldom_by_chance)) if np.quantile(seldom_by_chance, 0.25) >= 2 else 1.0
    # Counts that differ, and yet are all multiples of a number that many of them equal, were multiplied by it.
    divisor = _common_divisor(occurrences)
    return divisor if len(np.unique(occurrences)) >= 3 and np.quantile(occurrences, 0.25) == divisor else 1.0


def _common_divisor(occurrences: Floats) -> float:
    return float(np.gcd.reduce(occurrences.clip(max=2**53).astype(np.int64)))


@dataclass(frozen=True)
class DuplicateCounter:
    """Counts how often the sample's rows occur in all of the data. It runs in the pass that counts the features."""

    kinds: Mapping[str, str]
    keys: Ints  # The sorted hashes of the sample's rows.

    def __call__(self, batch: Batch, targets: Targets) -> Tables:
        keys = hashes_of_rows(self.kinds, batch) & KEY_MASK
        return {"rows": targets.count_keys(keys, self.keys.take(np.searchsorted(self.keys, keys), mode="clip") == keys)}
