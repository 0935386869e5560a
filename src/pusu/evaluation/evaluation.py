"""How well a model does on labelled rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import tr, trn
from pusu.classifier.calibration import DOMINANT_SHARE
from pusu.classifier.classes import Label
from pusu.display.blocks import BLUE, ORANGE, Block, Figure, Figures, Paragraph, Shaded, Table
from pusu.display.result import Result
from pusu.evaluation.segments import Segment, Segmentation
from pusu.evaluation.thresholds import OperatingPoint, ThresholdCurve, interval_text
from pusu.stats.arrays import as_count

MAX_MATRIX_CLASSES = 12
MAX_LINES = 30
MAX_MISTAKES = 10


@dataclass(frozen=True)
class ClassScore:
    rows: float
    precision: float | None  # None if the class was never predicted.
    recall: float | None  # None if no row had it.
    f1: float | None  # The harmonic mean of the two. None if both are.

    @classmethod
    def of(cls, true: float, predicted: float, correct: float) -> "ClassScore":
        """Makes a score from the counts of rows that have a class or tag, that are predicted to, and that are both."""
        precision, recall = share_or_none(correct, predicted), share_or_none(correct, true)
        return cls(as_count(float(true)), precision, recall, share_or_none(2 * correct, true + predicted))


@dataclass(frozen=True)
class CalibrationBin:
    """The rows whose likeliest class had a probability from `low` to `high`."""

    low: float
    high: float
    rows: float
    probability: float  # On average.
    accuracy: float


@dataclass(frozen=True)
class Evaluation(Result):
    rows: float
    accuracy: float | None  # Among the rows that got a prediction.
    log_loss: float
    auc: float | None  # Each class against the rest, averaged.
    ece: float  # Expected calibration error: |probability − accuracy|, averaged over the bins by their rows.
    baseline: float  # The share of the largest class.
    answered: float  # The share of rows at or above the minimum probability.
    cost: float | None  # For each answered row, if costs were given.
    classes: Mapping[Label, ClassScore]
    confusion: Mapping[Label, Mapping[Label, float]]  # True class, then predicted. Past 100 classes, without zeros.
    calibration: tuple[CalibrationBin, ...]
    positive: Label | None = None  # The class that was set against the rest. The fields below are for it.
    average_precision: float | None = None
    threshold: float | None = None  # Given or chosen. The predictions counted above use it.
    thresholds: tuple[OperatingPoint, ...] = ()
    macro_f1: float | None = None  # The mean over the classes that occurred or were predicted.
    min_probability: float | None = None  # Given, or chosen for an accuracy. Less likely predictions are left out.
    segments: Mapping[str, Segment] = field(default_factory=dict)  # For each value of the column `by`.
    segment_findings: tuple[str, ...] = ()  # A sentence for each figure in which a segment does clearly worse.
    _segmentation: Segmentation | None = field(default=None, repr=False, compare=False)
    _curve: ThresholdCurve | None = field(default=None, repr=False, compare=False)

    def _with_curve(self, positive: Label, curve: ThresholdCurve) -> "Evaluation":
        points = curve.table(self.threshold)
        return replace(
            self, positive=positive, average_precision=curve.average_precision, thresholds=points, _curve=curve
        )

    def _with_segments(self, found: Segmentation) -> "Evaluation":
        return replace(self, segments=found.segments, segment_findings=tuple(found.findings), _segmentation=found)

    def _hardest(self, limit: int) -> list[tuple[Label, ClassScore]]:
        """The classes with the lowest recall, among those that have rows."""
        scores = [(label, score) for label, score in self.classes.items() if score.rows]
        return sorted(scores, key=lambda item: (item[1].recall, -item[1].rows))[:limit]

    def _blocks(self) -> Iterator[Block]:
        yield self._figures()
        yield self._class_table(MAX_LINES)
        yield self._confusion_matrix() if len(self.confusion) <= MAX_MATRIX_CLASSES else self._commonest_mistakes()
        yield self._calibration_table()
        if self.thresholds:
            yield self._threshold_table()
        if outcome := [*self._at_threshold(), *self._at_min_probability()]:
            yield Paragraph(outcome)
        if self._segmentation:
            yield from self._segmentation.blocks()

    def _figures(self) -> Figures:
        figures = [Figure(tr("Rows"), format_count(self.rows))]
        if self.answered < 1:
            figures.append(Figure(tr("Answered"), percent(self.answered), tr("accuracy counts only these rows")))
        figures += self._rare_class_figures()
        baseline = tr("the largest class is {share}", share=percent(self.baseline))
        figures += [
            Figure(tr("Accuracy"), percent(self.accuracy), baseline),
            Figure(tr("Macro F1"), _decimal(self.macro_f1)),
            Figure(tr("Log loss"), _decimal(self.log_loss)),
            Figure("AUC", _decimal(self.auc)),
        ]
        if self._curve:
            share = percent(self._curve.positives / self.rows)
            remark = tr("{label} is {share} of the rows", label=self.positive, share=share)
            figures.append(Figure(tr("Average precision"), _decimal(self.average_precision), remark))
        figures.append(Figure(tr("Calibration error"), percent(self.ece)))
        if self.cost is not None:
            figures.append(Figure(tr("Cost per row"), f"{self.cost:.3g}"))
        return Figures(figures)

    def _rare_class_figures(self) -> list[Figure]:
        """The second largest class's recall and precision, if one class is so large that accuracy misleads."""
        by_size = sorted(self.classes.items(), key=lambda item: -item[1].rows)
        if self.baseline < DOMINANT_SHARE or len(by_size) < 2 or not by_size[1][1].rows:
            return []
        label, score = (self.positive, self.classes[self.positive]) if self.positive is not None else by_size[1]
        share = tr("{label} is {share} of the rows", label=label, share=percent(score.rows / self.rows))
        return [
            Figure(tr("Recall of {label}", label=label), percent(score.recall), share),
            Figure(tr("Precision of {label}", label=label), percent(score.precision)),
        ]

    def _class_table(self, limit: int) -> Table:
        whole = len(self.classes) <= limit
        scores = list(self.classes.items()) if whole else self._hardest(limit)
        heading = tr("class") if whole else tr("the {count} hardest classes", count=len(scores))
        lines = [
            (label, format_count(score.rows), percent(score.precision), percent(score.recall), _decimal(score.f1))
            for label, score in scores
        ]
        return Table((heading, tr("rows"), tr("precision"), tr("recall"), "F1"), lines)

    def _confusion_matrix(self) -> Table:
        def cells(true: Label, row: Mapping[Label, float]) -> Iterator[Shaded]:
            for predicted, rows in row.items():
                strength = (rows / (sum(row.values()) or 1)) ** 0.5
                yield Shaded(format_count(rows), strength, BLUE if true == predicted else ORANGE)

        columns = (shortened(str(label)) for label in next(iter(self.confusion.values())))
        lines = [(shortened(str(true)), *cells(true, row)) for true, row in self.confusion.items()]
        return Table((tr("true \\ predicted"), *columns), lines)

    def _commonest_mistakes(self) -> Block:
        cells = [(t, p, rows) for t, row in self.confusion.items() for p, rows in row.items() if rows and t != p]
        commonest = sorted(cells, key=lambda cell: -cell[2])[:MAX_MISTAKES]
        lines = [(true, predicted, format_count(rows)) for true, predicted, rows in commonest]
        header = tr("commonest mistakes: true"), tr("predicted"), tr("rows")
        return Table(header, lines, "<<") if lines else tr("No mistakes.")

    def _calibration_table(self) -> Table:
        span = tr("{low:.0%} to {high:.0%}")
        lines = [
            (
                span.format(low=each.low, high=each.high),
                format_count(each.rows),
                *map(percent, (each.probability, each.accuracy)),
            )
            for each in reversed(self.calibration)
        ]
        return Table((tr("top probability"), tr("rows"), tr("mean"), tr("accuracy")), lines)

    def _threshold_table(self) -> Table:
        lines = [
            (
                f"{each.threshold}",
                *map(percent, (each.flagged, each.precision, each.recall)),
                "-" if each.lift is None else f"{each.lift:.1f}",
                "←" * (each.threshold == self.threshold),
            )
            for each in self.thresholds
        ]
        header = tr("threshold"), tr("flagged"), tr("precision"), tr("recall"), tr("lift"), ""
        return Table(header, lines, marked=[index for index, line in enumerate(lines) if line[-1]])

    def _at_threshold(self) -> list[str]:
        """Sentences on the threshold that was given or chosen."""
        if self._curve is None or self.threshold is None:
            return []
        point, positives = self._curve.at(self.threshold), self._curve.positives
        hits, flagged = point.true_positives, point.true_positives + point.false_positives
        outcome = trn(
            "The threshold {threshold} flags {rows} row, with {hits} of the {positives} that are {label}.",
            "The threshold {threshold} flags {rows} rows, with {hits} of the {positives} that are {label}.",
            flagged,
            threshold=self.threshold,
            rows=format_count(flagged),
            hits=format_count(hits),
            positives=format_count(positives),
            label=self.positive,
        )
        recall = interval_text(hits, positives)
        if not flagged:
            return [outcome, tr("On new rows, expect a recall of {recall} (95% intervals).", recall=recall)]
        expected = tr("On new rows, expect a recall of {recall}, and a precision of {precision} (95% intervals).")
        return [outcome, expected.format(recall=recall, precision=interval_text(hits, flagged))]

    def _at_min_probability(self) -> list[str]:
        """Sentences on the minimum probability that was given or chosen."""
        if self.min_probability is None or self.accuracy is None:
            return []
        rows = self.rows * self.answered
        outcome = tr(
            "With a minimum probability of {minimum}, {share} of the rows are answered, and {accuracy} of those are "
            "right.",
            minimum=self.min_probability or 0,
            share=percent(self.answered),
            accuracy=percent(self.accuracy),
        )
        expected = tr("On new rows, expect an accuracy of {range} among those answered (95% interval).")
        return [outcome, expected.format(range=interval_text(self.accuracy * rows, rows))]


def _decimal(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def share_or_none(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
