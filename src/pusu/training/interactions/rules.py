"""Chooses rules: the nodes of trees that are grown on what the other terms leave unexplained.

Splits overfit the rows that they were chosen on. So the rows are halved, a tree is grown on each half, and each tree
is judged and weighted on the other half only. This is known as cross-fitting.
"""

import numpy as np

from pusu.base.parallel import parallel_map
from pusu.kinds.axis import Axis
from pusu.kinds.descriptions import DAY
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.row_hashes import combine_hashes
from pusu.stats.arrays import Bools, Floats, Ints
from pusu.stats.grid import quantile_edges
from pusu.training.interactions.search import Search
from pusu.training.interactions.trees import BINS, BLANK, UNKNOWN, Node, grow
from pusu.training.interactions.triples import best_triple
from pusu.training.sample import TrainingSample

MIN_ROWS = 1_000
MAX_COLUMNS = 24  # The strongest.
ROUNDS = 5
MIN_GAIN = 2.0  # Nats, from a round's two trees.
MIN_TRIPLE_GAIN = 10.0
MIN_RELATIVE_GAIN = 0.0005  # Of the loss.


def add_rules(search: Search, *, blanks: bool) -> None:
    """With `blanks`, a rule may ask whether a cell is blank."""
    if search.loss.weights.sum() < MIN_ROWS:
        return
    batch, rows = search.sample.batch, search.validation.rows
    features = search.strongest(search.model.features, MAX_COLUMNS)
    axes = [_finer(axis, search.sample) for feature in features if (axis := Axis.of(feature))]
    # To ask only whether a monotone number is blank can't break its order.
    monotone = (each.spec for each in features if each.monotone and each.cells.ordered and blanks)
    axes += [Axis(spec.column, {"kind": spec.kind, "edges": []}) for spec in monotone]
    if len(axes) < 3:
        return
    bins = np.empty((len(axes), len(rows)), np.uint8)
    for own, axis in zip(bins, axes, strict=True):
        codes = np.array([*range(axis.size), BLANK if blanks else UNKNOWN, UNKNOWN], np.uint8)
        own[:] = codes[axis.bins_with_blank(batch)[rows]]
    ordered = np.array([axis.ordered for axis in axes])
    _add_triple(search, axes, best_triple(bins, ordered, search.derivatives()))
    for round_ in range(ROUNDS):
        derivatives, ids = search.derivatives(), (2 * round_, 2 * round_ + 1)
        halves = [np.flatnonzero(_in_half(half, search.sample)[rows]) for half in ids]
        trees = parallel_map(lambda half: grow(bins, ordered, half, derivatives), halves)  # noqa: B023
        if not all(trees):
            return
        specs = [
            _spec(_next_number(search) + half % 2, nodes, axes, half) for half, nodes in zip(ids, trees, strict=True)
        ]
        terms = search.held_out_terms(specs)
        for term, half in zip(terms, halves, strict=True):
            term[:, half] = 0
        if search.gain(both := terms.sum(axis=0)) < max(MIN_GAIN, MIN_RELATIVE_GAIN * search.log_loss):
            return
        search.add(specs, both[None])


def _add_triple(search: Search, axes: list[Axis], nodes: list[Node]) -> None:
    """Its splits don't depend on the labels, so it needs no cross-fitting."""
    if nodes:
        specs = [_spec(_next_number(search), nodes, axes, None)]
        if search.gain((terms := search.held_out_terms(specs))[0]) >= MIN_TRIPLE_GAIN:
            search.add(specs, terms)


def _next_number(search: Search) -> int:
    return 1 + sum(spec.kind == "rules" for spec in search.chosen)


def _in_half(half: int, sample: TrainingSample) -> Bools:
    """The rows that a tree is grown on. Halves 0 and 1 divide the sample between them, and so do 2 and 3."""
    grouped = sample.splitter and sample.splitter.by == "group"
    hashes: Ints = (
        combine_hashes([sample.splitter.keys(sample.batch)]) if sample.splitter and grouped else sample.row_hashes
    )
    return (hashes >> 32 + half // 2 & 1) != half % 2


def cross_fit(spec: FeatureSpec, term: Floats, sample: TrainingSample, rows: Ints) -> None:
    """Keeps a tree's term for the rows that it was not grown on, doubled, since new rows get both trees' terms."""
    if (half := spec.settings.get("half")) is not None:
        term *= 2 * ~_in_half(half, sample)[rows]


def _finer(axis: Axis, sample: TrainingSample) -> Axis:
    if not axis.ordered or axis.cells.given:
        return axis
    numbers = axis.kind.read(axis.column, sample.batch)
    edges = quantile_edges(numbers, BINS)
    if axis.kind.input_type == "date" and not np.nansum(numbers % DAY):  # So that a rule names no time of day.
        edges = (np.ceil(np.array(edges) / DAY) * DAY).tolist()
    return Axis(axis.column, {**axis.setting, "edges": edges})


def _spec(number: int, nodes: list[Node], axes: list[Axis], half: int | None) -> FeatureSpec:
    """Only the columns that the tree splits on are kept, and of a number only the edges that it uses."""
    used, settings, firsts = sorted({node.column for node in nodes}), [], {}
    for column in used:
        axis, starts = axes[column], np.ones(axes[column].size, bool)
        if axis.ordered:
            allowed = np.array([node.allowed[: axis.size] for node in nodes if node.column == column])
            starts[1:] = (allowed[:, 1:] != allowed[:, :-1]).any(axis=0)
            starts[1:2] |= not starts[1:].any()  # An axis has at least one edge.
        edges = {"edges": np.array(axis.setting["edges"])[starts[1:]].tolist()} if axis.ordered else {}
        settings.append({**axis.setting, **edges})
        firsts[column] = np.append(np.flatnonzero(starts), BLANK)
    stored = [
        [parent, used.index(column), np.flatnonzero(allowed[firsts[column]]).tolist()]
        for parent, column, allowed in nodes
    ]
    columns = tuple(axes[column].column for column in used)
    return FeatureSpec("rules", columns, {"number": number, "half": half, "axes": settings, "nodes": stored})
