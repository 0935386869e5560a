"""A two-class model as points to add up by hand: score = base points + factor · ln(odds / base odds).

The odds are those against the positive class, so as in credit scoring a higher score is a lower risk.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, listed, note, option, warn
from pusu.base.formatting import percent, printable
from pusu.base.quantities import check_whole_number
from pusu.base.translation import sentences, tr, trn
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, class_of_interest
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.export.characteristic import Characteristic, Term
from pusu.export.merging import MIN_LINE_ROWS
from pusu.kinds.cells import FILLED
from pusu.stats.arrays import Floats, as_count

HIGHEST_PENALTY = 1e30
MIN_PENALTY = 0.01**2  # In squared log odds. A line that takes less than this off the mean squared error is never kept.


class Scaling(NamedTuple):
    base_points: float
    base_odds: float
    double_odds: float  # The points that double the odds.

    @property
    def factor(self) -> float:
        return self.double_odds / math.log(2)

    def score(self, log_odds: float) -> float:
        return self.base_points + self.factor * (log_odds - math.log(self.base_odds))


class Scorecard:
    def __init__(self, classifier: Classifier, decision: DecisionRule, scaling: Scaling, max_lines: int) -> None:
        _check_options(classifier, decision, scaling, max_lines)
        self.classifier, self.decision, self.scaling = classifier, decision, scaling
        positive = class_of_interest(classifier, decision)
        assert positive is not None  # There are two classes.
        self.positive = positive
        terms = list(self._terms())
        self.kept = _fit_to_max_lines(terms, MIN_PENALTY * scaling.factor**2, max_lines)
        self.left_out = [term for term in terms if all(term is not each.term for each in self.kept)]
        errors = [(each.mean_error, each.error_variance) for each in self.kept]
        errors += [(term.mean, term.variance) for term in self.left_out]
        prior = scaling.score(float(self._log_odds(classifier.log_prior(prior=decision.prior))))
        self.base = round(prior + sum(mean for mean, _ in errors))
        self.error = math.sqrt(sum(variance for _, variance in errors))  # If the terms' errors are independent.

    def table(self) -> pl.DataFrame:
        sizes, spec = self.classifier.counts.sizes[[self.positive, 1 - self.positive]], self.classifier.spec
        order, by_heading = (
            {name: place for place, name in enumerate(spec.kinds)},
            defaultdict[str, list[tuple[str, Floats, int]]](list),
        )
        for each in sorted(self.kept, key=lambda each: order.get(each.term.heading, len(order))):
            by_heading[each.term.heading] += each.lines()

        def figures(counts: Floats, points: int) -> tuple[float, float | None, int]:
            rows = float(counts.sum())
            return as_count(round(rows, 1)), round(counts[0] / rows, 4) if rows > 1e-6 else None, points

        rows: list[tuple[object, ...]] = [(tr("(base)"), tr("(every row)"), *figures(sizes, self.base), None, None)]
        for heading, lines in by_heading.items():
            weights, value = weights_of_evidence(np.array([counts for _, counts, _ in lines]), sizes)
            for (label, counts, points), weight in zip(lines, weights.round(4).tolist(), strict=True):
                rows.append((heading, label, *figures(counts, points), weight + 0.0, round(value, 4)))
        names = "column", "range or value", "rows", "rate", "points", "woe", "iv"
        table = pl.DataFrame(dict(zip(names, zip(*rows, strict=True), strict=True)), strict=False)
        return table.cast({"woe": pl.Float64, "iv": pl.Float64})

    def describe(self, source: Source | None) -> None:
        """Says how to read the card, and what was lost in making it short."""
        scaling, labels, threshold = self.scaling, self.classifier.classes.labels, self.decision.threshold or 0.5
        cutoff = math.floor(scaling.score(math.log((1 - threshold) / threshold)))
        label = printable(str(labels[self.positive]))
        reading = tr(
            "to score a row, add up the points of the base line and of each line that applies. A score of {points:g} "
            'means odds of {odds:g} to 1 against "{label}", and every {double:g} more points double those odds. '
            'Predict "{label}" at {cutoff} or below, where it has a probability of {threshold} or more.',
            points=scaling.base_points,
            odds=scaling.base_odds,
            double=scaling.double_odds,
            label=label,
            cutoff=cutoff,
            threshold=percent(threshold, trim=True),
        )
        note(reading)
        columns = tr(
            "on the card, rate is the share of \"{label}\" in a line's rows, woe is the line's weight of evidence, and "
            "iv is its column's information value. A line with fewer than {rows} rows gets no points.",
            label=label,
            rows=MIN_LINE_ROWS,
        )
        note(columns)
        if source is None:
            cost = tr(
                "the card is a simplified model, and its scores are off by about {error:.1f} points (root mean "
                "square). To measure this on real rows, give labelled DATA.",
                error=self.error,
            )
        else:
            cost = self._measured(source, cutoff, threshold)
        note(sentences(cost, self._left_out(), tr("{option} sets the card's length.", option=option("max_lines"))))
        if not self.kept:
            message = tr(
                "the card has only its base line, so all rows score alike. Train on more rows, or raise {option}."
            )
            warn(message.format(option=option("max_lines")))

    def _left_out(self) -> str:
        """Sentences that name the columns with no line at all, and count the pairs and rules that have none."""
        used = {column for each in self.kept for column in each.term.feature.spec.columns}
        dropped = [term.feature.spec for term in sorted(self.left_out, key=lambda term: -term.variance)]
        columns = dict.fromkeys(spec.column for spec in dropped if len(spec.columns) == 1 and spec.column not in used)
        joint = sum(len(spec.columns) > 1 for spec in dropped)
        return sentences(
            tr("Columns with no line: {columns}.", columns=listed(map(printable, columns), 5)) * bool(columns),
            trn("{count:,} pair or rule has no line.", "{count:,} pairs and rules have no line.", joint) * bool(joint),
            tr("The model's trees have no lines: the card is the model without them.") * bool(self.classifier.forest),
        )

    def _log_odds(self, scores: Floats) -> Floats:
        return scores[..., 1 - self.positive] - scores[..., self.positive]

    def _terms(self) -> Iterator[Term]:
        """Each feature's points for each cell. What a column says by being filled goes into its values' points."""
        classifier, points, filled = self.classifier, {}, {}
        for feature in (feature for feature in classifier.weights_of if feature.has_evidence):
            scores = classifier.cell_scores(feature) + classifier.intercept_share(feature)
            if not np.isfinite(scores).all():
                message = tr(
                    '"{column}" has a count of 0, which would give infinitely many points. Train with {option} above 0.'
                )
                raise PusuError(message.format(column=feature.name, option=option("smoothing")))
            points[feature] = own = self.scaling.factor * self._log_odds(scores)
            if feature.term_kind == "blank":
                filled[feature.spec.column], own[FILLED] = own[FILLED], 0.0
        for feature in classifier.weights_of:
            offset = filled.get(feature.spec.column, 0.0) * classifier.spec.in_joint(feature.spec)
            if len(feature.cells.order) and (feature in points or offset):
                own = points.get(feature, np.zeros(feature.cells.size)) + offset
                yield Term(feature, own, self.positive, self.scaling.factor)

    def _measured(self, source: Source, cutoff: int, threshold: float) -> str:
        """Sentences that compare the card with the model on the source's rows."""
        labelled, scaling = source.has(self.classifier.spec.label), self.scaling

        def compare(scored: ScoredBatch) -> Floats:
            card = sum((each.points_of(scored.batch) for each in self.kept), np.full(scored.batch.rows, self.base))
            exact = scaling.score(0) + scaling.factor * self._log_odds(scored.scores())
            return np.stack([card, exact, scored.targets.classes if labelled else np.full(len(card), -1)])

        batches = list(score_batches(self.classifier, source, self.decision, compare, labelled=labelled))
        if not batches:
            raise PusuError(tr("{file} has no rows on which to measure the scorecard.", file=source.name))
        card, exact, classes = np.concatenate(batches, axis=1)
        same = (card <= cutoff) == (exact <= scaling.score(math.log((1 - threshold) / threshold)))
        text = tr(
            "the card is a simplified model. On the {rows:,} rows of {file}, its scores are off by {error:.1f} points "
            "(root mean square), and it decides as the model does for {share} of them.",
            error=np.sqrt(np.mean((card - exact) ** 2)),
            rows=len(card),
            file=source.name,
            share=percent(same.mean()),
        )
        if not {0, 1} <= set(np.unique(classes).tolist()):
            return text
        areas = (
            _auc(scores[classes == self.positive], scores[classes == 1 - self.positive]) for scores in (card, exact)
        )
        signs = np.where(classes == self.positive, 1, -1) / scaling.factor
        losses = (np.logaddexp(0, signs * (scores - scaling.score(0)))[classes >= 0].mean() for scores in (card, exact))
        figures = (
            tr("Its AUC is {card:.4f}, and the model's {model:.4f}."),
            tr("Its log loss is {card:.4f}, and the model's {model:.4f}."),
        )
        pairs = zip(figures, (areas, losses), strict=True)
        return sentences(text, *(message.format(card=own, model=exact) for message, (own, exact) in pairs))


