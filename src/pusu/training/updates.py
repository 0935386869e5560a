"""Learning, forgetting and merging. They change the counts, and keep everything else."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import numpy as np

from pusu.base.errors import Note, PusuError, PusuWarning, listed, note, option, warn
from pusu.base.formatting import format_count
from pusu.base.translation import tr, trn
from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import Counts, sum_counts
from pusu.classifier.history import History, digest, stale_weights_warning
from pusu.classifier.spec import ModelSpec
from pusu.classifier.tags import Tagger, check_tags, one_vs_rest_counts, tag_names
from pusu.data.table import folded
from pusu.kinds.axis import Axis, by_hash
from pusu.kinds.descriptions import as_written
from pusu.kinds.features import FEATURES
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.registry import KINDS
from pusu.stats.count_table import CountTable, NegativeCount
from pusu.stats.grid import Bins
from pusu.training import diagnostics
from pusu.training.dependence import without_values

MIN_EXPECTED_NEW_CELLS = 12


class NewClassNote(Note):
    """An update has brought a class or a tag that the model didn't have."""


class StaleWeightsWarning(PusuWarning):
    """The counts have changed so much that the weights should be fitted again."""


def like(model: Classifier, model_spec: ModelSpec, counts: Counts) -> Classifier:
    """A model with other counts, but the given model's weights and grids."""
    tables = tuple(
        {
            name: table.coarsened(max(table.dropped or 0, old[name].dropped or 0)) if old[name].dropped else table
            for name, table in new.items()
        }
        for old, new in zip(model.counts.tables, counts.tables, strict=True)
    )
    return _with_counts(History(None, {}).kept_in(replace(model, spec=model_spec)), replace(counts, tables=tables))


def learn(model: Classifier, counts: Counts, name: str) -> Classifier:
    """The model with the counts added. `name` names their data in messages."""
    pairs = zip(counts.classes.names, counts.classes.labels, strict=True)
    if new := [f'"{label}"' for own, label in pairs if own not in model.classes.names]:
        count, names = len(new), listed(new)
        if isinstance(model, Tagger):
            message = trn(
                "new to the model: the tag {names}.", "new to the model: the tags {names}.", count, names=names
            )
        else:
            message = trn(
                "new to the model: the class {names}.", "new to the model: the classes {names}.", count, names=names
            )
        warn(message, NewClassNote)
    history, batch, rows = _history(model), digest(counts), replace(model, counts=counts).rows
    # A single row is not warned about, as it may well come twice.
    if not new and rows > 1 and (history.has_learned(batch) or _has_nothing_new(model, counts)):
        message = tr(
            "the model seems to have learned the rows of {name} already, and now counts them twice. If you didn't "
            "intend that, run forget on them once."
        )
        warn(message.format(name=name))
    return _with_counts(history.with_batch(batch, rows).kept_in(model), model.counts + counts)


def _history(model: Classifier) -> History:
    history = History.of(model)
    return history if history.batches else History(digest(model.counts), {})


def _has_nothing_new(model: Classifier, counts: Counts) -> bool:
    """Whether the model has every count already, though new rows would bring many that it lacks.

    A new row brings about as many as a learned row has to itself, by the estimate of Good and Turing.
    """
    pairs = [
        (ours[name], theirs[name])
        for ours, theirs in zip(model.counts.tables, counts.within(model.classes).tables, strict=True)
        for name in ours
        if not (ours[name].signed or ours[name].partial or ours[name].dropped)
    ]
    if any((ours.at(theirs.cells) < theirs.counts * (1 - 1e-9)).any() for ours, theirs in pairs):
        return False
    single_cells = max((np.count_nonzero(ours.counts == 1) for ours, _ in pairs), default=0)
    return bool(min(single_cells / model.rows, 1) * replace(model, counts=counts).rows >= MIN_EXPECTED_NEW_CELLS)


def forget(model: Classifier, counts: Counts, name: str) -> Classifier:
    """The model with the counts subtracted. `name` names their data in messages."""
    if isinstance(model, Tagger):
        for tag in dict.fromkeys(tag_names(counts) + model.tags):
            _without(model.model_of(tag), one_vs_rest_counts(counts, tag), name)
    left = model.counts - counts if isinstance(model, Tagger) else _without(model, counts, name)
    if not left.classes:
        message = tr("forgetting {name} would leave no rows at all. Nothing was changed. Train a new model instead.")
        raise PusuError(message.format(name=name))
    features = zip(model.spec.features, model.counts.tables, strict=True)
    if any(table.partial for spec, tables in features if spec.kind not in KINDS for table in tables.values()):
        warn(
            tr(
                "the model's interactions or blanks have not counted all of its rows, as happens when models that "
                "were trained separately are merged. So forgetting is not exact, and may cost much accuracy. Run "
                "train again on the rows that remain."
            )
        )
    history = _history(model).with_batch(digest(counts), -replace(model, counts=counts).rows)
    return _with_counts(history.kept_in(model), left)


