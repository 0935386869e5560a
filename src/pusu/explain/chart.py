"""The picture of an explanation: a bar for each term, to the right if it is for and to the left if it is against."""

import math

from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.display.blocks import BLUE, ORANGE
from pusu.display.pictures import INK, alt
from pusu.explain.contributions import Contribution, Contributions, signed


def explanation_chart(contributions: Contributions, subtitle: str) -> alt.TopLevelMixin:
    lines = [*contributions.lines, Contribution(tr("total"), contributions.total)]
    limit = max([0.1, *(abs(line.log_odds) for line in lines if math.isfinite(line.log_odds))]) * 1.25
    ends = [0.0 if math.isnan(line.log_odds) else min(max(line.log_odds, -limit), limit) for line in lines]
    groups = [*(tr("for {label}", label=side) for side in contributions.sides), tr("total")]
    rows = [
        {
            "line": index,
            "name": shortened(line.name, 64),
            "end": end,
            "log_odds": signed(line.log_odds),
            "group": groups[end < 0],
        }
        for index, (line, end) in enumerate(zip(lines, ends, strict=True))
    ]
    rows[-1]["group"] = tr("total")
    low, high = min(0, *ends), max(0, *ends)
    room = (high - low or 1) * 0.12  # For the numbers at the bars' ends.
    scale = alt.Scale(domain=[low - room * (low < 0), high + room], nice=False)
    x = alt.X("end:Q", title=tr("log odds"), scale=scale, axis=alt.Axis(tickCount=6))
    # Names are drawn as marks, not as an axis: two of them may be the same once they are shortened.
    terms = alt.Chart(alt.InlineData(values=rows)).encode(alt.Y("line:O", axis=None))
    colours = alt.Scale(domain=groups, range=[BLUE, ORANGE, INK])
    numbers = terms.encode(x, text="log_odds:N")
    layers = [
        terms.mark_bar().encode(x, alt.Color("group:N", title=None, scale=colours)),
        terms.mark_text(align="right", dx=-8).encode(x=alt.value(0), text="name:N"),
        numbers.mark_text(align="left", dx=4).transform_filter("datum.end >= 0"),
        numbers.mark_text(align="right", dx=-4).transform_filter("datum.end < 0"),
    ]
    title = alt.Title(contributions.heading(), subtitle=subtitle, offset=12)
    chart: alt.TopLevelMixin = alt.layer(*layers).properties(width=440, height=alt.Step(22), title=title)
    return chart
