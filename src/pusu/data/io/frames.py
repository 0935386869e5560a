"""Data that is in memory already: Polars, pandas and Arrow frames."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, note
from pusu.base.translation import tr
from pusu.data import limits
from pusu.data.options import ReadOptions
from pusu.data.table import Block, Heading, Places, TableReader, checked_names, in_blocks

POSITION = "\0position"  # A hidden column of a pandas frame, by which results find their index.
_EXTENSION = b"ARROW:extension:name"


class Frame(TableReader):
    in_memory = True

    def __init__(self, frame: Any, options: ReadOptions) -> None:
        super().__init__(tr("the frame"), options)
        self._frame, self._converted = frame, dict[str, pl.Series]()
        self.heading = self.read_heading()

    def read_heading(self) -> Heading:
        return Heading(checked_names(self.name, list(self._frame.collect_schema())))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        return in_blocks(self._frame, Places.rows("", range(1, self._frame.height + 1)))


class LazyFrame(Frame):
    in_memory = False

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        chosen = self._frame.select(pl.nth([self.columns.index(name) for name in columns]))
        return numbered_blocks(chosen.collect_batches(chunk_size=limits.BATCH_ROWS), "", None)


class PandasFrame(Frame):
    def read_heading(self) -> Heading:
        names = checked_names(self.name, list(map(str, self._frame.columns)))
        types = zip(names, self._frame.dtypes, strict=True)
        return Heading(names, [POSITION], {name: "category" for name, dtype in types if dtype.name == "category"})

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        rows, new = len(self._frame), set(columns) - self._converted.keys()
        if POSITION in new:
            self._converted[POSITION] = pl.Series(np.arange(rows))
        for name, (_, column) in zip(self.columns, self._frame.items(), strict=True) if new - {POSITION} else ():
            if name in new:
                self._converted[name] = _from_pandas(name, column)
        return in_blocks(
            pl.DataFrame({name: self._converted[name] for name in columns}), Places.rows("", range(1, rows + 1))
        )


def as_pandas(data: Any) -> Any:
    """A pandas frame as it is, a pandas Series as a frame of one row, and None for anything else."""
    types = {each.__name__ for each in type(data).__mro__ if each.__module__.startswith("pandas")}
    if isinstance(data, pl.Series) or ("Series" in types and data.index.dtype.kind in "iu" and data.dtype.kind == "O"):
        raise PusuError(
            tr("a Series is read as one row, but this one looks like a column. Pass series.to_frame() instead.")
        )
    return data.to_frame().T if "Series" in types else data if "DataFrame" in types else None


def _from_pandas(name: str, column: Any) -> pl.Series:
    import pyarrow as pa

    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    try:
        array = pa.array(column, from_pandas=True)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return pl.Series(name, _for_polars(array))
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError, pl.exceptions.PolarsError):
        pass  # Arrow has no type for mixed cells.
    return from_values(name, [None if gap else value for value, gap in zip(column, column.isna(), strict=True)])


def from_arrow(table: str, data: Any) -> pl.DataFrame:
    """Converts an Arrow table, batch or stream to Polars. A stream is read once, and held in memory."""
    import pyarrow as pa

    try:
        data = (
            data if isinstance(data, pa.Table | pa.RecordBatch) else pa.RecordBatchReader.from_stream(data).read_all()
        )
    except pa.ArrowException as error:
        raise PusuError(tr("can't read {file}: {cause}.", file=table, cause=str(error).splitlines()[0])) from None
    names = checked_names(table, readable_columns(table, data.schema))
    return pl.DataFrame({name: pl.Series(name, _for_polars(data.column(name))) for name in names})


def as_uuids(cells: pl.Series) -> pl.Series:
    """Writes 16-byte values in the usual form of a UUID."""
    digits = cells.bin.encode("hex") if cells.dtype == pl.Binary else cells
    return digits.str.replace(r"^(\w{8})(\w{4})(\w{4})(\w{4})", "${1}-${2}-${3}-${4}-")


def readable_columns(table: str, schema: Any) -> list[str]:
    """The names of an Arrow schema's columns, without pandas' own types, whose stored numbers would mislead."""
    import pyarrow as pa

    names = []
    for field in schema:
        extension = getattr(field.type, "extension_name", "") or (field.metadata or {}).get(_EXTENSION, b"").decode()
        if extension.startswith("pandas.") or pa.types.is_interval(field.type):
            message = tr('{table}: "{column}" holds {type} values, and is left out.')
            note(message.format(table=table, column=field.name, type=extension or field.type))
        else:
            names.append(field.name)
    return names


def _for_polars(array: Any) -> Any:
    """Converts the Arrow types that Polars lacks."""
    import pyarrow as pa

    if isinstance(array.type, pa.BaseExtensionType):
        chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
        stored = pa.chunked_array([chunk.storage for chunk in chunks], array.type.storage_type)
        return as_uuids(pl.Series(stored)) if array.type.extension_name == "arrow.uuid" else _for_polars(stored)
    if pa.types.is_large_list(array.type):  # Polars 1.34 misreads these unless they come in a table.
        return pl.DataFrame(pa.table({"lists": array})).to_series()
    if pa.types.is_decimal256(array.type):
        return array.cast(pa.float64())
    if offset := pa.types.is_timestamp(array.type) and re.fullmatch(r"([+-])(\d\d):?(\d\d)", array.type.tz or ""):
        from pyarrow.compute import add

        shift = timedelta(hours=int(offset[1] + offset[2]), minutes=int(offset[1] + offset[3]))
        return add(array.cast(pa.timestamp(array.type.unit)), pa.scalar(shift, pa.duration(array.type.unit)))
    return array


def from_values(name: str, values: list[Any]) -> pl.Series:
    """Makes a column from Python values. If their types differ, each is written as it would be in a CSV file."""
    types = set(map(type, values)) - {type(None)}
    if not types <= {str, int, float, bool}:
        values = [_as_builtin(value) for value in values]
        types = set(map(type, values)) - {type(None)}
    if len(types) > 1 and float in types:
        values = [None if isinstance(value, float) and value != value else value for value in values]
        types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float}:
            return pl.Series(name, values, pl.Float64)
        if len(types) <= 1 and (cells := pl.Series(name, values)).dtype not in (pl.Object, pl.Int128):
            return cells
    except (TypeError, OverflowError, ValueError, pl.exceptions.PolarsError):
        pass
    spelled = [None if value is None else str(value).encode(errors="replace").decode() for value in values]
    return pl.Series(name, spelled, pl.String)


def _as_builtin(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    if isinstance(value, Decimal):
        return None if value.is_nan() else str(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def numbered_blocks(frames: Iterable[pl.DataFrame], table: str, total: int | None) -> Iterator[Block]:
    """Splits frames into blocks, and numbers the rows from 1."""
    start = 0
    for cells in frames:
        stop = start + cells.height
        shares = (start / total, stop / total) if total else (0.0, 0.0)
        yield from in_blocks(cells, Places.rows(table, range(start + 1, stop + 1)), *shares)
        start = stop
