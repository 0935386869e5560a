"""What a reader sees of an HTML part: its text and its links, without the elements that are styled to be invisible.

A browser's parser, such as selectolax, takes time in the square of the depth of nesting: 3 seconds for 200 kB of
`<div>`, which anyone can send. It would also leave the styles, which are most of this file, to be worked out here.
"""

import html
import re
from functools import lru_cache
from typing import NamedTuple

_COMMENT_OR_RAW_TEXT = re.compile(r"<!--(?:-?>|.*?(?:--!?>|\Z))|<(style|script)\b(.*?)(?:</\1[^<>]*>|\Z)", re.I | re.S)
_TAG = re.compile(r"""<([a-zA-Z/!?][^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*+)>?""")
_TAG_NAME = re.compile(r"^/?([^\s/]*)")
_RELEVANT_ATTRIBUTE = re.compile(r"style|color|text|background|hidden|src")
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+(?:"([^"]*)"|'([^']*)'|(\S*)))?""")
_LONG_ENTITY = re.compile(r"&#0*([0-9]{1,8})[0-9]*")
_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))\s*([a-z%]*)")
_PIXELS = {"pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}

# These leave no gap in the text, and spam splits words with them.
_INLINE = {"a", "b", "big", "em", "font", "i", "s", "small", "span", "strong", "sub", "sup", "u", "wbr"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_NEVER_SHOWN = {"title", "template"}
_CLOSED_BY_SIBLING = {"a", "p", "li", "td", "th", "tr"}

Declarations = tuple[tuple[str, str], ...]  # CSS properties and their values.


class Page(NamedTuple):
    text: str
    links: list[tuple[str, str]]  # The target and the text of each.
    images: list[str]
    tags: list[str]  # The distinct names.
    hidden_length: int


class _Style(NamedTuple):
    """What an element passes on to its children."""

    removed: bool = False  # No child can undo this, as it can the others.
    invisible: bool = False
    tiny: bool = False
    colour: str = "#000000"
    background: str = "#ffffff"
    shows_text: bool = True


class _Tag(NamedTuple):
    name: str
    is_end: bool
    url: str
    css: Declarations  # From its attributes, the style sheets and its own style, in rising order of precedence.


def render(markup: str) -> Page:
    pieces = _COMMENT_OR_RAW_TEXT.split(markup)
    raw_texts = zip(pieces[1::3], pieces[2::3], strict=True)
    rules = _rules("".join(text.partition(">")[2] for name, text in raw_texts if name and name.lower() == "style"))
    pieces = _TAG.split("".join(pieces[::3]) + "</a>")
    parsed = {source: _parse_tag(source, rules) for source in set(pieces[1::2])}
    texts, links, images, hidden_length = [pieces[0]], [], [], 0
    tags: dict[str, None] = {}
    style = _Style()
    stack: list[tuple[str, _Style]] = []  # Each open element, and the style to go back to.
    open_counts = dict.fromkeys((tag.name for tag in parsed.values()), 0)
    target, link_start = "", 0
    for (name, is_end, url, css), text in zip(map(parsed.__getitem__, pieces[1::2]), pieces[2::2], strict=True):
        was_removed = style.removed
        if target and name == "a":
            links.append((target, _unescaped("".join(texts[link_start:]))))
            target = ""
        if open_counts[name] and (is_end or (name in _CLOSED_BY_SIBLING and stack[-1][0] == name)):
            closed = None
            while closed != name:
                closed, style = stack.pop()
                open_counts[closed] -= 1
        if not is_end:
            own_style = _inherit(style, css) if css else style
            if not own_style.removed:
                tags[name] = None
                if name == "a":
                    target, link_start = url, len(texts)
                elif url:
                    images.append(url)
            if name not in _VOID:
                stack.append((name, style))
                open_counts[name] += 1
                style = own_style
        if name not in _INLINE and not (was_removed or style.removed):
            texts.append(" ")
        if style.shows_text:
            texts.append(text)
        elif text:
            hidden_length += len(text.strip())
    return Page(_unescaped("".join(texts)), links, images, list(tags), hidden_length)


def _parse_tag(source: str, rules: dict[str, dict[str, str]]) -> _Tag:
    name = _TAG_NAME.findall(source, 0, 50)[0].lower()
    if not source[0].isalpha():  # An end tag, or a declaration, which closes nothing.
        return _Tag(name, True, "", ())
    if not rules and name != "a" and name not in _NEVER_SHOWN and not _RELEVANT_ATTRIBUTE.search(source.lower()):
        return _Tag(name, False, "", ())
    found = reversed(_ATTRIBUTE.findall(source, len(name)))  # The first of two with one name holds.
    attributes = {key.lower(): double or single or bare for key, double, single, bare in found}
    css = {}
    if "hidden" in attributes or name in _NEVER_SHOWN:
        css["display"] = "none"
    if colour := attributes.get("color") or attributes.get("text") or (name == "a" and "link"):
        css["color"] = colour[:100].lower()
    if background := ("url(" if attributes.get("background") else attributes.get("bgcolor")):
        css["background"] = background[:100].lower()
    if rules:
        classes = attributes.get("class", "").lower().split()[:20]
        class_selectors = (f"{prefix}.{each}" for prefix in ("", name) for each in classes)
        for selector in name, *class_selectors, f"#{attributes.get('id', '').lower()}":
            css.update(rules.get(selector, ()))
    if "style" in attributes:
        css.update(_declarations(_unescaped(attributes["style"])))
    url = _unescaped(attributes.get("href" if name == "a" else "src", "").strip())
    return _Tag(name, False, url, tuple(css.items()))


def _rules(sheet: str) -> dict[str, dict[str, str]]:
    """A style sheet's rules by selector. Those inside `@media` hold only on some screens, and are left out."""
    rules: dict[str, dict[str, str]] = {}
    depth, selectors = 0, ""
    for text, brace in re.findall(r"([^{}]*+)([{}]|\Z)", re.sub(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->", "", sheet)):
        if brace == "{":
            depth, selectors = depth + 1, text.rpartition(";")[2]
        elif depth:
            depth -= 1
            declarations = {} if depth else _declarations(text)
            for selector in selectors.lower().split(",")[:100] if declarations else ():
                rules.setdefault(selector.strip(), {}).update(declarations)
    return rules


def _declarations(css: str) -> dict[str, str]:
    """The CSS properties that can hide text, with their values."""
    found = re.findall(
        r"(?:^|;)\s*+(display|visibility|opacity|font-size|color|background|overflow|height|width|left|top|text-indent"
        r"|max-height|max-width)(?:-color|-image)?\s*+:([^;!]*)",
        css.lower(),
    )
    return {name: value.strip()[:100] for name, value in found}


@lru_cache(1024)
def _inherit(parent: _Style, declarations: Declarations) -> _Style:
    css = dict(declarations)
    sizes = [css[name] for name in ("height", "width", "max-height", "max-width") if name in css]
    offsets = [css[name] for name in ("left", "top", "text-indent") if name in css]
    removed = (
        parent.removed
        or css.get("display") == "none"
        or _pixels(css.get("opacity", "")) < 0.05
        or (css.get("overflow") == "hidden" and any(_pixels(size) <= 1 for size in sizes))
        or any(_pixels(offset) <= -999 for offset in offsets)
    )
    invisible = css["visibility"] in ("hidden", "collapse") if "visibility" in css else parent.invisible
    tiny = _pixels(css["font-size"]) < 3 if "font-size" in css else parent.tiny
    colour = _colour(css.get("color", ""), parent.colour)
    background = _colour(css.get("background", "").replace("transparent", ""), parent.background)
    shows_text = not (removed or invisible or tiny or colour in (background, "transparent"))
    return _Style(removed, invisible, tiny, colour, background, shows_text)


def _pixels(length: str) -> float:
    """A CSS length in pixels. Infinite for a keyword such as "auto"."""
    found = _LENGTH.match(length)
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else float("inf")


def _colour(value: str, inherited: str) -> str:
    """A CSS colour as `#rrggbb` where possible, so that two ways to write one colour compare equal."""
    if value in ("", "inherit", "none"):
        return inherited
    if channels := re.fullmatch(r"rgba?\((\d{1,3}),(\d{1,3}),(\d{1,3})(,0|,1)?\)", value.replace(" ", "")):
        return "transparent" if channels[4] == ",0" else "#" + "".join(f"{int(channels[i]):02x}" for i in (1, 2, 3))
    if digits := re.fullmatch(r"#?([0-9a-f]{6})|#([0-9a-f]{3})", value):
        return "#" + (digits[1] or "".join(2 * digit for digit in digits[2]))
    return {"white": "#ffffff", "black": "#000000"}.get(value, value)


def _unescaped(text: str) -> str:
    return html.unescape(_LONG_ENTITY.sub(r"&#\1", text)) if "&" in text else text  # `int` refuses long numbers.
