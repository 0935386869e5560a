"""What the default mode promises. Its exact numbers may improve, so none is pinned."""

import pickle
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pusu
from pusu.training import weight_fitter

KINDS = ["category", "number", "gaussian", "poisson", "date", "text", "multinomial", "bernoulli"]
EXTREMES = {
    "largest": [1.7e308, -1.7e308, 1e308, 0.0, 1.0, -1e300],
    "denormal": [5e-324, 1e-323, 0.0, -5e-324, 1e-310, 2e-310],
    "all but 0": [0.0, 0.0, 0.0, 1e-318, 1e-318, 1e-318],
    "tiny": [1e-200, 2e-200, 3e-200, 7e-200, 8e-200, 9e-200],
    "tiny squares": [1e-160, 2e-160, 3e-160, 7e-160, 8e-160, 9e-160],
    "wide": [1e-300, 2e-300, 1.5, 1e100, 1e139, -1e139],
    "a step apart": [1.0, 1.0, 1.0, 1 + 2e-16, 1 + 2e-16, 1 + 4e-16],
    "constant": [1e100 / 3] * 6,
    "zeros": [0.0, -0.0] * 3,
}


def sound(model, frame):
    """Every way of answering gives proper numbers, also from the stored model."""
    model = pickle.loads(pickle.dumps(model))
    for leave_one_out in False, True:
        assert_allclose(model.predict_proba(frame, leave_one_out=leave_one_out).sum(axis=1), 1)
        assert (model.log_joint(frame, leave_one_out=leave_one_out) < np.inf).all()
    assert np.isfinite(model.log_joint(frame)).all()
    assert "nan" not in f"{model}{model.evaluate(frame)}"
    return model.predict_proba(frame)


@pytest.mark.parametrize("kind", KINDS)
def test_two_rows_lean_the_right_way_and_are_not_certain(train, kind):
    cells = {"date": ["2020-01-06", "2021-07-10"]} | dict.fromkeys(("number", "gaussian", "poisson"), (1, 9))
    frame = pl.DataFrame({kind: cells.get(kind, ["cheap pills", "team lunch"]), "y": ["a", "b"]})
    own = sound(train(frame), frame).diagonal()
    assert (own > 0.5).all()
    assert (own < 0.95).all()


@pytest.mark.parametrize("textbook", [True, False])
@pytest.mark.parametrize(
    "y", ["a", "aaaa", "ab", "abc", "aaab", "a" * 30, "ab" * 15 + "c", "abcdefghijklmnopqrstuvwxyz"]
)
def test_few_rows_and_few_classes(table, train, y, textbook):
    frame = table(len(y), gaps=0).with_columns(y=pl.Series(list(y)))
    posterior = sound(train(frame, textbook=textbook), frame)
    assert posterior.shape == (len(y), len(set(y)))


def test_a_class_of_one_row_is_possible_but_not_certain(table, train):
    frame = table(31, gaps=0).with_columns(y=pl.Series(list("ab" * 15 + "c")))
    posterior = train(frame).predict_proba(frame)[:, 2]
    assert 0 < posterior[:-1].mean() < posterior[-1] < 1


@pytest.mark.parametrize("textbook", [True, False])
@pytest.mark.parametrize("empty_in", ["a", "abc"])
def test_empty_columns(table, train, empty_in, textbook):
    full = table(24, gaps=0)
    frame = full.with_columns(pl.when(~pl.col("y").is_in(list(empty_in))).then(pl.col(KINDS)))
    model = train(frame, textbook=textbook)
    sound(model, frame)
    assert (model.predict_proba(full) > 0).all()
    if empty_in == "abc":
        assert_allclose(model.predict_proba(full), model.predict_proba(frame))
    sound(model.learn(full), full)


@pytest.mark.parametrize("numbers", EXTREMES.values(), ids=EXTREMES)
@pytest.mark.parametrize("kind", ["number", "gaussian"])
def test_extreme_numbers(train, kind, numbers):
    frame = pl.DataFrame({kind: numbers * 2, "y": list("aaabbb") * 2})
    if kind == "gaussian" and max(numbers) > 1e300:
        with pytest.raises(pusu.PusuError, match=r"row 1: 1.7e\+308 .* too large to square.*'gaussian': 'number'"):
            train(frame)
        return
    for textbook in True, False:
        model = train(frame, textbook=textbook)
        sound(model, frame)
        far = pl.DataFrame({kind: [1e139, -1e139, 5e-324, 0.0] + [1.7e308, -1.7e308] * (kind == "number")})
        assert_allclose(model.predict_proba(far).sum(axis=1), 1)


@pytest.mark.parametrize("textbook", [True, False])
@pytest.mark.parametrize(
    "weights", [(1e-12, 1e-12), (1e12, 1e12), (1e-9, 1e9), (5e-324, 1), (1e-300, 1e-300), (1, 1e16), (1, 1e300)]
)
def test_extreme_weights(table, train, weights, textbook):
    frame = table(16).with_columns(w=pl.Series(weights * 8, dtype=float))
    if 1e-12 <= max(weights) <= 1e12:
        sound(train(frame, row_weight="w", textbook=textbook), frame)
    else:
        with pytest.raises(pusu.PusuError, match=r'weights? in "w" (is over the limit|add up to)'):
            train(frame, row_weight="w", textbook=textbook)


