"""Training: choose the features on the sample, count every row, and fit the weights on the sample's held-out terms."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from pusu.classifier.classifier import Classifier, Weights
from pusu.classifier.spec import ModelSpec
from pusu.kinds.blank import Blank
from pusu.kinds.chunks import chunks
from pusu.kinds.features import FEATURES
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Floats
from pusu.stats.targets import Targets
from pusu.training.estimate import estimate, like_new_rows, with_estimate_and_calibration
from pusu.training.held_out import HeldOut
from pusu.training.interactions.combinations import add_combinations
from pusu.training.interactions.forest import add_forest, fit_forest, scored_by_every_tree
from pusu.training.interactions.pairs import add_pairs
from pusu.training.interactions.search import Search
from pusu.training.ordinal_fitter import OrdinalFitter, fitter_for
from pusu.training.sample import CountAll, TrainingSample
from pusu.training.terms import Terms
from pusu.training.validation import ValidationSet, accuracy

MAX_ROWS_TO_CROSS_VALIDATE = 1_000
MAX_COLUMNS_TO_SEARCH = 128  # For interactions. The others are left out of that search's model.
FOLDS = 5


class Trained(NamedTuple):
    classifier: Classifier
    held_out: HeldOut | None = None  # None if there were too few rows to estimate anything.
    accuracies: dict[str, float] | None = None  # Of each column by itself.


def train(
    model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll, *, blanks: bool = True, estimated: bool = True
) -> Trained:
    """With `blanks`, the default mode counts an empty cell as evidence. Without `estimated`, no time goes on that."""
    # BLAS gains nothing from threads at these sizes, and their number would change the rounding.
    with _thread_pools().limit(limits=1, user_api="blas"):
        textbook = model_spec.mode.textbook
        if textbook and not estimated:
            return Trained(Classifier(model_spec, count_all(model_spec)))
        classifier, held_out, accuracies = (
            _textbook(model_spec, sample, count_all) if textbook else _default(model_spec, sample, count_all, blanks)
        )
        if not held_out:
            return Trained(classifier)
        is_whole = np.isclose(sample.weights.sum(), classifier.counts.sizes.sum())
        is_small = not textbook and is_whole and sample.batch.rows <= MAX_ROWS_TO_CROSS_VALIDATE
        if not estimated:
            return Trained(replace(classifier, estimate=None) if is_small else classifier)
        if is_small:
            held_out = _cross_validated(classifier, model_spec, sample, blanks)
        held_out = like_new_rows(classifier, held_out)
        return Trained(with_estimate_and_calibration(classifier, held_out), held_out, accuracies)


def fit(model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll) -> Trained:
    """As `train`, but with the features as they are given, and no cross-validation."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        return (_textbook if model_spec.mode.textbook else _weighted)(model_spec, sample, count_all)


def _textbook(model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll) -> Trained:
    counts = count_all(model_spec, sample.splitter)
    classifier, validation = (
        Classifier(model_spec, replace(counts, folds=())),
        ValidationSet.of(sample, model_spec, counts),
    )
    if not validation.can_estimate:
        return Trained(classifier)
    loss, accuracies = validation.loss, {}
    scores = np.zeros((len(counts.classes), len(validation.rows))) + loss.log_prior[:, None]
    by_fold = zip(validation.classifiers(model_spec, counts), validation.folds, strict=True)
    for parts in zip(*(each.evidence(fold.batch, fold.loo) for each, fold in by_fold), strict=True):
        table = np.vstack([evidence.dense() for _, evidence in parts]).T
        accuracies[parts[0][0].name] = accuracy(table + loss.log_prior[:, None], loss)
        scores += table
    held_out = _held_out(sample, validation, scores)
    return Trained(replace(classifier, estimate=estimate(classifier, held_out)), held_out, accuracies)


def _default(model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll, blanks: bool) -> Trained:
    model_spec = model_spec.with_features([*model_spec.features, *(blank_specs(model_spec, sample) if blanks else ())])
    return _weighted(
        model_spec.with_features([*model_spec.features, *_interactions(model_spec, sample, blanks)]), sample, count_all
    )


