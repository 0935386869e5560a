"""Measures, on the training sample, which pairs of columns depend on each other within the classes."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.classifier.dependence import Binning, marks_key
from pusu.data.batch import Batch
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Floats, Ints, ratio
from pusu.stats.contingency import g_of_independence
from pusu.training.sample import TrainingSample

MAX_ROWS = 4_000
MAX_CLASSES = 12  # Only the largest classes are measured.
MAX_COLUMNS = 40  # Only the strongest are measured, as the cost grows with the square of their number.
MIN_ROWS = 8  # In a class.
BINS = 6
ROWS_PER_CELL = 3.5
FALSE_ALARM_RATE = 0.02  # A bound on the chance that independent columns give any pair at all.
SPARSE_CORRECTION = 1.1  # With few rows in a cell, G runs this much above its χ² distribution.
MIN_STRENGTH = 0.15
MAX_PAIRS, MAX_TABLED, TABLES_EACH = 30, 4, 2


def with_dependence(classifier: Classifier, sample: TrainingSample) -> Classifier:
    """The model with the dependences that its sample shows. It is unchanged if there is too little to measure."""
    columns = sample.strongest_columns(classifier.spec, MAX_COLUMNS)
    kinds = {column: KINDS[classifier.spec.kinds[column]].variable(column).input_type for column in columns}
    if len(kinds) < 2 or not (groups := _rows_by_class(sample, classifier.spec.label)):
        return classifier
    sides, bins = zip(*(_binned(sample.batch, *column, list(groups.values())) for column in kinds.items()), strict=True)
    counts = _counted(np.array(bins), [len(rows) for rows in groups.values()])
    strengths, gradient = _strengths(counts)
    strengths = strengths.round(2)
    order = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths >= MIN_STRENGTH)]
    names, firsts, seconds, pairs = list(groups), *np.triu_indices(len(kinds), 1), []
    for place, pair in enumerate(order[:MAX_PAIRS]):
        one, two = sides[firsts[pair]], sides[seconds[pair]]
        strongest = np.argsort(-gradient[pair].round(6), kind="stable")[: TABLES_EACH * (place < MAX_TABLED)]
        tables = [
            _stored(names[k], one[k], two[k], counts[pair, k]) for k in sorted(strongest) if gradient[pair, k] > 0
        ]
        pairs.append({"columns": [one[0].column, two[0].column], "strength": float(strengths[pair]), "tables": tables})
    found = {"rows": len(bins[0]), "columns": len(kinds), "found": len(order), "pairs": pairs}
    return replace(classifier, findings={**classifier.findings, "dependence": found})


def without_values(findings: Mapping[str, Any], learned: Mapping[str, Set[str]]) -> Mapping[str, Any]:
    """The findings, less each contingency table that names a category's value which is not among those `learned`."""

    def is_current(columns: list[str], table: Mapping[str, Any]) -> bool:
        sides = zip(columns, table["sides"], strict=True)
        return all(set(side.get("values", ())) <= learned.get(column, set()) for column, side in sides)

    if not (found := findings.get("dependence")):
        return findings
    pairs = [
        pair | {"tables": [each for each in pair["tables"] if is_current(pair["columns"], each)]}
        for pair in found["pairs"]
    ]
    return {**findings, "dependence": found | {"pairs": pairs}}


def _rows_by_class(sample: TrainingSample, label: str) -> dict[str, Ints]:
    """Rows of the sample, each as often as it occurred. A duplicate is no new evidence, so it comes once."""
    codes, names, _ = sample.batch.labels(label)
    weights = np.where(sample.is_duplicated, 1.0, sample.weights) * (codes >= 0)
    sizes = np.bincount(codes.clip(min=0), weights, len(names))
    largest = sorted(np.flatnonzero(sizes >= MIN_ROWS), key=lambda k: (-sizes[k], names[k]))[:MAX_CLASSES]
    step, groups = max(1.0, sizes[largest].sum() / MAX_ROWS), {}
    for k in sorted(largest, key=lambda k: names[k]):
        rows = np.flatnonzero(codes == k)
        ends = np.cumsum(weights[rows])
        if ends[-1] >= MIN_ROWS * step:
            groups[names[k]] = rows[np.searchsorted(ends[:-1], np.arange(step / 2, ends[-1], step))]
    return groups


def _binned(batch: Batch, column: str, kind: str, groups: list[Ints]) -> tuple[list[Binning], Ints]:
    """A binning for each class, and every row's bin in its class's binning, which is `BINS` for a missing value."""
    sides, bins = [], []
    for rows in groups:
        size = min(max(int((len(rows) / ROWS_PER_CELL) ** 0.5), 2), BINS)
        if kind == "category":
            codes, values = batch.categories(column)
            marks, own = _by_value(codes[rows], values, size)
        else:
            marks, own = _by_rank((batch.dates if kind == "date" else batch.numbers)(column)[rows], size)
        sides.append(Binning(column, kind, marks))
        bins.append(own)
    return sides, np.concatenate(bins)


