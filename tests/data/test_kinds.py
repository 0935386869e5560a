"""Columns as people's tools write them: each is read as what it is, or is said to be of no use."""

import uuid
from datetime import UTC, datetime, time, timedelta
from itertools import permutations

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from babel.dates import format_date, format_datetime, format_time
from babel.numbers import format_currency

import pusu
from pusu.data.inference.first_pass import first_pass
from pusu.data.inference.scan import Request
from pusu.data.source import open_source
from pusu.kinds.registry import input_types

RANDOM = np.random.default_rng(0)
MOMENTS = [datetime(2023, 1, 1) + timedelta(minutes=int(each)) for each in RANDOM.integers(365 * 1440, size=100)]
SECONDS = np.array([moment.replace(tzinfo=UTC).timestamp() for moment in MOMENTS])
AMOUNTS = RANDOM.uniform(-3000, 9000, 100).round(2)
PRICES = np.abs(AMOUNTS)
BOXES = ["Email", "Phone call", "Live chat", "Forum", "线上购物", "线下门店", "朋友推荐", "Fax"]
TICKED = [[box for box in BOXES if RANDOM.random() < 0.4] for _ in range(400)]
LOCALES = {"en_US": "USD", "en_IN": "INR", "zh_CN": "CNY", "zh_TW": "TWD", "ja_JP": "JPY", "ko_KR": "KRW"}
LOCALES |= {"de_DE": "EUR", "fr_CA": "CAD", "pt_BR": "BRL", "ru_RU": "RUB", "ms_MY": "MYR", "vi_VN": "VND"}


def inferred(cells, name="x"):
    """The kind, and the numbers that the sample is read as."""
    frame = pl.DataFrame({name: cells}).with_columns(other=pl.lit("o"), y=pl.lit("a"))
    found = first_pass(open_source(frame), Request("y", input_types()))
    kind = (found.kinds | found.ignored_columns)[name]
    read = {"date": found.sample.dates, "number": found.sample.numbers, "time": found.sample.numbers}.get(kind)
    return kind, read and read(name).tolist()


def near(values, within=1e-6):
    return pytest.approx(list(values), abs=within, nan_ok=True)


@pytest.mark.parametrize("locale", LOCALES)
def test_dates_times_and_money_are_read_as_the_unicode_cldr_writes_them(locale):
    assert inferred([format_date(each, "full", locale) for each in MOMENTS]) == ("date", near(SECONDS // 86400 * 86400))
    for width in "short", "medium":
        assert inferred([format_datetime(each, width, locale=locale) for each in MOMENTS]) == ("date", near(SECONDS))
        assert inferred([format_time(each, width, locale=locale) for each in MOMENTS]) == (
            "time",
            near(SECONDS % 86400),
        )
    amounts = [format_currency(each, LOCALES[locale], locale=locale, format_type="accounting") for each in AMOUNTS]
    assert inferred(amounts) == ("number", near(AMOUNTS, 0.51))


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y/%m/%d %I:%M:%S %p GMT+8", "%Y/%m/%d %I:%M:%S %p EET", "%a %b %d %H:%M:%S +0000 %Y", "%Y%m%d%H%M%S"),
        *("%d/%b/%Y:%H:%M:%S +0000", "%a %b %d %Y %H:%M:%S GMT+0800 (中国标准时间)", "%Y年%m月%d日 %H时%M分"),
        *("%y/%m/%d %H:%M", "%d/%m/%y %H:%M", "%m/%d/%y %H:%M", "%H:%M %d/%m/%Y", "%B %d, %Y at %I:%M%p"),
    ],
)
def test_a_timestamp_is_a_date(pattern):
    assert inferred([each.strftime(pattern) for each in MOMENTS]) == ("date", near(SECONDS))


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ("二〇二三年三月十五日 下午两点半", (2023, 3, 15, 14, 30)),
        ("民國112年3月1日", (2023, 3, 1)),
        ("令和元年5月1日", (2019, 5, 1)),
    ],
)
def test_east_asian_numerals_and_eras(written, wanted):
    assert inferred([written]) == ("date", [datetime(*wanted, tzinfo=UTC).timestamp()])


