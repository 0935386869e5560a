"""The values, words and rules that best separate a class from the rest.

All are ranked by merit = log odds × √(frequency in the class). Log odds alone would put rare values first, and
frequency alone "the".
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from pusu.classifier.classifier import Classifier
from pusu.inspection.inspection import TopRule, TopValue, TopWord
from pusu.inspection.profiles import MAX_LOG_ODDS, Profile
from pusu.kinds.descriptions import interval_name
from pusu.kinds.kind import Kind
from pusu.stats.arrays import Floats, Ints, as_count, ratio

MIN_ODDS = 1.1
MIN_RELATIVE_MERIT = 0.05  # As a share of the merit of the class's best word.
RANGES = 32  # A column of numbers is cut into this many quantile bins. A candidate range is any run of them.
VALUES_PER_COLUMN = 2  # How many values of one column are listed for one class, unless there is room for more.


def top_values(profiles: Iterable[Profile], classes: int, top: int) -> list[list[TopValue]]:
    """Each class's `top` strongest values."""
    found: list[list[tuple[bool, float, TopValue]]] = [[] for _ in range(classes)]
    for profile in profiles:
        for k, place, merit, value in _values(profile, top):
            found[k].append((place >= VALUES_PER_COLUMN, -round(merit, 9), value))
    chosen = (sorted(each, key=lambda entry: entry[:2])[:top] for each in found)
    return [[value for *_, value in sorted(each, key=lambda entry: entry[1])] for each in chosen]


def _values(profile: Profile, top: int) -> Iterator[tuple[int, int, float, TopValue]]:
    """Each candidate's class, its place among the column's own, and its merit."""
    points, names, sizes = profile.points, profile.points.names, profile.feature.sizes
    if names is not None:
        rows, log_odds = points.rows, profile.log_odds
    else:
        lows, highs = _ranges(profile.shares)
        rows = _between(points.rows, lows, highs)
        # The mean of the probabilities, and not of their logs, so that a far tail doesn't dominate a range.
        shares = profile.shares[:, None]
        posterior = ratio(_between(shares * profile.posterior, lows, highs), _between(shares, lows, highs)).clip(
            1e-9, 1 - 1e-9
        )
        log_odds, top = np.log(posterior / (1 - posterior) * (sizes.sum() - sizes) / sizes), 1
    inside, outside = ratio(rows, sizes), ratio(rows.sum(axis=1, keepdims=True) - rows, sizes.sum() - sizes)
    merit = log_odds.clip(max=8) * np.sqrt(inside.clip(min=0)) * (log_odds >= np.log(MIN_ODDS)) * (inside > outside)
    for (place, k), best in np.ndenumerate(np.argsort(-merit.round(9), axis=0, kind="stable")[:top]):
        if merit[best, k] > 0:
            name = names[best] if names is not None else _range_name(profile, lows[best], highs[best])
            odds = float(np.exp(log_odds[best, k])) if log_odds[best, k] < MAX_LOG_ODDS else np.inf
            shown = float(inside[best, k]), max(float(outside[best, k]), 0.0), odds
            yield k, place, merit[best, k], TopValue(profile.name, name, *shown)


def _ranges(shares: Floats) -> tuple[Ints, Ints]:
    """The start and stop of every run of quantile bins. A point with many rows fills one bin at most."""
    capped = np.minimum(shares, 1 / RANGES)
    parts = ((np.cumsum(capped) - capped / 2) / capped.sum() * RANGES).astype(int).clip(max=RANGES - 1)
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(parts)) + 1, [len(shares)]])
    lows, highs = np.triu_indices(len(bounds), 1)
    return bounds[lows], bounds[highs]


def _between(values: Floats, lows: Ints, highs: Ints) -> Floats:
    sums: Floats = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
    return sums[highs] - sums[lows]


def _range_name(profile: Profile, low: int, high: int) -> str:
    starts = profile.points.starts
    assert starts is not None and profile.points.numbers is not None
    if high == low + 1 and 0 < low < len(starts) - 1 and starts[low] == profile.points.numbers[low]:
        return profile.written(float(starts[low]))  # One number, which is its own mean.
    ends = (profile.written(float(starts[index])) if 0 < index < len(starts) else None for index in (low, high))
    return interval_name(*ends)


def top_rules(classifier: Classifier, profiles: Iterable[Profile], top: int) -> list[TopRule]:
    """The `top` strongest rules, each with the class that it favours most. Equal rules of several trees are summed."""
    rows, log_odds, labels = dict[str, Floats](), defaultdict[str, Any](float), classifier.classes.labels
    for profile in profiles:
        for rule, own, evidence in zip(profile.points.names or [], profile.points.rows, profile.log_odds, strict=True):
            rows[rule] = own
            log_odds[rule] += evidence
    found = []
    for rule, own in rows.items():
        merit = log_odds[rule] * np.sqrt(own / classifier.counts.sizes) * (log_odds[rule] >= np.log(MIN_ODDS))
        if merit[k := int(merit.argmax())] > 0:
            figures = as_count(own.sum()), float(own[k] / own.sum()), float(np.exp(log_odds[rule][k]))
            found.append((-merit[k], TopRule(rule, labels[k], *figures)))
    return [rule for _, rule in sorted(found, key=lambda entry: entry[0])[:top]]


def top_words(classifier: Classifier, features: Iterable[Kind], top: int) -> list[list[TopWord]]:
    """Each class's `top` strongest words."""
    frames = [feature.top_words(top).with_columns(column=pl.lit(feature.name)) for feature in features]
    found: list[list[TopWord]] = [[] for _ in classifier.classes.names]
    if frames:
        ranked = pl.concat(frames).sort("merit", "word", "column", descending=[True, False, False])
        ranked = ranked.filter(pl.col("merit") >= MIN_RELATIVE_MERIT * pl.col("merit").max().over("class"))
        for k, *word in ranked.group_by("class").head(top).select("class", "column", "word", "lift").iter_rows():
            found[k].append(TopWord(*word))
    return found
