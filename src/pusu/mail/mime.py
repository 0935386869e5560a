"""A message's headers and parts, decoded. Nothing is fetched, unpacked or run.

No library is used, as each was measured to do worse. `email` is slower, even before any charset is decoded, and its
time grows faster than a header's length or the depth of nesting. fast-mail-parser is faster, but it garbles Chinese
that names no charset and refuses some real spam, which would change the tokens that databases have stored.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import NamedTuple

import webencodings

from pusu.base.encoding import guess_encoding
from pusu.mail.raw import without_delivery_lines

# A message past any of these is scored on what comes before that point.
MAX_BYTES = 512 * 1024
MAX_PARTS = 100
MAX_DEPTH = 10
MAX_HEADERS = 200
MAX_HEADER_LENGTH = 2000
MAX_ATTACHED_MESSAGES = 1000

_HEADER_BLOCK = re.compile(rb"(?:(?:[!-9;-~]*+[ \t]*+:|[ \t]|From ).*+\n?)*+")
_HEADER = re.compile(rb"(?m)^([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]*)[^?\s]*\?([bq])\?([^?]*)\?=(?:\s+(?==\?[^?\s]*\?[bq]\?))?", re.I)
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/=]", b"", bytes(range(256)))
_CHARSET = re.compile(rb"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
_BOUNDARY = re.compile(rb"""boundary(?:\*\d*)?\s*=\s*(?:"([^"]*)|([^;\s]*))""", re.I)
_NOT_WESTERN = re.compile(rb"([\x80-\xff])(?!\1)[\x80-\xff]{5}")
_ASCII = bytes(range(128))
_HIGH_AS_FF = _ASCII + b"\xff" * 128
_FILE_NAME = re.compile(rb"""name[*\d]*\s*=\s*(?:"([^"]*)|([^;\s]*))""", re.I)


class Part(NamedTuple):
    type: str
    file_name: str
    text: str  # Empty for a part that is not text, and for an alternative that a mail client would not show.


class Content(NamedTuple):
    headers: list[tuple[str, str]]  # Names in lower case.
    parts: list[Part]

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")


def content(message: bytes) -> Content:
    entities = [top_entity(message, MAX_BYTES)]
    entities += islice(entities[0].descendants(MAX_DEPTH), MAX_PARTS)
    for entity in reversed(entities):
        entity.choose_alternative()
    decoder = _Decoder(next(filter(None, (entity.charset for entity in entities)), ""))
    # Bodies first: where the charset must be guessed, they give the most to go on.
    texts = [decoder.text(entity.decoded_body(), entity.charset) if entity.has_text() else "" for entity in entities]
    parts = [Part(entity.type, entity.file_name(decoder), text) for entity, text in zip(entities, texts, strict=True)]
    return Content([(name.decode(), decoder.header(value)) for name, value in entities[0].headers], parts)


def sender_and_subject(message: bytes) -> tuple[str, str]:
    parsed = content(message)
    return " ".join(parsed.header("from").split()), " ".join(parsed.header("subject").split())


def top_entity(message: bytes, max_bytes: int | None = None) -> "Entity":
    message = without_delivery_lines(message)[:max_bytes]
    if b"\r" in message:
        message = message.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return Entity(message)


class Entity:
    """The message or one of its parts (RFC 2045)."""

    def __init__(self, data: bytes) -> None:
        block = _HEADER_BLOCK.match(data)
        end = block.end() if block else 0
        found = _HEADER.findall(data, 0, end)[:MAX_HEADERS]
        self.headers = [(name.lower(), value[:MAX_HEADER_LENGTH]) for name, value in found]
        self.first = dict(reversed(self.headers))
        self.body = data[end:].removeprefix(b"\n")
        self.content_type = self.first.get(b"content-type", b"")
        media_type = self.content_type.partition(b";")[0].strip().lower().decode("ascii", "replace")
        self.type = media_type if media_type.count("/") == 1 else "text/plain"
        charset = _CHARSET.search(self.content_type)
        self.charset = charset[1].decode().lower() if charset else ""
        self.children: list[Entity] = []

    def descendants(self, depth: int) -> Iterator["Entity"]:
        """The parts at every depth, in the order of the file. Each is parsed only when it is asked for."""
        for data in self._split():
            if not depth:
                return
            self.children.append(child := Entity(data))
            yield child
            yield from child.descendants(depth - 1)

    def parts(self) -> list["Entity"]:
        """The entities directly inside this one."""
        return list(map(Entity, self._split()[:MAX_ATTACHED_MESSAGES]))

    def is_message(self) -> bool:
        """Some webmail attaches a message as an .eml file of no particular type."""
        is_file = self.type == "application/octet-stream" and self.file_name(_Decoder("")).lower().endswith(".eml")
        return is_file or self.type in ("message/rfc822", "message/global")

    def _split(self) -> list[bytes]:
        """Returns the parts and removes them from the body. A multipart that lacks its boundary keeps its body."""
        parts = []
        if self.type in ("message/rfc822", "message/global"):
            parts = [self.decoded_body()]
        elif self.type.startswith("multipart/") and (pieces := _BOUNDARY.findall(self.content_type)):
            delimiter = b"\n--" + b"".join(map(b"".join, pieces)).rstrip()
            groups: list[list[bytes]] = [[]]
            for piece in (b"\n" + self.body).split(delimiter)[1:]:
                rest_of_line, _, data = piece.partition(b"\n")
                if not rest_of_line.strip():
                    groups.append([data])
                elif rest_of_line.strip() == b"--":
                    break
                else:  # Another boundary, which starts with this one.
                    groups[-1].append(piece)
            parts = list(map(delimiter.join, groups[1:]))
        if parts:
            self.body = b""
        return parts

    def choose_alternative(self) -> None:
        """Hides all but the last displayable alternative.

        A client shows only the last alternative that it can (RFC 2046). Spam fills the others with good words.
        """
        if self.type == "multipart/alternative":
            for child in [child for child in self.children if child.is_displayable()][:-1]:
                child.hide()

    def is_displayable(self) -> bool:
        is_text = self.type in ("text/plain", "text/html") and bool(self.body.strip())
        return is_text or any(child.is_displayable() for child in self.children)

    def hide(self) -> None:
        self.body = b""
        for child in self.children:
            child.hide()

    def has_text(self) -> bool:
        return bool(self.body) and self.type.startswith(("text/", "multipart/"))

    def decoded_body(self) -> bytes:
        encoding = self.first.get(b"content-transfer-encoding", b"").lower()
        if b"base64" in encoding:
            return _from_base64(self.body)
        return binascii.a2b_qp(self.body) if b"quoted-printable" in encoding else self.body

    def file_name(self, decoder: "_Decoder") -> str:
        """The attachment's name, or its last piece if the name is split, since only the extension is used."""
        disposition = self.first.get(b"content-disposition", b"")
        names = _FILE_NAME.findall(disposition) or _FILE_NAME.findall(self.content_type)
        return decoder.header(b"".join(names[-1])) if names else ""


