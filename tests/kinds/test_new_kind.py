"""A kind that is defined in one file, and registered in one line, works in every command."""

import io
from pathlib import Path
from runpy import run_path

import numpy as np
import polars as pl
import pytest

import pusu
from pusu.kinds.registry import KINDS


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, "parity", run_path(str(Path(__file__).with_name("toy.py")))["Parity"])


def write_rows(name, seed):
    """A house's side of the street follows its number's parity, nine times in ten."""
    random = np.random.default_rng(seed)
    house = random.integers(1_000, size=300)
    side = np.where((house % 2 == 0) ^ (random.random(300) < 0.1), "left", "right")
    pl.DataFrame({"house": house, "door": random.choice(["red", "blue"], 300), "side": side}).write_csv(name)


@pytest.mark.parametrize("mode", [[], ["--textbook"]])
def test_every_command(command, mode):
    def p_left(model):
        return pl.read_csv(io.BytesIO(command("predict", model, "b.csv").stdout))["p_left"].to_numpy()

    write_rows("a.csv", 0), write_rows("b.csv", 1)
    summary = command("train", "a.csv", "--label", "side", "--kind", "house=parity", "-o", "a", "--json", *mode).json
    assert summary["columns"]["house"]["kind"] == "parity"
    assert summary["expected_accuracy"] == pytest.approx(0.9, abs=0.04)
    assert ((p_left("a") > 0.5) == (pl.read_csv("b.csv")["house"] % 2 == 0).to_numpy()).all()

    explanation = command("explain", "a", "house=14", "--json").json
    (term,) = (term for term in explanation["terms"] if term["name"] == "house")
    assert term["log_score"]["left"] - term["log_score"]["right"] > 1.5
    assert ("P(house=14 | left)" if mode else "similar rows (even)") in command("explain", "a", "house=14").out
    assert command("explain", "a", "door=red", "--json").json["missing"] == ["house"]
    assert "house: even" in command("inspect", "a").out
    command("report", "a", "b.csv", "-o", "a.html")
    assert "odd" in Path("a.html").read_text(encoding="utf-8")
    command("drift", "a", "b.csv")
    pl.read_csv("b.csv").with_columns(pl.col("house") * 2).write_csv("even.csv")
    assert command("drift", "a", "even.csv", "--json", code=1).json["drifted"] == ["house"]
    drawn = pl.read_csv(io.BytesIO(command("sample", "a", "-n", 2_000, "--seed", 0).stdout))
    assert ((drawn["house"] == 0) == (drawn["side"] == "left")).mean() == pytest.approx(0.9, abs=0.04)
    card = pl.read_csv(io.BytesIO(command("export", "a", "--to", "points", "--positive", "right").stdout))
    points = dict(card.filter(pl.col("column") == "house").select("range or value", "points").rows())
    assert points["even"] > 40 and points["odd"] < -40

    command("learn", "a", "b.csv", "-o", "both")
    command("train", "b.csv", "--like", "a", "-o", "b")
    command("merge", "a", "b", "-o", "merged")
    assert p_left("merged") == pytest.approx(p_left("both"))
    assert p_left("both") != pytest.approx(p_left("a"))
    command("forget", "both", "b.csv")
    assert p_left("both") == pytest.approx(p_left("a"))


def test_a_model_with_a_kind_that_this_version_lacks_asks_for_an_upgrade(command):
    write_rows("a.csv", 0)
    command("train", "a.csv", "--label", "side", "--kind", "house=parity", "-o", "a")
    del KINDS["parity"]
    with pytest.raises(pusu.PusuError, match=r'newer pusu \(it has the kind "parity".*Upgrade'):
        pusu.load("a")
