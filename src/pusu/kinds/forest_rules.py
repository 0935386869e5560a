"""A forest in words. The conditions on the way to a node are a rule, and a few rules stand for the whole forest."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.data.batch import Batch
from pusu.kinds.descriptions import all_of
from pusu.kinds.forest import BLANK, Forest, binned, every_bin
from pusu.stats.arrays import Floats, Ints, ratio

MIN_COLUMNS, MAX_COLUMNS = 2, 4  # In a rule that is shown.
MIN_ROWS = 10  # The fewest rows that must meet a rule that is shown.
PSEUDOCOUNT = 10.0  # In rows. It shrinks a rule's class shares toward the prior, so that a common rule is preferred.
LENGTH_DISCOUNT = 0.85  # For each column of a rule, so that one more condition must add much.
MIN_LOG_ODDS = 0.2  # A rule must favour a class by this much to be quoted for it.


def rule_log_odds(counts: Floats, prior: Floats) -> Floats:
    """For rules × classes: the class's log odds among the rows that meet the rule, less its log odds among all rows."""
    inside = counts + PSEUDOCOUNT * prior
    outside = inside.sum(axis=1, keepdims=True) - inside
    return np.log(ratio(inside * (1 - prior), outside * prior, 1.0))


class ForestRules:
    def __init__(self, forest: Forest) -> None:
        self.forest, self.trees = forest, forest.trees

    @cached
    def counts(self) -> Floats:
        """Nodes × classes: the rows that reached a leaf at or below each node."""
        counts = self.forest.counts.copy()
        for level in self.trees.levels[:0:-1]:
            counts[self.trees.parents_of(level[::2])] = counts[level[::2]] + counts[level[1::2]]
        return counts

    @cached
    def strengths(self) -> Floats:
        """Nodes × classes: the rule's log odds for the class, lowered for its length. It is 0 if it is never shown."""
        trees, rows = self.trees, self.counts.sum(axis=1, keepdims=True)
        used = np.zeros((trees.size, len(trees.axes)), bool)
        for level in trees.levels[1:]:
            parents = trees.parents_of(level)
            used[level] = used[parents]
            used[level, trees.splits[parents, 1]] = True
        columns = used.sum(axis=1, keepdims=True)
        log_odds = rule_log_odds(self.counts, self.forest.prior)
        shown = (columns >= MIN_COLUMNS) & (columns <= MAX_COLUMNS) & (rows >= MIN_ROWS) & (log_odds >= MIN_LOG_ODDS)
        return log_odds * shown * LENGTH_DISCOUNT**columns

    @cached
    def ranked(self) -> Ints:
        """Places × classes: the nodes, from the rule that most favours the class to the least."""
        return np.argsort(-self.strengths.round(9), axis=0, kind="stable")

    @cached
    def best_ranks(self) -> Ints:
        """Nodes × classes: the best place in `ranked` on the way to each node, or the number of nodes for none.

        One more line follows, for the leaf −1.
        """
        trees = self.trees
        ranks = np.full((trees.size + 1, self.forest.classes), trees.size, np.int32)
        np.put_along_axis(ranks, self.ranked, np.arange(trees.size)[:, None], axis=0)
        ranks[:-1][self.strengths == 0] = trees.size
        for level in trees.levels[1:]:
            ranks[level] = np.minimum(ranks[level], ranks[trees.parents_of(level)])
        return ranks

    def strongest(self, batch: Batch, classes: Ints) -> Ints:
        """For each row, the node of the rule that most favours its class among those that it meets, or −1."""
        ranks = self.best_ranks[self.trees.leaves(binned(self.trees.axes, batch)), classes].min(axis=0)
        return np.where(ranks < self.trees.size, self.ranked[ranks.clip(max=self.trees.size - 1), classes], -1)

    def written(self, batch: Batch, classes: Ints) -> pl.Series:
        """Each row's strongest rule in words, or the forest's name if it meets none."""
        nodes, places = np.unique(self.strongest(batch, classes), return_inverse=True)
        return pl.Series([self.rule(node) if node >= 0 else self.forest.name for node in nodes.tolist()]).gather(places)

    def rule(self, node: int) -> str:
        """A rule in words, such as "age ≥ 40 and plan is basic"."""
        conditions = ((self.trees.axes[axis], mask) for axis, mask in self.conditions(node).items())
        return all_of(
            [axis.condition(mask >> np.append(np.arange(axis.size), BLANK) & 1 == 1) for axis, mask in conditions]
        )

    def conditions(self, node: int) -> dict[int, int]:
        """For each axis on the way to a node, in the order of the columns, the bins that lead there as bits."""
        masks: dict[int, int] = {}
        for axis, mask in sorted(self._path(node)):
            masks[axis] = masks.get(axis, every_bin(self.trees.axes[axis])) & mask
        return masks

    def _path(self, node: int) -> Iterator[tuple[int, int]]:
        trees = self.trees
        while node >= trees.roots:
            split, is_second = divmod(node - trees.roots, 2)
            yield int(trees.split_axes[split]), ~int(trees.masks[split]) if is_second else int(trees.masks[split])
            node = int(trees.parents[split])
