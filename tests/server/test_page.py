import json
import re

import numpy as np
import polars as pl
import pytest

import pusu
from pusu.server.fields import question_about_percent
from pusu.server.inputs import Input

CELL, CLASS, COLUMN = '"><img id=user src=cell.png>', '"><b id=user>类&amp;</b>' + "w" * 60, '!"</style><i id=user>\n列'
TEXT = "</textarea><script id=user>document.title='run'</script> good"
FIELDS = "document.querySelectorAll('.field :is(input, select, textarea)')"
APPLICANT = {"amount": "9000", "income": "42000", "debt_ratio": "52", "late_payments": "2", "channel": "web"}


def address(server):
    return f"http://127.0.0.1:{server.port}/"


@pytest.fixture(scope="module")
def loans(examples):
    return pl.read_csv(examples / "loans/train.csv")


@pytest.fixture(scope="module")
def lender(start, examples):
    model = pusu.train(examples / "loans/train.csv", label="outcome")
    return model, address(start(model, "--positive", "defaulted", "--threshold", "0.25"))


def submit(browser, *texts):
    """Fills in the fields in order, presses the button, and gives the answer's text, or None if there is none."""
    browser.value(f"{FIELDS}.forEach((field, i) => field.value = {json.dumps(texts)}[i]) ?? 0")
    browser.load("Runtime.evaluate", expression="document.querySelector('button').click()")
    assert browser.value(f"[...{FIELDS}].map(field => field.value)") == list(texts)
    return browser.value("document.querySelector('#answer')?.innerText ?? null")


def apply(browser, url, width=1200, **changes):
    browser.open(url, width)
    return submit(browser, *(APPLICANT | changes).values())


def beside(browser, column):
    """The hint and the status that a screen reader gives with a field."""
    described = f"document.querySelector('[name={column}]').getAttribute('aria-describedby').split(' ')"
    return browser.value(f"{described}.map(id => document.getElementById(id).innerText.trim())")


def press(browser, key, code, text=""):
    for event in "keyDown", "keyUp":
        browser.call("Input.dispatchKeyEvent", type=event, key=key, windowsVirtualKeyCode=code, text=text)


@pytest.mark.parametrize("width", [1200, 360])
def test_the_answer_is_one_probability_and_reasons_whose_counts_are_the_datas(browser, lender, loans, width):
    model, url = lender
    answer = apply(browser, url, width)
    probability = f"{model.predict_proba(APPLICANT)[0, 0] * 100:.1f}".removesuffix(".0")
    assert answer.startswith(f"outcome = defaulted: its probability, {probability}%, reaches the threshold of 25%.")
    assert not re.search(r"\b(joint|bias|posterior)\b|e-\d|\(blank\)", answer)

    def evidence(rows):
        return f"{(rows['outcome'] == 'defaulted').mean():.0%} of the {len(rows)}"

    overall = f"were defaulted, against {(loans['outcome'] == 'defaulted').mean():.0%} of all."
    assert f"late_payments is 2: {evidence(loans.filter(late_payments=2))} such rows {overall}" in answer
    low = float(re.search(r"debt_ratio is 52: .* similar rows \(≥([\d.]+)\) ", answer)[1])
    assert f"52: {evidence(loans.filter(pl.col('debt_ratio') >= low))} similar rows (≥{low:g}) {overall}" in answer
    assert browser.value("document.documentElement.scrollWidth") <= width
    assert browser.value("[...document.querySelectorAll('.scroll')].every(box => box.scrollWidth <= box.clientWidth)")


def test_a_field_shows_its_usual_range_and_how_it_was_read(browser, lender, loans):
    apply(browser, lender[1], income=" 42,000 ")
    hint, status = beside(browser, "income")
    low, high = (
        int(end.replace(",", "")) for end in re.fullmatch(r"A number, usually from (.*) to (.*)\.", hint).groups()
    )
    assert loans["income"].is_between(low, high).mean() == pytest.approx(0.9, abs=0.02)
    assert status == "Read as 42,000."
    apply(browser, lender[1], income="4200000")
    assert "far from the values that the model learned" in beside(browser, "income")[1]


