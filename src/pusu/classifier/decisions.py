"""From scores to the posterior, and from the posterior to a decision."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypedDict

import numpy as np

from pusu.base.errors import PusuError, did_you_mean, listed, option
from pusu.base.jit import kernel, numpy_fallback_for
from pusu.base.quantities import to_fraction
from pusu.base.translation import tr
from pusu.classifier.calibration import Calibration
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import Counts
from pusu.data.batch import Batch
from pusu.stats.arrays import Floats, Ints

Number = float | str | Fraction
_ASSIGNMENT = re.compile(r"\s*(.+?)[=＝]([\d\s.。/／%％eE+-]+)(?:[,，、;；]\s*|$)")


class DecisionOptions(TypedDict, total=False):
    prior: Mapping[Any, Number] | str | None  # A string is "balanced", or such as "A=0.3,B=0.7".
    cost: Mapping[tuple[Any, Any], Number] | None
    min_probability: Number | None
    accuracy: Number | None
    leave_one_out: bool
    positive: Any
    threshold: Number | None


class ServeOptions(DecisionOptions, total=False):
    """The decision options, and two that add fields to each prediction, as they do in `predict_frame`."""

    coverage: Number | None
    novelty: bool


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """The user's options for deciding, checked against a model's classes."""

    exact_prior: tuple[Fraction, ...] | None = None
    cost: Mapping[tuple[int, int], float] | None = None  # (True class, predicted class): where it isn't 0 or 1.
    min_probability: float = 0.0
    leave_one_out: bool = False
    positive: int | None = None  # The index of the class that is set against the rest.
    threshold: float | None = None  # That class is predicted from this probability up, and never below it.
    accuracy: float | None = None  # What `min_probability` is chosen for, on labelled rows or from the calibration.

    @classmethod
    def of(cls, counts: Counts, options: DecisionOptions) -> "DecisionRule":
        prior, cost, minimum = options.get("prior"), options.get("cost"), options.get("min_probability")
        positive, threshold = options.get("positive"), options.get("threshold")
        if threshold is not None and positive is None:
            raise needs_positive("threshold", counts)
        if (accuracy := options.get("accuracy")) is not None and minimum is not None:
            raise PusuError(
                tr(
                    "{accuracy} chooses the minimum probability, so leave out {minimum}.",
                    accuracy=option("accuracy"),
                    minimum=option("min_probability"),
                )
            )
        return cls(
            _prior(counts, prior) if prior is not None and _given(prior) else None,
            _cost(counts.classes, cost) if cost is not None and _given(cost) else None,
            probability_option(minimum, "min_probability") if minimum else 0.0,
            bool(options.get("leave_one_out")),
            None if positive is None else counts.classes.index(positive, option("positive")),
            None if threshold is None else probability_option(threshold, "threshold"),
            None if accuracy is None else target_rate_option(accuracy, "accuracy"),
        )

    @classmethod
    def deployed(cls, classifier: Classifier, options: DecisionOptions) -> "DecisionRule":
        """The rule for a model that is served or exported, which takes no reading options and no `leave_one_out`."""
        known = [name for name in DecisionOptions.__annotations__ if name != "leave_one_out"]
        for name in (name for name, value in options.items() if name not in known and value is not None):
            message = tr('there is no option "{name}" here.{suggestion} Decision options: {options}')
            raise PusuError(message.format(name=name, suggestion=did_you_mean(name, known), options=listed(known)))
        return cls.of(classifier.counts, options).calibrated(classifier)

    def for_predicting(self) -> "DecisionRule":
        """Returns this rule, after checking that a positive class comes with a threshold."""
        if self.positive is not None and self.threshold is None:
            raise PusuError(
                tr(
                    "{positive} has no effect on predictions unless you also give {threshold}. To find a good "
                    "threshold, evaluate labelled rows with {recall} or {precision}.",
                    **{name: option(name) for name in ("positive", "threshold", "recall", "precision")},
                )
            )
        return self

    def calibrated(self, classifier: Classifier) -> "DecisionRule":
        """This rule with the minimum probability that reached its `accuracy`, if it has one, on held-out rows."""
        if self.accuracy is None:
            return self
        for name in (name for name, given in self._overrides.items() if given):
            raise PusuError(
                tr(
                    "{accuracy} was calibrated in training without {other}, so the two can't be combined here. "
                    "Evaluate labelled rows with both options, and then predict with the {minimum} that the "
                    "evaluation reports.",
                    other=option(name),
                    accuracy=option("accuracy"),
                    minimum=option("min_probability"),
                )
            )
        minimum = Calibration.needed_for("accuracy", classifier).min_probability(self.accuracy)
        return replace(self, min_probability=minimum)

    @property
    def _overrides(self) -> dict[str, bool]:
        """Which of the options that change a prediction are given."""
        return {"prior": bool(self.exact_prior), "cost": bool(self.cost), "threshold": self.threshold is not None}

    @property
    def prior(self) -> Floats | None:
        return None if self.exact_prior is None else np.array(self.exact_prior, float)

    def expected_cost(self, posterior: Floats) -> Floats:
        """The expected cost of predicting each class, as rows × classes."""
        expected = 1 - posterior
        for predicted in {predicted for _, predicted in self.cost or {}}:
            # Summed afresh: as a change to 1 − posterior, a small cost would be lost in the rounding.
            costs = [(self.cost or {}).get((true, predicted), true != predicted) for true in range(posterior.shape[1])]
            expected[:, predicted] = posterior @ np.array(costs, float)
        return expected

    def decide(self, posterior: Floats) -> Ints:
        """Each row's predicted class, or −1 for none. A tie, within rounding error, goes to the first class."""
        utility = -self.expected_cost(posterior) if self.cost else posterior
        if self.positive is not None and self.threshold is not None:
            utility = utility.copy()
            utility[:, self.positive] = -1e305  # Finite, for the tolerance of a tie, and below any cost.
        chosen = np.empty(len(posterior), np.int64)
        _argmax_first(utility, chosen)
        if self.min_probability:
            chosen[posterior[np.arange(len(chosen)), chosen] < lowest_flagged(self.min_probability)] = -1
        if self.positive is not None and self.threshold is not None:
            chosen[posterior[:, self.positive] >= lowest_flagged(self.threshold)] = self.positive
        return chosen


