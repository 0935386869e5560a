"""Which rows are held out together, when leaving out one row at a time would overestimate accuracy."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pusu.base.errors import PusuError, option
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.kinds.category import Category
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Floats, Ints

GROUP_FOLDS = 5
TIME_FOLDS = 8
FIRST_TESTED_PERIOD = 3  # Earlier periods have too few rows before them to stand for a model of all.


@dataclass(frozen=True)
class Splitter:
    """Puts each row in a fold: a set of whole groups, as scikit-learn's GroupKFold does, or a period of time."""

    column: str
    by: Literal["group", "number", "date"]
    edges: Floats | Ints  # A row's fold is the number of edges at or below its key.

    @classmethod
    def by_group(cls, column: str, sample: Batch) -> "Splitter":
        groups = np.unique(Category.row_hashes(column, sample))
        if len(groups) < 2:
            raise PusuError(
                tr(
                    '"{column}" has one value only, so no group can be held out. Leave out {group}.',
                    column=column,
                    group=option("group"),
                )
            )
        return cls(
            column, "group", np.array([part[0] for part in np.array_split(groups, GROUP_FOLDS)[1:] if len(part)])
        )

    @classmethod
    def by_time(cls, column: str, kind: str | None, sample: Batch) -> "Splitter":
        """A splitter into periods of time. `kind` is None for a column that isn't a feature."""
        input_type = KINDS[kind].input_type if kind else None
        if input_type in (None, "category"):  # In textbook mode a few years are a category.
            input_type = _input_type(column, sample)
        if input_type not in ("number", "date"):
            raise PusuError(
                tr(
                    '{time} takes a column of dates or numbers, and "{column}" is neither. Write its values as dates, '
                    "such as 2024-03-01, or give {kinds_example}.",
                    time=option("time"),
                    column=column,
                    kinds_example=option("kinds", {column: "date"}),
                )
            )
        unsplit = cls(column, "date" if input_type == "date" else "number", np.empty(0))
        times = np.sort(unsplit.keys(sample))
        times = times[np.isfinite(times)]
        if not len(times) or times[0] == times[-1]:
            raise PusuError(
                tr(
                    '"{column}" never changes, so no rows come later than others. Leave out {time}.',
                    column=column,
                    time=option("time"),
                )
            )
        edges = np.unique(times[np.arange(1, TIME_FOLDS) * len(times) // TIME_FOLDS])
        return cls(column, unsplit.by, edges[edges > times[0]] if edges[-1] > times[0] else times[times > times[0]][:1])

    def __len__(self) -> int:
        return len(self.edges) + 1

    def __call__(self, batch: Batch) -> Ints:
        return np.searchsorted(self.edges, self.keys(batch), "right")

    def keys(self, batch: Batch) -> Floats | Ints:
        """A hash of each row's group, or its time. Blank groups are one group, and a blank time is the earliest."""
        if self.by == "group":
            return Category.row_hashes(self.column, batch)
        times = batch.dates(self.column) if self.by == "date" else batch.numbers(self.column)
        return np.where(np.isnan(times), -np.inf, times)

    @property
    def splits(self) -> dict[int, list[int]]:
        """For each fold that is tested, the folds that are counted: all the others, or all earlier ones."""
        if self.by == "group":
            return {fold: [other for other in range(len(self)) if other != fold] for fold in range(len(self))}
        first = max(1, len(self) * FIRST_TESTED_PERIOD // TIME_FOLDS)
        return {fold: list(range(fold)) for fold in range(first, len(self))}

    @property
    def method(self) -> str:
        return f"cross-validation on {'new' if self.by == 'group' else 'later'} values of {self.column}"


def _input_type(column: str, sample: Batch) -> Literal["number", "date"] | None:
    with suppress(PusuError):
        sample.numbers(column)
        return "number"
    with suppress(PusuError):
        sample.dates(column)
        return "date"
    return None
