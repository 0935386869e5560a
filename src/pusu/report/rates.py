"""The report's section on how the learned rows divide among the classes, in each bin of each column."""

from collections.abc import Mapping

from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import sentences, tr
from pusu.display.blocks import GREY, PALETTE, Bar, Cards, Keyed, Legend, Section, Table, present, remark
from pusu.inspection.bins import Bin, bins_of, is_fitted
from pusu.inspection.inspection import Inspection
from pusu.inspection.profiles import Profile
from pusu.stats.arrays import Floats, ratio

MAX_CARDS = 24
MIN_ROWS = 0.05  # A fitted distribution expects a fraction of a row in its tails. Bins with less are left out.


def rates_section(
    inspection: Inspection, profiles: list[Profile], blanks: Mapping[str, Floats], positive: int | None
) -> Section | None:
    """For each bin of each column, the `positive` class's rate.

    Without one, it shows every class's share or, if there are many classes, the largest one's.
    """
    binned = ((each, _bins(each, blanks.get(each.feature.name), positive)) for each in profiles)
    tables = [(profile, bins) for profile, bins in binned if len(bins) > 1]
    if not tables:
        return None
    classes = inspection.classes
    shown, stacked = tables[:MAX_CARDS], positive is None and len(classes) <= len(PALETTE)
    highest = max(ratio(each.rows[positive or 0], each.rows.sum()) for _, bins in shown for each in bins) or 1.0

    def line(name: str, rows: Floats, overall: bool = False) -> tuple[object, ...]:
        shares, size = ratio(rows, rows.sum()), format_count(round(rows.sum(), 1 if rows.sum() < 10 else 0))
        if positive is not None:
            colour = GREY if overall else inspection._colour(classes[positive])
            return name, Bar.of(shares[positive] / highest, colour), percent(shares[positive]), size
        if stacked:
            return name, Bar(list(zip(shares.tolist(), PALETTE, strict=False))), "", size
        return name, shortened(classes[int(shares.argmax())]), f"{shares.max():.0%}", size

    def card(profile: Profile, bins: list[Bin]) -> Section:
        lines = [
            *(line(each.name, each.rows) for each in bins),
            line(tr("all rows"), profile.feature.sizes, overall=True),
        ]
        largest = tr("largest class") * (positive is None and not stacked)
        table = Table(("", largest, tr("rate") * (positive is not None), tr("rows")), lines, "<<", marked=[len(bins)])
        note = (
            remark(tr("These counts are those that the fitted distribution predicts.")) if is_fitted(profile) else None
        )
        return Section(shortened(profile.feature.name), present([table, note]))

    if positive is None:
        lead = tr("How the learned rows in each bin divide among the classes.")
    else:
        lead = tr("The share of the learned rows in each bin that are {label}.", label=shortened(classes[positive]))
    blocks = [
        remark(sentences(lead, tr("Only the most influential columns are shown.") * (len(tables) > len(shown)))),
        Legend([Keyed(shortened(label), inspection._colour(label)) for label in classes]) if stacked else None,
        Cards([card(*each) for each in shown]),
    ]
    return Section(tr("Rates"), present(blocks), "rates")


def _bins(profile: Profile, blank: Floats | None, positive: int | None) -> list[Bin]:
    bins = bins_of(profile, positive or 0)
    if blank is not None and blank.sum() > 1e-9 * profile.feature.sizes.sum():
        bins.append(Bin(tr("(blank)"), blank))
    return [each for each in bins if each.rows.sum() >= MIN_ROWS]
