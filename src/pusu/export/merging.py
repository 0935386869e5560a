"""Merges a scorecard's lines, so that it has fewer ranges and no ups and downs that are due to chance."""

import re
from itertools import pairwise

import numpy as np

from pusu.stats.arrays import Floats, Ints
from pusu.stats.contingency import g_statistic

MIN_LINE_ROWS = 30  # A line with fewer rows gets no points.
# If a column's points both rise and fall, the rate must change by this many standard errors along each rise and fall.
# The ranges were chosen from hundreds of possible ones, so with the usual 2 most columns would pass by chance.
MIN_TURN_ERRORS = 4.0
MIN_STEP_ERRORS = 2.0
_HIGH_CODE = re.compile(r"9+[6-9]")


def ward_steps(points: Floats, shares: Floats, ordered: bool) -> list[tuple[Ints, float]]:
    """Groups a table's lines by Ward's method: again and again, merge the two groups that add the least squared error.

    `shares` are the cells' shares of all rows. If the lines are `ordered`, only neighbours merge. For each step, the
    result has each line's group, and what the next merge would add to the mean squared error.
    """
    groups, weights, steps = np.arange(len(points)), shares + 1e-12, []
    sums = points * weights
    for size in range(len(points), 1, -1):
        first, second = (np.arange(size - 1), np.arange(1, size)) if ordered else np.triu_indices(size, 1)
        means, both = sums / weights, weights[first] * weights[second] / (weights[first] + weights[second])
        costs = (both * (means[first] - means[second]) ** 2).sum(axis=1)
        steps.append((groups, float(costs.min())))
        kept, gone = first[costs.argmin()], second[costs.argmin()]
        groups = np.where(groups == gone, kept, groups - (groups > gone))
        sums[kept] += sums[gone]
        weights[kept] += weights[gone]
        sums, weights = np.delete(sums, gone, axis=0), np.delete(weights, gone, axis=0)
    return [*steps, (groups, np.inf)]


def supported_groups(points: Floats, counts: Floats, factor: float, *, only_small: bool = False) -> Ints:
    """For lines in order, with their rows as lines × (positive, negative): the group that each is merged into.

    Every group has enough rows. Unless `only_small`, neighbours also differ in their points, and the points turn only
    where the rate clearly does. `factor` is the points for one unit of log odds.
    """
    starts, rows = list(range(len(points))), counts.sum(axis=1) + 1e-12
    while len(starts) > 1:
        merged, sizes = np.add.reduceat(counts, starts), np.add.reduceat(rows, starts)
        means = np.add.reduceat(points * rows, starts) / sizes
        steps = np.abs(np.diff(means))
        if sizes.min() < MIN_LINE_ROWS:
            small = int(sizes.argmin())
            first = small - int(small == len(steps) or (small > 0 and steps[small - 1] <= steps[small]))
            run: tuple[int, int] | None = first, first + 1
        elif only_small:
            break
        elif len(alike := np.flatnonzero(np.diff(means.round()) == 0)):
            run = int(alike[0]), int(alike[0]) + 1
        else:
            run = _weakest_run(means, merged) or _against_the_rate(means / factor, merged)
        if run is None:
            break
        del starts[run[0] + 1 : run[1] + 1]
    return np.searchsorted(starts, np.arange(len(points)), "right") - 1


def _weakest_run(heights: Floats, counts: Floats) -> tuple[int, int] | None:
    """Two neighbours to merge, in the rise or fall that the rows support least. None if they support every one."""
    turns = np.flatnonzero(np.diff(np.diff(heights) > 0)) + 1
    if not len(turns):
        return None
    safe = counts[:, 1] / counts.sum(axis=1)

    def errors(first: int, last: int) -> float:
        agrees = (heights[last] - heights[first]) * (safe[last] - safe[first]) > 0
        return float(np.sqrt(g_statistic(counts[first], counts[last]))) * (1 if agrees else -1)

    first, last = min(pairwise([0, *turns.tolist(), len(heights) - 1]), key=lambda run: errors(*run))
    if errors(first, last) >= MIN_TURN_ERRORS:
        return None
    # The end that is a turn goes first, so that the rest of a long, gentle slope keeps its lines.
    return (last - 1, last) if first == 0 else (first, first + 1)


def _against_the_rate(log_odds: Floats, counts: Floats) -> tuple[int, int] | None:
    """Two neighbours whose points step one way and whose rate steps the other, if chance could give such a step.

    A larger step stays: it is what the column says once the other columns are allowed for.
    """
    steps, variances = np.diff(log_odds), (1 / (counts + 0.5)).sum(axis=1)
    errors = np.abs(steps) / np.sqrt(variances[1:] + variances[:-1])
    errors[steps * np.diff(counts[:, 1] / counts.sum(axis=1)) > 0] = np.inf
    first = int(errors.argmin())
    return (first, first + 1) if errors[first] < MIN_STEP_ERRORS else None


def special_codes(learned: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest of a column's sorted numbers that look like codes for "unknown" or the like.

    They are a few negative whole numbers in a column that has no others, and such as 98 or 9999 far above the rest.
    """
    numbers = np.array([float(f"{number:.10g}") for number in (*learned[:11], *learned[-11:])])
    bottom, top = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    low = bottom[bottom < 0]
    few = len(low) <= 3 or (len(low) <= 10 and low[-1] <= -5)
    if not (few and (low % 1 == 0).all() and len(learned) - len(low) > max(len(low), 2)):
        low = low[:0]
    first = len(top)
    while first and _HIGH_CODE.fullmatch(f"{top[first - 1]:.10g}"):
        first -= 1
    is_far = 0 < first < len(top) and len(learned) > len(low) + len(top) - first and top[first] > 1.2 * top[first - 1]
    return low, top[first:] if is_far else top[:0]
