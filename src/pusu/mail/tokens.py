"""A message's tokens, in three fields: its headers, its text, and signs of who really sent it.

A database holds the hashes of tokens, so a token that keeps its meaning must keep its spelling: then the counts from
an earlier `VERSION` still apply.
"""

import re
import struct
import zlib
from functools import lru_cache
from itertools import compress, pairwise
from operator import ne
from typing import NamedTuple

from pusu.mail import senders
from pusu.mail.folding import folded, mixes_scripts, without_invisible
from pusu.mail.mime import Content, content

VERSION = 2
FIELDS = 3
MAX_CHARACTERS = 3000
MAX_HEADER_WORDS = 40
MAX_MARKUP = 100
MAX_PREVIEW = 300  # Good mail hides this many characters too, as the preview that a list of messages shows.

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: each character is a unit.
_IGNORED_HEADER = re.compile(
    # Verdicts, ours or another filter's. Learning them would copy that filter's mistakes, and a sender can forge them.
    r".*(?:spam|junk|phish|virus|scan|score|filter|verdict|bogosity).*"
    r"|x-(?:ms-exchange|ms-office365|microsoft|forefront|eop\w*|exchange|message-(?:info|delivery)|sid|gm|google|qq|cm"
    r"|ymail\w*|yahoo\w*|apple|icl|clx|proofpoint|barracuda|mimecast|ironport|amavis|sophos|tm-as|cmae|vr|vade|ui|me)\b.*"
    # Authentication is read by `senders`, from the one header that can be trusted.
    r"|arc-.*|.*authentication-results.*|received-spf"
    # Added by the mailbox after delivery, so they would tell only which folder a learned message came from.
    r"|(?:x-)?status|x-(?:keywords|uidl?|imap(?:base)?|account-key|gmail-labels|mozilla-.*|evolution.*)"
    r"|content-length|lines"
    # Junk is kept for weeks and good mail for years, so dates would make all new mail look like spam.
    r"|.*date|x-originalarrivaltime"
    # A list says the same thing in a dozen headers, of the spam that is sent to it too.
    r"|list-.*|sender|errors-to|precedence|x-beenthere|x-mailman-version"
)
_SUBJECT_VERDICT = re.compile(r"^(?:\s*[\[{(*]+ ?(?:[a-z]+ )?(?:spam|junk)\b[^\]})*]{0,20}[\]})*]+:?)+\s*", re.I)
_SIGNING_DOMAIN = re.compile(r"(?:^|;)\s*d\s*=([^;]*)")
_LOOKS_LIKE_HTML = re.compile(r"<(?i:html|body|font|table|a href)\b")
_HOST = re.compile(r"://(?:[^\s/@<>]{0,100}+@)?([\w.-]{1,100})")
_URL = re.compile(r"://(?:[^\s/@<>]{0,100}+@)?[!#-;=?-~]*")
_SHOWN_HOST = re.compile(r"(?:://|\bwww\.|^)((?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24})(?:[/:?]|$)")
_ASCII_UNIT = re.compile(rb"\w{1,30}|\S")
_ASCII_HEADER_WORD = re.compile(rb"\w+(?:[.-]\w+)*")


key = zlib.crc32  # What a database stores in place of a token.


class PackedKeys(NamedTuple):
    """A message's keys as a database stores them: little-endian 32-bit numbers, one field after another."""

    keys: bytes
    field_sizes: tuple[int, ...]
    sender: int | None = None
    is_verified: bool = False


class Keys(NamedTuple):
    fields: list[set[int]]
    sender: int | None
    is_verified: bool = False

    def all(self) -> set[int]:
        return set[int]().union(*self.fields)

    def packed(self) -> PackedKeys:
        """The keys in their stored form. A key that is in several fields is kept only once."""
        header, body, signs = self.fields
        signs = signs - body
        header = header - body - signs
        sizes = len(header), len(body), len(signs)
        return PackedKeys(struct.pack(f"<{sum(sizes)}I", *header, *body, *signs), sizes, self.sender, self.is_verified)


class Tokens(NamedTuple):
    """A message's tokens, by field. Each is UTF-8, and may occur more than once."""

    header: list[bytes]
    body: list[bytes]
    signs: list[bytes]
    sender: str  # The address in From, or "" if the receiving server found it forged.
    is_verified: bool  # Whether the receiving server found that the address is genuine.

    @property
    def fields(self) -> tuple[list[bytes], ...]:
        return self.header, self.body, self.signs

    def keys(self) -> Keys:
        sender = key(sender_token(self.sender)) if self.sender else None
        return Keys([set(map(key, field)) for field in self.fields], sender, self.is_verified)


def sender_token(address: str) -> bytes:
    return f"sender:{address}".encode()


def tokens(message: bytes) -> Tokens:
    parsed = content(message)
    body, signs = _body_tokens(parsed)
    name, address = senders.mailbox(parsed.header("from"))
    checks = senders.authentication(parsed)
    signs += [f"{method}={result}" for method, result in checks.results.items()]
    signs += _sender_signs(parsed, name, address)
    sender = "" if checks.is_forged() else address
    sign_tokens = [f"sign:{sign}".encode() for sign in signs] + [sender_token(sender)] * bool(sender)
    return Tokens(_header_tokens(parsed), body, sign_tokens, sender, checks.verifies(sender))


