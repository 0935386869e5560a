"""Tables that are derived from another: a partition, which has columns in its path, and a sheet that `review` wrote."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from pusu.data.column import as_strings
from pusu.data.table import Block, Expected, Heading, TableReader, folded

_NULL = "__HIVE_DEFAULT_PARTITION__"
_SHEET_COLUMNS = ("row", "label", "prediction", "probability", "why")


class Derived(TableReader):
    def __init__(self, table: TableReader) -> None:
        super().__init__(table.name, table.options)
        self._table, self._topics_reported, self.expected = table, table._topics_reported, table.expected
        self.stamps, self.in_memory = table.stamps, table.in_memory


class Partition(Derived):
    """A table in a folder such as `year=2024/`, as Hive, Spark, Dask and pandas write it."""

    def __init__(self, table: TableReader, values: Mapping[str, pl.Series]) -> None:
        super().__init__(table)
        self._values = values

    def expect(self, expected: Expected) -> None:
        self.expected, in_path = expected, set(map(folded, self._values))
        types = {name: each for name, each in expected.types.items() if folded(name) not in in_path}
        names = [[name for name in names if folded(name) not in in_path] for names in expected.names]
        self._table.expect(expected._replace(types=types, names=names))

    def read_heading(self) -> Heading:
        added = [
            name for name in self._values if self._table.spelling(name) is None
        ]  # Polars writes them in the file too.
        return self._table.heading._replace(columns=[*self._table.columns, *added])

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        added = self.columns[len(self._table.columns) :]
        for block in self._table.blocks([name for name in columns if name not in added] or self.columns[:1]):
            yield block._replace(
                cells=block.cells.hstack([self._values[name].new_from_index(0, block.cells.height) for name in added])
            )


def with_partitions(tables: Sequence[TableReader], paths: Sequence[Path]) -> list[TableReader]:
    """Adds columns for the key=value folders in `paths`, which are relative.

    As in Spark, whole numbers become integers.
    """
    pairs = [[part.split("=", 1) for part in path.parts[:-1] if "=" in part[1:]] for path in paths]
    strings = {
        key for found in pairs for key, value in found if not re.fullmatch(rf"0|-?[1-9]\d{{0,17}}|{_NULL}", value)
    }

    def cell(key: str, value: str) -> pl.Series:
        written = pl.Series(unquote(key), [None if value == _NULL else unquote(value)], pl.String)
        return written if key in strings else written.cast(pl.Int64)

    return [
        Partition(table, {unquote(key): cell(key, value) for key, value in found}) if found else table
        for table, found in zip(tables, pairs, strict=True)
    ]


class ReviewSheet(Derived):
    """A review sheet, read as the input that it came from.

    Its `label` column overrides the label where it is filled in.
    """

    def __init__(self, table: TableReader, label: str) -> None:
        super().__init__(table)
        inputs = {name.removesuffix(" (input)"): name for name in table.columns if folded(name) not in _SHEET_COLUMNS}
        self._label = next((name for name in inputs if folded(name) == folded(label)), label)
        self._inputs, present = inputs, set(map(folded, inputs))
        self._weights = [
            name for name, each in table.expected.types.items() if each == "weight" and folded(name) not in present
        ]

    def read_heading(self) -> Heading:
        columns = list(dict.fromkeys([*self._inputs, self._label, *self._weights]))
        return self._table.heading._replace(columns=columns, is_review_sheet=True)

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        for block in self._table.blocks(self._table.columns):
            cells = {name: block.cells[own] for name, own in self._inputs.items()}
            labels = block.cells[self._table.find("label")]
            if (earlier := cells.get(self._label)) is not None:
                labels = as_strings(labels)
                labels = labels.zip_with((labels.str.strip_chars() != "").fill_null(False), as_strings(earlier))
            ones = dict.fromkeys(self._weights, pl.ones(len(labels), eager=True))
            yield block._replace(cells=pl.DataFrame(cells | {self._label: labels} | ones))


def as_review_sheet(table: TableReader) -> TableReader:
    """The table as a `ReviewSheet` if `review` wrote it and labels are expected. Otherwise the table itself."""
    label = table.expected.label
    is_sheet = label and set(_SHEET_COLUMNS) <= set(map(folded, table.columns))
    learned_from = is_sheet and {"prediction", "probability"} & set(map(folded, table.expected.types))
    return ReviewSheet(table, label) if label and is_sheet and not learned_from else table
