"""Totals and remarks under a table."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from pusu.base.translation import tr
from pusu.data.io.header import Row, as_columns, count_filled, is_value, non_missing
from pusu.data.parse import numbers
from pusu.data.table import TableReader

MAX_FOOTER_ROWS = 30

_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub)?totals?|sum|summe|gesamt|totale|totaal)\s*(?:\(.*\))?\s*[:：]?|[合总總小]\s*[计計].{0,8}"
)
_REMARK = re.compile(r"(?i)[-=*_]{4,}.*|#.*|\(\d+ rows?\b.*|共\s*\d+.*|(?:source|notes?|\w*[\u4e00-\u9fff])\s*[:：].+")


def warn_of_footer(table: TableReader, place: str) -> None:
    table.warn_once(tr("{table}: the totals or remarks from {place} on are left out.", table=table.name, place=place))


def footer_start(rows: Sequence[Row], width: int, is_whole: bool = False) -> int:
    """The index of the first row of a table's footer, or the number of rows. `rows` are its last, empty ones included.

    A footer starts with totals, a rule or a remark, and has only rows that are shorter or emptier than the data's.
    A short row by itself is no footer, since the file may have been cut there.
    """
    start = len(rows)
    for at in reversed(range(max(1, len(rows) - MAX_FOOTER_ROWS), len(rows)) if width > 1 else range(0)):
        row, count = rows[at], count_filled(rows[at])
        if not count:
            continue
        first, short = next(cell.strip() for cell in row if cell.strip()), len(row) < width
        if any(map(_is_total_word, row)) and _is_total(
            row, [each for each in rows[:at] if count_filled(each)], width, is_whole
        ):
            start = at
        elif not short and (count > 1 or width < 3 or not row[0].strip() or is_value(first)):
            break
        else:
            after_gap = at > 2 and not count_filled(rows[at - 1]) and all(map(count_filled, rows[at - 3 : at - 1]))
            if (after_gap and not is_value(first)) or _REMARK.fullmatch(first):
                start = at
    return start


def _is_total_word(cell: str) -> bool:
    return _TOTAL.fullmatch(cell.strip()) is not None


def _is_total(row: Row, above: Sequence[Row], width: int, is_whole: bool) -> bool:
    """Whether a row with a word such as "Total" is unlike the data, where it may be a name.

    One of its numbers must be the sum of those above or, if they are not the whole table, larger than that sum.
    """
    cells, columns = as_columns([row], width), as_columns(above, width)
    pairs = [(cell, column) for (cell,), column in zip(cells, columns, strict=True) if non_missing([cell])]
    (word, names), *others = sorted(pairs, key=lambda pair: not _is_total_word(pair[0])) or [("", [""])]
    amounts = [(cell, column) for cell, column in others if re.search(r"\d", cell)]
    if word in names or any(cell in column for cell, column in others if not re.search(r"\d", cell)):
        return False
    if amounts == others and any(
        not non_missing(cell) and all(column) for cell, column in zip(cells, columns, strict=True)
    ):
        return True
    for (cell, column), decimal in product(amounts, ".,"):
        parsed = numbers.parse(pl.Series([cell, *non_missing(column)]), decimal)
        total, parts = parsed[0], parsed[1:].drop_nulls().to_numpy()
        if total is not None and len(parts) > 1:
            is_sum = abs(total - parts.sum()) <= 0.005 * np.abs(parts).sum()
            if (is_sum and total != parts.max()) or (
                not is_whole and abs(total) > abs(parts.sum()) and total not in parts
            ):
                return True
    return False