def _without(model: Classifier, counts: Counts, name: str) -> Counts:
    try:
        left = model.counts - counts
        if _impossible(model, counts):
            raise NegativeCount
    except NegativeCount:
        message = tr(
            "{name} has rows that the model never learned: {cause}. Nothing was changed. Give the rows exactly as "
            "they were learned."
        )
        raise PusuError(message.format(name=name, cause=_shortfall(model, counts))) from None
    return left


def merge(models: Sequence[Classifier], names: Sequence[str]) -> Classifier:
    # Between models of one size, their content decides, so that the order in which they are given doesn't.
    largest = max(range(len(models)), key=lambda index: (models[index].rows, _digest(models[index])))
    base = models[largest]
    for model, name in zip(models, names, strict=True):
        if difference := _difference(models[0].spec, model.spec) or _difference_in_settings(models[0], model):
            raise PusuError(
                tr(
                    "{first} and {second} can't be merged: {difference}. Train the second again, and give the first "
                    "to {like}.",
                    first=names[0],
                    second=name,
                    difference=difference,
                    like=option("like"),
                )
            )
    if base.weights and not all(base.weights.same(model.weights) for model in models):
        message = tr(
            "the models were trained separately. The result has the interactions and weights of the largest, {name}."
        )
        note(message.format(name=names[largest]))
    others = [_aligned(model, base) for index, model in enumerate(models) if index != largest]
    history = _history(base)
    for counts in others:
        history = history.with_batch(digest(counts), replace(base, counts=counts).rows)
    return _with_counts(history.kept_in(base), sum_counts([base.counts, *others]))


def _digest(model: Classifier) -> bytes:
    return blake2b(model.weights.by_class.tobytes()).digest() if model.weights else b""


def _with_counts(model: Classifier, counts: Counts) -> Classifier:
    result = _without_forgotten_values(replace(model, counts=counts, estimate=None))
    if isinstance(model, Tagger):
        check_tags(counts, model.spec.label)
    diagnostics.warn_about_counts(result, updated=True)
    if staleness := stale_weights_warning(result):
        warn(staleness, StaleWeightsWarning)
    return result


def _shortfall(model: Classifier, counts: Counts) -> str:
    """Says which count would go below zero."""
    classes = model.classes | counts.classes
    ours, theirs = model.counts.within(classes), counts.within(classes)
    if grid := theirs.label.get("grid"):
        known = ours.label["grid"]
        grid = grid.coarsened(max(known.dropped or 0, grid.dropped or 0))
        for key in grid.keys[grid.by_key(known.at(grid.cells)) < grid.key_totals * (1 - 1e-9)][:1]:
            number = as_written(
                float(Bins.of(CountTable(key[None], np.ones(1), dropped=grid.dropped), 1, 1).learned[0])
            )
            return tr('too few of the learned rows have {number} in "{label}"', number=number, label=model.spec.label)
    for k in np.flatnonzero(theirs.sizes > ours.sizes * (1 + 1e-9))[:1]:
        message = tr('it has more rows of "{label}" than the model ({theirs} against {ours})')
        return message.format(
            theirs=format_count(theirs.sizes[k]), label=classes.labels[k], ours=format_count(ours.sizes[k])
        )
    for spec, old, new in zip(model.spec.features, ours.tables, theirs.tables, strict=True):
        for name, table in new.items():
            try:
                old[name] - table
            except NegativeCount as error:
                key, k = error.args
                what = (
                    tr("a value")
                    if table.vocabulary is None
                    else f'"{table.spelled()[int(np.searchsorted(table.keys, key))]}"'
                )
                message = tr('the count of {value} in "{column}" for the class "{label}" would go below 0')
                return message.format(value=what, column=spec.column, label=classes.labels[k])
    return _impossible(model, counts) or tr("a count would go below 0")


