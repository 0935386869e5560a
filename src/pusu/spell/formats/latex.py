"""LaTeX, by Pygments' lexer.

A document can define any command or environment, and give it code. So the only prose is the running text, and what is
inside the commands and environments that are listed here or declared with `\\newtheorem`.
"""

import re

from pygments.lexers.markup import TexLexer
from pygments.token import Keyword, Name, Text

from pusu.spell.formats.masking import ATTACHED, HIDDEN, Span, filled, hide, hide_spans

_PROSE_ENVIRONMENTS = (
    r"document|abstract|itemize|enumerate|description|compact(?:item|enum|desc)|quot(?:e|ation)|verse|center"
    r"|flush(?:left|right)|minipage|multicols|(?:sub|wrap)?(?:figure|table)|tabular[xy]?|longtable|appendi(?:x|ces)"
    r"|theorem|lemma|corollary|proposition|definition|remark|proof|note|acknowledge?ments?|letter|small|sloppypar"
    r"|frame|columns?|(?:alert|example)?block"
)
_PROSE_COMMANDS = re.compile(
    r"\\(?:part|chapter|(?:sub)*section|(?:sub)?paragraph|(?:sub|frame)?title|(?:sub)?caption|footnote(?:text)?"
    r"|emph|text(?:bf|it|sl|sc|rm|up|normal)|underline|enquote|thanks|marginpar|alert|item)"
)
_FONT_GROUP = re.compile(r"\{\\(?:em|it|bf|sl|sc|itshape|bfseries|small|large|Large|footnotesize)\b")
_ENVIRONMENT = re.compile(r"\\\\|\\%|%.*|\\begin *+\{([^{}\n]{1,80}+)\}")
_VERBATIM = r"\\(?:[vV]erb\*?|lstinline(?:\[[^\]\n]*+\])?|mintinline\{\w++\}|path)([^\w\s{]).*?(?:\1|(?=\n))"
_ADDRESS = r"\\(?:url|href|path|lstinline)\{[^{}\n]*+\}"  # A % or a $ in these means nothing.
_SETTING = r"\\(?:input|include|let|font|catcode|[hv](?:skip|rule)|kern)\b(?!\{)[^\n{}$]*+"
_OPTIONS = r"\[(?<=[}\]]\[)[^\[\]]{0,1000}+\]"
_UNCLOSED_BRACKET = r"\[(?<=[A-Za-z]\[)(?![^\]\n]{0,300}+\])"  # The lexer would search the whole line for its end.
_IN_A_WORD = re.compile(r"""\\(?:["'`^~=.\-/_]|[cuvHkrdbijlLoO]|ss|ae|oe|aa|AE|OE|AA)""")  # na\"ive, hy\-phen


def mask(text: str) -> str:
    text = hide(text, _VERBATIM, _ADDRESS)
    text = hide(hide_spans(text, _other_environments(text)), _SETTING, _OPTIONS, _UNCLOSED_BRACKET)
    body = text.find("\\begin{document}")
    parts: list[str] = []
    groups: list[bool] = []  # For each open brace, whether it holds prose.
    command = ""  # The command whose argument a brace would start.
    for start, kind, value in TexLexer().get_tokens_unprocessed(text):
        is_prose = groups[-1] if groups else start > body
        if kind is Name.Builtin and value == "{":
            holds_prose = _PROSE_COMMANDS.fullmatch(command) or (is_prose and _FONT_GROUP.match(text, start))
            groups.append(bool(holds_prose) and (not groups or groups[-1]))
        elif kind is Name.Builtin and value == "}":
            del groups[-1:]
        if kind in Text and is_prose:
            parts.append(value.replace("~", " ").replace("`", '"'))
        else:
            is_brace = kind is Name.Builtin and value in "{}_^"
            joins = _IN_A_WORD.fullmatch(value) or (is_brace and _is_inside_word(text, start))
            parts.append(filled(value, ATTACHED if joins else HIDDEN))
        if kind is not Name.Attribute and value != "*":  # \section*[short]{title}
            command = value if kind in Keyword else ""
    return hide("".join(parts), r"://\S++", r"_(?<=\w_) (?=[a-z])", fill=ATTACHED)  # Stra\ss e


def _is_inside_word(text: str, offset: int) -> bool:
    """Whether the brace at this offset is inside a word, as in Schr{\\"o}dinger or \\textbf{S}tructured."""
    if text[offset] == "{":
        return re.search(r"(?<![\\A-Za-z])[A-Za-z]++\Z", text[max(offset - 40, 0) : offset]) is not None
    return text[offset + 1].isalpha()


def _other_environments(text: str) -> list[Span]:
    """The spans of the environments that aren't prose.

    The lexer doesn't know verbatim text, in which a stray $ would make it take the rest for mathematics.
    """
    theorems = re.findall(r"\\newtheorem\*?\{(\w++)\}", text)
    spans, position = [], 0
    while found := _ENVIRONMENT.search(text, position):
        position, name = found.end(), found[1]
        if name and name.rstrip("*") not in theorems and not re.fullmatch(_PROSE_ENVIRONMENTS, name.rstrip("*")):
            depth = 1
            for mark in re.compile(rf"\\(begin|end) *+\{{{re.escape(name)}\}}|\Z").finditer(text, position):
                depth, position = depth + (1 if mark[1] == "begin" else -1), mark.end()
                if not depth:
                    break
            spans.append((found.start(), position))
    return spans
