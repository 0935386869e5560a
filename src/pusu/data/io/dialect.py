"""How a delimited file separates and quotes its cells, and parsing it with Arrow.

Of the engines tried, only Arrow's reads 24" as it stands, takes any line ending, and hands over ragged rows.
"""

import re
from codecs import BOM_UTF8
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from pusu.data import limits
from pusu.data.io.stream import count_lines, last_line_end, line_ends
from pusu.data.table import by_position

_FIRST_BYTES = 2**18  # This limits how many rows of a wide table are examined.
_QUOTED = b'"(?:[^"]++|"")*+"'


class Records(NamedTuple):
    cells: pl.DataFrame  # As wide as the widest row, with empty cells where a row stops short.
    widths: NDArray[np.int64]  # How many cells each row has.
    lines: NDArray[np.int64]  # The line on which each row starts, from 0.

    def rows(self) -> list[list[str]]:
        return [
            [*row[:width], *[""] * (width - len(row))]
            for row, width in zip(self.cells.rows(), self.widths, strict=True)
        ]

    def at(self, rows: Any) -> "Records":
        return Records(self.cells[rows], self.widths[rows], self.lines[rows])


class Dialect(NamedTuple):
    """How cells are separated and quoted. A quote opens a cell only at its start: elsewhere it is an inch mark."""

    separator: str
    spaced: bool = False  # Whether spaces may stand before an opening quote, or any number of them between cells.
    quoted: bool = True
    escaped: bool = False  # Whether a quote inside a cell is written \", as by Spark and R, and not "".

    def standardise(self, data: bytes) -> bytes:
        """The data as Arrow needs it: with doubled quotes, and no spaces before an opening quote.

        Lines stay the same.
        """
        data = self._unescaped(data)
        if self.spaced and self.separator == " ":
            return re.sub(b"(%b)|(?<![^\r\n]) +| +(?![^\r\n])|( ) +" % _QUOTED, rb"\1\2", data)
        return re.sub(b"(?<![^%b]) *+(%b)" % (self._edges, _QUOTED), rb"\1", data) if self.spaced else data

    def first_records(self, data: bytes, rows: int) -> Records:
        """Parses at most `rows` rows from data that may stop anywhere."""
        many, few = (re.match(b"[\r\n]*+(?:[^\r\n]++[\r\n]*+){0,%d}" % each, data) for each in (5 * rows, 40))
        assert many and few
        data = data[: max(few.end(), last_line_end(data, min(many.end(), _FIRST_BYTES)))]
        data = self.standardise(data + b' "' * (self.open_quote(self._unescaped(data), len(data)) is not None))
        counts = Counter(line.count(self.separator.encode()) for line in data.splitlines()[-20:])
        usual = min(max(counts, key=counts.__getitem__, default=0) + 1, limits.MAX_COLUMNS)  # A guess, for speed only.
        return _parse_head(self, data, usual, rows)

    def parse(
        self, data: bytes, width: int, most: int, *, rows: int | None = None, empty_lines: bool = False
    ) -> Records:
        """Parses whole, standardised rows, most of which have `width` cells.

        A row with more than `most` is not split.
        """
        ragged: list[Any] = []
        cells = self._read(data, width, ragged, empty_lines)
        widths = np.full(cells.height + len(ragged), width)[:rows]
        if ragged := [row for row in ragged if row.number <= len(widths)]:
            texts, places = [row.text.rstrip(self.separator) for row in ragged], [row.number - 1 for row in ragged]
            widths[places] = [row.actual_columns for row in ragged]
            counts = [row.actual_columns - len(row.text) + len(text) for row, text in zip(ragged, texts, strict=True)]
            widest = max(width, *(count for count in counts if count <= most))
            padded = (
                (text or '""' * self.quoted) + self.separator * (widest - count)
                if count <= most
                else "?" + self.separator * (widest - 1)
                for text, count in zip(texts, counts, strict=True)
            )
            others = self._read("\n".join(padded).encode() + b"\n", widest, [], True)
            is_ragged = np.isin(np.arange(len(widths)), places)
            order = np.where(is_ragged, np.cumsum(is_ragged) - 1, np.cumsum(~is_ragged) - 1 + len(places))
            cells = pl.concat([others, cells], how="diagonal")[order].fill_null("")
        cells = cells[:rows] if cells.height > len(widths) else cells
        return Records(cells, widths, _first_lines(data, cells, empty_lines))

    def _read(self, data: bytes, width: int, ragged: list[Any], empty_lines: bool) -> pl.DataFrame:
        """The rows that have `width` cells. The others are appended to `ragged`."""

        def set_aside(row: Any) -> str:
            ragged.append(row)
            return "skip"

        names = list(map(str, range(width)))
        if not data:
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        data = BOM_UTF8 + data if data.startswith(BOM_UTF8) else data  # Arrow drops one, and this one is in a cell.
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.quoted and '"',
                newlines_in_values=True,
                ignore_empty_lines=not empty_lines,
                invalid_row_handler=set_aside,
            ),
            # Arrow would build a table of its markers for each column, though it reads no string as missing.
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False, null_values=[]),
        )
        if len(data) > 2 * limits.BATCH_BYTES:
            pa.default_memory_pool().release_unused()  # Polars can't use what Arrow's parser has freed.
        return pl.DataFrame(table)

    def whole_rows(self, data: bytes) -> int:
        """The length of the whole rows that some data begins with, so that threads can each parse a chunk."""
        data = self._unescaped(data)
        end = last_line_end(data, len(data))
        while (quote := self.open_quote(data, end)) is not None:
            end = last_line_end(data, quote)
        return end

    def open_quote(self, data: bytes, stop: int) -> int | None:
        """Where the quoted cell opens that is still open at `stop`, if there is one."""
        # A lone quote after an ordinary character closes a cell or is an inch mark. Either way no cell is open after
        # it, so the search can start there and not at the top.
        landmark = re.compile(b'[^%b" ]"(?!")' % self._edges).search(data, max(0, stop - 2**14), stop)
        return self._first_unlike(_QUOTED, data, landmark.end() if landmark else 0, stop)

    def stray_quote(self, data: bytes, *, within_lines: bool = False) -> int | None:
        """Where a quote opens a cell that doesn't end with one. If that spans lines, it has swallowed rows."""
        proper = _QUOTED + b"(?= *+(?![^%b]))" % self._edges
        return self._first_unlike(proper if within_lines else proper + b'|"(?:[^"\r\n]++|"")*+"', data, 0, len(data))

    def _first_unlike(self, quoted_cell: bytes, data: bytes, start: int, stop: int) -> int | None:
        if not self.quoted or data.find(b'"', start, stop) < 0:
            return None
        edges = self._edges
        if self.spaced:
            step = b'(?<![^%b]) *+(?:%b)|(?:(?<=[^%b])|(?! *+"))[^%b]++|[%b]++' % (edges, quoted_cell, *[edges] * 3)
        else:
            step = b'[^"]++|(?<=[^%b])"|%b' % (edges, quoted_cell)
        passed = re.compile(b"(?:%b)*+" % step).match(data, start, stop)
        return passed.end() if passed and passed.end() < stop else None

    def _unescaped(self, data: bytes) -> bytes:
        """Replaces each backslash-escaped quote by a doubled quote, which keeps the data's length."""
        return re.sub(rb'(\\\\)|\\"', lambda found: found[1] or b'""', data) if self.escaped else data

    @property
    def _edges(self) -> bytes:
        return re.escape(self.separator.encode()) + b"\r\n"


@lru_cache(maxsize=1)
def _parse_head(dialect: Dialect, data: bytes, width: int, rows: int) -> Records:
    """Parses the first rows. It is cached, since they are parsed to choose the dialect and again to find the header."""
    return dialect.parse(data, width, 2 * limits.MAX_COLUMNS, rows=rows)


def _first_lines(data: bytes, cells: pl.DataFrame, empty_lines: bool) -> NDArray[np.int64]:
    """The line on which each row starts. Arrow may skip empty lines, and a quoted cell may span several."""
    rows = np.arange(cells.height)
    if cells.height == count_lines(data) + (data[-1:] not in b"\r\n"):
        return rows
    if b'"' in data:
        pattern = "\r\n?|\n" if empty_lines else "[\r\n]+"
        breaks = (
            by_position(cells).select(pl.sum_horizontal(pl.all().str.count_matches(pattern))).to_series().to_numpy()
        )
        rows = rows + np.cumsum(breaks, dtype=np.int64) - breaks
    if empty_lines:
        return rows
    breaking = np.isin(np.frombuffer(b"\n" + data, np.uint8), (10, 13))
    return np.searchsorted(np.flatnonzero(line_ends(data)), np.flatnonzero(breaking[:-1] & ~breaking[1:])[rows])
