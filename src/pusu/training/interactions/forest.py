"""Grows a forest, and fits the weights with which it corrects the other terms.

A tree fits the rows that it was grown on too well. So it is judged only on the others: out of bag.
"""

from typing import NamedTuple, cast

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.kinds.axis import Axis
from pusu.kinds.cells import Values
from pusu.kinds.descriptions import DAY
from pusu.kinds.forest import MAX_BINS, Forest, Votes, binned, every_bin, hashes_of_bins, out_of_bag
from pusu.kinds.kind import Feature, FeatureSpec
from pusu.kinds.row_hashes import combine_hashes
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.grid import quantile_edges
from pusu.stats.ordinal import MAX_PRECISION
from pusu.stats.softmax import Fit, LogLoss, Penalty, fit_shared
from pusu.training.interactions.search import HeldOutForest, Search
from pusu.training.interactions.trees import ONE_VALUE, SUBSET, THRESHOLD, Splits, TrainingRows, grow
from pusu.training.sample import TrainingSample

MAX_SPLITS = 7_500  # In all the trees together. With many more, a query would be too long for BigQuery.
TREES, DEEP_TREES, ROWS_FOR_DEEP_TREES = 48, 24, 1_000  # With many rows, those splits do more in fewer trees.
MIN_ROWS, MAX_CLASSES, MAX_COLUMNS = 60, 100, 128
MIN_LISTED_SHARE = 0.8  # The share of a category's cells that must hold one of its commonest values.
MAX_VALUES_FOR_SUBSETS = 8  # A category with more is split one value at a time, so that a rule stays short.
# Rows with the same bins are out of bag together. If there are this many, every tree gets them: one fewer would change
# little, and a table of a few distinct rows would otherwise be judged only on rows that the trees have never met.
REPEATS_TO_KEEP_IN_BAG = 8
KEPT_SHARE, LIFT_WEIGHT, L2 = 0.7, 0.4, 4.0  # The centres of the L2 penalty on the two weights, and its strength.
MIN_GAIN, MIN_RELATIVE_GAIN, MIN_GAIN_PER_ROW = 1.0, 0.005, 0.001  # In nats. A forest must gain their sum.
MIN_ORDINAL_GAIN_PER_ROW = 0.003  # For a numeric label. It is 0.6% of the variance of the errors.
# On a large sample a few trees are tried first. The rest are grown if those gain this share of what all of them must.
MIN_ROWS_FOR_TRIAL, TRIAL_TREES, TRIAL_SHARE = 15_000, 3, 0.25
MIN_ROWS_TO_REGROW, MIN_HIDDEN_IMPORTANCE, REGROWN_SHARE = 1_000, 0.2, 0.8


class ForestFit(NamedTuple):
    weights: Floats  # The forest's terms × classes.
    scores: Floats  # For the validation rows, as classes × rows.
    gain: float  # The fall in log loss, beyond what it takes for a forest to be worth its complexity.
    required: float  # What that takes.


