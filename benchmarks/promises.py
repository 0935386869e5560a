"""How often the 95% interval that `train` prints holds the accuracy on new rows, over many shapes of data.

Usage: python benchmarks/promises.py [RUNS] [WORD]

Each shape is drawn RUNS times (20 by default), each time from a new random population. The model is trained with
default settings, and measured on 10,000 new rows from that population, without copies. With WORD, only the shapes whose
name contains it are run.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl

import pusu

NEW_ROWS = 10_000


class Population:
    """Correlated numbers, categories and texts, which depend on two hidden numbers. So does the class, with noise."""

    def __init__(self, random, classes=2, rare=None, numbers=4, categories=2, values=5, words=0, signal=1.0):
        self.random, self.classes, self.signal, self.values, self.words = random, classes, signal, values, words
        self.numbers, self.categories = numbers, categories
        self.loadings = random.normal(size=(2, numbers + categories)) * random.uniform(0, 1.2, numbers + categories)
        self.loadings[0, 0] = 1.2
        shares = np.linspace(0, 1, classes + 1)[1:-1] if rare is None else [1 - rare]
        self.edges = np.quantile(self.latent(random.normal(size=(50_000, 2))), shares)

    def latent(self, hidden):
        effect = hidden[:, 0] + 0.4 * hidden[:, 0] * hidden[:, 1]
        return self.signal * effect + 0.4 * self.random.normal(size=len(hidden))

    def draw(self, rows, hidden=None):
        hidden = self.random.normal(size=(rows, 2)) if hidden is None else hidden
        cells = hidden @ self.loadings + self.random.normal(size=(rows, self.numbers + self.categories))
        cuts = np.linspace(-2, 2, self.values + 1)[1:-1]
        table = {f"n{j}": cells[:, j].round(3) for j in range(self.numbers)}
        names = np.array([f"v{value}" for value in range(self.values)])
        table |= {f"c{j}": names[np.digitize(cells[:, -1 - j], cuts)] for j in range(self.categories)}
        if self.words:
            words = (40 * (hidden[:, :1] + 2 * self.random.normal(size=(rows, self.words)))).astype(int) + 1_000
            table["text"] = pl.Series(words).arr.to_list().cast(pl.List(pl.String)).list.join(" w")
        labels = np.array([f"k{k}" for k in range(self.classes)])
        return pl.DataFrame(table | {"label": labels[np.digitize(self.latent(hidden), self.edges)]})


# Each way of gathering data gives the rows to learn, the options of `train`, and the new rows.


def plain(population, rows):
    return population.draw(rows), {}, population.draw(NEW_ROWS)


def every_row_copied(population, rows, times=10):
    return pl.concat([population.draw(rows)] * times), {}, population.draw(NEW_ROWS)


def rare_class_copied(population, rows, times=6):
    table = population.draw(rows)
    return pl.concat([table] + [table.filter(label="k1")] * (times - 1)), {}, population.draw(NEW_ROWS)


def rare_class_resampled(population, rows):
    """Until the classes are equal, as imbalanced-learn's RandomOverSampler does it."""
    table = population.draw(rows)
    rare = table.filter(label="k1")
    more = rare[population.random.integers(len(rare), size=rows - 2 * len(rare))]
    return pl.concat([table, more]), {}, population.draw(NEW_ROWS)


def bootstrapped(population, rows):
    return population.draw(rows)[population.random.integers(rows, size=3 * rows)], {}, population.draw(NEW_ROWS)


def survey_weights(population, rows, spread=1.5):
    table = population.draw(rows).with_columns(weight=population.random.lognormal(0, spread, rows))
    return table, {"row_weight": "weight", "rescale_weights": True}, population.draw(NEW_ROWS)


def whole_weights(population, rows):
    table = population.draw(rows).with_columns(weight=population.random.choice([1, 1_000], rows))
    return table, {"row_weight": "weight"}, population.draw(NEW_ROWS)


def case_control(population, rows):
    """All of the rare class and a fifth of the other, with the weights that undo it."""
    table = population.draw(rows).with_columns(weight=pl.when(label="k1").then(1).otherwise(5))
    table = table.filter(population.random.random(rows) < 1 / table["weight"].to_numpy())
    return table, {"row_weight": "weight", "rescale_weights": True}, population.draw(NEW_ROWS)


def in_groups(population, rows, size=8):
    groups = np.arange(rows) // size
    hidden = population.random.normal(size=(rows, 2))
    table = population.draw(rows, 0.95 * hidden[groups * size] + 0.31 * hidden)
    table = table.with_columns(n1=table["n1"].gather(groups * size), patient=groups)
    return table, {"group": "patient"}, population.draw(NEW_ROWS)