def weights_of_evidence(counts: Floats, totals: Floats) -> tuple[Floats, float]:
    """Each line's ln(share of the negative rows / share of the positive rows), and the lines' information value.

    `counts` is lines × (positive, negative). Rows that are on no line count in the information value as one more. A
    line that lacks a class gets half a row of each.
    """
    every = np.vstack([counts, (totals - counts.sum(axis=0)).clip(min=0)])
    padded = (every + 0.5 * (every < 1e-6).any(axis=1, keepdims=True)) / totals
    weights = np.log(padded[:, 1] / padded[:, 0]) * (every.sum(axis=1) > 1e-6)
    return weights[:-1], float(np.diff(every / totals)[:, 0] @ weights)


def _fit_to_max_lines(terms: list[Term], penalty: float, max_lines: int) -> list[Characteristic]:
    """Minimises the mean squared error plus a penalty for each line, and raises the penalty until the card fits."""
    max_groups = max(max_lines // 10, min(max_lines // max(len(terms), 1), 10), 4)
    # A tree's lines can't be merged. One that never fits would raise the penalty until no other term was left.
    terms = [term for term in terms if term.characteristic(HIGHEST_PENALTY, max_groups).listed.sum() < max_lines]
    longer: list[list[Characteristic]] = []
    while True:
        candidates = (term.characteristic(penalty, max_groups) for term in terms)
        kept = [each for each in candidates if each.points.any() and each.gain > penalty * each.listed.sum()]
        if (room := max_lines - 1 - sum(each.listed.sum() for each in kept)) >= 0:
            break
        longer.append(kept)
        penalty *= 1.15
    # The last step may have freed more lines than it had to. They go to what was given up most recently.
    chosen = {each.term: each for each in kept}
    for each in (each for card in reversed(longer) for each in sorted(card, key=lambda each: -each.gain)):
        old = chosen.get(each.term)
        more_lines = each.listed.sum() - (old.listed.sum() if old else 0)
        if more_lines <= room and each.gain > (old.gain if old else 0):
            chosen[each.term], room = each, room - more_lines
    return [chosen[term] for term in terms if term in chosen]


def _auc(positives: Floats, negatives: Floats) -> float:
    """The chance that a negative row scores higher than a positive one. A tie counts half."""
    ranked = np.sort(positives)
    below = np.searchsorted(ranked, negatives, "left") + np.searchsorted(ranked, negatives, "right")
    return float(below.mean() / 2 / len(ranked))


def _check_options(classifier: Classifier, decision: DecisionRule, scaling: Scaling, max_lines: int) -> None:
    if len(classifier.classes) != 2:
        message = tr(
            "a scorecard is for two classes, and this model has {count:,}. Train on a label with two, or use {sql}."
        )
        raise PusuError(message.format(count=len(classifier.classes), sql=option("to", "sql")))
    names = {"threshold": option("threshold"), "prior": option("prior")}
    if decision.cost or decision.min_probability:
        other = option("cost" if decision.cost else "min_probability")
        raise PusuError(
            tr("a scorecard has one cut-off, so it takes {threshold} and not {other}.", other=other, **names)
        )
    if decision.threshold in (0, 1) or (decision.prior is not None and not decision.prior.all()):
        raise PusuError(
            tr(
                "a {prior} or {threshold} of 0 or 1 would give infinitely many points. Use a value between 0 and 1.",
                **names,
            )
        )
    for name, value in scaling._asdict().items():
        lowest = -1e9 if name == "base_points" else 0
        if not isinstance(value, Real) or not lowest < float(value) < 1e9:
            message = tr("{option} takes a number between {lowest:,.0f} and 1,000,000,000, not {value!r}.")
            raise PusuError(message.format(option=option(name), lowest=lowest, value=value))
    check_whole_number("max_lines", max_lines, 3)
