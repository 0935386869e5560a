import numpy as np
import polars as pl
import pytest

import pusu


def _trips(rows, seed=0):
    """Minutes grow with the distance, faster by bike. `noise` says nothing, and a tenth of the loads are blank."""
    random = np.random.default_rng(seed)
    km, load, vehicle = random.gamma(3, 2, rows), random.uniform(0, 9, rows), random.choice(["bike", "van"], rows)
    minutes = 5 + km * np.where(vehicle == "bike", 4, 2) + load + random.normal(0, 1 + km / 3)
    load = pl.Series(np.where(random.random(rows) < 0.1, np.nan, load.round(1)), nan_to_null=True)
    columns = {"km": km.round(1), "load": load, "vehicle": vehicle, "noise": random.normal(size=rows).round(2)}
    return pl.DataFrame(columns | {"minutes": minutes.round(2)})


@pytest.fixture(scope="session")
def trips():
    return _trips


@pytest.fixture(scope="session")
def timer():
    with pytest.warns(pusu.PusuWarning, match="predicted as a quantity"):
        return pusu.train(_trips(1_500), label="minutes")
