"""The first pass over the data: how many rows there are, a sample of them, and the schema that the sample shows."""

from collections.abc import Collection, Iterable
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
from pusu.data.inference.joining import joined_columns
from pusu.data.inference.kinds import Population, formatted_as, infer
from pusu.data.inference.labels import settled_label
from pusu.data.inference.numeric_label import numeric_label
from pusu.data.inference.scan import Request, Scan, TableDescription, scan
from pusu.data.options import ReadOptions
from pusu.data.parse.missing import DEFAULT_NA_VALUES, check_named_columns
from pusu.data.schema import KEPT_OPTIONS, PARSED_TYPES, ColumnFormat, Schema
from pusu.data.source import Source, several_tables
from pusu.data.table import Expected, TableReader, folded
from pusu.data.validity import InvalidCells

_MAX_TOLERATED = 20


@dataclass(frozen=True)
class FirstPass:
    label: str
    row_weight: str | None
    kinds: dict[str, str]
    ignored_columns: dict[str, str]
    schema: Schema
    rows: int  # The number of rows with a label and a weight above 0. The sample has only such rows.
    weight: float
    sample: Batch
    sampled: tuple[str, ...]  # `Request.sampled`, spelled as the data spells the names.
    tags: str | None  # The separator, if a label holds any number of tags.
    is_whole: bool  # Whether the sample is all of one table.
    reviewed: NDArray[np.bool_]  # Which of the sample's rows come from a sheet that `review` wrote.


def first_pass(source: Source, request: Request) -> FirstPass:
    if (first := source.tables[0]).in_memory:
        first.expect(Expected(dict.fromkeys(first.columns, "category")))  # This refuses a dict of columns.
    check_request(source, request)
    with track(tr("Scanning"), len(source.tables)) as advance:
        total = reduce(add, (scan(request, part, index, advance) for index, part in enumerate(source.parts)))
    return conclude_first_pass(total, request)


def check_request(source: Source, request: Request) -> None:
    """Refuses a misspelled column before the data is read."""
    # The label alone decides whether files are documents.
    source.expecting({request.label: "label"}).expecting(request.roles)
    if (first := _main_table(source.with_review_sheets())).columns:
        _with_table_spellings(first, request)
        check_named_columns(first.options.get("missing") or (), first.columns)


def conclude_first_pass(total: Scan, request: Request) -> FirstPass:
    """Builds the first pass's result from the sum of the parts' scans. This reads no file."""
    tables = [table for _, table in sorted(total.tables.items()) if table.columns] or [*total.tables.values()]
    first, name = _main_table(tables), several_tables([table.name for table in tables])
    _check_has_rows(name, total, request)
    request, given = _with_table_spellings(first, request), Schema(options=_stored_options(first))
    label, row_weight, sampled, roles = request.label, request.row_weight, request.sampled, request.roles
    total.check_classes(name, label)

    left_out = {column: "asked" for column, kind in request.kinds.items() if kind == "ignore" and column not in roles}
    for sheet in (table for table in tables if table.heading.is_review_sheet):
        left_out |= {column: "not in the sheet" for column in first.columns if not sheet.spelling(column)}
    candidates = [column for column in first.columns if column not in roles and column not in left_out]
    formats = {column: given.format_of(column, roles.get(column, "")) for column in (*roles, *sampled, *candidates)}
    for table in tables:
        table.spellings(formats)
    parts = [(total.tables[part.number], part) for part in total.sample.trimmed().parts]
    columns = joined_columns(parts, formats, request.tags)

    found = left_out | _kinds(columns, candidates, first, total, request)
    kinds = {column: found[column] for column in candidates if found[column] in request.input_types}
    ignored = {column: found[column] for column in first.columns if column in found and column not in kinds}
    _check_has_columns(name, label, kinds, ignored)
    if numeric := numeric_label(columns, kinds, name, total, request, given):
        columns[label], tags = numeric, None
    else:
        columns[label], tags = settled_label(columns[label], name, parts, total, request)
    InvalidCells(first).check(columns[column] for column in (*kinds, label))

    markers = {marker for table in tables for marker in table.conventions.markers}
    sample = {column: _with_final_format(first, columns[column], markers) for column in (*sampled, *kinds, *roles)}
    _note_assumptions(tables, sample.values())
    unlabelled = [column for column in given.options.get("names", ()) if column != label]
    schema = Schema({name: _stored_format(column, given) for name, column in sample.items()}, given.options, unlabelled)
    reviewed = np.concatenate([np.full(part.cells.height, table.heading.is_review_sheet) for table, part in parts])
    batch, rows, weight = Batch(sample, sample[label].places), int(total.rows.total()), float(total.weights.total())
    is_whole = len(total.tables) == 1 and batch.rows == total.all_rows
    if numeric and not (labelled := batch.labels(label).codes >= 0).all():  # The scan took markers for labels.
        batch, reviewed, is_whole = batch.take(labelled), reviewed[labelled], False
    return FirstPass(label, row_weight, kinds, ignored, schema, rows, weight, batch, sampled, tags, is_whole, reviewed)


def _kinds(
    columns: dict[str, Column], names: list[str], first: TableReader, total: Scan, request: Request
) -> dict[str, str]:
    """Each named column's kind, or why it is left out. The column is replaced by one with that kind's format."""
    parse_plain_numbers(columns.values())
    weights = columns[request.row_weight].weights if request.row_weight else np.ones(len(columns[request.label].cells))
    rows, order_given = int(total.rows.total()), "date_order" in first.options
    population, kinds = Population(weights, rows, total.all_rows, request.textbook, order_given), {}
    for name in names:
        if not (kind := request.kinds.get(name) or first.heading.declared_kinds.get(name)):
            cells = total.distinct.get(folded(name), frozenset())
            kind, columns[name] = infer(columns[name], population._replace(cells=cells))
        if kind in request.input_types:
            columns[name] = formatted_as(columns[name], kind, request.input_types[kind])
        kinds[name] = "asked" if kind == "ignore" else kind
    return kinds


