"""What cells mean as numbers, dates, categories and text."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pusu.base.errors import PusuError
from pusu.data.column import BAG
from pusu.data.distinct import distinct
from pusu.data.source import open_source


@pytest.fixture
def cells(read):
    return lambda values, kind, **options: read(pl.DataFrame({"x": values}), {"x": kind}, **options)["x"]


def seconds(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def batch_of(**columns):
    return next(open_source(pl.DataFrame(columns)).batches(dict.fromkeys(columns, "category")))


NUMBERS = {
    **dict.fromkeys(["1234.5", " 1,234.50 ", "1.234,5", "1 234,5", "1\u202f234.5", "1'234.5", "1234,5"], 1234.5),
    **dict.fromkeys(["$1,234.50", "1.234,50 €", "USD 1234.5", "+1234.5", "1.2345E+03", "1,2345e3"], 1234.5),
    **dict.fromkeys(["-12", "−12", "(12)", "12-", "-$12", "($12.00)"], -12),
    **dict.fromkeys(["", "NA", "n/a", "?", "-", "NULL", "NaN", "#N/A"], None),
    "1,23,456": 123456,
    "1.1%": 0.011,
    "１２．５": 12.5,
    "0,125": 0.125,
    ".5": 0.5,
    "123.4万": 1234000,
    "1.2亿元": 120000000,
    "-3萬": -30000,
    "(5%)": -0.05,
}


@pytest.mark.parametrize("written", NUMBERS)
def test_a_number_is_read_as_people_write_it(written, cells, read):
    assert cells([written], "number") == read({"x": written}, {"x": "number"})["x"] == [NUMBERS[written]]


@pytest.mark.parametrize(
    ("written", "options", "wanted"),
    [
        (["1.234", "7", "7", "2,5"], {}, [1234, 7, 7, 2.5]),
        (["1.234", "7", "7", "2.5"], {}, [1.234, 7, 7, 2.5]),
        (["1,234", "7", "7", "2,5"], {}, [1.234, 7, 7, 2.5]),
        (["1,234", "7", "7", "2.5"], {}, [1234, 7, 7, 2.5]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["1,234"], {"decimal": "."}, [1234]),
    ],
)
def test_the_whole_column_settles_the_decimal_mark(written, options, wanted, cells, any_batches):
    assert cells(written, "number", **options) == wanted
    assert list(map(float, cells(written, "category", **options))) == wanted


def test_a_decimal_mark_that_nothing_shows_is_assumed_with_a_note(saved, read, said):
    assert read(saved('x,y\n"1,234",a\n'), {"x": "number"})["x"] == [1234]
    assert '1,234 in "x" is read as 1234. --decimal' in said()
    assert read(saved("x;y\n1,234;a\n"), {"x": "number"})["x"] == [1.234]
    assert read(saved("x;y\n1.234;0,5\n"), {"x": "number"})["x"] == [1234]


def test_a_point_that_may_mark_thousands_is_read_as_decimal_with_a_note(saved, read, said):
    assert read(saved("x,y\n1.250 €,a\n2.5 €,b\n"), {"x": "number"})["x"] == [1.25, 2.5]
    assert "decimal" not in said()
    assert read(saved("x,y\n1.250 €,a\n"), {"x": "number"})["x"] == [1.25]
    assert '1.250 € in "x" is read with a decimal point. --decimal' in said()


@pytest.mark.parametrize("bad", ["many", "1e999", "1,2,3", "12€50", "3元5", "1万2", "5%3"])
def test_a_bad_number_is_refused_with_its_line(bad, saved, read, any_batches):
    with pytest.raises(PusuError, match=f"t.csv, line 3: \"x\" is '{bad}', which is not a number"):
        read(saved(f"x\ty\n1\ta\n{bad}\tb\n"), {"x": "number"})


def test_an_infinite_number_is_missing_with_a_warning(cells, read, said):
    assert cells([1.0, np.inf], "number") == cells(["1", "-Inf"], "number") == [1, None]
    assert read({"x": -np.inf}, {"x": "number"})["x"] == [None]
    assert "row 2: \"x\" is 'inf', which is not a number" in said()


def test_a_few_invalid_cells_are_missing_with_one_warning(cells, said, any_batches):
    assert cells(["<5", "<5", *["7"] * 48], "number") == [None, None, *[7] * 48]
    assert said().count("row 1: \"x\" is '<5'") == 1 == len(said().splitlines())


def test_a_marker_is_missing_everywhere_only_if_numbers_use_it(saved, read, said):
    kinds, rows = {"country": "category"}, "country,age\nNA,1\nPeru,2\nPeru,3\nMali,"
    assert read(saved(rows + "4\n"), kinds)["country"][0] == "NA"
    assert read(saved(rows + "?\n"), kinds)["country"][0] == "NA"
    assert read(saved(rows + "NA\n"), kinds)["country"][0] is None
    assert '"NA" is read as missing, because the numeric columns use it for missing values. --missing' in said()
    assert read(saved(rows + "NA\n"), {"country": "text"})["country"][0] is None
    assert read(saved(rows + "NA\n"), kinds, missing=[""])["country"][0] == "NA"
    assert read(saved(rows + "4\n"), kinds, missing=["NA"])["country"][0] is None


@pytest.mark.parametrize("values", [["-999", "-999.0", "1"], [-999, -999, 1], [-999.0, -999.0, 1.0]])
def test_a_number_may_be_named_as_missing(values, cells):
    assert cells(values, "number", missing=["-999"]) == [None, None, 1]
    assert cells(values, "category", missing=["-999"]) == [None, None, "1"]


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        (["2", "2.0", " 2 ", "2,0", "+2"], ["2"] * 5),
        ([2, None], ["2", None]),
        ([2.0, 2.5, float("nan"), -0.0, 1e-7], ["2", "2.5", None, "0", "1e-07"]),
        (["2.50", "1e-7", "-0"], ["2.5", "1e-07", "0"]),
        (pl.Series([0.1], dtype=pl.Float32), ["0.1"]),
        ([Decimal("2.50")], ["2.5"]),
        (["02134", "2134", "2E5"], ["02134", "2134", "2E5"]),
        (["9007199254740993", "9007199254740993.0"], ["9007199254740993"] * 2),
        (["Ko\u0308ln", "New\u00a0York", "２．０"], ["Köln", "New York", "2"]),
        (["TRUE", "False", "Red", ""], ["true", "false", "Red", None]),
        ([True, False, None], ["true", "false", None]),
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), ["b", None, "a"]),
        ([date(2024, 1, 2)], ["2024-01-02"]),
        ([datetime(2024, 1, 2)], ["2024-01-02"]),
        ([None, None], [None, None]),
    ],
)
def test_a_value_has_one_spelling(values, wanted, cells, read, any_batches):
    assert cells(values, "category") == wanted
    if isinstance(values, list):
        assert [read({"x": value}, {"x": "category"})["x"][0] for value in values] == wanted


@pytest.mark.parametrize(
    ("values", "wanted"), [(["1.0", "TRUE"], ["1.0", "TRUE"]), ([1, 2], [1, 2]), ([1.0], [1]), ([True], [True])]
)
def test_a_class_keeps_its_type_and_spelling(values, wanted, cells, any_batches):
    assert [(type(each), each) for each in cells(values, "label")] == [(type(each), each) for each in wanted]


@pytest.mark.parametrize(
    "written",
    [
        *(
            "2024-03-25",
            "2024/3/25",
            "25/03/2024",
            "3/25/2024",
            "25.03.24",
            "25-Mar-24",
            45376,
            "25 March 2024",
            "20240325",
        ),
        *("March 25th, 2024", "Mon, 25 Mar 2024", "２０２４年3月25日", date(2024, 3, 25), np.datetime64("2024-03-25")),
    ],
)
def test_a_day_is_read_in_its_usual_spellings(written, read):
    assert read({"x": written}, {"x": "date"})["x"] == [seconds(2024, 3, 25)]
    assert read([{"x": written}, {}], {"x": "date"})["x"] == [seconds(2024, 3, 25), None]


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-25 14:30",
        "2024-03-25T14:30:00",
        "2024-03-25T14:30:00.000Z",
        "2024-03-25 14:30:00+08:00",
        "3/25/2024 2:30 PM",
        "Mon, 25 Mar 2024 14:30:00 -0500",
        "2024年3月25日 下午2:30",
        datetime(2024, 3, 25, 14, 30),
        datetime(2024, 3, 25, 14, 30, tzinfo=ZoneInfo("Asia/Shanghai")),
    ],
)
def test_a_time_is_the_one_on_the_clock(written, cells, read):
    assert cells([written], "date") == read({"x": written}, {"x": "date"})["x"] == [seconds(2024, 3, 25, 14, 30)]


@given(st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5))
def test_dates_agree_with_python(cells, moments):
    wanted = [seconds(*moment.timetuple()[:6]) for moment in moments]
    for spelling in "%Y-%m-%d %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S":
        assert cells([moment.strftime(spelling) for moment in moments], "date", date_order="mdy") == wanted


def test_the_whole_column_settles_the_order_of_day_and_month(cells, any_batches):
    early = ["01/02/2024"] * 3
    assert cells([*early, "13/02/2024"], "date")[0] == seconds(2024, 2, 1)
    assert cells([*early, "02/13/2024"], "date", date_orders={"x": "dmy"})[0] == seconds(2024, 1, 2)
    assert cells(early, "date", date_orders={"x": "dmy"})[0] == seconds(2024, 2, 1)
    assert cells(early, "date", date_orders={"x": "dmy"}, date_order="mdy")[0] == seconds(2024, 1, 2)
    with pytest.raises(PusuError, match=r"row 1.*01/02/2024.*--date-order"):
        cells(early, "date")


@pytest.mark.parametrize("bad", ["2023-02-29", "02/14/2024", "soon", "2024-03-25 13:30 am", "2024-03-25 24:30", "2024"])
def test_a_bad_date_is_refused(bad, cells):
    with pytest.raises(PusuError, match=r"row 2.*not a date"):
        cells(["13/02/2024", bad], "date")


@pytest.mark.parametrize("bad", [-1.0, None, np.inf])
def test_a_bad_weight_is_refused(bad, cells):
    with pytest.raises(PusuError, match=r"row 2.*weight"):
        cells([0.0, bad], "weight")


@given(st.lists(st.none() | st.text("ab\0中", max_size=14), min_size=4, max_size=40), st.integers(0, 2))
def test_distinct_cells_are_numbered_in_order_through_slices_and_chunks(values, start):
    halves = [pl.Series(half, dtype=pl.String) for half in (values[:3], values[3:])]
    for series in pl.concat(halves, rechunk=False)[start:], pl.concat(halves, rechunk=True)[start:]:
        codes, firsts = distinct(series)
        found = [series[int(first)] or "" for first in firsts]
        assert [found[code] for code in codes] == [value or "" for value in values[start:]]
        assert list(firsts) == sorted(firsts)
        assert len(found) <= len(set(values[start:]))


def test_many_distinct_cells_outgrow_the_first_table():
    codes, firsts = distinct(pl.Series(np.arange(60_000) % 30_000))
    assert (codes == np.arange(60_000) % 30_000).all() and len(firsts) == 30_000


@pytest.mark.parametrize("before", [True, False])
def test_a_slice_and_a_choice_of_rows_hold_those_rows(before, read, any_batches):
    frame = pl.DataFrame(
        {"number": [1, None, 3, 4], "category": list("abac"), "text": ["é", None, "a long text" * 9, "z"]}
    )
    kinds = {name: name for name in frame.columns}
    for batch in open_source(frame).batches(kinds):
        whole = {name: read.column(batch, name, name) for name in kinds} if before else None
        tail, turned = batch.slice(slice(1, None)), batch.take(np.arange(batch.rows)[::-1])
        for name in [*kinds, "place"]:
            wanted = whole[name] if whole and name in whole else read.column(batch, name, name)
            assert read.column(tail, name, name) == wanted[1:]
            assert read.column(turned, name, name) == wanted[::-1]


def test_bags_come_through_slices():
    entries = [[{"word": 5, "count": 1.0}], [], None, [{"word": 2, "count": 3.0}, {"word": 7, "count": 0.5}]]
    batch = batch_of(x=pl.Series(entries, dtype=BAG), y=list("abcd"))
    assert [each.tolist() for each in batch.slice(slice(1, 4)).bags("x")] == [[0, 0, 0, 2], [2, 7], [3, 0.5]]
    assert [each.tolist() for each in batch.take([1]).bags("x")] == [[0, 0], [], []]
    assert batch.sizes("x").tolist() == [1, 0, 0, 2]
    assert batch.bags("y") is None


def test_arrays_are_read_only_and_contiguous(any_batches):
    batch = batch_of(x=pl.Series(np.ones((4, 2))[:, 0]), y=list("abcd"))
    for array in batch.numbers("x"), batch.categories("y").codes, *batch.texts("y"), batch.sizes("y"):
        assert array.flags.c_contiguous and not array.flags.writeable


def test_threads_may_share_a_batch():
    batch = batch_of(x=["1,5", "NA", "2"] * 400)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: (np.nansum(batch.numbers("x")), batch.categories("x").values), range(8)))
    assert results == [(1400, ["1.5", "2"])] * 8
