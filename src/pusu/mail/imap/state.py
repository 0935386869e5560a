"""What is remembered of an account, in the filter's database: where each message is, and what was done with it.

Accounts, folders and messages are stored as hashes.
"""

import hashlib
import re
import time
from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pusu.mail import activity, raw, store
from pusu.mail.activity import Event
from pusu.mail.scoring import Explanation

# `imap_presumed` has the digests under which presumed ham was learned. `imap_gone` has the messages that have left
# the watched folders. They are remembered for a while, in case the owner brings one back from the trash.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS imap_folders (
    folder BLOB PRIMARY KEY, uid_validity INTEGER NOT NULL, first_uid INTEGER NOT NULL, first_new_uid INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS imap_uids (
    folder BLOB, uid INTEGER, message BLOB NOT NULL, is_moving INTEGER NOT NULL, PRIMARY KEY (folder, uid)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS imap_messages (
    account BLOB, message BLOB, outcome INTEGER NOT NULL, PRIMARY KEY (account, message)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS imap_presumed (
    account BLOB, message BLOB, digest BLOB, PRIMARY KEY (account, message, digest)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS imap_gone (
    account BLOB, message BLOB, time INTEGER NOT NULL, PRIMARY KEY (account, message)) WITHOUT ROWID;
{activity.SCHEMA}
"""
_RECEIVED = re.compile(rb"(?im)^Received:.*(?:\n[ \t].*)*")


class Outcome(IntEnum):
    """What was last done with a message. The values are stored in databases, so they must not change."""

    LEARNED_HAM = 1  # Learned by version 0.1, which didn't record why.
    LEARNED_SPAM = 2  # The owner or the provider put it in Junk.
    KEPT = 3  # Not called spam, and not learned yet.
    SUSPECT = 4  # Called spam, but left in the inbox because the owner had read or flagged it.
    FILED = 5  # Moved to Junk by the filter, or about to be.
    MAYBE_FILED = 6  # The inbox's UIDs changed while it was being moved.
    CONFIRMED_HAM = 7  # The owner answered, flagged, filed or rescued it.
    PRESUMED_HAM = 8  # Learned because the owner left it and it looks good. Deleting it takes that back.
    HELD_BACK = 9  # The owner left it, but it may be spam, so it is not learned.
    PRESUMED_SPAM = 10  # Learned because the filter filed it, was sure, and the owner left it in Junk.
    FILED_UNLEARNED = 11  # The same, but the filter was not sure enough to learn it.


class Window(NamedTuple):
    """The part of a folder that the filter looks at.

    Messages before `first_uid` are too old to look at. Those before `first_new_uid` were there at the first run.
    """

    uid_validity: int
    first_uid: int
    first_new_uid: int


def identity(header: bytes) -> bytes:
    """A hash that is the same after a move. A second delivery has another top Received header, and so another hash."""
    received = _RECEIVED.search(header)
    return hashed(raw.header_digest(header) + b"".join(received[0].split() if received else ()))


class State:
    """One account's state in the database. Each method is one transaction."""

    def __init__(self, path: Path, account: str) -> None:
        self.path, self.account = path, hashed(account.encode())
        store.create(path)
        with store.writing(path) as database:
            for statement in _SCHEMA.split(";"):
                database.sql.execute(statement)

    def window(self, folder: str) -> Window | None:
        query = "SELECT uid_validity, first_uid, first_new_uid FROM imap_folders WHERE folder = ?"
        with store.reading(self.path) as database:
            row = database.sql.execute(query, [self._key(folder)]).fetchone()
        return Window(*row) if row else None

    def reset(self, folder: str, window: Window) -> None:
        """Drops the folder's UIDs, which mean nothing under another UIDVALIDITY. The outcomes stay."""
        key = self._key(folder)
        with store.writing(self.path) as database:
            database.sql.execute(
                "UPDATE imap_messages SET outcome = ? WHERE account = ? "
                "AND message IN (SELECT message FROM imap_uids WHERE folder = ? AND is_moving)",
                [Outcome.MAYBE_FILED, self.account, key],
            )
            database.sql.execute("DELETE FROM imap_uids WHERE folder = ?", [key])
            database.sql.execute("REPLACE INTO imap_folders VALUES (?, ?, ?, ?)", [key, *window])

    def uids(self, folder: str, *, is_moving: bool = False) -> dict[int, bytes]:
        """A dict from each UID in the folder to its message's identity."""
        query = "SELECT uid, message FROM imap_uids WHERE folder = ? AND is_moving = ?"
        with store.reading(self.path) as database:
            return dict(database.sql.execute(query, [self._key(folder), is_moving]))

    def add_uids(self, folder: str, messages: Mapping[int, bytes]) -> None:
        key = self._key(folder)
        self._write("REPLACE INTO imap_uids VALUES (?, ?, ?, 0)", [(key, *item) for item in messages.items()])

    def remove_uids(self, folder: str, uids: Iterable[int]) -> None:
        key = self._key(folder)
        self._write("DELETE FROM imap_uids WHERE folder = ? AND uid = ?", [(key, uid) for uid in uids])

    def outcomes(self) -> dict[bytes, Outcome]:
        query = "SELECT message, outcome FROM imap_messages WHERE account = ?"
        with store.reading(self.path) as database:
            return {message: Outcome(outcome) for message, outcome in database.sql.execute(query, [self.account])}

    def set_digests(self, messages: Mapping[bytes, Iterable[bytes]]) -> None:
        rows = [(self.account, message, digest) for message, digests in messages.items() for digest in digests]
        self._write("REPLACE INTO imap_presumed VALUES (?, ?, ?)", rows)

    def digests(self, messages: Iterable[bytes]) -> list[bytes]:
        query = "SELECT digest FROM imap_presumed WHERE account = ? AND message = ?"
        with store.reading(self.path) as database:
            return [digest for one in messages for (digest,) in database.sql.execute(query, [self.account, one])]

    def newly_gone(self, present: set[bytes]) -> set[bytes]:
        """The messages that were in the watched folders, and are not among those `present` now."""
        with store.reading(self.path) as database:
            gone, known = (
                {message for (message,) in database.sql.execute(query, [self.account])}
                for query in (
                    f"SELECT message FROM {name} WHERE account = ?" for name in ("imap_gone", "imap_messages")
                )
            )
        returned = [(self.account, message) for message in gone & present]
        self._write("DELETE FROM imap_gone WHERE account = ? AND message = ?", returned)
        return known - present - gone

    def mark_gone(self, messages: Iterable[bytes]) -> None:
        self._write("REPLACE INTO imap_gone VALUES (?, ?, ?)", [(self.account, one, time.time()) for one in messages])

    def log(self, messages: Collection[bytes], event: Event) -> None:
        if messages:
            with store.writing(self.path) as database:
                activity.record(database, self.account, messages, event)

    def end_pass(self) -> None:
        """Records the time, and drops what is known of messages that have been gone for long."""
        expired = "(account, message) IN (SELECT account, message FROM imap_gone WHERE account = ? AND time < ?)"
        with store.writing(self.path) as database:
            for name in "imap_messages", "imap_presumed", "imap_gone":
                cutoff = time.time() - activity.KEPT_DAYS * activity.DAY
                database.sql.execute(f"DELETE FROM {name} WHERE {expired}", [self.account, cutoff])
            activity.end_pass(database, self.account)

    def record(self, messages: Iterable[bytes], outcome: Outcome) -> None:
        self._write("REPLACE INTO imap_messages VALUES (?, ?, ?)", [(self.account, one, outcome) for one in messages])

    def start_moving(self, folder: str, message: bytes, explanation: Explanation | None = None) -> None:
        """Records that the filter is about to move a message.

        This is written first so that, if the process is killed, the move is not mistaken for the owner's.
        """
        with store.writing(self.path) as database:
            database.sql.execute("REPLACE INTO imap_messages VALUES (?, ?, ?)", [self.account, message, Outcome.FILED])
            if explanation:
                activity.record(database, self.account, [message], Event.FILED, explanation)
            database.sql.execute(
                "UPDATE imap_uids SET is_moving = 1 WHERE folder = ? AND message = ?", [self._key(folder), message]
            )

    def _write(self, statement: str, rows: Collection[tuple[object, ...]]) -> None:
        if rows:
            with store.writing(self.path) as database:
                database.sql.executemany(statement, rows)

    def _key(self, folder: str) -> bytes:
        return hashed(self.account + folder.encode())


def hashed(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]