def noise(rows, seed):
    random = np.random.default_rng(seed)
    numbers, codes = random.normal(size=(rows, 12)), random.integers(6, size=(rows, 8))
    texts = [" ".join(f"w{word}" for word in words) for words in random.integers(200, size=(rows, 8))]
    columns = {f"c{i}": [f"v{code}" for code in column] for i, column in enumerate(codes.T)}
    return pl.DataFrame(numbers).with_columns(pl.DataFrame(columns | {"text": texts, "y": np.arange(rows) % 2}))


@pytest.mark.parametrize("copies", [1, 2])
def test_noise_is_not_believed_even_if_the_file_is_doubled(copies):
    model = pusu.train(pl.concat([noise(300, 0)] * copies), label="y")
    assert model.summary.expected_accuracy < 0.6
    assert model.evaluate(noise(1_000, 1)).log_loss < np.log(2) + 0.05


def test_a_doubled_file_is_no_surer(table, train, tuned):
    with pytest.warns(pusu.PusuWarning, match="100% of the rows have exact copies"):
        doubled = train(pl.concat([table(1_100)] * 2))
    unseen = table(1_000, 1)
    assert doubled.summary.expected_accuracy == approx(tuned.summary.expected_accuracy, abs=0.02)
    assert doubled.evaluate(unseen).log_loss < tuned.evaluate(unseen).log_loss + 0.05


def test_the_accuracy_to_expect_comes_true(table, model):
    assert model.summary.expected_accuracy == approx(model.evaluate(table(1_000, 1)).accuracy, abs=0.04)


@pytest.mark.parametrize(
    "rule",
    [
        pl.col("t").dt.month() % 2 == 0,
        pl.col("t").dt.weekday() > 5,
        pl.col("t").dt.hour() < 9,
        pl.col("t").dt.year() > 1969,
    ],
    ids=["month", "weekday", "hour", "trend"],
)
def test_dates_are_evidence(rule):
    minutes = np.random.default_rng(0).integers(10_000_000, size=1_500).tolist()
    frame = pl.DataFrame({"t": [datetime(1960, 1, 1) + timedelta(minutes=each) for each in minutes]})
    frame = frame.with_columns(y=rule).with_columns(pl.col("t").dt.to_string("%F %T"))
    model = pusu.train(frame[:1_100], label="y")
    assert model.summary.columns["t"].kind == "date"
    assert model.evaluate(frame[1_100:]).accuracy > 0.97


def test_a_table_with_text_is_as_good_as_either_part(table, train):
    frame, unseen, parts = table(1_100), table(1_000, 1), (["text"], ["category", "number", "poisson"])
    *apart, together = (
        train(frame.select(*columns, "y")).evaluate(unseen).log_loss for columns in (*parts, parts[0] + parts[1])
    )
    assert together < min(apart)


def test_on_a_wide_table_the_weakest_terms_share_a_weight(table, train, tuned, monkeypatch):
    monkeypatch.setattr(weight_fitter, "MAX_TERMS", 14)
    unseen = table(1_000, 1)
    assert train(table(1_100)).evaluate(unseen).log_loss < tuned.evaluate(unseen).log_loss + 0.05


def test_a_pair_tells_what_its_columns_cannot(table, train):
    frame, unseen = (table(rows, rows, gaps=0).select("left", "right", "y") for rows in (300, 301))
    assert train(frame).evaluate(unseen).accuracy == 1
    assert train(frame, textbook=True).evaluate(unseen).accuracy < 0.5


@pytest.mark.parametrize("kind", ["number", "gaussian", "poisson", "category"])
@pytest.mark.parametrize("rows", [6, 1_100])
def test_the_joint_adds_up_to_1(table, train, kind, rows):
    model, step = train(table(rows, gaps=0).select(kind, "y")), 1
    if kind == "category":
        cells = table(rows, gaps=0)[kind].unique()
    else:
        cells, step = (
            np.linspace(0, 99, 100, retstep=True) if kind == "poisson" else np.linspace(-500, 500, 9_999, retstep=True)
        )
    joint = np.exp(model.log_joint(pl.DataFrame({kind: cells})))
    assert joint.sum(axis=0) * step == approx(np.array(model.summary.class_rows) / rows, abs=1e-3)


def test_the_joint_has_no_weights(table, tuned, textbook):
    assert_allclose(tuned.log_joint(table(30, 1)), textbook.log_joint(table(30, 1)))


def test_a_class_learned_later_gains_by_its_own_words():
    """With few words, every class has every one, and unbounded weights could make a count of 0 the best."""
    random = np.random.default_rng(0)

    def tickets(rows, teams):
        def ticket(team):
            topic = team if random.random() < 0.85 else random.choice(teams)
            words = [f"{topic if random.random() < 0.25 else 'word'}{random.integers(8)}" for _ in range(12)]
            return {"text": " ".join(words), "team": team}

        return [ticket(str(team)) for team in random.choice(teams, rows)]

    old = ["billing", "technical", "shipping"]
    model, asked = pusu.train(tickets(3000, old), label="team"), tickets(500, old)
    updated = model.learn(tickets(400, [*old, "security"]))
    assert updated.predict({"text": "security1 security2 security3"}) == ["security"]
    assert updated.evaluate(asked).accuracy > model.evaluate(asked).accuracy - 0.03
