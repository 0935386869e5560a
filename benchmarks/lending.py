"""pusu's scorecard beside optbinning's, and its monotone model beside InterpretML's and LightGBM's.

Usage: python benchmarks/lending.py DATA_FOLDER [WORD]

It needs optbinning, interpret-core, lightgbm and pandas. DATA_FOLDER/messy/hmeq, tables/german_credit and tables/adult
each have train.csv.gz and test.csv.gz, with the class in "label". With WORD, only the rows that contain it are run.
Every tool gets the same constraints, and otherwise its default settings.
"""

import re
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import pusu

# Each set's positive class, and the way in which its probability may move with some columns.
SETS = {
    "messy/hmeq": ("1", {"DEROG": 1, "DELINQ": 1, "NINQ": 1, "DEBTINC": 1, "CLAGE": -1}),
    "tables/german_credit": ("bad", {"duration": 1, "credit_amount": 1, "installment_commitment": 1, "age": -1}),
    "tables/adult": (">50K", {"education_num": 1, "capital_gain": 1, "hours_per_week": 1}),
}


def figures(truth, probabilities):
    return f"{roc_auc_score(truth, probabilities):.3f} / {log_loss(truth, probabilities):.3f}"


def trained(x, y, signs, **options):
    monotone = {column: "increasing" if sign > 0 else "decreasing" for column, sign in signs.items()}
    return pusu.train(x.assign(label=y), label="label", monotone=monotone, positive=True if signs else None, **options)


def pusu_model(x, y, new, truth, signs, **options):
    return figures(truth, trained(x, y, signs, **options).predict_proba(new)[:, 1])


def pusu_card(x, y, new, truth, signs):
    model = trained(x, y, signs, no_interactions=True)
    with warnings.catch_warnings(record=True, action="always") as said:
        card = model.export(new.assign(label=truth), to="points", positive=True)
    auc, loss = re.findall(r"Its [\w ]+ is (\d\.\d+)", " ".join(str(each.message) for each in said))
    return f"{float(auc):.3f} / {float(loss):.3f}, {len(card)} lines"


def optbinning_card(x, y, new, truth, signs):
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    trends = {column: {"monotonic_trend": "ascending" if sign > 0 else "descending"} for column, sign in signs.items()}
    binning = BinningProcess(list(x), binning_fit_params=trends)
    # By default it gives a blank no points, which on hmeq would lose the strongest evidence.
    card = Scorecard(binning, LogisticRegression()).fit(x, y, metric_missing="empirical")
    return f"{figures(truth, card.predict_proba(new)[:, 1])}, {(card.table('detailed')['Count'] > 0).sum() + 1} lines"


def boosting_machine(x, y, new, truth, signs):
    from interpret.glassbox import ExplainableBoostingClassifier

    constraints = [signs.get(column, 0) for column in x]
    model = ExplainableBoostingClassifier(monotone_constraints=constraints, n_jobs=1).fit(x, y)
    return figures(truth, model.predict_proba(new)[:, 1])


def lightgbm(x, y, new, truth, signs):
    from lightgbm import LGBMClassifier

    types = {column: pd.CategoricalDtype(x[column].dropna().unique()) for column in x.select_dtypes(exclude="number")}
    model = LGBMClassifier(monotone_constraints=[signs.get(column, 0) for column in x], n_jobs=1, verbose=-1)
    return figures(truth, model.fit(x.astype(types), y).predict_proba(new.astype(types))[:, 1])


TOOLS = {
    "pusu, no constraints": lambda *data: pusu_model(*data[:-1], {}),
    "pusu, monotone": pusu_model,
    "InterpretML, monotone": boosting_machine,
    "LightGBM, monotone": lightgbm,
    "pusu, monotone, no interactions": partial(pusu_model, no_interactions=True),
    "pusu's scorecard": pusu_card,
    "optbinning's scorecard": optbinning_card,
}


def main(folder, word=""):
    warnings.simplefilter("ignore")
    data = []
    for name, (positive, signs) in SETS.items():
        splits = [
            pd.read_csv(Path(folder, name, f"{split}.csv.gz"), dtype={"label": str}) for split in ("train", "test")
        ]
        data.append(
            [*(part for each in splits for part in (each.drop(columns="label"), each.label == positive)), signs]
        )
    print(f"| AUC / log loss | {' | '.join(Path(name).name for name in SETS)} | CPU time |\n|---|--:|--:|--:|--:|")
    for title, tool in TOOLS.items():
        if word in title:
            start = time.process_time()
            results = " | ".join(tool(*each) for each in data)
            print(f"| {title} | {results} | {time.process_time() - start:.0f} s |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
