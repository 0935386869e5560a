"""How a row finds its cell in a feature's table, and what each cell is called.

A `Variable` is what is read from a row. `Cells` divide its values among the lines of a table. Both are descriptions
as well as functions, so `export` turns them into SQL and into the lines of a scorecard without asking the feature.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.translation import cached_per_language, tr
from pusu.data.batch import Batch, Categories
from pusu.kinds.descriptions import DAY, all_of, as_column, as_written, bin_names, part_name
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.stats.grid import Locator
from pusu.stats.vocabulary import keys_of_strings

FILLED, BLANK = 0, 1
HASHED = " #"  # Starts a value that is stored as its hash. Cells are stripped, so no real value starts with a space.
ALL_ROWS = slice(None)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, a part of a date, or the result of arithmetic on some columns."""

    columns: tuple[str, ...]
    input_type: str  # How the columns are parsed.
    read: Callable[[Batch], Any]  # Gives `Categories`, or numbers with NaN for a missing one.
    formula: Callable[..., Any] | None = None
    title: str = ""  # A formula's name.
    part: str = ""  # "month", "weekday" or "hour".
    cycle: Sequence[str] = ()  # A part's values, in their natural order.

    @classmethod
    def computed(
        cls, columns: tuple[str, ...], formula: Callable[..., Any], title: str = "", input_type: str = "number"
    ) -> "Variable":
        """A variable from a formula on the columns' numbers.

        It may use only + − * / // % and abs, so that it runs as SQL.
        """

        def read(batch: Batch) -> Floats:
            return apply_formula(formula, list(map(batch.dates if input_type == "date" else batch.numbers, columns)))

        return cls(columns, input_type, read, formula, title)

    @property
    def name(self) -> str:
        return part_name(self.columns[0], self.part) if self.part else self.title or self.columns[0]

    def written(self, number: float) -> str:
        """Formats one of its values. A date, and the time between two dates, are held as seconds."""
        if self.input_type == "date" and self.formula:
            return tr("{number} days", number=as_written(number / DAY))
        return as_written(number, self.input_type)


def apply_formula(formula: Callable[..., Any], columns: Sequence[Floats]) -> Floats:
    """Applies a formula to columns, with NaN where there is no finite result."""
    with np.errstate(all="ignore"):
        numbers = formula(*columns)
    return np.where(np.isfinite(numbers), numbers, np.nan)


class Cells:
    """The lines of a table, numbered from 0. This base class has none, so no row is in any cell."""

    size = 0
    ordered = False  # Whether the cells are neighbouring ranges of one number.
    ranked = 0  # How many of the cells, from the first, are in rising order.
    given = False  # Whether the user chose the cells. Then a scorecard keeps them as they are.
    variable: Variable

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        """Each row's cell, or −1 if it has none."""
        return np.full(batch.rows, -1, np.int32)[rows]

    @property
    def names(self) -> list[str]:
        return []

    @property
    def order(self) -> Ints:
        """The cells to show, in the order in which a person would list them."""
        return np.arange(self.size)

    @property
    def examples(self) -> pl.Series:
        """For each cell of a column, a value that falls in it."""
        return pl.Series(dtype=pl.String)

    def written(self, batch: Batch, rows: Ints) -> pl.Series:
        """What some rows hold, to show beside the feature's name. Null shows the name alone."""
        return (
            batch.strings(self.variable.columns[0], rows) if self.size else pl.Series(dtype=pl.String).clear(len(rows))
        )


