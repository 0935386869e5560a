"""`pusu bayes` and `pusu rate`."""

import re

import click

from pusu.base.errors import PusuError
from pusu.base.formatting import printable
from pusu.base.translation import tr
from pusu.cli.output import json_option, print_json

_SEPARATOR = re.compile("[,，、;；]")
_REST_OF_A_NUMBER = re.compile(r"\d[\d./%／％]*\s*")


@click.command()
@click.option(
    "--prior", required=True, multiple=True, metavar="H=P,...", help="Each hypothesis and its prior probability."
)
@click.option(
    "--likelihood",
    "likelihoods",
    required=True,
    multiple=True,
    metavar="H=P,...",
    help="The probability of an observation under each hypothesis. Repeat the option for each independent observation.",
)
@json_option
def bayes(prior: tuple[str, ...], likelihoods: tuple[str, ...], as_json: bool) -> None:
    """Work through Bayes' rule in exact fractions.

    H is a hypothesis. P is a decimal (0.25), a fraction (1/4) or a percentage (25%). The prior probabilities must add
    up to 1. Fractions are limited to 4,000 digits.

    \b
    Example: a student wears trousers, as all boys and half of the girls do. Is it a girl?
      pusu bayes --prior Boy=60%,Girl=40% --likelihood Boy=1,Girl=1/2
    """
    from pusu.reasoning import rule

    priors = _pairs(",".join(prior), "--prior")
    result = rule.bayes(priors, *(_pairs(text, "--likelihood") for text in likelihoods))
    print_json(result) if as_json else click.echo(result)


def _pairs(text: str, option: str) -> dict[str, str]:
    """Reads `H=P,...`. A name ends at the last `=`, and a comma before digits alone is part of a number."""
    pairs: dict[str, str] = {}
    for item in filter(str.strip, _SEPARATOR.split(text)):
        if pairs and _REST_OF_A_NUMBER.fullmatch(item):
            pairs[next(reversed(pairs))] += f",{item}"
            continue
        name, _, number = (part.strip() for part in item.replace("＝", "=").rpartition("="))
        if not name:
            raise PusuError(
                tr(
                    '{option} has "{item}", which is not HYPOTHESIS=PROBABILITY. Write it as in: {option} '
                    "Boy=0.6,Girl=0.4",
                    option=option,
                    item=printable(item),
                )
            )
        if name in pairs:
            raise PusuError(
                tr('{option} names "{name}" twice. Give each hypothesis once.', option=option, name=printable(name))
            )
        pairs[name] = number
    return pairs


@click.command()
@click.option("--hits", required=True, metavar="K", help="The number of hits (successes).")
@click.option("--trials", required=True, metavar="N", help="The number of draws (trials), up to 10^12.")
@click.option(
    "--prior",
    default="1,1",
    metavar="A,B",
    help="A Beta(A, B) prior, which counts as much as A earlier hits and B earlier misses. The default, 1,1, is "
    "uniform.",
)
@click.option(
    "--population",
    metavar="M",
    help="The size of the population, up to 1,000,000, if the draws were made without replacement.",
)
@click.option("--plot", metavar="FILE", help="Also save a chart of the prior and the posterior, as .svg or .png.")
@json_option
def rate(hits: str, trials: str, prior: str, population: str | None, plot: str | None, as_json: bool) -> None:
    """Estimate a proportion from K hits in N draws.

    This gives the posterior mean, mode and central 95% interval, and the probability that the next draw is a hit. With
    --population, --json also lists the probability of each possible number of hits in the population. These come as
    exact fractions too, unless that would take millions of digits.

    \b
    Example: one of three balls drawn was black. How many in the urn are?
      pusu rate --hits 1 --trials 3
      pusu rate --hits 1 --trials 3 --population 5 --plot urn.svg
    """
    from pusu.reasoning import proportion

    result = proportion.rate(hits, trials, prior=_SEPARATOR.split(prior), population=population)
    if plot is not None:
        from pusu.report import plot_rate

        plot_rate(result, plot)
    print_json(result) if as_json else click.echo(result)
