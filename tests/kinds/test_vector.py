import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import pusu
from pusu.sklearn import NaiveBayes

SIZE = 12


def rows(n, seed=0, classes="abc"):
    """Dimensions that move together and have very different units."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    y = random.integers(len(classes), size=n)
    means, mixing = fixed.normal(size=(4, SIZE)) * 0.5, fixed.normal(size=(3, SIZE))
    vectors = means[y] + random.normal(size=(n, SIZE)) + 2 * random.normal(size=(n, 3)) @ mixing + 5
    return pl.DataFrame({"v": vectors * np.geomspace(0.01, 100, SIZE), "y": [classes[k] for k in y]})


@pytest.fixture(scope="module")
def model():
    return pusu.train(rows(1_100), label="y")


def test_as_accurate_as_linear_discriminant_analysis(model):
    learned, asked = rows(1_100), rows(2_000, 1)
    peer = LinearDiscriminantAnalysis().fit(learned["v"].to_numpy(), learned["y"])
    found = model.evaluate(asked)
    assert model.summary.columns["v"].kind == "vector"
    assert found.accuracy > peer.score(asked["v"].to_numpy(), asked["y"]) - 0.015
    assert found.ece < 0.04


def test_the_estimator_takes_an_array_as_one_vector(model):
    learned, asked = rows(1_100), rows(20, 1)
    estimator = NaiveBayes(kinds="vector").fit(learned["v"].to_numpy(), learned["y"])
    assert estimator.predict_proba(asked["v"].to_numpy()) == pytest.approx(model.predict_proba(asked), abs=1e-4)


def test_the_joint_is_a_gaussian_with_the_pooled_covariance():
    learned, asked = rows(200), rows(5, 1)
    x, y = learned["v"].to_numpy(), learned["y"].to_numpy()
    residuals = np.vstack([x[y == k] - x[y == k].mean(axis=0) for k in "abc"])
    covariance = (residuals.T @ residuals + np.diag(x.var(axis=0))) / 201
    expected = [
        multivariate_normal(x[y == k].mean(axis=0), covariance).logpdf(asked["v"].to_numpy()) + np.log((y == k).mean())
        for k in "abc"
    ]
    assert pusu.train(learned, label="y", textbook=True).log_joint(asked) == pytest.approx(np.transpose(expected))


def test_leaving_a_row_out_is_forgetting_it(model):
    learned = rows(1_100)[:3]
    for row in range(3):
        without = model.forget(learned[row])
        assert model.predict_proba(learned, leave_one_out=True)[row] == pytest.approx(
            without.predict_proba(learned)[row]
        )
        assert model.log_joint(learned, leave_one_out=True)[row] == pytest.approx(without.log_joint(learned)[row])


def test_learn_forget_merge_and_like_agree(model):
    """The new class sorts first, so every other class gets a new index, and then gets its old one back."""
    more, asked = rows(300, 2, "abcA"), rows(50, 1)
    both = pusu.train(pl.concat([rows(1_100), more]), like=model).predict_proba(asked)
    assert model.learn(more).predict_proba(asked) == pytest.approx(both)
    assert pusu.merge([model, pusu.train(more, like=model)]).predict_proba(asked) == pytest.approx(both)
    restored = pickle.loads(pickle.dumps(model.learn(more))).forget(more)
    assert restored.predict_proba(asked) == pytest.approx(model.predict_proba(asked))


def test_a_weight_is_a_number_of_rows(model):
    more = rows(40, 2)
    weighted = pusu.train(more.with_columns(w=3), like=model, row_weight="w")
    assert weighted.log_joint(more) == pytest.approx(pusu.train([more] * 3, like=model).log_joint(more))


def test_vectors_that_were_never_learned_are_not_forgotten(model):
    with pytest.raises(pusu.PusuError, match='the vectors of "v" are not the ones that the model learned'):
        model.forget({"v": [1000.0] * SIZE, "y": "a"})


def test_vectors_of_two_sizes_do_not_merge(model):
    shorter = pusu.train(rows(30).with_columns(pl.col("v").arr.to_list().list.head(3)), label="y")
    with pytest.raises(pusu.PusuError, match='"v" has vectors of 12 numbers in the first and vectors of 3 numbers'):
        pusu.merge([model, shorter])


def test_every_format_gives_the_same_model(tmp_path):
    frame = rows(60)
    dicts = frame.to_dicts()
    frame.write_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, dicts)))
    pd.DataFrame(dicts).to_csv(tmp_path / "t.csv", index=False)
    arrays = [{"v": np.array(row["v"]), "y": row["y"]} for row in dicts]
    expected = pusu.train(frame, label="y").predict_proba(frame)
    for data in (
        *sorted(tmp_path.iterdir()),
        dicts,
        arrays,
        pd.DataFrame(arrays),
        [frame[:20], pd.DataFrame(dicts[20:])],
    ):
        model = pusu.train(data, label="y")
        assert model.summary.columns["v"].kind == "vector"
        assert model.predict_proba(data) == pytest.approx(expected, abs=1e-4)
    for cell in dicts[0]["v"], tuple(dicts[0]["v"]), arrays[0]["v"], str(dicts[0]["v"]):
        assert model.predict_proba({"v": cell})[0] == pytest.approx(expected[0], abs=1e-4)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0] * 5, 'row 31: "v" has a length of 5, where a vector of 12 is expected'),
        ([1.0, np.nan] * 6, 'row 31: "v" has nan at position 2'),
        ([1.0, 2.0, None] * 4, 'row 31: "v" has nan at position 3'),
        ([-np.inf] * 12, 'row 31: "v" has -inf at position 1'),
    ],
)
def test_a_bad_vector_is_refused_by_its_row(model, cell, message):
    data = [*rows(30).to_dicts(), {"v": cell, "y": "a"}]
    for call in model.predict, model.learn, lambda data: pusu.train(data, label="y"):
        with pytest.raises(pusu.PusuError, match=message):
            call(data)


def test_the_limit_of_dimensions():
    with pytest.raises(pusu.PusuError, match="3,073 numbers, and the kind vector takes 1 to 3,072"):
        pusu.train(pl.DataFrame({"v": np.eye(4, 3_073), "y": [0, 1, 0, 1]}), label="y")


def test_lists_of_many_lengths_are_no_vectors():
    data = [{"v": [1] * (2 + n % 3), "x": n % 2, "y": n % 2} for n in range(12)]
    assert pusu.train(data, label="y").summary.columns["v"].left_out == "nested"


def test_a_missing_vector_is_no_evidence(model):
    shares = np.array(model.summary.class_rows) / 1_100
    assert model.predict_proba([{"v": None}, {"v": []}, {}]) == pytest.approx(np.tile(shares, (3, 1)))


def test_few_rows_constant_dimensions_and_a_class_without_vectors():
    data = [{"v": [0, 7, k, k + n / 10], "y": k} for k in (0, 1) for n in range(3)] + [{"v": None, "y": 2}]
    assert pusu.train(data, label="y").predict([{"v": [0, 7, 0, 0]}, {"v": [0, 7, 1, 1]}]).tolist() == [0, 1]


def test_explain_reasons_inspect_and_report(model, tmp_path):
    asked = rows(20, 1)
    why = model.explain(asked, row=1)
    assert (why.terms[-1].name, why.terms[-1].value, why.unusual) == ("v", None, [])
    assert model.explain({"v": [1e4] * SIZE}).unusual[0].startswith("v is far from every class's mean")
    assert "v" in model.predict_frame(asked, reasons=1)["reason_1"]
    assert "vector" in str(model.inspect())
    model.report(tmp_path / "page.html", asked)
    assert "shared covariance" in str(pusu.train(rows(50), label="y", textbook=True).explain(asked, row=1))


def test_drawn_vectors_have_the_learned_covariance(model):
    drawn, learned = np.array(model.sample(4_000, seed=0)["v"].to_list()), rows(1_100)["v"].to_numpy()
    assert drawn.std(axis=0) == pytest.approx(learned.std(axis=0), rel=0.06)
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(learned.T), abs=0.08)


def test_drift(model):
    new = rows(500, 1)
    assert model.drift(new).drifted == []
    assert model.drift(new.with_columns(v=pl.Series(new["v"].to_numpy() * 1.6))).drifted == ["v"]
