"""One interface to files, frames and dicts. A source can be read in batches, any number of times."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, Protocol, TypeAlias, Unpack

import polars as pl

from pusu.base.errors import PusuError, did_you_mean, warn
from pusu.base.files import PathLike, file_signature
from pusu.base.parallel import parallel_map
from pusu.base.progress import track
from pusu.base.translation import sentences, tr
from pusu.data.batch import Batch, parse_plain_numbers
from pusu.data.column import Column, as_strings, read_only
from pusu.data.conventions import Conventions, with_markers
from pusu.data.fork import check_not_forked
from pusu.data.io.derived import as_review_sheet
from pusu.data.io.dicts import Dicts, OneCell
from pusu.data.io.frames import Frame, LazyFrame, PandasFrame, as_pandas, from_arrow
from pusu.data.options import ReadOptions, validate_read_options
from pusu.data.parse.missing import check_named_columns
from pusu.data.schema import NO_SCHEMA, PARSED_TYPES, ColumnFormat, Schema
from pusu.data.table import Block, Expected, Places, TableReader, folded
from pusu.data.validity import InvalidCells


class ArrowStream(Protocol):
    """A pandas or Arrow frame, a DuckDB relation, and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Data: TypeAlias = "PathLike | pl.DataFrame | pl.LazyFrame | ArrowStream | Mapping[str, Any] | Source | Sequence[Data]"


def open_source(data: Data, **options: Unpack[ReadOptions]) -> "Source":
    options = validate_read_options(options) if options else options
    return data if isinstance(data, Source) else Source(_tables(data, options))


def _tables(data: Any, options: ReadOptions) -> list[TableReader]:
    if isinstance(data, Mapping):
        return [Dicts([data], options)]
    if isinstance(data, str | os.PathLike):
        from pusu.data.io.paths import tables_at

        check_not_forked()
        return tables_at(data, options)
    if isinstance(data, Source):
        return data.tables
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return [Frame(data, options) if isinstance(data, pl.DataFrame) else LazyFrame(data, options)]
    if (frame := as_pandas(data)) is not None:
        return [PandasFrame(frame, options)]
    if hasattr(data, "__arrow_c_stream__"):
        return [Frame(from_arrow(tr("the frame"), data), options)]
    if isinstance(data, list | tuple | Iterator):
        items = list(data)
        if not items or isinstance(items[0], Mapping):
            return [Dicts(items, options)]
        return [table for item in items for table in _tables(item, options)]
    problem = tr("can't read data from a {type}.", type=type(data).__name__)
    raise PusuError(
        sentences(problem, tr("Give a path, a Polars, pandas or Arrow frame, a list of dicts, or one dict."))
    )


class Source:
    def __init__(self, tables: list[TableReader]) -> None:
        self.tables = tables
        self._may_be_documents = not tables[0].in_memory

    @property
    def name(self) -> str:
        return several_tables([table.name for table in self.tables])

    @property
    def columns(self) -> list[str]:
        """The first table's columns. The other tables must have those that are used."""
        return self.tables[0].columns

    @property
    def always_kept(self) -> Sequence[str]:
        return self.tables[0].always_kept

    @property
    def parts(self) -> list["Source"]:
        parts = [Source([table]) for table in self.tables]
        for part in parts:
            part._may_be_documents = False
        return parts

    def has(self, name: str) -> bool:
        return self.tables[0].spelling(name) is not None

    def find(self, name: str) -> str:
        return self.tables[0].find(name)

    def expecting(self, roles: Mapping[str, str], schema: Schema = NO_SCHEMA) -> "Source":
        """Says which columns will be asked for. `roles` has the type of any that the schema lacks."""
        types = {name: schema.columns[name].type if name in schema.columns else role for name, role in roles.items()}
        types |= {name: role for name, role in roles.items() if role == "label"}  # Even if it is read as a number.
        expected = Expected(types, schema.names, literal=schema.version < 3)
        for table in self.tables:
            table.expect(expected)
        if self._may_be_documents:
            from pusu.data.io.documents import as_documents

            self.tables, self._may_be_documents = as_documents(self.tables), False
        return self

    def with_review_sheets(self) -> list[TableReader]:
        """The tables, with any that `review` wrote read as the labelled rows that it lists."""
        return list(map(as_review_sheet, self.tables))

    def check_unchanged(self) -> None:
        """Refuses files that have changed since they were opened, as the two passes of training would then disagree."""
        for table in self.tables:
            if any(file_signature(path) != before for path, before in table.stamps.items()):
                message = tr("{table} changed while it was being read. Run this again, or on a copy.")
                raise PusuError(message.format(table=table.name))

    def batches(
        self,
        roles: Mapping[str, str],
        *,
        keep: Iterable[str] = (),
        optional: Collection[str] = (),
        schema: Schema = NO_SCHEMA,
        title: str = "",
    ) -> Iterator[Batch]:
        """Every row, in order. No batch is empty, and an `optional` column that is absent has only missing cells."""
        self.expecting(roles, schema)
        keep = list(dict.fromkeys(map(self.find, keep)))
        first, *others = tables = self.tables if keep else self.with_review_sheets()
        if isinstance(first, Dicts) and len(first.rows) == 1 and not (others or keep or first.expected.label):
            yield _one_row(first, roles, optional, schema)
            return
        # Every table's columns are checked before any table is read.
        features = {name for name in roles.keys() & schema.columns if roles[name] not in ("label", "tags", "weight")}
        plans = [
            (_in_use(table, roles, [*keep, *optional], optional, features), table.spellings(keep)) for table in tables
        ]
        mixed = len(set(map(type, tables))) > 1  # Formats disagree about types, but not about strings.
        with track(title or tr("Reading"), len(tables)) as advance:
            for table, (used, kept) in zip(tables, plans, strict=True):
                formats, done = _formats(table, roles, optional, schema), 0.0
                invalid = InvalidCells(table, 0) if _is_read_row_by_row(table, schema) else InvalidCells(table)
                wanted = [*dict.fromkeys([*used.values(), *kept.values()])] or table.columns[:1]
                for index, block in enumerate(table.blocks(wanted)):
                    formats = formats if index else settled_formats(table, block, used, formats, schema)
                    columns = convert(block, used, formats)
                    invalid.check(columns.values(), block.done)
                    copied = {name: block.cells[own] for name, own in kept.items()}
                    for name, cells in copied.items():
                        if mixed or (table.joins_kept_lists and cells.dtype == pl.List):
                            copied[name] = as_strings(cells)
                    yield Batch(columns, block.places, pl.DataFrame(copied) if copied else None)
                    advance(block.done - done)
                    done = block.done


