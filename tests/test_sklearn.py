import doctest
import io
import pickle
import tracemalloc
import warnings

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import pusu
import pusu.sklearn
from pusu.api.model import load_classifier
from pusu.data.column import BAG
from pusu.sklearn import NaiveBayes
from pusu.training.updates import StaleWeightsWarning

TEXTS = ["cheap pills now", "win cheap prizes", "team lunch today", "the agenda for lunch", "便宜 中奖", "会议 lunch"]
VERDICTS = ["spam", "spam", "ham", "ham", "spam", "ham"]


@pytest.fixture(scope="module")
def penguins(examples):
    table = pd.read_csv(examples / "penguins/train.csv")
    return table.drop(columns="species"), table.species


@pytest.fixture(scope="module")
def counts():
    """The last ten columns are zeros in the first 80 rows, and one row is all zeros."""
    random = np.random.default_rng(0)
    y = random.integers(3, size=120)
    X = random.poisson(random.gamma(0.4, size=(3, 40))[y])
    X[:80, -10:], X[5] = 0, 0
    return sparse.csr_array(X), y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("textbook", [False, True])
def test_scikit_learns_own_checks(textbook):
    results = check_estimator(NaiveBayes(textbook=textbook), on_fail=None)
    others = {each["check_name"]: each["exception"] for each in results if each["status"] != "passed"}
    others.pop("check_array_api_input", None)  # It runs only if SciPy was imported with SCIPY_ARRAY_API set.
    assert len(results) > 50 and others == {}
    check_dataframe_column_names_consistency("NaiveBayes", NaiveBayes(textbook=textbook))


def test_the_docstring_runs():
    assert doctest.testmod(pusu.sklearn)[:2] == (0, 2)


def test_a_raw_frame_gives_the_model_that_train_gives(penguins):
    X, y = penguins
    fitted = NaiveBayes().fit(X, y)
    wanted = pusu.train(X.assign(species=y), label="species").predict_proba(X)
    assert X.isna().any(axis=None)
    assert_allclose(fitted.predict_proba(X), wanted)
    assert_allclose(NaiveBayes().fit(pl.from_pandas(X), pl.from_pandas(y)).predict_proba(pl.from_pandas(X)), wanted)
    assert_allclose(NaiveBayes().fit(X.to_numpy().tolist(), list(y)).predict_proba(X.to_numpy()), wanted)
    assert list(fitted.feature_names_in_) == list(X) and fitted.model_.summary.label == "species"


def test_the_fitted_model_serves_the_command(penguins, examples, command):
    fitted = NaiveBayes().fit(*penguins, sample_weight=np.arange(len(penguins[1])) % 3)
    fitted.model_.save("m.pusu")
    predicted = pd.read_csv(io.StringIO(command("predict", "m.pusu", examples / "penguins/train.csv").out))
    assert_array_equal(predicted.prediction, fitted.predict(penguins[0]))
    command("learn", "m.pusu", examples / "penguins/test.csv")


@pytest.mark.parametrize("weighted", [False, True])
def test_textbook_on_an_array_is_gaussian_nb(weighted):
    X, y = load_iris(return_X_y=True)
    X = np.column_stack([X, np.arange(150), np.arange(150) % 4])  # To `pusu.train`, an identifier and a category.
    weights = np.random.default_rng(0).uniform(0.1, 3, 150) if weighted else None
    wanted = GaussianNB(var_smoothing=0).fit(X, y, weights).predict_log_proba(2 * X)
    assert wanted.min() < -750  # Its probability is 0 as a float.
    for array in X, X.astype(object), X.tolist(), pd.DataFrame(X):
        assert_allclose(NaiveBayes(textbook=True).fit(array, y, weights).predict_log_proba(2 * X), wanted, atol=1e-8)


