"""The IMAP commands that the filter uses (RFC 9051, with MOVE from RFC 6851 and special-use folders from RFC 6154).

Messages are addressed by UID, and fetched with BODY.PEEK, which leaves them unread.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError

from pusu.base.errors import warn
from pusu.base.formatting import printable
from pusu.base.translation import tr
from pusu.mail.imap.account import Account, ServerError, reason_of
from pusu.mail.imap.folders import Folder
from pusu.mail.workers import BATCH_BYTES, batches

UIDS_PER_COMMAND = 200  # Servers limit the length of a line.
SKIP_SECONDS = 6 * 3600  # A message that could not be fetched is tried again after this long.

# The time of each message's last failed fetch, keyed by its folder, the folder's UIDVALIDITY and its UID.
Failures = dict[tuple[str, int, int], float]


class Status(NamedTuple):
    uid_validity: int
    uid_next: int  # Zero if the server doesn't say.
    messages: int


class Fetched(NamedTuple):
    uid: int
    flags: set[bytes]  # In lower case.
    data: bytes


@contextmanager
def connect(account: Account, failures: Failures) -> Iterator["Connection"]:
    connection = Connection(account, failures)
    try:
        with account.translated_errors():
            yield connection
        with suppress(OSError, IMAPClientError):
            connection.client.logout()
    finally:
        connection.drop()


class Connection:
    def __init__(self, account: Account, failures: Failures) -> None:
        self.account, self.failures = account, failures
        self.client = account.logged_in_client()
        self.folder, self.uid_validity, self.is_writable = "", 0, False

    def drop(self) -> None:
        """Closes the socket. LOGOUT would wait for an answer that may never come."""
        with suppress(OSError):
            self.client.shutdown()

    def folders(self) -> list[Folder]:
        return [
            Folder(str(name), {flag.decode().lower() for flag in flags}, (delimiter or b"/").decode())
            for flags, delimiter, name in self.client.list_folders()
            if not {b"\\noselect", b"\\nonexistent"} & {flag.lower() for flag in flags}
        ]

    def select(self, folder: str, *, writable: bool = False) -> Status:
        found = self.client.select_folder(folder, readonly=not writable)
        self.folder, self.uid_validity, self.is_writable = folder, found[b"UIDVALIDITY"], writable
        return Status(self.uid_validity, found.get(b"UIDNEXT", 0), found[b"EXISTS"])

    def select_again(self, folder: str, uid_validity: int, *, writable: bool = False) -> None:
        if self.select(folder, writable=writable).uid_validity != uid_validity:
            raise ServerError(tr("the server has renumbered the messages in {folder}.", folder=printable(folder)))

    def try_select(self, folder: str) -> Status | None:
        """Selects a folder. Returns None if it is listed but can't be opened, as with someone else's folder."""
        try:
            return self.select(folder)
        except IMAPClient.AbortError:
            raise
        except IMAPClientError:
            return None

    def search(self, *criteria: object) -> list[int]:
        return sorted(self.client.search(list(criteria)))

    def newest(self, status: Status, count: int) -> list[int]:
        """The UIDs of the selected folder's last messages."""
        return self.search(f"{max(1, status.messages - count + 1)}:*") if status.messages else []

    def existing(self, uids: Iterable[int]) -> list[int]:
        """The UIDs that are still in the folder.

        A failure is raised and not skipped, since a message that is wrongly thought to be gone would never be moved.
        """
        return [uid for batch in batches(uids, UIDS_PER_COMMAND) for uid in self.client.fetch(batch, ["FLAGS"])]

    def headers(self, uids: Iterable[int]) -> Iterator[list[Fetched]]:
        return (self._fetch_section(batch, "HEADER") for batch in batches(uids, UIDS_PER_COMMAND))

    def messages(self, uids: Iterable[int]) -> Iterator[list[Fetched]]:
        """The whole messages, in batches of bounded size."""
        for batch in batches(uids, UIDS_PER_COMMAND):
            sizes = {uid: item.get(b"RFC822.SIZE") or 0 for uid, item in self._fetch(batch, ["RFC822.SIZE"]).items()}
            yield from (self._fetch_section(part, "") for part in batches(sizes, BATCH_BYTES, sizes.__getitem__))

    def _fetch_section(self, uids: list[int], section: str) -> list[Fetched]:
        """Fetches one section of each message. Messages that no longer exist are left out."""
        return [
            Fetched(uid, {flag.lower() for flag in item.get(b"FLAGS", ()) if isinstance(flag, bytes)}, data)
            for uid, item in self._fetch(uids, ["FLAGS", f"BODY.PEEK[{section}]"]).items()
            if (data := item.get(f"BODY[{section}]".encode()))
        ]

    def _fetch(self, uids: list[int], items: list[str], *, is_retry: bool = False) -> dict[int, dict[bytes, Any]]:
        """Fetches items for some messages.

        One damaged message fails the whole command, so a failed batch is halved until that message is found.
        """
        if not (uids := [uid for uid in uids if not self._has_failed(uid)]):
            return {}
        try:
            found: dict[int, dict[bytes, Any]] = self.client.fetch(uids, items)
            return found
        except (OSError, IMAPClientError) as error:
            reason = reason_of(error)
            if isinstance(error, OSError | IMAPClient.AbortError):  # Dovecot hangs up when it can't read a message.
                self._reconnect()
        if len(uids) > 1:
            return self._fetch(uids[: len(uids) // 2], items) | self._fetch(uids[len(uids) // 2 :], items)
        if not is_retry:
            return self._fetch(uids, items, is_retry=True)
        self.failures[self.folder, self.uid_validity, uids[0]] = time.time()
        message = tr("skipped the message with UID {uid} in {folder}, which the server can't send: {reason}.")
        warn(message.format(uid=uids[0], folder=printable(self.folder), reason=reason))
        return {}

    def _has_failed(self, uid: int) -> bool:
        return time.time() - self.failures.get((self.folder, self.uid_validity, uid), 0) < SKIP_SECONDS

    def _reconnect(self) -> None:
        self.drop()
        self.client = self.account.logged_in_client()
        self.select_again(self.folder, self.uid_validity, writable=self.is_writable)

    def can_move(self) -> bool:
        return bool(self.client.has_capability("MOVE"))

    def move_or_copy(self, uids: Iterable[int], folder: str) -> None:
        for batch in batches(uids, UIDS_PER_COMMAND):
            (self.client.move if self.can_move() else self.client.copy)(batch, folder)

    def remove_originals(self, uids: Iterable[int]) -> None:
        """Ends a move that was made by copying. Plain EXPUNGE would also remove what the owner has marked deleted."""
        for batch in batches(uids, UIDS_PER_COMMAND):
            self.client.add_flags(batch, [b"\\Deleted"], silent=True)
            if self.client.has_capability("UIDPLUS"):
                self.client.uid_expunge(batch)

    def wait(self, seconds: float) -> None:
        """Waits until the selected folder changes, or the time is up."""
        if not self.client.has_capability("IDLE"):
            time.sleep(seconds)
            return
        self.client.idle()
        self.client.idle_check(seconds)
        self.client.idle_done()
