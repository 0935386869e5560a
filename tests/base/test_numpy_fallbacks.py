"""Whether a kernel or its NumPy fallback ran makes no difference, to the last bit."""

import warnings
from unittest import mock

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import pusu
from pusu.base.jit import Kernel
from pusu.classifier.decisions import _argmax_first, normalised
from pusu.classifier.reasons import _keep_strongest
from pusu.data.column import read_only
from pusu.data.distinct import distinct
from pusu.data.source import open_source
from pusu.kinds.forest import BLANK, UNKNOWN
from pusu.kinds.text.common_words import CommonValues
from pusu.kinds.text.postings import ALL_ONES, Occurrences, owners_of, postings_of, sum_by_text
from pusu.kinds.text.tokens import Tokens
from pusu.stats.count_table import CountTable
from pusu.stats.density import normal_log_pdf_table
from pusu.stats.grid import Locator
from pusu.stats.moments import count_moments
from pusu.stats.targets import Targets
from pusu.stats.vocabulary import first_occurrences, representatives
from pusu.training.interactions.combinations import _sum_by_bin
from pusu.training.interactions.pair_screening import _sum_by_cell
from pusu.training.interactions.trees import ONE_VALUE, SUBSET, THRESHOLD, TrainingRows, grow

quick = settings(max_examples=30, deadline=None, derandomize=True)
generators = st.integers(0, 2**32).map(np.random.default_rng)


def assert_same_either_way(work):
    results = []
    for compiled in True, False:
        with mock.patch.object(Kernel, "_prefers_compiled", return_value=compiled):
            results.append(work())
    np.testing.assert_equal(*results)


def fields(table):
    return table.cells, table.counts


@quick
@given(generators, st.integers(1, 60), st.booleans())
def test_counting_adding_and_looking_up(random, rows, weighted):
    targets = Targets(random.integers(3, size=rows), random.random(rows) if weighted else np.ones(rows))
    codes, keys = random.integers(-1, 5, rows, np.int32), np.array([7, -2, 0, 3, -9]) << 16

    def work():
        whole, part = targets.count_codes(codes, keys), targets[:9].count_keys(keys[codes[:9]], codes[:9] >= 0)
        none = CountTable(np.empty(0, np.int64), np.empty(0))
        tables = whole, part, whole + part, whole - part, none + part, whole - whole
        return list(map(fields, tables)), whole.matrix(np.arange(-1, len(whole.keys)), 3)

    assert_same_either_way(work)


@quick
@given(st.lists(st.floats()), st.lists(st.floats(allow_nan=False), max_size=9))
def test_locating(numbers, edges):
    assert_same_either_way(lambda: Locator(np.sort(edges))(np.array([*numbers, *edges], float)))


@quick
@given(st.lists(st.floats(-1e100, 1e100) | st.just(np.nan), min_size=1), generators)
def test_moments(numbers, random):
    targets = Targets(random.integers(3, size=len(numbers)), random.choice([1, 0.1, 3e5], len(numbers)))
    assert_same_either_way(lambda: list(map(fields, count_moments(np.array(numbers), targets).values())))
    assert_same_either_way(lambda: normal_log_pdf_table(np.array(numbers), np.array([0.3, -7]), np.array([1e-300, 3])))


@quick
@given(st.lists(st.none() | st.text("ab", max_size=3) | st.sampled_from(["same start 1", "same start 2"]), min_size=1))
def test_numbering_cells(cells):
    short = pl.Series(cells, dtype=pl.String)
    assert_same_either_way(lambda: (distinct(short), distinct(short + " and too long to be inline")))


@quick
@given(generators, st.integers(0, 80))
def test_finding_repeated_keys(random, size):
    keys = random.choice(random.integers(-(2**47), 2**47, 20) << 16, size)
    assert_same_either_way(lambda: (first_occurrences(keys), representatives(keys, 4)))


@quick
@given(generators, st.integers(1, 4))
def test_deciding_and_ranking_reasons(random, classes):
    scores = random.choice([-np.inf, -1, -1 + 1e-13, 0, 2.5], (20, classes))
    rows, margins = random.integers(6, size=30), random.choice([np.nan, -1, 0, 1, 2.5, np.inf], 30)

    def work():
        chosen, log_odds, numbers = np.empty(20, np.int64), np.full((6, 2), 1e-9), np.full((6, 2), -1)
        _argmax_first(scores, chosen)
        _keep_strongest(rows, margins, 5, 1, log_odds, numbers)
        return normalised(scores), chosen, log_odds, numbers

    assert_same_either_way(work)


