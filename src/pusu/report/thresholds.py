"""The report's section on one class against the rest: ROC, precision–recall, lift and the table of thresholds."""

from collections.abc import Iterator

import numpy as np

from pusu.base.formatting import percent, shortened
from pusu.base.translation import sentences, tr
from pusu.display.blocks import Block, Cards, Section, present, remark
from pusu.evaluation.evaluation import Evaluation
from pusu.evaluation.thresholds import ThresholdCurve
from pusu.report.charts import Coordinate, curve_chart

POINTS = 100  # A curve has this many points evenly spaced in recall, and as many in the share flagged.
MIN_FLAGGED = 0.005  # The lift of a smaller share of the rows is mostly noise.


def thresholds_section(evaluation: Evaluation) -> Section | None:
    if not (curve := evaluation._curve) or not curve.negatives:
        return None
    flagged = tr(
        "A row is flagged as {label} if its probability reaches the threshold. A lower threshold finds more of them "
        "(higher recall), and is right less often (lower precision). The dashed lines are for random guesses.",
        label=shortened(evaluation.positive),
    )
    blocks: list[Block] = [
        remark(sentences(flagged, tr("The dot is the threshold in use.") * (evaluation.threshold is not None))),
        sentences(*evaluation._at_threshold()),
        evaluation._threshold_table(),
        Cards(list(_curves(curve, evaluation.threshold))),
    ]
    return Section(tr("Thresholds"), present(blocks), "thresholds")


def _curves(curve: ThresholdCurve, threshold: float | None) -> Iterator[Section]:
    share, steps = curve.positives / (curve.positives + curve.negatives), np.linspace(0, 1, POINTS + 1)
    recall = Coordinate(tr("recall"), curve.recall)
    flagged = Coordinate(tr("share of the rows flagged"), curve.flagged)
    shown = np.unique([np.searchsorted(each.values, steps).clip(1, len(each.values) - 1) for each in (recall, flagged)])
    at = [] if threshold is None else [index for index in curve.last_flagged(np.array([threshold])).tolist() if index]

    false_alarms = Coordinate(tr("false positive rate"), curve.false_positives / curve.negatives)
    area = remark(tr("The area under it is {auc:.3f}.", auc=curve.auc))
    yield Section("ROC", [area, curve_chart(false_alarms, recall, np.append(0, shown), at, (0, 1))])

    # At a recall of 0, precision is undefined, so the curve starts level.
    precision = Coordinate(tr("precision"), np.append(curve.precision[1], curve.precision[1:]))
    message = tr("Average precision is {average:.3f}. The class is {share} of the rows.")
    average = remark(message.format(average=curve.average_precision, share=percent(share)))
    chart = curve_chart(recall, precision, np.append(0, shown), at, (share, share), step=True)
    yield Section(tr("Precision and recall"), [average, chart])

    lift = Coordinate(tr("lift"), curve.precision / share, is_share=False)
    chart = curve_chart(flagged, lift, shown[flagged.values[shown] >= MIN_FLAGGED], at, (1, 1))
    yield Section(
        tr("Lift"),
        [remark(tr("How many times more common the class is among the flagged rows than among all rows.")), chart],
    )
