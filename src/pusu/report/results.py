"""The report's section on labelled rows: the figures, the confusion matrix and the reliability."""

from dataclasses import replace

import numpy as np

from pusu.base.errors import option
from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import sentences, tr
from pusu.display.blocks import Cards, Section, Shaded, Table, present, remark
from pusu.evaluation.evaluation import Evaluation
from pusu.report.charts import FEW_ROWS, reliability_chart

MAX_NAMED_CLASSES, MAX_MATRIX_CLASSES = 5, 26  # How many classes a matrix's columns can name, and how many it can have.
MAX_LINES = 10


def results_section(evaluation: Evaluation) -> Section:
    classes, whole = len(evaluation.confusion), len(evaluation.classes) <= MAX_LINES
    scores = evaluation._class_table(MAX_LINES)
    scores = replace(scores, header=(tr("class"), *scores.header[1:]))
    by_class = Section(tr("By class") if whole else tr("The hardest classes"), [scores])
    if classes <= MAX_NAMED_CLASSES:
        cards, wide = [_confusion(evaluation), by_class, _reliability(evaluation)], None
    else:
        cards = [
            by_class,
            Section(tr("Commonest confusions"), [evaluation._commonest_mistakes()]),
            _reliability(evaluation),
        ]
        wide = _confusion(evaluation) if classes <= MAX_MATRIX_CLASSES else None
    advice = tr("For one class's ROC, precision, recall and lift, give {option}.", option=option("positive"))
    blocks = evaluation._figures(), Cards(cards), wide, remark(advice) if evaluation.positive is None else None
    return Section(tr("Results"), present(blocks), "results")


def _confusion(evaluation: Evaluation) -> Section:
    """The confusion matrix. With more than a few classes, its columns are numbered and zeros are left blank."""
    table = evaluation._confusion_matrix()
    header, rows = table.header[1:], table.rows
    if len(rows) > MAX_NAMED_CLASSES:
        rows = [[replace(c, text="") if isinstance(c, Shaded) and c.text == "0" else c for c in row] for row in rows]
        if any(len(str(label)) > 3 for label in evaluation.confusion):
            numbers = {label: number for number, label in enumerate(evaluation.confusion, 1)}
            header = [numbers[label] for label in next(iter(evaluation.confusion.values()))]
            rows = [[f"{name} {number}", *cells] for number, (name, *cells) in enumerate(rows, 1)]
    axes = remark(tr("Down: the true class. Across: the prediction."))
    return Section(tr("Confusion matrix"), [axes, Table(("", *header), rows)])


def _reliability(evaluation: Evaluation) -> Section:
    """The calibration of the positive class, or else of the likeliest. It is a table if a chart would be one dot."""
    if curve := evaluation._curve:
        bins, outcome = curve.calibration(int(np.clip(evaluation.rows // (2 * FEW_ROWS), 1, 10))), tr("observed rate")
        lead = remark(tr("For the class {label}.", label=shortened(evaluation.positive)))
    else:
        bins, outcome = [(b.probability, b.accuracy, b.rows) for b in evaluation.calibration], tr("accuracy")
        lead = remark(tr("For each row's likeliest class."))
    solid = [probability for probability, _, rows in bins if rows >= FEW_ROWS]
    if not solid or min(solid) > 0.95 * max(solid) - 1e-9:
        lines = [(percent(probability), percent(rate), format_count(rows)) for probability, rate, rows in bins[::-1]]
        return Section(tr("Reliability"), [lead, Table((tr("mean probability"), outcome, tr("rows")), lines)])
    hollow = tr("A hollow dot has fewer than {count} rows.", count=FEW_ROWS) * (len(solid) < len(bins))
    legend = remark(sentences(tr("The dashed line is perfect calibration."), hollow))
    return Section(tr("Reliability"), [lead, reliability_chart(bins, outcome), legend])
