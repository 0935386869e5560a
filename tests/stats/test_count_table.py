"""The sparse table of counts and the kernels that fill it, against dicts."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pusu.kinds.text.postings import find, postings_of, sum_by_text
from pusu.kinds.text.text import _add_rows
from pusu.stats import count_table as limits
from pusu.stats.arrays import draw_indices
from pusu.stats.count_table import CountTable, NegativeCount
from pusu.stats.score_table import ScoreTable
from pusu.stats.targets import Targets
from pusu.stats.vocabulary import first_occurrences

keys = st.integers(-9, 9) | st.sampled_from([-(2**47), 2**47 - 1])
tables = st.dictionaries(st.tuples(keys, st.integers(0, 3)), st.integers(1, 4), max_size=30)


def packed(table, **flags):
    items = sorted(table.items())
    cells = np.array([key << 16 | k for (key, k), _ in items], np.int64)
    return CountTable(cells, np.array([count for _, count in items], float), **flags)


def unpacked(cells):
    assert (cells.cells[1:] > cells.cells[:-1]).all()
    return {(cell >> 16, cell & 0xFFFF): n for cell, n in zip(cells.cells.tolist(), cells.counts, strict=True)}


@given(tables, tables)
def test_adding_and_subtracting(one, two):
    both = packed(one) + packed(two)
    assert unpacked(both) == Counter(one) + Counter(two)
    assert unpacked(both - packed(two)) == one
    assert unpacked(packed(one, partial=True) - packed(two)) == Counter(one) - Counter(two)
    if short := Counter(two) - Counter(one):
        with pytest.raises(NegativeCount) as refusal:
            packed(one) - packed(two)
        assert (refusal.value.args[0] >> 16, refusal.value.args[1]) == min(short)


def test_rounding_leaves_no_count_and_one_row_among_billions_does():
    tenth, fifth, sum_ = (packed({(0, 0): count}) for count in (0.1, 0.2, 0.3))
    assert unpacked(tenth + fifth - sum_) == unpacked(sum_ - tenth - fifth) == {}
    assert unpacked(packed({(0, 0): 2**50 + 1}) - packed({(0, 0): 2**50})) == {(0, 0): 1}


@given(tables, st.integers(1, 5))
def test_coarsening(table, bits):
    expected = Counter()
    for (key, k), count in table.items():
        expected[key >> bits << bits, k] += count
    assert unpacked(packed(table, dropped=0).coarsened(bits)) == expected


@given(tables, st.integers(4, 10))
def test_a_grid_drops_no_more_bits_than_it_must(table, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_GRID_KEYS", most)
        dropped = packed(table, dropped=0).bounded().dropped
    assert dropped == next(bits for bits in range(48) if len({key >> bits for key, _ in table}) <= most)


@given(tables)
def test_reading(table):
    cells, distinct = packed(table), sorted({key for key, _ in table})
    dense = [[table.get((key, k), 0) for k in range(4)] for key in distinct]
    assert (cells.keys >> 16).tolist() == distinct
    assert cells.matrix(np.arange(-1, len(distinct)), 4).tolist() == [[0] * 4, *dense]
    assert cells.key_totals.tolist() == list(map(sum, dense))
    assert cells.at(np.arange(-9, 10) << 16 | 2).tolist() == [table.get((key, 2), 0) for key in range(-9, 10)]
    moved = {(key, {0: 1, 2: 5, 3: 6}[k]): count for (key, k), count in table.items() if k != 1}
    assert unpacked(cells.relabelled(np.array([1, -1, 5, 6]))) == moved


@given(st.lists(st.integers(-40, 40), max_size=100), st.sampled_from([16, 32, 50]))
def test_first_occurrences(numbers, shift):
    expected = [number not in numbers[:index] for index, number in enumerate(numbers)]
    assert first_occurrences(np.array(numbers, np.int64) << shift).tolist() == expected


@given(st.lists(st.tuples(keys, st.integers(0, 3), st.sampled_from([1, 0.5, 3]), st.booleans()), min_size=1))
def test_tallying(rows):
    expected = Counter()
    for key, k, weight, present in rows:
        expected[key, k] += weight * present
    key, classes, weights, present = map(np.array, zip(*rows, strict=True))
    targets, (distinct, codes) = Targets(classes, weights * 1.0), np.unique(-key, return_inverse=True)
    assert unpacked(targets.count_keys(key << 16, present)) == +expected
    assert unpacked(targets.count_codes(np.where(present, codes, -1), -distinct << 16)) == +expected
    once = Targets(classes, np.ones(len(rows))).count_keys(key << 16, present)
    assert unpacked(once) == Counter((key, k) for key, k, _, present in rows if present)


@given(tables, st.lists(st.lists(keys, max_size=6), min_size=1, max_size=5))
@example({(1, 0): 2, (1, 3): 1, (2, 1): 5}, [[1, 2, 1]] * 6)  # A common token is added in whole rows.
def test_postings(table, texts):
    entries = np.array([key << 16 | row for row, text in enumerate(texts) for key in text], np.int64)
    postings, cells, distinct = postings_of(entries), packed(table), sorted({key for key, _ in table})
    wanted = sorted({key for text in texts for key in text})
    assert find(postings, cells).tolist() == [distinct.index(key) if key in distinct else -1 for key in wanted]
    sums, known = sum_by_text(postings, postings.counts, cells, cells.counts, (len(texts), 4))
    assert sums.tolist() == [[sum(table.get((key, k), 0) for key in text) for k in range(4)] for text in texts]
    assert known.tolist() == [sum(key in distinct for key in text) for text in texts]


def test_a_lookup_adds_its_rows():
    lookup, scores = ScoreTable(np.array([1, -1, 0, 1], np.int32), np.array([[1.0, 2], [3, -np.inf]])), np.ones((4, 2))
    lookup.add_to(scores)
    assert scores.tolist() == (lookup.dense() + 1).tolist() == [[4, -np.inf], [1, 1], [2, 3], [4, -np.inf]]


def test_scattering():
    sums = np.zeros((2, 2))
    _add_rows(np.array([[1.0, 2], [10, 20]]), np.array([0, 1, 1]), np.array([1, 1, 0]), sums)
    assert sums.tolist() == [[10, 20], [11, 22]]


def test_drawing_follows_each_class():
    classes = np.arange(20_000) % 2
    rows = draw_indices(np.array([[1.0, 0], [3, 5], [0, 5]]), classes, np.random.default_rng(0))
    shares = np.bincount(rows * 2 + classes) / 10_000
    assert shares == pytest.approx([0.25, 0, 0.75, 0.5, 0, 0.5], abs=0.02)