def class_of_interest(classifier: Classifier, decision: DecisionRule) -> int | None:
    """The class that the user named as positive, or else the rarer of two. None among more classes."""
    sizes = classifier.counts.sizes
    return int(sizes[1] <= sizes[0]) if decision.positive is None and len(sizes) == 2 else decision.positive


def lowest_flagged(threshold: Any) -> Any:
    """The lowest probability that counts as meeting a threshold, allowing for rounding error."""
    return threshold * (1 - 1e-12)


def probability_option(value: Number, name: str) -> float:
    """Parses the option `name` as a probability from 0 to 1."""
    return float(_number(value, option(name), 1))


def target_rate_option(value: Number, name: str) -> float:
    """Parses an option such as `recall` as a rate above 0 and at most 1."""
    if not (share := probability_option(value, name)):
        raise PusuError(tr("{option} takes a number above 0, such as 0.8 or 80%.", option=option(name)))
    return share


def needs_positive(name: str, counts: Counts) -> PusuError:
    rarest = counts.classes.labels[int(counts.sizes.argmin())]
    message = tr("{option} needs a positive class. Name one, as in {example}.")
    return PusuError(message.format(option=option(name), example=option("positive", str(rarest))))


def normalised(scores: Floats) -> tuple[Floats, Floats]:
    """The softmax of log scores, and the log of each row's normaliser. A row with no possible class is all 0."""
    shifted, highest = np.empty_like(scores), np.empty(len(scores))
    _subtract_max(scores, shifted, highest)
    np.exp(shifted, out=shifted)
    totals = np.einsum("nk->n", shifted).clip(min=1)
    shifted /= totals[:, None]
    return shifted, highest + np.log(totals)


def posterior_of(scores: Floats, batch: Batch) -> Floats:
    """The softmax of the scores. Raises an error that names the row if it has no possible class."""
    posterior, log_total = normalised(scores)
    for row in np.flatnonzero(log_total == -np.inf)[:1]:
        raise PusuError(
            tr(
                "{place}: every class has probability 0 for this row, because each has a count or a prior of 0. Train "
                "with {smoothing} above 0, and give every class a prior above 0.",
                place=batch.place(int(row)),
                smoothing=option("smoothing"),
            )
        )
    return posterior


def _given(value: object) -> bool:
    """Whether an option was given. An empty dict wasn't, and an array was, so that it gets a clear error."""
    return not isinstance(value, Mapping) or len(value) > 0


