"""One characteristic of a scorecard: a column, a pair or a rule, with points for each of its ranges or values."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.export.merging import MIN_LINE_ROWS, special_codes, supported_groups, ward_steps
from pusu.kinds.cells import Cells, Crossed, Ranges, Values
from pusu.kinds.descriptions import all_of
from pusu.kinds.kind import Feature
from pusu.kinds.rules import Tree
from pusu.stats.arrays import Floats, Ints, ratio

FEW_VALUES = 8  # A category with no more than this has a line for each value that has enough rows.
PAIR_LINES = 3  # About how many lines a pair gains with one more group on an axis.
EDGE_SLACK = 0.005  # The share of a column's distinct numbers that rounding an edge may move across it.


class ValueLines(NamedTuple):
    """Lines that each list some of a feature's cells."""

    cells: Cells
    groups: Ints  # Each cell's line, or −1 for none.
    has_other: bool = False  # Whether the last line is for any other value, even one that was never seen.

    def labels(self) -> list[str]:
        cells, lines = self.cells, range(int(self.groups.max()) + 1 - self.has_other)
        names, order = cells.rules(in_full=True) if isinstance(cells, Tree) else cells.names, cells.order
        listed = [" | ".join(names[cell] for cell in order[self.groups[order] == line]) for line in lines]
        return listed + [tr("(any other value)")] * self.has_other

    def find(self, batch: Batch) -> Ints:
        lines = np.append(self.groups, -1)[self.cells.find(batch)]
        if self.has_other:
            lines[(lines < 0) & (self.cells.variable.read(batch).codes >= 0)] = self.groups.max()
        return lines


class RangeLines(NamedTuple):
    """Lines for neighbouring ranges of a number."""

    cells: Ranges
    groups: Ints
    edges: Floats
    codes: Mapping[int, float]  # The lines that are for one special code each.

    def labels(self) -> list[str]:
        """Each line's range in words, because a spreadsheet would take "-5 to 0" for a formula."""
        ends = list(map(self.cells.variable.written, self.edges))
        if not ends:
            return [tr("(any value)")]
        between = [tr("from {low} to under {high}", low=low, high=high) for low, high in pairwise(ends)]
        labels = [tr("under {high}", high=ends[0]), *between, tr("from {low} up", low=ends[-1])]
        return [f"{self.codes[line]:.0f}" if line in self.codes else label for line, label in enumerate(labels)]

    def find(self, batch: Batch) -> Ints:
        numbers = self.cells.variable.read(batch)
        lines = np.where(np.isnan(numbers), -1, np.searchsorted(self.edges, numbers, side="right"))
        for line, code in self.codes.items():
            lines[(lines == line) & (numbers != code)] = -1
        return lines


Lines = ValueLines | RangeLines


