"""Predictions, their ranges and their reasons."""

import io
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import pusu
from pusu.api.model import load_classifier
from pusu.training.interactions.trees import grow


def test_the_prediction_is_the_posterior_mean(timer, trips):
    learned, new = trips(1_500)["minutes"].to_numpy(), trips(50, 1)
    ranges = np.searchsorted(load_classifier(timer).spec.edges, learned, "right")
    means = np.bincount(ranges, learned) / np.bincount(ranges)
    assert_allclose(timer.predict(new), timer.predict_proba(new) @ means)
    assert timer.predict({}) == pytest.approx(learned.mean())


def test_the_errors_are_scikit_learns_and_those_that_training_promised(timer, trips):
    new = trips(4_000, 1)
    found, truth, predicted = timer.evaluate(new), new["minutes"], timer.predict(new)
    wanted = [measure(truth, predicted) for measure in (mean_absolute_error, root_mean_squared_error, r2_score)]
    assert_allclose([found.mae, found.rmse, found.r2], wanted)
    assert found.baseline_mae == pytest.approx((truth - timer.summary.mean).abs().mean())
    low, high = timer.summary.mae_interval
    assert low < found.mae < high < 1.2 * low and found.r2 > 0.88


def test_a_small_linear_table_is_predicted_about_as_well_as_by_least_squares():
    random = np.random.default_rng(0)
    x = random.normal(size=(3_150, 6))
    y = x @ [3, -2, 2, 1, 0, 0] + random.normal(0, 1.5, len(x))
    frame = pl.DataFrame(x).with_columns(y=y)
    best = LinearRegression().fit(x[:150], y[:150]).score(x[150:], y[150:])
    assert pusu.train(frame[:150], label="y").evaluate(frame[150:]).r2 > best - 0.06


@pytest.mark.parametrize("shape", ["plain", "long tail", "zeros", "whole"])
def test_ranges_cover_as_they_say(shape, trips):
    minutes = pl.col("minutes")
    changes = {"long tail": (minutes / 12).exp(), "zeros": (minutes - 28).clip(0), "whole": (minutes / 2).round()}
    rows = trips(7_000, 2).with_columns(changes.get(shape, minutes))
    model, new = pusu.train(rows[:3_000], label="minutes", kinds={"minutes": "number"}), rows[3_000:]
    for coverage in 0.7, 0.9, 0.97:
        answers = model.predict_frame(new, coverage=coverage)
        slack = 1e-9 * new["minutes"].abs()
        covered = new["minutes"].is_between(answers["low"] - slack, answers["high"] + slack).mean()
        assert covered == pytest.approx(coverage, abs=0.1 * (1 - coverage) + 0.01)
        assert answers["prediction"].is_between(answers["low"], answers["high"]).all()


def test_a_row_with_columns_left_out_gets_their_average_and_a_wider_range(timer, trips):
    new = trips(1_500, 1)
    answers = timer.predict_frame(new.select("km").to_dicts(), coverage=0.9)
    assert r2_score(new["minutes"], answers["prediction"]) > r2_score(new["minutes"], 9.5 + 3 * new["km"]) - 0.06
    assert 0.82 < new["minutes"].is_between(answers["low"], answers["high"]).mean() < 0.97


def test_a_range_is_wider_where_the_label_varies_more(timer):
    rows = [{"km": km, "load": 4, "vehicle": "van"} for km in (1, 12)]
    near, far = timer.predict_frame(rows, coverage="90%").select(pl.col("high") - pl.col("low")).to_series()
    assert far > 1.5 * near
    with pytest.raises(pusu.PusuError, match=r"can guarantee a coverage of at most 99\.\d%"):
        timer.predict_frame(rows, coverage=0.9999)


@pytest.mark.parametrize("left_out", [False, True])
def test_effects_add_up_from_the_average_to_the_prediction(timer, trips, left_out):
    rows = trips(1_500)[:30]
    for number, predicted in enumerate(timer.predict(rows, leave_one_out=left_out), 1):
        found = timer.explain(rows, row=number, leave_one_out=left_out)
        assert found.average + sum(term.effect for term in found.terms) == pytest.approx(predicted, rel=1e-9)
        first, *steps, last = (float(re.search(r"  ([-+]?\d+\.\d+)", line)[1]) for line in table_of(found))
        assert first + sum(steps) == pytest.approx(last) == pytest.approx(predicted, abs=0.051)


