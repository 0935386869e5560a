"""Checks a workbook's size before calamine opens it, as calamine makes room for every cell, however empty."""

import re
from functools import reduce
from pathlib import Path
from typing import IO, NamedTuple
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

import polars as pl

from pusu.base.errors import PusuError
from pusu.base.translation import sentences, tr
from pusu.data import limits

Corner = tuple[int, int]  # A row and a column, from 0.
_FILLED_CELL = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["']([A-Za-z]+)([0-9]+)["'](?:[^>]*[^>/])?>"""


class Archive(NamedTuple):
    merged: dict[str, list[tuple[Corner, Corner]]]  # By sheet. Calamine doesn't give those of an ods file.
    from_1904: bool = False  # Whether day numbers count from 1904, as in workbooks from old Macs.


def inspect_archive(name: str, path: Path) -> Archive:
    if not is_zipfile(path):  # An xls file has at most 65,536 rows and 256 columns.
        return Archive({})
    with ZipFile(path) as archive:
        members = {member.lower(): member for member in archive.namelist()}
        if (size := sum(member.file_size for member in archive.infolist())) > limits.MAX_WORKBOOK_BYTES:
            sizes = {"size": size // 2**20, "limit": limits.MAX_WORKBOOK_BYTES // 2**20}
            problem = tr(
                "{table} unpacks to {size:,} MB, and the limit for a workbook is {limit} MB.", table=name, **sizes
            )
            raise PusuError(sentences(problem, tr("Save the sheet as CSV, which has no limit.")))
        if "xl/workbook.xml" in members:
            for member in members.values():  # Reading a member to its end also proves the size that it states.
                with archive.open(member) as xml:
                    _check_xlsx(name, xml)
            return Archive({}, bool(re.search(b"date1904=.(?:1|true)", archive.read(members["xl/workbook.xml"]))))
        if "mimetype" in members and b"spreadsheet" in archive.read("mimetype"):
            with archive.open("content.xml") as xml:
                return Archive(_merged_in_ods(name, xml))
    problem = tr("{table} is an archive or a document, but not an xlsx or ods workbook.", table=name)
    raise PusuError(sentences(problem, tr("Save its table as xlsx or CSV, or its text as a .txt file.")))


def _check_extent(name: str, rows: int, columns: int, filled: int) -> None:
    limit = min(limits.MAX_WORKBOOK_CELLS, max(limits.MAX_SPARSE_WORKBOOK_CELLS, 50 * filled))
    if rows * columns > limit:
        sizes = {"table": name, "rows": rows, "columns": columns, "limit": limit}
        problem = tr(
            "a sheet of {table} spans {rows:,} rows and {columns:,} columns, past its limit of {limit:,} cells.",
            **sizes,
        )
        raise PusuError(sentences(problem, tr("Clear any stray cell in the last row or column, or save as CSV.")))


def _check_xlsx(name: str, xml: IO[bytes]) -> None:
    rows, columns, filled, overlap = 0, 0, 0, b""
    while piece := xml.read(2**22):
        tags = pl.Series([(overlap + piece).decode(errors="replace")]).str.extract_all(_FILLED_CELL)[0]
        letters, digits = tags.str.extract_groups(_FILLED_CELL).struct.unnest()
        rows = max(rows, int(digits.str.head(12).cast(pl.Int64).to_numpy().max(initial=0)))
        for each in letters.unique().str.to_uppercase().str.head(6):
            columns = max(columns, reduce(lambda number, letter: 26 * number + ord(letter) - 64, each, 0))
        filled, overlap = filled + len(tags), piece[-1000:]
    _check_extent(name, rows, columns, filled)


def _merged_in_ods(name: str, xml: IO[bytes]) -> dict[str, list[tuple[Corner, Corner]]]:
    """Finds the merged cells, and checks each sheet's size, as one element may stand for millions of rows or cells."""
    merged: dict[str, list[tuple[Corner, Corner]]] = {}
    sheet, row, next_row, column, width, filled = "", 0, 0, 0, 0, 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, row, next_row, column, width, filled
        if tag == "table:table":
            sheet, next_row, width, filled = attributes.get("table:name", ""), 0, 0, 0
        elif tag == "table:table-row":
            row, column, next_row = next_row, 0, next_row + int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if (spanned := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                merged.setdefault(sheet, []).append(((row, column), (row + spanned - 1, column)))
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                width, filled = max(width, column), filled + 1
                _check_extent(name, next_row, width, filled)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(xml)
    return merged
