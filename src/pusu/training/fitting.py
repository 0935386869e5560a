"""Training: choose the features on the sample, count every row, and fit the weights on the sample's held-out terms."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from pusu.base.parallel import parallel_map
from pusu.classifier.classifier import Classifier, Weights
from pusu.classifier.counts import Counts
from pusu.classifier.spec import ModelSpec
from pusu.kinds.blank import Blank
from pusu.kinds.chunks import chunks
from pusu.kinds.features import FEATURES
from pusu.kinds.forest import Votes
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Floats, log
from pusu.stats.targets import Targets
from pusu.training.estimate import estimate, like_new_rows, with_estimate_and_calibration
from pusu.training.held_out import HeldOut
from pusu.training.interactions.combinations import add_combinations
from pusu.training.interactions.forest import best_forest, fit_forest, grow_forests, held_out_forest
from pusu.training.interactions.pairs import add_pairs
from pusu.training.interactions.search import ROOM_FOR_TERMS, HeldOutForest, Search
from pusu.training.ordinal_fitter import OrdinalFitter
from pusu.training.sample import CountAll, TrainingSample
from pusu.training.validation import ValidationSet, accuracy

MAX_ROWS_TO_CROSS_VALIDATE = 1_000
MAX_COLUMNS_TO_SEARCH = 128  # For interactions. The others are left out of that search's model.
FOLDS = 5


class Trained(NamedTuple):
    classifier: Classifier
    held_out: HeldOut | None = None  # None if there were too few rows to estimate anything.
    accuracies: dict[str, float] | None = None  # The accuracy of each column by itself.
    votes: Votes | None = None  # What the forest says about each row of `held_out`.


def train(
    model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll, *, blanks: bool = True, estimated: bool = True
) -> Trained:
    """Trains a model. With `blanks` an empty cell is evidence. Without `estimated` the accuracy isn't estimated."""
    # BLAS gains nothing from threads at these sizes, and their number would change the rounding.
    with _thread_pools().limit(limits=1, user_api="blas"):
        textbook = model_spec.mode.textbook
        if textbook and not estimated:
            return Trained(Classifier(model_spec, count_all(model_spec)))
        classifier, held_out, accuracies, _ = trained = (
            _textbook(model_spec, sample, count_all) if textbook else _default(model_spec, sample, count_all, blanks)
        )
        if not held_out:
            return Trained(classifier)
        is_whole = _is_whole(sample, classifier.counts)
        is_small = not textbook and is_whole and sample.batch.rows <= MAX_ROWS_TO_CROSS_VALIDATE
        if not estimated:
            return Trained(replace(classifier, estimate=None) if is_small else classifier)
        if is_small:
            held_out = _cross_validated(trained, model_spec, sample, blanks)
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


def _default(
    model_spec: ModelSpec, sample: TrainingSample, count_all: CountAll, blanks: bool, *, in_fold: bool = False
) -> Trained:
    """Trains in the default mode. In a fold of a cross-validation, there is no forest and no estimate."""
    model_spec = model_spec.with_features([*model_spec.features, *(blank_specs(model_spec, sample) if blanks else ())])
    if search := _search(model_spec, sample, blanks, with_forest=not in_fold):
        forests = [search.forest.spec] if search.forest else []
        model_spec = model_spec.with_features([*model_spec.features, *search.added, *forests])
    return _weighted(model_spec, sample, count_all, search, estimated=not in_fold)


def _weighted(
    model_spec: ModelSpec,
    sample: TrainingSample,
    count_all: CountAll,
    search: Search | None = None,
    *,
    estimated: bool = True,
) -> Trained:
    """Counts all the rows, and fits the weights. If the `search` has seen every row and feature, its fit is used."""
    sample, counts = sample.count_all(model_spec, count_all)
    if len(counts.classes) == 1:
        return Trained(_unfitted(Classifier(model_spec, replace(counts, folds=()))))
    has_every_feature = search and len(search.specs) + bool(search.forest) == len(model_spec.features)
    if search and has_every_feature and _is_whole(sample, counts):
        search.fitter.refit()
    else:
        search = Search(model_spec, sample, counts)
        search.forest = held_out_forest(search, search.by_fold) if search.model.forest else None
    fitter, validation, specs, votes = search.fitter, search.validation, search.specs, None
    weights = Weights(counts.classes.names, *fitter.weights(), fitter.by_class.intercept, counts.sizes.sum())
    if isinstance(fitter, OrdinalFitter):
        by_feature = Classifier(model_spec, counts).by_feature(fitter.mean_evidence())[: len(specs)]
        weights = replace(weights, mean_evidence=np.array([each.sum(axis=0) for each in by_feature]))
    scores = fitter.held_out_scores(sample.observations[validation.rows]) if estimated else fitter.by_class.scores
    if search.forest and (fit := fit_forest(search, search.forest.votes, scores)).gain > 0:
        specs, scores, votes = [*specs, search.forest.spec], fit.scores, search.forest.votes
        for_new_classes = np.append(weights.shared, fit.weights[:, 0] * [1, 0, 1])  # They get no intercept.
        weights = replace(weights, shared=for_new_classes, by_class=np.vstack([weights.by_class, fit.weights]))
    counts = replace(counts, tables=counts.tables[: len(specs)], folds=())
    classifier = Classifier(model_spec.with_features(specs), counts, weights)
    if not (estimated and validation.can_estimate):
        return Trained(classifier)
    held_out = _held_out(sample, validation, scores)
    return Trained(replace(classifier, estimate=estimate(classifier, held_out)), held_out, search.accuracies, votes)