def test_a_percent_sign_in_a_column_of_0_to_100_does_not_flip_the_decision(browser, lender):
    with_sign = apply(browser, lender[1], debt_ratio="52%")
    assert beside(browser, "debt_ratio")[1] == "Read as 52."
    assert with_sign.replace("is 52%", "is 52") == apply(browser, lender[1])


def test_a_column_of_percentages_shows_its_sign_and_asks_where_it_is_left_out(browser, start):
    rows = [{"share": f"{n % 60}.5%", "weight": f"{50 + n % 37} kg", "y": "ab"[n % 60 > 30]} for n in range(240)]
    browser.open(address(start(pusu.train(rows, label="y"))))
    assert re.fullmatch(r"A number, usually from \d+% to \d+%\.", beside(browser, "share")[0])
    assert re.fullmatch(r"A number, usually from \d+ kg to \d+ kg\.", beside(browser, "weight")[0])
    assert submit(browser, "26.7", "70") is None
    assert beside(browser, "share")[1].startswith("Do you mean 26.7%?")
    assert submit(browser, "26.7%", "70").startswith("y = a")
    assert [beside(browser, name)[1] for name in ("share", "weight")] == ["Read as 26.7%.", "Read as 70 kg."]


def test_an_empty_field_and_a_marker_give_one_answer_and_the_page_says_what_they_mean(browser, lender, loans):
    model, url = lender
    answer = apply(browser, url, debt_ratio="")
    assert answer == apply(browser, url, debt_ratio="n/a", late_payments="2")
    assert answer.startswith(
        str(model.explain(APPLICANT | {"debt_ratio": None}, positive="defaulted", threshold=0.25))[:50]
    )
    blank = loans.filter(pl.col("debt_ratio").is_null())
    assert f"debt_ratio is blank: {(blank['outcome'] == 'defaulted').mean():.0%} of the {len(blank)} such" in answer
    hint, status = beside(browser, "debt_ratio")
    assert (
        hint.endswith("Leaving this empty counts as evidence.") and status == "Read as empty, which counts as evidence."
    )
    apply(browser, url, income="")
    assert beside(browser, "income")[1] == "Read as empty, and not used."


def test_each_error_stands_beside_its_field_and_the_first_has_the_focus(browser, lender):
    assert apply(browser, lender[1], income="lots", late_payments="<b>two") is None
    for column in "income", "late_payments":
        error = beside(browser, column)[1]
        assert error.startswith("This is not a number") and "--" not in error
    assert browser.value("[...document.querySelectorAll('[aria-invalid]')].map(field => field.name)") == [
        "income",
        "late_payments",
    ]
    focused = "new Promise(done => requestAnimationFrame(() => done(document.activeElement.name)))"
    assert browser.call("Runtime.evaluate", expression=focused, awaitPromise=True)["result"]["value"] == "income"
    assert beside(browser, "amount")[1] == "Read as 9,000."


def test_the_form_works_by_keyboard(browser, lender):
    wanted = apply(browser, lender[1])
    browser.open(lender[1])
    for text in APPLICANT.values():
        press(browser, "Tab", 9)
        assert browser.value("document.activeElement.labels.length") == 1
        for letter in text:
            press(browser, letter, 0, letter)
    press(browser, "Tab", 9)
    browser.load("Input.dispatchKeyEvent", type="keyDown", key="Enter", windowsVirtualKeyCode=13, text="\r")
    assert browser.value("document.activeElement.innerText") == wanted


def test_the_page_in_chinese(browser, lender):
    answer = apply(browser, lender[1] + "?lang=zh", 360)
    assert "达到阈值 25%" in answer and browser.value("document.documentElement.lang") == "zh-CN"
    assert beside(browser, "debt_ratio")[1] == "按 52 处理。"
    own = {*APPLICANT, "outcome", "defaulted", "repaid", "web", "branch", "broker"}
    technical = {"English", "JSON", "POST", "predict", "explain", "openapi", "json"}
    assert set(re.findall(r"[A-Za-z_]{2,}", browser.value("document.body.innerText"))) <= own | technical
    assert browser.value("document.documentElement.scrollWidth") <= 360