def _by_value(codes: Ints, values: list[str], size: int) -> tuple[list[Any], Ints]:
    """Bins a category by its commonest values. A value with only a row or two is never stored: it may be a name."""
    rows = np.bincount(codes + 1, minlength=1)[1:]
    common = sorted(np.flatnonzero(rows > 2).tolist(), key=lambda code: (-rows[code], values[code]))
    common = common[: size - (np.count_nonzero(rows) > size or len(common) < np.count_nonzero(rows))]
    places = np.append(np.full(len(rows), len(common)), BINS)
    places[common] = np.arange(len(common))
    return [values[code] for code in common], places[codes]


def _by_rank(numbers: Floats, size: int) -> tuple[list[Any], Ints]:
    """Cuts numbers into bins with about equal counts. Equal numbers stay together."""
    missing = np.isnan(numbers)
    ordered = np.sort(numbers[~missing])
    steps = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(steps) >= size:
        steps = np.unique(steps[np.abs(steps - np.arange(1, size)[:, None] * len(ordered) / size).argmin(axis=1)])
    return ordered[steps].tolist(), np.where(missing, BINS, (numbers >= ordered[steps, None]).sum(axis=0))


def _counted(bins: Ints, sizes: list[int]) -> Floats:
    """The contingency tables, as pairs × classes × bins × bins. `bins` is columns × rows."""
    width = BINS + 1
    starts, cells = np.repeat(np.arange(len(sizes)), sizes) * width**2, len(sizes) * width**2
    counts = [
        np.bincount(first + second, minlength=cells)
        for index, first in enumerate(bins * width + starts)
        for second in bins[index + 1 :]
    ]
    return np.array(counts, float).reshape(-1, len(sizes), width, width)[..., :BINS, :BINS]


def _strengths(counts: Floats) -> tuple[Floats, Floats]:
    """Each pair's strength, and how far its G is above chance in each class.

    The strength is Linfoot's √(1 − exp(−2·information)), which for two Gaussians is their correlation, as a share of
    what a copy would get. It is 0 unless the whole table, or its trend alone (which needs fewer rows), is significant.
    """
    first, second = np.einsum("pkab->pka", counts), np.einsum("pkab->pkb", counts)
    rows, g = first.sum(axis=-1), g_of_independence(counts)
    freedom = ((first > 0).sum(axis=-1) - 1).clip(min=0) * ((second > 0).sum(axis=-1) - 1).clip(min=0)
    one, two = (np.arange(BINS) - ratio(side @ np.arange(BINS), rows)[..., None] for side in (first, second))
    spread = (first * one**2).sum(axis=-1) * (second * two**2).sum(axis=-1)
    # Two rare values that meet once make a perfect trend, but no large G.
    trend = np.minimum(ratio(rows * np.einsum("pkab,pka,pkb->pk", counts, one, two) ** 2, spread), g)
    needed = np.sqrt(2 * np.log(len(counts) / FALSE_ALARM_RATE))
    tests = [(g.sum(axis=1) / SPARSE_CORRECTION, freedom.sum(axis=1)), (trend.sum(axis=1), (freedom > 0).sum(axis=1))]
    significant = np.any([_normal_score(*test) >= needed for test in tests], axis=0)
    gradient = np.maximum(g - freedom, trend - (freedom > 0))
    information = np.maximum((g - freedom).sum(axis=1), (trend - (freedom > 0)).sum(axis=1)).clip(min=0)
    most = 2 * np.minimum(*(_x_log_x(rows) - _x_log_x(side).sum(axis=-1) for side in (first, second))).sum(axis=1)
    own, of_copy = (-np.expm1(-ratio(each, rows.sum(axis=1))) for each in (information, most))
    return np.sqrt(ratio(own, of_copy)).clip(max=1) * significant, gradient


def _x_log_x(counts: Any) -> Any:
    return counts * np.log(np.maximum(counts, 1))


def _normal_score(chi_square: Floats, freedom: Ints) -> Floats:
    """The z-score of a χ² statistic, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * freedom.clip(min=1))
    return (np.cbrt(ratio(chi_square, freedom)) - 1 + variance) / np.sqrt(variance)


def _stored(class_name: str, one: Binning, two: Binning, counts: Floats) -> dict[str, Any]:
    observed = np.pad(counts, (0, 1))[: one.size, : two.size].astype(int).tolist()
    sides = [{"kind": side.kind, marks_key(side.kind): side.marks} for side in (one, two)]
    return {"class": class_name, "sides": sides, "observed": observed}
