"""The sample on which training makes its choices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from pusu.classifier.classes import row_weights
from pusu.classifier.counts import Counts, ExtraCounter, FoldAssigner, count_chunk, total
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.kinds.category import Category
from pusu.kinds.chunks import chunks
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.stats.count_table import KEY_MASK
from pusu.training.duplicates import DuplicateCounter, combined, is_small_share, unlikely_to_recur
from pusu.training.folds import Splitter
from pusu.training.screening import ranked_columns


class CountAll(Protocol):
    """A pass over all the data."""

    def __call__(
        self, model_spec: ModelSpec, splitter: FoldAssigner | None = None, extra_counters: Sequence[ExtraCounter] = ()
    ) -> Counts: ...


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """Distinct rows, in an order that follows from their cells alone. So a weight of 3 is the same as three rows."""

    batch: Batch
    weights: Floats
    row_hashes: Ints
    unlikely_to_recur: Bools  # Whether a repeat of the row would be a duplicate of it, and not chance.
    duplicates: Floats  # How often the row occurs, if it has duplicates, and otherwise 0.
    splitter: Splitter | None = None  # Without one, rows are left out one at a time.
    _ranked: list[str] = field(default_factory=list)  # Filled on first use.

    @classmethod
    def of(cls, model_spec: ModelSpec, batch: Batch, splitter: Splitter | None = None) -> "TrainingSample":
        columns = [KINDS[kind].row_hashes(column, batch) for column, kind in model_spec.kinds.items()]
        if splitter and splitter.column not in model_spec.kinds:
            columns.append(splitter.keys(batch).view(np.int64))
        labels, row_hashes = Category.row_hashes(model_spec.label, batch), combined(columns)
        _, rows, inverse = np.unique(combined([row_hashes, labels]), return_index=True, return_inverse=True)
        weights, unlikely = np.bincount(inverse, row_weights(model_spec, batch)), np.zeros(len(rows), bool)
        if (weights > 1).any() and not splitter:  # A splitter holds duplicates out together as it is.
            unlikely = unlikely_to_recur([column[rows] for column in columns], bool(model_spec.texts))
        classes = np.unique(labels[rows], return_inverse=True)[1]
        sample = cls(batch.take(rows), weights, row_hashes[rows], unlikely, weights, splitter)
        return sample._with_duplicates(weights, np.bincount(classes, weights)[classes])

    def strongest_columns(self, model_spec: ModelSpec, limit: int) -> list[str]:
        """At most `limit` columns of categories, numbers and dates, in the table's order."""
        columns = [
            name for name, kind in model_spec.kinds.items() if KINDS[kind].input_type in ("category", "number", "date")
        ]
        if len(columns) <= limit:
            return columns
        if not self._ranked:
            self._ranked.extend(ranked_columns(model_spec, self.batch))
        return list(filter(set(self._ranked[:limit]).__contains__, columns))

    @property
    def is_duplicated(self) -> Bools:
        return self.duplicates > 0

    def classes(self, model_spec: ModelSpec, counts: Counts) -> Ints:
        """Each row's class among those that were counted, or −1."""
        codes, names, _ = self.batch.labels(model_spec.label)
        return counts.classes.find(names)[codes]

    def count(
        self, model_spec: ModelSpec, splitter: FoldAssigner | None = None, extra_counters: Sequence[ExtraCounter] = ()
    ) -> Counts:
        """The counts of the sample alone, by fold too if it has a splitter."""
        return total(
            count_chunk(
                model_spec, self.batch.slice(span), self.weights[span], splitter or self.splitter, extra_counters
            )
            for span in chunks(self.batch, model_spec.texts)
        )

    def count_all(self, model_spec: ModelSpec, count_all: CountAll) -> tuple["TrainingSample", Counts]:
        """The counts of all the data. If the sample has duplicates, the rest has more, and this pass finds them."""
        if not self.is_duplicated.any():
            return self, count_all(model_spec, self.splitter)
        counter = DuplicateCounter(model_spec.kinds, np.sort(self.row_hashes & KEY_MASK))
        counts = count_all(model_spec, extra_counters=[counter])
        classes = self.classes(model_spec, counts)
        repeats = counts.tables[-1]["rows"].at(self.row_hashes & KEY_MASK | classes)
        return self._with_duplicates(repeats, counts.sizes[classes]), replace(counts, tables=counts.tables[:-1])

    def splits(self, label: str, folds: int) -> Iterator[tuple[Floats, Floats]]:
        """For each fold of a cross-validation, the share of each row's weight that is trained on, and that is tested.

        Without a splitter the folds are stratified, and a row that repeats by chance is divided among them.
        """
        if self.splitter:
            own = self.splitter(self.batch)
            yield from ((np.isin(own, kept) * 1.0, (own == fold) * 1.0) for fold, kept in self.splitter.splits.items())
            return
        codes, names, _ = self.batch.labels(label)
        order = np.argsort(np.array(names)[codes], kind="stable")
        parts = np.where(self.is_duplicated, 1, np.ceil(self.weights))
        ends = np.empty(len(parts))
        ends[order] = np.cumsum(parts[order])
        for fold in range(folds):
            tested = ((ends + fold) // folds - (ends - parts + fold) // folds) / parts
            yield 1 - tested, tested

    def part(self, shares: Floats) -> "TrainingSample":
        rows = shares > 0
        weights, hashes, unlikely = (self.weights * shares)[rows], self.row_hashes[rows], self.unlikely_to_recur[rows]
        return TrainingSample(self.batch.take(rows), weights, hashes, unlikely, self.duplicates[rows], self.splitter)

    def _with_duplicates(self, repeats: Floats, class_sizes: Floats) -> "TrainingSample":
        duplicated = self.unlikely_to_recur & (repeats > 1) & is_small_share(repeats, class_sizes)
        return replace(self, duplicates=repeats * duplicated)
