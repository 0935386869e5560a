"""Org, by Pygments' lexer."""

import re

from pygments.lexers.markup import OrgLexer
from pygments.token import Generic, Text

from pusu.spell.formats.masking import filled, hide, mask_inline

_PROSE_TOKENS = Text, Text.Whitespace, Generic.Heading, Generic.Subheading, Generic.Strong, Generic.Emph
# The lexer gives the inside of a block as text, like prose, and doesn't know the other lines here.
_CODE_BLOCK = r"(?is)\n[ \t]*+#\+begin(?!_(?:quote|verse|center)\b)(_\w++|:).*?(?:\n[ \t]*+#\+end\1|\Z)"
_MATH = r"(?s)\\begin\{(\w++\*?)\}.*?(?:\\end\{\1\}|\Z)", r"\\[(\[][^\n]{0,500}?\\[)\]]", r"\$[^$\n]{1,200}+\$"
_KEYWORD = r"(?i)\n[ \t]*+#\+(?:(?:title|subtitle|caption):|.*)"
_NOT_PROSE_LINE = r"\n[ \t]*+(?::(?:[\w+-]++:)?|#)(?=\s).*"  # Fixed-width text, a property or a comment.
_INLINE_CODE = r"(?:src|call)_[\w-]++(?:\[[^\]\n]*+\])?[{(].*?(?:[})]|(?=\n))", r"@@\w++:.*?(?:@@|(?=\n))"
# It leaves these inside the token of a heading or of emphasis, and it can take two links for one.
_VERBATIM = r"([=~])(?<!\w.)(?=\S)(?:[^\n]|\n(?! ?\n)){1,200}?\1(?<!\s.)(?!\w)"
_LINK_TARGET = r"\[(?:\[[^\]\n]{0,500}+|fn:[^\]\n]{0,500}+)\]?"
_PIECE = re.compile(
    r".{1,300}(?:\s|\Z)|(?s:.){1,300}"
)  # The lexer's time grows with the square of a paragraph's length.


def mask(text: str) -> str:
    text = hide(text, _CODE_BLOCK, *_MATH, _KEYWORD, _NOT_PROSE_LINE, *_INLINE_CODE, _VERBATIM, _LINK_TARGET)
    lexer, parts = OrgLexer(), []
    for piece in _PIECE.findall(text):
        for _, kind, value in lexer.get_tokens_unprocessed(piece):
            is_italic = kind is Generic.Emph and value.startswith("/")  # The tokenizer would take /this/ for a path.
            parts.append(f"*{value[1:-1]}*" if is_italic else value if kind in _PROSE_TOKENS else filled(value))
    return mask_inline("".join(parts))
