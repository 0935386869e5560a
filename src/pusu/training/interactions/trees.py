"""Grows extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on binned columns.

A node tries a few random splits, and takes the one that lowers the impurity most. Each of them separates two of the
node's rows that are in different classes. All trees grow at once, in rounds, and they share one budget of splits, which
goes to the nodes that gain most.
"""

from typing import Any, NamedTuple

import numpy as np

from pusu.base.jit import inline, kernel, numpy_fallback_for
from pusu.kinds.forest import BLANK, MAX_DEPTH, UNKNOWN
from pusu.stats.arrays import Bools, Floats, Ints, concatenated_ranges, run_starts

CANDIDATES = 10  # The splits that a node tries.
DRAWS = 40  # A draw gives no candidate if its two rows are alike in its column.
ROWS_TO_JUDGE = 256  # In a larger node, candidates are judged on this many rows.
SIGNIFICANT_GAIN = 12.0  # Times the node's impurity per row. That ratio is about χ² for a split that says nothing.
THRESHOLD, SUBSET, ONE_VALUE = range(3)  # How a column is split.


class TrainingRows(NamedTuple):
    """The rows that trees are grown on.

    The impurity of some rows is the sum of squared errors of a vector that is `targets[row]` at `places[row]`.

    With a 1 at each row's class that is the Gini impurity. With a number at place 0 it is the variance of that number.
    """

    bins: Ints  # Columns × rows.
    split_kinds: Ints  # For each column.
    classes: Ints
    weights: Floats
    places: Ints
    targets: Floats


class Splits(NamedTuple):
    """The trees' splits, in the layout of `kinds.forest.Trees`."""

    parents: Ints
    columns: Ints
    masks: Ints
    importance: Floats  # For each column, what its significant splits gained.


