"""Files that a released pusu wrote, with its answers. They are never made again: a new release adds its own folder."""

import json
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

import pusu
from pusu.mail import SpamFilter, read_mail
from pusu.spell import Speller

RELEASE = Path(__file__).with_name("4c6c772")
FORMAT_2 = Path(__file__).with_name("56973b5")
ROWS = RELEASE / "rows.csv"
KINDS = {"category", "number", "gaussian", "poisson", "date", "text", "multinomial", "bernoulli", "ignore"}


def assert_answers(model, name):
    assert_frame_equal(model.predict_frame(ROWS, joint=True), pl.read_csv(RELEASE / f"{name}.csv"))


@pytest.mark.parametrize("name", ["default", "textbook"])
def test_a_model_gives_the_answers_that_it_gave_and_gives_them_again_once_saved(name, tmp_path):
    model = pusu.load(RELEASE / f"{name}.pusu")
    assert {column.kind for column in model.summary.columns.values()} == KINDS
    assert list(model.summary.pairs) == (["left × right"] if name == "default" else [])
    assert model.inspect().dependence
    assert_answers(model, name)
    model.save(tmp_path / "again.pusu")
    assert_answers(pusu.load(tmp_path / "again.pusu"), name)


@pytest.mark.parametrize(("name", "rows"), [("default", 370), ("textbook", 739)])
def test_a_model_still_forgets_the_rows_that_it_learned(name, rows):
    """This holds only while values, numbers and tokens get the keys that they got then."""
    fewer = pusu.load(RELEASE / f"{name}.pusu").forget(ROWS)
    assert fewer.summary.rows == rows
    assert_answers(fewer.learn(ROWS), name)


@pytest.mark.parametrize(("name", "data", "joint"), [("default", "rows.csv", True), ("tags", "tagged.csv", False)])
def test_a_model_of_format_2_predicts_the_same_after_saving_and_after_relearning_rows(name, data, joint, tmp_path):
    model, rows = pusu.load(FORMAT_2 / f"{name}.pusu"), FORMAT_2 / data
    model.save(tmp_path / "again.pusu")
    some = pl.read_csv(rows, infer_schema=False).head(30)
    for each in model, pusu.load(tmp_path / "again.pusu"), model.forget(some).learn(some):
        assert_frame_equal(each.predict_frame(rows, joint=joint), pl.read_csv(FORMAT_2 / f"{name}.csv"))


def test_a_model_with_rules_and_combinations(tmp_path):
    model, rows = pusu.load(FORMAT_2 / "rules.pusu"), FORMAT_2 / "loans.csv"
    model.forget(rows).learn(rows).save(tmp_path / "again.pusu")
    for each in model, pusu.load(tmp_path / "again.pusu"):
        assert_frame_equal(each.predict_frame(rows), pl.read_csv(FORMAT_2 / "rules.csv"))
    row = pl.read_csv(rows)[7]
    np.testing.assert_allclose(model.predict_proba(row, leave_one_out=True), model.forget(row).predict_proba(row), 0.05)
    assert all(rule.rule in str(model.inspect()) for rule in model.inspect().rules) and model.inspect().rules
    assert any(term.kind == "rule" and " and " in term.value for term in model.explain(row).terms)


def test_a_pickled_model():
    assert_answers(pickle.loads((RELEASE / "model.pickle").read_bytes()), "model")


@pytest.mark.parametrize("name", ["frame", "texts", "sparse"])
def test_a_pickled_estimator_answers_and_learns_more(name):
    rows = pl.read_csv(ROWS)
    X = {
        "frame": rows.select("category", "number"),
        "texts": rows["text"].fill_null("").to_list(),
        "sparse": sparse.csr_array(rows.select("poisson", "times").fill_null(0).to_numpy()),
    }[name]
    with warnings.catch_warnings(action="ignore"):  # scikit-learn warns of a pickle from another of its versions.
        estimator = pickle.loads((RELEASE / "estimators.pickle").read_bytes())[name]
    answers = json.loads((RELEASE / "estimators.json").read_text())[name]
    np.testing.assert_allclose(estimator.predict_proba(X), answers, atol=1e-6)
    assert estimator.partial_fit(X[:10], rows["y"][:10].to_numpy()).model_.summary.rows == 40


def test_a_mail_database(tmp_path):
    spam_filter = SpamFilter(shutil.copy(RELEASE / "mail.db", tmp_path))
    status = spam_filter.status()
    assert (status.spam, status.ham, status.tokens) == (12, 12, 1190)
    # These are the log odds that 0.1.0 gives with this file. A database of format 1 keeps that version's constants.
    messages = [(RELEASE / name).read_bytes() for name in ("prize.eml", "meeting.eml")]
    scores = [spam_filter.score(message) for message in messages]
    assert [score.verdict for score in scores] == ["spam", "ham"]
    assert [score.log_odds for score in scores] == pytest.approx([11.1831622, -10.6513668], abs=1e-6)
    assert (status.format, spam_filter.upgrade(), spam_filter.status().format) == (1, True, 2)
    upgraded = [spam_filter.score(message) for message in messages]
    assert [score.verdict for score in upgraded] == ["spam", "ham"]
    assert all(abs(new.log_odds - old.log_odds) > 0.01 for new, old in zip(upgraded, scores, strict=True))
    for name in "spam.mbox", "ham.mbox":
        assert sum(spam_filter.forget(message) for _, message in read_mail(RELEASE / name)) == 12
    status = spam_filter.status()
    assert (status.spam, status.ham, status.tokens) == (0, 0, 0)


def test_a_speller():
    speller = Speller.load(RELEASE / "spanish.speller")
    best = speller.suggest("bentana")[0]
    assert (len(speller), best.word) == (65, "ventana")
    assert (best.prior, best.likelihood) == pytest.approx((0.006211180124, 0.000873574788))