def several_tables(names: Sequence[str]) -> str:
    """A name for some tables in messages. A frame's partitions share its name, so they count as one."""
    more = len(set(names)) - 1
    return tr("{table} (and {count:,} more)", table=names[0], count=more) if more else names[0]


def convert(block: Block, spellings: Mapping[str, str], formats: Mapping[str, ColumnFormat]) -> dict[str, Column]:
    """A block's columns under their formats. `spellings` has the table's own name for each column that it has."""
    columns = {}
    for name, format in formats.items():
        own = spellings.get(name)
        cells = pl.Series(dtype=pl.String).clear(block.cells.height) if own is None else block.cells[own]
        columns[name] = Column(name if own is None else own, cells, format, block.places)
        if (provided := block.provided.get(own or "")) is not None:
            columns[name].provided = read_only(provided)
    parse_plain_numbers(column for column in columns.values() if column.format.type == "number")
    written = [each for each in columns.values() if each.format.type in PARSED_TYPES and each.cells.dtype == pl.String]
    parallel_map(
        attrgetter("parsed"),
        [each for each in written if not each.is_plain_number],
        worthwhile=block.cells.height > 5000,
    )
    return columns


def settled_formats(
    table: TableReader, first: Block, spellings: Mapping[str, str], formats: Mapping[str, ColumnFormat], schema: Schema
) -> dict[str, ColumnFormat]:
    """The schema's formats, with this table's conventions. `first` is its first block."""
    settled, alone = dict(formats), _is_read_row_by_row(table, schema)
    wanted = {own for name, own in spellings.items() if formats[name].type not in ("text", "vector", "tags")}
    if alone:  # Other dicts are consulted only for an order of day and month that the model doesn't know.
        wanted -= {own for name, own in spellings.items() if formats[name].type != "date" or formats[name].date_order}
    has_undecided = any(each.undecided for each in formats.values())
    cells = (
        pl.DataFrame([first.cells[own] for own in wanted]) if alone or not (wanted or has_undecided) else first.cells
    )
    conventions = Conventions.of(table, cells, wanted, markers=has_undecided)
    for name, own in spellings.items():
        if own in wanted or not alone or table.options:
            settled[name] = conventions.settled(table, own, formats[name], schema.options)
            conventions.note_assumptions(table, own, settled[name], schema.options)
        if formats[name].undecided:
            settled[name] = with_markers(table, settled[name], first.cells[own], conventions.markers)
    return settled


def _is_read_row_by_row(table: TableReader, schema: Schema) -> bool:
    """Whether the rows are dicts to be scored. Those are separate requests, so none may change how another is read."""
    return isinstance(table, Dicts) and not table.expected.label and schema.version > 1 and bool(schema.columns)


def _formats(
    table: TableReader, roles: Mapping[str, str], optional: Collection[str], schema: Schema
) -> dict[str, ColumnFormat]:
    if missing := table.options.get("missing"):
        check_named_columns(missing, [*roles, *optional, *table.columns])
    return {name: schema.format_of(name, role, missing) for name, role in roles.items()}


def _one_row(table: Dicts, roles: Mapping[str, str], optional: Collection[str], schema: Schema) -> Batch:
    """The fast path for one dict, which builds no frame."""
    row, formats, places = table.rows[0], _formats(table, roles, optional, schema), Places.rows("", range(1, 2))
    if not all(name in roles or name in optional for name in row):
        row = {name: table.values(own)[0] for name, own in _in_use(table, roles, optional, optional).items()}
    if given := {name: value for name, value in table.options.items() if name in ("decimal", "date_order")}:
        given["only_decimal"] = "decimal" in given
        formats = {name: format._replace(**given) for name, format in formats.items()}  # type: ignore[arg-type]
    columns = {name: OneCell(name, row, format, places) for name, format in formats.items()}
    InvalidCells(table, 0).check(columns.values())
    return Batch(columns, places)


def _in_use(
    table: TableReader,
    names: Collection[str],
    known: Collection[str],
    optional: Collection[str],
    features: Collection[str] = (),
) -> dict[str, str]:
    """The table's spelling of each name that it has. A dict may lack any."""
    if not isinstance(table, Dicts):
        return table.spellings(names, optional, features)
    expected = {folded(name) for name in (*names, *known)}
    for column in table.columns:
        if folded(column) not in expected:
            message = tr('the model has no column "{column}", so it is not used.')
            warn(message.format(column=column) + did_you_mean(column, names))
    return table.spellings(names, names)
