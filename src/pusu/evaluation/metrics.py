"""Measures a model on labelled rows, a batch at a time."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pusu.base.errors import PusuError, listed, note, option, warn
from pusu.base.translation import tr, trn
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, Number, needs_positive, target_rate_option
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.evaluation.evaluation import CalibrationBin, ClassScore, Evaluation, share_or_none
from pusu.evaluation.learned import warn_if_training_data
from pusu.evaluation.segments import by_segment
from pusu.evaluation.thresholds import ThresholdCurve
from pusu.stats.arrays import Bools, Floats, Ints, as_count

CALIBRATION_BINS = 10
MIN_PROBABILITY = 1e-15  # One impossible row would otherwise make the log loss infinite.
MAX_RANKED = 20_000_000  # Rows × classes. Past this, the AUC is that of an even part of the rows.
MAX_DENSE_CLASSES = 100


class _BatchMetrics(NamedTuple):
    unknown: Classes  # Labels that the model lacks.
    confusion: Counter[tuple[str, int]]  # By the true class's name and the predicted one's index.
    bins: Floats  # For each calibration bin: rows, summed probability, and correct rows.
    log_loss: float
    unlabelled: int
    ranked: tuple[Floats, Ints, Floats]  # The posterior, the classes and the weights.
    positive: tuple[Floats, Bools, Floats]  # The positive class's probabilities, which rows have it, and the weights.


def with_threshold(
    classifier: Classifier,
    source: Source | None,
    decision: DecisionRule,
    recall: Number | None,
    precision: Number | None,
) -> DecisionRule:
    """The rule, with the threshold for a recall or a precision, and the minimum probability for its accuracy.

    Each is chosen on the source's rows.
    """
    targets = {name: value for name, value in {"recall": recall, "precision": precision}.items() if value is not None}
    if len(given := [*targets, *["threshold"] * (decision.threshold is not None)]) > 1:
        raise PusuError(
            tr("{options} each set the threshold. Give only one.", options=tr(" and ").join(map(option, given)))
        )
    for measure, value in targets.items():
        if decision.positive is None:
            raise needs_positive(measure, classifier.counts)
        if source is None:
            raise PusuError(
                tr("{option} needs DATA: labelled rows to choose the threshold on.", option=option(measure))
            )
        wanted, curve = (
            target_rate_option(value, measure),
            threshold_curve(classifier, source, decision, decision.positive),
        )
        decision = replace(decision, threshold=curve.chosen_for(measure, wanted))
    if decision.accuracy is None or source is None:
        return decision.calibrated(classifier)
    parts = list(score_batches(classifier, source, decision, _confidence, labelled=True))
    if not any(len(weights) for *_, weights in parts):
        raise _no_labels(classifier, source)
    curve = ThresholdCurve.of(*map(np.concatenate, zip(*parts, strict=True)))
    return replace(decision, min_probability=curve.lowest_with_accuracy(decision.accuracy))


def _confidence(scored: ScoredBatch) -> tuple[Floats, Bools, Floats]:
    """For each labelled row: its prediction's probability, whether that is right, and its weight."""
    (chosen, posterior), decision, used = scored.decided(), scored.decision, scored.targets.weights > 0
    confidence = posterior[np.arange(len(chosen)), chosen]
    if decision.threshold is not None:  # A row that is flagged is always answered.
        confidence[chosen == decision.positive] = 1.0
    return confidence[used], (chosen == scored.targets.classes)[used], scored.targets.weights[used]


def _no_labels(classifier: Classifier, source: Source) -> PusuError:
    message = tr('{name} has no rows with a label in "{label}" to evaluate on.')
    return PusuError(message.format(name=source.name, label=classifier.spec.label))


def threshold_curve(classifier: Classifier, source: Source, decision: DecisionRule, k: int) -> ThresholdCurve:
    """The precision and recall of class k against the rest, at every threshold."""
    rule = replace(decision, positive=k)
    parts = score_batches(classifier, source, rule, lambda scored: _measure(scored).positive, labelled=True)
    return _curve(classifier, source, k, list(parts))


