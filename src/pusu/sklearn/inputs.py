"""Checks X, y, sample_weight and the constraints as scikit-learn does, and converts them to what pusu takes."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from pusu.base.errors import PusuError, needs_extra
from pusu.base.parallel import even_slices, parallel_map
from pusu.base.translation import tr
from pusu.data.io.frames import from_values
from pusu.data.source import open_source
from pusu.stats.arrays import Floats
from pusu.training.constraints import Constraints

with needs_extra("sklearn", "pusu.sklearn"):
    from sklearn.utils import assert_all_finite, check_array, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_non_negative


_DIRECTIONS = {1: "increasing", -1: "decreasing"}


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def is_texts(X: Any) -> bool:
    """Whether X has one dimension, and its first cell that isn't missing is a string."""
    if is_frame(X) or not (isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1):
        return False
    filled = (each for each in X if isinstance(each, str) or str(each) not in ("None", "nan", "<NA>"))
    return len(X) > 0 and isinstance(next(filled, ""), str)


def is_numeric(cells: Any) -> bool:
    if isinstance(cells, pl.DataFrame):
        return all(dtype.is_numeric() or dtype == pl.Boolean for dtype in cells.dtypes)
    return cells.dtype.kind in "biuf"


def validate_features(X: Any) -> Any:
    """A Polars frame, an array of two dimensions, or a CSR matrix."""
    if is_frame(X) and hasattr(getattr(X, "sparse", None), "to_coo") and X.size:  # pandas, with every column sparse.
        X = X.sparse.to_coo()
    if is_frame(X):
        (table,) = open_source(X).tables
        if not (blocks := [block.cells for block in table.blocks(table.columns)]):
            raise PusuError(tr("X is an empty frame, and at least one row and one column are required."))
        return pl.concat(blocks, rechunk=False)
    if is_texts(X):
        return from_values("text", list(X)).to_frame().fill_nan(None).cast(pl.String)
    if isinstance(X, list | tuple):
        objects = np.array(X, object)  # Among strings, NumPy would spell the numbers, and pad all to the longest.
        X = objects if any(issubclass(each, str) for each in set(map(type, objects.flat))) else X
    dtype = np.float64 if getattr(X, "dtype", None) in (np.float16, np.longdouble) else None
    return check_array(X, "csr", dtype=dtype, ensure_all_finite="allow-nan", input_name="X")


def transpose_in_blocks(cells: NDArray[Any]) -> NDArray[Any]:
    """It copies a few rows at a time, which stay in the cache while each column takes its part."""
    if cells.flags.f_contiguous:
        return cells.T
    columns = np.empty(cells.shape[::-1], cells.dtype)

    def copy(span: slice) -> None:
        for start in range(span.start, span.stop, 256):
            rows = slice(start, min(start + 256, span.stop))
            columns[:, rows] = cells[rows].T

    parallel_map(copy, even_slices(len(cells), 256 + 1_000_000 // cells.shape[1]))
    return columns


def as_bags(counts: Any, *, canonical: bool) -> pl.Series:
    """A column of the type `BAG`, from the matrix's buffers. Canonical rows can be compared, to find duplicates."""
    matrix = check_array(counts.to_numpy() if isinstance(counts, pl.DataFrame) else counts, "csr", input_name="X")
    check_non_negative(matrix, "NaiveBayes, which takes X as counts of words")
    matrix = sparse.csr_array(matrix)
    if canonical and not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.astype(np.float64)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    entries = pa.StructArray.from_arrays(
        [matrix.indices.astype(np.int64), matrix.data.astype(np.float64, copy=False)], ["word", "count"]
    )
    return pl.Series(pa.LargeListArray.from_arrays(matrix.indptr.astype(np.int64), entries))


def validate_labels(y: Any) -> tuple[pl.Series, NDArray[Any]]:
    """y as a column, and `np.unique(y)`, which NumPy is slow to find among Python's strings."""
    y = column_or_1d(y, warn=True)
    if y.dtype.kind in "OUT" and (strings := from_values("", y.tolist())).dtype == pl.String:
        if strings.null_count():
            raise PusuError(
                tr("y has no label at position {value}. Leave such rows out.", value=strings.is_null().arg_max())
            )
        return strings, np.array(strings.unique().sort().to_list(), y.dtype)
    assert_all_finite(y, input_name="y")
    if y.dtype.kind in "mM":  # Dates and durations are classes by their spelling.
        if np.isnat(y).any():
            raise PusuError(tr("y has no label at position {value}. Leave such rows out.", value=np.isnat(y).argmax()))
        return pl.Series(y.astype(str)), np.unique(y)
    check_classification_targets(y)
    return pl.Series(y), np.unique(y)


def validate_weights(sample_weight: Any, rows: int) -> Floats:
    given = np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights: Floats = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise PusuError(
            tr("sample_weight has the shape {shape}, but X has {rows:,} rows.", shape=weights.shape, rows=rows)
        )
    check_non_negative(weights, "sample_weight")
    if not weights.any():
        raise PusuError(tr("every sample_weight is zero, so there is nothing to learn from."))
    return weights


def constraints_of(
    signs: Any, bins: Any, columns: Sequence[str], classes: Sequence[Any], textbook: bool
) -> Constraints:
    """Converts `monotonic_cst` and `bins`. As in scikit-learn's trees, the signs are about the second class."""

    def named(key: Any) -> Any:
        return columns[int(key)] if isinstance(key, Integral) and -len(columns) <= int(key) < len(columns) else key

    if signs is not None and not isinstance(signs, Mapping) and np.shape(signs) == (len(columns),):
        signs = dict(zip(columns, signs, strict=True))
    if signs is not None and not (isinstance(signs, Mapping) and all(sign in (-1, 0, 1) for sign in signs.values())):
        message = tr("monotonic_cst takes -1, 0 or 1 for each of the {count:,} columns, or a dict of those.")
        raise PusuError(message.format(count=len(columns)))
    monotone = {named(key): _DIRECTIONS[sign] for key, sign in (signs or {}).items() if sign}
    if monotone and len(classes) != 2:
        message = tr(
            "monotonic_cst is for two classes, and y has {count:,}. `pusu.train` takes `monotone` for any number."
        )
        raise PusuError(message.format(count=len(classes)))
    bins = {named(key): each for key, each in bins.items()} if isinstance(bins, Mapping) else bins
    return Constraints.of(monotone, classes[1] if monotone else None, bins, textbook=textbook)
