"""The reasons of `pusu predict`, in SQL: the terms that most favour each row's class over the runner-up."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

from pusu.base.translation import tr
from pusu.classifier.reasons import NEGLIGIBLE
from pusu.export.sql.builder import SqlBuilder
from pusu.export.sql.forest import SqlForest
from pusu.export.sql.query import NULL, ZERO, Sql
from pusu.export.sql.terms import look_up, read
from pusu.kinds.cells import Blanks, Cells, Crossed
from pusu.kinds.kind import Feature
from pusu.kinds.rules import Tree


def reason_columns(
    sql: SqlBuilder,
    terms: Mapping[Feature, Sequence[Sql]],
    forest: SqlForest | None,
    scores: Sequence[Sql],
    chosen: Sql,
    count: int,
) -> Iterator[Sql]:
    """The SQL for each reason.

    `terms` has what each feature adds to each class's score, and `chosen` is the index of the row's class.
    """
    others = [
        sql.case([(sql.of("{} = {}", chosen, k), sql.of("-1e301"))], sql.of("COALESCE({}, -1e300)", score))
        for k, score in enumerate(scores)
    ]
    runner_up = _first_greatest(sql, "runner-up", others, -1e302)

    def margin(by_class: Sequence[Sql]) -> Sql:
        """A term for the chosen class less that for the runner-up. NULL, for an impossible class, counts as lowest."""
        sides = (sql.chosen_by(side, by_class) for side in (chosen, runner_up))
        difference = sql.of("COALESCE({}, -1e300) - COALESCE({}, -1e300)", *sides)
        return sql.case([(sql.of("{} IS NULL", chosen), ZERO)], difference)

    features = [feature for feature, own in terms.items() if set(own) != {ZERO}]
    margins = [sql.define(f"{feature.name} margin", margin(terms[feature])) for feature in features]
    texts = [forest.reason(chosen) if forest and each is forest.forest else _reason(sql, each) for each in features]
    for number in range(1, count + 1):
        if number > len(features):
            yield NULL
            continue
        strongest = _first_greatest(sql, f"reason {number}", margins, NEGLIGIBLE)
        yield sql.chosen_by(strongest, texts, NULL)
        margins = [
            sql.define(f"{feature.name} margin {number}", sql.case([(sql.of("{} = {}", strongest, index), ZERO)], own))
            for index, (feature, own) in enumerate(zip(features, margins, strict=True))
        ]


def _first_greatest(sql: SqlBuilder, name: str, values: Sequence[Sql], floor: float) -> Sql:
    """The index of the greatest value, or NULL if none is above the floor."""
    best = sql.define(f"{name} best", sql.greatest(values))
    branches = [(sql.of("{} >= {}", value, best), sql.of("{}", index)) for index, value in enumerate(values)]
    return sql.define(name, sql.case([(sql.of("{} <= {}", best, floor), NULL), *branches], NULL))


def _reason(sql: SqlBuilder, feature: Feature) -> Sql:
    """A reason's text as `predict` writes it, except that a sum or a ratio of columns has no value."""
    cells = feature.cells
    if isinstance(cells, Tree):
        node = look_up(sql, cells, [sql.of("{}", index) for index in range(cells.size)])
        names = [
            sql.of("{}", name) if cell >= 0 else NULL
            for name, cell in zip(cells.names, cells.cell_of_node, strict=True)
        ]
        text = sql.chosen_by(sql.define(f"{feature.name} node", node), names, NULL)
    elif isinstance(cells, Crossed) or not cells.variable.title:
        text = _concatenated(sql, [sql.of("{}", f"{feature.name}="), _value(sql, cells)])
    else:
        return sql.of("{}", feature.name)
    return sql.define(f"{feature.name} reason", text)


def _value(sql: SqlBuilder, cells: Cells) -> Sql:
    if isinstance(cells, Crossed):
        first, second = (_value(sql, side) for side in cells.sides)
        return _concatenated(sql, [first, sql.of("{}", ", "), second])
    variable, column = cells.variable, cells.variable.columns[0]
    if isinstance(cells, Blanks):
        return sql.case([(sql.of("{} IS NULL", read(sql, variable)), sql.of("{}", tr("yes")))], sql.of("{}", tr("no")))
    if variable.part:
        return read(sql, variable)
    text = sql.define(f"{column} text", sql.call("trimmed", sql.source(column)))
    return sql.canonical(text) if variable.input_type == "number" else text


def _concatenated(sql: SqlBuilder, parts: Sequence[Sql]) -> Sql:
    return reduce(partial(sql.of, sql.dialect.concat), parts)
