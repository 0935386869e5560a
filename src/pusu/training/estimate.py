"""What to expect of a model on new rows: its accuracy and its calibration."""

from dataclasses import replace

import numpy as np

from pusu.base.errors import note, option
from pusu.base.translation import tr
from pusu.classifier.calibration import (
    DOMINANT_SHARE,
    FINDING,
    MAX_SURPRISE,
    WITH_REVIEWED,
    WITHOUT_REVIEWED,
    Calibration,
    RareClass,
)
from pusu.classifier.classifier import Classifier, Estimate
from pusu.classifier.counts import sum_counts
from pusu.classifier.novelty import Measures, Novelty
from pusu.kinds.chunks import chunks
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Floats, Ints, log
from pusu.stats.contingency import wilson_interval
from pusu.stats.survival import Survival
from pusu.stats.targets import Targets
from pusu.training.clustering import kish_rows
from pusu.training.held_out import HeldOut
from pusu.training.near_copies import have_near_copies
from pusu.training.validation import MIN_TO_ESTIMATE

# Each held-out row helped to fit the weights that score the others, so their mistakes are not independent. Without this
# factor, the 95% interval held the accuracy on new rows in only 90% of the runs of benchmarks/promises.py.
VARIANCE_INFLATION = 1.5
MIN_COPY_DROP = 0.015  # In accuracy, on the texts that have no near copy.
NOVELTY_ROWS, NOVELTY_TEXT_BYTES, NOVELTY_COLUMNS = 600, 400_000, 100


def estimate(classifier: Classifier, held_out: HeldOut) -> Estimate:
    """The expected accuracy, with Wilson's interval for the effective number of rows."""
    accuracy, sample = held_out.accuracy, held_out.sample
    rows = held_out.effective_rows / (VARIANCE_INFLATION if classifier.weights else 1)
    low, high = wilson_interval(accuracy * rows, rows)
    if reviewed := float(np.average(sample.reviewed, weights=sample.observations)):
        # `review` passes over rows like those that have labels. So a held-out row has fewer neighbours than a new row
        # will, and in trials it had up to twice the mistakes. Rows that `review` chose give only a floor.
        mistakes = (1 - accuracy) * (1 - reviewed / 2)
        high = 1.0 if sample.reviewed[held_out.rows].any() else wilson_interval((1 - mistakes) * rows, rows)[1]
    return Estimate(accuracy, held_out.method, (low, high))


def like_new_rows(classifier: Classifier, held_out: HeldOut) -> HeldOut:
    """The held-out rows without those that are harder or easier than new rows will be."""
    if (reviewed := held_out.sample.reviewed[held_out.rows]).any():
        if held_out.observations[~reviewed].sum() < MIN_TO_ESTIMATE:
            return replace(held_out, method=held_out.method + WITH_REVIEWED)
        held_out = replace(held_out.only(~reviewed), method=held_out.method + WITHOUT_REVIEWED)
    # A splitter holds related texts out together. In textbook mode the search would be much of the whole time.
    if classifier.weights and not held_out.sample.splitter:
        for column in classifier.spec.texts:
            held_out = _without_near_copies(held_out, column)
    return held_out


def _without_near_copies(held_out: HeldOut, column: str) -> HeldOut:
    batch = held_out.sample.batch
    if batch.bags(column) is not None:
        return held_out
    copied = have_near_copies(batch.texts(column))[held_out.rows]
    if min(copied.sum(), (~copied).sum()) < MIN_TO_ESTIMATE:
        return held_out
    if (others := held_out.only(~copied)).accuracy >= held_out.accuracy - MIN_COPY_DROP:
        return held_out
    note(
        tr(
            'the accuracy to expect, {accuracy:.0%}, is for texts that are new. {share:.0%} of the texts in "{column}" '
            "share much of their wording with another, as quoted replies do, and are easier. To hold related texts out "
            "together, name their thread or source with {group}, or use {time}.",
            accuracy=others.accuracy,
            share=copied.mean(),
            column=column,
            group=option("group"),
            time=option("time"),
        )
    )
    return others


