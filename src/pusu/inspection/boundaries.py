"""The thresholds at which one number, by itself, changes the model's prediction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from pusu.base.parallel import even_slices
from pusu.classifier.classifier import SCORES_AT_ONCE, Classifier
from pusu.classifier.decisions import DecisionRule, normalised
from pusu.inspection.inspection import DecisionRange
from pusu.inspection.profiles import Profile, synthetic_batch
from pusu.stats.arrays import Floats, Ints

MAX_RANGES = 6  # Those with the most rows.
SUBDIVISIONS, ROUNDS = 16, 4  # A flip is located to 1/16⁴ of the distance between two points.


def decision_ranges(
    classifier: Classifier, profiles: Sequence[Profile], decision: DecisionRule
) -> list[list[DecisionRange]]:
    """For each ordered column, the ranges of values that give the same prediction."""
    if not profiles:
        return []
    decide = partial(_predict_cells, classifier, profiles, replace(decision, min_probability=0.0))
    decisions = decide([profile.points.cells for profile in profiles])
    runs = [_runs(profile, decided) for profile, decided in zip(profiles, decisions, strict=True)]
    # A flip is named by the first point after it.
    flips = [np.setdiff1d(each, [0, len(decided)]) for each, decided in zip(runs, decisions, strict=True)]
    places = _locate_thresholds(decide, profiles, decisions, flips)
    found = []
    for profile, decided, own, *ends in zip(profiles, decisions, runs, flips, places, strict=True):
        at = dict(zip(*(each.tolist() for each in ends), strict=True))
        labels, shares = classifier.classes.labels, profile.shares
        found.append(
            [DecisionRange(at.get(a), at.get(b), labels[decided[a]], min(float(shares[a:b].sum()), 1)) for a, b in own]
        )
    return found


def _predict_cells(
    classifier: Classifier, profiles: Sequence[Profile], decision: DecisionRule, cells: list[pl.Series]
) -> list[Ints]:
    """The decision for each cell of each column, in a row of its own."""
    columns, ends = [profile.feature.spec.column for profile in profiles], np.cumsum([len(own) for own in cells])
    scores: Iterable[Floats]
    if classifier.weights is None:  # Missing columns add nothing to the joint, so they are not scored.
        scores = (
            profile.log_joint(classifier, own, decision.prior) for profile, own in zip(profiles, cells, strict=True)
        )
    else:
        staggered = [pl.concat([own.clear(int(end) - len(own)), own]) for own, end in zip(cells, ends, strict=True)]
        chunks = (
            synthetic_batch(classifier, {column: own[span] for column, own in zip(columns, staggered, strict=True)})
            for span in even_slices(int(ends[-1]), SCORES_AT_ONCE // len(classifier.classes))
        )
        scores = (classifier.scores(chunk, prior=decision.prior) for chunk in chunks)
    return np.split(np.concatenate([decision.decide(normalised(each)[0]) for each in scores]), ends[:-1])


def _runs(profile: Profile, decided: Ints) -> list[tuple[int, int]]:
    """The start and stop of each run of points with one decision, for the runs with the most rows."""
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(decided)) + 1, [len(decided)]])
    shares = np.add.reduceat(profile.shares, bounds[:-1])
    largest = np.sort(np.argsort(-shares, kind="stable")[:MAX_RANGES])
    return [(int(bounds[run]), int(bounds[run + 1])) for run in largest]


def _locate_thresholds(
    decide: Callable[[list[pl.Series]], list[Ints]],
    profiles: Sequence[Profile],
    decisions: list[Ints],
    flips: list[Ints],
) -> list[Floats]:
    """For each flip, the lowest number that gets the decision after it. A category has nothing between its values."""
    numbers = [np.asarray(profile.points.numbers) for profile in profiles]
    intervals = [np.column_stack([own[at - 1], own[at]]) for own, at in zip(numbers, flips, strict=True)]
    sought = [profile.points.names is None and len(at) > 0 for profile, at in zip(profiles, flips, strict=True)]
    for _ in range(ROUNDS * any(sought)):
        tried = [
            _steps(profile, interval[: len(interval) * wanted])
            for profile, interval, wanted in zip(profiles, intervals, sought, strict=True)
        ]
        scored = decide([p.points.cells_at(steps[:, 1:].ravel()) for p, steps in zip(profiles, tried, strict=True)])
        for index in np.flatnonzero(sought):
            after = scored[index].reshape(-1, SUBDIVISIONS) == decisions[index][flips[index], None]
            first = np.where(after.any(axis=1), after.argmax(axis=1), SUBDIVISIONS - 1)
            intervals[index] = np.take_along_axis(tried[index], first[:, None] + [0, 1], axis=1)
    return [
        np.array([_shortest_decimal(*ends) for ends in interval])
        if wanted and not profile.points.discrete
        else interval[:, 1]
        for profile, interval, wanted in zip(profiles, intervals, sought, strict=True)
    ]


def _steps(profile: Profile, intervals: Floats) -> Floats:
    steps: Floats = np.linspace(intervals[:, 0], intervals[:, 1], SUBDIVISIONS + 1, axis=1)
    return np.ceil(steps) if profile.points.discrete else steps


def _shortest_decimal(low: float, high: float) -> float:
    """The number with the fewest digits between two, give or take their distance."""
    slack = high - low
    if low - slack <= 0 <= high + slack:
        return 0.0
    rounded = (float(f"{high:.{digits}g}") for digits in range(1, 18))
    return next(number for number in rounded if low - slack <= number <= high + slack)
