"""The report's section on one class against the rest: ROC, precision–recall, lift and the table of thresholds."""

from collections.abc import Iterator

import numpy as np

from pusu.base.formatting import percent
from pusu.base.translation import sentences, tr
from pusu.display.markup import Html, card, cards, filled, joined, listing, name, note, paragraph, tag
from pusu.evaluation.evaluation import Evaluation
from pusu.evaluation.thresholds import ThresholdCurve
from pusu.inspection.html import Section
from pusu.inspection.inspection import short
from pusu.report.charts import Coordinate, curve_chart

POINTS = 100  # Of a curve: this many evenly spaced in recall, and as many in the share flagged.
MIN_FLAGGED = 0.005  # The lift of a smaller share of the rows is mostly noise.


def thresholds(evaluation: Evaluation) -> Iterator[Section]:
    if not (curve := evaluation._curve) or not curve.negatives:
        return
    positive = tag("b", name(short(evaluation.positive)))
    flagged = tr(
        "Rows are flagged as {label} from a threshold up. A lower one finds more of them (recall), and is right less "
        "often (precision). The dashed lines are for random guesses."
    )
    dot = tr("The dot is the threshold in use.") * (evaluation.threshold is not None)
    lead = note(paragraph(filled(flagged, label=positive), dot))
    header, lines = evaluation._threshold_table().header, evaluation._threshold_table().rows
    rows = ([tag("b", cell) if line[-1] else cell for cell in line[:-1]] for line in lines)
    table = tag("div", listing(header[:-1], rows, "<>>>>", ruled=True), kind="prose")
    chosen = tag("p", sentences(*evaluation._at_threshold()))
    yield Section(tr("Thresholds"), joined(lead, chosen, cards(_curves(curve, evaluation.threshold)), table))


def _curves(curve: ThresholdCurve, threshold: float | None) -> Iterator[Html]:
    recall, flagged, precision = curve.recall, curve.flagged, curve.precision
    share, false_alarms = curve.positives / (curve.positives + curve.negatives), curve.false_positives / curve.negatives
    steps = np.linspace(0, 1, POINTS + 1)
    shown = np.unique([np.searchsorted(each, steps).clip(1, len(recall) - 1) for each in (recall, flagged)])
    at = [] if threshold is None else [index for index in curve.last_flagged(np.array([threshold])) if index]

    def chart(
        x: Coordinate, y: Coordinate, indices: np.ndarray, at_random: tuple[float, float], step: bool = False
    ) -> Html:
        return curve_chart(x, y, indices, at, at_random, step=step)

    roc = chart(
        Coordinate(tr("false positive rate"), false_alarms),
        Coordinate(tr("recall"), recall),
        np.append(0, shown),
        (0, 1),
    )
    yield card("ROC", note(tr("The area under it is {auc:.3f}.", auc=curve.auc)), roc)
    held = np.append(precision[1], precision[1:])  # At a recall of 0, precision is undefined.
    steps_chart = chart(
        Coordinate(tr("recall"), recall),
        Coordinate(tr("precision"), held),
        np.append(0, shown),
        (share, share),
        step=True,
    )
    message = tr("Average precision is {average:.3f}. The class is {share} of the rows.")
    average = note(message.format(average=curve.average_precision, share=percent(share)))
    yield card(tr("Precision and recall"), average, steps_chart)
    lift = Coordinate(tr("lift"), precision / share, is_share=False)
    lift_chart = chart(
        Coordinate(tr("share of the rows flagged"), flagged), lift, shown[flagged[shown] >= MIN_FLAGGED], (1, 1)
    )
    yield card(tr("Lift"), note(tr("How many times as common the class is among the flagged rows.")), lift_chart)
