import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

import pusu
from pusu.display.blocks import Chart
from pusu.display.pictures import as_svg, save_picture
from pusu.report.rate_chart import rate_chart

SVG = "{http://www.w3.org/2000/svg}"


def bars(*names):
    def draw(axes):
        axes.barh(range(len(names)), range(1, len(names) + 1))
        axes.set_yticks(range(len(names)), names)

    return Chart("Some bars", draw, title="Bars")


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_a_chart_ignores_the_users_settings_and_leaves_them_alone():
    svg = as_svg(bars("a", "b"))
    assert svg.startswith("<svg") and "Noto Sans CJK SC" in svg and "DejaVu" not in svg
    with matplotlib.rc_context({"font.size": 31, "text.usetex": True}):
        assert as_svg(bars("a", "b")) == svg and matplotlib.rcParams["font.size"] == 31


def test_users_text_stays_text(tmp_path):
    names = "<script>x</script>", '<a id="b" c="url(#d)">', "R&D", "鲑鱼", "$5 to $9", r"$\\x$"
    chart = bars(*names, "nul\x00 \x1b")
    assert set(names) <= set(texts(as_svg(chart)))
    assert "<script" not in as_svg(chart)
    save_picture(chart, tmp_path / "odd.png")


def test_charts_on_one_page_keep_their_own_ids():
    first, second = as_svg(bars("a")), as_svg(bars("a", "b"))
    ids = [set(re.findall(r' id="([^"]+)"', svg)) for svg in (first, second)]
    assert ids[0] and not ids[0] & ids[1]
    assert set(re.findall(r"""(?:url\(|href=")#([^)"]+)""", first)) == ids[0]


def test_a_character_that_no_font_has_is_warned_of_in_a_png(tmp_path):
    with pytest.warns(pusu.PusuWarning, match="drawn as boxes"):
        save_picture(bars("\U00013000"), tmp_path / "a.png")


def test_a_picture_is_drawn_under_a_cap_on_address_space(tmp_path):
    line = 'ulimit -v 12000000 && exec "$0" -m pusu rate --hits 1 --trials 3 --plot urn.png'
    subprocess.run(["sh", "-c", line, sys.executable], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "urn.png").read_bytes().startswith(b"\x89PNG")


def test_chinese_is_drawn_as_characters_not_as_boxes(tmp_path):
    if not shutil.which("fc-list") or not subprocess.run(["fc-list", ":lang=zh"], capture_output=True).stdout:
        pytest.skip("needs a Chinese font, such as fonts-noto-cjk")
    for name in "鲑鱼", "黑鲈":
        save_picture(bars(name), tmp_path / f"{name}.png")
    assert (tmp_path / "鲑鱼.png").read_bytes() != (tmp_path / "黑鲈.png").read_bytes()


def test_rate_plots_to_svg_and_png(command, tmp_path):
    assert command("rate", "--hits", 1, "--trials", 3, "--plot", "urn.PNG", "--json").json["mean"] == 0.4
    assert (tmp_path / "urn.PNG").read_bytes().startswith(b"\x89PNG")
    pusu.plot_rate(pusu.rate(1, 3), "urn.svg")
    assert {"1 hit in 3 draws", "prior", "posterior", "central 95%", "mean"} <= set(
        texts((tmp_path / "urn.svg").read_bytes())
    )


@pytest.mark.parametrize(("path", "reason"), [("urn.jpg", ".svg or .png"), ("nowhere/urn.svg", "can't write")])
def test_a_picture_that_cannot_be_written_leaves_nothing(command, tmp_path, path, reason):
    refused = command("rate", "--hits", 1, "--trials", 3, "--plot", path, code=2)
    assert reason in refused.err and not refused.out and not list(tmp_path.iterdir())


def test_without_the_extra_the_way_to_install_it_is_given(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "pusu.display.pictures")
    assert 'pip install ".[report]"' in command("rate", "--hits", 1, "--trials", 3, "--plot", "a.svg", code=2).err


def test_the_bars_of_an_urn_are_its_prior_and_posterior():
    rate_chart(pusu.rate(1, 3, population=5)).draw(axes := Figure().subplots())
    drawn = {each.get_label(): list(each.datavalues) for each in axes.containers}
    assert drawn == {"prior": pytest.approx([1 / 6] * 6), "posterior": pytest.approx([0, 0.4, 0.4, 0.2, 0, 0])}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"hits": 0, "trials": 0, "prior": (0.5, 0.5)},
        {"hits": 0, "trials": 3, "prior": (0.001, 0.001)},
        {"hits": 10**12, "trials": 10**12, "prior": (0.001, 0.001)},
        {"hits": 3 * 10**11, "trials": 10**12},
        {"hits": 1, "trials": 1, "population": 1},
        {"hits": 400, "trials": 900, "population": 900},
        {"hits": 10, "trials": 300, "population": 20_000, "prior": (2, 8)},
    ],
    ids=str,
)
def test_extreme_rates_are_drawn_with_finite_numbers(options):
    svg = as_svg(rate_chart(pusu.rate(**options)))
    assert "posterior" in texts(svg) and not re.search("(?i)nan|inf", svg)