@pytest.mark.parametrize(("kinds", "peer"), [(None, MultinomialNB), ("bernoulli", BernoulliNB)])
@pytest.mark.parametrize("scale", [1, 0.37])
def test_textbook_on_counts_has_scikit_learns_numbers(counts, kinds, peer, scale):
    X, y, weights = counts[0] * scale, counts[1], np.arange(80) % 4 / 2
    ours = NaiveBayes(textbook=True, smoothing=0.3, kinds=kinds).fit(X[:80], y[:80], weights)
    theirs = peer(alpha=0.3).fit(X[:80], y[:80], weights)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-10)
    ours, theirs = pickle.loads(pickle.dumps(ours)).partial_fit(X[80:], y[80:]), theirs.partial_fit(X[80:], y[80:])
    assert_allclose(ours.predict_proba(X.toarray()), theirs.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize(("kinds", "peer"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
def test_leaving_a_row_of_counts_out_keeps_the_vocabulary(counts, kinds, peer):
    X, y = counts[0].toarray()[:12], counts[1][:12]
    model = NaiveBayes(textbook=True, kinds=kinds).fit(X, y).model_
    bags = [[{"word": word, "count": float(n)} for word, n in enumerate(row) if n] for row in X]
    rows = pl.DataFrame({"counts": pl.Series(bags, dtype=BAG), "label": y})
    wanted = [peer().fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0] for i in range(12)]
    assert_allclose(model.predict_proba(rows, leave_one_out=True), wanted, atol=1e-10)


def test_textbook_on_codes_is_categorical_nb():
    random = np.random.default_rng(0)
    X, y = random.integers(4, size=(60, 3)), random.integers(2, size=60)
    ours = NaiveBayes(textbook=True, kinds="category").fit(X, y)
    assert_allclose(ours.predict_proba(X), CategoricalNB().fit(X, y).predict_proba(X))
    frame = pd.DataFrame(X).astype("category")
    assert_allclose(NaiveBayes(textbook=True).fit(frame, y).predict_proba(frame), ours.predict_proba(X))


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.filterwarnings("ignore:the weights were fitted")
def test_a_column_of_gaps_stays_for_later_rows(textbook):
    fitted = NaiveBayes(textbook=textbook).fit(np.full((4, 1), np.nan), [0, 1, 1, 1])
    assert_allclose(fitted.predict_proba([[1.0]]), [[0.25, 0.75]])
    fitted.partial_fit([[1.0], [1.2], [9.0]], [0, 0, 1], sample_weight=50)
    assert list(fitted.predict([[1.1], [9.0]])) == [0, 1]


def test_every_form_of_the_same_counts_gives_the_same_model(counts):
    X, y = counts
    wanted = NaiveBayes().fit(X, y).predict_proba(X)
    assert (wanted.argmax(axis=1) == y).mean() > 0.9
    rows = sparse.csr_array(
        (np.tile([0.5, 0.5, 0], X.nnz) * X.data.repeat(3), X.indices.repeat(3), X.indptr * 3), X.shape
    )
    frame = pd.DataFrame(X.toarray()).astype(pd.SparseDtype(int, 0))
    for form in rows, sparse.coo_matrix(X), X.tocsc().astype(np.float32), frame:
        assert_allclose(NaiveBayes().fit(form, y).predict_proba(form), wanted, atol=1e-6)
    assert rows.nnz == 3 * X.nnz
    assert_allclose(NaiveBayes(kinds="text").fit(pl.DataFrame(X.toarray()), y).model_.summary.rows, 120)


@pytest.mark.parametrize("textbook", [False, True])
def test_a_sparse_matrix_is_never_made_dense(counts, textbook):
    X, y = counts
    NaiveBayes(textbook=textbook).fit(X, y).predict(X)  # Compiling takes memory too.
    wide = sparse.csr_array((X.data, X.indices.astype(np.int64) << 30, X.indptr), (120, 1 << 36))
    tracemalloc.start()
    try:
        score = NaiveBayes(textbook=textbook, smoothing=1e-9 if textbook else None).fit(wide, y).score(wide, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert score > 0.9 and peak < 20e6


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series])
def test_a_list_of_texts(form):
    fitted = NaiveBayes().fit(form(TEXTS), VERDICTS)
    assert list(fitted.predict(form(["cheap!", "lunch", "中獎"]))) == ["spam", "ham", "spam"]
    assert fitted.model_.summary.columns["text"].kind == "text"


def test_textbook_on_texts_is_a_vectorizer_and_multinomial_nb():
    theirs = make_pipeline(CountVectorizer(), MultinomialNB()).fit(TEXTS, VERDICTS)
    ours = NaiveBayes(textbook=True).fit(TEXTS, VERDICTS)
    assert_allclose(
        ours.predict_proba([*TEXTS, "nan", "cheap news"]), theirs.predict_proba([*TEXTS, "nan", "cheap news"])
    )
    for gaps in [None, "?"], [np.nan], pd.Series([None, "!"], dtype="string"):
        assert_allclose(ours.predict_proba(gaps), 0.5)


@pytest.mark.filterwarnings("ignore:.*decimal point")
@pytest.mark.parametrize(
    "classes",
    [
        np.array([10, 2, -1], np.int8),
        np.array([3.0, 1.0, 2.0], np.float32),
        np.array([2**63 + 1, 2**63, 0], np.uint64),
        np.array([True, False, True]),
        np.array(["10", "9", "x"]),
        np.array(["2", "2.0", '"2.0"'], object),
        np.array(["NA", "", " "]),
        np.array(["True", "true", "TRUE "]),
        np.array(["a", "A", "None"]),
        np.array(["1,234", "1.234", "1234"]),
    ],
    ids=repr,
)
def test_labels_stay_as_they_came(classes):
    X, y = np.arange(30.0).reshape(-1, 1), classes.repeat(10)
    whole, parallel_imap = NaiveBayes(textbook=True).fit(X, y), NaiveBayes(textbook=True)
    for start in 0, 10, 20:
        parallel_imap.partial_fit(X[start : start + 10], y[start : start + 10])
    for fitted in whole, parallel_imap:
        assert_array_equal(fitted.classes_, np.unique(y), strict=True)
        assert_array_equal(fitted.predict(X[[4, 14, 24]]), classes, strict=True)


@given(st.lists(st.text('01.,+ aAe"', max_size=5), min_size=1, max_size=6, unique=True))
def test_no_two_strings_become_one_class(classes):
    X = [[f"value {number}"] for number in range(len(classes))]
    assert list(NaiveBayes(textbook=True, kinds="category").fit(X, classes).predict(X)) == classes


def test_many_numbered_classes_are_not_taken_for_a_quantity():
    X = np.arange(150).reshape(-1, 1)
    with warnings.catch_warnings(action="ignore"):
        assert NaiveBayes(textbook=True).fit(X, X[:, 0] * 7).score(X, X[:, 0] * 7) == 1


def test_a_prediction_does_not_depend_on_the_other_rows():
    X = pd.DataFrame({"country": ["NA", "NA", "ZA", "ZA"], "size": ["1", "2", "1", "2"]})
    fitted = NaiveBayes(textbook=True).fit(X, list("aabb"))
    asked = pd.DataFrame({"country": ["NA", "ZA"], "size": ["1", "NA"]})
    assert_allclose(fitted.predict_proba(asked), [[0.75, 0.25], [0.25, 0.75]])


def test_columns_may_have_the_names_that_the_adapter_would_use():
    X = pd.DataFrame({"Label": list("aabb"), "sample_weight": list("ccdd"), "y": list("eeff")})
    fitted = NaiveBayes(textbook=True).fit(X, pd.Series([0, 0, 1, 1], name="y"), [1, 1, 1, 1])
    assert_allclose(fitted.predict_proba(X[:1]), [[27 / 28, 1 / 28]])
    assert_allclose(fitted.fit(X, [0, 0, 1, 1]).predict_proba(X[:1]), [[27 / 28, 1 / 28]])


def test_kinds_by_name_or_position_and_an_identifier_is_noted(penguins):
    X, y = penguins[0].assign(number=[f"P{row}" for row in penguins[1].index]), penguins[1]
    with pytest.warns(pusu.PusuWarning, match='identifier: "number"'):
        columns = NaiveBayes(kinds={0: "ignore", "body_mass_g": "gaussian"}).fit(X, y).model_.summary.columns
    assert [columns[name].kind for name in (X.columns[0], "body_mass_g", "number")] == ["ignore", "gaussian", "ignore"]


def test_weights_are_repeats(penguins):
    X, y = penguins
    weights = np.random.default_rng(0).integers(4, size=len(y))
    rows = np.arange(len(y)).repeat(weights)[::-1]
    repeated = NaiveBayes().fit(X.iloc[rows], y.iloc[rows])
    assert_allclose(NaiveBayes().fit(X, y, weights).predict_proba(X), repeated.predict_proba(X), atol=1e-9)


def test_partial_fit_needs_no_classes_and_equals_fit(penguins):
    X, y = penguins
    weights, parallel_imap = np.ones(len(y)), NaiveBayes(textbook=True)
    weights[y == "Chinstrap"] = 2
    for name in "Gentoo", "Chinstrap", "Adelie":
        parallel_imap.partial_fit(X[y == name], y[y == name], sample_weight=2 if name == "Chinstrap" else None)
    assert_allclose(parallel_imap.predict_proba(X), NaiveBayes(textbook=True).fit(X, y, weights).predict_proba(X))


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_partial_fit_says_once_that_the_weights_are_old(lang, monkeypatch):
    monkeypatch.setenv("PUSU_LANG", lang)
    X, y = load_iris(return_X_y=True)
    fitted = NaiveBayes()
    with pytest.warns(pusu.PusuWarning) as said:
        for start in range(6):
            fitted.partial_fit(X[start::6], y[start::6])
    assert sum(each.category is StaleWeightsWarning for each in said) == 1
    assert fitted.score(X, y) > 0.9 and load_classifier(fitted.model_).counts.sizes.sum() == 150


def test_a_class_without_rows_has_no_probability():
    X = [["r"], ["r"], ["b"]]
    declared = NaiveBayes(textbook=True, prior=[0.2, 0.6, 0.2]).partial_fit(X, list("aac"), classes=list("abc"))
    assert_allclose(declared.predict_proba([["new"]]), [[0.5, 0, 0.5]])
    assert_allclose(declared.partial_fit([["g"]], ["b"]).predict_proba([["new"]]), [[0.2, 0.6, 0.2]])
    weightless = NaiveBayes().fit(X, [0, 1, 2], [0, 1, 1])
    assert list(weightless.classes_) == [0, 1, 2] and weightless.predict_log_proba(X)[0, 0] == -np.inf


@pytest.mark.parametrize("prior", [[0.7, 0.2, 0.1], np.array([0.7, 0.2, 0.1]), {0: 0.7, 2: 0.1}])
def test_a_prior(prior):
    X, y = load_iris(return_X_y=True)
    wanted = GaussianNB(priors=[0.7, 0.2, 0.1], var_smoothing=0).fit(X, y).predict_proba(X)
    assert_allclose(NaiveBayes(textbook=True, prior=prior).fit(X, y).predict_proba(X), wanted, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, [[1.0], [2.0]], ["a", None], "no label at position 1"),
        ({}, [[1.0], [2.0]], pd.Series(["a", None]), "no label at position 1"),
        ({}, [[1.0], [np.inf]], [0, 1], "infinity"),
        ({}, "one text", [0], "2D array"),
        ({}, pd.DataFrame({"a": []}), [], "empty frame"),
        ({}, sparse.csr_array([[1, -1], [0, 1]]), [0, 1], "Negative values"),
        ({}, sparse.csr_array([[1, np.nan], [0, 1]]), [0, 1], "NaN"),
        ({"kinds": "gaussian"}, sparse.eye_array(2), [0, 1], "sparse matrix counts words"),
        ({"kinds": {2: "number"}}, np.eye(2), [0, 1], "position 2"),
        ({"kinds": "gausian"}, np.eye(2), [0, 1], 'Did you mean "gaussian"'),
        ({"kinds": ["number"]}, np.eye(2), [0, 1], "kinds takes"),
        ({"smoothing": 0.5}, np.eye(2), [0, 1], "textbook"),
        ({"prior": [1.0]}, np.eye(2), [0, 1], "one number for each"),
        ({"prior": {"0": 0.5}}, np.eye(2), [0, 1], "not a class"),
        ({"prior": [0.9, 0.9]}, np.eye(2), [0, 1], "add up to 1.8"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_model(options, X, y, message):
    estimator = NaiveBayes(**options)
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_a_refused_call_changes_nothing():
    fitted = NaiveBayes(textbook=True, smoothing=0).fit([["r", "x"], ["b", "y"]], [0, 1])
    with pytest.raises(ValueError, match="can't mix types"):
        fitted.partial_fit([["r", "x"]], ["0"])
    with pytest.raises(ValueError, match="Negative"):
        fitted.partial_fit([["r", "x"]], [2], sample_weight=[-1])
    with pytest.raises(ValueError, match="fitted on dense"):
        fitted.predict(sparse.eye_array(2))
    with pytest.raises(ValueError, match="every class has probability 0"):
        fitted.predict_log_proba([["r", "y"]])
    assert_array_equal(fitted.predict_proba([["r", "x"]]), [[1, 0]])


def test_a_pipeline_in_a_parallel_search_and_through_a_file(penguins, tmp_path):
    X, y = penguins
    scaled = make_column_transformer((StandardScaler(), ["body_mass_g"]), remainder="passthrough")
    pipeline = make_pipeline(scaled, NaiveBayes())
    search = GridSearchCV(pipeline, {"naivebayes__textbook": [False, True]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(X, y).cv_results_["mean_test_score"].min() > 0.93
    joblib.dump(search, tmp_path / "search")
    assert_array_equal(joblib.load(tmp_path / "search", mmap_mode="r").predict_proba(X), search.predict_proba(X))


@pytest.mark.parametrize(
    "wrapped",
    [
        AdaBoostClassifier(NaiveBayes(textbook=True), n_estimators=3),
        BaggingClassifier(NaiveBayes(), 3, random_state=0),
        CalibratedClassifierCV(NaiveBayes(), cv=2),
        OneVsRestClassifier(NaiveBayes()),
    ],
    ids=lambda each: type(each).__name__,
)
def test_inside_other_estimators(wrapped):
    assert cross_val_score(wrapped, *load_iris(return_X_y=True), cv=2, error_score="raise").mean() > 0.88


def test_partial_fit_whose_first_batch_has_one_class():
    X, y = load_iris(return_X_y=True)
    estimator = NaiveBayes()
    for start in 0, 50, 100:
        estimator.partial_fit(X[start : start + 50], y[start : start + 50], classes=[0, 1, 2])
    assert estimator.score(X, y) >= 0.94


def test_dates_as_labels():
    y = np.array(["2024-01-01", "2024-06-01"] * 10, "datetime64[ns]")
    predicted = NaiveBayes().fit(np.arange(20)[:, None] % 2, y).predict([[0], [1]])
    assert (predicted.dtype, predicted.tolist()) == (y.dtype, y[:2].tolist())
