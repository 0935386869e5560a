"""The first pass over the data: how many rows there are, a sample of them, and the schema that the sample shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import add
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.errors import PusuError, did_you_mean, listed, note, option
from pusu.base.progress import track
from pusu.base.translation import sentences, tr
from pusu.data.batch import Batch, parse_plain_numbers
from pusu.data.column import Column, as_strings
from pusu.data.conventions import with_markers
from pusu.data.inference import labels
from pusu.data.inference.kinds import Population, formatted_as, infer
from pusu.data.inference.reservoir import PartSample
from pusu.data.inference.scan import Described, Request, Scan, scan
from pusu.data.options import ReadOptions
from pusu.data.parse import lists, numbers
from pusu.data.parse.missing import DEFAULT_NA_VALUES, check_named_columns
from pusu.data.schema import KEPT_OPTIONS, PARSED_TYPES, ColumnFormat, Schema
from pusu.data.source import Source
from pusu.data.table import Expected, Places, TableReader, folded
from pusu.data.validity import InvalidCells

_MAX_TOLERATED = 20


@dataclass(frozen=True)
class FirstPass:
    label: str
    row_weight: str | None
    kinds: dict[str, str]
    ignored_columns: dict[str, str]
    schema: Schema
    rows: int  # Those with a label and a weight above 0, as in the sample.
    weight: float
    sample: Batch
    sampled: tuple[str, ...]  # The request's, as the data spells them.
    tags: str | None  # The separator, if a label holds any number of tags.
    is_whole: bool  # Whether the sample is all of one table.
    reviewed: NDArray[np.bool_]  # Which of the sample's rows come from a sheet that `review` wrote.


def first_pass(source: Source, request: Request) -> FirstPass:
    if (first := source.tables[0]).in_memory:
        first.expect(Expected(dict.fromkeys(first.columns, "category")))  # This refuses a dict of columns.
    check_request(source, request)
    with track("Scanning", len(source.tables)) as advance:
        total = reduce(add, (scan(request, part, index, advance) for index, part in enumerate(source.parts)))
    return concluded(total, request)


def check_request(source: Source, request: Request) -> None:
    """A misspelled column is refused before the data is read."""
    if (
        first := _reference(source.expecting({request.label: "label"}).expecting(request.roles).with_review_sheets())
    ).columns:
        _spelled(first, request)
        check_named_columns(first.options.get("missing") or (), first.columns)


def concluded(total: Scan, request: Request) -> FirstPass:
    """From the sum of the parts' scans. This reads no file."""
    tables = {number: table for number, table in sorted(total.tables.items()) if table.columns}
    first = _reference((tables or total.tables).values())
    more = len({table.name for table in total.tables.values()}) - 1  # A frame's partitions share its name.
    name = tr("{table} (and {count:,} more)", table=first.name, count=more) if more else first.name
    if not total.rows:
        values = {"table": name, "label": request.label}
        unlabelled = tr('{table} has no rows with a label in "{label}", so there is nothing to learn from.', **values)
        weightless = tr('{table} has no rows with a label in "{label}" and a weight above 0.', **values)
        empty = tr("{table} has no rows, so there is nothing to learn from.", table=name)
        raise PusuError(empty if not total.all_rows else weightless if request.row_weight else unlabelled)
    request = _spelled(first, request)
    label, types, asked, roles = request.label, request.input_types, dict(request.kinds), request.roles
    total.check_classes(name, label)
    sheets = [table for table in tables.values() if table.heading.is_review_sheet]
    found = {column: "asked" for column, kind in asked.items() if kind == "ignore" and column not in roles}
    found |= {
        column: "not in the sheet" for column in first.columns if not all(each.spelling(column) for each in sheets)
    }
    wanted = [*roles, *request.sampled, *(column for column in first.columns if column not in found)]
    for table in tables.values():
        table.spellings(wanted)
    parts, given = total.sample.trimmed().parts, Schema(options=_kept_options(first))
    formats = {column: given.format_of(column, roles.get(column, "")) for column in wanted}
    columns = _joined(parts, tables, formats, request.tags or " ")
    parse_plain_numbers(columns.values())
    weights = columns[request.row_weight].weights if request.row_weight else np.ones(len(columns[label].cells))
    rows, weight, markers = (
        int(total.rows.total()),
        float(total.weights.total()),
        {each for table in tables.values() for each in table.conventions.markers},
    )

    for column in (each for each in first.columns if each not in roles and each not in found):
        cells = frozenset() if not request.textbook else total.distinct.get(folded(column), frozenset())
        if not (kind := asked.get(column) or first.heading.declared_kinds.get(column, "")):
            kind, columns[column] = infer(
                columns[column],
                Population(weights, rows, total.all_rows, request.textbook, "date_order" in given.options, cells),
            )
        found[column] = "asked" if kind == "ignore" else kind
        if kind in types:
            columns[column] = formatted_as(columns[column], kind, types[kind])
    kinds = {column: found[column] for column in first.columns if found.get(column) in types}
    ignored = {column: found[column] for column in first.columns if column in found and column not in kinds}
    if not kinds:
        reasons = listed(f'"{column}" ({tr(why)})' for column, why in ignored.items())
        left_out = tr(
            "Left out: {reasons}. {option} brings one back.",
            reasons=reasons,
            option=option("kinds", {"COLUMN": "KIND"}),
        )
        remedy = left_out if ignored else tr("Is {option} needed?", option=option("separator"))
        raise PusuError(
            sentences(tr('{table} has no column to learn "{label}" from.', table=name, label=label), remedy)
        )

    separator = request.tags or (lists.DEFAULT_SEPARATOR if lists.are_lists(columns[label].cells) else None)
    if separator:
        labels.check_not_one_hot(name, label, columns[label].items(separator))
        columns[label] = columns[label].formatted(type="tags", undecided=frozenset())
    else:
        untyped = all(
            tables[part.number].heading.is_csv or part.cells[tables[part.number].find(label)].dtype.is_numeric()
            for part in parts
        )
        format, classes = labels.with_classes(columns[label].format, total.rows, untyped, label in asked)
        columns[label] = columns[label].formatted(
            **format._replace(undecided=format.undecided.difference(classes))._asdict()
        )
        if label not in asked:
            labels.check_not_continuous(name, label, classes, rows, weight)
        labels.check_header(first, label, classes)
    InvalidCells(first).check(columns[column] for column in kinds)
    sample = {column: _finished(first, columns[column], markers) for column in (*request.sampled, *kinds, *roles)}
    for each, table in product(sample.values(), tables.values()):
        table.conventions.say(table, table.find(each.name), each.format, ())
    if shared := [
        tr('"{unit}" in "{column}"', unit=each.format.unit, column=column)
        for column, each in sample.items()
        if each.format.unit
    ]:
        note(tr("numbers are read in these units: {units}.", units=listed(shared, 5)))
    names = [each for each in given.options.get("names", ()) if each != label]
    schema = replace(
        given, columns={column: _kept(each, given) for column, each in sample.items()}, unlabelled_names=names
    )
    reviewed = np.repeat(
        [tables[part.number].heading.is_review_sheet for part in parts], [part.cells.height for part in parts]
    )
    batch, is_whole = Batch(sample, sample[label].places), len(total.tables) == 1 and len(reviewed) == total.all_rows
    return FirstPass(
        label,
        request.row_weight,
        kinds,
        ignored,
        schema,
        rows,
        weight,
        batch,
        request.sampled,
        separator,
        is_whole,
        reviewed,
    )


