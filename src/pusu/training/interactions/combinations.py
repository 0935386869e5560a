"""Chooses the sums, differences and ratios of numbers along which the model's residuals still vary."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.kinds.cells import apply_formula
from pusu.kinds.combination import formula_of
from pusu.kinds.kind import FeatureSpec
from pusu.stats.arrays import Floats, Ints
from pusu.stats.grid import Locator, quantile_edges
from pusu.training.interactions.search import Search

MIN_ROWS = 200
MAX_COLUMNS = 16  # Only the strongest columns are tried.
MIN_DISTINCT = 16  # A pair has a bin for nearly every value of a column with fewer.
ROUNDS, PER_ROUND = 3, 2
MAX_SUMMANDS = 4
SCREENING_ROWS, SCREENING_BINS, SHORTLIST = 4_000, 16, 10
MIN_GAIN = 8.0  # Nats.
MIN_RELATIVE_GAIN = 0.002  # A share of the loss.
SIMILAR_SCALE = 8.0  # Columns whose spreads are within this factor may have the same unit.
BANDWIDTHS = (0.5, 2.0, 6.0)  # In bins.


class Candidate(NamedTuple):
    columns: tuple[str, ...]
    coefficients: tuple[float, ...] | None  # None for a ratio.


def add_combinations(search: Search) -> None:
    if search.loss.weights.sum() < MIN_ROWS:
        return
    free = (column for column in search.model.columns if not column.spec.settings.keys() & {"monotone", "bins"})
    numeric = [column for column in free if column.input_type in ("number", "date")]
    strongest = {feature.name for feature in search.strongest(list(numeric), MAX_COLUMNS)}
    dates = {column.name for column in numeric if column.input_type == "date"}
    numbers = {
        column.name: column.read(column.name, search.sample.batch)[search.validation.rows]
        for column in numeric
        if column.name in strongest
    }
    step = -(-len(search.validation.rows) // SCREENING_ROWS)
    few = {name: own[::step].copy() for name, own in numbers.items()}
    few = {name: own for name, own in few.items() if len(np.unique(own)) >= MIN_DISTINCT}
    candidates = [
        candidate
        for one, two in combinations(few, 2)
        if (one in dates) == (two in dates)
        for candidate in ([Candidate((one, two), (1.0, -1.0))] if one in dates else _candidates(one, two, few))
    ]
    for _ in range(ROUNDS):
        derivatives = search.derivatives()
        screening = derivatives[::step].copy()
        scores = np.array([_excess_gain(_values(each, few), screening) for each in candidates])
        candidates = [candidates[index] for index in np.argsort(-scores, kind="stable")[: 4 * SHORTLIST]]
        gains = {each: _excess_gain(_values(each, numbers), derivatives) for each in candidates[:SHORTLIST]}
        best: list[Candidate] = []
        for candidate in sorted(gains, key=lambda each: -gains[each]):
            overlaps = any({*candidate.columns} & {*other.columns} for other in best)
            if gains[candidate] >= max(MIN_GAIN, MIN_RELATIVE_GAIN * search.log_loss) and not overlaps:
                best.append(candidate)
        if not (best := best[:PER_ROUND]):
            return
        specs, terms = zip(*(_fitted(search, each, numbers, each.columns[0] in dates) for each in best), strict=True)
        search.add(list(specs), np.stack(terms))
        candidates = [each for each in candidates if all(each.columns != other.columns for other in best)]
        candidates += [
            longer for each in best if each.columns[0] not in dates for longer in _extended(each, few, dates)
        ]


def _values(candidate: Candidate, numbers: dict[str, Floats]) -> Floats:
    return apply_formula(formula_of(candidate.coefficients), [numbers[column] for column in candidate.columns])


def _candidates(one: str, two: str, numbers: dict[str, Floats]) -> Iterator[Candidate]:
    yield from (Candidate((one, two), (1.0, c)) for c in _coefficients(numbers[one], numbers[two]))
    for above, below in (one, two), (two, one):
        if (numbers[below] <= 0).mean() < 0.01:
            yield Candidate((above, below), None)
            return


def _extended(chosen: Candidate, numbers: dict[str, Floats], dates: set[str]) -> Iterator[Candidate]:
    """A chosen sum with one more column."""
    if chosen.coefficients and len(chosen.columns) < MAX_SUMMANDS:
        for column in (name for name in numbers if name not in chosen.columns and name not in dates):
            for coefficient in _coefficients(_values(chosen, numbers), numbers[column]):
                yield Candidate((*chosen.columns, column), (*chosen.coefficients, coefficient))


def _coefficients(first: Floats, second: Floats) -> list[float]:
    """Coefficients to try for `second`: ± what gives it the spread of `first`, and ±1 if they may share a unit."""
    spreads = _spread(first), _spread(second)
    if not all(1e-100 < spread < 1e100 for spread in spreads):
        return []
    scale = float(f"{spreads[0] / spreads[1]:.3g}")
    sizes = [1.0] * (1 / SIMILAR_SCALE < scale < SIMILAR_SCALE) + [scale] * (not 0.9 < scale < 1.1)
    return [sign * size for size in sizes for sign in (1, -1)]


def _spread(numbers: Floats) -> float:
    """The distance from the 10th percentile to the 90th."""
    ordered = np.sort(numbers[~np.isnan(numbers)])
    return float(ordered[len(ordered) * 9 // 10]) - float(ordered[len(ordered) // 10]) if len(ordered) else 0.0


def _excess_gain(numbers: Floats, derivatives: Floats) -> float:
    """The fall in log loss if each of a few bins had its own intercepts, less chance and 3 standard deviations."""
    probe = np.sort(numbers[:: max(1, len(numbers) // 256)])
    probe = probe[~np.isnan(probe)]
    if len(probe) < SCREENING_BINS:
        return 0.0
    sums = np.zeros((SCREENING_BINS + 1, *derivatives.shape[1:]))
    _sum_by_bin(Locator(probe[np.arange(1, SCREENING_BINS) * len(probe) // SCREENING_BINS])(numbers), derivatives, sums)
    gradient, hessian = sums[:-1, 0], sums[:-1, 1]
    share = 1 - 1 / gradient.shape[1]  # The classes' residuals add up to 0, so one of them is not free.
    statistic, freedom = share * (gradient**2 / (hessian + 1)).sum(), share * (hessian / (hessian + 1)).sum()
    return float(statistic - freedom - 3 * np.sqrt(2 * freedom)) / 2


@kernel
def _sum_by_bin(bins: Ints, derivatives: Floats, sums: Floats) -> None:
    """Adds each row of `derivatives` to `sums[its bin]`. The last line of `sums` takes the bin −1."""
    rows, lines = derivatives.reshape(len(derivatives), -1), sums.reshape(len(sums), -1)
    for row in range(len(bins)):
        for index in range(rows.shape[1]):
            lines[bins[row], index] += rows[row, index]


@numpy_fallback_for(_sum_by_bin)
def _sum_by_bin_in_numpy(bins: Ints, derivatives: Floats, sums: Floats) -> None:
    rows, lines = derivatives.reshape(len(derivatives), -1), sums.reshape(len(sums), -1)
    bins = np.where(bins < 0, len(sums) - 1, bins).astype(np.intp)
    for index in range(rows.shape[1]):
        lines[:, index] += np.bincount(bins, rows[:, index], len(sums))


def _fitted(
    search: Search, candidate: Candidate, numbers: dict[str, Floats], dates: bool
) -> tuple[FeatureSpec, Floats]:
    """The feature with its best bandwidth, and its term."""
    values = _values(candidate, numbers)
    edges = quantile_edges(values, int(np.clip(np.sqrt(len(values)), 16, 128)))
    settings = {"coefficients": candidate.coefficients and list(candidate.coefficients), "dates": dates, "edges": edges}
    specs = [FeatureSpec("combination", candidate.columns, settings | {"bandwidth": each}) for each in BANDWIDTHS]
    terms = search.held_out_terms(specs)
    best = int(np.argmax([search.gain(term) for term in terms]))
    return specs[best], terms[best]