class Ranges(Cells):
    """A cell for each range of a number. A number's cell is how many of the `edges` are at or below it."""

    def __init__(
        self,
        variable: Variable,
        edges: Sequence[float] | Floats,
        centres: Sequence[float] | Floats = (),
        *,
        names: Sequence[str] = (),
        learned: Floats | None = None,
        discrete: bool = False,
        given: bool = False,
    ) -> None:
        """`centres` has a typical number for each range. With `names`, the ranges are shown as unordered values."""
        self.variable, self.edges, self.centres = variable, np.asarray(edges, float), np.asarray(centres, float)
        self.size, self.ordered, self._names = len(self.edges) + 1, not names, list(names)
        self.learned = learned  # The column's distinct numbers, in order, if they are known.
        self.discrete = discrete  # Whether only whole numbers are possible.
        self.given, self.ranked = given, self.size
        self._locate = Locator(self.edges)

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        return self._locate(self.variable.read(batch))[rows]

    @property
    def names(self) -> list[str]:
        return self._names or bin_names(list(map(self.variable.written, self.round_edges(np.arange(self.size - 1)))))

    @property
    def examples(self) -> pl.Series:
        return as_column(self.centres, self.variable.input_type == "date")

    @cached
    def starts(self) -> Floats:
        """The lowest number that each range stands for."""
        if self.learned is None or self.given:
            return np.append(self.centres[0], self.edges)
        return self.learned[np.append(0, np.searchsorted(self.learned, self.edges)).clip(max=len(self.learned) - 1)]

    def written(self, batch: Batch, rows: Ints) -> pl.Series:
        if not self.variable.title:
            return super().written(batch, rows)
        days = self.variable.input_type == "date"
        numbers = pl.Series(self.variable.read(batch)[rows] / (DAY if days else 1)).round_sig_figs(4)
        return numbers.cast(pl.String).str.strip_suffix(".0") + (tr(" days") if days else "")

    def round_edges(self, chosen: Ints, slack: float = 0.0) -> Floats:
        """For each chosen edge, the roundest number that divides the learned numbers in the same way.

        `slack` is the share of the distinct numbers that rounding may move to the other side of an edge.
        """
        edges, learned = self.edges[chosen], self.learned
        if self.given:
            return edges
        if learned is not None and len(learned) > 1:
            above, moved = np.searchsorted(learned, edges).clip(1, len(learned) - 1), int(slack * len(learned))
            lows, highs = learned[(above - 1 - moved).clip(min=0)], learned[(above + moved).clip(max=len(learned) - 1)]
        else:
            gaps = np.diff(self.edges, prepend=-np.inf, append=np.inf)
            room = np.minimum(gaps[:-1], gaps[1:])[chosen] / 4 if self.size > 2 else np.abs(edges) / 100
            lows, highs = edges - room, edges + room
        middles, overlap = edges[:-1] / 2 + edges[1:] / 2, highs[:-1] > lows[1:]  # The edges must stay in order.
        lows[1:][overlap], highs[:-1][overlap] = (
            np.maximum(lows[1:], middles)[overlap],
            np.minimum(highs[:-1], middles)[overlap],
        )
        return np.array([self._roundest(*each) for each in zip(edges, lows, highs, strict=True)])

    def _roundest(self, edge: float, low: float, high: float) -> float:
        """The roundest number above `low` and at most `high`, allowing for numbers being stored to about 11 digits."""
        noise = 3e-11 * max(abs(low), abs(high))
        if not noise:
            return edge
        first = math.ceil(math.log10(max(abs(low), abs(high))))
        steps = [10.0**power for power in range(first, first - 11, -1)]
        if self.variable.input_type == "date":
            steps = [step * DAY for step in steps] if self.variable.formula else [DAY, 3600, 60, 1]
        if self.variable.input_type == "time":
            steps = [3600, 900, 60, 1]
        for step in filter(None, steps):
            for candidate in round(edge / step) * step, math.floor((high + noise) / step) * step:
                if low + noise < candidate <= high + noise:
                    return float(f"{candidate:.12g}")
        return edge


class ValueIndex:
    """Finds values in a list: as they are spelled or, failing that, in another letter case."""

    def __init__(self, values: Sequence[str]) -> None:
        self._values = values
        self._exact = {value: index for index, value in enumerate(values)}

    @cached
    def _folded(self) -> dict[str, int]:
        return {value.casefold(): index for index, value in enumerate(self._values)}

    def find(self, values: Sequence[str]) -> Ints:
        """Each value's index, or −1. One more −1 follows, so that a missing value's code of −1 indexes it."""
        exact = self._exact
        found = [exact[value] if value in exact else self._folded.get(value.casefold(), -1) for value in values]
        return np.array([*found, -1], np.int64)


