"""Bayes' rule in exact fractions: posterior = prior × likelihood ÷ evidence."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

from pusu.base.errors import PusuError, did_you_mean, listed
from pusu.base.formatting import percent, printable
from pusu.base.lang_option import takes_lang
from pusu.base.quantities import Quantity, bounded, fraction, probability
from pusu.base.translation import tr, trn
from pusu.display.blocks import Block, Bullets, Table
from pusu.display.result import Result

Belief = dict[Any, Fraction]

MAX_COLUMNS = 5  # With more observations than this, the table shows only the product of their likelihoods.
POWERS_OF_TEN: list[int] = [10**exponent for exponent in range(3, 13)]


@dataclass(frozen=True)
class Inference(Result):
    """Each step of Bayes' rule, as dicts from a hypothesis to a fraction. `print` it to see the calculation."""

    prior: Belief
    likelihoods: tuple[Belief, ...]  # One for each observation.
    joint: Belief
    evidence: Fraction
    posterior: Belief
    exact: dict[str, Any]  # The joint, the evidence and the posterior, written as "a/b".

    def _blocks(self) -> list[Block]:
        formula = trn(
            "joint = prior × likelihood, evidence = sum of the joints, posterior = joint ÷ evidence",
            "joint = prior × likelihoods, evidence = sum of the joints, posterior = joint ÷ evidence",
            len(self.likelihoods),
        )
        return [_table(self), formula, *_natural_frequencies(self)]


@takes_lang
def bayes(
    prior: Mapping[Any, Quantity],
    likelihood: Mapping[Any, Quantity],
    *more: Mapping[Any, Quantity],
    lang: str | None = None,
) -> Inference:
    """The posterior probability of each hypothesis, given one or more observations.

    `prior` gives P(hypothesis), and adds up to 1. Each likelihood gives P(observation | hypothesis) for one
    observation; they multiply, which assumes that they are independent given the hypothesis. A probability is a
    number, or text such as "0.25", "1/4" or "25%". No fraction may grow past 4,000 digits.

    >>> bayes({"Boy": "60%", "Girl": "40%"}, {"Boy": 1, "Girl": "1/2"}).posterior["Girl"]
    Fraction(1, 4)
    """
    priors = _prior(prior)
    likelihoods = tuple(
        _likelihood(given, priors, tr("likelihood {number}", number=number) if more else tr("the likelihood"))
        for number, given in enumerate((likelihood, *more), 1)
    )
    joint = {
        hypothesis: _product([priors[hypothesis], *(each[hypothesis] for each in likelihoods)]) for hypothesis in priors
    }
    evidence = _sum(joint.values())
    if not evidence:
        raise PusuError(
            tr(
                "what was observed is impossible under every hypothesis, so there is no posterior: each has a "
                "prior or a likelihood of 0. Give a small chance to what is rare, or add the hypothesis that is "
                "missing."
            )
        )
    posterior = {hypothesis: bounded(p / evidence) for hypothesis, p in joint.items()}
    exact = {"joint": _as_strings(joint), "evidence": str(evidence), "posterior": _as_strings(posterior)}
    return Inference(priors, likelihoods, joint, evidence, posterior, exact)


def _product(factors: Iterable[Fraction]) -> Fraction:
    return reduce(lambda product, factor: bounded(product * factor), factors)


def _sum(terms: Iterable[Fraction]) -> Fraction:
    return reduce(lambda total, term: bounded(total + term), terms, Fraction(0))


def _as_strings(belief: Belief) -> dict[Any, str]:
    return {hypothesis: str(p) for hypothesis, p in belief.items()}


def _name(hypothesis: object) -> str:
    return printable(str(hypothesis))


def _belief(given: Mapping[Any, Quantity], title: str) -> Belief:
    if not hasattr(given, "items"):
        raise PusuError(
            tr(
                '{title} is a {type}. Give a dict from each hypothesis to a probability, as in bayes({{"a": '
                '0.6, "b": 0.4}}, {{"a": 1, "b": 0.5}}), with one more dict for each further observation.',
                title=title,
                type=type(given).__name__,
            )
        )
    return {
        hypothesis: probability(p, tr('{title} of "{hypothesis}"', title=title, hypothesis=_name(hypothesis)))
        for hypothesis, p in given.items()
    }


