"""The plain algorithm, against scikit-learn and SciPy; and leaving a row out, against really doing so."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import pusu
from pusu.sklearn import NaiveBayes

WEIGHTS = {
    "unweighted": np.ones(150),
    "whole": np.random.default_rng(0).integers(1, 5, 150) * 1.0,
    "fractional": np.random.default_rng(0).uniform(0.05, 3, 150),
}
weighted = pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
smoothed = pytest.mark.parametrize("alpha", [1, 0.01, 7.5])


def agree(frame, asked, kind, weights, peer, encoded, **options):
    kinds = dict.fromkeys(frame.drop("y").columns, kind)
    frame = frame.with_columns(w=pl.Series(weights))
    model = pusu.train(frame, label="y", textbook=True, kinds=kinds, row_weight="w", **options)
    peer.fit(encoded(frame.drop("y", "w")), frame["y"].to_numpy(), sample_weight=weights)
    assert model.classes == list(peer.classes_)
    assert_allclose(model.log_joint(asked), peer.predict_joint_log_proba(encoded(asked.drop("y"))), rtol=1e-9)
    assert_allclose(model.predict_proba(asked), peer.predict_proba(encoded(asked.drop("y"))), atol=1e-9)


@weighted
def test_gaussian(table, weights):
    frames = (table(150, seed, gaps=0).select("gaussian", "number", "y") for seed in (0, 1))
    agree(*frames, "gaussian", weights, GaussianNB(var_smoothing=0), pl.DataFrame.to_numpy)


@weighted
@smoothed
def test_categorical(table, weights, alpha):
    def codes(frame):
        return frame.select(pl.all().str.slice(1).cast(int)).to_numpy()

    frames = (table(150, seed, gaps=0).select("category", "left", "y") for seed in (0, 1))
    agree(*frames, "category", weights, CategoricalNB(alpha=alpha), codes, smoothing=alpha)


@weighted
@smoothed
@pytest.mark.parametrize(("kind", "peer"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
def test_words(table, weights, alpha, kind, peer):
    frames = [table(150, seed, gaps=0).select("text", "y") for seed in (0, 1)]
    words = CountVectorizer(token_pattern=r"\w+").fit(frames[0]["text"])
    agree(*frames, kind, weights, peer(alpha=alpha), lambda frame: words.transform(frame["text"]), smoothing=alpha)


@weighted
@pytest.mark.parametrize("alpha", [0, 1])
def test_poisson(table, train, weights, alpha):
    frame, asked = table(150, gaps=0).select("poisson", "y", w=pl.Series(weights)), np.array([0, 1, 5, 400])
    sums = frame.group_by("y").agg((pl.col("poisson") * pl.col("w")).sum(), pl.col("w").sum()).sort("y")
    events, rows = sums["poisson"].to_numpy(), sums["w"].to_numpy()
    model = train(frame, textbook=True, row_weight="w", smoothing=alpha)
    expected = stats.poisson.logpmf(asked[:, None], (events + alpha) / rows) + np.log(rows / rows.sum())
    assert_allclose(model.log_joint(pl.DataFrame({"poisson": asked})), expected)


def test_a_gaussian_of_unix_times_loses_no_digits(table, train):
    near = table(150).select((pl.col("gaussian") * 8).round() / 8, "y")
    far = near.with_columns(pl.col("gaussian") + 1.7e9)
    assert_allclose(train(far, textbook=True).log_joint(far), train(near, textbook=True).log_joint(near), rtol=1e-6)


def refitted(frame, model, method):
    """Each row's answer from a model of the other rows, with one of its occurrences taken out if it has a weight."""
    rows = []
    for row in range(len(frame)):
        if "w" in frame.columns:
            others = frame.with_columns(w=(pl.col("w") - (pl.int_range(pl.len()) == row)).clip(0))
        else:
            others = frame.filter(pl.int_range(pl.len()) != row)
        rows.append(getattr(pusu.train(others, like=model), method)(frame[row])[0])
    return np.array(rows)


@pytest.mark.parametrize(
    "options", [{}, {"smoothing": 0}, {"smoothing": 0.3, "variance": "sample", "row_weight": "w"}], ids=str
)
@pytest.mark.parametrize("kind", ["category", "gaussian", "poisson", "text", "multinomial", "bernoulli"])
def test_leaving_a_row_out_is_a_refit_without_it(table, train, kind, options):
    frame = table(18, 3, gaps=0.25).select(kind, "y")
    if "row_weight" in options:
        frame = frame.with_columns(w=pl.Series([1.0, 3, 0.5, 0.35, 1.25, 1] * 3))
    model = train(frame, textbook=True, **options)
    assert_allclose(model.log_joint(frame, leave_one_out=True), refitted(frame, model, "log_joint"), atol=1e-8)


