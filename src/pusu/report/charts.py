"""The report's charts. Each is as wide as a phone, and holds only numbers: names stand beside it, and can wrap."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pusu.base.translation import tr
from pusu.display.blocks import BLUE, GREY, INK, ORANGE, Chart
from pusu.inspection.profiles import Profile
from pusu.report.joint_curves import Curves
from pusu.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CROSSINGS = 4
MAX_DOTS = 40
HOUR = 3_600
FEW_ROWS = 10  # The accuracy of fewer is mostly chance.
MIN_LABEL_DISTANCE = 0.15  # Between the labels of two crossings, as a share of the width.
HEADROOM = 1.16  # The height of a chart of joints, as a multiple of its highest curve.


class Coordinate(NamedTuple):
    """One coordinate of a curve's points."""

    title: str
    values: Floats
    is_share: bool = True


def percent_tick(share: float, position: object = None) -> str:
    return f"{round(share * 100, 11) + 0.0:.13g}%"


def joint_chart(profile: Profile, curves: Curves, colours: Mapping[int, str]) -> Chart:
    """A curve for each class, and a mark where the highest one changes."""
    numbers, top = curves.numbers, HEADROOM * (curves.top or 1.0)

    def draw(axes: "Axes") -> None:
        for k, colour in colours.items():
            heights = curves.joint[:, k].clip(max=top)
            marker = "o" if curves.dotted and len(numbers) <= MAX_DOTS else ""
            axes.plot(numbers, heights, color=colour, marker=marker, markersize=4.5, clip_on=False)
            if not curves.dotted:
                axes.fill_between(numbers, heights, color=colour, alpha=0.12, linewidth=0)
        for at, height in _well_spaced(curves, curves.crossings(np.array(list(colours)))):
            axes.plot([at, at], [0, 0.9 * top], color=INK, linestyle=":", linewidth=1)
            axes.plot(at, height, "o", color=INK, markerfacecolor="white")
            axes.text(at, top, _crossing_name(profile, curves, at), ha="center", va="top", weight="bold")
        axes.set_ylim(0, top)
        _number_axis(axes, curves, profile)
        if profile.points.discrete:
            axes.set_ylabel(tr("joint probability"))
            axes.locator_params(axis="y", nbins=4)
            axes.yaxis.set_major_formatter(percent_tick)
            axes.grid(axis="y")
        else:  # A density's size depends on the column's unit, so its axis has no labels.
            axes.set(ylabel=tr("joint density"), yticks=[])

    return Chart(tr("The joint of {column} and each class", column=profile.feature.name), draw, (330, 190))


def _number_axis(axes: "Axes", curves: Curves, profile: Profile) -> None:
    numbers = curves.numbers
    low, high = float(numbers[0]), float(numbers[-1])
    axes.margins(x=0.03 * curves.dotted)
    is_time = getattr(profile.feature, "written_as", "") == "time"
    if is_time and high - low > 3 * HOUR:
        hours = np.arange(np.ceil(low / HOUR), high / HOUR)
        ticks = hours[:: -(-len(hours) // 5)] * HOUR
        axes.set_xticks(ticks, list(map(profile.written, ticks)))
        return
    if profile.points.dated or is_time:
        ticks = np.linspace(low, high, 7)[1::2]
        axes.set_xticks(ticks, [profile.written(tick)[: 10 if high - low > 72 * HOUR else 16] for tick in ticks])
        return

    def written(number: float, position: object = None) -> str:
        return f"{number + 0.0:,.12g}" if high >= 10_000 else f"{round(number, 12) + 0.0:.12g}"

    if curves.logarithmic:
        tens = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high))
        ticks = np.outer(tens, [1, 3] if len(tens) < 4 else [1]).ravel()
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        axes.set_xscale("log")
        axes.set_xticks(ticks[:: -(-len(ticks) // 5)])
        axes.minorticks_off()
    elif curves.dotted and len(numbers) <= 10 and np.diff(numbers).min(initial=np.inf) >= (high - low) / 12:
        axes.set_xticks(numbers[:: 1 if len(numbers) * max(len(written(each)) for each in numbers) <= 30 else 2])
    else:
        axes.locator_params(axis="x", nbins=5 if max(abs(low), abs(high)) < 100_000 else 3, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(written)


def _crossing_name(profile: Profile, curves: Curves, number: float) -> str:
    step = np.diff(curves.numbers).min() / 10 if curves.dotted else np.ptp(curves.numbers) / 100
    if step > 0 and not curves.logarithmic:
        number = round(number, -int(np.floor(np.log10(step))))
    return profile.written(number)


def _well_spaced(curves: Curves, crossings: list[tuple[float, float]]) -> list[tuple[float, float]]:
    place = np.log if curves.logarithmic else np.asarray
    room, kept = MIN_LABEL_DISTANCE * np.ptp(place(curves.numbers)), list[tuple[float, float]]()
    for number, height in crossings:
        if all(abs(place(number) - place(other)) >= room for other, _ in kept):
            kept.append((number, height))
    return kept[:MAX_CROSSINGS]


def reliability_chart(bins: Sequence[tuple[float, float, float]], outcome: str) -> Chart:
    """A calibration curve. Each bin is a mean probability, the observed rate of the outcome, and a number of rows."""
    probabilities, rates, rows = np.array(bins, float).T
    shares = np.append(probabilities, rates)
    ends = float(np.floor(shares.min() * 10) / 10), min(1.1 * float(shares.max()), 1.0)
    x, y = Coordinate(tr("predicted probability"), probabilities), Coordinate(outcome, rates)
    solid = rows >= FEW_ROWS

    def draw(axes: "Axes") -> None:
        axes.plot(ends, ends, color=GREY, linestyle="--", linewidth=1)
        axes.plot(probabilities[solid], rates[solid], color=BLUE, linewidth=1.5)
        sizes, fills = (25 + 35 * rows / rows.mean()).clip(max=300), np.where(solid, BLUE, "white")
        axes.scatter(probabilities, rates, sizes, fills, edgecolors=BLUE, linewidths=1, clip_on=False, zorder=3)
        _label_axes(axes, x, y, ends)

    return Chart(tr("The {y} against the {x}", y=y.title, x=x.title), draw)


def curve_chart(
    x: Coordinate, y: Coordinate, shown: Ints, marked: list[int], at_random: tuple[float, float], *, step: bool = False
) -> Chart:
    """A curve through the points `shown`, dots on those `marked`, and a dashed line between two heights."""

    def draw(axes: "Axes") -> None:
        axes.plot((0, 1), at_random, color=GREY, linestyle="--", linewidth=1)
        style = "steps-pre" if step else "default"
        axes.plot(x.values[shown], y.values[shown], color=BLUE, drawstyle=style, clip_on=False, zorder=3)
        axes.plot(x.values[marked], y.values[marked], "o", color=ORANGE, markersize=9, clip_on=False, zorder=4)
        _label_axes(axes, x, y, (0, 1))

    return Chart(tr("The {y} against the {x}", y=y.title, x=x.title), draw)


def _label_axes(axes: "Axes", x: Coordinate, y: Coordinate, ends: tuple[float, float]) -> None:
    axes.set(xlabel=x.title, ylabel=y.title, xlim=ends, ylim=ends if y.is_share else (0, None))
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(percent_tick)
    if y.is_share:
        axes.yaxis.set_major_formatter(percent_tick)
    axes.grid()
