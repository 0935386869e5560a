"""Any feature's table in SQL: finding a row's cell, and looking up what that cell adds to the scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import cast

import numpy as np

from pusu.base.errors import warn
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.export.sql.builder import SqlBuilder
from pusu.export.sql.query import NULL, ZERO, Sql
from pusu.kinds.axis import Axis
from pusu.kinds.cells import Blanks, Cells, Crossed, Ranges, Values, Variable
from pusu.kinds.kind import Feature, Kind
from pusu.kinds.parametric import MAX_NUMBER, MIN_TERM
from pusu.kinds.rules import Tree
from pusu.stats.arrays import Floats
from pusu.stats.density import Density, Normal, PoissonRates

MAX_CASE_DEPTH = 6  # SQLite's parser overflows at about 15 nested CASEs.


def feature_scores(sql: SqlBuilder, classifier: Classifier, feature: Feature, intercept: Floats) -> list[Sql]:
    """For each class, what the feature adds to its score and, where it has evidence, `intercept`.

    An amount that is the same for all classes may be left out.
    """
    curve = cast(Kind, feature).distribution if feature.term_kind == "column" else None
    if curve is not None and (feature.mode.textbook or feature.is_approximate):
        return _curve_scores(sql, cast(Kind, feature), classifier.weights_of[feature][0], intercept)
    scores = classifier.cell_scores(feature) + intercept * feature.has_evidence
    return [look_up(sql, feature.cells, each, feature.cell_rows) for each in sql.scores(scores)]


def intercept_scores(sql: SqlBuilder, feature: Feature, intercept: Floats) -> list[Sql]:
    """For each class, `intercept` where the feature has evidence."""
    if not (feature.has_evidence and intercept.any()):
        return [ZERO] * feature.classes
    return [look_up(sql, feature.cells, each * feature.cells.size) for each in sql.scores(intercept[None])]


def look_up(sql: SqlBuilder, cells: Cells, results: Sequence[Sql], rows: Floats | None = None) -> Sql:
    """The result for a row's cell, or 0 if it has none. Values are tested in order of their `rows`, the most first."""
    match cells:
        case Ranges(variable=variable):
            dated = variable.input_type == "date" and not variable.formula
            return sql.by_range(read(sql, variable), cells.edges.tolist(), results, dated=dated)
        case Values(variable=variable):
            own = cells.cell_of_value
            order = range(len(own)) if rows is None else np.argsort(-rows[own], kind="stable").tolist()
            return sql.by_value(
                variable.name, read(sql, variable), cells.values, [results[at] for at in own.tolist()], order
            )
        case Blanks(variable=variable, known=known):
            cell = read(sql, variable)
            filled = sql.of("{} IS NOT NULL", cell)
            if isinstance(known, Values) and known.size:
                filled = sql.is_one_of(variable.name, cell, known.values, range(len(known.values)))
            return sql.case(zip([filled, sql.of("{} IS NULL", cell)], results, strict=True))
        case Crossed(sides=(first, second)):
            starts = range(0, cells.size, second.size)
            return look_up(sql, first, [look_up(sql, second, results[at : at + second.size]) for at in starts])
        case Tree():
            return _descend(sql, cells, [results[cell] if cell >= 0 else ZERO for cell in cells.cell_of_node])
    return ZERO


def read(sql: SqlBuilder, variable: Variable) -> Sql:
    """The variable's value, with NULL for a missing one."""
    column = variable.columns[0]
    if part := variable.part:
        index = sql.define(f"{column} {part} index", sql.call(part, sql.timestamp(column)))
        names = ((sql.of("{} = {}", index, code), sql.of("{}", name)) for code, name in enumerate(variable.cycle))
        return sql.define(f"{column} {part}", sql.case(names, NULL))
    parse = {"category": sql.category, "number": sql.number, "date": sql.date, "time": sql.time}[variable.input_type]
    if variable.formula is None:
        return parse(column)
    value = variable.formula(*(Arithmetic(sql, parse(each)) for each in variable.columns)).value
    return sql.define(variable.name, sql.case([(sql.of("ABS({}) < 1.79e308", value), value)], NULL))


@dataclass(frozen=True)
class Arithmetic:
    """Stands in for a number in a `Variable`'s formula, and writes the operations on it as SQL."""

    sql: SqlBuilder
    value: Sql

    def _apply(self, template: str, other: "Arithmetic | float") -> "Arithmetic":
        operand = other.value if isinstance(other, Arithmetic) else float(other)
        return Arithmetic(self.sql, self.sql.of(template, self.value, operand))

    __add__ = __radd__ = partialmethod(_apply, "({0} + {1})")
    __sub__, __rsub__ = partialmethod(_apply, "({0} - {1})"), partialmethod(_apply, "({1} - {0})")
    __mul__ = __rmul__ = partialmethod(_apply, "({1} * {0})")
    __truediv__ = partialmethod(_apply, "({0} / NULLIF({1}, 0))")
    __rtruediv__ = partialmethod(_apply, "({1} / NULLIF({0}, 0))")
    __abs__, __neg__ = partialmethod(_apply, "ABS({0})", 0), partialmethod(_apply, "(0 - {0})", 0)

    def __floordiv__(self, other: "Arithmetic | float") -> "Arithmetic":
        """Floor division by way of ROUND, as some builds of SQLite lack FLOOR."""
        quotient = self.sql.define("quotient", (self / other).value)
        return Arithmetic(
            self.sql, self.sql.of("(ROUND({0}) - CASE WHEN ROUND({0}) > {0} THEN 1 ELSE 0 END)", quotient)
        )

    def __mod__(self, other: "Arithmetic | float") -> "Arithmetic":
        return self - self // other * other


