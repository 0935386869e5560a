"""The part of the report that needs labelled rows: the figures, the confusion, the reliability and the mistakes."""

import heapq
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from pusu.base.errors import option
from pusu.base.formatting import amount, percent
from pusu.base.translation import sentences, tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, posterior_of
from pusu.classifier.scoring import ScoredBatch, answer
from pusu.data.source import Source
from pusu.display.markup import (
    BLUE,
    ORANGE,
    Html,
    card,
    cards,
    filled,
    joined,
    listing,
    matrix,
    name,
    note,
    shaded,
    tag,
)
from pusu.evaluation.evaluation import Evaluation
from pusu.evaluation.metrics import evaluate, threshold_curve
from pusu.explain.explain import explain
from pusu.inspection.html import Section
from pusu.inspection.inspection import short
from pusu.report.charts import FEW_ROWS, reliability_chart
from pusu.report.thresholds import thresholds

MAX_MISTAKES = 5
MAX_NAMED_CLASSES, MAX_MATRIX_CLASSES = 5, 26  # How many classes a matrix's columns can name, and how many it can have.
MAX_LINES = 10


class Mistake(NamedTuple):
    margin: float  # The log odds of the prediction. The probabilities of confident mistakes all round to 1.
    predicted: int
    probability: float
    scored: ScoredBatch


def results(
    classifier: Classifier, source: Source, decision: DecisionRule, positive: int | None
) -> tuple[list[Section], list[Section]]:
    """The sections that open the page, and those that close it."""
    evaluation = evaluate(classifier, source, decision)
    if positive is not None and not evaluation._curve and evaluation.classes[classifier.classes.labels[positive]].rows:
        curve = threshold_curve(classifier, source, decision, positive)
        evaluation = evaluation._with_curve(classifier.classes.labels[positive], curve)
    each = answer(classifier, source, decision, _mistakes, labelled=True)
    mistakes = heapq.nlargest(MAX_MISTAKES, chain.from_iterable(each), key=lambda mistake: mistake.margin)
    reliability = _reliability(evaluation)
    classes, scores = len(evaluation.confusion), _scores(evaluation)
    if classes <= MAX_NAMED_CLASSES:
        details = cards([_matrix(evaluation), reliability, scores])
    else:
        details = joined(
            cards([reliability, scores, _commonest(evaluation)]),
            _matrix(evaluation) if classes <= MAX_MATRIX_CLASSES else "",
        )
    if decision.leave_one_out:
        lead = note(tr("On {rows} rows, each scored as if it were not learned.", rows=amount(evaluation.rows)))
    else:
        lead = note(tr("On {rows} rows.", rows=amount(evaluation.rows)))
    advice = tr("For one class's ROC, precision, recall and lift, give {option}.")
    hint = note(filled(advice, option=tag("code", option("positive").strip("`")))) if positive is None else ""
    opening = [Section(tr("Results"), joined(lead, _figures(evaluation), details, hint)), *thresholds(evaluation)]
    lead = note(tr("The wrong predictions with the highest probability. Check their labels first."))
    return opening, [Section(tr("Mistakes"), joined(lead, *_explained(classifier, mistakes)))] if mistakes else []


