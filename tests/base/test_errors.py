import pytest

from pusu import PusuError, PusuWarning
from pusu.base.errors import did_you_mean, listed, needs_extra, note


def test_a_warning_points_at_the_users_line():
    inside_pusu = {"__name__": "pusu.somewhere", "note": note}
    exec("def work(): note('assumed')", inside_pusu)
    with pytest.warns(PusuWarning, match="assumed") as caught:
        inside_pusu["work"]()
    assert caught[0].filename == __file__


def test_a_long_list_is_cut_short():
    assert listed(["a", 2]) == "a, 2"
    assert listed(range(1203), most=3) == "0, 1, 2 and 1,200 more"


def test_the_closest_choice_is_offered_in_its_own_spelling():
    assert did_you_mean("CHRUN", ["region", "Churn"]) == ' Did you mean "Churn"?'
    assert did_you_mean("weight", ["plan", "Churn"]) == ""


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(ValueError) as refusal, needs_extra("sklearn", "a chart"):
        import not_installed_anywhere  # noqa: F401
    assert isinstance(refusal.value, PusuError) and isinstance(refusal.value, ImportError)
    assert 'Run: python -m pip install "scikit-learn>=' in str(refusal.value) and "dask" not in str(refusal.value)
    assert str(refusal.value).startswith("a chart needs the package not_installed_anywhere")
    assert str(refusal.value).endswith('pip install ".[sklearn]"')
