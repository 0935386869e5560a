import doctest

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import pusu.sklearn.regressor
from pusu.sklearn import NaiveBayesRegressor


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks():
    results = check_estimator(NaiveBayesRegressor(), on_fail=None)
    others = {each["check_name"]: each["exception"] for each in results if each["status"] != "passed"}
    others.pop("check_array_api_input", None)  # It runs only if SciPy was imported with SCIPY_ARRAY_API set.
    assert len(results) > 50 and others == {}
    check_dataframe_column_names_consistency("NaiveBayesRegressor", NaiveBayesRegressor())


def test_the_docstring_runs():
    assert doctest.testmod(pusu.sklearn.regressor)[:2] == (0, 3)


def test_it_gives_the_model_that_train_gives_and_learns_more(timer, trips):
    rows, more = trips(1_500).to_pandas(), trips(100, 1).to_pandas()
    fitted, new = NaiveBayesRegressor().fit(rows.drop(columns="minutes"), rows.minutes), more.drop(columns="minutes")
    assert_allclose(fitted.predict(new), timer.predict(new))
    assert_allclose(fitted.partial_fit(new, more.minutes).predict(new), timer.learn(more).predict(new))
    assert_allclose(fitted.model_.predict(new), fitted.predict(new))


def test_diabetes():
    assert np.mean(cross_val_score(NaiveBayesRegressor(), *load_diabetes(return_X_y=True))) > 0.45
