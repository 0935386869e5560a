"""Estimates the gains of many pairs at once, from sums of the loss's derivatives over each pair's cells.

It is the gain of one Newton step, as in `weight_fitter.gain`, with three shortcuts: the Hessian is taken to be
diagonal, negligible residuals are left out, and every row is left out of the counts with the same weight.
"""

from collections import defaultdict

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.parallel import even_slices, parallel_map
from pusu.kinds.axis import Axis
from pusu.kinds.pair import Interaction
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.training.interactions.search import PRIOR, Search

NEGLIGIBLE_POSTERIOR = 0.01
SIZES = 4, 12, 24, 64  # Axes are padded to these sizes, so that many pairs have one shape.
CELLS_AT_ONCE = 1 << 15  # Pairs × cells × classes.
MAX_WORK = 30_000_000  # Pairs × residuals. Beyond it, only some of the rows are used.


def estimated_gains(search: Search, axes: list[Axis], bins: Ints, pairs: Ints, blur: float) -> Floats:
    """Estimates each pair's gain.

    `bins` is axes × validation rows, counted from 1, with 0 for none. `pairs` has two axes' indices on each line.
    """
    loss, width = search.loss, len(search.posterior)
    is_own = np.arange(width)[:, None] == loss.classes
    rows, classes = np.nonzero((is_own | (search.posterior > NEGLIGIBLE_POSTERIOR)).T)
    if (step := -(-len(rows) * len(pairs) // MAX_WORK)) > 1:
        rows, classes = rows[rows % step == 0], classes[rows % step == 0]
    posterior, gradient, own = search.posterior[classes, rows], search.gradient[classes, rows], is_own[classes, rows]
    hessian, bins = posterior * (1 - posterior) * loss.weights[rows], bins.take(rows, axis=1)
    amounts = np.column_stack([own * loss.weights[rows], gradient * own, gradient * ~own, hessian]).astype(np.float32)
    left_out = float(
        np.average(loss.weights / search.sample.observations[search.validation.rows], weights=loss.weights)
    )

    shapes = [(np.searchsorted(SIZES, axis.size), axis.ordered) for axis in axes]
    groups = defaultdict[object, list[int]](list)
    for index, (one, two) in enumerate(pairs.tolist()):
        groups[shapes[one], shapes[two]].append(index)
    sizes, blocks = np.array([axis.size for axis in axes]), []
    for indices in map(np.array, groups.values()):
        first, second = (axes[own[sizes[own].argmax()]] for own in pairs[indices].T)
        spans = even_slices(len(indices), max(CELLS_AT_ONCE // (first.size * second.size * width), 1))
        blocks += [(indices[span], first, second) for span in spans]

    def block_gains(block: tuple[Ints, Axis, Axis]) -> Floats:
        indices, first, second = block
        sums = np.zeros((len(indices), first.size + 1, second.size + 1, width, 4), np.float32)
        _sum_by_cell(bins, pairs[indices], classes, amounts, sums)
        return _gains(np.ascontiguousarray(sums[:, 1:, 1:].transpose(4, 1, 2, 3, 0)), (first, second), blur, left_out)

    gains = np.empty(len(pairs))
    for (indices, _, _), own in zip(blocks, parallel_map(block_gains, blocks, worthwhile=len(blocks) > 4), strict=True):
        gains[indices] = own
    return gains


def _gains(sums: Floats, axes: tuple[Axis, Axis], blur: float, left_out: float) -> Floats:
    """The gains of a block of pairs.

    `sums` is 4 × first bins × second bins × classes × pairs. Each class of each pair is an `Interaction`'s class.
    """
    counts, own_gradient, other_gradient, hessian = sums
    interaction = Interaction(counts.reshape(*counts.shape[:2], -1), axes, blur)
    seen, first, second, totals = (
        (each - np.float32(left_out)).clip(min=0)
        for each in (interaction.seen, interaction.first, interaction.second, interaction.totals)
    )
    held_out = np.log((seen + 1) / ((first[:, None] * ratio(second, totals)).reshape(seen.shape) + 1))
    terms, held_out = interaction.table.reshape(counts.shape), held_out.reshape(counts.shape)
    slope = -(own_gradient * held_out + other_gradient * terms).sum(axis=(0, 1, 2))
    weighted = hessian * terms
    variance = (weighted * terms).sum(axis=2) - weighted.sum(axis=2) ** 2 / (hessian.sum(axis=2) + 1e-9)
    return slope.clip(min=0) ** 2 / (2 * (variance.sum(axis=(0, 1)).clip(min=0) + PRIOR.l2))


@kernel
def _sum_by_cell(bins: Ints, pairs: Ints, classes: Ints, amounts: Floats, sums: Floats) -> None:
    """Adds each residual's four `amounts` to `sums[pair, first bin, second bin, class]`. `bins` is axes × residuals."""
    size, width = sums.shape[2], sums.shape[3]
    for index in range(len(pairs)):
        one, two, own = bins[pairs[index, 0]], bins[pairs[index, 1]], sums[index].reshape(-1)
        for entry in range(len(classes)):
            cell = np.uint64(((one[entry] * size + two[entry]) * width + classes[entry]) * 4)
            for place in range(4):
                own[cell + np.uint64(place)] += amounts[entry, place]


@numpy_fallback_for(_sum_by_cell)
def _sum_by_cell_in_numpy(bins: Ints, pairs: Ints, classes: Ints, amounts: Floats, sums: Floats) -> None:
    count, first_size, second_size, width, _ = sums.shape
    one, two = pairs.T
    cells = ((np.arange(count)[:, None] * first_size + bins[one]) * second_size + bins[two]) * width + classes
    for place, own in enumerate(amounts.T):
        np.add.at(sums.reshape(-1), cells.ravel() * 4 + place, np.tile(own, count))
