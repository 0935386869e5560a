"""The counts, in one SQLite file.

A token is stored as the CRC-32 of its spelling, so the file holds no text from anyone's mail. Each learned message
keeps the list of its tokens, so forgetting subtracts exactly what learning added, whichever copy is handed in.

The journal is SQLite's default, not WAL: reading then needs no write access, and a home folder on NFS will do.
Readers wait only while a writer commits.

The format:

- `user_version`: the format, which says which constants the scores use. Formats 1 and 2 have the same tables.
- `totals`: the numbers of `spam` and `ham`, the version of the `tokeniser` that created the file, and the `era`. The
  counts of tokeniser 1 still apply; it had no signs, which are learned from new mail.
- `tokens`: the `key` (CRC-32 of UTF-8), its `spam` and `ham`, the `day` it was last learned and the `era` it was added.
- `messages`: `digest`, `is_spam`, `era`, and `keys` as little-endian 32-bit numbers, about 3 kB of them.

These are added when first needed:

- `sent`: the keys of each sent message's recipients.
- `origins`: an `Origin` for some messages. For presumed ham, also how many of its keys are in its header and its body.
- `wrappers`: the digest of a forward or a report, and that of the message that was learned from it.
- `imap_*`: each account's UIDs, and what was done with each message.
"""

import json
import os
import sqlite3
import struct
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from enum import IntEnum
from operator import index
from pathlib import Path

from pusu.base.errors import PusuError, system_reason
from pusu.base.translation import tr
from pusu.mail import tokens
from pusu.mail.scoring import CONSTANTS, FORMAT, Constants, Counts
from pusu.mail.tokens import PackedKeys

APPLICATION_ID = int.from_bytes(b"pusu")
NUMPY_KEYS = 100_000  # From here NumPy counts keys faster than Python, its import included.
LOCK_TIMEOUT = 60  # Seconds to wait for another process's lock.

# `era` counts the prunings. A token with a later era than a message was pruned and added again since the message was
# learned, so forgetting the message must not subtract from it.
_SCHEMA = f"""
CREATE TABLE totals (spam INTEGER NOT NULL, ham INTEGER NOT NULL, era INTEGER NOT NULL, tokeniser INTEGER NOT NULL);
CREATE TABLE tokens (
    key INTEGER PRIMARY KEY, spam INTEGER NOT NULL, ham INTEGER NOT NULL, day INTEGER NOT NULL, era INTEGER NOT NULL);
CREATE TABLE messages (digest BLOB PRIMARY KEY, is_spam INTEGER NOT NULL, era INTEGER NOT NULL, keys BLOB NOT NULL);
INSERT INTO totals VALUES (0, 0, 0, {tokens.VERSION});
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT}
"""

_LATER_TABLES = """
CREATE TABLE IF NOT EXISTS sent (recipient INTEGER, digest BLOB, PRIMARY KEY (recipient, digest)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS origins (
    digest BLOB PRIMARY KEY, origin INTEGER NOT NULL, header_keys INTEGER, body_keys INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS wrappers (wrapper BLOB PRIMARY KEY, digest BLOB NOT NULL) WITHOUT ROWID
"""

# Threads share their process's read lock. If their reads overlapped, it would never be free for a writer to take.
_read_lock = threading.Lock()


class UnavailableError(PusuError):
    """The database is locked or its disk is full, which may be temporary."""


class Origin(IntEnum):
    """How a message got its label, where that matters later. The values are stored, so they must not change."""

    CORRECTED = 1  # Spam that the owner handed over singly. Finding it in the inbox doesn't make it ham.
    UNCHECKED = 2  # Presumed ham, learned when there was too little mail to compare it with.
    CHECKED = 3  # Presumed ham, which a model without it found good.