def grow_forests(search: Search, scores: Floats, *, blanks: bool) -> list[HeldOutForest]:
    """Grows at most two candidate forests. With `blanks`, a split may ask whether a cell is blank.

    `scores` are those of the validation rows, from the columns one by one.
    """
    sample = search.sample
    if search.loss.weights.sum() < MIN_ROWS or len(search.model.classes) > MAX_CLASSES:
        return []
    features = search.strongest(search.model.features, MAX_COLUMNS)
    axes = {feature: axis for feature in features if (axis := _axis(feature, sample, blanks))}
    if len(axes) < 2:
        return []
    bins, classes = binned(list(axes.values()), sample.batch), sample.classes(search.model.spec, search.model.counts)
    split_kinds = np.array(list(map(_split_kind, axes.values())))
    data = TrainingRows(bins, split_kinds, classes, sample.observations, *_targets(search, classes))
    trees = TREES if len(classes) < ROWS_FOR_DEEP_TREES else DEEP_TREES
    if (hashes := _hashes_of_clusters(sample)) is not None:
        in_bag = ~out_of_bag(hashes, trees)
    else:
        hashes = hashes_of_bins(bins)
        alike = np.unique(hashes, return_inverse=True)[1]
        in_bag = ~out_of_bag(hashes, trees) | (np.bincount(alike, sample.observations)[alike] >= REPEATS_TO_KEEP_IN_BAG)

    def held_out(splits: Splits, trees: int) -> HeldOutForest:
        return held_out_forest(search, search.counted_by_fold([_spec(splits, list(axes.values()), trees)]))

    even = np.full(len(axes), 1 / len(axes))
    if len(classes) >= MIN_ROWS_FOR_TRIAL:
        trial = held_out(grow(data, in_bag[:TRIAL_TREES], even, MAX_SPLITS * TRIAL_TREES // trees), TRIAL_TREES)
        fit = fit_forest(search, trial.votes, scores)
        if fit.gain + fit.required < TRIAL_SHARE * fit.required:
            return []
    grown = [grow(data, in_bag, even, MAX_SPLITS)]
    # If some columns say much in the trees and little alone, as in a parity, try a forest that draws them more often.
    importance, alone = (ratio(each, each.sum()) for each in (grown[0].importance, search.gains_alone(list(axes))))
    if len(classes) >= MIN_ROWS_TO_REGROW and (importance - 2 * alone).clip(min=0).sum() > MIN_HIDDEN_IMPORTANCE:
        grown.append(grow(data, in_bag, REGROWN_SHARE * importance + (1 - REGROWN_SHARE) * even, MAX_SPLITS))
    return [held_out(splits, trees) for splits in grown if len(splits.parents)]


def best_forest(search: Search, candidates: list[HeldOutForest]) -> HeldOutForest | None:
    """The forest that gains most, or None. The second must win clearly, as it has seen every row a little."""
    best, best_gain = None, 0.0
    for forest in candidates:
        if (gain := fit_forest(search, forest.votes, search.scores).gain) > 1.1 * best_gain:
            best, best_gain = forest, gain
    return best


def held_out_forest(search: Search, by_fold: list[Classifier]) -> HeldOutForest:
    """The forest of these models, which are one for each fold, with its votes on the validation rows."""
    hashes, validation = _hashes_of_clusters(search.sample), search.validation
    parts = (
        cast(Forest, model.forest).votes(
            fold.batch, fold.loo, None if hashes is None else hashes[validation.rows[fold.span]]
        )
        for model, fold in zip(by_fold, validation.folds, strict=True)
    )
    return HeldOutForest(by_fold[0].spec.features[-1], Votes(*map(np.concatenate, zip(*parts, strict=True))))


def fit_forest(search: Search, votes: Votes, scores: Floats) -> ForestFit:
    """Fits the forest's weights. `scores` are those of the validation rows without the forest."""
    (lifts, shares), loss = votes, search.loss
    evidence = scores - loss.log_prior[:, None]
    terms = np.array([evidence * (1 - shares), evidence * shares, lifts.T], np.float32)
    penalty = Penalty(np.array([1, KEPT_SHARE, LIFT_WEIGHT]), np.array([1e9, L2, L2]), np.zeros(3))
    if ordinal := search.by_fold[0].ordinal:
        fit = _fit_ordinal(terms, loss, penalty, shares, ordinal.positions)
    else:
        fit = fit_shared(terms, loss, penalty, shares)
    before, after = (loss.value_and_posterior(each)[0] for each in (scores, fit.scores))
    required = MIN_GAIN + MIN_RELATIVE_GAIN * before + MIN_GAIN_PER_ROW * loss.weights.sum()
    if ordinal:  # The log loss grows with the number of ranges, however well the number is predicted.
        required = MIN_ORDINAL_GAIN_PER_ROW * loss.weights.sum()
    weights = np.array(np.broadcast_arrays(fit.weights[2], fit.intercept, 1 - fit.weights[1]))
    return ForestFit(weights, fit.scores, before - after - required if fit.weights[2] else -required, required)


def _fit_ordinal(terms: Floats, loss: LogLoss, penalty: Penalty, shares: Floats, positions: Floats) -> Fit:
    """Fits the forest's weights for a numeric label.

    The trees' term, m × position, is part of a normal log likelihood. The rest, −position²/2, is an intercept.

    Both are divided by the variance of the trees' errors, so that their weights are shares, as they are for classes.
    """
    means = ratio(positions @ terms[-1], positions @ positions * shares)
    variance = max(np.average((means - positions[loss.classes]) ** 2, weights=loss.weights), 1 / MAX_PRECISION)
    curvature = (np.exp(loss.log_prior) @ positions**2 - positions**2) / 2 / variance
    terms = np.array([*terms[:-1], terms[-1] / variance, np.outer(curvature, shares)], np.float32)
    fit = fit_shared(terms, loss, Penalty(*map(np.append, penalty, (LIFT_WEIGHT, L2, -np.inf))), shares)
    return fit._replace(
        weights=fit.weights[:-1] / [1, 1, variance], intercept=fit.intercept + fit.weights[-1] * curvature
    )


def _targets(search: Search, classes: Ints) -> tuple[Ints, Floats]:
    """The trees' targets. For a numeric label they are the ranges' positions, which no outlier can dominate."""
    if (ordinal := search.model.ordinal) is None:
        return classes, np.ones(len(classes))
    return np.zeros_like(classes), ordinal.positions[classes]


def _hashes_of_clusters(sample: TrainingSample) -> Ints | None:
    """A hash of each row's group or period, so that its rows are out of bag together. None without a splitter."""
    if not (splitter := sample.splitter):
        return None
    return combine_hashes([splitter.keys(sample.batch) if splitter.by == "group" else splitter(sample.batch)])


def _axis(feature: Feature, sample: TrainingSample, blanks: bool) -> Axis | None:
    spec, axis = feature.spec, Axis.of(feature, MAX_BINS, MAX_BINS)
    if axis is None and not (feature.monotone and feature.cells.ordered):
        return None
    has_blanks = blanks and bool(feature.totals.sum() < feature.sizes.sum() * (1 - 1e-9))
    if axis is None:  # To ask only whether a monotone number is blank can't break its order.
        return Axis(spec.column, {"kind": spec.kind, "edges": [], "blanks": True}) if has_blanks else None
    setting = {**axis.setting, "blanks": has_blanks}
    if isinstance(axis.cells, Values):
        if np.sort(feature.cell_rows)[-MAX_BINS:].sum() < MIN_LISTED_SHARE * feature.cell_rows.sum():
            return None
    elif not axis.cells.given:
        numbers = axis.kind.read(axis.column, sample.batch)
        setting["edges"] = quantile_edges(numbers, MAX_BINS)
        # So that a rule says "≥ 1" and not "≥ 0.5" of whole numbers, and names no time of day if no date has one.
        if not np.nansum(numbers % (unit := DAY if axis.kind.input_type == "date" else 1)):
            setting["edges"] = np.unique(np.ceil(np.array(setting["edges"]) / unit) * unit + 0.0).tolist()
    return Axis(spec.column, setting)


def _split_kind(axis: Axis) -> int:
    return THRESHOLD if axis.ordered else SUBSET if axis.size <= MAX_VALUES_FOR_SUBSETS else ONE_VALUE


def _spec(splits: Splits, axes: list[Axis], trees: int) -> FeatureSpec:
    """The forest's spec. Each mask keeps only the bins that its axis has.

    An axis stays even if no tree splits on it, as a row's bins in all the axes say which trees were grown without it.
    """
    whole_masks = np.array(list(map(every_bin, axes)))
    settings = {
        "axes": [axis.setting for axis in axes],
        "trees": trees,
        "parents": splits.parents.tolist(),
        "split_axes": splits.columns.tolist(),
        "masks": (splits.masks & whole_masks[splits.columns]).tolist(),
    }
    return FeatureSpec("forest", tuple(axis.column for axis in axes), settings)
