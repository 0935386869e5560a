"""Whether a label is a quantity, and the ranges that it is then cut into. Each range is a class."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, note, option
from pusu.base.translation import tr
from pusu.data.column import Column, Floats
from pusu.data.inference.kinds import formatted_as
from pusu.data.inference.quantities import has_leading_zeros, with_affixes
from pusu.data.inference.scan import MIN_NUMERIC_SHARE, Request, Scan
from pusu.data.limits import MAX_LABEL
from pusu.data.parse import numbers
from pusu.data.schema import Schema

MAX_CLASSES_OF_ANY_SORT = 5  # A label with so few values is classes, whatever they are.
MAX_SMALL_SCALE = 20  # Digits, ratings and grades have at most this many values.
MAX_RARE_CODES = 100
MAX_ORDER_RATIO, ORDER_ERRORS = 0.6, 3.5  # See `_is_smooth`.
COLUMNS_TO_TEST, VALUES_TO_TEST = 100, 5

MIN_RANGES, MAX_RANGES = 4, 16
RANGES_PER_CUBE_ROOT = 2.0
MIN_RANGE_ROWS = 3
WIDTH_SHARE = 0.6  # With 0 the ranges have equal numbers of rows, and with 1 they have equal widths.


def numeric_label(
    columns: Mapping[str, Column], features: Iterable[str], table: str, total: Scan, request: Request, given: Schema
) -> Column | None:
    """The sample's label, read as a column of numbers is and with the edges of its ranges. None if it holds classes."""
    label, classes = columns[request.label], len({name for name, _ in total.rows})
    if request.label_kind == "category" or request.tags or label.cells.dtype.is_nested():
        return None
    label = label.formatted(na_values=given.format_of(label.name, "number").na_values)
    rows = max(total.rows.total(), total.weights.total())
    if not request.label_kind and not _is_quantity(label, map(columns.__getitem__, features), classes, rows, request):
        return None
    values = {"table": table, "label": label.name, "option": option("kinds", {label.name: "category"})}
    if request.textbook:
        message = tr(
            '{table}: "{label}" is a quantity, and {textbook} predicts only classes. Leave that option out, or make '
            "each number a class with {option}."
        )
        raise PusuError(message.format(textbook=option("textbook"), **values))
    if not request.label_kind:
        note(tr('"{label}" is predicted as a quantity. To make each of its numbers a class, give {option}.', **values))
    label = formatted_as(label, "number", "number")
    if not (present := ~np.isnan(label.numbers.values)).any():
        message = tr("{cell}, and no cell of that column is a number. To predict classes, give {option}.")
        raise PusuError(message.format(cell=label.describe(0), **values))
    weights = columns[request.row_weight].weights if request.row_weight else np.ones(len(present))
    if (weights % 1).any():  # Whole weights count repeats, so a weight of 3 gives the same ranges as three rows.
        weights, rows = np.ones(len(present)), total.rows.total()
    return label.formatted(
        edges=range_edges(label.numbers.values[present].clip(-MAX_LABEL, MAX_LABEL), weights[present], rows)
    )


def _is_quantity(label: Column, others: Iterable[Column], classes: int, rows: float, request: Request) -> bool:
    """Whether the sample's label is a quantity. The whole data has `classes` different labels in `rows` rows."""
    if classes <= MAX_CLASSES_OF_ANY_SORT or label.cells.dtype in (pl.Categorical, pl.Enum):
        return False
    if not any(map(str.isdigit, "".join(label.labels.values[:50]))):
        return False
    label = with_affixes(label, pl.Series(label.labels.values[:200], dtype=pl.String))
    values, invalid_rows = label.numbers
    present = ~np.isnan(values)
    if label.format.prefix or present.sum() < MIN_NUMERIC_SHARE * (present.sum() + len(invalid_rows)):
        return False
    distinct, codes = np.unique(values[present], return_inverse=True)
    if len(distinct) <= MAX_CLASSES_OF_ANY_SORT:
        return False
    seldom_repeats = classes > rows / 2
    if (distinct % 1).any():
        return classes > MAX_SMALL_SCALE or seldom_repeats
    if classes > MAX_RARE_CODES and seldom_repeats:
        return True
    is_numbering = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    if has_leading_zeros(label) or (classes <= MAX_SMALL_SCALE and (is_numbering or not seldom_repeats)):
        return False
    if request.textbook:
        return False
    has_unit = label.format.unit is not None or label.strings.str.contains(f"{numbers.CURRENCY}|%").any()
    if has_unit or seldom_repeats or _neighbours_are_alike(codes, present, others):
        return True
    message = tr(
        'the {count:,} different whole numbers in "{label}" are read as classes. To predict it as a quantity, give '
        "{option}."
    )
    note(message.format(count=classes, label=label.name, option=option("kinds", {label.name: "number"})))
    return False


