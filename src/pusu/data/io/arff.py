"""Weka's ARFF, dense or sparse: https://waikato.github.io/weka-wiki/formats_and_processing/arff_stable/"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError
from pusu.base.translation import tr, translatable
from pusu.data import limits
from pusu.data.io.stream import Lines, TextReader
from pusu.data.table import Block, Heading, Places, checked_names, in_blocks

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Commas and spaces both separate values. A quote that is never closed is a token of its own, so that it is noticed.
_TOKEN = rf"""{_QUOTED}|%.*|[^\s,%'"{{}}][^\s,%{{}}]*|['"{{}}]"""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|numeric|real|integer|string|date)(?!\w)")
_ESCAPES = {"\\n": "\n", "\\r": "\r", "\\t": "\t", "\\\\": "\\", "\\'": "'", '\\"': '"', "\\%": "%"}
# A date is declared with a pattern of Java's SimpleDateFormat.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "EEE": "%a", "a": "%p", "SSS": "%3f"} | {
    letter * size: f"%{field}" for letter, field in zip("MdHhms", "mdHIMS", strict=True) for size in (1, 2)
}


class Declarations(NamedTuple):
    names: list[str]
    kinds: dict[str, str]
    zeros: list[str | None]  # What a sparse row means by leaving each column out.
    date_formats: dict[str, str]  # For strptime.
    size: int  # In bytes, up to the first row of data.
    lines: int


