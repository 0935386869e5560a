"""The result of explaining one prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pusu.base.files import PathLike
from pusu.base.translation import language
from pusu.classifier.classes import Label
from pusu.display.blocks import Block, headline
from pusu.display.result import Result
from pusu.explain.contributions import Contributions


@dataclass(frozen=True)
class Term:
    """One part of a row's log scores.

    `kind` is "prior", "bias", "column", "blank", "pair", "rule", or for a text "meaning", "phrase" or "rest".

    A combination of numbers is a "pair". A text's phrases past the strongest 1,000 are in its "rest".
    """

    name: str
    kind: str
    value: str | None  # The cell or the phrase.
    log_score: Mapping[Label, float]


@dataclass(frozen=True)
class Explanation(Result):
    """Why a row got its class. `print` it to see the reasons.

    The terms add up to the log posterior, but for a constant. In a textbook model they add up to the log joint.
    `exact` is None unless the model is a textbook one, the row's cells are categories and words, and no number passes
    4,000 digits.
    """

    prediction: Label | None  # None below the minimum probability, or if every class is impossible.
    posterior: Mapping[Label, float]  # All 0 if every class is impossible.
    log_joint: Mapping[Label, float]
    log_evidence: float
    terms: list[Term] = field(repr=False)
    exact: Mapping[str, Any] | None  # The joint, the evidence and the posterior as "a/b", if they are fractions.
    expected_cost: Mapping[Label, float] | None  # The cost to expect from predicting each class, if costs were given.
    missing: list[str]
    unseen: Mapping[str, list[str]]  # Each column's value, or words, that the model never saw.
    unusual: list[str]  # A sentence for each way in which the row is unlike those learned.
    _contributions: Contributions = field(repr=False, compare=False)
    _headline: str = field(repr=False, compare=False)
    _working: list[Block] = field(repr=False, compare=False)

    def _blocks(self) -> list[Block]:
        return [headline(self._headline), *self._working]

    def plot(self, path: PathLike) -> None:
        """Draws the evidence for and against to a .svg or .png file."""
        from pusu.display.pictures import save_picture
        from pusu.explain.chart import explanation_chart

        with language(self._lang):
            save_picture(explanation_chart(self._contributions, self._headline), path)
