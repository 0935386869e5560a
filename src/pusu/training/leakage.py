"""Warns when a repeated identifier makes the estimate of accuracy too high for new customers or patients."""

from dataclasses import replace

import numpy as np

from pusu.base.errors import option, warn
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.kinds.kind import Kind
from pusu.stats.arrays import Floats, Ints
from pusu.training.folds import Splitter
from pusu.training.sample import TrainingSample
from pusu.training.validation import ValidationSet, accuracy

MAX_COLUMNS = 50  # Only the strongest columns are checked.
MIN_GROUPS = 20
MAX_MEAN_GROUP = 200  # Rows. A value with more is an ordinary category, which new rows will have too.
MIN_AGREEMENT = 0.2  # Cohen's kappa.
MIN_DROP = 0.05  # In accuracy, on new groups.


def warn_of_identifier_leaks(classifier: Classifier, sample: TrainingSample) -> None:
    """Finds the column whose repeats most often share a label, and measures the model on values that it hasn't seen."""
    classes = sample.classes(classifier.spec, classifier.counts)
    if not classifier.estimate or not (name := likely_identifier(classifier, sample, classes)):
        return
    validation, scores = scores_on_new_values(classifier, sample, name)
    if (on_new := accuracy(scores.T, validation.loss)) < classifier.estimate.accuracy - MIN_DROP:
        warn(
            tr(
                'rows that share a value of "{name}" tend to share their label. For values that it has not seen, this '
                "model's accuracy is about {on_new:.0%}, not {accuracy:.0%}. If you will predict for new ones, train "
                "with {group_example}, or with the column that says which rows belong together.",
                name=name,
                on_new=on_new,
                accuracy=classifier.estimate.accuracy,
                group_example=option("group", name),
            )
        )


def likely_identifier(classifier: Classifier, sample: TrainingSample, classes: Ints) -> str | None:
    strongest = set(sample.strongest_columns(classifier.spec, MAX_COLUMNS))
    columns = [column for column in classifier.columns if column.name in strongest and column.input_type != "date"]
    # If columns repeat alike, such as a patient's code and their height, name the code.
    kappas = {
        column.name: _agreement(column, sample, classes) + 0.1 * (column.input_type == "category") for column in columns
    }
    return max(kappas, key=kappas.__getitem__) if max(kappas.values(), default=0) >= MIN_AGREEMENT + 0.1 else None


def scores_on_new_values(classifier: Classifier, sample: TrainingSample, name: str) -> tuple[ValidationSet, Floats]:
    """Scores each row from the counts of rows with other values in that column, as rows × classes."""
    grouped = replace(sample, splitter=Splitter.by_group(name, sample.batch))
    counts = grouped.count(classifier.spec)
    validation = ValidationSet.of(grouped, classifier.spec, counts)
    models = (replace(each, weights=classifier.weights) for each in validation.classifiers(classifier.spec, counts))
    scores = [
        model.scores(chunk)
        for model, fold in zip(models, validation.folds, strict=True)
        for chunk in model.chunks([fold.batch])
    ]
    return validation, np.vstack(scores)


def _agreement(column: Kind, sample: TrainingSample, classes: Ints) -> float:
    """How much more often two rows have one label if their values are equal than if they are only next in order."""
    filled = np.flatnonzero(~column.missing(column.name, sample.batch))
    keys = column.row_hashes(column.name, sample.batch)[filled]  # A number's key sorts as the number does.
    groups = np.count_nonzero(np.diff(np.sort(keys))) + 1
    if groups < MIN_GROUPS or not 1.3 <= len(keys) / groups <= MAX_MEAN_GROUP:
        return 0.0
    order = np.argsort(keys, kind="stable")
    equal, agree = np.diff(keys[order]) == 0, np.diff(classes[filled[order]]) == 0
    within, between = agree[equal].mean(), agree[~equal].mean()
    error = np.sqrt(0.25 / equal.sum() + 0.25 / (groups - 1)) if column.input_type == "number" else 0.0
    if column.input_type == "category":
        between = ((np.bincount(classes) / len(classes)) ** 2).sum()
    return float((within - between - error) / (1 - between)) if between < 1 else 0.0
