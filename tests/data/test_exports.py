"""Files as other programs export them, and files that change or can't be written."""

import json
import os
import uuid
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import pusu
from pusu.base.errors import PusuError
from pusu.base.files import atomic_write
from pusu.cli.main import run
from pusu.data import limits
from pusu.data.io.output import write_table
from pusu.data.source import open_source
from pusu.training import fitting

ROWS = "".join(f"{20 + at},{at % 7}.5,{'ab'[at % 2]}\n" for at in range(30))
STATEMENT = "date,item,out,in,note\n2024-01-02,Coffee,3.5\nPending\n2024-01-03,Pay,,900,June\n2024-01-04,Bus,2\n"


def cells(data, **options):
    source = open_source(data, **options)
    return pl.concat(batch.kept for batch in source.batches({}, keep=source.columns))


def test_a_surveys_three_header_rows_are_its_header(saved):
    keys = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(3))
    head = f"Q1,Q2,y\nHow old?,How far?,Again?\n{keys}\n"
    assert cells(saved(head + ROWS)).equals(cells(saved("Q1,Q2,y\n" + ROWS)))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Sales,,y\nQ1,Q2,\n", ["Sales Q1", "Sales Q2", "y"]),
        ("Sales,Sales,y\nQ1,Q2,\n", ["Sales Q1", "Sales Q2", "y"]),
        ("销售额,,y\n2022,2023,\n", ["销售额 2022", "销售额 2023", "y"]),
        ("Report,,\na,b,y\n", ["a", "b", "y"]),
    ],
)
def test_a_header_of_two_rows_keeps_both(header, names, saved):
    found = cells(saved(header + ROWS))
    assert (found.columns, found.height) == (names, 30)


def test_a_merged_header_in_a_workbook_keeps_both_rows(saved):
    book = openpyxl.Workbook()
    for row in [
        ["y", "Sales", None, "Costs", None],
        [None, "Q1", "Q2", "Q1", "Q2"],
        *[["ab"[at % 2], at, 2, 3, 4] for at in range(9)],
    ]:
        book.active.append(row)
    for span in "A1:A2", "B1:C1", "D1:E1":
        book.active.merge_cells(span)
    book.save("t.xlsx")
    model = pusu.train("t.xlsx", label="y", kinds={"Sales Q1": "number"})
    assert (list(model.summary.columns), model.summary.rows) == (["Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"], 9)
    assert len(model.predict("t.xlsx")) == 9


def test_cells_that_are_written_as_formulas_are_their_text(saved, any_batches):
    found = cells(saved('="code",n\n="000123",1\n"=""07""",2\n=1+1,3\n'))
    assert found["code"].to_list() == ["000123", "07", "=1+1"]


def test_pusus_own_output_reads_back(saved):
    frame = pl.DataFrame({"@who": ["@ana", "=1+1", "-1", "'tis", "'-1", "- x"], "n": list("123456")})
    write_table([frame], "t.csv")
    assert cells("t.csv").equals(frame)


def test_a_statements_short_rows_have_blanks_and_its_remarks_are_left_out(saved, said, any_batches):
    found = cells(saved(STATEMENT))
    assert found.select("item", "in").rows() == [("Coffee", ""), ("Pay", "900"), ("Bus", "")]
    assert "too short to be rows, and are left out: 3." in said() and "too few cells" in said()


@pytest.mark.parametrize(
    ("row", "fault"),
    [("7,one\ntwo,a\n", "line 32 has 2 cells"), ("7;1;a\n", "line 32 has 1 cell"), ("7,1", "line 32 has 2")],
)
def test_a_row_that_has_lost_cells_is_refused(row, fault, saved):
    with pytest.raises(PusuError, match=fault):
        cells(saved("x,n,y\n" + ROWS + row))


def test_a_repeated_column_name_gets_one_note(saved, said):
    assert cells(saved("Comment," * 100 + "y\n" + ("a," * 100 + "b\n") * 5)).columns[98:] == [
        "Comment 99",
        "Comment 100",
        "y",
    ]
    assert len(said().splitlines()) == 1


@pytest.mark.parametrize(("total", "rows"), [(11, 4), (40, 4), (15, 3)])
def test_total_is_a_name_unless_its_number_is_the_sum(total, rows, saved):
    assert cells(saved(f"name,n\nShell,4\nBP,5\nEni,6\nTotal,{total}\n")).height == rows


def test_uuids_are_kept_as_they_are_spelled(saved):
    key = str(uuid.UUID(int=2**127 + 5))
    duckdb.sql(f"copy (select '{key}'::uuid id) to 't.parquet'")
    assert (
        cells("t.parquet")["id"][0]
        == cells(pa.table({"id": pa.array([uuid.UUID(key).bytes], pa.uuid())}))["id"][0]
        == key
    )


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split"])
def test_pandas_json_has_dates_in_milliseconds_and_any_index(orient, saved):
    days = pd.date_range("1965-01-01", periods=12, freq="400D").as_unit("ms")
    frame = pd.DataFrame({"born": days.astype(int), "y": list("aaaaaabbbbbb")}, index=list("mnopqrstuvwx"))
    frame.to_json("t.json", orient=orient)
    model = pusu.train("t.json", label="y", textbook=True)
    assert (model.summary.rows, model.summary.columns["born"].kind) == (12, "date")
    assert model.predict_proba("t.json") == pytest.approx(model.predict_proba(frame.assign(born=days)))


