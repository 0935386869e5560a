"""The one place where the encoding of some bytes is guessed."""

import codecs

# Files that are labelled with one of these encodings are nearly always in its superset.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "iso8859-1": "cp1252", "shift_jis": "cp932"}
_MIN_BYTES_FOR_LEGACY = 50


def guess_encoding(data: bytes) -> str | None:
    """The name of the bytes' codec, or None if they are not text. The bytes may end in the middle of a character."""
    if b"\0" not in data[:4096] and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # UTF-8 needs no guess, and chardet takes a quarter of a second to load. A few invalid bytes are damage.
        text = codecs.utf_8_decode(data, "replace", False)[0]
        invalid = text.count("\ufffd") - data.count("\ufffd".encode())
        if 10 * invalid <= len(text) - len(text.encode("ascii", "ignore")) or data.startswith(codecs.BOM_UTF8):
            return "utf-8"
        data = b"\n".join(line for line in data.splitlines() if not line.isascii()) + b"\n"
    import chardet

    # A few accents or curly quotes fit many old code pages equally well, so those need more evidence.
    few = b"\0" not in data and len(data.translate(None, bytes(range(128)))) < _MIN_BYTES_FOR_LEGACY
    era = chardet.EncodingEra.MODERN_WEB if few else chardet.EncodingEra.ALL
    found = chardet.detect(data, encoding_era=era)["encoding"]
    return found and _SUPERSETS.get(name := codecs.lookup(found).name, name)
