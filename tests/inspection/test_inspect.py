import dataclasses
import re
import subprocess
import sys
from collections import Counter
from html import escape

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pusu
from pusu.base.formatting import width
from pusu.inspection.profiles import profiles

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning", "error::RuntimeWarning")
both_modes = pytest.mark.parametrize("textbook", [True, False])


def train(columns, **options):
    return pusu.train(pl.DataFrame(columns, strict=False), label="y", **options)


def words(model):
    return {label: [each.word for each in own] for label, own in model.inspect().words.items()}


@pytest.fixture(scope="module")
def penguins(examples):
    return pusu.train(examples / "penguins/train.csv", label="species")


@pytest.mark.parametrize(("kind", "textbook"), [("text", False), ("multinomial", True), ("bernoulli", True)])
def test_the_top_words_are_not_the_commonest(kind, textbook):
    model = train(
        {"t": ["the the the prize", "the the the agenda"], "y": ["s", "h"]}, kinds={"t": kind}, textbook=textbook
    )
    assert words(model) == {"h": ["agenda"], "s": ["prize"]}
    assert model.inspect().words["s"][0].lift == pytest.approx(2)


def test_chinese_gives_pairs_of_characters():
    model = train({"t": ["这部电影很好看", "这部电影很难看"], "y": ["pos", "neg"]}, kinds={"t": "text"})
    assert {label: set(own) for label, own in words(model).items()} == {
        "pos": {"很好", "好看"},
        "neg": {"很难", "难看"},
    }


def test_a_pair_that_straddles_two_words_is_left_out():
    texts = [f"{n} 非常{word}" for word in ("满意", "干净", "方便", "安静") for n in range(12)]
    others = [f"{n} {word}" for word in ("满意", "干净", "方便", "安静") for n in range(40)]
    assert words(train({"t": texts + others, "y": ["a"] * 48 + ["b"] * 160}, kinds={"t": "text"}))["a"] == ["非常"]


def test_a_top_value_has_the_odds_that_one_gets_by_hand():
    model = train({"c": ["red"] * 6 + ["blue"] * 4, "y": list("aaaaabbbba")}, textbook=True)
    (red,) = model.inspect().values["a"]
    assert (red.column, red.value) == ("c", "red")
    assert (red.share, red.share_elsewhere, red.odds) == pytest.approx((5 / 6, 1 / 4, (6 / 8) / (2 / 6)))


def test_a_top_range_has_the_share_of_rows_that_are_in_it():
    x = np.arange(400) % 100
    model = train({"x": x, "y": np.where((x >= 40) & (x < 60), "in", "out")})
    (value,) = model.inspect().values["in"]
    low, high = map(float, value.value.split(" to <"))
    assert 37 <= low < high <= 63
    assert value.share == pytest.approx((min(high, 60) - max(low, 40)) / 20)


def test_the_fish_threshold_is_where_the_joints_cross(examples):
    model = pusu.train(examples / "classic/fish.csv", label="fish", row_weight="count", textbook=True, smoothing=0)
    dark, bright = model.inspect().thresholds["brightness"]
    assert (dark.low, dark.high, dark.prediction) == (None, 9, "blackfish")
    assert (bright.low, bright.high, bright.prediction) == (9, None, "salmon")


def test_the_threshold_between_two_gaussians_is_where_the_formula_says():
    model = train({"x": [0.5, 2.5] * 3 + [4.5, 6.5], "y": list("aaaaaabb")}, textbook=True, kinds={"x": "gaussian"})
    assert model.inspect().thresholds["x"][0].high == pytest.approx(3.5 + np.log(3) / 4, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "textbook"), [("number", False), ("gaussian", True), ("poisson", True), ("gaussian", False)]
)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_predict_agrees_with_every_threshold(kind, textbook, seed):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=1200)
    model = train(
        {"x": random.poisson(3 + 8 * y), "z": random.normal(y, 3), "y": y}, kinds={"x": kind}, textbook=textbook
    )
    stretches = model.inspect().thresholds["x"]
    assert len(stretches) >= 3
    for stretch in stretches:
        inside = [] if stretch.low is None else [stretch.low + 1e-3 * (kind != "poisson")]
        inside += [] if stretch.high is None else [stretch.high - (1 if kind == "poisson" else 1e-3)]
        assert model.predict([{"x": x} for x in inside]).tolist() == [stretch.prediction] * len(inside)


