"""A table as one JSON value: an array of objects, or one of the other layouts that pandas writes."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError
from pusu.base.translation import sentences, tr
from pusu.data import limits
from pusu.data.io.json_lines import frame_of
from pusu.data.io.stream import TextReader
from pusu.data.table import Block, Heading, Places, folded, in_blocks

_SPACE = re.compile(r"\s*")


class JsonArray(TextReader):
    """Reads a JSON array. The whole file is held in memory."""

    def read_heading(self) -> Heading:
        return Heading(self._cells.columns)

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        return in_blocks(self._cells, Places.rows(self.name, range(1, self._cells.height + 1)))

    @cached
    def _cells(self) -> pl.DataFrame:
        data, whole = self.file.head(limits.MAX_JSON_BYTES)
        if not whole:
            problem = tr(
                "{table} is a JSON array of more than {limit} MB, which is the limit.",
                table=self.name,
                limit=limits.MAX_JSON_BYTES // 2**20,
            )
            raise PusuError(
                sentences(
                    problem, tr("Convert it to JSON Lines, which has no size limit: jq -c '.[]' FILE.json > FILE.jsonl")
                )
            )
        values = self._values(data.decode())
        rows = _rows(values[0], set(map(folded, self.expected.types))) if len(values) == 1 else values
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                message = tr('{table}, row {row} is not a JSON object, such as {{"age": 31}}. Correct it.')
                raise PusuError(message.format(table=self.name, row=number))
        if not any(rows):
            raise PusuError(tr("{table} is empty.", table=self.name))
        return frame_of(self.name, rows)

    def _values(self, text: str) -> list[Any]:
        """The JSON values in the text. There may be several in a row, as jq prints them."""
        decoder, values, end = json.JSONDecoder(), [], 0
        try:
            while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
                value, end = decoder.raw_decode(text, start)
                values.append(value)
        except json.JSONDecodeError as error:
            message = tr("{table}, line {line} is not valid JSON: {cause}. Correct it.")
            raise PusuError(message.format(table=self.name, line=error.lineno, cause=error.msg)) from None
        except (ValueError, RecursionError):
            message = tr("{table} has a value that is too long or too deeply nested. Remove it.")
            raise PusuError(message.format(table=self.name)) from None
        return values


def _rows(value: Any, expected: set[str]) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list):  # orient="split"
        fits = [isinstance(row, list) and len(row) == len(names) for row in data]
        return [
            dict(zip(map(str, names), row, strict=True)) if fit else row for row, fit in zip(data, fits, strict=True)
        ]
    arrays = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
    if len(arrays) == 1:  # orient="table", and most web services
        return arrays[0]
    if len(value) > 1 and all(isinstance(each, dict) for each in value.values()):
        inner = next(iter(value.values()))
        numbered = all(map(str.isdecimal, value)) and not all(map(str.isdecimal, inner))
        if expected.isdisjoint(map(folded, value)) and (
            numbered or not expected.isdisjoint(map(folded, inner))
        ):  # orient="index"
            return list(value.values())
        index = dict.fromkeys(key for column in value.values() for key in column)  # orient="columns"
        return [{name: column.get(key) for name, column in value.items()} for key in index]
    return [value]
