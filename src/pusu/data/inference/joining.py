"""Joins the samples of several tables into one, whatever each table's types and conventions."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from pusu.data.column import Column, as_strings
from pusu.data.inference.reservoir import PartSample
from pusu.data.inference.scan import TableDescription
from pusu.data.parse import lists, numbers
from pusu.data.schema import ColumnFormat
from pusu.data.table import Places

Part = tuple[TableDescription, PartSample]


def joined_columns(parts: Sequence[Part], formats: Mapping[str, ColumnFormat], tags: str | None) -> dict[str, Column]:
    """The parts' samples as one set of columns. `tags` is the separator of a label that holds tags."""
    places = parts[0][1].places
    if len(parts) > 1:
        every = [sample.places.of(row) for _, sample in parts for row in range(sample.cells.height)]
        places = Places("", np.array(every, object))
    return {name: _joined(_pieces(parts, name, format), places, tags) for name, format in formats.items()}


def _pieces(parts: Sequence[Part], name: str, format: ColumnFormat) -> list[Column]:
    """One column of each part. A table that shows no decimal mark or date order takes the first that another shows."""
    for table, _ in reversed(parts):
        (decimals, orders, _), own = table.conventions, table.find(name)
        decimal, order = decimals.of(own) or format.decimal, orders.of(own) or format.date_order
        if (decimal, order) != (format.decimal, format.date_order):
            format = format._replace(decimal=decimal, date_order=order)
    pieces = []
    for table, sample in parts:
        own = table.find(name)
        pieces.append(Column(name, sample.cells[own], table.conventions.settled(table, own, format, {}), sample.places))
        if own in sample.provided:
            pieces[-1].provided = sample.provided[own]
    return pieces


def _joined(pieces: Sequence[Column], places: Places, tags: str | None) -> Column:
    if len(pieces) == 1:
        return pieces[0]
    first, types = pieces[0], {piece.cells.dtype for piece in pieces if piece.cells.count()}
    mixed = len(types) > 1 and not all(dtype.is_numeric() or dtype.is_nested() for dtype in types)

    def rewritten(piece: Column) -> pl.Series:
        """The piece's cells, rewritten with the first table's decimal mark and date order."""
        cells, own = piece.cells, piece.format
        if not cells.count():
            return pl.Series([None] * len(cells))
        if mixed and tags and own.type == "label" and lists.are_lists(cells):
            return cells.cast(pl.List(pl.String)).list.join(tags)
        if cells.dtype != pl.String and not mixed:
            return cells
        decimal, cells = own.decimal if cells.dtype == pl.String else ".", as_strings(cells)
        if own.date_order != first.format.date_order:
            cells = cells.str.replace(r"^(\D{0,12})(\d\d?)([-/.] ?)(\d\d?)([-/.] ?\d\d)", "${1}${4}${3}${2}${5}")
        if (decimal or ".") != (first.format.decimal or "."):
            cells = cells.str.replace_many([".", ","], [",", "."]).zip_with(
                numbers.decimal_marks(cells).is_not_null(), cells
            )
        return cells

    cells = pl.concat([rewritten(piece).to_frame("") for piece in pieces], how="vertical_relaxed", rechunk=True)
    column = Column(first.name, cells.to_series().alias(first.name), first.format, places)
    column.provided = np.concatenate([piece.provided for piece in pieces])
    return column
