"""MDX, which is Markdown with JavaScript in it. Pygments' lexer finds where each piece of JavaScript ends."""

import re

from pygments.lexers.javascript import JavascriptLexer
from pygments.token import Punctuation, String

from pusu.spell.formats import markdown
from pusu.spell.formats.masking import ATTACHED, FENCE, filled

_MAX_SCRIPT = 20_000  # Characters. After a piece that is longer, or never ends, nothing more is read.
_START = re.compile(rf"{FENCE}|`[^`\n]++`|\\.|(?P<script>\{{|\n(?=(?:import|export)\b))")


def mask(text: str) -> str:
    parts, done, position = [], 0, 0
    while found := _START.search(text, position):
        position = found.end()
        if found["script"]:
            position = _end_of_script(text, found.start())
            parts += [text[done : found.start()], filled(text[found.start() : position], ATTACHED)]
            done = position
    return markdown.mask("".join([*parts, text[done:]]))


def _end_of_script(text: str, start: int) -> int:
    """Where the JavaScript at `start` ends.

    An expression ends at its closing brace. An import or export ends at a blank line outside brackets.
    """
    is_expression, depth = text[start] == "{", 0
    for offset, kind, value in JavascriptLexer().get_tokens_unprocessed(text[start : start + _MAX_SCRIPT]):
        if kind in Punctuation:
            depth += sum(map(value.count, "([{")) - sum(map(value.count, ")]}"))
        if depth <= 0 and (is_expression or (kind not in String and value.isspace() and value.count("\n") > 1)):
            return start + int(offset) + is_expression
    return len(text)
