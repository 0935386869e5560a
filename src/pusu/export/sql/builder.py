"""Reads a table's cells in SQL as pusu reads them, and looks scores up by range or by value."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby

import numpy as np

from pusu.data.parse.missing import DEFAULT_NA_VALUES
from pusu.data.schema import ColumnFormat
from pusu.export.sql.dialects import Dialect
from pusu.export.sql.query import NULL, ZERO, Branch, Query, Sql
from pusu.export.sql.spellings import NUMBER, ascii_lower, other_spellings
from pusu.kinds.descriptions import as_written
from pusu.stats.arrays import Floats

SCORE_DECIMALS = 8
MAX_RANGES = 16  # In one CASE. More are nested, so that a row passes about 16 tests and not 128.


class SqlBuilder(Query):
    """Builds a model's query.

    A missing cell is NULL. So is an impossible class's score, since NULL stays in a sum as −∞ would.
    """

    def __init__(self, dialect: Dialect, format_of: Callable[[str], ColumnFormat]) -> None:
        super().__init__(dialect)
        self._format_of = format_of
        self._keys = cache(self._make_keys)
        self.refusals: dict[Sql, None] = {}  # Conditions under which `predict` would refuse the row.

    # Cells

    def refuse_if(self, condition: Sql) -> None:
        self.refusals[condition] = None

    def number(self, column: str) -> Sql:
        """A column read as a number. NaN and infinity become NULL, since they fail the comparison in every engine."""
        if self._format_of(column).type == "time":
            return self.time(column)
        cell, markers = self.source(column), sorted(self._format_of(column).na_numbers)
        number = self.call("double", cell)
        valid = self.of("ABS({0}) < 1.79e308" + " AND {0} NOT IN ({1})" * bool(markers), number, markers)
        if lenient := "is_number" in self.dialect.functions:
            valid = self.of("{} AND {}", self.call("is_number", cell), valid)
        value = self.define(f"{column} number", self.case([(valid, number)], NULL))
        if lenient:
            self._refuse_unread(column, self.of("NOT ({})", self.call("is_number", cell)))
        return value

    def timestamp(self, column: str) -> Sql:
        cell, value = self.source(column), self.call("timestamp", self.source(column))
        if markers := sorted(self._format_of(column).na_values):
            value = self.case([(self.of("{} NOT IN ({})", self.call("trimmed", cell), markers), value)], NULL)
        value = self.define(f"{column} time", value)
        if "is_number" in self.dialect.functions:
            self._refuse_unread(column, self.of("{} IS NULL", self.call("timestamp", cell)))
        return value

    def date(self, column: str) -> Sql:
        """Seconds since 1970."""
        return self.define(f"{column} seconds", self.call("seconds", self.timestamp(column)))

    def time(self, column: str) -> Sql:
        """Seconds since midnight."""
        filled = self.of("NULLIF({}, '')", self.call("trimmed", self.source(column)))
        moment = self.call("timestamp", self.call("on_day_zero", filled))
        if "is_number" in self.dialect.functions:
            self._refuse_unread(column, self.of("{} IS NULL", moment))
        return self.define(f"{column} seconds", self.call("seconds", self.define(f"{column} time", moment)))

    def category(self, column: str) -> Sql:
        cell_format = self._format_of(column)
        text = self.define(f"{column} text", self.call("trimmed", self.source(column)))
        markers = ["", *sorted(cell_format.na_values - {""})]
        filled = self.of("{} NOT IN ({})", text, markers)
        if numbers := sorted(filter(NUMBER.fullmatch, cell_format.na_values)):
            filled = self.of("{} AND {} NOT IN ({})", filled, self.canonical(text), numbers)
        return self.define(f"{column} value", self.case([(filled, text)], NULL))

    def _refuse_unread(self, column: str, unread: Sql) -> None:
        """Makes a row's result NULL if a cell can't be read. Some engines silently read such a cell as 0 or NULL."""
        cell_format, trimmed = self._format_of(column), self.call("trimmed", self.source(column))
        markers = sorted({"", *DEFAULT_NA_VALUES, *cell_format.na_values, *cell_format.tolerated})
        self.refuse_if(self.of("{} AND {} NOT IN ({})", unread, trimmed, markers))

    def canonical(self, text: Sql) -> Sql:
        """A number's text in one spelling, so that 2, 2.0 and +2 are one value. 02 stays distinct."""
        digits = self.call("without_plus", self.of("REPLACE({}, ',', '')", text))
        shortest = self.case([(self.of("{} LIKE '%.%'", text), self.call("without_trailing_zeros", digits))], digits)
        return self.case([(self.call("is_numeral", text), shortest)], text)

    def _make_keys(self, name: str, cell: Sql, values: tuple[str, ...]) -> tuple[Sql, list[str]]:
        """A column to compare, and what it holds for each value.

        As in `ValueIndex`, a value is found as it is spelled or, failing that, in another letter case. For most values
        the key is their lower case. The others are listed, and are their own keys.
        """
        if any(map(NUMBER.fullmatch, values)):
            cell = self.define(f"{name} canonical", self.canonical(cell))
        found = {value.casefold(): value for value in values}
        namesakes, lower = Counter(value.casefold() for value in values), self.of("LOWER({})", cell)
        keys, exact, respelled = [], [], []
        for value in values:
            others = other_spellings(value, has_booleans=self.dialect.has_booleans)
            others = {each for each in others if found.get(each.casefold(), value) == value}
            if namesakes[value.casefold()] == 1 and others == {ascii_lower(value)}:
                keys.append(ascii_lower(value))
                continue
            keys.append(value)
            exact.append(value)
            if others:
                respelled.append((self.of("{} IN ({})", lower, sorted(others)), self.of("{}", value)))
        branches = [(self.of("{} IN ({})", cell, exact), cell), *respelled] if exact else []
        return self.define(f"{name} key", self.case(branches, lower)), keys

    def is_one_of(self, name: str, cell: Sql, values: Sequence[str], chosen: Sequence[int]) -> Sql:
        """Whether the cell is one of those of the `values` whose indices are `chosen`."""
        key, keys = self._keys(name, cell, tuple(values))
        return self.of("{} = {}" if len(chosen) == 1 else "{} IN ({})", key, [keys[index] for index in chosen])

    # Scores

    def scores(self, table: Floats) -> list[list[Sql]]:
        """From cells × classes: for each class, each cell's score less that of the first class."""
        table = table - np.where(np.isfinite(table[:, :1]), table[:, :1], 0)
        return [[_score(number) for number in line] for line in table.T.tolist()]

    def if_filled(self, cell: Sql, score: Sql) -> Sql:
        return self.case([(self.of("{} IS NULL", cell), ZERO)], score)

    def normal_log_pdf(self, x: Sql, mean: float, deviation: float) -> Sql:
        """As `density.normal_log_pdf`. PostgreSQL refuses a product that overflows or underflows, so z is clipped."""
        distance, constant = self.of("ABS({} - {})", x, mean), math.log(deviation) + math.log(math.tau) / 2
        lowest, highest = max(deviation * 1e-100, 1e-300), min(deviation * 1e100, 1e300)
        z = self.of("{} / {}", self.clipped(distance, lowest, highest), deviation)
        square = self.of("POWER({}, 2)" if self.dialect.has_math else "({0}) * ({0})", z)
        return self.of("-0.5 * {} - {}", square, constant)

    def in_ranges(self, cell: Sql, edges: Sequence[float], bins: Sequence[int]) -> list[Sql]:
        """A condition for each run of consecutive bins."""
        conditions = []
        for _, run in groupby(enumerate(bins), lambda pair: pair[1] - pair[0]):
            members = [index for _, index in run]
            ends = [self.of("{} >= {}", cell, edges[members[0] - 1])] if members[0] else []
            ends += [self.of("{} < {}", cell, edges[members[-1]])] if members[-1] < len(edges) else []
            conditions.append(self.joined(" AND ", ends) if ends else self.of("{} IS NOT NULL", cell))
        return conditions

    def by_range(self, cell: Sql, edges: Sequence[float], results: Sequence[Sql], *, dated: bool = False) -> Sql:
        """The result of the first edge that the cell is below, or the last result. It is 0 for NULL."""
        if set(results) == {ZERO}:
            return ZERO
        branches = [
            Branch(self.of("{} < {}", cell, edge), result, as_written(edge, "date") if dated else "")
            for edge, result, following in zip(edges, results, results[1:], strict=False)
            if result != following
        ]
        branches.append(Branch(self.of("{} IS NOT NULL", cell), results[-1]))
        if len(branches) > 2 * MAX_RANGES:
            groups = (branches[start : start + MAX_RANGES] for start in range(0, len(branches), MAX_RANGES))
            branches = [Branch(group[-1].condition, self.case(group[:-1], group[-1].result)) for group in groups]
        return self.case(branches)

    def by_value(
        self, name: str, cell: Sql, values: Sequence[str], results: Sequence[Sql], order: Sequence[int]
    ) -> Sql:
        """The value's result, or 0. Values are tested in this `order`, together if their results agree."""
        groups = defaultdict(list)
        for index in order:
            if results[index] != ZERO:
                groups[results[index]].append(index)
        values = tuple(values)
        return self.case((self.is_one_of(name, cell, values, indices), result) for result, indices in groups.items())


def _score(number: float) -> Sql:
    if number == -np.inf:
        return NULL
    text = f"{number:.{SCORE_DECIMALS}f}".rstrip("0").rstrip(".")
    return ZERO if text == "-0" else Sql(text)
