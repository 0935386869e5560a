"""Checks which options go with which form, and makes that form."""

from collections.abc import Sequence
from typing import Any, TypedDict, cast

import polars as pl

from pusu.base.errors import PusuError, listed, option
from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionOptions, DecisionRule
from pusu.classifier.predictions import MAX_REASONS
from pusu.data.source import Source


class SqlOptions(TypedDict, total=False):
    dialect: str
    table: str
    keep: Sequence[str]
    reasons: int


class PointsOptions(TypedDict, total=False):
    base_points: float
    base_odds: float
    double_odds: float
    max_lines: int


class ExportOptions(SqlOptions, PointsOptions, DecisionOptions, total=False):
    pass


_FORMS = {"sql": list(SqlOptions.__annotations__), "points": [*PointsOptions.__annotations__, "data"]}


def export(classifier: Classifier, to: str, source: Source | None, options: ExportOptions) -> str | pl.DataFrame:
    if to not in _FORMS:
        raise PusuError(tr('{option} takes "sql" or "points", not {value!r}.', option=option("to"), value=to))
    given: dict[str, Any] = {name: value for name, value in {**options, "data": source}.items() if value is not None}
    own = {name: given.pop(name) for name in _FORMS[to] if name in given}
    for form, name in ((form, name) for form, names in _FORMS.items() for name in names if name in given):
        what = tr("data") if name == "data" else option(name)
        raise PusuError(tr("{option} is for {form} only.", option=what, form=option("to", form)))
    decision = DecisionRule.deployed(classifier, cast(DecisionOptions, given))
    if columns := list(dict.fromkeys(each.spec.column for each in classifier.weights_of if not each.is_table)):
        message = tr("{columns} can't be exported as {form}. Train with {ignore}, or use `pusu serve`.")
        named = listed(f'"{column}" ({classifier.spec.kinds[column]})' for column in columns)
        ignore = option(
            "kinds", {name: "category" if classifier.spec.kinds[name] == "set" else "ignore" for name in columns[:12]}
        )
        raise PusuError(message.format(columns=named, form="SQL" if to == "sql" else tr("points"), ignore=ignore))
    return _sql(classifier, decision, **own) if to == "sql" else _points(classifier, decision, **own)


def _sql(
    classifier: Classifier,
    rule: DecisionRule,
    dialect: str = "",
    table: str = "",
    keep: Sequence[str] = (),
    reasons: int = 0,
) -> str:
    from pusu.export.sql.statement import to_sql

    if not dialect or not table:
        message = tr("a query needs its dialect and its table, such as {dialect} and {table}.")
        raise PusuError(message.format(dialect=option("dialect", "postgres"), table=option("table", "applicants")))
    check_whole_number("reasons", reasons, 0, MAX_REASONS)
    return to_sql(
        classifier, rule.for_predicting(), dialect, str(table), [keep] if isinstance(keep, str) else keep, reasons
    )


def _points(
    classifier: Classifier,
    rule: DecisionRule,
    base_points: float = 600,
    base_odds: float = 50,
    double_odds: float = 20,
    max_lines: int = 100,
    data: Source | None = None,
) -> pl.DataFrame:
    from pusu.export.scorecard import Scaling, Scorecard

    card = Scorecard(classifier, rule, Scaling(base_points, base_odds, double_odds), max_lines)
    card.describe(data)
    return card.table()
