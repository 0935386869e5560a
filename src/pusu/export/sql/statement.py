"""A model as one SELECT that gives the columns of `pusu predict`."""

import csv
from collections.abc import Sequence

from pusu.base.errors import PusuError, did_you_mean, listed, option, warn
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.predictions import labels_of
from pusu.export.sql.builder import SqlBuilder
from pusu.export.sql.dialects import ALIASES, DIALECTS, Dialect
from pusu.export.sql.query import MIN_EXPONENT, NULL, ZERO, Sql
from pusu.export.sql.terms import feature_scores

MAX_BYTES = 16_000_000  # MariaDB's default limit, and more than the other engines plan in reasonable time.
TIE = 1e-7  # The relative error of a probability, from the rounding of the scores.

_HEADER = """\
-- A naive Bayes model, exported by pusu for {dialect}. The first steps read the cells.
-- A class's score is its log prior plus a term for each feature, relative to the first class.
-- The last steps turn the scores into probabilities (softmax), and decide.
-- A row that has an invalid cell, or for which every class is impossible, gets NULL.
"""


def to_sql(classifier: Classifier, decision: DecisionRule, dialect: str, table: str, keep: Sequence[str]) -> str:
    spec, engine = classifier.spec, _dialect(dialect)
    sql = SqlBuilder(engine, lambda column: spec.parsing.format_of(column, spec.kinds[column], {}))
    kept = [(name, sql.source(name)) for name in dict.fromkeys(keep)]
    posterior = _posterior(sql, classifier, _scores(sql, classifier, decision))
    labels = labels_of(classifier.classes, "prediction").to_list()[:-1]
    outputs = [("prediction", _prediction(sql, labels, posterior, decision))]
    outputs += [(f"p_{label}", p) for label, p in zip(classifier.classes.labels, posterior, strict=True)]
    outputs = [*_renamed(kept, [name for name, _ in outputs]), *outputs]
    _check_names([name for name, _ in outputs], engine)
    header = _HEADER.format(dialect=engine.name) + f"-- {engine.advice}\n" * bool(engine.advice)
    query = header + sql.select(outputs, _table_name(table)) + "\n"
    _check_size(len(query.encode()))
    if not engine.tested:
        warn(
            f"queries for {engine.name} are not tested on that engine. Compare this one's answers with `pusu predict`."
        )
    return query


def _dialect(name: str) -> Dialect:
    if (dialect := DIALECTS.get(ALIASES.get(str(name).lower(), str(name).lower()))) is None:
        raise PusuError(
            f'there is no dialect "{name}".{did_you_mean(str(name), DIALECTS)} Dialects: {listed(DIALECTS)}'
        )
    return dialect


def _table_name(table: str) -> list[str]:
    """`schema.table`, in which a part that has a dot of its own stands in double quotes."""
    parts = next(csv.reader([table], delimiter="."), []) if "." in table else [table]
    if not all(parts):
        raise PusuError(f'{option("table")} takes a name, such as applicants or loans.applicants, not "{table}".')
    return parts


def _scores(sql: SqlBuilder, classifier: Classifier, decision: DecisionRule) -> list[Sql]:
    log_prior = classifier.log_prior(prior=decision.prior)
    priors = sql.scores(log_prior[None])
    sums, size = [[sql.titled("prior", sql.call("double", prior))] for (prior,) in priors], 0
    for feature in classifier.weights_of:
        own = feature_scores(sql, classifier, feature, classifier.intercept_share(feature))
        for terms, term in zip(sums, own, strict=True):
            terms += [sql.titled(feature.name, term)] * (term != ZERO)
            _check_size(size := size + len(term.text))
    scores = [sql.sum(terms, lines=True) for terms in sums]
    uses = sql.joined("", scores).uses  # So that all the scores stand in one step.
    named = zip(classifier.classes.labels, scores, strict=True)
    return [sql.define(f"score {label}", Sql(score.text, uses)) for label, score in named]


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


def _prediction(sql: SqlBuilder, labels: list[object], posterior: list[Sql], decision: DecisionRule) -> Sql:
    """As `DecisionRule.decide`: the least expected cost, or the highest probability. A tie goes to the first class."""
    literals = [Sql(str(label).upper()) if isinstance(label, int) else sql.of("{}", str(label)) for label in labels]
    classes, branches = list(range(len(labels))), []
    if decision.threshold is not None and (positive := decision.positive) is not None:
        branches.append((sql.of("{} >= {}", posterior[positive], decision.threshold * (1 - TIE)), literals[positive]))
        classes = [k for k in classes if k != positive] or classes
    utilities = {k: _utility(sql, k, labels, posterior, decision) for k in classes}
    best = sql.define("best", sql.greatest(list(utilities.values())))
    for k, utility in utilities.items():
        chosen = literals[k]
        if decision.min_probability:
            chosen = sql.case([(sql.of("{} >= {}", posterior[k], decision.min_probability * (1 - TIE)), chosen)], NULL)
        branches.append((sql.of("{0} >= {1} - {2} * ABS({1})", utility, best, TIE), chosen))
    return sql.case(branches, NULL)


def _utility(sql: SqlBuilder, predicted: int, labels: list[object], posterior: list[Sql], rule: DecisionRule) -> Sql:
    if not rule.cost:
        return posterior[predicted]
    costs = (rule.cost.get((true, predicted), float(true != predicted)) for true in range(len(posterior)))
    terms = [sql.of("{} * {}", cost, p) for cost, p in zip(costs, posterior, strict=True)]
    return sql.define(f"minus cost of {labels[predicted]}", sql.of("-({})", sql.sum(terms)))


def _renamed(kept: list[tuple[str, Sql]], outputs: list[str]) -> list[tuple[str, Sql]]:
    """As in `pusu predict`, a kept column whose name is taken gets " (input)"."""
    taken, renamed = {*outputs, *(name for name, _ in kept)}, []
    for name, column in kept:
        if name in outputs:
            while name in taken:
                name += " (input)"
            taken.add(name)
        renamed.append((name, column))
    return renamed


def _check_names(names: list[str], dialect: Dialect) -> None:
    for name in names:
        if len(name.encode()) > dialect.max_name_bytes:
            fault = f"is longer than the {dialect.max_name_bytes} bytes that {dialect.name} allows"
        elif dialect.name == "mysql" and max(name, default="") > "\uffff":
            fault = "has an emoji or another character past U+FFFF, which mysql allows in no name"
        else:
            continue
        raise PusuError(f'the name of the result\'s column "{name}" {fault}. Rename that class or column.')


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise PusuError(
            f"the query would be over the limit of {MAX_BYTES // 10**6} MB, with a term for every class and value. "
            "Train without the columns that have most values, or use `pusu predict` or `pusu serve`."
        )
