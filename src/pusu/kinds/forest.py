"""A random forest whose splits are fixed and whose leaves count rows. It corrects the sum of a model's other terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pusu.base.cached import cached
from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.axis import Axis
from pusu.kinds.kind import Feature, FeatureSpec, WeightPrior
from pusu.kinds.row_hashes import combine_hashes
from pusu.stats.arrays import Bools, Floats, Ints, concatenated_ranges, ratio
from pusu.stats.count_table import CLASS_BITS, ROUNDING, CountTable, Tables
from pusu.stats.score_table import ScoreTable
from pusu.stats.targets import Targets

MAX_BINS = 62  # For one column, so that any set of its bins fits in the bits of one integer.
BLANK, UNKNOWN = MAX_BINS, MAX_BINS + 1
MAX_DEPTH = 20
MAX_TREES, MAX_NODES = 256, 1 << 17  # In a stored model.
FOLDS = 3  # Each tree is grown without one of this many parts of the rows.
LEAF_PSEUDOCOUNT = 0.33  # In rows, which are divided among the classes as the prior is.
PRIOR_SHARE = 0.1  # A leaf gets this many such rows more for each of its own, so that no tree rules a class out.


class Trees:
    """The splits of all the trees.

    The first nodes are the roots. Split i gives the node `parents[i]` the children `roots + 2i` and the next.

    A row goes to the first child if its bin in the axis `split_axes[i]` is among the bits of `masks[i]`. If its bin is
    `UNKNOWN`, it reaches no leaf of that tree.
    """

    def __init__(self, spec: FeatureSpec) -> None:
        self.axes = list(map(Axis, spec.columns, spec.settings["axes"]))
        self.roots: int = spec.settings["trees"]
        self.parents, self.split_axes, self.masks = (
            np.array(spec.settings[name], np.int64) for name in ("parents", "split_axes", "masks")
        )
        self.size = self.roots + 2 * len(self.parents)

    @cached
    def splits(self) -> Ints:
        """For each node: its first child, or 0 for a leaf; its axis; and its mask."""
        splits = np.zeros((self.size, 3), np.int64)
        splits[self.parents] = np.column_stack([np.arange(self.roots, self.size, 2), self.split_axes, self.masks])
        return splits

    @cached
    def levels(self) -> list[Ints]:
        """The nodes at each depth. Below the roots, the two children of a node stand side by side."""
        levels = [np.arange(self.roots)]
        while len(firsts := (firsts := self.splits[levels[-1], 0])[firsts > 0]) and len(levels) <= MAX_DEPTH + 1:
            levels.append((firsts[:, None] + np.arange(2)).ravel())
        return levels

    def parents_of(self, nodes: Ints) -> Ints:
        return self.parents[(nodes - self.roots) // 2]

    def leaves(self, bins: Ints) -> Ints:
        """Each row's leaf, as trees × rows, with −1 for a row that reaches none."""
        leaves = np.empty((self.roots, bins.shape[1]), np.int32)
        _descend(leaves, bins, self.splits)
        return leaves


def binned(axes: list[Axis], batch: Batch) -> Ints:
    """Each row's bin, as axes × rows. A blank cell is `UNKNOWN` unless its axis has the setting `blanks`."""
    bins = np.empty((len(axes), batch.rows), np.uint8)
    for own, axis in zip(bins, axes, strict=True):
        codes = np.array([*range(axis.size), BLANK, UNKNOWN], np.uint8)
        codes.take(axis.bins_with_blank(batch) if axis.setting["blanks"] else axis.cells.find(batch), out=own)
    return bins


def every_bin(axis: Axis) -> int:
    """The mask that has all of an axis's bins."""
    return (1 << axis.size) - 1 | bool(axis.setting["blanks"]) << BLANK


def hashes_of_bins(bins: Ints) -> Ints:
    multipliers = combine_hashes([np.arange(1, len(bins) + 1)]) | 1
    return multipliers @ bins


