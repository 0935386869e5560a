"""Evaluation, against sklearn.metrics."""

import warnings

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics

import pusu
from pusu.data import limits as reading_limits
from pusu.evaluation import metrics as limits


@pytest.mark.parametrize("classes", ["ab", "abcd"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_figure(table, monkeypatch, classes, weighted):
    monkeypatch.setattr(reading_limits, "BATCH_ROWS", 70)
    w = np.random.default_rng(0).integers(5, size=300) / 2 if weighted else np.ones(300)
    learned, asked = (table(300, seed, classes).select("category", "left", "y", w=pl.Series(w)) for seed in (0, 1))
    model = pusu.train(learned, label="y", row_weight="w", textbook=True)
    got = model.evaluate(asked if weighted else asked.drop("w"))
    y, predicted, posterior = asked["y"].to_numpy(), model.predict(asked), model.predict_proba(asked)
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(
        y, predicted, average=None, sample_weight=w, zero_division=0
    )
    areas = [metrics.roc_auc_score(y == name, posterior[:, k], sample_weight=w) for k, name in enumerate(classes)]
    gaps = np.bincount((posterior.max(axis=1) * 10).astype(int), w * (posterior.max(axis=1) - (y == predicted)))
    assert (got.rows, got.baseline, got.answered) == (w.sum(), approx(rows.max() / w.sum()), 1)
    assert got.accuracy == approx(metrics.accuracy_score(y, predicted, sample_weight=w))
    assert got.log_loss == approx(metrics.log_loss(y, posterior, sample_weight=w))
    assert got.auc == approx(np.mean(areas))
    assert got.ece == approx(np.abs(gaps).sum() / w.sum())
    assert [each.precision or 0 for each in got.classes.values()] == approx(precision)
    assert [each.recall for each in got.classes.values()] == approx(recall)
    assert [each.f1 for each in got.classes.values()] == approx(f1) and got.macro_f1 == approx(f1.mean())
    matrix = [list(row.values()) for row in got.confusion.values()]
    assert matrix == metrics.confusion_matrix(y, predicted, sample_weight=w).tolist()


def test_abstaining_and_costs(table, textbook):
    asked, options = table(200, 1), {"min_probability": 0.9, "cost": {("a", "b"): 5}}
    got, predicted, y = textbook.evaluate(asked, **options), textbook.predict(asked, **options), asked["y"].to_numpy()
    answered = np.array([each is not None for each in predicted])
    assert got.answered == approx(answered.mean())
    assert got.accuracy == approx((predicted == y)[answered].mean())
    assert got.cost == approx(((predicted != y) + 4 * ((y == "a") & (predicted == "b")))[answered].mean())
    silent = textbook.evaluate({"y": "a"}, **options)
    assert (silent.accuracy, silent.auc, silent.cost, silent.answered) == (None, None, None, 0)
    assert "Answered" in str(silent)


def test_unknown_classes_are_mistakes_and_unlabelled_rows_are_skipped(textbook):
    rows = [{"category": "v0", "y": y} for y in ("a", "A", "new", None)]
    with pytest.warns(pusu.PusuWarning) as said:
        got = textbook.evaluate(rows)
    assert "skipped 1 row without a label." in [str(warning.message) for warning in said]
    assert "count as mistakes: new." in str(said[-1].message)
    assert (got.rows, got.accuracy, got.confusion["new"]) == (3, approx(2 / 3), {"a": 1, "b": 0, "c": 0})
    assert np.isfinite(got.log_loss)
    with pytest.raises(pusu.PusuError, match='row 3: the model has no class "new"'):
        textbook.evaluate(rows, leave_one_out=True)
    with pytest.raises(pusu.PusuError, match="no rows with a label"):
        textbook.evaluate(rows[3:])


def test_scoring_the_learned_rows_is_warned_about(table, model):
    with pytest.warns(pusu.PusuWarning, match="too optimistic. Add `leave_one_out=True`"):
        optimistic = model.evaluate(table(1_100).reverse())
    with warnings.catch_warnings(action="error", category=pusu.PusuWarning):
        warnings.filterwarnings("ignore", "compiling")
        assert model.evaluate(table(1_100), leave_one_out=True).log_loss > optimistic.log_loss
        model.evaluate(table(1_100, 1).with_columns(table(1_100)["y"]))


def test_other_numbers_with_the_same_class_sizes_are_not_the_learned_rows(table):
    learned = table(60, gaps=0).select("gaussian", "y")
    model = pusu.train(learned, label="y", textbook=True)
    with warnings.catch_warnings(action="error", category=pusu.PusuWarning):
        warnings.filterwarnings("ignore", "compiling")
        model.evaluate(learned.with_columns(pl.col("gaussian") + 1))
    with pytest.warns(pusu.PusuWarning, match="too optimistic"):
        model.evaluate(learned.reverse())


def test_the_auc_of_very_many_rows_is_that_of_a_part(table, textbook, monkeypatch):
    asked = table(2_000, 1).sort("y")
    whole = textbook.evaluate(asked).auc
    monkeypatch.setattr(limits, "MAX_RANKED", 2_000)
    monkeypatch.setattr(reading_limits, "BATCH_ROWS", 500)
    assert textbook.evaluate(asked).auc == approx(whole, abs=0.02)


@pytest.mark.parametrize(("classes", "shown"), [(13, "commonest mistakes"), (101, "30 hardest classes")])
def test_many_classes_are_summed_up(classes, shown):
    rows = [{"x": f"v{i % classes // 2}", "y": f"c{i % classes}"} for i in range(3 * classes)]
    assert shown in str(pusu.train(rows, label="y", textbook=True).evaluate(rows[1:]))
