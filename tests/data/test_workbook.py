"""What spreadsheets really hold: merged cells, errors, totals and several ways to store a date."""

import zipfile
from datetime import UTC, datetime, time
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import pusu
from pusu.base.errors import PusuError
from pusu.data.source import open_source

DAY = datetime(2024, 3, 25)


def seconds(*moments):
    return [moment.replace(tzinfo=UTC).timestamp() for moment in moments]


def xlsx(rows, from_1904=False):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904 if from_1904 else book.epoch
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if str(cell.value).startswith("#")):
        cell.data_type = "e"
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_merged_cells_are_filled_as_pandas_writes_them(suffix, saved, read):
    frame = pd.DataFrame({"y": list("aabbb"), "c": list("pqpqr"), "x": [1.5, 2, None, 4, 5], "d": DAY})
    frame.set_index(["y", "c"]).to_excel(f"t.{suffix}", startrow=2, startcol=1)
    found = read(f"t.{suffix}", {"y": "label", "x": "number", "d": "date"})
    assert found == {"y": list("aabbb"), "x": [1.5, 2, None, 4, 5], "d": seconds(DAY) * 5}


@pytest.mark.parametrize("from_1904", [False, True])
def test_an_old_workbook_is_read(from_1904, saved, read):
    book = xlwt.Workbook()
    book.dates_1904 = from_1904
    sheet, style = book.add_sheet("a"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for column, name in enumerate(["y", "x", "d"], 1):
        sheet.write(0, column, name)
    sheet.write_merge(1, 2, 1, 1, "é")
    sheet.write(1, 2, 1.5)
    sheet.row(2).set_cell_error(2, "#NAME?")
    for row in 1, 2:
        sheet.write(row, 3, DAY, style)
    book.save("t.XLS")
    found = read("t.XLS", {"y": "label", "x": "number", "d": "date"})
    assert found == {"y": ["é", "é"], "x": [1.5, None], "d": seconds(DAY, DAY)}


def test_every_error_cell_is_missing(saved, read):
    name = xlsx([["x", "c"], [1.25, "#CALC!"], ["#NAME?", "a"], ["#SPILL!", "b"], [2, "#N/A"]])
    assert read(name, {"x": "number", "c": "category"}) == {"x": [1.25, None, None, 2], "c": [None, "a", "b", None]}


@pytest.mark.parametrize("from_1904", [False, True])
def test_dates_are_right_in_both_systems(from_1904, saved, read):
    old, serial = [datetime(1950, 1, 2), datetime(1909, 1, 2, 6), datetime(1999, 6, 1)], 45376 - 1462 * from_1904
    rows = zip(old, [DAY, old[0], "NA"], [DAY, serial, DAY], [serial] * 3, [time(9, 30)] * 3, "abb", strict=True)
    name = xlsx([["old", "mixed", "unformatted", "Due date", "time", "y"], *rows], from_1904)
    assert read(name, dict.fromkeys(["old", "mixed", "unformatted", "Due date"], "date") | {"time": "category"}) == {
        "old": seconds(*old),
        "mixed": [*seconds(DAY, old[0]), None],
        "unformatted": seconds(DAY) * 3,
        "Due date": seconds(DAY) * 3,
        "time": ["09:30:00"] * 3,
    }
    assert pusu.train(name, label="y").summary.columns["Due date"].kind == "date"


def test_a_sheet_may_lack_a_header_or_have_units_and_totals(saved, read):
    rows = [[1.5, "a"], [2, "b"], [3, "a"], [4, "b"]]
    wanted = {"x": [1.5, 2, 3, 4], "y": list("abab")}
    assert read(xlsx(rows), {"x": "number", "y": "label"}, names=["x", "y"]) == wanted
    assert read(xlsx([["x", "y"], ["kg"], *rows, [], [10.5, "Total"]]), {"x": "number", "y": "label"}) == wanted


def test_an_ods_sheet_that_repeats_a_cell_past_the_limit_is_refused(saved):
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="1000000"><table:table-cell '
            'table:number-columns-repeated="999" office:value-type="float"/></table:table-row></table:table>',
        )
    with pytest.raises(PusuError, match="spans 1,000,000 rows and 999 columns"):
        _ = open_source(Path("t.ods")).columns
