"""The sample on which training makes its choices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from pusu.base.cached import cached
from pusu.classifier.classes import row_weights
from pusu.classifier.counts import Counts, ExtraCounter, FoldAssigner, count_chunk, sum_counts
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.kinds.category import Category
from pusu.kinds.chunks import chunks
from pusu.kinds.registry import KINDS
from pusu.kinds.row_hashes import combine_hashes
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.count_table import KEY_MASK
from pusu.training.duplicates import Copies, DuplicateCounter, find_copies
from pusu.training.folds import Splitter
from pusu.training.screening import ranked_columns

OVERSAMPLED_SHARE, MIN_OVERSAMPLED_ROWS = 1 / 3, 3  # For a class's distinct rows that have copies.
MANY_COPIES = 0.25  # A share of the rows.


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
    label_codes: Ints  # Equal for the rows of one class.
    observations: Floats  # How many independent observations each row stands for. Its copies add none.
    copies: Floats  # How many times each of those observations occurs in the data.
    left_out: Floats  # The weight that leaves the counts with one observation: its own, and that of its copies.
    never_by_chance: Bools  # Whether any repeat of the row is a copy.
    reviewed: Bools  # Whether the row was labelled because `review` chose it, and so is harder than most.
    splitter: Splitter | None = None  # Without one, observations are left out one at a time.
    _ranked: list[str] = field(default_factory=list)  # Filled on first use.

    @classmethod
    def of(
        cls, model_spec: ModelSpec, batch: Batch, splitter: Splitter | None = None, reviewed: Bools | None = None
    ) -> "TrainingSample":
        columns = [KINDS[kind].row_hashes(column, batch) for column, kind in model_spec.kinds.items()]
        if splitter and splitter.column not in model_spec.kinds:
            columns.append(splitter.keys(batch).view(np.int64))
        labels, row_hashes = Category.row_hashes(model_spec.label, batch), combine_hashes(columns)
        texts = set(model_spec.texts)
        for index, column in enumerate(model_spec.kinds):
            if column in texts and batch.bags(column) is None:
                # The rows' order decides the folds, and a text's hash changes with the version of Polars.
                columns[index] = batch.strings(column).rank("dense").fill_null(0).to_numpy().astype(np.int64)
        order = combine_hashes([combine_hashes(columns) if texts else row_hashes, labels])
        _, rows, inverse = np.unique(order, return_index=True, return_inverse=True)
        distinct, hashes, each_weight = batch.take(rows), row_hashes[rows], row_weights(model_spec, batch)
        weights = np.bincount(inverse, each_weight)

        # Whole weights count repeats. With any others, each line of the data is one occurrence, whatever it weighs.
        counts_repeats = model_spec.weight_scale == 1 and not (each_weight % 1).any()
        occurrences = weights.clip(min=1) if counts_repeats else np.bincount(inverse).astype(float)
        weight_of_one = 1.0 if counts_repeats else ratio(np.bincount(inverse, each_weight**2), weights)
        copies = Copies(np.ones(len(rows)), np.zeros(len(rows), bool))
        classes = np.unique(labels[rows], return_inverse=True)[1]
        if (occurrences > 1).any():
            grouped = splitter is not None and splitter.by == "group"
            copies = find_copies(model_spec.kinds, distinct, hashes, classes, occurrences, grouped=grouped)
        observations = occurrences / copies.per_observation
        left_out = np.where(observations == 1, weights, np.minimum(weight_of_one * copies.per_observation, weights))
        was_reviewed = np.zeros(len(rows), bool) if reviewed is None else np.bincount(inverse, ~reviewed) == 0
        return cls(
            distinct,
            weights,
            hashes,
            classes,
            observations,
            copies.per_observation,
            left_out,
            copies.never_by_chance,
            was_reviewed,
            splitter,
        )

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
        return self.copies > 1

    @property
    def copied_share(self) -> float:
        """The share of the rows that have copies."""
        return float(np.average(self.is_duplicated, weights=self.weights))

    @cached
    def is_oversampled(self) -> bool:
        """Whether much of some class was copied. A few copies come about by themselves, and will among new rows too."""
        copied = np.bincount(self.label_codes, self.is_duplicated)
        return bool(
            (copied >= np.maximum(OVERSAMPLED_SHARE * np.bincount(self.label_codes), MIN_OVERSAMPLED_ROWS)).any()
        )

    @cached
    def weights_as_new_rows(self) -> Floats:
        """How common each row will be among new rows, which nobody oversamples."""
        return self.weights / self.copies if self.is_oversampled else self.weights

    @property
    def has_many_copies(self) -> bool:
        return self.is_oversampled and self.copied_share > MANY_COPIES

    def classes(self, model_spec: ModelSpec, counts: Counts) -> Ints:
        """Each row's class among those that were counted, or −1."""
        codes, names, _ = self.batch.labels(model_spec.label)
        return counts.classes.find(names)[codes]

    def count(
        self, model_spec: ModelSpec, splitter: FoldAssigner | None = None, extra_counters: Sequence[ExtraCounter] = ()
    ) -> Counts:
        """The counts of the sample alone, by fold too if it has a splitter."""
        return sum_counts(
            count_chunk(
                model_spec, self.batch.slice(span), self.weights[span], splitter or self.splitter, extra_counters
            )
            for span in chunks(self.batch, model_spec.texts)
        )

    def count_all(self, model_spec: ModelSpec, count_all: CountAll) -> tuple["TrainingSample", Counts]:
        """The counts of all the data. If the sample has copies, the rest has more, and this pass finds them."""
        if self.splitter or not (self.is_duplicated & self.never_by_chance).any():
            return self, count_all(model_spec, self.splitter)
        counter = DuplicateCounter(model_spec.kinds, np.sort(self.row_hashes & KEY_MASK))
        counts = count_all(model_spec, extra_counters=[counter])
        in_all = counts.tables[-1]["rows"].at(self.row_hashes & KEY_MASK | self.classes(model_spec, counts))
        return self.with_copies_in_all_data(in_all), replace(counts, tables=counts.tables[:-1])

    def with_copies_in_all_data(self, weights: Floats) -> "TrainingSample":
        """The sample with the copies that are outside it. `weights` are its rows' weights in all of the data."""
        has_more = self.never_by_chance & (weights > self.weights * (1 + 1e-6))
        copies = self.copies * np.where(has_more, ratio(weights, self.weights), 1)
        return replace(self, copies=copies, left_out=np.where(has_more, weights, self.left_out))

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
        parts = self.observations.round()
        ends = np.empty(len(parts))
        ends[order] = np.cumsum(parts[order])
        for fold in range(folds):
            tested = ((ends + fold) // folds - (ends - parts + fold) // folds) / parts
            yield 1 - tested, tested

    def part(self, shares: Floats) -> "TrainingSample":
        """The given share of each row's observations."""
        rows = shares > 0
        return TrainingSample(
            self.batch.take(rows),
            (self.weights * shares)[rows],
            self.row_hashes[rows],
            self.label_codes[rows],
            (self.observations * shares)[rows],
            self.copies[rows],
            self.left_out[rows],
            self.never_by_chance[rows],
            self.reviewed[rows],
            self.splitter,
        )
