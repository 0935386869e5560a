"""ARFF, fastText, JSON arrays, SQLite, Parquet's rarer types, partitioned folders, and formats that are refused."""

import gzip
import json
import pickle
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

import pusu
from pusu.base.errors import PusuError
from pusu.data import limits
from pusu.data.source import open_source

ARFF = """% A comment, then the header
@RELATION 'our paint'

@attribute 'the size' REAL
@ATTRIBUTE code{1, 2 ,'3'}
@attribute	note	string
@attribute day date "yyyy-MM-dd"
@attribute label {a,b} % the class
@DATA
1.5,2,'it\\'s "red", 50%',2024-03-25,a
% between rows

?, '3' , "two\\nlines" ,?,b % after a row
7 1 Köln ? a
{0 2.5, 2 '?', 4 b}
{}
"""
ARFF_KINDS = {"the size": "number", "code": "category", "note": "cell", "day": "date", "label": "label"}
ARFF_WANTED = {
    "the size": [1.5, None, 7, 2.5, 0],
    "code": ["2", "3", "1", "1", "1"],
    "note": ['it\'s "red", 50%', "two\nlines", "Köln", "?", None],
    "day": [1711324800, None, None, None, None],
    "label": ["a", "b", "a", "b", "a"],
}
SAVED = {
    "as it is": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
TABLES = st.lists(
    st.tuples(st.none() | st.floats(-1e9, 1e9), st.text("ab中 ,'\"\\%{}?\n", max_size=6).map("a{}b".format)),
    min_size=1,
    max_size=6,
)


def database(name="t.db", **tables):
    Path(name).unlink(missing_ok=True)
    with closing(sqlite3.connect(name)) as connection, connection:
        for table, rows in tables.items():
            connection.execute(f'CREATE TABLE "{table}" (x, "the ""text""")')
            connection.executemany(f'INSERT INTO "{table}" VALUES (?, ?)', rows)
    return name


@pytest.mark.parametrize("way", SAVED)
def test_arff_is_read_dense_and_sparse(way, saved, read, any_batches):
    name = saved(SAVED[way](ARFF), "paint")
    assert read(name, ARFF_KINDS) == ARFF_WANTED
    assert read(name, {"label": "place"})["label"][1] == "paint, line 13"


@pytest.mark.parametrize(
    ("pattern", "written", "hour"),
    [
        ("yy-MM-dd", "04-03-05", 0),
        ('"dd/MM/yyyy" % ambiguous but for this', "05/03/2004", 0),
        ("'M/d/yyyy h:mm a'", "'3/5/2004 2:00 PM'", 14),
        ("yyyyMMdd", "20040305", 0),
        ("\"yyyyMMdd'T'HHmmss\"", "20040305T140000", 14),
        ("", "2004-03-05T14:00:00", 14),
    ],
)
def test_an_arff_date_is_read_as_it_is_declared(pattern, written, hour, saved, read):
    name = saved(f"@relation r\n@attribute day date {pattern}\n@data\n{written}\n?\n", "t.arff")
    assert read(name, {"day": "date"})["day"] == [datetime(2004, 3, 5, hour, tzinfo=UTC).timestamp(), None]


def test_a_nominal_attribute_is_a_category(saved):
    assert pusu.train(saved(ARFF, "t.ARFF"), label="label").summary.columns["code"].kind == "category"


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("7 1 Köln ? a", "7,1,New York,?,a", "line 14 must have 5 values"),
        ("7 1 Köln ? a", "7,1,'Köln,?,a", "line 14 has a quote that is never closed"),
        ("7 1 Köln ? a", "7,1,Köln,?,a,{5}", "line 14 has a weight"),
        ("4 b}", "5 b}", "line 15 has an index that is not from 0 to 4"),
        ("string", "relational", "line 6 is not an @attribute"),
        (ARFF[ARFF.index("@DATA") :], "", "no @data line"),
    ],
)
def test_bad_arff_is_refused_with_its_line(old, new, fault, saved, read):
    with pytest.raises(PusuError, match=fault):
        read(saved(ARFF.replace(old, new), "t.arff"), ARFF_KINDS)


