"""Columns that act together: sums, differences and ratios, pairs, and a forest."""

import json
import re
import zipfile
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import pusu
from pusu.data.source import open_source
from pusu.kinds.forest import binned, hashes_of_bins, out_of_bag
from pusu.stats.targets import Targets

NOISE = {f"noise{j}": 0.1 for j in range(4)}


def noisy(random, truth, flipped=0.05):
    return np.where(truth ^ (random.random(len(truth)) < flipped), "yes", "no")


def parity(rows, seed):
    random = np.random.default_rng(seed)
    bits = random.integers(2, size=(3, rows))
    columns = {name: np.array(["off", "on"])[own] for name, own in zip("abc", bits, strict=True)}
    columns |= {f"noise{j}": random.normal(size=rows).round(3) for j in range(4)}
    return pl.DataFrame(columns | {"y": noisy(random, bits.sum(axis=0) % 2 == 1)})


def corner(rows, seed):
    """The label follows one of two numbers, and a third column says which. That column is sometimes blank."""
    random = np.random.default_rng(seed)
    plan, (u, v) = random.choice(["basic", "plus", "gold", None], rows), random.random((2, rows)).round(3)
    truth = np.where(plan == "gold", (u > 0.3) ^ (v > 0.6), np.where(plan == None, (u > 0.7) & (v < 0.7), u < v / 3))  # noqa: E711
    return pl.DataFrame({"plan": plan.tolist(), "u": u, "v": v, "y": noisy(random, truth)})


def loans(rows, seed):
    random = np.random.default_rng(seed)
    value = np.exp(random.normal(12, 1, rows)).round()
    loan = (value * random.uniform(0.7, 1.1, rows)).round()
    return pl.DataFrame({"loan": loan, "value": value, "y": noisy(random, loan / value > 0.9)})


def stays(rows, seed):
    random = np.random.default_rng(seed)
    start, days = random.integers(3_000, size=rows), random.integers(30, size=rows)
    dates = [[datetime(2015, 1, 1) + timedelta(days=day) for day in own.tolist()] for own in (start + days, start)]
    return pl.DataFrame({"left": dates[0], "came": dates[1], "y": noisy(random, days > 14)})


@pytest.mark.parametrize("make", [parity, corner, loans, stays])
def test_it_comes_near_the_best_possible_accuracy_and_says_so(make):
    model = pusu.train(make(3_000, 0), label="y")
    result = model.evaluate(make(3_000, 1))
    assert result.accuracy > 0.91  # The labels' noise allows 0.95.
    assert model.summary.expected_accuracy == pytest.approx(result.accuracy, abs=0.035)
    assert result.ece < 0.05


@pytest.mark.parametrize("make", [parity, corner, loans, stays])
def test_they_are_counts(make, tmp_path):
    first, second, asked = make(2_000, 0), make(300, 1), make(200, 2)
    model = pusu.train(first, label="y")
    assert model.summary.rules or any("×" not in name for name in model.summary.pairs)
    both = pusu.train(pl.concat([first, second]), like=model).predict_proba(asked)
    assert np.abs(both - model.predict_proba(asked)).max() > 1e-3
    assert_allclose(model.learn(second).predict_proba(asked), both)
    assert_allclose(pusu.merge([model, pusu.train(second, like=model)]).predict_proba(asked), both)
    model.learn(second).forget(second).save(tmp_path / "m")
    assert_allclose(pusu.load(tmp_path / "m").predict_proba(asked), model.predict_proba(asked))
    assert pusu.merge([model, pusu.train(second, label="y")]).evaluate(asked).accuracy > 0.85


def test_forgetting_from_models_that_were_trained_apart_is_warned_of():
    """The ratio has counted the larger model's rows alone, so nothing is left of it."""
    merged = pusu.merge([pusu.train(loans(rows, rows), label="y") for rows in (1_200, 1_100)])
    with pytest.warns(pusu.PusuWarning, match="forgetting is not exact"):
        merged.forget(loans(1_200, 1_200))


