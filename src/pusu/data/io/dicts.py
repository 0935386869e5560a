"""Rows given as dicts, with a fast path for a single row."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.cached import cached
from pusu.base.errors import PusuError
from pusu.base.translation import tr
from pusu.data.column import Bags, Column, Labels, Parsed, Texts, read_only
from pusu.data.io.frames import from_values
from pusu.data.options import ReadOptions
from pusu.data.schema import PARSED_TYPES, ColumnFormat
from pusu.data.table import (
    Block,
    Expected,
    Heading,
    Places,
    TableReader,
    check_width,
    folded,
    in_blocks,
    renamed_safely,
)

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.(?![0-9]{3}$)[0-9]+)?")
_PLAIN_DATE = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?Z?)?")

_PRESENT, _MISSING = read_only(np.array([0], np.int32)), read_only(np.array([-1], np.int32))
_PROVIDED, _ABSENT = read_only(np.array([True])), read_only(np.array([False]))


class Dicts(TableReader):
    in_memory = True

    def __init__(self, rows: Sequence[Mapping[Any, Any]], options: ReadOptions) -> None:
        super().__init__(tr("the data"), options)
        self.rows = rows
        self._converted: dict[str, pl.Series] = {}

    @cached
    def _keys(self) -> dict[str, list[Any]]:
        """Each column's keys. Rows may spell a name differently, so long as no row has two spellings."""
        try:
            keys = list({key: None for row in self.rows for key in row.keys()})  # noqa: SIM118
        except AttributeError:
            raise PusuError(
                tr("a list of rows must hold dicts only, each from a column's name to its value.")
            ) from None
        check_width(self.name, len(keys))
        alike: dict[str, list[Any]] = {}
        for key in keys:
            alike.setdefault(folded(key), []).append(key)
        columns: dict[str, list[Any]] = {}
        for group in alike.values():
            if len(group) > 1 and any(sum(key in row for key in group) > 1 for row in self.rows):
                columns |= {str(key): [key] for key in group}
            else:
                columns[str(group[0])] = group
        return columns

    def read_heading(self) -> Heading:
        return Heading(list(self._keys))

    def expect(self, expected: Expected) -> None:
        """Refuses a dict of columns, which is a common mistake.

        A list is one cell only in a column of words or vectors.
        """
        self.expected = expected
        for key, value in self.rows[0].items() if len(self.rows) == 1 else ():
            if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0):
                found = next((each for name, each in expected.types.items() if folded(name) == folded(key)), None)
                if found in (*PARSED_TYPES, "category", "weight"):
                    message = tr(
                        'a dict is one row, so "{key}" must have a single value. Give several rows as a list of dicts.'
                    )
                    raise PusuError(message.format(key=key))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for name in columns:
            if name not in self._converted:
                self._converted[name] = from_values(name, self.values(name))
        cells = pl.DataFrame({name: self._converted[name] for name in columns} or {"": [None] * len(self.rows)})
        provided = {
            name: self._provided(name) for name in ["", *columns] if name not in columns or cells[name].has_nulls()
        }
        for block in in_blocks(cells, Places.rows("", range(1, len(self.rows) + 1))):
            rows = slice(block.places.numbers[0] - 1, block.places.numbers[-1])
            yield block._replace(provided={name: each[rows] for name, each in provided.items()})

    def _provided(self, column: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self.rows), bool)
        for key in self._keys.get(column, ()):
            found |= np.fromiter((key in row for row in self.rows), bool, len(self.rows))
        return found

    def values(self, column: str) -> list[Any]:
        first, *others = self._keys[column]
        values = [row.get(first) for row in self.rows]
        for key in others:
            values = [row.get(key, value) for row, value in zip(self.rows, values, strict=True)]
        return values


class OneCell(Column):
    """Converts a plain Python value without building a series. Other values take the general path."""

    def __init__(self, name: str, row: Mapping[str, Any], format: ColumnFormat, places: Places) -> None:
        self.name, self.format, self.places, self._value = name, format, places, row.get(name)
        self.provided = _PROVIDED if name in row else _ABSENT

    @cached
    def cells(self) -> pl.Series:
        return renamed_safely(from_values(self.name, [self._value]))

    @cached
    def numbers(self) -> Parsed:
        value = math.nan if self._value is None else self._value
        if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value) and not self.format.only_decimal:
            value = float(value)
        if isinstance(value, float | int) and not abs(value) > 1e308:
            return Parsed(read_only(np.array([math.nan if value in self.format.na_numbers else value], np.float64)))
        return super().numbers

    @cached
    def dates(self) -> Parsed:
        value = self._value
        if isinstance(value, str) and _PLAIN_DATE.fullmatch(value) and value not in self.format.na_values:
            with suppress(ValueError):
                value = datetime.fromisoformat(value)
        if type(value) is date:
            value = datetime.combine(value, time())
        if type(value) is datetime and value.year > 1:
            return Parsed(read_only(np.array([value.replace(tzinfo=UTC).timestamp()])))
        return Parsed(read_only(np.array([math.nan]))) if value is None else super().dates

    @property
    def labels(self) -> Labels:
        if self._value is not None and type(self._value) not in (str, int, float, bool):
            return super().labels
        value, spelling = self.canonical_value(self._value)
        return Labels(_PRESENT, [value], [spelling]) if value else Labels(_MISSING, [], [])

    @property
    def texts(self) -> Texts:
        text = self._value.strip() if isinstance(self._value, str) else "" if self._value is None else None
        if text is None or text in self.format.na_values or self.format.separator:
            return super().texts
        data = text.encode(errors="replace")
        return Texts(read_only(np.array([0, len(data)], np.int64)), np.frombuffer(data, np.uint8))

    @property
    def sizes(self) -> NDArray[np.int64]:
        if isinstance(self._value, str):
            return read_only(np.array([len(self._value.encode(errors="replace"))], np.int64))
        return super().sizes

    @property
    def bags(self) -> Bags | None:
        return super().bags if isinstance(self._value, list) else None
