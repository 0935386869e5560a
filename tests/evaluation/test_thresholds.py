"""One class against the rest, against sklearn.metrics and SciPy."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest
from sklearn import metrics

import pusu
from pusu.classifier.decisions import DecisionRule
from pusu.data import limits
from pusu.evaluation.thresholds import ThresholdCurve, wilson_interval


@pytest.mark.parametrize("columns", [["category"], ["category", "number"]], ids=["ties", "distinct"])
def test_average_precision_and_the_table(table, monkeypatch, columns):
    monkeypatch.setattr(limits, "BATCH_ROWS", 70)
    w = np.random.default_rng(0).integers(5, size=300) / 2
    learned, asked = (table(300, seed).select(*columns, "y", w=pl.Series(w)) for seed in (0, 1))
    model = pusu.train(learned, label="y", row_weight="w", textbook=True)
    got, y = model.evaluate(asked, positive="c"), (asked["y"] == "c").to_numpy()
    expected = metrics.average_precision_score(y, model.predict_proba(asked)[:, 2], sample_weight=w)
    assert (got.positive, got.average_precision, got.threshold) == ("c", approx(expected), None)
    assert got.accuracy == model.evaluate(asked).accuracy
    assert len(got.thresholds) > 3
    for point in got.thresholds:
        flagged = model.predict(asked, positive="c", threshold=point.threshold) == "c"
        assert point.precision == approx(metrics.precision_score(y, flagged, sample_weight=w))
        assert point.recall == approx(metrics.recall_score(y, flagged, sample_weight=w))
        assert point.flagged == approx(np.average(flagged, weights=w))
        assert point.lift == approx(point.precision / np.average(y, weights=w))


def test_the_chosen_threshold_is_the_best_that_meets_the_target(table, textbook):
    asked = table(600, 1)
    precision, recall, _ = metrics.precision_recall_curve(asked["y"] == "b", textbook.predict_proba(asked)[:, 1])
    assert textbook.evaluate(asked, positive="b", recall="90%").classes["b"].recall == recall[recall >= 0.9].min()
    got = textbook.evaluate(asked, positive="b", precision=0.7)
    assert got.classes["b"].recall == approx(recall[precision >= 0.7].max())
    assert got.classes["b"].precision >= 0.7
    assert got == textbook.evaluate(asked, positive="b", threshold=got.threshold)
    assert f"The threshold {got.threshold} flags" in str(got)


probabilities = st.floats(0, 1) | st.sampled_from([0.3, 0.1 + 0.2, 1 - 1e-13, 1e-320])


@given(st.lists(st.tuples(probabilities, st.booleans())), probabilities, st.floats(0.01, 1))
def test_a_threshold_gives_the_recall_that_it_was_chosen_for(rows, one_positive, target):
    p, y = map(np.array, zip((one_positive, True), *rows, strict=True))
    curve = ThresholdCurve.of(p, y, np.ones(len(p)))
    threshold = curve.chosen_for("recall", target)
    flagged = DecisionRule(positive=0, threshold=threshold).decide(np.column_stack([p, 1 - p])) == 0
    assert flagged[y].mean() == approx(curve.at(threshold).recall)
    assert flagged[y].mean() >= target - 1e-9
    assert threshold in [point.threshold for point in curve.table(threshold)]


@pytest.mark.parametrize(("successes", "trials"), [(0, 4), (8, 10), (500, 500), (31, 977)])
def test_the_interval_is_wilsons(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == approx(tuple(expected), abs=1e-6)


def test_a_threshold_from_few_rows_is_warned_about(table, textbook):
    with pytest.warns(pusu.PusuWarning, match=r"rests on only \d\d positive rows, so on new rows its recall may be"):
        textbook.evaluate(table(60, 1), positive="a", recall=0.8)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*rests on")
        assert textbook.evaluate(table(600, 1), positive="a", recall=0.8).classes["a"].recall >= 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recall", "0.8"], "--recall needs a positive class. Name one, as in --positive b"),
        (["--positive", "b", "--recall", "0.8", "--threshold", "0"], "--recall and --threshold each set"),
        (["--positive", "b", "--recall", "80"], "--recall takes a number from 0 to 1"),
        (["--positive", "b", "--precision", "0"], "above 0"),
        (["--positive", "b", "--precision", "0.9"], "The highest is 50.0%"),
        (["--positive", "c"], 'no row whose "y" is "c"'),
    ],
)
def test_refusals(command, options, message):
    pusu.train([{"x": x, "y": y} for x, y in ("pa", "pa", "qb", "rc", "rc")], label="y", textbook=True).save("m")
    assert message in command("evaluate", "m", "-", *options, stdin=b"x,y\nq,a\nq,b\np,a\n", code=2).err
