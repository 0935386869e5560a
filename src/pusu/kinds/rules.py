"""Rules over several columns: the nodes of a small decision tree, whose splits are fixed and whose rows are counted.

Models of format 2 have these. Training adds a forest instead.
"""

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.translation import cached_per_language, tr
from pusu.data.batch import Batch
from pusu.kinds.axis import Axis
from pusu.kinds.cells import ALL_ROWS, Cells
from pusu.kinds.descriptions import all_of
from pusu.kinds.kind import Feature, FeatureSpec, WeightPrior
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.count_table import CLASS_BITS, Tables
from pusu.stats.targets import Targets, subtract_counts

MAX_NODES = 1024


class Tree(Cells):
    """Node 0 is the root. Each other node is stored as [its parent, an axis, the bins of that axis that lead to it].

    Bin `axis.size` is a blank cell. A row stops at a leaf, or earlier if its value leads to neither child.
    That node is its cell, if the way there has conditions on two columns or more.
    """

    def __init__(self, spec: FeatureSpec) -> None:
        self.axes = list(map(Axis, spec.columns, spec.settings["axes"]))
        self.nodes: list[tuple[int, int, list[int]]] = spec.settings["nodes"]
        self.size = len(self.nodes) + 1

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        return self.cell_of_node.take(self.route(self.bins(batch))[rows])

    @cached
    def cell_of_node(self) -> Ints:
        return np.array([node if len(each) > 1 else -1 for node, each in enumerate(self.conditions)], np.int32)

    @cached_per_language
    def names(self) -> list[str]:
        """Each node's rule, such as "age ≥ 40 and plan is basic or blank"."""
        return self.rules(in_full=False)

    def rules(self, *, in_full: bool) -> list[str]:
        """`in_full` lists every value that meets a condition, however many there are."""
        return [
            all_of([self.axes[axis].condition(bins, in_full=in_full) for axis, bins in each.items()])
            for each in self.conditions
        ]

    @property
    def order(self) -> Ints:
        """The leaves."""
        return np.setdiff1d(self.cell_of_node, [-1, *(parent for parent, _, _ in self.nodes)])

    def written(self, batch: Batch, rows: Ints) -> pl.Series:
        return pl.Series(self.names).gather(self.route(self.bins(batch))[rows])

    def bins(self, batch: Batch) -> Ints:
        """Axes × rows."""
        return np.stack([axis.bins_with_blank(batch) for axis in self.axes])

    @cached
    def _splits(self) -> tuple[Ints, Ints]:
        split_axes = np.zeros(self.size, np.int32)
        children = np.full((self.size, max(axis.size for axis in self.axes) + 2), -1, np.int32)
        for node, (parent, axis, allowed) in enumerate(self.nodes, 1):
            split_axes[parent], children[parent, allowed] = axis, node
        return split_axes, children

    def route(self, bins: Ints) -> Ints:
        """The node at which each row stops."""
        nodes = np.empty(bins.shape[1], np.int32)
        _descend(bins, *self._splits, nodes)
        return nodes

    @cached
    def conditions(self) -> list[dict[int, Bools]]:
        """For each node: for each axis on its path, which bins are allowed."""
        conditions: list[dict[int, Bools]] = [{}]
        for parent, axis, bins in self.nodes:
            allowed = np.zeros(self.axes[axis].size + 1, bool)
            allowed[bins] = True
            conditions.append(conditions[parent] | {axis: allowed & conditions[parent].get(axis, True)})
        return conditions


@kernel
def _descend(bins: Ints, split_axes: Ints, children: Ints, nodes: Ints) -> None:
    """`children[node, bin]` is the next node, or −1. Its last column is all −1, for the bin −1."""
    for row in range(len(nodes)):
        child = 0
        while child >= 0:
            nodes[row] = node = child
            child = children[node, bins[split_axes[node], row]]


