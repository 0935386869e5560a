"""What a row lacks, what it has that the model never saw, and how it is unlike the rows that were learned."""

from dataclasses import dataclass, field

import numpy as np

from pusu.base.translation import trn
from pusu.classifier.classifier import NEGLIGIBLE_WEIGHT, Classifier
from pusu.classifier.dependence import sparse_cells_of_row
from pusu.classifier.scoring import ScoredBatch
from pusu.kinds.kind import Kind

MAX_SPARSE_ROWS = 2  # A combination that has more may be overrated by the joint, but it is nothing new.


@dataclass
class Remarks:
    missing: list[str] = field(default_factory=list)
    unseen: dict[str, list[str]] = field(default_factory=dict)
    unusual: list[str] = field(default_factory=list)
    counted_blanks: set[str] = field(default_factory=set)  # Columns in which being blank, or filled, is evidence.

    @classmethod
    def on(cls, scored: ScoredBatch, likeliest: int) -> "Remarks":
        remarks = cls()
        blanks = (feature for feature in scored.classifier.features if feature.term_kind == "blank")
        remarks.counted_blanks = {
            feature.spec.column for feature in blanks if feature.terms(scored.batch).cells[0] >= 0
        }
        for column in scored.classifier.columns:
            if column.missing(column.spec.column, scored.batch)[0]:
                remarks.missing.append(column.name)
                continue
            if unseen := column.unseen(scored.batch, scored.loo):
                remarks.unseen[column.name] = unseen
            has_weight = column.is_text or not _has_no_weight(scored.classifier, column)
            if has_weight and (sentence := column.unusual(scored.batch, scored.loo)):
                remarks.unusual.append(sentence)
        classes = scored.classifier.classes
        for gap in sparse_cells_of_row(scored.classifier, scored.batch, 0, classes.names[likeliest]):
            if gap.observed > MAX_SPARSE_ROWS:
                continue
            remarks.unusual.append(
                trn(
                    "Training saw {count:,} row of {label} with {first} {one} and {second} {two}, "
                    "where independence would give {expected:,.0f}.",
                    "Training saw {count:,} rows of {label} with {first} {one} and {second} {two}, "
                    "where independence would give {expected:,.0f}.",
                    gap.observed,
                    label=classes.labels[likeliest],
                    first=gap.columns[0],
                    one=gap.bins[0],
                    second=gap.columns[1],
                    two=gap.bins[1],
                    expected=gap.expected,
                )
            )
        return remarks


def _has_no_weight(classifier: Classifier, column: Kind) -> bool:
    """Whether a column's values have no weight.

    Unlike `columns_with_weight`, this ignores the column's blanks, and takes a date's parts one by one.

    Every new row has a later date, which matters only if the trend has weight.
    """
    return classifier.weights is not None and all(
        np.abs(weights).max() < NEGLIGIBLE_WEIGHT
        for spec, weights in zip(classifier.spec.features, classifier.term_weights, strict=True)
        if spec == column.spec or (len(spec.columns) > 1 and column.spec.column in spec.columns)
    )
