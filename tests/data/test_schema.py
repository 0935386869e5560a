import pickle
from datetime import date

import numpy as np
import polars as pl
import pytest

from pusu.base.errors import PusuError
from pusu.data import limits
from pusu.data.column import BAG
from pusu.data.inference.first_pass import conclude_first_pass, first_pass
from pusu.data.inference.scan import Request, scan
from pusu.data.source import open_source
from pusu.kinds.registry import input_types

SHUFFLED = np.random.default_rng(0).permutation(60).tolist()


def schema_of(source, label, **options):
    return first_pass(source, Request(label, input_types(), **options))


def kind_of(values, weights=None, **options):
    frame = pl.DataFrame({"x": values}).with_columns(
        other=pl.lit("o"), y=pl.lit("a"), w=pl.Series(weights or [1] * len(values))
    )
    found = schema_of(open_source(frame), label="y", row_weight="w", **options)
    return (found.kinds | found.ignored_columns)["x"]


@pytest.mark.parametrize(
    ("values", "default", "textbook"),
    [
        ([1, 1, 2, 2], "number", "category"),
        (["1", "1.0", "2", "2", "NA"], "number", "category"),
        ([1, 1, 2, 7], "number", "gaussian"),
        (list(range(21)) * 2, "number", "gaussian"),
        ([0.5, 0.5, 1.0, 1.0], "number", "gaussian"),
        (["$1,200", "$15", "$7.50"], "number", "gaussian"),
        ([3 * each for each in SHUFFLED], "number", "gaussian"),
        (SHUFFLED, "identifier", "identifier"),
        (["101", "102", "103"], "identifier", "identifier"),
        ([f"C-{each}" for each in SHUFFLED], "identifier", "identifier"),
        ([f"{each:05}" for each in SHUFFLED], "identifier", "identifier"),
        ([f"C-{each}" for each in range(49)], "category", "category"),
        (["02134", "94110", "2134"], "category", "category"),
        ([True, False], "category", "category"),
        (["NA", "DE", "NA"], "category", "category"),
        (["1-2", "3-5", "6+", "1"], "category", "category"),
        (["Neither agree nor disagree", "Strongly agree"] * 10, "category", "category"),
        (["青绿", "乌黑", "浅白", "青绿"], "category", "category"),
        (["I love dogs", "happy", "awful", "sad day", "nice"], "text", "multinomial"),
        (["CORNER MARKET #101", "DAILY BREAD #7", "NORTH FUEL 1234 LEEDS"] * 40, "text", "category"),
        (["Less than $1000", "1000 to 5000", "Over $5000", "Level 100"] * 40, "category", "category"),
        ([f"{each * 3}㎡" for each in range(9)] * 9, "number", "gaussian"),
        (["36 months", "60 months"] * 9, "category", "category"),
        ([f"{each}{'kg' if each else 'lb'}" for each in range(9)] * 9, "number", "gaussian"),
        ([f"{each}{'kg' if each % 2 else 'cm'}" for each in range(9)] * 9, "category", "category"),
        (["1.5", "inf", "2.5"], "number", "gaussian"),
        (["cheap pills", "team lunch"], "text", "multinomial"),
        (["这部电影很好看", "这部电影很难看"], "text", "multinomial"),
        (["我|喜欢|狗", "狗|喜欢|我"], "text", "multinomial"),
        (["อาหารอร่อยมาก", "บริการแย่มาก"], "text", "multinomial"),
        ([f"order {each} late" for each in SHUFFLED] * 2, "text", "multinomial"),
        (pl.Series([[{"word": 1, "count": 1.0}], []], dtype=BAG), "text", "multinomial"),
        (["2024-01-02", "3 Jan 2024", "NA"], "date", "date"),
        (["13/01/2024", "01/02/2024"], "date", "date"),
        ([date(2024, 1, 2)], "date", "date"),
        (["", " "], "empty", "empty"),
        ([float("nan")], "empty", "empty"),
        ([{"a": 1}], "nested", "nested"),
    ],
)
def test_a_kind_is_inferred(values, default, textbook):
    assert (kind_of(values), kind_of(values, textbook=True)) == (default, textbook)


