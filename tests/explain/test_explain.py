import math
import re
from fractions import Fraction
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import pusu
from pusu.explain import parts

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")

WORDS = ["cheap", "pills", "prize", "team", "lunch", "agenda", "the", "a", "today", "很", "好", "差"]
KINDS = {"n": "number", "g": "gaussian", "p": "poisson", "c": "category", "d": "date"}
KINDS |= {"t": "text", "m": "multinomial", "b": "bernoulli"}
COLOURS = [{"colour": c, "y": y} for c, y in zip(["red", "red", "blue", "blue"], "aaab", strict=True)]
MAIL = [{"text": text, "y": y} for text, y in [("cheap cheap pills now", "s"), ("team lunch now", "h"), ("lunch", "h")]]


@pytest.fixture(scope="module")
def mixed():
    """Every kind of column, with gaps, and a word that only its own row has."""
    random, rows = np.random.default_rng(0), 150
    y = random.integers(0, 3, rows)

    def texts():
        return [" ".join([*random.choice(WORDS[k * 3 :], 5), f"only{row}"]) for row, k in enumerate(y)]

    frame = pl.DataFrame(
        {
            "n": random.normal(y, 1).round(2),
            "g": random.normal(y, 2).round(2),
            "p": random.poisson(1 + y),
            "c": [f"v{value}" for value in y + random.integers(0, 3, rows)],
            "d": (np.datetime64("2024-01-01") + y * 40 + random.integers(0, 90, rows)).astype(str),
            **{name: texts() for name in "tmb"},
        }
    )
    gaps = (pl.when(pl.Series(random.random(rows) > 0.15)).then(name) for name in frame.columns)
    return frame.select(*gaps, y=pl.Series(y))


@pytest.fixture(scope="module")
def models(mixed):
    """A model in each mode, keyed by whether it is a textbook one."""
    return {textbook: pusu.train(mixed, label="y", kinds=KINDS, textbook=textbook) for textbook in (False, True)}


def summed(explanation):
    return np.sum([list(term.log_score.values()) for term in explanation.terms], axis=0)


def softmax(scores):
    return np.exp(scores - np.logaddexp.reduce(scores))


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("options", [{}, {"leave_one_out": True}, {"prior": {0: "1/2", 1: 0}}])
def test_terms_add_up_to_what_predict_says(mixed, models, textbook, options):
    model = models[textbook]
    posterior, joint = model.predict_proba(mixed, **options), model.log_joint(mixed, **options)
    for row in range(8):
        explanation = model.explain(mixed, row=row + 1, **options)
        assert softmax(summed(explanation)) == pytest.approx(posterior[row], abs=1e-6)
        assert list(explanation.posterior.values()) == pytest.approx(posterior[row], abs=1e-6)
        assert list(explanation.log_joint.values()) == pytest.approx(joint[row])
        assert explanation.missing == [name for name in KINDS if mixed[name][row] is None]
        assert explanation.exact is None or {"n", "g", "p", "d"} <= set(explanation.missing)
        assert "nan" not in str(explanation)
        if textbook:
            assert summed(explanation) == pytest.approx(joint[row])


@pytest.mark.parametrize("leave_one_out", [False, True])
def test_a_text_s_term_is_the_sum_of_its_phrases(mixed, leave_one_out):
    model = pusu.train(mixed.select("t", "y"), label="y", kinds={"t": "text"})
    for row in range(1, 6):
        terms = model.explain(mixed, row=row, leave_one_out=leave_one_out).terms
        assert all(abs(score) < 1e-4 for term in terms if term.kind == "rest" for score in term.log_score.values())
    phrases = {term.value for term in model.explain({"t": "Team lunch"}).terms}
    assert {"team", "lunch", "team lunch"} <= phrases


