"""A message as bytes: where its header ends, the verdict's headers, and what makes two copies the same message."""

import hashlib
import re
from collections.abc import Sequence

MAX_MESSAGE = 64 << 20  # Bytes. Mail servers accept less.

# An mbox's separator, which procmail and Exim pass along with the message. "From : x" is an obsolete form of a header.
ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?From (?![ \t]*:)[^\n]*\n")

_VERDICT = re.compile(rb"(?im)^X-Spam-(?:Flag|Status)[ \t]*+:.*+(?:\n[ \t].*+)*+\n?")
_IDENTITY = re.compile(rb"\n(?:message-id|date|from|to|subject)[ \t]*+:.*+(?:\n[ \t].*+)*+")
_CONTINUATIONS = re.compile(rb"(?:[ \t].*+\n)*+")
_HEADER_LINES = re.compile(rb"(?:(?:[!-9;-~]++[ \t]*+:|[ \t]).*+\n?)*+")
_IGNORED_BYTES = b" \t\r\n>"


def header_length(message: bytes) -> int:
    """The length of the header, with the blank line that ends it.

    In a message with LF line ends, procmail reads on past a line that holds only a CR. So must we, to find forgeries.
    """
    if message.startswith((b"\n", b"\r\n")):
        return message.index(b"\n") + 1
    end = blank + 2 if (blank := message.find(b"\n\n")) >= 0 else len(message)
    crlf = message.find(b"\r\n\r\n", 0, end) if message.find(b"\r", 0, end) >= 0 else -1  # One byte is found faster.
    return end if crlf < 0 else crlf + 4


def without_delivery_lines(message: bytes) -> bytes:
    """The message without its envelope, a verdict, or what an editor puts before the first header."""
    return _without_verdict(message[_match_end(ENVELOPE, message) :]).removeprefix(b"\xef\xbb\xbf").lstrip()


def with_verdict(message: bytes, headers: Sequence[str]) -> bytes:
    """The message with our verdict's headers in place of any earlier ones.

    They go first, where they break no DKIM signature and no malformed line can hide them.
    """
    start = _match_end(ENVELOPE, message)
    rest = _without_verdict(message[start:])
    newline = "\r\n" if rest[: rest.find(b"\n") + 1].endswith(b"\r\n") else "\n"
    place = _match_end(_CONTINUATIONS, rest)  # Indented first lines would become part of our last header.
    ours = "".join(header + newline for header in headers).encode()
    return b"".join([message[:start], rest[:place], ours, memoryview(rest)[place:]])


def digest(message: bytes) -> bytes:
    """A hash that is the same for every copy of a message.

    It ignores what delivery and storage change: added or refolded headers, line ends, and the quoting of "From ".
    """
    message = without_delivery_lines(message)
    end = _match_end(_HEADER_LINES, message)
    identity = sorted(line.translate(None, _IGNORED_BYTES) for line in _IDENTITY.findall(b"\n" + message[:end].lower()))
    summary = hashlib.sha256(b"\n".join(identity) + b"\n\n")
    summary.update(message[end if identity else 0 :].translate(None, _IGNORED_BYTES))
    return summary.digest()[:16]


def header_digest(message: bytes) -> bytes:
    return digest(message[: header_length(message)])


def _without_verdict(message: bytes) -> bytes:
    end = header_length(message)
    if b"x-spam-" not in message[:end].lower():
        return message
    return _VERDICT.sub(b"", message[:end]) + memoryview(message)[end:]


def _match_end(pattern: re.Pattern[bytes], message: bytes) -> int:
    found = pattern.match(message)
    return found.end() if found else 0