def table_of(explanation):
    return str(explanation).split("\n\n")[1].splitlines()


def test_effects_have_the_sign_and_size_of_the_truth(timer):
    effects = {term.name: term.effect for term in timer.explain({"km": 11, "vehicle": "van", "noise": 2}).terms}
    assert 8 < effects["km"] < 20 and -12 < effects["vehicle"] < -4 and abs(effects["noise"]) < 1
    assert "load" not in effects and timer.summary.columns["noise"].effect < timer.summary.columns["km"].effect / 20


def test_the_reasons_of_predict_are_the_largest_effects_of_explain(timer, trips):
    rows = trips(20, 1)
    for number, reasons in enumerate(timer.predict_frame(rows, reasons=2).drop("prediction").rows(), 1):
        for reason, term in zip(reasons, timer.explain(rows, row=number).terms, strict=False):
            assert reason.startswith(term.name)
            assert float(reason.rpartition(": ")[2]) == pytest.approx(term.effect, abs=0.051)
    assert timer.predict_frame(rows[:0], reasons=1, coverage=0.9).columns == ["prediction", "low", "high", "reason_1"]
    assert timer.predict_frame({}, reasons=2).row(0)[1:] == (None, None)


def test_words_have_effects():
    random, worth = np.random.default_rng(0), {"leather": 40, "broken": -30, "red": 0, "old": -10, "big": 10, "a": 0}
    chosen = [random.choice([*worth, *(f"w{index}" for index in range(30))], 8, replace=False) for _ in range(900)]
    prices = [100 + sum(worth.get(word, 0) for word in words) + random.normal(0, 5) for words in chosen]
    rows = pl.DataFrame({"title": [" ".join(words) for words in chosen], "price": prices})
    model = pusu.train(rows[:700], label="price")
    found = model.explain({"title": "a big leather sofa"})
    assert model.evaluate(rows[700:]).r2 > 0.75 and found.terms[0].value == "leather" and found.terms[0].effect > 15
    assert found.average + sum(term.effect for term in found.terms) == pytest.approx(found.prediction)
    assert model.predict_frame({"title": "broken red w1"}, reasons=1)["reason_1"][0].startswith("broken: -")
    assert "leather" in model.inspect().words["title"].highest and "broken" in model.inspect().words["title"].lowest


def test_segments_and_a_biased_one(timer, trips):
    depot = pl.Series(["north", "south"] * 500)
    new = trips(1_000, 1).with_columns(pl.col("minutes") + 4 * (depot == "south").cast(int), depot=depot)
    found, south = timer.evaluate(new, by="depot"), new.filter(depot="south")
    assert found.segments["south"].mae == pytest.approx(mean_absolute_error(south["minutes"], timer.predict(south)))
    assert "depot south: predictions are too low by" in str(found) and "depot north:" not in str(found)


def test_learned_rows_are_noticed_and_can_be_left_out(timer, trips):
    with pytest.warns(pusu.PusuWarning, match="too optimistic"):
        flattered = timer.evaluate(trips(1_500)).mae
    assert flattered < timer.evaluate(trips(1_500), leave_one_out=True).mae < timer.summary.mae_interval[1]


def test_groups_are_held_out_together():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), 6)
    labels = random.normal(0, 10, 80)[patient] + random.normal(size=480)
    rows = pl.DataFrame({"patient": [f"p{each}" for each in patient], "x": random.random(480), "y": labels})
    with pytest.warns(pusu.PusuWarning, match='share a value of "patient".*group'):
        leaky = pusu.train(rows, label="y").summary
    honest = pusu.train(rows, label="y", group="patient").summary
    assert honest.expected_mae > 2 * leaky.expected_mae and honest.expected_r2 < 0.05


