import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import pusu
from pusu.classifier.dependence import dependences, sparse_cells_of_row
from pusu.data.source import open_source
from pusu.stats.contingency import g_of_independence

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")


def trained(columns, textbook=True, **options):
    return pusu.train(pl.DataFrame(columns), label="y", textbook=textbook, **options)._classifier


def people(rows, correlation=0.6, seed=0):
    random = np.random.default_rng(seed)
    man, (one, two) = random.integers(2, size=rows), random.normal(size=(2, rows))
    return {
        "height": (165 + 13 * man + 6 * one).round(),
        "weight": (57 + 19 * man + 8 * (correlation * one + (1 - correlation**2) ** 0.5 * two)).round(),
        "y": np.array(["F", "M"])[man],
    }


@pytest.mark.parametrize("textbook", [True, False])
def test_height_and_weight_are_found_in_140_rows(textbook):
    (pair,) = dependences(trained(people(140), textbook))
    assert pair.columns == ("height", "weight")
    assert 0.4 < pair.strength < 0.7


@pytest.mark.parametrize("correlation", [0.3, 0.6, 0.9])
def test_the_strength_of_two_bells_is_near_their_correlation(correlation):
    (pair,) = dependences(trained(people(4000, correlation)))
    assert pair.strength == pytest.approx(correlation, abs=0.07)


def test_columns_that_go_together_only_through_the_class_are_independent():
    columns = people(2000, correlation=0)
    assert np.corrcoef(columns["height"], columns["weight"])[0, 1] > 0.5
    assert dependences(trained(columns)) == []


@pytest.mark.parametrize(("rows", "classes"), [(30, 2), (140, 2), (400, 5), (2000, 40)])
def test_noise_is_not_believed(rows, classes):
    for seed in range(4):
        random = np.random.default_rng(seed)
        y = random.integers(classes, size=rows)
        columns = {"y": y}
        for index in range(4):
            columns[f"bell {index}"] = random.normal(y)
            columns[f"rare {index}"] = (random.random(rows) < 0.02) * random.random(rows)
            columns[f"name {index}"] = [f"v{value}" for value in random.zipf(2, rows)]
        classifier = trained(columns)
        assert classifier.findings["dependence"]["columns"] >= 8
        assert dependences(classifier) == []


def test_a_copy_is_1_and_a_dependence_needs_no_trend():
    random = np.random.default_rng(1)
    x, colour = random.normal(size=900), random.choice(["red", "green", "blue"], 900)
    columns = {"x": x, "square": x**2, "colour": colour, "farbe": np.char.upper(colour), "y": np.arange(900) % 2}
    strengths = {pair.columns: pair.strength for pair in dependences(trained(columns))}
    assert list(strengths) == [("colour", "farbe"), ("x", "square")]
    assert strengths["colour", "farbe"] == 1
    assert strengths["x", "square"] > 0.85


def test_a_table_has_the_rows_themselves_and_what_scipy_expects():
    columns = people(300)
    columns["weight"][::10] = np.nan
    for table in dependences(trained(columns))[0].tables:
        own = (columns["y"] == table.class_name) & ~np.isnan(columns["weight"])
        edges = [[-np.inf, *side.marks, np.inf] for side in table.binnings]
        assert (table.observed == np.histogram2d(columns["height"][own], columns["weight"][own], edges)[0]).all()
        assert table.expected == pytest.approx(stats.contingency.expected_freq(table.observed))
        g = stats.chi2_contingency(table.observed, correction=False, lambda_="log-likelihood").statistic
        assert g_of_independence(table.observed) == pytest.approx(g)


def test_tall_and_light_is_overrated():
    classifier = trained(people(600))

    def gaps(**row):
        (batch,) = classifier.spec.batches(open_source(row), "", labelled=False)
        return sparse_cells_of_row(classifier, batch, 0, "F")

    (gap,) = gaps(height=180, weight=45)
    assert gap.observed < gap.expected / 3
    assert gap.where.startswith("height ≥1") and " with weight <" in gap.where
    assert gaps(height=180, weight=75) == gaps(height=165, weight=57) == gaps(height=180) == []


def test_the_order_of_rows_and_their_copies_change_nothing():
    random = np.random.default_rng(2)
    x = random.normal(size=200)
    frame = pl.DataFrame({"a": x, "b": x + random.normal(size=200), "c": random.random(200), "y": np.arange(200) % 2})
    found = trained(frame).findings["dependence"]
    assert found["found"] == 1
    assert trained(frame.reverse()).findings["dependence"] == found
    assert trained(pl.concat([frame] * 3)).findings["dependence"] == found


def test_a_row_weight_is_repeats():
    table = pl.DataFrame(
        {"a": list("xxzz") * 2, "b": list("pqpq") * 2, "y": list("11112222"), "n": [40, 10, 10, 40] * 2}
    )
    found = trained(table, row_weight="n").findings["dependence"]
    assert found["pairs"][0]["tables"][0]["observed"] == [[40, 10, 0], [10, 40, 0], [0, 0, 0]]
    assert trained(table[np.repeat(np.arange(8), table["n"])].drop("n")).findings["dependence"] == found


def test_a_wide_table_keeps_a_few_kilobytes_on_its_strongest_columns():
    random = np.random.default_rng(3)
    y, shared = random.integers(2, size=400), random.normal(size=400)
    columns = {f"c{index}": random.normal(shared + y * (index >= 60) * 2) for index in range(100)}
    classifier = trained(columns | {"y": y})
    assert all(int(name[1:]) >= 60 for pair in dependences(classifier) for name in pair.columns)
    assert classifier.findings["dependence"]["found"] > len(dependences(classifier)) == 30
    assert len(json.dumps(classifier.findings["dependence"])) < 8000


def test_a_rare_value_is_not_stored():
    names = ["common"] * 30 + ["usual"] * 30 + ["Ada Secret"]
    found = trained({"a": names, "b": [name[0] for name in names], "x": np.linspace(0, 1, 61) ** 2, "y": ["k"] * 61})
    assert "common" in json.dumps(found.findings) and "Secret" not in json.dumps(found.findings)


def test_nothing_is_kept_where_there_is_nothing_to_measure():
    assert (
        "dependence"
        not in trained({"text": ["a b c", "d e f"] * 20, "y": [0, 1] * 20}, kinds={"text": "text"}).findings
    )
    assert "dependence" not in trained({"a": [1.5, 2.5, 3.5], "b": [1.5, 2.5, 3.5], "y": [0, 1, 1]}).findings


def test_dates_are_binned_and_survive_the_model_file(tmp_path):
    days = np.arange(200)
    frame = pl.DataFrame({"day": np.datetime64("2024-01-01") + days, "price": days + np.sin(days), "y": days % 2})
    pusu.train(frame, label="y", textbook=True).save(tmp_path / "m.pusu")
    (pair,) = dependences(pusu.load(tmp_path / "m.pusu")._classifier)
    assert pair.tables[0].binnings[0].names[0] == "<2024-02-10"