@numpy_fallback_for(_descend)
def _descend_in_numpy(bins: Ints, split_axes: Ints, children: Ints, nodes: Ints) -> None:
    rows, nodes[:] = np.arange(len(nodes)), 0
    while len(rows):
        child = children[nodes[rows], bins[split_axes[nodes[rows]], rows]]
        rows = rows[child >= 0]
        nodes[rows] = child[child >= 0]


class Rules(Feature):
    """As for a pair, the term is ln (observed + 1) / (expected + 1), for the rows of a class that meet a node's rule.

    `expected` assumes that the rule's conditions are independent in the class, so a rule on one column is no evidence.
    """

    weight_priors = (WeightPrior("zero", 5.0),)
    term_kind = "rule"

    @property
    def name(self) -> str:
        return tr("rule {number}", number=self.spec.settings["number"])

    @classmethod
    def cells_of(cls, spec: FeatureSpec) -> Tree:
        return Tree(spec)

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        bins = (tree := Tree(spec)).bins(batch)
        tables = {"cells": targets.count_codes(tree.route(bins), np.arange(tree.size) << CLASS_BITS)}
        for index, axis in enumerate(tree.axes):
            tables[f"axis {index}"] = targets.count_codes(bins[index], np.arange(axis.size + 1) << CLASS_BITS)
        return tables

    @cached
    def cells(self) -> Tree:
        return Tree(self.spec)

    @cached
    def counts(self) -> Floats:
        """A row meets the rule of every node above the one that it stops at, and counts in each."""
        tree = self.cells
        counts = self.tables["cells"].dense(tree.size, self.classes)
        for node in range(tree.size - 1, 0, -1):
            counts[tree.nodes[node - 1][0]] += counts[node]
        return counts

    @cached
    def totals(self) -> Floats:
        return self.counts[0]

    @cached
    def _marginals(self) -> Floats:
        """Nodes × conditions × classes: the rows that meet each condition alone. Unused places hold all rows."""
        tree = self.cells
        marginals = np.tile(self.totals, (tree.size, max(map(len, tree.conditions)), 1))
        by_axis: list[list[tuple[int, int, Bools]]] = [[] for _ in tree.axes]
        for node, conditions in enumerate(tree.conditions):
            for place, (index, allowed) in enumerate(conditions.items()):
                by_axis[index].append((node, place, allowed))
        for index, (axis, uses) in enumerate(zip(tree.axes, by_axis, strict=True)):
            nodes, places, masks = map(np.array, zip(*uses, strict=True))
            marginals[nodes, places] = masks @ self.tables[f"axis {index}"].dense(axis.size + 1, self.classes)
        return marginals

    @cached
    def _table(self) -> Floats:
        return _log_ratio(self.counts, self._marginals.transpose(1, 0, 2), self.totals)

    def terms_at(self, cells: Ints, loo: Targets | None = None) -> Floats:
        table = self._table.take(cells, axis=0)
        if loo:
            own = loo.classes
            counts = self.counts[cells, own], self._marginals[cells, :, own].T, self.totals[own]
            table[np.arange(len(cells)), own] = _log_ratio(*(subtract_counts(each, loo.weights) for each in counts))
        return table[None]

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        return list(map(Axis.identity, spec.settings["axes"])), spec.settings["nodes"]

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        if not all(map(Axis.is_valid, spec.settings["axes"])) or not 1 < (tree := Tree(spec)).size <= MAX_NODES:
            return False
        sizes = {"cells": tree.size} | {f"axis {index}": axis.size + 1 for index, axis in enumerate(tree.axes)}
        nodes = (
            0 <= parent < node and 0 <= axis < len(tree.axes) and 0 <= min(bins) <= max(bins) <= tree.axes[axis].size
            for node, (parent, axis, bins) in enumerate(tree.nodes, 1)
        )
        in_range = (tables[name].has_keys_below(size) for name, size in sizes.items())
        return all(nodes) and all(in_range) and super().is_valid(spec, tables)


def _log_ratio(observed: Floats, marginals: Floats, totals: Floats) -> Floats:
    expected = totals * ratio(marginals, totals).prod(axis=0)
    return np.log((observed + 1) / (expected + 1))
