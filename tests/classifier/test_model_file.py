"""A file that is not a whole model of a known version is refused by name, whatever is wrong with it."""

import copy
import io
import json
import os
import random
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pusu
from pusu.classifier import model_file

ODD = [None, True, -1, 0, 1.5, 10**30, float("nan"), "", "number", [], [0], ["x", "y"], {}, {"x": 1}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd.pusu"


@pytest.fixture
def rows(table):
    return table(12, 1, gaps=0)


@pytest.fixture
def members(tuned, rows, path):
    pusu.train(rows, like=tuned).save(path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def refused_or_usable(path, rows):
    try:
        model = pusu.load(path)
    except pusu.PusuError as error:
        assert str(error).startswith(str(path))
        return "refused"
    try:
        assert_allclose(model.predict_proba(rows).sum(axis=1), 1)
        str(model), model.log_joint(rows), model.learn(rows).save(path)
    except pusu.PusuError:  # It may now be a whole model of other columns.
        pass
    return "usable"


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"\x80\x04K\x01.", {"other.txt": ""}, {"model.json": "{}"}])
def test_a_foreign_file(path, content):
    write(path, content) if isinstance(content, dict) else path.write_bytes(content)
    with pytest.raises(pusu.PusuError, match=r"odd\.pusu is not a pusu model"):
        pusu.load(path)


def test_no_file(path):
    for absent, cause in (path, "No such file"), (path.parent, "Is a directory"):
        with pytest.raises(pusu.PusuError, match=f"can't open the model {absent}: {cause}"):
            pusu.load(absent)


@pytest.mark.parametrize(
    ("stored", "named"), [({"version": 4}, "format 4"), ({"version": 1, "tokeniser": 2}, "tokeniser 2")]
)
def test_a_newer_file(path, stored, named):
    write(path, {"model.json": json.dumps({"format": "pusu model"} | stored)})
    with pytest.raises(pusu.PusuError, match=rf"odd\.pusu is from a newer pusu \({named}; .*Upgrade"):
        pusu.load(path)


@pytest.mark.parametrize("limit", ["MAX_JSON_BYTES", "MAX_CELLS"])
def test_an_oversized_model_is_neither_opened_nor_written(tuned, path, monkeypatch, limit):
    tuned.save(path)
    before = path.read_bytes()
    monkeypatch.setattr(model_file, limit, 1_000)
    with pytest.raises(pusu.PusuError, match=r"odd\.pusu .* and the limit is"):
        pusu.load(path)
    with pytest.raises(pusu.PusuError, match=r"could not load it again, so .*odd\.pusu was not written"):
        tuned.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_damaged_bytes_are_refused_or_harmless(members, rows, path):
    whole, scored, lots = path.read_bytes(), pusu.load(path).predict_proba(rows), random.Random(0)
    for size in range(2, len(whole), len(whole) // 20):
        path.write_bytes(whole[:size])
        with pytest.raises(pusu.PusuError, match=r"odd\.pusu is damaged or cut short"):
            pusu.load(path)
    for place in [*range(0, 40, 3), *range(-200, 0, 5), *lots.sample(range(len(whole)), 40)]:
        damaged = bytearray(whole)
        damaged[place] ^= lots.randrange(1, 256)
        path.write_bytes(damaged)
        try:
            assert_array_equal(pusu.load(path).predict_proba(rows), scored)
        except pusu.PusuError as error:
            assert str(error).startswith(str(path))


def places(value, trail=()):
    yield trail
    for key, inner in (
        value.items() if isinstance(value, dict) else enumerate(value[:16] if type(value) is list else ())
    ):
        yield from places(inner, (*trail, key))


def edited(stored, trail, value):
    stored = parent = copy.deepcopy(stored)
    for key in trail[:-1]:
        parent = parent[key]
    if value == "delete":
        del parent[trail[-1]]
    else:
        parent[trail[-1]] = value
    return json.dumps(stored)


def test_edited_json_is_refused_or_usable(members, rows, path):
    stored, lots, outcomes = json.loads(members["model.json"]), random.Random(0), set()
    for trail in lots.sample(list(places(stored))[1:], 40):
        write(path, members | {"model.json": edited(stored, trail, lots.choice([*ODD, "delete"]))})
        outcomes.add(refused_or_usable(path, rows))
    assert "refused" in outcomes


@pytest.mark.parametrize(
    ("column", "value"),
    [("class", 3), ("count", -1.0), ("count", float("inf")), ("count", None), ("step", 1 << 45), ("step", -(1 << 45))],
)
def test_counts_out_of_range_are_refused_before_they_are_used(members, path, column, value):
    stored, frame = json.loads(members["model.json"]), pl.read_parquet(members["cells.parquet"])
    start = stored["rows"]["cells"]
    for tables in stored["tables"]:
        for name, table in tables.items():
            start += table["cells"]
            if name == "cells" or (name == "sums" and column != "count"):  # Their keys are places in an array or a sum.
                damaged, row = frame.clone(), start - 1 if (value or 0) > 0 else start - table["cells"]
                damaged[row, column] = value
                if column == "step" and start < len(frame):
                    damaged[start, column] = frame[start, column] + frame[row, column] - value
                damaged.write_parquet(packed := io.BytesIO())
                write(path, members | {"cells.parquet": packed.getvalue()})
                with pytest.raises(pusu.PusuError, match=r"odd\.pusu is damaged"):
                    pusu.load(path)


@pytest.mark.parametrize("name", ["model.json", "spellings.json", "cells.parquet"])
@pytest.mark.parametrize("content", ["", "[]", "[[null]]", "[" * 100_000], ids=len)
def test_a_member_that_is_something_else(members, path, name, content):
    write(path, members | {name: content})
    with pytest.raises(pusu.PusuError, match=r"odd\.pusu is (damaged|not a pusu model)"):
        pusu.load(path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_loading_can_predict(tuned, textbook, tmp_path):
    """Plain cells never reach Polars, and these do. It hangs in a child if its threads started in the parent."""
    rows = [{"number": "1,250.5", "text": "cheap ﬁ e\u0301"}, {"date": "3 Feb 2020", "poisson": "NA", "left": "l1"}]
    tuned.save(tmp_path / "tuned"), textbook.save(tmp_path / "textbook")
    program = f"""
import os, signal, pusu
models = pusu.load("tuned"), pusu.load("textbook")
if not os.fork():
    signal.alarm(120)
    print([model.predict_proba(data).tolist() for model in models for data in {[*rows, rows]!a}], flush=True)
    os._exit(0)
os.wait()
"""
    expected = [model.predict_proba(data).tolist() for model in (tuned, textbook) for data in [*rows, rows]]
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout, done.stderr
    assert_allclose(np.vstack(json.loads(done.stdout)), np.vstack(expected), rtol=1e-12)
