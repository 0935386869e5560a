"""Quantiles of a model's held-out predictions, which are kept for `accuracy`, `coverage` and `novelty`."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from pusu.base.errors import PusuError, option, warn
from pusu.base.formatting import format_count, percent
from pusu.base.translation import tr
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.history import History
from pusu.classifier.novelty import Novelty
from pusu.stats.arrays import Floats
from pusu.stats.survival import Survival

FINDING = "calibration"
MAX_SURPRISE = 1_000.0  # Nats. It stands for a probability of 0.
DOMINANT_SHARE = 0.9  # With a class this large, accuracy says little.
# The method of an estimate ends in one of these, if some rows came from the sheets of `review`.
WITH_REVIEWED, WITHOUT_REVIEWED = ", with rows that review chose", ", without the rows that review chose"
MAX_CHANGE = 0.1  # Warn that the calibration is out of date once this share of the rows has been learned or forgotten.


@dataclass(frozen=True)
class RareClass:
    """How well the second largest class is found, where the largest is so large that accuracy says little."""

    label: Label
    share: float
    recall: float
    recall_interval: tuple[float, float]  # 95%.
    precision: float | None  # None if it was never predicted.
    recall_in_top_tenth: float  # Among the tenth of the rows that have the highest probability of it.


class Calibration(NamedTuple):
    rows: float  # The effective number of held-out rows.
    model_rows: float  # How many rows the model had when it was calibrated.
    confidence: Survival  # The distribution of the likeliest class's probability.
    mistakes: Floats  # For each of its values, the share of all rows that are at or above it, and wrong.
    surprise: Survival  # The distribution of −ln P(true class), taken as 0 where that class is the likeliest.
    novelty: Novelty
    rare_class: RareClass | None
    largest_share: float | None  # The largest class's share of the rows less their copies, if many have copies.

    @classmethod
    def stored_in(cls, classifier: Classifier) -> "Calibration | None":
        stored = classifier.findings.get(FINDING)
        return cls.from_json(stored) if stored else None

    @classmethod
    def needed_for(cls, name: str, classifier: Classifier) -> "Calibration":
        """The calibration that the option `name` needs. Raises an error if there is none, and warns if it is old."""
        if (calibration := cls.stored_in(classifier)) is None:
            raise PusuError(
                tr(
                    "{option} needs calibration data, which training measures on held-out rows, and this model has "
                    "none. Train it again with this version of pusu, on at least 20 different rows and two classes.",
                    option=option(name),
                )
            )
        changed = max(History.of(classifier).changed_rows, abs(classifier.rows - calibration.model_rows))
        if changed >= MAX_CHANGE * calibration.model_rows:
            warn(
                tr(
                    "{option} was calibrated when the model was trained on {then} rows, and {changed} rows have been "
                    "learned or forgotten since. Train again to bring the calibration up to date.",
                    option=option(name),
                    then=format_count(calibration.model_rows),
                    changed=format_count(changed),
                )
            )
        return calibration

    def min_probability(self, accuracy: float) -> float:
        """The lowest minimum probability that reaches this accuracy, allowing for one more wrong row."""
        reached = 1 - (self.mistakes * self.rows + 1) / (self.confidence.shares * self.rows + 1)
        if not len(enough := np.flatnonzero(reached >= accuracy)):
            raise PusuError(
                tr(
                    "no minimum probability gave an accuracy of {accuracy} on the {rows} rows that training held out. "
                    "The highest accuracy that they support is {highest}. Ask for a lower accuracy, or train on more "
                    "rows.",
                    accuracy=percent(accuracy, trim=True),
                    rows=format_count(round(self.rows)),
                    highest=percent(np.floor(max(reached.max(), 0) * 1000) / 1000),
                )
            )
        return float(self.confidence.values[enough[0]]) if enough[0] else 0.0

    def lowest_covered(self, coverage: float) -> float:
        """The probability that a class needs to enter a prediction set with this coverage.

        The likeliest class is always in the set. This is split conformal prediction.
        """
        values, shares = self.surprise
        enough = np.flatnonzero(shares <= (1 - coverage) * (self.rows + 1) / self.rows)
        if values[0] == 0 and (len(values) == 1 or 1 in enough) and (1 - coverage) * (self.rows + 1) >= 1:
            return np.inf  # The likeliest class is right often enough.
        if len(enough) and values[enough[0]] < MAX_SURPRISE:
            return float(np.exp(-values[enough[0]]))
        warn(
            tr(
                "training held out only {rows} rows, which is too few to guarantee a coverage of {coverage}, so every "
                "class is listed. Ask for a lower coverage, or train on more rows.",
                rows=format_count(round(self.rows)),
                coverage=percent(coverage, trim=True),
            )
        )
        return 0.0

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "model_rows": self.model_rows,
            "confidence": self.confidence.to_json(),
            "mistakes": self.mistakes.round(8).tolist(),
            "surprise": self.surprise.to_json(),
            "novelty": self.novelty.to_json(),
            "rare_class": self.rare_class and astuple(self.rare_class),
            "largest_share": self.largest_share,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Calibration":
        confidence, rare_class = Survival.from_json(stored["confidence"]), None
        if stored["rare_class"]:
            label, share, recall, (low, high), precision, in_top = stored["rare_class"]
            interval = float(low), float(high)
            rare_class = RareClass(
                label,
                float(share),
                float(recall),
                interval,
                None if precision is None else float(precision),
                float(in_top),
            )
        return cls(
            max(float(stored["rows"]), 1.0),
            float(stored["model_rows"]),
            confidence,
            np.array(stored["mistakes"], float).reshape(confidence.shares.shape),
            Survival.from_json(stored["surprise"]),
            Novelty.from_json(stored["novelty"]),
            rare_class,
            float(stored["largest_share"]) if stored.get("largest_share") else None,
        )
