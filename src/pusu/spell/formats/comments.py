"""The prose in comments and docstrings, without their examples, names, and instructions for tools."""

import re

from pusu.spell.formats import restructured_text
from pusu.spell.formats.masking import DOCTEST, FENCE, HIDDEN, STATEMENT, Span, filled, hide

# A comment that starts like this is read by a program, from its start to its end.
_FOR_A_TOOL = re.compile(
    r"/\*[\s*]*+(?:(?:globals?|exported)\s++[\w$]++(?:\s*+[,:]\s*+[\w$]++)*+,?\s*+\*/|eslint|js[hl]int|webpack[A-Z])"
    r"|/\*(?:\+|!\d|:|\[clinic)|\{-#|/// *+<(?:reference|amd)|//go:|//[#@] |#[A-Z]{3,}+ -|#compdef|#!"
)
_COMMENT_SIGNS = re.compile(r"\n[ \t\0]*+(?:[#/*;%!:\"'-]++(?<!:)|#:|(?=\w))")
_TOOLS = (
    r"noqa|nolint|NOLINT|pragma|eslint|prettier|shellcheck|istanbul|cppcheck-|clang-format|IWYU|SPDX-|-\*-|\+[a-z]"
    r"|(?:fmt|isort|pylint|mypy|pyright|ruff|type|cython|distutils|vim?|RUN|CHECK[A-Z-]*+|cspell|spell-checker):"
    r"|synopsys |synthesis \w++_|verilator |[a-z]++:\S"
)
_PEOPLE = r"(?i:[@\\]?(?:authors?|maintainers?|contributors?)\b(?: ?:|(?<=@author))|copyright\b|\(c\) |©)|@author"
_TAGS_OF_CODE = r"[@\\](?:see|sa|since|link|file|name|typedef|ingroup|defgroup|category|package|covers|group|[A-Z])"
_CODE_LINE = (
    r"(?=.*+(?<=[{;:) ]))"  # This only saves time.
    r"(?:.*(?:\);|\{)|(?:if|for|while|return)\b[^\n=_(]*+[=_(].*[:;)]|[^\s;]++(?: [^\s;]++){0,2};"
    r"|[^\n=_(*]*+[=_(*].*[\w\])];)[ \t]*+(?=\n)"
)
_NAME_AFTER_TAG = (
    r"[@\\](?:t?param|arg|type|property|prop|var|throws|exception|template|retval|method|class|event|func(?:tion)?)"
    r"\b(?:\[[\w, ]++\])?[ \t]++(?:\{.*\} ++)?\S++"
)
_PARAMETER = r"\*{0,2}\w++(?:, \w++)*+(?: \(.*?\):| : .*|:(?=\s)| ++--? )|[a-z]++:"
_START_OF_LINE = (
    rf"\n[ \t]*+(?=[^\n\0])(?:(?:{_TOOLS}|{_PEOPLE}|{_TAGS_OF_CODE}).*|{_NAME_AFTER_TAG}|{_PARAMETER}|{_CODE_LINE})"
)
_EXAMPLES = (
    r"(?s)@example\b.*?(?=\n[ \t]*+@|\n\0|\Z)",
    r"(?s)@(code|verbatim)\b(?<!\{@code).*?(?:@end\1|\n\0|\Z)",
    r"(?s)\\(code|verbatim)\b.*?(?:\\end\1|\n\0|\Z)",
    r"\{@(?:[^{}]|\{[^{}]*+\})*+\}",
    r"\\[acp] \w++",
    r"sage:(?<=[Uu]sage:).*(?:\n[ \t]*+[^\s\0].*)*+",  # docopt parses it.
    r"Local [Vv]ariables:(?:\n[ \t]*+[^\s\0].*)*+",  # Emacs does.
)


def mask_comments(text: str, spans: list[Span]) -> str:
    """Masks all of a program but the prose in these spans, which may be Markdown or reStructuredText.

    The patterns run on the lines of the comments alone, which are a small part of most programs.
    """
    blocks: list[list[str]] = []  # Comments on neighbouring lines, with the code between them hidden.
    starts, done = [], 0
    for start, stop in spans:
        if _FOR_A_TOOL.match(text, start):
            continue
        line = text.rfind("\n", done, start)
        if not blocks or text.count("\n", done, start) > 1:
            blocks.append([])
            starts.append(done := line)
        blocks[-1] += filled(text[done:start]), text[start:stop]
        done = stop
    pieces, separator = ["".join(block) for block in blocks], "\n" + HIDDEN
    masked = _mask_prose(separator.join([*pieces, "\n"]))
    parts, done, position = [], 0, 0
    for start, piece in zip(starts, pieces, strict=True):
        parts += ["\n" * (done > 0), HIDDEN * (start - done - (done > 0)), masked[position : position + len(piece)]]
        done, position = start + len(piece), position + len(piece) + len(separator)
    return "".join([*parts, HIDDEN * (len(text) - done)])


def _mask_prose(text: str) -> str:
    # Comment signs and the code before them become indentation, so that an example in a comment is found as a block.
    text = _COMMENT_SIGNS.sub(lambda found: "\n".ljust(len(found[0])), text)
    return restructured_text.mask(hide(text, FENCE, DOCTEST, *_EXAMPLES, STATEMENT, _START_OF_LINE))