@settings(max_examples=25)
@given(TABLES)
def test_any_table_reads_back_from_each_format(saved, read, rows):
    def quoted(text):
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"

    text = 'the "text"'
    head = f"@relation r\n@attribute x numeric\n@attribute '{text}' string\n@data\n"
    numbers = ["?" if x is None else repr(x) for x, _ in rows]
    dense = "".join(f"{x},{quoted(t)}\n" for x, (_, t) in zip(numbers, rows, strict=True))
    sparse = "".join(f"{{{f'0 {x},' * (x != '0.0')}1 {quoted(t)}}}\n" for x, (_, t) in zip(numbers, rows, strict=True))
    for name in (
        saved(head + dense, "dense.arff"),
        saved(head + sparse, "sparse.arff"),
        saved(json.dumps([{"x": x, text: t} for x, t in rows], indent=1), "t.json"),
        saved("\n".join(json.dumps({"x": x, text: t}) for x, t in rows), "t.jsonl"),
        database(t=rows),
    ):
        assert list(zip(*read(name, {"x": "number", text: "text"}).values(), strict=True)) == rows


@pytest.mark.parametrize("way", SAVED)
def test_fasttext_lines_are_a_label_and_a_text(way, saved, read, said, any_batches):
    content = (
        '__label__spam win, "now\n\nlunch at 1 __label__ham\n__label__2 , café\n__label__a __label__b both\nnone\n'
    )
    assert read(saved(SAVED[way](content), "t.txt"), {"label": "label", "text": "text"}) == {
        "label": ["spam", "ham", "2", "a b", None],
        "text": ['win, "now', "lunch at 1", "café", "both", "none"],
    }
    assert "line 5 has several labels" in said()


def test_a_model_of_fasttext_lines_scores_lines_without_labels(saved):
    model = pusu.train(saved("__label__s win a prize\n__label__h see you soon\n", "t.txt"), label="label")
    assert model.predict(saved("see you, Ann\nwin, win\n", "q.txt")).tolist() == ["h", "s"]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_json_is_read_as_pandas_writes_it(orient, indent, saved, read):
    pd.DataFrame({"x": [1.5, None], "y": ["é", "b"]}).to_json("t.json", orient=orient, indent=indent)
    assert read("t.json", {"x": "number", "y": "label"}) == {"x": [1.5, None], "y": ["é", "b"]}


@pytest.mark.parametrize("way", SAVED)
def test_a_json_array_is_known_by_its_content(way, saved, read):
    assert read(saved(SAVED[way]('\n[\n {"x": "é"},\n {}\n]\n'), "t"), {"x": "text"})["x"] == ["é", None]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ('[{"x": 1},\n{"x": }]', "line 2 is not valid JSON"),
        ('[{"x": 1}, 2]', "row 2 is not a JSON object"),
        ("[]", "is empty"),
        ("[" * 100_000, "too deeply nested"),
        ("[" + '{"x": 1},' * 300_000, "JSON array of more than 1 MB.*jq"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_json_array_is_refused(content, fault, saved, read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 2**20)
    with pytest.raises(PusuError, match=fault):
        read(saved(content, "t.json"), {"x": "number"})


def test_sqlite_gives_the_table_asked_for_and_is_not_changed(saved, read, any_batches):
    name = database("a?b#.db", old=[(1, None)], New=[(1, "a"), (2.5, 2), ("3", None), (None, 0.5)])
    before = Path(name).read_bytes()
    assert read(name, {"x": "number", 'the "text"': "category"}, table="new") == {
        "x": [1, 2.5, 3, None],
        'the "text"': ["a", "2", None, "0.5"],
    }
    with pytest.raises(PusuError, match=r"has 2 tables. Choose one with --table. Tables: old, New"):
        read(name, {"x": "number"})
    with pytest.raises(PusuError, match=r'no table "olf". Did you mean "old"'):
        read(name, {"x": "number"}, table="olf")
    assert Path(name).read_bytes() == before
    with pytest.raises(PusuError, match="as a SQLite database"):
        read(saved(before[:150], "cut.db"), {"x": "number"})


def test_parquets_rarer_types_are_read_or_left_out(saved, read, said):
    india = timezone(timedelta(hours=5, minutes=30))
    frame = pd.DataFrame({"period": pd.period_range("2024-01", periods=1, freq="M"), "range": [pd.Interval(1, 2)]})
    table = pa.Table.from_pandas(frame.assign(zoned=datetime(2024, 3, 25, 14, 30, tzinfo=india), y="a"))
    table = table.append_column("wide", pa.array([Decimal("2.5")], pa.decimal256(50, 2)))
    table = table.append_column("json", pa.array(['{"a": 1}'], pa.json_()))
    pq.write_table(table, "t.parquet")
    for data in "t.parquet", table:
        assert read(data, {"zoned": "date", "wide": "number", "json": "text"}) == {
            "zoned": [datetime(2024, 3, 25, 14, 30, tzinfo=UTC).timestamp()],
            "wide": [2.5],
            "json": ['{"a": 1}'],
        }
        assert list(pusu.train(data, label="y", textbook=True).summary.columns) == ["zoned", "wide", "json"]
    assert '"period" holds pandas.period values, and is left out' in said()
    assert read(table.select(["zoned"]).to_pandas(), {"zoned": "date"}) == read(table, {"zoned": "date"})
    pq.write_table(pa.table({"end": [datetime(9999, 12, 31)]}), "t.parquet", use_deprecated_int96_timestamps=True)
    assert read("t.parquet", {"end": "date"})["end"] == [datetime(9999, 12, 31, tzinfo=UTC).timestamp()]


def test_a_partitioned_folder_gives_its_columns_back(saved, read):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "town": ["a/b c", "a/b c", None], "y": [0, 1, 1]})
    pq.write_to_dataset(pa.Table.from_pandas(frame), "lake", partition_cols=["y", "town"])
    pl.from_pandas(frame).write_parquet("both", partition_by=["y"])
    saved(b"half written", "lake/_temporary/0/part-0.parquet")
    saved(b"", "lake/_SUCCESS")
    saved(b"a checksum", "lake/._SUCCESS.crc")
    for data in "lake", "lake/y=*/*/*.parquet", "lake/*", "lake/y=*", "lake/**", "lake/**/*.parquet", "both":
        parts = pickle.loads(pickle.dumps(open_source(data).parts))
        found = read(parts, {"x": "number", "town": "category", "y": "label"})
        assert sorted(zip(*found.values(), strict=True)) == [(1.5, "a/b c", 0), (2.5, "a/b c", 1), (3.5, None, 1)]


