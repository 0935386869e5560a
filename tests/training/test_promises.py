"""What training promises comes true on oversampled, weighted and reviewed rows."""

import warnings

import numpy as np
import polars as pl
import pytest
from pytest import approx

import pusu
from pusu.data import limits
from pusu.sklearn import NaiveBayes


def noisy(rows, seed, edges=(0.9,)):
    """Four noisy readings of one hidden number, which decides the class."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=rows)
    readings = {f"x{noise}": (hidden + random.normal(size=rows) * noise).round(3) for noise in (0.7, 1, 2, 9)}
    return pl.DataFrame(readings | {"y": [f"k{k}" for k in np.digitize(hidden, edges)]})


NEW = noisy(4_000, 99)


def holds(model, new):
    low, high = model.summary.accuracy_interval
    return low <= model.evaluate(new).accuracy <= high


def said(action):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        action()
    return "\n".join(str(each.message) for each in caught)


@pytest.fixture(scope="module")
def plain_auc():
    return pusu.train(noisy(300, 0), label="y").evaluate(NEW).auc


@pytest.mark.parametrize("way", ["six copies", "resampled", "a weight", "twenty copies"])
def test_an_oversampled_class_is_not_memorised(way, plain_auc):
    table = noisy(300, 0)
    rare = table.filter(y="k1")
    rows, options = {
        "six copies": (pl.concat([table] + [rare] * 5), {}),
        "resampled": (pl.concat([table, rare.sample(200, with_replacement=True, seed=0)]), {}),
        "a weight": (table.with_columns(w=1 + 5 * (pl.col("y") == "k1")), {"row_weight": "w"}),
        "twenty copies": (pl.concat([table] + [rare] * 19), {}),
    }[way]
    model = pusu.train(rows, label="y", **options)
    assert model.evaluate(NEW).auc > plain_auc - 0.02
    assert holds(model, NEW)
    assert "Without duplicate rows, the largest class is 81.3%" in str(model.summary)
    assert (model.predict(NEW) == "k1").mean() > 1.3 * (NEW["y"] == "k1").mean()  # What oversampling is for.


def test_copies_outside_the_sample_leave_with_their_row(monkeypatch, plain_auc):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 900)
    model = pusu.train(pl.concat([noisy(300, 0)] * 10), label="y")
    assert model.evaluate(NEW).auc > plain_auc - 0.02
    assert holds(model, NEW)


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("columns", ["numbers", "one number", "categories", "an identifier"])
def test_noise_five_times_over_is_chance(columns, textbook):
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "numbers": {f"x{j}": random.normal(size=80) for j in range(6)},
            "one number": {"x": random.normal(size=80)},
            "categories": {f"x{j}": random.choice(list("abcde"), 80) for j in range(6)},
            "an identifier": {"name": [f"n{i}" for i in range(80)], "x": random.normal(size=80)},
        }[columns]
    ).with_columns(y=np.arange(80) % 2)
    low, high = pusu.train(pl.concat([table] * 5), label="y", textbook=textbook).summary.accuracy_interval
    assert low < 0.5 and high < 0.75


@pytest.mark.parametrize("evenly", [False, True])
def test_rows_that_are_equal_by_chance_do_not_starve_their_cell(evenly):
    """The class is whether both of two answers are the same, or the third is yes: no cell tells of another."""
    codes = np.arange(400) % 8 if evenly else np.random.default_rng(0).integers(8, size=400)
    a, b, c = ((codes >> bit & 1).astype(bool) for bit in range(3))
    table = pl.DataFrame({"a": a, "b": b, "c": c, "y": (a == b) | c})
    assert "copies" not in said(lambda: pusu.train(table, label="y"))
    model = pusu.train(table, label="y")
    assert model.evaluate(table).accuracy == 1
    assert model.summary.expected_accuracy > 0.97


def test_orders_from_a_fixed_list_of_products_are_no_copies():
    random = np.random.default_rng(0)
    products = pl.DataFrame({"product": [f"p{i}" for i in range(60)], "price": random.uniform(1, 99, 60).round(2)})
    orders = products.with_columns(y=random.integers(2, size=60))[random.integers(60, size=1_500)]
    model = pusu.train(orders, label="y")
    assert model.evaluate(orders).accuracy == 1
    assert model.summary.expected_accuracy > 0.97


@pytest.mark.parametrize("rescale", [True, False])
def test_very_uneven_weights(rescale):
    edges = (-0.8, -0.25, 0.25, 0.8)
    table = noisy(400, 0, edges).with_columns(w=np.random.default_rng(1).lognormal(2, 3, 400))
    model = pusu.train(table, label="y", row_weight="w", rescale_weights=rescale)
    assert holds(model, noisy(2_000, 1, edges))
    assert model.summary.expected_accuracy < 0.55


def test_weights_that_change_the_accuracy_are_said():
    table = noisy(600, 0).with_columns(w=pl.when(pl.col("x0.7") < 0).then(30.5).otherwise(1))
    heard = said(lambda: pusu.train(table, label="y", row_weight="w", rescale_weights=True))
    assert 'is for rows weighted by "w"' in heard


def test_a_survey_weight_leaves_with_its_row():
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {"code": [f"c{i}" for i in range(200)], "y": np.arange(200) % 2, "w": random.lognormal(0, 2, 200)}
    )
    model = pusu.train(
        table, label="y", kinds={"code": "category"}, row_weight="w", rescale_weights=True, textbook=True
    )
    assert model.evaluate(table, leave_one_out=True).accuracy < 0.7


@pytest.mark.parametrize("seed", range(16))
def test_weights_of_1_or_1000_give_a_model(seed):
    random = np.random.default_rng(seed)
    table = noisy(60, seed, (-2, -0.7, 0.7, 2)).with_columns(far=random.normal(size=60) * 1e5)
    weights = random.choice([1, 1_000], 60)
    fitted = NaiveBayes().fit(table.drop("y"), table["y"], weights)
    assert fitted.predict_proba(table.drop("y")).sum(axis=1) == approx(1)
    assert fitted.score(table.drop("y"), table["y"], weights) > 1 / table["y"].n_unique()


def test_weights_that_add_up_to_1_are_as_good_as_none():
    table = noisy(300, 0)
    X, y, asked = table.drop("y"), table["y"], NEW.drop("y")
    wanted = NaiveBayes().fit(X, y).predict_proba(asked)
    assert NaiveBayes().fit(X, y, np.full(300, 1 / 300)).predict_proba(asked) == approx(wanted, abs=0.03)
    with pytest.warns(pusu.PusuWarning, match="rescaled to a mean of 1"):
        model = pusu.train(table.with_columns(w=1 / 300), label="y", row_weight="w")
    assert model.summary.rows == 300


def test_49_ordered_classes():
    edges = np.linspace(-2, 2, 48)
    model = pusu.train(noisy(2_500, 0, edges), label="y")
    assert holds(model, noisy(8_000, 1, edges))


def test_the_figure_for_texts_without_near_copies_comes_first():
    random = np.random.default_rng(0)
    texts = [" ".join(f"word{n}" for n in random.integers(3_000, size=60)) for _ in range(900)]
    labels = random.integers(2, size=900).tolist()
    replies = ["You wrote: " + text for text in texts[:400]]
    with pytest.warns(pusu.PusuWarning, match=r"^the accuracy to expect, [45]\d%, is for texts that are new"):
        model = pusu.train(pl.DataFrame({"text": texts + replies, "y": labels + labels[:400]}), label="y")
    assert model.summary.expected_accuracy == approx(0.5, abs=0.07)


def test_a_class_of_2_percent_is_the_headline():
    model = pusu.train(noisy(5_000, 0, (2.05,)), label="y")
    rare, new = model.summary.rare_class, noisy(30_000, 1, (2.05,))
    got, text = model.evaluate(new), str(model.summary)
    assert rare.label == "k1" and rare.share == approx(0.02, abs=0.005)
    assert rare.recall_interval[0] < got.classes["k1"].recall < rare.recall_interval[1]
    top_tenth = np.argsort(-model.predict_proba(new)[:, 1])[:3_000]
    assert rare.recall_in_top_tenth == approx((new["y"][top_tenth] == "k1").sum() / got.classes["k1"].rows, abs=0.07)
    assert text.index("Expect to find about") < text.index("Expect an accuracy")
    assert str(got).index("Recall of k1") < str(got).index("Accuracy")
    assert pusu.train(noisy(100, 0), label="y").summary.rare_class is None


def test_a_rolling_window_says_when_the_weights_are_stale():
    months = [noisy(100, month) for month in range(7)]
    model, heard = pusu.train(months[:4], label="y"), []
    for old, new in zip(months, months[4:], strict=False):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = model.learn(new).forget(old)
        heard.append(any("Run train on the current rows" in str(each.message) for each in caught))
    assert heard == [False, True, True]
    assert "only 100 of those are among the 400" in model.summary.stale_weights
    assert "The weights were fitted on 400 rows" in str(model.summary)


def test_rows_that_come_and_go_leave_the_weights_fresh():
    model = pusu.train(noisy(200, 0), label="y")
    for seed in range(1, 6):
        model = model.learn(noisy(80, seed)).forget(noisy(80, seed))
    assert model.summary.stale_weights is None


@pytest.mark.parametrize("few_values", [False, True])
def test_learning_the_same_rows_twice_is_said(few_values):
    first, second, third = (noisy(100, seed) for seed in range(3))
    if few_values:
        first, second, third = (each.with_columns(pl.exclude("y") > 0) for each in (first, second, third))
    trained = pusu.train(first, label="y")
    model = trained.learn(second)
    for learner, rows in (trained, first), (model, first), (model, second):
        assert "counts them twice" in said(lambda: learner.learn(rows))  # noqa: B023
    assert "twice" not in said(lambda: model.learn(third))
    assert "twice" not in said(lambda: model.forget(second).learn(second))


def test_learning_one_of_the_training_files_again_is_said():
    model = pusu.train([noisy(100, 0), noisy(100, 1)], label="y")
    assert "counts them twice" in said(lambda: model.learn(noisy(100, 1)))
