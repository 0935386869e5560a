"""What the formats share: masking parts of a text, and the markup that any paragraph may hold.

Masking keeps the length of the text, so an offset in the masked text is also one in the original. A masked character
becomes `HIDDEN`, or `ATTACHED` if a word that touches it is not prose either, as in `categor{suffix}`. Names, paths and
numbers within a line are left to the tokenizer.

Every text starts and ends with a line break. So a pattern can start with a literal, which is much faster than `^`.
"""

import re
from collections.abc import Iterable
from itertools import accumulate

HIDDEN, ATTACHED = "\0", "_"
Span = tuple[int, int]

FENCE = r"\n[ \t>\ufeff]*+(`{3,}+(?![^\n]*`)|~{3,}+(?= ?\n?[ \t]*+\S)).*+(?:\n(?![ \t>]*+\1).*+)*+(?:\n[ \t>]*+\1)?"
DOCTEST = r">>>(?:.*\n(?![ \t\0]*+\n))*+.*"  # Includes the output that follows.
HTML_COMMENT = r"(?s)<!--.*?(?:-->|\Z)"
STATEMENT = (
    r"\n[ \t]*+(?:(?:>>>|\$) |\.\. [\w:-]+?::"
    r"|(?:from [\w.]++ )?import [\w.*]++(?:(?:,| as) [\w.]++)*+;?[ \t]*+(?=\n|\Z)"
    r"|(?:(?:let|var|const) )?[\w.]++ [-+:]?= |(?:def|class|function) \w++[(:])[^\n#]*+"
)
TEMPLATE_TAG = r"(?s)\{(?:\{.{0,2000}?\}|%.{0,2000}?%)\}"  # As in Jinja, Liquid and Hugo.
TAG_IN_WORD = r"<(?<=\w<)/?(?:[abiu]|em|strong|span|mark|wbr)\b[^<>]{0,500}+>(?=\w)"  # <b>Q</b>uality

_CODE_ELEMENT = r"<(?i:(script|style|code|pre|kbd|samp|var|tt|c))[ >](?s:.*?)(?:</(?i:\1)>|\Z)"
_CODE_SPAN = r"(`(?<!``)`*+)(?:[^`\n]{1,300}+|\n(?![ \t]*+(?:\n|[-*+#] ))|(?!\1)`++){1,7}+\1\w*+"
_QUOTED_CODE = r"`[^\s`']{1,80}+'"  # The GNU way to quote a `name'.
_TAG = r"</?[A-Za-z][^<>]{0,500}+>"
_CALL = r"\((?<=\w\()[^()\n]{0,200}+\)"
_LINK_TARGET = r"""\](?:\( *+(?:<[^<>\n]{1,500}+>|[^\s()]{1,500}+) *+(?:\)|(?=["']))|\[[^\[\]]{1,200}+\])\w*+"""
_LINK_DEFINITION = r"\n[ \t>]*+\[[^\]\n]{1,200}+\]:(?<!\d\]:)[ \t]*+(?:\n[ \t]*+)?\S++"
_PARTS_OF_WORDS = (
    r"\{[^{}\n]{0,200}+\}",  # A placeholder.
    r"%\(\w{1,200}+\)",
    r"://\S++",
    r"www\.\S++",
    r"&#?\w{1,30}+;",
    r"::(?<=\w::)(?=\w)",
    r"-th\b",
    r"-(?<=\w-) ?\n[ \t]*+\w",  # A word that is hyphenated at the margin.
    r"\xad ?\n[ \t]*+\w",
    r"in['’](?!\w)",  # goin'
    r"\*(?<=\w\*)\*{0,2}+(?:\\ )?(?=\w)",  # **S**tructured
    r"\)(?<=\w\))(?=\w)",  # (s)tructured
    r"\](?<=\w\])(?=\w)",
    r"\|(?<=\w\|)(?=\w)",  # read|write
)


def hide(text: str, *patterns: str, fill: str = HIDDEN) -> str:
    for pattern in patterns:
        text = re.sub(pattern, lambda found: filled(found[0], fill), text)
    return text


def filled(text: str, fill: str = HIDDEN) -> str:
    """The text with every character replaced. Line breaks stay, for the patterns that come later."""
    return "\n".join([fill * len(line) for line in text.split("\n")]) if "\n" in text else fill * len(text)


def hide_spans(text: str, spans: Iterable[Span]) -> str:
    """Masks the spans, which must be in order of their starts. They may overlap."""
    parts: list[str] = []
    done = 0
    for start, stop in spans:
        if stop > done:
            parts += text[done:start], filled(text[max(start, done) : stop])
            done = stop
    return "".join([*parts, text[done:]])


def keep_spans(text: str, spans: list[Span]) -> str:
    """Hides everything but these spans, which must be in order and must not overlap."""
    bounds = [0, *(offset for span in spans for offset in span), len(text)]
    return hide_spans(text, zip(bounds[::2], bounds[1::2], strict=True))


def line_offsets(text: str) -> list[int]:
    """Where each line starts, and then one past the end of the text."""
    return list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))


def mask_inline(text: str) -> str:
    """Masks the code, tags, links and placeholders that any format may have within a paragraph."""
    text = hide(hide(text, _CODE_ELEMENT, _CODE_SPAN, _QUOTED_CODE), TAG_IN_WORD, fill=ATTACHED)
    text = hide(text, _TAG, _LINK_DEFINITION, _LINK_TARGET)
    return hide(text, _CALL, *_PARTS_OF_WORDS, fill=ATTACHED)


def without_underscores(text: str) -> str:
    """Turns _emphasis_ into *emphasis*, which the tokenizer doesn't take for a name in code."""
    return re.sub(r"_(?<![^\s(]_)([A-Za-z][A-Za-z ,']{0,200}+)_(?!\w)", r"*\1*", text)