def out_of_bag(hashes: Ints, trees: int) -> Bools:
    """Whether each tree was grown without each row, as trees × rows. That is one in every `FOLDS` trees."""
    rounds = -(-trees // FOLDS)
    folds = (combine_hashes([(hashes + np.arange(rounds)[:, None]).ravel()]) >> 32) % FOLDS
    return (folds.reshape(rounds, 1, -1) == np.arange(FOLDS)[:, None]).reshape(-1, len(hashes))[:trees]


@kernel
def _descend(leaves: Ints, bins: Ints, splits: Ints) -> None:
    """Finds each row's leaves. Rows go down in blocks, a level at a time, so the processor can overlap them."""
    descending = np.empty(512, np.uint32)
    for first in range(0, leaves.shape[1], len(descending)):
        for tree in range(len(leaves)):
            nodes, count = leaves[tree], min(len(descending), leaves.shape[1] - first)
            for index in range(count):
                nodes[first + index], descending[index] = tree, first + index
            while count and splits[tree, 0]:
                kept = 0
                for index in range(count):
                    row = descending[index]
                    node = np.uint32(nodes[row])
                    own = bins[np.uint32(splits[node, 1]), row]
                    child = splits[node, 0] + 1 - (splits[node, 2] >> own & 1)
                    nodes[row], descending[np.uint32(kept)] = child if own != UNKNOWN else -1, row
                    kept += (own != UNKNOWN) & (splits[np.uint32(child), 0] > 0)
                count = kept


@numpy_fallback_for(_descend)
def _descend_in_numpy(leaves: Ints, bins: Ints, splits: Ints) -> None:
    leaves[:] = np.arange(len(leaves))[:, None]
    nodes = leaves.ravel()
    descending = np.flatnonzero(splits[nodes, 0])
    while len(descending):
        firsts, axes, masks = splits.take(nodes[descending], axis=0).T
        own = bins[axes, descending % leaves.shape[1]]
        children = firsts + 1 - (masks >> own & 1)
        nodes[descending] = np.where(own != UNKNOWN, children, -1)
        descending = descending[(own != UNKNOWN) & (splits[children, 0] > 0)]


class Votes(NamedTuple):
    """What the trees say about some rows. A tree says nothing if the row reaches no leaf, or one without rows."""

    lifts: Floats  # Rows × classes: the mean, over all trees, of the leaf's log lift.
    shares: Floats  # For each row, the share of the trees that say something.


class Forest(Feature):
    """The forest as a feature.

    Its three terms are the mean log lift of a row's leaves, an intercept, and minus the model's other evidence.

    So with a weight of 0.4 on the last, the trees take the place of 40% of what the other terms say. The last two are
    scaled by the share of the trees in which the row reaches a leaf. A row of which little is known reaches none, and
    is scored by the other terms alone. The forest is always a model's last feature.
    """

    weight_priors = (WeightPrior("zero"), WeightPrior("zero", slope=True), WeightPrior("zero", slope=True))
    term_kind = "rule"
    is_table = False

    @property
    def name(self) -> str:
        return tr("columns together")

    @cached
    def trees(self) -> Trees:
        return Trees(self.spec)

    @classmethod
    def count(cls, spec: FeatureSpec, batch: Batch, targets: Targets) -> Tables:
        trees, classes = Trees(spec), int(targets.classes.max()) + 1
        leaves = trees.leaves(binned(trees.axes, batch))
        in_every_tree = Targets(np.tile(targets.classes, len(leaves)), np.tile(targets.weights, len(leaves)))
        counts = in_every_tree.table(leaves.ravel(), trees.size, classes)
        nodes, own = np.nonzero(counts)
        return {"leaves": CountTable(nodes << CLASS_BITS | own, counts[nodes, own])}

    @cached
    def counts(self) -> Floats:
        """The counts, as nodes × classes. Only leaves have any."""
        return self.tables["leaves"].dense(self.trees.size, self.classes)

    @cached
    def has_evidence(self) -> bool:
        return self.classes > 1

    @cached
    def prior(self) -> Floats:
        return self.sizes / self.sizes.sum()

    @cached
    def lifts(self) -> Floats:
        """The log lifts, as nodes × classes."""
        return _log_lifts(self.counts, self.cell_rows[:, None], self.prior)

    def votes(self, batch: Batch, loo: Targets | None = None, hashes: Ints | None = None) -> Votes:
        """The trees' votes on a batch.

        With `loo`, a row is scored only by the trees that were grown without it, as the others fit it too well.

        `hashes` decide which those are, if the trees were not grown by the hashes of the rows' bins.
        """
        bins = binned(self.trees.axes, batch)
        leaves, voters = self.trees.leaves(bins), float(self.trees.roots)
        if loo:
            held_out = out_of_bag(hashes_of_bins(bins) if hashes is None else hashes, len(leaves))
            leaves = leaves.T[held_out.T].reshape(batch.rows, -1).T
        if self.context.ordinal:
            return self._ordinal_votes(leaves, self.context.ordinal.positions, loo)
        if not loo:
            lifts = np.zeros((batch.rows, self.classes))
            for own in leaves:
                ScoreTable(own, self.lifts).add_to(lifts)
            return Votes(lifts / voters, np.append(self.cell_rows > 0, False)[leaves].sum(axis=0) / voters)
        return self._loo_votes(leaves, loo)

    @cached
    def position_sums(self) -> Floats:
        """For a numeric label: in each leaf, the sum of its rows' positions."""
        assert self.context.ordinal
        return self.counts @ self.context.ordinal.positions

    def _ordinal_votes(self, leaves: Ints, positions: Floats, loo: Targets | None) -> Votes:
        """Votes for a numeric label. A leaf's rows are taken to be normal, which gives the term mean × position."""
        sums, rows = (np.append(each, 0.0) for each in (self.position_sums, self.cell_rows))
        left_out, own = (loo.weights, loo.weights * positions[loo.classes]) if loo else (0.0, 0.0)
        means, voters = np.zeros((2, leaves.shape[1]))
        for leaf in leaves:
            left = rows[leaf] - left_out
            says = left > ROUNDING * left_out
            means += says * (sums[leaf] - own) / np.where(says, left, 1.0)
            voters += says
        return Votes(np.outer(means / len(leaves), positions), voters / len(leaves))

    def _loo_votes(self, leaves: Ints, loo: Targets) -> Votes:
        """Leave-one-out votes. Only the nonzero counts are visited, as most of a leaf's are 0."""
        table, lifts = self.tables["leaves"], np.zeros((len(loo.classes), self.classes))
        starts = np.searchsorted(table.cells, np.arange(self.trees.size + 1) << CLASS_BITS)
        left = np.append(self.cell_rows, 0.0)[leaves] - loo.weights
        says = left > ROUNDING * loo.weights
        for own, own_left, own_says in zip(leaves, left, says, strict=True):
            voting = np.flatnonzero(own_says)
            firsts = starts[own[voting]]
            lengths = starts[own[voting] + 1] - firsts
            cells, owners = concatenated_ranges(firsts, lengths), np.repeat(voting, lengths)
            classes = table.classes[cells]
            counts = table.counts[cells] - loo.weights[owners] * (classes == loo.classes[owners])
            lifts.ravel()[owners * self.classes + classes] += _log_lifts(
                counts.clip(min=0), own_left[owners], self.prior[classes]
            )
        return Votes(lifts / len(leaves), says.sum(axis=0) / len(leaves))

    def correction(self, votes: Votes, evidence: Floats, weights: Floats) -> Floats:
        """What the forest adds to the scores. `evidence` is the sum of the other terms, as rows × classes."""
        lift_weight, intercept, replaced = weights
        return lift_weight * votes.lifts + votes.shares[:, None] * (intercept - replaced * evidence)

    @classmethod
    def counted_settings(cls, spec: FeatureSpec) -> object:
        axes = [(Axis.identity(each), each["blanks"]) for each in spec.settings["axes"]]
        return axes, [spec.settings[name] for name in ("trees", "parents", "split_axes", "masks")]

    @classmethod
    def is_valid(cls, spec: FeatureSpec, tables: Tables) -> bool:
        if not all(map(Axis.is_valid, spec.settings["axes"])) or len(spec.settings["axes"]) != len(spec.columns):
            return False
        trees = Trees(spec)
        parents, axes, first_children = trees.parents, trees.split_axes, np.arange(trees.roots, trees.size, 2)
        return bool(
            0 < trees.roots <= MAX_TREES
            and trees.roots % FOLDS == 0
            and trees.size <= MAX_NODES
            and parents.shape == axes.shape == trees.masks.shape == first_children.shape
            and ((parents >= 0) & (parents < first_children) & (axes >= 0) & (axes < len(trees.axes))).all()
            and np.bincount(parents).max(initial=0) <= 1
            and len(trees.levels) <= MAX_DEPTH + 1
            and all(axis.size <= MAX_BINS for axis in trees.axes)
            and tables["leaves"].has_keys_below(trees.size)
            and super().is_valid(spec, tables)
        )


def forest_among(features: Sequence[Feature]) -> Forest | None:
    """A model's forest, if it has one."""
    return last if features and isinstance(last := features[-1], Forest) else None


def _log_lifts(counts: Floats, rows: Floats, prior: Floats) -> Floats:
    """ln P(class | leaf) / P(class), smoothed toward the prior, less its value for a class that has no rows there."""
    return np.log1p(ratio(counts, prior * (LEAF_PSEUDOCOUNT + PRIOR_SHARE * rows)))