def _header_tokens(message: Content) -> list[bytes]:
    found = [f"part:{part.type[:60]}".encode() for part in message.parts]
    names = (part.file_name for part in message.parts if part.file_name)
    found += (f"file:{name.rpartition('.')[2][:10].lower()}".encode() for name in names)
    for name, value in message.headers:
        if prefix := _header_prefix(name[:60]):
            if name in ("received", "x-received"):
                value = value.rsplit(";", 1)[0]  # Its date follows.
            elif name == "subject":
                value = _SUBJECT_VERDICT.sub("", value)
            elif name == "dkim-signature":
                value = " ".join(_SIGNING_DOMAIN.findall(value))  # The rest is hashes and a list of headers.
            found.append(prefix)
            found += map(prefix.__add__, _header_words(folded(value).lower())[:MAX_HEADER_WORDS])
    return found


@lru_cache(1024)
def _header_prefix(name: str) -> bytes:
    """The prefix of a header's tokens, or b"" for a header that is ignored."""
    return b"" if _IGNORED_HEADER.fullmatch(name) else f"{name}:".encode()


def _body_tokens(message: Content) -> tuple[list[bytes], list[str]]:
    """The body's tokens, and the signs that its text and links show."""
    texts = [_SUBJECT_VERDICT.sub("", message.header("subject"))]
    tags, hosts, signs = [], [], []
    for part in sorted(message.parts, key=lambda part: bool(part.file_name)):  # Attachments last.
        text = part.text
        if part.type == "text/html" or _LOOKS_LIKE_HTML.search(text):
            from pusu.mail.markup import render

            page = render(text)
            if part.type == "text/html" or not page.hidden_length:  # In plain text, no markup hides anything.
                text = page.text
            tags += page.tags
            hosts += _HOST.findall(" ".join([*(target for target, _ in page.links), *page.images]))
            signs += ["hidden text"] * (page.hidden_length > MAX_PREVIEW)
            signs += {sign for link in page.links[:MAX_MARKUP] if (sign := _link_sign(*link))}
        hosts += _HOST.findall(text)
        texts.append(_URL.sub(" ", text))
    most_words = MAX_CHARACTERS // 2 + 1  # Each takes a space too.
    text = " ".join(without_invisible(" ".join(texts)).split(maxsplit=most_words)[:most_words])[:MAX_CHARACTERS]
    signs += ["look-alike letters"] * mixes_scripts(f"{text} {message.header('from')}")
    units, lower = _units(folded(text)[:MAX_CHARACTERS])
    hosts = list(dict.fromkeys(map(str.lower, hosts)))[:MAX_MARKUP]
    markup = [f"<{tag[:16]}>" for tag in tags[:MAX_MARKUP]] + [f"//{host}" for host in hosts]
    markup += (f"//{senders.domain(host)}" for host in hosts)
    return [*units, *lower, *map(b" ".join, pairwise(lower)), *map(str.encode, markup)], signs


def _link_sign(target: str, text: str) -> str:
    """Whether a link leads where its text says. Empty unless that text is itself a host or a URL."""
    host, shown = _HOST.search(target), _SHOWN_HOST.search(folded(text.strip()[:200]).lower())
    if not (host and shown):
        return ""
    return "link text is its target" if senders.domain(host[1]) == senders.domain(shown[1]) else "link text differs"


def _sender_signs(message: Content, name: str, address: str) -> list[str]:
    signs, own_domain = [], senders.domain(address)
    if name := folded(name).lower():
        signs.append(f"{' '.join(name.split())[:60]} at {own_domain}")
        if any(senders.domain(host) != own_domain for host in re.findall(r"(?:@|\bwww\.)([\w-]+\.[\w.-]+)", name)):
            signs.append("display name has another domain")
        elif (words := re.findall(r"[a-z]{3,}", name)) and not any(word in address for word in words):
            signs.append("display name is not in the address")
    reply_address = senders.mailbox(message.header("reply-to"))[1]
    if reply_address and senders.domain(reply_address) != own_domain:
        signs.append("reply goes to another domain")
    return signs


def _units(text: str) -> tuple[list[bytes], list[bytes]]:
    """Words and single other characters: as typed, and in lower case. The first may lack those that are in both.

    ASCII has patterns of its own, here and below: the wide ranges take milliseconds to compile, at each delivery.
    """
    if text.isascii():
        units = _ASCII_UNIT.findall(text.encode())
        lower = b" ".join(units).lower().split()
        return list(compress(units, map(ne, units, lower))), lower
    spaced = " ".join(re.findall(rf"[^\W{_UNSPACED}]{{1,30}}|\S", text))
    return spaced.encode().split(), spaced.lower().encode().split()


def _header_words(text: str) -> list[bytes]:
    """Splits a header's value into words, keeping host names and IP addresses whole."""
    if text.isascii():
        return _ASCII_HEADER_WORD.findall(text.encode())
    return list(map(str.encode, re.findall(rf"[^\W{_UNSPACED}]+(?:[.-][^\W{_UNSPACED}]+)*|[{_UNSPACED}]", text)))