def test_weights_count_as_repeats():
    assert kind_of([3, 8, 9], [2, 2, 2], textbook=True) == "category"
    assert kind_of([1, 2, 3], [2, 1, 1]) == "number"
    assert kind_of(["1", "1", "oops"], [1, 1, 0]) == "number"


def test_invalid_cells_among_numbers_are_reported(said):
    numbers = [str(each / 7) for each in SHUFFLED]
    assert kind_of([*numbers, "unknown"]) == "number"
    assert kind_of([*numbers[:8], "unknown"]) == "category"
    assert "row 9: \"x\" is 'unknown', so the column is not read as numbers" in said()


@pytest.mark.parametrize("late", [2.5, 100])
def test_the_textbooks_rule_sees_rows_outside_the_sample(late, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 60)
    values = [float(each % 20) for each in range(2000)]
    assert kind_of(values, textbook=True) == "category"
    assert kind_of([*values, float(late)], textbook=True) == "gaussian"


def test_an_identifier_is_seen_through_the_sample(monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 500)
    assert kind_of(list(range(5000))) == "identifier"
    assert kind_of(list(range(0, 10_000, 2))) == "number"


def test_a_schema_uses_the_sources_spellings_and_counts_the_rows_in_use(saved, read):
    name = saved("Id,Size,Note,N,Label\n1,5,x,2,a\n2,6,x,,\n3,7,x,0,c\n4,9,x,1.5,b\n")
    found = schema_of(open_source(name), label="label", row_weight="n", kinds={"NOTE": "ignore", "id": "poisson"})
    assert (found.label, found.row_weight, found.rows, found.weight) == ("Label", "N", 2, 3.5)
    assert (found.kinds, found.ignored_columns) == ({"Id": "poisson", "Size": "number"}, {"Note": "asked"})
    assert read.column(found.sample, "Label", "place") == ["t.csv, line 2", "t.csv, line 5"]
    assert found.sample.weights("N").tolist() == [2, 1.5]


@pytest.mark.parametrize("limit", ["SAMPLE_ROWS", "SAMPLE_BYTES"])
def test_the_sample_is_of_the_whole_whatever_the_batches_and_format(limit, saved, monkeypatch):
    monkeypatch.setattr(limits, limit, 100 if limit == "SAMPLE_ROWS" else 1600)
    frame = pl.DataFrame({"x": np.arange(3000) / 2, "y": ["a"] * 1500 + ["b"] * 1500})
    frame.write_csv("t.csv")
    drawn = schema_of(open_source(frame), label="y").sample.numbers("x")
    assert len(drawn) == 100 and (np.diff(drawn) > 0).all() and 35 < (drawn < 750).sum() < 65
    monkeypatch.setattr(limits, "BATCH_ROWS", 70)
    assert schema_of(open_source("t.csv"), label="y").sample.numbers("x").tolist() == drawn.tolist()


def test_scans_travel_and_add_in_any_order(saved, read, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 12)
    saved("x;c;d;y\n" + "1.500;NA;01/02/2024;a\n" * 20 + "1;r;13/02/2024;a\n0,5;r;;a\n", "1.csv")
    saved("Y,D,C,X\n" + "b,01/02/2024,s,1.500\n" * 20, "2.csv")
    saved("x,c,d,y\n", "3.csv")
    whole = schema_of(open_source("*.csv"), label="y")
    scans = [
        pickle.dumps(scan(Request("y", input_types()), part, index))
        for index, part in enumerate(open_source("*.csv").parts)
    ]
    for path in tmp_path.iterdir():
        path.unlink()
    first, second, third = map(pickle.loads, scans)
    for found in whole, conclude_first_pass(third + (second + first), Request("y", input_types())):
        assert (found.rows, found.schema.columns["d"].date_order) == (42, "dmy")
        assert found.kinds == {"x": "number", "c": "category", "d": "date"}
        columns = [read.column(found.sample, name, kind) for name, kind in (found.kinds | {"y": "label"}).items()]
        rows = set(zip(*columns, strict=True))
        assert {(1500, "NA", 1706745600, "a"), (1500, "s", 1706745600, "b")} <= rows
        assert read.column(found.sample, "y", "place") == read.column(whole.sample, "y", "place")


