"""Grows a small decision tree on the gradient of the loss, best split first, as gradient boosting does."""

import heapq
from typing import NamedTuple

import numpy as np

from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.stats.arrays import Bools, Floats, Ints

BINS = 64
BLANK, UNKNOWN = BINS, BINS + 1  # The two bins that follow a column's own.
MAX_LEAVES = 48
MAX_COLUMNS_IN_RULE = 4
MAX_VALUES_IN_SPLIT = 5  # On the smaller side of a category's split, so that a person can read it.
MIN_LEAF_ROWS = 15
L2 = 2.0


class Node(NamedTuple):
    parent: int
    column: int
    allowed: Bools  # The bins of that column that lead here from the parent.


def grow(bins: Ints, ordered: Bools, rows: Ints, derivatives: Floats) -> list[Node]:
    """The nodes after the root. `bins` is columns × rows, and `derivatives` is as `Search.derivatives` gives it."""
    nodes: list[Node] = []
    queue: list[tuple[float, int, int, Bools, Ints, frozenset[int]]] = []

    def consider(node: int, rows: Ints, used: frozenset[int]) -> None:
        columns = np.array(sorted(used)) if len(used) >= MAX_COLUMNS_IN_RULE else np.arange(len(bins))
        if len(rows) >= 2 * MIN_LEAF_ROWS:
            sides = np.zeros((2, UNKNOWN + 1), bool)
            gain, column = _best_split(bins, ordered, columns, rows, derivatives[rows], sides)
            if column >= 0:
                heapq.heappush(queue, (-gain, node, column, sides, rows, used | {column}))

    consider(0, rows, frozenset())
    while queue and len(nodes) < 2 * MAX_LEAVES - 2:
        _, parent, column, sides, rows, used = heapq.heappop(queue)
        own = bins[column].take(rows)
        for allowed in sides:
            nodes.append(Node(parent, column, allowed))
            consider(len(nodes), rows[allowed.take(own)], used)
    return nodes


@kernel
def _best_split(
    bins: Ints, ordered: Bools, columns: Ints, rows: Ints, derivatives: Floats, sides: Bools
) -> tuple[float, int]:
    """The best split's gain and column (−1 for none). `sides` gets the bins of the left child and of the right.

    `derivatives` is for these rows only. The gain is Σ gradient² / (Hessian + L2) over both children and all classes,
    less the parent's. A number's bins are scanned in order, with the blanks last and then first; a category's are
    scanned in the order of their mean gradient.
    """
    classes = derivatives.shape[2]
    flat = derivatives.reshape(len(rows), 2 * classes)
    sums, sizes = np.zeros((UNKNOWN + 1, 2 * classes), np.float32), np.zeros(UNKNOWN + 1, np.int64)
    total, left = np.zeros(2 * classes, np.float32), np.zeros(2 * classes, np.float32)
    order, keys = np.zeros(BLANK + 1, np.int64), np.zeros(BLANK + 1)
    best_gain, best_column = 0.0, -1
    for column in columns:
        sums[:], sizes[:], total[:] = 0, 0, 0
        for index in range(len(rows)):
            own = bins[column, rows[index]]
            sizes[own] += 1
            for k in range(2 * classes):
                sums[own, k] += flat[index, k]
        filled = size = 0
        for own in range(BLANK + 1):
            if sizes[own]:
                order[filled], filled, size = own, filled + 1, size + sizes[own]
                for k in range(2 * classes):
                    total[k] += sums[own, k]
        baseline = 0.0 if ordered[column] else filled / 2  # Sorting a category's values gains about this by chance.
        for k in range(classes):
            baseline += total[k] ** 2 / (total[classes + k] + L2)
        if not ordered[column]:
            _sort_by_gradient(sums, order[:filled], keys)
        for blanks_first in range(1 + (ordered[column] and sizes[BLANK] > 0)):
            left[:], left_size = 0, 0
            for place in range(filled - 1):
                own = order[(place - blanks_first) % filled]
                left_size, gain = left_size + sizes[own], -baseline
                for k in range(2 * classes):
                    left[k] += sums[own, k]
                readable = ordered[column] or min(place + 1, filled - place - 1) <= MAX_VALUES_IN_SPLIT
                if not readable or min(left_size, size - left_size) < MIN_LEAF_ROWS:
                    continue
                for k in range(classes):
                    gain += left[k] ** 2 / (left[classes + k] + L2)
                    gain += (total[k] - left[k]) ** 2 / (total[classes + k] - left[classes + k] + L2)
                if gain > best_gain:
                    best_gain, best_column = gain, column
                    _mark_sides(order[:filled], place, blanks_first, ordered[column], sides)
    return best_gain, best_column


