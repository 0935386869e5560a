"""The comments of programs in languages other than Python.

Pygments knows hundreds of languages, but takes several seconds for a megabyte. So the commonest languages are first
scanned with one pattern, for their comments and strings. A pattern can't know everything, such as a here-document, so
`fix` changes a word only if Pygments agrees that it is in a comment.
"""

import re
from bisect import bisect_right
from functools import cache
from typing import Any, NamedTuple

from pusu.spell.formats.comments import mask_comments
from pusu.spell.formats.masking import Span, hide

_SLASHES = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_DOUBLE, _SINGLE = (rf"{quote}(?:[^{quote}\\\n]++|\\[\s\S])*+(?:{quote}|(?=\n))" for quote in "\"'")
_LONG_DOUBLE, _LONG_SINGLE, _TEMPLATE = (rf"{q}(?:[^{q}\\]++|\\[\s\S])*+(?:{q}|\Z)" for q in "\"'`")
_CHARACTER = r"'(?:[^'\\\n]|\\.[^'\n]{0,9}+)'"
_TEXT_BLOCK = r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+(?:"""|\Z)'
_CPP_RAW = r'"(?<=R")([^\s()\\"]{0,16}+)\((?s:.*?)(?:\)\1"|\Z)'
_RUST_RAW = r'r(?<![^\Wbc]r)(#*+)"(?s:.*?)(?:"\1|\Z)'
_REGEX = r"/(?:(?<=[(,=:!&|]/)|(?<=[,=:&|?] /))(?:[^/\\\n\[]|\\.|\[[^\]\n]{0,200}+\]){1,500}+/"
_HASH = r"#(?<!\S#).*"

_C = f"{_SLASHES}|{_CPP_RAW}|{_DOUBLE}|{_CHARACTER}"
_JAVA = f"{_SLASHES}|{_TEXT_BLOCK}|{_DOUBLE}|{_CHARACTER}"
_JAVASCRIPT = f"{_SLASHES}|{_DOUBLE}|{_SINGLE}|{_TEMPLATE}|{_REGEX}"
_SCRIPT = f"{_HASH}|{_DOUBLE}|{_SINGLE}"
_SCANNERS = {  # By the name of Pygments' lexer.
    **dict.fromkeys(("c", "cpp", "cuda"), _C),
    **dict.fromkeys(("java", "kotlin", "scala", "swift", "csharp", "objective-c", "protobuf", "zig"), _JAVA),
    **dict.fromkeys(("verilog", "systemverilog", "glsl"), f"{_SLASHES}|{_DOUBLE}"),
    **dict.fromkeys(("sql", "vhdl"), rf"--.*|/\*(?s:.*?)(?:\*/|\Z)|{_DOUBLE}|{_SINGLE}"),
    **dict.fromkeys(("javascript", "typescript", "jsx", "tsx", "dart", "groovy"), _JAVASCRIPT),
    **dict.fromkeys(("bash", "fish", "tcl", "splus", "ruby", "yaml", "toml", "make", "docker", "text"), _SCRIPT),
    **dict.fromkeys(("common-lisp", "emacs-lisp", "scheme", "clojure"), rf";.*|\\.|{_LONG_DOUBLE}"),
    "cmake": rf"{_HASH}|\[(=*+)\[(?s:.*?)(?:\]\1\]|\Z)|\\.|{_LONG_DOUBLE}",
    "batch": r"(?im:(?<=^)(?:rem\b|::).*|(?<=^@)rem\b.*)",
    "xml": r"<!--(?s:.*?)(?:-->|\Z)",
    "go": rf"{_SLASHES}|{_DOUBLE}|{_CHARACTER}|`[^`]*+`?",
    "rust": f"{_SLASHES}|{_RUST_RAW}|{_LONG_DOUBLE}|{_CHARACTER}",
    "php": f"{_SLASHES}|{_HASH}|{_LONG_DOUBLE}|{_LONG_SINGLE}",
    "css": rf"/\*(?s:.*?)(?:\*/|\Z)|{_DOUBLE}|{_SINGLE}",
    "lua": rf"--\[(=*+)\[(?s:.*?)(?:\]\1\]|\Z)|--.*|{_DOUBLE}|{_SINGLE}",
}
_COMMENT_STARTS = "//", "/*", "#", "--", ";", "<!--", "::", "rem", "Rem", "REM"
# The patterns for these have every kind of string in the language, so Pygments isn't asked.
EXACTLY_SCANNED = frozenset(("c", "cpp", "cuda", "go", "java", "rust", "text"))

_GO_COMMENTS = r"(?:[ \t]*+//.*\n)"
_INDENTED_EXAMPLES = {"go": r"//\t.*", "rust": r"//[/!] {5}.*"}
_GO_DIRECTIVES = (
    r"//(?:export|extern|line|sys(?:nb)?|nolint| ?want [\"`])\b.*",
    rf"// ?(?i:(?:unordered )?output):.*\n{_GO_COMMENTS}*+",  # `go test` compares it with what an example prints.
    r"(?s)/\*\s*+(?i:(?:unordered )?output):.*?(?:\*/|\Z)",
)
_IMPORT_OF_C = re.compile(r'\s*+(?:import\s*+\(?\s*+)?"C"')


class Comments(NamedTuple):
    spans: list[Span]
    first_error: int  # Where the lexer first met something that it doesn't know, or the length of the text.

    def holds(self, offset: int) -> bool:
        number = bisect_right(self.spans, offset, key=lambda span: span[0])
        return number > 0 and offset < self.spans[number - 1][1]


def mask(text: str, language: str) -> str:
    if language not in _SCANNERS:
        return mask_comments(text, lexed_comments(text, language).spans)
    spans = scanned_comments(text, language)
    if language in _INDENTED_EXAMPLES:
        text = hide(text, _INDENTED_EXAMPLES[language])
    if language == "go":
        text, spans = hide(text, *_GO_DIRECTIVES), _without_cgo_preambles(text, spans)
    return mask_comments(text, spans)


def scanned_comments(text: str, language: str) -> list[Span]:
    found = re.finditer(_SCANNERS[language], text)
    return [each.span() for each in found if text.startswith(_COMMENT_STARTS, each.start())]


def _without_cgo_preambles(text: str, spans: list[Span]) -> list[Span]:
    """Leaves out the comments just above `import "C"` in Go, which are C code."""
    if '"C"' not in text:
        return spans
    kept, preamble_start = [], -1
    for start, stop in reversed(spans):
        if _IMPORT_OF_C.match(text, stop) or (stop <= preamble_start and text.count("\n", stop, preamble_start) < 2):
            preamble_start = start
        else:
            kept.append((start, stop))
    return kept[::-1]


def lexed_comments(text: str, language: str) -> Comments:
    """The comments and docstrings, as Pygments sees them."""
    from pygments.token import Comment, Error, String

    spans: list[Span] = []
    first_error, before = len(text), ""
    for start, kind, value in _lexer_class(language)().get_tokens_unprocessed(text):
        is_comment = kind in Comment and kind not in (Comment.Preproc, Comment.PreprocFile, Comment.Hashbang)
        # Some lexers take any long string at the start of a line for a docstring, even an argument.
        is_argument = value.lstrip("rRuUbB").startswith(("'", '"')) and before.endswith(tuple("([{,=+%\\"))
        is_docstring = kind in String.Doc and not is_argument
        # A lexer that hands a part of the text to another may give offsets within that part.
        in_place = text.startswith(value, start) and (not spans or start >= spans[-1][1])
        if (is_comment or is_docstring) and in_place:
            joined = spans.pop()[0] if spans and spans[-1][1] == start and text[start - 1] != "\n" else start
            spans.append((joined, start + len(value)))
        elif kind in Error:
            first_error = min(first_error, start)
        if not is_comment:
            before = value.strip() or before
    return Comments([(start, stop - (text[stop - 1] == "\n")) for start, stop in spans if stop > start], first_error)


@cache
def _languages_by_pattern() -> tuple[dict[str, list[str]], set[str]]:
    """Pygments' languages by file name pattern, and all their names. Its own search takes 10 ms per file."""
    from pygments.lexers import get_all_lexers

    by_pattern: dict[str, list[str]] = {}
    names = set()
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        names.update(aliases)
        for pattern in patterns if aliases else ():
            by_pattern.setdefault(pattern, []).append(aliases[0])
    return by_pattern, names


def languages_of(file_name: str) -> list[str]:
    """The languages that Pygments knows for a file of this name. `.m` may be MATLAB or Objective-C."""
    by_pattern, _ = _languages_by_pattern()
    stem, dot, suffix = file_name.rpartition(".")
    return by_pattern.get(file_name) or by_pattern.get(f"*{dot}{suffix}") or by_pattern.get(f"{stem}.*") or []


def is_language(name: str) -> bool:
    return name in _languages_by_pattern()[1]


def guess_language(file_name: str, text: str) -> str:
    """Chooses among `languages_of` by the text. Where that says nothing, one of the commonest languages wins."""

    def score(name: str) -> tuple[float, bool, float]:
        return _lexer_class(name).analyse_text(text), name in _SCANNERS, _lexer_class(name).priority

    return max(languages_of(file_name), key=score)


@cache
def _lexer_class(language: str) -> Any:
    from pygments.lexers import find_lexer_class_by_name

    return find_lexer_class_by_name(language)
