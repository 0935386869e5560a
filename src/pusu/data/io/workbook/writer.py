"""A table as one sheet of an xlsx workbook. Text is stored as text, so no cell is ever a formula."""

import io
import math
import re
import tempfile
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import IO, Any

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxFileError

from pusu.base.errors import PusuError
from pusu.base.translation import sentences, tr, translatable

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767

# A number that a sheet shows just as it was written: no zeros that it would drop, and few enough digits.
_PLAIN_NUMBER = re.compile(r"(?=.{1,11}$)(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9])")
_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


def write_workbook(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    checked = _within_limits(frames)
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="pusu-") as folder:
        book = Workbook(packed, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True, "use_zip64": True})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _FORMATS.items()}
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(checked[0].columns if checked else []):
            sheet.set_column(column, column, min(40, max(12, len(name) + 2)))
            _write_text(sheet, 0, column, name, bold)
        for row, cells in enumerate((cells for frame in checked for cells in frame.iter_rows()), 1):
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell, formats)
        try:
            book.close()
        except XlsxFileError as error:
            raise OSError(str(error)) from None
    file.write(packed.getbuffer())


def _within_limits(frames: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """Collects the frames and checks them against xlsx's limits, before the slow work of writing begins."""
    checked, rows = [], 0
    for frame in frames:
        rows += frame.height
        longest: Any = max(
            (each.alias("").str.len_chars().max() or 0 for each in frame if each.dtype == pl.String), default=0
        )
        for count, limit, problem in (
            (rows, MAX_ROWS, translatable("an xlsx sheet holds at most {limit:,} rows under its header.")),
            (frame.width, MAX_COLUMNS, translatable("an xlsx sheet holds at most {limit:,} columns.")),
            (longest, MAX_CHARACTERS, translatable("an xlsx sheet holds at most {limit:,} characters in a cell.")),
        ):
            if count > limit:
                raise PusuError(sentences(tr(problem, limit=limit), tr("Write .csv or .parquet instead.")))
        checked.append(frame)
    return checked


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[Any, Any]) -> None:
    if cell is None or cell == "":
        return
    if isinstance(cell, str):
        if _PLAIN_NUMBER.fullmatch(cell):
            sheet.write_number(row, column, float(cell))
        else:
            _write_text(sheet, row, column, cell)
    elif isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif type(cell) in formats:
        sheet.write_datetime(row, column, cell, formats[type(cell)])
    elif not math.isfinite(cell) or (isinstance(cell, int) and abs(cell) >= 10**15):
        _write_text(sheet, row, column, str(cell))
    else:
        sheet.write_number(row, column, float(cell))


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this into the file as markup.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text, style)
