"""Drift: an alarm for each planted shift, and none for rows like those learned."""

import re
import warnings
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import pusu
from pusu.data import limits
from pusu.stats.contingency import g_statistic, log_p_bound


def warnings_of(call, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments, **options)
    return [str(each.message) for each in caught if each.category is pusu.PusuWarning]


def test_the_statistic_is_scipys_and_its_bound_is_above_the_tail():
    observed = np.array([[30.0, 0, 12, 9], [14, 5, 20, 8]])
    expected = stats.chi2_contingency(observed, lambda_="log-likelihood")
    assert g_statistic(*observed) == approx(expected.statistic)
    assert expected.pvalue < np.exp(log_p_bound(expected.statistic, 3)) < 20 * expected.pvalue


def test_psi_and_the_shares_by_hand():
    def rows(**counts):
        return pl.DataFrame({"x": [None if x == "blank" else x for x, n in counts.items() for _ in range(n)]})

    model = pusu.train(rows(p=6_000, q=4_000, blank=2_500).with_columns(y=pl.int_range(pl.len()) % 2), label="y")
    column = model.drift(rows(P=3_000, q=7_000, blank=2_500)).columns["x"]
    assert column.psi == approx(0.3 * np.log(0.6 / 0.3) + 0.3 * np.log(0.7 / 0.4), rel=1e-3)
    assert (column.unseen, column.missing, column.missing_learned) == approx((0, 0.2, 0.2))
    assert column.change == '70% of the values are "q", up from 40%'
    assert model.drift(rows(p=540, q=360, new=100, blank=250)).columns["x"].unseen == approx(0.1)
    assert model.drift(rows(p=54_000, q=46_000, blank=25_000)).drifted == [], "significant, but slight"


@pytest.mark.parametrize("rows", [1, 2, 5, 12, 40, 2_000])
def test_no_alarm_on_rows_like_those_learned(table, model, rows):
    asked = table(2_000, 1)
    for start in range(0, min(10 * rows, 2_000), rows):
        assert model.drift(asked.slice(start, rows)).drifted == []
    assert warnings_of(model.predict, asked.head(rows)) == []


SHIFTS = {
    "category": (pl.col("category") + " (new)", "100% of the values are never seen, up from 0%"),
    "left": (pl.col("left").replace("l0", "l1"), '0% of the values are "l0", down from 3'),
    "right": (pl.when(pl.col("right") == "r0").then("right"), "blank in 6"),
    "number": (pl.col("number") * 1_000, "out of range"),
    "gaussian": (pl.col("gaussian") + 3, "the mean is "),
    "poisson": (pl.col("poisson") * 2, "the mean is "),
    "date": (pl.col("date") - timedelta(days=18_000), "well before 2020-01-0"),
    **{kind: (pl.col(kind).str.reverse(), "never seen") for kind in ("text", "multinomial", "bernoulli")},
}


@pytest.mark.parametrize("column", SHIFTS)
def test_a_shift_in_each_kind_of_column(table, model, column):
    change, words = SHIFTS[column]
    drift = model.drift(table(300, 1).drop("y").with_columns(change))
    assert drift.drifted == [column] == list(drift.columns)[:1]
    assert words in drift.columns[column].change
    assert words in str(drift)


def test_later_dates_all_of_one_day_are_no_drift(table, tuned):
    later = table(500, 1).with_columns(pl.col("date").dt.truncate("100y") + timedelta(days=30_000))
    assert tuned.drift(later).drifted == []


@pytest.mark.parametrize("kind", ["number", "gaussian"])
@pytest.mark.parametrize("scale", [0, 1e-250, 1e139])
def test_the_learned_rows_have_no_drift_at_any_scale(kind, scale):
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=60) * scale, "y": list("ab") * 30})
    model = pusu.train(frame, label="y", kinds={"x": kind})
    assert model.drift(frame).drifted == []
    assert model.drift(frame.with_columns(x=9e139)).drifted == ["x"]


def test_a_number_that_was_given_as_the_time_may_move_on():
    frame = pl.DataFrame({"week": np.arange(600) // 10, "x": list("pq") * 300, "y": list("ab") * 300})
    later = frame.with_columns(pl.col("week") + 60)
    assert pusu.train(frame, label="y").drift(later).drifted == ["week"]
    assert pusu.train(frame, label="y", time="week").drift(later).drifted == []


@pytest.mark.parametrize("textbook", [False, True])
def test_long_tails_are_allowed_for(textbook):
    """Many new codes, as Good and Turing expect; and skewed numbers, which a Gaussian would not expect."""

    def rows(seed, size):
        random = np.random.default_rng(seed)
        codes = [f"c{code}" for code in random.zipf(1.1, size)]
        return pl.DataFrame({"code": codes, "x": random.lognormal(0, 2, size), "y": np.arange(size) % 2})

    model = pusu.train(rows(0, 1_500), label="y", kinds={"code": "category"}, textbook=textbook)
    assert model.drift(rows(1, 3_000)).columns["code"].unseen > 0.4
    assert not any(model.drift(rows(seed, size)).drifted for seed in range(5) for size in (10, 1_500))
    assert model.drift(rows(1, 200).with_columns(pl.col("code") + "x")).drifted == ["code"]


def test_predict_warns_once_and_is_not_misled_by_sorted_rows(table, tuned, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 1_500)
    asked = table(4_000, 1).sort("number")
    assert warnings_of(tuned.predict_proba, asked) == []
    for call in tuned.predict, tuned.predict_proba, tuned.predict_frame:
        (message,) = warnings_of(call, asked.with_columns(pl.col("number") + 30))
        assert message.startswith("drift in number, so ") and message.endswith("see `Model.drift`.")


def test_predict_finds_drift_that_starts_after_many_clean_rows(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 10_000)
    y = np.arange(100_000) % 2
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(y), "y": y})
    model, later = pusu.train(frame[:2_000], label="y"), pl.int_range(pl.len()) > 50_000
    assert warnings_of(model.predict, frame) == warnings_of(model.predict, frame.sort("x")) == []
    assert "drift in x" in warnings_of(model.predict, frame.with_columns(pl.col("x") + 2 * later))[0]


