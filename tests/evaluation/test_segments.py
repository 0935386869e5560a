import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, log_loss

import pusu


def rows(size, seed, noisy=None):
    """`x` tells the class, but not in the region `noisy`. The region is no feature."""
    random = np.random.default_rng(seed)
    region, y = random.choice(["north", "south", "west"], size), random.random(size) < 0.3
    x = random.normal(np.where(region == noisy, 0, 2.5 * y))
    return pl.DataFrame(
        {"x": x, "region": region, "age": random.integers(18, 80, size), "y": np.where(y, "bad", "good")}
    )


@pytest.fixture(scope="module")
def model():
    return pusu.train(rows(3_000, 0).select("x", "y"), label="y")


def test_each_figure_is_that_of_the_segments_own_rows(model):
    new, options = rows(1_500, 1), {"positive": "bad", "threshold": 0.3}
    segments = model.evaluate(new, by="Region", **options).segments
    assert list(segments) == ["north", "south", "west"]
    for (name,), own in new.group_by("region"):
        segment, truth, p = segments[name], own["y"] == "bad", model.predict_proba(own)[:, 0]
        tn, fp, fn, tp = confusion_matrix(truth, p >= 0.3).ravel().tolist()
        got = segment.rows, segment.accuracy, segment.flagged, segment.false_positive_rate, segment.false_negative_rate
        assert got == pytest.approx((len(p), (tn + tp) / len(p), (fp + tp) / len(p), fp / (fp + tn), fn / (fn + tp)))
        assert (segment.expected, segment.observed, segment.log_loss) == pytest.approx(
            (p.mean(), truth.mean(), log_loss(truth, p))
        )
        wanted = binomtest(fn, fn + tp).proportion_ci(method="wilson")
        assert segment.intervals["false_negative_rate"] == pytest.approx(tuple(wanted), abs=1e-6)


def test_only_a_segment_that_does_worse_is_named(model):
    findings = model.evaluate(rows(1_500, 1, noisy="west"), by="region").segment_findings
    assert findings and all(each.startswith("region west: ") for each in findings)
    assert any("that are bad are missed" in each for each in findings)
    assert sum(bool(model.evaluate(rows(600, seed), by="region").segment_findings) for seed in range(1, 21)) <= 2


def test_many_numbers_become_ranges_and_blanks_are_a_segment(model):
    new = rows(1_000, 1).with_columns(pl.when(pl.int_range(1_000) >= 50).then("age"))
    segments = model.evaluate(new, by="age").segments
    first, *_, last = segments
    assert len(segments) == 6 and last == "(blank)" and segments[last].rows == 50
    assert segments[first].rows == (new["age"] < int(first.removeprefix("<"))).sum()


def test_dates_and_amounts_become_ranges_too(model):
    days = np.datetime64("2024-01-01") + np.arange(1_000) // 10
    new = rows(1_000, 1).with_columns(
        day=pl.Series(days).dt.strftime("%d %b %Y"), pay=pl.format("${}", pl.int_range(1_000))
    )
    assert next((name, each.rows) for name, each in model.evaluate(new, by="day").segments.items()) == (
        "<2024-01-21",
        200,
    )
    assert list(model.evaluate(new, by="pay").segments)[-1] == "≥800"


def test_weights_unlabelled_rows_and_many_classes():
    frame = pl.DataFrame({"x": list("ppqqrr"), "y": list("aabbcc"), "n": 5})
    model = pusu.train(frame, label="y", row_weight="n", textbook=True)
    new = pl.DataFrame({"x": list("ppqr"), "y": ["a", "b", "b", None], "n": [3, 1, 2, 9], "g": ["u", " u", "v", "w"]})
    segments = model.evaluate(new, by="g").segments
    assert {name: (each.rows, each.accuracy, each.flagged) for name, each in segments.items()} == {
        "u": (4, 0.75, None),
        "v": (2, 1.0, None),
    }


def test_the_command_and_the_report(command, model):
    model.save("m.pusu")
    rows(1_500, 1, noisy="west").with_columns(code=pl.format("c{}", pl.int_range(1_500))).write_csv("t.csv")
    printed = command("evaluate", "m.pusu", "t.csv", "--by", "region").out
    assert "false negative rate" in printed and "does clearly worse for some rows" in printed
    west = json.loads(command("evaluate", "m.pusu", "t.csv", "--by", "region", "--json").out)["segments"]["west"]
    command("report", "m.pusu", "t.csv", "--by", "region", "-o", "r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"{west['accuracy']:.1%} (" in page and "region west: " in page
    assert 'Did you mean "region"' in command("evaluate", "m.pusu", "t.csv", "--by", "regoin", code=2).err
    assert "1,500 different values" in command("evaluate", "m.pusu", "t.csv", "--by", "code", code=2).err
    assert "DATA" in command("report", "m.pusu", "--by", "region", "-o", "r.html", code=2).err