def test_phrases_past_the_limit_are_summed_into_the_rest(mixed, monkeypatch):
    monkeypatch.setattr(parts, "MAX_PHRASES", 2)
    explanation = pusu.train(mixed.select("t", "y"), label="y", kinds={"t": "text"}).explain({"t": " ".join(WORDS)})
    assert [term.kind for term in explanation.terms] == ["prior", "bias", "phrase", "phrase", "rest"]
    assert softmax(summed(explanation)) == pytest.approx(list(explanation.posterior.values()))


@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("leave_one_out", [False, True])
def test_fractions_are_the_joint(mixed, smoothing, leave_one_out):
    rows = mixed.select("c", "m", "b", "y", w=pl.int_range(pl.len()) % 3 * 0.7 + 0.6).head(40)
    kinds = {name: KINDS[name] for name in "cmb"}
    model = pusu.train(rows, label="y", kinds=kinds, row_weight="w", textbook=True, smoothing=smoothing)
    joint = model.log_joint(rows, leave_one_out=leave_one_out)
    for row in range(8):
        explanation = model.explain(rows, row=row + 1, leave_one_out=leave_one_out)
        fractions = [Fraction(written) for written in explanation.exact["joint"].values()]
        assert [math.log(each) if each else -math.inf for each in fractions] == pytest.approx(joint[row])
        assert summed(explanation) == pytest.approx(joint[row])


