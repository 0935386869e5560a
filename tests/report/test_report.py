import re
from html import unescape

import numpy as np
import polars as pl
import pytest

import pusu
from pusu.inspection.inspect import inspect
from pusu.report.joint_curves import Curves

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning", "error::RuntimeWarning")

CELL, CLASS, COLUMN = "<img id=user src=cell.png>", '"><b id=user>类&amp;</b>', "</style><i id=user>列"


@pytest.fixture(scope="module")
def marked_up():
    """A table with markup in every place where a user can put text."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=300)
    x = random.normal(y)
    return pl.DataFrame(
        {
            COLUMN: x,
            "kind" + COLUMN: np.where(x + random.normal(size=300) / 4 > 0.5, CELL, "一个很长的值_" + "w" * 60),
            "text": [
                f"{CELL} <script>document.title='run'</script> 房间{'好差'[k]} w{n}" for n, k in enumerate(y ^ (x > 1))
            ],
            "<u id=user>": np.array([CLASS, "plain"])[y],
        }
    )


def text_of(path):
    return unescape(re.sub("<[^>]*>", "", path.read_text(encoding="utf-8")))


def test_the_browser_would_see_a_request_and_markup(browser, tmp_path):
    (tmp_path / "r.html").write_text(CELL)
    assert browser.open(tmp_path / "r.html") == [(tmp_path / "cell.png").as_uri()]
    assert browser.value("document.querySelectorAll('#user').length") == 1


@pytest.mark.parametrize("textbook", [True, False])
def test_markup_is_shown_as_text_and_nothing_is_fetched(browser, marked_up, textbook, tmp_path):
    model = pusu.train(marked_up, label="<u id=user>", textbook=textbook)
    model.report(tmp_path / "r.html", marked_up, leave_one_out=True, examples=2)
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{model._repr_html_()}", encoding="utf-8")
    for page in "notebook.html", "r.html":
        assert browser.open(tmp_path / page, width=360) == []
        assert browser.value("document.querySelectorAll('#user, script, img').length") == 0
        shown = browser.value("document.body.innerText")
        assert all(text in shown for text in (CELL, CLASS, COLUMN, "<u id=user>"))
    assert "Mistakes" in shown and "Down: " + COLUMN in shown
    assert browser.value("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("width", [360, 1280])
def test_the_charts_are_drawn_and_fit(browser, examples, width, tmp_path):
    model = pusu.train(examples / "penguins/train.csv", label="species", textbook=True)
    model.report(tmp_path / "r.html", examples / "penguins/test.csv", positive="Chinstrap", recall=0.9)
    assert browser.open(tmp_path / "r.html", width) == []
    curves = browser.value(
        "[...document.querySelectorAll('#numbers svg')].map(svg => "
        "[...svg.querySelectorAll('path[style*=\"stroke-width: 2;\"]')]"
        ".map(path => path.getBoundingClientRect()).filter(box => box.width > 200 && box.height > 5).length)"
    )
    assert len(curves) >= 4 and set(curves) == {3}
    dot = "document.querySelector('#thresholds use[style*=\"#e69f00\"]')"
    assert browser.value(f"{dot}.getBoundingClientRect().width") > 3
    assert browser.value("document.querySelector('#rates .bar i').getBoundingClientRect().width") > 3
    assert browser.value("document.documentElement.scrollWidth") <= width
    assert (
        browser.value(
            "Math.min(...[...document.querySelectorAll('svg text')].map(t => t.getBoundingClientRect().height))"
        )
        >= 10
    )


def test_the_curves_are_the_joint_and_cross_where_they_are_equal(examples):
    model = pusu.train(examples / "classic/fish.csv", label="fish", row_weight="count", textbook=True, smoothing=0)
    profile = next(each for each in inspect(model._classifier).profiles if each.feature.name == "brightness")
    curves = Curves.of(model._classifier, profile, None)
    assert curves.joint[curves.numbers == 8, 0] == pytest.approx(1 / 10)
    ((at, height),) = curves.crossings(np.arange(2))
    assert 8 < at < 9
    assert [np.interp(at, curves.numbers, curve) for curve in curves.joint.T] == pytest.approx([height] * 2)


def test_an_outlier_and_a_pile_of_zeros_do_not_flatten_a_chart():
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    frame = pl.DataFrame(
        {
            "x": np.append(random.normal(y[1:]), 1e6),
            "gain": (random.random(400) < 0.2) * random.normal(100 + 9 * y, 5),
            "y": y,
        }
    )
    classifier = pusu.train(frame, label="y")._classifier
    curves = {each.feature.name: Curves.of(classifier, each, None) for each in inspect(classifier).profiles}
    assert curves["x"].numbers[-1] < 10
    assert curves["gain"].spike == 0 and curves["gain"].numbers[0] > 50


def test_the_results_are_those_of_evaluate_and_the_surest_mistake_is_first(command, tmp_path):
    rows = [f"{x + 0.5},{'ab'[x >= 20]}" for x in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(["x,y", *rows]))
    (tmp_path / "new.csv").write_text("x,y\n1,a\n17,b\n2,b\n30,b\n24,a\n5,stranger\n")
    command("train", "t.csv", "--label", "y", "--textbook", "-o", "m.pusu")
    assert command("report", "m.pusu", tmp_path / "new.csv", "-o", "r.html", "--examples", 5).out == ""
    text = text_of(tmp_path / "r.html")
    assert "Accuracy 33.3%" in text and tmp_path.name not in text
    assert re.findall(r"but it is (\w) \(new.csv, line (\d)", text) == [("b", "4"), ("a", "6"), ("b", "3")]
    command("report", "m.pusu", "-", "-o", "piped.html", "--examples", 2, stdin=(tmp_path / "new.csv").read_bytes())
    assert text_of(tmp_path / "piped.html").count("but it is") == 2


def test_a_prior_moves_the_threshold_and_the_page_is_repeatable(tmp_path):
    frame = pl.DataFrame({"x": [0.5, 2.5, 4.5, 6.5], "y": list("aabb")})
    model = pusu.train(frame, label="y", textbook=True)
    for name, prior in ("even", None), ("again", None), ("skewed", {"a": 0.75}):
        model.report(tmp_path / f"{name}.html", prior=prior)
    assert "a below 3.5;" in text_of(tmp_path / "even.html")
    assert f"a below {3.5 + np.log(3) / 4:.3f};" in text_of(tmp_path / "skewed.html")
    assert (tmp_path / "even.html").read_bytes() == (tmp_path / "again.html").read_bytes()


def test_a_wide_model_of_many_classes_makes_a_small_page(tmp_path):
    random = np.random.default_rng(0)
    y = np.arange(1200) % 120
    columns = {f"n{j}": random.normal(y % (j + 2), 9) for j in range(30)}
    frame = pl.DataFrame(columns | {f"c{j}": [f"v{k % (j + 30)}" for k in y] for j in range(20)} | {"y": y})
    pusu.train(frame, label="y", textbook=True).report(
        tmp_path / "r.html", frame.head(200).with_columns(pl.col("y").reverse())
    )
    assert (tmp_path / "r.html").stat().st_size < 900_000
    assert "Commonest confusions" in text_of(tmp_path / "r.html")


@pytest.mark.parametrize("width", [360, 1100])
def test_long_class_names_wrap_and_leave_their_figures_in_view(browser, tmp_path, width):
    names = [f"phyllosticta{k}-leaf-spot" for k in range(12)]
    frame = pl.DataFrame({"a_long_name_for_a_column": [f"v{n % 11}" for n in range(240)], "y": names * 20})
    pusu.train(frame, label="y", textbook=True).report(tmp_path / "r.html", frame[1:])
    browser.open(tmp_path / "r.html", width)
    boxes = "[...document.querySelectorAll('.scroll:has(.list)')]"
    assert browser.value(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)") == []


def test_a_refusal_leaves_the_files_alone(command, examples, tmp_path):
    pusu.train(examples / "classic/fifteen.csv", label="Y", textbook=True).save("m.pusu")
    (tmp_path / "r.html").write_text("old")
    (tmp_path / "new.csv").write_text("X1,Y\n1,1\n")
    assert "needs DATA" in command("report", "m.pusu", "--positive", 1, "--recall", 1, "-o", "r.html", code=2).err
    assert 'no column "X2"' in command("report", "m.pusu", "new.csv", "-o", "r.html", code=2).err
    assert "needs DATA" in command("report", "m.pusu", "--leave-one-out", "-o", "r.html", code=2).err
    assert "needs DATA with labels" in command("report", "m.pusu", "--examples", 3, "-o", "r.html", code=2).err
    assert "from 0 to 100" in command("report", "m.pusu", "--examples", -1, "-o", "r.html", code=2).err
    assert ".html" in command("report", "m.pusu", "-o", "new.csv", code=2).err
    assert "also an input" in command("report", "m.pusu", "-o", "m.pusu", code=2).err
    assert (tmp_path / "r.html").read_text() == "old" and (tmp_path / "new.csv").read_text().startswith("X1")


def section(path, anchor):
    """Its text, with a space between cells."""
    html = re.search(f'<section id="{anchor}">(.*?)(<section id=|</main>)', path.read_text(encoding="utf-8"), re.DOTALL)
    return html and " ".join(unescape(re.sub("<[^>]*>", " ", html[1].replace("<wbr>", ""))).split())


def test_two_classes_get_the_rarer_ones_thresholds_and_rates_with_blanks_as_a_bin(tmp_path):
    debt = [1.5] * 90 + [2.5] * 60 + [None] * 50
    y = ["bad"] * 9 + ["good"] * 81 + ["bad"] * 15 + ["good"] * 45 + ["bad"] * 40 + ["good"] * 10
    frame, page = pl.DataFrame({"debt": debt, "y": y}), tmp_path / "r.html"
    model = pusu.train(frame, label="y", kinds={"debt": "number"})
    model.report(page, frame[::2])
    assert "1.5 10.0% 90 2.5 25.0% 60 (blank) 80.0% 50 all rows 32.0% 200" in section(page, "rates")
    expected = model.evaluate(frame[::2], positive="bad")
    assert f"under it is {expected.auc:.3f}" in section(page, "thresholds")
    assert f"Average precision is {expected.average_precision:.3f}" in section(page, "thresholds")
    model.report(page, frame.filter(y="good"))
    assert section(page, "results") and not section(page, "thresholds")


@pytest.mark.parametrize("label", [[], [pl.lit(None).alias("y")]], ids=["absent", "empty"])
def test_rows_without_labels_show_drift(table, tmp_path, label):
    columns, page = ["category", "left"], tmp_path / "r.html"
    moved = table(200, 1).select(pl.col("category") + "x", "left", *label)
    with pytest.warns(pusu.PusuWarning, match='no labels in "y", so the page shows its drift'):
        pusu.train(table(200).select(*columns, "y"), label="y").report(page, moved)
    assert "1 of 2 columns has drifted" in section(page, "drift")
    assert "category 100% of the values are never seen" in section(page, "drift")
    assert not section(page, "results")


def test_one_dot_of_reliability_is_a_table_and_the_hardest_classes_have_rows(tmp_path):
    frame = pl.DataFrame({"x": [f"v{i % 40}" for i in range(800)], "y": [f"c{i % 40}" for i in range(800)]})
    model, asked = pusu.train(frame, label="y", textbook=True, smoothing=0.01), frame.filter(pl.col("y") > "c7")
    model.report(tmp_path / "r.html", asked)
    results = section(tmp_path / "r.html", "results")
    assert "mean probability accuracy rows 98.1% 100.0% 40" in results
    assert re.findall(r"c\d+", results) == re.findall(r"c\d+", str(model.evaluate(asked))) == ["c8", "c9"]


@pytest.mark.parametrize("width", [360, 1280])
def test_no_word_of_a_heat_maps_header_is_broken(browser, tmp_path, width):
    names = np.array(["Administration", "Manufacturing", "Professional", "Transportation", "Agriculture"])
    index = np.arange(1_000)
    frame = pl.DataFrame({"a": names[index % 5], "b": names[(index + index // 900) % 5], "y": names[index // 5 % 4]})
    pusu.train(frame, label="y", textbook=True).report(tmp_path / "r.html", frame[1:])
    browser.open(tmp_path / "r.html", width)
    lines = browser.value(
        "[...document.querySelectorAll('.matrix th bdi:not(:empty)')].map(word => {"
        "const range = new Range(); range.selectNodeContents(word); return range.getClientRects().length})"
    )
    assert len(lines) >= 18 and set(lines) == {1}


@pytest.fixture(scope="module")
def loans(examples):
    learned, new = (pl.read_csv(examples / f"loans/{name}.csv") for name in ("train", "test"))
    return pusu.train(learned, label="outcome"), learned, new


def shown(browser, anchor):
    return " ".join(browser.value(f"document.getElementById('{anchor}').innerText").split())


def test_the_opening_has_the_counts_at_the_threshold_and_so_do_the_sentences(browser, loans, tmp_path):
    model, learned, new = loans
    model.report(tmp_path / "r.html", new, positive="defaulted", threshold=0.2)
    browser.open(tmp_path / "r.html")
    flagged, bad = model.predict_proba(new)[:, 0] >= 0.2, (new["outcome"] == "defaulted").to_numpy()
    found, false_alarms = (flagged & bad).sum(), (flagged & ~bad).sum()
    opening = shown(browser, "performance")
    assert f"Found {found / bad.sum():.1%}" in opening and f"Right when flagged {found / flagged.sum():.1%}" in opening
    assert f"Of the {bad.sum()} that are defaulted, the model finds {found} and misses {bad.sum() - found}." in opening
    assert f"wrongly flags {false_alarms} of the other {(~bad).sum()}." in opening
    blank = learned.filter(pl.col("debt_ratio").is_null())["outcome"] == "defaulted"
    assert f"debt_ratio is blank, {blank.mean():.0%} of the {len(blank)} rows" in shown(browser, "strongest")
    assert browser.value("document.getElementById('strongest').getBoundingClientRect().bottom") < 800

    flip = float(re.search(r"late_payments .*? repaid below ([\d.]+); defaulted", shown(browser, "numbers"))[1])
    below, above = model.predict_proba([{"late_payments": flip + step} for step in (-0.02, 0.02)])[:, 0]
    assert below < 0.2 <= above < 0.5

    low, share = re.search(r"debt_ratio: ≥([\d.]+) ([\d.]+)%", shown(browser, "values")).groups()
    has_it = (learned.filter(outcome="defaulted")["debt_ratio"] >= float(low)).fill_null(False)
    assert float(share) == pytest.approx(100 * has_it.mean(), abs=0.5)


def test_a_report_on_the_learned_rows_says_so_on_the_page(loans, tmp_path):
    model, learned, new = loans
    for rows, options, is_said in (learned, {}, True), (learned, {"leave_one_out": True}, False), (new, {}, False):
        model.report(tmp_path / "r.html", rows, **options)
        assert ("too optimistic" in text_of(tmp_path / "r.html")) == is_said


def test_no_row_is_quoted_unless_examples_are_asked_for(tmp_path):
    rows = [{"note": f"about the {['parcel', 'refund'][n % 2]}", "town": f"t{n % 3}", "y": n % 2} for n in range(100)]
    model = pusu.train(rows, label="y", kinds={"note": "text"})
    new = [{"note": "Zabriskie rang about the parcel", "town": "Quenby", "y": 1}] * 40
    for examples in 0, 2:
        model.report(tmp_path / "r.html", new, examples=examples)
        page = (tmp_path / "r.html").read_text(encoding="utf-8").lower()
        assert ("zabriskie" in page, "quenby" in page, page.count("but it is")) == (
            examples > 0,
            examples > 0,
            examples,
        )


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("print", 700)])
def test_nothing_is_cut_off_on_a_phone_or_on_paper(browser, loans, tmp_path, lang, media, width):
    model, _, new = loans
    model.report(tmp_path / "r.html", new, positive="defaulted", recall=0.8, examples=2, lang=lang)
    browser.call("Emulation.setEmulatedMedia", media=media)
    try:
        browser.open(tmp_path / "r.html", width)
        boxes = "[document.documentElement, ...document.querySelectorAll('.scroll, .cards > *')]"
        assert (
            browser.value(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)") == []
        )
        assert browser.value("document.querySelector('nav').offsetHeight > 0") == (media == "screen")
        assert browser.value("getComputedStyle(document.querySelector('.cards > *')).breakInside") == (
            "avoid" if media == "print" else "auto"
        )
    finally:
        browser.call("Emulation.setEmulatedMedia", media="")
