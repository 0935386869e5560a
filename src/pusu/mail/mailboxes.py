"""Finding the messages in an mbox, a Maildir, a folder or a file.

The `mailbox` module is five times slower, can't read a pipe or a compressed file, and starts a new message at every
unquoted "From ".
"""

import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

from pusu.base.errors import PusuError, listed, system_reason, warn
from pusu.base.translation import tr
from pusu.mail import takeout
from pusu.mail.compression import decompressed
from pusu.mail.raw import ENVELOPE, MAX_MESSAGE, header_length

_FIELD = rb"[!-9;-~]{1,200}[ \t]*:"
_STARTS_AS_MAIL = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:From |" + _FIELD + rb")")
# Not every writer of mboxes quotes a "From " in the body. So a separator needs its date, or a sender and a header.
_DATED = rb".{0,300} [A-Z][a-z]{2} [A-Z][a-z]{2} +\d\d? \d\d?:\d\d.{0,60}\n"
_UNDATED = rb"(?:\S{0,300}[ \r]{0,9}|(?:[^\s@]{1,100}@\S{1,200}|-|MAILER-DAEMON) .{0,100})\n(?=" + _FIELD + rb"\s)"
_SEPARATOR = re.compile(rb"\nFrom (?:" + _DATED + rb"|" + _UNDATED + rb")")
_CONTENT_LENGTH = re.compile(rb"\nContent-Length:[ \t]*(\d{1,8})[ \t]*\r?\n", re.I)
_MOZILLA_STATUS = re.compile(rb"X-Mozilla-Status: ([0-9a-fA-F]{4})\b")
_MOZILLA_DELETED = 0x0008
_MOZILLA_ANSWERED_OR_FLAGGED = 0x0002 | 0x0004
_MBOX_ANSWERED_OR_FLAGGED = re.compile(rb"(?m)^X-Status:[ \t]*[A-Z]*[AF]")
_MAILDIR_ANSWERED_OR_FLAGGED = re.compile(r"[:;!]2,[A-Za-z]*[FR][A-Za-z]*$")
# Apple Mail's .emlx has the message's length on its first line, and a property list after the message.
_EMLX_LENGTH = re.compile(rb"(\d{1,10})[ \t]*\r?\n(?=" + _FIELD + rb")")
_EMLX_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})")
_EMLX_DELETED = 0x0002
_MAILDIR_DELETED = re.compile(r"[:;!]2,[A-Za-z]*T[A-Za-z]*$")
_MAX_SEPARATOR_LENGTH = 2048
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")
_BLOCK = 1 << 20
# Files that mail servers and clients keep beside the messages.
_METADATA_FILE = re.compile(r"\..*|dovecot[-.].*|cyrus\..*|.*\.msf|table_of_contents|Info\.plist")


def read_mail(path: str | os.PathLike[str]) -> Iterator[tuple[str, bytes]]:
    """Each message's source and bytes, in order. The source is its file, with `:NUMBER` for a message of an mbox.

    `path` is an mbox, a Maildir, a folder of messages, an Apple Mail mailbox, or one message. Files may be compressed.
    Sub-folders are never read, and messages that are marked as deleted are skipped. A message is cut at 64 MiB.
    """
    path = Path(path)
    try:
        if path.is_dir():
            yield from _folder(path)
        elif not (yield from _file(path)):
            message = tr(
                "{path} is not mail: it doesn't start with a header. Give an mbox, a Maildir or a message (.eml)."
            )
            raise PusuError(message.format(path=path))
    except OSError as error:
        message = tr("can't read {path}: {reason}.", path=error.filename or path, reason=system_reason(error))
        raise PusuError(message) from None


def is_from_mbox(source: str) -> bool:
    return source.rpartition(":")[2].isdecimal() and not Path(source).exists()


def is_answered_or_flagged(source: str, message: bytes) -> bool:
    """Whether the owner has answered or flagged the message.

    A Maildir says so in the file's name, and an mbox in a header. Elsewhere, such a header is the sender's.
    """
    if not is_from_mbox(source):
        return bool(_MAILDIR_ANSWERED_OR_FLAGGED.search(source))
    return bool(
        _mozilla_status(message) & _MOZILLA_ANSWERED_OR_FLAGGED
        or (b"X-Status:" in message and _MBOX_ANSWERED_OR_FLAGGED.search(message, 0, header_length(message)))
        or "starred" in takeout.labels(message)
    )


def is_mbox_of_several(data: bytes) -> bool:
    return bool(ENVELOPE.match(data) and _SEPARATOR.search(data))


def _folder(path: Path) -> Iterator[tuple[str, bytes]]:
    maildir = [path / name for name in ("cur", "new") if (path / name).is_dir()]
    entries = [entry for folder in maildir or _apple_folders(path) or [path] for entry in sorted(folder.iterdir())]
    entries = [entry for entry in entries if not _METADATA_FILE.fullmatch(entry.name)]
    entries = [entry for entry in entries if not _MAILDIR_DELETED.search(entry.name)]
    skipped = []
    for entry in entries:
        try:
            if entry.is_dir() or not (yield from _file(entry, single=bool(maildir))):
                skipped.append(entry.name)
        except FileNotFoundError:  # A mail client moved it meanwhile.
            skipped.append(entry.name)
    if skipped:
        message = tr("skipped in {path}, as not messages or no longer there: {names}")
        warn(message.format(path=path, names=listed(skipped, 5)))