def test_influence_runs_from_nothing_to_settling_the_class():
    columns = {"none": list("pq") * 4, "some": list("pppqpqqq"), "all": list("ppppqqqq"), "y": list("aaaabbbb")}
    found = train(columns, textbook=True, smoothing=0).inspect()
    assert [(name, each.influence) for name, each in found.columns.items()] == [("all", 1), ("some", 0.5), ("none", 0)]
    assert found.values["a"][0].odds == np.inf


def test_what_the_model_did_about_a_dependence():
    random = np.random.default_rng(0)
    y, flip = random.integers(2, size=(2, 1500))
    x = random.normal(y)
    columns = {"x": x, "copy": x * 2, "a": np.array(["p", "q"])[flip], "y": y}
    columns["b"] = np.array(["p", "q"])[flip ^ y ^ (random.random(1500) < 0.2)]

    def remedies(**options):
        return {each.columns: each.remedy for each in train(columns, **options).inspect().dependence}

    assert remedies() == {("x", "copy"): "lower weights", ("a", "b"): "pair"}
    assert remedies(textbook=True) == {("x", "copy"): "none", ("a", "b"): "none"}


def test_a_forgotten_class_is_not_spoken_of(examples):
    frame = pl.read_csv(examples / "penguins/train.csv")
    model = pusu.train(frame, label="species", textbook=True)
    label = next(gap.label for pair in model.inspect().dependence for gap in pair.overrated)
    assert label not in str(model.forget(frame.filter(species=label)).inspect())


def test_a_date_is_shown_by_its_parts():
    days = np.datetime64("2024-01-01") + np.arange(350)
    found = train({"day": days, "y": np.where(np.arange(350) % 7 == 5, "busy", "calm")}).inspect()
    assert (found.values["busy"][0].column, found.values["busy"][0].value) == ("day (weekday)", "Sat")
    assert found.thresholds == {}


def test_the_json_has_the_fields(command, penguins):
    penguins.save("m.pusu")
    found, printed = penguins.inspect(), command("inspect", "m.pusu", "--json")
    assert isinstance(found, pusu.Inspection) and printed.err == ""
    assert list(printed.json) == [field.name for field in dataclasses.fields(found) if field.name[0] != "_"]
    assert printed.json["values"]["Gentoo"] == [dataclasses.asdict(each) for each in found.values["Gentoo"]]
    assert command("inspect", "m.pusu").out == f"{found}\n"


def test_one_column_and_more_of_it(command, penguins):
    penguins.save("m.pusu")
    found = command("inspect", "m.pusu", "--column", " ISLAND", "--top", 1, "--json").json
    assert list(found["columns"]) == ["island"] and found["thresholds"] == {}
    assert [each["value"] for each in found["values"]["Gentoo"]] == ["Biscoe"]
    assert 'Did you mean "island"?' in command("inspect", "m.pusu", "--column", "iland", code=2).err
    assert "--top" in command("inspect", "m.pusu", "--top", 0, code=2).err


def test_many_classes_and_columns_stay_readable():
    random = np.random.default_rng(0)
    y = np.arange(770) % 77
    found = train({f"c{j}": random.normal(y % (j + 2)) for j in range(150)} | {"y": y}, textbook=True).inspect()
    lines = str(found).split("\n")
    assert len(lines) < 200 and max(map(width, lines)) <= 120
    assert "and 126 more columns" in lines and len(found.columns) == 150


