import math
import re

import numpy as np
import polars as pl
import pytest

import pusu

APPLICANT = {"amount": 9000, "income": 42000, "debt_ratio": 52, "late_payments": 2, "channel": "web"}


@pytest.fixture(scope="module")
def loans(examples):
    return pl.read_csv(examples / "loans/train.csv")


@pytest.fixture(scope="module")
def model(loans):
    return pusu.train(loans, label="outcome")


def factors(explanation):
    """The factors under each heading."""
    sides = re.findall(r"(?m)^For .*\n((?:  .*\n)+)", str(explanation))
    return [[float(each.replace(",", "")) for each in re.findall(r"×([\d.,]+)", side)] for side in sides]


def test_the_joint_and_the_log_odds_are_shown_only_when_asked_for(model, command):
    model.save("m.pusu")
    arguments = ["explain", "m.pusu", *(f"{name}={value}" for name, value in APPLICANT.items())]
    plain, full = command(*arguments).out, command(*arguments, "--joint").out
    assert not re.search(r"joint|bias|log odds|e-\d|\(blank\)", plain)
    assert full.startswith(plain) and all(word in full for word in ("joint", "evidence", "log odds", "intercept"))
    assert command(*arguments, "--json").json == command(*arguments, "--json", "--joint").json
    assert {"prior", "bias", "blank"} <= {term["kind"] for term in command(*arguments, "--json").json["terms"]}


def test_the_factors_multiply_to_the_odds(model, loans):
    for row in range(1, 20):
        explanation = model.explain(loans, row=row)
        own, *other = map(math.prod, factors(explanation))
        probability = explanation.posterior[explanation.prediction]
        assert own / math.prod(other) == pytest.approx(probability / (1 - probability), rel=0.25)


def test_every_count_in_a_reason_is_the_datas_and_points_the_reasons_way(model, loans):
    quoted = re.compile(r"(\w+) is (\S+): ([\d.]+)% of the ([\d,]+) (?:such rows|similar rows \((.*)\)) were defaulted")
    checked = 0
    for row in range(1, 40):
        for line in str(model.explain(loans, row=row)).splitlines():
            if line.startswith("For "):
                raises_risk = line == "For defaulted"
            if found := quoted.search(line):
                column, value, share, rows, span = found.groups()
                if span:
                    low, high = re.fullmatch(r"≥?([\d.]+)?(?: to )?(?:<([\d.]+))?", span).groups()
                    similar = loans.filter(
                        pl.col(column).is_between(float(low or "-inf"), float(high or "inf"), "left")
                    )
                else:
                    similar = loans.filter(pl.col(column).cast(str).fill_null("blank") == value)
                rate = (similar["outcome"] == "defaulted").mean()
                assert (int(rows.replace(",", "")), float(share)) == (len(similar), pytest.approx(100 * rate, abs=0.5))
                assert (rate > 197 / 1500) == raises_risk
                checked += 1
    assert checked > 80


def test_a_rate_that_points_the_other_way_is_not_quoted():
    random = np.random.default_rng(0)
    y, shared = np.arange(600) % 2, random.normal(size=600)
    frame = pl.DataFrame({"x1": shared + 0.4 * y, "x2": shared + 0.2 * random.normal(size=600) + 1.2 * y, "y": y})
    text = str(pusu.train(frame, label="y").explain({"x1": 2, "x2": 2}))
    assert text.startswith("y = 0") and "x1 is 2, once the other columns are allowed for." in text
    assert "For y=0" in text  # "For 0" would say nothing.


def test_a_probability_near_the_threshold_has_the_digits_that_tell_them_apart(model):
    probability = model.predict_proba(APPLICANT)[0, 0]
    text = str(model.explain(APPLICANT, positive="defaulted", threshold=round(probability + 1e-5, 7)))
    shown, threshold = map(float, re.findall(r"([\d.]+)%", text.split("\n")[0]))
    assert text.startswith("outcome = repaid: the probability of defaulted") and shown < threshold


def test_a_word_comes_with_how_much_more_common_it_is():
    rows = [{"text": f"{word} room", "y": y} for word, y in [("superb", "pos"), ("filthy", "neg")] * 9]
    text = str(pusu.train(rows, label="y", kinds={"text": "text"}).explain({"text": "superb"}))
    assert 'text has "superb", which is 10 times as common in pos as in neg.' in text  # (9 + 1) / (0 + 1)


def test_a_row_with_nothing_known_has_only_the_prior(model):
    assert factors(model.explain({"channel": "pigeon"})) == [[round(1303 / 197, 1)]]
    assert "Nothing in this row favours" in str(model.explain({"channel": "pigeon"}, prior="balanced"))


def test_with_three_classes_a_reason_quotes_the_share_of_both_sides():
    # Red is as common in "a" as in all rows. It counts for "a" because it is rare in the runner-up.
    colours = {"a": ["red", "blue"] * 50, "b": ["red"] * 10 + ["blue"] * 90, "c": ["red"] * 90 + ["blue"] * 10}
    rows = [(label, colour, "round" if label == "c" else "flat") for label in colours for colour in colours[label]]
    model = pusu.train(pl.DataFrame(rows, ["y", "colour", "shape"], orient="row"), label="y", no_interactions=True)
    assert "33% of the 150 such rows were y=a, against 33% of all. For y=b, that is 6.7% against 33%." in str(
        model.explain({"colour": "red", "shape": "flat"})
    )


def test_a_long_sum_is_named_in_full():
    first, second = "minutes_of_calls_in_the_daytime", "minutes_of_calls_in_the_evening"
    day, evening = np.random.default_rng(0).normal(200, 50, (2, 1500))
    rows = pl.DataFrame({first: day, second: evening, "y": np.where(abs(day + evening - 400) < 35, "left", "stayed")})
    model, row = pusu.train(rows, label="y"), {first: 250, second: 150}
    name = next(name for name in model.summary.pairs if " + " in name)
    assert f"{name} is " in str(model.explain(row))
    assert f"…{name[-25:]} = " in str(model.explain(row, joint=True))
