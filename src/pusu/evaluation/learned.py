"""Notices when a model is measured on the rows that it learned."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pusu.base.errors import option, warn
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import count
from pusu.classifier.decisions import DecisionRule
from pusu.data.source import Source


def warn_if_training_data(
    classifier: Classifier, source: Source, sizes: Mapping[str, float], decision: DecisionRule
) -> None:
    """Warns if the source is the training data without leave-one-out, or the reverse. `sizes` has its rows by class."""
    learned = was_learned(classifier, source, sizes)
    if learned and not decision.leave_one_out:
        warn(
            tr(
                "the model learned {name}, so these figures are too optimistic. Add {leave_one_out_example}, or use "
                "rows that it has not learned.",
                name=source.name,
                leave_one_out_example=option("leave_one_out", True),
            )
        )
    if decision.leave_one_out and not learned:
        warn(
            tr(
                "{name} is not exactly the data that the model learned, so these figures may be wrong. "
                "{leave_one_out} is only valid for training rows.",
                name=source.name,
                leave_one_out=option("leave_one_out"),
            )
        )


def was_learned(classifier: Classifier, source: Source, sizes: Mapping[str, float]) -> bool:
    """Whether the source is the model's training data.

    A model stores no rows, so this compares the class sizes and the counts of the first few columns.
    """
    model_spec, counts = classifier.spec, classifier.counts
    if not np.allclose([sizes[name] for name in counts.classes.names], counts.sizes, rtol=1e-9):
        return False
    if model_spec.row_weight and not source.has(model_spec.row_weight):
        model_spec = replace(model_spec, row_weight=None)
    model_spec = model_spec.with_features(model_spec.features[:5])
    again = count(model_spec, model_spec.batches(source, tr("Comparing"), labelled=True))
    tables = [
        (ours[name], theirs[name]) for ours, theirs in zip(counts.tables, again.tables, strict=False) for name in ours
    ]
    return all(
        len(ours.cells) == len(theirs.cells)
        and np.array_equal(ours.cells, theirs.cells)
        and np.allclose(ours.counts, theirs.counts)
        for ours, theirs in tables
        if not ours.partial
        and not (ours.signed and model_spec.row_weight)  # A weight of 3 has other digits than 3 rows.
    )
