"""Predicting a number: R² on held-out rows, how often the 90% ranges hold, and training times, beside the peers.

Usage: python benchmarks/regression.py DATA_FOLDER

DATA_FOLDER/numeric holds a folder per set, with train.csv.gz and test.csv.gz and a column "label".
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pusu


def encoded(estimator):
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        sparse_threshold=0,
    )
    return lambda train: make_pipeline(encode, estimator).fit(train.drop(columns="label"), train.label)


METHODS = {
    "pusu": lambda train: pusu.train(train, label="label", kinds={"label": "number"}),
    "`--no-interactions`": lambda train: pusu.train(
        train, label="label", kinds={"label": "number"}, no_interactions=True
    ),
    "Ridge regression": encoded(RidgeCV()),
    "Random forest": encoded(RandomForestRegressor(random_state=0)),
    "LightGBM": encoded(LGBMRegressor(verbose=-1, n_jobs=1)),
}


def measure(train, test):
    """Each method's R² against the training mean, pusu's coverage, and each method's CPU seconds of training."""
    models, seconds, rows = [], [], test.drop(columns="label")
    for fit in METHODS.values():
        start = time.process_time()
        models.append(fit(train))
        seconds.append(time.process_time() - start)
    variance = np.mean((test.label - train.label.mean()) ** 2)
    r2 = [1 - np.mean((model.predict(rows) - test.label) ** 2) / variance for model in models]
    ranges = models[0].predict_frame(rows, coverage=0.9)
    return [*r2, test.label.between(ranges.low, ranges.high).mean()], seconds


def main(folder):
    sets = {
        each.name: [pd.read_csv(each / f"{part}.csv.gz") for part in ("train", "test")]
        for each in sorted(folder.iterdir())
    }
    measure(*max(sets.values(), key=lambda parts: len(parts[0])))  # So that no time includes loading a library.
    print(f"| Set | Rows | {' | '.join(METHODS)} | In pusu's 90% range |\n|---|{'--:|' * (len(METHODS) + 2)}")
    figures, seconds = zip(*(measure(*parts) for parts in sets.values()), strict=True)
    names = [*(f"{name} | {len(train):,}" for name, (train, _) in sets.items()), "**Mean** |"]
    for name, (*r2, coverage) in zip(names, [*figures, np.mean(figures, axis=0)], strict=True):
        print(f"| {name} | {' | '.join(f'{each:.3f}' for each in r2)} | {coverage:.1%} |")
    print(f"| CPU seconds to train | | {' | '.join(f'{each:.1f}' for each in np.sum(seconds, axis=0))} | |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]) / "numeric")
