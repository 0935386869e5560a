import re
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from runpy import run_path

import numpy as np
import polars as pl
import pytest
import sqlglot

import pusu
from pusu.export.sql import forest, terms
from pusu.export.sql.dialects import DIALECTS
from pusu.kinds.registry import KINDS
from pusu.training.interactions.forest import MAX_SPLITS

TEXTS = ["text", "multinomial", "bernoulli"]
TESTS = Path(__file__).parent.parent


def scored(engine, model, frame, **options):
    engine.load(frame)
    return engine.run(model.export(to="sql", dialect=engine.dialect, table="rows", keep="id", **options))


def assert_agrees(engine, model, frame, **options):
    got, wanted = scored(engine, model, frame, **options), model.predict_frame(frame, **options)
    assert got.columns == wanted.columns
    np.testing.assert_allclose(got.drop("prediction").to_numpy(), wanted.drop("prediction").to_numpy(), atol=1e-5)
    assert got["prediction"].to_list() == wanted["prediction"].to_list()


def by_value(values, **options):
    """A model in which each value has its own posterior."""
    rows = [{"x": value, "y": "ab"[i > 2 * k]} for k, value in enumerate(values) for i in range(25)]
    return pusu.train(rows, label="y", kinds={"x": "category"}, **options)


@pytest.fixture(scope="module", params=[False, True], ids=["default", "textbook"])
def every_kind(request, train, table):
    return train(table(1_100).drop(TEXTS), textbook=request.param)


def test_every_kind_of_table_column(engine, every_kind, table):
    edge_cases = {
        "number": [np.nan, np.inf, -1e200, 0.05, 1e-300, None],
        "gaussian": [np.nan, 1e100, -1e6, 40.0, 1e-300, None],
        "poisson": [0, 10**6, 300, 1, 2, None],
        "date": [datetime(1969, 12, 31, 23, 59, 59, 500_000), datetime(1900, 3, 1), datetime(2400, 2, 29), *[None] * 3],
        "category": [" V1\t", "never seen", "", " ", "NA", None],
    }
    frame = pl.concat([table(300, seed=9).drop(TEXTS), pl.DataFrame(edge_cases)], how="diagonal")
    assert_agrees(engine, every_kind, frame)


@pytest.mark.parametrize("depth", [4, terms.MAX_CASE_DEPTH])
def test_blanks_combinations_and_a_forest(engine, loans, depth, monkeypatch):
    monkeypatch.setattr(forest, "MAX_CASE_DEPTH", depth)
    model, frame = loans
    assert {"blank", "combination", "forest"} <= {spec.kind for spec in model._classifier.spec.features}
    assert_agrees(engine, model, frame.with_columns(pl.col("job").replace({"self": "unseen", "Office": "OFFICE"})))


@pytest.mark.parametrize("depth", [2, terms.MAX_CASE_DEPTH])
def test_the_rules_of_a_released_model(engine, loans, depth, monkeypatch):
    monkeypatch.setattr(terms, "MAX_CASE_DEPTH", depth)
    model = pusu.load(TESTS / "released/56973b5/rules.pusu")
    assert_agrees(engine, model, loans[1].with_columns(pl.col("job").replace({"self": "unseen", "Office": "OFFICE"})))
    assert_same_reasons(engine, model, loans[1][:200])


def test_a_forest_of_several_classes_whose_leaves_were_emptied(engine):
    random = np.random.default_rng(0)
    a, b, c = random.integers(3, size=(3, 400))
    frame = pl.DataFrame({"a": a, "b": np.array([*"xyz"])[b], "c": c, "y": np.array([*"pqr"])[(a * b + c) % 3]})
    model = pusu.train(frame, label="y").forget(frame.filter(a=2, b="z"))
    assert model.summary.rules
    assert_agrees(engine, model, frame.with_columns(pl.when(pl.int_range(400) % 9 > 0).then("c")))
    assert_same_reasons(engine, model, frame[:60])


