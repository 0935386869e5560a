"""Monotone columns, the user's own bins, and models without interactions."""

import warnings
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import roc_auc_score

import pusu
from pusu.sklearn import NaiveBayes
from pusu.stats.isotonic import Monotone

GRADES = ["low", "fair", "good", "top"]
DIRECTIONS = {"debt": "increasing", "years": "decreasing", "grade": "decreasing"}
CONSTRAINED = {"monotone": DIRECTIONS, "positive": "bad", "bins": {"grade": GRADES}}
SWEEPS = {"debt": np.arange(-5.0, 106), "years": np.arange(-1, 14), "grade": GRADES}


def rows(size, seed, classes=("good", "bad")):
    """Risk rises with debt but for a dip, and falls with years, faster for owners. Three columns also act together."""
    random = np.random.default_rng(seed)
    debt, years, grade = (
        random.uniform(0, 100, size).round(1),
        random.integers(12, size=size),
        random.integers(4, size=size),
    )
    owner, a, b = random.integers(2, size=(3, size))
    risk = debt / 25 - 2.5 * (abs(debt - 60) < 8) - years * (0.05 + 0.3 * owner) - grade / 3 + 2 * (a ^ b)
    y = np.searchsorted(np.arange(len(classes) - 1) + 0.5, risk + random.logistic(size=size))
    columns = {"debt": debt, "years": years, "grade": np.array(GRADES)[grade], "owner": owner, "a": a, "b": b}
    frame = pl.DataFrame(columns | {"y": np.array(classes)[y]})
    return frame.with_columns(pl.when(pl.Series(random.random(size) > 0.05 + 0.1 * y)).then("debt"))


def sweep(model, column, values, label="bad"):
    """The class's log odds, as values × rows."""
    others = rows(40, 99).drop(column)
    p = model.predict_proba(pl.DataFrame({column: values}).join(others, how="cross", maintain_order="left_right"))
    own = p[:, model.classes.index(label)]
    return np.log(own / (1 - own)).reshape(len(values), -1)


def worst_step(model):
    signs = {"increasing": 1, "decreasing": -1}
    return min(
        (signs[way] * np.diff(sweep(model, name, SWEEPS[name]), axis=0)).min() for name, way in DIRECTIONS.items()
    )


@pytest.fixture(scope="module")
def constrained():
    with warnings.catch_warnings(action="ignore"):
        return pusu.train(rows(4_000, 0), label="y", **CONSTRAINED)


@given(st.lists(st.tuples(st.floats(-9, 9), st.floats(0.1, 50)), min_size=1, max_size=30), st.sampled_from([1, -1]))
def test_pooling_is_scikit_learns_isotonic_regression(lines, sign):
    values, weights = np.array(lines).T
    table, _ = Monotone(0, sign, weights).applied(np.column_stack([values, 0 * values]))
    wanted = isotonic_regression(values, sample_weight=weights, increasing=sign > 0)
    np.testing.assert_allclose(table[:, 0] - table[:, 1], wanted, atol=1e-6)


def test_the_order_holds_in_every_row_and_costs_little(constrained):
    free, new = pusu.train(rows(4_000, 0), label="y"), rows(3_000, 1)
    assert worst_step(free) < -0.1
    assert worst_step(constrained) > -1e-9 and "a × b" in constrained.summary.pairs
    areas = [roc_auc_score(new["y"] == "bad", each.predict_proba(new)[:, 0]) for each in (free, constrained)]
    assert areas[1] > areas[0] - 0.05
    assert constrained.summary.expected_accuracy == pytest.approx(constrained.evaluate(new).accuracy, abs=0.03)


def test_the_order_holds_after_every_update(constrained, tmp_path):
    contrary = rows(3_000, 2).with_columns(pl.col("y").replace({"good": "bad", "bad": "good"}))
    constrained.learn(contrary).save(tmp_path / "m.pusu")
    learned = pusu.load(tmp_path / "m.pusu")
    apart = pusu.train(contrary, label="y", **CONSTRAINED)
    a_new_first_class = learned.learn(rows(300, 3, ("average", "good")))
    for model in learned, learned.forget(rows(4_000, 0)), pusu.merge([constrained, apart]), a_new_first_class:
        assert worst_step(model) > -1e-9