def test_the_first_of_each_month_over_many_years_does_not_start_with_the_year():
    days = [datetime(2001 + month // 12, 1 + month % 12, 15, tzinfo=UTC) for month in range(240)]
    assert inferred([f"{day:%d/%m/%y}" for day in days]) == ("date", near(day.timestamp() for day in days))


@pytest.mark.parametrize("pattern", ["%H:%M:%S", "%H点%M分", "%Hh%M", "%H.%M Uhr", "%I:%M%p", "%H：%M", "%H.%M.%S"])
def test_a_time_of_day_is_a_time(pattern):
    assert inferred([each.strftime(pattern) for each in MOMENTS]) == ("time", near(SECONDS % 86400))


@pytest.mark.parametrize("nothing", ["0001-01-01", "0001-01-01T00:00:00", "0000-00-00 00:00:00", "1/1/0001", "never"])
def test_a_placeholder_among_dates_is_missing(nothing):
    wanted = np.where(np.arange(100) % 8, SECONDS, np.nan)
    assert inferred([str(each) if at % 8 else nothing for at, each in enumerate(MOMENTS)]) == ("date", near(wanted))
    assert inferred([each if at % 8 else datetime(1, 1, 1) for at, each in enumerate(MOMENTS)]) == (
        "date",
        near(wanted),
    )


def test_numbers_since_1970_are_dates_only_where_something_shows_it():
    assert inferred((SECONDS * 1000).astype(int)) == inferred(SECONDS, "created_at") == ("date", near(SECONDS))
    assert inferred(SECONDS + 7, "lifetime_value")[0] == "number"


@pytest.mark.parametrize(
    "pattern",
    ["RM{:.2f}", "CA${:.2f}", "Rs. {:,.2f}", "人民币{:.2f}元", "约{:.2f}元", "Bs. {:.2f}", "{:.2f} MYR", "${:.2f}/mo"],
)
def test_an_amount_is_a_number(pattern):
    assert inferred([pattern.format(each) for each in PRICES]) == ("number", near(PRICES))


@pytest.mark.parametrize(("credit", "debit"), [("{} CR", "{} DR"), ("{}Cr", "{}Dr"), ("贷 {}", "借 {}"), ("{}", "▲{}")])
def test_a_debit_is_negative(credit, debit):
    cells = [(credit if each > 0 else debit).format(f"{abs(each):.2f}") for each in AMOUNTS]
    assert inferred(cells) == ("number", near(AMOUNTS))


@pytest.mark.parametrize(
    "cells",
    [
        {"1.5 kg": 1.5, "500 g": 0.5, "2kg": 2, "3 kg": 3, "4 斤": 2, "7 kg": 7, "8 kg": 8},
        {"950": 950, "$1.2M": 1.2e6, "3k": 3e3, "1.5万+": 15e3, "2w": 2e4, "1万2千": 12e3},
        {"1h 20m": 80, "5m": 5, "2小时5分钟": 125, "1:30:00": 90, "PT1H5M": 65, "7m": 7, "9m": 9},
        {"0 days 00:00:05": 5, "1 days 00:00:00": 86400, "45:10": 2710, "1:02:03": 3723, "0:07": 7, "0:09": 9},
        {"₹4.5 Cr": 4.5e7, "₹51 Lac": 51e5, "₹2 Lac": 2e5, "₹3 Lac": 3e5, "₹1 Cr": 1e7, "₹9 Lac": 9e5},
        {"623B": 623, "11.5K": 11776, "15.0M": 15 * 2**20, "100B": 100, "7B": 7, "9B": 9},
        {"6y 6m": 6.5, "9m": 0.75, "14y": 14, "3m": 0.25, "1y": 1, "2y": 2},
        {"▲1.4": 1.4, "▼0.4": -0.4, "0": 0},
        {"$1.5": 1.5, "Free": 0, "$2": 2, "$3": 3, "免费": 0},
        {"一百二十": 120, "两万五": 25000, "壹仟零伍元整": 1005, "十五": 15, "三": 3, "一亿二千万": 1.2e8},
    ],
)
def test_units_are_converted_to_one(cells):
    assert inferred(list(cells)) == ("number", near(cells.values()))


def test_a_few_words_among_amounts_are_missing_with_a_note(said):
    cells = [f"{each}" if at % 3 else "面议" for at, each in enumerate(PRICES)]
    assert inferred(cells) == ("number", near(np.where(np.arange(100) % 3, PRICES, np.nan)))
    assert "these cells are read as missing: '面议'" in said()


def test_several_currencies_get_a_warning(said):
    inferred([f"{'$€'[at % 2]}{each}" for at, each in enumerate(PRICES)])
    assert "amounts in $, €, which are not converted" in said()


@pytest.mark.parametrize(
    ("scale", "written", "same"), [(100, "{:.1f}", 52), (1, "{:.3f}", 0.52), (100, "{:.1f}%", 0.52)]
)
def test_a_percent_sign_is_read_on_the_columns_own_scale(scale, written, same):
    rows = [{"x": written.format(at / 101 * scale), "y": "ab"[at > 40]} for at in range(100)]
    model = pusu.train(rows, label="y", textbook=True)
    assert model.predict_proba({"x": "52%"}) == pytest.approx(model.predict_proba({"x": same}))


@pytest.mark.parametrize("glue", [";", "┋", "、", ", ", "|", "\n", " / "])
def test_each_ticked_box_counts(glue, saved):
    frame = pl.DataFrame({"x": [glue.join(each) for each in TICKED], "y": ["Live chat" in each for each in TICKED]})
    pusu.train(frame, label="y").save("m.pusu")
    model = pusu.load("m.pusu")
    assert model.summary.columns["x"].kind == "set"
    asked = [f"Fax{glue} LIVE CHAT", f"Phone call{glue}线上购物{glue}Live", ["Forum", "Live chat"], "Email,Live chat"]
    assert [model.predict({"x": cell})[0] for cell in asked] == [True, False, True, True]
    assert model.inspect().words[True][0].word == "live chat"
    assert set(model.sample(50, seed=0)["x"].str.split(";").explode().drop_nulls()) <= set(map(str.lower, BOXES))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([4_000_000_000_100 + at % 12 for at in range(100)], "category"),
        ([str(13_800_138_000 + 7919 * (at % 30)) for at in range(100)], "category"),
        ([(1 + at % 9) * 10**9 for at in range(100)], "number"),
        ([1_234_567_891 + at % 100 * 87_654_321 for at in range(400)], "number"),
        ([f"RM{101 + at % 30}" for at in range(200)], "category"),
        ([f"E{10 + at % 7}.{at % 9}" for at in range(200)], "category"),
        ([f"{1 + at % 9}{'BM'[at % 7 % 2]}" for at in range(200)], "category"),
        ([f"{1 + at % 12}月{1 + at % 5}日" for at in range(900)], "category"),
        ([str(1 + at % 22) if at % 9 else "XY"[at % 2] for at in range(400)], "category"),
        ([f"{one}/{two}" for one, two in permutations(["USD", "EUR", "GBP", "JPY", "CHF"], 2)] * 9, "category"),
        (["?"] * 9, "empty"),
        ([f"{100 + at % 90}xx" for at in range(400)], "category"),
        ([f"{1 + at % 29}{'ABCDEF'[at % 6]}" for at in range(900)], "category"),
        ([f"{1 + at % 4}室{1 + at % 3}厅" for at in range(100)], "category"),
        (["Paris, France", "Lyon, France", "Bonn, Germany"] * 40, "category"),
        (["09:00-17:00", "10:00-18:00"] * 40, "category"),
        ([f"u{at * 7919}@{('gmail.com', 'qq.com')[at % 2]}" for at in range(100)], "text"),
        ([chr(0x738B + at % 7) + chr(0x4E10 + at) for at in range(100)], "text"),
        ([str(uuid.UUID(bytes=RANDOM.bytes(16))) for _ in range(500)], "identifier"),
        (pl.Series(["1", "2", "30"] * 9, dtype=pl.Enum(["1", "2", "30"])), "category"),
        ([time(9, 30), time(14, 5)], "time"),
    ],
)
def test_codes_are_no_quantities(cells, kind):
    assert inferred(cells)[0] == kind


