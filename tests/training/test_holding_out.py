"""The accuracy that training promises holds on new groups and later rows, or it says why not."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import pusu


def patients(seed, people=300, visits=6):
    """The label belongs to the patient. For a new one only the marker tells it, with an accuracy of 69%."""
    random = np.random.default_rng(seed)
    label = random.integers(2, size=people)
    own = {"patient": np.arange(people) * 7 + 10_000 * seed, "height": random.normal(170, 10, people).round(2)}
    rows = pl.DataFrame(own | {"marker": random.normal(label).round(3), "y": label})[
        np.repeat(np.arange(people), visits)
    ]
    return rows.with_columns(
        pl.col("patient").cast(pl.String) + "p", pulse=random.normal(70, 9, people * visits).round(1)
    )


def weeks(seed=0):
    """Each week has a campaign of its own, which tells the label in that week only."""
    random = np.random.default_rng(seed)
    week = np.arange(3_600) // 60
    label = (random.random(3_600) < random.permuted(np.tile([0.05, 0.95], (15, 2)), axis=1).ravel()[week]).astype(int)
    day = np.datetime64("2024-01-01") + (week * 7 + random.integers(7, size=3_600)).astype("timedelta64[D]")
    return pl.DataFrame(
        {"day": day, "campaign": [f"c{w}" for w in week], "x": random.normal(label).round(3), "y": label}
    )


def said(rows, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        pusu.train(rows, label="y", **options)
    return "\n".join(str(each.message) for each in caught)


@pytest.mark.parametrize(("people", "textbook"), [(300, False), (100, False), (300, True)])
def test_groups(people, textbook):
    model = pusu.train(patients(0, people), label="y", group="Patient", textbook=textbook)
    result, (low, high) = model.evaluate(patients(1, 2_000, 1).drop("patient")), model.summary.accuracy_interval
    assert low < result.accuracy < high
    assert high - low > 1.6 / np.sqrt(people)  # As for so many patients, not so many visits.
    assert result.log_loss < 0.66
    assert model.summary.columns["patient"].left_out == "group"


def test_groups_in_data_larger_than_the_sample(monkeypatch):
    monkeypatch.setattr("pusu.data.limits.SAMPLE_ROWS", 1_200)
    monkeypatch.setattr("pusu.data.limits.BATCH_ROWS", 2_000)
    model = pusu.train(patients(0, 300, 20), label="y", group="patient")
    assert model.evaluate(patients(1, 2_000, 1)).log_loss < 0.64


def test_a_text_is_weighted_for_new_groups():
    def letters(seed):
        random = np.random.default_rng(seed)
        label = random.integers(2, size=150).repeat(6)
        names = random.integers(10**9, size=150).repeat(6)
        moods = np.where(random.random(900) < 0.3 + 0.4 * label, "up", "down")
        texts = [f"from {name} feeling {mood}" for name, mood in zip(names, moods, strict=True)]
        return pl.DataFrame({"writer": np.arange(900) // 6, "text": texts, "y": label})

    model = pusu.train(letters(0), label="y", group="writer", kinds={"text": "text"})
    assert model.summary.expected_accuracy == pytest.approx(0.7, abs=0.06)
    assert model.evaluate(letters(1)).log_loss < 0.66


@pytest.mark.parametrize("kinds", [{}, {"day": "ignore"}])
def test_time(kinds):
    rows = weeks()
    model = pusu.train(rows[:2_400].reverse(), label="y", time="day", kinds=kinds)
    low, high = model.summary.accuracy_interval
    assert low < model.evaluate(rows[2_400:]).accuracy < high < 0.85
    assert pusu.train(rows[:2_400], label="y").summary.expected_accuracy > 0.9


@pytest.mark.parametrize("as_number", [False, True])
def test_a_repeated_identifier_is_noticed(as_number):
    rows = patients(0).with_columns(pl.col("patient").str.head(-1).cast(pl.Int64)) if as_number else patients(0)
    assert "`group=" in said(rows)
    assert "group" not in said(rows, group="patient")


def test_repeats_that_do_no_harm_are_not_mentioned(table):
    random = np.random.default_rng(0)
    assert "group" not in said(patients(0).with_columns(y=random.integers(2, size=1_800)))
    assert "group" not in said(table(1_100))


def test_near_copies_are_noticed():
    random = np.random.default_rng(0)
    texts = [" ".join(f"word{n}" for n in random.integers(3_000, size=60)) for _ in range(600)]
    labels = random.integers(2, size=600).tolist()
    assert "wording" not in said({"text": text, "y": y} for text, y in zip(texts, labels, strict=True))
    replies = ["You wrote:\n> " + text.upper().replace(" ", "\n> ", 5) for text in texts[:300]]
    rows = pl.DataFrame({"text": texts + replies, "y": labels + labels[:300]})
    assert '67% of the texts in "text" share much of their wording' in said(rows)


def test_the_interval_is_wilsons():
    summary = pusu.train(
        weeks()[:2_000].select("x", "y").unique("x", maintain_order=True), label="y", textbook=True
    ).summary
    wanted = binomtest(round(summary.expected_accuracy * summary.rows), summary.rows).proportion_ci(method="wilson")
    assert summary.accuracy_interval == pytest.approx(wanted, abs=1e-3)


def test_a_class_that_is_never_found_is_warned_of():
    random = np.random.default_rng(0)
    fraud = random.random(3_000) < 0.05
    labels = np.where(fraud, "fraud", "fine")
    assert "`positive='fraud'`" in said(pl.DataFrame({"x": random.normal(fraud), "y": labels}))
    assert "rare" not in said(pl.DataFrame({"x": random.normal(4 * fraud), "y": labels}))


def test_a_text_of_noise_has_no_weight():
    random = np.random.default_rng(0)
    rows = (
        weeks()[:1_200]
        .select("x", "y")
        .with_columns(note=pl.Series([" ".join(f"w{n}" for n in random.integers(300, size=9)) for _ in range(1_200)]))
    )
    assert pusu.train(rows, label="y").summary.columns["note"].weight < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "campaign", "time": "day"}, "can't be used together"),
        ({"group": "Y"}, '`group` and `label` both name "Y"'),
        ({"group": "campain"}, 'Did you mean "campaign"'),
        ({"group": "one"}, "one value only"),
        ({"time": "one"}, "never changes"),
        ({"time": "campaign"}, "dates or numbers"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pusu.PusuError, match=message):
        pusu.train(weeks()[:300].with_columns(one=1), label="y", **options)


def test_merging_models_of_one_size_does_not_depend_on_their_order(table):
    one, two = (pusu.train(table(150, seed).select("category", "number", "y"), label="y") for seed in (0, 1))
    asked = table(20, 2)
    assert (pusu.merge([one, two]).predict_proba(asked) == pusu.merge([two, one]).predict_proba(asked)).all()


@pytest.mark.parametrize(
    ("option", "values", "message"),
    [
        ("group", pl.col("i") // 5, None),
        ("time", pl.col("i"), None),
        ("group", pl.col("i") % 2, "only 2 groups"),
        ("group", pl.when(pl.col("i") >= 150).then("i"), "blank in 75% of the rows. They are held out together"),
        ("time", pl.when(pl.col("i") >= 50).then("i"), "blank in 25% of the rows. They count as the earliest"),
        ("group", pl.col("i") * pl.col("y"), 'rows of "0" come from very few values of "by"'),
        ("time", pl.col("i") + 1_000 * pl.col("y"), 'rows of "1" start late in "by"'),
    ],
)
def test_groups_or_times_that_cannot_test_the_model_are_said(option, values, message):
    rows = pl.DataFrame({"i": range(200), "y": [0, 0, 1, 0] * 50}).with_columns(x=pl.col("y") + pl.col("i").sin())
    text = said(rows.select("x", "y", by=values), textbook=True, kinds={"by": "ignore"}, **{option: "by"})
    assert message in text if message else not text
