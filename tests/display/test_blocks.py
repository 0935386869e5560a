import re
from html import unescape

import pytest

import pusu
from pusu.display.blocks import BLUE, Bar, Cards, Keyed, Section, SignedBar, Table
from pusu.display.html import notebook_cell
from pusu.display.terminal import LINE_WIDTH, as_text

pytestmark = pytest.mark.filterwarnings("ignore::pusu.PusuWarning")


def words(text):
    """Numbers and words, without a terminal's punctuation."""
    return set(re.findall(r"\d[\d.,/]*\d|\w+", text))


def visible(html):
    return unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", html.replace("<wbr>", "")))


@pytest.fixture(scope="module")
def results(examples):
    new, tickets = examples / "penguins/test.csv", examples / "tickets/tags.csv"
    model = pusu.train(examples / "penguins/train.csv", label="species")
    tagger = pusu.train(tickets, label="tags", tags=";")
    return {
        "summary": model.summary,
        "evaluation": model.evaluate(new, positive="Gentoo", recall=0.9),
        "drift": model.drift(new),
        "explanation": model.explain(new, row=1, joint=True),
        "inspection": model.inspect(),
        "likelihoods": model.inspect(likelihoods=True),
        "tagger": tagger,
        "tag evaluation": tagger.evaluate(tickets),
        "inference": pusu.bayes({"a": 0.5, "b": 0.5}, {"a": 1, "b": 0.5}),
        "rate": pusu.rate(1, 3, population=5),
    }


def test_a_notebook_shows_what_a_terminal_does_in_real_tables(results):
    for name, result in results.items():
        html = result._repr_html_()
        assert "<table" in html and "<pre" not in html, name
        assert words(visible(html)) - {"for", "column"} == words(str(result)) - {"for", "column"}, name


def test_a_terminal_leaves_out_bars_and_repeated_group_names():
    rows = [
        (Keyed(group, BLUE), Bar.of(0.5), name, SignedBar(bar))
        for group, name, bar in [("a", "x", 0.25), ("a", "鱼", -0.125), ("b", "z", 0)]
    ]
    assert as_text([Table(("for", "", "name", ""), rows, "<<<", "and more", grouped=True)]).split("\n") == [
        "for  name",
        "a    x  ++++",
        "     鱼  --",
        "b    z",
        "and more",
    ]


def test_a_long_list_of_names_wraps_beside_its_heading():
    names = [f"name{n}" for n in range(40)]
    lines = as_text([Table((), [("class", names)], "<<")]).split("\n")
    assert len(lines) > 2 and max(map(len, lines)) <= LINE_WIDTH and lines[1].startswith(" " * 7 + "name")
    assert " ".join(lines).replace(",", "").split() == ["class", *names]


def test_every_place_escapes_text():
    bad = "<x>\x1b"
    blocks = [bad, Cards([Section(bad, [Table((bad, bad), [(Keyed(bad, BLUE), [bad])], footer=bad)])])]
    assert notebook_cell(blocks).count("&lt;x&gt;\\x1b") == as_text(blocks).count("<x>\\x1b") == 7
