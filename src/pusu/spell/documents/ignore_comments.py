"""The comments with which a writer turns checking off: pusu's own, and codespell's."""

import re

from pusu.spell.formats.masking import Span, hide_spans

_OFF = r"(?s)pusu: ?off\b.*?(?:pusu: ?on\b|\Z)"
_IGNORE = r"pusu: ?ignore\b.*", r"LocalWords:.*"  # The second is a list of right words, for Emacs.
_CODESPELL_OFF = r"(?s)codespell:ignore-begin\b.*?(?:codespell:ignore-end\b|\Z)"
_CODESPELL_IGNORE = r"codespell:ignore(-next-line)?(?![\w-])(?:[ \t]++([\w,]++))?.*"


def without_ignored(text: str, masked: str) -> str:
    """Hides in `masked` what the comments in `text` ask to have ignored."""
    spans = [found.span() for pattern in (_OFF, _CODESPELL_OFF) for found in re.finditer(pattern, text)]
    spans += [
        (text.rfind("\n", 0, found.start()), found.end()) for each in _IGNORE for found in re.finditer(each, text)
    ]
    spans += [span for found in re.finditer(_CODESPELL_IGNORE, text) for span in _ignored_by_codespell(text, found)]
    return hide_spans(masked, sorted(spans))


def _ignored_by_codespell(text: str, comment: re.Match[str]) -> list[Span]:
    """A whole line, or only the words that the comment lists. As in codespell, it must follow a comment sign."""
    start, stop = text.rfind("\n", 0, comment.start()), comment.end()
    if not re.fullmatch(r"[^\w\s]", text[start : comment.start()].rstrip()[-1:]):
        return []
    is_for_next_line, words = comment[1], set((comment[2] or "").lower().split(",")) - {""}
    end = max(text.find("\n", stop + 1), stop) if is_for_next_line else stop
    if not words:
        return [(stop if is_for_next_line else start, end)]
    return [
        word.span() for word in re.compile(r"\w++(?:['’]\w++)*+").finditer(text, start, end) if word[0].lower() in words
    ]
