"""A new kind of column, in one file: it counts only whether a number is even or odd."""

from pusu.kinds.cells import Ranges, Variable
from pusu.kinds.kind import Kind


class Parity(Kind):
    input_type = "number"

    @classmethod
    def cells_of(cls, spec):
        remainder = Variable.computed(spec.columns, lambda number: number % 2)
        return Ranges(remainder, edges=[1], centres=[0, 1], names=["even", "odd"])
