"""The values, words and rules that best separate a class from the rest.

All are ranked by merit = log odds × √(frequency in the class). Log odds alone would put rare values first, and
frequency alone "the".
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from pusu.classifier.classifier import Classifier
from pusu.inspection.inspection import TopRule, TopValue, TopWord
from pusu.inspection.profiles import MAX_LOG_ODDS, Profile
from pusu.kinds.descriptions import interval_name
from pusu.kinds.forest_rules import ForestRules, rule_log_odds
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


def top_rules(classifier: Classifier, columns: set[str], top: int) -> list[TopRule]:
    """The strongest rules that ask about any of these columns, each for the class that it favours most."""
    found, sizes = [], classifier.counts.sizes
    for feature in classifier.features:
        if feature is classifier.forest:
            found += _forest_rules(classifier.forest_rules, columns, top)
        elif feature.term_kind == "rule" and columns & {*feature.spec.columns}:
            found += [(feature.cells.names[cell], feature.counts[cell]) for cell in feature.cells.order]
    rules, counts = list(dict(found)), np.array(list(dict(found).values())).reshape(-1, len(sizes))
    log_odds, top_rules = rule_log_odds(counts, sizes / sizes.sum()), []
    merit = log_odds * np.sqrt(counts / sizes) * (log_odds >= np.log(MIN_ODDS))
    for index in np.argsort(-merit.max(axis=1), kind="stable")[:top]:
        if merit[index, k := int(merit[index].argmax())] > 0:
            rows, odds = counts[index].sum(), float(np.exp(log_odds[index, k]))
            top_rules.append(
                TopRule(
                    rules[index], classifier.classes.labels[k], as_count(rows), float(counts[index, k] / rows), odds
                )
            )
    return top_rules


def _forest_rules(rules: ForestRules, columns: set[str], top: int) -> list[tuple[str, Floats]]:
    """Trees repeat each other with small changes. So no rule here has all the columns of another for its class."""
    merit = rules.strengths * np.sqrt(rules.counts / rules.forest.sizes)
    found: dict[tuple[int, frozenset[int]], int] = {}
    for node in np.argsort(-merit.max(axis=1).round(9), kind="stable")[: min(merit.any(axis=1).sum(), 2_000)].tolist():
        k, axes = int(merit[node].argmax()), frozenset(rules.conditions(node))
        is_new = not any(k == other_k and (axes <= other or other <= axes) for other_k, other in found)
        if is_new and any(rules.trees.axes[axis].column in columns for axis in axes):
            found[k, axes] = node
        if len(found) == top:
            break
    return [(rules.rule(node), rules.counts[node]) for node in found.values()]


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