def _number(value: Number, name: str, maximum: float = np.inf) -> Fraction:
    """Parses a decimal, a fraction or a percentage."""
    written = str(value).strip()
    try:
        number = to_fraction(value, name)
    except PusuError:
        message = tr('{option} takes a number, such as 0.25, 1/4 or 25%, not "{value}".')
        raise PusuError(message.format(option=name, value=written)) from None
    if not 0 <= number <= min(maximum, 1e300):
        if maximum == 1:
            message = tr("{option} takes a number from 0 to 1, not {value}. A percentage needs its % sign.")
        else:
            message = tr("{option} takes a number that is 0 or more, not {value}.")
        raise PusuError(message.format(option=name, value=written))
    return number


def _prior(counts: Counts, asked: Mapping[Any, Number] | str) -> tuple[Fraction, ...]:
    """Parses the prior. Classes that aren't named share the remainder, in proportion to their sizes."""
    classes = counts.classes
    if isinstance(asked, str) and "=" in asked:
        asked = dict([asked.rpartition("=")[::2]])
    if not isinstance(asked, Mapping):
        if str(asked) != "balanced":
            raise PusuError(
                tr('{option} takes CLASS=P or "balanced", not "{value}".', option=option("prior"), value=asked)
            )
        return (Fraction(1, len(classes)),) * len(classes)
    pairs = list(_split_lists(asked, classes))
    given = {classes.index(label, option("prior")): _number(p, option("prior"), 1) for label, p in pairs}
    if len(given) < len(pairs):
        message = tr("{option} names a class twice, among {classes}. Give it once.")
        raise PusuError(message.format(option=option("prior"), classes=listed(label for label, _ in pairs)))
    others = {k: Fraction(size) for k, size in enumerate(counts.sizes.tolist()) if k not in given}
    named, rest = sum(given.values(), Fraction()), sum(others.values(), Fraction())
    if named > 1.001 or (not others and named < 0.99):
        message = tr("the probabilities in {option} add up to {total:g}, but they must add up to 1.")
        raise PusuError(message.format(option=option("prior"), total=float(named)))
    given |= {k: size / rest * max(1 - named, Fraction()) for k, size in others.items()}
    whole = sum(given.values())
    return tuple(given[k] / whole for k in range(len(classes)))


def _split_lists(asked: Mapping[Any, Number], classes: Classes) -> Iterator[tuple[Any, Number]]:
    """Yields (class, probability) pairs, splitting any lists such as `A=0.3,B=0.7`.

    The command line cuts that at its last `=`, so it arrives as the class `A=0.3,B`.
    """
    for label, p in asked.items():
        start = 0
        if isinstance(label, str) and classes.find([label.strip()])[0] < 0:
            while (pair := _ASSIGNMENT.match(label, start)) and pair.end() < len(label):
                yield pair[1], pair[2]
                start = pair.end()
        yield label[start:] if start else label, p


def _cost(classes: Classes, asked: Mapping[tuple[Any, Any], Number]) -> dict[tuple[int, int], float]:
    if not isinstance(asked, Mapping) or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in asked):
        raise PusuError(tr("cost takes a dict such as {example}.", example='{("true class", "predicted class"): 5}'))
    return {
        (classes.index(true, option("cost")), classes.index(predicted, option("cost"))): float(
            _number(cost, option("cost"))
        )
        for (true, predicted), cost in asked.items()
    }


@kernel
def _subtract_max(scores: Floats, shifted: Floats, highest: Floats) -> None:
    for row in range(len(scores)):
        best = -np.inf
        for k in range(scores.shape[1]):
            best = max(best, scores[row, k])
        highest[row] = best
        for k in range(scores.shape[1]):
            shifted[row, k] = scores[row, k] - best if best > -np.inf else best


@numpy_fallback_for(_subtract_max)
def _subtract_max_in_numpy(scores: Floats, shifted: Floats, highest: Floats) -> None:
    np.fmax.reduce(scores, axis=1, initial=-np.inf, out=highest)
    np.subtract(scores, highest[:, None], out=shifted)
    shifted[highest == -np.inf] = -np.inf


@kernel
def _argmax_first(utility: Floats, chosen: Ints) -> None:
    for row in range(len(utility)):
        best = 0
        for k in range(1, utility.shape[1]):
            if utility[row, k] > utility[row, best] + 1e-12 * abs(utility[row, best]):
                best = k
        chosen[row] = best


@numpy_fallback_for(_argmax_first)
def _argmax_first_in_numpy(utility: Floats, chosen: Ints) -> None:
    best, chosen[:] = utility[:, 0], 0
    for k in range(1, utility.shape[1]):
        better = utility[:, k] > best + 1e-12 * np.abs(best)
        best, chosen[better] = np.where(better, utility[:, k], best), k
