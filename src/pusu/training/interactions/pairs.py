"""Chooses the pairs of columns whose interaction lowers the validation loss most."""

from itertools import combinations

import numpy as np

from pusu.base.parallel import parallel_map
from pusu.kinds.axis import Axis
from pusu.kinds.cells import crossed_cells
from pusu.kinds.pair import Interaction, Pair
from pusu.stats.arrays import Floats
from pusu.stats.targets import Targets
from pusu.training.interactions.search import Search

MAX_PAIRS = 40
PAIRS_PER_ROUND = 5
MAX_AXES = 64  # On a wider table only the strongest columns are tried, so the cost doesn't follow their square.
SHORTLIST = 200  # How many candidates are kept after the first round.
MAX_CELLS_PER_ROW = 3  # Of one pair, in all classes. A much emptier table is slow to try, and says little.
BLURS = (0.4, 0.0, 0.7)  # Pairs are ranked with the first, and those that are chosen take their best.

Axes = tuple[Axis, Axis]


def add_pairs(search: Search) -> None:
    axes = [axis for feature in search.strongest(search.model.features, MAX_AXES) if (axis := Axis.of(feature))]
    max_cells = max(2_000, MAX_CELLS_PER_ROW * search.sample.batch.rows) / len(search.model.classes)
    candidates = [(one, two) for one, two in combinations(axes, 2) if one.size * two.size <= max_cells]
    if not candidates:
        return
    terms, min_gain, room = _PairTerms(search, axes), max(3.0, 1.5 * np.log(len(candidates))), MAX_PAIRS
    while room:
        gains = terms.gains([(pair, BLURS[0]) for pair in candidates])
        order = np.argsort(-gains, kind="stable")
        best = _disjoint([candidates[index] for index in order if gains[index] >= min_gain])[
            : min(PAIRS_PER_ROUND, room)
        ]
        if not best:
            break
        gains = terms.gains([(pair, blur) for pair in best for blur in BLURS])
        blurs = [BLURS[index] for index in gains.reshape(len(best), -1).argmax(axis=1)]
        search.add(list(map(Pair.spec_of, best, blurs)), np.stack(list(map(terms.term, best, blurs))))
        candidates = [candidates[index] for index in order[:SHORTLIST] if candidates[index] not in best]
        room -= len(best)


def _disjoint(pairs: list[Axes]) -> list[Axes]:
    """Those that share no column with an earlier one, and so are unlikely to say the same thing."""
    kept, used = [], set[Axis]()
    for pair in pairs:
        if used.isdisjoint(pair):
            kept.append(pair)
            used.update(pair)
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

    def term(self, pair: Axes, blur: float) -> Floats:
        """Classes × rows."""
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

    def gains(self, blurred: list[tuple[Axes, float]]) -> Floats:
        large = self.search.posterior.size > 30_000
        return np.array(parallel_map(lambda each: self.search.gain(self.term(*each)), blurred, worthwhile=large))
