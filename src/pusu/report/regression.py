"""The report on a model of a number."""

import heapq
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from pusu.base.errors import PusuError, note, option
from pusu.base.files import PathLike, atomic_write
from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.regressor import Regressor
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.display.blocks import BLUE, GREY, Block, Cards, Chart, Paragraph, Section, caution, headline, remark
from pusu.display.html import render
from pusu.evaluation.monitoring import drift
from pusu.regression.evaluation import NumberEvaluation, evaluate
from pusu.regression.explanation import explain_number
from pusu.regression.inspection import inspect
from pusu.regression.scoring import ScoredNumbers
from pusu.report.drift import drift_section
from pusu.report.examples import _place
from pusu.report.page import _check_request

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def write_number_report(
    regressor: Regressor, path: PathLike, source: Source | None, decision: DecisionRule, examples: int, by: str | None
) -> None:
    _check_request(path, source, decision, examples)
    labelled = source if source and _has_labels(regressor, source) else None
    if (examples or by is not None) and not labelled:
        message = tr("{option} needs DATA: labelled rows to measure.")
        raise PusuError(message.format(option=option("examples" if examples else "by")))
    inspection = inspect(regressor)
    evaluation = evaluate(regressor, labelled, decision, by) if labelled else None
    changes = drift(regressor.classifier, source) if source and not decision.leave_one_out else None
    opening: list[Block] = [inspection.heading(), Paragraph(inspection._expectation())]
    if evaluation:
        opening = [headline(evaluation._headline()), inspection.heading()]
        if evaluation._is_training_data and not decision.leave_one_out:
            opening.append(caution(tr("The model learned these rows, so its errors on new rows will be larger.")))
    if changes and changes.drifted:
        opening.append(caution(changes._heading()))

    about_effects = tr("A column's typical effect is how far it moves a prediction on average, up or down.")
    sections = [
        evaluation and _errors_section(evaluation),
        evaluation
        and evaluation.segments
        and Section(tr("By {column}", column=shortened(evaluation.by)), list(evaluation._segment_blocks()), "segments"),
        changes and drift_section(changes),
        Section(tr("Model"), [remark(about_effects), inspection._column_table(), *inspection._details()], "model"),
        _examples_section(regressor, labelled, decision, examples) if labelled and examples else None,
    ]
    title = tr("What predicts “{label}”", label=shortened(inspection.label))
    page = render("report.html", title=title, opening=opening, sections=[each for each in sections if each])
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _has_labels(regressor: Regressor, source: Source) -> bool:
    label, schema = regressor.classifier.spec.label, regressor.classifier.spec.schema
    batches = source.batches({label: "label"}, schema=schema, title=tr("Reading"))
    if source.has(label) and any((batch.labels(label).codes >= 0).any() for batch in batches):
        return True
    message = tr('{data} has no labels in "{label}", so the page shows its drift, but no errors.')
    note(message.format(data=source.name, label=label))
    return False


def _errors_section(evaluation: NumberEvaluation) -> Section:
    blocks = list(evaluation._error_blocks())
    if len(evaluation.calibration) > 1:
        description = tr("The mean label against the mean prediction, for groups of rows. They should be equal.")
        blocks += [remark(description), Chart(description, partial(_draw_calibration, evaluation))]
    return Section(tr("Errors"), [*blocks, *evaluation._calibration_blocks()], "errors")


def _draw_calibration(evaluation: NumberEvaluation, axes: "Axes") -> None:
    predicted, observed = zip(
        *((each.mean_prediction, each.mean_label) for each in evaluation.calibration), strict=True
    )
    ends = min(*predicted, *observed), max(*predicted, *observed)
    axes.plot(ends, ends, "--", color=GREY, linewidth=1)
    axes.plot(predicted, observed, "o-", color=BLUE)
    axes.set(xlabel=tr("mean prediction"), ylabel=tr("mean label"))


def _examples_section(regressor: Regressor, source: Source, decision: DecisionRule, count: int) -> Section:
    def largest_errors(scored: ScoredBatch) -> list[tuple[float, ScoredBatch]]:
        numbers = ScoredNumbers(regressor, scored)
        errors = np.where(scored.targets.weights > 0, np.abs(numbers.predictions - numbers.labels), 0.0)
        rows = np.argsort(-errors, kind="stable")[:count].tolist()
        return [(errors[row], replace(scored, batch=scored.batch.take([row]))) for row in rows if errors[row]]

    def card(scored: ScoredBatch) -> Section:
        explanation = explain_number(numbers := ScoredNumbers(regressor, scored))
        predicted, true = map(regressor.written, (explanation.prediction, float(numbers.labels[0])))
        title = tr("Predicted {predicted}, but it is {true} ({place})")
        return Section(
            title.format(predicted=predicted, true=true, place=_place(scored.batch.place(0))), explanation._working
        )

    by_batch = score_batches(regressor.classifier, source, decision, largest_errors, labelled=True)
    worst = heapq.nlargest(count, chain.from_iterable(by_batch), key=lambda each: each[0])
    warning = caution(tr("This section quotes rows of the data. Check it before you share the page."))
    return Section(tr("The largest errors"), [warning, Cards([card(each) for _, each in worst], "wide")], "mistakes")
