"""Choosing a file's format, by its name and its first lines, and finding its prose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from importlib import import_module
from pathlib import PurePath

from pusu.spell.documents.ignore_comments import without_ignored
from pusu.spell.formats import source_code
from pusu.spell.formats.masking import filled

UNKNOWN, DATA, NOTEBOOK = "unknown", "data", "notebook"

# A format is the name of a module in `formats`, or of one of Pygments' lexers, or one of the three above.
_MARKUP = {
    "plain": ".txt .text .srt",
    "markdown": ".md .markdown .mdown .mkd .rmd .qmd",
    "mdx": ".mdx",
    "restructured_text": ".rst .rest",
    "html": ".html .htm .xhtml",
    "latex": ".tex .ltx .latex",
    "asciidoc": ".adoc .asciidoc",
    "org": ".org",
}
_OTHER_FORMATS = {
    "python": ".py .pyi .pyw .pyx .pxd .bzl",
    "cpp": ".h .hh .hpp",  # Several lexers claim these.
    "typescript": ".ts .mts .cts",
    NOTEBOOK: ".ipynb",
    DATA: ".json .jsonl .svg .map .diff .patch .lock .sum .snap .po .pot .aux .toc",
}
_BY_SUFFIX = {suffix: name for name, suffixes in (_MARKUP | _OTHER_FORMATS).items() for suffix in suffixes.split()}
_PARSED_LATE = "markdown", "html"
_INTERPRETERS = {"node": "javascript", "sh": "bash", "ipython": "python"}
_PROSE_NAMES = re.compile(r"(?i)readme|licen[cs]e|copying|notice|change(?:s|log)|news|history|install|todo")
_LISTS = re.compile(r"(?i)(?:.*requirements.*|constraints.*|robots)\.txt")  # Only their comments are prose.
_DATA_NAMES = re.compile(r".*(?:[.-]lock\.\w+|\.min\.\w+)")
_SHEBANG = re.compile(r"#!\S*/(?:env +(?:-\S+ +)*)?([a-z]+)")
_CODE_SIGNS = re.compile(r"[={}$;<>|_\\/:#\t]")

_HEAD = 2000  # A generated file says so within this many characters.
_GENERATED = re.compile(
    r"@generated\b|<meta name=.?generator\b|generated\b.{0,200}\s.{0,100}\b(?:do not|don't)\W+(?:edit|modify)"
    r"|(?:do not|don't) (?:edit|modify) this file|(?-i:DO NOT (?:EDIT|MODIFY))"
    r"|\bthis (?:\w+ )?(?:file|code|page|document) (?:is|was|has been) (?:auto(?:matically)?[- ]?|machine.)?generated"
    r"|\n\W*[#/*;%<-][ !-]*(?:(?:auto(?:matically)?|code|file)[- ]?)?generated (?:by|automatically|from|with|file)\b",
    re.IGNORECASE,
)


class NotRead(Enum):
    """Why none of a file is read."""

    DATA = auto()
    GENERATED = auto()
    BROKEN_NOTEBOOK = auto()


@dataclass(frozen=True)
class Document:
    """A file's text, and the same text with everything but its prose masked. For a notebook, the text of its cells."""

    format: str
    text: str = ""
    masked: str = ""
    file_offsets: Sequence[int] | None = None  # For a notebook, where each character of the text is in the file.
    not_read: NotRead | None = None

    @property
    def is_program(self) -> bool:
        return self.format not in (*_MARKUP, UNKNOWN, DATA)

    def file_offset(self, offset: int) -> int:
        return offset if self.file_offsets is None else self.file_offsets[offset]

    @cached_property
    def fully_masked(self) -> str:
        """The text as masked by the format's full parser.

        It differs from `masked` only for Markdown and HTML, whose slow parsers are run only when they are needed.
        """
        return _mask(self.text, self.format) if self.format in _PARSED_LATE else self.masked

    def is_code(self, offset: int) -> bool:
        """Whether a word that `masked` shows is code after all. Markdown's parser decides on an indented one."""
        line = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        return self.format == "markdown" and ("  " in line or "\t" in line) and not self.fully_masked[offset].isalpha()

    @cached_property
    def _lexed_comments(self) -> source_code.Comments:
        return source_code.lexed_comments(_with_plain_line_ends(self.text), self.format)

    def is_surely_prose(self, offset: int) -> bool:
        """Whether the format's parser agrees. In a program, Pygments must also know all the code before the comment."""
        if not self.is_program or self.format in ("python", NOTEBOOK, *source_code.EXACTLY_SCANNED):
            return self.fully_masked[offset].isalpha()
        return self._lexed_comments.holds(offset + 1) and offset < self._lexed_comments.first_error