def over_time(population, rows, per_week=25):
    """Each week has a campaign, which tells something of the class in that week only."""

    def weeks(rows, first):
        week = np.arange(rows) // per_week
        hidden = population.random.normal(size=(rows, 2))
        table = population.draw(rows, 0.6 * hidden[week * per_week] + 0.8 * hidden)
        return table.with_columns(week=week + first, campaign=np.char.add("c", (week + first).astype(str)))

    return weeks(rows, 0), {"time": "week"}, weeks(NEW_ROWS, rows)


YES_NO = {"numbers": 0, "categories": 3, "values": 2}
CATEGORIES = {"numbers": 0, "categories": 6, "values": 3}
TEXT = {"numbers": 1, "categories": 0, "words": 12}
SHAPES = {
    "40 rows": (plain, 40, {}),
    "300 rows": (plain, 300, {}),
    "3,000 rows": (plain, 3_000, {}),
    "1,200 rows of 30 columns": (plain, 1_200, {"numbers": 20, "categories": 10}),
    "200 rows of noise": (plain, 200, {"signal": 0}),
    "1,500 rows of noise": (plain, 1_500, {"signal": 0, "numbers": 12}),
    "5 classes, 150 rows": (plain, 150, {"classes": 5}),
    "10 classes, 1,500 rows": (plain, 1_500, {"classes": 10}),
    "49 classes, 3,000 rows": (plain, 3_000, {"classes": 49}),
    "A class of 2%, 2,000 rows": (plain, 2_000, {"rare": 0.02}),
    "200 texts": (plain, 200, TEXT | {"classes": 4}),
    "Three yes/no columns, 400 rows": (plain, 400, YES_NO),
    "Six categories, 2,000 rows": (plain, 2_000, CATEGORIES),
    "Copies: 80 rows of noise, 5 times": (partial(every_row_copied, times=5), 80, {"signal": 0}),
    "Copies: 300 rows, 10 times": (every_row_copied, 300, {}),
    "Copies: six categories, 10 times": (every_row_copied, 200, CATEGORIES),
    "Copies: a bootstrap of 200 rows": (bootstrapped, 200, {}),
    "Copies: a rare class, 6 times": (rare_class_copied, 300, {"rare": 0.15}),
    "Copies: a rare class of texts, 6 times": (rare_class_copied, 200, TEXT | {"rare": 0.15}),
    "Copies: a rare class of six categories, 6 times": (rare_class_copied, 300, CATEGORIES | {"rare": 0.15}),
    "Copies: a class of 4%, resampled to half": (rare_class_resampled, 1_500, {"rare": 0.04}),
    "Weights: lognormal, 300 rows": (survey_weights, 300, {}),
    "Weights: very uneven, 1,500 rows": (partial(survey_weights, spread=3), 1_500, {"classes": 4}),
    "Weights: 1 or 1,000, 60 rows": (whole_weights, 60, {}),
    "Weights: case-control": (case_control, 1_200, {"rare": 0.15}),
    "Groups: 50 of 8 rows": (in_groups, 400, {}),
    "Groups: 250 of 8 rows": (in_groups, 2_000, {}),
    "Time: 24 weeks": (over_time, 600, {}),
    "Time: 100 weeks": (over_time, 2_500, {}),
}


def run(gather, rows, settings, seed):
    """The expected accuracy, its interval's ends, and the accuracy on new rows."""
    learned, options, new = gather(Population(np.random.default_rng(seed), **settings), rows)
    model = pusu.train(learned, label="label", **options)
    accuracy = np.mean(model.predict(new) == new["label"].to_numpy())
    return model.summary.expected_accuracy, *model.summary.accuracy_interval, accuracy


def line(name, results):
    expected, low, high, got = np.array(results).T
    held, below = np.mean((low <= got) & (got <= high)), np.mean(got < low)
    figures = f"{expected.mean():.1%} | {got.mean():.1%} | {100 * (high - low).mean():.1f} | {held:.0%} | {below:.0%}"
    print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs, word, everything = int(sys.argv[1]) if sys.argv[1:] else 20, "".join(sys.argv[2:]), []
    print("| Shape | Expected | Got | Interval's width, in points | Inside it | Below it |\n|---|--:|--:|--:|--:|--:|")
    for index, (name, shape) in enumerate(SHAPES.items()):
        if word in name:
            results = [run(*shape, [index, seed]) for seed in range(runs)]
            line(name, results)
            everything += results
    line("**All**", everything)