@both_modes
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1.5, 2.5, 3.5], "c": list("aba"), "y": list("aaa")},
        {"x": [1.5, 2.5], "y": list("ab")},
        {"x": [1.5] * 4, "y": list("abbb")},
        {"x": [1.5, 1.5, 1.5, 2, 3, 4], "z": [None, None, None, 1.5, 2, 3], "y": list("aaabbb")},
        {"x": [1e120, 2e120, 3e120, 5e120], "z": [1e-120, 2e-120, 4e-120, 5e-120], "y": list("aabb")},
        {"c": ["NA", "1,5", "02134", "?"] * 2, "y": [True, False] * 4},
    ],
)
def test_odd_models_are_inspected_and_reported(columns, textbook, tmp_path):
    model = train(columns, textbook=textbook)
    inspection, sizes, rows = model.inspect(), Counter(columns["y"]), len(columns["y"])
    assert dict(zip(inspection.classes, inspection.class_rows, strict=True)) == sizes
    assert inspection.columns.keys() == columns.keys() - {"y"}
    for name, column in inspection.columns.items():
        says_nothing = len(sizes) == 1 or len(set(columns[name])) == 1
        assert column.influence == 0 if says_nothing else 0 <= column.influence <= 1
    for name, ranges in inspection.thresholds.items():
        for cell in set(columns[name]) - {None}:
            (inside,) = (r for r in ranges if (r.low is None or r.low <= cell) and (r.high is None or cell < r.high))
            assert inside.prediction == model.predict({name: cell})[0]
    model.report(tmp_path / "r.html")
    page = re.sub(r"(?s)<(style|svg)\b.*?</\1>|<[^>]*>", " ", (tmp_path / "r.html").read_text(encoding="utf-8"))
    for shown in str(inspection), page:
        assert all(re.search(rf"\b{label}\s+{size}\s+{size / rows:.1%}", shown) for label, size in sizes.items())
        assert not re.search(r"(?i)\b(nan|inf)\b", shown)


def test_control_characters_in_a_name_do_not_reach_the_terminal():
    model = train({"c\x1b[2J": ["\x1b[31m", "b"] * 4, "y": ["\x07a", "b"] * 4}, textbook=True)
    assert not {"\x1b", "\x07"} & set(str(model.inspect()))


