"""Writes examples/deliveries/, the fictional courier's table of the manual.

    python scripts/make_deliveries_example.py

A delivery takes longer with distance and with each item, and in the rain or the evening rush.
"""

from pathlib import Path

import numpy as np
import polars as pl

FOLDER = Path(__file__).parent.parent / "examples" / "deliveries"


def deliveries(random: np.random.Generator, rows: int) -> pl.DataFrame:
    distance, items = random.gamma(3, 1.8, rows).round(1) + 0.3, 1 + random.poisson(2, rows)
    vehicle = random.choice(["bike", "scooter", "van"], rows, p=[0.3, 0.45, 0.25])
    weather = random.choice(["dry", "rain"], rows, p=[0.75, 0.25])
    period = random.choice(["morning", "afternoon", "evening"], rows)
    pace = np.select([vehicle == "bike", vehicle == "scooter"], [3.2, 2.1], 2.5) * np.where(weather == "rain", 1.25, 1)
    minutes = (6 + 1.2 * items + pace * distance + 5 * (period == "evening")) * random.lognormal(0, 0.13, rows)
    columns = {"km": distance.round(1), "items": items, "vehicle": vehicle, "weather": weather, "period": period}
    return pl.DataFrame(columns | {"minutes": minutes.round().astype(int)})


def main() -> None:
    random = np.random.default_rng(0)
    FOLDER.mkdir(exist_ok=True)
    deliveries(random, 1_200).write_csv(FOLDER / "train.csv")
    deliveries(random, 400).write_csv(FOLDER / "test.csv")


if __name__ == "__main__":
    main()