def _impossible(model: Classifier, counts: Counts) -> str | None:
    """Why no rows could give what is left, though no count in it is negative."""
    ours, theirs = model.counts, counts.within(model.classes)
    for spec, counted, forgotten in zip(model.spec.features, ours.tables, theirs.tables, strict=True):
        if fault := FEATURES[spec.kind].forgetting_fault(counted, forgotten, ours.sizes - theirs.sizes):
            return fault[1].format(column=f'"{spec.column}"', label=f'"{model.classes.labels[fault[0]]}"')
    return None


def _difference(ours: ModelSpec, theirs: ModelSpec) -> str | None:
    if ours.mode.no_interactions != theirs.mode.no_interactions:
        return tr("only one was trained with {option}", option=option("no_interactions", True))
    if ours.mode != theirs.mode:
        same_mode = ours.mode.textbook == theirs.mode.textbook
        return tr("their smoothing or variance differs") if same_mode else tr("only one is a textbook model")
    if (ours.has_all_tags, ours.tag) != (theirs.has_all_tags, theirs.tag):
        return tr("only one has tags") if ours.tag == theirs.tag else tr("they are not for the same tag")
    if folded(ours.label) != folded(theirs.label):
        return tr('one predicts "{first}" and the other "{second}"', first=ours.label, second=theirs.label)
    if ours.edges != theirs.edges:
        if ours.edges is None or theirs.edges is None:
            return tr("only one predicts a quantity")
        return tr('they cut "{label}" into different bins', label=ours.label)
    first, second = ({folded(name): kind for name, kind in model_spec.kinds.items()} for model_spec in (ours, theirs))
    if first == second:  # Counts of grams can't be added to counts of kilograms.
        units = [
            {folded(name): each.schema.format_of(name).unit or "" for name in each.kinds} for each in (ours, theirs)
        ]
        first, second = ({name: each[name] for name in first if units[0][name] and units[1][name]} for each in units)
    differing = (
        tr(
            '"{column}" is {first} in the first and {second} in the second',
            column=name,
            first=first.get(name, tr("unused")),
            second=second.get(name, tr("unused")),
        )
        for name in first | second
        if first.get(name) != second.get(name)
    )
    return listed(differing, 3)


def _difference_in_settings(ours: Classifier, theirs: Classifier) -> str | None:
    first, second = (
        {
            (folded(spec.column), spec.kind): FEATURES[spec.kind].required_to_merge(spec, tables)
            for spec, tables in zip(model.spec.features, model.counts.tables, strict=True)
        }
        for model in (ours, theirs)
    )
    for name, kind in first | second:
        one, other = (each.get((name, kind), tr("no {kind}", kind=tr(kind))) for each in (first, second))
        if one and other and one != other:
            return tr('"{column}" has {one} in the first and {other} in the second', column=name, one=one, other=other)
    return None


def _aligned(model: Classifier, base: Classifier) -> Counts:
    """A model's counts in the order of another's features. It has none for a feature that it didn't choose alike."""

    def identity(spec: FeatureSpec) -> str:
        return repr((spec.kind, [folded(name) for name in spec.columns], FEATURES[spec.kind].counted_settings(spec)))

    counted = dict(zip(map(identity, model.spec.features), model.counts.tables, strict=True))
    empty = CountTable(np.empty(0, np.int64), np.empty(0), partial=True)
    tables = (
        counted.get(identity(spec)) or dict.fromkeys(names, empty)
        for spec, names in zip(base.spec.features, base.counts.tables, strict=True)
    )
    return replace(model.counts, tables=tuple(tables))


def _without_forgotten_values(model: Classifier) -> Classifier:
    """Removes the spellings of values that are no longer counted from the interactions and the findings."""
    learned = {
        spec.column: by_hash(tables[KINDS[spec.kind].filled_table].spelled())
        for spec, tables in zip(model.spec.features, model.counts.tables, strict=True)
        if model.spec.in_joint(spec) and KINDS[spec.kind].input_type == "category"
    }

    def respelled(spec: FeatureSpec) -> FeatureSpec:
        if "axes" not in spec.settings:
            return spec
        axes = zip(spec.columns, spec.settings["axes"], strict=True)
        settings = [Axis.respelled(axis, learned[column]) if column in learned else axis for column, axis in axes]
        return replace(spec, settings={**spec.settings, "axes": settings})

    findings = without_values(model.findings, {column: set(values.values()) for column, values in learned.items()})
    return replace(model, spec=model.spec.with_features(map(respelled, model.spec.features)), findings=findings)
