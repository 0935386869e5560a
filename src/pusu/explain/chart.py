"""The picture of an explanation: a bar for each term, to the right if it is for and to the left if it is against."""

import math
from typing import TYPE_CHECKING

from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.display.blocks import BLUE, GREY, INK, ORANGE, Chart
from pusu.explain.contributions import Contribution, Contributions, signed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH, LINE_HEIGHT = 560, 30


def explanation_chart(contributions: Contributions, headline: str) -> Chart:
    lines = [*contributions.lines, Contribution(tr("total"), contributions.total)]
    limit = max([0.1, *(abs(line.log_odds) for line in lines if math.isfinite(line.log_odds))]) * 1.25
    ends = [0.0 if math.isnan(line.log_odds) else min(max(line.log_odds, -limit), limit) for line in lines]

    def draw(axes: "Axes") -> None:
        from matplotlib.patches import Patch

        bars = axes.barh(range(len(lines)), ends, color=[*(ORANGE if end < 0 else BLUE for end in ends[:-1]), INK])
        axes.bar_label(bars, [signed(line.log_odds) for line in lines], padding=4)
        axes.set_yticks(range(len(lines)), [shortened(line.name, 64) for line in lines])
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.axvline(0, color=GREY, linewidth=1)
        low, high = min(0, *ends), max(0, *ends)
        room = (high - low or 1) * 0.12  # For the numbers at the bars' ends.
        axes.set(xlim=(low - room * (low < 0), high + room), ylim=(len(lines) - 0.4, -0.6), xlabel=tr("log odds"))
        axes.grid(axis="x")
        sides = [tr("for {label}", label=side) for side in contributions.sides]
        axes.legend(
            [Patch(color=BLUE), Patch(color=ORANGE)],
            sides,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=2,
            borderaxespad=0,
        )

    return Chart(headline, draw, (WIDTH, LINE_HEIGHT * len(lines)), contributions.heading())
