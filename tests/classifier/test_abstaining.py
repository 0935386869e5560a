"""`accuracy`, `coverage` and `novelty` hold on new rows."""

import pickle

import numpy as np
import polars as pl
import pytest
from pytest import approx

import pusu
from pusu.server.openapi import openapi
from pusu.server.page import page
from pusu.server.service import service_of


def readings(rows, seed):
    random = np.random.default_rng(seed)
    y = random.integers(4, size=rows)
    columns = {"a": random.normal(y, 0.7), "b": random.normal(y % 2, 0.7), "site": random.choice(list("pqr"), rows)}
    return pl.DataFrame(columns | {"y": np.array(list("ABCD"))[y]})


NEW = readings(8_000, 1)


@pytest.fixture(scope="module", params=[False, True], ids=["default", "textbook"])
def model(request):
    return pickle.loads(pickle.dumps(pusu.train(readings(3_000, 0), label="y", textbook=request.param)))


def test_evaluate_gives_the_lowest_minimum_that_reaches_an_accuracy(model):
    rows = NEW[:1_000]
    posterior = model.predict_proba(rows)
    top, right = posterior.max(axis=1), model.predict(rows) == rows["y"].to_numpy()
    most = max((top >= minimum).mean() for minimum in top if right[top >= minimum].mean() >= 0.9)
    chosen = model.evaluate(rows, accuracy="90%")
    assert chosen.answered == approx(most) and chosen.accuracy >= 0.9
    assert model.evaluate(rows, min_probability=chosen.min_probability).answered == approx(most)
    assert model.evaluate(rows, accuracy=0.5).min_probability == 0
    assert model.evaluate(rows).min_probability is None


def test_an_accuracy_holds_without_labels(model):
    predicted = model.predict(NEW, accuracy=0.9)
    answered = predicted != None  # noqa: E711
    assert (predicted == NEW["y"].to_numpy())[answered].mean() == approx(0.9, abs=0.02)
    assert 0.4 < answered.mean() < 0.9
    assert "CASE" in model.export(to="sql", dialect="sqlite", table="t", accuracy=0.9)
    assert model.export(to="sql", dialect="sqlite", table="t", accuracy=0.9) != model.export(
        to="sql", dialect="sqlite", table="t"
    )


@pytest.mark.parametrize("coverage", [0.9, 0.99])
def test_prediction_sets_reach_their_coverage(model, coverage):
    answers = model.predict_frame(NEW, coverage=coverage)
    lists = answers["classes"].str.split(";")
    assert lists.list.contains(NEW["y"]).mean() == approx(coverage, abs=0.15 * (1 - coverage) + 0.003)
    assert (lists.list.first() == answers["prediction"]).all()


def test_a_low_coverage_needs_only_the_prediction(model):
    answers = model.predict_frame(NEW, coverage=0.5)
    assert (answers["classes"] == answers["prediction"]).all()


def test_novelty_is_uniform_on_ordinary_rows(model):
    novelty = model.predict_frame(NEW, novelty=True)["novelty"].to_numpy()
    assert np.quantile(novelty, [0.2, 0.5, 0.95]) == approx([0.2, 0.5, 0.95], abs=0.05)
    balanced = model.predict_frame(NEW, novelty=True, prior={"A": 0.9})["novelty"].to_numpy()
    assert balanced == approx(novelty)


def test_wild_numbers_and_unseen_values_have_high_novelty(model):
    rows = [{"a": 80, "b": 1, "site": "p"}, {"a": 3, "b": 1, "site": "mars"}, {"a": 3, "b": 1, "site": "p"}]
    wild, unseen, ordinary = model.predict_frame(rows, novelty=True)["novelty"]
    assert min(wild, unseen) > 0.98 and ordinary < 0.5


