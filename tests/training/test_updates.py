"""A model is counts: every way of adding the same rows gives the same model."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pusu
from pusu.classifier import counts
from pusu.data import limits
from pusu.stats import count_table as cells
from pusu.stats.moments import Moments

seeds = st.integers(0, 10_000)
few = settings(max_examples=3, phases=[Phase.generate])  # A seed does not shrink.


@pytest.fixture(scope="module")
def asked(table):
    return table(40, 99)


@pytest.fixture(scope="module")
def same(asked):
    def check(one, two, rtol=0):
        """Sums of powers have several spellings in digits, so their moments are compared."""
        ours, theirs = one._classifier.counts, two._classifier.counts
        assert ours.classes == theirs.classes
        assert_allclose(ours.sizes, theirs.sizes, rtol)
        for left, right in zip(ours.tables, theirs.tables, strict=True):
            if "squares" in left:
                assert_allclose(*(Moments.of(each, len(ours.classes)) for each in (left, right)), 1e-9, 1e-12)
                continue
            for name in left:
                assert_array_equal(left[name].cells, right[name].cells)
                assert_allclose(left[name].counts, right[name].counts, rtol)
                assert (left[name].dropped, left[name].partial) == (right[name].dropped, right[name].partial)
                assert left[name].spelled().equals(right[name].spelled())
        assert_allclose(one.predict_proba(asked), two.predict_proba(asked), atol=1e-7)
        assert_allclose(one.log_joint(asked), two.log_joint(asked), 1e-7)

    return check


@few
@given(
    seeds, st.lists(st.tuples(st.integers(1, 30), st.sampled_from(["a", "abc", "cd", "0b"])), min_size=3, max_size=3)
)
def test_merging_is_associative_and_commutative(table, tuned, same, seed, shapes):
    frames = [table(rows, seed + index, classes) for index, (rows, classes) in enumerate(shapes)]
    a, b, c = (pusu.train(frame, like=tuned) for frame in frames)
    whole = pusu.train(frames, like=tuned)
    same(pusu.merge([pusu.merge([a, b]), c]), whole)
    same(pusu.merge([c, pusu.merge([b, a])]), whole)


@few
@given(seeds, st.lists(st.integers(1, 59), min_size=1, max_size=3, unique=True))
def test_any_split_in_any_order_gives_the_same_counts(table, tuned, same, seed, cuts):
    frame = table(60, seed)
    first, *rest = (frame[rows] for rows in np.split(np.random.default_rng(seed).permutation(60), sorted(cuts)))
    model = pusu.train(first, like=tuned)
    for part in rest:
        model = model.learn(part)
    same(model, pusu.train(frame, like=tuned))


@few
@given(seeds, st.integers(1, 40), st.sampled_from(["abc", "0a", "z"]), st.booleans())
def test_forgetting_undoes_learning(table, tuned, textbook, same, seed, rows, classes, plain):
    model, more = textbook if plain else tuned, table(rows, seed, classes)
    same(model.learn(more).forget(more.reverse()), model)


@few
@given(seeds)
def test_forgetting_undoes_learning_with_fractional_weights(table, tuned, same, seed):
    frame = table(50, seed).with_columns(w=pl.Series(np.random.default_rng(seed).lognormal(0, 2, 50)))
    model = pusu.train(frame, like=tuned, row_weight="w").forget(frame[25:40]).forget(frame[40:])
    same(model, pusu.train(frame[:25], like=tuned, row_weight="w"), rtol=1e-9)


@pytest.mark.parametrize("outlier", [999_999_999.9, 1e15 / 3, 9.96921e36, -1e130 / 7])
def test_forgetting_an_outlier_that_came_among_other_rows(table, textbook, same, outlier):
    frame = table(50).with_columns(pl.col("gaussian").fill_null(0.5))
    frame[20, "gaussian"] = outlier
    same(pusu.train(frame, like=textbook).forget(frame[20]), pusu.train([frame[:20], frame[21:]], like=textbook))


def test_a_model_is_a_value(table, model, asked):
    before, more = model.predict_proba(asked), table(20, 1, "az")
    learned = model.learn(more)
    learned.forget(more), pusu.merge([model, learned])
    assert_array_equal(model.predict_proba(asked), before)
    assert (learned.summary.rows, learned.summary.expected_accuracy) == (model.summary.rows + 20, None)


def test_saving_and_pickling_change_nothing(model, same, asked, tmp_path):
    model.save(tmp_path / "one")
    for copy in pusu.load(tmp_path / "one"), pickle.loads(pickle.dumps(model)):
        same(copy, model)
        assert_array_equal(copy.predict_proba(asked), model.predict_proba(asked))
        assert copy.summary == model.summary
        copy.save(tmp_path / "two")
        assert (tmp_path / "two").read_bytes() == (tmp_path / "one").read_bytes()


def test_what_is_forgotten_leaves_no_trace_in_the_file(table, tuned):
    more = table(1, 5, "z", gaps=0).with_columns(category=pl.lit("secret"), text=pl.lit("my secret"))
    assert pickle.dumps(tuned.learn(more).forget(more)) == pickle.dumps(pusu.train(table(1_100), like=tuned))


@pytest.mark.parametrize(("threads", "batch_rows"), [("1", 97), ("5", 500)])
def test_threads_and_batches_change_nothing(table, train, model, same, monkeypatch, threads, batch_rows):
    frame = table(1_100)
    scored = model.predict_proba(frame)
    monkeypatch.setenv("PUSU_THREADS", threads)
    monkeypatch.setattr(limits, "BATCH_ROWS", batch_rows)
    same(train(frame, textbook=model.summary.textbook), model)
    assert_allclose(model.predict_proba(frame), scored, atol=1e-12)


def test_the_order_of_the_rows_changes_nothing(table, train, model, same):
    same(train(table(1_100).reverse(), textbook=model.summary.textbook), model)


def test_a_dict_gets_the_answer_that_it_gets_in_a_frame(model, asked):
    for method in model.predict_proba, model.log_joint:
        assert_allclose(np.vstack([method(row) for row in asked.to_dicts()]), method(asked), atol=1e-9)


@pytest.mark.parametrize("plain", [True, False])
def test_a_weight_of_3_is_three_rows(table, train, same, plain):
    frame, weights = table(600), np.arange(600) % 4
    weighted = train(frame.with_columns(w=pl.Series(weights)), row_weight="w", textbook=plain)
    same(weighted, train(frame[np.repeat(np.arange(600), weights)], textbook=plain))


def test_rescaled_weights_have_a_mean_of_1_and_keep_their_scale(table, train):
    frame = table(30).with_columns(w=pl.Series([1_000, 3_000] * 15))
    model = train(frame, row_weight="w", rescale_weights=True, textbook=True)
    assert (model.summary.rows, model.forget(frame[:1]).summary.rows) == (30, 29.5)


def test_blank_text_is_missing_text(table, tuned, same):
    frame, texts = table(40, gaps=0.4), pl.col("text", "multinomial", "bernoulli")
    missing = pusu.train(frame, like=tuned)
    same(pusu.train(frame.with_columns(texts.fill_null(" \t")), like=tuned), missing)
    same(pusu.train(frame.with_columns(texts.fill_null("n/a")), like=tuned, missing=["n/a"]), missing)


def test_a_grid_coarsens_alike_in_any_order(table, tuned, same, monkeypatch, tmp_path):
    monkeypatch.setattr(cells, "MAX_GRID_KEYS", 64)
    a, b, c = (pusu.train(table(60, seed), like=tuned) for seed in range(3))
    with pytest.warns(pusu.PusuWarning, match='"number", "date": .* coarser grid'):
        whole = pusu.merge([a, b, c])
    assert 32 <= len(whole._classifier.counts.tables[1]["grid"].keys) <= 64
    same(pusu.merge([pusu.merge([c, b]), a]), whole)
    same(whole.forget(table(60, 2)), pusu.train([table(60, 0), table(60, 1)], like=whole))
    whole.save(tmp_path / "model")
    same(pusu.load(tmp_path / "model"), whole)


def test_pruning_keeps_the_common_words_and_says_so(table, model, asked, monkeypatch):
    monkeypatch.setattr(cells, "MAX_CELLS", 400)
    more = table(100, 1)
    with pytest.warns(pusu.PusuWarning, match='"text", "multinomial", "bernoulli" had more than .* no longer exact'):
        pruned = pickle.loads(pickle.dumps(model.learn(more)))
    (words,) = (each.tables["words"] for each in pruned._classifier.columns if each.name == "multinomial")
    assert len(words.cells) <= 400
    assert {"cheap", "电影"} <= set(words.spelled())
    assert (pruned.predict(asked) == model.predict(asked)).mean() > 0.8
    assert_allclose(pruned.forget(more).predict_proba(table(1_100), leave_one_out=True).sum(axis=1), 1)


def test_classes_come_and_go(table, model, same):
    frame, newcomers = table(1_100), table(60, 1, "0", gaps=0).with_columns(text=pl.lit("brand new words"))
    grown, old = model.learn(newcomers), frame.filter(y="b")
    assert grown.classes == ["0", "a", "b", "c"]
    assert grown.predict({"text": "brand new words"})[0] == "0"
    shrunk = grown.forget(old)
    assert shrunk.classes == ["0", "a", "c"]
    same(shrunk.learn(old).forget(newcomers), model)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"y": "z"}, 'rows of "z".* the model .*0'),
        ({"y": "a", "category": "v99"}, 'the count of "v99" in "category" for the class "a"'),
        ({"y": "a", "text": "cheap zebra"}, 'the count of "zebra" in "text"'),
        ({"y": "b", "number": 0.123}, 'a value in "number" for the class "b"'),
        ({"y": "b", "date": "1999-01-01"}, 'a value in "date"'),
        ({"y": "c", "gaussian": 1e4}, 'in "gaussian" for the class "c"'),
        ({"y": "c", "poisson": 10_000}, 'in "poisson" for the class "c"'),
    ],
)
def test_rows_never_learned_are_not_forgotten(model, row, cause):
    with pytest.raises(pusu.PusuError, match=f"never learned: .*{cause}.* Nothing was changed"):
        model.forget(row)


@pytest.mark.parametrize("kind", ["category", "number", "gaussian", "poisson", "date", "text", "bernoulli"])
def test_an_empty_cell_that_was_never_learned_is_not_forgotten(table, train, kind):
    model = train(table(12, gaps=0).select(kind, "y"), textbook=True)
    with pytest.raises(pusu.PusuError, match=f'the count of empty cells in "{kind}" for the class "a"'):
        model.forget({"y": "a"})


def test_the_last_row_is_not_forgotten(table, model):
    with pytest.raises(pusu.PusuError, match="would leave no rows at all"):
        model.forget(table(1_100))


def test_learning_past_the_limit_on_classes_is_refused(table, textbook, monkeypatch):
    monkeypatch.setattr(counts, "MAX_CLASSES", 4)
    with pytest.raises(pusu.PusuError, match="would have 5 classes, and the limit is 4"):
        textbook.learn(table(20, 1, "xz"))


def test_textbook_strangers_merge_exactly(table, train, textbook, same):
    frame = table(1_100)
    small = frame[:300].select(reversed(frame.columns)).rename({"left": " LEFT", "y": "y"})
    with warnings.catch_warnings(action="error", category=pusu.PusuWarning):
        warnings.filterwarnings("ignore", "compiling")
        same(pusu.merge([train(small, textbook=True), train(frame[300:], textbook=True)]), textbook)


def test_tuned_strangers_keep_the_weights_of_the_largest(table, train, tuned, asked):
    small = table(19, 1, "abd")
    with pytest.warns(pusu.PusuWarning, match="trained separately.* the largest, model 2"):
        merged = pickle.loads(pickle.dumps(pusu.merge([train(small), tuned])))
    assert merged.summary.pairs.keys() == tuned.summary.pairs.keys()
    assert_allclose(merged.log_joint(asked), tuned.learn(small).log_joint(asked))
    assert_allclose(merged.forget(small).log_joint(asked), tuned.log_joint(asked))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"textbook": False}, "only one is a textbook model"),
        ({"smoothing": 2}, "smoothing or variance differs"),
        ({"label": "left"}, 'one predicts "y" and the other "left"'),
        ({"kinds": {"number": "category"}}, '"number" is gaussian in the first and category in the second'),
        ({"kinds": {"left": "ignore"}}, '"left" is category in the first and unused in the second'),
    ],
)
def test_models_that_disagree_do_not_merge(table, options, cause):
    frame, usual = table(19, gaps=0).select("number", "left", "y"), {"label": "y", "textbook": True}
    with pytest.raises(pusu.PusuError, match=f"model 1 and model 2 can't be merged: .*{cause}"):
        pusu.merge([pusu.train(frame, **usual), pusu.train(frame, **usual | options)])


def test_doubling_the_rows_suggests_training_again(table, tuned):
    with pytest.warns(pusu.PusuWarning, match="fitted on 1,100 rows, and there are now 2,200"):
        pusu.merge([tuned, tuned])
