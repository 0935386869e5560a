import dataclasses
import doctest
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pusu
from pusu.reasoning import rule

TROUSERS = "--prior", "Boy=60%,Girl=0.4", "--likelihood", "Boy=1,Girl=1/2"
EVEN = {"a": "1/2", "b": "1/2"}
chances = st.fractions(Fraction(1, 1000), Fraction(999, 1000), max_denominator=1000)


def test_trousers_as_a_table_and_as_head_counts(command):
    assert command("bayes", *TROUSERS).out.splitlines() == [
        "hypothesis  prior  likelihood  joint  posterior",
        "Boy           3/5           1    3/5        3/4  75%",
        "Girl          2/5         1/2    1/5        1/4  25%",
        "evidence                         4/5",
        "",
        "joint = prior × likelihood, evidence = sum of the joints, posterior = joint ÷ evidence",
        "",
        "Of 1,000 cases, 800 would show the observation:",
        "  600 of the 600 that are Boy (75% of the 800)",
        "  200 of the 400 that are Girl (25% of the 800)",
    ]


def test_json_has_the_fields_of_the_result(command):
    got = command("bayes", *TROUSERS, "--json").json
    assert list(got) == [field.name for field in dataclasses.fields(pusu.Inference) if field.name != "_lang"]
    assert (got["evidence"], got["posterior"]) == (0.8, {"Boy": 0.75, "Girl": 0.25})
    assert got["exact"] == {
        "joint": {"Boy": "3/5", "Girl": "1/5"},
        "evidence": "4/5",
        "posterior": {"Boy": "3/4", "Girl": "1/4"},
    }


def test_two_words_of_spam_in_chinese_with_full_width_punctuation(command):
    words = "--likelihood", "垃圾＝１５０／10,000、正常＝10/50，000", "--likelihood", "正常 = 0。0005； 垃圾 = 2%；"
    arguments = "bayes", "--prior", "垃圾＝３０％，正常＝０．７", *words
    exact = command(*arguments, "--json").json["exact"]
    assert exact["joint"] == {"垃圾": "9/100000", "正常": "7/100000000"}
    assert exact["posterior"]["垃圾"] == "9000/9007"
    assert "Of 100,000,000 cases, 9,007 would show both observations:" in command(*arguments).out


def test_a_name_ends_at_the_last_equals_sign_and_the_prior_may_come_in_parts(command):
    priors = "--prior", "<=50K=0.75", "--prior", "Y=-1=0.25"
    got = command("bayes", *priors, "--likelihood", "Y=-1=1,<=50K=1/3", "--json").json
    assert got["posterior"] == {"<=50K": 0.5, "Y=-1": 0.5}


@given(chances, st.lists(st.tuples(chances, chances), min_size=2, max_size=6))
def test_observations_at_once_or_one_by_one_give_the_same(share, pairs):
    belief = prior = {"a": share, "b": 1 - share}
    observations = [{"a": a, "b": b} for a, b in pairs]
    for observation in observations:
        belief = pusu.bayes(belief, observation).posterior
    assert pusu.bayes(prior, *observations).posterior == belief
    assert sum(belief.values()) == 1


def test_which_coin_agrees_with_the_binomial_distribution():
    coins, prior = [0.2, 0.5, 0.9], np.array([0.1, 0.6, 0.3])
    tosses = [{p: p for p in coins}] * 7 + [{p: 1 - Fraction(str(p)) for p in coins}] * 3
    result = pusu.bayes(pd.Series(prior, coins), *tosses)
    joint = prior * stats.binom.pmf(7, 10, coins)
    assert list(map(float, result.posterior.values())) == pytest.approx(joint / joint.sum())
    assert "10 likelihoods" in str(result) and "all 10 observations" in str(result)


@pytest.mark.parametrize("quarter", [0.25, np.float32(0.25), Decimal("0.25"), " 25 %", ".25", "2.5e-1", "0.5 / 2"])
def test_ways_to_write_a_quarter(quarter):
    assert pusu.bayes(EVEN, {"a": quarter, "b": 1}).likelihoods[0]["a"] == Fraction(1, 4)


