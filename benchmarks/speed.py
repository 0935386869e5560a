"""The classifier's time and memory, each beside a peer or a floor from the same run.

Usage: python benchmarks/speed.py DATA_FOLDER [SECTION...]

The sections are small, bulk, lightgbm, reasons, tags, matrices, wide, shapes, scaling and memory. All of them take
about eight minutes. DATA_FOLDER has text/newsgroups/train.csv.gz, tables/titanic/test.csv.gz, and a train.csv.gz in
each folder under classic/, tables/ and messy/. Their label is "label". The rest is generated. It needs Linux and 1 GB
of temporary space. Keep the machine quiet.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

import pusu
from pusu.sklearn import NaiveBayes

PUSU = Path(sys.executable).with_name("pusu")


def generated(rows, columns=20, classes=3):
    """Half numbers and half categories, each of which says a little about the class."""
    random = np.random.default_rng(0)
    label, table = random.integers(classes, size=rows), {}
    for index in range(columns // 2):
        size, shift = 5 + index % 10 * 10, random.normal(scale=0.3, size=classes)[label]
        table[f"number {index}"] = (random.normal(size=rows) + shift).round(4)
        codes = (random.random(rows) ** np.exp(shift) * size).astype(int)
        table[f"category {index}"] = pl.Series([f"value {code}" for code in range(size)]).gather(codes)
    return pl.DataFrame(table | {"label": "class " + pl.Series(label).cast(pl.String)})


def measurements(rows, columns):
    random = np.random.default_rng(0)
    label = random.integers(2, size=rows)
    return pl.DataFrame((random.normal(size=(rows, columns)) + 0.1 * label[:, None]).round(3)).with_columns(label=label)


def newsgroups(data):
    return pl.read_csv(data / "text/newsgroups/train.csv.gz").fill_null("")


def best(work, runs):
    return min(timeit.repeat(work, number=1, repeat=runs))


def header(*names):
    print(f"\n| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")


def line(name, first, second, ratio):
    unit, scale = ("s", 1) if max(first, second) > 0.05 else ("ms", 1000)
    print(f"| {name} | {first * scale:.2f} {unit} | {second * scale:.2f} {unit} | {ratio:.1f} |", flush=True)


def faster(name, ours, theirs):
    line(name, ours, theirs, theirs / ours)


def slower(name, ours, floor):
    line(name, ours, floor, ours / floor)


def run(*command, **environment):
    """Wall seconds, and the peak of memory that is not a mapped file, in MB."""
    start, peak = time.perf_counter(), 0
    child = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment
    )
    while child.poll() is None:
        found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        peak = max(peak, int(found[1]) if found else 0)
        time.sleep(0.005)
    if child.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, peak / 1024


def train(table, **environment):
    return run(PUSU, "train", table, "--label", "label", "-o", "model.pusu", **environment)


def predict(table):
    """With the model that was trained last."""
    return run(PUSU, "predict", "model.pusu", table)


def small(data):
    header("Command", "pusu", "Importing NumPy, Polars and Arrow", "Times as long")
    folder, floor = (
        data / "tables/titanic",
        best(lambda: run(sys.executable, "-c", "import numpy, polars, pyarrow.csv"), 5),
    )
    slower("The first `train` ever, on titanic", train(folder / "train.csv.gz", NUMBA_CACHE_DIR="empty")[0], floor)
    slower("`predict` on titanic", best(lambda: predict(folder / "test.csv.gz"), 5), floor)
    slower("`--help`", best(lambda: run(PUSU, "--help"), 5), floor)


def race(name, frame, peer, column=slice(None), **options):
    table = frame.to_pandas()
    x, model = table[column], pusu.train(frame, label="label", **options)
    fit = best(lambda: pusu.train(frame, label="label", **options), 3)
    faster(f"{name}: fit", fit, best(lambda: peer.fit(x, table.label), 1))
    faster(f"{name}: predict", best(lambda: model.predict_proba(frame), 4), best(lambda: peer.predict_proba(x), 1))
    return model


def bulk(data):
    header("Work", "pusu", "scikit-learn", "Times as fast")
    texts, table = newsgroups(data), generated(1_000_000)
    race("newsgroups, textbook", texts, make_pipeline(CountVectorizer(), MultinomialNB()), "text", textbook=True)
    peer = make_pipeline(CountVectorizer(ngram_range=(1, 2), binary=True), MultinomialNB())
    race("newsgroups, default", texts, peer, "text")
    numbers, categories = table.columns[:-1:2], table.columns[1::2]
    encode = make_column_transformer((KBinsDiscretizer(10, encode="ordinal"), numbers), (OrdinalEncoder(), categories))
    peer = make_pipeline(encode, CategoricalNB())
    model = race("1M rows × 20 columns", table, peer)
    row, frame = table.drop("label").row(0, named=True), table.head(1).to_pandas()
    faster("One row", best(lambda: model.predict_proba(row), 200), best(lambda: peer.predict_proba(frame), 200))


def lightgbm(data):
    """Both start from a pandas frame, with their default settings. LightGBM is told which columns are categories."""
    header("Training on", "pusu", "LightGBM", "Times as long")
    all_ours = all_theirs = tables = 0
    for group in "classic", "tables", "messy":
        paths, ours, theirs = sorted(data.glob(f"{group}/*/train.csv.gz")), 0, 0
        for path in paths:
            table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype={"label": str})
            x = table.drop(columns="label").apply(lambda own: own if own.dtype.kind in "if" else own.astype("category"))
            x.columns = range(x.shape[1])  # LightGBM refuses some characters in names.
            ours += best(partial(pusu.train, table, label="label"), 2)
            theirs += best(partial(LGBMClassifier(verbose=-1).fit, x, table.label), 2)
        slower(f"The {len(paths)} tables of `{group}`", ours, theirs)
        all_ours, all_theirs, tables = all_ours + ours, all_theirs + theirs, tables + len(paths)
    slower(f"All {tables}", all_ours, all_theirs)


def tags(data):
    header("One row", "Time", "With 10 tags", "Times as long")
    random, times = np.random.default_rng(0), {}
    for count in 10, 300:
        rows = [
            {
                "text": " ".join(
                    [*(f"topic{tag}" for tag in own), *(f"w{word}" for word in random.integers(3000, size=12))]
                ),
                "label": [f"tag{tag}" for tag in own],
            }
            for own in random.integers(count, size=(3000, 2))
        ]
        times[count] = best(partial(pusu.train(rows, label="label").predict_proba, {"text": rows[0]["text"]}), 20)
    slower("With 300 tags", times[300], times[10])


def reasons(data):
    header("`predict_frame`", "With three reasons", "Without", "Times as long")
    texts = newsgroups(data)
    cases = ("newsgroups, default", texts, False), ("newsgroups, textbook", texts, True)
    for name, table, textbook in *cases, ("200,000 rows × 20 columns", generated(200_000), False):
        answer = partial(pusu.train(table, label="label", textbook=textbook).predict_frame, table)
        slower(name, best(partial(answer, reasons=3), 3), best(answer, 3))


def matrices(data):
    header("`NaiveBayes(textbook=True)`", "pusu", "scikit-learn", "Times as long")
    texts, table = newsgroups(data), measurements(200_000, 50)
    for name, x, y, peer in (
        ("newsgroups' sparse counts", CountVectorizer().fit_transform(texts["text"]), texts["label"], MultinomialNB()),
        ("A dense 200,000 × 50", table.drop("label").to_numpy(order="c"), table["label"], GaussianNB()),
    ):
        both, labels = (NaiveBayes(textbook=True), peer), y.to_numpy()
        slower(f"{name}: fit", *(best(partial(each.fit, x, labels), 4) for each in both))
        slower(f"{name}: predict", *(best(partial(each.predict_proba, x), 4) for each in both))


def wide(data):
    header("On 10M numbers", "In 10,000 columns", "In 20 columns", "Times as long")
    figures = []
    for rows, columns in (1_000, 10_000), (500_000, 20):
        measurements(rows, columns).write_csv("table.csv")
        figures.append((train("table.csv"), predict("table.csv")))
    for name, (in_many, in_few) in zip(("`train`", "`predict`"), zip(*figures, strict=True), strict=True):
        slower(name, in_many[0], in_few[0])
        print(f"| Its memory | {in_many[1]:,.0f} MB | {in_few[1]:,.0f} MB | |", flush=True)


def shapes(data):
    header("`train` on 4M numbers", "Time", "As a CSV file of 20 columns", "Times as long")
    long = measurements(200_000, 20)
    long.write_csv("long.csv")
    long.write_ndjson("long.jsonl")
    measurements(2_000, 2_000).write_csv("wide.csv")
    floor = best(lambda: train("long.csv"), 2)
    slower("2,000 columns", train("wide.csv")[0], floor)
    slower("JSON Lines", best(lambda: train("long.jsonl"), 2), floor)


def scaling(data):
    header("Command", "On ten times the rows", "On a tenth of those", "Times as long")
    texts = newsgroups(data).sample(fraction=1, shuffle=True, seed=0)
    for name, table in ("3M rows × 20 columns", generated(3_000_000)), ("newsgroups", texts):
        table.write_csv("all.csv")
        table.head(len(table) // 10).write_csv("tenth.csv")
        slower(f"`train`, {name}", *reversed([train(path)[0] for path in ("tenth.csv", "all.csv")]))
        slower(f"`predict`, {name}", predict("all.csv")[0], predict("tenth.csv")[0])


def random_words(texts, words, distinct):
    """Two classes of texts, whose words have seven letters."""
    random = np.random.default_rng(0)
    vocabulary = random.integers(ord("a"), ord("z") + 1, (distinct, 8), np.uint8)
    vocabulary[:, -1] = ord(" ")
    lines = vocabulary[random.integers(distinct, size=(texts, words))].reshape(texts, -1).view(f"S{8 * words}")
    return pl.DataFrame({"text": pl.Series(lines.ravel()).cast(pl.String), "label": random.integers(2, size=texts)})


def memory(data):
    header("CSV file", "Size", "`train`", "`predict`")
    for name, table in (
        ("1M rows, 20 columns", partial(generated, 1_000_000)),
        ("2,000 rows, 10,000 columns", partial(measurements, 2_000, 10_000)),
        ("20,000 rows, 100 columns, 1,000 classes", partial(generated, 20_000, 100, 1000)),
        ("20,000 rows, 2 columns, 1,000 classes", partial(generated, 20_000, 2, 1000)),
        ("Texts from 3M distinct words", partial(random_words, 250_000, 100, 3_000_000)),
    ):
        table().write_csv("large.csv")
        figures = " | ".join("{:.1f} s, {:,.0f} MB".format(*command("large.csv")) for command in (train, predict))
        print(f"| {name} | {Path('large.csv').stat().st_size / 1e6:,.3g} MB | {figures} |", flush=True)


if __name__ == "__main__":
    every = small, bulk, lightgbm, reasons, tags, matrices, wide, shapes, scaling, memory
    sections = {each.__name__: each for each in every}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(sections):
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in sys.argv[2:] or sections:
            sections[name](data)
