"""A textbook model's answer as a teacher would write it: each factor from its counts, then their product."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import MIN_EMIN, Context, Decimal
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pusu.base.formatting import shortened
from pusu.base.quantities import MAX_DIGITS, fraction, too_long
from pusu.base.translation import tr
from pusu.classifier.scoring import ScoredBatch
from pusu.display.blocks import Table
from pusu.explain.parts import log_odds_between
from pusu.kinds.descriptions import Factor, Power, Step, smoothed_share, without_row

MAX_FACTORS = 20
LONGEST_PRODUCT = 60  # Characters, for the factors to be written out again.


class Exact(NamedTuple):
    joint: list[Fraction]
    evidence: Fraction
    posterior: list[Fraction]


@dataclass(frozen=True, eq=False)
class Derivation:
    factors: list[Factor]  # The prior comes first.
    names: Sequence[str]  # The classes' names.

    @classmethod
    def of(cls, scored: ScoredBatch) -> "Derivation":
        factors = [_prior(scored)]
        for column in scored.classifier.columns:
            cells, table = column.log_likelihood(scored.batch, scored.loo)
            if cells[0] >= 0:
                factors += column.factors(
                    scored.batch, scored.loo, table[cells[0]], alone=len(scored.classifier.columns) == 1
                )
        return cls(factors, [shortened(str(label)) for label in scored.classifier.classes.labels])

    @cached_property
    def exact(self) -> Exact | None:
        """The result in exact fractions. None if a factor is a density, or if a fraction is too long to write."""
        joint, evidence = [], Fraction(0)
        for k in range(len(self.names)):
            product = _product(_value(factor.step(k).powers) for factor in self.factors)
            if product is None or too_long(evidence := evidence + product):
                return None
            joint.append(product)
        posterior = [product / (evidence or 1) for product in joint]
        return None if any(map(too_long, posterior)) else Exact(joint, evidence, posterior)

    def tables(self, classes: Sequence[int], sides: tuple[int, int]) -> Iterator[Table]:
        """A product for each of some classes. Of many factors, it lists those with the largest log odds."""
        logs = np.array([factor.log_value for factor in self.factors])
        strength = np.where(np.isinf(logs[:, classes]).any(axis=1), np.inf, np.abs(log_odds_between(logs, sides)))
        order = np.argsort(-strength[1:], kind="stable") + 1
        shown = len(order) if len(order) <= MAX_FACTORS else MAX_FACTORS // 2
        listed, others = [0, *sorted(order[:shown].tolist())], order[shown:]
        for k in classes:
            rows, values = [], []
            for index in listed:
                factor = self.factors[index]
                step, power = factor.step(k), f"^{factor.times:g}" * (factor.times != 1)
                values.append(written(_value(step.powers), factor.log_value[k]))
                working = f"({step.working}){power}" if power else step.working
                event = f"{factor.event}{' | ' * (index > 0)}{self.names[k]}){power}"
                rows.append([event, _equal(working, values[-1])])
            if len(others):
                values.append(decimal(logs[others, k].sum()))
                rows.append([tr("{count:,} more factors", count=len(others)), _equal(values[-1])])
            product = " × ".join(values) if len(" × ".join(values)) <= LONGEST_PRODUCT else ""
            joint = written(self.exact and self.exact.joint[k], logs[:, k].sum())
            yield Table((), [*rows, [tr("joint"), _equal(product, joint)]], "<<")


def decimal(log_value: float) -> str:
    """Formats exp(log_value) to four significant digits, even if it is too small for a float."""
    if log_value == -math.inf:
        return "0"
    if abs(log_value) > 1e12:
        return f"exp({log_value:.4g})"
    if -9 < log_value < 9:
        return f"{math.exp(log_value):.4g}"
    return f"{Context(prec=4, Emin=MIN_EMIN).exp(Decimal(log_value)):.3e}"


def written(value: Fraction | None, log_value: float) -> str:
    """The fraction, if there is a short one, and otherwise a decimal."""
    return decimal(log_value) if value is None or "≈" in fraction(value) else fraction(value)


def _equal(*forms: str) -> str:
    return "= " + " = ".join(dict.fromkeys(filter(None, forms)))


def _value(powers: Iterable[Power] | None) -> Fraction | None:
    def power(base: Fraction, times: int) -> Fraction | None:
        return base**times if times * math.log10(base.denominator) < MAX_DIGITS else None

    return None if powers is None else _product(power(*each) for each in powers)


def _product(factors: Iterable[Fraction | None]) -> Fraction | None:
    product = Fraction(1)
    for factor in factors:
        if factor is None or too_long(product := product * factor):
            return None
    return product


def _prior(scored: ScoredBatch) -> Factor:
    classifier, given = scored.classifier, scored.decision.exact_prior
    log_prior = classifier.log_prior(scored.loo, scored.decision.prior).ravel()
    if given:
        return Factor("P(", log_prior, lambda k: Step("", [(given[k], 1)]))
    sizes = without_row(classifier.counts.sizes, scored.loo)
    sizes = sizes if sizes.any() else classifier.counts.sizes
    rows = float(sizes.sum())
    return Factor("P(", log_prior, lambda k: smoothed_share(sizes[k], rows, classifier.prior_pseudocount, len(sizes)))
