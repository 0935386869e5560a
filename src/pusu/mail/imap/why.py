"""Explains the verdict on one message of an IMAP account."""

import time
from dataclasses import dataclass
from itertools import chain
from typing import Any

from pusu.base.errors import PusuError
from pusu.base.formatting import printable
from pusu.base.translation import tr
from pusu.mail import activity, store
from pusu.mail.folding import folded
from pusu.mail.imap.account import Account
from pusu.mail.imap.connection import Connection, Fetched, connect
from pusu.mail.imap.folders import INBOX, FolderOptions, find_folders
from pusu.mail.imap.state import hashed, identity
from pusu.mail.mime import content, sender_and_subject
from pusu.mail.scoring import SPECIAL_TERMS, Explanation, Term, probability
from pusu.mail.spam_filter import SpamFilter
from pusu.mail.tokens import key, tokens
from pusu.mail.wrappers import reported


@dataclass(frozen=True)
class Why:
    """A message, the folder that it is in, and the explanation of its score.

    If pusu moved it to Junk, `filed` is the local time of that, and `explanation` is as it was then. Otherwise `filed`
    is None, and the explanation is current.
    """

    sender: str
    subject: str
    folder: str
    filed: str | None
    explanation: Explanation


def explain_imap(
    spam_filter: SpamFilter, text: str, *, junk_folder: str | None = None, limit: int = 1000, **login: Any
) -> Why:
    """Explains the newest message with `text` in its sender, subject or Message-ID: in Junk, or else in the inbox.

    `login` is `host`, `user` and the other options with which `filter_imap` connects. It changes nothing, and can
    run beside `filter_imap`.
    """
    account = Account(**login)
    store.check(spam_filter._path)
    with connect(account, {}) as server:
        junk = find_folders(server.folders(), FolderOptions(junk_folder)).junk
        for folder in junk, INBOX:
            if found := _newest_match(server, folder, text, limit):
                break
        else:
            message = tr(
                'none of the newest {limit:,} messages in {junk} or in the inbox has "{text}" in its sender, subject '
                "or Message-ID."
            )
            raise PusuError(message.format(limit=limit, junk=printable(junk), text=text))
    header, data = found
    with store.reading(spam_filter._path) as database:
        filing = activity.filing(database, hashed(account.name.encode()), identity(header))
    if not filing:
        return Why(*sender_and_subject(data), folder, None, spam_filter.explain(data))
    # The database holds only hashes of the terms' names. The message itself gives the names back.
    names = [token for version in (data, *reported(data)) for token in chain(*tokens(version).fields)]
    by_key = {key(name): name.decode() for name in chain(names, map(str.encode, SPECIAL_TERMS))}
    terms = tuple(Term(by_key[name], odds, spam, ham) for name, odds, spam, ham in filing.terms if name in by_key)
    explanation = Explanation("spam", probability(filing.log_odds), filing.log_odds, terms)
    filed = time.strftime(activity.TIME_FORMAT, time.localtime(filing.time))
    return Why(*sender_and_subject(data), folder, filed, explanation)


def _newest_match(server: Connection, folder: str, text: str, limit: int) -> tuple[bytes, bytes] | None:
    """The header and the data of the newest message that matches the text.

    The search is done here because servers differ in how they search, above all in Chinese.
    """
    wanted = _normal(text)
    for batch in server.headers(reversed(server.newest(server.select(folder), limit))):
        for header in sorted(batch, key=lambda message: -message.uid):
            if wanted in _searched_text(header):
                for message in chain(*server.messages([header.uid])):
                    return header.data, message.data
    return None


def _searched_text(header: Fetched) -> str:
    parsed = content(header.data)
    return _normal("{}: {} {}".format(*map(parsed.header, ("from", "subject", "message-id"))))


def _normal(text: str) -> str:
    return " ".join(folded(text.removesuffix("…")).casefold().split())  # The log shortens long subjects.