def with_estimate_and_calibration(classifier: Classifier, held_out: HeldOut) -> Classifier:
    """The same model, with its estimate and its calibration."""
    if len(classifier.classes) < 2:
        return replace(classifier, estimate=estimate(classifier, held_out))
    posterior, weights, every = held_out.posterior, held_out.weights, np.arange(len(held_out.rows))
    weights, likeliest = weights / weights.sum(), posterior.max(axis=1)
    confidence, order = Survival.of(likeliest, weights), np.argsort(likeliest)
    mistakes = np.cumsum((weights * (1 - held_out.correct))[order][::-1])[::-1]
    mistakes = mistakes[np.searchsorted(likeliest[order], confidence.values)]
    surprise = np.where(held_out.correct == 1, 0.0, -log(posterior[every, held_out.classes])).clip(max=MAX_SURPRISE)
    if singletons := held_out.singletons:  # Such rows stand for classes that the model has never seen.
        surprise, weights = np.append(surprise, MAX_SURPRISE), np.append(weights * (1 - singletons), singletons)
        mistakes = mistakes * (1 - singletons) + singletons * confidence.shares
    calibration = Calibration(
        held_out.effective_rows,
        classifier.rows,
        confidence,
        mistakes,
        Survival.of(surprise, weights),
        _novelty(classifier, held_out),
        _rare_class(classifier, held_out),
        float(_class_shares(classifier, held_out).max()) if held_out.sample.has_many_copies else None,
    )
    findings = {**classifier.findings, FINDING: calibration.to_json()}
    return replace(classifier, estimate=estimate(classifier, held_out), findings=findings)


def _class_shares(classifier: Classifier, held_out: HeldOut) -> Floats:
    return np.bincount(held_out.classes, held_out.weights / held_out.weights.sum(), len(classifier.classes))


def _rare_class(classifier: Classifier, held_out: HeldOut) -> RareClass | None:
    weights, shares = held_out.weights / held_out.weights.sum(), _class_shares(classifier, held_out)
    largest, rare = np.argsort(-shares, kind="stable")[:2]
    if shares[largest] < DOMINANT_SHARE or not shares[rare]:
        return None
    own, predicted = held_out.classes == rare, held_out.posterior.argmax(axis=1) == rare
    found, rows = float(weights @ (own & predicted)), kish_rows(weights[own], held_out.observations[own])
    recall, precision = found / shares[rare], found / float(weights @ predicted) if predicted.any() else None
    # Rows of equal probability are taken in proportion.
    ranks = np.unique(-held_out.posterior[:, rare], return_inverse=True)[1]
    flagged, caught = (np.append(0, np.cumsum(np.bincount(ranks, weights * each))) for each in (1, own))
    in_top_tenth = float(np.interp(0.1, flagged, caught) / shares[rare])
    label, interval = classifier.classes.labels[rare], wilson_interval(recall * rows, rows)
    return RareClass(label, float(shares[rare]), float(recall), interval, precision, in_top_tenth)


def _novelty(classifier: Classifier, held_out: HeldOut) -> Novelty:
    sample, model_spec, splitter = held_out.sample, classifier.spec, held_out.sample.splitter
    held_out = held_out.only(np.isin(held_out.rows, _first_rows(held_out, model_spec.texts)))
    # New rows are meant to be later than those learned, so no date or time is strange.
    strongest = set(sample.strongest_columns(model_spec, NOVELTY_COLUMNS)) - {splitter and splitter.column}
    input_types = {name: KINDS[kind].input_type for name, kind in model_spec.kinds.items()}
    columns = {name for name, own in input_types.items() if own == "vector" or (name in strongest and own != "date")}

    if splitter:
        plain = model_spec.with_features(filter(model_spec.in_joint, model_spec.features))
        folds, own_fold = sample.count(plain).folds, splitter(sample.batch)[held_out.rows]
        parts = [
            (Classifier(plain, sum_counts(folds[i] for i in counted).within(classifier.classes)), own_fold == fold)
            for fold, counted in splitter.splits.items()
            if (own_fold == fold).any() and any(folds[i].classes for i in counted)
        ]
    if not splitter or not parts:
        parts, splitter = [(classifier, np.ones(len(held_out.rows), bool))], None
    measured, weights = [], []
    for model, kept in parts:
        part = held_out.only(kept)
        batch, loo = sample.batch.take(part.rows), Targets(part.classes, sample.left_out[part.rows])
        scores = part.scores.T.astype(float)
        for span in chunks(batch, model_spec.texts):
            measured.append(
                Measures.of(model, batch.slice(span), scores[span], columns, None if splitter else loo[span])
            )
        weights.append(held_out.weights[kept])
    return Novelty.fitted(Measures.joined(measured), np.concatenate(weights))


def _first_rows(held_out: HeldOut, texts: list[str]) -> Ints:
    """The first held-out rows, up to a limit. They are a random subset, as the sample is in hash order."""
    rows = np.unique(held_out.rows)[:NOVELTY_ROWS]
    text_bytes = sum((held_out.sample.batch.sizes(column)[rows] for column in texts), np.zeros(len(rows)))
    return rows[: max(100, np.searchsorted(np.cumsum(text_bytes), NOVELTY_TEXT_BYTES))]