def test_the_order_holds_among_three_classes():
    model = pusu.train(rows(3_000, 0, ("good", "late", "bad")), label="y", **CONSTRAINED)
    assert worst_step(model) > -1e-9 and np.ptp(sweep(model, "debt", SWEEPS["debt"]), axis=0).min() > 1


def test_the_order_holds_in_explanations_and_on_the_card(constrained):
    terms = [constrained.explain({"debt": debt}).terms for debt in range(0, 101, 5)]
    odds = [term.log_score["bad"] - term.log_score["good"] for each in terms for term in each if term.name == "debt"]
    assert len(odds) == 21 and min(np.diff(odds)) > -1e-9
    card = constrained.export(to="points", positive="bad").filter(pl.col("range or value") != "(blank)")
    debt, years, grade = (card.filter(pl.col("column") == name) for name in DIRECTIONS)
    assert debt["points"].is_sorted(descending=True) and years["points"].is_sorted() and grade["points"].is_sorted()
    assert grade["range or value"].to_list() == GRADES


def test_models_with_other_constraints_do_not_merge(constrained):
    with pytest.raises(pusu.PusuError, match=r'"debt" has monotone=increasing.* and no constraint in the second'):
        pusu.merge([constrained, pusu.train(rows(200, 1), label="y")])
    with pytest.raises(pusu.PusuError, match="only one was trained with `no_interactions=True`"):
        pusu.merge([pusu.train(rows(200, 1), label="y", no_interactions=each) for each in (False, True)])


def test_a_contradiction_is_said_with_its_rates():
    frame = pl.DataFrame({"x": np.repeat([1, 2, 3], 400), "y": np.arange(1_200) % 10 < np.repeat([1, 8, 5], 400)})
    said = 'is 80.0% where "x" is 2 to <3, and 50.0% where it is ≥3'
    with pytest.warns(pusu.PusuWarning, match=said):
        model = pusu.train(frame, label="y", monotone={"x": "increasing"}, positive=True)
    with pytest.warns(pusu.PusuWarning, match=said):
        model.learn(frame)
    with warnings.catch_warnings(record=True, action="always") as caught:
        pusu.train(rows(4_000, 0), label="y", monotone={"years": "decreasing", "owner": "decreasing"}, positive="bad")
    assert not any("contradict" in str(each.message) for each in caught)


@pytest.mark.parametrize("options", [{}, {"no_interactions": True}, {"textbook": True}])
def test_nothing_changes_inside_a_bin(options):
    model = pusu.train(rows(4_000, 0), label="y", bins={"debt": [25, 50.5], "years": "4,8"}, **options)
    for column, values in ("debt", [-9.0, 24.99, 25, 50.4, 50.5, 900.0]), ("years", [0, 3, 4, 7, 8, 11]):
        odds = sweep(model, column, values)
        np.testing.assert_allclose(odds[0::2], odds[1::2], atol=1e-9)
        assert np.abs(odds[0] - odds[4]).mean() > 0.3
        assert not options or np.ptp(odds[0] - odds[4]) < 1e-9  # Without interactions, the same in every row.
    card = model.export(to="points").filter(pl.col("column") == "debt")
    assert card["range or value"][:3].to_list() == ["under 25", "from 25 to under 50.5", "from 50.5 up"]
    assert card["rows"][1] == rows(4_000, 0)["debt"].is_between(25, 50.5, "left").sum()


def test_a_textbook_counts_a_binned_number_as_a_category():
    frame = pl.DataFrame({"x": [1.5, 2.5, 3.5, 7.5, 8.5, 9.5], "y": list("aaaabb")})
    model = pusu.train(frame, label="y", textbook=True, bins={"x": [5]})
    assert model.explain({"x": 2}).exact["joint"] == {"a": "4/9", "b": "1/12"}
    assert "(3 + 1)/(4 + 2)" in str(model.inspect(likelihoods=True))