def evaluate(classifier: Classifier, source: Source, decision: DecisionRule, by: str | None = None) -> Evaluation:
    classes, unknown, confusion = classifier.classes, Classes((), ()), Counter[tuple[str, int]]()
    bins, log_loss, unlabelled, ranked, stride = np.zeros((CALIBRATION_BINS, 3)), 0.0, 0, [], 1
    positive_parts = []
    for part in score_batches(classifier, source, decision, _measure, labelled=True):
        confusion.update(part.confusion)
        positive_parts.append(part.positive)
        unknown, bins = unknown | part.unknown, bins + part.bins
        log_loss, unlabelled = log_loss + part.log_loss, unlabelled + part.unlabelled
        ranked.append([array[::stride].copy() for array in part.ranked])
        if sum(parts[0].size for parts in ranked) > MAX_RANKED:
            ranked, stride = [[part[::2].copy() for part in parts] for parts in ranked], stride * 2
    rows, every = bins[:, 0].sum(), classes | unknown
    if not rows:
        raise _no_labels(classifier, source)
    if unlabelled:
        note(trn("skipped {count:,} row without a label.", "skipped {count:,} rows without a label.", unlabelled))
    if unknown and not any(name in classes.names for name, _ in confusion):
        theirs, ours = (listed((f'"{label}"' for label in each.labels), 6) for each in (unknown, classes))
        message = tr(
            "none of the labels in {name} is a class of the model. The data has {theirs}, and the model has {ours}. "
            "Use the same spelling in both."
        )
        raise PusuError(message.format(name=source.name, theirs=theirs, ours=ours))
    if unknown:
        message = tr("the model has never seen these classes, so their rows count as mistakes: {classes}.")
        warn(message.format(classes=listed(unknown.labels)))
    true, predictions, correct, cost = Counter[str](), Counter[str](), Counter[str](), 0.0
    cells: dict[str, dict[int, float]] = {name: {} for name in every.names}
    for (name, predicted), size in sorted(confusion.items()):
        true[name] += size
        if predicted >= 0:
            hit, cells[name][predicted] = name == classes.names[predicted], as_count(size)
            predictions[classes.names[predicted]] += size
            correct[name] += size * hit
            cost += size * (decision.cost or {}).get((int(classes.find([name])[0]), predicted), not hit)
    warn_if_training_data(classifier, source, true, decision)
    answered, labels = predictions.total(), dict(zip(every.names, every.labels, strict=True))
    zeros = dict.fromkeys(range(len(classes)) if len(every) <= MAX_DENSE_CLASSES else (), 0)
    scores = {label: ClassScore.of(true[name], predictions[name], correct[name]) for name, label in labels.items()}
    evaluation = Evaluation(
        rows=as_count(rows),
        accuracy=share_or_none(correct.total(), answered),
        log_loss=float(log_loss / rows),
        auc=_auc(*map(np.concatenate, zip(*ranked, strict=True))),
        ece=float(np.abs(bins[:, 1] - bins[:, 2]).sum() / rows),
        baseline=max(true.values()) / true.total(),
        answered=1.0 if all(predicted >= 0 for _, predicted in confusion) else answered / true.total(),
        cost=share_or_none(cost, answered) if decision.cost else None,
        classes=scores,
        confusion={
            labels[name]: {classes.labels[k]: n for k, n in (zeros | row).items()} for name, row in cells.items()
        },
        calibration=tuple(
            CalibrationBin(
                index / CALIBRATION_BINS,
                (index + 1) / CALIBRATION_BINS,
                as_count(size),
                predictions / size,
                correct / size,
            )
            for index, (size, predictions, correct) in enumerate(bins.tolist())
            if size
        ),
        threshold=decision.threshold,
        min_probability=decision.min_probability if decision.min_probability or decision.accuracy else None,
        macro_f1=float(np.mean([score.f1 for score in scores.values() if score.f1 is not None])),
    )
    if by is not None:
        evaluation = evaluation._with_segments(by_segment(classifier, source, decision, by))
    if (k := decision.positive) is None:
        return evaluation
    return evaluation._with_curve(classes.labels[k], _curve(classifier, source, k, positive_parts))


def _measure(scored: ScoredBatch) -> _BatchMetrics:
    codes, names, labels = scored.batch.labels(scored.spec.label)
    used, known = scored.targets.weights > 0, scored.classifier.classes
    chosen, posterior = (part[used] for part in scored.decided())
    classes, weights, indices = scored.targets.classes[used], scored.targets.weights[used], known.find(names)
    pairs, inverse = np.unique(codes[used].astype(np.int64) * (len(known) + 1) + chosen + 1, return_inverse=True)
    confusion, unknown = Counter[tuple[str, int]](), []
    for pair, size in zip(pairs.tolist(), np.bincount(inverse, weights).tolist(), strict=True):
        code, predicted = divmod(pair, len(known) + 1)
        confusion[known.names[indices[code]] if indices[code] >= 0 else names[code], predicted - 1] += size
        unknown += [(names[code], labels[code])] * (int(indices[code]) < 0)
    rows, likeliest = np.arange(len(classes)), DecisionRule().decide(posterior)
    confidence = posterior[rows, likeliest]
    index = (confidence * CALIBRATION_BINS + 1e-9).astype(int).clip(max=CALIBRATION_BINS - 1)
    bins = np.column_stack(
        [np.bincount(index, weights * part, CALIBRATION_BINS) for part in (1, confidence, likeliest == classes)]
    )
    log_loss = -weights @ np.log((posterior[rows, classes] * (classes >= 0)).clip(min=MIN_PROBABILITY))
    unlabelled = int(np.count_nonzero(codes < 0))
    k = scored.decision.positive
    positive = (np.empty(0),) * 3 if k is None else (posterior[:, k].copy(), classes == k, weights)
    return _BatchMetrics(
        Classes.of(unknown), confusion, bins, float(log_loss), unlabelled, (posterior, classes, weights), positive
    )


def _curve(classifier: Classifier, source: Source, k: int, parts: list[tuple[Floats, Bools, Floats]]) -> ThresholdCurve:
    if not any(positive.any() for _, positive, _ in parts):
        raise PusuError(
            tr(
                '{name} has no row whose "{column}" is "{label}", so there is no precision or recall to measure. Use '
                "data that has rows of that class.",
                name=source.name,
                column=classifier.spec.label,
                label=classifier.classes.labels[k],
            )
        )
    return ThresholdCurve.of(*map(np.concatenate, zip(*parts, strict=True)))


def _auc(posterior: Floats, classes: Ints, weights: Floats) -> float | None:
    """The chance that a row of a class gets more probability for it than a row of another does. A tie is half."""
    areas = []
    for k in np.unique(classes[classes >= 0]):
        inside = classes == k
        if not inside.all():
            others, own = posterior[~inside, k], posterior[inside, k]
            order = np.argsort(others)
            below = np.append(0, np.cumsum(weights[~inside][order]))
            beaten = sum(below[np.searchsorted(others[order], own, side)] for side in ("left", "right")) / 2
            areas.append(np.average(beaten, weights=weights[inside]) / below[-1])
    return float(np.mean(areas)) if areas else None
