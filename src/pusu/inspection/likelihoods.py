"""The prior and the table of P(value | class), as a textbook prints them."""

import math
from collections.abc import Container, Sequence
from fractions import Fraction

import numpy as np
import polars as pl

from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.inspection.bins import bins_of
from pusu.inspection.inspection import Likelihood, Likelihoods
from pusu.inspection.profiles import Profile, synthetic_batch
from pusu.kinds.descriptions import Factor, Step, smoothed_share
from pusu.kinds.kind import Kind
from pusu.kinds.points import points_of
from pusu.stats.arrays import Floats, ratio

MAX_VALUES = 30  # The commonest of each column, unless more are asked for.


def likelihood_tables(classifier: Classifier, wanted: Container[str], top: int | None) -> Likelihoods:
    """The prior, and a likelihood table for each wanted column that isn't a vector."""
    sizes, labels, exact = classifier.counts.sizes, classifier.classes.labels, classifier.weights is None
    steps = [smoothed_share(size, sizes.sum(), classifier.prior_pseudocount, len(sizes)) for size in sizes]
    tables = {
        each.name: _table(classifier, each, top or MAX_VALUES) for each in classifier.columns if each.name in wanted
    }
    return Likelihoods(
        _line("", labels, np.exp(classifier.log_prior()), steps, exact),
        {name: lines for name, (lines, _) in tables.items() if lines},
        {name: omitted for name, (_, omitted) in tables.items()},
    )


def _table(classifier: Classifier, column: Kind, top: int) -> tuple[list[Likelihood], int]:
    """The lines, and the number of rarer values that have none."""
    labels, exact = classifier.classes.labels, classifier.weights is None

    def factor_of(cell: pl.Series) -> Factor | None:
        """What `explain` would show for a row with only this cell."""
        batch = synthetic_batch(classifier, {column.spec.column: cell})
        cells, table = column.log_likelihood(batch)
        return next(iter(column.factors(batch, None, table[cells[0]], alone=True)), None) if cells[0] >= 0 else None

    if column.is_text:
        words = column.tables["words"]
        cells = words.spelled().gather(np.argsort(-words.key_totals, kind="stable")[:top])
        names, distinct = cells.to_list(), len(words.keys)
    elif (points := points_of(column)) is None or not points.rows.any():
        return [], 0
    elif points.names is not None:
        shown = np.sort(np.argsort(-points.rows.sum(axis=1), kind="stable")[:top])
        cells, names = points.cells.gather(shown), [points.names[index] for index in shown]
        distinct = points.distinct or len(points.names)
    elif column.cells.given:  # The user's bins, which are counted as a category's values are.
        cells, names, distinct = points.cells, column.cells.names, column.cells.size
    elif points.distinct is None:  # A fitted distribution.
        factor = factor_of(points.cells.head(1))
        working = {label: factor.step(k).working for k, label in enumerate(labels) if factor}
        return [Likelihood("", None, None, working)] * bool(factor), 0
    else:  # A density, which is smoothed from these counts.
        bins, totals = bins_of(Profile(column, points, np.zeros_like(points.rows))), points.rows.sum(axis=0)
        return [
            _line(name, labels, ratio(rows, totals), list(map(smoothed_share, rows, totals)), exact=False)
            for name, rows in bins
        ], 0
    lines = [
        _line(name, labels, np.exp(factor.log_value), [factor.step(k) for k in range(len(labels))], exact)
        for index, name in enumerate(names)
        if (factor := factor_of(cells.slice(index, 1)))
    ]
    return lines, distinct - len(lines)


def _line(value: str, labels: Sequence[Label], probabilities: Floats, steps: list[Step], exact: bool) -> Likelihood:
    fractions = {
        label: str(math.prod((base**times for base, times in step.powers), start=Fraction(1)))
        for label, step in zip(labels, steps, strict=True)
        if exact and step.powers is not None
    }
    return Likelihood(
        value,
        dict(zip(labels, probabilities.tolist(), strict=True)),
        fractions if len(fractions) == len(labels) else None,
        {label: step.working for label, step in zip(labels, steps, strict=True)},
    )
