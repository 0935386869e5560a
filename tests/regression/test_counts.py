"""A model of a number is counts: it learns, forgets, merges and is stored exactly."""

import json
import pickle
import zipfile

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import pusu


@pytest.fixture
def answers(trips):
    return lambda model: model.predict_frame(trips(100, 9), coverage=0.9, reasons=2)


def test_forgetting_undoes_learning_even_of_wild_labels(timer, trips, answers):
    wild = trips(200, 1).with_columns(pl.col("minutes") * 1e12)
    with pytest.warns(pusu.PusuWarning, match="200 of the new rows are outside"):
        learned = timer.learn(wild)
    assert learned.summary.mean == pytest.approx((wild["minutes"].sum() + 1_500 * timer.summary.mean) / 1_700)
    assert learned.summary.expected_mae is None
    assert_frame_equal(answers(learned.forget(wild)), answers(timer), check_exact=True)


def test_a_label_that_was_not_learned_cannot_be_forgotten(timer, trips):
    with pytest.raises(pusu.PusuError, match=r'never learned: too few of the learned rows have .* in "minutes"'):
        timer.forget(trips(1_500)[:1].with_columns(pl.col("minutes") + 0.0001))


def test_a_whole_range_can_be_forgotten_and_learned_again(timer, trips, answers):
    slow = trips(1_500).filter(pl.col("minutes") > 45)
    without = timer.forget(slow)
    assert len(without.classes) < len(timer.classes) and answers(without)["high"].max() <= 45
    assert_frame_equal(answers(without.learn(slow)), answers(timer), check_exact=True)


def test_merging_equals_one_pass(timer, trips, answers):
    rows = trips(1_500).sort("minutes")
    parts = [pusu.train(part, like=timer) for part in (rows[:500], rows[500:])]
    assert_frame_equal(answers(pusu.merge(parts)), answers(timer), check_exact=True)


def test_models_with_other_ranges_or_with_classes_do_not_merge(timer, trips):
    for rows in trips(100, 1), trips(100, 1).with_columns(pl.col("minutes") > 20):
        with pytest.raises(pusu.PusuError, match=r"bins|quantity"):
            pusu.merge([timer, pusu.train(rows, label="minutes")])


def test_a_weight_is_repeats(trips):
    rows = trips(300).with_columns(times=pl.Series(np.arange(300) % 3))
    repeated = rows[np.repeat(np.arange(300), rows["times"])].drop("times")
    weighted = pusu.train(rows, label="minutes", row_weight="times")
    assert_allclose(weighted.predict(rows), pusu.train(repeated, label="minutes").predict(rows), rtol=1e-6)
    assert weighted.evaluate(rows).mae == pytest.approx(weighted.evaluate(repeated).mae)


def test_dask_gives_the_same_model(timer, trips):
    frame = dd.from_pandas(trips(1_500).to_pandas(), npartitions=4)
    with dask.config.set(scheduler="synchronous"):
        assert_allclose(pusu.train(frame, label="minutes").predict(frame).compute(), timer.predict(trips(1_500)))


def test_a_stored_model_keeps_its_answers(timer, answers, tmp_path):
    timer.save(tmp_path / "m.pusu")
    for copy in pusu.load(tmp_path / "m.pusu"), pickle.loads(pickle.dumps(timer)):
        assert_frame_equal(answers(copy), answers(timer), check_exact=True)
        assert copy.summary == timer.summary


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored["label_tables"].update(other=stored["label_tables"].pop("sums")),
        lambda stored: stored["findings"].pop("errors"),
        lambda stored: stored["recipe"]["positions"].pop(),
        lambda stored: [each["edges"].reverse() for each in stored["recipe"]["schema"]["formats"] if "edges" in each],
    ],
)
def test_a_damaged_file_is_refused(damage, timer, tmp_path):
    timer.save(tmp_path / "m.pusu")
    with zipfile.ZipFile(tmp_path / "m.pusu") as whole, zipfile.ZipFile(tmp_path / "bad.pusu", "w") as damaged:
        damage(stored := json.loads(whole.read("model.json")))
        for name in whole.namelist():
            damaged.writestr(name, json.dumps(stored) if name == "model.json" else whole.read(name))
    with pytest.raises(pusu.PusuError, match="damaged"):
        pusu.load(tmp_path / "bad.pusu")
