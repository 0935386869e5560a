"""Deciding which corrections `fix` may make: those that it is sure of, and that can't break anything."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from pusu.spell.documents.document import UNKNOWN, Document

_REFERENCES = (
    r"#(?<!\s#)([\w-]{1,200}+)",  # guide.md#getting-started
    r"[`<]([^`<>]{1,200}+)>?`_",  # `Getting started`_
    r"\b([^\W_]{1,200}+)_\b",  # Installation_
    r":(?:term|ref):`(?:[^`<]{0,200}+<)?(?:[\w/-]{1,200}+:)?([^`<>]{1,200}+)",
    r"<<([^<>,\n]{1,200}+)",  # AsciiDoc's <<Getting started>>
    r"xref:([\w-]{1,200}+)\[",
    r"\[\[(?:file:[^\]:]{1,200}+::)?([^\[\]]{1,200}+)\]",  # Org's [[*Getting started]]
)
_MAX_LINE = 300  # Characters on either side of a word. A longer line is no heading.
_OPEN_QUOTE = re.compile(r"(?:(?<![\w'])[bfru]?'(?!'')|‘)(?:[^'’\n]|(?<=\w)['’](?=\w))*\Z")
_UNDERLINE = re.compile(r"""[\s#*/]*?([=\-~^"'`+*#:._])\1{2,}+\s*+""")
_TABLE_RULE = re.compile(r"\n[ \t#*/]*+(?:\+[-=]++\+|=++ ++=|-{2,}+ ++--)")
_MAX_TABLE = 20_000  # Characters.


class Obstacle(Enum):
    """Why a correction is only reported, however probable it is."""

    UNKNOWN_FORMAT = auto()
    NOT_PARSED = auto()
    LINK_TARGET = auto()
    LAYOUT = auto()
    STRING = auto()


@dataclass(frozen=True)
class Correction:
    """A word that is probably wrong, and the probability that the suggestion is what was meant.

    `line` and `column` count from 1, and `offset` from 0, all in characters.
    """

    line: int
    column: int
    offset: int
    typed: str
    suggestion: str
    posterior: float


@dataclass(frozen=True)
class Proposal:
    """A correction, with what `fix` needs to know to decide on it."""

    correction: Correction
    is_sure: bool
    place: int  # The word's offset in the document's text, which in a notebook is not that in the file.
    document: Document = field(repr=False)


class Obstacles:
    """Finds what a correction would break, in the documents of one project."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._texts = [document.text for document in documents]

    def find(self, proposal: Proposal) -> Obstacle | None:
        document, typed, suggestion = proposal.document, proposal.correction.typed, proposal.correction.suggestion
        text, place = document.text, proposal.place
        if document.format == UNKNOWN:
            return Obstacle.UNKNOWN_FORMAT
        if not document.is_surely_prose(place) or '"' in typed:  # A notebook's JSON may split a word in two strings.
            return Obstacle.NOT_PARSED
        if "'" in suggestion and "'" not in typed and in_single_quotes(text, place):
            return Obstacle.STRING  # The quotes may be those of a string in code, which an apostrophe would end.
        line, next_line = lines_at(text, place)
        if _link_key(line) in self._link_targets:
            return Obstacle.LINK_TARGET
        growth = len(suggestion) - len(typed)
        if growth and document.format not in ("markdown", "mdx", "html", "latex"):
            is_title = _UNDERLINE.fullmatch(next_line) and len(next_line.rstrip()) >= len(line.rstrip()) - 1
            if is_title and (len(line.rstrip()) + growth > len(next_line.rstrip()) or document.format == "asciidoc"):
                return Obstacle.LAYOUT
            if _in_table(text, place, line):
                return Obstacle.LAYOUT
        return None

    @cached_property
    def _link_targets(self) -> set[str]:
        """The headings and glossary terms that links refer to by their text."""
        names = {name for text in self._texts for pattern in _REFERENCES for name in re.findall(pattern, text)}
        return set(map(_link_key, names))


def _link_key(name: str) -> str:
    """A heading or an anchor reduced to its lower-case letters and digits, since tools make anchors differently."""
    return re.sub(r"[\W_]+", "", name.lower())


def lines_at(text: str, offset: int) -> tuple[str, str]:
    """The line that holds this offset, and the next one."""
    before, after = text[max(offset - _MAX_LINE, 0) : offset], text[offset : offset + 2 * _MAX_LINE]
    rest, next_line, *_ = *after.split("\n"), ""
    return before.rpartition("\n")[2] + rest, next_line


def _in_table(text: str, offset: int, line: str) -> bool:
    """Whether the line is a row of a table that is drawn with characters, whose columns must stay in line."""
    if re.fullmatch(r"[\s#*/]*+\|.*\|\s*+", line):
        return True
    start = max(offset - _MAX_TABLE, 0)
    rules = [found.start() for found in _TABLE_RULE.finditer("\n" + text[start : offset + _MAX_TABLE])]
    above = [start + rule for rule in rules if start + rule < offset]
    if not above or len(above) == len(rules):
        return False
    return not re.match(r".*\n\s*?\n", text[above[-1] : offset])  # A blank line follows a table's last rule.


def in_single_quotes(text: str, offset: int) -> bool:
    return _OPEN_QUOTE.search(text, max(offset - 500, 0), offset) is not None


def apply_corrections(text: str, corrections: Iterable[Correction]) -> str:
    """The text with the corrections made. They must be in order of their offsets."""
    parts, done = [], 0
    for each in corrections:
        parts += [text[done : each.offset], each.suggestion]
        done = each.offset + len(each.typed)
    return "".join([*parts, text[done:]])
