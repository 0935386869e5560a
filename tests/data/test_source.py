"""Every kind of data that can be opened."""

import gzip
import io
import json
import pickle
import subprocess
import sys
import zipfile
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import click
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pusu
from pusu.base.errors import PusuError
from pusu.cli.read_options import read_options
from pusu.data import limits
from pusu.data.source import open_source

ROWS = [
    {"n": 1.5, "c": "a", "t": "one two", "d": datetime(2024, 1, 2), "y": 1},
    {"n": None, "c": None, "t": None, "d": None, "y": 2},
    {"n": 1e-12, "c": "b", "t": "三", "d": datetime(2024, 1, 3, 12), "y": 1},
]
KINDS = {"n": "number", "c": "category", "t": "text", "d": "date", "y": "label"}
WANTED = {name: [row[name] for row in ROWS] for name in KINDS} | {"d": [1704153600, None, 1704283200]}


def workbook(*sheets, name="t.xlsx"):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Part {number}")
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def written(write, name):
    write(name)
    return name


FORMS = {
    "dicts": lambda: ROWS,
    "polars": lambda: pl.DataFrame(ROWS),
    "lazy": lambda: pl.LazyFrame(ROWS),
    "pandas": lambda: pd.DataFrame(ROWS, index=[7, 3, 5]),
    "pandas, nullable": lambda: pd.DataFrame(ROWS).convert_dtypes().astype({"c": "category"}),
    "pandas, objects": lambda: pd.DataFrame(ROWS).astype(object),
    "dicts from pandas": lambda: pd.DataFrame(ROWS).to_dict("records"),
    "arrow": lambda: pa.Table.from_pylist(ROWS),
    "arrow, sliced chunks": lambda: pa.concat_tables([pa.Table.from_pylist(ROWS)[:1], pa.Table.from_pylist(ROWS)[1:]]),
    "arrow, dictionary": lambda: pa.RecordBatch.from_pandas(
        pd.DataFrame(ROWS).astype({"c": "category", "t": "category"})
    ),
    "several": lambda: [pl.DataFrame(ROWS[:2]), ROWS[2:]],
    "parquet": lambda: written(pd.DataFrame(ROWS, index=[7, 3, 5]).to_parquet, "t.parquet"),
    "json lines": lambda: written(pl.DataFrame(ROWS).write_ndjson, "t.jsonl"),
    "xlsx": lambda: workbook([list(KINDS), *[list(row.values()) for row in ROWS]]),
    "xlsx, titled": lambda: workbook(
        [[], [None, "Title"], [], [None, *KINDS], [], *[[None, *r.values()] for r in ROWS]]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_values_read_the_same_in_any_form(form, saved, read, any_batches):
    found = read(FORMS[form](), KINDS)
    assert found == WANTED
    assert type(found["y"][0]) is int


@pytest.mark.parametrize("form", FORMS)
def test_parts_can_be_pickled(form, saved, read):
    parts = pickle.loads(pickle.dumps(open_source(FORMS[form]()).parts))
    assert read(parts, KINDS) == WANTED


def test_one_dict_reads_as_it_would_among_others(read):
    for index, row in enumerate(ROWS):
        assert read(row, KINDS) == {name: [values[index]] for name, values in WANTED.items()}


def test_mixed_types_in_a_column_are_read_as_written(read):
    values = [2, "2.0", 2.5, np.float32(4), pd.NA, Decimal("NaN"), 2**70]
    for data in [{"x": value} for value in values], pd.DataFrame({"x": values}):
        assert read(data, {"x": "category"})["x"] == ["2", "2", "2.5", "4", None, None, str(2**70)]


@pytest.mark.parametrize("data", [{" AGE ": 3, "twon": "x"}, [{"age": 3, "twon": "x"}, {"Age": 3}]])
def test_in_dicts_an_absent_column_is_missing_and_an_unknown_one_is_warned_about(data, read, said):
    found = read(data, {"Age": "number", "town": "category"})
    assert set(found["Age"]) == {3} and set(found["town"]) == {None}
    assert '"twon"' in said() and 'Did you mean "town"' in said()


def test_an_optional_column_may_be_absent_or_unused(said):
    (batch,) = open_source(pl.DataFrame({"x": [1, 2]})).batches({"y": "label"}, optional=["y"])
    assert batch.labels("y").codes.tolist() == [-1, -1]
    list(open_source({"x": 1, "y": "a"}).batches({"x": "number"}, optional=["y"]))
    assert not said()


def test_every_absent_column_is_named_before_any_row_is_read(saved):
    source = open_source([saved("a,b,cc\n1,2,3\n", "one.csv"), saved("a,ccc\n1,2\n", "two.csv")])
    with pytest.raises(PusuError, match=r'two.csv has no columns "cc", "b"\. Did you mean "ccc"\? Columns: a, ccc'):
        next(source.batches(dict.fromkeys(["a", "cc", "b"], "number")))


def test_names_that_differ_only_in_case_need_their_own_spelling():
    source = open_source(pl.DataFrame({"ab": [1], "AB": [2]}))
    assert source.find("AB") == "AB"
    with pytest.raises(PusuError, match="has both"):
        source.find("Ab")


def test_kept_columns_are_as_written(saved):
    source = open_source([saved("Id,x\n007 ,1\n", "a.csv"), pl.DataFrame({"x": [2], "ID": [8]})])
    kept = [batch.kept for batch in source.batches({"x": "number"}, keep=["id"])]
    assert pl.concat(kept).to_dict(as_series=False) == {"Id": ["007 ", "8"]}


def test_a_folder_or_glob_is_its_tables_in_order(saved, read):
    for name, content in {
        "b.csv": "x\n2\n",
        "a.tsv": "X\ty\n1\t0\n",
        "c/d.jsonl.gz": gzip.compress(b'{"x":3}'),
    }.items():
        saved(content, f"data/{name}")
    for name in "README.txt", ".hidden.csv", "~$open.xlsx", "_SUCCESS":
        saved("no table", f"data/{name}")
    assert read("data", {"x": "number"})["x"] == [1, 2, 3]
    assert read("data/*sv", {"x": "number"})["x"] == [1, 2]
    assert read(Path(saved("x\n4\n", "[1].csv")), {"x": "number"})["x"] == [4]


def test_a_folder_of_documents_is_a_table(saved, read, any_batches):
    saved("cheap,\npills", "mail/spam/1.txt")
    saved("午饭".encode("utf-16"), "mail/ham/1.TXT")
    saved("", "mail/ham/2.txt")
    found = read("mail", {"label": "label", "text": "text"})
    assert found == {"label": ["ham", "ham", "spam"], "text": ["午饭", None, "cheap,\npills"]}


def test_standard_input_is_read_twice_and_leaves_no_copy(monkeypatch, tmp_path, read):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n1\n")))
    source = open_source("-")
    assert read(source, {"x": "number"}) == read(source, {"x": "number"}) == {"x": [1]}
    del source
    assert not list(tmp_path.iterdir())


def test_json_lines_may_gain_keys_and_change_types(saved, read, any_batches):
    rows = [{"x": 1}, {"x": 2.5}, {"x": "3", "tags": ["a", "b"]}, {"x": None, "tags": {"k": 1}}]
    name = saved("\n\n".join(map(json.dumps, rows)), "t.jsonl")
    assert read(name, {"x": "number", "tags": "text"}) == {
        "x": [1, 2.5, 3, None],
        "tags": [None, None, "a b", '{"k": 1}'],
    }
    assert read(name, {"x": "place"})["x"][-1] == "t.jsonl, line 7"


def test_a_workbook_gives_the_sheet_asked_for(saved, read, said):
    name = workbook([], [["x"], [1]], [["x"], [2]])
    assert read(name, {"x": "number"})["x"] == [1]
    assert '"Part 2" is read' in said()
    assert read(name, {"x": "number"}, sheet="part 3") == read(name, {"x": "number"}, sheet=3) == {"x": [2]}
    with pytest.raises(PusuError, match='no sheet "Prat 3"'):
        read(name, {"x": "number"}, sheet="Prat 3")


def test_a_workbook_with_an_empty_column_prints_nothing(saved):
    program = "from pusu.data.source import open_source; assert open_source('t.xlsx').columns == ['x', 'y']"
    workbook([["x", None, "y"], [1, None, None]])
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr == b""


def test_a_workbook_keeps_mixed_cells(saved, read):
    rows = [
        [1e-12, "NA", datetime(2024, 1, 2), True, time(9, 30), "None"],
        ["2,5", 7, "2024-01-03", 2, time(10), "None"],
    ]
    name = workbook([["Title"], list("ncdbtm"), *rows])
    found = read(name, {"n": "number", "c": "cell", "d": "date", "b": "category", "t": "category", "m": "category"})
    assert found["n"] == [1e-12, 2.5]
    assert found["d"] == [1704153600, 1704240000]
    assert (found["c"], found["t"], found["m"]) == (["NA", "7"], ["09:30:00", "10:00:00"], ["None", "None"])
    assert read(name, {"n": "place"})["n"] == ["t.xlsx, row 3", "t.xlsx, row 4"]


def test_a_workbook_too_large_for_memory_is_refused(saved, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save("far.xlsx")
    with pytest.raises(PusuError, match="spans 1,048,576 rows and 16,384 columns"):
        _ = open_source("far.xlsx").columns
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2**20)
    with zipfile.ZipFile(workbook([["x"]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**21)
    with pytest.raises(PusuError, match="unpacks to 2 MB"):
        _ = open_source("t.xlsx").columns


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("t.jsonl", '{"x": 1}\n{"x": \n', "line 2 is not a JSON object"),
        ("t.jsonl", '{"x": 1}\n[1]\n', "line 2 is not a JSON object"),
        ("t.jsonl", '{"x": ' + "[" * 100_000, "line 1 is not a JSON object"),
        ("t.jsonl", "\n", "is empty"),
        ("t.parquet", b"PAR1\x15 cut short", "as Parquet"),
        ("t.xlsx", b"PK\x03\x04 cut short", "as a workbook"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_file_is_refused(name, content, fault, saved, read):
    with pytest.raises(PusuError, match=fault):
        read(saved(content, name), {"x": "number"})


@pytest.mark.parametrize(
    ("data", "options", "fault"),
    [
        ("t.cvs", {}, 'no file t.cvs. Did you mean "t.csv"'),
        (np.ones((2, 2)), {}, "can't read data from a ndarray"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), {}, '2 columns named "x"'),
        ("t.csv", {"seperator": ";"}, 'Did you mean "separator"'),
        ("t.csv", {"separator": ";;"}, "--separator"),
        ("t.csv", {"encoding": "base64"}, "no encoding"),
        ("t.csv", {"header_line": 0}, "--header-line"),
        ("t.csv", {"date_order": "ymd"}, "--date-order"),
    ],
)
def test_what_cannot_be_opened_is_refused(data, options, fault, saved):
    saved("x\n1\n")
    with pytest.raises(PusuError, match=fault):
        open_source(data, **options)


def test_the_flags_become_one_argument():
    command = click.command()(read_options(lambda reading: reading))
    assert command.main([], standalone_mode=False) == {}
    flags = ["--missing", "NA", "--missing", "?", "--header-line", "2"]
    assert command.main(flags, standalone_mode=False) == {"header_line": 2, "missing": ["NA", "?"]}


def test_a_small_file_loads_nothing_heavy_but_polars_and_arrow(saved):
    program = (
        "import sys; from pusu.data.source import open_source\n"
        "for b in open_source('t.csv').batches(dict(x='number', c='text')):\n"
        "    b.numbers('x'), b.categories('c'), b.texts('c')\n"
        "print(*{'pandas', 'pyarrow.compute', 'numba', 'chardet', 'xopen', 'babel'} & set(sys.modules))"
    )
    saved("x,c\n1.5,é\n")
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""


def test_only_a_key_that_a_dict_lacks_is_not_provided():
    kinds = {"a": "number", "b": "category"}
    (batch,) = open_source([{"a": 1}, {"A": None}, {}, {"a": ""}]).batches(kinds)
    assert batch.provided("a").tolist() == [True, True, False, True]
    assert not batch.provided("b").any()
    for fresh in (batch, *open_source([{"a": 1}, {"a": None}, {}, {"a": ""}]).batches(kinds)):
        assert fresh.slice(slice(1, 3)).provided("a").tolist() == [True, False]
        assert fresh.take([2, 0]).provided("a").tolist() == [False, True]
    (row,) = open_source({"A": None}).batches(kinds)
    assert (row.provided("a").tolist(), row.provided("b").tolist()) == ([True], [False])
    assert row.take([0, 0]).provided("b").tolist() == [False, False]
    (frame,) = open_source(pl.DataFrame({"a": [None, 1], "b": ["x", None]})).batches(kinds)
    assert frame.provided("a").all()


def test_an_absent_column_comes_with_a_way_out():
    rows = pd.DataFrame({f"c{each}": [1, 2, 3, 5] for each in range(15)} | {"y": list("aabb")})
    model = pusu.train(rows, label="y", textbook=True)
    with pytest.raises(PusuError, match=r"train again with --kind c14=ignore. Columns: calls, y, c0"):
        model.predict(rows.rename(columns={"c14": "calls"}))
    with pytest.raises(PusuError, match=r'no column "y"\. Columns'):
        model.evaluate(rows.drop(columns="y"))
    with pytest.raises(PusuError, match="Name each column by itself"):
        model.predict_frame(rows, keep="c1, c2")
    with pytest.raises(PusuError, match="taken a title for the header"):
        pusu.train(pd.read_csv(io.StringIO("Sales,,\na,b,y\n1,2,yes\n")), label="y")


def test_a_warning_while_predicting_points_at_the_caller():
    rows = pd.DataFrame({"x": np.arange(200) % 20, "y": np.where(np.arange(200) % 20 < 9, "a", "b")})
    model = pusu.train(rows, label="y")
    with pytest.warns(pusu.PusuWarning, match="drift") as caught:
        model.predict_frame(rows.assign(x=rows.x + 1000))
    assert {each.filename for each in caught} == {__file__}
