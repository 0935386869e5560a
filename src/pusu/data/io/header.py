"""The rows above a table's data: a title, a header of one row or two, and rows of units, types or questions."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import zip_longest
from typing import NamedTuple

from pusu.base.errors import PusuError, listed, option
from pusu.base.translation import tr
from pusu.data.parse.missing import DEFAULT_NA_VALUES
from pusu.data.table import Heading, TableReader, checked_names, folded

HEAD_ROWS = 200  # How many rows are searched for the header.
ROW_NAME = "row name"
_MAX_CELLS = 20_000  # This limits how many rows of a wide table are examined.

Row = Sequence[str]

VALUE = re.compile(r"[-+]?\.?[0-9][-0-9.,:/ ]*(?:[eE][-+]?[0-9]+)?")
_POSITIONAL = re.compile(r"column [1-9][0-9]*")
_BRACKETED = re.compile(r"[(\[（].*[)\]）]|-")
_UNIT = re.compile(r"(?i)[kmcµμ]?[gmls][23²³]?(?:/\w+)?|%|°\w?|deg\w*|years?|days?|min|h|[$€£¥]|usd|eur|[万亿]?元|岁")
_ORANGE_KINDS = {"d": "category", "discrete": "category", "s": "text", "string": "text", "text": "text"}
_ORANGE_TYPES = {*_ORANGE_KINDS, "c", "continuous", "t", "time", "basket"}
_ORANGE_FLAG = re.compile(r"(?:(?:c|class|m|meta|i|ignore|w|weight|[^\s=]+=\S*)(?: +|$))*")


class FoundHeading(NamedTuple):
    heading: Heading
    names: list[str]  # One for each cell of a row, hidden columns included.
    first_row: int  # The index of the first row of data.


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, and so not like a column's name."""
    return VALUE.fullmatch(cell.strip()) is not None


def count_filled(row: Row) -> int:
    return len(list(filter(None, map(str.strip, row))))


