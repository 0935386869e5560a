"""Parquet files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from pusu.base.errors import PusuError
from pusu.base.translation import tr
from pusu.data import limits
from pusu.data.io.frames import as_uuids, from_arrow, numbered_blocks, readable_columns
from pusu.data.options import ReadOptions
from pusu.data.table import Block, Heading, TableReader, checked_names

_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # What pandas and Dask call an unnamed index.
_PROBE_ROWS = 256


class Parquet(TableReader):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._path = path

    def read_heading(self) -> Heading:
        with self._opened() as file:
            schema = file.schema_arrow
        names = [name for name in readable_columns(self.name, schema) if not _INDEX.fullmatch(name)]
        described = (schema.pandas_metadata or {}).get("columns", ())
        declared = {each["name"]: "category" for each in described if each.get("pandas_type") == "categorical"}
        return Heading(checked_names(self.name, names), declared_kinds=declared)

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        with self._opened() as file:
            uuids = [each.path for each in file.schema if each.logical_type.type == "UUID" and each.path in columns]
            frames = (from_arrow(self.name, batch) for batch in _batches(file, list(columns)))
            frames = (cells.with_columns(as_uuids(cells[name]) for name in uuids) for cells in frames)
            yield from numbered_blocks(frames, self.name, file.metadata.num_rows)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import ArrowException
        from pyarrow.parquet import ParquetFile

        try:
            # Spark's INT96 timestamps overflow nanoseconds after the year 2262.
            with ParquetFile(self._path, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
                yield file
        except (ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
            message = tr("can't read {table} as Parquet: {cause}")
            raise PusuError(message.format(table=self.name, cause=str(error).splitlines()[0])) from None


def _batches(file: Any, columns: list[str]) -> Iterator[Any]:
    """Reads batches of bounded size. Parquet stores a repeated text once, so sizes are measured on the first rows."""
    texts = [each.path for each in file.schema if each.physical_type == "BYTE_ARRAY" and each.path in columns]
    probes = islice(file.iter_batches(_PROBE_ROWS, [0], texts), 1) if texts and file.num_row_groups else ()
    text_bytes = max((probe.nbytes / probe.num_rows for probe in probes), default=1)
    for group in range(file.num_row_groups):  # Asked for all at once, Arrow would keep them all in memory.
        about = file.metadata.row_group(group)
        row_bytes = max(text_bytes, about.total_byte_size / max(1, about.num_rows))
        rows = max(1, min(limits.BATCH_ROWS, int(2 * limits.BATCH_BYTES / row_bytes)))
        yield from file.iter_batches(rows, [group], columns)