def _weighted(model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll) -> Trained:
    sample, counts = sample.count_all(model_spec, count_all)
    if len(counts.classes) == 1:
        return Trained(_unfitted(Classifier(model_spec, replace(counts, folds=()))))
    validation = ValidationSet.of(sample, model_spec, counts)
    classifiers, loss = validation.classifiers(model_spec, counts), validation.loss
    terms, counts = Terms.of(classifiers, validation), replace(counts, folds=())
    fitter = fitter_for(terms, loss, classifiers[0].ordinal)
    (shared, by_class), specs = fitter.weights(), terms.specs
    scores = fitter.held_out_scores(sample.observations[validation.rows])
    if classifiers[0].forest and (forest := fit_forest(classifiers, validation, sample, scores)).gain > 0:
        specs, scores = [*specs, model_spec.features[-1]], forest.scores
        shared, by_class = np.append(shared, forest.weights[:, 0] * [1, 0, 1]), np.vstack([by_class, forest.weights])
    weights = Weights(counts.classes.names, shared, by_class, fitter.by_class.intercept, counts.sizes.sum())
    if isinstance(fitter, OrdinalFitter):
        by_feature = classifiers[0].by_feature(fitter.mean_evidence())[: len(terms.specs)]
        weights = replace(weights, mean_evidence=np.array([each.sum(axis=0) for each in by_feature]))
    counts = replace(counts, tables=counts.tables[: len(specs)])
    classifier = Classifier(model_spec.with_features(specs), counts, weights)
    if not validation.can_estimate:
        return Trained(classifier)
    held_out = _held_out(sample, validation, scores)
    return Trained(replace(classifier, estimate=estimate(classifier, held_out)), held_out, terms.accuracies)


def _held_out(sample: TrainingSample, validation: ValidationSet, scores: Floats) -> HeldOut:
    method, rows = sample.splitter.method if sample.splitter else "leave-one-out", validation.rows
    return HeldOut(sample, rows, np.ones(len(rows)), validation.loss.classes, scores, method, validation.singletons)


def blank_specs(model_spec: ModelSpec, sample: TrainingSample) -> list[FeatureSpec]:
    """One for each column that has both blank and filled cells."""
    blank = {column: KINDS[kind].missing(column, sample.batch) for column, kind in model_spec.kinds.items()}
    mixed = (column for column, own in blank.items() if own.any() and not own.all())
    return [
        Blank.spec_of(name, model_spec.kinds[name]) for name in mixed if sample.batch.provided(name)[blank[name]].any()
    ]


def _interactions(model_spec: ModelSpec, sample: TrainingSample, blanks: bool) -> list[FeatureSpec]:
    if model_spec.mode.no_interactions:
        return []
    columns = set(sample.strongest_columns(model_spec, MAX_COLUMNS_TO_SEARCH))
    model_spec = model_spec.with_features(spec for spec in model_spec.features if spec.column in columns)
    if (
        sum(spec.kind in KINDS for spec in model_spec.features) < 2
        or len((counts := sample.count(model_spec)).classes) < 2
    ):
        return []
    search = Search(model_spec, sample, counts)
    if search.validation.is_held_out:
        add_combinations(search)
        add_pairs(search)
        add_forest(search, blanks=blanks)
    return search.chosen


def _unfitted(classifier: Classifier) -> Classifier:
    """One class gives nothing to fit. For classes learned later, each column counts once, as in the textbook."""
    specs = [
        replace(spec, settings={**FEATURES[spec.kind].default_settings, **spec.settings})
        for spec in classifier.spec.features
    ]
    priors = [FEATURES[spec.kind].weight_priors for spec in specs]
    shared = np.array(
        [(each.toward != "zero") / sum(p.toward != "zero" for p in own) for own in priors for each in own]
    )
    weights = Weights(classifier.classes.names, shared, shared[:, None], np.zeros(1), classifier.counts.sizes.sum())
    return Classifier(classifier.spec.with_features(specs), classifier.counts, weights)


def _cross_validated(final: Classifier, model_spec: ModelSpec, sample: TrainingSample, blanks: bool) -> HeldOut:
    """Leave-one-out takes a row out of the counts, but not out of the choice of bandwidths, pairs and weights.

    On a small table that is too optimistic, by ten points on pure noise. So there those choices are made again for each
    fold. Without a splitter the counts are then of all the other rows, as a fifth fewer would cost a few texts much.
    """
    parts, classes = [], sample.classes(model_spec, final.counts)
    for trained_on, tested_on in sample.splits(model_spec.label, FOLDS):
        if not (trained_on.any() and tested_on.any()):
            continue
        kept, rows = sample.part(trained_on), np.flatnonzero(tested_on)
        classifier, tested = _default(model_spec, kept, kept.count, blanks).classifier, sample.batch.take(rows)
        places, prior = final.classes.find(classifier.classes.names)[:-1], np.zeros(len(final.classes))
        prior[places], loo = classifier.counts.sizes / classifier.counts.sizes.sum(), None
        if sample.splitter:
            counts = classifier.counts.within(final.classes)
        else:
            counts, loo = sample.count(classifier.spec), Targets(classes[rows], sample.left_out[rows])
        every_tree = classifier.spec.with_features(map(scored_by_every_tree, classifier.spec.features))
        classifier = replace(classifier, spec=every_tree, counts=counts)
        spans = chunks(tested, model_spec.texts)
        scores = np.vstack([classifier.scores(tested.slice(span), loo and loo[span], prior) for span in spans])
        method = sample.splitter.method if sample.splitter else "cross-validation"
        parts.append(HeldOut(sample, rows, tested_on[rows], classes[rows], scores.T, method))
    return HeldOut.joined(parts)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