def test_a_category_whose_values_mostly_occur_once_is_said_to_be_of_little_use(said):
    assert inferred([f"K{at * 7919 if at % 4 else at % 3}" for at in range(200)])[0] == "category"
    assert '"x" is of little use: 75% of its values occur once' in said()


def test_a_pandas_categorical_of_integers_is_a_category_in_parquet_too(saved):
    frame = pd.DataFrame({"shop": pd.Categorical(np.arange(200) % 60), "y": np.arange(200) % 2})
    frame.to_parquet("t.parquet")
    assert {
        pusu.train(data, label="y", textbook=True).summary.columns["shop"].kind for data in (frame, "t.parquet")
    } == {"category"}


def test_a_time_goes_through_every_output():
    frame = pl.DataFrame(
        {"at": [f"{each:%H:%M}" for each in MOMENTS * 3], "y": [each.hour >= 12 for each in MOMENTS * 3]}
    )
    model = pusu.train(frame, label="y")
    assert model.predict([{"at": "上午9点"}, {"at": "3:15 PM"}, {"at": time(20)}]).tolist() == [False, True, True]
    assert "15:15" in str(model.explain({"at": "15:15"})) and "12:" in str(model.inspect())
    assert model.sample(20, seed=0)["at"].str.contains(r"^[0-2]\d:[0-5]\d$").all()
    table = frame.to_pandas()  # noqa: F841 (DuckDB finds it by name.)
    scored = duckdb.sql(model.export(to="sql", dialect="duckdb", table="table")).pl()
    assert scored["p_True"].to_numpy() == pytest.approx(model.predict_proba(frame)[:, 1], abs=1e-6)


