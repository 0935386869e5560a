"""A model as one SELECT that gives the columns of `pusu predict`."""

import csv
from collections.abc import Sequence
from dataclasses import replace

from pusu.base.errors import PusuError, did_you_mean, listed, note, option, warn
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.predictions import labels_of
from pusu.classifier.regressor import Regressor
from pusu.export.sql.builder import SqlBuilder
from pusu.export.sql.dialects import ALIASES, DIALECTS, Dialect
from pusu.export.sql.forest import SqlForest
from pusu.export.sql.heading import heading
from pusu.export.sql.query import MIN_EXPONENT, NULL, ZERO, Sql
from pusu.export.sql.reasons import reason_columns
from pusu.export.sql.regression import SqlRegressor
from pusu.export.sql.terms import feature_scores, intercept_scores
from pusu.kinds.kind import Feature

TIE = 1e-7  # The relative error of a probability, from the rounding of the scores.


def to_sql(
    classifier: Classifier, decision: DecisionRule, dialect: str, table: str, keep: Sequence[str], reasons: int
) -> str:
    spec, engine = classifier.spec, _dialect(dialect)
    if '"' in table:  # A table that was created with quotes, as pandas does it, has its columns spelled as they are.
        engine = replace(engine, upper_case_names=False)
    sql = SqlBuilder(engine, spec.schema.format_of)
    kept = [(name, sql.source(name)) for name in dict.fromkeys(keep)]
    forest = SqlForest(sql, classifier) if classifier.forest else None
    if spec.edges is None:
        outputs = _class_outputs(sql, classifier, forest, decision, reasons)
    else:
        outputs = _number_outputs(SqlRegressor(sql, Regressor(classifier), forest), reasons)
    outputs = [*_renamed(kept, [name for name, _ in outputs]), *outputs]
    names = _legal_names([name for name, _ in outputs], engine)
    body = sql.select([(name, value) for name, (_, value) in zip(names, outputs, strict=True)], _table_name(table))
    query = heading(sql, classifier) + body + "\n"
    _check_size(len(query.encode()), engine)
    if not engine.tested:
        message = tr(
            "queries for {dialect} are not tested on that engine. Compare this one's answers with `pusu predict`."
        )
        warn(message.format(dialect=engine.name))
    return query


def _class_outputs(
    sql: SqlBuilder, classifier: Classifier, forest: SqlForest | None, decision: DecisionRule, reasons: int
) -> list[tuple[str, Sql]]:
    scores, terms = _scores(sql, classifier, forest, decision, by_feature=reasons > 0)
    posterior = _posterior(sql, classifier, scores)
    labels = labels_of(classifier.classes, "prediction").to_list()[:-1]
    literals = [Sql(str(label).upper()) if isinstance(label, int) else sql.of("{}", str(label)) for label in labels]
    outputs = [("prediction", _prediction(sql, literals, posterior, decision))]
    outputs += [(f"p_{label}", p) for label, p in zip(classifier.classes.labels, posterior, strict=True)]
    if reasons:
        indices = [sql.of("{}", k) for k in range(len(labels))]
        chosen = sql.define("chosen class", _prediction(sql, indices, posterior, decision))
        columns = reason_columns(sql, terms, forest, scores, chosen, reasons)
        outputs += [(f"reason_{number}", column) for number, column in enumerate(columns, 1)]
    return outputs


def _number_outputs(model: SqlRegressor, reasons: int) -> list[tuple[str, Sql]]:
    posterior = _posterior(model.sql, model.classifier, model.scores())
    columns = enumerate(model.reasons(posterior, reasons) if reasons else (), 1)
    return [("prediction", model.prediction(posterior)), *((f"reason_{number}", each) for number, each in columns)]


def _dialect(name: str) -> Dialect:
    if (dialect := DIALECTS.get(ALIASES.get(str(name).lower(), str(name).lower()))) is None:
        message = tr('there is no dialect "{name}".{hint} Dialects: {dialects}')
        raise PusuError(message.format(name=name, hint=did_you_mean(str(name), DIALECTS), dialects=listed(DIALECTS)))
    return dialect


def _table_name(table: str) -> list[str]:
    """Splits `schema.table` into its parts, each of which may be in double quotes."""
    parts = next(csv.reader([table], delimiter="."), []) if "." in table or table[:1] == '"' else [table]
    if not all(parts):
        message = tr('{option} takes a name, such as applicants or loans.applicants, not "{table}".')
        raise PusuError(message.format(option=option("table"), table=table))
    return parts


def _scores(
    sql: SqlBuilder, classifier: Classifier, forest: SqlForest | None, decision: DecisionRule, *, by_feature: bool
) -> tuple[list[Sql], dict[Feature, list[Sql]]]:
    """Each class's score and, with `by_feature`, columns for what each feature adds to it apart from the intercept."""
    priors, labels = sql.scores(classifier.log_prior(prior=decision.prior)[None]), classifier.classes.labels
    sums, size, named = [[sql.titled("prior", sql.call("double", prior))] for (prior,) in priors], 0, {}
    for feature in classifier.weights_of:
        intercept = classifier.intercept_share(feature)
        own = feature_scores(sql, classifier, feature, intercept * (not by_feature))
        _check_size(size := size + sum(len(term.text) for term in own), sql.dialect)
        if by_feature:
            pairs = zip(labels, own, strict=True)
            named[feature] = [
                each if each == ZERO else sql.define(f"{feature.name} for {k}", each) for k, each in pairs
            ]
            own = [
                sql.sum(both) for both in zip(named[feature], intercept_scores(sql, feature, intercept), strict=True)
            ]
        for terms, term in zip(sums, own, strict=True):
            terms += [sql.titled(feature.name, term)] * (term != ZERO)
    if forest:
        evidence = [
            sql.define(f"evidence for {k}", sql.call("double", sql.sum(terms[1:], lines=True)))
            for k, terms in zip(labels, sums, strict=True)
        ]
        named[forest.forest] = forest.corrections(evidence)
        sums = [[terms[0], *rest] for terms, *rest in zip(sums, evidence, named[forest.forest], strict=True)]
    scores = [sql.sum(terms, lines=True) for terms in sums]
    uses = sql.joined("", scores).uses  # So that all the scores stand in one step.
    return [sql.define(f"score {k}", Sql(score.text, uses)) for k, score in zip(labels, scores, strict=True)], named