def test_predict_is_silent_on_a_column_without_weight_or_a_key_that_no_dict_has():
    y = np.arange(2_000) % 2
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(y), "noise": np.arange(2_000) // 4 % 200, "y": y})
    model = pusu.train(frame, label="y", kinds={"noise": "category"})
    moved = frame.with_columns(pl.col("noise") + 200)
    assert warnings_of(model.predict, moved) == []
    assert "(the column has no weight)" in str(model.drift(moved))
    assert model.drift(frame.select("x").to_dicts()).drifted == []


@pytest.mark.parametrize("textbook", [False, True])
def test_rows_without_evidence_get_a_warning(textbook):
    model = pusu.train([{"colour": c, "y": y} for c, y in ("ra", "ra", "bb") * 20], label="y", textbook=textbook)
    rows = [{"colour": colour} for colour in "rxby"]
    assert warnings_of(model.predict, rows, prior="balanced") == [
        "2 of 4 rows have no evidence in colour, so their prediction is only the prior (first at row 2)."
    ]
    assert warnings_of(model.predict, rows[1]) == [
        "the row has no evidence in colour, so its prediction is only the prior."
    ]
    assert warnings_of(model.predict, rows[0]) == []
    assert model.drift(rows).no_evidence == 2


def test_row_weights_count_on_both_sides():
    frame = pl.DataFrame({"x": list("pq") * 100, "y": list("ab") * 100, "w": [9, 1] * 100})
    model = pusu.train(frame, label="y", row_weight="w")
    assert model.drift(frame).drifted == warnings_of(model.predict, frame) == []
    with pytest.warns(pusu.PusuWarning, match="Each of its rows counts once"):
        assert model.drift(frame.drop("w")).drifted == ["x"]


def test_the_command(command, table, tuned):
    tuned.save("m")
    table(200, 1).drop("y").write_csv("same.csv")
    table(200, 1).with_columns(pl.col("number") / 100).write_csv("moved.csv")
    table(1).clear().write_csv("empty.csv")
    assert command("drift", "m", "same.csv").out.startswith("In 200 rows, no column has drifted.\n")
    got = command("drift", "m", "moved.csv", "--json", code=1).json
    assert got["drifted"] == [name for name, column in got["columns"].items() if column["drifted"]] == ["number"]
    assert command("predict", "m", "moved.csv").err.count("see pusu drift") == 1
    assert "no rows to compare" in command("drift", "m", "empty.csv", code=2).err


def test_predict_and_drift_name_the_same_columns():
    """Each column has moved a little further than the last, so some are just past the limit and some just short."""
    random = np.random.default_rng(0)

    def frame(size, step):
        y = random.integers(2, size=size)
        columns = {f"x{n}": random.normal(y / 2 + (0.28 + n / 100) * step, size=size) for n in range(10)}
        return pl.DataFrame(columns | {"noise": random.normal(3 * step, size=size), "y": y})

    model, moved = pusu.train(frame(8_000, 0), label="y"), frame(9_000, 1)
    with pytest.warns(pusu.PusuWarning, match="drift in") as said:
        model.predict(moved)
    named, drifted = re.findall(r"\b(?:x\d|noise)\b", str(said[0].message)), model.drift(moved).drifted
    assert set(named) == set(drifted) and 2 < len(drifted) < 10


def test_no_share_is_minus_0():
    frame = pl.DataFrame({"x": np.arange(300) % 7 / 3, "w": np.arange(1, 301) / 0.7, "y": np.arange(300) % 3})
    for size in range(290, 300):
        model = pusu.train(frame[:size], label="y", row_weight="w", textbook=True)
        assert "-0.0" not in str(model.drift(frame))


def test_predict_monitors_the_heaviest_columns_of_a_wide_table_and_drift_tests_all():
    random = np.random.default_rng(0)
    label = random.integers(2, size=400)
    table = pl.DataFrame(random.normal(size=(400, 260))).with_columns(signal=random.normal(3 * label), label=label)
    model = pusu.train(table, label="label", no_interactions=True)
    moved = table.drop("label") + 100
    with pytest.warns(pusu.PusuWarning, match="drift in"):
        model.predict(table.with_columns(moved["signal"]))
    assert len(model.drift(moved).drifted) == 261
