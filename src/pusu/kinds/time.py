"""A time of day: the seconds since midnight, as a number."""

from functools import partial

import polars as pl

from pusu.kinds.cells import Variable
from pusu.kinds.number import Number


class Time(Number):
    written_as = "time"

    @classmethod
    def variable(cls, column: str) -> Variable:
        return Variable((column,), "time", partial(cls.read, column))

    def _formatted(self, numbers: pl.Series) -> pl.Series:
        step = 1 if (self.bins.learned.round() % 60).any() else 60
        seconds = (numbers / step).round(0).cast(pl.Int64) * step % 86_400
        return (seconds * 10**9).cast(pl.Time).dt.strftime("%T" if step == 1 else "%R")
