"""CSV and its relatives: finds the table in the file, and deals with the rows that don't fit it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.cached import cached
from pusu.base.errors import PusuError, PusuWarning, listed, option
from pusu.base.parallel import parallel_imap
from pusu.base.translation import sentences, tr, trn
from pusu.data import limits
from pusu.data.io import formulas
from pusu.data.io.dialect import Dialect, Records
from pusu.data.io.footer import MAX_FOOTER_ROWS, footer_start, warn_of_footer
from pusu.data.io.header import HEAD_ROWS, ROW_NAME, VALUE, are_values, as_columns, count_filled, find_heading
from pusu.data.io.sniffing import NO_SEPARATOR, SEPARATORS, likely_dialect, likely_separator
from pusu.data.io.stream import Chunk, TextReader, count_lines, line_ends, too_long
from pusu.data.io.unsupported import refuse_known_text
from pusu.data.parse.missing import DEFAULT_NA_VALUES
from pusu.data.table import Block, Heading, Places, check_width, empty_rows, folded, in_blocks

_HEAD_BYTES = 2**20
_MAX_EXTRA_CELLS = 50
_TAIL_CELLS = 100_000  # In a wide table, fewer rows are compared with a possible footer.


class Layout(NamedTuple):
    dialect: Dialect
    heading: Heading
    names: list[str]  # One for each cell of a row.
    width: int  # How many cells a whole row has. Unnamed columns may follow.
    usual_width: int
    header_bytes: int  # Up to the first row of data.
    header_lines: int
    value_columns: list[int]  # Among the first columns, those that hold numbers or dates.


class Delimited(TextReader):
    def read_heading(self) -> Heading:
        usual_decimal = "," if self._layout.dialect.separator == ";" else "."
        return self._layout.heading._replace(usual_decimal=usual_decimal, is_csv=True)

    @cached
    def _layout(self) -> Layout:
        head, whole = self.file.head(_HEAD_BYTES)
        if whole and not head.strip():
            raise PusuError(tr("{table} is empty.", table=self.name))
        refuse_known_text(self.name, head[: 2**14])
        declared = re.match(rb'"?sep=([ -~\t])"?[,;\t]*[\r\n]', head)  # Excel's way to name the separator.
        first = self.options.get("header_line", 2 if declared else 1)
        lines = head.decode(errors="ignore").encode().splitlines(keepends=True)  # It may stop within a character.
        is_cut = not whole and 4 * len(lines[-1]) < len(head)  # A part of a row would be parsed apart, which is slow.
        body = b"".join(lines[first - 1 : len(lines) - is_cut])
        dialect = self._dialect(body, self.options.get("separator") or (declared and declared[1].decode()), whole)
        records = self._unescaped(dialect.first_records(body, HEAD_ROWS), body)
        check_width(self.name, int(records.widths[:1].sum()))
        found = [
            (row, first + int(line))
            for row, line in zip(records.rows(), records.lines, strict=True)
            if count_filled(row)
        ]
        if not found:
            raise PusuError(tr("{table} has no header on line {line} or soon after it.", table=self.name, line=first))
        if not whole and 1 < len(found) < HEAD_ROWS:
            found.pop()  # It may be cut short.
        rows, numbers = [row for row, _ in found], np.array([line for _, line in found])
        row_names = dialect.separator in " \t" or body.startswith(b'"')
        heading, names, start = find_heading(self, rows, lambda at: tr("line {number}", number=numbers[at]), row_names)
        last = int(numbers[start - 1]) + count_lines(",".join(rows[start - 1]).encode()) if start else first - 1
        size = sum(map(len, lines[:last]))
        self._check_quotes(dialect, dialect.standardise(b"".join(lines[first - 1 : last])), first)
        if size >= len(head) - 3 and not whole:
            raise PusuError(tr("{table}: the header is longer than 1 MB, which is the limit.", table=self.name))
        width = len(names) - len(set(heading.hidden) - {ROW_NAME})
        usual_width = Counter(map(len, rows[start:] or [names])).most_common(1)[0][0]
        columns = as_columns([row for row in rows[start : start + 30] if 2 * len(row) > width], min(width, 100))
        value_columns = [position for position, cells in enumerate(columns) if are_values(cells)]
        return Layout(dialect, heading, names, width, usual_width, size, last, value_columns)

    def _dialect(self, head: bytes, separator: str | None, whole: bool) -> Dialect:
        if separator:
            return likely_dialect(head, separator, whole)
        usual = "\t" if ".tsv" in self.name.lower() else ","
        separator = likely_separator(head, usual, "header_line" in self.options, self.expected.types)
        if self._is_bare_lines(head, separator):
            return Dialect(NO_SEPARATOR, quoted=".csv" in self.name.lower())
        if separator not in (usual, "\t", NO_SEPARATOR):
            self.assume(tr('cells are taken to be separated by "{separator}"', separator=separator), "separator")
        elif separator == NO_SEPARATOR and (Dialect(usual).first_records(head, HEAD_ROWS).widths > 1).any():
            message = tr("it is read as one column, without splitting at {separator!r}")
            self.assume(message.format(separator=usual), "separator")
        return likely_dialect(head, separator, whole)

    def _is_bare_lines(self, head: bytes, separator: str) -> bool:
        """Whether the file is one column with no header, so that a comma is part of a line's text."""
        if "names" in self.options:
            return len(self.options["names"]) == 1
        if separator == "\t" or ".csv" in self.name.lower() or not any(len(each) == 1 for each in self.expected.names):
            return False
        header = [cell for row in Dialect(separator, spaced=True).first_records(head, 1).rows() for cell in row]
        return not set(map(folded, self.expected.types)) <= set(map(folded, header))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        layout, before, left_out, rows = self._layout, 0.0, list[int](), 0
        unwanted = set(layout.heading.hidden).difference(columns)
        # A wide file has large chunks. While predicting, a model as wide is in memory too, so they are a little
        # smaller, and are parsed one at a time.
        one_at_a_time = layout.width > 2 * limits.BATCH_COLUMNS and not self.expected.label
        width = min(layout.width, 3 * limits.BATCH_COLUMNS) if one_at_a_time else layout.width
        chunks = self.file.chunks(layout.dialect.whole_rows, layout.header_bytes, layout.header_lines + 1, width)
        for (cells, places, done, _), remarks in (map if one_at_a_time else parallel_imap)(self._parse, chunks):
            left_out, rows = left_out + remarks, rows + cells.height
            if len(left_out) > max(rows, 10):
                raise self._ragged(left_out[0], 1)
            for name in unwanted - {ROW_NAME}:
                for row in (cells[name].str.strip_chars() != "").arg_true()[:1]:
                    message = tr(
                        "{place} has cells to the right of the last named column. Such cells are left out. "
                        "If they belong to the cell before them, put quotes around it."
                    )
                    self.warn_once(message.format(place=places.of(row)), PusuWarning, topic="unnamed")
            cells = pl.DataFrame([each for each in cells if each.name not in unwanted]) if unwanted else cells
            yield from in_blocks(cells, places, before, done)
            before = done
        if left_out:
            values = {"table": self.name, "lines": listed(left_out, 5)}
            self.warn_once(tr("{table}: these lines are too short to be rows, and are left out: {lines}.", **values))

    def _parse(self, chunk: Chunk) -> tuple[Block, list[int]]:
        """The chunk's rows, and the numbers of its lines that are only remarks."""
        dialect, _, names, width, usual_width = self._layout[:5]
        data = dialect.standardise(chunk.data)
        if dialect.open_quote(data, len(data)) is not None:
            self._check_quotes(dialect, data, chunk.line)
        records = dialect.parse(data, usual_width, len(names) + _MAX_EXTRA_CELLS, empty_lines=len(names) == 1)
        if len(records.lines) < chunk.lines:
            self._check_quotes(dialect, data, chunk.line)
        blanks = [pl.lit("").alias(str(position)) for position in range(records.cells.width, len(names))]
        cells = records.cells.with_columns(blanks) if blanks else records.cells
        records = Records(cells, records.widths, records.lines + chunk.line)
        records = self._unescaped(records, data)
        if len(data) > limits.MAX_ROW_BYTES:
            starts = np.append(0, np.flatnonzero(line_ends(data)) + 1)[records.lines - chunk.line]
            for row in np.flatnonzero(np.diff(starts, append=len(data)) > limits.MAX_ROW_BYTES)[:1].tolist():
                raise too_long(Places.lines(self.name, records.lines).of(row))
        if width > 1 and (skipped := empty_rows(records.cells) | self._repeated_headers(records.cells)).any():
            records = records.at(np.flatnonzero(~skipped))
        if chunk.done == 1:
            records = self._without_footer(records, chunk.line == self._layout.header_lines + 1)
        remarks = self._remarks(records, is_cut=chunk.done == 1 and data[-1:] not in b"\r\n")
        left_out = records.lines[remarks].tolist()
        cells, _, lines = records.at(np.flatnonzero(~remarks)) if left_out else records
        named = cells[:, : len(names)] if cells.width > len(names) else cells.clone()
        named.columns = names
        return Block(named, Places.lines(self.name, lines), chunk.done), left_out

    def _unescaped(self, records: Records, data: bytes) -> Records:
        if self.expected.literal or not formulas.may_have_escapes(data):
            return records
        return records._replace(
            cells=pl.DataFrame([formulas.unescaped(each).alias(each.name) for each in records.cells])
        )

    def _without_footer(self, records: Records, is_whole: bool) -> Records:
        most = min(HEAD_ROWS, max(_TAIL_CELLS // self._layout.width, MAX_FOOTER_ROWS + 5))
        tail, rows, lines = records.at(slice(-most, None)), list[list[str]](), list[int]()
        for row, line in zip(tail.rows(), tail.lines.tolist(), strict=True):
            gap = bool(lines) and line > lines[-1] + 1 + count_lines(",".join(rows[-1]).encode())
            rows, lines = [*rows, *[[]] * gap, row], [*lines, *[line] * gap, line]
        start = footer_start(rows, self._layout.width, is_whole and len(tail.lines) < most)
        if start == len(rows):
            return records
        warn_of_footer(self, tr("line {number}", number=lines[start]))
        return records.at(slice(int(np.searchsorted(records.lines, lines[start]))))

    def _repeated_headers(self, cells: pl.DataFrame) -> NDArray[np.bool_]:
        """Marks the rows that repeat the header, as in files that were joined end to end."""
        repeated = np.ones(cells.height, bool)
        for name, column in zip(self._layout.names[: self._layout.width], cells, strict=False):
            if not repeated.any():
                return repeated
            if not re.fullmatch(r"column \d+", name) or not self._layout.heading.has_header:
                repeated &= (column.str.strip_chars(" \ufeff") == name).to_numpy()
        if repeated.any():
            self.warn_once(tr("{table} repeats its header further down. Those lines are skipped.", table=self.name))
        return repeated

    def _remarks(self, records: Records, is_cut: bool) -> NDArray[np.bool_]:
        """Which rows are only text, such as a subheading. Other short rows end in blanks. Long ones are refused."""
        (cells, widths, lines), width, named = records, self._layout.width, len(self._layout.names)
        extra = np.zeros(len(widths), bool)
        for column in cells.get_columns()[named:]:
            extra |= (column.str.strip_chars() != "").to_numpy()
        for row in np.flatnonzero(extra | ((widths > named + _MAX_EXTRA_CELLS) & (cells[:, 0] == "?").to_numpy()))[:1]:
            raise self._ragged(lines[row], widths[row])
        remarks, short = np.zeros(len(widths), bool), np.flatnonzero(widths < width)
        if not len(short):
            return remarks
        firsts, alone = cells[:, 0][short], widths[short] == 1
        fits, misfits = np.zeros(len(widths), bool), np.zeros(len(widths), bool)
        for column in (
            cells[:, at][short].str.strip_chars() for at in self._layout.value_columns if at < widths[short].max()
        ):
            fits[short] |= (has_digit := column.str.contains("[0-9]")).to_numpy()
            misfits[short] |= (~has_digit & ~column.is_in(["", *DEFAULT_NA_VALUES])).to_numpy()
        is_cell = firsts.str.contains(f"^ *{VALUE.pattern}$") | firsts.is_in(cells[:, 0].filter(widths > 1).implode())
        remarks[short] = misfits[short] | (alone & (width > 2) & ~is_cell.to_numpy())
        # A line break in an unquoted cell splits a row into two that have one cell more between them.
        halves = (widths[:-1] + widths[1:] == width + 1) & (np.maximum(widths[:-1], widths[1:]) < width)
        damaged = np.append(halves & (misfits | ~fits)[1:], is_cut and short[0] == len(widths) - 1 and not remarks[-1])
        for row in np.flatnonzero(damaged)[:1]:
            raise self._ragged(lines[row], widths[row])
        for separator in set(SEPARATORS) - {self._layout.dialect.separator}:
            for row in short[alone & (firsts.str.count_matches(separator, literal=True) == width - 1).to_numpy()][:1]:
                raise self._ragged(lines[row], 1)
        for row in short[~remarks[short]][:1]:
            message = tr(
                "{table}: some rows have too few cells, such as line {line}. Their last cells are read as blank."
            )
            self.warn_once(message.format(table=self.name, line=lines[row]), topic="short")
        return remarks

    def _check_quotes(self, dialect: Dialect, data: bytes, line: int) -> None:
        if (quote := dialect.stray_quote(data)) is not None:
            message = tr(
                "{table}, line {line}: a quote opens a cell that no quote closes. "
                'Close it; a quote inside a quoted cell is written twice ("").'
            )
            raise PusuError(message.format(table=self.name, line=line + count_lines(data[:quote])))

    def _ragged(self, line: int, cells: int) -> PusuError:
        width, separator = self._layout.width, self._layout.dialect.separator
        values = {"table": self.name, "line": line, "width": width}
        problem = trn(
            "{table}, line {line} has {count} cell, but the table has {width}.",
            "{table}, line {line} has {count} cells, but the table has {width}.",
            cells,
            **values,
        )
        long = tr("Put quotes around a cell that has {separator!r} in it.", separator=separator)
        short = tr("Complete the line, or put quotes around a cell that has a line break in it.")
        options = tr(
            "If the table is misread, give {one} or {other}.", one=option("separator"), other=option("header_line")
        )
        return PusuError(sentences(problem, long if cells > width else short, options))
