"""Plain text, in which code can only be recognised by its looks."""

import re

from pusu.spell.formats.masking import DOCTEST, FENCE, STATEMENT, hide, mask_inline

_INDENT = r"(?: {4}|\t)"
_NOT_A_COMMENT = r"(?![ \t]*+(?:#|//) )"
_INDENTED_BLOCK = rf"\n ?\n{_INDENT}[ \t]*+[a-z].*(?:\n{_INDENT}{_NOT_A_COMMENT}.*)*+"
_INDENTED_CODE = rf"\n{_INDENT}{_NOT_A_COMMENT}(?=.*?(?:[={{}}_$]|\w[(\[])).*"
_ASCIIDOC = r"\n(?:\[\[[\w-]++\]\]|\[(?:source|verse)\b.*\]|(?:include|ifdef)::.*\]| ?\n-{4,}+ ?\n\S.*) ?\n"
_RESTRUCTURED_TEXT = r"\n[ \t]*+\.\. (?:[\w:-]+?::|_[\w -]++:)"


def mask(text: str) -> str:
    """Masks the code in plain text. Many .txt files are really AsciiDoc or reStructuredText, so those are detected."""
    if re.search(_RESTRUCTURED_TEXT, text):
        from pusu.spell.formats import restructured_text

        return hide(restructured_text.mask(hide(text, FENCE)), STATEMENT)
    if re.search(_ASCIIDOC, text):
        from pusu.spell.formats import asciidoc

        return asciidoc.mask(text)
    return mask_inline(hide(text, FENCE, DOCTEST, _INDENTED_BLOCK, _INDENTED_CODE, STATEMENT))