def _neighbours_are_alike(codes: np.ndarray, present: np.ndarray, others: Iterable[Column]) -> bool:
    """Whether the rows of 41 minutes are like those of 42, in number or in some column. Those of two codes are not."""
    sizes = np.bincount(codes)
    if (np.diff(sizes) > 0).any() and _is_smooth(np.sqrt(sizes)):  # Codes may be numbered from the commonest down.
        return True
    for column, _ in zip(others, range(COLUMNS_TO_TEST), strict=False):
        for values in _as_numbers(column):
            known = ~np.isnan(values := values[present])
            ranks = pl.Series(values[known]).rank().to_numpy()
            sums, rows = (np.bincount(codes[known], each, len(sizes)) for each in (ranks - (len(ranks) + 1) / 2, None))
            if _is_smooth(sums[rows > 0] / np.sqrt(rows[rows > 0])):
                return True
    return False


def _as_numbers(column: Column) -> list[Floats]:
    """A column's numbers or, for a category, whether it has each of its commonest values."""
    if column.format.type in ("number", "date", "time"):
        return [column.parsed.values]
    if column.format.type != "category":
        return []
    codes = column.labels.codes + 1
    return [(codes == code) * 1.0 for code in np.argsort(-np.bincount(codes), kind="stable")[:VALUES_TO_TEST]]


def _is_smooth(series: Floats) -> bool:
    """Von Neumann's test. In a random order the ratio is about 1, with a standard error of 1/√n."""
    if len(series) < 3 or not series.var():
        return False
    ratio = np.mean(np.diff(series) ** 2) / (2 * series.var(ddof=1))
    return bool(ratio < min(MAX_ORDER_RATIO, 1 - ORDER_ERRORS / math.sqrt(len(series))))


def range_edges(values: Floats, weights: Floats, rows: float) -> tuple[float, ...]:
    """Between equal counts and equal widths, as one range for all of a long tail would hold most of the variance."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return ()
    sizes = np.bincount(codes, weights)
    wanted = int(np.clip(round(RANGES_PER_CUBE_ROOT * rows ** (1 / 3)), MIN_RANGES, MAX_RANGES))
    is_common = sizes >= sizes.sum() / wanted  # A value that fills a range, as 0 often does, gets one to itself.
    capped = np.minimum(sizes, max(sizes[~is_common].sum() / max(wanted - is_common.sum(), 1), 1))
    ranks = (np.cumsum(capped) - capped / 2) / capped.sum()
    low, high = np.interp([0.002, 0.998], ranks, distinct)
    places = (1 - WIDTH_SHARE) * ranks + WIDTH_SHARE * ((distinct - low) / (high - low)).clip(0, 1)
    cuts = (np.diff((places * wanted).astype(int)) > 0) | is_common[1:] | is_common[:-1] | (len(distinct) <= wanted)
    cuts &= np.diff(distinct) > 1e-9 * np.abs(distinct[1:])  # Closer numbers differ only by rounding.

    kept, below = list[int](), np.cumsum(sizes)
    fewest = min(MIN_RANGE_ROWS, max(below[-1] // wanted, 2), below[-1] // 2)
    for cut in np.flatnonzero(cuts).tolist():
        if below[-1] - below[cut] < fewest:
            break
        if below[cut] - (below[kept[-1]] if kept else 0) >= fewest:
            kept.append(cut)
        elif kept and is_common[cut + 1] and not is_common[kept[-1]]:  # The few rows join the range below them.
            kept[-1] = cut
    return tuple(_roundest(float(distinct[cut]), float(distinct[cut + 1])) for cut in kept)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and at most `high`."""
    rounded = (float(f"{each:.{digits}g}") for digits in range(1, 13) for each in (low / 2 + high / 2, high))
    return next((each for each in rounded if low < each <= high), high)