def _apple_folders(path: Path) -> list[Path]:
    """Apple Mail keeps the messages of NAME.mbox in NAME.mbox/UUID/Data/, in folders called Messages at any depth."""
    return sorted(path.glob("*/Data/**/Messages")) if path.suffix == ".mbox" else []


def _file(path: Path, *, single: bool = False) -> Generator[tuple[str, bytes], None, bool]:
    """Yields a file's messages, and returns whether it is mail.

    An empty file is an empty mbox. With `single`, the file is one message and never an mbox.
    """
    with path.open("rb") as stored, decompressed(stored, path) as file:
        start = file.read(_MAX_SEPARATOR_LENGTH)
        if emlx := _EMLX_LENGTH.match(start):
            data, length = _read_rest(file, start[emlx.end() :], path), int(emlx[1])
            if not ((flags := _EMLX_FLAGS.search(data, length)) and int(flags[1]) & _EMLX_DELETED):
                yield str(path), data[:length]
            return True
        if start.strip() and not _STARTS_AS_MAIL.match(start) and (not single or b"\0" in start):
            return False
        if start.startswith(b"From ") and b"\r" in start and b"\n" not in start:
            raise PusuError(tr("{path} is an mbox with CR line ends. Convert it with: tr '\\r' '\\n'", path=path))
        if not single and (envelope := ENVELOPE.match(start.lstrip())):
            for number, message in enumerate(_mbox(file, start.lstrip()[envelope.end() :]), 1):
                if len(message) >= MAX_MESSAGE:
                    _warn_of_cut(f"{path}:{number}")
                # Thunderbird leaves a deleted or moved message in its mbox until the folder is compacted.
                if not _mozilla_status(message) & _MOZILLA_DELETED:
                    yield f"{path}:{number}", _unquoted(message)
        elif start.strip():
            yield str(path), _read_rest(file, start, path)
    return True


def _read_rest(file: IO[bytes], start: bytes, path: Path) -> bytes:
    blocks, size = [start], len(start)
    while size < MAX_MESSAGE and (block := file.read(min(_BLOCK, MAX_MESSAGE - size))):
        blocks.append(block)
        size += len(block)
    if size >= MAX_MESSAGE:
        _warn_of_cut(path)
    return b"".join(blocks)


def _warn_of_cut(source: object) -> None:
    warn(tr("only the first {size} MiB of {source} were read.", size=MAX_MESSAGE >> 20, source=source))


def _mozilla_status(message: bytes) -> int:
    status = _MOZILLA_STATUS.search(message, 0, 300)  # Thunderbird writes this header at the top.
    return int(status[1], 16) if status and status.end() < header_length(message) else 0


def _mbox(file: IO[bytes], start: bytes) -> Iterator[bytes]:
    pending = bytearray(start)

    def read_more() -> bool:
        pending.extend(block := file.read(_BLOCK))
        return bool(block)

    def next_separator() -> re.Match[bytes] | None:
        position = 0
        while not (found := _SEPARATOR.search(pending, position)):
            # Only the end of an overlong message is still needed, to find where the next one starts.
            del pending[MAX_MESSAGE + 2 * _BLOCK : -_MAX_SEPARATOR_LENGTH]
            position = max(0, len(pending) - _MAX_SEPARATOR_LENGTH)
            if not read_more():
                break
        return found

    while separator := next_separator():
        end, next_start = separator.start() + 1, separator.end()
        # An mbox with Content-Length doesn't quote "From ". A length is believed only if a message ends there.
        body = header_length(bytes(pending[:end]))
        if (stated := _CONTENT_LENGTH.search(b"\n" + pending[:body])) and (stated_end := body + int(stated[1])) > end:
            while len(pending) < stated_end + _MAX_SEPARATOR_LENGTH and read_more():
                pass
            if stated_end <= len(pending) <= stated_end + 2 and not pending[stated_end:].strip():
                break
            following = _SEPARATOR.search(pending, stated_end - 1, stated_end + _MAX_SEPARATOR_LENGTH)
            if following and not pending[stated_end : following.start()].strip():
                end, next_start = following.start() + 1, following.end()
        yield bytes(memoryview(pending)[: min(end, MAX_MESSAGE)])
        del pending[:next_start]
    yield bytes(memoryview(pending)[:MAX_MESSAGE])


def _unquoted(message: bytes) -> bytes:
    """Removes what the mbox format added: a ">" before each "From ", and a blank line at the end."""
    if message.endswith((b"\n\n", b"\n\r\n")):
        message = message[:-1].removesuffix(b"\r")
    return _QUOTED_FROM.sub(b"\n", message)
