"""Renders a chart as SVG or PNG, with Matplotlib. It needs no display, and ignores the user's Matplotlib settings."""

import io
import re
import threading
import warnings
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from pusu.base.errors import PusuError, needs_extra, warn
from pusu.base.files import PathLike, atomic_write
from pusu.base.translation import tr
from pusu.display.blocks import GREY, INK, Chart

with needs_extra("report", tr("drawing a chart")):
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.font_manager import fontManager

POINTS_PER_INCH = 72  # At this resolution a point is a pixel, so sizes here are those on a page.
PNG_SCALE = 2
# An SVG file keeps its text as text, and whatever shows it picks from these fonts.
SVG_FONTS = "Helvetica, Arial, 'Liberation Sans', 'PingFang SC', 'Noto Sans CJK SC', 'Microsoft YaHei', sans-serif"
# A PNG file is drawn with those of these that are installed. The first comes with Matplotlib, and has no Chinese.
PNG_FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "SimHei",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
)
_STYLE: dict[str, Any] = {
    "font.size": 12,
    "text.color": INK,
    "text.parse_math": False,  # A value may be "$5 to $9".
    "axes.edgecolor": GREY,
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.unicode_minus": False,
    "grid.color": "#e6e9ec",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 2,
    "svg.fonttype": "none",
    "svg.hashsalt": "pusu",  # So that one chart always gives the same bytes.
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_lock = threading.Lock()  # Matplotlib's settings are global.


def save_picture(chart: Chart, path: PathLike) -> None:
    """Writes a .svg or .png file, as the name says, atomically."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".svg", ".png"):
        message = tr('can\'t tell the image format from the name "{path}". End it with .svg or .png.', path=path)
        raise PusuError(message)
    picture = as_svg(chart).encode() if suffix == ".svg" else _as_png(chart)
    with atomic_write(path) as file:
        file.write(picture)


def as_svg(chart: Chart) -> str:
    """An `<svg>` element that can stand in a page beside others. Users' text in it is escaped."""
    picture, _ = _render(chart, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = _NOT_XML.sub("\ufffd", picture.decode())
    prefix = f"chart-{zlib.crc32(picture):08x}-"

    def adapted(tag: re.Match[str]) -> str:
        """Makes a tag's ids unique to this chart, and removes the fonts that Matplotlib named in it."""
        markup = re.sub(r'^<g id="[^"]*"', "<g", tag[0])
        markup = re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}", markup)
        return re.sub(r'; font-family: [^;"]*', "", markup)

    svg = re.sub("<[^>]*>", adapted, svg[svg.index("<svg") :])
    return re.sub(
        r'width="([\d.]+)pt" height="([\d.]+)pt"', rf'width="\1" height="\2" font-family="{SVG_FONTS}"', svg, count=1
    )


def _as_png(chart: Chart) -> bytes:
    picture, lacks_glyphs = _render(chart, format="png", dpi=PNG_SCALE * POINTS_PER_INCH)
    if lacks_glyphs:
        warn(
            tr(
                "no installed font has some of the picture's characters, so they are drawn as boxes. "
                "Save it as .svg, or install a font such as Noto Sans CJK."
            )
        )
    return picture


def _render(chart: Chart, **options: Any) -> tuple[bytes, bool]:
    """The picture, and whether the fonts lacked any of its characters."""
    settings = _STYLE | {"font.family": _installed_fonts()}
    with _lock, style.context(["default", settings]), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        width, height = chart.size
        figure = Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), POINTS_PER_INCH)
        axes = figure.subplots()
        chart.draw(axes)
        if chart.title:  # The picture grows to hold its titles and labels.
            start = {"xy": (0, 1), "xycoords": "axes fraction", "textcoords": "offset points"}
            axes.annotate(chart.title, xytext=(0, 54), fontsize=16, **start)  # type: ignore[arg-type]
            axes.annotate(chart.description, xytext=(0, 34), color=GREY, **start)  # type: ignore[arg-type]
            options |= {"bbox_inches": "tight", "pad_inches": 0.2}
        else:  # Fixed margins take half the time of a measured layout.
            left = 56 if len(axes.get_yticks()) else 24
            bottom = 42 if axes.get_xlabel() else 24
            figure.subplots_adjust(left / width, bottom / height, 1 - 20 / width, 1 - 8 / height)
        figure.savefig(file := io.BytesIO(), **options)
    return file.getvalue(), any("Glyph" in str(each.message) for each in caught)


@cache
def _installed_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [name for name in PNG_FONTS if name in installed]
