import re

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import pusu


def test_the_fifteen_rows_as_the_book_prints_them(command, examples):
    command("train", examples / "classic/fifteen.csv", "--label", "Y", "--textbook", "--smoothing", 0, "-o", "m.pusu")
    text = re.sub(" +", " ", command("inspect", "m.pusu", "--likelihoods").out)
    assert "P(Y) 6/15 = 2/5 9/15 = 3/5" in text and "\nS 3/6 = 1/2 1/9\n" in text and "\n3 1/6 4/9\n" in text
    tables = command("inspect", "m.pusu", "--likelihoods", "--column", "X2", "--json").json["likelihoods"]["columns"]
    assert {line["value"]: line["exact"]["1"] for line in tables.pop("X2")} == {"S": "1/9", "M": "4/9", "L": "4/9"}
    assert not tables


def test_smoothing_shows_in_the_likelihoods_and_in_a_smoothed_prior(examples):
    model = pusu.train(examples / "classic/fifteen.csv", label="Y", textbook=True, smooth_prior=True)
    assert list(model.inspect(likelihoods=True).likelihoods.prior.exact.values()) == ["7/17", "10/17"]
    for result in model.inspect(likelihoods=True), model.explain({"X1": 2, "X2": "S"}):
        assert "(6 + 1)/(15 + 2) = 7/17" in str(result) and "(3 + 1)/(6 + 3) = 4/9" in str(result)


@pytest.mark.parametrize(("kind", "peer"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
def test_words_agree_with_scikit_learn(examples, kind, peer):
    frame, words = pl.read_csv(examples / "classic/messages.csv"), CountVectorizer()
    wanted = np.exp(peer().fit(words.fit_transform(frame["text"]), frame["kind"]).feature_log_prob_)
    model = pusu.train(frame, label="kind", kinds={"text": kind}, textbook=True)
    lines = sorted(model.inspect(likelihoods=True).likelihoods.columns["text"], key=lambda line: line.value)
    assert [line.value for line in lines] == list(words.get_feature_names_out())
    assert np.array([list(line.probability.values()) for line in lines]) == pytest.approx(wanted.T)
    assert "and 4 rarer values" in str(model.inspect(likelihoods=True, top=2))


def test_a_gaussian_has_its_mean_and_variance(examples):
    model = pusu.train(examples / "classic/feet.csv", label="sex", textbook=True, variance="sample")
    assert "Normal(mean 5.855, variance 0.035033)" in str(model.inspect(likelihoods=True))


def test_every_kind_has_a_table_and_a_categorys_adds_up_to_one(model):
    tables = model.inspect(likelihoods=True).likelihoods.columns
    assert set(tables) == set(model.summary.columns)
    for name in "category", "number", "date":
        assert np.sum([list(line.probability.values()) for line in tables[name]], axis=0) == pytest.approx(1)
    assert all((line.exact is not None) == model.summary.textbook for line in tables["category"])
