"""A quick ranking of the columns by what each says about the class, for the steps that can afford only some of them."""

import numpy as np

from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.kinds.registry import KINDS
from pusu.stats.arrays import Floats, Ints
from pusu.stats.contingency import g_of_independence

MAX_ROWS = 2_000
BINS = 8
COLUMNS_AT_ONCE = 256


def ranked_columns(model_spec: ModelSpec, sample: Batch) -> list[str]:
    """The columns of categories, numbers and dates, the strongest first."""
    rows = slice(0, MAX_ROWS)
    classes = np.unique(sample.labels(model_spec.label).codes[rows], return_inverse=True)[1]
    kinds, scores = {name: KINDS[kind] for name, kind in model_spec.kinds.items()}, dict[str, float]()
    numeric = [name for name, kind in kinds.items() if kind.input_type in ("number", "date")]
    width = max(1, COLUMNS_AT_ONCE * 16 // max(int(classes.max()) + 1, 16))
    for names in (numeric[start : start + width] for start in range(0, len(numeric), width)):
        numbers = np.stack([kinds[name].read(name, sample)[rows] for name in names])
        scores |= dict(zip(names, _excess_g(_quantile_bins(numbers), classes).tolist(), strict=True))
    for name in (name for name, kind in kinds.items() if kind.input_type == "category"):
        codes = kinds[name].read(name, sample).codes[rows] + 1
        by_frequency = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        scores[name] = float(_excess_g(by_frequency[codes].clip(max=BINS)[None], classes)[0])
    return sorted((name for name in kinds if name in scores), key=lambda name: -round(scores[name], 6))


def _quantile_bins(numbers: Floats) -> Ints:
    """The quantile bin of each number in columns × rows. NaN gets the bin `BINS`."""
    missing = np.isnan(numbers)
    places = (numbers.shape[1] - missing.sum(axis=1, keepdims=True)) * np.arange(1, BINS) // BINS
    bins = missing * np.int8(BINS)
    for edge in np.take_along_axis(np.sort(numbers), places, axis=1).T:
        bins += numbers > edge[:, None]
    return bins


def _excess_g(bins: Ints, classes: Ints) -> Floats:
    """For each column, the G statistic of its bins against the classes, less its degrees of freedom."""
    size = int(classes.max()) + 1
    cells = (np.arange(len(bins))[:, None] * (BINS + 1) + bins) * size + classes
    observed = np.bincount(cells.ravel(), minlength=len(bins) * (BINS + 1) * size).reshape(len(bins), -1, size)
    return g_of_independence(observed) - (observed.any(axis=2).sum(axis=1) - 1) * (size - 1)