@pytest.mark.parametrize(
    ("bins", "groups"),
    [
        ("C,E", ["A | B", "C | D", "E | F"]),
        ("F|e,D|C,B|A", ["E | F", "C | D", "A | B"]),
        ([["A", "B", "C"], "E", "D"], ["A | B | C", "E", "D", "F"]),
    ],
)
def test_a_category_is_binned_at_values_or_by_lists(bins, groups):
    frame = pl.DataFrame({"grade": list("ABCDEF") * 200, "y": np.arange(1_200) % 6 + np.arange(1_200) // 6 % 8 > 6})
    card = pusu.train(frame, label="y", bins={"grade": bins}).export(to="points")
    assert card["range or value"][1:].to_list() == groups


def test_dates_and_percentages_are_given_as_the_column_has_them():
    days, shares = [date(2020, 1, 1) + timedelta(n) for n in range(600)], np.arange(600) * 37 % 100
    frame = pl.DataFrame({"day": days, "used": [f"{n}%" for n in shares], "y": (np.arange(600) > 300) | (shares > 80)})
    model = pusu.train(frame, label="y", bins={"day": "2020-11-01", "used": "20%,80%"}, no_interactions=True)
    lines = model.export(to="points")["range or value"].to_list()
    assert lines[1:] == ["under 2020-11-01", "from 2020-11-01 up", "under 0.2", "from 0.2 to under 0.8", "from 0.8 up"]


def test_a_bin_without_rows_is_said_and_does_no_harm():
    with pytest.warns(pusu.PusuWarning, match='"years" runs from 0 to 11, and has no rows in: <-5, ≥40'):
        model = pusu.train(rows(500, 0), label="y", bins={"years": [-5, 4, 40]})
    assert np.isfinite(sweep(model, "years", [-9, 0, 5, 50])).all()
    assert "years" in str(model.inspect()) and model.sample(5, seed=0)["years"].is_between(0, 11).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"monotone": {"debt": "increasing"}}, "needs `positive`"),
        ({"positive": "bad"}, "only names the class for `monotone`"),
        ({"monotone": {"debt": "up"}, "positive": "bad"}, '"increasing" or "decreasing"'),
        ({"monotone": {"dept": "increasing"}, "positive": "bad"}, 'Did you mean "debt"'),
        ({"monotone": {"debt": "increasing"}, "positive": "awful"}, "not a class"),
        ({"monotone": {"grade": "increasing"}, "positive": "bad"}, "from lowest to highest"),
        ({"monotone": {"debt": "increasing"}, "positive": "bad", "textbook": True}, "can't be used with `textbook`"),
        ({"monotone": ["debt"]}, "takes a dict"),
        ({"bins": {"debt": "10,000,20,000"}}, "without thousands separators"),
        ({"bins": {"debt": "ten"}}, "could hold"),
        ({"bins": {"debt": []}}, "takes 1 to"),
        ({"bins": {"grade": "low,top,low"}}, "twice"),
        ({"bins": {"grade": "low"}, "kinds": {"grade": "text"}}, "of the kind text"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(pusu.PusuError, match=words):
        pusu.train(rows(100, 0), label="y", **options)


def test_the_command(command):
    rows(1_500, 0).write_csv("t.csv")
    flags = "--monotone", "Debt=increasing", "--monotone", "years=decreasing", "--monotone", "grade=decreasing"
    flags += "--bins", "grade=low,fair,good,top", "--positive", "bad", "--no-interactions"
    command("train", "t.csv", "--label", "y", *flags, "-o", "m.pusu")
    model = pusu.load("m.pusu")
    assert worst_step(model) > -1e-9 and not model.summary.pairs and not model.summary.rules
    assert "--like" in command("train", "t.csv", "--like", "m.pusu", "--bins", "debt=5", "-o", "n", code=2).err


@pytest.mark.parametrize("constraints", [[1, -1, 0], {"debt": 1, "years": -1}])
def test_the_estimator_constrains_the_second_class(constraints):
    frame = rows(2_000, 0)
    X, y = frame.select("debt", "years", "owner").to_pandas(), frame["y"] == "bad"
    estimator = NaiveBayes(monotonic_cst=constraints, bins={1: [4, 8]}, no_interactions=True).fit(X, y)
    p = estimator.predict_proba(X.head(101).assign(debt=np.arange(101.0), years=5, owner=1))[:, 1]
    assert np.diff(p).min() > -1e-12 and p[-1] > p[0] + 0.3
    assert len(set(estimator.predict_proba(X.head(12).assign(debt=9.0, years=np.arange(12), owner=1))[:, 1])) == 3
    with pytest.raises(ValueError, match="two classes"):
        NaiveBayes(monotonic_cst=constraints).fit(X, np.arange(len(X)) % 3)
    with pytest.raises(ValueError, match="-1, 0 or 1"):
        NaiveBayes(monotonic_cst=[2, 0, 0]).fit(X, y)
