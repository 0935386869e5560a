"""A forest in SQL: each column's bin, each tree's leaf, and what the leaves add to the scores."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.export.sql.builder import SqlBuilder
from pusu.export.sql.query import NULL, ZERO, Sql
from pusu.export.sql.terms import MAX_CASE_DEPTH, look_up, read, warn_of_forgotten_values
from pusu.kinds.forest import BLANK
from pusu.stats.arrays import Floats, Ints, ratio

MAX_BRANCHES = 16  # In one CASE that looks up a node. More are nested.


class SqlForest:
    """There are thousands of splits, so they are written tersely, to stay within every engine's limit."""

    def __init__(self, sql: SqlBuilder, classifier: Classifier) -> None:
        assert classifier.forest
        self.sql, self.classifier, self.forest, self.trees = sql, classifier, classifier.forest, classifier.forest.trees
        warn_of_forgotten_values(self.trees.axes)

    def corrections(self, evidence: Sequence[Sql]) -> list[Sql]:
        """As `Forest.correction`, less the first class's. `evidence` is each class's sum of the other terms."""
        sql, forest, roots = self.sql, self.forest, self.trees.roots
        lift_weights, intercepts, replaced = self.classifier.term_weights[-1]
        empty = [[leaf for leaf in leaves.tolist() if not forest.cell_rows[leaf]] for leaves in self._leaves_of_trees]
        voting = [
            sql.case([(sql.of("{} NOT IN ({})", node, own or [-1]), sql.of("1"))])
            for node, own in zip(self._leaf_columns, empty, strict=True)
        ]
        share = sql.define(
            "share of the trees", sql.of("({}) / {}", sql.sum(voting), sql.call("double", Sql(str(roots))))
        )
        return [
            sql.define(
                f"trees for {label}", sql.sum([*own, sql.of("{} * ({} - {} * {})", share, intercept, weight, other)])
            )
            for label, own, intercept, weight, other in zip(
                self.classifier.classes.labels,
                self._votes(lift_weights / roots),
                intercepts,
                replaced,
                evidence,
                strict=True,
            )
        ]

    def _votes(self, weights: Floats) -> list[list[Sql]]:
        """For each class, what the trees add to its score. For a numeric label, a leaf needs only its mean."""
        sql, forest = self.sql, self.forest
        if ordinal := self.classifier.ordinal:
            means = ratio(forest.position_sums, forest.cell_rows)
            total = sql.sum(list(self._in_each_tree(sql.scores(np.c_[0 * means, means])[1], ZERO)))
            total = sql.define("sum of the trees", sql.call("double", total))
            return [[sql.of("{} * {}", each, total)] for each in weights * ordinal.positions]
        lifts = forest.lifts * weights
        # With more than two classes, most of a leaf's lifts are 0, and subtracting the first class's would undo that.
        scores = sql.scores(lifts) if forest.classes == 2 else [sql.scores(np.c_[0 * own, own])[1] for own in lifts.T]
        return [list(self._in_each_tree(own, ZERO)) for own in scores]

    def reason(self, chosen: Sql) -> Sql:
        """As `ForestRules.written`, for the class with the index `chosen`."""
        sql, rules, name, texts = self.sql, self.classifier.forest_rules, self.sql.of("{}", self.forest.name), []
        leaves, none = np.concatenate(self._leaves_of_trees), sql.of("{}", -self.trees.size)
        for k, ranks in enumerate(rules.best_ranks[:-1].T):
            by_tree = self._in_each_tree([sql.of("{}", -rank) for rank in ranks.tolist()], none)
            best = sql.define(f"best rule {k}", sql.greatest(list(by_tree)))
            used = np.setdiff1d(ranks[leaves], [self.trees.size])[::-1].tolist()
            named = [(-rank, sql.of("{}", rules.rule(int(rules.ranked[rank, k])))) for rank in used]
            texts.append(self._by_number(best, named, name))
        return sql.define("rule", sql.chosen_by(chosen, texts, NULL))

    def _in_each_tree(self, results: Sequence[Sql], default: Sql) -> Iterator[Sql]:
        """For each tree, the result of the row's leaf. `results` has one for each node."""
        for node, leaves in zip(self._leaf_columns, self._leaves_of_trees, strict=True):
            yield self._by_number(node, [(leaf, results[leaf]) for leaf in leaves.tolist()], default)

    def _by_number(self, number: Sql, results: list[tuple[int, Sql]], default: Sql) -> Sql:
        """The result that is listed for a number. The list is in rising order."""
        results = [(key, result) for key, result in results if result != default]
        if not results:
            return default
        if len(results) > 2 * MAX_BRANCHES:
            parts = (results[start : start + MAX_BRANCHES] for start in range(0, len(results), MAX_BRANCHES))
            branches = (
                (self.sql.of("{} <= {}", number, part[-1][0]), self._by_number(number, part, default)) for part in parts
            )
            return self.sql.case(branches, default)
        whens = self.sql.joined(" ", [self.sql.of("WHEN {} THEN {}", *each) for each in results])
        return self.sql.of("CASE {} {} ELSE {} END", number, whens, default)

    @cached_property
    def _leaves_of_trees(self) -> list[Ints]:
        trees = self.trees
        roots = np.arange(trees.size)
        for level in trees.levels[1:]:
            roots[level] = roots[trees.parents_of(level)]
        return [np.flatnonzero((roots == root) & (trees.splits[:, 0] == 0)) for root in range(trees.roots)]

    @cached_property
    def _leaf_columns(self) -> list[Sql]:
        """For each tree, the number of the row's leaf, or NULL. A deep tree takes a step for every few levels."""
        columns = []
        for root in range(self.trees.roots):
            reached: list[int] = []
            node = self.sql.define(f"t{root}", self._descend(root, 0, set(), reached))
            while reached:
                starts, reached = sorted(reached), []
                below = [(start, self._descend(start, 2, self._axes_above(start), reached)) for start in starts]
                node = self.sql.define(f"t{root}", self._by_number(node, below, node))
            columns.append(node)
        return columns

    def _descend(self, node: int, depth: int, known: set[int], reached: list[int]) -> Sql:
        """The node at which a row is some levels further down. Those that are no leaves are added to `reached`.

        `known` has the axes that were split on further up, so their bins are not NULL.
        """
        first, index, mask = self.trees.splits[node].tolist()
        if not first or depth == MAX_CASE_DEPTH:
            reached += [node] * bool(first)
            return Sql(str(node))
        own, axis = self._bins[index], self.trees.axes[index]
        numbers = [place + 1 for place in range(BLANK + 1) if mask >> place & 1]
        if axis.ordered and mask & 1:
            template = "{0}<={1} OR {0}={2}" if mask >> BLANK else "{0}<={1}"
            condition = self.sql.of(template, own, len(numbers) - (mask >> BLANK), BLANK + 1)
        else:
            condition = self.sql.of("{} IN ({})", own, numbers or [0])
        one, other = (self._descend(child, depth + 1, known | {index}, reached) for child in (first, first + 1))
        otherwise = "ELSE" if index in known else "WHEN {3}>0 THEN"
        return self.sql.of(f"CASE WHEN {{0}} THEN {{1}} {otherwise} {{2}} END", condition, one, other, own)

    def _axes_above(self, node: int) -> set[int]:
        return set(self.classifier.forest_rules.conditions(node))

    @cached_property
    def _bins(self) -> list[Sql]:
        """For each axis, as `forest.binned`, but counting from 1, and with NULL for `UNKNOWN`."""
        sql, columns = self.sql, []
        for index, axis in enumerate(self.trees.axes):
            own = sql.of("NULLIF({}, 0)", look_up(sql, axis.cells, [Sql(str(k + 1)) for k in range(axis.size)]))
            if axis.setting["blanks"]:
                own = sql.case([(sql.of("{} IS NULL", read(sql, axis.cells.variable)), Sql(str(BLANK + 1)))], own)
            columns.append(sql.define(f"b{index}", sql.titled(f"bin of {axis.cells.variable.name}", own)))
        return columns
