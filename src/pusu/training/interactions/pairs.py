"""Chooses the pairs of columns whose interaction lowers the validation loss most."""

from collections import Counter
from itertools import combinations

import numpy as np

from pusu.base.parallel import parallel_map
from pusu.kinds.axis import Axis
from pusu.kinds.cells import crossed_cells
from pusu.kinds.pair import Interaction, Pair
from pusu.stats.arrays import Floats
from pusu.stats.targets import Targets
from pusu.training.interactions.pair_screening import estimated_gains
from pusu.training.interactions.search import Search

MAX_PAIRS = 40
MIN_RELATIVE_GAIN = 0.001  # As a share of the log loss.
PAIRS_PER_ROUND = 5
MAX_AXES = 64  # On a wider table only the strongest columns are tried, so the cost doesn't follow their square.
SHORTLIST = 200  # How many candidates are kept after the first round.
TRIED_PER_ROUND, TRIED_PER_AXIS = 10, 2  # Those with the highest estimates have their gains worked out exactly.
MAX_CELLS_PER_ROW = 3  # For one pair, in all classes. A much emptier table is slow to try, and says little.
BLURS = (0.4, 0.0, 0.7)  # Pairs are ranked with the first, and those that are chosen take their best.

Axes = tuple[Axis, Axis]


def add_pairs(search: Search) -> None:
    axes = [axis for feature in search.strongest(search.model.features, MAX_AXES) if (axis := Axis.of(feature))]
    max_cells = max(2_000, MAX_CELLS_PER_ROW * search.sample.batch.rows) / len(search.model.classes)
    candidates = [(one, two) for one, two in combinations(axes, 2) if one.size * two.size <= max_cells]
    if not candidates:
        return
    terms, min_gain, room = _PairTerms(search, axes), _min_gain(search, len(candidates)), MAX_PAIRS
    while room and candidates:
        estimates = terms.estimated_gains(candidates)
        order = np.argsort(-estimates.round(3), kind="stable")[:SHORTLIST]
        candidates, promising = [candidates[index] for index in order], np.count_nonzero(estimates > min_gain / 2)
        # The estimates leave out single rows, so they flatter a pair that only tells groups or periods apart.
        tried = candidates[:promising]
        if not search.sample.splitter:
            tried = _spread_over_axes(tried, TRIED_PER_AXIS)[:TRIED_PER_ROUND]
        gains = terms.gains(tried)
        passed = [tried[index] for index in np.argsort(-gains, kind="stable") if gains[index] >= min_gain]
        best = _spread_over_axes(passed, 1)[: min(PAIRS_PER_ROUND, room)]
        if not best:
            break
        blurs, values = zip(*map(terms.with_best_blur, best), strict=True)
        search.add(list(map(Pair.spec_of, best, blurs)), np.stack(values))
        candidates = [pair for pair in candidates if pair not in best]
        room -= len(best)


def _min_gain(search: Search, candidates: int) -> float:
    """In nats. A pair must gain more than the best of so many would by chance, and enough to be worth a term."""
    return float(max(3.0, 1.5 * np.log(candidates), MIN_RELATIVE_GAIN * search.log_loss))


def _spread_over_axes(pairs: list[Axes], most: int) -> list[Axes]:
    """The pairs, with each axis used at most `most` times. Pairs that share an axis often say the same thing."""
    kept, uses = [], Counter[Axis]()
    for one, two in pairs:
        if uses[one] < most and uses[two] < most:
            kept.append((one, two))
            uses.update((one, two))
    return kept


class _PairTerms:
    """`Search.held_out_terms` for pairs, which are so many that each column is binned only once."""

    def __init__(self, search: Search, axes: list[Axis]) -> None:
        self.search, self.classes, self.folds = search, len(search.model.classes), search.validation.folds
        classes = search.sample.classes(search.model.spec, search.model.counts)
        self.targets = [Targets(classes, fold.sample_weights) for fold in self.folds]
        self.true_cells = [fold.loo.classes * fold.batch.rows + np.arange(fold.batch.rows) for fold in self.folds]
        self.bins = {
            axis: (bins := axis.cells.find(search.sample.batch), bins[search.validation.rows]) for axis in axes
        }
        self.places = {axis: index for index, axis in enumerate(axes)}
        self.validation_bins = np.stack([own + 1 for _, own in self.bins.values()]).astype(np.uint8)
        self.is_large = search.posterior.size > 30_000

    def estimated_gains(self, pairs: list[Axes]) -> Floats:
        places = np.array([(self.places[one], self.places[two]) for one, two in pairs])
        return estimated_gains(self.search, list(self.places), self.validation_bins, places, BLURS[0])

    def term(self, pair: Axes, blur: float) -> Floats:
        """A pair's held-out term, as classes × rows."""
        one, two = pair
        counted, tested = (crossed_cells(a, b, two.size) for a, b in zip(self.bins[one], self.bins[two], strict=True))
        parts = []
        for fold, targets, true_cells in zip(self.folds, self.targets, self.true_cells, strict=True):
            counts = targets.table(counted, one.size * two.size, self.classes)
            interaction = Interaction(counts.reshape(one.size, two.size, self.classes), pair, blur)
            table = np.vstack([interaction.table, np.zeros(self.classes)]).T.astype(np.float32, order="C")
            parts.append(table.take(tested[fold.span], axis=1, mode="wrap"))
            parts[-1].ravel()[true_cells] = interaction.loo_terms(tested[fold.span], fold.loo)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def gains(self, pairs: list[Axes]) -> Floats:
        return np.array(parallel_map(lambda pair: self._tried(pair, BLURS[0])[0], pairs, worthwhile=self.is_large))

    def with_best_blur(self, pair: Axes) -> tuple[float, Floats]:
        """A pair's best blur, and the term that it gives. Only a number's bins are blurred."""
        blurs = BLURS if any(axis.ordered for axis in pair) else BLURS[:1]
        tried = parallel_map(lambda blur: self._tried(pair, blur), blurs, worthwhile=self.is_large)
        best = int(np.argmax([gain for gain, _ in tried]))
        return blurs[best], tried[best][1]

    def _tried(self, pair: Axes, blur: float) -> tuple[float, Floats]:
        return self.search.gain(term := self.term(pair, blur)), term
