"""For many rows at once: the cells and words that most favour each row's class over the runner-up."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.jit import kernel, numpy_fallback_for
from pusu.classifier.classifier import Classifier
from pusu.classifier.scoring import ScoredBatch
from pusu.data.batch import Batch
from pusu.kinds.cells import Ranges
from pusu.kinds.chunks import chunks
from pusu.kinds.descriptions import Phrases, interval_name, without_row
from pusu.kinds.kind import Feature, Kind
from pusu.kinds.text.margins import Margins, has_margins, margins
from pusu.stats.arrays import Floats, Ints
from pusu.stats.grid import quantile_cuts
from pusu.stats.targets import Targets

NEGLIGIBLE = 1e-9  # Nats. Anything smaller is rounding error.
PHRASE_SCORES = 1 << 21  # A text has about a token for each byte, and each token a score for each class.
SIMILAR_RANGES, MIN_SIMILAR_ROWS = 10, 30  # A number is compared with those in its decile, or in a wider range.
EDGE_SLACK = 0.02  # The share of a column's distinct numbers that rounding may move across the end of such a range.


class SimilarRows(NamedTuple):
    """The learned rows that are like one row in one feature."""

    name: str  # What they have in common, such as "45 to <60".
    counts: Floats  # In each class.
    totals: Floats  # All the learned rows, in each class.
    expected: bool = False  # Whether the counts are those that a fitted distribution expects.


def similar_rows(feature: Feature, batch: Batch, loo: Targets | None = None) -> SimilarRows | None:
    """The training rows that are like the batch's one row in this feature.

    None if the feature is not a table, or if the row is in none of its cells.
    """
    cells = feature.cells
    if not cells.size or (cell := feature.find(batch, loo))[0] < 0:
        return None
    if isinstance(cells, Ranges) and cells.ordered:
        name, counts = _similar_numbers(feature, cells, float(cells.variable.read(batch)[0]))
    else:
        name, counts = cells.names[cell[0]], feature.counts_at(cell)[0]
    return SimilarRows(name, without_row(counts, loo), without_row(feature.sizes, loo), feature.is_approximate)


def _similar_numbers(feature: Feature, cells: Ranges, number: float) -> tuple[str, Floats]:
    rows, cuts = feature.cell_rows, list(range(cells.size - 1))
    if not cells.given:
        ends, cuts, start = np.cumsum(rows), [], 0.0
        for cut in quantile_cuts(rows, int(np.clip(rows.sum() // MIN_SIMILAR_ROWS, 2, SIMILAR_RANGES))):
            if min(ends[cut] - start, ends[-1] - ends[cut]) >= min(MIN_SIMILAR_ROWS, ends[-1] / 4):
                cuts.append(cut)
                start = ends[cut]
    edges = cells.round_edges(np.array(cuts, int), EDGE_SLACK)
    place = int(np.searchsorted(edges, number, "right"))
    low, high = [-np.inf, *edges, np.inf][place : place + 2]
    name = interval_name(*(cells.variable.written(end) if np.isfinite(end) else None for end in (low, high)))
    if cells.learned is not None and not cells.given:
        inside = cells.learned[(cells.learned >= low) & (cells.learned < high)]
        if len(inside) == 1 and np.isclose(inside[0], number, rtol=1e-9, atol=0):
            name = cells.variable.written(number)
    return name, feature.counts_between(edges)[place]


def weighted_phrases(classifier: Classifier, text: Kind, batch: Batch, loo: Targets | None) -> Phrases:
    """What each phrase adds to the scores."""
    phrases = text.phrases(batch, loo, textbook=classifier.weights is None)
    if classifier.weights is None:
        return phrases
    weights = classifier.weights_of[text][0]
    return phrases._replace(table=(phrases.table - phrases.table.mean(axis=1, keepdims=True)) * weights)


def runner_up(scores: Floats, chosen: Ints) -> Ints:
    """Each row's likeliest other class, even if that is impossible. With one class, it is that class."""
    others = scores.clip(min=-np.finfo(float).max)
    others[np.arange(len(chosen)), chosen] = -np.inf
    return others.argmax(axis=1)