@pytest.mark.parametrize("codes", [["NO", "SE", "DK"], ["north", "south"]])
def test_na_is_a_value_among_codes_like_it(codes, saved):
    rows = "".join(f"{[*codes, 'NA'][at % (len(codes) + 1)]},{'NA' if at % 9 == 0 else at},a\n" for at in range(90))
    values = first_pass(open_source(saved("c,n,y\n" + rows)), Request("y", input_types())).sample.categories("c").values
    assert ("NA" in values) == (codes[0] == "NO")


def test_the_kind_of_phrases_does_not_depend_on_their_weights():
    frame = pl.DataFrame({"x": ["very good", "very bad", "not good"], "w": [90, 50, 9], "y": list("abb")})
    assert pusu.train(frame, label="y", row_weight="w").summary.columns["x"].kind == "text"


@pytest.mark.parametrize("name", ["Customer ID", "order_id", "userId", "id", "rownames", "Unnamed: 0", "客户编号"])
def test_a_key_with_gaps_is_known_by_its_name(name):
    keys = np.random.default_rng(0).choice(900, 100, replace=False)
    assert inferred(keys, name)[0] == "identifier"
    assert inferred(keys % 7, name)[0] == "number"


@pytest.mark.parametrize("name", ["paid", "AMOUNT PAID", "uric_acid", "idle", "income"])
def test_a_quantity_that_never_repeats_is_no_key(name):
    assert inferred(np.random.default_rng(0).choice(900, 100, replace=False), name)[0] == "number"
