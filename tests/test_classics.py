"""The examples of every course on naive Bayes, with the answers that they have by hand."""

import math
import re
from fractions import Fraction

import polars as pl
import pytest

import pusu
from pusu.spell import Speller

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")


@pytest.fixture(scope="module")
def classic(examples):
    return examples / "classic"


def test_trousers():
    steps = pusu.bayes({"Boy": "60%", "Girl": "40%"}, {"Boy": 1, "Girl": "1/2"})
    assert (steps.evidence, steps.posterior["Girl"]) == (Fraction(4, 5), Fraction(1, 4))


def test_urn():
    rate = pusu.rate(hits=1, trials=3)
    assert [rate.mean, rate.mode, *rate.interval] == pytest.approx([0.4, 1 / 3, 0.0676, 0.8059], abs=1e-4)
    of_five = pusu.rate(hits=1, trials=3, population=5).posterior
    assert [of_five[black] for black in (1, 2, 3)] == pytest.approx([2 / 5, 2 / 5, 1 / 5])


@pytest.mark.parametrize(("file", "words"), [("spam.csv", "中獎 轉賬"), ("zh/spam.csv", "中奖 转账")])
def test_spam(classic, file, words):
    rows = pl.read_csv(classic / file, new_columns=["text", "kind", "count"])
    spam, ham = rows["kind"].unique(maintain_order=True)
    model = pusu.train(
        rows, label="kind", row_weight="count", kinds={"text": "multinomial"}, textbook=True, smoothing=0
    )
    explanation = model.explain({"text": words})
    assert explanation.exact["joint"] == {spam: "9/100000", ham: "7/100000000"}
    assert explanation.exact["posterior"][spam] == "9000/9007"
    assert all(share in str(explanation) for share in ("150/10000", "200/10000", "10/50000", "25/50000"))


def test_fifteen_rows(classic):
    def explained(smoothing, **options):
        model = pusu.train(classic / "fifteen.csv", label="Y", textbook=True, smoothing=smoothing)
        return model.explain({"X1": 2, "X2": "S"}, **options)

    assert explained(0).exact["joint"] == {1: "1/45", -1: "1/15"}
    assert "P(X2=S | 1)  = 1/9" in str(explained(0))
    posteriors = [
        each.exact["posterior"][-1] for each in (explained(0), explained(1), explained(1, prior={-1: "7/17"}))
    ]
    assert posteriors == ["3/4", "16/25", "28/43"]


def test_fish(classic):
    model = pusu.train(classic / "fish.csv", label="fish", row_weight="count", textbook=True, smoothing=0)
    assert model.explain({"brightness": 8}).exact["joint"]["blackfish"] == "1/10"
    assert list(model.predict([{"brightness": level} for level in range(5, 14)])) == ["blackfish"] * 4 + ["salmon"] * 5
    assert model.explain({"brightness": 9, "length": 30}).exact["joint"] == {"blackfish": "3/100", "salmon": "1/100"}
    assert model.explain({"brightness": 9}, prior="balanced").exact["posterior"]["blackfish"] == "7/12"


@pytest.mark.parametrize("textbook", [False, True])
def test_height_and_weight(classic, textbook):
    people = pl.read_csv(classic / "people.csv")
    model = pusu.train(people, label="sex", textbook=textbook)
    (sign,) = model.explain({"height": 180, "weight": 50}).unusual
    assert "0 rows of woman with height ≥" in sign and "weight <" in sign
    assert model.explain({"height": 180, "weight": 78}).unusual == []

    tall_and_light = ((pl.col("height") >= 172) & (pl.col("weight") <= 55)).mean()
    assert people.select(tall_and_light).item() == 0
    assert model.sample(20_000, seed=0).select(tall_and_light).item() > 0.01


def test_height_weight_and_foot(classic):
    model = pusu.train(classic / "feet.csv", label="sex", textbook=True, variance="sample")
    joint = model.explain({"height": 6, "weight": 130, "foot": 8}).log_joint
    assert [math.exp(joint["man"]), math.exp(joint["woman"])] == pytest.approx([6.197e-9, 5.378e-4], rel=1e-4)


def test_word_order(classic):
    asked = [{"sentence": "我|喜欢|狗"}, {"sentence": "狗|喜欢|我"}]
    one, other = pusu.train(classic / "order.csv", label="subject", textbook=True).predict_proba(asked)
    assert one == pytest.approx(other)
    assert list(pusu.train(classic / "order.csv", label="subject").predict(asked)) == ["person", "animal"]


def test_typo():
    words = [suggestion.word for suggestion in Speller.english().suggest("tlp")]
    assert words[0] == "top" and "tip" in words


def worked_equations(text):
    """The two sides of each equation of plain numbers, such as 2/5 × 1/2 = 1/5, as fractions."""
    number = r"\d+(?:\.\d+)?"
    term = rf"(?:{number}|\({number}(?: \+ |/){number}\)[²³]?)"
    quotient = rf"{term}(?:/{term})?"
    for sides in re.findall(rf"(?<![\w./(−])({quotient}(?: [×÷+] {quotient})+) = ([\d,/]*\d)(?![\d/]|\.\d)", text):
        yield [evaluated(side) for side in sides]


def evaluated(side):
    side = re.sub(r"[\d.]+", r"Fraction('\g<0>')", side.replace(",", ""))
    side = " / ".join(f"({part})" for part in side.split(" ÷ "))
    return eval(side.translate(str.maketrans({"×": "*", "²": "**2", "³": "**3"})))


@pytest.mark.parametrize("page", ["tutorial.md", "tutorial.zh.md"])
def test_the_tutorials_arithmetic(examples, page):
    equations = list(worked_equations((examples.parent / "docs" / page).read_text(encoding="utf-8")))
    assert len(equations) >= 15
    assert [(left, right) for left, right in equations if left != right] == []