def test_floats_mean_what_was_typed():
    thirds = dict.fromkeys("abc", 1 / 3)
    assert pusu.bayes(thirds, {"a": 0.1, "b": 1e-30, "c": 0}).joint["a"] == Fraction(1, 30)
    assert sum(pusu.bayes({"a": 0.9999, "b": 1 - 0.9999}, EVEN).prior.values()) == 1


@pytest.mark.parametrize(
    ("prior", "likelihood", "sentence"),
    [
        (dict.fromkeys("abc", "1/3"), {"a": "1/2", "b": 1, "c": 0}, "Of 600 cases, 300 would"),
        ({"a": "1.23%", "b": "98.77%"}, {"a": "0.9871", "b": "0.0513"}, "about 121 of the 123 that are a"),
        (EVEN, {"a": 1, "b": "1e-30"}, "fewer than 1 of the 500 that are b (<0.01% of the 500)"),
    ],
)
def test_head_counts_are_whole_or_say_that_they_are_not(prior, likelihood, sentence):
    assert sentence in str(pusu.bayes(prior, likelihood))


def test_numbers_too_small_for_a_float_stay_exact():
    result = pusu.bayes(EVEN, {"a": "1e-999", "b": "3e-999"})
    assert result.posterior["a"] == Fraction(1, 4)
    assert "≈2e-999" in str(result) and "cases" not in str(result)


@pytest.mark.parametrize(
    ("prior", "likelihood", "reason"),
    [
        ("a=0.5,b=0.5", "a=1.5,b=1", 'the likelihood of "a" is 1.5, but a probability is from 0 to 1'),
        ("a=-0.5,b=0.5", "a=1,b=1", "from 0 to 1"),
        ("a=60,b=40", "a=1,b=1", "write 60%"),
        ("a=0.33,b=0.66", "a=1,b=1", "adds up to 99%"),
        ("a=0.6,b=0.6", "a=1,b=1", "adds up to 6/5"),
        ("", "a=1", "adds up to 0%"),
        ("a=0,5,b=0,5", "a=1,b=1", '"0,5", which is not a number'),
        ("a=0,500,b=0,500", "a=1,b=1", "a decimal with a point"),
        ("a=nan,b=1", "a=1,b=1", "not a number"),
        ("a=1/10²,b=1", "a=1,b=1", "not a number"),
        ("a=1/0,b=1", "a=1,b=1", "divides by zero"),
        ("a=1,b=0", "a=1e-999999999,b=1", "from -999 to 999"),
        ("a=1,b=0", "a=0." + "1" * 5000, "the limit is 100"),
        ("Boy=1,Girl=0", "boy=1,Girl=1", 'Did you mean "Boy"?'),
        ("a=1,b=0", "a=1", "leaves out b"),
        ("a=1,b=0", "a=0,b=1", "impossible under every hypothesis"),
        ("a=1,a=0", "a=1", '"a" twice'),
        ("0.6,0.4", "a=1", "not HYPOTHESIS=PROBABILITY"),
    ],
    ids=lambda text: text[:24],
)
def test_refusals(command, prior, likelihood, reason):
    refused = command("bayes", "--prior", prior, "--likelihood", likelihood, code=2)
    assert reason in refused.err and refused.err.count("\n") == 1 and not refused.out


def test_fractions_may_not_grow_without_end():
    with pytest.raises(pusu.PusuError, match="4,000 digits"):
        pusu.bayes(EVEN, *[{"a": "1e-999", "b": 1}] * 1000)


def test_a_list_of_likelihoods_is_refused_with_the_right_call():
    with pytest.raises(pusu.PusuError, match="one more dict for each"):
        pusu.bayes(EVEN, [EVEN, EVEN])


def test_names_stay_text_in_a_notebook_and_in_a_terminal():
    name = "<b>\x1b[2J\n"
    result = pusu.bayes({name: 1}, {name: 1})
    assert "<table" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert str(result).count(r"<b>\x1b[2J\n") == 2


def test_the_docstring_example():
    assert tuple(doctest.testmod(rule)) == (0, 1)
