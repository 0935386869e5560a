"""The messages inside a wrapper: a forward that has them as attachments, or another filter's report on them."""

import re

from pusu.mail import raw
from pusu.mail.mime import Entity, content, top_entity

MAX_NESTING = 3
MAX_NOTE_LENGTH = 300  # With a longer text and no "Fwd:", a message is more than a wrapper.

# "Fwd:" as mail clients write it in English, German, French, Spanish, Portuguese, Dutch, Chinese and Japanese.
_FORWARD_SUBJECT = r"(?i)^\W*(?:fwd?|wg|tr|rv|enc|doorst|转发|轉寄|轉發|転送)\s*[:：]"
# SpamAssassin marks the part that holds the original.
_ORIGINAL = b"x-spam-type=original"
_SEARCHED_BYTES = 64 << 10  # The header of the first attached message is near the start.


def unwrapped(message: bytes, depth: int = MAX_NESTING) -> list[bytes]:
    """The messages to learn in place of this one. For most messages, that is the message itself."""
    start = message[:_SEARCHED_BYTES].lower()
    if not depth or not any(mark in start for mark in (b"message/rfc822", b"message/global", b".eml", _ORIGINAL)):
        return [message]
    inner = reported(message) or _forwarded(message)
    return [found for each in inner for found in unwrapped(each, depth - 1)] or [message]


def reported(message: bytes) -> list[bytes]:
    """The original, if this message is a spam filter's report on it."""
    if message.find(_ORIGINAL, 0, _SEARCHED_BYTES) < 0:
        return []
    return _bodies([part for part in top_entity(message).parts() if _ORIGINAL in part.content_type])[:1]


def _forwarded(message: bytes) -> list[bytes]:
    """The messages that a forward has attached.

    Empty for a bounce or a mailing list's digest, which are mail in their own right.
    """
    entity = top_entity(message)
    if entity.is_message():
        return _bodies([entity])
    is_abuse_report = b"feedback-report" in entity.content_type.lower()  # RFC 5965.
    if entity.type != "multipart/mixed" and not is_abuse_report:
        return []
    parts = entity.parts()
    header = content(message[: raw.header_length(message)])
    if not (is_abuse_report or re.match(_FORWARD_SUBJECT, header.header("subject"))):
        is_bounce = re.search(r"(?i)mailer-daemon|postmaster", header.header("from"))
        note_length = sum(len(part.body.strip()) for part in parts if not part.is_message())
        if is_bounce or header.header("return-path").strip() == "<>" or note_length > MAX_NOTE_LENGTH:
            return []
    return _bodies([part for part in parts if part.is_message()])


def _bodies(parts: list[Entity]) -> list[bytes]:
    return [body for part in parts if (body := part.decoded_body()).strip()]