def test_a_link_that_leads_nowhere_is_refused(saved):
    Path("t.csv").symlink_to("gone.csv")
    with pytest.raises(PusuError, match="there is no file"):
        open_source("t.csv")


def test_sparks_csv_folder_has_no_header_and_may_have_empty_parts(saved):
    for name, content in {"y=a/part-0.csv": "1.5\n2.5\n", "y=b/part-0.csv": "7.5\n", "y=b/part-1.csv": ""}.items():
        saved(content.replace("\n", ",r\n"), f"out/{name}")
    saved("", "out/_SUCCESS")
    model = pusu.train("out", label="y", textbook=True)
    assert (model.summary.rows, model.classes) == (3, ["a", "b"])


def test_dasks_index_is_no_column(saved):
    pd.DataFrame({"x": [1, 2]}, pd.Index([4, 4], name="__null_dask_index__")).to_parquet("t.parquet")
    assert open_source("t.parquet").columns == ["x"]


@pytest.mark.parametrize(
    ("write", "named"),
    [
        (lambda frame: dump_svmlight_file(frame.to_numpy(), [1, -1], "t"), "libsvm format.*load_svmlight_file"),
        (lambda frame: frame.to_feather("t"), "Feather.*read_feather"),
        (lambda frame: frame.to_orc("t"), "ORC.*read_orc"),
        (lambda frame: frame.to_stata("t"), "Stata.*read_stata"),
        (lambda frame: frame.to_pickle("t"), "pickle format"),
        (lambda frame: frame.to_html("t"), "HTML.*read_html"),
        (lambda frame: pl.from_pandas(frame).write_avro("t"), "Avro"),
        (lambda frame: (np.save("t", frame), Path("t.npy").rename("t")), "NumPy"),
    ],
)
def test_another_format_is_named_with_a_way_to_convert_it(write, named, saved):
    write(pd.DataFrame({"x": [1.5, 2], "y": [3, 4]}))
    with pytest.raises(PusuError, match=named):
        pusu.train("t", label="y")


@pytest.mark.parametrize("late", ['{"x": 2.5}', '{"x": "2.5"}', '{"x": 2.5, "new": [1]}', '\n{"x": 2.5}'])
def test_a_late_surprise_in_large_json_lines_is_read(late, saved, read):
    found = read(saved('{"x": 1, "c": null}\n' * 9000 + late, "t.jsonl"), {"x": "number", "c": "category"})
    assert (found["x"], set(found["c"])) == ([1] * 9000 + [2.5], {None})
