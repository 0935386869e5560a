"""Renders blocks as HTML, for a notebook, the report and the server's page. Jinja2 escapes all text."""

import re
from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pusu.base.formatting import printable, width
from pusu.base.translation import LANGUAGES, current_language, tr
from pusu.display.blocks import BLUE, ORANGE, Block, Chart, Shaded, Table

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"  # A page runs no script and fetches nothing.
_RANGE = re.compile(r"[<≥\[]?-?\d.{0,17}")  # Such as "10 to <20", which is kept on one line.
_BREAKABLE = re.compile(r"[_./](?=[^\W\d]{3})|[^\W_\u3000-\u9fff]{16}(?=[^\W_]{4})")


def notebook_cell(blocks: Iterable[Block]) -> str:
    return render("notebook.html", blocks=list(blocks))


def render(template: str, **values: object) -> str:
    """Fills in a file of `templates/`."""
    return _environment().get_template(template).render(lang=LANGUAGES[current_language()], **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("pusu.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"text": _text, "svg": _svg, "heat_map_classes": _heat_map_classes}
    environment.filters["type"] = lambda value: type(value).__name__
    environment.tests["range_name"] = lambda value: isinstance(value, str) and bool(_RANGE.fullmatch(value))
    environment.globals |= {"BLUE": BLUE, "ORANGE": ORANGE, "POLICY": POLICY, "comma": lambda: tr(", ")}
    return environment


def _text(value: object) -> Markup:
    """Escapes a value as one line of HTML, with optional line breaks inside long names such as a_long_column_name."""
    pieces = _BREAKABLE.sub("\\g<0>\0", printable(re.sub(r"\s+", " ", str(value)))).split("\0")
    return Markup("<wbr>").join(pieces)


def _svg(chart: Chart) -> Markup:
    from pusu.display.pictures import as_svg

    return Markup(as_svg(chart))


def _heat_map_classes(table: Table) -> str:
    """The CSS classes of a heat map, or "" for an ordinary table.

    Long headings are written vertically: always with "vertical", and only in a narrow card with "steep".
    """
    if not table.rows or not isinstance(table.rows[0][-1], Shaded):
        return ""
    columns = table.header[1:]
    room = len(columns) * max((width(word) for each in columns for word in str(each).split()), default=0)
    return (
        "matrix " + ("dense" if len(columns) > 6 else "full") + (" vertical" if room > 44 else " steep" * (room > 28))
    )
