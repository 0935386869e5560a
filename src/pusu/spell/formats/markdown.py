"""Markdown, by the CommonMark parser markdown-it-py, with the extensions that documentation sites add.

The parser takes longer than all the rest of a check. So a file is first masked with patterns alone, by `mask_quickly`,
and is parsed only for a wrong word that is indented, or that `fix` is about to change.
"""

import re
from functools import cache
from typing import Any

from pusu.spell.formats.masking import (
    FENCE,
    HTML_COMMENT,
    STATEMENT,
    TEMPLATE_TAG,
    Span,
    filled,
    hide,
    keep_spans,
    line_offsets,
    mask_inline,
    without_underscores,
)
from pusu.spell.formats.restructured_text import ADMONITIONS

_MAX_NESTING = 200  # A list and its item are two levels. The parser stops at this depth, and the rest is not read.
_FRONT_MATTER = r"(?s)\A\n++(---|\+\+\+) ?\n.*?\n\1(?=\s)"
_LIST_OR_INDENTED_CODE = (
    r"\n(?:(?P<list> {0,3}+(?:[-+*]|\d++[.)])[ \t].*(?:\n.++|(?:\n[ \t]*+(?=\n))++\n[ \t\0].*)*+)"
    r"| ?\n(?: {4}|\t).*(?:\n(?: {4}|\t).*| ?\n(?= ?\n))*+)"
)
_ADMONITION = rf"(\n[ \t]*+(`{{3,}}+)\{{(?:{ADMONITIONS})\}}.*+)((?:\n(?![ \t]*+\2).*+)*+)((?:\n.*+)?)"  # In MyST.
_MATH = r"\$\$[^$]{1,2000}+\$\$|\$(?!\s)[^$\n`]{1,200}+(?<!\s)\$(?!\w)"
_MATH_ENVIRONMENT = r"(?s)\\begin\{(\w++\*?)\}.*?(?:\\end\{\1\}|\Z)"
# Jekyll's {% highlight %} and Hugo's {{< highlight >}}, with the code up to their ends.
_TEMPLATE_CODE = r"(?s)\{[{%][<%-]? *+(highlight|code\w*+|raw|mermaid)\b.*?(?:\{[{%][<%-]? *+(?:/|end) *+\1|\Z)"
_EXTENSION_LINE = r"\n[ \t]*+(?::::|!!!|\?\?\?|\([\w-]++\)=).*"
_LINK_LABEL = r"\[[^\[\]\0]{1,200}+\](?!\()"


def mask(text: str) -> str:
    text = hide(text, _FRONT_MATTER)
    return mask_quickly(keep_spans(text, _prose_blocks(text)))


def mask_quickly(text: str) -> str:
    """Masks by patterns alone. This misses some code, such as a block that is indented within a list."""
    text = re.sub(_ADMONITION, lambda found: filled(found[1]) + found[3] + filled(found[4]), text)
    text = hide(text, _FRONT_MATTER, FENCE)  # This also finds a fence inside HTML, which CommonMark doesn't.
    text = re.sub(_LIST_OR_INDENTED_CODE, lambda found: found[0] if found["list"] else filled(found[0]), text)
    text = hide(text, HTML_COMMENT, _TEMPLATE_CODE, TEMPLATE_TAG, _MATH, _MATH_ENVIRONMENT)
    text = hide(mask_inline(hide(text, _EXTENSION_LINE, STATEMENT)), _LINK_LABEL)
    return without_underscores(text)


def _prose_blocks(text: str) -> list[Span]:
    offsets, lines = line_offsets(text), []
    for token in _parser().parse(text):
        if token.type in ("inline", "html_block"):
            lines.append(token.map)
        elif token.type == "fence" and re.match(rf"\{{(?:{ADMONITIONS})\}}", token.info):  # MyST's ```{note}
            lines.append((token.map[0] + 1, token.map[1] - 1))
    return [(offsets[first], offsets[last] - 1) for first, last in lines if first < last]


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    # Inline tokens have no offsets, so they are of no use here.
    return MarkdownIt(options_update={"maxNesting": _MAX_NESTING}).disable(["inline", "text_join"])
