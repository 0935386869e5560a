"""Worked examples, and the inputs on which people report that other tools go wrong."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from pytest import approx

import pusu
from pusu.training import validation
from pusu.training.interactions import pairs


def fit(y, textbook=True, smoothing=None, kinds=None, **columns):
    frame = pl.DataFrame(columns | {"y": list(y)}, strict=False)
    return pusu.train(frame, label="y", textbook=textbook, smoothing=smoothing, kinds=kinds)


def p(model, **row):
    return model.predict_proba(row)[0]


def test_spam():
    spam = ["中獎 " * 150 + "轉賬 " * 200 + "的 " * 9_351] + ["的"] * 299
    ham = ["中獎 " * 10 + "轉賬 " * 25 + "的 " * 49_266] + ["的"] * 699
    model = fit("s" * 300 + "h" * 700, smoothing=0, kinds={"x": "multinomial"}, x=spam + ham)
    assert np.exp(model.log_joint({"x": "中獎 轉賬"})[0]) == approx([7 / 100_000_000, 9 / 100_000], rel=1e-9)
    assert p(model, x="中獎 轉賬")[1] == approx(9000 / 9007)


def test_fifteen_rows():
    y = [1 if sign == "+" else -1 for sign in "--++---+++++++-"]
    columns = {"x1": list(map(int, "111112222233333")), "x2": list("SMMSSSMMLLLMMLL")}
    unsmoothed, smoothed, row = fit(y, smoothing=0, **columns), fit(y, **columns), {"x1": 2, "x2": "S"}
    assert np.exp(unsmoothed.log_joint(row)[0]) == approx([1 / 15, 1 / 45])
    assert p(unsmoothed, **row)[0] == approx(3 / 4)
    assert p(smoothed, **row)[0] == approx(16 / 25)
    assert smoothed.predict_proba(row, prior={-1: "7/17"})[0, 0] == approx(28 / 43)


def test_height_weight_and_foot():
    men = [(6, 180, 12), (5.92, 190, 11), (5.58, 170, 12), (5.92, 165, 10)]
    women = [(5, 100, 6), (5.5, 150, 8), (5.42, 130, 7), (5.75, 150, 9)]
    frame = pl.DataFrame(np.array(men + women), ["height", "weight", "foot"]).with_columns(
        y=pl.Series(list("mmmmwwww"))
    )
    model = pusu.train(frame, label="y", textbook=True, variance="sample")
    joint = np.exp(model.log_joint({"height": 6, "weight": 130, "foot": 8})[0])
    assert joint == approx([6.197e-9, 5.378e-4], rel=1e-3)


def test_word_order():
    texts = ["我|喜欢|狗", "狗|喜欢|我"]
    plain, tuned = fit("ab", x=texts), fit("ab", textbook=False, x=texts)
    assert p(plain, x=texts[0]) == approx(p(plain, x=texts[1]))
    assert p(tuned, x=texts[0])[0] > 0.5 > p(tuned, x=texts[1])[0]


def test_unseen_category():
    model = fit("aaab", x=["red", "red", "blue", "blue"])
    assert [p(model, x="green")[0], p(model, x="red")[0]] == approx([3 / 4, 27 / 32])


def test_codes_are_not_indices():
    assert p(fit("aaab", x=[10001, 10001, 94110, 94110]), x=94110)[0] == approx(9 / 14)


def test_missing_number():
    assert p(fit("aaabb", kinds={"x": "gaussian"}, x=[1, 3, None, 5, 7]), x=4)[0] == approx(0.6)


def test_mixed_columns():
    model = fit("aaaabb", kinds={"x": "gaussian"}, x=[1, 3, 1, 3, 5, 7], c=list("rrrbbb"))
    assert p(model, x=4, c="b")[0] == approx(8 / 17)


@pytest.mark.parametrize("constant", [1, 0, 0.1, -1e9 / 7])
@pytest.mark.parametrize(
    ("textbook", "kind"), [(True, "category"), (True, "gaussian"), (False, "category"), (False, "number")]
)
def test_constant_column(textbook, kind, constant):
    model = fit("abbb", textbook, kinds={"x": kind}, x=[constant] * 4)
    for x in constant, 2:
        assert p(model, x=x) == approx([1 / 4, 3 / 4])


@pytest.mark.parametrize("textbook", [True, False])
def test_no_variance_in_one_class(textbook):
    model = fit("aaabbb", textbook, kinds={"x": "gaussian"}, x=[1, 1, 1, 2, 3, 4])
    assert list(model.predict([{"x": 1}, {"x": 1.001}, {"x": 3}])) == ["a", "a", "b"]


@pytest.mark.parametrize("textbook", [True, False])
def test_units(table, textbook):
    frame = table(200).select("number", "gaussian", "y")
    scored = [
        pusu.train(each, label="y", textbook=textbook).predict_proba(each)
        for each in (frame, frame.with_columns(pl.col("number") * 1e6))
    ]
    assert scored[0] == approx(scored[1], abs=1e-9 if textbook else 0.01)


def test_every_class_impossible():
    model = fit("aabb", smoothing=0, x=list("ppqq"), z=list("rrss"))
    with pytest.raises(pusu.PusuError, match=r"row 2: every class has probability 0.*`smoothing`"):
        model.predict([{"x": "p", "z": "r"}, {"x": "p", "z": "s"}])
    assert (model.log_joint({"x": "p", "z": "s"}) == -np.inf).all()
    assert list(p(model, x="p", z="r")) == [1, 0]


def test_new_word_and_new_class():
    model = fit("sh", x=["cheap pills", "team lunch"]).learn({"x": "crypto crypto", "y": "s"})
    assert p(model, x="crypto")[1] == approx(14 / 17)
    model = model.learn({"x": "invoice invoice invoice", "y": "bill"})
    assert model.classes == ["bill", "h", "s"]
    assert list(model.predict([{"x": "invoice"}, {"x": "lunch"}, {"x": "crypto"}])) == model.classes


@pytest.mark.parametrize("textbook", [True, False])
@pytest.mark.parametrize("text", ["zzz qqq", "", "  ", None])
def test_unknown_words_and_empty_text(textbook, text):
    model = fit("ssh", textbook, x=["cheap pills", "cheap prize", "team lunch"])
    assert p(model, x=text) == approx([1 / 3, 2 / 3])


@pytest.mark.parametrize("row", [{}, {"category": "unseen", "text": "zzz", "multinomial": "qqq", "bernoulli": " "}])
def test_no_evidence_at_all(model, row):
    shares = np.array(model.summary.class_rows) / model.summary.rows
    assert p(model, **row) == approx(shares)
    assert model.predict_proba([row, row])[1] == approx(shares)


@pytest.mark.parametrize("column", ["category", "number"])
def test_copied_column(table, column, monkeypatch):
    monkeypatch.setattr(pairs, "MAX_AXES", 12)  # Every pair of copies is like every other.
    once = table(1_100, gaps=0).select(column, "y")
    copied = once.with_columns(pl.col(column).alias(f"copy {i}") for i in range(59))
    one, sixty = (pusu.train(frame, label="y").predict_proba(frame) for frame in (once, copied))
    assert np.abs(one - sixty).mean() < 0.03


@pytest.mark.parametrize("textbook", [True, False])
def test_weight_0(table, train, textbook):
    frame = table(19).with_columns(w=pl.lit(1))
    outlier = table(1, 1).with_columns(w=pl.lit(0), gaussian=1e12, number=-1e12, y=pl.lit("ghost"))
    both = pl.concat([outlier, frame], how="vertical_relaxed")
    with_it, without = (train(each, row_weight="w", textbook=textbook) for each in (both, frame))
    assert with_it.classes == without.classes
    assert with_it.predict_proba(frame) == approx(without.predict_proba(frame))
    with pytest.raises(
        pusu.PusuError, match=r'row 1: "w" is .-1., but a row.s weight must be a number that is 0 or more'
    ):
        train(both.with_columns(pl.col("w") - 1), row_weight="w", textbook=textbook)


@pytest.mark.parametrize("textbook", [True, False])
def test_imbalance(textbook):
    with pytest.warns(pusu.PusuWarning, match=r"rare class.*fraud \(2 of 100 rows\).*prior='balanced'"):
        model = fit(["ok"] * 98 + ["fraud"] * 2, textbook, x=["home"] * 88 + ["abroad"] * 12)
    rows = [{"x": "abroad"}, {"x": "home"}]
    assert list(model.predict(rows)) == ["ok", "ok"]
    assert list(model.predict(rows, prior="balanced")) == ["fraud", "ok"]


def test_uncut_chinese():
    model = fit(["pos", "neg"], False, x=["这部电影很好看", "这部电影很难看"])
    assert list(model.predict([{"x": "很好看"}, {"x": "電影很難看"}])) == ["pos", "neg"]


@pytest.mark.parametrize(
    ("bad", "good", "asked"),
    [
        ("यह फ़िल्म बुरी है", "यह फ़िल्म अच्छी है", "अच्छी"),
        ("काल है", "कील है", "कील"),  # These differ in a combining mark only.
        ("หนังเรื่องนี้แย่มาก", "หนังเรื่องนี้สนุกมาก", "สนุกมากเลย"),
        ("이 영화 정말 지루하다", "이 영화 정말 재미있다", "재미있어요"),
        ("この映画はつまらない", "この映画はおもしろい", "おもしろかった"),
        ("film 😡👎", "film 😍👍", "😍😍"),
    ],
)
def test_other_scripts(bad, good, asked):
    assert p(fit(["bad", "good"], False, x=[bad, good]), x=asked)[1] > 0.5


@pytest.mark.parametrize("textbook", [True, False])
def test_many_classes(textbook, monkeypatch):
    monkeypatch.setattr(validation, "MAX_NUMBERS", 1)  # The fit has a fixed budget, which takes seconds to spend.
    monkeypatch.setattr(pairs, "MAX_AXES", 4)
    random, (rows, classes, columns) = np.random.default_rng(0), (20_000, 1_000, 100)
    y = np.arange(rows) % classes
    numbers = random.normal(size=(classes, columns))[y] + random.normal(size=(rows, columns))
    frame = pl.DataFrame(numbers.round()).with_columns(y=pl.Series(y))
    tracemalloc.start()
    try:
        predicted = pusu.train(frame, label="y", textbook=textbook).predict(frame.head(300))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (predicted == y[:300]).mean() > 0.9
    assert peak < 8 * rows * classes * columns / 20


@pytest.mark.parametrize("textbook", [True, False])
def test_identifier_and_leak(table, textbook):
    frame = table(100).select("number", "y", leak=pl.col("y") + "!", code=pl.format("k{}", pl.int_range(100) * 7))
    with pytest.warns(pusu.PusuWarning) as said:
        model = pusu.train(frame.with_row_index("id"), label="y", textbook=textbook)
    messages = "\n".join(str(warning.message) for warning in said)
    assert 'left out as an identifier: "id", "code"' in messages
    assert 'which may be leakage: "leak" (100.0%).' in messages
    assert [name for name, column in model.summary.columns.items() if column.kind == "ignore"] == ["id", "code"]


def test_postcodes(tmp_path):
    (tmp_path / "zip.csv").write_text("zip,y\n02134,a\n02134,a\n2134,b\n2134,b\n")
    model = pusu.train(tmp_path / "zip.csv", label="y", kinds={"zip": "category"}, textbook=True)
    assert [p(model, zip="02134")[0], p(model, zip="2134")[0], p(model, zip=2134)[0]] == approx([0.75, 0.25, 0.25])
