"""Who a message is from and to, and what the receiving server found when it checked."""

import re
from typing import NamedTuple

from pusu.mail.mime import Content

_ADDRESS = re.compile(r"""(?<![^\s<>,;:"()])[^\s<>,;:"()@]{1,100}+@[\w.-]{1,200}""")
_RESULT = re.compile(r"\s*(spf|dkim|dmarc)\s*=\s*([a-z]{1,12})")
_COMMENT = re.compile(r"\((?:[^()]|\([^()]*+\))*+\)")
_CHECKED_DOMAIN = re.compile(r"(?:header\.[di]|smtp\.mailfrom)\s*=\s*\"?(?:[^\s@]*@)?([\w.-]+)")
_SECOND_LEVEL = {"ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"}


def mailbox(header: str) -> tuple[str, str]:
    """The display name and the address, in lower case. The address is the last, since the name can hold another."""
    header = header.lower()
    name, bracket, rest = header.rpartition("<")
    found = _ADDRESS.search(rest)
    return name.strip("\"' \t\n") if bracket else "", found[0] if found else ""


def recipients(message: Content) -> set[str]:
    """The addresses that a sent message went to. An automatic reply has none.

    The sender's own address is left out, since spam is often forged to come from its reader.
    """
    if message.header("auto-submitted").strip().lower() not in ("", "no"):
        return set()
    listed = " ".join(value for name, value in message.headers if name in ("to", "cc", "bcc"))
    return set(_ADDRESS.findall(listed.lower())) - {mailbox(message.header("from"))[1]}


def domain(host: str) -> str:
    """The registered domain of a host or an address, roughly: `example.com` or `example.co.uk`."""
    labels = host.rpartition("@")[2].lower().strip(".").split(".")
    if labels[-1].isdecimal():
        return ".".join(labels)
    return ".".join(labels[-3 if len(labels[-1]) == 2 and _SECOND_LEVEL.intersection(labels[-2:-1]) else -2 :])


class Authentication(NamedTuple):
    results: dict[str, str]  # For each of spf, dkim and dmarc that was checked, a word such as "pass".
    passed_domains: set[str]  # The registered domains that passed SPF or DKIM.

    def is_forged(self) -> bool:
        """Whether the sender's address failed authentication.

        DMARC decides if it was checked, since only it is about the address in From. SPF alone also fails for forwarded
        mail.
        """
        if self.results.get("dmarc") in ("pass", "fail"):
            return self.results["dmarc"] == "fail"
        return self.results.get("spf") == "fail" and self.results.get("dkim") != "pass"

    def verifies(self, address: str) -> bool:
        return bool(address) and (self.results.get("dmarc") == "pass" or domain(address) in self.passed_domains)


def authentication(message: Content) -> Authentication:
    """What the receiving server found. A message may have several DKIM signatures, and one valid one is enough."""
    found = Authentication({}, set())
    for clause in _trusted_clauses(message):
        if check := _RESULT.match(clause):
            method, result = check.groups()
            if method == "dkim" and result == "pass":
                found.results[method] = result
            if found.results.setdefault(method, result) == result == "pass" and method != "dmarc":
                found.passed_domains.update(map(domain, _CHECKED_DOMAIN.findall(clause)))
    return found


def _trusted_clauses(message: Content) -> list[str]:
    """The clauses of the top `Authentication-Results`, and of those after it that the same server wrote.

    Any sender can write that header too, but only further down (RFC 8601). iCloud writes one for each check, each
    under another host name, so a host of the same domain is trusted until the next `Received`.
    """
    clauses: list[str] = []
    top_server, has_passed_received = None, False
    for name, value in message.headers:
        has_passed_received |= name == "received" and top_server is not None
        if name != "authentication-results":
            continue
        found = _COMMENT.sub(" ", value.lower()).split(";")
        server = "" if "=" in found[0] else "".join(found[0].split()[:1])  # Microsoft's has no server's name.
        if top_server is None:
            top_server = server
        elif not server or (server != top_server and (has_passed_received or domain(server) != domain(top_server))):
            break
        clauses += found
    return clauses
