"""Keeping the record of which messages are in each folder up to date."""

from collections.abc import Callable, Iterable

from pusu.mail.imap.connection import Connection, Status
from pusu.mail.imap.state import State, Window, identity

Messages = dict[int, bytes]  # Some of a folder's UIDs, each with its message's identity.


class Scanner:
    def __init__(self, server: Connection, state: State, limit: int) -> None:
        self.server, self.state, self.limit = server, state, limit
        self.windows: dict[str, Window] = {}
        self.statuses: dict[str, Status] = {}
        self.has_renumbered = False

    def start_from_now(self, folders: Iterable[str]) -> None:
        """Skips the mail that is already in these folders. Only what is moved to them later matters."""
        for folder in folders:
            if (status := self.server.try_select(folder)) and status.uid_next:
                self.state.reset(folder, Window(status.uid_validity, status.uid_next, status.uid_next))

    def scan(
        self, folder: str, *, is_optional: bool = False, on_headers: Callable[[list[bytes]], None] | None = None
    ) -> bool:
        """Fetches the headers of new messages, and leaves the folder selected. Returns whether it could be opened."""
        if not (status := self.server.try_select(folder) if is_optional else self.server.select(folder)):
            return False
        window = self.state.window(folder)
        if not window or window.uid_validity != status.uid_validity:
            self.has_renumbered |= bool(window)
            newest = self.server.newest(status, self.limit)
            window = Window(status.uid_validity, min(newest, default=1), max(newest, default=0) + 1)
            self.state.reset(folder, window)
        self.windows[folder], self.statuses[folder] = window, status
        present = self._search_selected("UNDELETED") if status.messages else set()
        known = self.state.uids(folder).keys()
        self.state.remove_uids(folder, known - present)
        for batch in self.server.headers(sorted(present - known - self.state.uids(folder, is_moving=True).keys())):
            if on_headers:
                on_headers([message.data for message in batch])
            self.state.add_uids(folder, {message.uid: identity(message.data) for message in batch})
        return True

    def select(self, folder: str, *, writable: bool = False) -> None:
        self.server.select_again(folder, self.windows[folder].uid_validity, writable=writable)

    def search(self, folder: str, *criteria: object) -> set[int]:
        """The UIDs of the folder's messages that meet the criteria. The folder is left selected."""
        self.select(folder)
        return self._search_selected(*criteria)

    def _search_selected(self, *criteria: object) -> set[int]:
        """Searches the selected folder, from the start of its window.

        The result is filtered because, in IMAP, a range that ends in * always includes the last message.
        """
        first = self.windows[self.server.folder].first_uid
        return {uid for uid in self.server.search("UID", f"{first}:*", *criteria) if uid >= first}
