"""The report's section on drift: each column's figures, and the distributions of those that have drifted."""

from dataclasses import replace

from pusu.base.formatting import percent, shortened
from pusu.base.translation import tr, translatable
from pusu.display.blocks import BLUE, GREY, Bar, Cards, Section, Table, more, present, remark
from pusu.evaluation.drift import ColumnDrift, Drift
from pusu.kinds.reference import BinShares

MAX_CARDS = 9
MAX_STEADY = 10  # Columns that have not drifted.
MAX_BINS = 11  # The deciles, and the bin for unseen values.


def drift_section(drift: Drift) -> Section:
    """A table that says which columns have drifted, and a card for each that shows how."""
    table = drift._table()
    rows = [
        (*figures, tr("yes") if change else "") for *figures, change in table.rows[: len(drift.drifted) + MAX_STEADY]
    ]
    hidden = more(len(drift.columns) - len(rows), translatable("and {count:,} more columns"))
    how_to_read = tr(
        "PSI, the population stability index, measures how far the new values are from those in the training data. A "
        "column has drifted if its change is statistically significant and has a PSI of 0.1 or more."
    )
    cards = [_card(column, drift.columns[column]) for column in drift.drifted[:MAX_CARDS]]
    blocks = (
        drift._heading(),
        remark(how_to_read),
        replace(table, rows=rows, footer=hidden),
        Cards(cards) if cards else None,
    )
    return Section(tr("Drift"), present(blocks), "drift")


def _card(column: str, drift: ColumnDrift) -> Section:
    """The bins that changed most, in their own order, as shares of all rows."""
    was, now = 1 - drift.missing_learned, 1 - drift.missing
    bins = [BinShares(each.name, each.learned * was, each.new * now) for each in drift._bins]
    changed = sorted(bins, key=lambda each: -abs(each.new - each.learned))[:MAX_BINS]
    bins = [*(each for each in bins if each in changed), BinShares(tr("(blank)"), drift.missing_learned, drift.missing)]
    largest = max(max(each.learned, each.new) for each in bins) or 1.0
    lines = [
        (name, Bar.of(old / largest, GREY), percent(old), Bar.of(new / largest, BLUE), percent(new))
        for name, old, new in bins
        if old or new
    ]
    table = Table(("", "", tr("learned"), "", tr("new")), lines) if lines else None
    change = drift.change if drift.has_weight else tr("{change}; the column has no weight", change=drift.change)
    return Section(shortened(column), present([remark(change or ""), table]))
