"""The user's constraints on columns: fixed bins, and monotone effects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pusu.base.errors import PusuError, did_you_mean, listed, note, option, warn
from pusu.base.formatting import percent, printable
from pusu.base.translation import tr
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.data.source import open_source
from pusu.data.table import folded
from pusu.kinds.axis import MAX_BINS
from pusu.kinds.category import ranks_of
from pusu.kinds.cells import Ranges, ValueGroups, ValueIndex, natural_key, without_unused
from pusu.kinds.descriptions import bin_names, interval_name
from pusu.kinds.kind import Feature, FeatureSpec
from pusu.kinds.registry import KINDS
from pusu.stats.contingency import g_statistic
from pusu.stats.isotonic import DIRECTIONS, pooled_blocks

MIN_CONTRADICTION_ERRORS = 4.0  # Standard errors. The place of the worst contradiction is chosen among hundreds.
_ORDERED_WORDS = {"false", "true"}, {"no", "yes"}, {"n", "y"}  # For these, the alphabetical order is the natural one.


@dataclass(frozen=True)
class Constraints:
    monotone: Mapping[str, str] = field(default_factory=dict)
    positive: object = None
    bins: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, monotone: Any, positive: object, bins: Any, *, textbook: bool) -> "Constraints":
        """Makes constraints from the options, and checks what can be checked before the data is read."""
        for name, given, example in ("monotone", monotone, {"debt": "increasing"}), ("bins", bins, {"age": [30, 50]}):
            if given is not None and not isinstance(given, Mapping):
                raise PusuError(tr("{option} takes a dict such as {example}.", option=option(name), example=example))
        directions = {str(column): str(way).strip().lower() for column, way in (monotone or {}).items()}
        names = {"monotone": option("monotone"), "positive": option("positive")}
        for column, way in directions.items():
            if way not in DIRECTIONS:
                message = tr('{monotone} takes "increasing" or "decreasing" for "{column}", not "{way}".')
                raise PusuError(message.format(column=column, way=way, **names))
        if directions and positive is None:
            message = tr("{monotone} needs {positive}: the class whose probability may move only that way.")
            raise PusuError(message.format(**names))
        if positive is not None and not directions:
            raise PusuError(tr("in training, {positive} only names the class for {monotone}. Leave it out.", **names))
        if directions and textbook:
            message = tr(
                "{monotone} can't be used with {textbook}, because a textbook model takes its likelihoods straight "
                "from the counts."
            )
            raise PusuError(message.format(textbook=option("textbook"), **names))
        return cls(directions, positive, {str(column): each for column, each in (bins or {}).items()})

    def applied(self, model_spec: ModelSpec, sample: Batch) -> ModelSpec:
        """The spec with the constraints in its settings. A constrained date loses its month, weekday and hour."""
        settings: dict[str, dict[str, Any]] = {}
        for name, bins in self.bins.items():
            column = _constrained_column(model_spec, name, "bins")
            settings[column] = {"bins": _parsed_bins(model_spec, column, bins, sample)}
        for name, direction in self.monotone.items():
            if model_spec.tags:
                raise PusuError(
                    tr(
                        "{option} can't be used when the label holds tags. It needs one class for each row.",
                        option=option("monotone"),
                    )
                )
            column, (_, names, labels) = (
                _constrained_column(model_spec, name, "monotone"),
                sample.labels(model_spec.label),
            )
            if model_spec.kinds[column] == "category" and column not in settings:
                _check_natural_order(column, sample)
            classes = Classes.of(zip(names, labels, strict=True))
            positive = classes.names[classes.index(self.positive, option("positive"))]
            settings[column] = settings.get(column, {}) | {"monotone": direction, "positive": positive}
        # A fitted curve has no bins and no order to constrain.
        kinds = {
            column: "number" if column in settings and kind in ("gaussian", "poisson") else kind
            for column, kind in model_spec.kinds.items()
        }
        features = [
            FeatureSpec(kinds[spec.column], spec.columns, settings[spec.column]) if spec.column in settings else spec
            for spec in model_spec.features
            if spec.column not in settings or model_spec.in_joint(spec)
        ]
        return replace(model_spec, kinds=kinds, features=tuple(features))


def _constrained_column(model_spec: ModelSpec, name: str, asked_by: str) -> str:
    columns = {folded(column): column for column in model_spec.kinds}
    if (column := columns.get(folded(name))) is None:
        message = tr('{option} names "{column}", which is not one of the model\'s features.{hint} Columns: {all}')
        hint = did_you_mean(name, model_spec.kinds)
        raise PusuError(message.format(option=option(asked_by), column=name, hint=hint, all=listed(model_spec.kinds)))
    if not KINDS[model_spec.kinds[column]].is_table:
        message = tr(
            '{option} is for numbers, dates and categories, and "{column}" is of the kind {kind}. Use {other}.'
        )
        other = option("kinds", {column: "category"})
        raise PusuError(
            message.format(option=option(asked_by), column=column, kind=model_spec.kinds[column], other=other)
        )
    return column


def _check_natural_order(column: str, sample: Batch) -> None:
    values = sorted(without_unused(sample.categories(column))[1], key=natural_key)
    words = {value.casefold() for value in values if natural_key(value)[0]}
    if words and not (len(words) == len(values) and any(words <= each for each in _ORDERED_WORDS)):
        message = tr('"{column}" is a category, so {monotone} needs its values from lowest to highest, as in {bins}.')
        bins = option("bins", {column: printable(",".join(values[:8]))})
        raise PusuError(message.format(column=column, monotone=option("monotone"), bins=bins))


def _parsed_bins(model_spec: ModelSpec, column: str, given: Any, sample: Batch) -> list[Any]:
    """Parses bins from a list, or a comma-separated string. Each item is read as a cell of the column would be."""
    items = given.replace("，", ",").split(",") if isinstance(given, str) else given
    items = list(items) if np.iterable(items) else [items]
    groups = [
        list(item) if isinstance(item, list | tuple | set) else item.split("|") if isinstance(item, str) else [item]
        for item in items
    ]
    written = [item.item() if isinstance(item, np.generic) else item for group in groups for item in group]
    names = {"option": option("bins"), "column": column, "given": printable(listed(written))}
    unreadable = PusuError(
        tr('{option} takes values that "{column}" could hold, with commas between, not: {given}', **names)
    )
    if not all(groups) or not 0 < len(groups) < MAX_BINS:
        raise PusuError(tr('{option} takes 1 to {most} values for "{column}".', most=MAX_BINS - 1, **names))
    kind = KINDS[model_spec.kinds[column]]
    try:
        source = open_source([{column: item} for item in written])
        (batch,) = model_spec.batches(source, tr("Loading"), labelled=False)
        cells = kind.read(column, batch)
    except PusuError:
        raise unreadable from None
    if kind.missing(column, batch).any() or (kind.input_type != "category" and len(written) > len(groups)):
        raise unreadable
    if kind.input_type == "category":
        values = iter([cells.values[code] for code in cells.codes])
        return _category_bins(column, [[next(values) for _ in group] for group in groups], sample)
    if (np.diff(cells) <= 0).any():
        message = tr('{option} takes rising numbers for "{column}", without thousands separators, not: {given}')
        raise PusuError(message.format(**names))
    numbers, variable = kind.read(column, sample), kind.variable(column)
    rows = np.bincount(np.searchsorted(cells, numbers[~np.isnan(numbers)], "right"), minlength=len(cells) + 1)
    empty = [name for name, size in zip(bin_names(list(map(variable.written, cells))), rows, strict=True) if not size]
    if empty and rows.any():
        message = tr('"{column}" runs from {low} to {high}, and has no rows in: {bins}. Check {option}.')
        low, high = variable.written(np.nanmin(numbers)), variable.written(np.nanmax(numbers))
        warn(message.format(low=low, high=high, bins=listed(empty), **names))
    return list(cells.tolist())


def _category_bins(column: str, groups: list[list[str]], sample: Batch) -> list[Any]:
    """A category's bins. Single values in their natural order are where bins start. Otherwise each item is a bin."""
    values, named = without_unused(sample.categories(column))[1], [value for group in groups for value in group]
    if len(set(named)) < len(named):
        raise PusuError(
            tr('{option} names a value of "{column}" twice. Give it once.', option=option("bins"), column=column)
        )
    keys = list(map(natural_key, named))
    are_starts = len(named) == len(groups) and all(low < high for low, high in pairwise(keys))
    for value, found, (is_word, *_) in zip(named, ValueIndex(values).find(named), keys, strict=False):
        if found < 0 and (is_word or not are_starts):
            message = tr('{option} names "{value}", which the rows of "{column}" don\'t have.{hint}')
            warn(message.format(option=option("bins"), value=value, column=column, hint=did_you_mean(value, values)))
    bins: list[Any] = named if are_starts else groups
    cells = ValueGroups(KINDS["category"].variable(column), values, ranks_of(values, bins))
    if cells.ranked < cells.size:
        message = tr(
            'these values of "{column}" are in no bin, so each gets a bin of its own, outside the order: {values}.'
        )
        note(message.format(column=column, values=printable(listed(cells.names[cells.ranked :]))))
    elif are_starts and cells.size < len(values):
        note(tr('the bins of "{column}" are: {bins}.', column=column, bins=printable(listed(cells.names))))
    return bins