def _check_has_rows(table: str, total: Scan, request: Request) -> None:
    if not total.all_rows:
        raise PusuError(tr("{table} has no rows, so there is nothing to learn from.", table=table))
    if not total.rows:
        unlabelled = tr('{table} has no rows with a label in "{label}", so there is nothing to learn from.')
        weightless = tr('{table} has no rows with a label in "{label}" and a weight above 0.')
        raise PusuError((weightless if request.row_weight else unlabelled).format(table=table, label=request.label))


def _check_has_columns(table: str, label: str, kinds: Collection[str], ignored: dict[str, str]) -> None:
    if not kinds:
        problem = tr('{table} has no column to learn "{label}" from.', table=table, label=label)
        reasons, way_back = (
            listed(f'"{name}" ({tr(why)})' for name, why in ignored.items()),
            option("kinds", {"COLUMN": "KIND"}),
        )
        left_out = tr(
            "Left out: {reasons}. To use one of them anyway, give {option}.", reasons=reasons, option=way_back
        )
        raise PusuError(
            sentences(problem, left_out if ignored else tr("Is {option} needed?", option=option("separator")))
        )


def _note_assumptions(tables: list[TableDescription], columns: Collection[Column]) -> None:
    for column, table in product(columns, tables):
        table.conventions.note_assumptions(table, table.find(column.name), column.format, ())
    units = [
        tr('"{unit}" in "{column}"', unit=each.format.unit, column=each.name) for each in columns if each.format.unit
    ]
    if units:
        note(tr("numbers are read in these units: {units}.", units=listed(units, 5)))


def _main_table(tables: Iterable[TableReader]) -> TableReader:
    """The table whose columns the model gets."""
    return min(tables, key=lambda table: table.heading.is_review_sheet)


def _with_table_spellings(table: TableReader, request: Request) -> Request:
    """The request, checked, with column names spelled as the table spells them."""
    label, row_weight = table.find(request.label), request.row_weight and table.find(request.row_weight)
    if label == row_weight:
        raise PusuError(tr("\"{column}\" can't be both the label and the rows' weight.", column=label))
    choices, sampled = (*request.input_types, "ignore"), tuple(map(table.find, request.sampled))
    as_printed = {tr(kind): kind for kind in choices}  # A summary in Chinese gives the kinds Chinese names.
    asked = {table.find(column): as_printed.get(kind, folded(kind)) for column, kind in request.kinds.items()}
    for column, kind in asked.items():
        if kind not in choices:
            problem = tr('there is no kind "{kind}".', kind=kind) + did_you_mean(kind, choices)
            raise PusuError(sentences(problem, tr("Kinds: {kinds}", kinds=listed(choices, len(choices)))))
        if (column == label and kind not in ("category", *["number"] * (not request.tags))) or (
            column == row_weight and kind != "ignore"
        ):
            message = tr("\"{column}\" is the label or the rows' weight, so it can't have the kind {kind}.")
            raise PusuError(message.format(column=column, kind=kind))
    return replace(request, label=label, row_weight=row_weight, kinds=asked, sampled=sampled)


def _stored_options(table: TableReader) -> ReadOptions:
    options = {name: value for name, value in table.options.items() if name in KEPT_OPTIONS}
    return cast(ReadOptions, options if table.heading.has_header else options | {"names": table.columns})


def _with_final_format(table: TableReader, column: Column, markers: set[str]) -> Column:
    """The column with its missing markers decided, as the second pass will read it."""
    format = column.format._replace(type=column.format.type or "category")
    if format.type in PARSED_TYPES:
        cells = as_strings(column.cells[rows]).to_list() if len(rows := column.parsed.invalid_rows) else []
        invalid = sorted({cell.strip() for cell in cells if len(cell) <= 40})
        return column.formatted(undecided=frozenset(), tolerated=frozenset(invalid[:_MAX_TOLERATED]))
    if not format.undecided or format.type in ("label", "weight") or column.cells.dtype.is_nested():
        return column.formatted(type=format.type)
    column = column.formatted(**with_markers(table, format, column.cells, markers)._asdict())
    # A later file may write its blanks as NA. The markers that were values here stay values.
    if (values := _markers_that_are_values(column)) is None:
        return column
    return column.formatted(na_values=column.format.na_values | DEFAULT_NA_VALUES.difference(values))


def _markers_that_are_values(column: Column) -> set[str] | None:
    """None if the column has no blank cell."""
    if column.format.type != "category":
        strings = column.strings
        return set(strings.filter(strings.is_in(list(DEFAULT_NA_VALUES))).unique()) if strings.has_nulls() else None
    _, values, cells = column.distinct
    return {str(cell) for cell in cells} & DEFAULT_NA_VALUES if "" in values else None


def _stored_format(column: Column, given: Schema) -> ColumnFormat:
    """The format that the model stores.

    Markers that the user gave are stored in its options instead, so that a later call can replace them.
    """
    format = column.format
    uses_order = format.type in ("date", "category") and column.cells.dtype == pl.String
    return format._replace(
        na_values=format.na_values - given.format_of(column.name, format.type).na_values,
        date_order=format.date_order if uses_order else given.options.get("date_order"),
        decimal="," if format.decimal == "," else given.options.get("decimal"),
        only_decimal=False,
    )