def _prior(given: Mapping[Any, Quantity]) -> Belief:
    """Parses the prior, and checks that it adds up to 1."""
    prior = _belief(given, tr("the prior"))
    total = _sum(prior.values())
    # Floats that were computed, such as p and 1 - p, miss 1 by their rounding.
    rounded = any(not isinstance(p, str | int | Fraction) for _, p in given.items())
    if abs(total - 1) > (1e-6 if rounded else 0):
        raise PusuError(
            tr(
                "the prior adds up to {value}, not to 1. Give every hypothesis its share, and write a share "
                "such as a third as a fraction: 1/3.",
                value=percent(total, 2, trim=True) if total <= 1 else fraction(total),
            )
        )
    return {hypothesis: bounded(p / total) for hypothesis, p in prior.items()}


def _likelihood(given: Mapping[Any, Quantity], prior: Belief, title: str) -> Belief:
    """Parses a likelihood, and checks that it has the same hypotheses as the prior."""
    likelihood = _belief(given, title)
    for hypothesis in likelihood:
        if hypothesis not in prior:
            name, names = _name(hypothesis), [_name(known) for known in prior]
            raise PusuError(
                tr(
                    '{title} names "{name}", which the prior doesn\'t.{suggestion} Hypotheses: {names}',
                    title=title,
                    name=name,
                    suggestion=did_you_mean(name, names),
                    names=listed(names),
                )
            )
    if missing := [_name(hypothesis) for hypothesis in prior if hypothesis not in likelihood]:
        raise PusuError(
            tr(
                "{title} leaves out {missing}. Give the chance of the observation under every hypothesis.",
                title=title,
                missing=listed(missing),
            )
        )
    return {hypothesis: likelihood[hypothesis] for hypothesis in prior}


def _table(steps: Inference) -> Block:
    count = len(steps.likelihoods)
    if count > MAX_COLUMNS:
        product = {hypothesis: _product(each[hypothesis] for each in steps.likelihoods) for hypothesis in steps.prior}
        likelihoods = {tr("{count:,} likelihoods", count=count): product}
    else:
        likelihoods = {
            tr("likelihood {number}", number=n) if count > 1 else tr("likelihood"): p
            for n, p in enumerate(steps.likelihoods, 1)
        }
    columns = {tr("prior"): steps.prior, **likelihoods, tr("joint"): steps.joint, tr("posterior"): steps.posterior}
    rows = [
        [str(hypothesis), *(fraction(column[hypothesis]) for column in columns.values()), percent(p, 2, trim=True)]
        for hypothesis, p in steps.posterior.items()
    ]
    evidence = [tr("evidence"), "", *[""] * len(likelihoods), fraction(steps.evidence), "", ""]
    return Table([tr("hypothesis"), *columns, ""], [*rows, evidence])


def _natural_frequencies(steps: Inference) -> list[Block]:
    """The same calculation in natural frequencies. Omitted if the evidence is under one case in 10¹²."""
    total = _round_total([*steps.prior.values(), *steps.joint.values()], negligible=steps.evidence / 10_000)
    if steps.evidence * total < 1:
        return []

    def cases(share: Fraction, whole: str = "{count:,}") -> str:
        count = share * total
        if count.denominator == 1:
            return whole.format(count=count.numerator)
        return tr("about {count:,}", count=round(count)) if count > 1 else tr("fewer than 1")

    count, matching = len(steps.likelihoods), round(steps.evidence * total)
    heading = {
        1: tr("Of {total:,} cases, {cases} would show the observation:"),
        2: tr("Of {total:,} cases, {cases} would show both observations:"),
    }.get(count, tr("Of {total:,} cases, {cases} would show all {count:,} observations:"))
    definite = tr("the {count:,}")
    lines = [heading.format(total=total, cases=cases(steps.evidence), count=count)]
    for hypothesis, p in steps.posterior.items():
        lines.append(
            tr(
                "{cases} of {group} that are {hypothesis} ({share} of the {matching:,})",
                cases=cases(steps.joint[hypothesis]),
                group=cases(steps.prior[hypothesis], whole=definite),
                hypothesis=_name(hypothesis),
                share=percent(p, 2, trim=True),
                matching=matching,
            )
        )
    return [Bullets(lines[0], lines[1:])]


def _round_total(shares: list[Fraction], negligible: Fraction) -> int:
    """A round number of cases that makes every share a whole count or, failing that, large enough to round."""
    smallest = min((share for share in shares if share > negligible), default=negligible)
    enough = next((power for power in POWERS_OF_TEN if smallest * power >= 100), POWERS_OF_TEN[-1])
    candidates = [power for power in POWERS_OF_TEN if power <= enough]
    if all(share.denominator <= 1_000 for share in shares):  # Thirds and the like, which no power of ten makes whole.
        common = math.lcm(*(share.denominator for share in shares))
        candidates += [total for total in (common * 100, common * 10, common) if total <= 10_000]
    return next((total for total in candidates if all(total % share.denominator == 0 for share in shares)), enough)