def _is_whole(sample: TrainingSample, counts: Counts) -> bool:
    """Whether the sample is all the data that was counted."""
    return bool(np.isclose(sample.weights.sum(), counts.sizes.sum(), rtol=1e-9, atol=0))


def _held_out(sample: TrainingSample, validation: ValidationSet, scores: Floats) -> HeldOut:
    method, rows = sample.splitter.method if sample.splitter else "leave-one-out", validation.rows
    return HeldOut(sample, rows, np.ones(len(rows)), validation.loss.classes, scores, method, validation.singletons)


def blank_specs(model_spec: ModelSpec, sample: TrainingSample) -> list[FeatureSpec]:
    """A `Blank` feature for each column that has both blank and filled cells."""
    blank = {column: KINDS[kind].missing(column, sample.batch) for column, kind in model_spec.kinds.items()}
    mixed = (column for column, own in blank.items() if own.any() and not own.all())
    return [
        Blank.spec_of(name, model_spec.kinds[name]) for name in mixed if sample.batch.provided(name)[blank[name]].any()
    ]


def _search(model_spec: ModelSpec, sample: TrainingSample, blanks: bool, *, with_forest: bool) -> Search | None:
    """Chooses the features of several columns, on the sample. Returns None if there can be none."""
    if model_spec.mode.no_interactions:
        return None
    columns = set(sample.strongest_columns(model_spec, MAX_COLUMNS_TO_SEARCH))
    model_spec = model_spec.with_features(spec for spec in model_spec.features if spec.column in columns)
    if sum(spec.kind in KINDS for spec in model_spec.features) < 2:
        return None
    if len((counts := sample.count(model_spec)).classes) < 2:
        return None
    search = Search(model_spec, sample, counts, ROOM_FOR_TERMS)
    if not search.validation.is_held_out:
        return search

    scores = search.scores

    def run(is_forest: bool) -> list[HeldOutForest]:
        if is_forest:
            return grow_forests(search, scores, blanks=blanks) if with_forest else []
        add_combinations(search)
        add_pairs(search)
        return []

    # Trees don't depend on the other terms, so they grow on another core meanwhile.
    _, forests = parallel_map(run, (False, True), worthwhile=sample.batch.rows > MAX_ROWS_TO_CROSS_VALIDATE)
    search.forest = best_forest(search, forests)
    return search


def _unfitted(classifier: Classifier) -> Classifier:
    """Gives default weights to a model of one class, which has nothing to fit. Each column then counts once."""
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


def _cross_validated(trained: Trained, model_spec: ModelSpec, sample: TrainingSample, blanks: bool) -> HeldOut:
    """Cross-validates a small table.

    Leave-one-out takes a row out of the counts, but not out of the choice of bandwidths, pairs and weights.

    On a small table that is too optimistic, by ten points on pure noise. So there those choices are made again for each
    fold. Without a splitter the counts are then of all the other rows, as a fifth fewer would cost a few texts much.
    """
    final, parts = trained.classifier, []
    flat = np.ones(len(final.classes))  # With this as the prior, the scores are the evidence alone.
    classes = sample.classes(model_spec, final.counts)
    if not any(each.term_kind == "pair" for each in final.features):
        model_spec = replace(model_spec, mode=replace(model_spec.mode, no_interactions=True))
    # A row's votes come from trees that were grown without it, so they serve in every fold.
    votes = Votes(np.zeros((len(classes), len(final.classes))), np.zeros(len(classes)))
    if trained.held_out and trained.votes:
        votes.lifts[trained.held_out.rows], votes.shares[trained.held_out.rows] = trained.votes
    for trained_on, tested_on in sample.splits(model_spec.label, FOLDS):
        if not (trained_on.any() and tested_on.any()):
            continue
        kept, rows = sample.part(trained_on), np.flatnonzero(tested_on)
        classifier, tested = (
            _default(model_spec, kept, kept.count, blanks, in_fold=True).classifier,
            sample.batch.take(rows),
        )
        places, prior = final.classes.find(classifier.classes.names)[:-1], np.zeros(len(final.classes))
        prior[places], loo = classifier.counts.sizes / classifier.counts.sizes.sum(), None
        if sample.splitter:
            counts = classifier.counts.within(final.classes)
        else:
            counts, loo = sample.count(classifier.spec), Targets(classes[rows], sample.left_out[rows])
        classifier = replace(classifier, counts=counts)
        spans = chunks(tested, model_spec.texts)
        scores = np.vstack([classifier.scores(tested.slice(span), loo and loo[span], flat) for span in spans])
        if final.forest:
            scores += final.forest.correction(Votes(*(each[rows] for each in votes)), scores, final.term_weights[-1])
        scores += log(prior)
        method = sample.splitter.method if sample.splitter else "cross-validation"
        parts.append(HeldOut(sample, rows, tested_on[rows], classes[rows], scores.T, method))
    return HeldOut.joined(parts)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
