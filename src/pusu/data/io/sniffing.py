"""Works out a delimited file's dialect from its first lines."""

import re
from collections.abc import Collection

from pusu.data.io.dialect import Dialect
from pusu.data.io.footer import footer_start
from pusu.data.io.header import HEAD_ROWS, count_filled, find_header, has_row_names, is_value
from pusu.data.table import folded

NO_SEPARATOR = "\x1f"
SEPARATORS = ",\t;|"


def likely_separator(head: bytes, usual: str, header_first: bool, expected: Collection[str]) -> str:
    """The separator that splits most rows into as many cells as the header has. A short row counts for half."""

    def regularity(separator: str) -> tuple[float, int]:
        if separator.encode() not in head:
            return 0, 0
        rows = likely_dialect(head, separator, False).first_records(head, HEAD_ROWS).rows()
        if len(rows) < HEAD_ROWS:
            rows = rows[: footer_start(rows, max(map(count_filled, rows), default=0))]
        rows = [row for row in rows if count_filled(row)]
        index = find_header(rows, expected) if rows and not header_first else 0
        header, *body = rows[index:] or [[]]
        width = len(header) + (separator in " \t" and len(header) > 1 and has_row_names(header, body))
        fitting = 1 + sum(len(row) == width or (len(row) > width and not count_filled(row[width:])) for row in body)
        short = sum(1 < len(row) < width and any(map(is_value, row)) for row in body)
        # Under a title, a table must be plain to see. Otherwise the title is the header of a single column.
        if width < 2 or (index and (fitting + short < 0.8 * (1 + len(body)) or all(map(is_value, header)))):
            return 0, 0
        if separator == " " and not (body and fitting > len(body) and _is_spaced_table(head, header, body, expected)):
            return 0, 0
        return (fitting + short / 2) / len(rows), width

    scores = {usual: regularity(usual)}
    if scores[usual][0] < 1 or any(each.encode() in head[: head.find(b"\n")] for each in set(SEPARATORS) - {usual}):
        scores |= {separator: regularity(separator) for separator in SEPARATORS if separator != usual}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else " " if regularity(" ")[0] else NO_SEPARATOR


def _is_spaced_table(head: bytes, header: list[str], body: list[list[str]], expected: Collection[str]) -> bool:
    """Whether lines with equally many words are a table, and not one column of names or phrases."""
    if folded(" ".join(header)) in map(folded, expected):
        return False
    named = bool(expected) and set(map(folded, expected)) <= set(map(folded, header))
    return named or b'" "' in head[:1000] or any(all(map(is_value, cells)) for cells in zip(*body, strict=False))


def likely_dialect(head: bytes, separator: str, whole: bool) -> Dialect:
    """Guesses how cells are quoted. `whole` says whether the head is all of the file."""
    plain, escaped = Dialect(separator), b'\\"' in head and _is_escaped(head, separator, whole)
    if separator == " ":  # Columns may be aligned with any number of spaces.
        aligned = re.search(rb"(?m)^ |  | \r?$", re.sub(rb'"[^"]*"', b"x", head))
        return Dialect(separator, aligned is not None, escaped=escaped)
    if escaped or b'"' not in head:
        return Dialect(separator, escaped=escaped)
    if (
        separator == "\t"
        and plain.stray_quote(head if whole else head[: plain.whole_rows(head)], within_lines=True) is not None
    ):
        lines = [line for line in head.splitlines()[: None if whole else -1] if line.strip()]
        if len({line.count(b"\t") for line in lines}) == 1:  # Many programs write tabs with no quoting at all.
            return Dialect(separator, quoted=False)
    if not re.search(b'%b +"' % re.escape(separator.encode()), head):
        return plain
    rows = plain.first_records(head, HEAD_ROWS).rows()
    return Dialect(separator, any(re.match(' +"', cell) for row in rows for cell in row[1:]))


def _is_escaped(head: bytes, separator: str, whole: bool) -> bool:
    plain, escaped = Dialect(separator), Dialect(separator, escaped=True)
    rows = head if whole else head[: escaped.whole_rows(head)]
    if plain.stray_quote(escaped.standardise(rows), within_lines=True) is not None:
        return False
    widths = [set(dialect.first_records(rows, HEAD_ROWS).widths) for dialect in (plain, escaped)]
    return plain.stray_quote(rows, within_lines=True) is not None or len(widths[1]) < len(widths[0])
