"""One sheet of a workbook, read by calamine. It is held in memory whole."""

import zlib
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pusu.base.cached import cached
from pusu.base.errors import PusuError, did_you_mean, listed, warn
from pusu.base.translation import sentences, tr
from pusu.data.io.footer import footer_start, warn_of_footer
from pusu.data.io.frames import from_values
from pusu.data.io.header import HEAD_ROWS, count_filled, find_heading
from pusu.data.io.workbook.archive import inspect_archive
from pusu.data.options import ReadOptions
from pusu.data.parse import dates
from pusu.data.table import Block, Heading, Places, TableReader, empty_rows, folded, in_blocks

_DAYS_TO_1904 = 1462


class Workbook(TableReader):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._path = path

    def read_heading(self) -> Heading:
        return self._content[2]

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        return in_blocks(*self._content[:2])

    @cached
    def _content(self) -> tuple[pl.DataFrame, Places, Heading]:
        try:
            archive = inspect_archive(self.name, self._path)
            with self._path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheet = self._sheet(book)
                grid, merged = sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges
        except (CalamineError, BadZipFile, zlib.error, EOFError, OSError, RuntimeError, KeyError, ExpatError) as error:
            problem = tr(
                "can't read {table} as a workbook: {cause}.", table=self.name, cause=str(error).partition("\n")[0]
            )
            raise PusuError(
                sentences(problem, tr("It is damaged or has a password. Save it again as xlsx or CSV."))
            ) from None
        left, first = (sheet.start or (0, 0))[1], self.options.get("header_line", 1) - 1
        found = (
            (_written(row[left:]), index)
            for index, row in enumerate(grid)
            if index >= first and row.count("") < len(row)
        )
        head = [
            each for each, _ in zip((each for each in found if count_filled(each[0])), range(HEAD_ROWS), strict=False)
        ]
        if not head:
            message = tr('{table}: the sheet "{sheet}" is empty from row {row} on.')
            raise PusuError(message.format(table=self.name, sheet=sheet.name, row=first + 1))
        heading, names, index = find_heading(
            self, [row for row, _ in head], lambda at: tr("row {number}", number=head[at][1] + 1)
        )
        start = head[index - 1][1] + 1 if index else head[0][1]
        tail = [_written(row[left:]) for row in grid[start:][-HEAD_ROWS:]]
        if (stop := len(grid) - len(tail) + footer_start(tail, len(names), len(tail) < HEAD_ROWS)) < len(grid):
            warn_of_footer(self, tr("row {number}", number=stop + 1))
        for (top, column), (bottom, _) in merged or archive.merged.get(sheet.name, []):
            for row in grid[top + 1 : bottom + 1] if start <= top < stop and column < len(grid[top]) else ():
                row[column] = grid[top][column]  # A range of merged cells stores its value in the first only.
        columns = {
            name: _column(name, [row[at] for row in grid[start:stop]], archive.from_1904)
            for at, name in enumerate(names, left)
        }
        unnamed = {name for at, name in enumerate(names, 1) if heading.has_header and name == f"column {at}"}
        cells = pl.DataFrame({name: each for name, each in columns.items() if name not in unnamed or each.count()})
        rows = np.flatnonzero(~empty_rows(cells))
        shown, hidden = ([name for name in each if name in cells] for each in (heading.columns, heading.hidden))
        return cells[rows], Places.rows(self.name, rows + start + 1), heading._replace(columns=shown, hidden=hidden)

    def _sheet(self, book: CalamineWorkbook) -> CalamineSheet:
        names = book.sheet_names
        if "sheet" in self.options:
            wanted = str(self.options["sheet"])
            choices = {str(number): name for number, name in enumerate(names, 1)} | {
                folded(name): name for name in names
            }
            if folded(wanted) in choices:
                return book.get_sheet_by_name(choices[folded(wanted)])
            problem = tr('{table} has no sheet "{name}".', table=self.name, name=wanted) + did_you_mean(wanted, names)
            raise PusuError(sentences(problem, tr("Sheets: {names}", names=listed(names))))
        for about in book.sheets_metadata:
            shown = about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
            if shown and (sheet := book.get_sheet_by_name(about.name)).width:
                if len(names) > 1:
                    message = tr('the sheet "{name}" is read (the sheets are {names})')
                    self.assume(message.format(name=sheet.name, names=listed(names)), "sheet")
                return sheet
        raise PusuError(tr("{table} is empty.", table=self.name))


def _written(row: list[Any]) -> list[str]:
    return [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _column(name: str, values: list[Any], from_1904: bool) -> pl.Series:
    """Makes a column, typed if all its cells have one type.

    A workbook stores whole numbers as floats, and errors as empty.
    """
    values, types = [None if value == "" else value for value in values], set(map(type, values))
    if {date, datetime} <= types:
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    if from_1904 and (date in types or datetime in types):  # A date cell that has lost its format holds a day number.
        values = [value + _DAYS_TO_1904 if type(value) is float else value for value in values]
    cells = from_values("", values)
    if types <= {time, str} and cells.dtype == pl.Time and (cells == time()).all():
        warn(tr('"{column}" is read as 00:00. If it has dates before 1900, write them as text.', column=name))
    if cells.dtype == pl.String and float in types:
        return cells.str.replace(r"^(-?[0-9]+)\.0$", "${1}")
    if cells.dtype != pl.Float64 or not cells.count():
        return cells
    if from_1904 and dates.are_numbered(name, cells.drop_nulls().to_numpy()):
        cells += _DAYS_TO_1904
    return cells.cast(pl.Int64) if ((cells == cells.floor()) & (cells.abs() < 2**53)).all() else cells