def warn_of_contradictions(classifier: Classifier) -> None:
    """Warns where the learned rows clearly go against a monotone constraint."""
    if any("monotone" in spec.settings for spec in classifier.spec.features):
        for feature in classifier.features:
            if feature.monotone and (found := max(_reversals(feature), default=None)):
                _warn_of_reversal(classifier, feature, *found[1:])


def _reversals(feature: Feature) -> Iterator[tuple[float, int, int, int]]:
    """For each run of cells whose rates get pooled: the G statistic, start, middle and stop of its clearest split."""
    assert feature.monotone
    positive, sign, rows = feature.monotone
    hits = feature.counts[: len(rows), positive]
    blocks = pooled_blocks(sign * hits / (rows + 1e-9), rows + 1e-9)
    sums = np.vstack([np.zeros(2), np.cumsum(np.column_stack([hits, rows - hits]), axis=0)])
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(blocks)) + 1).tolist(), len(rows)]):
        g = g_statistic(sums[start + 1 : stop] - sums[start], sums[stop] - sums[start + 1 : stop])
        if g.max(initial=0) >= MIN_CONTRADICTION_ERRORS**2:
            yield float(g.max()), start, start + 1 + int(g.argmax()), stop


def _warn_of_reversal(classifier: Classifier, feature: Feature, *bounds: int) -> None:
    assert feature.monotone
    cells, positive = feature.cells, feature.monotone.positive
    counts = np.array([feature.counts[start:stop].sum(axis=0) for start, stop in pairwise(bounds)])
    names: Sequence[str]
    if isinstance(cells, Ranges):
        inner = [bound - 1 for bound in bounds if 0 < bound < cells.size]
        ends = dict(zip(inner, map(cells.variable.written, cells.round_edges(np.array(inner))), strict=True))
        names = [interval_name(ends.get(start - 1), ends.get(stop - 1)) for start, stop in pairwise(bounds)]
    else:
        names = [" | ".join(cells.names[start:stop]) for start, stop in pairwise(bounds)]
    message = tr(
        'the rows contradict {constraint}: the share of "{label}" is {first_rate} where "{column}" is {first}, and '
        "{second_rate} where it is {second}. The model obeys the constraint, so it doesn't reflect this."
    )
    first_rate, second_rate = map(percent, counts[:, positive] / counts.sum(axis=1))
    values = {
        "column": feature.name,
        "label": classifier.classes.labels[positive],
        "first": names[0],
        "second": names[1],
    }
    constraint = option("monotone", {feature.name: feature.spec.settings["monotone"]})
    warn(printable(message.format(constraint=constraint, first_rate=first_rate, second_rate=second_rate, **values)))
