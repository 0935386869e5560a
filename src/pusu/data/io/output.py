"""Writing a table of results, batch by batch, in the format that its name asks for."""

import gzip
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, cast

import polars as pl

from pusu.base.errors import PusuError
from pusu.base.files import PathLike, atomic_write
from pusu.base.translation import sentences, tr
from pusu.data.io import formulas
from pusu.data.table import by_position, renamed_safely

_NOT_WRITTEN = ".xls .xlsm .xlsb .ods .json .jsonl .ndjson .arff .db .sqlite .feather .arrow .bz2 .xz .zst .zip .pusu"
_ROWS_AT_ONCE = 65_536


def write_table(frames: Iterable[pl.DataFrame], path: PathLike | None, *, raw: bool = False) -> None:
    """Writes frames with the same columns as one table: to standard output, or to a file, whole or not at all."""
    if path is None or path == "-":
        sys.stdout.flush()
        _write_delimited(frames, sys.stdout.buffer, ",", raw)
        sys.stdout.buffer.flush()
        return
    name = Path(path).name.lower()
    packed, suffix = name.endswith(".gz"), Path(name.removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN.split() or (packed and suffix in (".parquet", ".pq", ".xlsx")):
        message = tr("can't write {file} in that format. End its name in .csv, .csv.gz, .tsv, .parquet or .xlsx.")
        raise PusuError(message.format(file=path))
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    with atomic_write(path) as file:
        if suffix in (".parquet", ".pq"):
            _write_parquet(frames, file)
        elif suffix == ".xlsx":
            from pusu.data.io.workbook.writer import write_workbook

            write_workbook(map(_flat, frames), file)
        elif packed:
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as stream:
                _write_delimited(frames, cast(IO[bytes], stream), separator, raw)
        else:
            _write_delimited(frames, file, separator, raw)


def _write_delimited(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str, raw: bool) -> None:
    """Writes CSV with every digit of each float. Polars isn't given the file, because it would hide a closed pipe."""
    for index, frame in enumerate(frames):
        header = [pl.Series(frame.columns, dtype=pl.String).to_frame().transpose()] if index == 0 else []
        for rows in chain(header, _flat(frame).iter_slices(_ROWS_AT_ONCE)):
            cells = pl.DataFrame(
                {each.name: _as_text(each, raw) if each.dtype == pl.String else each for each in by_position(rows)}
            )
            # A line with nothing on it is skipped by most readers, which would shift the rows.
            empty = '""' if cells.width == 1 else ""
            file.write(cells.write_csv(include_header=False, separator=separator, null_value=empty).encode())


def _as_text(cells: pl.Series, raw: bool) -> pl.Series:
    cells = cells if raw else formulas.escaped(cells)
    return cells.replace("", None) if (cells == "").any() else cells


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Converts to strings the types that a CSV file or a sheet can't hold."""

    def flat(cells: pl.Series) -> pl.Series:
        if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
            return cells.cast(pl.String)
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
            return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
        return cells

    return pl.DataFrame({cells.name: flat(renamed_safely(cells)) for cells in frame})


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    rest = iter(frames)
    first = next(rest, pl.DataFrame())
    # A column of nulls alone, as when the first batch abstains throughout, is taken for one of strings.
    types = {name: pl.String() if dtype == pl.Null else dtype for name, dtype in first.schema.items()}
    with ParquetWriter(file, pl.DataFrame(schema=types).to_arrow().schema, compression="zstd") as writer:
        for frame in chain([first], rest):
            for cells in frame:
                if cells.dtype not in (types[cells.name], pl.Null) and types[cells.name] != pl.String:
                    problem = tr(
                        '"{column}" holds {one} in some rows and {other} in others.',
                        column=cells.name,
                        one=types[cells.name],
                        other=cells.dtype,
                    )
                    raise PusuError(sentences(problem, tr("A column of Parquet has one type. Write CSV instead.")))
            writer.write_table(
                pl.DataFrame({each.name: renamed_safely(each).cast(types[each.name]) for each in frame}).to_arrow()
            )
