"""The record of what the filter did in IMAP accounts, and of what the owner corrected. It holds hashes, not text."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from pusu.mail.scoring import Explanation
from pusu.mail.store import Store
from pusu.mail.tokens import key

DAY = 86400
KEPT_DAYS = 90
KEPT_TERMS = 30
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"

SCHEMA = """
CREATE TABLE IF NOT EXISTS imap_events (
    account BLOB, message BLOB, event INTEGER, time INTEGER NOT NULL, reasons TEXT,
    PRIMARY KEY (account, message, event))
"""


class Event(IntEnum):
    """Something that happened to a message. The values are stored in databases, so they must not change."""

    PASS = 1  # The account's last complete pass. It has no message.
    FILED = 2
    RESCUED = 3  # The owner took a filed message out of Junk.
    MISSED = 4  # The owner moved a message that the filter had let through to Junk.
    HELD_BACK = 5  # The owner left a message in the inbox, but it may be spam, so it was not learned.


@dataclass(frozen=True)
class Week:
    """Numbers of messages in the last seven days, in all accounts. `last_pass` is a local time."""

    filed: int
    rescued: int
    missed: int
    held_back: int
    last_pass: str


class Filing(NamedTuple):
    """When a message was moved to Junk, and its strongest terms at that time.

    Each term is its token's key, its log odds, and its counts in spam and in ham.
    """

    time: int
    log_odds: float
    terms: list[tuple[int, float, int, int]]


def record(
    database: Store, account: bytes, messages: Iterable[bytes], event: Event, explanation: Explanation | None = None
) -> None:
    reasons = None
    if explanation:
        terms = [(key(t.name.encode()), t.log_odds, t.spam, t.ham) for t in explanation.terms[: KEPT_TERMS + 1]]
        reasons = json.dumps([explanation.log_odds, terms])
    rows = [(account, message, event, int(time.time()), reasons) for message in messages]
    database.sql.executemany("REPLACE INTO imap_events VALUES (?, ?, ?, ?, ?)", rows)


def end_pass(database: Store, account: bytes) -> None:
    database.sql.execute("DELETE FROM imap_events WHERE time < ?", [time.time() - KEPT_DAYS * DAY])
    record(database, account, [b""], Event.PASS)


def filing(database: Store, account: bytes, message: bytes) -> Filing | None:
    """The record of when and why the filter moved a message to Junk, or None if it didn't."""
    query = "SELECT time, reasons FROM imap_events WHERE account = ? AND message = ? AND event = ?"
    row = database.has_table("imap_events") and database.sql.execute(query, [account, message, Event.FILED]).fetchone()
    return Filing(row[0], *json.loads(row[1])) if row else None


def last_week(database: Store) -> Week | None:
    if not database.has_table("imap_events"):
        return None
    (last_pass,) = database.sql.execute("SELECT max(time) FROM imap_events WHERE event = ?", [Event.PASS]).fetchone()
    if last_pass is None:
        return None
    query = "SELECT event, count(*) FROM imap_events WHERE time > ? GROUP BY event"
    counts = dict(database.sql.execute(query, [time.time() - 7 * DAY]))
    return Week(
        filed=counts.get(Event.FILED, 0),
        rescued=counts.get(Event.RESCUED, 0),
        missed=counts.get(Event.MISSED, 0),
        held_back=counts.get(Event.HELD_BACK, 0),
        last_pass=time.strftime(TIME_FORMAT, time.localtime(last_pass)),
    )