def format_of(name: str, head: str = "") -> str:
    """A file's format, from its name. A script without a suffix is recognised from `head`, the start of its text."""
    path = PurePath(name)
    if _DATA_NAMES.fullmatch(path.name):
        return DATA
    if path.name.lower() == "cmakelists.txt":
        return "cmake"
    if _LISTS.fullmatch(path.name):
        return "text"
    if path.suffix.lower() in _BY_SUFFIX:
        return _BY_SUFFIX[path.suffix.lower()]
    if shebang := _SHEBANG.match(head):
        return _language_named(shebang[1])
    if name in ("", "-") or _PROSE_NAMES.fullmatch(path.name):
        return "plain"
    languages = source_code.languages_of(path.name)
    return source_code.guess_language(path.name, head) if languages[1:] else next(iter(languages), UNKNOWN)


def _language_named(name: str) -> str:
    name = _INTERPRETERS.get(name, name)
    return name if source_code.is_language(name) else UNKNOWN


def read_document(name: str, text: str) -> Document:
    """Finds the prose in a text, whose format comes from its name. An empty name, or `-`, means plain text."""
    head, text_format = text[:_HEAD], format_of(name, text[:_HEAD])
    if text_format == DATA:
        return Document(DATA, not_read=NotRead.DATA)
    if text_format == NOTEBOOK:
        return _read_notebook(text)
    if name not in ("", "-") and re.search(r"(?i)generat|edit|modify", head) and _GENERATED.search("\n" + head):
        return Document(text_format, not_read=NotRead.GENERATED)
    if text_format == UNKNOWN and not PurePath(name).suffix and _looks_like_sentences(head):
        text_format = "plain"
    return Document(text_format, text, _mask(text, text_format, quickly=True))


def _looks_like_sentences(text: str) -> bool:
    return len(_CODE_SIGNS.findall(text)) <= len(text) / 200 and text.count(" ") > text.count("\n") / 2


def _read_notebook(text: str) -> Document:
    from array import array

    from pusu.spell.formats import notebook

    try:
        cells = notebook.cells(text)
    except ValueError:
        return Document(NOTEBOOK, not_read=NotRead.BROKEN_NOTEBOOK)
    sources, masked, offsets = [], [], array("q")
    for language, source, places in cells:
        cell_format = _language_named(language)
        sources.append(source + "\n\n")
        masked.append((filled(source) if cell_format == UNKNOWN else _mask(source, cell_format)) + "\n\n")
        offsets += places + places[-1:]
    return Document(NOTEBOOK, "".join(sources), "".join(masked), offsets)


def _mask(text: str, text_format: str, *, quickly: bool = False) -> str:
    lines = _with_plain_line_ends(text)
    if text_format in (*_MARKUP, "python", UNKNOWN):
        module = import_module(f"pusu.spell.formats.{'plain' if text_format == UNKNOWN else text_format}")
        masked = module.mask_quickly(lines) if quickly and text_format in _PARSED_LATE else module.mask(lines)
    else:
        masked = source_code.mask(lines, text_format)
    return without_ignored(lines, masked)[1:-1]


def _with_plain_line_ends(text: str) -> str:
    """The text with `\\n` line ends, and one more at each end. Offsets therefore grow by one."""
    text = "\n" + text[1:] if text.startswith("\ufeff") else text
    return "\n" + text.replace("\r\n", " \n").replace("\r", "\n") + "\n"
