"""SpamAssassin's spamd protocol: a request's bytes in, the reply's bytes out."""

import re
import zlib
from typing import NamedTuple

from pusu.base.errors import option
from pusu.mail import raw
from pusu.mail.raw import MAX_MESSAGE
from pusu.mail.scoring import Explanation
from pusu.mail.spam_filter import SpamFilter

REPORTED_TERMS = 10

_FIRST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d{1,3})\.(\d{1,3})")
_COMMANDS = {"PING", "SKIP", "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL"}
_CODES = {"EX_DATAERR": 65, "EX_SOFTWARE": 70, "EX_TEMPFAIL": 75, "EX_PROTOCOL": 76, "EX_NOPERM": 77}


class RequestError(Exception):
    """A request that is refused.

    `code` is a name from sysexits.h. The reason is sent to the client, so it must not quote the request.
    """

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.reply = f"SPAMD/1.0 {_CODES[code]} {code}: {reason}\r\n".encode()


class Request(NamedTuple):
    command: str
    version: tuple[int, int]
    headers: dict[str, str]  # In lower case.

    def is_complete(self) -> bool:
        """Whether the request ends after its first line. Old clients send no blank line after a PING."""
        return self.command == "SKIP" or (self.command == "PING" and self.version < (1, 5))

    def length(self) -> int | None:
        """The message's length in bytes, or None if it runs until the client stops sending."""
        if self.command in ("PING", "SKIP"):
            return 0
        if (stated := self.headers.get("content-length")) is None:
            return None
        if not re.fullmatch(r"[0-9]{1,18}", stated):
            raise RequestError("EX_PROTOCOL", "Content-length is not a number")
        check_size(int(stated))
        return int(stated)


def first_line(line: bytes) -> Request:
    found = _FIRST_LINE.fullmatch(line.decode("ascii", "replace").strip())
    if not found or found[1] not in _COMMANDS:
        raise RequestError("EX_PROTOCOL", "not a spamd command")
    return Request(found[1], (int(found[2]), int(found[3])), {})


def header(line: bytes) -> tuple[str, str]:
    name, colon, value = line.decode("ascii", "replace").lower().partition(":")
    if not colon:
        raise RequestError("EX_PROTOCOL", "expected a header or a blank line")
    return name.strip(), value.strip()


def check_size(size: int) -> None:
    if size > MAX_MESSAGE:
        raise RequestError("EX_DATAERR", f"the message is over {MAX_MESSAGE >> 20} MiB")


def reply_to(spam_filter: SpamFilter, request: Request, message: bytes, *, allow_tell: bool) -> bytes:
    """Carries out a request, and returns the reply to send."""
    if request.command in ("PING", "SKIP"):
        return b"SPAMD/1.5 0 PONG\r\n" if request.command == "PING" else b""
    if "compress" in request.headers:
        message = _inflated(message, request.headers["compress"])
    if request.command == "TELL":
        if not allow_tell:
            raise RequestError("EX_NOPERM", f"TELL needs a server started with {option('allow_tell', True)}")
        return _reply(_tell(spam_filter, request.headers, message))

    explained = spam_filter.explain(message) if request.command.startswith("REPORT") else None
    score = explained or spam_filter.score(message)
    verdict = "Spam: {} ; {} / {}".format(score.verdict == "spam", *spam_filter._points(score))
    if request.command == "CHECK":
        return _reply([verdict])
    if explained:
        body = _report(explained) if request.command == "REPORT" or score.verdict == "spam" else b""
    elif request.command == "SYMBOLS":
        body = f"PUSU_{score.verdict.upper()}".encode() + (b"\r\n" if request.version < (1, 3) else b"")
    else:
        body = spam_filter._with_headers(message, score)
        if request.command == "HEADERS":
            body = body[: raw.header_length(body)]
    copied = request.command in ("PROCESS", "HEADERS")
    if copied and request.version < (1, 2):
        return b"SPAMD/1.0 0 EX_OK\r\n" + body
    length = f"Content-length: {len(body)}"
    if request.version >= (1, 3):
        return _reply([length, verdict], body)
    # Before 1.3 a reply has one header. Exim speaks 1.2, and can parse nothing else.
    return _reply([length if copied else verdict], body)


def _reply(headers: list[str], body: bytes = b"") -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode() + body


def _inflated(data: bytes, method: str) -> bytes:
    inflater = zlib.decompressobj()
    try:
        message = inflater.decompress(data, MAX_MESSAGE + 1)
    except zlib.error:
        message = b""
    check_size(len(message))
    if method != "zlib" or not inflater.eof:
        raise RequestError("EX_PROTOCOL", "the message is not compressed with zlib")
    return message


def _tell(spam_filter: SpamFilter, headers: dict[str, str], message: bytes) -> list[str]:
    """Learns or forgets a message, and returns the reply's headers.

    There is no remote database, so only "local" is acted on.
    """
    learn, forget = ("local" in headers.get(name, "") for name in ("set", "remove"))
    if learn and (forget or headers.get("message-class") not in ("spam", "ham")):
        raise RequestError("EX_PROTOCOL", "Set needs a Message-class of spam or ham, and no Remove")
    spam_filter.status()  # A database that has gone missing must not be replaced by an empty one.
    if learn and not spam_filter.learn(message, spam=headers["message-class"] == "spam").known:
        return ["DidSet: local"]
    return ["DidRemove: local"] if forget and spam_filter.forget(message) else []


def _report(explained: Explanation) -> bytes:
    """The body of a REPORT reply, as SpamAssassin's table of points.

    Postal adds up its rows. It is in ASCII because Exim's users put it into a header.
    """
    shown = [(round(term.log_odds, 2), term.name) for term in explained.terms[1 : 1 + REPORTED_TERMS]]
    rows = [(points, "PUSU_TERM", name[:60].encode("unicode_escape").decode()) for points, name in shown]
    rows.append((explained.log_odds - sum(points for points, _ in shown), "PUSU_REST", "(everything else)"))
    lines = [
        f"pusu: {explained.verdict}, p_spam {explained.p_spam:.4f}, log odds {explained.log_odds:+.2f}",
        "  pts rule name description",
        "----- --------- -----------",
        *(f"{points:5.2f} {rule} {description}" for points, rule, description in rows),
    ]
    return "\n".join([*lines, ""]).encode()
