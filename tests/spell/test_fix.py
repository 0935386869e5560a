import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pusu.spell import Correction, correction
from pusu.spell.documents import tokens


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("A novel, innovaive, idea.", "A novel, innovative, idea."),
        ("servic available 24/7.", "service available 24/7."),
        ("Teh adress", "The address"),
        ("RECIEVE", "RECEIVE"),
        ("Ths sentnce has mny mispeled wrds.", "This sentence has many misspelled words."),
        ("It is one ofthe best, and costs alot of money.", "It is one of the best, and costs a lot of money."),
        ("The letter came form the bank.", "The letter came from the bank."),
        ("I don't no what to do.", "I don't know what to do."),
        ("Their is a problem.", "There is a problem."),
        ("It is bigger then that.", "It is bigger than that."),
        ("It was a beau tiful day, and we made a mis take.", "It was a beautiful day, and we made a mistake."),
        ("doesnt'", "doesn't"),
        ("He said 'that is teh end'.", "He said 'that is the end'."),
        ("Run:\n\n    # the adress of x_y\n", "Run:\n\n    # the address of x_y\n"),
        ("See you on Wensday.", "See you on Wednesday."),
        ("It doesnt work, and it’s old.", "It doesn’t work, and it’s old."),
        ("我们recieve了", "我们receive了"),
        ("a well-knwon **mesage**,recieved", "a well-known **message**,received"),
        ("<b>mesage</b> [the adress](teh.html)", "<b>message</b> [the address](teh.html)"),
        ("```\nteh\n```\nteh end", "```\nteh\n```\nthe end"),
        ("Title\n~~~~~\n\nteh end", "Title\n~~~~~\n\nthe end"),
        ("\n    Teh first line is indented.", "\n    The first line is indented."),
    ],
)
def test_mistakes_are_mended(english, typed, meant):
    assert english.fix(typed) == meant


def test_the_neighbouring_words_choose_the_correction(english):
    assert english.fix("at the tlp of the hill") == "at the top of the hill"
    assert english.fix("I had a cup of cofee and a peice of cake") == "I had a cup of coffee and a piece of cake"
    assert english.fix("they want world peice") == "they want world peace"


@pytest.mark.parametrize(
    "right",
    [
        "",
        "She wore a saree in Mumbai.",
        "Run the linter before you commit.",
        "Priyanka met Xiaolong, Oluwaseun and Siobhan Kowalczyk. Kowalczyk's talk was long.",
        "The colour of my neighbour's theatre; the color of my neighbor's theater. We organise and organize.",
        "See https://exmaple.org/teh?q=recieve, www.teh.org or teh.adress@exmaple.org.",
        "recv_buf, recieveMesage, RecieveMesage, recieve(), os.adress, std::recieve, --adress, ./teh, C:\\teh",
        "@recieve #recieve $recieve {recieve} \\recieve 3recieve teh2 &recieve; caf&eacute;s",
        "中文，привет, naïvve, नमस्ते",
        "Use `teh adress` or ``a ` recieve``.",
        "```python\nteh adress\n```",
        "~~~\r\nteh adress\r\n~~~",
        "```\nteh fence is never closed",
        "Run:\n\n    git chekout teh\n    make instal\n",
        "$ git chekout",
        ".. seealso:: the n-th :rtype:",
        '<a title="teh adress"><code>recieve</code></a>',
        "The TEH and the PDFs.",
        "an exam-\nple of goin' on",
        "it doesn´t and isn‘t",
        "Ich habe keine Ahnung, warum das nicht funktioniert, aber wir werden es morgen versuchen.",
        "import functools",
        "Use functools for that.",
        "Make a virtualenv, and pass a str to attrs.",
        "We ate baozi.",
        "Read [the guide][instal].\n\n[instal]: https://example.org",
        "'it doesnt'",
        "name = 'it doesnt'",
        "print('the mesage')",
        "categor{suffix}",
        "The file name is in the data base, so it can not be their fault.",
        "It can be subclassed.",
        "I do n't know , and I ca n't say .",
        "Store the bitmask in a dataclass.",
        pytest.param("recieve" * 715, id="a 5,000-letter word"),
    ],
)
def test_right_text_is_left_alone(english, right):
    assert english.fix(right) == right


PIECES = ["teh", "Adress", "RECIEVE", "ofthe", "dont", "form", "the", "é", "e\u0301", "中", "İ", "ß", "1", "\udc80"]
SIGNS = [" ", " ", " ", "  ", "\n", "\r\n", "\r", "\t", ". ", "```", "http://", *"`'’-_,<>\0\ufeff\u2028"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from(SIGNS) | st.text(max_size=2), max_size=25).map("".join))
def test_fix_changes_nothing_but_words(english, typed):
    found = english.check(typed)
    pattern, done = "", 0
    for each in found:
        start, stop = each.offset, each.offset + len(each.typed)
        assert done <= start and typed[start:stop] == each.typed != each.suggestion
        assert re.fullmatch("[A-Za-z'’]+(?:[ \t\xa0]+[A-Za-z'’]+)?", each.typed)
        assert not re.search("[A-Za-z0-9_]", typed[start - 1 : start] + typed[stop : stop + 1])
        pattern, done = pattern + re.escape(typed[done:start]) + r"[^\W\d_]+(?:['’ ][^\W\d_]+)*", stop
    assert re.fullmatch(pattern + re.escape(typed[done:]), english.fix(typed))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_check_gives_places(english, end):
    found = english.check(f"\ufeffTeh end{end}{end}中文 an adress{end}")
    assert [(each.line, each.column, each.typed) for each in found] == [(1, 1, "Teh"), (3, 7, "adress")]
    assert found[0] == Correction(1, 1, 1, "Teh", "The", found[0].posterior)


def test_check_reports_a_wrong_word_that_fix_cannot_decide(english):
    (found,) = english.check("bhll")
    assert found.posterior < 0.6
    assert english.fix("bhll") == "bhll"
    assert english.fix("bhll", min_probability=found.posterior) == found.suggestion


def test_fix_needs_more_certainty_than_check(english):
    text = "They left there books at home."
    assert [each.suggestion for each in english.check(text)] == ["their"]
    assert english.fix(text) == text != english.fix(text, min_probability=0.6)


def test_a_word_that_the_text_uses_elsewhere_is_likelier(english):
    assert english.fix("The bull ran. A bull is strong. Look: bhll").endswith("bull")
    assert english.fix("The bell rang. A bell is loud. Look: bhll").endswith("bell")


def test_a_long_text_is_taken_in_batches(english, monkeypatch):
    monkeypatch.setattr(tokens, "_BATCH", 30)
    monkeypatch.setattr(correction, "_BATCH", 7)
    typed = "the adress is here\n" * 9 + "```\n" + "teh wrod\n" * 9 + "```\n" + "the mesage " * 20
    assert english.fix(typed) == typed.replace("the adress", "the address").replace("mesage", "message")
