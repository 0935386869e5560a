"""Finds three columns that say something only together, as in a parity. A greedy tree finds no first split there."""

from itertools import combinations

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.parallel import even_slices
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.training.interactions.trees import BINS, BLANK, UNKNOWN, Node, sums_by_bin

NUMBER_BINS, CATEGORY_BINS = 4, 6
MAX_WORK = 8_000_000  # Triples × rows × classes. The rows are thinned to stay within it.
MIN_SCORE = 5.0  # Standard deviations above chance.


def best_triple(bins: Ints, ordered: Bools, derivatives: Floats) -> list[Node]:
    """A tree that splits every way on each of the three columns whose cells' residuals differ most, or no nodes."""
    triples = np.array(list(combinations(range(len(bins)), 3)))
    step = -(-len(triples) * derivatives.shape[0] * derivatives.shape[2] // MAX_WORK)
    groups = np.array([_coarse_groups(own, is_ordered) for own, is_ordered in zip(bins, ordered, strict=True)])
    coarse, scores = np.take_along_axis(groups, bins[:, ::step], axis=1), np.zeros(len(triples))
    _chi_square_scores(coarse, groups.max(axis=1) + 1, triples, derivatives[::step].copy(), scores)
    if scores.max() < MIN_SCORE:
        return []
    nodes: list[Node] = []
    parents = [0]
    for column in triples[scores.argmax()].tolist():
        first, own = len(nodes) + 1, groups[column]
        nodes += [Node(parent, column, own == group) for parent in parents for group in range(1, own.max() + 1)]
        parents = list(range(first, len(nodes) + 1))
    return nodes


def _coarse_groups(bins: Ints, ordered: bool) -> Ints:
    """For each bin, a group from 1 up: a quartile, a common value or the blanks. Other bins get 0, and are left out."""
    sizes, groups = np.bincount(bins, minlength=UNKNOWN + 1), np.zeros(UNKNOWN + 1, np.int32)
    filled = np.flatnonzero(sizes[:BINS])
    if ordered and len(filled) > CATEGORY_BINS:
        ranks = (np.cumsum(sizes[:BINS]) - sizes[:BINS] / 2) / sizes[:BINS].sum()
        groups[:BINS] = (
            np.unique((ranks * NUMBER_BINS).astype(int).clip(max=NUMBER_BINS - 1), return_inverse=True)[1] + 1
        )
    else:
        common = np.sort(filled[np.argsort(-sizes[filled], kind="stable")[:CATEGORY_BINS]])
        groups[common] = np.arange(len(common)) + 1
    groups[BLANK] = (groups.max() + 1) * (sizes[BLANK] > 0)
    return groups


@kernel
def _chi_square_scores(bins: Ints, sizes: Ints, triples: Ints, derivatives: Floats, scores: Floats) -> None:
    """For each triple, Σ gradient² / (Hessian + 1) over its cells and classes, in standard deviations above chance."""
    classes = derivatives.shape[2]
    flat, sums = (
        derivatives.reshape(len(derivatives), 2 * classes),
        np.zeros((sizes.max() ** 3, 2 * classes), np.float32),
    )
    for index in range(len(triples)):
        one, two, three = triples[index]
        cells = sizes[one] * sizes[two] * sizes[three]
        sums[:cells] = 0
        for row in range(len(flat)):
            own = np.uint32((bins[one, row] * sizes[two] + bins[two, row]) * sizes[three] + bins[three, row])
            for k in range(2 * classes):
                sums[own, k] += flat[row, k]
        statistic = freedom = 0.0
        for cell in range(cells):
            for k in range(classes):
                statistic += sums[cell, k] ** 2 / (sums[cell, classes + k] + 1)
                freedom += sums[cell, classes + k] / (sums[cell, classes + k] + 1)
        scores[index] = (statistic - freedom) * np.sqrt((1 - 1 / classes) / (2 * freedom + 1))


@numpy_fallback_for(_chi_square_scores)
def _chi_square_scores_in_numpy(bins: Ints, sizes: Ints, triples: Ints, derivatives: Floats, scores: Floats) -> None:
    classes, most = derivatives.shape[2], int(sizes.max()) ** 3
    for span in even_slices(len(triples), 1 + 100_000 // max(len(derivatives), most * classes)):
        one, two, three = triples[span].T
        cells = (bins[one] * sizes[two, None] + bins[two]) * sizes[three, None] + bins[three]
        sums = sums_by_bin(cells, most, derivatives).reshape(len(cells), most, 2, classes)
        gradient, hessian = sums[:, :, 0].reshape(len(cells), -1), sums[:, :, 1].reshape(len(cells), -1).astype(float)
        statistic, freedom = (np.cumsum(each / (hessian + 1), axis=1)[:, -1] for each in (gradient**2, hessian))
        scores[span] = (statistic - freedom) * np.sqrt((1 - 1 / classes) / (2 * freedom + 1))
