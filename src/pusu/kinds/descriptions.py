"""What a kind gives to `explain` and `inspect`: a derivation's factors, a text's phrases, and names for ranges."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.formatting import shortened
from pusu.base.quantities import to_fraction
from pusu.base.translation import tr
from pusu.data.batch import Batch
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.stats.targets import Targets

DAY = 86_400  # Seconds.
Power = tuple[Fraction, int]


class Step(NamedTuple):
    """How one factor is calculated for one class."""

    working: str
    powers: Iterable[Power] | None = None  # Its exact value is their product. None if it is not a fraction.


class Factor(NamedTuple):
    event: str  # Such as "P(X2=S". The class and the bracket follow.
    log_value: Floats
    step: Callable[[int], Step]
    times: float = 1


class Phrases(NamedTuple):
    """What each distinct word (or pair of words) of each text adds, and where in the text it stands."""

    rows: Ints
    names: pl.Series
    times: Floats
    known: Bools
    table: Floats  # Phrases × classes, for all its occurrences together.
    places: Ints  # A line of (phrase, start, stop) for each occurrence, in characters of `Kind.normalised_text`.


def as_column(numbers: Floats, dated: bool) -> pl.Series:
    """Converts numbers, or seconds since 1970, to a column of floats or of datetimes."""
    if dated:
        return pl.Series(np.round(numbers * 1000.0).astype(np.int64)).cast(pl.Datetime("ms"))
    return pl.Series(numbers, dtype=pl.Float64)


def as_written(number: float, input_type: str = "number") -> str:
    if input_type == "date":
        return str(np.datetime64(round(number), "s")).replace("T", " ").removesuffix(" 00:00:00")
    if input_type == "time":
        minutes, seconds = divmod(round(number), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + f":{seconds:02}" * bool(seconds)
    return f"{number + 0.0:.10g}"


def rounded_cuts(cuts: Floats) -> list[str]:
    """Formats rising numbers, each with enough digits to tell it from its neighbours."""
    steps = np.diff(cuts) if len(cuts) > 1 else np.abs(cuts) / 10
    nearest = np.minimum(np.append(steps[:1], steps), np.append(steps, steps[-1:])).clip(min=1e-300)
    decimals = (1 - np.floor(np.log10(nearest))).clip(min=0).astype(int)
    return [as_written(round(cut, places)) for cut, places in zip(cuts.tolist(), decimals.tolist(), strict=False)]


def interval_name(low: str | None, high: str | None) -> str:
    """Names the interval from `low` up to, but not including, `high`. None is an open end."""
    if low and high:
        return tr("{low} to <{high}", low=low, high=high)
    return f"≥{low}" if low else f"<{high}" if high else tr("any")


def bin_names(cuts: Sequence[str]) -> list[str]:
    return [interval_name(*ends) for ends in pairwise([None, *cuts, None])] if cuts else [tr("(any)")]


def all_of(conditions: Sequence[str]) -> str:
    return reduce(lambda one, two: tr("{condition} and {next}", condition=one, next=two), conditions or [""])


def part_name(column: str, part: str) -> str:
    """The name of a date's part, such as "signed (month)"."""
    return tr("{column} ({part})", column=column, part=tr(part))


def first_cell(batch: Batch, column: str) -> str:
    """The first row's value, as it was written."""
    return (batch.cell(column, 0) or "").strip()


def event_notation(batch: Batch, column: str) -> str:
    """The start of an event for the first row, such as "(X2=S". A `Factor` adds the class and the closing bracket."""
    return f"({shortened(column)}={shortened(first_cell(batch, column))}"


def smoothed_share(seen: float, total: float, smoothing: float = 0, values: int = 0, times: float = 1) -> Step:
    """The step for (seen + α) / (total + α · values), to the power `times`."""
    alpha = to_fraction(smoothing, "the smoothing")
    above, below = _exact_count(seen) + alpha, _exact_count(total) + alpha * values
    working = f"{seen:.12g}/{total:.12g}"
    if smoothing:
        added = f"{values}" if smoothing == 1 else f"{smoothing:g} × {values}"
        working = f"({seen:.12g} + {smoothing:g})/({total:.12g} + {added})"
    return Step(working, [(above / (below or 1), int(times))] if times == int(times) else None)


def without_row(counts: Floats, loo: Targets | None, amount: float = 1.0) -> Floats:
    """Each class's count, less the one row's amount if it is left out."""
    return loo.subtract_from(counts, amount)[0] if loo else counts


def _exact_count(count: float) -> Fraction:
    """A count as a fraction, without the rounding error that sums of fractional row weights carry."""
    return Fraction(int(count)) if count == int(count) else to_fraction(float(f"{count:.12g}"), "a count")
