"""Columns that are worked out together give what each would give alone, and what counting without the row gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pusu
from pusu.api.model import load_classifier
from pusu.stats import grid
from pusu.stats.count_table import CountTable
from pusu.stats.grid import Bins, Locator, count_grids, keys_of, quantile_bins
from pusu.stats.histograms import Histograms
from pusu.stats.smoothing import log_lift
from pusu.stats.stacked import StackedCounts
from pusu.stats.targets import Targets
from pusu.training.weight_fitter import WeightFitter

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")

CELL = st.sampled_from([np.nan, 0.0, 1.0, -1e308]) | st.floats(-100, 100)


@given(st.lists(st.lists(CELL, min_size=12, max_size=12), min_size=1, max_size=6), st.booleans(), st.integers(1, 60))
def test_columns_are_counted_binned_and_located_together_as_they_are_alone(columns, weighted, at_once):
    columns, targets = list(np.array(columns)), Targets(np.arange(12) % 3, np.linspace(1, 1 + weighted, 12))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "_CELLS_AT_ONCE", at_once)
        grids = list(count_grids(columns, targets))
        edges, counts, _ = zip(*quantile_bins(grids, 3, 4), strict=True)
        found = list(Locator(*edges).each(columns))
    for index, numbers in enumerate(columns):
        alone = targets.count_keys(keys_of(numbers), ~np.isnan(numbers))
        assert_array_equal(grids[index].cells, alone.cells)
        assert_array_equal(grids[index].counts, alone.counts)
        assert_array_equal(edges[index], Bins.of(CountTable(alone.cells, alone.counts, dropped=0), 3, 4).edges)
        assert_array_equal(found[index], np.where(np.isnan(numbers), -1, edges[index].searchsorted(numbers, "right")))
        assert_allclose(counts[index], targets.table(found[index], len(edges[index]) + 1, 3))


@pytest.mark.parametrize("heavy_rows", [0, 5, 200])
def test_a_held_out_term_is_that_of_the_counts_without_the_row(heavy_rows):
    random, sizes = np.random.default_rng(0), [3, 1, 20]
    targets = Targets(random.integers(3, size=200), 1 + random.random(200) * (np.arange(200) < heavy_rows))
    cells = np.stack([random.integers(size, size=200) for size in sizes])
    tables = [targets.table(own, size, 3) for own, size in zip(cells, sizes, strict=True)]
    for table, own, terms in zip(tables, cells, StackedCounts(tables).held_out_terms(cells, targets), strict=True):
        for row in range(0, 200, 7):
            without = table.copy()
            without[own[row], targets.classes[row]] -= targets.weights[row]
            assert_allclose(terms[0, row], log_lift(without, without.sum(axis=0))[own[row]], atol=1e-12)


def test_held_out_scores_are_the_weighted_terms_of_the_rows_that_have_a_cell():
    random = np.random.default_rng(0)
    targets, cells = Targets(random.integers(3, size=90), np.ones(90)), random.integers(-1, 8, (5, 90))
    histograms, weights = Histograms([targets.table(own, 8, 3) for own in cells], [0.25] * 5), random.random((5, 3, 3))
    terms = np.array(list(histograms.held_out_terms(cells, targets)))
    wanted = (terms * weights[:, :, None] * (cells >= 0)[:, None, :, None]).sum(axis=(0, 1))
    assert_allclose(histograms.held_out_scores(cells, targets, list(weights)), wanted, atol=1e-12)


def test_histograms_have_the_same_terms_together_as_alone():
    random, bandwidths = np.random.default_rng(0), [0.5, 0.0, 1 / 64]
    tables = [random.poisson(3, (size, 4)).astype(float) for size in (50, 1, 256)]
    weights = list(random.random((3, 3, 4)))
    for index, together in enumerate(Histograms(tables, bandwidths).scores(weights).tables):
        (alone,) = Histograms([tables[index]], [bandwidths[index]]).scores([weights[index]]).tables
        assert_allclose(together, alone, atol=1e-12)


def test_with_many_classes_fewer_rows_are_scored_to_fit_the_weights(monkeypatch):
    """Fitting holds many arrays of rows × classes. benchmarks/speed.py measures the memory itself."""
    label, sizes, fit = np.arange(8_000) % 1_000, [], WeightFitter.__init__
    table = pl.DataFrame({"x": label + np.random.default_rng(0).normal(size=len(label)), "label": label})
    monkeypatch.setattr(WeightFitter, "__init__", lambda *given: sizes.append(given[1].values[0].size) or fit(*given))
    model = pusu.train(table, label="label", kinds={"label": "category"})
    assert max(sizes) <= 3_000_000 and model.summary.rows == len(label)


def test_a_chunk_may_have_more_rows_than_a_class_index_can_number():
    row = np.arange(100_000)
    table = pl.DataFrame({"x": row % 7, "id": (row % 50_021).astype(str), "label": row % 10})
    kinds = {"x": "number", "id": "category", "label": "category"}
    model = pusu.train(table, label="label", kinds=kinds, textbook=True)
    x, identifier = load_classifier(model).columns
    assert_array_equal(x.counts, np.bincount(row % 7 * 10 + row % 10).reshape(7, 10))
    assert_array_equal(identifier.filled_rows, np.full(10, 10_000))