@pytest.mark.parametrize("textbook", [False, True])
def test_gibberish_has_high_novelty(examples, textbook):
    model = pusu.train(examples / "queue/check.csv", label="queue", textbook=textbook)
    rows = [{"text": text} for text in ("zxq wvk qqq", "zxq wvk qqq jjj parcel", "My parcel never arrived.")]
    gibberish, mostly, ordinary = model.predict_frame(rows, novelty=True)["novelty"]
    assert gibberish > 0.99 and mostly > 0.9 and ordinary < 0.5


def test_with_groups_accuracy_and_coverage_hold_for_new_groups():
    def visits(seed):
        return (
            readings(300, seed)
            .with_row_index("patient")[np.arange(1_200) // 4]
            .with_columns(pulse=np.random.default_rng(seed).normal(size=1_200))
        )

    new = pl.concat(map(visits, range(1, 6)))
    answers = pusu.train(visits(0), label="y", group="patient").predict_frame(new, coverage=0.9, novelty=True)
    assert answers["classes"].str.split(";").list.contains(new["y"]).mean() == approx(0.9, abs=0.04)
    assert answers["novelty"].mean() == approx(0.5, abs=0.07)


def test_a_target_that_too_few_rows_cannot_show_is_refused():
    small = pusu.train(readings(40, 0), label="y")
    with pytest.warns(pusu.PusuWarning, match="every class is listed"):
        assert (small.predict_frame(NEW[:5], coverage=0.999)["classes"].str.count_matches(";") == 3).all()
    with pytest.raises(pusu.PusuError, match=r"The highest accuracy that they support is"):
        small.predict(NEW, accuracy=0.99)
    with pytest.raises(pusu.PusuError, match="at least 20 different rows"):
        pusu.train(readings(10, 0), label="y").predict_frame(NEW, novelty=True)


def test_after_much_learning_the_figures_are_said_to_be_old(model, recwarn):
    model.learn(NEW[:20]).predict_frame(NEW[:5], coverage=0.9)
    assert not recwarn
    with pytest.warns(pusu.PusuWarning, match="trained on 3,000 rows, and 1,000 rows have been learned"):
        model.learn(NEW[:1_000]).predict_frame(NEW[:5], coverage=0.9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": 0.9, "min_probability": 0.5}, "leave out `min_probability`"),
        ({"accuracy": 95}, "A percentage needs its % sign"),
        ({"coverage": 0}, "above 0"),
        ({"accuracy": 0.9, "prior": "balanced"}, "without `prior`"),
        ({"coverage": 0.9, "prior": "balanced"}, "without `prior`"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(pusu.PusuError, match=message):
        model.predict_frame(NEW[:5], **options)


def test_the_commands(model, command):
    model.save("m.pusu")
    NEW[:500].write_csv("new.csv")
    options = "--accuracy", "90%", "--coverage", "95%", "--novelty", "--top", 1
    header = "prediction,classes,novelty,top_1,top_1_p\n"
    assert command("predict", "m.pusu", "new.csv", *options).out.startswith(header)
    assert command("predict", "m.pusu", "-", *options, stdin=b"a,b,site\n").out == header
    assert 0.5 < command("evaluate", "m.pusu", "new.csv", "--accuracy", "90%", "--json").json["min_probability"] < 1


def test_the_server_answers_as_predict_does(model):
    options, rows = {"accuracy": 0.9, "coverage": 0.95, "novelty": True}, NEW[:30].drop("y").to_dicts()
    service, wanted = service_of(model._classifier, options), model.predict_frame(rows, **options)
    served = pl.DataFrame(service.predict(rows))
    assert served["prediction"].to_list() == wanted["prediction"].to_list() and wanted["prediction"].has_nulls()
    assert served["classes"].list.join(";").to_list() == wanted["classes"].to_list()
    assert served["novelty"].to_list() == approx(wanted["novelty"].to_list())
    assert {"classes", "novelty"} <= openapi(service)["components"]["schemas"]["Answer"]["properties"].keys()
    assert "more unusual than 100% of ordinary rows" in page(service, b"a=80&b=1")[0]
