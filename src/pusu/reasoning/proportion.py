"""The posterior of a proportion, given some hits in some draws.

A Beta(a, b) prior and some draws give a Beta(a + hits, b + misses) posterior. In a finite urn the same prior makes the
number of hits among the items not yet drawn beta-binomial, with the posterior's a and b.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate
from typing import Any

from pusu.base.errors import PusuError, option
from pusu.base.formatting import percent
from pusu.base.lang_option import takes_lang
from pusu.base.quantities import Quantity, bounded, fraction, parse_count, to_fraction, too_long
from pusu.base.translation import tr, trn
from pusu.display.blocks import Block, Paragraph, Table
from pusu.display.result import Result

MAX_TRIALS = 10**12
MAX_POPULATION = 1_000_000
MIN_PRIOR = Fraction(1, 1_000)
MAX_EXACT_BITS = 20_000_000  # In all of an urn's fractions together: about a second's work.
MAX_ROWS = 21
TAILS = Fraction(1, 40), Fraction(39, 40)


@dataclass(frozen=True)
class Rate(Result):
    """The posterior of a proportion, given some hits in some draws. `print` it to see the calculation."""

    hits: int
    trials: int
    population: int | None
    prior: tuple[float, float]  # The a and b of a Beta distribution.
    mean: float
    mode: float | None  # The lower of two that tie. None if there are no draws and the prior has no single peak.
    interval: tuple[float, float]  # The central 95%.
    next_hit: float | None  # The chance that the next draw is a hit. None once the whole population is drawn.
    posterior: dict[int, float] | None = field(repr=False)  # From each number of hits in the population, if finite.
    exact: dict[str, Any] = field(repr=False)  # The mean, mode, next_hit and posterior, written as "a/b".

    def _blocks(self) -> list[Block]:
        return [_heading(self), *_urn_table(self), _summary(self)]


@takes_lang
def rate(
    hits: Quantity,
    trials: Quantity,
    *,
    prior: Sequence[Quantity] = (1, 1),
    population: Quantity | None = None,
    lang: str | None = None,
) -> Rate:
    """Estimates a proportion from `hits` in `trials` draws.

    `prior` is the (a, b) of a Beta distribution, which weighs as much as a hits and b misses; the default is flat.
    With `population`, the draws were made without replacement from that many items, and `posterior` gives the chance
    of each number of hits among them all. `exact["posterior"]` is None where its fractions would run to millions of
    digits, which with a flat prior takes a population of over 3,000.

    >>> rate(hits=1, trials=3).mean
    0.4
    """
    hits, trials = parse_count(hits, "hits", MAX_TRIALS), parse_count(trials, "trials", MAX_TRIALS)
    if hits > trials:
        raise PusuError(
            tr(
                "hits is {hits:,} but trials is only {trials:,}. Trials counts every draw, hit or miss.",
                hits=hits,
                trials=trials,
            )
        )
    prior_hits, prior_misses = _prior(prior)
    a, b = prior_hits + hits, prior_misses + trials - hits

    next_hit: Fraction | None = a / (a + b)
    mean, mode = a / (a + b), _beta_mode(a, b)
    posterior = exact_posterior = None
    if population is None:
        interval = _beta_interval(a, b)
    else:
        population = _population(population, trials)
        undrawn = population - trials
        mean = (hits + undrawn * mean) / population
        if not undrawn:
            mode, next_hit = mean, None
        elif mode is not None:
            mode = Fraction(hits + max(math.ceil((undrawn + 1) * mode) - 1, 0), population)
        posterior, exact_posterior, interval = _urn_posterior(hits, undrawn, population, a, b)

    summary = {"mean": mean, "mode": mode, "next_hit": next_hit}
    return Rate(
        hits=hits,
        trials=trials,
        population=population,
        prior=(float(prior_hits), float(prior_misses)),
        mean=float(mean),
        mode=None if mode is None else float(mode),
        interval=interval,
        next_hit=None if next_hit is None else float(next_hit),
        posterior=posterior,
        exact={name: None if p is None else str(bounded(p)) for name, p in summary.items()}
        | {"posterior": exact_posterior},
    )


def _prior(given: Any) -> tuple[Fraction, Fraction]:
    if isinstance(given, str | dict | set) or not hasattr(given, "__len__") or len(given) != 2:
        raise PusuError(
            tr(
                "{prior} takes two numbers, the a and b of a Beta distribution, such as 2,8 for a belief worth "
                "2 hits and 8 misses. The default is 1,1, which is flat.",
                prior=option("prior"),
            )
        )
    a, b = (to_fraction(number, tr("the prior's {name}", name=name)) for name, number in zip("ab", given, strict=True))
    if not (MIN_PRIOR <= a <= MAX_TRIALS and MIN_PRIOR <= b <= MAX_TRIALS):
        raise PusuError(
            tr(
                "the prior is {a},{b}, but each number must be from {min_prior} to {max_trials:,}. For a prior "
                "that says little, give 1,1 or 0.5,0.5.",
                a=fraction(a),
                b=fraction(b),
                min_prior=float(MIN_PRIOR),
                max_trials=MAX_TRIALS,
            )
        )
    return a, b


def _population(given: Quantity, trials: int) -> int:
    advice = tr(
        " Leave out {option}. The result hardly depends on it, unless a large part of the population was drawn.",
        option=option("population"),
    )
    population = parse_count(given, "population", MAX_POPULATION, advice)
    if not population:
        raise PusuError(tr("population is 0. Give the number of items in the urn, those drawn included."))
    if population < trials:
        raise PusuError(
            tr(
                "{trials:,} draws can't come from a population of {population:,} without replacement. If each "
                "was put back, leave out {population_option}.",
                trials=trials,
                population=population,
                population_option=option("population"),
            )
        )
    return population


def _beta_mode(a: Fraction, b: Fraction) -> Fraction | None:
    """The mode of Beta(a, b), or None if its density is flat or U-shaped."""
    if a > 1 and b > 1:
        return (a - 1) / (a + b - 2)
    if a == b == 1 or max(a, b) < 1:
        return None
    return Fraction(a > b)


def _beta_interval(a: Fraction, b: Fraction) -> tuple[float, float]:
    from scipy.special import betaincinv

    low, high = (float(betaincinv(float(a), float(b), float(tail))) for tail in TAILS)
    return low, high


def _urn_posterior(
    hits: int, undrawn: int, population: int, a: Fraction, b: Fraction
) -> tuple[dict[int, float], dict[int, str] | None, tuple[float, float]]:
    """The posterior of the number of hits in the urn, the same in fractions, and the interval of their proportion."""
    exact = _exact_pmf(undrawn, a, b)
    pmf: list[Any] = exact or _float_pmf(undrawn, float(a), float(b))
    cdf = list(accumulate(pmf))
    low, high = ((hits + bisect_left(cdf, tail)) / population for tail in TAILS)
    every = [0] * hits + pmf + [0] * (population - undrawn - hits)
    return dict(enumerate(map(float, every))), dict(enumerate(map(str, every))) if exact else None, (low, high)


def _pmf_ratio(k: Any, undrawn: int, a: Any, b: Any) -> Any:
    """P(k + 1) / P(k), for the beta-binomial number of hits k among the undrawn items."""
    return (undrawn - k) * (a + k) / ((k + 1) * (b + (undrawn - k - 1)))


def _exact_pmf(undrawn: int, a: Fraction, b: Fraction) -> list[Fraction] | None:
    """The beta-binomial probabilities as exact fractions, or None if those would be too long."""
    weights, total, bits = [Fraction(1)], Fraction(1), 0
    for k in range(undrawn):
        weights.append(weights[-1] * _pmf_ratio(k, undrawn, a, b))
        total += weights[-1]
        bits += total.numerator.bit_length() + 200  # Even a short fraction costs time.
        if bits > MAX_EXACT_BITS or too_long(total):
            return None
    pmf = [weight / total for weight in weights]
    return None if any(map(too_long, pmf)) else pmf


def _float_pmf(undrawn: int, a: float, b: float) -> list[float]:
    import numpy as np

    logs = np.append(0, np.log(_pmf_ratio(np.arange(undrawn, dtype=float), undrawn, a, b)).cumsum())
    weights = np.exp(logs - logs.max())
    pmf: list[float] = (weights / weights.sum()).tolist()
    return pmf


def describe_draws(result: Rate) -> str:
    """The observation, as in "1 hit in 3 draws"."""
    hits = trn("{count:,} hit", "{count:,} hits", result.hits)
    draws = trn("{count:,} draw", "{count:,} draws", result.trials)
    if result.population is None:
        return tr("{hits} in {draws}", hits=hits, draws=draws)
    return tr("{hits} in {draws} from an urn of {size:,}", hits=hits, draws=draws, size=result.population)


def posterior_parameters(result: Rate) -> tuple[float, float]:
    """The a and b of the posterior."""
    return result.prior[0] + result.hits, result.prior[1] + (result.trials - result.hits)


def as_percent(result: Rate, share: float) -> str:
    """Formats a share with enough decimals to tell the two ends of the interval apart."""
    spread = result.interval[1] - result.interval[0]
    return percent(share, min(max(2, -math.floor(math.log10(spread)) - 1), 13) if spread > 0 else 2, trim=True)


def _heading(result: Rate) -> Block:
    prior = "Beta({:.15g}, {:.15g})".format(*result.prior)
    draws, flat = describe_draws(result), result.prior == (1, 1)
    if result.population is not None:
        if flat:
            return tr(
                "{draws}, without replacement. Under the prior, every number of hits is equally likely.", draws=draws
            )
        return tr("{draws}, without replacement. The prior is {prior}.", draws=draws, prior=prior)
    heading = tr("{draws}, with the flat prior {prior}.") if flat else tr("{draws}, with the prior {prior}.")
    update = f"Beta({result.prior[0]:.15g} + {result.hits}, {result.prior[1]:.15g} + {result.trials - result.hits})"
    formula = tr("posterior = Beta(a + hits, b + misses)")
    posterior = "Beta({:.15g}, {:.15g})".format(*posterior_parameters(result))
    return Paragraph([heading.format(draws=draws, prior=prior), f"{formula} = {update} = {posterior}"])


def _urn_table(result: Rate) -> list[Block]:
    """A row for each number of hits that the urn may hold, unless they are too many to read."""
    if result.posterior is None or result.population is None:
        return []
    possible = range(result.hits, result.hits + result.population - result.trials + 1)
    if len(possible) > MAX_ROWS:
        return []
    exact = result.exact["posterior"]
    rows = [
        [
            f"{count:,}",
            fraction(Fraction(exact[count])) if exact else "",
            percent(result.posterior[count], 2, trim=True),
        ]
        for count in possible
    ]
    return [Table([tr("hits in the urn"), tr("posterior"), ""], rows)]


def _summary(result: Rate) -> Block:
    def row(title: str, name: str) -> list[str]:
        if result.exact[name] is None:
            return [title, tr("none"), ""]
        return [title, as_percent(result, getattr(result, name)), fraction(Fraction(result.exact[name]))]

    interval = _range(*(as_percent(result, end) for end in result.interval))
    rows = [
        ["", tr("proportion"), tr("exactly")],
        row(tr("mean"), "mean"),
        row(tr("mode (the likeliest)"), "mode"),
        [tr("central 95% interval"), interval, ""],
        row(tr("chance of a hit next"), "next_hit"),
    ]
    if size := result.population:
        counts = _range(*(f"{round(end * size):,}" for end in result.interval))
        hits = [tr("hits in the urn"), f"{round(result.mean * size, 2):,.15g}", _modal_count(result, size), counts, ""]
        rows = [[*cells, count] for cells, count in zip(rows, hits, strict=True)]
    return Table(rows[0], rows[1:])


def _range(low: str, high: str) -> str:
    return tr("{low} to {high}", low=low, high=high)


def _modal_count(result: Rate, population: int) -> str:
    if result.mode is None:
        return ""
    count, undrawn = round(result.mode * population), population - result.trials
    k = count - result.hits
    tied = k < undrawn and _pmf_ratio(k, undrawn, *map(Fraction, posterior_parameters(result))) == 1
    return tr("{count:,} or {next:,}", count=count, next=count + 1) if tied else f"{count:,}"