def _reference(tables: Iterable[TableReader]) -> TableReader:
    """The table whose columns the model gets."""
    return min(tables, key=lambda table: table.heading.is_review_sheet)


def _spelled(table: TableReader, request: Request) -> Request:
    """The request, checked, and with the table's spellings."""
    label, row_weight = table.find(request.label), request.row_weight and table.find(request.row_weight)
    if label == row_weight:
        raise PusuError(tr("\"{column}\" can't be both the label and the rows' weight.", column=label))
    asked, choices = (
        {table.find(column): folded(kind) for column, kind in request.kinds.items()},
        (*request.input_types, "ignore"),
    )
    for column, kind in asked.items():
        if kind not in choices:
            problem = tr('there is no kind "{kind}".', kind=kind) + did_you_mean(kind, choices)
            raise PusuError(sentences(problem, tr("Kinds: {kinds}", kinds=listed(choices, len(choices)))))
        if (column == label and kind != "category") or (column == row_weight and kind != "ignore"):
            raise PusuError(
                tr(
                    "\"{column}\" is the label or the rows' weight, so it can't have the kind {kind}.",
                    column=column,
                    kind=kind,
                )
            )
    return replace(
        request, label=label, row_weight=row_weight, kinds=asked, sampled=tuple(map(table.find, request.sampled))
    )


def _kept_options(table: TableReader) -> ReadOptions:
    options = {name: value for name, value in table.options.items() if name in KEPT_OPTIONS}
    return cast(ReadOptions, options if table.heading.has_header else options | {"names": table.columns})