@pytest.mark.parametrize(
    ("content", "options", "fault"),
    [
        ("x,why\n1,a\n", {}, 'no column "y"'),
        ("x,y\n", {}, "t.csv has no rows"),
        ("x,y\n1,\n", {}, 'no rows with a label in "y"'),
        ("x,y\n1,a\n", {"kinds": {"x": "numbr"}}, 'Did you mean "number"'),
        ("x,y\n1,a\n", {"kinds": {"z": "number"}}, 'no column "z"'),
        ("x,y\n1,a\n", {"kinds": {"y": "text"}}, "is the label"),
        ("x,y\n1,a\n", {"row_weight": "y"}, "both the label"),
        ("x,w,y\n1,-1,a\n", {"row_weight": "w"}, "line 2.*weight"),
        ("x,y\n1,a\n2,a\n3,b\n", {}, r'no column to learn "y" from.*"x" \(identifier\)'),
        ("x,y\n01/02/2024,a\n", {}, "line 2.*--date-order"),
        ("x,y\n" + "".join(f"a,{each / 7}\n" for each in range(30)), {"textbook": True}, "is a quantity"),
        ("x,y\n" + "".join(f"a,{each * 7}\n" for each in range(300)), {"textbook": True}, "is a quantity"),
        ("x,y\n" + "".join(f"a,c{each}\n" for each in range(10_001)), {}, "more than 10,000 classes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_learned_from_is_refused(content, options, fault, saved):
    with pytest.raises(PusuError, match=fault):
        schema_of(open_source(saved(content)), label="y", **options)


def test_many_numbers_are_classes_if_the_user_insists():
    frame = pl.DataFrame({"x": ["a"] * 30, "y": np.arange(30) / 7})
    assert schema_of(open_source(frame), label="y", kinds={"y": "category"}).kinds == {"x": "category"}


@pytest.mark.parametrize(
    ("labels", "wanted"),
    [
        ("3.1 3.10 3.9", "separate classes: 3.10"),
        ("yes Yes no", 'differ only in spelling: "Yes" and "yes"'),
        (">50K >50K. <=50K", 'differ only in spelling: ">50K" and ">50K."'),
        ("2 2.0 A a", ""),
    ],
)
def test_labels_that_differ_only_in_spelling_get_a_warning(labels, wanted, saved, said, any_batches):
    schema_of(open_source(saved("x,y\n" + "".join(f"r,{label}\n" for label in labels.split()))), label="y")
    assert wanted in said() if wanted else not said()


def test_columns_that_are_parsed_together_keep_their_own_conventions(saved, read):
    columns = ["1.5 - 2.250", "1.234 7 7", "1.234 2,5 7", "02134 7 7", "NA inf 2", "- - -", "4 2 3", "1e3 +2 .5"]
    rows = zip(*(column.split() for column in columns), "aba", strict=True)
    name = saved("a;b;c;d;e;f;g;h;y\n" + "".join(";".join(row).replace("-", "") + "\n" for row in rows))
    found = schema_of(open_source(name), label="y")
    assert (found.kinds["d"], found.ignored_columns) == ("category", {"f": "empty", "g": "identifier"})
    assert read(name, dict.fromkeys("abceh", "number")) == {
        "a": [1.5, None, 2.25],
        "b": [1.234, 7, 7],
        "c": [1234, 2.5, 7],
        "e": [None, None, 2],
        "h": [1000, 2, 0.5],
    }
