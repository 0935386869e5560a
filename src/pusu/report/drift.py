"""The report's section on drift: each column's figures, and the distributions of those that have drifted."""

from pusu.base.formatting import percent
from pusu.base.translation import tr
from pusu.display.markup import BLUE, Html, bar, card, cards, joined, key, legend, listing, name, note, tag
from pusu.evaluation.drift import ColumnDrift, Drift
from pusu.inspection.html import GREY, Section
from pusu.inspection.inspection import MORE_COLUMNS, more, short
from pusu.kinds.reference import BinShares
from pusu.report.rates import bin_label

MAX_CARDS = 9
MAX_BINS = 11  # The deciles, and the bin for unseen values.


def drift_section(drift: Drift) -> Section:
    header, lines = drift._table().header, drift._table().rows
    rows = (
        (tag("b", name(column)) if change else name(column), *figures, tag("b", tr("yes")) if change else "")
        for column, *figures, change in lines
    )
    table = tag("div", listing(header, rows, "<>>>>>", ruled=True), kind="prose")
    rest = map(note, more(len(drift.columns) - len(lines), MORE_COLUMNS))
    lead = note(
        tr(
            "PSI, the population stability index, is the distance between the new values and the learned ones. A "
            "column has drifted if a change is more than chance explains, and has a PSI of 0.1 or more."
        )
    )
    drifted = [_card(column, drift.columns[column]) for column in drift.drifted[:MAX_CARDS]]
    keys = legend([key(tr("learned"), GREY), key(tr("new"), BLUE)]) if drifted else ""
    return Section(tr("Drift"), joined(tag("p", drift._heading()), lead, table, *rest, keys, cards(drifted)))


def _card(column: str, drift: ColumnDrift) -> Html:
    """The bins that changed most, in their own order, as shares of all rows."""
    was, now = 1 - drift.missing_learned, 1 - drift.missing
    bins = [BinShares(each.name, each.learned * was, each.new * now) for each in drift._bins]
    changed = sorted(bins, key=lambda each: -abs(each.new - each.learned))[:MAX_BINS]
    bins = [*(each for each in bins if each in changed), BinShares(tr("(blank)"), drift.missing_learned, drift.missing)]
    largest = max(max(each.learned, each.new) for each in bins) or 1.0
    lines = [
        (bin_label(label), joined(bar((old / largest, GREY)), bar((new / largest, BLUE))), percent(old), percent(new))
        for label, old, new in bins
        if old or new
    ]
    table = listing(("", "", tr("learned"), tr("new")), lines, "<=>>") if lines else ""
    change = drift.change if drift.has_weight else tr("{change}; the column has no weight", change=drift.change)
    return card(name(short(column)), note(change), table)
