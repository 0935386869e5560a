"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError
from pusu.base.parallel import parallel_imap
from pusu.base.translation import tr
from pusu.data import limits
from pusu.data.column import as_strings
from pusu.data.io.frames import from_values
from pusu.data.io.stream import Chunk, TextReader, whole_lines
from pusu.data.table import Block, Heading, Places, check_width, checked_names, in_blocks

_SMALL_BYTES = 2**17  # Python parses this much in less time than Arrow takes to load.
_PROBE_BYTES = 2**16
_MAX_KEPT_BYTES = 64 * 2**20
_kept: "WeakKeyDictionary[JsonLines, list[Block]]" = WeakKeyDictionary()


class JsonLines(TextReader):
    """Reads JSON Lines. A key may appear or change its type on any line, so one whole pass finds the columns."""

    joins_kept_lists = True

    def read_heading(self) -> Heading:
        return Heading(list(self._types))

    @cached
    def _types(self) -> dict[str, pl.DataType]:
        seen: dict[str, set[pl.DataType]] = {}
        for found, *_ in self._parsed():
            for name, dtype in found.schema.items():
                seen.setdefault(name, set()).update([dtype] * (found[name].null_count() < found.height))
            check_width(self.name, len(seen))
        if not seen:
            raise PusuError(tr("{table} is empty.", table=self.name))
        numeric = {name for name, types in seen.items() if types == {pl.Int64(), pl.Float64()}}
        return {
            name: types.pop() if len(types) == 1 else pl.Float64() if name in numeric else pl.String()
            for name, types in seen.items()
        }

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        before = 0.0
        for found, places, done, _ in self._parsed():
            cells = {}
            for name in columns:
                dtype = self._types[name]
                column = found[name] if name in found else pl.Series(name, [None] * len(places.numbers))
                cells[name] = as_strings(column) if dtype == pl.String else column.cast(dtype)
            yield from in_blocks(pl.DataFrame(cells), places, before, done)
            before = done

    def _parsed(self) -> Iterator[Block]:
        """Parses the file in blocks.

        Training reads a file three times, so the latest file's blocks are cached if small.
        """
        if (kept := _kept.get(self)) is not None:
            yield from kept
            return
        _kept.clear()
        blocks, size = list[Block](), 0.0
        for block in parallel_imap(self._parse, self.file.chunks(whole_lines)):
            size += block.cells.estimated_size()
            blocks = [*blocks, block] if size <= _MAX_KEPT_BYTES else []
            yield block
        if size <= _MAX_KEPT_BYTES:
            _kept[self] = blocks

    def _parse(self, chunk: Chunk) -> Block:
        if _SMALL_BYTES < len(chunk.data) <= limits.MAX_ROW_BYTES:
            first = chunk._replace(data=chunk.data[: whole_lines(chunk.data[:_PROBE_BYTES])])
            cells = _parse_with_arrow(chunk.data, self._parse_with_python(first).cells)
            if cells is not None and cells.height == chunk.lines:
                return Block(cells, Places.lines(self.name, range(chunk.line, chunk.line + chunk.lines)), chunk.done)
        return self._parse_with_python(chunk)

    def _parse_with_python(self, chunk: Chunk) -> Block:
        text, places, done = self.file.split(chunk)
        rows = [self._object(line, places, row) for row, line in enumerate(text.to_list())]
        return Block(frame_of(self.name, rows), places, done)

    def _object(self, line: str, places: Places, index: int) -> dict[str, Any]:
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            message = tr(
                '{place} is not a JSON object. In JSON Lines each line is one whole row, such as {{"age": 31}}, '
                "with no comma after it and no brackets around the rows."
            )
            raise PusuError(message.format(place=places.of(index)))
        return row


def frame_of(table: str, rows: Sequence[dict[str, Any]]) -> pl.DataFrame:
    names = checked_names(table, list({name: None for row in rows for name in row}))
    return pl.DataFrame({name: _column(name, [row.get(name) for row in rows]) for name in names})


def _parse_with_arrow(data: bytes, first_rows: pl.DataFrame) -> pl.DataFrame | None:
    """The fast path. Returns None unless every line has only the first rows' keys and types, with nothing nested."""
    import pyarrow as pa
    from pyarrow import json as arrow_json

    # Keys that most rows lack would take more memory as columns than the text does.
    if not first_rows.width or 8 * first_rows.width * first_rows.height > 4 * _PROBE_BYTES:
        return None
    if any(dtype.is_nested() for dtype in first_rows.dtypes):
        return None
    # A column that is empty so far is tried as strings.
    schema = first_rows.clear().cast({pl.Null: pl.String}).to_arrow(compat_level=pl.CompatLevel.oldest()).schema
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # An escape may be half of a surrogate pair.
    except pa.ArrowException:
        return None
    return pl.DataFrame(table)


def _column(name: str, values: list[Any]) -> pl.Series:
    """Makes a column from JSON values. Lists of strings stay lists, since they may be tags."""
    filled = [value for value in values if value is not None]
    if filled and all(isinstance(value, list) and all(isinstance(item, str) for item in value) for value in filled):
        with suppress(UnicodeError, TypeError):  # Half of a surrogate pair.
            return pl.Series(name, values, pl.List(pl.String))
    return from_values(name, list(map(_flattened, values)))


def _flattened(value: Any) -> Any:
    """Joins a list of strings into one text, and writes any other nested value as JSON."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
