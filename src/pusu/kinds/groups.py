"""Features that are worked out together, as one matrix, so that a wide table doesn't pay NumPy's overhead for each.

A group gives what its features would give one by one, in their order.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pusu.data.batch import Batch
from pusu.kinds.kind import MAX_TABLE_SIZE, Feature, HeldOutRows, Settings
from pusu.stats.arrays import Floats, Ints
from pusu.stats.score_table import ScoreTable, StackedScores
from pusu.stats.softmax import LogLoss
from pusu.stats.stacked import StackedCounts
from pusu.stats.targets import Targets

MAX_GROUP_SIZE = 1 << 15  # Cells × classes, in all of a group's tables. Its arrays then fit in the CPU's cache.
MAX_GROUP_FEATURES = 64
FITTING_DTYPE = np.float32  # Weights are fitted in single precision.


class FeatureGroup:
    """Some features. This base class computes each one separately."""

    def __init__(self, features: Sequence[Any]) -> None:
        self.features = features

    def find(self, batch: Batch, loo: Targets | None = None) -> Iterator[Ints]:
        return (feature.find(batch, loo) for feature in self.features)

    def terms(self, batch: Batch, loo: Targets | None) -> Iterator[ScoreTable]:
        return (feature.terms(batch, loo) for feature in self.features)

    def evidence(self, batch: Batch, loo: Targets | None, weights: Sequence[Floats]) -> Iterator[ScoreTable]:
        """The sum of each feature's terms under its weights, which are terms × classes."""
        for (cells, terms), own in zip(self.terms(batch, loo), weights, strict=True):
            yield ScoreTable(cells, np.einsum("tmk,tk->mk", terms, own))

    def add_evidence(self, scores: Floats, batch: Batch, loo: Targets | None, weights: Sequence[Floats]) -> Ints:
        """Adds that to the scores. Returns the cells, as features × rows, with −1 where there is no evidence."""
        cells = []
        for each in self.evidence(batch, loo, weights):
            each.add_to(scores)
            cells.append(each.cells)
        return np.array(cells)

    def score_tables(self, weights: Sequence[Floats]) -> StackedScores | None:
        """The scores of all the cells, if the tables are small or are monotone, and so pooled. Otherwise None."""
        if not all(map(_is_scored_whole, self.features)):
            return None
        features = zip(self.features, weights, strict=True)
        tables = [feature.scores_at(np.arange(feature.cells.size), own) for feature, own in features]
        return StackedScores(
            np.ascontiguousarray(np.concatenate(tables), float), np.cumsum([0, *map(len, tables[:-1])])
        )

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> Iterator[tuple[Settings, list[ScoreTable]]]:
        """As `Feature.fitted`. The `feature` of each part is the same group, with that part's counts."""
        for index, feature in enumerate(self.features):
            yield feature.fitted([part._replace(feature=part.feature.features[index]) for part in parts], loss)


def _is_scored_whole(feature: Feature) -> bool:
    if not feature.is_table or not feature.has_evidence or feature.is_approximate:
        return False
    return bool(feature.monotone) or feature.cells.size * feature.classes <= MAX_TABLE_SIZE


class StackedGroup(FeatureGroup):
    """Features with small tables, whose one term is the log lift."""

    @classmethod
    def cells_in(cls, feature: Any) -> int:
        """At most how many cells a feature's table has."""
        return int(feature.cells.size)

    def stacked(self) -> StackedCounts:
        return StackedCounts([feature.counts for feature in self.features])

    def find(self, batch: Batch, loo: Targets | None = None) -> Iterator[Ints]:
        """Each feature's cell for each row. A feature without evidence gives −1 for every row."""
        for feature in self.features:
            yield feature.find(batch, loo) if feature.has_evidence else np.full(batch.rows, -1, np.int32)

    def terms(self, batch: Batch, loo: Targets | None, dtype: type = float) -> Iterator[ScoreTable]:
        if not loo:
            return super().terms(batch, loo)
        return held_out_tables(self.stacked(), np.stack(list(self.find(batch, loo))), loo, dtype)

    def add_evidence(self, scores: Floats, batch: Batch, loo: Targets | None, weights: Sequence[Floats]) -> Ints:
        if not loo:
            return super().add_evidence(scores, batch, loo, weights)
        cells = np.stack(list(self.find(batch, loo)))
        scores += self.stacked().held_out_scores(cells, loo, weights)
        return cells

    def score_tables(self, weights: Sequence[Floats]) -> StackedScores | None:
        return self.stacked().scores(weights)

    def fitted(self, parts: Sequence[HeldOutRows], loss: LogLoss) -> Iterator[tuple[Settings, list[ScoreTable]]]:
        by_part = (part.feature.terms(part.batch, part.loo, FITTING_DTYPE) for part in parts)
        for feature, *tables in zip(self.features, *by_part, strict=True):
            yield feature.spec.settings, tables


def held_out_tables(stacked: StackedCounts, cells: Ints, loo: Targets, dtype: type) -> Iterator[ScoreTable]:
    """The leave-one-out terms of each feature. `cells` is features × rows."""
    rows = np.where(cells >= 0, np.arange(cells.shape[1], dtype=np.int32), np.int32(-1))
    return map(ScoreTable, rows, stacked.held_out_terms(cells, loo, dtype))


def group_indices(features: Sequence[Feature]) -> list[tuple[type[FeatureGroup], list[int]]]:
    """Divides features among groups, and gives each group's class and its features' places."""
    groups: list[tuple[type[FeatureGroup], list[int]]] = []
    last: dict[type[StackedGroup], tuple[list[int], int]] = {}  # The newest group of each class, and its size.
    for index, feature in enumerate(features):
        group_class = None if "monotone" in feature.spec.settings else feature.group_class
        if group_class is None or (size := group_class.cells_in(feature) * feature.classes) > MAX_TABLE_SIZE:
            groups.append((FeatureGroup, [index]))
            continue
        members, filled = last.get(group_class, ([], 0))
        if not members or len(members) == MAX_GROUP_FEATURES or filled + size > MAX_GROUP_SIZE:
            members, filled = [], 0
            groups.append((group_class, members))
        members.append(index)
        last[group_class] = members, filled + size
    return groups