def test_leave_one_out_is_not_flattered_by_the_trees_that_were_grown_on_the_row():
    rows = corner(900, 0).with_columns(y=noisy(np.random.default_rng(0), corner(900, 0)["y"].to_numpy() == "yes", 0.1))
    fresh = corner(5_000, 1)
    fresh = fresh.with_columns(y=noisy(np.random.default_rng(1), fresh["y"].to_numpy() == "yes", 0.1))
    model = pusu.train(rows, label="y")
    assert model.summary.rules
    accuracy = model.evaluate(fresh).accuracy
    assert np.mean(model.predict(rows) == rows["y"].to_numpy()) > accuracy + 0.05
    assert model.evaluate(rows, leave_one_out=True).accuracy == pytest.approx(accuracy, abs=0.04)


def test_a_forest_scores_as_its_definition_says():
    rows = corner(600, 0)
    model = pusu.train(rows, label="y")._classifier
    (batch,) = model.spec.batches(open_source(rows), "", labelled=True)
    trees, truth = model.forest.trees, (rows["y"] == "yes").to_numpy().astype(int)
    bins, prior = binned(trees.axes, batch), np.bincount(truth) / 600
    splits = {parent: index for index, parent in enumerate(trees.parents.tolist())}

    def leaf(node, row):
        while (split := splits.get(node)) is not None:
            goes_first = int(trees.masks[split]) >> int(bins[trees.split_axes[split], row]) & 1
            node = trees.roots + 2 * split + (not goes_first)
        return node

    lifts, held_out, unused = np.zeros((600, 2)), np.zeros((600, 2)), out_of_bag(hashes_of_bins(bins), trees.roots)
    for root in range(trees.roots):
        leaves = np.array([leaf(root, row) for row in range(600)])
        counts = (leaves[:, None] == leaves) @ np.eye(2)[truth]
        for total, own, votes in (lifts, counts, 1), (held_out, counts - np.eye(2)[truth], 3 * unused[root, :, None]):
            total += votes * np.log1p(own / prior / (0.33 + 0.1 * own.sum(axis=1, keepdims=True))) / trees.roots
    assert_allclose(model.forest.votes(batch).lifts, lifts)
    assert_allclose(model.forest.votes(batch, Targets(truth, np.ones(600))).lifts, held_out)


def test_a_parity_is_found_among_many_columns_of_noise():
    def rows(seed):
        noise = np.random.default_rng(seed).normal(size=(20, 3_000)).round(2)
        return parity(3_000, seed).with_columns(**{f"more{j}": own for j, own in enumerate(noise)})

    assert pusu.train(rows(0), label="y").evaluate(rows(1)).accuracy > 0.92


def test_a_large_table_gets_a_forest_if_its_first_trees_gain():
    assert pusu.train(parity(15_000, 0), label="y").evaluate(parity(2_000, 1)).accuracy > 0.93


def test_a_parity_whose_few_rows_repeat():
    rows = parity(400, 0).select("a", "b", "c", "y")
    assert pusu.train(rows, label="y").evaluate(parity(2_000, 1)).accuracy > 0.92


@pytest.mark.parametrize("rows", [200, 3_000, 15_000])
def test_columns_that_only_add_up_get_one_term_each(rows):
    random = np.random.default_rng(0)
    y = random.integers(2, size=rows)
    table = {f"x{j}": random.normal(y * 0.6).round(2) for j in range(6)} | {"y": y}
    summary = pusu.train(pl.DataFrame(table), label="y").summary
    assert not summary.rules and not summary.pairs


def test_rows_that_repeat_a_few_times_do_not_flatter_the_trees():
    def has_forest(seed):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=2_000)
        table = {f"c{j}": np.array([*"abc"])[random.binomial(2, 0.4 + 0.2 * y)] for j in range(6)}
        return bool(pusu.train(pl.DataFrame(table | {"y": y}), label="y").summary.rules)

    assert not any(map(has_forest, range(4)))