def _posterior(sql: SqlBuilder, classifier: Classifier, scores: list[Sql]) -> list[Sql]:
    """The softmax. Subtracting the highest score keeps EXP from overflowing."""
    labels = classifier.classes.labels
    highest = sql.define("highest score", sql.greatest([sql.of("COALESCE({}, -1e300)", score) for score in scores]))
    odds = []
    for label, score in zip(labels, scores, strict=True):
        exp = sql.exp(f"exp {label}", sql.of("COALESCE({} - {}, {})", score, highest, MIN_EXPONENT))
        odds.append(sql.define(f"odds {label}", sql.case([(sql.of("{} IS NULL", score), ZERO)], exp)))
    total = sql.of("NULLIF({}, 0)", sql.sum(odds))
    if sql.refusals:
        invalid = sql.define("invalid", sql.case((condition, sql.of("1")) for condition in sql.refusals))
        total = sql.case([(sql.of("{} = 0", invalid), total)], NULL)
    total = sql.define("total odds", total)
    return [sql.define(f"p {label}", sql.of("{} / {}", each, total)) for label, each in zip(labels, odds, strict=True)]


def _prediction(sql: SqlBuilder, literals: list[Sql], posterior: list[Sql], decision: DecisionRule) -> Sql:
    """As `DecisionRule.decide`: the least expected cost, or the highest probability. A tie goes to the first class."""
    classes, branches = list(range(len(literals))), []
    if decision.threshold is not None and (positive := decision.positive) is not None:
        branches.append((sql.of("{} >= {}", posterior[positive], decision.threshold * (1 - TIE)), literals[positive]))
        classes = [k for k in classes if k != positive] or classes
    utilities = {k: _utility(sql, k, posterior, decision) for k in classes}
    best = sql.define("best", sql.greatest(list(utilities.values())))
    for k, utility in utilities.items():
        chosen = literals[k]
        if decision.min_probability:
            chosen = sql.case([(sql.of("{} >= {}", posterior[k], decision.min_probability * (1 - TIE)), chosen)], NULL)
        branches.append((sql.of("{0} >= {1} - {2} * ABS({1})", utility, best, TIE), chosen))
    return sql.case(branches, NULL)


def _utility(sql: SqlBuilder, predicted: int, posterior: list[Sql], rule: DecisionRule) -> Sql:
    if not rule.cost:
        return posterior[predicted]
    costs = (rule.cost.get((true, predicted), float(true != predicted)) for true in range(len(posterior)))
    terms = [sql.of("{} * {}", cost, p) for cost, p in zip(costs, posterior, strict=True)]
    return sql.define(f"minus cost of class {predicted}", sql.of("-({})", sql.sum(terms)))


def _renamed(kept: list[tuple[str, Sql]], outputs: list[str]) -> list[tuple[str, Sql]]:
    """The kept columns, with " (input)" added to a name that an output has too, as `pusu predict` does."""
    taken, renamed = {*outputs, *(name for name, _ in kept)}, []
    for name, column in kept:
        if name in outputs:
            while name in taken:
                name += " (input)"
            taken.add(name)
        renamed.append((name, column))
    return renamed


def _legal_names(names: list[str], dialect: Dialect) -> list[str]:
    """The names of the result's columns, with any character that the engine allows in no name replaced."""
    legal, taken = [], {name.casefold() for name in names if dialect.legal_name(name) == name}
    for name in names:
        if (new := dialect.legal_name(name)) != name:
            while new.casefold() in taken:
                new += "_"
            taken.add(new.casefold())
        legal.append(new)
        if len(new.encode()) > dialect.max_name_bytes:
            message = tr(
                'the name of the result\'s column "{name}" is longer than the {limit} bytes that {dialect} allows. '
                "Rename that class or column."
            )
            raise PusuError(message.format(name=name, limit=dialect.max_name_bytes, dialect=dialect.name))
        if dialect.name == "mysql" and max(name, default="") > "\uffff":
            message = tr(
                'the name of the result\'s column "{name}" has an emoji or another character past U+FFFF, which mysql '
                "doesn't allow in names. Rename that class or column."
            )
            raise PusuError(message.format(name=name))
    if changes := [f"{name} → {new}" for name, new in zip(names, legal, strict=True) if name != new]:
        message = tr("{dialect} allows only some characters in a name, so these columns are renamed: {changes}.")
        note(message.format(dialect=dialect.name, changes=listed(changes)))
    return legal


def _check_size(size: int, dialect: Dialect) -> None:
    if size > dialect.max_bytes:
        message = tr(
            "the query would be over the limit of {limit:,} bytes for {dialect}, with a term for every class and "
            "value. Train with {simpler}, or without the columns that have most values, or use `pusu predict` or "
            "`pusu serve`."
        )
        raise PusuError(
            message.format(limit=dialect.max_bytes, dialect=dialect.name, simpler=option("no_interactions", True))
        )