@pytest.mark.parametrize("smoothing", [0, 1])
@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("gaussian", [0.1, 0.1, 5.3, 0.1, 0.1, 0.1]),  # Without one row, the column is constant.
        ("gaussian", [0.1, 0.1, 0.7, 1.5, 2.5, 4.0]),  # Without one row, a class is.
        ("gaussian", [0.3, None, None, 1.5, 2.5, 4.0]),
        ("gaussian", [0.3, None, None, None, None, None]),
        ("poisson", [0, 0, 7, 0, 1, 2]),
        ("poisson", [3, None, None, None, None, None]),
        ("category", ["p", None, None, "p", "q", "r"]),
        ("multinomial", ["p p q", None, None, "p", "q r", "..."]),
        ("multinomial", ["p q", None, None, None, None, None]),
        ("bernoulli", ["p p q", None, None, "p", "q r", "..."]),
        ("bernoulli", ["p q", "...", None, "?!", None, None]),
    ],
    ids=str,
)
def test_leaving_out_an_influential_row(train, kind, cells, smoothing):
    frame = pl.DataFrame({kind: cells, "y": list("aaabbb")})
    model = train(frame, textbook=True, smoothing=smoothing)
    assert_allclose(model.log_joint(frame, leave_one_out=True), refitted(frame, model, "log_joint"), atol=1e-8)


@pytest.mark.parametrize(
    ("columns", "tolerance"),
    [
        *((columns, 1e-4) for columns in ("category", "gaussian", "poisson", "multinomial", "bernoulli", "left right")),
        # The row keeps its part in the ranks of numbers, and in the amount of text that classes are balanced to.
        *((columns, 0.03) for columns in ("number", "date", "text")),
    ],
)
def test_leaving_a_row_out_of_a_default_model(table, train, columns, tolerance):
    frame = table(1_100).select(*columns.split(), "y")
    model, asked = train(frame), frame.head(8)
    loo = model.predict_proba(asked, leave_one_out=True)
    refit = np.vstack([model.forget(row).predict_proba(row) for row in asked.iter_slices(1)])
    assert_allclose(loo, refit, atol=tolerance)
    assert np.abs(loo - refit).sum() < np.abs(model.predict_proba(asked) - refit).sum() / 2


@pytest.mark.parametrize("kind", ["number", "date"])
def test_leaving_a_row_out_of_a_density(table, train, kind):
    frame = table(200).select(kind, "y")
    model, asked = train(frame, textbook=True), frame.head(10)
    refit = np.vstack([model.forget(row).log_joint(row) for row in asked.iter_slices(1)])
    errors = [np.abs(model.log_joint(asked, leave_one_out=flag) - refit).mean() for flag in (True, False)]
    assert errors[0] < errors[1] / 2


def test_a_row_alone_in_its_class_leaves_no_such_class(table, train):
    frame = table(30).with_columns(y=pl.Series(["z", *"ab" * 14, "a"]))
    for textbook in True, False:
        posterior = train(frame, textbook=textbook).predict_proba(frame, leave_one_out=True)
        assert posterior[0, 2] == 0
        assert_allclose(posterior.sum(axis=1), 1)


def test_a_smoothed_prior(command, examples):
    """The fifteen rows: the prior of -1 is (6 + 1)/(15 + 2)."""
    command("train", examples / "classic/fifteen.csv", "--label", "Y", "--textbook", "--smooth-prior", "-o", "m")
    why = command("explain", "m", "X1=2", "X2=S", "--json").json
    assert why["exact"]["joint"] == {"-1": "28/459", "1": "5/153"} and why["exact"]["posterior"]["-1"] == "28/43"
    assert why["posterior"]["-1"] == pytest.approx(28 / 43)
    assert "(6 + 1)/(15 + 2) = 7/17" in command("explain", "m", "X1=2", "X2=S").out
    refused = command("train", examples / "classic/fifteen.csv", "--label", "Y", "--smooth-prior", "-o", "m", code=2)
    assert "--textbook" in refused.err
    estimator = NaiveBayes(textbook=True, smooth_prior=True, smoothing=2).fit([[1.0]] * 4, list("abbb"))
    assert estimator.predict_proba([[1.0]])[0] == pytest.approx([3 / 8, 5 / 8])


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_traditional_and_simplified_chinese_are_the_same_words(kind):
    rows = [{"t": "中奖 轉賬", "y": "spam"}, {"t": "会议 通知", "y": "ham"}]
    model = pusu.train(rows, label="y", kinds={"t": kind}, textbook=True)
    simplified, traditional = ({"t": text} for text in ("中奖 转账", "中獎 轉賬"))
    assert model.explain(traditional).exact == model.explain(simplified).exact
    assert not model.explain(traditional).unseen

    spec = model._classifier.spec  # As a model of format 2 has it.
    old = pusu.Model(replace(model._classifier, spec=spec.with_features([replace(spec.features[0], settings={})])))
    assert old.explain(traditional).unseen == {"t": ["中獎", "轉賬"]}
    with pytest.raises(pusu.PusuError, match="traditional and simplified Chinese apart"):
        pusu.merge([model, old])