class Term:
    """One feature's exact points and its rows, as (positive, negative), for each cell of its table."""

    def __init__(self, feature: Feature, points: Floats, positive: int, factor: float) -> None:
        self.factor = factor  # The points for one unit of log odds.
        self.feature, self.cells, self.points, self.sides = feature, feature.cells, points, [positive, 1 - positive]
        self.heading = feature.spec.column if feature.term_kind == "blank" else feature.name
        self.is_monotone = "monotone" in feature.spec.settings
        self.counts = feature.counts[:, self.sides] * np.isin(np.arange(len(points)), self.cells.order)[:, None]
        self.low_codes = self.high_codes = np.empty(0)
        if isinstance(self.cells, Ranges) and self.cells.variable.input_type == "number" and not self.cells.given:
            self._set_codes_apart(self.cells)
        self.shares = self.counts.sum(axis=1) / feature.sizes.sum()
        self.mean, self.variance = _moments(self.points, self.shares)
        self._characteristics: dict[bytes, Characteristic] = {}

    def _set_codes_apart(self, cells: Ranges) -> None:
        """Gives each special code a cell of its own, whether or not the model's bins do."""
        if cells.learned is None or not len(np.concatenate(codes := special_codes(cells.learned))):
            return
        low, high = codes
        lowest, highest = cells.learned[len(low)], cells.learned[-1 - len(high)]
        inner = cells.edges[(cells.edges > lowest) & (cells.edges < highest)]
        edges = np.concatenate([low[1:], np.zeros(len(low[:1])), inner, high])
        counts = self.feature.counts_between(edges)[:, self.sides]
        if self.is_monotone and counts[[*range(len(low)), *range(-len(high), 0)]].sum(axis=1).min() < MIN_LINE_ROWS:
            return  # A line without points would break the order.
        self.points = self.points[np.searchsorted(cells.edges, np.concatenate([low, [lowest], inner, high]), "right")]
        self.cells, self.counts = Ranges(cells.variable, edges, learned=cells.learned), counts
        self.low_codes, self.high_codes = low, high

    def characteristic(self, penalty: float, max_groups: int) -> "Characteristic":
        """Merges the cells into lines.

        A line is kept only if it lowers the mean squared error by more than `penalty`.
        """
        cells = self.cells
        if not (isinstance(cells, Crossed) or cells.ordered):
            return Characteristic(self, [self._value_lines(penalty)])
        if isinstance(cells, Crossed):
            penalty, max_groups = penalty * PAIR_LINES, max(max_groups * 2 // 5, 3)
        groups = [next(each for each, cost in steps[-max_groups:] if cost > penalty) for steps in self._ward_steps]
        if (key := np.concatenate(groups).tobytes()) not in self._characteristics:
            lines: list[Lines] = (
                list(map(_side_lines, cells.sides, groups))
                if isinstance(cells, Crossed)
                else [self._range_lines(*groups)]
            )
            self._characteristics[key] = Characteristic(self, lines)
        return self._characteristics[key]

    @cached_property
    def _ordinary(self) -> slice:
        """The cells that are not special codes."""
        return slice(len(self.low_codes), len(self.points) - len(self.high_codes))

    @cached_property
    def _ward_steps(self) -> list[list[tuple[Ints, float]]]:
        """The steps of Ward's method for each side of a pair, or for a single number."""
        sides = self.cells.sides if isinstance(self.cells, Crossed) else [self.cells]
        points, shares = (
            each[self._ordinary].reshape(-1, sides[-1].size if len(sides) > 1 else 1)
            for each in (self.points, self.shares)
        )
        tables = [(points, shares), (points.T, shares.T)]
        return [
            [(np.arange(side.size), np.inf)] if side.given else ward_steps(*table, side.ordered)
            for side, table in zip(sides, tables, strict=False)
        ]

    def _range_lines(self, groups: Ints) -> RangeLines:
        """The lines of a number, given the groups of its ordinary cells."""
        cells, low, high = self.cells, self.low_codes, self.high_codes
        assert isinstance(cells, Ranges)
        inner = cells.round_edges(np.flatnonzero(np.diff(groups)) + len(low), EDGE_SLACK)
        below, above = cells.edges[: len(low)], cells.edges[len(cells.edges) - len(high) :]
        counts = self.feature.counts_between(np.concatenate([below, inner, above]))[:, self.sides]
        points = _means(groups, self.points[self._ordinary], self.shares[self._ordinary])
        merged = supported_groups(
            points, counts[len(low) : len(counts) - len(high)], self.factor, only_small=cells.given
        )
        first_high = len(low) + merged[-1] + 1
        lines = np.concatenate([np.arange(len(low)), len(low) + merged[groups], first_high + np.arange(len(high))])
        # With a line for just one number, the numbers beside it would get no points, and so break a monotone order.
        codes = {} if self.is_monotone else dict(enumerate(low)) | dict(enumerate(high, first_high))
        return RangeLines(cells, lines, np.concatenate([below, inner[np.diff(merged) > 0], above]), codes)

    def _value_lines(self, penalty: float) -> ValueLines:
        cells, order = self.cells, self.cells.order
        groups = np.full(cells.size, -1)
        if not isinstance(cells, Values):
            groups[order] = np.arange(len(order))
            return ValueLines(cells, groups)
        ranked, others = order[: cells.ranked], order[cells.ranked :]
        groups[ranked] = supported_groups(self.points[ranked], self.counts[ranked], self.factor, only_small=True)
        apart = self.counts[others].sum(axis=1) >= MIN_LINE_ROWS
        distinct = (self.shares * (self.points - ratio(self.mean, self.shares.sum())) ** 2 > penalty)[others]
        if len(others) > FEW_VALUES and (~(apart & distinct)).sum() > 1:
            apart &= distinct
        groups[others] = groups.max() + 1 + np.where(apart, np.cumsum(apart) - 1, apart.sum())
        return ValueLines(cells, groups, has_other=not apart.all())


class Characteristic:
    """A term with its cells merged into lines, and its points rounded. A row that matches no line gets 0 points."""

    def __init__(self, term: Term, sides: list[Lines]) -> None:
        self.term, self._sides, self._shape = term, sides, [int(side.groups.max()) + 1 for side in sides]
        lines = (
            sides[0].groups
            if len(sides) == 1
            else (sides[0].groups[:, None] * self._shape[1] + sides[1].groups).ravel()
        )
        lines = lines.clip(min=0)  # A cell that is on no line has no rows.
        self.counts = np.column_stack([np.bincount(lines, each) for each in term.counts.T])
        if len(sides) == 1 and isinstance(sides[0], RangeLines):
            self.counts = term.feature.counts_between(sides[0].edges)[:, term.sides]
        self.points = _means(lines, term.points, term.shares).round() * (self.counts.sum(axis=1) >= MIN_LINE_ROWS)
        self.listed = (self.points != 0) | (term.feature.term_kind == "column")
        self.mean_error, self.error_variance = _moments(term.points - self.points[lines], term.shares)
        self.gain = term.variance - self.error_variance  # What it takes off the card's mean squared error.

    def lines(self) -> Iterator[tuple[str, Floats, int]]:
        """Each line's description, its rows as (positive, negative), and its points."""
        labels = [side.labels() for side in self._sides]
        if len(labels) > 1:
            names = (side.cells.variable.name for side in self._sides)
            labels = [[f"{name}: {label}" for label in own] for name, own in zip(names, labels, strict=True)]
        for line, parts in enumerate(product(*labels)):
            if self.listed[line]:
                yield all_of(parts), self.counts[line], int(self.points[line])

    def points_of(self, batch: Batch) -> Floats:
        groups = np.array([side.find(batch) for side in self._sides])
        lines = np.ravel_multi_index(tuple(groups.clip(min=0)), self._shape)
        return np.where((groups >= 0).all(axis=0), self.points[lines], 0.0)


def _side_lines(side: Cells, groups: Ints) -> Lines:
    if not isinstance(side, Ranges):
        return ValueLines(side, groups)
    return RangeLines(side, groups, side.round_edges(np.flatnonzero(np.diff(groups)), EDGE_SLACK), {})


def _means(groups: Ints, points: Floats, shares: Floats) -> Floats:
    return np.bincount(groups, (shares + 1e-12) * points) / np.bincount(groups, shares + 1e-12)


def _moments(values: Floats, shares: Floats) -> tuple[float, float]:
    """The mean and the variance over all rows. The shares may add up to less than 1: the other rows have 0."""
    mean = float(shares @ values)
    return mean, max(float(shares @ values**2) - mean**2, 0.0)
