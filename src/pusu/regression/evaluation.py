"""Measures a model of a number on labelled rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, captured_warnings, note, option
from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import tr, translatable, trn
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.regressor import Regressor
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.display.blocks import Block, Bullets, Table, more, remark
from pusu.display.result import Result
from pusu.evaluation.learned import warn_if_training_data, was_learned
from pusu.evaluation.segments import FALSE_ALARM_RATE, MAX_FINDINGS, MAX_LINES, _segments_of
from pusu.regression.scoring import ScoredNumbers
from pusu.stats.arrays import Floats, Ints, as_count, ratio

COVERAGE = 0.9  # The coverage of the ranges that results show by default.
MAX_GROUPS, MIN_GROUP_ROWS = 10, 20  # For the table of predictions against labels.
MIN_BIAS_SHARE, MIN_SEGMENT_ROWS = 0.25, 10  # A segment's bias is reported from this share of the overall error up.


@dataclass(frozen=True)
class Errors:
    """The errors of the predictions for some rows."""

    rows: float
    mean_label: float
    mean_prediction: float
    mae: float
    rmse: float
    r2: float | None  # As scikit-learn's `r2_score`. None if the labels are all the same.
    baseline_mae: float  # The MAE of always predicting the training mean.
    baseline_rmse: float
    coverage: float | None  # The share of the labels that are within their 90% range, if the model has ranges.
    mean_width: float | None  # The mean width of those ranges.


@dataclass(frozen=True)
class NumberEvaluation(Errors, Result):
    label: str
    calibration: list[Errors] = field(repr=False)  # For groups of rows, from the lowest predictions to the highest.
    by: str | None
    segments: Mapping[str, Errors] | None
    _findings: list[str] = field(repr=False, compare=False)
    _is_training_data: bool = field(repr=False, compare=False)
    _regressor: Regressor = field(repr=False, compare=False)

    def _blocks(self) -> Iterator[Block]:
        yield self._headline()
        yield from self._error_blocks()
        yield from self._calibration_blocks() if self.segments is None else self._segment_blocks()

    def _headline(self) -> str:
        return trn(
            "On {rows} row, the prediction of {label} is off by {mae}.",
            "On {rows} rows, predictions of {label} are off by {mae} on average.",
            self.rows,
            rows=format_count(self.rows),
            label=shortened(self.label),
            mae=self._regressor.written(self.mae),
        )

    def _error_blocks(self) -> Iterator[Block]:
        written = self._regressor.written
        lines = [
            (tr("mean absolute error"), written(self.mae), written(self.baseline_mae)),
            (tr("root mean squared error"), written(self.rmse), written(self.baseline_rmse)),
        ]
        lines += [] if self.r2 is None else [("R²", f"{self.r2:z.3f}", "")]
        yield Table(("", tr("model"), tr("always {mean}", mean=written(self._regressor.mean))), lines)
        if self.coverage is not None and self.mean_width is not None:
            message = tr(
                "The {wanted:.0%} ranges contain the true value for {share} of the rows, and are {width} wide on "
                "average."
            )
            yield message.format(wanted=COVERAGE, share=percent(self.coverage), width=written(self.mean_width))

    def _calibration_blocks(self) -> Iterator[Block]:
        if len(self.calibration) > 1:
            yield remark(tr("From the lowest predictions to the highest:"))
            yield self._table("", [("", each) for each in self.calibration], "")

    def _segment_blocks(self) -> Iterator[Block]:
        if self.segments is None:
            return
        sizes = {name: each.rows for name, each in self.segments.items()}
        largest = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[:MAX_LINES])
        shown = [(shortened(name), each) for name, each in self.segments.items() if name in largest]
        hidden = more(len(sizes) - len(largest), translatable("and {count:,} smaller segments"))
        yield self._table(shortened(self.by), shown, hidden)
        if self._findings:
            yield Bullets(tr("The model is clearly biased for some rows:"), self._findings[:MAX_FINDINGS], "caution")

    def _table(self, title: str, groups: list[tuple[str, Errors]], footer: str) -> Table:
        header = title, tr("rows"), tr("mean prediction"), tr("mean label"), tr("off by"), tr("in range")
        lines = [
            (
                name,
                format_count(each.rows),
                *map(self._regressor.written, (each.mean_prediction, each.mean_label, each.mae)),
                percent(each.coverage, 0),
            )
            for name, each in groups
        ]
        shown = slice(0 if title else 1, 5 if self.coverage is None else 6)
        return Table(header[shown], [line[shown] for line in lines], "<" if title else ">", footer)


def default_tail(regressor: Regressor) -> float | None:
    return regressor.tail_for(COVERAGE) if regressor.highest_coverage() >= COVERAGE else None


def evaluate(regressor: Regressor, source: Source, decision: DecisionRule, by: str | None = None) -> NumberEvaluation:
    classifier, tail = regressor.classifier, default_tail(regressor)
    if by is not None and not isinstance(by, str):
        raise PusuError(tr("{option} takes the name of one column.", option=option("by")))
    keep = [] if by is None else [source.find(by)]

    def outcomes(scored: ScoredBatch) -> pl.DataFrame:
        numbers = ScoredNumbers(regressor, scored)
        low, high = (np.full(scored.batch.rows, np.nan),) * 2 if tail is None else numbers.interval(tail)
        columns = {"label": numbers.labels, "prediction": numbers.predictions, "weight": scored.targets.weights}
        columns |= {"range": scored.targets.classes, "width": (high - low).astype(np.float32)}
        slack = 1e-9 * np.abs(numbers.labels)  # The ends of a range are stored to ten digits.
        inside = (low - slack <= numbers.labels) & (numbers.labels <= high + slack)
        values = [each.alias("value") for each in scored.batch.kept]
        return pl.DataFrame(columns | {"inside": inside}).with_columns(values)

    parts = list(score_batches(classifier, source, decision, outcomes, labelled=True, keep=keep))
    nothing = pl.DataFrame(schema={"label": pl.Float64, "weight": pl.Float64})
    rows = pl.concat(parts or [nothing], how="vertical_relaxed")
    unlabelled, rows = int(rows["label"].is_nan().sum()), rows.filter(pl.col("weight") > 0)
    if rows.is_empty():
        message = tr('{name} has no rows with a label in "{label}" to evaluate on.')
        raise PusuError(message.format(name=source.name, label=classifier.spec.label))
    if unlabelled:
        note(trn("skipped {count:,} row without a label.", "skipped {count:,} rows without a label.", unlabelled))
    sizes = np.bincount(rows["range"].to_numpy() + 1, rows["weight"].to_numpy(), len(classifier.classes) + 1)[1:]
    by_name = dict(zip(classifier.classes.names, sizes, strict=True))
    warn_if_training_data(classifier, source, by_name, decision)

    (overall,) = _errors_by_group(rows, np.zeros(len(rows), int), regressor.mean).values()
    count = min(MAX_GROUPS, max(len(rows) // MIN_GROUP_ROWS, 1))
    tenths = (rows["prediction"].rank("min").to_numpy().astype(np.int64) - 1) * count // len(rows)
    segments = None
    if keep:
        with captured_warnings():  # Notes on how these cells are read would name a frame that the user never gave.
            names, indices = _segments_of(rows["value"], keep[0], classifier.spec)
        segments = {names[index]: each for index, each in _errors_by_group(rows, indices, regressor.mean).items()}
    return NumberEvaluation(
        **vars(overall),
        label=classifier.spec.label,
        calibration=list(_errors_by_group(rows, tenths, regressor.mean).values()),
        by=keep[0] if keep else None,
        segments=segments,
        _findings=list(_biases(regressor, keep[0], segments, overall)) if segments else [],
        _is_training_data=was_learned(classifier, source, by_name),
        _regressor=regressor,
    )


def _errors_by_group(rows: pl.DataFrame, groups: Ints, learned_mean: float) -> dict[int, Errors]:
    labels, predictions, weights = (rows[name].to_numpy() for name in ("label", "prediction", "weight"))
    sizes = np.bincount(groups, weights)

    def means(values: Floats) -> Floats:
        return ratio(np.bincount(groups, weights * values), sizes)

    mean_labels = labels[0] + means(labels - labels[0])
    errors, guesses, variances = predictions - labels, learned_mean - labels, means((labels - mean_labels[groups]) ** 2)
    r2 = 1 - ratio(means(errors**2), np.where(variances > (1e-12 * mean_labels) ** 2, variances, 0), np.nan)
    widths = means(rows["width"].to_numpy())
    figures = (
        *(mean_labels, means(predictions), means(np.abs(errors)), np.sqrt(means(errors**2)), r2),
        *(means(np.abs(guesses)), np.sqrt(means(guesses**2))),
        *(np.where(np.isnan(widths), np.nan, means(rows["inside"].to_numpy())), widths),
    )
    table = pl.DataFrame(list(figures), nan_to_null=True).fill_nan(None)
    return {index: Errors(as_count(sizes[index]), *table.row(index)) for index in np.flatnonzero(sizes).tolist()}


def _biases(regressor: Regressor, column: str, segments: Mapping[str, Errors], overall: Errors) -> Iterator[str]:
    """A sentence for each segment whose predictions are too high or too low, beyond chance and enough to matter."""
    from statistics import NormalDist

    critical = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / 2 / len(segments))
    for name, each in sorted(segments.items(), key=lambda item: -abs(item[1].mean_prediction - item[1].mean_label)):
        bias = each.mean_prediction - each.mean_label
        least = max(critical * each.rmse / math.sqrt(each.rows), MIN_BIAS_SHARE * overall.mae)
        if each.rows >= MIN_SEGMENT_ROWS and abs(bias) > least:
            too_high = tr("{segment}: predictions are too high by {bias} on average.")
            message = too_high if bias > 0 else tr("{segment}: predictions are too low by {bias} on average.")
            yield message.format(segment=f"{shortened(column)} {shortened(name)}", bias=regressor.written(abs(bias)))
