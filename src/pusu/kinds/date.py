"""A column of dates is four features: the trend over time, the month, the weekday and the hour."""

from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from pusu.base.translation import cached_per_language, tr, translatable
from pusu.data.batch import Batch, Categories
from pusu.kinds.category import Category
from pusu.kinds.cells import Variable
from pusu.kinds.descriptions import DAY, as_written, part_name
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.number import Number
from pusu.kinds.reference import Histogram, Observations, Reference, Sample, usual_range
from pusu.stats.arrays import Ints


class Date(Number):
    """The trend: seconds since 1970, as a number. A date later than the training data falls in the last bin."""

    input_type = "date"

    @classmethod
    def specs(cls, kind: str, column: str, sample: Batch) -> list[FeatureSpec]:
        return [FeatureSpec(part, (column,)) for part in (kind, "month", "weekday", "hour")]

    @cached_per_language
    def reference(self) -> Reference:
        """For drift.

        New rows are later, and may all be of one hour or month, so only an early date counts as unseen.
        """
        low = usual_range(self.bins.learned)[0]

        def observe(sample: Sample) -> Observations:
            early = self.read(self.spec.column, sample.batch)[sample.rows] < low
            return Observations(-early.astype(int), sample.weights, sample.weights)

        first = as_written(self.bins.learned[0] // DAY * DAY, "date")
        names = [tr("from {date}", date=first), tr("well before {date}", date=first)]
        return Histogram(names, np.array([self.totals.sum(), 0.0]), observe)

    def _formatted(self, numbers: pl.Series) -> pl.Series:
        if (self.bins.learned % DAY).any():
            return (numbers.round(0) * 1000).cast(pl.Int64).cast(pl.Datetime("ms")).dt.strftime("%F %T")
        return (numbers / DAY).round(0).cast(pl.Int32).cast(pl.Date).dt.strftime("%F")


class DatePart(Category):
    """A cyclic part of a date, as a category."""

    is_part = True
    names: ClassVar[list[str]]
    unit: ClassVar[str]
    max_spacing: ClassVar[int]  # Days. Dates that are all further apart, such as monthly ones, don't show this part.

    @property
    def name(self) -> str:
        return part_name(self.spec.column, self.spec.kind)

    @classmethod
    def periods(cls, seconds: Ints) -> Ints:
        """Whole months, days or hours since an origin. The remainder modulo `len(names)` indexes `names`."""
        raise NotImplementedError

    @classmethod
    def read(cls, column: str, batch: Batch) -> Categories:
        seconds = batch.dates(column)
        codes = cls.periods(np.floor(np.nan_to_num(seconds)).astype(np.int64)) % len(cls.names)
        return Categories(np.where(np.isnan(seconds), -1, codes).astype(np.int32), cls.names)

    @classmethod
    def variable(cls, column: str) -> Variable:
        return Variable((column,), "date", partial(cls.read, column), part=cls.unit, cycle=cls.names)


class Month(DatePart):
    unit = "month"
    max_spacing = 365
    names: ClassVar = [
        translatable("Jan"),
        translatable("Feb"),
        translatable("Mar"),
        translatable("Apr"),
        translatable("May"),
        translatable("Jun"),
        translatable("Jul"),
        translatable("Aug"),
        translatable("Sep"),
        translatable("Oct"),
        translatable("Nov"),
        translatable("Dec"),
    ]

    @classmethod
    def periods(cls, seconds: Ints) -> Ints:
        return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


class Weekday(DatePart):
    unit = "weekday"
    max_spacing = 28
    names: ClassVar = [
        translatable("Mon"),
        translatable("Tue"),
        translatable("Wed"),
        translatable("Thu"),
        translatable("Fri"),
        translatable("Sat"),
        translatable("Sun"),
    ]

    @classmethod
    def periods(cls, seconds: Ints) -> Ints:
        return seconds // DAY + 3  # 1970 began on a Thursday.


class Hour(DatePart):
    unit = "hour"
    max_spacing = 28
    names: ClassVar = [f"{hour:02}:00" for hour in range(24)]

    @classmethod
    def periods(cls, seconds: Ints) -> Ints:
        return seconds // 3600