def test_later_rows_are_held_out(trips):
    rows = trips(600).with_row_index("week").with_columns(pl.col("week") // 10)
    summary = pusu.train(rows, label="minutes", time="week").summary
    assert "later values of week" in summary.estimated_by and summary.expected_r2 > 0.7


def test_inspect_gives_each_values_average(timer, trips):
    wanted = dict(trips(1_500).group_by("vehicle").agg(pl.col("minutes").mean()).rows())
    assert {each.value: each.average for each in timer.inspect().groups["vehicle"]} == pytest.approx(wanted, abs=0.3)
    assert timer.inspect(columns=["load"]).groups["load"][-1].value == "(blank)"


def test_pandas_and_notebooks(timer, trips):
    rows = trips(30, 1).to_pandas().set_axis(range(100, 130))
    answers = timer.predict_frame(rows, coverage=0.9, novelty=True, keep=["vehicle"])
    assert isinstance(answers, pd.DataFrame) and answers.index.equals(rows.index)
    assert list(answers) == ["vehicle", "prediction", "low", "high", "novelty"]
    for result in timer, timer.summary, timer.evaluate(rows), timer.explain(rows, row=1):
        assert "<table" in result._repr_html_()


@pytest.fixture
def saved(command, timer, trips):
    timer.save("m.pusu")
    trips(200, 1).write_csv("new.csv")


def test_the_commands(command, saved, timer, tmp_path):
    assert_allclose(
        pl.read_csv(io.StringIO(command("predict", "m.pusu", "new.csv").out))[:, 0], timer.predict("new.csv")
    )
    assert {"mae", "rmse", "r2", "segments"} <= json.loads(
        command("evaluate", "m.pusu", "new.csv", "--json").out
    ).keys()
    explained = json.loads(command("explain", "m.pusu", "km=3", "--json", "--plot", "why.svg").out)
    assert explained["terms"][0]["value"] == "3" and "km is 3" in (tmp_path / "why.svg").read_text()
    assert json.loads(command("inspect", "m.pusu", "--json").out)["groups"]["km"]
    assert "no column has drifted" in command("drift", "m.pusu", "new.csv").out


def test_the_report(command, saved, trips, tmp_path):
    def page(*arguments):
        command("report", "m.pusu", *arguments, "-o", "page.html")
        return (tmp_path / "page.html").read_text()

    trips(200, 1).drop("minutes").write_csv("unlabelled.csv")
    assert "Expect predictions to be off" in page() and 'id="errors"' not in page("unlabelled.csv")
    assert "csv, line" not in (plain := page("new.csv")) and "root mean squared error" in plain
    assert (full := page("new.csv", "--examples", 2, "--by", "vehicle")).count(
        "csv, line"
    ) == 2 and "By vehicle" in full


@pytest.mark.parametrize(
    "arguments",
    [
        "predict m.pusu new.csv --top 2",
        "predict m.pusu new.csv --joint",
        "predict m.pusu new.csv --prior balanced",
        "predict m.pusu new.csv --accuracy 90%",
        "evaluate m.pusu new.csv --positive 3 --recall 80%",
        "explain m.pusu km=3 --joint",
        "inspect m.pusu --likelihoods",
        "review m.pusu new.csv",
        "sample m.pusu",
        "export m.pusu --to points",
        "export m.pusu --to sql --dialect sqlite --table t --cost 1 2 3",
        "report m.pusu -o page.html --min-probability 0.5",
    ],
)
def test_what_needs_classes_is_refused(arguments, command, saved):
    assert 'needs classes, and this model predicts "minutes" as a quantity' in command(*arguments.split(), code=2).err


@pytest.mark.parametrize(
    "arguments", ["evaluate m.pusu new.csv --by vehicle", "explain m.pusu new.csv --row 1", "inspect m.pusu"]
)
def test_chinese_has_no_english(arguments, command, saved, timer):
    words = set(re.findall("[A-Za-z]{2,}", command(*arguments.split(), "--lang", "zh").out))
    assert words <= {*timer.summary.columns, "minutes", "bike", "van"}


def test_a_column_that_no_tree_splits_on_does_not_flatter_the_estimate(monkeypatch):
    def grow_without_the_first(data, in_bag, shares, max_splits):
        return grow(data, in_bag, np.append(0, shares[1:]), max_splits)

    monkeypatch.setattr("pusu.training.interactions.forest.grow", grow_without_the_first)
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(1_100, 21)))
    assert pusu.train(noise, label="column_0").summary.expected_r2 < 0.03


def test_the_axis_of_a_picture_is_written_as_the_label_is(tmp_path):
    rows = [{"area": area, "price": f"${area * 1000:,}"} for area in range(100, 400)]
    pusu.train(rows, label="price", kinds={"area": "number"}).explain({"area": 380}).plot(tmp_path / "why.svg")
    assert "$300,000" in (tmp_path / "why.svg").read_text()