@numpy_fallback_for(_best_split)
def _best_split_in_numpy(
    bins: Ints, ordered: Bools, columns: Ints, rows: Ints, derivatives: Floats, sides: Bools
) -> tuple[float, int]:
    """Scans all the columns at once. The axes are column, whether the blanks come first, and place in the order."""
    classes, own, is_ordered = derivatives.shape[2], bins[columns][:, rows], ordered[columns]
    each, places = np.arange(len(columns))[:, None], np.arange(BLANK + 1)
    sums = sums_by_bin(own, UNKNOWN + 1, derivatives)[:, :UNKNOWN]
    sizes = np.bincount((own + each * (UNKNOWN + 1)).ravel(), minlength=len(columns) * (UNKNOWN + 1))
    sizes = sizes.reshape(len(columns), -1)[:, :UNKNOWN]
    total, filled = np.cumsum(sums, axis=1)[:, -1], np.count_nonzero(sizes, axis=1)

    def quality(sums: Floats, l2: float) -> Floats:
        return sums[..., :classes] ** 2 / (sums[..., classes:].astype(float) + l2)

    baseline = np.cumsum(np.column_stack([np.where(is_ordered, 0, filled / 2), quality(total, L2)]), axis=1)[:, -1]
    chosen = np.cumsum(quality(sums, 5 * L2), axis=1)[:, -1].argmax(axis=1)[:, None]
    keys = sums[each, places, chosen] / (sums[each, places, classes + chosen].astype(float) + 5 * L2)
    order = np.argsort(np.where(sizes > 0, np.where(is_ordered[:, None], 0, keys), np.inf), axis=1, kind="stable")
    each, places, count = each[:, None], places[: max(filled.max(), 1)], filled[:, None, None]
    scanned = order[each, (places - np.arange(2)[:, None]) % count.clip(min=1)]
    left, left_size = np.cumsum(sums[each, scanned], axis=2), np.cumsum(sizes[each, scanned], axis=2)
    gains = np.broadcast_to(-baseline[:, None, None], left_size.shape)
    on_left, on_right = quality(left, L2), quality(total[:, None, None] - left, L2)
    for k in range(classes):
        gains = gains + on_left[..., k] + on_right[..., k]
    allowed = (places < count - 1) & (np.minimum(left_size, sizes.sum(axis=1)[each] - left_size) >= MIN_LEAF_ROWS)
    allowed &= is_ordered[each] | (np.minimum(places + 1, count - places - 1) <= MAX_VALUES_IN_SPLIT)
    allowed[:, 1] &= (is_ordered & (sizes[:, BLANK] > 0))[:, None]
    gains = np.where(allowed & (gains > 0), gains, 0.0)
    best, blanks_first, place = map(int, np.unravel_index(gains.argmax(), gains.shape))
    if not gains.any():
        return 0.0, -1
    _mark_sides(order[best, : filled[best]], place, blanks_first, is_ordered[best], sides)
    return float(gains.max()), int(columns[best])


def sums_by_bin(bins: Ints, size: int, derivatives: Floats) -> Floats:
    """For each line of `bins`, the rows' gradients and Hessians by bin, added in single precision as kernels do."""
    places = (bins + np.arange(len(bins))[:, None] * size).ravel()
    flat = derivatives.reshape(len(derivatives), -1)
    sums = np.zeros((flat.shape[1], len(bins) * size), np.float32)
    for own, values in zip(sums, flat.T, strict=True):
        np.add.at(own, places, np.tile(values, len(bins)))
    return sums.T.reshape(len(bins), size, -1)


@kernel
def _sort_by_gradient(sums: Floats, order: Ints, keys: Floats) -> None:
    """An insertion sort of some bins, by their mean gradient in the class where that varies most."""
    classes, most, chosen = sums.shape[1] // 2, -1.0, 0
    for k in range(classes):
        variation = 0.0
        for own in order:
            variation += sums[own, k] ** 2 / (sums[own, classes + k] + 5 * L2)
        if variation > most:
            most, chosen = variation, k
    for index in range(len(order)):
        own, place = order[index], index
        key = sums[own, chosen] / (sums[own, classes + chosen] + 5 * L2)
        while place and keys[place - 1] > key:
            order[place], keys[place], place = order[place - 1], keys[place - 1], place - 1
        order[place], keys[place] = own, key


@inline
def _mark_sides(order: Ints, last: int, blanks_first: int, ordered: bool, sides: Bools) -> None:
    """Bins with no rows here go by the threshold, or to a category's larger side. Blanks with no rows go nowhere."""
    threshold = order[last - blanks_first] if last >= blanks_first else -1
    if ordered and not blanks_first and order[last + 1] == BLANK:
        threshold = BINS
    for own in range(BINS):
        sides[0, own] = own <= threshold if ordered else 2 * (last + 1) > len(order)
        sides[1, own] = not sides[0, own]
    sides[:, BLANK] = False
    for place in range(len(order)):
        own = order[(place - blanks_first) % len(order)]
        sides[0, own], sides[1, own] = place <= last, place > last
