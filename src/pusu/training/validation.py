"""The learned rows on which choices are measured, each scored as if it had not been learned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import Counts, sum_counts
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.kinds.features import FEATURES
from pusu.stats.arrays import Floats, Ints, log
from pusu.stats.softmax import LogLoss
from pusu.stats.targets import Targets
from pusu.training.clustering import design_effect, kish_rows, winsorised
from pusu.training.sample import TrainingSample

MIN_TO_ESTIMATE = 20
MAX_NUMBERS = 40_000_000  # Rows × classes × terms.
MAX_SCORES = 3_000_000  # Rows × classes. Fitting holds about fifteen such arrays, however few the terms are.
MAX_WEIGHT = 1e6  # For all rows together. With more, single precision would lose the L2 penalties.
MAX_TEXT_BYTES = 4 << 20
MAX_TEXTBOOK_BYTES = 1 << 20  # There is nothing to fit, only an accuracy to estimate.
TEXT_TERMS = 12  # A text is one term, but it is fitted from this many.


class Fold(NamedTuple):
    """Some of the validation rows. They are scored by the counts of the folds `counted` (None for all), less `loo`."""

    span: slice
    batch: Batch
    loo: Targets
    counted: list[int] | None
    sample_weights: Floats  # The weights of the sample's rows, and 0 for those that are not counted.


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """The validation rows, in one fold for leave-one-out, or in several with groups or time."""

    rows: Ints  # Indices into the sample.
    folds: list[Fold]
    loss: LogLoss
    groups: Ints | None  # Each row's group, if rows come in groups.
    singletons: float  # The share of the sample that is alone in its class, and so can't be validated.
    is_held_out: bool  # False if there was no row to spare.
    can_estimate: bool  # Whether these rows are enough to say what accuracy to expect.

    @classmethod
    def of(cls, sample: TrainingSample, model_spec: ModelSpec, counts: Counts, more_terms: int = 0) -> "ValidationSet":
        """Takes as many rows of the sample as time and memory allow."""
        classes, splitter = sample.classes(model_spec, counts), sample.splitter
        held_out = sample.left_out
        singletons = counts.sizes[classes] <= held_out * (1 + 1e-9)
        # If every row is alone in its class, the rows are scored as they are, and label smoothing limits the weights.
        eligible, is_held_out = ~singletons | singletons.all(), not singletons.all()
        own_fold = splitter(sample.batch) if splitter else np.zeros(sample.batch.rows, int)
        splits: dict[int, list[int] | None] = {0: None}
        if splitter:
            tested = {fold: kept for fold, kept in splitter.splits.items() if np.isin(own_fold, kept).any()}
            if (eligible & np.isin(own_fold, list(tested))).any():
                splits, held_out = dict(tested), held_out * 0
            else:
                own_fold *= 0
        rows = _limit_rows_to_memory(
            np.flatnonzero(eligible & np.isin(own_fold, list(splits))), sample, model_spec, counts, more_terms
        )
        rows = rows[np.argsort(own_fold[rows], kind="stable")]

        folds = []
        for fold, counted in splits.items():
            span = slice(*np.searchsorted(own_fold[rows], [fold, fold + 1]).tolist())
            if len(own := rows[span]):
                batch = sample.batch if len(own) == sample.batch.rows else sample.batch.take(own)
                weights = sample.weights if counted is None else sample.weights * np.isin(own_fold, counted)
                folds.append(Fold(span, batch, Targets(classes[own], held_out[own] * is_held_out), counted, weights))

        # Copies, weights and the rows of one group say what is common, but add less to how sure one can be.
        observations = sample.observations[rows]
        weights = winsorised(sample.weights[rows], observations, classes[rows])
        effective_rows = kish_rows(weights, observations)
        groups = splitter.keys(sample.batch)[rows] if splitter and splitter.by == "group" else None
        if groups is not None:
            effective_rows /= design_effect(groups, classes[rows], weights * effective_rows / weights.sum())
        weights = weights * min(effective_rows, MAX_WEIGHT) / weights.sum()
        loss = LogLoss(classes[rows], weights, log(counts.sizes / counts.sizes.sum()))
        singleton_share = float(np.average(singletons, weights=sample.weights_as_new_rows))
        can_estimate = bool(observations.sum() >= MIN_TO_ESTIMATE and is_held_out)
        return cls(rows, folds, loss, groups, singleton_share, is_held_out, can_estimate)

    def classifiers(self, model_spec: ModelSpec, counts: Counts) -> list[Classifier]:
        """For each fold, the model that scores it."""
        parts = (
            counts if fold.counted is None else sum_counts(counts.folds[i] for i in fold.counted) for fold in self.folds
        )
        return [Classifier(model_spec, part.within(counts.classes)) for part in parts]


def _limit_rows_to_memory(
    rows: Ints, sample: TrainingSample, model_spec: ModelSpec, counts: Counts, more_terms: int
) -> Ints:
    """As many of the rows as fit in the memory budget. The sample is in hash order, so these are a random subset."""
    terms = sum(len(FEATURES[spec.kind].weight_priors) for spec in model_spec.features)
    terms += more_terms + TEXT_TERMS * len(model_spec.texts)
    rows = rows[: max(50, min(MAX_NUMBERS // terms, MAX_SCORES) // len(counts.classes))]
    if not model_spec.texts:
        return rows
    ends = np.cumsum(np.sum([sample.batch.sizes(column)[rows] for column in model_spec.texts], axis=0))
    return rows[: max(50, np.searchsorted(ends, MAX_TEXTBOOK_BYTES if model_spec.mode.textbook else MAX_TEXT_BYTES))]


def correct(scores: Floats, classes: Ints) -> Floats:
    """For scores that are classes × rows, whether each row is right. A tie is partly right, and a class of −1 never."""
    best = scores >= scores.max(axis=0)
    return best[classes, np.arange(len(classes))] * (classes >= 0) / best.sum(axis=0)


def accuracy(scores: Floats, loss: LogLoss) -> float:
    return float(np.average(correct(scores, loss.classes), weights=loss.weights))
