"""Reads each part of the data once, for its totals and a sample. Scans can be added, so the order doesn't matter."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, option
from pusu.base.progress import Advance
from pusu.base.translation import sentences, tr
from pusu.data import limits
from pusu.data.column import Column
from pusu.data.conventions import Conventions
from pusu.data.fork import check_not_forked
from pusu.data.inference.reservoir import Reservoir
from pusu.data.parse import lists, numbers
from pusu.data.schema import Schema
from pusu.data.source import Source, convert, settled_formats
from pusu.data.table import Block, Heading, TableReader, as_indices, folded

MAX_DISTINCT = 64
MIN_NUMERIC_SHARE = 0.95  # The share of a label's filled cells that must be numbers, for it to be a quantity.


class TooManyNumbers(PusuError):
    """The label has more different numbers than there may be classes. Training then starts again, for a quantity."""


@dataclass(frozen=True)
class Request:
    """What the user has said about the columns, before the data is read."""

    label: str
    input_types: Mapping[str, str]  # For each kind that there is, its `ColumnFormat.type`.
    row_weight: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)  # Those that are not left to inference.
    textbook: bool = False
    sampled: tuple[str, ...] = ()  # Columns that the sample holds, and every part must have, even if they are ignored.
    tags: str | None = None  # The separator, if a label holds any number of tags. Lists are tags without it.

    @property
    def roles(self) -> dict[str, str]:
        return {self.label: "label"} | ({self.row_weight: "weight"} if self.row_weight else {})

    @property
    def label_kind(self) -> str | None:
        """Either "number" or "category", if the user has said which."""
        return next((folded(kind) for name, kind in self.kinds.items() if folded(name) == folded(self.label)), None)


class TableDescription(TableReader):
    """A table's heading and conventions, without its rows."""

    def __init__(self, table: TableReader, conventions: Conventions) -> None:
        super().__init__(table.name, table.options)
        self.heading, self.in_memory, self._topics_reported = table.heading, table.in_memory, table._topics_reported
        self.conventions = conventions

    def read_heading(self) -> Heading:
        return self.heading

    def blocks(self, columns: Sequence[str]) -> Iterator[Block]:
        return iter(())


@dataclass(frozen=True)
class Scan:
    tables: dict[int, TableDescription] = field(default_factory=dict)  # The parts, by index.
    all_rows: int = 0
    # The rows that have a label and a weight above 0: for each class and spelling, their number and their weight.
    rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    weights: Counter[tuple[str, str]] = field(default_factory=Counter)
    # In textbook mode, each column's distinct cells, up to one more than `MAX_DISTINCT`.
    distinct: dict[str, frozenset[str]] = field(default_factory=dict)
    sample: Reservoir = field(default_factory=Reservoir)

    def __add__(self, other: "Scan") -> "Scan":
        distinct = self.distinct | {
            name: cells.union(self.distinct.get(name, ())) for name, cells in other.distinct.items()
        }
        totals = self.all_rows + other.all_rows, self.rows + other.rows, self.weights + other.weights
        return Scan(self.tables | other.tables, *totals, distinct, self.sample.join(other.sample))

    def trimmed(self) -> "Scan":
        return replace(self, sample=self.sample.trimmed())

    def check_classes(self, table: str, label: str) -> None:
        if len(self.rows) > limits.MAX_CLASSES and len({name for name, _ in self.rows}) > limits.MAX_CLASSES:
            problem = tr(
                '{table}: "{label}" has more than {limit:,} classes, which is the limit.',
                table=table,
                label=label,
                limit=limits.MAX_CLASSES,
            )
            remedy = tr("If it is a quantity, give {kinds}. Otherwise check {option}.")
            remedy = remedy.format(kinds=option("kinds", {label: "number"}), option=option("label"))
            cells = pl.Series([name for name, _ in islice(self.rows, 1_000)])
            are_numbers = numbers.count(cells) >= MIN_NUMERIC_SHARE * len(cells)
            raise (TooManyNumbers if are_numbers else PusuError)(sentences(problem, remedy))


def scan(request: Request, part: Source, index: int, advance: Advance = lambda _: None) -> Scan:
    """Scans one of `Source.parts`, given its index. The result can be pickled, and needs the data no more."""
    check_not_forked()
    (table,), total, done = part.expecting(request.roles).with_review_sheets(), Scan(), 0.0
    if not table.columns:
        return Scan({index: TableDescription(table, Conventions.of(table, pl.DataFrame(), (), False))})
    own, schema = table.spellings(request.roles), Schema()
    formats = {
        name: schema.format_of(own[name], role, table.options.get("missing")) for name, role in request.roles.items()
    }
    for block in table.blocks(table.columns):
        if not total.all_rows:
            formats = settled_formats(table, block, own, formats, schema)
        total += _scan_block(request, table, block, convert(block, own, formats), index, total)
        total.check_classes(table.name, own[request.label])
        advance(block.done - done)
        done = block.done
    total = total.trimmed()
    cells = total.sample.parts[0].cells if total.sample.parts else pl.DataFrame()
    return replace(total, tables={index: TableDescription(table, Conventions.of(table, cells, table.columns, True))})


def _some_distinct_cells(cells: pl.Series, rows: pl.Series) -> frozenset[str]:
    """Up to one more than `MAX_DISTINCT`. In most columns of numbers, the first rows have that many."""
    few = set(cells[rows[: 4 * MAX_DISTINCT]].to_list())
    if sum(cell is not None and cell == cell for cell in few) <= MAX_DISTINCT:
        few = set(cells[rows].unique().head(MAX_DISTINCT + 3).to_list())
    filled = (cell for cell in few if cell is not None and cell == cell)
    return frozenset(str(cell)[:100] for cell in islice(filled, MAX_DISTINCT + 1))


def _scan_block(
    request: Request, table: TableReader, block: Block, columns: Mapping[str, Column], index: int, so_far: Scan
) -> Scan:
    labels, rows = columns[request.label], block.cells.height
    if request.tags or lists.are_lists(labels.cells):  # A row without tags counts too: it is an example of none.
        codes, spellings = np.zeros(rows, np.int32), [("tagged", "")]
    elif request.label_kind == "number":  # Its values are too many to count one by one.
        blank = (
            labels.strings.is_null() if labels.cells.dtype == pl.String else pl.Series(np.isnan(labels.numbers.values))
        )
        codes, spellings = blank.to_numpy().astype(np.int32), [("number", ""), ("", "")]
    else:
        codes, spellings = (
            labels.distinct.codes,
            [(name, str(cell)) for name, cell in zip(*labels.distinct[1:], strict=True)],
        )
    weights = np.array([bool(name) for name, _ in spellings], float)[codes]
    if request.row_weight:
        weights[weights > 0] = columns[request.row_weight].at(np.flatnonzero(weights)).weights
    used, counts, sums = weights > 0, Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for counter, amounts in (counts, used), (sums, weights):
        for spelling, amount in zip(spellings, np.bincount(codes, amounts).tolist(), strict=False):
            counter[spelling] += amount
    distinct, used_rows = {}, as_indices(np.flatnonzero(used))
    for cells in block.cells if request.textbook else ():
        name, may_be_numbers = folded(cells.name), cells.dtype == pl.String or cells.dtype.is_numeric()
        if may_be_numbers and len(so_far.distinct.get(name, ())) <= MAX_DISTINCT:
            distinct[name] = _some_distinct_cells(cells.alias(""), used_rows)
    sample = so_far.sample.candidates(block, index, so_far.all_rows, used, copy=not table.in_memory)
    return Scan({}, rows, +counts, +sums, distinct, sample)
