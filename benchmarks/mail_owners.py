"""A month of mail in a real Dovecot, for three owners: one moves missed spam to Junk, one deletes it, one leaves it.

Usage: python benchmarks/mail_owners.py DATA_FOLDER

DATA_FOLDER/mail holds a folder per corpus, each with {train,test}-{ham,spam}.mbox.gz. Needs root, Dovecot and openssl.

The month is the 30 days with the most mail of the rarer class. The account starts with the newest earlier mail: read
ham in the inbox, and spam in Junk. Each day its mail is delivered and filtered, and then the owner reads it all. The
first two owners also rescue good mail from Junk; the third never looks there. Every third message of the month, and all
later mail, is never delivered: it is scored at the start and at the end. The exit code is 1 if an owner's filter ends
catching less of it, or loses more than 1 delivered good message in 500.
"""

import os
import runpy
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pusu.mail import SpamFilter, filter_imap, read_mail
from pusu.mail.raw import digest
from pusu.mail.replay import arrival_time

DAY, DAYS = 86400, 30
START_HAM, START_SPAM = 300, 100
OWNERS = "moves", "deletes", "leaves"
TESTS = runpy.run_path(Path(__file__).parents[1] / "tests/mail/conftest.py")


class Message(NamedTuple):
    time: float
    is_spam: bool
    data: bytes


def read_corpus(folder):
    distinct = {
        digest(data): Message(arrival_time(data), "spam" in path.name, data.replace(b"\0", b""))
        for path in sorted(folder.glob("*.mbox.gz"))
        for _, data in read_mail(path)
    }
    return sorted(message for message in distinct.values() if 0 < message.time < time.time())


def busiest_month(mail):
    def rarer_class(start):
        labels = [message.is_spam for message in mail if start <= message.time < start + DAYS * DAY]
        return min(sum(labels), len(labels) - sum(labels))

    earliest = max(
        [message.time for message in mail if message.is_spam == label][count]
        for label, count in ((False, START_HAM), (True, START_SPAM))
    )
    return max(range(int(earliest // DAY + 1) * DAY, int(mail[-1].time), DAY), key=rarer_class)


@contextmanager
def dovecot():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        folder.chmod(0o777)
        certificate = TESTS["make_certificate"]("openssl", folder)
        server = TESTS["Dovecot"]("dovecot", folder, certificate, TESTS["wait_until"], "", "Junk", "secret")
        server.start()
        try:
            yield server
        finally:
            server.stop()


class Owner:
    def __init__(self, habit, server, client):
        self.habit, self.server, self.client = habit, server, client
        self.filter = SpamFilter(server.folder / "mail.db")

    def add(self, folder, messages, flags=()):
        """Gives the messages by UID."""
        replies = [self.client.append(folder, one.data, flags, datetime.fromtimestamp(one.time)) for one in messages]
        return {int(reply.partition(b"]")[0].split()[2]): one for reply, one in zip(replies, messages, strict=True)}

    def run_filter(self, now):
        account = {"host": "127.0.0.1", "port": self.server.port, "user": "ana", "ca_file": self.server.certificate}
        with mock.patch("time.time", return_value=now):
            list(filter_imap(self.filter, **account))

    def live_a_day(self, mail, evening):
        """Gives the messages that the filter moved to Junk."""
        delivered = self.add("INBOX", mail)
        self.run_filter(evening)
        self.client.select_folder("INBOX")
        shown = self.client.search("UNSEEN")
        self.client.add_flags(shown, [b"\\Seen"], silent=True)
        missed = [uid for uid in shown if uid in delivered and delivered[uid].is_spam]
        filed = [message for uid, message in delivered.items() if uid not in shown]
        if missed and self.habit == "moves":
            self.client.move(missed, "Junk")
        elif missed and self.habit == "deletes":
            self.client.delete_messages(missed)
            self.client.expunge()
        if self.habit != "leaves" and (lost := {digest(message.data) for message in filed if not message.is_spam}):
            self.client.select_folder("Junk")
            newest = self.client.fetch(self.client.search("ALL")[-len(mail) :], ["BODY.PEEK[]"])
            self.client.move([uid for uid, item in newest.items() if digest(item[b"BODY[]"]) in lost], "INBOX")
        return filed

    def would_file(self, mail):
        scores = self.filter.score_all(message.data for message in mail)
        return [message for message, score in zip(mail, scores, strict=True) if score.verdict == "spam"]


def count(mail, is_spam):
    return sum(message.is_spam == is_spam for message in mail)


def play(mail, start):
    """Prints the table, and gives whether every owner met both goals."""
    earlier = [message for message in mail if message.time < start]
    month = [message for message in mail if start <= message.time < start + DAYS * DAY]
    delivered = [message for place, message in enumerate(month) if place % 3]
    held_out = month[::3] + [message for message in mail if message.time >= start + DAYS * DAY]
    spams, hams, is_met = count(held_out, True), count(held_out, False), True
    print(
        f"| Missed spam: the owner | Caught, of {count(delivered, True):,} delivered "
        f"| Good mail lost, of {count(delivered, False):,} delivered "
        f"| Caught, of {spams:,} held out: start → end | Lost, of {hams:,} held out: start → end |\n"
        "|---|--:|--:|--:|--:|"
    )
    for habit in OWNERS:
        with dovecot() as server, server.owner() as client:
            owner = Owner(habit, server, client)
            owner.add("Junk", [message for message in earlier if message.is_spam][-START_SPAM:])
            owner.add("INBOX", [message for message in earlier if not message.is_spam][-START_HAM:], [b"\\Seen"])
            owner.run_filter(start)
            before, filed = owner.would_file(held_out), []
            for morning in range(start, start + DAYS * DAY, DAY):
                todays = [message for message in delivered if morning <= message.time < morning + DAY]
                filed += owner.live_a_day(todays, morning + DAY - 1)
            after = owner.would_file(held_out)
        print(
            f"| {habit} it | {count(filed, True):,} | {count(filed, False):,} "
            f"| {count(before, True):,} → {count(after, True):,} "
            f"| {count(before, False):,} → {count(after, False):,} |",
            flush=True,
        )
        is_met &= count(after, True) >= count(before, True) and count(filed, False) * 500 <= count(delivered, False)
    return is_met


def main(data):
    os.environ["PUSU_IMAP_PASSWORD"] = "secret"
    warnings.simplefilter("ignore")
    results = []
    for corpus in sorted((data / "mail").iterdir()):
        mail = read_corpus(corpus)
        start = busiest_month(mail)
        print(f"### Three owners: {corpus.name}, from {time.strftime('%Y-%m-%d', time.gmtime(start))}\n")
        results.append(play(mail, start))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
