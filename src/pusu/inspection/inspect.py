"""Computes an `Inspection` from a model's counts and weights."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pusu.base.errors import PusuError, did_you_mean, listed
from pusu.base.quantities import check_whole_number
from pusu.base.translation import language, sentences, tr
from pusu.classifier.classifier import NEGLIGIBLE_WEIGHT, Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.dependence import Dependence, SparseCell, dependences
from pusu.classifier.summary import Summary
from pusu.data.table import folded
from pusu.inspection.boundaries import decision_ranges
from pusu.inspection.inspection import (
    FEW_CLASSES,
    ColumnImportance,
    DecisionRange,
    DependentPair,
    Inspection,
    OverestimatedCell,
)
from pusu.inspection.likelihoods import likelihood_tables
from pusu.inspection.profiles import Profile, blank_profiles, profiles
from pusu.inspection.top_evidence import top_rules, top_values, top_words

TOP = 8
MAX_PROFILES = 40  # Only the most influential columns are searched for strongest values and thresholds.
MIN_WEIGHT = 0.005  # A weight that shows as 0.00.
FULL_WEIGHTS = 1.99  # The sum of two weights of 1, less rounding.


class InspectionWithProfiles(NamedTuple):
    inspection: Inspection
    profiles: list[Profile]  # The most influential first.


def inspect(
    classifier: Classifier,
    *,
    top: int | None = None,
    columns: Iterable[str] = (),
    likelihoods: bool = False,
    decision: DecisionRule | None = None,
) -> InspectionWithProfiles:
    if top is not None:
        check_whole_number("top", top, 1)
    summary, labels = Summary.of(classifier), classifier.classes.labels
    wanted = _selected_columns(summary, [columns] if isinstance(columns, str) else columns)
    blanks = [each for each in blank_profiles(classifier) if each.name in wanted]
    influence, best = _influential(classifier, wanted, blanks, max(MAX_PROFILES, top or 0))
    texts = [
        each
        for each in classifier.columns
        if each.is_text and each.name in wanted and summary.columns[each.name].weight >= NEGLIGIBLE_WEIGHT
    ]
    ordered = [each for each in best if each.points.numbers is not None and not each.points.dated]
    flips = list(zip(ordered, decision_ranges(classifier, ordered, decision or DecisionRule()), strict=True))
    described = {
        name: ColumnImportance(
            column.kind,
            column.weight,
            influence.get(name),
            column.left_out,
            summary.blanks.get(name),
            name in classifier.columns_with_weight,
            summary.meaning.get(name),
        )
        for name, column in summary.columns.items()
        if name in wanted
    }
    values = (
        [[] for _ in labels]
        if len(labels) < 2
        else top_values([*best, *blanks], len(labels), top or _default_top(len(labels)))
    )
    measured = classifier.findings.get("dependence")
    pairs = [_dependent(classifier, summary, each) for each in dependences(classifier) if wanted & {*each.columns}]
    inspection = Inspection(
        label=summary.label,
        textbook=summary.textbook,
        rows=summary.rows,
        classes=summary.classes,
        class_rows=summary.class_rows,
        expected_accuracy=summary.expected_accuracy,
        columns=dict(sorted(described.items(), key=lambda item: _rank(item[1]))),
        pairs=_pair_weights(classifier, wanted),
        values=dict(zip(labels, values, strict=True)),
        words=dict(zip(labels, top_words(classifier, texts, top or TOP), strict=True)),
        thresholds={profile.feature.name: own for profile, own in flips},
        dependence=pairs if measured else None,
        rules=top_rules(classifier, wanted, top or TOP),
        likelihoods=likelihood_tables(classifier, wanted, top) if likelihoods else None,
        _top=top or TOP,
        _ranges={profile.feature.name: [_written(profile, each) for each in own] for profile, own in flips},
        _weaker=measured["found"] - len(pairs) if measured and len(wanted) == len(summary.columns) else 0,
        _measured=_measured(classifier, measured) if measured else "",
        _trees=summary.trees_line() if len(wanted) == len(summary.columns) else None,
    )
    return InspectionWithProfiles(inspection, best)


def _pair_weights(classifier: Classifier, wanted: set[str]) -> Mapping[str, float]:
    """The weight of each pair that has a wanted column."""
    with language("en"):  # Their names are keys in JSON.
        theirs = {feature.name for feature in classifier.features if wanted & {*feature.spec.columns}}
        return {name: weight for name, weight in Summary.of(classifier).pairs.items() if name in theirs}


def _default_top(classes: int) -> int:
    return 5 if classes <= FEW_CLASSES else 3


def _selected_columns(summary: Summary, names: Iterable[str]) -> set[str]:
    spellings, wanted = {folded(name): name for name in summary.columns}, set()
    for name in names:
        if folded(name) not in spellings:
            absent = tr('the model has no column "{name}".', name=name) + did_you_mean(name, summary.columns)
            raise PusuError(sentences(absent, tr("Columns: {columns}", columns=listed(summary.columns))))
        wanted.add(spellings[folded(name)])
    return wanted or set(summary.columns)


def _influential(
    classifier: Classifier, wanted: set[str], blanks: list[Profile], limit: int
) -> tuple[dict[str, float], list[Profile]]:
    """Each column's influence (the highest of its values', its blanks' and a date's parts'), and the best profiles."""
    influence = {each.spec.column: 0.0 for each in classifier.columns if each.input_type not in ("text", "vector")}
    influence |= {each.name: each.influence for each in blanks if each.name in influence}
    best: list[Profile] = []
    for profile in profiles(classifier):
        if (column := profile.feature.spec.column) in wanted:
            influence[column] = max(influence[column], profile.influence)
            best = sorted([*best, profile], key=lambda each: (-influence[each.feature.spec.column], -each.influence))[
                :limit
            ]
    return influence, best


def _rank(column: ColumnImportance) -> tuple[bool, float]:
    return bool(column.left_out), -(column.weight if column.influence is None else column.influence)


def _written(profile: Profile, decision_range: DecisionRange) -> tuple[str | None, str | None]:
    low, high = (None if end is None else profile.written(end) for end in (decision_range.low, decision_range.high))
    return low, high


def _dependent(classifier: Classifier, summary: Summary, pair: Dependence) -> DependentPair:
    one, two = (summary.columns[name].weight for name in pair.columns)
    paired = any(
        {*feature.spec.columns} == {*pair.columns} and summary.pairs.get(feature.name, 0) > MIN_WEIGHT
        for feature in classifier.features
    )
    labels = dict(zip(classifier.classes.names, classifier.classes.labels, strict=True))
    worst = (
        max(table.sparse_cells(), key=_chi_squared, default=None) for table in pair.tables if table.class_name in labels
    )
    cells = sorted(filter(None, worst), key=_chi_squared, reverse=True)
    overrated = [OverestimatedCell(labels[cell.class_name], cell.bins, cell.observed, cell.expected) for cell in cells]
    lowered = one + two < FULL_WEIGHTS
    return DependentPair(
        pair.columns, pair.strength, "pair" if paired else "lower weights" if lowered else "none", (one, two), overrated
    )


def _chi_squared(cell: SparseCell) -> float:
    return (cell.expected - cell.observed) ** 2 / cell.expected


def _measured(classifier: Classifier, measured: Mapping[str, Any]) -> str:
    columns = sum(not each.is_text for each in classifier.columns)
    if measured["columns"] < columns:
        return tr("{rows:,} training rows and the {columns} strongest columns", **measured)
    return tr("{rows:,} training rows", **measured)
