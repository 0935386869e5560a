"""How new rows differ from those that a model learned, as plain values and as text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import sentences, tr, translatable, trn
from pusu.display.blocks import Block, Table, more
from pusu.display.result import Result
from pusu.kinds.reference import BinShares

MAX_LINES = 30
FEW_ROWS = 100  # With fewer, the result says that it could have missed a change.


@dataclass(frozen=True)
class ColumnDrift:
    psi: float  # The population stability index of the cells that have a value.
    unseen: float  # The share of those values, or of their words, that the model never saw or that are out of range.
    missing: float  # The share of the rows.
    missing_learned: float
    drifted: bool
    change: str | None  # The largest change, in words, if the column has drifted.
    has_weight: bool  # If not, its drift changes no prediction.
    _bins: list[BinShares] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Drift(Result):
    rows: int
    no_evidence: int  # Rows whose posterior is the prior.
    drifted: list[str]
    columns: Mapping[str, ColumnDrift]  # Sorted with the drifted columns first, and then by PSI.

    def _blocks(self) -> Iterator[Block]:
        yield self._heading()
        yield self._table()

    def _heading(self) -> str:
        rows = trn("{rows} row", "{rows} rows", self.rows, rows=format_count(self.rows))
        if self.drifted:
            verdict = trn(
                "In {rows}, {count:,} of {columns:,} columns has drifted.",
                "In {rows}, {count:,} of {columns:,} columns have drifted.",
                len(self.drifted),
                rows=rows,
                columns=len(self.columns),
            )
        else:
            few = tr("With so few rows, only a large change can be detected.") * (self.rows < FEW_ROWS)
            verdict = sentences(tr("In {rows}, no column has drifted.", rows=rows), few)
        prior_only = trn(
            "{count:,} has no evidence, so its prediction is the prior.",
            "{count:,} have no evidence, so their prediction is the prior.",
            self.no_evidence,
        )
        return sentences(verdict, prior_only * bool(self.no_evidence))

    def _table(self) -> Table:
        weightless = tr("{change} (the column has no weight)")
        lines = [
            (
                shortened(name),
                f"{column.psi:.2f}",
                *map(percent, (column.unseen, column.missing, column.missing_learned)),
                weightless.format(change=column.change)
                if column.drifted and not column.has_weight
                else column.change or "",
            )
            for name, column in list(self.columns.items())[:MAX_LINES]
        ]
        header = tr("column"), "PSI", tr("unseen"), tr("blank"), tr("was blank"), tr("drift") * bool(self.drifted)
        hidden = more(len(self.columns) - MAX_LINES, translatable("and {count:,} more columns"))
        return Table(header, lines, "<>>>><", hidden, marked=range(len(self.drifted)))
