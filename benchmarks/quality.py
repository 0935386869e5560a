"""Accuracy and log loss on held-out rows, beside the peers. Everything runs with its default settings.

Usage: python benchmarks/quality.py DATA_FOLDER [classic] [tables] [messy] [text]

DATA_FOLDER has a folder of each of those names. Each holds a folder for each set, with train.csv.gz and test.csv.gz,
whose label is in the column "label".
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import pusu

FEW, DRAWS = 60, 10


def ours(train, **options):
    """Like every method here, it trains, and returns the classes and a function that scores rows."""
    model = pusu.train(train, label="label", **options)
    return model.classes, model.predict_proba


def textbook(train):
    return ours(train, textbook=True)


def encoded(estimator):
    def peer(train):
        encode = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
            sparse_threshold=0,
        )
        model = make_pipeline(encode, estimator).fit(train.drop(columns="label"), train.label)
        return model.classes_, model.predict_proba

    return peer


def lightgbm(train):
    x = train.drop(columns="label")
    types = {name: pd.CategoricalDtype(x[name].dropna().unique()) for name in x.select_dtypes(exclude="number")}

    def coded(rows):
        return rows.astype(types).set_axis(range(x.shape[1]), axis=1)

    model = LGBMClassifier(verbose=-1).fit(coded(x), train.label)
    return model.classes_, lambda test: model.predict_proba(coded(test))


def catboost(train):
    from catboost import CatBoostClassifier  # Only the untidy tables need it.

    x = train.drop(columns="label")
    strings = list(x.select_dtypes(exclude="number"))

    def coded(rows):
        return rows.assign(**{name: rows[name].fillna("").astype(str) for name in strings})

    model = CatBoostClassifier(verbose=0, allow_writing_files=False).fit(coded(x), train.label, cat_features=strings)
    return model.classes_, lambda test: model.predict_proba(coded(test))


def vectorised(vectoriser, estimator):
    """The peers can't cut Chinese, so they get its characters and their pairs."""

    def peer(train):
        chinese = train.text.str.contains("[一-鿿]").mean() > 0.5
        model = make_pipeline(vectoriser(analyzer="char", ngram_range=(1, 2)) if chinese else vectoriser(), estimator)
        model.fit(train.text.fillna(""), train.label)
        answer = model.predict_proba if hasattr(model, "predict_proba") else model.predict
        return model.classes_, lambda test: answer(test.text.fillna(""))

    return peer


def measure(method, train, test):
    """Accuracy, log loss (NaN without probabilities), and the seconds that training took."""
    start = time.perf_counter()
    classes, answer = method(train)
    seconds, truth, classes = time.perf_counter() - start, test.label.to_numpy(), np.array(classes, object)
    answers = answer(test.drop(columns="label"))
    if answers.ndim == 1:
        return (answers == truth).mean(), np.nan, seconds
    own = (answers * (classes == truth[:, None])).sum(axis=1)
    return (classes[answers.argmax(axis=1)] == truth).mean(), -np.log(own.clip(1e-15)).mean(), seconds


def sets(folder):
    for each in sorted(path for path in folder.iterdir() if path.is_dir()):
        options = {"dtype": {"label": str}, "keep_default_na": False, "na_values": [""]}
        yield each.name, *(pd.read_csv(each / f"{part}.csv.gz", **options) for part in ("train", "test"))


def compare(folder, methods):
    def line(name, figures):
        cells = (f"{accuracy:.3f}" + ("" if np.isnan(loss) else f" / {loss:.3f}") for accuracy, loss, _ in figures)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print(f"| Set | {' | '.join(methods)} |\n|---|{'--:|' * len(methods)}")
    results = []
    for name, train, test in sets(folder):
        results.append([measure(method, train, test) for method in methods.values()])
        line(name, results[-1])
    line("**Mean**", np.mean(results, axis=0))
    print(f"| Seconds to train on all | {' | '.join(f'{each:.1f}' for each in np.sum(results, axis=0)[:, 2])} |\n")


def few_texts(folder):
    print(f"| Trained on {FEW} texts | pusu | `--textbook` |\n|---|--:|--:|")
    for name, train, test in sets(folder):
        draws, asked = (
            [train.sample(FEW, random_state=seed) for seed in range(DRAWS)],
            test.sample(1000, random_state=0),
        )
        means = (np.mean([measure(method, few, asked)[0] for few in draws]) for method in (ours, textbook))
        print(f"| {name} | {' | '.join(f'{mean:.3f}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data, sections = Path(sys.argv[1]), sys.argv[2:] or ["classic", "tables", "messy", "text"]
    both = {"pusu": ours, "`--textbook`": textbook}
    if "classic" in sections:
        forest = encoded(RandomForestClassifier(n_jobs=-1, random_state=0))
        compare(data / "classic", both | {"Random forest": forest, "LightGBM": lightgbm})
    if "tables" in sections:
        peers = {"GaussianNB": encoded(GaussianNB()), "Logistic regression": encoded(LogisticRegression(max_iter=1000))}
        compare(data / "tables", both | peers | {"LightGBM": lightgbm})
    if "messy" in sections:
        compare(data / "messy", both | {"LightGBM": lightgbm, "CatBoost": catboost})
    if "text" in sections:
        peers = {"MultinomialNB": vectorised(CountVectorizer, MultinomialNB())}
        compare(data / "text", both | peers | {"TF-IDF, LinearSVC": vectorised(TfidfVectorizer, LinearSVC())})
        few_texts(data / "text")