@pytest.fixture(scope="module")
def chessboard():
    """A model whose forest is as large as any, and some rows."""
    random = np.random.default_rng(0)
    numbers = random.random((3, 4_000)).round(3)
    colours = ((numbers // 0.34).sum(axis=0).astype(int) + (random.random(4_000) < 0.1)) % 3
    frame = pl.DataFrame(dict(zip("uvw", numbers, strict=True)) | {"y": np.array([*"abc"])[colours]})
    return pusu.train(frame, label="y"), frame[:100]


def test_the_largest_forest(engine, chessboard):
    assert len(chessboard[0]._classifier.forest.trees.parents) == MAX_SPLITS
    assert_agrees(engine, *chessboard)


def test_the_largest_forest_fits_in_the_smallest_limit_on_a_query(chessboard):
    with pytest.warns(pusu.PusuWarning, match="not tested"):
        assert len(chessboard[0].export(to="sql", dialect="bigquery", table="t")) < DIALECTS["bigquery"].max_bytes


def test_a_ratio_that_overflows_is_no_evidence(duck, loans):
    model, frame = loans
    assert_agrees(
        duck, model, frame[:2].with_columns(loan=pl.Series([1e300, 1e-300]), value=pl.Series([1e-300, 1e300]))
    )


@pytest.mark.parametrize(
    "options",
    [
        {"prior": {"a": 0.7, "b": 0}},
        {"cost": {("a", "b"): 5, ("c", "a"): 0.2}, "min_probability": 0.5},
        {"positive": "b", "threshold": 0.2, "min_probability": 0.6},
    ],
)
def test_the_deciding_options(engine, train, table, options):
    model = train(table(200).select("category", "poisson", "y"), textbook=True)
    assert_agrees(engine, model, table(200, seed=1), **options)


def test_ties_and_exact_thresholds(engine):
    model = pusu.train(
        [{"x": x, "y": y} for x, y in zip("rrrrbbgg", [1, 1, 1, 2, 1, 2, 2, 2], strict=True)],
        label="y",
        textbook=True,
        smoothing=0,
    )
    for options in {}, {"min_probability": 0.75}, {"positive": 2, "threshold": 0.25}:
        assert_agrees(engine, model, pl.DataFrame({"x": ["r", "b", "g", None]}), **options)


def test_a_row_that_predict_would_refuse_gets_null(engine):
    rows = [{"x": "r", "z": "u", "n": 0, "y": True}, {"x": "b", "z": "v", "n": 2, "y": False}]
    model = pusu.train(rows, label="y", textbook=True, smoothing=0, kinds={"n": "poisson"})
    frame = pl.DataFrame(
        {"x": ["r", None, "r", "r", "r", "b"], "z": ["u", None, "v", "u", "u", "v"], "n": [0.0, 1, 0, 1, -1, 0.5]}
    )
    got = scored(engine, model, frame)
    assert got.rows() == [(True, 0, 1), (False, 1, 0)] + [(None, None, None)] * 4
    for row in frame[2:].to_dicts():
        with pytest.raises(pusu.PusuError):
            model.predict(row)


@pytest.mark.parametrize("engine", ["sqlite", "mysql"], indirect=True)
def test_an_engine_that_reads_nonsense_as_0_gives_null_for_it(engine, train, table):
    model = train(table(200).select("number", "date", "y"))
    frame = pl.DataFrame(
        {
            "number": [" 12.5", "", "NA", "1e1", "abc", "3"],
            "date": ["2020-03-01", "", None, "2020-07-01T23:30:00", None, "soon"],
        }
    )
    assert_agrees(engine, model, frame[:4])
    assert scored(engine, model, frame)[4:].null_count().row(0) == (2, 2, 2, 2)


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_date_in_text_is_read_on_the_clock_that_it_was_written_by(engine, train, table):
    frame = pl.DataFrame(
        {"date": ["2020-03-01T23:30:00-08:00", "2020-03-01 00:30:00.25+05:30", "2020-03-01T23:30:00Z"]}
    )
    assert_agrees(engine, train(table(200).select("date", "y"), textbook=False), frame)


def test_names_and_values_stay_text(engine):
    values = ["O'Neil'); --", "a\\b", "a\\", '"', "`", "*/ x /*", "two\nlines", "{0} %s ?", "王", "😀", "$$", "a:b"]
    names = ['owner\'s "name" `x` */ --\n{0}', "select", "prediction", "长" * 20, "长" * 19 + "短", "a.b", "A_B", "a b"]
    random = np.random.default_rng(0)
    y = random.integers(3, size=400)
    columns = {name: np.array(values)[(random.integers(9, size=400) + 2 * y) % len(values)] for name in names}
    frame = pl.DataFrame(columns | {"y": np.array(["it's", '"*/`\\', "类 --\n{}"])[y]})
    model = pusu.train(frame, label="y", kinds=dict.fromkeys(names, "category"))
    assert_agrees(engine, model, frame)
    engine.load(frame, table := "step_1")
    got = engine.run(model.export(to="sql", dialect=engine.dialect, table=table, keep=["id", "prediction", names[0]]))
    assert got.columns[:3] == ["prediction (input)", names[0], "prediction"]
    assert got[names[0]].to_list() == frame[names[0]].to_list()


def test_letter_case_spaces_and_markers(engine):
    model = by_value(["Aa", "AA", "aa", "École", "ecole", "straße", "МИР", "İz", "New York", "NA", "x"], missing=["-"])
    asked = [
        "Aa",
        "aA",
        "aa",
        "AA",
        "école",
        "ÉCOLE",
        "Ecole",
        "STRASSE",
        "Straße",
        "мир",
        "Мир",
        "İz",
        "NA",
        "na",
        "-",
    ]
    asked += ["E\u0301cole", "new\xa0york", "\u3000X\r\n", "", None]
    assert_agrees(engine, model, pl.DataFrame({"x": asked}))


@pytest.mark.parametrize(
    "asked",
    [
        ["2", "2.0", "2.", "+2", "02", "02.0", "20", "2.50", "0.5", ".5", "-0.0", "1,000", "-999.0", "1.0.0", "2.0x"],
        [2.0, 20.0, 2.5, 0.5, 0.0, 1e-5, 1e15, 1000.0, -999.0, np.nan, 3.0],
        [2, 20, 0, 1000, 10**15, 2**53 + 1, 2**53, -999],
        [Decimal("2.00"), Decimal("2.50"), Decimal("20.00"), Decimal("0.00")],
    ],
    ids=["text", "double", "integer", "decimal"],
)
def test_numbers_as_categories(engine, asked):
    values = ["2", "02", "20", "2.5", "0.5", "0", "1000", "0.00001", str(10**15), str(2**53 + 1), "1.0.0"]
    assert_agrees(engine, by_value(values, missing=["-999"]), pl.DataFrame({"x": asked}))


def test_booleans_and_dates_as_categories(engine):
    assert_agrees(engine, by_value([True, False]), pl.DataFrame({"x": [True, False, None]}))
    days = [date(2020, 1, 1), date(2021, 2, 3)]
    assert_agrees(engine, by_value(days), pl.DataFrame({"x": days}).cast(pl.Datetime))


def test_a_number_that_marks_a_missing_cell(engine, table, train):
    frame = table(300).select(pl.col("number").fill_null(-999), "y")
    assert_agrees(engine, train(frame, missing=["-999"]), frame)


def test_constant_columns_and_one_class(engine, train, table):
    frame = table(60).select("poisson", "y", number=1.0, gaussian=2.0, category=pl.lit("k"))
    for textbook in False, True:
        assert_agrees(engine, train(frame, textbook=textbook), frame)
    assert_agrees(engine, train(frame).forget(frame.filter(pl.col("y") != "a")), frame)


def test_many_columns_and_many_classes(engine):
    random = np.random.default_rng(0)
    wide = pl.DataFrame(random.normal(size=(30, 450))).with_columns(y=np.arange(30) % 2)
    assert_agrees(engine, pusu.train(wide, label="y", textbook=True), wide[:5])
    many = pl.DataFrame({"x": np.arange(450) // 3 + random.normal(size=450), "y": np.arange(450) // 3})
    assert_agrees(engine, pusu.train(many, label="y", textbook=True), many[::30])


@pytest.mark.parametrize("textbook", [False, True])
def test_a_new_kind_needs_no_sql_of_its_own(engine, textbook, monkeypatch):
    monkeypatch.setitem(KINDS, "parity", run_path(str(TESTS / "kinds" / "toy.py"))["Parity"])
    rows = [{"n": n, "y": (n % 2 == 0) ^ (n % 7 == 0)} for n in range(100)]
    model = pusu.train(rows, label="y", kinds={"n": "parity"}, textbook=textbook)
    assert_agrees(engine, model, pl.DataFrame({"n": [0.0, 1, 2, -1, -2, 0.5, 1.5, -0.5, 1e9 + 1, None]}))


def test_a_model_of_the_first_release(engine):
    folder = TESTS / "released" / "4c6c772"
    for name in "default", "textbook":
        with pytest.raises(pusu.PusuError, match=r'"text" \(text\)'):
            pusu.load(folder / f"{name}.pusu").export(to="sql", dialect=engine.dialect, table="rows")
    frame = pl.read_csv(folder / "rows.csv", try_parse_dates=True).drop("id")
    assert_agrees(engine, pusu.load(folder / "table.pusu"), frame)


@pytest.mark.parametrize("dialect", ["bigquery", "databricks", "snowflake", "spark"])
def test_an_untested_dialect_warns_and_its_query_translates_back(duck, loans, dialect):
    model, frame = loans
    with pytest.warns(pusu.PusuWarning, match="not tested"):
        query = model.export(to="sql", dialect=dialect, table="rows", keep="id")
    duck.load(frame)
    query = query.replace(r"\u3000", "\u3000").replace(r"\u00A0", "\xa0")  # SQLGlot doesn't read Spark's escapes.
    got = duck.run(sqlglot.transpile(query, read=dialect, write="duckdb")[0])
    np.testing.assert_allclose(got.drop("prediction"), model.predict_proba(frame), atol=1e-5)


def test_the_command(command, duck, loans):
    model, frame = loans
    model.save("m.pusu")
    flags = "export", "m.pusu", "--to", "sql", "--dialect", "DuckDB", "--table", 'main."a.b"', "--keep", "id"
    command(*flags, "--prior", "balanced", "-o", "q.sql")
    query = Path("q.sql").read_text(encoding="utf-8")
    assert command(*flags, "--prior", "balanced").out == query
    duck.load(frame, "a.b")
    np.testing.assert_allclose(
        duck.run(query).drop("prediction"), model.predict_proba(frame, prior="balanced"), atol=1e-5
    )
    assert re.search(r'/\* age \*/ CASE\n(.*\n)? +WHEN "age number" < \d\d\.5 THEN -?\d\.\d+\n', query)


def test_refusals(command, tuned, monkeypatch):
    def refusal(model, *flags, dialect="postgres"):
        model.save("m.pusu")
        return command("export", "m.pusu", "--to", "sql", "--dialect", dialect, "--table", "t", *flags, code=2).err

    assert "--kind text=ignore --kind multinomial=ignore --kind bernoulli=ignore" in refusal(tuned)
    small = by_value(["a", "b"])
    assert 'Did you mean "postgres"' in refusal(small, dialect="postgre")
    assert "--dialect postgres" in refusal(small, dialect="")
    assert "--to points only" in refusal(small, "--base-odds", "3")
    assert "unless you also give --threshold" in refusal(small, "--positive", "a")
    assert "63 bytes" in refusal(small, "--keep", "k" * 64)
    assert "limit for postgres is 1,600" in refusal(small, *(f"--keep=k{n}" for n in range(1_600)))
    assert "NUL" in refusal(by_value(["a\0b", "c"]))
    monkeypatch.setitem(DIALECTS, "postgres", replace(DIALECTS["postgres"], max_bytes=100))
    assert "over the limit" in refusal(small)


def test_tags_go_one_at_a_time_and_vectors_are_refused(command, duck):
    rows = [{"x": f"v{n % 4}", "v": [n % 4, n % 7], "y": ["a"] * (n % 2) + ["b"] * (n % 3 == 0)} for n in range(100)]
    flags = "export", "m.pusu", "--to", "sql", "--dialect", "duckdb", "--table", "rows", "--keep", "id"
    pusu.train(rows, label="y").save("m.pusu")
    assert "--tag" in command(*flags, code=2).err
    assert '"v" (vector)' in command(*flags, "--tag", "a", code=2).err
    (model := pusu.train(rows, label="y", kinds={"v": "ignore"})).save("m.pusu")
    duck.load(frame := pl.DataFrame({"x": ["v0", "v1"]}))
    got = duck.run(command(*flags, "--tag", "a").out)
    np.testing.assert_allclose(got["p_a"], model.predict_proba(frame)[:, 0], atol=1e-5)


def assert_same_reasons(engine, model, frame, **options):
    got, wanted = scored(engine, model, frame, reasons=3, **options), model.predict_frame(frame, reasons=3, **options)
    assert got.columns == wanted.columns
    np.testing.assert_allclose(got.select("^p_.*$"), wanted.select("^p_.*$"), atol=1e-5)
    # The query names a sum or a ratio without its value, and engines write times and booleans in their own ways.
    plain = pl.col("^reason.*$").cast(pl.String).str.replace(r"^(.* [-+/] .*|.*(date|owner|opened|asked).*?)=.*", "$1")
    assert got.select(plain).rows() == wanted.select(plain).rows()


@pytest.mark.parametrize("options", [{}, {"positive": "bad", "threshold": 0.2}, {"min_probability": 0.9}])
def test_reasons_are_those_of_predict(engine, loans, options):
    assert_same_reasons(engine, loans[0], loans[1][:200], **options)


def test_reasons_among_many_classes_and_with_few_terms(engine, every_kind, table):
    assert_same_reasons(engine, every_kind, table(100, seed=9).drop(TEXTS).with_columns(pl.col("gaussian").round(3)))
    rows = [{"x": "r", "z": "u", "y": "a"}, {"x": "b", "z": "u", "y": "b"}]
    impossible = pusu.train(rows, label="y", textbook=True, smoothing=0)
    assert_same_reasons(engine, impossible, pl.DataFrame({"x": ["r", "b", None], "z": "u"}))


def query_for(model, dialect, table="t", **options):
    return model.export(to="sql", dialect=dialect, table=table, **options)


def test_spark_gets_no_chr_past_255():
    for dialect in "spark", "databricks":
        query = query_for(by_value(["北京", "上海"]), dialect)
        assert "CHR(" not in query and r"\u3000" in query


def test_snowflake_gets_names_as_an_ordinary_table_stores_them():
    model = pusu.train([{"age": n, "net pay": n % 7, "y": n % 3} for n in range(0, 600, 2)], label="y")
    query = query_for(model, "snowflake", "loans.applicants", keep="id")
    assert all(name in query for name in ('source."AGE"', 'source."net pay"', 'source."ID"', '"LOANS"."APPLICANTS"'))
    query = query_for(model, "snowflake", '"applicants"')
    assert 'source."age"' in query and 'FROM "applicants"' in query


def test_bigquery_gets_legal_names_and_no_query_past_its_limit():
    rows = [{"pay ($)": n % 5, "y": ["a.b", "a/b", "a_b"][n % 3]} for n in range(90)]
    with pytest.warns(pusu.PusuWarning, match="p_a.b → p_a_b_, p_a/b → p_a_b__"):
        query = query_for(pusu.train(rows, label="y"), "bigquery")
    assert sqlglot.parse_one(query, read="bigquery").named_selects == ["prediction", "p_a_b_", "p_a_b__", "p_a_b"]
    assert "source.`pay ___`" in query
    codes = [{"x": f"value {n:060}", "y": n % 2} for n in range(16_000)]
    large = pusu.train(codes, label="y", textbook=True, kinds={"x": "category"})
    with pytest.raises(pusu.PusuError, match=r"limit of 1,024,000 bytes for bigquery.*pusu predict"):
        query_for(large, "bigquery")


def test_monotone_and_binned_columns(engine, loans):
    frame = loans[1].select("loan", "age", "job", "cards", "debts", "owner", "opened", "y")
    options = {"monotone": {"age": "decreasing", "job": "increasing"}, "positive": "bad"}
    bins = {"cards": [3, 6], "job": "self|sales,other", "opened": "2022-01-01"}
    assert_same_reasons(engine, pusu.train(frame, label="y", bins=bins, **options), frame[:200])
    assert_agrees(engine, pusu.train(frame, label="y", bins=bins, textbook=True), frame[:200])


def test_the_head_says_what_each_column_must_hold():
    rows = [
        {"used": f"{n / 4 + 1.2}%", "weight": f"{n % 50 + 40} kg", "plan": "ab"[n % 2], "y": n % 3} for n in range(200)
    ]
    head = query_for(pusu.train([*rows, rows[0] | {"plan": None}], label="y"), "duckdb").partition("WITH")[0]
    assert '"used": a fraction, so 26.7% must be given as 0.267. Learned from 0.012 to 0.5095.' in head
    assert '"weight": a number in kg, without the unit. Learned from 40 to 89. NULL is ignored.' in head
    assert "\"plan\": a category: 'a', 'b'. Any other value is ignored. NULL is used as evidence." in head
