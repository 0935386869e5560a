"""HTML, by Python's own parser. As with Markdown, patterns do the first pass, because the parser is slow."""

from html.parser import HTMLParser

from pusu.spell.formats.masking import (
    ATTACHED,
    HTML_COMMENT,
    TAG_IN_WORD,
    TEMPLATE_TAG,
    Span,
    hide,
    hide_spans,
    keep_spans,
    line_offsets,
    mask_inline,
)

_CODE_ELEMENTS = frozenset(("script", "style", "code", "pre", "kbd", "samp", "var", "tt", "textarea", "math", "svg"))
_CODE_ELEMENT = rf"<(?i:({'|'.join(sorted(_CODE_ELEMENTS))}))(?=[\s>])(?s:.*?)(?:</(?i:\1)\s*+>|\Z)"
_TAG = r"""<[/!?A-Za-z](?:[^<>"']++|"[^"<]*+"|'[^'<]*+'|["'])*+>"""
_TAGS = rf"{_TAG}(?:\s*+{_TAG})*+"
_PARTS_OF_WORDS = (
    r"&#?\w{1,30}+;",
    TAG_IN_WORD,
    TEMPLATE_TAG,
    r"(?s)<\?(?:php|=).*?(?:\?>|\Z)",
    r"(?s)<%.*?(?:%>|\Z)",
)


class _VisibleText(HTMLParser):
    """Collects the spans of the text that a browser shows, apart from code."""

    def __init__(self, text: str) -> None:
        super().__init__(convert_charrefs=False)
        self.spans: list[Span] = []
        self._offsets, self._depth = line_offsets(text), 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._depth += tag in _CODE_ELEMENTS

    def handle_endtag(self, tag: str) -> None:
        self._depth = max(0, self._depth - (tag in _CODE_ELEMENTS))

    def handle_data(self, data: str) -> None:
        if not self._depth:
            line, column = self.getpos()
            self.spans.append((start := self._offsets[line - 1] + column, start + len(data)))


def mask_quickly(text: str) -> str:
    text = hide(text, *_PARTS_OF_WORDS, fill=ATTACHED)
    return mask_inline(hide(text, HTML_COMMENT, _CODE_ELEMENT, _TAGS))


def mask(text: str) -> str:
    text = hide(text, *_PARTS_OF_WORDS, fill=ATTACHED)
    text = hide(text, r"<!\[[^>]*+", r"&#?", HTML_COMMENT)  # The parser may raise an error on these.
    unclosed = text.find("<", text.rfind(">") + 1)  # The parser takes quadratic time on tags that never end.
    text = hide_spans(text, [(unclosed, len(text))] if unclosed >= 0 else [])
    parser = _VisibleText(text)
    parser.feed(text)
    parser.close()
    return mask_inline(keep_spans(text, parser.spans))
