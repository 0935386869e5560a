import dataclasses
import doctest
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pusu
from pusu.reasoning import proportion

counts = st.integers(0, 40)
priors = st.tuples(*[st.sampled_from([0.5, 1, 2, 7.25])] * 2)


def test_one_black_ball_in_three(command):
    assert command("rate", "--hits", 1, "--trials", 3).out.splitlines() == [
        "1 hit in 3 draws, with the flat prior Beta(1, 1).",
        "posterior = Beta(a + hits, b + misses) = Beta(1 + 1, 1 + 2) = Beta(2, 3)",
        "",
        "                           proportion  exactly",
        "mean                              40%      2/5",
        "mode (the likeliest)           33.33%      1/3",
        "central 95% interval  6.76% to 80.59%",
        "chance of a hit next              40%      2/5",
    ]


def test_an_urn_of_five(command):
    arguments = "rate", "--hits", 1, "--trials", 3, "--population", 5
    got = command(*arguments, "--json").json
    assert list(got) == [field.name for field in dataclasses.fields(pusu.Rate) if field.name != "_lang"]
    assert got["posterior"] == {"0": 0, "1": 0.4, "2": 0.4, "3": 0.2, "4": 0, "5": 0}
    assert got["exact"] == {
        "mean": "9/25",
        "mode": "1/5",
        "next_hit": "2/5",
        "posterior": {"0": "0", "1": "2/5", "2": "2/5", "3": "1/5", "4": "0", "5": "0"},
    }
    shown = command(*arguments).out
    assert "1 or 2" in shown and "1/5  20%" in shown


@given(counts, counts, priors)
def test_the_posterior_is_scipys_beta(hits, misses, prior):
    result, beta = pusu.rate(hits, hits + misses, prior=prior), stats.beta(prior[0] + hits, prior[1] + misses)
    assert [result.mean, result.next_hit] == pytest.approx([beta.mean()] * 2)
    assert beta.cdf(result.interval) == pytest.approx([0.025, 0.975])
    if result.mode is not None:
        grid = np.linspace(0, 1, 2001)
        assert result.mode == pytest.approx(grid[beta.pdf(grid).argmax()], abs=1e-3)


def assert_follows_the_hypergeometric(hits, trials, population, prior):
    result, held = pusu.rate(hits, trials, prior=prior, population=population), np.arange(population + 1)
    log_joint = stats.betabinom.logpmf(held, population, *prior) + stats.hypergeom.logpmf(
        hits, population, held, trials
    )
    joint = np.exp(log_joint - log_joint.max())
    wanted = joint / joint.sum()
    np.testing.assert_allclose(list(result.posterior.values()), wanted, rtol=1e-6, atol=1e-200)
    assert result.mean == pytest.approx(wanted @ held / population)
    assert result.next_hit == pytest.approx(wanted @ (held - hits) / (population - trials))
    assert round(result.mode * population) == np.flatnonzero(wanted > wanted.max() * (1 - 1e-9))[0]
    ends = np.searchsorted(wanted.cumsum(), [0.025 - 1e-12, 0.975 - 1e-12])
    assert result.interval == pytest.approx(ends / population)
    return result


@given(counts, st.integers(1, 40), st.integers(1, 40), priors)
def test_a_finite_urn_is_the_prior_times_scipys_hypergeometric(hits, misses, left, prior):
    result = assert_follows_the_hypergeometric(hits, hits + misses, hits + misses + left, prior)
    assert sum(map(Fraction, result.exact["posterior"].values())) == 1


def test_a_large_urn_has_the_same_answers_without_the_fractions():
    result = assert_follows_the_hypergeometric(1_700, 5_000, 20_000, (0.5, 0.5))
    assert result.exact["posterior"] is None and result.exact["next_hit"] == "3401/10002"


@pytest.mark.parametrize(("hits", "trials"), [(0, 0), (500, 1_000), (10, 1_500)])
def test_an_urn_of_3000_has_its_fractions(hits, trials):
    fractions = [Fraction(each) for each in pusu.rate(hits, trials, population=3_000).exact["posterior"].values()]
    expected = stats.betabinom.pmf(np.arange(3_001) - hits, 3_000 - trials, hits + 1, trials - hits + 1)
    assert sum(fractions) == 1
    assert list(map(float, fractions)) == pytest.approx(expected, rel=1e-8, abs=1e-200)


def test_an_emptied_urn_is_known():
    result = pusu.rate(2, 5, population=5)
    assert (result.mean, result.mode, result.interval, result.next_hit) == (0.4, 0.4, (0.4, 0.4), None)
    assert "100%" in str(result)


@pytest.mark.parametrize("prior", [(1, 1), (0.5, 0.5)])
@pytest.mark.parametrize("population", [None, 4])
def test_no_draws_leave_the_prior(prior, population):
    result = pusu.rate(0, 0, prior=prior, population=population)
    assert (result.mean, result.mode) == (0.5, None)
    assert "none" in str(result) and "<table" in result._repr_html_()


def test_the_most_trials_agree_with_the_normal_curve():
    result = pusu.rate(3 * 10**11, 10**12)
    assert result.interval == pytest.approx(stats.norm(0.3, (0.21 / 1e12) ** 0.5).interval(0.95), abs=1e-10)
    assert "29.99991% to 30.00009%" in str(result)


def test_counts_as_people_type_them(command):
    got = command("rate", "--hits", "１２", "--trials", "1,000", "--prior", "1/2，０．５", "--json").json
    assert (got["hits"], got["trials"], got["prior"]) == (12, 1000, [0.5, 0.5])
    assert pusu.rate(np.int64(1), 3.0) == pusu.rate(1, 3)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--hits 4 --trials 3", "hits is 4 but trials is only 3"),
        ("--hits -1 --trials 3", "0 or more"),
        ("--hits 0.4 --trials 3", "a whole number"),
        ("--hits 1 --trials 1e13", "the limit is 1,000,000,000,000"),
        ("--hits 1 --trials 1e999999999", "exponent"),
        ("--hits 1 --trials 3 --population 2", "without replacement"),
        ("--hits 0 --trials 0 --population 0", "population is 0"),
        ("--hits 1 --trials 3 --population 1000001", "the limit is 1,000,000. Leave out --population"),
        ("--hits 1 --trials 3 --prior 0.3", "two numbers"),
        ("--hits 1 --trials 3 --prior 0,0", "from 0.001"),
        ("--hits 1 --trials 3 --prior 1,x", "the prior's b"),
    ],
)
def test_refusals(command, arguments, reason):
    refused = command("rate", *arguments.split(), code=2)
    assert reason in refused.err and refused.err.count("\n") == 1 and not refused.out


def test_the_docstring_example():
    assert tuple(doctest.testmod(proportion)) == (0, 1)
