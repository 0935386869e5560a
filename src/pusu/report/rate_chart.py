"""The chart of `pusu rate`: the prior and the posterior of a proportion."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from pusu.base.translation import tr
from pusu.display.blocks import BLUE, INK, Chart
from pusu.reasoning.proportion import Rate, as_percent, describe_draws, posterior_parameters
from pusu.report.charts import percent_tick

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 400
MAX_BARS = 31
BULK = 0.0005, 0.9995  # The quantiles of the posterior that are always in view.
PRIOR_COLOUR, INTERVAL_COLOUR = "#8f98a1", "#b8d8ea"


def rate_chart(result: Rate) -> Chart:
    def draw(axes: "Axes") -> None:
        _draw_urn(axes, result, result.population) if result.population else _draw_proportion(axes, result)
        axes.grid(axis="y")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)

    low, high = (as_percent(result, end) for end in result.interval)
    message = tr("The proportion has a mean of {mean} and a 95% interval of {low} to {high}.")
    description = message.format(mean=as_percent(result, result.mean), low=low, high=high)
    return Chart(description, draw, (720, 360), describe_draws(result))


def _draw_proportion(axes: "Axes", result: Rate) -> None:
    posterior, prior = stats.beta(*posterior_parameters(result)), stats.beta(*result.prior)
    start, stop = _window(posterior.ppf(BULK), maximum=1)
    inside = (stop - start) / POINTS / 2  # Just inside 0 and 1, where a density may be infinite.
    at = np.union1d(np.linspace(start, stop, POINTS), result.interval).clip(inside, 1 - inside)
    _draw_curves(axes, at, prior.pdf(at), posterior.pdf(at), np.clip(result.interval, inside, 1 - inside), result.mean)
    axes.set(xlim=(start, stop), xlabel=tr("proportion of hits"), ylabel=tr("density"))
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(percent_tick)


def _draw_urn(axes: "Axes", result: Rate, population: int) -> None:
    assert result.posterior is not None
    posterior = np.fromiter(result.posterior.values(), float)
    start, stop = _window(np.searchsorted(posterior.cumsum(), BULK), maximum=population, min_width=10)
    counts = np.unique(np.linspace(np.floor(start), np.ceil(stop), POINTS).round().astype(int))
    prior = stats.betabinom.pmf(counts, population, *result.prior)
    if len(counts) <= MAX_BARS:
        axes.bar(counts - 0.2, prior, 0.4, color=PRIOR_COLOUR, label=tr("prior"))
        axes.bar(counts + 0.2, posterior[counts], 0.4, color=BLUE, label=tr("posterior"))
    else:
        interval = np.round(np.multiply(result.interval, population))
        _draw_curves(axes, counts, prior, posterior[counts], interval, result.mean * population)
        axes.set_xlim(counts[0], counts[-1])
    axes.set(xlabel=tr("hits in the urn"), ylabel=tr("probability"))
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_formatter(percent_tick)


def _window(bulk: NDArray[Any], maximum: float, min_width: float = 1e-12) -> tuple[float, float]:
    """The x range to draw: all of it, unless the posterior's bulk covers less than a fifth."""
    low, high = bulk
    if high - low > maximum / 5 or maximum <= 2 * min_width:
        return 0, maximum
    margin = max((high - low) / 4, min_width / 2)
    return float(max(low - margin, 0)), float(min(high + margin, maximum))


def _draw_curves(
    axes: "Axes", at: NDArray[Any], prior: NDArray[Any], posterior: NDArray[Any], interval: NDArray[Any], mean: float
) -> None:
    # The prior may be cut off at the top: one that diverges at 0 and 1 would flatten the posterior.
    top = 1.12 * max(posterior.max(), min(prior.max(), 1.5 * posterior.max()))
    within = (interval[0] <= at) & (at <= interval[1])
    axes.plot(at, prior, color=PRIOR_COLOUR, linestyle="--", label=tr("prior"))
    axes.plot(at, posterior, color=BLUE, linewidth=2.5, label=tr("posterior"))
    axes.fill_between(at[within], posterior[within], color=INTERVAL_COLOUR, label=tr("central 95%"))
    axes.axvline(mean, color=INK, linewidth=1)
    axes.annotate(tr("mean"), (mean, top), xytext=(5, -2), textcoords="offset points", va="top")
    axes.set_ylim(0, top)
