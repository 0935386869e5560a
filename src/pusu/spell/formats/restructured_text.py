"""reStructuredText. docutils is not used, as it keeps no offsets and doesn't know the directives of Sphinx."""

import re

from pusu.spell.formats.masking import DOCTEST, Span, hide, hide_spans, mask_inline

ADMONITIONS = (
    "admonition|attention|caution|danger|error|hint|important|note|seealso|tip|todo|warning|rubric|topic|sidebar"
    "|deprecated|version[a-z-]*"
)
_DIRECTIVE = r"\n([ \t]*+)\.\.(?: ++(?:\|[^|\n]++\| ++)?([\w:-]+?)::|(?=\s))(.*)"
_OPTIONS = re.compile(r"(?:\n[ \t]++:[\w-]++:(?=\s).*)++")
_PROSE_DIRECTIVES = (
    rf"(?:\w+:)?(?:{ADMONITIONS}|(?:auto)?(?:class|function|method|attribute|data|exception|module|property)"
    r"|member|macro|type|option|envvar|confval|describe|glossary|figure|epigraph|container|only|tab|tabs"
    r"|(?:list-)?table)"
)
_FIELD = r"\n[ \t]*+:(?:(?:r?type|[Aa]uthors?|copyright)\b.*|[\w *\\.-]++:(?=\s))"
_SUBSTITUTION = r"\|[^\s|][^|\n]{0,80}+\|"
_CITATION = r"\[[\w#*.-]++\]_"
_INDENTATION = re.compile(r"\n([ \t]*+)\S")


def mask(text: str) -> str:
    text = hide_spans(text, _directives(text))
    text = hide_spans(text, _literal_blocks(text))
    return mask_inline(hide(text, DOCTEST, _FIELD, _SUBSTITUTION, _CITATION))


def _directives(text: str) -> list[Span]:
    """The head of each directive that holds prose, and the whole of any other directive, comment or link target."""
    spans: list[Span] = []
    for found in re.finditer(_DIRECTIVE, text) if ".." in text else ():
        indent, name, _ = found.groups()
        if name and re.fullmatch(_PROSE_DIRECTIVES, name):
            spans.append((found.start(), found.end(2) if re.fullmatch(ADMONITIONS, name) else found.end()))
            if options := _OPTIONS.match(text, found.end()):
                spans.append(options.span())
        elif not spans or found.start() >= spans[-1][1]:
            spans.append((found.start(), _end_of_block(text, found.end(), len(indent))))
    return spans


def _literal_blocks(text: str) -> list[Span]:
    spans: list[Span] = []
    for found in re.finditer(r"::[ \t]*+(?=\n)", text):
        line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if not spans or found.start() >= spans[-1][1]:
            spans.append((found.end(), _end_of_block(text, found.end(), len(line) - len(line.lstrip(" \t\0*-")))))
    return spans


def _end_of_block(text: str, start: int, indent: int) -> int:
    """The end of the lines after `start` that are blank, or indented by more than `indent`."""
    for line in _INDENTATION.finditer(text, start):
        if len(line[1]) <= indent:
            return line.start()
    return len(text)