def grow(data: TrainingRows, in_bag: Bools, column_shares: Floats, max_splits: int) -> Splits:
    """Grows the trees. `in_bag` is trees × rows, in a random order. Columns are drawn by `column_shares`."""
    trees, room = len(in_bag), len(in_bag) + 2 * max_splits
    rows, sizes = np.nonzero(in_bag)[1].astype(np.int32), in_bag.sum(axis=1)
    pool = np.searchsorted(np.cumsum(column_shares), (np.arange(1024) + 0.5) / 1024 * column_shares.sum())
    # A node's rows are `rows[start:stop]`, and those before `middle` go to its first child.
    starts, middles, stops, columns, masks, depths = np.zeros((6, room), np.int64)
    gains, impurities = np.zeros((2, room))
    starts[:trees], stops[:trees] = np.cumsum(sizes) - sizes, np.cumsum(sizes)
    parents = waiting = np.empty(0, np.int64)
    new = np.arange(trees)
    while len(parents) < max_splits:
        new = new[(stops[new] - starts[new] > 1) & (depths[new] < MAX_DEPTH)]
        if len(new):
            _split_nodes(rows, *data, pool, new, starts, stops, middles, columns, masks, gains, impurities)
        waiting = np.append(waiting, new[gains[new] > 0])
        if not len(waiting):
            break
        left = max_splits - len(parents)
        best, waiting = np.split(waiting[np.argsort(-gains[waiting], kind="stable")], [min(left, left // 4 + trees)])
        new = trees + 2 * len(parents) + np.arange(2 * len(best))
        starts[new[::2]], stops[new[1::2]] = starts[best], stops[best]
        stops[new[::2]] = starts[new[1::2]] = middles[best]
        depths[new], parents = np.repeat(depths[best] + 1, 2), np.append(parents, best)
    significant = parents[gains[parents] > SIGNIFICANT_GAIN * impurities[parents]]
    importance = np.bincount(columns[significant], gains[significant], len(data.bins)).astype(float)
    return Splits(parents, columns[parents], masks[parents], importance)


@inline
def _random_bits(number: Any) -> Any:
    """31 bits that follow from a number below 2³¹, or from each of an array. No product overflows 64 bits."""
    number = ((number >> 15 ^ number) * 0x2C1B3C6D) & 0x7FFFFFFF
    number = ((number >> 12 ^ number) * 0x297A2D39) & 0x7FFFFFFF
    return number >> 15 ^ number


@inline
def _mask_between(one: Any, other: Any, split_kind: Any, random: Any) -> Any:
    """The bins that go to the first child, as bits, for a split that separates the bin `one` from the bin `other`."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    blank_side = (random >> 30 & 1) << BLANK
    below_threshold = (1 << low + 1 + random % np.maximum(high - low, 1)) - 1 | blank_side
    subset = (random & 0xFFFF | blank_side | 1 << one) & ~(1 << other)
    by_kind = (split_kind == THRESHOLD) * below_threshold + (split_kind == SUBSET) * subset
    return (high == BLANK) * (1 << BLANK) + (high != BLANK) * (by_kind + (split_kind == ONE_VALUE) * (1 << one))


@kernel
def _split_nodes(
    rows: Ints,
    bins: Ints,
    split_kinds: Ints,
    classes: Ints,
    weights: Floats,
    places: Ints,
    targets: Floats,
    pool: Ints,
    nodes: Ints,
    starts: Ints,
    stops: Ints,
    middles: Ints,
    columns: Ints,
    masks: Ints,
    gains: Floats,
    impurities: Floats,
) -> None:
    """Finds each node's best split, writes it into the last five arrays, and puts the first child's rows first.

    A node that can't be split keeps its gain of 0. `impurities` are per row.
    """
    width, spare = places.max() + 1, np.empty(bins.shape[1], np.int32)
    totals, left = np.zeros(width), np.zeros(width)
    own_places, own_weights = np.empty(ROWS_TO_JUDGE, np.uint32), np.empty(ROWS_TO_JUDGE)
    own_targets = np.empty(ROWS_TO_JUDGE)
    for node in nodes:
        own = rows[starts[node] : stops[node]]
        size, judged, first_run = len(own), min(len(own), ROWS_TO_JUDGE), 1
        while first_run < size and classes[own[first_run]] == classes[own[0]]:
            first_run += 1
        if first_run == size:
            continue
        totals[:] = 0
        weight = squares = unsplit = best = 0.0
        for index in range(judged):
            row = own[index]
            own_places[index], own_weights[index] = places[row], weights[row]
            own_targets[index] = weights[row] * targets[row]
            totals[places[row]] += own_targets[index]
            weight += weights[row]
            squares += own_targets[index] * targets[row]
        for place in range(width):
            unsplit += totals[place] * totals[place] / weight
        tried = 0
        for draw in range(DRAWS):
            first = _random_bits(node * DRAWS + draw + 1)
            second = _random_bits(first)
            one = other = first % size
            while other < size and classes[own[other]] == classes[own[one]]:
                other += 1
            if other == size:
                other = first_run if classes[own[0]] == classes[own[one]] else 0
            column = pool[second & 1023]
            line = bins[column]
            one, other = np.int64(line[own[one]]), np.int64(line[own[other]])
            if one == other or max(one, other) == UNKNOWN:
                continue
            mask, left_weight, gain = _mask_between(one, other, split_kinds[column], _random_bits(second)), 0.0, 0.0
            left[:] = 0
            for index in range(judged):
                is_left = mask >> line[np.uint32(own[index])] & 1
                left[own_places[index]] += own_targets[index] * is_left
                left_weight += own_weights[index] * is_left
            right_weight = max(weight - left_weight, 1e-9)
            left_weight = max(left_weight, 1e-9)
            for place in range(width):
                right = totals[place] - left[place]
                gain += left[place] * left[place] / left_weight + right * right / right_weight
            # Even a split that gains nothing is taken, as the next may: in a parity, only the last split gains.
            gain = max(gain - unsplit, 1e-6)
            if gain > best:
                best, columns[node], masks[node] = gain, column, mask
            tried += 1
            if tried == CANDIDATES:
                break
        if not tried:
            continue
        gains[node], impurities[node] = best * size / judged, (squares - unsplit) / weight * size / judged
        line, mask, firsts, seconds = bins[columns[node]], masks[node], 0, 0
        for index in range(size):
            row = own[index]
            is_left = mask >> line[np.uint32(row)] & 1
            own[firsts] = spare[seconds] = row
            firsts, seconds = firsts + is_left, seconds + 1 - is_left
        for index in range(seconds):
            own[firsts + index] = spare[index]
        middles[node] = starts[node] + firsts


@numpy_fallback_for(_split_nodes)
def _split_nodes_in_numpy(
    rows: Ints,
    bins: Ints,
    split_kinds: Ints,
    classes: Ints,
    weights: Floats,
    places: Ints,
    targets: Floats,
    pool: Ints,
    nodes: Ints,
    starts: Ints,
    stops: Ints,
    middles: Ints,
    columns: Ints,
    masks: Ints,
    gains: Floats,
    impurities: Floats,
) -> None:
    # Every draw of every node, as nodes × draws.
    sizes = stops[nodes] - starts[nodes]
    own = rows[concatenated_ranges(starts[nodes], sizes)]
    own_classes, begins, ends = classes[own], (np.cumsum(sizes) - sizes)[:, None], np.cumsum(sizes)[:, None]
    is_start = run_starts(own_classes)
    is_start[begins] = True
    run_ends = np.append(np.flatnonzero(is_start), len(own))[np.cumsum(is_start)]
    mixed = (run_ends[begins] < ends)[:, 0]
    nodes, sizes, begins, ends = nodes[mixed], sizes[mixed], begins[mixed], ends[mixed]
    first = _random_bits(nodes[:, None] * DRAWS + np.arange(DRAWS) + 1)
    second, one = _random_bits(first), begins + first % sizes[:, None]
    wrapped = np.where(own_classes[begins] == own_classes[one], run_ends[begins], begins)
    other, drawn = np.where(run_ends[one] < ends, run_ends[one], wrapped), pool[second & 1023]
    one, other = (bins[drawn, own[each]].astype(np.int64) for each in (one, other))
    usable = (one != other) & (np.maximum(one, other) != UNKNOWN)

    # The first few that are usable, as candidates × nodes.
    kept = np.flatnonzero(usable.any(axis=1))
    if not len(kept):
        return
    chosen = kept, np.argsort(~usable[kept], axis=1, kind="stable")[:, :CANDIDATES].T
    nodes, sizes, drawn = nodes[kept], sizes[kept], drawn[chosen]
    drawn_masks = _mask_between(one[chosen], other[chosen], split_kinds[drawn], _random_bits(second[chosen]))
    judged, width, each = np.minimum(sizes, ROWS_TO_JUDGE), int(places.max()) + 1, np.arange(len(nodes))
    own, owners = rows[concatenated_ranges(starts[nodes], judged)], np.repeat(each, judged)
    own_weights, own_targets, cells = weights[own], weights[own] * targets[own], owners * width + places[own]

    def sums(is_counted: Any) -> tuple[Floats, Floats]:
        by_place = np.bincount(cells, own_targets * is_counted, len(nodes) * width).reshape(-1, width)
        return by_place, np.bincount(owners, own_weights * is_counted)[:, None]

    (totals, weight), drawn_gains = sums(1), np.empty(drawn.shape)
    unsplit = np.cumsum(totals * totals / weight, axis=1)[:, -1]
    for candidate, (column, mask) in enumerate(zip(drawn, drawn_masks, strict=True)):
        left, left_weight = sums(mask[owners] >> bins.take(column[owners] * bins.shape[1] + own) & 1)
        parts = left * left / left_weight.clip(1e-9) + (totals - left) ** 2 / (weight - left_weight).clip(1e-9)
        drawn_gains[candidate] = np.maximum(np.cumsum(parts, axis=1)[:, -1] - unsplit, 1e-6)
    best = (np.where(usable[chosen], drawn_gains, 0).argmax(axis=0), each)
    columns[nodes], masks[nodes], gains[nodes] = drawn[best], drawn_masks[best], drawn_gains[best] * sizes / judged
    impurities[nodes] = (np.bincount(owners, own_targets * targets[own]) - unsplit) / weight[:, 0] * sizes / judged

    positions, owners = concatenated_ranges(starts[nodes], sizes), np.repeat(each, sizes)
    is_left = masks[nodes][owners] >> bins[columns[nodes][owners], rows[positions]] & 1
    rows[positions] = rows[positions[np.argsort(2 * owners - is_left, kind="stable")]]
    middles[nodes] = starts[nodes] + np.bincount(owners, is_left).astype(np.int64)
