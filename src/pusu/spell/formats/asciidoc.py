"""AsciiDoc, read line by line. Pygments has no lexer for it, and its Python parsers keep no offsets."""

import re

from pusu.spell.formats.masking import ATTACHED, STATEMENT, filled, hide, mask_inline, without_underscores

_CODE_DELIMITER = re.compile(r"-{4,}|\.{4,}|\+{4,}|/{4,}|```.*|[,:]={3,}")
_PROSE_DELIMITER = re.compile(r"--|={4,}|\*{4,}|_{4,}|[|!]={3,}")
_ATTRIBUTES = re.compile(r"\[.*\]")
_CODE_STYLE = re.compile(r"\[(?!\[|[#.%]|(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION|quote|example|sidebar|abstract)\b)")
_PROSE_STYLE = re.compile(r"\[(?:\w++=(?!.*\d[lm]\b)|horizontal|qanda|discrete|float|appendix|preface|glossary|normal)")
_SETTING = re.compile(r":!?[\w-]++!?:(?:\s.*)?|[\w-]++::\S*\[.*\]|//.*")  # An attribute, a block macro or a comment.
_LIST_ITEM = re.compile(r"\s*+(?:[-*.]++|\d++\.|<\d++>)\s|.*(?:::|;;)(?:\s|$)")
_TITLE = re.compile(r"=++ |\.[^\s.]")
_INLINE = (
    r"<<[^<>,\n]{1,200}+",  # A cross reference. The text after a comma is prose.
    r"\[\[[^\]\n]{1,200}+\]\]",
    r"\[[#.][^\]\n]{1,200}+\]",
    r"(?:pass|stem|latexmath|asciimath|kbd|btn|menu|image|icon|anchor|link[a-z]++):[^\s\[]*+\[[^\]]{0,500}+\]",
    r"(\+(?<![\w+]\+)\+{0,2}+)(?=\S)[^\n]{1,500}?\1(?!\w)",  # +literal+
    r"\n[^\n]{1,80}?(?:::|;;)(?=\s)",  # The term of a definition is often an option or a name.
)


def mask(text: str) -> str:
    lines = text.split("\n")
    end_of_code: str | None = None  # The line that ends the code that is being read. A blank one ends a paragraph.
    has_code_style, previous = False, ""
    for number, line in enumerate(map(str.rstrip, lines)):
        is_prose = False
        if end_of_code is not None:
            end_of_code = None if line == end_of_code else end_of_code
        elif _underlines(line, previous):
            line = ""
        elif _CODE_DELIMITER.fullmatch(line) or (has_code_style and _PROSE_DELIMITER.fullmatch(line)):
            end_of_code, has_code_style = "```" if line.startswith("```") else line, False
        elif _ATTRIBUTES.fullmatch(line):
            has_code_style |= bool(_CODE_STYLE.match(line) and not _PROSE_STYLE.match(line))
            line = ""
        elif _SETTING.fullmatch(line):
            end_of_code = "" if line.endswith(" \\") else None
        elif _TITLE.match(line):
            is_prose, has_code_style, line = True, has_code_style and line[0] == ".", ""
        elif line and (has_code_style or (line[0].isspace() and previous in ("", "+") and not _LIST_ITEM.match(line))):
            end_of_code, has_code_style = "", False
        else:
            is_prose = True
        if not is_prose:
            lines[number] = filled(lines[number])
        elif _TITLE.match(lines[number]):
            lines[number] = " " + lines[number][1:]  # The tokenizer would take .Title for a file's name.
        previous = line if is_prose and not _PROSE_DELIMITER.fullmatch(line) else ""
    text = hide(hide("\n".join(lines), *_INLINE, STATEMENT), r"#(?<=\w#)#(?=\w)", fill=ATTACHED)
    return without_underscores(mask_inline(text))


def _underlines(line: str, title: str) -> bool:
    """Whether the line underlines the title, as in the older syntax, where the two have about the same length."""
    is_rule = len(line) > 1 and line[0] in "=-~^+" and not line.strip(line[0])
    return is_rule and title[:1].isalnum() and abs(len(line) - len(title)) <= 1