@pytest.mark.parametrize(("kind", "peer"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
def test_fractions_agree_with_scikit_learn(kind, peer):
    words, ask = CountVectorizer(), "now cheap now unheard"
    fitted = peer().fit(words.fit_transform([row["text"] for row in MAIL]), [row["y"] for row in MAIL])
    explanation = pusu.train(MAIL, label="y", kinds={"text": kind}, textbook=True).explain({"text": ask})
    wanted = fitted.predict_proba(words.transform([ask]))[0]
    assert [float(Fraction(p)) for p in explanation.exact["posterior"].values()] == pytest.approx(wanted)
    assert explanation.unseen == {"text": ["unheard"]}


def test_the_working_of_words():
    def working(kind):
        model = pusu.train(MAIL, label="y", kinds={"text": kind}, textbook=True)
        return re.sub(" +", " ", str(model.explain({"text": "Cheap, cheap"})))

    assert 'P("cheap" | s)^2 = ((2 + 1)/(4 + 5))^2 = 1/9' in working("multinomial")
    assert "P(none of the 4 other words | s) = 4/81" in working("bernoulli")


def test_a_given_prior_stays_exact_and_whole_numbers_are_plain():
    model = pusu.train(COLOURS, label="y", textbook=True, smoothing=0)
    assert model.explain({"colour": "blue"}, prior={"a": "1/3"}).exact["joint"] == {"a": "1/9", "b": "2/3"}
    assert model.explain({"colour": "red"}).exact["posterior"] == {"a": "1", "b": "0"}


def test_a_fraction_too_long_to_write_is_left_out():
    model = pusu.train(MAIL, label="y", kinds={"text": "multinomial"}, textbook=True)
    explanation = model.explain({"text": "cheap " * 100_000})
    assert explanation.exact is None and explanation.prediction == "s"
    assert "e-47713" in str(explanation) and len(str(explanation)) < 3_000


def test_a_row_that_no_class_can_give_is_explained_with_the_working(command):
    rows = [{"u": "a", "v": "a", "y": "one"}, {"u": "b", "v": "b", "y": "two"}]
    pusu.train(rows, label="y", textbook=True, smoothing=0).save("m.pusu")
    out = command("explain", "m.pusu", "u=a", "v=b", "--plot", "why.svg").out
    assert out.startswith("Every class is impossible") and "P(v=b | one)  = 0/1 = 0" in out
    got = command("explain", "m.pusu", "u=a", "v=b", "--json").json
    assert (got["prediction"], got["log_evidence"], got["exact"]["evidence"]) == (None, None, "0")


def test_costs_and_the_minimum_probability():
    model = pusu.train(COLOURS, label="y", textbook=True)
    costly = model.explain({"colour": "red"}, cost={("b", "a"): 10})
    assert costly.prediction == "b" and costly.expected_cost == pytest.approx({"a": 50 / 32, "b": 27 / 32})
    assert "least expected cost" in str(costly)
    unsure = model.explain({"colour": "red"}, min_probability=0.9)
    assert unsure.prediction is None and str(unsure).startswith("No prediction: y = a has probability 84.38%")


def test_an_unseen_value_is_named_and_is_no_term():
    explanation = pusu.train(COLOURS, label="y", textbook=True).explain({"colour": "green"})
    assert explanation.unseen == {"colour": ["green"]} and [term.name for term in explanation.terms] == ["prior"]
    assert "Never seen, so no evidence: colour = green" in str(explanation)


@pytest.mark.parametrize(
    ("row", "sign"),
    [
        ({"n": 90}, "n is 90, and the training data ranges from"),
        ({"d": "1990-05-01"}, "ranges from 2024-01"),
        ({"g": -40}, "standard deviations"),
        ({"p": 60}, "standard deviations"),
        ({"t": "un deux trois, lunch"}, "Most words of t were never seen: 3 of 4."),
    ],
)
def test_a_row_unlike_those_learned(models, row, sign):
    model = models[True]
    (said,) = model.explain(row).unusual
    assert sign in said and said in str(model.explain(row))
    assert model.explain({"n": 1, "d": "2024-03-01", "g": 0, "p": 2, "t": "team lunch today"}).unusual == []


def test_a_column_without_weight_does_not_make_a_row_unusual():
    rows = [
        {"day": f"2024-03-{i // 2 % 28 + 1:02}", "size": i % 2 * 5 + i // 2 % 9, "y": "ab"[i % 2]} for i in range(504)
    ]
    (said,) = pusu.train(rows, label="y").explain({"day": "2025-06-01", "size": 99}).unusual
    assert said == "size is 99, and the training data ranges from 0 to 13."


def test_words_are_marked_where_they_stand():
    rows = [{"text": text, "y": y} for text, y in [("nice 很好 room", "pos"), ("dirty 太差 room", "neg")] * 4]
    model = pusu.train(rows, label="y", kinds={"text": "multinomial"}, textbook=True)
    explanation = model.explain({"text": "  Nice，很好 😀 room,\nbut DIRTY; nice"})
    assert "\n[+Nice]，[+很好] 😀 room, but [-DIRTY]; [+nice]\n" in str(explanation)
    assert "\x1b" not in str(explanation) and "\x1b[1;33m[-DIRTY]" in explanation._text(colour=True)
    assert re.findall("<mark[^>]*>([^<]*)", explanation._repr_html_()) == [
        "pos",
        "neg",
        "Nice",
        "很好",
        "DIRTY",
        "nice",
    ]

    far = str(model.explain({"text": "room " * 2_000 + "dirty" + " room" * 2_000}))
    assert "room [+dirty] room" in far and len(far) < 2_500


def test_marks_keep_their_place_in_a_text_that_normalising_changes():
    rows = [{"text": f"{word} {i}", "y": y} for i in range(20) for word, y in [("superb", "pos"), ("filthy", "neg")]]
    model = pusu.train(rows, label="y", kinds={"text": "text"})
    assert "ffi...，[+ＳＵＰＥＲＢ]" in str(model.explain({"text": "ﬃ…，ＳＵＰＥＲＢ"}))
    assert "café x [+superb]" in str(model.explain({"text": "cafe\u0301 x superb"}))


@pytest.mark.parametrize("textbook", [False, True])
def test_users_text_stays_text(textbook, tmp_path):
    bad = "<script>\x1b[2J&"
    rows = [{f"c{bad}": f"{bad}{i % 2}", f"t{bad}": f"{bad} w{i % 2}", f"y{bad}": f"{bad}{i % 2}"} for i in range(20)]
    model = pusu.train(rows, label=f"y{bad}", kinds={f"t{bad}": "text"}, textbook=textbook)
    explanation, tags = model.explain(rows[0] | {f"t{bad}": f"{bad} w0 q r s"}), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(explanation._repr_html_())
    assert "mark" in tags and "script" not in tags and "\x1b" not in str(explanation)
    explanation.plot(tmp_path / "why.svg")
    assert "&lt;script" in (tmp_path / "why.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("textbook", [False, True])
def test_many_classes_and_columns_fit_a_page(textbook):
    random, y = np.random.default_rng(0), np.arange(154) % 77
    rows = pl.DataFrame({f"c{j}": random.normal(y % (j + 2)) for j in range(24)} | {"y": y})
    kinds = {f"c{j}": "gaussian" for j in range(24)} | {"y": "category"}
    model = pusu.train(rows, label="y", kinds=kinds, textbook=textbook)
    explanation = model.explain(rows, row=5, joint=True)
    assert len(explanation.terms) > 24 and len(explanation.posterior) == 77
    assert "(72 more)" in str(explanation) and str(explanation).count("\n") < 65


def test_the_command_takes_cells_or_a_row(command, tmp_path):
    rows = [{"a=b": value, "pay": pay, "y": y} for value, pay, y in [("x=1", "<=5", "p"), ("z", ">5", "q")]]
    pusu.train(rows, label="y", textbook=True).save("m.pusu")
    (tmp_path / "year=1.csv").write_text("a=b,pay\nz,>5\nx=1,<=5\n")
    by_cells = command("explain", "m.pusu", "a=b=x=1", "PAY=<=5", "--json").json
    assert by_cells == command("explain", "m.pusu", "year=1.csv", "--row", 2, "--json").json
    assert [term["value"] for term in by_cells["terms"]] == [None, "x=1", "<=5"]
    command("explain", "m.pusu", "pay=>5", "--plot", "why.png")
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")
    assert 'Did you mean "pay"?' in command("explain", "m.pusu", "pey=1").err
    assert "nothing to leave out" in command("explain", "m.pusu", "pay=>5", "--leave-one-out").err
    for arguments, cause in [
        (["year=1.csv"], "with --row,"),
        (["year=1.csv", "--row", 3], "has 2 rows, so there is no row 3"),
        (["year=1.csv", "--row", 0], "counted from 1"),
        (["pay=free", "prize"], '"prize" is not COLUMN=VALUE'),
        (["pay=1", "pay=2"], "twice"),
        (["pay=1", "--plot", "why.gif"], ".svg or .png"),
    ]:
        assert cause in command("explain", "m.pusu", *arguments, code=2).err


def test_a_row_in_a_later_batch():
    model = pusu.train(COLOURS, label="y", textbook=True)
    rows = pl.DataFrame({"colour": ["red"] * 139_999 + ["blue", "red"]})
    assert model.explain(rows, row=140_000).terms[1].value == "blue"


@pytest.mark.parametrize("kind", ["bernoulli", "multinomial"])
def test_without_smoothing_a_class_with_no_texts_can_give_none(kind):
    rows = [{"t": None, "y": "a"}, {"t": "x z", "y": "b"}, {"t": "w z", "y": "b"}]
    explanation = pusu.train(rows, label="y", kinds={"t": kind}, textbook=True, smoothing=0).explain({"t": "x z"})
    assert explanation.posterior == {"a": 0, "b": 1} and explanation.exact["posterior"] == {"a": "0", "b": "1"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_leaving_out_the_only_count_of_a_poisson_column():
    rows = [{"calls": 3, "y": "a"}, {"calls": None, "y": "a"}, {"calls": None, "y": "b"}]
    explanation = pusu.train(rows, label="y", kinds={"calls": "poisson"}).explain(rows, row=1, leave_one_out=True)
    assert explanation.posterior == pytest.approx({"a": 0.5, "b": 0.5})
