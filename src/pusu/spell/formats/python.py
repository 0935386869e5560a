"""The comments and docstrings of Python, by its own tokenizer."""

import io
import re
import sys
import tokenize

from pusu.spell.formats.comments import mask_comments
from pusu.spell.formats.masking import Span, hide, line_offsets

_STATEMENT_STARTS = {tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT}
_DOCSTRING = re.compile(r"""[rRuU]?(?:"{3}|'{3}|")""")  # Not 'this', which an added apostrophe would end.
_COMMENT_OR_STRING = re.compile(
    "#.*"
    + "".join(
        rf"|{q * 3}(?:[^{q}\\]++|\\[\s\S]|{q}(?!{q * 2}))*+{q * 3}|{q}(?!{q * 2})(?:[^{q}\\\n]++|\\[\s\S])*+{q}|{q}"
        for q in "\"'"
    )
)
_LINE_END = re.compile(r"[ \t\f]*+[#\n]")
_CHECKER_COMMENT = r"# ?(?:type|mypy|pyright|pylint):[^#\n]*+"
_SCRIPT_METADATA = r"\n# /// [\w-]++ ?(?:\n#.*)++"  # PEP 723


def mask(text: str) -> str:
    code = text.replace("\0", " ")  # A NUL makes the tokenizer of Python 3.13 fail.
    try:
        spans = _scanned_spans(code) if sys.version_info < (3, 12) else _python_spans(code)
    except (SyntaxError, UnicodeError, tokenize.TokenError):
        from pusu.spell.formats.source_code import lexed_comments

        spans = lexed_comments(text, "python").spans  # Pygments accepts broken code, and newer syntax.
    return mask_comments(hide(text, _CHECKER_COMMENT, _SCRIPT_METADATA), spans)


def _python_spans(text: str) -> list[Span]:
    """The spans of the comments and docstrings. Any string that is a whole statement counts as a docstring."""
    offsets, spans = line_offsets(text), []
    at_start, docstring = True, None
    for kind, string, (line, column), _, _ in tokenize.generate_tokens(io.StringIO(text).readline):
        if kind == tokenize.COMMENT:
            spans.append((start := offsets[line - 1] + column, start + len(string)))
        elif kind == tokenize.ERRORTOKEN and string in "\"'":
            raise tokenize.TokenError
        elif kind != tokenize.NL:
            if docstring and kind == tokenize.NEWLINE:
                spans.append(docstring)
            docstring = None
            if at_start and kind == tokenize.STRING and (quotes := _DOCSTRING.match(string)):
                start = offsets[line - 1] + column
                docstring = start + quotes.end(), start + len(string) - len(quotes[0].lstrip("rRuU"))
            at_start = kind in _STATEMENT_STARTS
    return sorted(spans)


def _scanned_spans(text: str) -> list[Span]:
    """`_python_spans` for Python 3.11, whose tokenizer is pure Python and slow. Its strings can't be nested."""
    spans, depth, done = [], 0, 0
    for found in _COMMENT_OR_STRING.finditer(text):
        code, (start, done) = text[done : found.start()], found.span()
        depth += _open_brackets(code)
        if found[0] in "\"'":
            raise tokenize.TokenError
        if found[0].startswith("#"):
            spans.append((start, done))
        elif not depth and _LINE_END.match(text, done) and (quotes := _DOCSTRING.match(found[0])):
            before, newline, indent = code.rpartition("\n")
            if newline and not before.endswith("\\") and indent.lstrip(" \t\f") in ("", *"rRuU"):
                spans.append((start + quotes.end(), done - quotes.end()))
    if depth + _open_brackets(text[done:]):
        raise tokenize.TokenError
    return spans


def _open_brackets(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