def warn_of_forgotten_values(axes: Sequence[Axis]) -> None:
    for axis in axes:
        if isinstance(axis.cells, Values) and axis.cells.has_hashes:
            message = tr(
                'a forgotten value of "{column}" is stored as a hash, so rules in the query take it as unseen.'
            )
            warn(message.format(column=axis.column))


def _descend(sql: SqlBuilder, tree: Tree, results: Sequence[Sql]) -> Sql:
    warn_of_forgotten_values(tree.axes)
    children: list[list[tuple[Sql, int]]] = [[] for _ in range(tree.size)]
    for node, (parent, index, bins) in enumerate(tree.nodes, 1):
        children[parent].append((_is_in(sql, tree.axes[index], bins), node))

    def paths(node: int, above: list[Sql]) -> Iterator[tuple[Sql, int]]:
        """Each node below this one, after its own children, with the conditions on the way to it."""
        for condition, child in children[node]:
            path = [*above, sql.of("({})", condition)]
            yield from paths(child, path)
            yield sql.joined(" AND ", path), child

    def below(node: int, depth: int) -> Sql:
        if depth == MAX_CASE_DEPTH:
            return sql.case([(condition, results[child]) for condition, child in paths(node, [])], results[node])
        return sql.case([(condition, below(child, depth + 1)) for condition, child in children[node]], results[node])

    return ZERO if set(results) == {ZERO} else below(0, 1)


def _is_in(sql: SqlBuilder, axis: Axis, bins: Sequence[int]) -> Sql:
    """The condition that `Axis.bins_with_blank` gives one of these bins."""
    cell, filled = read(sql, axis.cells.variable), sorted(set(bins) - {axis.size})
    conditions = [sql.of("{} IS NULL", cell)] * (axis.size in bins)
    if axis.ordered:
        conditions += sql.in_ranges(cell, axis.setting["edges"], filled)
    elif filled:
        conditions.append(sql.is_one_of(axis.cells.variable.name, cell, axis.setting["values"], filled))
    return sql.joined(" OR ", conditions)


def _curve_scores(sql: SqlBuilder, column: Kind, weights: Floats, intercept: Floats) -> list[Sql]:
    """For a column that is scored from its distribution, which its table only approximates."""
    number, name = read(sql, column.variable(column.spec.column)), column.name
    filled = sql.of("COALESCE({}, 0)", number)
    if column.is_approximate:
        sql.refuse_if(sql.of("ABS({}) > {}", number, MAX_NUMBER))
    if isinstance(column.distribution, PoissonRates):
        sql.refuse_if(sql.of("({0} < 0 OR {0} <> ROUND({0}))", filled))
    if not column.has_evidence:
        return [ZERO] * column.classes
    logs = list(_log_likelihoods(sql, column, filled))
    if column.mode.textbook:
        return [sql.if_filled(number, each) for each in logs]
    logs = [sql.define(f"{name} log likelihood {k}", each) for k, each in enumerate(logs)]
    highest, shares = sql.define(f"{name} highest", sql.greatest(logs)), column.sizes / column.sizes.sum()
    shifted = [sql.of("({} - {})", each, highest) for each in logs]
    parts = (sql.exp(f"{name} exp {k}", each) for k, each in enumerate(shifted))
    marginal = sql.sum([sql.of("{} * ({})", share, part) for share, part in zip(shares, parts, strict=True)])
    log_marginal = sql.define(f"{name} log marginal", sql.ln(f"{name} marginal", marginal, shares.min(), 1))
    lifts = (sql.greatest([sql.of("{} - {}", each, log_marginal), sql.of("{}", MIN_TERM)]) for each in shifted)
    return [
        sql.if_filled(number, sql.of("{} * {} + {}", *each)) for each in zip(weights, lifts, intercept, strict=True)
    ]


def _log_likelihoods(sql: SqlBuilder, column: Kind, number: Sql) -> Iterator[Sql]:
    """As each distribution's `log_at`, for each class."""
    match column.distribution:
        case Normal(means, deviations):
            yield from (sql.normal_log_pdf(number, *each) for each in zip(means, deviations, strict=True))
        case PoissonRates(rates):  # Without ln x!, which is the same for every class.
            impossible_unless_0 = sql.case([(sql.of("{} > 0", number), NULL)], sql.of("0.0"))
            for rate in rates.tolist():
                yield sql.of("{} * {} - {}", number, math.log(rate), rate) if rate else impossible_unless_0
        case Density() as density:
            kernels = []
            for index, kernel in enumerate(zip(density.bins.centres, density.bandwidths, strict=True)):
                log_kernel = sql.greatest([sql.normal_log_pdf(number, *kernel), sql.of("-600")])
                kernels.append(sql.exp(f"{column.name} kernel {index}", log_kernel))
            wide = sql.exp(f"{column.name} wide kernel", sql.normal_log_pdf(number, *density.wide_kernel))
            for k, counts in enumerate(column.counts.T.tolist()):
                terms = [sql.of("{} * ({})", n, kernel) for n, kernel in zip(counts, kernels, strict=True) if n]
                total = sql.ln(f"{column.name} density {k}", sql.sum([wide, *terms], lines=True), 1e-300, 1e290)
                yield sql.of("{} - {}", total, np.log1p(column.totals[k]))
