"""Everything that a model has counted. Streaming, Dask, learn, forget and merge all add or subtract these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import add, sub
from typing import Protocol, cast

import numpy as np

from pusu.base.cached import PicklesFieldsOnly, cached
from pusu.base.errors import PusuError
from pusu.base.parallel import even_slices, parallel_imap, parallel_map
from pusu.base.translation import tr
from pusu.classifier.classes import Classes, row_weights
from pusu.classifier.spec import ALL_ROWS, ModelSpec
from pusu.data.batch import Batch
from pusu.data.limits import MAX_CLASSES
from pusu.data.source import Source
from pusu.kinds.chunks import chunks as spans_of
from pusu.kinds.features import FEATURES
from pusu.kinds.kind import FeatureSpec
from pusu.stats.arrays import Floats, Ints
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.moments import count_moments
from pusu.stats.targets import Targets

MANY_CELLS = 5_000_000  # Beyond this, partial sums are added sooner, and one table at a time, to save memory.
UNWEIGHTED_ROWS = 1 << 17  # In a chunk. `MAX_ROWS` binds only weights and texts, and fewer chunks are quicker to add.

ExtraCounter = Callable[[Batch, Targets], Tables]  # Counts something that is no feature, in the same pass.


class FoldAssigner(Protocol):
    """Gives each row one of `len(self)` folds, by one column."""

    @property
    def column(self) -> str: ...

    def __len__(self) -> int: ...

    def __call__(self, batch: Batch) -> Ints: ...


@dataclass(frozen=True, eq=False)
class Counts(PicklesFieldsOnly):
    classes: Classes
    rows: CountTable
    tables: tuple[Tables, ...]  # For each of the spec's features.
    unlabelled: int = 0  # Rows that were skipped. This is for telling the user, and is not stored.
    folds: tuple["Counts", ...] = ()  # The same counts, split by a `FoldAssigner`. Only training has these.
    label: Tables = field(default_factory=dict)  # For a numeric label: its exact sums, and its grid of values.

    @cached
    def sizes(self) -> Floats:
        return self.rows.class_totals(len(self.classes))

    @cached
    def cells(self) -> int:
        return sum(len(table.cells) for tables in self.tables for table in tables.values())

    def __add__(self, other: "Counts") -> "Counts":
        return self._combined(other, add)

    def __sub__(self, other: "Counts") -> "Counts":
        """Raises `NegativeCount` if any count would go below zero. A class that has no rows left is gone."""
        left = self._combined(other, sub)
        names = zip(left.classes.names, left.classes.labels, left.sizes, strict=True)
        return left.within(Classes.of((name, label) for name, label, size in names if size))

    def within(self, classes: Classes) -> "Counts":
        """The same counts under another list of classes."""
        if classes.names == self.classes.names:
            return self
        places = {name: index for index, name in enumerate(classes.names)}
        indices = np.array([places.get(name, -1) for name in self.classes.names], np.int64)
        tables = tuple({name: table.relabelled(indices) for name, table in each.items()} for each in self.tables)
        label = {name: table.relabelled(indices) for name, table in self.label.items()}
        return replace(self, classes=classes, rows=self.rows.relabelled(indices), tables=tables, label=label)

    def _combined(
        self, other: "Counts", operation: Callable[[CountTable, CountTable], CountTable], *, consume: bool = False
    ) -> "Counts":
        """Adds or subtracts two sets of counts.

        With `consume`, which is for adding, each input table is freed as soon as it has been used.
        """
        unlabelled = self.unlabelled + other.unlabelled
        if not other.classes or not self.classes:
            return replace(self if self.classes else other, unlabelled=unlabelled)
        classes = self.classes | other.classes
        if len(classes) > MAX_CLASSES:
            raise PusuError(
                tr(
                    "the model would have {count:,} classes, and the limit is {limit:,}. Check that the label is the "
                    "right column.",
                    count=len(classes),
                    limit=MAX_CLASSES,
                )
            )
        left, right = self.within(classes), other.within(classes)
        rows = operation(left.rows, right.rows)
        places = [(index, name) for index, tables in enumerate(left.tables) for name in tables]
        worthwhile = 50_000 * max(len(places), 10) < self.cells + other.cells < 2 * MANY_CELLS

        def combined(place: tuple[int, str]) -> CountTable:
            index, name = place
            ours, theirs = (cast(dict[str, CountTable], each.tables[index]) for each in (left, right))
            if consume:  # Dropping the rarest keys takes memory too, so the inputs are freed before that.
                return ours.pop(name).unbounded_sum(theirs.pop(name)).bounded()
            return operation(ours[name], theirs[name])

        tables = tuple[dict[str, CountTable], ...]({} for _ in left.tables)
        for (index, name), table in zip(places, parallel_map(combined, places, worthwhile=worthwhile), strict=True):
            tables[index][name] = table
        folds = tuple(ours._combined(theirs, operation) for ours, theirs in zip(self.folds, other.folds, strict=False))
        label = {name: operation(table, right.label[name]) for name, table in left.label.items()}
        return Counts(classes, rows, tables, unlabelled, folds, label)


NOTHING = Counts(Classes((), ()), CountTable(np.empty(0, np.int64), np.empty(0)), ())


def count(
    model_spec: ModelSpec,
    data: Source | Iterable[Batch],
    splitter: FoldAssigner | None = None,
    extra_counters: Sequence[ExtraCounter] = (),
) -> Counts:
    """Counts labelled rows.

    With a `splitter`, each fold is counted too. The tables of `extra_counters` follow those of the features.
    """

    def labelled(batch: Batch) -> Batch:
        batch.labels(model_spec.label)  # Once, for all of the batch's chunks to share.
        return batch

    def counted(chunk: Batch) -> Counts:
        return count_chunk(model_spec, chunk, row_weights(model_spec, chunk), splitter, extra_counters)

    if isinstance(data, Source):
        data = model_spec.batches(data, tr("Counting"), labelled=True, extra=[splitter.column] if splitter else [])
    batches = map(labelled, data)
    if model_spec.row_weight or model_spec.texts or model_spec.tags or extra_counters:
        return sum_counts(parallel_imap(counted, model_spec.chunks(batches)))
    parts = (batch.slice(span) for batch in batches for span in even_slices(batch.rows, UNWEIGHTED_ROWS))
    return sum_counts(parallel_imap(counted, parts))


def sum_counts(parts: Iterable[Counts]) -> Counts:
    """Adds parts of like size first, so that a large vocabulary isn't gone through again for every small part."""
    sums: list[Counts] = []
    for part in parts:
        sums.append(replace(part, tables=tuple(map(dict, part.tables))))  # Its own dicts, which adding empties.
        while len(sums) > 1 and sums[-1].cells >= sums[-2].cells / (5 if sums[-1].cells > MANY_CELLS else 1.5):
            sums[-2:] = [sums[-2]._combined(sums[-1], add, consume=True)]
    while len(sums) > 1:
        sums[-2:] = [sums[-2]._combined(sums[-1], add, consume=True)]
    return sums[0] if sums else NOTHING