def test_a_row_that_the_trees_cannot_place_keeps_the_evidence_of_its_columns():
    random = np.random.default_rng(0)
    rows = parity(3_000, 0)
    rows = rows.with_columns(hint=noisy(random, rows["y"].to_numpy() == "yes", 0.3))
    model = pusu.train(rows, label="y")
    assert model.summary.rules
    assert model.predict_proba({"hint": "yes"})[0, 1] == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize(
    "damage",
    [
        {"trees": 0},
        {"parents": [10**6]},
        {"parents": [0, 0], "split_axes": [0, 0], "masks": [1, 1]},
        {"parents": [48], "split_axes": [0], "masks": [1]},
        {"parents": [0], "split_axes": [99], "masks": [1]},
        {"masks": [2**70]},
    ],
)
def test_a_damaged_forest_is_refused(damage, tmp_path):
    pusu.train(parity(400, 0).select("a", "b", "c", "y"), label="y").save(tmp_path / "whole")
    with zipfile.ZipFile(tmp_path / "whole") as whole, zipfile.ZipFile(tmp_path / "damaged", "w") as damaged:
        stored = json.loads(whole.read("model.json"))
        stored["recipe"]["specs"][-1]["settings"] |= damage
        for name in whole.namelist():
            damaged.writestr(name, json.dumps(stored) if name == "model.json" else whole.read(name))
    with pytest.raises(pusu.PusuError, match="damaged"):
        pusu.load(tmp_path / "damaged")


def test_an_explanation_reads_as_a_rule_that_the_row_meets():
    explanation = pusu.train(parity(2_000, 0), label="y").explain({"a": "on", "b": "off", "c": "off"} | NOISE)
    rule = max((term for term in explanation.terms if term.kind == "rule"), key=lambda term: term.log_score["yes"])
    assert set(rule.value.split(" and ")) == {"a is on", "b is off", "c is off"}
    assert explanation.prediction == "yes"
    assert rule.value in str(explanation)


def test_a_ratio_and_a_span_of_days_are_shown_with_their_values():
    ratio = pusu.train(loans(1_500, 0), label="y").explain({"loan": 95_000, "value": 100_000})
    assert re.search(r"For y=yes\n +×\d+ +loan / value is 0\.95: ", str(ratio))
    span = pusu.train(stays(1_500, 0), label="y").explain({"came": "2016-03-01", "left": "2016-03-21"})
    assert re.search(r"×[\d.]+ +left - came is 20 days: ", str(span))


@pytest.mark.parametrize("make", [parity, corner, loans])
def test_a_row_with_nothing_known_gets_the_class_shares(make):
    model = pusu.train(make(2_000, 0), label="y")
    shares = np.array(model.summary.class_rows) / 2_000
    unseen = {name: "new" for name, column in model.summary.columns.items() if column.kind == "category"}
    assert_allclose(model.predict_proba([{}, unseen]), [shares, shares])


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_confidence(seed):
    random = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {f"x{j}": random.normal(size=4_500).round(2) for j in range(8)} | {"y": random.integers(2, size=4_500)}
    )
    model = pusu.train(rows[:1_500], label="y")
    assert model.evaluate(rows[1_500:]).log_loss < np.log(2) + 0.015
    assert model.summary.expected_accuracy < 0.55


def test_a_forgotten_value_leaves_no_trace_and_can_be_learned_again(tmp_path):
    rows, asked = corner(3_000, 0), corner(200, 1)
    gold = rows.filter(pl.col("plan") == "gold")
    model = pusu.train(rows, label="y")
    assert model.summary.rules and "gold" in str(model.inspect())
    model.forget(gold).save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        assert b"gold" not in archive.read("model.json") + archive.read("spellings.json")
    without = pusu.load(tmp_path / "m")
    assert "gold" not in str(without.inspect())
    assert_allclose(without.learn(gold).predict_proba(asked), model.predict_proba(asked))
    assert_allclose(
        pusu.merge([without, pusu.train(gold, like=model)]).predict_proba(asked), model.predict_proba(asked)
    )


def test_a_wide_table_is_searched_by_its_strongest_columns(monkeypatch):
    monkeypatch.setattr("pusu.training.fitting.MAX_COLUMNS_TO_SEARCH", 4)
    random, rows = np.random.default_rng(0), corner(3_000, 0)
    noise = {f"n{j}": random.normal(size=3_000) for j in range(20)} | {"c": random.choice([*"abcdefghijkl"], 3_000)}
    model = pusu.train(pl.concat([pl.DataFrame(noise), rows], how="horizontal"), label="y")
    assert "u × v" in model.summary.pairs
