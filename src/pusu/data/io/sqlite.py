"""One table or view of a SQLite database, which is opened read-only."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, did_you_mean, listed, option
from pusu.base.translation import sentences, tr
from pusu.data import limits
from pusu.data.io.frames import numbered_blocks
from pusu.data.options import ReadOptions
from pusu.data.table import Block, Heading, TableReader, checked_names, folded

_TYPES: dict[str, pl.DataType] = {"integer": pl.Int64(), "real": pl.Float64(), "blob": pl.Binary()}


class Sqlite(TableReader):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._path = path
        self._types: dict[str, tuple[pl.DataType, float]] = {}

    def read_heading(self) -> Heading:
        with self._opened() as database:
            names = [column[0] for column in database.execute(f"SELECT * FROM {self._table} LIMIT 0").description]
        return Heading(checked_names(self.name, names))

    @cached
    def _table(self) -> str:
        """The chosen table's name, quoted for SQL."""
        with self._opened() as database:
            query = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            found = dict(database.execute(query).fetchall())
        if "table" in self.options:
            wanted = str(self.options["table"])
            chosen = [name for name in found if folded(name) == folded(wanted)]
            problem = tr('{file} has no table "{name}".', file=self.name, name=wanted) + did_you_mean(wanted, found)
        else:
            chosen = [name for name, kind in found.items() if kind == "table"]
            problem = tr(
                "{file} has {count} tables. Choose one with {option}.",
                file=self.name,
                count=len(chosen),
                option=option("table"),
            )
        if len(chosen) != 1:
            raise PusuError(sentences(problem, tr("Tables: {names}", names=listed(found) or tr("none"))))
        return _quoted(chosen[0])

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        with self._opened() as database:
            for name in columns:
                if name not in self._types:
                    self._types[name] = self._type(database, name)
            types = {name: self._types[name][0] for name in columns}
            row_bytes = sum(8 + self._types[name][1] for name in columns)
            size = max(1, min(limits.BATCH_ROWS, int(limits.BATCH_BYTES / row_bytes)))
            cells = (f"CAST({_quoted(name)} AS TEXT)" if types[name] == pl.String else _quoted(name) for name in types)
            cursor = database.execute(f"SELECT {', '.join(cells)} FROM {self._table}")
            frames = (pl.DataFrame(rows, types, orient="row") for rows in iter(lambda: cursor.fetchmany(size), []))
            yield from numbered_blocks(frames, self.name, None)

    def _type(self, database: Any, name: str) -> tuple[pl.DataType, float]:
        """A column's type and mean length. Any cell may have any type, whatever the column declares."""
        cell = _quoted(name)
        query = f"SELECT group_concat(DISTINCT typeof({cell})), avg(length({cell})) FROM {self._table}"
        found, length = database.execute(query).fetchone()
        types = set((found or "null").split(",")) - {"null"}
        dtype = _TYPES.get("real" if types == {"integer", "real"} else "".join(types), pl.String())
        return dtype, length or 0

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
            ) as database:
                yield database
        except sqlite3.Error as error:
            message = tr("can't read {file} as a SQLite database: {cause}.")
            raise PusuError(message.format(file=self.name, cause=error)) from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