class Values(Cells):
    """A cell for each of a category's values. One that was forgotten keeps its cell, and is listed as its hash."""

    def __init__(self, variable: Variable, values: Sequence[str]) -> None:
        self.variable, self.values, self.size = variable, values, len(values)
        self.cell_of_value = np.arange(len(values), dtype=np.int32)
        self.has_hashes = any(value.startswith(HASHED) for value in values)
        self._index = ValueIndex(values)

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        codes, values = self.variable.read(batch)
        codes = codes[rows]
        if len(values) > max(len(codes) // 64, 1):  # Otherwise it is quicker to look up the unused values too.
            codes, values = without_unused(Categories(codes, values))
        found = self._index.find(values)
        if self.has_hashes:  # A forgotten value may be learned again.
            found = np.where(found >= 0, found, self._index.find(list(map(hashed, values))))
        return found.astype(np.int32).take(codes)

    @cached_per_language
    def names(self) -> list[str]:
        values = map(tr, self.values) if self.variable.part else self.values
        return [tr("(forgotten)") if value.startswith(HASHED) else value for value in values]

    @cached
    def numbers(self) -> Floats | None:
        """The values as numbers, if they all are."""
        return np.array(self.values, float) if all(map(_NUMBER.fullmatch, self.values)) else None

    @property
    def order(self) -> Ints:
        """The cells in display order: date parts by the calendar, numbers by size, and others alphabetically."""
        keys = list(map(self.variable.cycle.index, self.values)) if self.variable.part else self.values
        if self.numbers is not None:
            return np.argsort(self.numbers, kind="stable")
        return np.array(sorted(range(self.size), key=keys.__getitem__), int)

    @property
    def examples(self) -> pl.Series:
        return pl.Series(self.values, dtype=pl.String)

    def written(self, batch: Batch, rows: Ints) -> pl.Series:
        if not self.variable.part:
            return super().written(batch, rows)
        codes, names = self.variable.read(batch)
        return pl.Series([*map(tr, names), None]).gather(codes[rows])


class ValueGroups(Values):
    """A category's values in groups, of which the first `ranked` are in order."""

    given = True

    def __init__(self, variable: Variable, values: Sequence[str], ranks: Sequence[int]) -> None:
        """Values of one rank share a cell. A value whose rank is −1 has a cell to itself, outside the order."""
        super().__init__(variable, values)
        last = max(ranks, default=0) + 1
        keys = [rank if rank >= 0 else last + index for index, rank in enumerate(ranks)]
        distinct, self._firsts, cells = np.unique(np.array(keys, int), return_index=True, return_inverse=True)
        self.cell_of_value, self.size, self.ranked = cells.astype(np.int32), len(distinct), int((distinct < last).sum())

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        return np.append(self.cell_of_value, np.int32(-1)).take(super().find(batch, rows))

    @cached_per_language
    def names(self) -> list[str]:
        members: list[list[str]] = [[] for _ in range(self.size)]
        for value, cell in zip(self.values, self.cell_of_value.tolist(), strict=True):
            members[cell].append(value)
        return [" | ".join(sorted(each, key=natural_key)) for each in members]

    @cached
    def numbers(self) -> None:
        return None

    @property
    def order(self) -> Ints:
        return np.arange(self.size)

    @property
    def examples(self) -> pl.Series:
        return super().examples.gather(self._firsts)


class Blanks(Cells):
    """`FILLED` or `BLANK`. A key that is absent from a dict is neither, and nor is a value that `known` lacks."""

    size = 2

    def __init__(self, variable: Variable, missing: Callable[[Batch], Bools], known: Cells | None = None) -> None:
        self.variable, self.missing, self.known = variable, missing, known

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        states = np.where(batch.provided(self.variable.columns[0]), self.missing(batch), np.int32(-1))
        if self.known is not None:
            states[(states == FILLED) & (self.known.find(batch) < 0)] = -1
        return states[rows]

    @property
    def names(self) -> list[str]:
        return [tr("(filled)"), tr("(blank)")]

    def written(self, batch: Batch, rows: Ints) -> pl.Series:
        return pl.Series([tr("no"), tr("yes"), None]).gather(self.find(batch, rows))


class Crossed(Cells):
    """A cell for each combination of the cells of two columns. The second varies fastest."""

    def __init__(self, first: Cells, second: Cells) -> None:
        self.sides, self.size = (first, second), first.size * second.size

    def find(self, batch: Batch, rows: Ints | slice = ALL_ROWS) -> Ints:
        first, second = self.sides
        return crossed_cells(first.find(batch, rows), second.find(batch, rows), second.size)

    @property
    def names(self) -> list[str]:
        named = ([f"{side.variable.name} {name}" for name in side.names] for side in self.sides)
        return list(map(all_of, product(*named)))

    def written(self, batch: Batch, rows: Ints) -> pl.Series:
        first, second = (side.written(batch, rows) for side in self.sides)
        return first + ", " + second


def crossed_cells(first: Ints, second: Ints, width: int) -> Ints:
    """Each row's cell in a table whose second axis has `width` bins, or −1."""
    missing = (first | second) >> 31  # −1 where either bin is, else 0. Faster than np.where.
    return (first * np.int32(width) + second) | missing


def natural_key(value: str) -> tuple[bool, float, str]:
    """Sorts numbers by size, and then other values alphabetically."""
    return (False, float(value), "") if _NUMBER.fullmatch(value) else (True, 0.0, value.casefold())


def hashed(value: str) -> str:
    return value if value.startswith(HASHED) else f"{HASHED}{keys_of_strings([value])[0] >> 16 & (1 << 48) - 1:012x}"


def without_unused(categories: Categories) -> tuple[Ints, list[str]]:
    """Drops the values that no row has: a slice of a batch may still list them."""
    codes, values = categories
    if len(codes) == 1 == len(values) and codes[0] == 0:
        return codes, values
    occurs = np.zeros(len(values) + 1, bool)
    occurs[codes[:4096]] = True  # Mostly enough to show that every value occurs.
    if not occurs[:-1].all():
        occurs[codes] = True
    if occurs[:-1].all():
        return codes, values
    renumbered = np.append(np.cumsum(occurs[:-1]) - 1, -1).astype(np.int32)
    return renumbered[codes], [values[index] for index in np.flatnonzero(occurs[:-1]).tolist()]