def find_heading(
    table: TableReader, rows: Sequence[Row], place: Callable[[int], str], may_have_row_names: bool = False
) -> FoundHeading:
    """Finds the header among the table's first non-empty `rows`. `place` names a row for messages, such as "line 3"."""
    expected = set(map(folded, table.expected.types))
    index = 0 if "header_line" in table.options else find_header(rows, expected)
    if found := _without_header(table, rows, index, place):
        return found
    header, first = list(rows[index]), index + 1
    for top in () if "header_line" in table.options else (index, index - 1)[: 1 + bool(index)]:
        joined = _joined_header(rows[top:], expected, is_title=top < index)
        if joined and (not expected or _has_names(joined, expected) or not _has_names(header, expected)):
            table.assume(tr("the header is taken to have two rows, whose names are joined"), "header_line")
            header, index, first = joined, top, top + 2
            break
    if index:
        table.assume(tr("the header is taken to be on {place}", place=place(index)), "header_line")
    body, hidden, declared = rows[first:], [], {}
    if may_have_row_names and has_row_names(header, body):
        message = tr("{table}: each row starts with its name, as R writes it. The names are left out.")
        table.warn_once(message.format(table=table.name))
        header, hidden = [ROW_NAME, *header], [ROW_NAME]
    names = _column_names(table, header)
    columns = as_columns(body[: max(10, _MAX_CELLS // len(names))], len(names))
    if re.fullmatch(r"|Unnamed: 0", header[0].strip()) and _is_index(columns[0]):
        declared[names[0]] = "identifier"
    survey = [at for at, row in enumerate(body[:2], 1) if row[0].startswith('{"ImportId"')]  # As Qualtrics writes it.
    if count := _orange_rows(table.name, body):
        declared = _orange_kinds(table, names, body[:count])
        table.warn_once(tr("{table}: the columns' types and roles are read from Orange's header.", table=table.name))
    elif count := survey[0] if survey else int(_is_units_row(columns)):
        places = listed(map(place, range(first, first + count)))
        table.warn_once(
            tr("{table}: the units or descriptions on {places} are left out.", table=table.name, places=places)
        )
    # Spreadsheets pad every row to the longest, so a few stray cells give the whole file unnamed columns.
    for name, written, cells in reversed(list(zip(names, header, columns, strict=True))):
        if written.strip() or 20 * count_filled(cells) > len(cells):
            break
        hidden.append(name)
    return FoundHeading(Heading([name for name in names if name not in hidden], hidden, declared), names, first + count)


def _joined_header(rows: Sequence[Row], expected: Collection[str], is_title: bool) -> list[str] | None:
    """The names, if the first row has headings that span several columns, such as Sales, and the second has Q1 and Q2.

    `is_title` says that the second row looks like a whole header.
    """
    if len(rows) < 4 or len(rows[0]) < len(rows[1]):
        return None
    columns = as_columns(rows[:30], max(map(len, rows[:2])))
    upper, lower = ([column[at] for column in columns] for at in (0, 1))
    first = next(at for at, cell in enumerate(upper) if cell)
    spans = (at for at in range(first + 1, len(upper)) if upper[at] in ("", upper[at - 1]))
    spanned = [columns[at][1:] for at in spans if lower[at] and lower[at - 1]]
    if not spanned or any(below in rest for _, below, *rest in columns if below and not is_value(below)):
        return None
    if is_title:
        shown = count_filled(upper) > 1 and len(set(filter(None, lower))) < count_filled(lower)
    elif any(map(is_value, lower)):  # They may be years, if the row also has a gap where the data has none.
        has_gap = any(not below and all(rest) for _, below, *rest in columns)
        shown = has_gap and all(re.fullmatch(r"(19|20)\d\d|\D.*|", cell) for cell in lower)
    else:
        shown = all(
            non_missing([below]) and (are_values(rest) or 3 * len(set(rest)) <= len(rest)) for below, *rest in spanned
        )
    names, group = [], ""
    for above, below in zip(upper, lower, strict=True):
        group = above or (group if below and folded(below) not in expected else "")
        names.append(f"{group} {below}".strip() if group != below else below)
        group = group if below else ""
    return names if shown and (not is_title or len(set(names)) == len(names)) else None


def _without_header(
    table: TableReader, rows: Sequence[Row], index: int, place: Callable[[int], str]
) -> FoundHeading | None:
    """The heading of a table that has no header, or None if it has one."""
    options, expected = table.options, set(map(folded, table.expected.types))
    given = options.get("names")
    if not given and "no_header" not in options and ("header_line" in options or _has_names(rows[index], expected)):
        return None
    usual = _usual_width(rows)
    first = next(at for at, row in enumerate(rows) if len(row) >= usual or count_filled(row) > 1)
    width = max(max(at for at, cell in enumerate(row) if cell.strip()) + 1 for row in rows[first:])
    widths = range(min(width, usual), max(width, usual) + 1)  # Empty cells may trail every row.
    names = [f"column {position}" for position in range(1, width + 1)]
    if given:
        if len(given) not in widths:
            message = tr("{option} has {count} names, but {table} has {width} columns.")
            raise PusuError(message.format(option=option("names"), count=len(given), table=table.name, width=width))
        names = given
        if ("header_line" in options and "no_header" not in options) or _has_names(
            rows[index], set(map(folded, given))
        ):
            return FoundHeading(Heading(names := _column_names(table, given), has_header=False), names, index + 1)
    else:
        learned = next((list(each) for each in table.expected.names if len(each) in widths), None)
        is_data = _is_data(as_columns(rows[first:], width))
        if "no_header" not in options:
            asked = learned or (expected and all(map(_POSITIONAL.fullmatch, expected)))
            if not (is_data or (asked and is_data is None)):
                return None
            if not learned:
                message = tr(
                    '{table} seems to have no header, so its columns are "column 1" and so on. Name them with '
                    "{names}. If it does have a header, give {line}."
                )
                table.warn_once(message.format(table=table.name, names=option("names"), line=option("header_line", 1)))
        names = learned or names
    if first:
        table.assume(tr("the data is taken to start on {place}", place=place(first)), "header_line")
    names = _column_names(table, names)
    return FoundHeading(Heading(names, has_header=False), names, first)


def _has_names(row: Row, names: Collection[str]) -> bool:
    """Whether a header row has all of the folded `names`. False if there are none."""
    written = {folded(cell) or f"column {position}" for position, cell in enumerate(row, 1)}
    return bool(names) and all(name in written or name.rpartition(" ")[0] in written - {"column"} for name in names)


def as_columns(rows: Sequence[Row], width: int) -> list[list[str]]:
    columns = [
        [cell.strip() for cell in column] for column in zip_longest(*(row[:width] for row in rows), fillvalue="")
    ]
    return columns + [[""] * len(rows)] * (width - len(columns))


def non_missing(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell and cell not in DEFAULT_NA_VALUES]


def are_values(cells: Sequence[str]) -> bool:
    some = non_missing(cells[:30])
    return sum(map(is_value, some)) > 0.9 * len(some)


def _is_data(columns: Sequence[Sequence[str]]) -> bool | None:
    """Whether the first row is like the others, or None if nothing shows it."""
    alike = unlike = 0
    for first, *rest in columns:
        if not non_missing([first]):
            continue
        if are_values(rest or [first]):
            if not is_value(first):
                return False
            alike += 1
        elif first in rest:
            alike += 1
        else:
            unlike += 0 < 10 * len(set(rest)) <= len(rest)
    numbers = [int(first) for first, *_ in columns if first.isdecimal() and len(first) < 5]
    if len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return None  # Years, or the names that pandas gives the columns of an array.
    return None if alike == unlike else alike > unlike


def has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Whether each row starts with a unique name that has no column in the header, as R's `write.table` writes it."""
    longer = all(len(row) == len(header) + 1 for row in body) and any(row[-1].strip() for row in body)
    return longer and len({row[0] for row in body}) == len(body)


def _is_index(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) >= 3 and all(map(str.isdecimal, cells))


def _is_units_row(columns: Sequence[Sequence[str]]) -> bool:
    if len(columns) < 2 or len(columns[0]) < 4:
        return False
    suspects = [column for column in columns if non_missing(column[:1])]
    if any(first[0].isdigit() or is_value(first) or first in rest for first, *rest in suspects):
        return False
    units = [first for first, *rest in suspects if are_values(rest)]
    plain = [first for first, *_ in suspects if _BRACKETED.fullmatch(first) or _UNIT.fullmatch(first)]
    return len(set(units)) > 1 or (bool(set(units) & set(plain)) and len(plain) >= len(suspects) - 1)


def _orange_rows(name: str, body: Sequence[Row]) -> int:
    """How many rows Orange's header adds: one of types, and perhaps one of roles. An empty one isn't in `body`."""
    types = {cell.strip() for cell in body[0]} - {""} if body else set()
    if not types & _ORANGE_TYPES or 4 * sum(" " not in cell for cell in types - _ORANGE_TYPES) > len(types):
        return 0
    flags = [cell.strip().replace("\\ ", "_") for cell in body[1]] if len(body) > 1 else ["?"]
    has_flags = all(map(_ORANGE_FLAG.fullmatch, flags)) or "class" in flags
    spelled_out = {"discrete", "continuous"} & types or (has_flags and {"class", "meta"} & set(flags))
    return 1 + has_flags if spelled_out or ".tab" in name.lower() else 0


def _orange_kinds(table: TableReader, names: Sequence[str], rows: Sequence[Row]) -> dict[str, str]:
    kinds = {}
    for name, (kind, *flags) in zip(names, as_columns(rows, len(names)), strict=True):
        roles = set(re.split(r"(?<!\\) ", " ".join(flags)))  # A space within a flag is escaped.
        if roles & {"w", "weight"}:
            message = tr('Orange weights the rows by "{column}". To do the same, train with {option}.')
            table.warn_once(message.format(column=name, option=option("row_weight", name)))
        if roles & {"i", "ignore", "w", "weight"} or (roles & {"m", "meta"} and _ORANGE_KINDS.get(kind) != "text"):
            kinds[name] = "ignore"
        elif " " in kind or _ORANGE_KINDS.get(kind) == "category":
            kinds[name] = "category"
    return kinds


def find_header(rows: Sequence[Row], expected: Collection[str]) -> int:
    """The index of the first row that is no title, among rows that aren't empty.

    Shape alone can't tell every title from a header. So a row that has the `expected` names wins over one that lacks
    them, unless they may be values: those of a label, in a file with no header.
    """
    index, names = _first_without_title(rows), set(map(folded, expected))
    if not names or _has_names(rows[index], names) or any(map(_POSITIONAL.fullmatch, names)):
        return index
    named = [at for at, row in enumerate(rows) if _has_names(row, names)]
    for at in named:
        fullest = count_filled(rows[at]) > max(map(count_filled, rows[:at]), default=0)
        if count_filled(rows[at]) == len(names) or ((fullest or len(named) == 1) and not any(map(is_value, rows[at]))):
            return at
    return index


def _usual_width(rows: Sequence[Row]) -> int:
    """The width that has most cells, so that a short table counts for more than a long title."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width] * (width if widths[width] > 1 else 1), width))


def _first_without_title(rows: Sequence[Row]) -> int:
    width, counts = _usual_width(rows), list(map(count_filled, rows))
    fullest = max(count for row, count in zip(rows, counts, strict=True) if len(row) == width)
    return next(at for at in range(len(rows)) if not _is_title(rows[at:], counts[at:], width, fullest))


def _is_title(rows: Sequence[Row], counts: Sequence[int], width: int, fullest: int) -> bool:
    """Whether the first of some rows is a title, which fills fewer cells than the table's rows do."""
    row, count = rows[0], counts[0]
    if count >= fullest or (len(row) == fullest == count + 1 and not row[0].strip()):  # pandas doesn't name its index.
        return False
    if count == 1 or (row[0].startswith("#") and len(row) != width):
        return True
    # It may be a header that lacks some names, so it gives way only to a row that looks more like one.
    fuller = [at for at, each in enumerate(counts) if each > count]
    at = next((at for at in fuller if counts[at] >= fullest - 1 and len(rows[at]) >= width), fuller[0]) if fuller else 0
    if not at or any(map(is_value, rows[at])):
        return False
    if counts[1] == count and max(counts[at + 1 : at + 3], default=0) <= count:
        return False  # That row has stray cells: the rows after it are no fuller than this one.
    if len(row) < width and any(is_value(cell) for each in rows[at + 1 : at + 3] for cell in each):
        return True
    return 2 * count <= fullest or len(row) < width - 1 or row[0].endswith((":", "：")) or any(map(is_value, row))


def _column_names(table: TableReader, header: Row) -> list[str]:
    """The columns' names. One without a name is called by its position, and a repeated name gets a number."""
    written = [cell.strip() or f"column {position}" for position, cell in enumerate(header, 1)]
    taken, times, names = set(written), Counter[str](), []
    for name in written:
        times[name] += 1
        if times[name] > 1:
            while (renamed := f"{name} {times[name]}") in taken:
                times[name] += 1
            taken.add(renamed)
            name = renamed
        names.append(name)
    if repeated := [f'"{name}"' for name in times if times[name] > 1]:
        example = next(name for name, old in zip(names, written, strict=True) if name != old)
        values = {"table": table.name, "names": listed(repeated, 5), "example": example}
        message = tr('{table} has more than one column named {names}. Later ones get a number, as in "{example}".')
        table.warn_once(message.format(**values))
    return checked_names(table.name, names)