def test_a_notebook_needs_no_extra(penguins, tmp_path):
    penguins.save(tmp_path / "m.pusu")
    program = """if True:
        import sys, pusu
        sys.modules["matplotlib"] = None
        model = pusu.load("m.pusu")
        assert "bill_length_mm" in model._repr_html_().replace("<wbr>", "")
        model.report("r.html")
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert "line 6" in done.stderr and "needs the package matplotlib" in done.stderr


def test_a_blank_is_a_value_and_leaves_the_other_columns_thresholds_alone():
    random, bad = np.random.default_rng(0), np.arange(2_000) % 2 == 0
    debt = np.where(np.arange(2_000) // 2 % 10 < np.where(bad, 8, 1), np.nan, random.normal(size=2_000))
    frame = pl.DataFrame({"debt": debt, "x": random.normal(bad), "y": np.where(bad, "bad", "good")}).fill_nan(None)
    model = pusu.train(frame, label="y")
    inspection = model.inspect()
    blank, (p_bad, p_good) = inspection.values["bad"][0], model.predict_proba({"debt": None})[0]
    assert dataclasses.astuple(blank) == ("debt", "(blank)", 0.8, 0.1, pytest.approx(p_bad / p_good))
    assert next(iter(inspection.columns)) == "debt" and inspection.columns["debt"].blank_weight > 0.8
    assert inspection.thresholds["x"][0].high == pytest.approx(0.5, abs=0.2)


def test_the_strongest_rules_count_the_rows_that_meet_them():
    random = np.random.default_rng(0)
    a, b, c, d, e = cells = random.integers(30, size=(5, 4_000))
    hit = ((a > 9) & (b > 9) & (c > 9)) ^ ((d > 14) & (e > 9)) ^ (random.random(4_000) < 0.05)
    frame = pl.DataFrame(dict(zip("abcde", cells, strict=True)) | {"y": hit})
    inspection = pusu.train(frame, label="y").inspect(top=4)
    assert len(inspection.rules) == 4 and re.search(r"24 trees +forest +\d", str(inspection))
    for rule in inspection.rules:
        condition = re.sub(r"≤ (\w)", r"<= \1 and \1", rule.rule).replace("≥", ">=").replace(" or blank", "")
        meeting = frame.filter(pl.sql_expr(condition))
        assert (rule.rows, rule.rate) == (len(meeting), pytest.approx((meeting["y"] == rule.label).mean()))
        assert rule.odds > 1 and rule.rule in str(inspection) and escape(rule.rule) in inspection._repr_html_()


def test_a_ratio_is_listed_and_rules_on_whole_days_name_no_time():
    random = np.random.default_rng(0)
    days, age, app = random.integers(900, size=5_000), random.integers(18, 80, 5_000), random.random(5_000) < 0.5
    price = random.lognormal(3, 1, 5_000)
    paid = price * random.uniform(0.4, 1, 5_000)
    returned = (paid < 0.5 * price) ^ (app & (age < 45) & (days > 400)) ^ (random.random(5_000) < 0.05)
    columns = {"day": np.datetime64("2023-01-01") + days, "age": age, "app": app, "price": price, "paid": paid}
    inspection = pusu.train(pl.DataFrame(columns | {"y": returned}), label="y").inspect()
    assert re.search(r"^(price / paid|paid / price) +combination +\d\.\d\d$", str(inspection), re.MULTILINE)
    dated = [each.rule for each in inspection.rules if re.search(r"\d{4}-\d\d-\d\d", each.rule)]
    assert dated and not any(":" in rule for rule in dated)


def test_noise_is_shown_as_no_evidence_and_monthly_dates_have_no_weekday():
    random, y = np.random.default_rng(0), np.arange(2_000) % 2
    notes = [" ".join(f"w{word}" for word in random.zipf(1.3, 9) % 500) for _ in y]
    months = [f"20{random.integers(10, 24)}-{random.integers(1, 9) + 4 * k:02}-01" for k in y]
    model = pusu.train(pl.DataFrame({"note": notes, "day": months, "y": y}), label="y")
    inspection = model.inspect()
    assert not inspection.columns["note"].has_weight and not any(inspection.words.values())
    assert "adds nothing" in str(inspection) and "adds nothing" in inspection._repr_html_()
    assert [each.name for each in profiles(model._classifier)] == ["day", "day (month)"]


@pytest.mark.parametrize("textbook", [False, True])
def test_a_word_of_one_row_is_not_among_the_strongest(textbook):
    rows = [{"text": f"{word} the only{word}{i}", "y": word} for word in ("prize", "agenda") for i in range(30)]
    words = pusu.train(rows, label="y", kinds={"text": "multinomial" if textbook else "text"}, textbook=textbook)
    assert [each.word for each in words.inspect().words["prize"]] == ["prize"]


def test_a_vector_has_no_influence_figure_and_ranks_above_noise():
    random, y = np.random.default_rng(0), np.arange(400) % 2
    frame = pl.DataFrame({"noise": random.normal(size=400), "v": random.normal(size=(400, 8)) + y[:, None], "y": y})
    name, column = next(iter(pusu.train(frame, label="y").inspect().columns.items()))
    assert (name, column.influence) == ("v", None)


def test_a_column_that_acts_through_its_slope_does_not_look_unused():
    random, y = np.random.default_rng(0), np.arange(400) % 2
    shared = random.normal(size=400)
    frame = pl.DataFrame({"x1": shared, "x2": shared + 0.3 * random.normal(size=400) + y, "y": y})
    assert re.search(r"^x1 +number +0\.\d\d  slope [1-9]", str(pusu.train(frame, label="y").summary), re.MULTILINE)


def test_a_share_is_of_all_the_classs_rows_and_not_of_its_filled_cells(examples):
    loans = pl.read_csv(examples / "loans/train.csv")
    values = pusu.train(loans, label="outcome").inspect().values["defaulted"]
    value = next(each for each in values if each.column == "debt_ratio" and each.value.startswith("≥"))
    has_it = (loans["debt_ratio"] >= float(value.value[1:])).fill_null(False)
    shares = [has_it.filter((loans["outcome"] == "defaulted") == own).mean() for own in (True, False)]
    assert [value.share, value.share_elsewhere] == pytest.approx(shares, abs=0.005)


def test_only_the_pairs_of_the_columns_asked_for_are_listed(tuned):
    assert "left × right" in tuned.inspect(columns=["left", "number"]).pairs
    inspection = tuned.inspect(columns=["category", "number"])
    assert "left × right" not in inspection.pairs and "left × right" not in str(inspection)


def test_the_fish_example_has_every_brightness(examples):
    for name, columns in ("fish.csv", ("fish", "count", "brightness")), ("zh/fish.csv", ("鱼种", "条数", "亮度")):
        label, count, brightness = columns
        model = pusu.train(examples / "classic" / name, label=label, row_weight=count, textbook=True, smoothing=0)
        assert not any(model.explain({brightness: level}).unseen for level in range(1, 14))
        assert model.predict({brightness: 2})[0] in ("blackfish", "黑鱼")