def test_users_text_stays_text(browser, start):
    random = np.random.default_rng(0)
    y = random.integers(2, size=300)
    columns = {
        COLUMN: np.where(random.normal(y) > 0.5, CELL, "other"),
        "size": random.normal(y),
        "text": [f"the room {n} was {'bad' if k else 'good'}" for n, k in enumerate(y ^ (random.random(300) < 0.3))],
        "<u id=user>": np.array([CLASS, "plain"])[y],
    }
    model = pusu.train(pl.DataFrame(columns), label="<u id=user>", kinds={"text": "text"})
    assert browser.open(address(start(model)), 360) == []
    answer = submit(browser, CELL, "-2", TEXT)
    assert str(model.explain({COLUMN: CELL, "size": -2, "text": TEXT})).split("\n")[0] in answer and CELL in answer
    assert browser.value("document.querySelectorAll('#user, script, img').length") == 0
    assert browser.value("document.documentElement.scrollWidth") <= 360


def test_each_chosen_tag_is_explained_and_a_replaced_model_is_announced(browser, start):
    def tagger(*tags):
        rows = [{"x": n % 2, "z": n // 2 % 2, "y": [*tags[: n % 2], *tags[1 : 1 + n // 2 % 2]]} for n in range(80)]
        return pusu.train(rows, label="y")

    server = start(tagger("red", "round"))
    browser.open(address(server))
    answer = submit(browser, "1", "1")
    assert sorted(browser.value("[...document.querySelectorAll('#answer h2')].map(h => h.innerText)")) == [
        "red",
        "round",
    ]
    assert (
        "x is 1: 100% of the 40 such rows" in answer and "z is 1: 100% of the 40" in answer and "replaced" not in answer
    )
    assert submit(browser, "0", "0").startswith("No tag is likely enough.")
    tagger("green", "round").save(server.model)
    server.says("reloaded")
    assert re.match(r"The model was replaced after this form was opened\..*\s+Tags: green\n", submit(browser, "1", "0"))
    assert "replaced" not in submit(browser, "1", "0")


def test_dates_times_of_day_and_sets_say_what_they_take(browser, start):
    rows = [
        {"day": f"2024-03-{n % 28 + 1:02}", "at": f"{8 + n % 10:02}:{n % 60:02}", "via": via, "y": "ab"[n % 10 > 4]}
        for n, via in enumerate(["email;chat", "phone", "chat;phone", "email", "post;email;chat", "post"] * 50)
    ]
    browser.open(address(start(pusu.train(rows, label="y", kinds={"at": "time", "via": "set"}))))
    assert re.fullmatch(r"A date, usually from 2024-03-0\d to 2024-03-2\d\.", beside(browser, "day")[0])
    assert re.fullmatch(r"A time of day, usually from 08:\d\d to 17:\d\d\.", beside(browser, "at")[0])
    assert beside(browser, "via")[0].endswith('with ";" between them.')
    assert submit(browser, "5 March 2024", "4:30 PM", "chat;fax").startswith("y = b")
    assert [beside(browser, name)[1] for name in ("day", "at", "via")] == [
        "Read as 2024-03-05.",
        "Read as 16:30.",
        "The model has never seen these, so they are not used: fax.",
    ]
    assert submit(browser, "soon", "late", "") is None
    assert [beside(browser, name)[1][:18] for name in ("day", "at")] == ["This is not a date", "This is not a time"]


def test_a_model_that_does_not_know_its_columns_formats_asks_about_a_percent_sign():
    old = Input("debt_ratio", "number", learned=(2, 70), usual=(14, 44))  # As version 0.1.0 stored it.
    assert question_about_percent(old, "52%", 0.52).startswith("Do you mean 52 or 0.52?")
    assert not question_about_percent(old._replace(learned=(0, 1), usual=(0.1, 0.9)), "52%", 0.52)