def count_chunk(
    model_spec: ModelSpec,
    batch: Batch,
    weights: Floats,
    splitter: FoldAssigner | None = None,
    extra_counters: Sequence[ExtraCounter] = (),
) -> Counts:
    codes, names, labels = batch.labels(model_spec.label)
    unlabelled = int(np.count_nonzero(codes < 0))
    if not weights.any():
        return replace(NOTHING, unlabelled=unlabelled)
    if splitter:
        own = splitter(batch)
        fold_weights = (weights * (own == fold) for fold in range(len(splitter)))
        folds = tuple(count_chunk(model_spec, batch, each, None, extra_counters) for each in fold_weights)
        return replace(sum_counts(folds), unlabelled=unlabelled, folds=folds)
    if not weights.all():
        batch, codes, weights = batch.take(weights > 0), codes[weights > 0], weights[weights > 0]
    if model_spec.has_all_tags:
        return replace(_count_tags(model_spec, batch, weights, extra_counters), unlabelled=unlabelled)
    occurring: Ints = np.flatnonzero(np.bincount(codes))
    classes = Classes.of((names[code], labels[code]) for code in occurring.tolist())
    targets = Targets(classes.find(names)[codes], weights)
    tables = _count_features(model_spec.features, batch, targets)
    tables += tuple(counter(batch, targets) for counter in extra_counters)
    label = {} if model_spec.edges is None else _count_numeric_label(model_spec.label, batch, targets)
    return Counts(classes, targets.totals(), tables, unlabelled, label=label)


def _count_numeric_label(label: str, batch: Batch, targets: Targets) -> Tables:
    """The sums give each range's mean, and the grid its quantiles."""
    grid = FEATURES["number"].count(FeatureSpec("number", (label,)), batch, targets)
    return {**count_moments(batch.numbers(label), targets), **grid}


def _count_features(specs: Sequence[FeatureSpec], batch: Batch, targets: Targets) -> tuple[Tables, ...]:
    """Features of one kind are counted together."""
    by_kind = defaultdict[str, list[FeatureSpec]](list)
    for spec in specs:
        by_kind[spec.kind].append(spec)
    counted = {kind: iter(FEATURES[kind].count_each(own, batch, targets)) for kind, own in by_kind.items()}
    return tuple(next(counted[spec.kind]) for spec in specs)


def _count_tags(model_spec: ModelSpec, batch: Batch, weights: Floats, extra_counters: Sequence[ExtraCounter]) -> Counts:
    """Each row counts in `ALL_ROWS` and in each of its tags. A sum over all classes takes it only once."""
    label, plain = model_spec.label, replace(model_spec, tags=None)
    rows, codes, names = batch.tags(label, model_spec.tags or "")
    if ALL_ROWS in names:
        place = batch.place(int(rows[codes == names.index(ALL_ROWS)][0]))
        message = tr('{place}: a tag can\'t be called "{name}", which a model uses for its totals. Rename it.')
        raise PusuError(message.format(place=place, name=ALL_ROWS))
    every_row = batch.relabelled(label, np.zeros(batch.rows, np.int32), [ALL_ROWS])
    parts = [count_chunk(plain, every_row, weights, None, extra_counters)]
    tagged = batch.take(rows).relabelled(label, codes, names)
    for span in spans_of(tagged, model_spec.texts) if len(rows) else ():
        part = count_chunk(plain, tagged.slice(span), weights[rows[span]], None, extra_counters)
        unpooled = (
            {name: table - table if table.pooled else table for name, table in each.items()} for each in part.tables
        )
        parts.append(replace(part, tables=tuple(unpooled)))
    return sum_counts(parts)
