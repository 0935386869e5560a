"""Normalises text, so that spellings which look the same to a reader become the same."""

import re
import unicodedata

from pusu.base.chinese import simplified

# Patterns for text outside ASCII are compiled on first use: wide ranges take milliseconds, at each delivery.
_INVISIBLE = (
    "[\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0"
    "\U000e0000-\U000e01ef]"
)
_COMBINING = "[\u0300-\u036f]"  # What is left of these after NFKC strikes letters through or underlines them.
_LOOK_ALIKES = {
    "Cyrillic": ("аеорсухіјѕһԁԛԝӏкАВЕКМНОРСТУХІЈЅԚԜӀ", "aeopcyxijshdqwlkABEKMHOPCTYXIJSQWI"),
    "Greek": ("αικνορυχΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aikvopuxABEZHIKMNOPTYX"),
    "Armenian": ("օսոհց", "ounhg"),
    "small capitals and phonetic letters": ("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢɑɡ", "abcdefghijklmnoprstuvwyzag"),
}
_LOOK_ALIKE, _LATIN = map("".join, zip(*_LOOK_ALIKES.values(), strict=True))
_TO_LATIN = str.maketrans(_LOOK_ALIKE, _LATIN)


def without_invisible(text: str) -> str:
    return text if text.isascii() else re.sub(_INVISIBLE, "", text)


def folded(text: str) -> str:
    """The text in Unicode NFKC, with Chinese simplified and with look-alike letters replaced by Latin ones."""
    if text.isascii():
        return text
    text = re.sub(_COMBINING, "", unicodedata.normalize("NFKC", without_invisible(text))).translate(simplified())
    if not re.search(f"[{_LOOK_ALIKE}]", text):
        return text
    # In Russian or Greek text, a word may consist of look-alikes by chance. There only mixed words are folded.
    is_latin_text = not re.search("[\u0370-\u058f]", text.translate(_TO_LATIN))

    def latin(word: re.Match[str]) -> str:
        return word[0].translate(_TO_LATIN) if is_latin_text or re.search("[a-zA-Z]", word[0]) else word[0]

    return re.sub(r"[^\W\d_]+", latin, text)


def mixes_scripts(text: str) -> bool:
    """Whether a look-alike stands next to a Latin letter."""
    return not text.isascii() and bool(re.search(f"[a-zA-Z][{_LOOK_ALIKE}]|[{_LOOK_ALIKE}][a-zA-Z]", text))
