"""Which labels are quantities, how they are read, and how they are cut into ranges."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pusu
from pusu.data.inference.numeric_label import MAX_RANGES, range_edges

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0, 10, 600)
CODES = RANDOM.permutation(40)[(4 * X).astype(int)]


def train(labels, x=X, **options):
    frame = pl.DataFrame({"x": x[: len(labels)], "y": labels})
    return pusu.train(frame, label="y", no_interactions=True, **options)


def is_quantity(model):
    return hasattr(model.summary, "mean")


@pytest.mark.parametrize(
    "labels",
    [
        X.round(1),
        (10 + 5 * X + RANDOM.normal(size=600)).round().astype(int),  # About 50 whole minutes, each as common.
        RANDOM.poisson(30, 600),  # No column says anything, but neighbouring counts are about as common.
        [f"${price:,}" for price in 500 * RANDOM.integers(1, 30, 600)],
        [f"{minutes} min" for minutes in RANDOM.integers(1, 40, 600)],
        [120, 340, 95, 410, 260, 180, 705, 330],
    ],
    ids=["fractions", "minutes", "counts", "prices", "with a unit", "a tiny table"],
)
def test_a_quantity_is_inferred(labels):
    with pytest.warns(pusu.PusuWarning, match='"y" is predicted as a quantity'):
        assert is_quantity(train(labels))


@pytest.mark.parametrize(
    "labels",
    [
        X.astype(int),
        1 + (X / 2).astype(int),
        (X.round() / 2),
        list(range(10)),
        [f"{code:03}" for code in CODES],
        [f"room {code}" for code in CODES],
        pl.Series((5 * X).astype(int)).cast(pl.String).cast(pl.Categorical),
    ],
    ids=["digits", "ratings", "half stars", "one row each", "leading zeros", "words", "declared"],
)
def test_classes_stay_classes(labels):
    assert not is_quantity(train(labels))


def test_many_codes_stay_classes_with_a_note():
    with pytest.warns(pusu.PusuWarning, match='40 different whole numbers in "y" are read as classes'):
        assert len(train(CODES).classes) == 40


def test_the_user_decides():
    assert is_quantity(train(1 + (X / 2).astype(int), kinds={"Y": "number"}))
    assert len(train(X.round(1)[:60], kinds={"y": "category"}).classes) == len(set(X.round(1)[:60]))


def test_more_numbers_than_there_may_be_classes():
    x = RANDOM.random(12_000)
    assert train(x * 3, x).summary.mean == pytest.approx(3 * x.mean())
    with pytest.raises(pusu.PusuError, match="more than 10,000 classes"):
        train(x * 3, x, kinds={"y": "category"})


@pytest.mark.parametrize(
    ("written", "heading"),
    [
        (lambda value: f"${value:,.2f}", "mean of $"),
        (lambda value: f"{value:.2f}".replace(".", ","), "mean of 1,"),
        (lambda value: f"{value:.2f} kg", " kg, with"),
    ],
)
def test_formatted_labels_give_the_model_of_plain_ones(written, heading, command, tmp_path):
    labels = (300 * X).round(2)
    lines = (f"{x:.0f};{written(label)}" for x, label in zip(10 * X, labels, strict=True))
    (tmp_path / "t.csv").write_text("\n".join(["x;y", *lines]))
    assert heading in command("train", "t.csv", "--label", "y", "-o", "m.pusu", "--no-interactions").out
    rows = pl.DataFrame({"x": [5, 50, 95]})
    assert_allclose(pusu.load("m.pusu").predict(rows), train(labels, (10 * X).round()).predict(rows))


def test_blanks_and_markers_are_no_labels(command, tmp_path):
    cells = [f"{x:.1f},{2 * x:.2f}" for x in X[:200]] + ["1,", "2,NA", "3,-999", "4,oops"]
    (tmp_path / "t.csv").write_text("\n".join(["x,y", *cells]))
    done = command("train", "t.csv", "--label", "y", "-o", "m.pusu", "--missing", "y=-999")
    assert "from 200 rows" in done.out and "skipped 4 rows" in done.err and "'oops', which is not a number" in done.err
    assert "On 200 rows" in command("evaluate", "m.pusu", "t.csv", "--leave-one-out").out


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "b"] * 20, {}, "no cell of that column is a number"),
        (["1.5", "2.5", "x"] * 20, {}, "'x', which is not a number"),
        ([*X[:50], 1e200], {}, "can't be larger than"),
        (X, {"textbook": True}, "predicts only classes"),
        (X, {"monotone": {"x": "increasing"}, "positive": 1}, "needs classes"),
        (X, {"tags": ";"}, "is the label"),
    ],
)
def test_what_is_no_quantity_is_refused(labels, options, message):
    with pytest.raises(pusu.PusuError, match=message):
        pusu.train(pl.DataFrame({"x": X[: len(labels)], "y": labels}), label="y", kinds={"y": "number"}, **options)


def test_a_constant_label_is_predicted():
    with pytest.warns(pusu.PusuWarning, match="hardly varies"):
        model = train([0.1] * 50, kinds={"y": "number"})
    assert model.predict({"x": 3}).tolist() == [0.1] and model.explain({"x": 3}).low is None
    with pytest.raises(pusu.PusuError, match="not all the same"):
        model.predict_frame({"x": 3}, coverage=0.9)


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12])
def test_a_tiny_table_trains(rows):
    model = train(3 * X[:rows], kinds={"y": "number"})
    assert model.predict({}) == pytest.approx(3 * X[:rows].mean()) and "unknown" in str(model)


def test_a_label_far_from_the_others_is_named():
    with pytest.warns(pusu.PusuWarning, match='row 100: "y" is 9999.*far from every other'):
        train([*(X[:99] + RANDOM.normal(size=99)), 9999.0])
    with warnings.catch_warnings(action="error"):
        train(np.exp(X / 2 + RANDOM.normal(size=600)), kinds={"y": "number"})


def test_a_common_value_has_a_range_to_itself():
    values = np.concatenate([np.zeros(700), RANDOM.lognormal(5, 1, 200), -RANDOM.lognormal(0, 1, 100)])
    ranges = np.searchsorted(range_edges(values, np.ones(1_000), 1_000), values, "right")
    assert set(values[ranges == ranges[0]]) == {0} and len(set(ranges)) > 5


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.floats(-1e100, 1e100), st.integers(1, 4)), min_size=1, max_size=80))
def test_no_range_is_empty_and_a_weight_is_repeats(pairs):
    values, weights = map(np.array, zip(*pairs, strict=True))
    edges = range_edges(values, weights * 1.0, weights.sum())
    assert len(set(np.searchsorted(edges, values, "right"))) == len(edges) + 1 <= 2 * MAX_RANGES
    assert edges == range_edges(np.repeat(values, weights), np.ones(weights.sum()), weights.sum())