class Arff(TextReader):
    def read_heading(self) -> Heading:
        return Heading(self._declarations.names, declared_kinds=self._declarations.kinds)

    @cached
    def _declarations(self) -> Declarations:
        names, kinds, zeros, size = list[str](), dict[str, str](), list[str | None](), 0
        date_formats, unfinished = dict[str, str](), ""
        for number, raw in enumerate(self.file.head(limits.MAX_ROW_BYTES)[0].splitlines(keepends=True), 1):
            line, size = f"{unfinished} {raw.decode(errors='ignore').strip()}".strip(), size + len(raw)
            if line.lower().startswith("@data") and names:
                return Declarations(checked_names(self.name, names), kinds, zeros, date_formats, size, number)
            if unfinished := line if re.match(rf"(?i)@attribute\s+(?:{_QUOTED}|[^\s{{]+)\s*\{{[^}}]*$", line) else "":
                continue  # A list of values may span lines.
            if found := _ATTRIBUTE.match(line):
                name, kind = _unquoted_one(found[1]), found[2].lower()
                names.append(name)
                if kind.startswith("{"):
                    kinds[name] = "category"
                    zeros.append(_unquoted_one(re.findall(_TOKEN, found[2] + " ?")[1]))
                else:
                    zeros.append(None if kind in ("string", "date") else "0")
                if kind == "date" and (format := _date_format(line[found.end() :].strip())):
                    date_formats[name] = format
            elif line and not line.lower().startswith(("%", "@relation")):
                message = tr(
                    "{table}, line {line} is not an @attribute of type numeric, string, date or {{a, b}}. "
                    "Correct it. Relational attributes must be flattened in Weka first."
                )
                raise PusuError(message.format(table=self.name, line=number))
        message = tr("{table} has no @data line in its first {limit} MB.")
        raise PusuError(message.format(table=self.name, limit=limits.MAX_ROW_BYTES // 2**20))

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        declared, before = self._declarations, 0.0
        rows = max(1, 8 * limits.BATCH_ROWS // len(declared.names))  # A sparse row grows to the table's width.
        for lines in self.file.lines(declared.size, declared.lines + 1):
            for start in range(0, len(lines.text), rows):
                part = Lines(lines.text[start : start + rows], lines.places.at(slice(start, start + rows)), lines.done)
                yield from in_blocks(*self._parse(part), before, lines.done)
                before = lines.done

    def _parse(self, lines: Lines) -> tuple[pl.DataFrame, Places]:
        names, width = self.columns, len(self.columns)
        is_data = ~lines.text.str.starts_with("%")
        text, places = lines.text.filter(is_data), lines.places.at(is_data.arg_true().to_numpy())
        if text.is_empty():
            return pl.DataFrame(), places
        lists = text.str.extract_all(_TOKEN)
        sizes, sparse = lists.list.len().to_numpy(), text.str.starts_with("{").to_numpy()
        tokens = lists.filter(pl.Series(sizes > 0)).explode()
        rows = np.repeat(np.arange(len(text)), sizes)

        def refuse_first(bad_rows: np.ndarray, problem: str) -> None:
            for row in bad_rows[:1]:
                raise PusuError(tr(problem, place=places.of(row), width=width, last=width - 1))

        refuse_first(
            rows[tokens.is_in(["'", '"']).to_numpy()],
            translatable("{place} has a quote that is never closed. Close it."),
        )
        opened, closed = (np.bincount(rows[(tokens == brace).to_numpy()], minlength=len(text)) for brace in "{}")
        refuse_first(
            np.flatnonzero((opened != sparse) | (closed != sparse)),
            translatable("{place} has a weight or a stray brace. Save the weights as a column of their own."),
        )
        is_cell = ~tokens.is_in(["{", "}"]) & ~tokens.str.starts_with("%")
        tokens, rows = tokens.filter(is_cell), rows[is_cell.to_numpy()]
        sizes = np.bincount(rows, minlength=len(text))
        refuse_first(
            np.flatnonzero(np.where(sparse, sizes % 2, sizes != width)),
            translatable(
                "{place} must have {width} values. Put quotes around a value with spaces, and write ? for a missing "
                "value."
            ),
        )
        # A sparse row alternates a column's index and its value.
        positions = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[rows]
        indices = np.flatnonzero(sparse[rows] & (positions % 2 == 0))
        named = tokens[indices].cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        refuse_first(
            rows[indices[(named < 0) | (named >= width)]],
            translatable("{place} has an index that is not from 0 to {last}."),
        )
        positions[indices + 1] = named
        values = np.delete(np.arange(len(rows)), indices)
        sources = np.repeat(len(tokens) + np.arange(width)[:, None], len(text), axis=1)
        sources[positions[values], rows[values]] = values
        pool = pl.concat(
            [_unquoted(tokens.set(tokens == "?", None)), pl.Series(self._declarations.zeros, dtype=pl.String)]
        )
        cells = {name: pool.gather(source) for name, source in zip(names, sources, strict=True)}
        cells |= {name: _iso_dates(cells[name], format) for name, format in self._declarations.date_formats.items()}
        return pl.DataFrame(cells), places


def _date_format(declared: str) -> str | None:
    """The strptime format for a Java date pattern. None if it is ISO order, or has a field that strptime lacks."""
    token = re.match(_TOKEN, declared)
    pattern = _unquoted_one(token[0]) if token and token[0][0] != "%" else ""
    parts = [found[0] for found in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", pattern)]
    if pattern.startswith("yyyy-MM-dd") or any(
        re.match("[A-Za-z%]", part) and part not in _DATE_FIELDS for part in parts
    ):
        return None
    format = "".join(_DATE_FIELDS.get(part, part.strip("'")) for part in parts)
    return format if "%d" in format and "%y" in format.lower() else None


def _iso_dates(cells: pl.Series, format: str) -> pl.Series:
    """Rewrites dates from `format` to ISO 8601. A cell that is not in the format stays as it is."""
    try:
        dates = cells.str.to_datetime(format, strict=False)
    except pl.exceptions.PolarsError:  # A format that Polars refuses, such as hours without minutes.
        return cells
    return dates.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00").fill_null(cells)


def _unquoted(tokens: pl.Series) -> pl.Series:
    quoted = tokens.str.contains("^['\"]").fill_null(False)
    if not quoted.any():
        return tokens
    inner = tokens.str.slice(1).str.head(-1).str.replace_many(list(_ESCAPES), list(_ESCAPES.values()))
    return inner.zip_with(quoted, tokens)


def _unquoted_one(token: str) -> str:
    return re.sub(r"\\.", lambda found: _ESCAPES.get(found[0], found[0]), token[1:-1]) if token[0] in "'\"" else token