def strongest_reasons(
    scored: ScoredBatch, scores: Floats, chosen: Ints, count: int, against: Ints | None = None
) -> list[pl.Series]:
    """Each row's `count` strongest reasons, as columns. They are null where a row has fewer, or has no prediction.

    They favour the chosen class over the runner-up, or over the class that `against` gives for the row.
    """
    classifier, batch = scored.classifier, scored.batch
    sides = np.column_stack([chosen, runner_up(scores, chosen) if against is None else against])
    sides[chosen < 0] = 0  # Nothing favours a class over itself.
    sides %= len(classifier.classes)
    # A reason is known by a number: its feature's place in `features`, or its phrase's place after those.
    log_odds, numbers = np.full((batch.rows, count), NEGLIGIBLE), np.full((batch.rows, count), -1)
    features: list[Feature] = []
    if not all(feature.is_text for feature in classifier.features):
        every = np.arange(batch.rows)
        for feature, (cells, table) in classifier.evidence(batch, scored.loo):
            if not feature.is_text:
                _keep_strongest(every, _differences(table, cells, sides), len(features), 0, log_odds, numbers)
                features.append(feature)

    spellings, first = [pl.Series(dtype=pl.String)], len(features)
    for words, part, phrases in _margins(scored, sides):
        _keep_strongest(phrases.rows, phrases.log_odds, first, 1, log_odds[part], numbers[part])
        is_new = numbers[part] >= first
        names = phrases.names(numbers[part][is_new] - first)
        numbers[part][is_new] = first + np.arange(len(names))
        spellings.append(names if len(classifier.columns) == 1 else f"{words.name}: " + names)
        first += len(names)

    written = _written(numbers.T.ravel(), features, pl.concat(spellings), scored, sides[:, 0])
    return [written.slice(place * batch.rows, batch.rows) for place in range(count)]


def _margins(scored: ScoredBatch, sides: Ints) -> Iterator[tuple[Kind, slice, Margins]]:
    classifier, batch, loo = scored.classifier, scored.batch, scored.loo
    for words in (column for column in classifier.columns if column.is_text):
        if loo is None and has_margins(words, batch, classifier.weights is None):
            weights = classifier.weights_of[words][0] if classifier.weights else None
            yield words, slice(0, batch.rows), margins(words, batch, sides, weights)
            continue
        for part in chunks(batch, [words.spec.column], text_bytes=PHRASE_SCORES // len(classifier.classes)):
            rows, names, _, _, table, _ = weighted_phrases(classifier, words, batch.slice(part), loo and loo[part])
            yield words, part, Margins(rows, _differences(table, np.arange(len(rows)), sides[part][rows]), names.gather)


def _differences(table: Floats, lines: Ints, sides: Ints) -> Floats:
    """One side's score less the other's, in these lines of a table. The line −1 gives 0."""
    if not len(table):
        return np.zeros(len(lines))
    starts = lines * np.int64(table.shape[1])
    with np.errstate(invalid="ignore"):
        return np.where(lines >= 0, table.take(starts + sides[:, 0]) - table.take(starts + sides[:, 1]), 0.0)


def _written(
    numbers: Ints, features: list[Feature], phrases: pl.Series, scored: ScoredBatch, chosen: Ints
) -> pl.Series:
    """The text of the reasons with these numbers, which are every row's first, then every row's second, and so on."""
    groups = (numbers + 1).clip(max=len(features) + 1).astype(np.min_scalar_type(len(features) + 1))
    order = np.argsort(groups, kind="stable")
    none, *cells, words = np.split(order, np.cumsum(np.bincount(groups, minlength=len(features) + 2))[:-1])
    parts = [pl.Series(dtype=pl.String).extend_constant(None, len(none))]
    for feature, places in zip(features, cells, strict=True):
        rows = places % scored.batch.rows
        if len(rows) and feature is scored.classifier.forest:
            parts.append(scored.classifier.forest_rules.written(scored.batch.take(rows), chosen[rows]))
        elif len(rows):
            values, prefix = feature.cells.written(scored.batch, rows), f"{feature.name}="
            parts.append(values if feature.term_kind == "rule" else (prefix + values).fill_null(feature.name))
    parts.append(phrases.gather(numbers[words] - len(features)))
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return pl.concat(parts, rechunk=True).gather(back)


@kernel
def _keep_strongest(rows: Ints, margins: Floats, first: int, step: int, log_odds: Floats, numbers: Ints) -> None:
    """Top-k by insertion sort: `log_odds` and `numbers` are rows × reasons, strongest first.

    Candidate i is for the row `rows[i]`, and has the number `first + i · step`.
    """
    for candidate in range(len(rows)):
        row, margin, place = rows[candidate], margins[candidate], log_odds.shape[1] - 1
        if margin > log_odds[row, place]:
            while place > 0 and margin > log_odds[row, place - 1]:
                log_odds[row, place], numbers[row, place] = log_odds[row, place - 1], numbers[row, place - 1]
                place -= 1
            log_odds[row, place], numbers[row, place] = margin, first + candidate * step


@numpy_fallback_for(_keep_strongest)
def _keep_strongest_in_numpy(
    rows: Ints, margins: Floats, first: int, step: int, log_odds: Floats, numbers: Ints
) -> None:
    strong, (size, count) = np.flatnonzero(margins > log_odds[rows, -1]), log_odds.shape
    rows = np.append(np.repeat(np.arange(size), count), rows[strong])
    margins, every = np.append(log_odds, margins[strong]), np.append(numbers, first + strong * step)
    order = np.lexsort((-margins, rows))
    kept = order[np.searchsorted(rows[order], np.arange(size))[:, None] + np.arange(count)]
    log_odds[:], numbers[:] = margins[kept], every[kept]