class _Decoder:
    """Decodes one message's bytes. Charset labels are read as a browser reads them, and guessed if they are wrong."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.guess = ""  # Made once, since it is slow and a message can ask for it thousands of times.

    def text(self, data: bytes, label: str) -> str:
        if data.isascii() and label in ("", "us-ascii", "utf-8", "iso-8859-1") and b"\x1b" not in data:
            return data.decode()
        encoding = webencodings.lookup(label)
        if not encoding or encoding.name == "replacement" or label == "us-ascii":
            encoding = webencodings.UTF8
        text: str = webencodings.decode(data, encoding)[0]
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
        is_invalid = text.count("\ufffd") > beyond_ascii / 10
        if is_invalid and encoding.name == "utf-8" and b"\xff\xff" not in data.translate(_HIGH_AS_FF):
            return data.decode("cp1252", "replace")  # Lone accents and quotes: the browsers' default, with no guess.
        if is_invalid or (encoding.name == "windows-1252" and _NOT_WESTERN.search(data)):
            with suppress(LookupError):  # Python lacks some of the codecs that are guessed.
                if not self.guess:
                    self.guess = "latin-1"
                    self.guess = guess_encoding(data.lstrip(_ASCII)[:2048]) or self.guess
                # A stray byte must not turn plain words into UTF-16 or EBCDIC.
                if b"a+b".decode(self.guess, "replace") == "a+b":
                    return data.decode(self.guess, "replace")
        return text

    def header(self, value: bytes) -> str:
        """Decodes a header.

        `email.header` refuses a whole header for one bad word, and garbles raw bytes beside an encoded one.
        """
        if value.isascii() and b"=?" not in value and b"\x1b" not in value:
            return value.decode()
        pieces, position = [], 0
        # Raw bytes are UTF-8 if they can be (RFC 6532), and otherwise most often in the charset of the body.
        raw_label = "utf-8" if value.decode(errors="ignore").encode() == value and b"\x1b" not in value else self.label
        for word in _ENCODED_WORD.finditer(value):
            data = _from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
            pieces += [(raw_label, value[position : word.start()]), (word[1].decode("latin-1").lower(), data)]
            position = word.end()
        pieces.append((raw_label, value[position:]))
        # Some mailers split a character between two words.
        runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
        return "".join(self.text(b"".join(data for _, data in run), label) for label, run in runs)


def _from_base64(data: bytes) -> bytes:
    """Decodes base64 that may have padding in the middle, or be cut short."""
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    return b"".join(binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs if run)