def _reliability(evaluation: Evaluation) -> Html:
    """Of the positive class, or else of the likeliest. Where a chart would be one dot, it is a table."""
    if curve := evaluation._curve:
        bins, outcome = curve.calibration(int(np.clip(evaluation.rows // (2 * FEW_ROWS), 1, 10))), tr("observed rate")
        lead = note(filled(tr("For the class {label}."), label=name(short(evaluation.positive))))
    else:
        bins, outcome = (
            [(each.probability, each.accuracy, each.rows) for each in evaluation.calibration],
            tr("accuracy"),
        )
        lead = note(tr("For each row's likeliest class."))
    solid = [probability for probability, _, rows in bins if rows >= FEW_ROWS]
    if not solid or min(solid) > 0.95 * max(solid) - 1e-9:
        lines = [(percent(probability), percent(rate), amount(rows)) for probability, rate, rows in bins[::-1]]
        return card(
            tr("Reliability"), lead, listing((tr("mean probability"), outcome, tr("rows")), lines, "<>>", ruled=True)
        )
    hollow = tr("A hollow dot has fewer than {count} rows.", count=FEW_ROWS) * (len(solid) < len(bins))
    legend = note(sentences(tr("The dashed line is perfect calibration."), hollow))
    return card(tr("Reliability"), lead, reliability_chart(bins, outcome), legend)


def _figures(evaluation: Evaluation) -> Html:
    figures = {
        tr("accuracy"): percent(evaluation.accuracy),
        tr("by always saying the largest class"): percent(evaluation.baseline),
        tr("log loss"): f"{evaluation.log_loss:.3f}",
        "AUC": evaluation.auc is not None and f"{evaluation.auc:.3f}",
        tr("average precision"): evaluation.average_precision is not None and f"{evaluation.average_precision:.3f}",
        tr("calibration error"): percent(evaluation.ece),
        tr("of the rows got an answer"): evaluation.answered < 1 and percent(evaluation.answered),
        tr("cost per row"): evaluation.cost is not None and f"{evaluation.cost:.3g}",
    }
    shown = (tag("div", tag("b", figure), tag("small", what)) for what, figure in figures.items() if figure)
    return tag("div", *shown, kind="figures")


def _commonest(evaluation: Evaluation) -> Html:
    cells = (
        (n, true, predicted_class) for true, row in evaluation.confusion.items() for predicted_class, n in row.items()
    )
    wrong = heapq.nlargest(MAX_LINES, (cell for cell in cells if cell[0] and cell[1] != cell[2]), key=itemgetter(0))
    lines = [(name(short(true)), name(short(predicted_class)), amount(rows)) for rows, true, predicted_class in wrong]
    table = (
        listing((tr("true"), tr("predicted"), tr("rows")), lines, "<<>", ruled=True)
        if lines
        else note(tr("There are none."))
    )
    return card(tr("Commonest confusions"), table)


def _matrix(evaluation: Evaluation) -> Html:
    confusion = evaluation.confusion
    dense, rows = len(confusion) > MAX_NAMED_CLASSES, []
    numbered = dense and any(len(str(label)) > 3 for label in confusion)
    numbers = {label: number for number, label in enumerate(confusion, 1)}
    for true, row in confusion.items():
        cells = [
            shaded(
                (n / (sum(row.values()) or 1)) ** 0.5,
                BLUE if true == predicted_class else ORANGE,
                amount(n) * (n > 0 or not dense),
            )
            for predicted_class, n in row.items()
        ]
        rows.append((joined(name(short(true)), joined(" ", tag("b", numbers[true])) if numbered else ""), cells))
    columns = [tag("b", numbers[label]) if numbered else name(short(label)) for label in next(iter(confusion.values()))]
    table = matrix("", columns, rows, "dense" if dense else "full")
    return card(tr("Confusion matrix"), note(tr("Down: the true class. Across: the prediction.")), table)


def _scores(evaluation: Evaluation) -> Html:
    scores = list(evaluation.classes.items())
    if many := len(scores) > MAX_LINES:
        scores = evaluation._hardest(MAX_LINES)
    lines = ((name(short(label)), amount(s.rows), percent(s.precision), percent(s.recall)) for label, s in scores)
    table = listing((tr("class"), tr("rows"), tr("precision"), tr("recall")), lines, "<>>>", ruled=True)
    return card(tr("The hardest classes") if many else tr("By class"), table)


def _mistakes(scored: ScoredBatch) -> list[Mistake]:
    """The most confident mistakes in a batch, except where the model lacks the true class."""
    scores, targets = scored.scores(), scored.targets
    posterior = posterior_of(scores, scored.batch)
    chosen = scored.decision.decide(posterior)
    rows = np.flatnonzero((chosen >= 0) & (targets.classes >= 0) & (chosen != targets.classes) & (targets.weights > 0))
    own, others = scores[rows, chosen[rows]].clip(min=-1e300), scores[rows]
    others[np.arange(len(rows)), chosen[rows]] = -np.inf
    margins = own - np.logaddexp.reduce(others, axis=1)
    most_confident = np.argsort(-margins, kind="stable")[:MAX_MISTAKES]
    return [
        Mistake(margin, chosen[row], posterior[row, chosen[row]], replace(scored, batch=scored.batch.take([row])))
        for margin, row in zip(margins[most_confident].tolist(), rows[most_confident].tolist(), strict=True)
    ]


def _place(place: str) -> str:
    """A page is handed on, so it names a file without the folders that it was in."""
    place = place.replace("\\", "/").rpartition("/")[2]
    if not (found := re.fullmatch(r"(?:(.*), )?(line|row) (\d+)", place)):
        return place
    file, unit, number = found.groups()
    where = tr("line {number}", number=number) if unit == "line" else tr("row {number}", number=number)
    return tr("{file}, {place}", file=file, place=where) if file else where


def _explained(classifier: Classifier, mistakes: list[Mistake]) -> Iterator[Html]:
    labels = classifier.classes.labels
    for place, (_, predicted, probability, scored) in enumerate(mistakes):
        predicted_class, true = (tag("b", name(short(labels[k]))) for k in (predicted, scored.targets.classes[0]))

        confidence = ">99.9%" if probability > 0.999 else percent(probability)
        message = tr("Predicted {predicted} ({confidence}), but it is {true}")
        mistake = filled(message, predicted=predicted_class, confidence=confidence, true=true)
        summary = tag("summary", mistake, " ", tag("small", _place(scored.batch.place(0))))
        yield tag("details", summary, Html(explain(scored)._repr_html_()), open="open" * (place == 0))
