"""A model of a number, as a query on real engines."""

import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import pusu
from pusu.api.model import load_classifier


def orders(rows, seed):
    """The cost has a ratio, blanks that tell, and three columns that act together."""
    random = np.random.default_rng(seed)
    size, area, boxes = random.lognormal(3, 0.5, rows), random.lognormal(2, 0.5, rows), random.poisson(3, rows)
    zone, urgent, lost = random.choice(["a", "B", "c"], rows), random.random(rows) < 0.4, random.random(rows) < 0.1
    cost = 20 * np.log(size / area) + 2 * boxes + 10 * lost + 25 * ((zone == "a") ^ urgent ^ (size > 20))
    columns = {"size": size.round(1), "area": area.round(2), "boxes": boxes, "zone": zone, "urgent": urgent}
    frame = pl.DataFrame(columns | {"day": np.datetime64("2024-01-01") + random.integers(300, size=rows)})
    return frame.with_columns(pl.when(pl.Series(~lost)).then("area"), cost=cost + random.normal(0, 3, rows))


@pytest.fixture(
    scope="module", params=[{}, {"kinds": {"boxes": "poisson", "size": "gaussian"}, "no_interactions": True}]
)
def model(request):
    with warnings.catch_warnings(action="ignore"):
        trained = pusu.train(orders(1_200, 0), label="cost", **request.param)
    assert bool(load_classifier(trained).forest) == (not request.param)
    return trained


def test_the_query_gives_the_predictions_and_the_reasons(engine, model):
    rows = orders(150, 1).with_columns(zone=pl.when(pl.int_range(150) % 9 > 0).then("zone").otherwise(pl.lit("new")))
    engine.load(rows)
    found = engine.run(model.export(to="sql", dialect=engine.dialect, table="rows", keep=["id"], reasons=2))
    wanted = model.predict_frame(rows, reasons=2)
    assert found.columns == wanted.columns
    assert_allclose(found["prediction"], wanted["prediction"], atol=1e-4)
    for name in "reason_1", "reason_2":
        ours, theirs = (each[name].str.extract_groups(r"^([^=:]+).*: ([-+][\d.]+)$").struct for each in (found, wanted))
        assert ours[0].to_list() == theirs[0].to_list()
        assert_allclose(ours[1].cast(pl.Float64), theirs[1].cast(pl.Float64), atol=0.11)


def test_a_constant_label(duck):
    rows = orders(40, 0).with_columns(cost=2.5)
    duck.load(rows)
    model = pusu.train(rows, label="cost", kinds={"cost": "number"})
    found = duck.run(model.export(to="sql", dialect="duckdb", table="rows", keep=["id"], reasons=1))
    assert set(found.rows()) == {(2.5, None)}