@quick
@given(generators, st.integers(2, 600), st.integers(2, 4), st.booleans())
def test_searching_for_interactions(random, rows, classes, ordered):
    sizes, kinds = (1, 3, 14, BLANK), np.array([SUBSET, SUBSET, ONE_VALUE, THRESHOLD])
    used = [np.append(np.arange(size), [BLANK, UNKNOWN][: random.integers(3)]) for size in sizes]
    bins, labels = np.array([random.choice(own, rows) for own in used], np.uint8), random.integers(classes, size=rows)
    targets = (labels * 0, labels - 0.7) if ordered else (labels, np.ones(rows))
    data = TrainingRows(bins, kinds, labels, random.choice([1, 0.8, 7], rows), *targets)
    in_bag, derivatives = random.random((3, rows)) < 0.7, random.normal(size=(rows, 2, classes)).astype(np.float32)

    def work():
        sums = np.zeros((5, 2, classes))
        _sum_by_bin(bins[3].astype(np.int32) % 5 - 1, derivatives, sums)
        by_cell, amounts = np.zeros((2, 64, 64, classes, 4), np.float32), derivatives[:, :, :2].reshape(rows, 4).copy()
        _sum_by_cell(bins, np.array([[0, 3], [3, 2]]), labels, amounts, by_cell)
        return tuple(grow(data, in_bag, np.array([0.1, 0.2, 0.3, 0.4]), 200)), sums, by_cell

    assert_same_either_way(work)


@settings(quick, max_examples=2)
@given(generators)
def test_a_model_with_pairs_a_forest_and_combinations(tmp_path_factory, random):
    path, numbers, flags = (
        tmp_path_factory.mktemp("fallbacks") / "m.pusu",
        random.normal(size=(2, 1500)),
        random.random((3, 1500)),
    )
    label = np.where(flags.round().sum(axis=0) % 2, np.sign(numbers[0] - numbers[1]), 0).astype(int)
    table = pl.DataFrame(dict(zip("xyabc", [*numbers, *np.where(flags > 0.5, "yes", "no")], strict=True)))
    table = table.with_columns(x=pl.when(pl.col("x").abs() > 0.05).then("x"), label=label)

    def work():
        with warnings.catch_warnings(action="ignore"):
            model = pusu.train(table, label="label")
        model.save(path)
        assert {"pair", "forest", "combination"} <= {feature.spec.kind for feature in model._classifier.features}
        return path.read_bytes(), model.predict_frame(table, reasons=2, leave_one_out=True).rows()

    assert_same_either_way(work)


@settings(quick, max_examples=60)
@given(
    st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from("aab  .中é"), max_size=30), min_size=1, max_size=12)
)
def test_cutting_and_scoring_texts(texts):
    (batch,) = open_source(pl.DataFrame({"text": ["skipped", *texts], "other": 1})).batches({"text": "text"})
    batch = batch.slice(slice(1, None))
    ids = np.arange(batch.rows)

    def work():
        results = []
        for tokens in Tokens.words(batch, "text"), Tokens.units(batch, "text"):
            results += [tokens.keys, tokens.bounds, tokens.ends[1:], tokens.grams(ids), tokens.grams(ids, every=True)]
            postings, table = postings_of(tokens.pairs(ids)), postings_of(tokens.pairs(ids % 3)[::2].copy())
            results += [*sum_by_text(postings, postings.counts, table, np.log(table.counts + 0.1), (len(ids), 3))]
            results.append(owners_of(postings, tokens.pairs(ids)))
        return results

    assert_same_either_way(work)


@quick
@given(generators, st.integers(1, 40), st.booleans())
def test_scoring_common_words(random, vocabulary, has_amounts):
    counts = postings_of(random.integers(vocabulary, size=60) << 16 | random.integers(3, size=60))
    values, keys, bounds = np.log(counts.counts + 0.1), random.integers(50, size=30) << 16, np.array([0, 7, 7, 30])
    words = Occurrences(keys, read_only(random.random(30).round(1)) if has_amounts else ALL_ONES, bounds)
    with mock.patch("pusu.kinds.text.common_words.MAX_WORDS", 8):
        common = CommonValues(counts, values, 3)

    def by_postings(postings):
        return sum_by_text(postings, postings.counts, counts, values, (3, 3))

    def work():
        sums, known, rare = common.sum_by_text(words)
        return sums, known, by_postings(rare)

    assert_same_either_way(work)
    (sums, known, of_rare), of_all = work(), by_postings(words.postings(np.arange(3)))
    np.testing.assert_allclose(sums + of_rare[0], of_all[0], atol=1e-12)
    np.testing.assert_allclose(known + of_rare[1], of_all[1], atol=1e-12)