def test_an_arff_list_may_span_lines(saved):
    name = saved(
        "@relation r\n@attribute c {red,\n  green,\n blue}\n@attribute y {a,b}\n@data\nblue,a\n{1 b}\n", "t.arff"
    )
    assert cells(name).rows() == [("blue", "a"), ("red", "b")]


def test_a_delta_tables_deleted_rows_are_left_out_or_it_is_refused(saved):
    def commit(version, *actions):
        saved("\n".join(map(json.dumps, actions)), f"lake/_delta_log/{version:020}.json")

    commit(0, {"add": {"path": "old.parquet"}})
    commit(1, {"remove": {"path": "old.parquet"}}, {"add": {"path": "new%20one.parquet"}})
    pl.DataFrame({"x": [1, 2]}).write_parquet("lake/old.parquet")
    pl.DataFrame({"x": [1]}).write_parquet("lake/new one.parquet")
    assert cells("lake").rows() == cells("lake/*.parquet").rows() == [(1,)]
    commit(2, {"add": {"path": "new%20one.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(PusuError, match=r"Delta format.*scan_delta"):
        cells("lake")


def test_a_duckdb_file_and_a_url_are_named_with_a_way_to_read_them(saved):
    with duckdb.connect("t.duckdb") as database:
        database.sql("create table t as select 1 x")
    with pytest.raises(PusuError, match=r"DuckDB format.*COPY"):
        open_source("t.duckdb")
    with pytest.raises(PusuError, match=r"^https://example.org/t.csv\? is a URL.*curl"):
        open_source("https://ann:secret@example.org/t.csv?token=secret")


@pytest.mark.parametrize("format", [31, 57, 'yyyy"年"m"月"d"日"'])
def test_a_chinese_date_format_in_a_workbook_is_a_date(format, saved):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_row(1, 0, [45376, "a"], book.add_format({"num_format": format}))
    assert str(cells("t.xlsx")["x"][0]) == "2024-03-25"


def test_a_workbook_with_one_far_cell_is_refused_before_room_is_made_for_it(saved):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["S1000000"] = "x"
    book.save("t.xlsx")
    with pytest.raises(PusuError, match=r"spans 1,000,000 rows and 19 columns.*stray cell"):
        cells("t.xlsx")


def test_a_batch_is_small_however_well_its_rows_compress(saved):
    pq.write_table(pa.table({"x": pa.array(["word " * 2000]).take(np.zeros(5000, int))}), "t.parquet")
    assert (
        max(batch.sizes("x").sum() for batch in open_source("t.parquet").batches({"x": "text"}))
        <= 2 * limits.BATCH_BYTES
    )
    blank = open_source(saved("x,y\n1,a\n" + "\n" * 3_000_000 + "2,b\n")).batches({"y": "category"})
    assert [batch.place(row) for batch in blank for row in range(batch.rows)] == [
        "t.csv, line 2",
        "t.csv, line 3000003",
    ]


def test_a_file_that_is_replaced_between_the_passes_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 20)
    original = fitting.train

    def replacing(*arguments, **options):
        Path(saved("x,n,y\n" + ROWS.replace("a", "c"), "new.csv")).replace("t.csv")
        return original(*arguments, **options)

    monkeypatch.setattr(fitting, "train", replacing)
    with pytest.raises(PusuError, match=r"t\.csv changed while it was being read"):
        pusu.train(saved("x,n,y\n" + ROWS), label="y")


def test_a_model_may_go_to_dev_null_and_a_place_that_cannot_be_written_is_found_first(saved, capsys):
    assert run(["train", saved("x,n,y\n" + ROWS), "--label", "y", "--textbook", "-o", os.devnull]) == 0
    assert run(["train", "absent.csv", "--label", "y", "-o", "/proc/m.pusu"]) == 2
    assert "can't write /proc/m.pusu" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_that_root_replaces_keeps_its_owner(saved):
    os.chown(saved("old"), 1234, 5678)
    with atomic_write("t.csv") as file:
        file.write(b"new")
    assert (Path("t.csv").stat().st_uid, Path("t.csv").stat().st_gid, Path("t.csv").read_text()) == (1234, 5678, "new")


def test_a_short_row_of_values_stays_wherever_it_is_and_a_line_of_text_does_not(saved, any_batches):
    name = saved("x,n,y\n" + ROWS * 9 + "2.5\n7,1\n8,2\n" + ROWS + "Thanks, Ann\n" + ROWS)
    assert cells(name).filter(y="").rows() == [("2.5", "", ""), ("7", "1", ""), ("8", "2", "")]


@pytest.mark.parametrize("total", ["合计,15,/", "Total,15,Total"])
def test_a_total_with_a_filler_in_the_label_is_no_class(total, saved):
    assert cells(saved(f"name,n,y\nShell,4,a\nBP,5,b\nEni,6,a\n{total}\n")).height == 3