def _joined(
    parts: Sequence[PartSample], tables: dict[int, Described], formats: dict[str, ColumnFormat], tags: str
) -> dict[str, Column]:
    """Each column of the sample as one, whatever each table's types and conventions."""
    places, columns = parts[0].places, {}
    if len(parts) > 1:
        places = Places(
            "", np.array([part.places.of(row) for part in parts for row in range(part.cells.height)], object)
        )
    sampled = [(tables[part.number], part) for part in parts]
    for name, format in formats.items():
        owners = [(table, table.find(name)) for table, _ in sampled]
        decimal = next(filter(None, (table.conventions.decimals.of(own) for table, own in owners)), None)
        order = next(filter(None, (table.conventions.date_orders.of(own) for table, own in owners)), None)
        each = [
            table.conventions.settled(table, own, format._replace(decimal=decimal, date_order=order), {})
            for table, own in owners
        ]
        cells = [part.cells[own].alias("") for (_, own), part in zip(owners, parts, strict=True)]
        if len(parts) > 1:
            types = {one.dtype for one in cells if one.count()}
            if len(types) > 1 and not all(dtype.is_numeric() or dtype.is_nested() for dtype in types):
                each = [
                    own if one.dtype == pl.String else own._replace(decimal=".")
                    for one, own in zip(cells, each, strict=True)
                ]
                glue = tags if format.type == "label" else " "
                cells = [
                    one.cast(pl.List(pl.String)).list.join(glue) if lists.are_lists(one) else as_strings(one)
                    for one in cells
                ]
            frames = (
                _respelled(one, own, each[0]).to_frame() if one.count() else pl.DataFrame({"": [None] * len(one)})
                for one, own in zip(cells, each, strict=True)
            )
            cells = [pl.concat(frames, how="vertical_relaxed", rechunk=True).to_series()]
        columns[name] = Column(name, cells[0].alias(name), each[0], places)
        if any(own in part.provided for (_, own), part in zip(owners, parts, strict=True)):
            provided = (
                part.provided.get(own, np.ones(part.cells.height, bool))
                for (_, own), part in zip(owners, parts, strict=True)
            )
            columns[name].provided = np.concatenate(list(provided))
    return columns


def _respelled(cells: pl.Series, own: ColumnFormat, wanted: ColumnFormat) -> pl.Series:
    """One table's cells, with another's decimal mark and order of day and month."""
    if cells.dtype == pl.String and own.date_order != wanted.date_order:
        cells = cells.str.replace(r"^(\D{0,12})(\d\d?)([-/.] ?)(\d\d?)([-/.] ?\d\d)", "${1}${4}${3}${2}${5}")
    if cells.dtype == pl.String and (own.decimal or ".") != (wanted.decimal or "."):
        is_number = numbers.decimal_marks(cells).is_not_null()
        cells = cells.str.replace_many([".", ","], [",", "."]).zip_with(is_number, cells)
    return cells


def _finished(table: TableReader, column: Column, markers: set[str]) -> Column:
    """With its markers decided, as the second pass will read it."""
    format = column.format._replace(type=column.format.type or "category")
    if format.type in PARSED_TYPES:
        rows = column.parsed.invalid_rows
        invalid = (
            sorted({cell.strip() for cell in as_strings(column.cells[rows]) if len(cell) <= 40}) if len(rows) else []
        )
        return column.formatted(undecided=frozenset(), tolerated=frozenset(invalid[:_MAX_TOLERATED]))
    if not format.undecided or format.type in ("label", "weight") or column.cells.dtype.is_nested():
        return column.formatted(type=format.type)
    column = column.formatted(**with_markers(table, format, column.cells, markers)._asdict())
    strings = column.strings
    if not strings.has_nulls():
        return column
    # A later file may write its blanks as NA. The markers that were values here stay values.
    values = strings.filter(strings.is_in(list(DEFAULT_NA_VALUES))).unique()
    return column.formatted(na_values=column.format.na_values | DEFAULT_NA_VALUES.difference(values))


def _kept(column: Column, given: Schema) -> ColumnFormat:
    """What the model keeps. The markers that the user gave are in its options, which a later call may replace."""
    format = column.format
    uses_order = format.type in ("date", "category") and column.cells.dtype == pl.String
    return format._replace(
        na_values=format.na_values - given.format_of(column.name, format.type).na_values,
        date_order=format.date_order if uses_order else given.options.get("date_order"),
        decimal="," if format.decimal == "," else given.options.get("decimal"),
        only_decimal=False,
    )
