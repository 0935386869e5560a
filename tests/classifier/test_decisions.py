"""Priors, costs, minimum probabilities and ties."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import pusu
from pusu.classifier.decisions import DecisionRule, normalised


@pytest.fixture
def even():
    """For x = p the posterior is 3/4 and 1/4. With no x it is a tie."""
    return pusu.train([{"x": x, "y": y} for x, y in ("qb", "qb", "pa", "pa")], label="y", textbook=True)


@given(st.lists(st.lists(st.floats(-1e4, 1e4) | st.just(-np.inf), min_size=3, max_size=3), min_size=1))
def test_normalising(scores):
    scores = np.array(scores)
    (posterior, log_total), possible = normalised(scores), scores.max(axis=1) > -np.inf
    assert_allclose(posterior[possible], softmax(scores[possible], axis=1), atol=1e-15)
    assert_allclose(log_total[possible], logsumexp(scores[possible], axis=1), atol=1e-9)
    assert not posterior[~possible].any()


@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=1))
def test_the_first_of_the_best_is_chosen(merits):
    assert DecisionRule().decide(np.array(merits, float)).tolist() == [row.index(max(row)) for row in merits]


def test_a_tie_goes_to_the_first_class(even):
    assert even.predict({})[0] == "a"
    assert even.predict({"x": "q"}, prior={"a": 0.75})[0] == "a"
    assert even.predict({"x": "q"}, cost={("a", "b"): 3})[0] == "a"
    assert even.predict({"x": "p"}, cost={("b", "a"): 3})[0] == "a"
    assert even.predict({"x": "p"}, cost={("b", "a"): 3.001})[0] == "b"


def test_a_prior_replaces_the_shares(table, model):
    asked, shares = table(30, 1), np.array(model.summary.class_rows) / model.summary.rows
    for prior, wanted in [
        ("balanced", [1 / 3] * 3),
        ({"a": "20%", "B": "3/10", "c": Fraction(1, 2)}, [0.2, 0.3, 0.5]),
        ({"a": 0.333, "b": 0.333, "c": np.float64(0.333)}, [1 / 3] * 3),
        ({"c": 0.9}, [*shares[:2] / shares[:2].sum() * 0.1, 0.9]),
        ({"a": 1}, [1, 0, 0]),
    ]:
        moved = model.predict_proba(asked) / shares * wanted
        assert_allclose(model.predict_proba(asked, prior=prior), moved / moved.sum(axis=1, keepdims=True))
        assert_allclose(np.exp(model.log_joint({}, prior=prior)[0]), wanted)


@pytest.mark.parametrize("scale", [1, 1e-20, 1e20])
def test_the_least_expected_cost_is_chosen(table, textbook, scale):
    asked, matrix = table(200, 1), np.array([[0, 1, 4], [20, 0.5, 1], [1, 0, 0]])
    cost = {("abc"[true], "abc"[predicted]): scale * each for (true, predicted), each in np.ndenumerate(matrix)}
    expected = np.array(textbook.classes)[(textbook.predict_proba(asked) @ matrix).argmin(axis=1)]
    assert list(textbook.predict(asked, cost=cost)) == list(expected) != list(textbook.predict(asked))


def test_below_the_minimum_probability_there_is_no_prediction(even):
    rows = [{"x": "p"}, {"x": None}, {"x": "q"}]
    assert list(even.predict(rows, min_probability=0.75)) == ["a", None, "b"]
    assert list(even.predict(rows, min_probability="76%")) == [None] * 3
    assert list(even.predict(rows, min_probability=0)) == ["a", "a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"aa": 0.5}}, '`prior` names "aa", which is not a class of this model. Did you mean "a"'),
        ({"prior": {"a": 0.7, "b": 0.7}}, "add up to 1.4"),
        ({"prior": {"a": 0, "b": 0}}, "add up to 0"),
        ({"prior": {"a": 0.2, "A": 0.3}}, "names a class twice"),
        ({"prior": {"a": -0.1}}, "from 0 to 1"),
        ({"prior": {"a": float("nan")}}, "takes a number"),
        ({"prior": {"a": "1/0"}}, "takes a number"),
        ({"prior": "uniform"}, 'CLASS=P or "balanced"'),
        ({"prior": [0.5, 0.5]}, 'CLASS=P or "balanced"'),
        ({"prior": np.array([0.5, 0.5])}, 'CLASS=P or "balanced"'),
        ({"cost": {"a": 1}}, "cost takes a dict"),
        ({"cost": 1 - np.eye(2)}, "cost takes a dict"),
        ({"cost": {("a", "z"): 1}}, '`cost` names "z"'),
        ({"cost": {("a", "b"): -1}}, "0 or more"),
        ({"cost": {("a", "b"): float("inf")}}, "takes a number"),
        ({"threshold": 0.2}, "`threshold` needs a positive class. Name one, as in `positive='a'`"),
        ({"positive": "a"}, "has no effect on predictions unless you also give `threshold`"),
        ({"positive": "z", "threshold": 0.2}, '`positive` names "z"'),
        ({"positive": "a", "threshold": 20}, "from 0 to 1, not 20"),
        ({"min_probability": 90}, "from 0 to 1, not 90"),
        ({"min_probabilty": 0.9}, 'no option "min_probabilty". Did you mean "min_probability"'),
    ],
    ids=str,
)
def test_refusals(even, options, message):
    with pytest.raises(pusu.PusuError, match=message):
        even.predict({"x": "p"}, **options)


@pytest.mark.parametrize("typed", ["２５％", "1 / 4", "0。25", "2.5e-1"])
def test_a_prior_is_read_as_bayes_reads_it(typed):
    model = pusu.train([{"x": "p", "y": "a"}, {"x": "q", "y": "b"}], label="y", textbook=True)
    assert model.predict_proba({}, prior={"a": typed})[0] == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("cost", [None, {("c", "b"): 9}])
@pytest.mark.parametrize("threshold", [0, 0.05, 0.9, 1])
def test_the_positive_class_from_its_threshold_up_and_otherwise_the_best_of_the_others(
    table, textbook, threshold, cost
):
    asked = table(200, 1)
    a, b, c = textbook.predict_proba(asked).T
    expected = np.where(a >= threshold, "a", np.where(b >= c * (9 if cost else 1), "b", "c"))
    assert list(textbook.predict(asked, positive="a", threshold=threshold, cost=cost)) == list(expected)


def test_a_threshold_is_inclusive_and_overrules_the_minimum_probability(even):
    rows = [{"x": "p"}, {"x": "q"}]
    assert list(even.predict(rows, positive="b", threshold="1/4")) == ["b", "b"]
    assert list(even.predict(rows, positive="b", threshold=0.7, min_probability=0.9)) == [None, "b"]
    headlines = [str(even.explain({"x": "p"}, positive="b", threshold=at)).split("\n")[0] for at in (0.2, 0.3)]
    assert headlines == [
        "y = b: its probability, 25%, reaches the threshold of 20%.",
        "y = a: the probability of y=b, 25%, is under the threshold of 30%.",
    ]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("<=50K=0.1,x=1,y=0.9", None),
        ("<=50K=0.1,a, b=0.7", [0.1, 0.7, 0.2]),
        ("a, b=1/2， <=50K=10%", [0.1, 0.5, 0.4]),
        ("x=1,y=0.5", [0.25, 0.25, 0.5]),
    ],
)
def test_a_prior_may_be_a_list_though_classes_have_commas_and_equals_signs(command, typed, expected):
    model = pusu.train([{"x": "p", "y": y} for y in ("<=50K", "a, b", "x=1,y")], label="y", textbook=True)
    model.save("m")
    if expected is None:
        assert 'names "x", which is not a class' in command("explain", "m", "x=p", "--prior", typed, code=2).err
        return
    posterior = command("explain", "m", "x=p", "--prior", typed, "--json").json["posterior"]
    assert list(posterior.values()) == pytest.approx(expected)
    assert model.predict_proba({"x": "p"}, prior=typed)[0] == pytest.approx(expected)


def test_the_top_classes(table, model, even):
    asked = table(200, 1)
    top, posterior = model.predict_frame(asked, top=2), model.predict_proba(asked)
    assert top.columns == ["prediction", "top_1", "top_1_p", "top_2", "top_2_p"]
    assert top["top_1"].equals(top["prediction"])
    assert top["top_2"].to_list() == [model.classes[k] for k in posterior.argsort()[:, -2]]
    assert_allclose(top.select("top_1_p", "top_2_p"), np.sort(posterior)[:, :0:-1])
    assert model.predict_frame(asked, top=2, rank="c").equals(top[np.argsort(-posterior[:, 2], kind="stable")])
    assert model.predict_frame(asked.clear(), top=2).columns == top.columns
    assert even.predict_frame({"x": None}, top=5).row(0) == ("a", "a", 0.5, "b", 0.5)
    with pytest.raises(pusu.PusuError, match="`top` takes a whole number that is 1 or more"):
        even.predict_frame({"x": "p"}, top=0)