class Store:
    """The database's queries and updates, within one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.sql = connection

    def messages(self) -> Counts:
        spam, ham = self.sql.execute("SELECT spam, ham FROM totals").fetchone()
        return spam, ham

    def format(self) -> int:
        return int(self.sql.execute("PRAGMA user_version").fetchone()[0])

    def constants(self) -> Constants:
        return CONSTANTS[self.format()]

    def vocabulary(self) -> int:
        return int(self.sql.execute("SELECT count(*) FROM tokens").fetchone()[0])

    def labels(self, digests: Iterable[bytes]) -> dict[bytes, bool]:
        """Whether each message was learned as spam, for those that were learned."""
        query = "SELECT digest, is_spam FROM messages WHERE digest = ?"
        return {digest: bool(is_spam) for one in digests for digest, is_spam in self.sql.execute(query, [one])}

    def wrapper_labels(self, digests: Iterable[bytes]) -> dict[bytes, bool]:
        """Like `labels`, for forwards and reports whose contents were learned."""
        query = "SELECT wrapper, is_spam FROM wrappers JOIN messages USING (digest) WHERE wrapper = ?"
        asked = digests if self.has_table("wrappers") else ()
        return {wrapper: bool(is_spam) for one in asked for wrapper, is_spam in self.sql.execute(query, [one])}

    def counts(self, keys: Iterable[int]) -> dict[int, Counts]:
        found, spam, ham = self.count_columns(keys)
        return dict(zip(found, zip(spam, ham, strict=True), strict=True))

    def count_columns(self, keys: Iterable[int]) -> tuple[list[int], list[int], list[int]]:
        """The keys that are stored, and their counts in spam and in ham.

        Keys go in and counts come out as JSON, since sqlite3 takes longer to pass a row than to find it.
        """
        columns = self.sql.execute(
            "SELECT json_group_array(tokens.key), json_group_array(spam), json_group_array(ham) "
            "FROM json_each(?) CROSS JOIN tokens ON tokens.key = value",
            [_sorted_json(keys)],
        ).fetchone()
        if "".join(columns).encode().translate(None, b"[0123456789,]"):
            raise sqlite3.DataError("a count is not a whole number")
        found, spam, ham = map(json.loads, columns)
        return found, spam, ham

    def sent_to(self, recipients: Iterable[int]) -> dict[int, int]:
        """How many sent messages went to each of these recipients."""
        query = "SELECT recipient, count(*) FROM sent WHERE recipient IN (SELECT value FROM json_each(?)) GROUP BY 1"
        return dict(self.sql.execute(query, [json.dumps(list(recipients))])) if self.has_table("sent") else {}

    def has_table(self, name: str) -> bool:
        return bool(self.sql.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone())

    def with_origin(self, origin: Origin) -> set[bytes]:
        query = "SELECT digest FROM origins WHERE origin = ?"
        return {digest for (digest,) in self.sql.execute(query, [origin])} if self.has_table("origins") else set()

    def set_origin(self, origin: Origin, messages: Mapping[bytes, PackedKeys | None]) -> None:
        rows = [
            (digest, origin, *(keys.field_sizes[:2] if keys else (None, None))) for digest, keys in messages.items()
        ]
        self.sql.executemany("REPLACE INTO origins VALUES (?, ?, ?, ?)", rows)

    def clear_origin(self, digests: Iterable[bytes]) -> None:
        self.sql.executemany("DELETE FROM origins WHERE digest = ?", zip(digests))

    def take_out_presumed(self, digests: Iterable[bytes]) -> dict[bytes, PackedKeys]:
        """Removes those of the messages that are only presumed to be ham, and gives their keys."""
        query = (
            "SELECT keys, header_keys, body_keys FROM origins JOIN messages USING (digest) "
            "WHERE digest = ? AND NOT is_spam"
        )
        found = {
            digest: PackedKeys(keys, (header, body, len(keys) // 4 - header - body))
            for digest in digests
            for keys, header, body in self.sql.execute(query, [digest])
        }
        self.remove(found)
        return found

    def add_wrappers(self, wrappers: Mapping[bytes, bytes]) -> None:
        self.sql.executemany("REPLACE INTO wrappers VALUES (?, ?)", wrappers.items())

    def add(self, packed: Mapping[bytes, bytes], spam: bool) -> None:
        """Learns new messages. `packed` maps each one's digest to its tokens' keys, as `Keys.packed` gives them."""
        label, (era,) = "spam" if spam else "ham", self.sql.execute("SELECT era FROM totals").fetchone()
        self.sql.executemany(f"INSERT INTO messages VALUES (?, {spam:d}, {era}, ?)", packed.items())
        counted, bits = _keys_with_counts(packed.values())
        count = f"value & {(1 << bits) - 1}"
        self.sql.execute(
            f"INSERT INTO tokens SELECT value >> {bits}, {f'{count}, 0' if spam else f'0, {count}'}, {_today()}, {era} "
            "FROM json_each(?) WHERE true "
            f"ON CONFLICT (key) DO UPDATE SET {label} = {label} + excluded.{label}, day = excluded.day",
            [str(counted)],
        )
        self.sql.execute(f"UPDATE totals SET {label} = {label} + ?", [len(packed)])

    def add_sent(self, digest: bytes, recipients: Iterable[int]) -> bool:
        """Records a sent message's recipients. Returns whether any was new."""
        rows = [(recipient, digest) for recipient in recipients]
        return self.sql.executemany("INSERT OR IGNORE INTO sent VALUES (?, ?)", rows).rowcount > 0

    def remove_sent(self, digests: Collection[bytes]) -> set[bytes]:
        """Forgets sent messages. Returns the digests of those that had been learned."""
        rows = [row for row in self.sql.execute("SELECT recipient, digest FROM sent") if row[1] in digests]
        self.sql.executemany("DELETE FROM sent WHERE recipient = ? AND digest = ?", rows)
        return {digest for _, digest in rows}

    def remove(self, digests: Iterable[bytes]) -> int:
        """Forgets messages. Returns how many of them had been learned."""
        removed = 0
        groups: dict[tuple[str, int], list[bytes]] = {}
        for digest in digests:
            row = self.sql.execute("SELECT is_spam, era, keys FROM messages WHERE digest = ?", [digest]).fetchone()
            if row:
                label, era, packed = "spam" if row[0] else "ham", index(row[1]), row[2]
                groups.setdefault((label, era), []).append(packed[: len(packed) // 4 * 4])
                self.sql.execute("DELETE FROM messages WHERE digest = ?", [digest])
                self.clear_origin([digest])
                self.sql.execute(f"UPDATE totals SET {label} = {label} - 1")
                removed += 1
        for (label, era), taken in groups.items():
            rows, listed = _grouped_by_count(taken), "key IN (SELECT value FROM json_each(:keys))"
            self.sql.executemany(f"UPDATE tokens SET {label} = {label} - :count WHERE {listed} AND era <= {era}", rows)
            self.sql.executemany(f"DELETE FROM tokens WHERE {listed} AND spam + ham = 0", rows)
        return removed

    def prune(self, days: int, count: int) -> int:
        self.sql.execute("UPDATE totals SET era = era + 1")
        return self.sql.execute(
            "DELETE FROM tokens WHERE day <= ? AND spam + ham <= ?", [_today() - days, count]
        ).rowcount


@contextmanager
def reading(path: Path) -> Iterator[Store]:
    with _read_lock, _connected(path) as connection:
        connection.execute("PRAGMA cache_size = 20")  # Pages. Few are wanted twice, and new memory is slow.
        connection.execute("BEGIN")
        _check(connection, path)
        yield Store(connection)


@contextmanager
def writing(path: Path) -> Iterator[Store]:
    """Opens a write transaction. Everything in the block is stored, or nothing is."""
    with _connected(path) as connection:
        connection.execute("PRAGMA cache_spill = OFF")  # Spilling would lock readers out until the commit.
        connection.execute("PRAGMA cache_size = -65536")  # KiB.
        connection.execute("BEGIN IMMEDIATE")  # A read lock that asks to write later is refused without waiting.
        _check(connection, path)
        for statement in _LATER_TABLES.split(";"):
            connection.execute(statement)
        yield Store(connection)
        connection.execute("COMMIT")


def check(path: Path) -> None:
    """Raises an error if the database is missing or can't be used."""
    with reading(path):
        pass


def create_folder(path: Path) -> None:
    with _creating(path):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)


def create(path: Path) -> None:
    """Makes the database, unless it is there. A kill on the way leaves an empty file, which counts as none."""
    create_folder(path)
    # Never opens a file that exists: closing it would drop every lock that this process holds on it.
    with _creating(path), _read_lock, suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    with _connected(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        if _is_empty(connection):
            for statement in _SCHEMA.split(";"):
                connection.execute(statement)
        _check(connection, path)
        connection.execute("COMMIT")


def copy(path: Path, target: Path) -> None:
    """Copies the database to `target`, if it exists."""
    if not _is_absent(path) and path.stat().st_size:
        with reading(path) as source, closing(sqlite3.connect(target)) as connection:
            source.sql.backup(connection)


@contextmanager
def _creating(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_create(path, error) from None


def cannot_create(path: object, error: OSError) -> PusuError:
    message = tr("can't create {path}: {reason}. Choose another place for the database.")
    return PusuError(message.format(path=path, reason=system_reason(error)))


def vacuum(path: Path) -> None:
    with _connected(path) as connection:
        connection.execute("VACUUM")


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Opens a connection for one transaction. That is cheap, is safe across threads, and sees a restored backup."""
    try:
        # "rw" never creates the file, and falls back to reading where writing is not allowed.
        connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=LOCK_TIMEOUT, isolation_level=None, uri=True)
        with closing(connection):
            yield connection
    except sqlite3.Error as error:
        raise _as_pusu_error(error, path) from None
    except (TypeError, UnicodeDecodeError):  # SQLite checks the pages' structure, but not the values in them.
        raise _damaged_error(path, tr("it holds values of the wrong type")) from None


def _as_pusu_error(error: sqlite3.Error, path: Path) -> PusuError:
    code = getattr(error, "sqlite_errorcode", 0)
    if code in (sqlite3.SQLITE_READONLY_ROLLBACK, sqlite3.SQLITE_IOERR_DELETE) or (
        code == sqlite3.SQLITE_CANTOPEN and os.access(path, os.R_OK) and os.access(f"{path}-journal", os.F_OK)
    ):
        return PusuError(
            tr(
                "a write to {path} was interrupted, and undoing it needs write access to the file and its folder. "
                "Run pusu mail status once as its owner, and don't delete the -journal file.",
                path=path,
            )
        )
    match code & 0xFF:
        case sqlite3.SQLITE_CANTOPEN if _is_absent(path):
            return _missing_error(path)
        case sqlite3.SQLITE_NOTADB:
            return _not_a_database_error(path)
        case sqlite3.SQLITE_BUSY:
            message = tr("another program has kept {path} locked for {seconds} seconds. Try again when it ends.")
            return UnavailableError(message.format(path=path, seconds=LOCK_TIMEOUT))
        case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            message = tr(
                "can't use {path}: {reason}. Check that it is a file, and check the permissions of the file and its "
                "folder."
            )
            return PusuError(message.format(path=path, reason=error))
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            message = tr("can't use {path}: {reason}. Check the disk and the quota, then try again.")
            return UnavailableError(message.format(path=path, reason=error))
    return _damaged_error(path, str(error))


def _check(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise _missing_error(path) if _is_empty(connection) else _not_a_database_error(path)
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        message = tr(
            "{path} is in database format {version}, and this version of pusu reads formats up to {newest}. To open "
            "it, upgrade pusu."
        )
        raise PusuError(message.format(path=path, version=version, newest=FORMAT))
    if version not in CONSTANTS:
        raise _damaged_error(path, tr("it has no format number"))
    # SQLite counts a last page that is cut short as whole, and reads the rest of it as zeros.
    if path.stat().st_size % connection.execute("PRAGMA page_size").fetchone()[0]:
        raise _damaged_error(path, tr("its end is cut off"))
    totals = connection.execute("SELECT tokeniser, spam, ham, era FROM totals").fetchall()
    if len(totals) != 1 or not all(isinstance(value, int) and value >= 0 for value in totals[0]):
        raise _damaged_error(path, tr("its totals are wrong"))
    if totals[0][0] > tokens.VERSION:
        message = tr(
            "{path} uses tokeniser {version}, and this version of pusu has tokeniser {newest}. To open it, upgrade "
            "pusu."
        )
        raise PusuError(message.format(path=path, version=totals[0][0], newest=tokens.VERSION))


def _is_absent(path: Path) -> bool:
    """Whether the file is known not to exist. False in a folder that this user can't enter."""
    try:
        path.stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _is_empty(connection: sqlite3.Connection) -> bool:
    return not connection.execute("SELECT 1 FROM sqlite_master").fetchone()


def _missing_error(path: Path) -> PusuError:
    return PusuError(
        tr("there is no mail database at {path}. Learn some spam and ham first, as `pusu mail learn` does.", path=path)
    )


def _not_a_database_error(path: Path) -> PusuError:
    return PusuError(tr("{path} is not a pusu mail database. Choose another file.", path=path))


def _damaged_error(path: Path, cause: str) -> PusuError:
    message = tr("{path} is damaged: {cause}. Restore a backup, or move it away and learn your mail again.")
    return PusuError(message.format(path=path, cause=cause))


def _keys_with_counts(packed: Iterable[bytes]) -> tuple[list[int], int]:
    """Counts the keys of some messages. Gives `key << bits | count` for each, sorted, and that number of bits."""
    data = b"".join(packed)
    if len(data) // 4 < NUMPY_KEYS:
        counts = Counter(struct.unpack(f"<{len(data) // 4}I", data))
        bits = max(counts.values(), default=0).bit_length()
        return sorted(key << bits | count for key, count in counts.items()), bits
    import numpy as np

    keys, times = np.unique(np.frombuffer(data, "<u4"), return_counts=True)
    bits = int(times.max()).bit_length()
    return (keys.astype(np.int64) << bits | times).tolist(), bits


def _grouped_by_count(packed: Iterable[bytes]) -> list[dict[str, object]]:
    """Parameters for one statement per count, with the keys that have that count in some messages."""
    counted, bits = _keys_with_counts(packed)
    keys_by_count: dict[int, list[int]] = {}
    for each in counted:
        keys_by_count.setdefault(each & (1 << bits) - 1, []).append(each >> bits)
    return [{"count": count, "keys": str(keys)} for count, keys in keys_by_count.items()]


def _sorted_json(keys: Iterable[int]) -> str:
    """The keys as a JSON array, sorted so that SQLite visits each page once.

    They are sorted as floats, which Python compares much faster than integers over 2**30.
    """
    return str(sorted(keys, key=float))


def _today() -> int:
    return int(time.time() // 86400)
