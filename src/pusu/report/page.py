"""The report: one page that needs no network and runs no script."""

from pathlib import Path

from pusu.base.errors import PusuError, note, option
from pusu.base.files import PathLike, atomic_write
from pusu.base.formatting import shortened
from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, class_of_interest
from pusu.data.source import Source
from pusu.display.blocks import Cards, Section
from pusu.display.html import render
from pusu.evaluation.evaluation import Evaluation
from pusu.evaluation.learned import was_learned
from pusu.evaluation.metrics import evaluate, threshold_curve
from pusu.evaluation.monitoring import drift
from pusu.evaluation.segments import by_segment
from pusu.inspection.inspect import inspect
from pusu.report.drift import drift_section
from pusu.report.examples import MAX_EXAMPLES, examples_section
from pusu.report.model import dependence_section, numbers_section, words_section
from pusu.report.opening import Opening
from pusu.report.rates import rates_section
from pusu.report.results import results_section
from pusu.report.thresholds import thresholds_section


def write_report(
    classifier: Classifier,
    path: PathLike,
    source: Source | None,
    decision: DecisionRule,
    examples: int = 0,
    by: str | None = None,
) -> None:
    _check_request(path, source, decision, examples)
    positive = class_of_interest(classifier, decision)
    labelled = source if source and (decision.leave_one_out or _has_labels(classifier, source)) else None
    if examples and not labelled:
        message = tr("{option} shows the model's worst mistakes, so it needs DATA with labels.")
        raise PusuError(message.format(option=option("examples")))
    if by is not None and not labelled:
        raise PusuError(tr("{option} needs DATA: labelled rows to measure.", option=option("by")))
    evaluation = _evaluated(classifier, labelled, decision, positive) if labelled else None
    changes = drift(classifier, source) if source and not decision.leave_one_out else None
    inspection, profiles = inspect(classifier, decision=decision)
    blanks = {column.name: (classifier.counts.sizes - column.filled_rows).clip(min=0) for column in classifier.columns}

    overview = [Section(tr("Classes"), [inspection._class_table()]), Section(tr("Columns"), inspection._column_table())]
    sections = [
        evaluation and results_section(evaluation),
        evaluation and thresholds_section(evaluation),
        _segments_section(classifier, labelled, decision, by) if labelled and by is not None else None,
        changes and drift_section(changes),
        rates_section(inspection, profiles, blanks, positive),
        Section(tr("Model"), [inspection._heading(), Cards(overview, "wide")], "model"),
        numbers_section(classifier, inspection, profiles, decision),
        inspection._values(),
        words_section(inspection),
        inspection._rules(),
        dependence_section(classifier, inspection),
        examples_section(classifier, labelled, decision, examples) if labelled and examples else None,
    ]
    learned = bool(labelled and evaluation and _is_training_data(classifier, labelled, evaluation))
    opening = Opening(classifier, decision, inspection, profiles, evaluation, learned, changes)
    title = tr("What predicts “{label}”", label=shortened(inspection.label))
    page = render("report.html", title=title, opening=opening.blocks(), sections=[each for each in sections if each])
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _check_request(path: PathLike, source: Source | None, decision: DecisionRule, examples: object) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm", ""):
        message = tr('a report is an HTML page, and "{path}" is not named as one. End its name with .html.', path=path)
        raise PusuError(message)
    if source is None and decision.leave_one_out:
        raise PusuError(tr("{option} needs DATA: the rows that the model learned.", option=option("leave_one_out")))
    check_whole_number("examples", examples, 0, MAX_EXAMPLES)


def _has_labels(classifier: Classifier, source: Source) -> bool:
    label = classifier.spec.label
    batches = source.batches({label: "label"}, title=tr("Reading"))
    if source.has(label) and any((batch.labels(label).codes >= 0).any() for batch in batches):
        return True
    message = tr('{data} has no labels in "{label}", so the page shows its drift, but no accuracy.')
    note(message.format(data=source.name, label=label))
    return False


def _evaluated(classifier: Classifier, source: Source, decision: DecisionRule, positive: int | None) -> Evaluation:
    """Evaluates the model, and adds the positive class's thresholds even if the user named no such class."""
    evaluation = evaluate(classifier, source, decision)
    if positive is None or evaluation._curve:
        return evaluation
    label = classifier.classes.labels[positive]
    if not evaluation.classes[label].rows:
        return evaluation
    return evaluation._with_curve(label, threshold_curve(classifier, source, decision, positive))


def _segments_section(classifier: Classifier, source: Source, decision: DecisionRule, by: str) -> Section:
    found = by_segment(classifier, source, decision, by)
    return Section(tr("By {column}", column=shortened(found.column)), list(found.blocks()), "segments")


def _is_training_data(classifier: Classifier, source: Source, evaluation: Evaluation) -> bool:
    classes = zip(classifier.classes.names, classifier.classes.labels, strict=True)
    return was_learned(classifier, source, {name: evaluation.classes[label].rows for name, label in classes})
