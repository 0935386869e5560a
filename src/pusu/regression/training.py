"""Trains the classifier of a number's ranges, and measures its errors on the rows that training held out."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from pusu.base.errors import listed, option, warn
from pusu.base.translation import tr
from pusu.classifier.classes import row_weights
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, normalised
from pusu.classifier.regressor import FINDING, HeldOutErrors, Regressor
from pusu.classifier.scoring import ScoredBatch
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.regression.scoring import ColumnEvidence, ScoredNumbers
from pusu.stats.arrays import Floats, log
from pusu.stats.ordinal import positions_of
from pusu.stats.survival import Survival
from pusu.stats.targets import Targets
from pusu.training import diagnostics, leakage
from pusu.training.clustering import kish_rows
from pusu.training.estimate import VARIANCE_INFLATION
from pusu.training.fitting import Trained
from pusu.training.held_out import PERIODS, HeldOut
from pusu.training.sample import TrainingSample

EFFECT_ROWS = 1_000
MAX_SURPRISE = 50.0  # Nats. It stands for a tail probability of 0.
LEAK_CORRELATION, MIN_LEAK_ROWS = 0.998, 20
MIN_ERROR_RISE = 1.25  # On new values of a column, for it to be taken for an identifier.
OUTLIER_RATIO, MIN_OUTLIER_VALUES = 8, 10  # An outlier is this many times as far from the median as any other value.


def with_positions(model_spec: ModelSpec, sample: Batch) -> ModelSpec:
    """The ranges were cut on this sample, so each has some of its rows."""
    ranges, weights = sample.labels(model_spec.label).codes, row_weights(model_spec, sample)
    rows, sums = np.bincount(ranges, weights), np.bincount(ranges, weights * sample.numbers(model_spec.label))
    return replace(model_spec, positions=tuple(positions_of(rows, sums / rows).round(6).tolist()))


def with_errors(trained: Trained, sample: TrainingSample) -> Classifier:
    """The same model, with the errors to expect and the typical effect of each column."""
    classifier, held_out = trained.classifier, trained.held_out
    regressor = Regressor(classifier)
    errors = _errors(regressor, held_out).to_json() if held_out and len(classifier.classes) > 1 else None
    batch = next(classifier.chunks([sample.batch.slice(slice(0, EFFECT_ROWS))]))  # The sample's order is random.
    weights = sample.weights[: batch.rows] / sample.weights[: batch.rows].sum()
    scored = ScoredBatch(classifier, classifier.spec, batch, DecisionRule(leave_one_out=True))
    locations = {name: each[:, 0] for name, each in ColumnEvidence.of(scored).coefficients.items()}
    total = np.sum(list(locations.values()), axis=0)
    covariances = {name: float(weights @ (each * (total - weights @ total))) for name, each in locations.items()}
    found = {"held_out": errors, "variances": covariances}
    effects = ScoredNumbers(Regressor(replace(classifier, findings={FINDING: found})), scored).effects
    found["effects"] = {name: float(weights @ np.abs(each)) for name, each in effects.items()}
    return replace(classifier, findings={**classifier.findings, FINDING: found})


def _errors(regressor: Regressor, held_out: HeldOut) -> HeldOutErrors:
    sample, weights = held_out.sample, held_out.weights / held_out.weights.sum()
    labels = sample.batch.numbers(regressor.classifier.spec.label)[held_out.rows]
    loo = Targets(held_out.classes, sample.left_out[held_out.rows])
    predictions = regressor.predict(held_out.posterior, regressor.range_means(labels, loo))
    errors, spread = np.abs(predictions - labels), np.abs(labels - weights @ labels)
    mae, rows = float(weights @ errors), kish_rows(held_out.weights, held_out.observations)
    variance = float(weights @ (errors - mae) ** 2) / rows
    margin = 1.96 * math.sqrt(VARIANCE_INFLATION * max(variance, _clustered_variance(held_out, errors - mae)))
    tails = regressor.tail_probabilities(held_out.posterior, predictions, labels, loo)
    return HeldOutErrors(
        mae,
        (mae * math.exp(-margin / mae), mae * math.exp(margin / mae)) if mae else (0.0, 0.0),  # Errors are skewed.
        math.sqrt(weights @ errors**2),
        float(1 - weights @ errors**2 / (weights @ spread**2 or 1)),
        float(weights @ np.abs(labels - regressor.mean)),
        rows,
        Survival.of((-log(tails)).clip(0, MAX_SURPRISE), weights),
    )


def _clustered_variance(held_out: HeldOut, deviations: Floats) -> float:
    """The variance of the mean error, by the sandwich estimator, if rows come in groups or periods of time."""
    if not (splitter := held_out.sample.splitter):
        return 0.0
    clusters = splitter.keys(held_out.sample.batch)[held_out.rows]
    if splitter.by != "group":
        clusters = np.searchsorted(np.sort(clusters), clusters) * PERIODS // len(clusters)
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], held_out.weights * deviations)
    return float(sums @ sums / held_out.weights.sum() ** 2) * len(sums) / max(len(sums) - 1, 1)


def warn_about_training(classifier: Classifier, sample: TrainingSample) -> None:
    regressor, label = Regressor(classifier), classifier.spec.label
    diagnostics.warn_about_sample(classifier.spec, sample)
    diagnostics.warn_about_counts(classifier, updated=False)
    if len(classifier.classes) == 1:
        message = tr('"{label}" hardly varies, so the model predicts its mean, {mean}, for every row.')
        warn(message.format(label=label, mean=regressor.written(regressor.mean)))
    elif sample.batch.rows >= MIN_LEAK_ROWS:
        _warn_of_leaks(classifier, sample)
        _warn_of_outliers(label, sample)
        _warn_of_identifier_leaks(regressor, sample)


def _warn_of_leaks(classifier: Classifier, sample: TrainingSample) -> None:
    def rank_correlation(column: str) -> float:
        pairs = pl.DataFrame([sample.batch.numbers(each) for each in (column, classifier.spec.label)], ["x", "y"])
        pairs = pairs.drop_nans()
        return pairs.select(pl.corr("x", "y", method="spearman")).item() if len(pairs) >= MIN_LEAK_ROWS else 0.0

    effects = Regressor(classifier).typical_effects
    numbers = [each.spec.column for each in classifier.columns if each.input_type == "number"]
    strongest = sorted(numbers, key=lambda name: -effects[name])[:10]
    if leaks := [name for name in strongest if abs(rank_correlation(name)) >= LEAK_CORRELATION]:
        message = tr(
            "one column by itself predicts the label almost perfectly, which may be leakage: {named}. If it won't be "
            "known when you predict, leave it out with {kinds_example}."
        )
        named = listed((f'"{name}"' for name in leaks), 5)
        warn(message.format(named=named, kinds_example=option("kinds", {leaks[0]: "ignore"})))


def _warn_of_identifier_leaks(regressor: Regressor, sample: TrainingSample) -> None:
    classifier, labels = regressor.classifier, sample.batch.numbers(regressor.classifier.spec.label)
    is_high = (labels > np.median(labels)).astype(np.int64)
    if sample.splitter or not regressor.errors or not (name := leakage.likely_identifier(classifier, sample, is_high)):
        return
    validation, scores = leakage.scores_on_new_values(classifier, sample, name)
    errors = np.abs(regressor.predict(normalised(scores)[0]) - labels[validation.rows])
    if (mae := float(np.average(errors, weights=validation.loss.weights))) > MIN_ERROR_RISE * regressor.errors.mae:
        message = tr(
            'rows that share a value of "{name}" tend to have similar labels. For values that it has not seen, this '
            "model is off by about {on_new}, not {mae}. If you will predict for new ones, train with {group}, or with "
            "the column that says which rows belong together."
        )
        on_new, usual = map(regressor.written, (mae, regressor.errors.mae))
        warn(message.format(name=name, on_new=on_new, mae=usual, group=option("group", name)))


def _warn_of_outliers(label: str, sample: TrainingSample) -> None:
    """Warns of a far outlier in the label, such as a code of 9999, which would move every prediction."""
    labels = sample.batch.numbers(label)
    distances = np.abs(labels - np.median(labels))
    furthest = int(distances.argmax())
    others = distances[labels != labels[furthest]]
    if len(np.unique(others)) >= MIN_OUTLIER_VALUES and distances[furthest] > OUTLIER_RATIO * others.max():
        message = tr(
            '{place}: "{label}" is {cell}, which is far from every other label, and pulls the predictions toward it. '
            "If it is a mistake, correct it. If it stands for an unknown value, give {missing}."
        )
        cell = (sample.batch.cell(label, furthest) or "").strip()
        missing = option("missing", {label: cell})
        warn(message.format(place=sample.batch.place(furthest), label=label, cell=cell, missing=missing))
