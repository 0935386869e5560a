"""Rows drawn from the joint distribution: a class from the prior, then each column from its likelihood."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pusu.base.progress import track
from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.predictions import labels_of
from pusu.classifier.regressor import needs_classes

DRAWS_PER_CHUNK = 1 << 21


def sample_rows(classifier: Classifier, n: int, seed: int | None) -> Iterator[pl.DataFrame]:
    """The rows, in chunks. There is always at least one chunk, so that the output has a header."""
    if classifier.spec.edges is not None:
        raise needs_classes("sample", classifier.spec.label)
    for name, number in ("n", n), ("seed", 0 if seed is None else seed):
        check_whole_number(name, number, 0)
    random, sizes = np.random.default_rng(seed), classifier.counts.sizes
    labels, columns = labels_of(classifier.classes, classifier.spec.label), classifier.columns
    step = max(1, int(DRAWS_PER_CHUNK / (1 + sum(column.draws_per_cell for column in columns))))
    with track(tr("Sampling"), n) as advance:
        for start in range(0, max(n, 1), step):
            classes = random.choice(len(sizes), min(step, n - start), p=sizes / sizes.sum())
            cells = [column.draw(classes, random).alias(column.spec.column) for column in columns]
            yield pl.DataFrame([*cells, labels.alias("").gather(classes).alias(labels.name)])
            advance(len(classes))
