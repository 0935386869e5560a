"""pandas in, pandas out."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import pusu

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")

X = np.arange(120) % 10
INDEX = pd.MultiIndex.from_arrays([np.arange(120) // 2 * 3, X % 2], names=["id", "visit"])
FRAME = pd.DataFrame({"x": X, "shop": pd.Categorical(X % 3), "label": X // 5 + 1}, INDEX)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    FRAME.to_csv(path := tmp_path_factory.mktemp("pandas") / "t.csv", index=False)
    return pusu.train(path, label="label")


def test_predictions_have_the_frames_index_and_equal_its_labels(model):
    answers = model.predict_frame(FRAME, keep=["SHOP"])
    assert list(answers) == ["shop", "prediction", "p_1", "p_2"]
    pd.testing.assert_series_equal(answers.prediction, FRAME.label, check_names=False)
    pd.testing.assert_series_equal(answers.shop, FRAME.shop)
    assert isinstance(model.predict_frame(pl.from_pandas(FRAME)), pl.DataFrame)


def test_ranked_rows_keep_their_own_index(model):
    ranked = model.predict_frame(FRAME, rank=2, keep_all=True)
    assert ranked.p_2.is_monotonic_decreasing
    pd.testing.assert_frame_equal(ranked[list(FRAME)], FRAME.loc[ranked.index])


def test_no_rows_give_an_empty_pandas_frame(model):
    assert model.predict_frame(FRAME[:0]).shape == (0, 3)


def test_review_names_rows_by_their_index(model):
    wrong = FRAME.copy()
    wrong.iloc[17, 2] = 1
    assert model.review(wrong, keep_all=True).index.tolist() == [INDEX[17]]


def test_a_series_is_one_row(model):
    row = FRAME.iloc[7]
    assert model.explain(row).prediction == 2
    assert model.predict_frame(row).index.tolist() == [INDEX[7]]


def test_any_arrow_stream_is_data(model):
    relation = duckdb.from_df(FRAME.reset_index(drop=True))
    assert (
        model.predict(relation).tolist() == model.predict(relation.to_arrow_reader()).tolist() == FRAME.label.tolist()
    )


def test_every_result_shows_itself_in_a_notebook(model):
    results = model, model.summary, model.evaluate(FRAME), model.drift(FRAME), model.explain(FRAME.iloc[0])
    for result in *results, model.inspect(), pusu.bayes({"a": 0.5, "b": 0.5}, {"a": 1, "b": 0.5}), pusu.rate(1, 3):
        assert "<table" in result._repr_html_(), type(result)
