"""A query as a chain of steps, each of which defines columns from those of the step before.

Expressions are text in standard SQL. A model can have 100,000 WHEN clauses, which would be slow to build as a tree.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from pusu.base.errors import PusuError
from pusu.base.translation import tr
from pusu.export.sql.dialects import Dialect

Item = TypeVar("Item")

MIN_EXPONENT = -690  # PostgreSQL refuses an EXP that underflows.
MAX_OPERANDS = 50  # In one sum or function. Engines limit an expression's depth and a function's arguments.
_LINE = "\0"  # A line break of the layout. Unlike one inside a user's string, it can be indented.


@dataclass(frozen=True)
class Sql:
    text: str
    uses: frozenset[str] = frozenset()  # The defined columns that it reads.


ZERO, NULL = Sql("0"), Sql("NULL")
Operand = Sql | float | str | Sequence["Operand"]


class Branch(NamedTuple):
    condition: Sql
    result: Sql
    comment: str = ""  # Never a user's text.


class _Definition(NamedTuple):
    step: int
    name: str
    value: Sql


class Query:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._definitions: dict[str, _Definition] = {}  # By quoted name.
        self._columns: dict[Sql, Sql] = {}  # The column that holds each expression.
        self._names: set[str] = set()
        self._strings: dict[str, Sql] = {}

    # Expressions

    def of(self, template: str, *operands: Operand) -> Sql:
        """Fills in a `str.format` template. A string or a number becomes a literal, and a list is joined by commas."""
        parts = [self._operand(each) for each in operands]
        return Sql(template.format(*(part.text for part in parts)), _used(parts))

    def call(self, function: str, argument: Sql) -> Sql:
        """One of `dialects.FUNCTIONS`."""
        return self.of(self.dialect.function(function), argument)

    def joined(self, separator: str, parts: Sequence[Sql]) -> Sql:
        return Sql(separator.join(part.text for part in parts), _used(parts))

    def sum(self, terms: Sequence[Sql], *, lines: bool = False) -> Sql:
        terms = [term for term in terms if term != ZERO] or [ZERO]
        if len(terms) > MAX_OPERANDS:
            return self.sum([self.of("({})", self.sum(part, lines=lines)) for part in _parts(terms)], lines=lines)
        return self.joined(f"{_LINE}+ " if lines else " + ", terms)

    def greatest(self, values: Sequence[Sql]) -> Sql:
        """The greatest of some values, none of which may be NULL, since engines disagree about NULL."""
        if len(values) > MAX_OPERANDS:
            values = [self.greatest(part) for part in _parts(values)]
            return self.greatest(values)
        return values[0] if len(values) == 1 else self.of(self.dialect.greatest + "({})", values)

    def clipped(self, x: Sql, lowest: float, highest: float) -> Sql:
        return self.of(self.dialect.least + "({}, {})", self.greatest([x, self.of("{}", lowest)]), highest)

    def case(self, branches: Iterable[Branch | tuple[Sql, Sql]], default: Sql = ZERO) -> Sql:
        """The result of the first condition that holds."""
        listed = [Branch(*branch) for branch in branches]
        while listed and listed[-1].result == default:
            listed.pop()
        if not listed:
            return default
        uses = _used([default, *(part for branch in listed for part in branch[:2])])
        lines = [f"WHEN {when.text} THEN {then.text}{comment and ' -- ' + comment}" for when, then, comment in listed]
        lines += [f"ELSE {default.text}"] * (default != NULL)
        if len(listed) == 1 and not listed[0].comment and _LINE not in (line := " ".join(lines)):
            return Sql(f"CASE {line} END", uses)
        return Sql(f"CASE{_indented(_LINE + _LINE.join(lines))}{_LINE}END", uses)

    def chosen_by(self, index: Sql, results: Sequence[Sql], default: Sql = ZERO) -> Sql:
        """The result with that index."""
        listed = ((place, result) for place, result in enumerate(results) if result != default)
        return self.case([(self.of("{} = {}", index, place), result) for place, result in listed], default)

    def titled(self, title: str, value: Sql) -> Sql:
        return Sql(f"/* {_simplified(title)} */ {value.text}", value.uses)

    def exp(self, name: str, x: Sql) -> Sql:
        """eˣ, for an `x` that is not NULL. Below `MIN_EXPONENT` it stays level."""
        x = self.greatest([x, self.of("{}", MIN_EXPONENT)])
        if self.dialect.has_math:
            return self.of("EXP({})", x)
        # eˣ = 1 / (eʸ)²⁵⁶ for y = −x / 256, which is small enough for a Taylor series.
        y, series = self.define(f"{name} y", self.of("{} / -256.0", x)), Sql("1")
        for n in range(14, 0, -1):
            series = self.of("({} * {} / {} + 1)", series, y, n)
        power = self.joined(" * ", [self.define(f"{name} series", series)] * 16)
        return self.of("1 / ({})", self.joined(" * ", [self.define(f"{name} power", power)] * 16))

    def ln(self, name: str, x: Sql, lowest: float, highest: float) -> Sql:
        """ln x, for an `x` between these bounds."""
        if self.dialect.has_math:
            return self.of("LN({})", x)
        # Divide x by a power of 2³², and then of 2, until it is from 1 to 2. There, ln x = 2 artanh (x − 1) / (x + 1).
        x, terms = self.define(name, x), []
        first, last = math.floor(math.log2(lowest)), math.ceil(math.log2(highest))
        for powers in [range(first, last + 1)] if last - first < 32 else [range(first, last + 1, 32), range(32)]:
            tests = [self.of("{} < {}", x, 2.0**n) for n in powers[1:]]
            divisors, logs = ([self.of("{}", f(2.0**n)) for n in powers] for f in (float, math.log))
            terms.append(self.define(f"{name} log", self.case(zip(tests, logs, strict=False), logs[-1])))
            divisor = self.case(zip(tests, divisors, strict=False), divisors[-1])
            x = self.define(f"{name} reduced", self.of("{} / {}", x, divisor))
        z, series = self.define(f"{name} z", self.of("({0} - 1) / ({0} + 1)", x)), self.of("2.0 / 15")
        for n in range(13, 0, -2):
            series = self.of("({0} * {1} * {1} + 2.0 / {2})", series, z, n)
        return self.of("({})", self.sum([*terms, self.of("{} * {}", series, z)]))

    def _operand(self, operand: Operand) -> Sql:
        if isinstance(operand, Sql):
            return operand
        if isinstance(operand, str):
            if operand not in self._strings:
                self._strings[operand] = Sql(self.dialect.string(_refuse_nul(operand)))
            return self._strings[operand]
        if isinstance(operand, Sequence):
            return self.joined(", ", [self._operand(each) for each in operand])
        return Sql(str(operand) if isinstance(operand, int) else repr(float(operand)))

    # Steps

    def identifier(self, name: str) -> Sql:
        return Sql(self.dialect.identifier(_refuse_nul(name)))

    def source_name(self, column: str) -> Sql:
        return self.identifier(self.dialect.stored_name(self.dialect.legal_name(column)))

    def source(self, column: str) -> Sql:
        """A column of the user's table. It is qualified, because SQLite would take an unknown name for a string."""
        return self.define(column, self.of("source.{}", self.source_name(column)))

    def define(self, name: str, value: Sql) -> Sql:
        """A column that holds the value, in the first step that can compute it. Equal values share one."""
        if value.text in self._definitions:
            return value
        if value not in self._columns:
            unique = stem = _simplified(name)
            while unique.casefold() in self._names:
                unique = f"{stem} {len(self._names)}" if unique == stem else unique + "0"
            self._names.add(unique.casefold())
            quoted = self.dialect.identifier(unique)
            step = 1 + max((self._definitions[each].step for each in value.uses), default=0)
            self._definitions[quoted] = _Definition(step, quoted, value)
            self._columns[value] = Sql(quoted, frozenset([quoted]))
        return self._columns[value]

    def select(self, outputs: Sequence[tuple[str, Sql]], table: Sequence[str]) -> str:
        """The whole query. Each step passes on only the columns that a later one reads."""
        needed = set(_used([value for _, value in outputs]))
        last = max(self._definitions[name].step for name in needed)
        prefix = "stage" if table[-1].lower().startswith("step") else "step"
        tables = [".".join(self.identifier(self.dialect.stored_name(part)).text for part in table) + " AS source"]
        tables += [f"{prefix}_{step}" for step in range(1, last + 1)]
        final = self._select([], [(self.identifier(name).text, value) for name, value in outputs], tables[-1])
        steps = []
        for step in range(last, 0, -1):
            columns = [each for name, each in self._definitions.items() if name in needed]
            passed, new = [each.name for each in columns if each.step < step], [c for c in columns if c.step == step]
            body = self._select(passed, [(each.name, each.value) for each in new], tables[step - 1])
            body += f" {self.dialect.barrier}".rstrip() * (step > 1)
            steps.append(f"{tables[step]} AS ({_indented(_LINE + body)}{_LINE})")
            needed = {*passed, *_used([each.value for each in new])}
        return f"WITH {', '.join(reversed(steps))}{_LINE}{final}".replace(_LINE, "\n")

    def _select(self, passed: Sequence[str], new: Sequence[tuple[str, Sql]], table: str) -> str:
        if (columns := len(passed) + len(new)) > self.dialect.max_columns:
            message = tr(
                "the query needs {columns:,} columns in one SELECT, and the limit for {dialect} is {limit:,}. "
                "Train on fewer columns, or use `pusu predict` or `pusu serve`."
            )
            raise PusuError(message.format(columns=columns, dialect=self.dialect.name, limit=self.dialect.max_columns))
        lines = [", ".join(names) for names in _parts(passed, 6)] + [f"{value.text} AS {name}" for name, value in new]
        return f"SELECT{_indented(_LINE + f',{_LINE}'.join(lines))}{_LINE}FROM {table}"


def _used(parts: Sequence[Sql]) -> frozenset[str]:
    return frozenset().union(*(part.uses for part in parts))


def _parts(items: Sequence[Item], size: int = MAX_OPERANDS) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _indented(text: str) -> str:
    return text.replace(_LINE, _LINE + "  ")


def _simplified(name: str) -> str:
    """A name that is safe in a comment, and short and plain enough for a column in any engine."""
    words = re.sub(r"[\W\U00010000-\U0010ffff]+", " ", name.replace("×", "by")).encode()
    return (words if len(words) <= 52 else words[:34] + words[-18:]).decode(errors="ignore").strip() or "column"


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        message = tr("{text!r} has a NUL character, which SQL can't hold. Remove it, and train again.")
        raise PusuError(message.format(text=text[:40]))
    return text
